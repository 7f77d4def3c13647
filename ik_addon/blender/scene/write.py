"""Writing a pose as keys, into the channels that each bone uses."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from bpy.types import Object

from ...core import Pose, quaternions, reduction
from ...core.arrays import Bools, Floats, Ints
from ...core.values import Interval
from .. import compat
from . import channels, clips, curves, key_poses, read, timing
from .thinning import EVERY_FRAME, Channel, Channels, Thinning, straight_keys

UNCHANGED = 1e-9


def changed_channels(solved: Pose, input_pose: Pose) -> dict[str, list[str]]:
    """For each bone that the solve moved: which of "location", "rotation" and "scale"."""
    pairs = {
        "location": (solved.translation, input_pose.translation),
        "rotation": (solved.rotation, input_pose.rotation),
        "scale": (solved.scale, input_pose.scale),
    }
    changed: dict[int, list[str]] = {}
    for channel, (now, before) in pairs.items():
        for bone in np.flatnonzero((now != before).any(0).any(-1)) if now is not before else ():
            if np.abs(now[:, bone] - before[:, bone]).max() > UNCHANGED:
                changed.setdefault(int(bone), []).append(channel)
    return {solved.skeleton.names[bone]: changed[bone] for bone in sorted(changed)}


def all_channels(pose: Pose) -> dict[str, list[str]]:
    return {name: ["location", "rotation", "scale"] for name in pose.skeleton.names}


def with_dense_channels(rig: Any, wanted: dict[str, list[str]], frames: Floats) -> dict[str, list[str]]:
    """The `wanted` channels, and those that the active Action keys on most of the `frames`, as a capture does."""
    dense = set()
    for (path, _), curve in curves.playing(rig).items():
        times = curves.keys(curve)[:, 0]
        if 2 * np.count_nonzero((times >= frames[0]) & (times <= frames[-1])) > len(frames):
            dense.add(path)
    found = {
        bone.name: [
            kind
            for kind in ("location", "rotation", "scale")
            if kind in wanted.get(bone.name, ()) or bone.path_from_id(attribute_of(bone, kind)) in dense
        ]
        for bone in rig.pose.bones
    }
    return {name: kinds for name, kinds in found.items() if kinds}


def write_pose(
    rig: Object,
    pose: Pose,
    frames: Floats,
    wanted: dict[str, list[str]],
    thinning: Thinning = EVERY_FRAME,
    clip: Interval | None = None,
    held: Mapping[str, Bools] | None = None,
) -> None:
    """Key the `wanted` channels in the rig's active Action. Outside `frames`, the `clip` plays as it did."""
    playing = curves.playing(rig)
    values = {}
    for name, kinds in wanted.items():
        bone, index = rig.pose.bones[name], pose.skeleton.index(name)
        for kind in kinds:
            if kind == "rotation":
                near = read.keyed_channel(bone, channels.rotation_channel(bone), playing, frames[:1])[0]
                values[name, kind] = channels.rotation_values(pose.rotation[:, index], bone.rotation_mode, near)
            else:
                values[name, kind] = (pose.translation if kind == "location" else pose.scale)[:, index]
    write_channels(Channels(rig, pose, values, held or {}), frames, thinning, playing, playing, clip)


def attribute_of(bone: Any, kind: str) -> str:
    return channels.rotation_channel(bone) if kind == "rotation" else kind


def write_channels(
    keyed: Channels,
    frames: Floats,
    thinning: Thinning,
    playing: dict[tuple[str, int], Any],
    source: Mapping[tuple[str, int], Any],
    clip: Interval | None = None,
) -> None:
    """The curves in `playing` are replaced. Those of the `source` lend the times of their keys."""
    bones = keyed.rig.pose.bones
    paths = {(name, kind): bones[name].path_from_id(attribute_of(bones[name], kind)) for name, kind in keyed.values}

    def times(channel: Channel, index: int) -> Ints:
        own = curves.keys(source[paths[channel], index])[:, 0] if (paths[channel], index) in source else frames[:0]
        own = own[(own >= frames[0]) & (own <= frames[-1])]
        found = np.rint(np.interp(own, frames, np.arange(len(frames)))).astype(int)
        return found[: 0 if 2 * len(found) > len(frames) else None]  # keys on most frames are no one's poses

    is_editable = thinning.editable and keyed.values and len(frames) > 2
    found = key_poses.keys_for(keyed, thinning.error, times) if is_editable else straight_keys(keyed, thinning)
    for channel, chosen in found.items():
        for index, (keys, slopes, values) in enumerate(chosen):
            column = keyed.values[channel][keys, index] if values is None else values
            slopes = None if slopes is None else slopes / (frames[1] - frames[0])
            _write_curve(keyed.rig, (paths[channel], index), channel[0], frames[keys], column, playing, clip, slopes)


