"""Which frames of a rig are solved."""

import math
from typing import Any

import numpy as np
from bpy.types import Object

from ...core import IKError, settings, sizes
from ...core.arrays import Floats
from ..scene import clips, curves, overriding, takes, timing
from ..scene.clips import Playing
from . import actions, origins, references, stored, strips


def clip_frames(rig: Any, frame_range: tuple[float, float] | None = None) -> Floats:
    """Whole frames from start to end. A clip that ends between two is sampled evenly, so that a loop still closes."""
    return _frames(rig, *(frame_range or clip_range(rig)), is_given=frame_range is not None)


def baked_frames(rig: Any, bake: Any) -> Floats:
    """Those of a bake's keys, which are as far apart as when it was made, and so may lie between whole ones."""
    frames, (first, last, count) = clip_frames(rig, clips.pose_range(bake)), bake[actions.MARK].get("frames", (0, 0, 0))
    return spaced(rig, frames, (last - first) / (count - 1)) if count > 1 else frames


def spaced(rig: Any, frames: Floats, spacing: float) -> Floats:
    """From the first of `frames` to the last, about so many frames apart."""
    if spacing == 1 or len(frames) < 2:
        return frames
    count = max(round((frames[-1] - frames[0]) / spacing), 1) + 1
    sizes.check_frames(count, len(rig.pose.bones), way_out="give a lower rate with --fps")
    return np.linspace(frames[0], frames[-1], count)


def _frames(rig: Any, start: float, end: float, is_given: bool = False) -> Floats:
    if not start <= end:
        raise IKError(f"the frame range {start:g} to {end:g} ends before it starts. Give the first frame first.")
    start, end = (round(frame) if abs(frame - round(frame)) < 0.01 else frame for frame in (start, end))
    count = math.ceil(end - start - 0.01) + 1
    if is_given:
        sizes.check_frames(
            count, len(rig.pose.bones), f"the frame range {start:,.0f} to {end:,.0f}", "give a shorter range"
        )
    sizes.check_frames(count, len(rig.pose.bones))
    return np.linspace(start, end, count)


def source_frames(rig: Any, frame_range: tuple[float, float] | None = None) -> Floats:
    """`clip_frames` of what the next bake solves, which for a rig that plays a bake is its source."""
    with strips.as_active(rig), actions.playing_source(rig):
        return clip_frames(rig, frame_range)


def stack_frames(rig: Any, with_targets: bool = True) -> Floats:
    """The clip's frames, and those of the scene on which a setting or a target of the rig's stack still changes.

    The clip of an armature that is retargeted counts as the rig's own.
    For a rig that plays a bake, the clip is the source, since that is what the next bake solves.
    """
    with strips.as_active(rig):
        changing = _setting_ranges(rig)  # settings are keyed in whichever Action is playing
        with actions.playing_source(rig):
            spans = [animated_range(rig)]
    sources = references.followed_objects(rig, kinds=(settings.ArmatureName,)) if with_targets else []
    known = [each for each in (*spans, *map(animated_range, sources)) if each] or [timing.scene_range()]
    (start, end), (first, last) = (min(each[0] for each in known), max(each[1] for each in known)), timing.scene_range()
    for thing in references.followed_objects(rig) if with_targets else ():
        while thing and thing != rig:
            is_moved = thing.constraints or curves.strips(thing) or curves.driven_paths(thing)
            changing.append((first, last) if is_moved else _keyed_range(list(curves.playing(thing).values())))
            thing = thing.parent
    for begins, ends in filter(None, changing):
        start, end = min(start, max(begins, first)), max(end, min(ends, last))
    return _frames(rig, start, end)


def _setting_ranges(rig: Any) -> list[tuple[float, float] | None]:
    unmuted = tuple(
        f"{clips.SETTINGS}entries[{index}]" for index, each in enumerate(stored.entries(rig)) if not each.mute
    )
    if any(path.startswith(unmuted) for path in curves.driven_paths(rig)):
        return [timing.scene_range()]
    return [_keyed_range([curve for (path, _), curve in curves.playing(rig).items() if path.startswith(unmuted)])]


def is_animated(rig: Object) -> bool:
    """Whether the rig plays a clip of its own."""
    keyed = any(not path.startswith(clips.SETTINGS) for path, _ in curves.playing(rig))
    return (
        keyed
        or bool(curves.strips(rig) or curves.driven_paths(rig))
        or any(map(overriding.constrained, rig.pose.bones))
    )


def clip_range(rig: Any) -> tuple[float, float]:
    """The first and last frame to solve. A single pose holds for the whole scene, while targets and platforms move."""
    return animated_range(rig) or timing.scene_range()


def animated_range(rig: Any) -> tuple[float, float] | None:
    """The first and last frame of what the rig plays; None if that is no more than a pose."""
    posing = [curve for (path, _), curve in curves.playing(rig).items() if not path.startswith(clips.SETTINGS)]
    if playing := curves.strips(rig):
        if any(origins.POLISHED in strip.action for strip in playing):  # a polished clip keeps its length
            return min(strip.frame_start for strip in playing), max(strip.frame_end for strip in playing)
        return timing.scene_range()
    if not posing:
        return None
    action, above = rig.animation_data.action, rig.parent
    if action.use_frame_range and not any(len(curve.modifiers) for curve in posing):
        return action.frame_start, action.frame_end
    while above:  # a parent that moves in the same take carries the character on
        if (
            above.animation_data
            and (part := takes.part_of(above, rig, action))
            and part.action == Playing.of(above).action
        ):
            posing += curves.playing(above).values()
        above = above.parent
    start, end = _keyed_range(posing) or (0, 0)
    return (start, end) if end > start else None


def _keyed_range(own: list[Any]) -> tuple[float, float] | None:
    if any(len(curve.modifiers) for curve in own):
        return timing.scene_range()
    ranges = np.array([curve.range()[:] for curve in own])
    return (float(ranges.min()), float(ranges.max())) if own else None
