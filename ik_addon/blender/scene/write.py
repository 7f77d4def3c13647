"""Writing a pose as keys, into the channels that each bone uses."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Object

from ...core import Pose, quaternions, reduction
from ...core.arrays import Bools, Floats, norm, transform
from ...core.values import Interval
from .. import compat
from . import channels, clips, curves, read, timing

UNCHANGED = 1e-9


@dataclass(frozen=True)
class Thinning:
    """Which frames get keys: every `step`th, and of those only enough to keep each joint within `error`."""

    step: int = 1
    error: float = 0.0  # in world units

    def allowed(self, count: int) -> Bools:
        return (np.arange(count) % self.step == 0) | (np.arange(count) == count - 1)


EVERY_FRAME = Thinning()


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


def write_pose(
    rig: Object,
    pose: Pose,
    frames: Floats,
    wanted: dict[str, list[str]],
    thinning: Thinning = EVERY_FRAME,
    clip: Interval | None = None,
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
    for (name, kind), has_key in _keyed_frames(rig, pose, values, thinning).items():
        bone = rig.pose.bones[name]
        path = bone.path_from_id(channels.rotation_channel(bone) if kind == "rotation" else kind)
        keys = slice(None) if has_key.all() else has_key
        write_channel(rig, path, name, frames[keys], values[name, kind][keys], playing, clip)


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
        old = playing.pop((path, index), None)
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
        if extrapolation != "CONSTANT":
            curve.extrapolation = extrapolation
        if cycles:
            repeating = curve.modifiers.new("CYCLES")
            repeating.mode_before, repeating.mode_after = cycles


def _around(old: Any, frames: Floats, clip: Interval) -> tuple[Floats, Floats]:
    """The frames before and after `frames` that need keys for a curve, or an unkeyed value, to play on as it did."""
    first, last = frames[0], frames[-1]
    start, end = first - (clip[0] < first), last + (clip[1] > last)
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


def _keyed_frames(
    rig: Any, pose: Pose, values: dict[tuple[str, str], Floats], thinning: Thinning
) -> dict[tuple[str, str], Bools]:
    """Give each channel a share of the error by its lever, and halve the shares until the joints agree."""
    allowed = thinning.allowed(len(pose))
    if not (thinning.error and values):
        return dict.fromkeys(values, allowed)
    skeleton, size = pose.skeleton, float(norm(pose.to_world[0, :3, :3].T).max())
    tails = np.array([[0.0, bone.length, 0.0] for bone in skeleton.bones])
    exact, rest = transform(pose.world_matrices(), tails), transform(skeleton.rest, tails)
    levers = {
        name: size * norm(rest[skeleton.subtree(index)] - skeleton.rest[index, :3, 3]).max() + 1e-9
        for name, index in ((name, skeleton.index(name)) for name, _ in values)
    }
    for share in 0.5 ** np.arange(1, 12):
        has_key, thinned = {}, pose.copy()
        for (name, kind), columns in values.items():
            error = share * thinning.error / (size if kind == "location" else 2 * levers[name])
            has_key[name, kind] = reduction.needed_keys(columns, error, allowed)
            line = reduction.interpolated(columns, has_key[name, kind])
            line = channels.rotations(line, rig.pose.bones[name].rotation_mode) if kind == "rotation" else line
            getattr(thinned, "translation" if kind == "location" else kind)[:, skeleton.index(name)] = line
        if norm(transform(thinned.world_matrices(), tails) - exact)[allowed].max() <= thinning.error:
            return has_key
    return dict.fromkeys(values, allowed)
