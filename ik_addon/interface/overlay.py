"""Chains, poles, misses, footprints and foot paths, drawn over the viewport."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import bpy
import gpu
import numpy as np
from bpy_extras.view3d_utils import location_3d_to_region_2d
from gpu_extras.batch import batch_for_shader
from mathutils.geometry import convex_hull_2d

from ..blender.live import state
from ..blender.live.state import Solved
from ..blender.scene import gather
from ..blender.tools import contacts
from ..core import FootPlant
from ..core.arrays import Floats, norm
from ..core.outcome import Reason, Step
from ..core.timeline import since_recut

COLOURS = {
    "chain": (1.0, 0.8, 0.1, 1.0),
    "pole": (0.75, 0.55, 1.0, 1.0),
    "miss": (1.0, 0.15, 0.1, 1.0),
    "path": (0.3, 0.7, 1.0, 0.7),
    "footprint": (0.2, 0.9, 0.5, 0.6),
    "source": (1.0, 0.55, 0.15, 1.0),
    "planted": (0.6, 1.0, 0.3, 1.0),
}
PATH, PRINTS = 1.0, 10.0  # seconds each way for which paths and footprints are drawn
REACH = 4  # pixels beside a footprint within which a click picks it
_handles: list[Any] = []


def lines(rig: Any) -> dict[str, Floats]:
    """For each of `COLOURS`, world segments `(segments, 2, 3)`."""
    preview, scene = state.states.get(rig.session_uid), bpy.context.scene
    found: dict[str, list[Floats]] = defaultdict(list)
    if preview and preview.clip:
        (at,) = gather.at_frame(preview.clip.frames, scene.frame_current_final)
        for solved in preview.entries[_first_drawn(preview) :]:
            if solved.stage.outcome and solved.stage.outcome.lines is not None:
                found["source"].append(solved.stage.outcome.lines)
            for name, points in (*_of_chain(rig, solved, at), *_of_feet(solved, at, scene.render.fps)):
                found[name].append(np.stack([points[:-1], points[1:]], axis=1))
    return {name: np.concatenate(parts) for name, parts in found.items()}


def _first_drawn(preview: state.State) -> int:
    """The places of the entries above a loop or a mirror are those of another clip than the one that shows."""
    return max(since_recut([each.stage.outcome for each in preview.entries]) - 1, 0)


def _of_chain(rig: Any, solved: Solved, at: int) -> Iterator[tuple[str, Floats]]:
    bones = [rig.pose.bones[name] for name in solved.turned if name in rig.pose.bones]
    if not (bones and solved.report):
        return
    outcome, row = (solved.draft, 0) if solved.draft else (solved.report.outcome, at)
    places = {name: points[row] for name, points in outcome.places.items()}
    if any(below.parent != above and above not in below.parent_recursive for above, below in pairwise(bones)):
        yield from (("chain", np.array([rig.matrix_world @ end for end in (bone.head, bone.tail)])) for bone in bones)
        return
    tip = places.get("tip", rig.matrix_world @ bones[-1].tail)
    points = np.array([*(rig.matrix_world @ bone.head for bone in bones), tip])
    yield "chain", points
    if "pole" in places:
        dashes = np.linspace(points[len(points) // 2], places["pole"], 16)
        yield from (("pole", dash) for dash in dashes.reshape(-1, 2, 3))
    if outcome.reasons[row] and "target" in places:
        yield "miss", np.array([tip, places["target"]])


def _of_feet(solved: Solved, at: int, fps: float) -> Iterator[tuple[str, Floats]]:
    if solved.report is None or not solved.report.outcome.steps:
        return
    outcome, near = (
        solved.report.outcome,
        solved.stage.pose[max(at - round(PATH * fps), 0) : at + round(PATH * fps) + 1],
    )
    feet = [
        near.skeleton.index(name)
        for name in {step.foot for step in outcome.steps if step.is_foot} & set(near.skeleton.names)
    ]
    yield from (("path", path) for path in (np.swapaxes(near.heads(feet), 0, 1) if feet else ()))
    for step in _drawn(solved, at, fps):
        colour = "planted" if step.frames[0] <= at <= step.frames[-1] else "footprint"
        is_faulty = contacts.is_faulty(outcome, step.foot, slice(step.frames[0], step.frames[-1] + 1))
        is_lost = step.is_foot and (outcome.reasons[step.frames] == Reason.NO_FOOTHOLD).any()
        yield "miss" if is_faulty or is_lost else colour, _outline(step)


def under(context: Any, rig: Any, x: float, y: float) -> tuple[int, str, float] | None:
    """The entry, part and flattest frame of the footprint or touch that is drawn at a pixel of the viewport."""
    preview, scene, found = state.states.get(rig.session_uid), context.scene, []
    if not (preview and preview.clip and rig.ik_stack.overlay and context.space_data.overlay.show_overlays):
        return None
    (at,) = gather.at_frame(preview.clip.frames, scene.frame_current_final)
    for index, solved in list(enumerate(preview.entries))[_first_drawn(preview) :]:
        is_planting = solved.stage.entry and isinstance(
            solved.stage.entry.constraint, FootPlant
        )  # a gait has no handles
        for step in _drawn(solved, at, scene.render.fps) if is_planting else ():
            corners = [location_3d_to_region_2d(context.region, context.region_data, each) for each in _outline(step)]
            if None not in corners and _is_within(
                np.array(corners) - (x, y), REACH * context.preferences.system.ui_scale
            ):
                found.append((np.abs(step.frames - at).min(), index, step.foot, preview.clip.frames[step.flattest]))
    return min(found)[1:] if found else None  # of several in one place, the nearest in time


def _is_within(outline: Floats, reach: float) -> bool:
    """Whether the origin is inside a closed convex outline `(points, 2)`, or within `reach` of it."""
    starts, edges = outline[:-1], np.diff(outline, axis=0)
    sides = starts[:, 0] * edges[:, 1] - starts[:, 1] * edges[:, 0]
    along = np.clip(-(starts * edges).sum(1) / np.maximum((edges**2).sum(1), 1e-9), 0, 1)
    return bool((sides > 0).all() or (sides < 0).all() or norm(starts + along[:, None] * edges).min() <= reach)


def _drawn(solved: Solved, at: int, fps: float) -> list[Step]:
    steps = solved.stage.outcome.steps if solved.stage.outcome else ()
    return [step for step in steps if step.frames[0] - PRINTS * fps <= at <= step.frames[-1] + PRINTS * fps]


def _outline(step: Step) -> Floats:
    """The sole seen from above, laid on the plane of its underside."""
    centre = step.sole.mean(0)
    offsets, forward = step.sole - centre, step.forward
    along = offsets[:, :2] @ forward[:2] / max(norm(forward[:2]) ** 2, 0.1) * forward[2]
    flat = np.column_stack([offsets[:, :2], along + (offsets[:, 2] - along).min()]) + centre
    hull = convex_hull_2d(offsets[:, :2].tolist()) or [0]
    return flat[[*hull, hull[0]]]


def _draw() -> None:
    context: Any = bpy.context
    if not (state.states and context.space_data.overlay.show_overlays):
        return
    shader: Any = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    shader.uniform_float("viewportSize", (context.region.width, context.region.height))
    shader.uniform_float("lineWidth", 2.0 * context.preferences.system.ui_scale)
    gpu.state.blend_set("ALPHA")
    active = context.view_layer.objects.active
    for rig in context.visible_objects:
        preview = state.states.get(rig.session_uid)
        if preview and active and rig.ik_stack.overlay and _is_in_hand(rig, preview, active):
            for name, segments in lines(rig).items():
                shader.uniform_float("color", COLOURS[name])
                batch_for_shader(shader, "LINES", {"pos": segments.reshape(-1, 3).tolist()}).draw(shader)
    gpu.state.blend_set("NONE")


def _is_in_hand(rig: Any, preview: state.State, active: Any) -> bool:
    """Only the character that is being worked on gets an overlay, so a crowd plays at full speed."""
    return rig.select_get() or active == rig or active.session_uid in preview.watched or active.find_armature() == rig


def register() -> None:
    if not bpy.app.background:
        _handles.append(bpy.types.SpaceView3D.draw_handler_add(_draw, (), "WINDOW", "POST_VIEW"))


def unregister() -> None:
    while _handles:
        bpy.types.SpaceView3D.draw_handler_remove(_handles.pop(), "WINDOW")
