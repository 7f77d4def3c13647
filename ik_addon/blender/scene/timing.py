"""The scene's frame rate, and moving keys in time."""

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


def stretch(actions: Iterable[Any], factor: float, fixed: float = 0.0) -> None:
    """Scale time about the frame `fixed`. Keys that then lie next to a whole frame go on it."""
    if factor == 1:
        return
    for curve in (curve for action in actions for each in compat.curve_collections(action) for curve in each):
        for name in ("co", "handle_left", "handle_right"):
            points = np.empty((len(curve.keyframe_points), 2), np.float32)
            curve.keyframe_points.foreach_get(name, points.ravel())
            frames = fixed + (points[:, 0].astype(float) - fixed) * factor
            near = np.abs(frames - frames.round()) < ROUNDING + 2e-7 * np.abs(frames)
            points[:, 0] = frames.round() if near.all() else frames
            curve.keyframe_points.foreach_set(name, points.ravel())
        curve.update()
