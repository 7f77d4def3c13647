"""Armatures to and from the core's skeletons, and the meshes that they deform."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import bpy
import numpy as np
from bmesh import new as new_bmesh  # exists only once bpy is imported
from bpy.types import Object
from mathutils import Matrix

from ...core import Bone, IKError, Joint, Skeleton, Skin
from ...core.arrays import Floats, cross, linear, unit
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


def read_skin(rig: Object, skeleton: Skeleton) -> Skin | None:
    """The vertices of the meshes that the rig deforms or carries on a bone, before any other modifier."""
    things = bpy.context.scene.objects
    meshes = [each for each in things if each.type == "MESH" and (deforms(rig, each) or _on_bone(rig, each))]
    # Hidden meshes are spare outfits or levels of detail, unless they are all that there is.
    meshes = [each for each in meshes if each.visible_get()] or meshes
    index = {bone.name: number for number, bone in enumerate(skeleton.bones) if bone.deforms}
    positions, rows, count = [], [], 0
    for mesh in sorted(meshes, key=lambda each: each.name):
        local = positions_of(mesh.data)
        to_rig = np.linalg.solve(np.array(rig.matrix_world), np.array(mesh.matrix_world))
        if deforms(rig, mesh):
            table = _weights(mesh.data)
            bones = np.array([*(index.get(group.name, -1) for group in mesh.vertex_groups), -1])
            table[:, 1] = bones.take(table[:, 1].astype(int), mode="clip")
        else:
            carrier: Any = rig.pose.bones[mesh.parent_bone]
            to_rig = np.array(carrier.bone.matrix_local @ carrier.matrix.inverted_safe()) @ to_rig
            table = np.column_stack(np.broadcast_arrays(np.arange(len(local)), skeleton.index(carrier.name), 1.0))
        for matrix, influences in [(to_rig, table), *_mirrored(mesh, to_rig, table, skeleton)]:
            positions.append(linear(matrix[:3, :3], local) + matrix[:3, 3])
            rows.append(influences + np.array([count, 0, 0]))
            count += len(local)
    table = np.concatenate([np.empty((0, 3)), *rows])
    table = table[(table[:, 1] >= 0) & (table[:, 2] > 0)]
    if not len(table):
        return None
    used, vertices = np.unique(table[:, 0].astype(int), return_inverse=True)
    weights = table[:, 2] / np.bincount(vertices, table[:, 2])[vertices]
    return Skin(np.concatenate(positions)[used], vertices, table[:, 1].astype(int), weights)


def positions_of(mesh: Any) -> Floats:
    positions = np.empty((len(mesh.vertices), 3), np.float32)
    if len(positions) and "position" in mesh.attributes and not mesh.is_editmode:
        mesh.attributes["position"].data.foreach_get("vector", positions.ravel())
    else:
        mesh.vertices.foreach_get("co", positions.ravel())
    return positions


def _weights(mesh: Any) -> Floats:
    """Rows of vertex, group and weight. Blender has no way to read them in bulk, and BMesh's is the quicker."""
    shape: Any = new_bmesh()
    try:
        shape.from_mesh(mesh, face_normals=False, vertex_normals=False)
        layer, counts = shape.verts.layers.deform.active, list[int]()
        if layer is None:
            return np.empty((0, 3))

        def pairs(vertex: Any) -> list[tuple[int, float]]:
            counts.append(len(own := vertex[layer].items()))
            return own

        flat = np.fromiter(chain.from_iterable(chain.from_iterable(map(pairs, shape.verts))), float)
    finally:
        shape.free()
    return np.column_stack([np.repeat(np.arange(len(counts)), counts), flat.reshape(-1, 2)])


def deforms(rig: Object, mesh: Object) -> bool:
    by_parent = mesh.parent == rig and mesh.parent_type == "ARMATURE"
    return by_parent or any(each.type == "ARMATURE" and getattr(each, "object", None) == rig for each in mesh.modifiers)


def belongs_to(rig: Object, thing: Object) -> bool:
    """Whether an object is part of the character: its skin, or anything that it carries."""
    above: Object | None = thing
    while above is not None:
        followed = [getattr(each, "target", None) for each in above.constraints]
        if above == rig or deforms(rig, above) or rig in followed:
            return True
        above = above.parent
    return False


def _on_bone(rig: Any, mesh: Object) -> bool:
    return mesh.parent == rig and mesh.parent_type == "BONE" and mesh.parent_bone in rig.pose.bones


def _mirrored(mesh: Any, to_rig: Floats, table: Floats, skeleton: Skeleton) -> list[tuple[Floats, Floats]]:
    """The other half of a character modelled with a Mirror modifier."""
    mirror = next((each for each in mesh.modifiers if each.type == "MIRROR" and each.show_viewport), None)
    if mirror is None or not mirror.use_mirror_vertex_groups:
        return []
    flip = np.diag([-1.0 if used else 1.0 for used in mirror.use_axis] + [1.0])
    if mirror.mirror_object:
        centre = np.linalg.solve(np.array(mesh.matrix_world), np.array(mirror.mirror_object.matrix_world))
        flip = centre @ flip @ np.linalg.inv(centre)
    others = [bpy.utils.flip_name(name) for name in skeleton.names]
    twins = np.array(
        [skeleton.index(name) if name in skeleton.names else own for own, name in enumerate(others)] + [-1]
    )
    return [(to_rig @ flip, np.column_stack([table[:, 0], twins[table[:, 1].astype(int)], table[:, 2]]))]


def _orthonormal(matrices: Floats) -> Floats:
    """Single precision leaves a rest matrix slightly skewed, which would add up along a chain."""
    y = unit(matrices[:, :3, 1])
    z = unit(cross(matrices[:, :3, 0], y))
    matrices[:, :3, :3] = np.stack([cross(y, z), y, z], axis=-1)
    return matrices
