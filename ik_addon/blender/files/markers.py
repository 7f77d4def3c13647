"""Importing a marker file."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...core.arrays import bridged
from ...formats import markers
from .. import compat
from ..scene import curves, timing
from ..scene.markers import FIRST_TIME, LABEL


def add_capture(path: Path, up: str = "", scale: float = 1.0) -> Any:
    """Import a marker file from frame 0, and give the scene its rate and length."""
    capture, scene = markers.load(path, up), bpy.context.scene
    collection, holder = bpy.data.collections.new(path.stem), bpy.data.objects.new(path.stem, None)
    scene.collection.children.link(collection)
    collection.objects.link(holder)
    holder[FIRST_TIME], holder.empty_display_size = capture.first_time, 0.1
    frames = np.arange(len(capture.points), dtype=float)
    for label, points in zip(capture.labels, np.swapaxes(capture.points, 0, 1), strict=True):
        known = np.isfinite(points[:, 0])
        if not known.any():
            continue
        thing: Any = bpy.data.objects.new(label, None)
        thing[LABEL], thing.parent, thing.empty_display_type, thing.empty_display_size = label, holder, "SPHERE", 0.008
        collection.objects.link(thing)
        compat.play_new(thing, f"{path.stem} {label}")
        changes = np.flatnonzero(np.diff(known * 1, prepend=-1))
        for axis in range(3):
            path_of = bridged(points[:, axis], known) * scale / scene.unit_settings.scale_length
            curves.fill(compat.new_curve(thing, "location", axis, "Marker"), frames, path_of)
            curves.fill(
                compat.new_curve(thing, "scale", axis, "Seen"), frames[changes], known[changes] * 1.0, curves.CONSTANT
            )
    timing.set_frame_rate(capture.rate / timing.stretching())
    timing.set_scene_range(0, len(frames) - 1)
    return holder
