"""Solving a rig's whole clip for the preview. Entries whose input has not changed are not solved again."""

import traceback
from contextlib import suppress
from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from ...core import IKError, Pose
from ...core.stack import Stage, carried_after
from ...core.timeline import remakes, since_recut
from ..scene import copying, gather, overriding, read, timing, write
from ..scene.gather import Clip
from ..scene.ground import ground_objects, may_have_faces
from ..scene.rig import selection
from ..scene.skin import meshes_of
from ..storage import actions, edits, helper, ordering, references, stored, versioning
from ..storage.frames import stack_frames
from . import cache, solving, state
from .cache import Cache
from .state import Results, Solved, State, results_of


def is_live(rig: Any) -> bool:
    stack = rig.ik_stack
    return bool(stack.entries and stack.live and not actions.playing_bake(rig))


def scene_setting() -> tuple[Any, ...]:
    """What a solve takes from the scene itself: its timing, and which objects may be ground."""
    scene, render = bpy.context.scene, bpy.context.scene.render
    solid = {each for each in scene.objects if may_have_faces(each)}
    visible = frozenset((each.session_uid, each.visible_get(), each.hide_render) for each in solid)
    nested = frozenset(
        (group.session_uid, len(solid.intersection(group.all_objects))) for group in bpy.data.collections
    )
    simplified = render.use_simplify and render.simplify_subdivision_render
    return timing.scene_range(), timing.key_rate(), simplified, visible, nested


def settle(rig: Any) -> None:
    """Bring the preview up to date, after those of the rigs that it follows."""
    try:
        order = [each for wave in ordering.waves([rig], leaders) for each in wave]
    except IKError as error:
        _settle_alone(rig, error)
        return
    for each in order:
        _settle_alone(each)


def _settle_alone(rig: Any, obstacle: IKError | None = None) -> None:
    preview = state.of(rig)
    if not preview.stale or rig.library or rig.mode == "EDIT":
        return
    if refusal := versioning.refusal(rig):  # its saved preview plays on
        preview.error, preview.stale, preview.edited, preview.clip, preview.entries = refusal, False, None, None, []
        return
    with edits.paused():
        preview.error, preview.edited, preview.present = "", None, None
        preview.setting, preview.selection = scene_setting(), selection(rig)
        try:
            if obstacle:
                raise obstacle
            actions.follow_renames(rig)
            if is_live(rig):
                _solve(rig, preview)
            else:
                _clear(rig, preview)
        except IKError as error:
            _clear(rig, preview)
            preview.error = str(error)
        finally:
            preview.stale = preview.clip_stale = False  # a fault must not come back on every update
        bpy.context.view_layer.update()


def leaders(rig: Any) -> list[Any]:
    """The other rigs whose live stacks move what a live one follows."""
    return (
        [each for each in ordering.followed(rig) if each.type == "ARMATURE" and is_live(each)] if is_live(rig) else []
    )


def _clear(rig: Any, preview: State) -> None:
    if rig.ik_stack.helper or copying.copies(rig):
        helper.remove(rig)
    preview.clip, preview.keyed, preview.entries, preview.shown, preview.played = None, None, [], [], None


def _solve(rig: Any, preview: State) -> None:
    preview.clip = clip = _read_clip(rig, preview)
    shape = cache.input_key(clip.pose, clip.frames)
    references.follow_renames(rig, preview.current if shape == preview.input_key else 0)
    key = f"{shape} {stored.read_joints(rig)!r}"
    current = preview.entries[: min(preview.current, len(rig.ik_stack.entries))] if shape == preview.input_key else []
    solver = Cache(
        current[-1].key if current else key, {each.key: each.cached for each in preview.entries if each.cached}
    )
    indices, start = range(len(current), len(stored.entries(rig))), current[-1].stage.pose if current else clip.pose
    stages = solving.stages(rig, clip, start, indices, clip.frames, solve=solver.solve)
    entries = current + [
        _described(rig, clip, index, stage, solver) for index, stage in zip(indices, stages, strict=True)
    ]

    final = entries[-1].stage.pose
    keyed = overriding.with_drivers(clip.keyed(final), clip.pose, overriding.driven_channels(rig))
    if since_recut([each.stage.outcome for each in entries]):
        keyed = overriding.without_results(rig, keyed, clip.pose)
    if _show(rig, preview, clip, keyed, solver.key) or preview.played is None or preview.clip_stale:
        is_moved = overriding.moves_bones(rig)
        preview.played = read.step_pose(rig, clip.pose.skeleton, clip.frames, with_preview=True) if is_moved else None
    results = results_of(final, preview.played)
    cuts = [number for number, each in enumerate(entries) if remakes(each.stage.outcome)]
    preview.entries = [_judged(entries, number, cuts, results) for number in range(len(entries))]
    preview.watched = {thing: index for index in range(len(entries))[::-1] for thing in entries[index].watched}
    preview.input_key, preview.current = shape, len(entries)
    preview.meshes = frozenset(each.session_uid for each in meshes_of(rig)) if clip.skins else frozenset()


