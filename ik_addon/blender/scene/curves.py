"""F-curves in bulk: sampling them, filling them, and following properties that move."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...core.arrays import Bools, Floats
from .. import compat
from . import rna

CONSTANT, LINEAR, BEZIER = range(3)  # the values of those keyframe interpolations
FREE, ALIGNED = 0, 3  # and of those handle types
# All that a key holds but its selection, in the types that Blender stores, which it copies fastest.
KEY_FIELDS: dict[str, Any] = {
    **dict.fromkeys(("co", "handle_left", "handle_right"), (np.float32, 2)),
    **dict.fromkeys(("interpolation", "easing", "handle_left_type", "handle_right_type", "type"), np.uint8),
    **dict.fromkeys(("back", "amplitude", "period"), np.float32),
}
CURVE_FIELDS = ("extrapolation", "mute", "lock", "auto_smoothing")


def playing(owner: Any) -> dict[tuple[str, int], Any]:
    """The active Action's curves that have an effect, by data path and index."""
    return {
        (curve.data_path, curve.array_index): curve
        for curve in (() if solo_track(owner) else compat.curves(owner))
        if not (curve.mute or curve.is_empty or (curve.group and curve.group.mute))
    }


def is_keyed(owner: Any, path: str) -> bool:
    return any(curve.data_path == path for curve in compat.curves(owner))


def is_endless(curve: Any) -> bool:
    """Whether it may still change past its last key."""
    return len(curve.modifiers) > 0 or curve.extrapolation != "CONSTANT"


def keys(curve: Any) -> Floats:
    """Frames and values as `(keys, 2)`."""
    return key_field(curve, "co")


def key_field(curve: Any, name: str) -> Any:
    """One of the `KEY_FIELDS` of every key."""
    points = curve.keyframe_points
    values = np.empty(len(points), KEY_FIELDS[name])
    points.foreach_get(name, values.ravel())
    return values


def sample(curve: Any, frames: Floats) -> Floats:
    """The curve's values. Only frames that fall between curved keys need Blender's slow evaluation."""
    points = keys(curve)
    if len(curve.modifiers) or not len(points):
        return np.array([curve.evaluate(frame) for frame in frames])
    times = points[:, 0]
    if len(times) == len(frames) and np.abs(times - frames).max() <= 1e-3:
        return points[:, 1].astype(float)
    values = np.interp(frames, times, points[:, 1])
    nearest = np.minimum(np.searchsorted(times, frames - 1e-3), len(times) - 1)
    on_key = np.abs(times[nearest] - frames) <= 1e-3
    values[on_key] = points[nearest[on_key], 1]
    if not on_key.all():
        modes = key_field(curve, "interpolation")
        inside = (frames > times[0]) & (frames < times[-1])
        plain = np.where(inside, modes[np.searchsorted(times, frames) - 1] == LINEAR, curve.extrapolation == "CONSTANT")
        rest = np.flatnonzero(~on_key & ~plain)
        values[rest] = [curve.evaluate(frame) for frame in frames[rest]]
    return values


def fill(curve: Any, frames: Floats, values: Floats, interpolation: int = LINEAR) -> None:
    """Give an empty curve keys."""
    points, keyframes = np.empty((len(frames), 2), np.float32), curve.keyframe_points
    points[:, 0], points[:, 1] = frames, values
    keyframes.add(len(frames))
    keyframes.foreach_set("co", points.ravel())
    keyframes.foreach_set("interpolation", np.full(len(frames), interpolation, np.uint8))
    curve.update()


def cut(owner: Any, frames: Floats, spared: str) -> None:
    """Leave the active Action with what it plays on `frames` alone, but for paths that start with `spared`."""
    for (path, index), curve in playing(owner).items():
        first, last = curve.range()
        if not path.startswith(spared) and (first < frames[0] or last > frames[-1] or is_endless(curve)):
            values = sample(curve, frames)
            fill(compat.new_curve(owner, path, index, curve.group.name if curve.group else "Keys"), frames, values)


def shape(curve: Any, first: int, slopes: Floats) -> None:
    """Make Bézier keys of those from `first` on, with `slopes` `(keys, 2)` before and after each."""
    points, own = keys(curve), slice(first, first + len(slopes))
    fields = {name: key_field(curve, name) for name in KEY_FIELDS if name.startswith(("handle", "interpolation"))}
    thirds = np.pad(np.diff(points[own, 0]) / 3, 1, "edge")
    is_smooth = np.abs(slopes[:, 0] - slopes[:, 1]) <= 1e-3 * np.abs(slopes).max()
    for side, reach, slope in (("left", -thirds[:-1], slopes[:, 0]), ("right", thirds[1:], slopes[:, 1])):
        fields[f"handle_{side}"][own] = points[own] + np.column_stack([reach, reach * slope])
        fields[f"handle_{side}_type"][own] = np.where(is_smooth, ALIGNED, FREE)
    fields["interpolation"][first : own.stop - (own.stop < len(points))] = BEZIER
    for name, values in fields.items():
        curve.keyframe_points.foreach_set(name, values.ravel())
    curve.update()


