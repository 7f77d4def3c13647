"""Between the core's quaternions and the rotation channels that an object or bone uses."""

from typing import Any

import numpy as np

from ...core import quaternions
from ...core.arrays import Floats, dot, norm, unit

ROTATIONS = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}
TRANSFORMS = ("location", "rotation_quaternion", "rotation_axis_angle", "rotation_euler", "scale")


def rotation_channel(thing: Any) -> str:
    """The property that holds the rotation of an object or pose bone."""
    return ROTATIONS.get(thing.rotation_mode, "rotation_euler")


def in_use(thing: Any) -> tuple[str, str, str]:
    return "location", rotation_channel(thing), "scale"


def set_rotation(thing: Any, rotation: Floats) -> None:
    mode = thing.rotation_mode
    if mode != "QUATERNION":
        rotation = rotation_values(rotation[None], mode, np.zeros(4 if mode in ROTATIONS else 3))[0]
    setattr(thing, rotation_channel(thing), rotation.tolist())


def rotations(values: Floats, mode: str) -> Floats:
    if mode == "QUATERNION":
        # `normalized` would hide a key that is not a number, which the stack must name.
        known = np.isfinite(values)
        return quaternions.normalized(values) if known.all() else np.where(known.all(-1, keepdims=True), values, np.nan)
    if mode == "AXIS_ANGLE":
        return quaternions.about(unit(values[:, 1:]), values[:, 0])
    return quaternions.from_euler(values, mode)


def rotation_values(rotation: Floats, mode: str, near: Floats) -> Floats:
    """Channel values that start close to `near` and never jump between frames."""
    rotation = quaternions.continuous(rotation)
    if mode == "QUATERNION":
        return rotation if dot(rotation[0], near) >= 0 else -rotation
    if mode != "AXIS_ANGLE":
        return quaternions.to_euler(rotation, mode, near)
    # Where there is no turn there is no axis either, so the one before stands in.
    axes = np.vstack([unit(near[1:]) if near[1:].any() else [0.0, 1.0, 0.0], unit(rotation[:, 1:])])
    known = np.concatenate([[True], norm(rotation[:, 1:]) > 1e-7])
    axes = quaternions.continuous(axes[np.maximum.accumulate(np.arange(len(axes)) * known)])[1:]
    angles = 2 * np.arctan2(dot(rotation[:, 1:], axes), rotation[:, 0])
    return np.column_stack([np.unwrap(np.concatenate([near[:1], angles]))[1:], axes])
