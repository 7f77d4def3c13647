"""F-curves in bulk: sampling them, filling them, and following properties that move."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.arrays import Floats
from .. import compat

CONSTANT, LINEAR, BEZIER = range(3)  # the values of those keyframe interpolations


def playing(owner: Any) -> dict[tuple[str, int], Any]:
    """The active Action's curves that have an effect, by data path and index."""
    return {
        (curve.data_path, curve.array_index): curve
        for curve in compat.curves(owner)
        if not (curve.mute or curve.is_empty or (curve.group and curve.group.mute))
    }


def is_keyed(owner: Any, path: str) -> bool:
    return any(curve.data_path == path for curve in compat.curves(owner))


def keys(curve: Any) -> Floats:
    """Frames and values as `(keys, 2)`."""
    points = np.empty((len(curve.keyframe_points), 2), np.float32)
    curve.keyframe_points.foreach_get("co", points.ravel())
    return points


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
        modes = np.empty(len(times), np.int32)
        curve.keyframe_points.foreach_get("interpolation", modes)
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


def copy_keys(source: Any, empty: Any) -> None:
    empty.keyframe_points.add(len(source.keyframe_points))
    for old, new in zip(source.keyframe_points, empty.keyframe_points, strict=True):
        for name in (
            "co",
            "interpolation",
            "easing",
            "handle_left_type",
            "handle_right_type",
            "handle_left",
            "handle_right",
        ):
            setattr(new, name, getattr(old, name))
    empty.extrapolation, empty.mute = source.extrapolation, source.mute
    empty.update()


def strips(owner: Any) -> list[Any]:
    """The NLA strips that play."""
    animation = owner.animation_data
    tracks = list(animation.nla_tracks) if animation and animation.use_nla else []
    tracks = [track for track in tracks if track.is_solo] or [track for track in tracks if not track.mute]
    return [strip for track in tracks for strip in track.strips if not strip.mute]


def strip_paths(owner: Any) -> set[str]:
    """The data paths that those strips animate."""
    actions = {strip.action for top in strips(owner) for strip in (top, *top.strips) if strip.action}
    return {curve.data_path for action in actions for each in compat.curve_collections(action) for curve in each}


def is_layered(owner: Any) -> bool:
    """Whether the NLA, or a blend of the active Action, has a say in what plays."""
    animation = owner.animation_data
    blended = animation and (animation.action_blend_type != "REPLACE" or animation.action_influence < 1)
    return bool(blended or strips(owner))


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