def copy_keys(source: Any, empty: Any) -> None:
    """Make an empty curve play as `source` does, and look as it does in the editors."""
    empty.keyframe_points.add(len(source.keyframe_points))
    for name in KEY_FIELDS:
        empty.keyframe_points.foreach_set(name, key_field(source, name).ravel())
    for name in CURVE_FIELDS:
        setattr(empty, name, getattr(source, name))
    for modifier in source.modifiers:
        copy = empty.modifiers.new(modifier.type)
        for name, value in rna.values(modifier).items():
            setattr(copy, name, value)
        for point in getattr(modifier, "control_points", ()):
            added = copy.control_points.add(point.frame)
            added.min, added.max = point.min, point.max
    empty.update()


def solo_track(owner: Any) -> Any:
    """The NLA track that plays alone, if one does. It silences the active Action too."""
    animation = owner.animation_data
    tracks = animation.nla_tracks if animation and animation.use_nla else ()
    return next((track for track in tracks if track.is_solo), None)


def tracks(owner: Any) -> list[Any]:
    """The NLA tracks that play, from the bottom up."""
    animation = owner.animation_data
    if solo := solo_track(owner):
        return [solo]
    return [track for track in animation.nla_tracks if not track.mute] if animation and animation.use_nla else []


def strips(owner: Any) -> list[Any]:
    """The NLA strips that play an Action, from the bottom up."""
    return [strip for track in tracks(owner) for strip in strips_in(track)]


def strips_in(holder: Any) -> Iterator[Any]:
    """Those of a track, or of a meta strip."""
    for strip in holder.strips:
        if not strip.mute:
            yield from [strip] if strip.action else strips_in(strip)


def blending(owner: Any, frames: Floats) -> Bools:
    """The frames on which a strip fades in or out, or one leads over to the next."""
    found = np.zeros(len(frames), bool)
    for strip in (each for track in tracks(owner) for each in track.strips if not each.mute):
        inside = (frames >= strip.frame_start) & (frames <= strip.frame_end)
        if strip.type == "TRANSITION":
            found |= inside
        elif strip.use_animated_influence and (keyed := strip.fcurves.find("influence")) and len(frames) > 1:
            found |= np.abs(np.gradient(sample(keyed, frames))) > 1e-6
        else:
            found |= inside & (frames < strip.frame_start + strip.blend_in + bool(strip.blend_in))
            found |= inside & (frames > strip.frame_end - strip.blend_out - bool(strip.blend_out))
    return found


def strip_paths(owner: Any) -> set[str]:
    """The data paths that those strips animate."""
    return {curve.data_path for strip in strips(owner) for curve in compat.curves_played_by(strip)}


def is_blended(owner: Any) -> bool:
    """Whether the active Action mixes with what lies under it."""
    animation = owner.animation_data
    if not (animation and animation.action):
        return False
    return animation.action_blend_type != "REPLACE" or animation.action_influence < 1


def is_layered(owner: Any) -> bool:
    """Whether the NLA, or a blend of the active Action, has a say in what plays.

    Even a muted strip has: Blender then plays the active Action as a strip too, within its range and extrapolation.
    """
    return bool(is_blended(owner) or solo_track(owner) or any(track.strips for track in tracks(owner)))


def plays_as_keyed(owner: Any) -> bool:
    """Whether the curves in `playing` are all that Blender plays. Its versions differ on a group that is muted."""
    return not (is_layered(owner) or any(curve.group and curve.group.mute for curve in compat.curves(owner)))


def driven_paths(owner: Any) -> set[str]:
    drivers = owner.animation_data.drivers if owner.animation_data else ()
    return {driver.data_path for driver in drivers if not driver.mute}


def rename_paths(collection: Any, renamed: Callable[[str], str | None]) -> None:
    """Give F-curves the paths that `renamed` returns; None deletes the curve."""
    for curve in list(collection):
        path = renamed(curve.data_path)
        if path is None:
            collection.remove(curve)
        elif path != curve.data_path:
            curve.data_path = path
