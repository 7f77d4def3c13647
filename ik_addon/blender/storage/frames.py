"""Which frames of a rig are solved."""

import math
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core import IKError, sizes
from ...core.arrays import Floats
from ..scene import clips, curves, read
from . import stored


def clip_frames(rig: Any, frame_range: tuple[float, float] | None = None) -> Floats:
    """Whole frames from start to end. A clip that ends between two is sampled evenly, so that a loop still closes."""
    start, end = frame_range or _clip_range(rig)
    if not start <= end:
        raise IKError(f"the frame range {start:g} to {end:g} ends before it starts. Give the first frame first.")
    start, end = (round(frame) if abs(frame - round(frame)) < 0.01 else frame for frame in (start, end))
    count = math.ceil(end - start - 0.01) + 1
    sizes.check_frames(count, len(rig.pose.bones))
    return np.linspace(start, end, count)


def stack_frames(rig: Any) -> Floats:
    """The clip's frames, and those of the scene on which a target of the rig's stack still moves."""
    scene, (start, end) = bpy.context.scene, _clip_range(rig)
    for thing in stored.followed_objects(rig):
        while thing and thing != rig:
            if thing.constraints or curves.strips(thing) or curves.driven_paths(thing):
                first, last = scene.frame_start, scene.frame_end
            else:
                first, last = _keyed_range(list(curves.playing(thing).values())) or (start, end)
            start, end = min(start, max(first, scene.frame_start)), max(end, min(last, scene.frame_end))
            thing = thing.parent
    return clip_frames(rig, (start, end))


def is_animated(rig: Object) -> bool:
    """Whether the rig plays a clip of its own."""
    keyed = any(not path.startswith(clips.SETTINGS) for path, _ in curves.playing(rig))
    return keyed or bool(curves.strips(rig) or curves.driven_paths(rig)) or any(map(read.constrained, rig.pose.bones))


def _clip_range(rig: Any) -> tuple[float, float]:
    scene = bpy.context.scene
    own = [curve for (path, _), curve in curves.playing(rig).items() if not path.startswith(clips.SETTINGS)]
    if not own or curves.strips(rig):
        return scene.frame_start, scene.frame_end
    if rig.animation_data.action.use_frame_range and not any(len(curve.modifiers) for curve in own):
        return rig.animation_data.action.frame_start, rig.animation_data.action.frame_end
    start, end = _keyed_range(own) or (0, 0)
    # A single pose holds for the whole scene, while targets and platforms may move.
    return (start, end) if end > start else (scene.frame_start, scene.frame_end)


def _keyed_range(own: list[Any]) -> tuple[float, float] | None:
    if any(len(curve.modifiers) for curve in own):
        return bpy.context.scene.frame_start, bpy.context.scene.frame_end
    ranges = np.array([curve.range()[:] for curve in own])
    return (float(ranges.min()), float(ranges.max())) if own else None