def _judged(entries: list[Solved], number: int, cuts: list[int], results: Results) -> Solved:
    """An entry above one of the `cuts`, which recut the clip, is judged by the pose that goes into that one."""
    if (cut := next((each for each in cuts if each > number), None)) is not None:
        results = results_of(entries[cut].stage.input_pose, None)
    carried = carried_after(each.stage.outcome for each in entries[number + 1 : cut])
    return replace(entries[number], draft=None, results=results, carried=carried)


def _described(rig: Any, clip: Clip, index: int, stage: Stage, solver: Cache) -> Solved:
    targets, grounds = _watched(rig, rig.ik_stack.entries[index])
    carriers = ordering.carriers(targets)
    watched = [*targets, *grounds, *(each for each in carriers if each.type == "ARMATURE" and each != rig)]
    is_keyed = any(each.animation_data for each in carriers)
    solved = Solved(stage, solver.key, frozenset(each.session_uid for each in watched), is_keyed)
    if isinstance(stage.error, IKError):
        solved.error = str(stage.error)
    elif stage.error:
        traceback.print_exception(stage.error)
        solved.error = f"it failed with {stage.error!r}. The system console says where."
    elif stage.entry:
        skeleton = stage.pose.skeleton
        turning: list[int] = getattr(stage.entry.constraint, "turning", lambda _: [])(skeleton)
        keyed = clip.keyed(stage.pose, stage.input_pose)
        if stage.outcome and stage.outcome.recut:
            keyed = overriding.without_results(rig, keyed, stage.input_pose)
        changed = write.changed_channels(keyed, stage.input_pose)
        solved.cached, solved.warnings = solver.last, overriding.defeated(rig, changed)
        solved.turned = [skeleton.names[bone] for bone in turning]
    return solved


def _watched(rig: Any, stored_entry: Any) -> tuple[list[Any], set[Any]]:
    """An entry's targets and its ground. One that failed watches them too, since moving one may mend it."""
    targets, grounds = list[Any](), set[Any]()
    with suppress(IKError):
        if not stored_entry.mute:
            constraint = stored.read_entry(stored_entry, None).constraint
            targets = gather.referred(constraint, rig)
            if choice := getattr(constraint, "ground_choice", None):
                grounds = ground_objects(choice, rig)
    return targets, grounds


def _read_clip(rig: Any, preview: State) -> Clip:
    frames, before = stack_frames(rig), preview.clip
    # Stepping is slow, and in a window each edit reaches us alone, so there a changed setting spares it.
    spared = not preview.clip_stale and not bpy.app.background and read.needs_stepping(rig)
    if before and spared and np.array_equal(before.frames, frames):
        return before
    with actions.playing_source(rig):  # a bake may lie under the clip, and show where that has no keys
        clip = gather.read_clip(rig, frames)
    if before and before.skins and cache.shape_key(before.pose) == cache.shape_key(clip.pose):
        clip.skins = before.skins
    return clip


def _show(rig: Any, preview: State, clip: Clip, keyed: Pose, key: str) -> bool:
    """Returns whether the helper had to change."""
    names = list(write.changed_channels(keyed, clip.pose))
    is_current = (
        preview.keyed is not None
        and key == rig.ik_stack.helper_key
        and rig.ik_stack.helper
        and not (preview.drafted or helper.is_shared(rig))
        and sorted(names) == sorted(bone.name for bone, _ in copying.copies(rig))
    )
    if not is_current:
        helper.show_clip(rig, keyed, clip.frames, names)
        rig.ik_stack.helper_key = key
        for other in state.states.values():
            if rig.session_uid in other.watched:
                other.outdate(other.watched[rig.session_uid])
    preview.keyed, preview.shown, preview.drafted = keyed, [clip.pose.skeleton.index(name) for name in names], False
    return not is_current
