"""A bake as a BVH file."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core import Pose, Skeleton, quaternions
from ...core.arrays import Floats, norm
from ...formats import bvh
from .. import compat
from ..scene import channels, read, timing, write
from ..scene.rig import build_rig, read_skeleton

Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def save(path: Path, rig: Object, frames: Floats) -> None:
    """Blender's exporter writes Z-up and leaves out the object's own motion, so it gets a stand-in with neither."""
    first, last = timing.whole_range(frames[0], frames[-1])
    frames = np.arange(first, last + 1.0)
    pose = _as_bvh(read.read_pose(rig, read_skeleton(rig), frames))
    if rig.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    stand_in: Any = build_rig(pose.skeleton)
    for bone in stand_in.pose.bones:
        mode = rig.pose.bones[bone.name].rotation_mode
        bone.rotation_mode = "ZXY" if mode in channels.ROTATIONS else mode
    compat.play(stand_in, bpy.data.actions.new("BVH"))
    wanted = {name: ["location", "rotation"] for name in pose.skeleton.names}
    write.write_pose(stand_in, pose, frames - first + 1, wanted)
    for bone in stand_in.data.bones:
        bone.name = re.sub(r"[\s{}]", "_", bone.name)  # these would end the name
    sliding = np.abs(pose.translation[:, [bone.parent >= 0 for bone in pose.skeleton.bones]]).max(initial=0.0)
    size = np.ptp(pose.skeleton.rest[:, :3, 3], axis=0).max()
    compat.call(
        bpy.ops.export_anim.bvh,
        filepath=str(path),
        frame_start=1,
        frame_end=len(frames),
        root_transform_only=bool(sliding < 1e-5 * size),
    )
    path.write_text(bvh.with_rate(path.read_text("utf-8"), timing.frame_rate()), "utf-8", newline="\n")


def _as_bvh(pose: Pose) -> Pose:
    """The same joints in the world, on a rig that is Y-up, unscaled and standing still."""
    placing = Y_UP @ pose.to_world[0]
    placing[:3, 3] = 0
    rests, posed = (
        quaternions.rigid_part(each) for each in (placing @ pose.skeleton.rest, Y_UP @ pose.world_matrices())
    )
    scale = float(norm(placing[:3, :3].T).mean())
    bones = zip(pose.skeleton.bones, rests, strict=True)
    skeleton = Skeleton(
        pose.skeleton.name, tuple(replace(bone, rest=rest, length=bone.length * scale) for bone, rest in bones)
    )
    above = np.stack(
        [posed[:, b.parent] if b.parent >= 0 else np.tile(np.eye(4), (len(pose), 1, 1)) for b in skeleton.bones], 1
    )
    local = np.linalg.inv(above @ skeleton.offsets) @ posed
    return replace(
        Pose.at_rest(skeleton, len(pose)), translation=local[..., :3, 3], rotation=quaternions.from_matrix(local)
    )
