"""A BVH file as an armature. Blender's importer builds the bones, and the keys are then written in bulk.

The importer would set them one by one, which for an hour of capture takes many minutes and gigabytes.
"""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy_extras.io_utils import axis_conversion

from ...core import quaternions
from ...core.arrays import linear
from ...formats import bvh
from .. import notices
from ..scene import channels, curves, timing

FORWARD = {"x": "-Z", "y": "-Z", "z": "Y", "-x": "-Z", "-y": "Z", "-z": "Y"}


def load(path: Path, scale: float, up: str, run: Callable[..., None]) -> None:
    """`run` calls an importer on a file, with options."""
    clip = bvh.load(path)
    if not up:
        up, rival = (found := bvh.vertical(clip)).axis, found.rival
        if rival:
            notices.say(f"the body in {path.name} lies along {rival.upper()}. If it should stand, give --up={rival}.")
        elif up != "y":
            notices.say(f"{path.name} is read with {up.upper()} up, as its motion shows. If it is not, give --up.")
    with tempfile.TemporaryDirectory() as folder:
        first = Path(folder, f"{path.stem}.bvh")
        first.write_text(bvh.tidy(replace(clip, values=clip.values[:1])), encoding="ascii")
        run(first, bpy.ops.import_anim.bvh, global_scale=scale, axis_up=up.upper(), axis_forward=FORWARD[up])
    timing.set_frame_rate(clip.rate)
    rig: Any = bpy.context.object
    to_rig = np.array(axis_conversion(from_forward=FORWARD[up], from_up=up.upper()))
    keyed, frames = curves.playing(rig), np.arange(1.0, len(clip.values) + 1)
    for number, joint in enumerate(clip.joints):
        bone = rig.pose.bones[bvh.PLACEHOLDER.format(number)]
        to_bone = np.array(bone.bone.matrix_local)[:3, :3].T @ to_rig
        place, turn = bvh.motion(clip, joint)
        values = {}
        if (bone.path_from_id("location"), 0) in keyed:
            values["location"] = linear(scale * to_bone, place - joint.offset)
        if (bone.path_from_id("rotation_euler"), 0) in keyed:
            turn[:, 1:] = linear(to_bone, turn[:, 1:])
            values["rotation_euler"] = channels.rotation_values(
                quaternions.normalized(turn), bone.rotation_mode, np.zeros(3)
            )
        for name, columns in values.items():
            for index, column in enumerate(columns.T):
                curve = keyed[bone.path_from_id(name), index]
                curve.keyframe_points.clear()
                curves.fill(curve, frames, column)
    # The importer reads names in the system's encoding.
    for number, joint in enumerate(clip.joints):
        rig.data.bones[bvh.PLACEHOLDER.format(number)].name = joint.name
