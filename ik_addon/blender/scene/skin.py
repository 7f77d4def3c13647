"""The meshes that a rig deforms or carries, at rest and as they are rendered."""

from contextlib import ExitStack
from itertools import chain
from operator import itemgetter, methodcaller
from typing import Any

import bpy
import numpy as np
from bmesh import new as new_bmesh  # exists only once bpy is imported
from bpy.types import Object

from ...core import Skeleton, Skin
from ...core.arrays import Floats, Ints, linear
from . import evaluating, timing
from .ground import triangles_of
from .rig import deforms


def meshes_of(rig: Any) -> list[Any]:
    things: Any = bpy.context.scene.objects
    return [each for each in things if each.type == "MESH" and (deforms(rig, each) or _on_bone(rig, each))]


def read_skin(rig: Any, skeleton: Skeleton, frame: float) -> Skin | None:
    """With shape keys and modifiers. Those that are animated count as they are on `frame`."""
    meshes = meshes_of(rig)
    # Hidden meshes are spare outfits, proxies or levels of detail, unless they are all that there is.
    meshes = [each for each in meshes if not each.hide_render] or meshes
    meshes = sorted([each for each in meshes if each.visible_get()] or meshes, key=lambda each: each.name)
    shaped = list(filter(_is_shaped, meshes)) if evaluating.may_step() else []
    with ExitStack() as inside:
        inside.enter_context(evaluating.evaluated([rig, *meshes]))
        if shaped:
            if any(map(_is_animated, shaped)):
                inside.enter_context(evaluating.returning())
                timing.set_frame(frame)
            inside.enter_context(evaluating.as_rendered(shaped))
            inside.enter_context(evaluating.changed([(rig.data, "pose_position", "REST")]))
        depsgraph = bpy.context.evaluated_depsgraph_get()
        parts = [_part(rig, each, skeleton, depsgraph, each in shaped) for each in meshes]
        return _joined(parts, [not deforms(rig, each) for each in meshes])


def _is_shaped(mesh: Any) -> bool:
    """Whether more than the armature has a say in its shape."""
    return bool(mesh.data.shape_keys) or any(each.show_render and each.type != "ARMATURE" for each in mesh.modifiers)


def _is_animated(mesh: Any) -> bool:
    return any(each and each.animation_data for each in (mesh, mesh.data.shape_keys))


def _part(rig: Any, mesh: Any, skeleton: Skeleton, depsgraph: Any, is_shaped: bool) -> tuple[Floats, Floats, Ints]:
    """Positions in the rig's space, rows of vertex, bone and weight, and triangles."""
    # After an undo, only evaluated objects know where they are.
    posed, placed = rig.evaluated_get(depsgraph), mesh.evaluated_get(depsgraph)
    to_rig = np.linalg.solve(np.array(posed.matrix_world), np.array(placed.matrix_world))
    shape = placed if is_shaped else mesh
    if deforms(rig, mesh):
        table = _weights(shape.data)
        if is_shaped and not len(table):  # a modifier such as Remesh drops the weights
            shape, table = mesh, _weights(mesh.data)
        index = {bone.name: number for number, bone in enumerate(skeleton.bones) if bone.deforms}
        bones = np.array([*(index.get(group.name, -1) for group in shape.vertex_groups), -1])
        table[:, 1] = bones.take(table[:, 1].astype(int), mode="clip")
    else:
        carrier, vertices = posed.pose.bones[mesh.parent_bone], np.arange(len(shape.data.vertices))
        to_rig = np.array(carrier.bone.matrix_local @ carrier.matrix.inverted_safe()) @ to_rig
        table = np.column_stack(np.broadcast_arrays(vertices, skeleton.index(carrier.name), 1.0))
    positions, triangles = triangles_of(shape.data)
    return linear(to_rig[:3, :3], positions) + to_rig[:3, 3], table, triangles


def _joined(parts: list[tuple[Floats, Floats, Ints]], carried: list[bool]) -> Skin | None:
    starts = np.cumsum([0, *(len(positions) for positions, *_ in parts)])
    rows = [table + np.array([start, 0, 0]) for (_, table, _), start in zip(parts, starts, strict=False)]
    table = np.concatenate([np.empty((0, 3)), *rows])
    table = table[(table[:, 1] >= 0) & (table[:, 2] > 0)]
    if not len(table):
        return None
    used, vertices = np.unique(table[:, 0].astype(int), return_inverse=True)
    weights = table[:, 2] / np.bincount(vertices, table[:, 2])[vertices]
    positions = np.concatenate([positions for positions, *_ in parts])
    # A body that is all rigid pieces, as a robot's is, has no props.
    props = None if all(carried) else np.repeat(carried, np.diff(starts))[used]
    numbers = np.full(len(positions), -1)
    numbers[used] = np.arange(len(used))
    triangles = numbers[np.concatenate([part[2] + start for part, start in zip(parts, starts, strict=False)])]
    return Skin(positions[used], vertices, table[:, 1].astype(int), weights, props, triangles[triangles.min(1) >= 0])


def _weights(mesh: Any) -> Floats:
    """Rows of vertex, group and weight. Blender has no way to read them in bulk, and BMesh's is the quicker."""
    shape: Any = new_bmesh()
    try:
        shape.from_mesh(mesh, face_normals=False, vertex_normals=False)
        if (layer := shape.verts.layers.deform.active) is None:
            return np.empty((0, 3))
        groups = list(map(itemgetter(layer), shape.verts))
        counts = np.fromiter(map(len, groups), int, len(groups))
        flat = np.fromiter(chain.from_iterable(chain.from_iterable(map(methodcaller("items"), groups))), float)
    finally:
        shape.free()
    return np.column_stack([np.repeat(np.arange(len(counts)), counts), flat.reshape(-1, 2)])


def _on_bone(rig: Any, mesh: Object) -> bool:
    return mesh.parent == rig and mesh.parent_type == "BONE" and mesh.parent_bone in rig.pose.bones
