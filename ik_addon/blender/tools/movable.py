"""A target that tools may move and key: an object, or a bone of the rig that deforms nothing."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...core import IKError, quaternions
from ...core.arrays import Floats, inverted
from ..scene import channels, clips, curves, write
from ..scene.thinning import Thinning
from ..storage import provenance
from .inputs import Input


def of(rig: Any, picked: Any, is_needed: bool) -> Any:
    if picked.object not in (None, rig):
        found = None if picked.bone else picked.object
    else:
        found = bone if (bone := rig.pose.bones.get(picked.bone)) and not bone.bone.use_deform else None
    if is_needed and found is None:
        raise IKError("the target cannot be moved. Pick an Empty, or a bone of this rig that deforms nothing.")
    return found


def is_bone(thing: Any) -> bool:
    return isinstance(thing, bpy.types.PoseBone)


def world_of(thing: Any) -> Matrix:
    return thing.id_data.matrix_world @ thing.matrix if is_bone(thing) else thing.matrix_world


def place(thing: Any, wanted: Matrix, turn: bool) -> None:
    _, rotation, scale = world_of(thing).decompose()
    wanted = Matrix.LocRotScale(wanted.translation, wanted.to_quaternion() if turn else rotation, scale)
    if is_bone(thing):
        thing.matrix = thing.id_data.matrix_world.inverted() @ wanted
    else:
        thing.matrix_world = wanted


def key_bone(bone: Any, above: Input, wanted: Floats, frames: Floats, thinning: Thinning, turn: bool) -> None:
    """Key a bone so that it has these matrices in the world after the entries `above`, which may carry it along.

    Keys that it had are kept in a copy of the Action.
    """
    at = np.interp(frames, above.clip.frames, np.arange(len(above.pose))).round().astype(int)  # held past its ends
    rig, pose = bone.id_data, above.clip.pose[at].precise().copy()
    index = pose.skeleton.index(bone.name)
    own, carried = (
        quaternions.rigid_part(each.world_matrices([index])[:, 0]) for each in (pose, above.pose[at].precise())
    )
    pose.carry(index, own @ inverted(carried) @ quaternions.rigid_part(wanted) @ inverted(own))
    kinds, has_keys = (
        ["location", "rotation"][: 1 + turn],
        any(clips.bone_of(path) == bone.name for path, _ in curves.playing(rig)),
    )
    moves = max(np.ptp(each[:, index], axis=0).max() for each in (pose.translation, pose.rotation)[: 1 + turn]) > 1e-6
    if has_keys:
        provenance.keep(rig.animation_data.action.copy())
    if has_keys or moves:
        clips.make_keyable(rig)
        write.write_pose(rig, pose, frames, {bone.name: kinds}, thinning)
        rig.update_tag(refresh={"TIME"})
    else:
        bone.location = pose.translation[0, index]
        channels.set_rotation(bone, pose.rotation[0, index])