def write_object(
    thing: Any, matrices: Floats, frames: Floats, thinning: Thinning = EVERY_FRAME, turn: bool = True
) -> None:
    """Key an object's location and rotation from matrices in its parent's space."""
    clips.make_keyable(thing)
    attribute = channels.rotation_channel(thing)
    near = np.array(getattr(thing, attribute))
    turns = channels.rotation_values(quaternions.from_matrix(matrices), thing.rotation_mode, near)
    for path, values in {"location": matrices[:, :3, 3], **({attribute: turns} if turn else {})}.items():
        has_key = thinning.allowed(len(frames))
        has_key = reduction.needed_keys(values, thinning.error, has_key) if thinning.error else has_key
        write_channel(thing, path, "Object Transforms", frames[has_key], values[has_key], {})


def write_channel(
    owner: Object,
    path: str,
    group: str,
    frames: Floats,
    values: Floats,
    playing: dict[tuple[str, int], Any],
    clip: Interval | None = None,
) -> None:
    """Replace a property's curves. Those among `playing` go on outside `frames`, and so does an unkeyed value."""
    for index, column in enumerate(values.T):
        _write_curve(owner, (path, index), group, frames, column, playing, clip)


def _write_curve(
    owner: Object,
    place: tuple[str, int],
    group: str,
    frames: Floats,
    column: Floats,
    playing: dict[tuple[str, int], Any],
    clip: Interval | None,
    slopes: Floats | None = None,
) -> None:
    (path, index), old = place, playing.pop(place, None)
    before, after = _around(old, frames, clip or (frames[0], frames[-1]))
    times, cycles = frames, old and _cycles(old)
    if len(before) or len(after):
        outside = np.concatenate([before, after])
        held = curves.sample(old, outside) if old else np.full(len(outside), owner.path_resolve(path)[index])
        times = np.concatenate([before, frames, after])
        column = np.concatenate([held[: len(before)], column, held[len(before) :]])
    extrapolation = old.extrapolation if old else "CONSTANT"
    curve = compat.new_curve(owner, path, index, group)
    curves.fill(curve, times, column)
    if slopes is not None:
        curves.shape(curve, len(before), slopes)
    if extrapolation != "CONSTANT":
        curve.extrapolation = extrapolation
    if cycles:
        repeating = curve.modifiers.new("CYCLES")
        repeating.mode_before, repeating.mode_after = cycles


def _around(old: Any, frames: Floats, clip: Interval) -> tuple[Floats, Floats]:
    """The frames before and after `frames` that need keys for a curve, or an unkeyed value, to play on as it did."""
    first, last = frames[0], frames[-1]
    start, end = first - (clip[0] < first - timing.ROUNDING), last + (clip[1] > last + timing.ROUNDING)
    if old is not None:
        low, high = old.range()
        start, end = min(start, low), max(end, high)
        if len(old.modifiers):
            start, end = min(start, clip[0]), max(end, clip[1])
        elif old.extrapolation != "CONSTANT":  # two keys past either end give its slope
            start, end = min(first, low) - 2, max(last, high) + 2
        if _cycles(old) and high > low:  # whole periods, so that the modifier goes on from there
            period = high - low
            start, end = low + period * ((start - low) // period), low - period * ((low - end) // period)
    if start >= first and end <= last:
        return frames[:0], frames[:0]
    before = np.maximum(np.arange(first - 1, start - 1 + timing.ROUNDING, -1), start)
    return before[::-1], np.minimum(np.arange(last + 1, end + 1 - timing.ROUNDING), end)


def _cycles(curve: Any) -> tuple[str, str] | None:
    """The modes of a Cycles modifier that repeats a curve for ever, if it has one."""
    cycles = curve.modifiers[0] if len(curve.modifiers) else None
    if cycles is None or cycles.type != "CYCLES" or cycles.mute or cycles.use_restricted_range:
        return None
    return None if cycles.cycles_before or cycles.cycles_after else (cycles.mode_before, cycles.mode_after)
