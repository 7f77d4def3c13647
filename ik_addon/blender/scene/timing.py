"""The scene's frame rate and range, and moving keys in time.

Our frames are those that keys lie on. They differ from the timeline's where the scene has Time Stretching.
"""

import math
from collections.abc import Iterable
from typing import Any

import bpy
import numpy as np

from .. import compat

ROUNDING = 0.01  # of a frame: what files lose by holding times in seconds


def frame_rate() -> float:
    render = bpy.context.scene.render
    return render.fps / render.fps_base


def set_frame_rate(rate: float) -> None:
    render = bpy.context.scene.render
    render.fps = max(round(rate), 1)
    render.fps_base = render.fps / rate


def stretching() -> float:
    """Frames of keys that play in one frame of the timeline."""
    render = bpy.context.scene.render
    return render.frame_map_old / render.frame_map_new


def key_rate() -> float:
    """Frames of keys that play in a second."""
    return frame_rate() * stretching()


def scene_range() -> tuple[int, int]:
    scene = bpy.context.scene
    return whole_range(scene.frame_start * stretching(), scene.frame_end * stretching())


def set_scene_range(first: float, last: float) -> None:
    scene = bpy.context.scene
    scene.frame_start, scene.frame_end = whole_range(first / stretching(), last / stretching())


def set_frame(frame: float) -> None:
    whole, part = divmod(float(frame) / stretching(), 1)
    bpy.context.scene.frame_set(int(whole), subframe=part)


def unstretch() -> None:
    """Play the keys as fast as before, but by the frame rate alone, which is all that other formats have."""
    if stretching() != 1:
        render, (first, last) = bpy.context.scene.render, scene_range()
        set_frame_rate(key_rate())
        render.frame_map_old = render.frame_map_new = 100
        set_scene_range(first, last)


def stretch(actions: Iterable[Any], factor: float, fixed: float = 0.0, moved: float | None = None) -> None:
    """Scale time about the frame `fixed`, which may be `moved`. Keys then next to a whole frame go on it."""
    moved = fixed if moved is None else moved
    if factor == 1 and moved == fixed:
        return
    for curve in (curve for action in actions for each in compat.curve_collections(action) for curve in each):
        for name in ("co", "handle_left", "handle_right"):
            points = np.empty((len(curve.keyframe_points), 2), np.float32)
            curve.keyframe_points.foreach_get(name, points.ravel())
            frames = moved + (points[:, 0].astype(float) - fixed) * factor
            near = np.abs(frames - frames.round()) < ROUNDING + 2e-7 * np.abs(frames)
            points[:, 0] = frames.round() if near.all() else frames
            curve.keyframe_points.foreach_set(name, points.ravel())
        curve.update()


def whole_range(first: float, last: float) -> tuple[int, int]:
    return math.floor(first + ROUNDING), math.ceil(last - ROUNDING)
