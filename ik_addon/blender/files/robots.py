"""A robot as an armature with a mesh, standing, with its gait."""

import os
from pathlib import Path
from typing import Any

import bmesh
import bpy
import numpy as np
from mathutils import Matrix

from ...core import IKError
from ...core.robot import Robot
from ...core.robots.description import Shape
from .. import compat
from ..scene.rig import build_rig
from ..storage import stored
from . import importing


def build_robot(robot: Robot, folder: Path | None = None) -> Any:
    """`folder` is where the description lies, around which its meshes are looked for."""
    rig: Any = build_rig(robot.skeleton)
    if set(rig.pose.bones.keys()) != set(robot.skeleton.names):
        bpy.data.objects.remove(rig)
        raise IKError("a link's name is too long for a bone. Shorten it to 63 bytes.")
    rig.location = robot.standing.to_world[0, :3, 3]
    thickness = 0.02 * float(np.ptp(robot.skeleton.rest[:, :3, 3], axis=0).max())
    shape: Any = bmesh.new()
    weights = shape.verts.layers.deform.verify()
    for index, (bone, listed) in enumerate(zip(robot.skeleton.bones, robot.shapes, strict=True)):
        rig.pose.bones[bone.name].rotation_quaternion = robot.standing.rotation[0, index]
        found = [_add_mesh(shape, each, folder) for each in listed if each.kind == "mesh"]
        plain = [] if any(found) else [each for each in listed if each.kind != "mesh"]
        for each in plain if plain or any(found) else _stand_ins(robot, index, thickness):
            _add_primitive(shape, each)
        for vertex in shape.verts:  # bmesh reuses freed slots, so the new ones are not just the last
            if not len(vertex[weights]):
                vertex[weights][index] = 1.0
    mesh = bpy.data.meshes.new(f"{rig.name} Body")
    shape.to_mesh(mesh)
    shape.free()
    mesh.materials.append(compat.plain_material("Robot", (0.8, 0.45, 0.1)))
    body: Any = bpy.data.objects.new(mesh.name, mesh)
    bpy.context.collection.objects.link(body)
    for name in robot.skeleton.names:
        body.vertex_groups.new(name=name)
    body.parent, body.modifiers.new("Armature", "ARMATURE").object = rig, rig
    bpy.context.view_layer.objects.active = rig
    stored.write_stack(rig, robot.stack)
    return rig


def _stand_ins(robot: Robot, index: int, thickness: float) -> list[Shape]:
    """A plate between the hips for the base, and a bar for any other link."""
    bone, heads = robot.skeleton.bones[index], robot.skeleton.rest[robot.skeleton.children(index), :3, 3]
    bar = np.diag([1.5 * thickness, bone.length, 1.5 * thickness, 1.0])
    bar[1, 3] = bone.length / 2
    if bone.parent >= 0 or len(heads) < 2:
        return [Shape("box", bone.rest @ bar)]
    plate = np.diag([*(np.ptp(heads, axis=0) + 4 * thickness), 1.0])
    plate[:3, 3] = (heads.min(0) + heads.max(0)) / 2
    return [Shape("box", plate)]


def _add_primitive(shape: Any, each: Shape) -> None:
    matrix = Matrix(each.place.tolist())
    if each.kind == "box":
        bmesh.ops.create_cube(shape, size=1, matrix=matrix)
    elif each.kind == "sphere":
        bmesh.ops.create_icosphere(shape, subdivisions=2, radius=0.5, matrix=matrix)
    else:
        bmesh.ops.create_cone(shape, cap_ends=True, segments=16, radius1=0.5, radius2=0.5, depth=1, matrix=matrix)


def _add_mesh(shape: Any, each: Shape, folder: Path | None) -> bool:
    """A "package://" path starts at a folder somewhere above the description, so each is tried."""
    parts = Path(each.file.rpartition("://")[2].replace("\\", "/")).parts
    tried = (
        [base.joinpath(*parts[skip:]) for base in (folder, *folder.parents[:3]) for skip in (0, 1)] if folder else []
    )
    readable = (path for path in tried if path.suffix.lower() in (".stl", ".obj", ".ply"))
    path = next(filter(os.path.isfile, readable), None)  # `Path.is_file` raises on a name that is too long
    if path is None:
        return False
    collection = importing.add_ground(path)
    meshes = [thing.data for thing in collection.objects if thing.type == "MESH"]
    for mesh in meshes:
        mesh.transform(Matrix(each.place.tolist()))
        shape.from_mesh(mesh)
    bpy.data.batch_remove([*collection.objects, *meshes, collection])
    return bool(meshes)
