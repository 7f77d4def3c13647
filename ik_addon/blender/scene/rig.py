"""Armatures to and from the core's skeletons, and what belongs to them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...core import Bone, IKError, Joint, Skeleton
from ...core.arrays import Floats, cross, unit
from ...core.joints import FREE
from ...core.sizes import MAX_BONES
from .. import compat


def read_skeleton(rig: Object, only: set[str] | None = None) -> Skeleton:
    armature: Any = rig.data
    if not 0 < len(armature.bones) <= MAX_BONES:
        raise IKError(f'"{rig.name}" has {len(armature.bones)} bones. IK Stack takes rigs of 1 to {MAX_BONES}.')
    ordered = [bone for bone in armature.bones if only is None or bone.name in only]  # Blender lists them depth first
    rests = _orthonormal(np.array([[row[:] for row in bone.matrix_local] for bone in ordered]))
    index = {bone.name: number for number, bone in enumerate(ordered)}
    bones = (
        Bone(
            bone.name,
            index[bone.parent.name] if bone.parent else -1,
            rest,
            bone.length,
            connected=bone.use_connect and bone.parent is not None,
            deforms=bone.use_deform,
            inherits_rotation=bone.use_inherit_rotation,
            inherits_scale=bone.inherit_scale,
            local_translation=bone.use_local_location,
            joint=own_joint(rig.pose.bones[bone.name]),
        )
        for bone, rest in zip(ordered, rests, strict=True)
    )
    return Skeleton(rig.name, tuple(bones))


def own_joint(bone: Any) -> Joint:
    """The joint that a pose bone's IK settings describe. With every axis locked, it keeps its animated pose."""
    locks = (bone.lock_ik_x, bone.lock_ik_y, bone.lock_ik_z)
    limited = (bone.use_ik_limit_x, bone.use_ik_limit_y, bone.use_ik_limit_z)
    stiffness = (bone.ik_stiffness_x, bone.ik_stiffness_y, bone.ik_stiffness_z)
    if not any((*locks, *limited, *stiffness)):
        return FREE
    if all(locks):
        return Joint(bone.name, kind="locked")
    ranges = ((bone.ik_min_x, bone.ik_max_x), (bone.ik_min_y, bone.ik_max_y), (bone.ik_min_z, bone.ik_max_z))
    x, y, z = (
        (0.0, 0.0) if lock else ends if used else None for lock, used, ends in zip(locks, limited, ranges, strict=True)
    )
    return Joint(bone.name, x, y, z, stiffness=stiffness)


def build_rig(skeleton: Skeleton) -> Object:
    """A new armature with these bones, which becomes the active object."""
    rig = bpy.data.objects.new(skeleton.name, bpy.data.armatures.new(skeleton.name))
    bpy.context.collection.objects.link(rig)
    fill_armature(rig, skeleton)
    return rig


def fill_armature(rig: Any, skeleton: Skeleton) -> None:
    """Replace an armature's bones, and make it the active object."""
    with editing_bones(rig) as bones:
        for old in list(bones):
            bones.remove(old)
        made: list[Any] = []
        for bone in skeleton.bones:
            made.append(bones.new(bone.name))
            made[-1].tail = (0.0, bone.length, 0.0)
            made[-1].matrix = Matrix(bone.rest.tolist())
            made[-1].parent = made[bone.parent] if bone.parent >= 0 else None


@contextmanager
def editing_bones(rig: Any) -> Iterator[Any]:
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    rig.hide_viewport = False
    rig.hide_set(False)
    bpy.context.view_layer.objects.active = rig
    rig.select_set(True)
    bpy.ops.object.mode_set(mode="EDIT")
    try:
        yield rig.data.edit_bones
    finally:
        bpy.ops.object.mode_set(mode="OBJECT")


def selection(rig: Any) -> tuple[str, set[str]]:
    """The active bone's name, empty if there is none, and the selected ones."""
    active = rig.data.bones.active
    return active.name if active else "", {bone.name for bone in rig.pose.bones if compat.is_selected(bone)}


def positions_of(mesh: Any) -> Floats:
    positions = np.empty((len(mesh.vertices), 3), np.float32)
    if len(positions) and "position" in mesh.attributes and not mesh.is_editmode:
        mesh.attributes["position"].data.foreach_get("vector", positions.ravel())
    else:
        mesh.vertices.foreach_get("co", positions.ravel())
    return positions


def deforms(rig: Object, mesh: Object) -> bool:
    by_parent = mesh.parent == rig and mesh.parent_type == "ARMATURE"
    return by_parent or any(each.type == "ARMATURE" and getattr(each, "object", None) == rig for each in mesh.modifiers)


def belongs_to(rig: Object, thing: Object) -> bool:
    """Whether an object is part of the character: its skin, or anything that it carries."""
    return rig in _holders(thing)


def is_on_a_character(thing: Object) -> bool:
    return any(each.type == "ARMATURE" for each in _holders(thing))


def _holders(thing: Any) -> Iterator[Any]:
    """The object and its parents, with the armatures that deform them and the targets that they follow."""
    while thing is not None:
        targets = [getattr(each, "target", None) for each in thing.constraints]
        targets += [part.target for each in thing.constraints if each.type == "ARMATURE" for part in each.targets]
        armatures = [each.object for each in thing.modifiers if each.type == "ARMATURE"]
        yield from filter(None, [thing, *targets, *armatures])
        thing = thing.parent


def _orthonormal(matrices: Floats) -> Floats:
    """Single precision leaves a rest matrix slightly skewed, which would add up along a chain."""
    y = unit(matrices[:, :3, 1])
    z = unit(cross(matrices[:, :3, 0], y))
    matrices[:, :3, :3] = np.stack([cross(y, z), y, z], axis=-1)
    return matrices
