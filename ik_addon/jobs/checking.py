"""Measuring the contacts of one input as they are keyed."""

from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from ..blender.baking import summary
from ..blender.baking.bake import Work, read_work
from ..blender.baking.other_clips import Tailoring
from ..blender.files import importing
from ..blender.scene import takes, timing
from ..blender.storage import actions, stored, strips
from ..blender.storage.frames import clip_frames
from ..core import FootPlant, Reason, Retarget, Stack, recipe
from ..core.errors import within
from . import inputs, stacks
from .calls import Job, Result

GIANT = 5.0  # metres: a taller rig is more likely in other units


def check_input(job: Job) -> Result:
    inputs.open_input(job)
    rig = inputs.armature(job.armature)
    importing.show_pose(rig)
    strips.unpush(rig)
    tailoring, bakes = Tailoring(rig), actions.bakes_of(rig)
    is_live = bool(stored.entries(rig)) and not actions.playing_bake(rig)
    sources = inputs.chosen_clips(rig, job) if job.all_actions else None
    rates: dict[Any, float] = {action: _rate(action) for action in bpy.data.actions}
    for action in bpy.data.actions:  # or reading a bake would read its source
        action.pop(actions.MARK, None)
    ground = inputs.add_ground(job)[1]

    results = []
    for source in sources or inputs.chosen_clips(rig, job):
        if sources and source and job.recipe and recipe.load(job.recipe).leaves_out(source.name):
            continue
        clip = bakes.get(source, source) if sources and source else source
        if clip is not None:
            takes.play_alone(rig, clip)
        frames = clip_frames(rig, job.frames)
        if job.recipe:
            stack = recipe.load(job.recipe)
        else:
            stack = tailoring.for_clip(rig, stored.read_stack(rig, frames), source)[0]
        rate = 0.0 if job.frames else rates.get(rig.animation_data and rig.animation_data.action, 0.0)
        name = ((rig.animation_data and rig.animation_data.action) or rig).name
        with within(f'clip "{name}"' if job.all_actions else ""):
            measuring = stacks.with_settings(
                Stack.of(_planting(stack, ground)), FootPlant, **stacks.planting_flags(job)
            )
            work = read_work(rig, measuring, (frames[0], frames[-1]), rate)
            work.solve()
        results.append({"action": name, **_verdict(job, work, is_live and clip not in bakes.values())})
    return {"armature": rig.name, "clips": results}


def _rate(action: Any) -> float:
    """That of a bake whose keys do not lie on the scene's frames, so that it is measured as its report was. Else 0."""
    first, last, count = action.get(actions.MARK, {}).get("frames", (0, 0, 0))
    is_other = last > first and abs(count - 1 - (last - first)) >= 1
    return float(timing.key_rate() * (count - 1) / (last - first)) if is_other else 0.0


class _Measuring(FootPlant):
    only_measures = True


def _planting(stack: Stack, ground: str | None) -> FootPlant:
    """The stack's own planting says what the ground and the limits are, and what is meant."""
    found = (entry.constraint for _, entry in stack.active() if isinstance(entry.constraint, FootPlant))
    planting = next(found, FootPlant(parts="body"))
    for _, entry in stack.active():
        if (
            isinstance(retarget := entry.constraint, Retarget)
            and retarget.self_collision
            and not planting.self_collision
        ):
            planting = replace(planting, self_collision=True, soft_parts=retarget.soft_parts)
    return _Measuring(**vars(replace(planting, ground=ground or planting.ground, in_place="treadmill", footprints=())))


def _verdict(job: Job, work: Work, is_live: bool) -> dict[str, Any]:
    (report,), frames = work.reports, work.clip.frames
    data = summary.as_data(report)
    assert report.inspection is not None
    past, warnings = report.inspection.past_limits, [*data["notes"], *importing.blocked_drivers()]
    past += ["self_penetration"] * bool((report.outcome.reasons == Reason.INSIDE_ITSELF).any())
    height = np.ptp(work.clip.pose[:1].heads()[0, :, 2]) * bpy.context.scene.unit_settings.scale_length
    if past and height > GIANT:
        warnings.append(f"The rig is {height:.0f} m tall. If its units are not metres, give --scale.")
    if past and is_live:
        warnings.append("The rig's stack is not baked, and only keys are measured.")
    return {
        "first_frame": float(frames[0]),
        "last_frame": float(frames[-1]),
        "figures_mm": data["after_mm"],
        "parts_mm": {part: each["before"] for part, each in data["parts_mm"].items()},
        "objects_mm": {
            name: {part: each["before"] for part, each in parts.items()} for name, parts in data["objects_mm"].items()
        },
        "limits_mm": data["limits_mm"],
        "past_limits": past,
        "look_at": data["look_at"],
        "marked": data["marked"],
        "self_penetration": data["self_penetration"],
        "warnings": warnings,
    } | ({"feet": summary.feet(report, frames)} if job.plots else {})
