"""Writing a pose as keys, into the channels that each bone uses."""

from typing import Any

import numpy as np
from bpy.types import Object

from ..core import Pose, quaternions
from ..core.arrays import Floats, dot, norm, unit
from . import compat, curves, read

UNCHANGED = 1e-9


def changed_channels(solved: Pose, given: Pose) -> dict[str, list[str]]:
    """For each bone that the solve moved: which of "location", "rotation" and "scale"."""
    differences = {
        "location": np.abs(solved.translation - given.translation).max((0, 2)),
        "rotation": np.abs(solved.rotation - given.rotation).max((0, 2)),
        "scale": np.abs(solved.scale - given.scale).max((0, 2)),
    }
    changed = {
        name: [channel for channel, sizes in differences.items() if sizes[bone] > UNCHANGED]
        for bone, name in enumerate(solved.skeleton.names)
    }
    return {name: channels for name, channels in changed.items() if channels}


def all_channels(pose: Pose) -> dict[str, list[str]]:
    return {name: ["location", "rotation", "scale"] for name in pose.skeleton.names}


def write_pose(rig: Object, pose: Pose, frames: Floats, channels: dict[str, list[str]]) -> None:
    """Key `channels` in the rig's active Action. What it has outside `frames` keeps playing as it did."""
    playing = curves.playing(rig)
    for name, wanted in channels.items():
        bone, index = rig.pose.bones[name], pose.skeleton.index(name)
        for channel in wanted:
            attribute = read.rotation_channel(bone) if channel == "rotation" else channel
            if channel == "rotation":
                near = read.keyed_channel(bone, attribute, playing, frames[:1])[0]
                values = _rotation_values(pose.rotation[:, index], bone.rotation_mode, near)
            else:
                values = (pose.translation if channel == "location" else pose.scale)[:, index]
            write_channel(rig, bone.path_from_id(attribute), name, frames, values, playing)


def write_channel(
    owner: Object, path: str, group: str, frames: Floats, values: Floats, playing: dict[tuple[str, int], Any]
) -> None:
    for index, column in enumerate(values.T):
        times = frames
        if old := playing.pop((path, index), None):
            start, end = old.range()
            before, after = np.arange(frames[0] - 1, start - 0.5, -1)[::-1], np.arange(frames[-1] + 1, end + 0.5)
            times = np.concatenate([before, frames, after])
            column = np.concatenate([curves.sample(old, before), column, curves.sample(old, after)])
        curves.fill(compat.new_curve(owner, path, index, group), times, column)


def _rotation_values(rotation: Floats, mode: str, near: Floats) -> Floats:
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
