"""Keying a bake whose frames are not its source's: a loop, or a retimed clip."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from ...core import Pose
from ...core.arrays import Floats
from ...core.recut import Recut, followed, played_at, restaged
from .. import compat, notices
from ..scene import channels, clips, curves, read, takes


def changes_time(recuts: Sequence[Recut], frames: Floats) -> bool:
    """Whether any shows another moment on some frame, or has other frames than these."""
    return any(
        each.cycle or len(each.frames) != len(frames) or np.abs(each.frames - frames).max() > 1e-3 for each in recuts
    )


def as_data(recuts: Sequence[Recut], frames: Floats) -> dict[str, Any]:
    """For a bake's mark, so that an export can take channels along that Blender does not hold."""
    steps = [{"times": each.times.tolist(), "cycle": list(map(float, each.cycle or ()))} for each in recuts]
    return {"frames": frames.tolist(), "recuts": steps}


def input_of(pose: Pose, recuts: Sequence[Recut]) -> Pose:
    """The clip as it was given, on the frames of the last recut."""
    return reduce(lambda clip, recut: played_at(clip, recut.times), recuts, pose)


def move_curves(rig: Any, frames: Floats, recuts: Sequence[Recut], solved: Pose) -> Pose:
    """Put all curves of the active Action on the new frames. Returns `solved` on the rig as that then moves."""
    action, new = rig.animation_data.action, recuts[-1].frames
    stands_still = not np.ptp(solved.to_world, axis=0).any()
    held = [each for each in compat.curves(rig) if stands_still and each.data_path in channels.TRANSFORMS]
    for curve in (curve for each in compat.curve_collections(action) for curve in each):
        if curve.is_empty or curve.data_path.startswith(clips.SETTINGS):
            continue
        values = curves.sample(curve, frames[:1] if curve in held else frames)
        is_constant = not np.ptp(values)
        for recut in () if is_constant else recuts:
            values = followed(values, recut.times, recut.cycle)
        curve.keyframe_points.clear()
        for modifier in list(curve.modifiers):
            curve.modifiers.remove(modifier)
        curve.extrapolation = "CONSTANT"
        curves.fill(curve, *((new[[0, -1]], values[[0, 0]]) if is_constant else (new, values)))
    action.use_frame_range = False
    for marker in list(action.pose_markers):
        action.pose_markers.remove(marker)
    return restaged(solved, read.read_places([(rig, "")], new)[0])


def warn_of_companions(rig: Any, source: Any) -> None:
    """Parts of a take that have Actions of their own are not ours to change."""
    parts = ((owner, takes.part_of(owner, rig, source)) for owner in (takes.companions(rig) if source else ()))
    for owner, part in parts:
        if part and part.action != source:
            notices.say(f'"{owner.name}" plays "{part.action.name}" in this take, which keeps its own frames.')
