"""A skinned walker whose feet slide, and ground that it knows nothing of: bumps, stairs and rubble."""

from typing import Any

import bmesh
import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix, Vector

from ..blender import compat
from ..blender.scene import write
from ..blender.scene.rig import build_rig
from ..core import Pose
from ..core.arrays import smoothstep
from . import walker

SECONDS, FPS, TOO_FAST = 5.5, 30, 1.15
WIDTHS = {"Hips": 0.17, "Spine": 0.19, "Head": 0.105, "Thigh": 0.08, "Shin": 0.058, "Arm": 0.05, "Forearm": 0.04}


def build() -> Object:
    """Add the example to the current scene, and return its armature."""
    scene: Any = bpy.context.scene
    pose = walker.walk(SECONDS, FPS, TOO_FAST)
    scene.render.fps, scene.render.fps_base, scene.frame_start, scene.frame_end = FPS, 1.0, 1, len(pose)
    _ground()
    return character(pose)


def character(pose: Pose) -> Object:
    """The walker's armature with a mesh, playing `pose` from frame 1."""
    rig = build_rig(pose.skeleton)
    compat.play(rig, bpy.data.actions.new("Walk"))
    frames = np.arange(1.0, len(pose) + 1)
    channels = {name: ["rotation"] for name in pose.skeleton.names} | {"Hips": ["location", "rotation"]}
    write.write_pose(rig, pose, frames, channels)
    write.write_channel(rig, "location", "Object Transforms", frames, pose.to_world[:, :3, 3], {})

    shape = bmesh.new()
    weights = shape.verts.layers.deform.verify()
    for index, bone in enumerate(pose.skeleton.bones):
        part, rest = bone.name.split(".")[0], Matrix(bone.rest.tolist())
        if part in ("Foot", "Toe"):
            back, front, top = (0.06, -0.13, 0.075) if part == "Foot" else (-0.13, -0.2, 0.04)
            box = Matrix.LocRotScale((rest[0][3], (back + front) / 2, top / 2), None, (0.09, back - front, top))
            made = bmesh.ops.create_cube(shape, size=1, matrix=box)["verts"]
        else:
            width = WIDTHS.get(part, 0.04)
            sizes = (width, 0.6 * bone.length + 0.01, min(width, 0.115))
            egg = rest @ Matrix.LocRotScale((0, bone.length / 2, 0), None, sizes)
            made = bmesh.ops.create_icosphere(shape, subdivisions=3, radius=1, matrix=egg)["verts"]
        for vertex in made:
            vertex[weights][index] = 1.0
            for face in vertex.link_faces:
                face.smooth = len(made) > 8
    body = mesh_object("Body", shape, (0.9, 0.35, 0.08))
    for name in pose.skeleton.names:
        body.vertex_groups.new(name=name)
    body.parent = rig
    body.modifiers.new("Armature", "ARMATURE").object = rig
    return rig


def _ground() -> None:
    shape = bmesh.new()
    place = Matrix.LocRotScale((0, -0.65, 0), None, (0.6, 1.45, 1))
    for vertex in bmesh.ops.create_grid(shape, x_segments=12, y_segments=40, size=1, matrix=place)["verts"]:
        x, y, _ = vertex.co
        vertex.co.z = (0.07 * np.sin(3.1 * y + 3.0) + 0.05 * x) * float(smoothstep(np.array(y), -2.1, -1.5))
    rim = [edge for edge in shape.edges if edge.is_boundary]
    for part in bmesh.ops.extrude_edge_only(shape, edges=rim)["geom"]:
        if isinstance(part, bmesh.types.BMVert):
            part.co.z = -0.25

    def block(centre: tuple[float, float], size: tuple[float, float], top: float) -> None:
        box = Matrix.LocRotScale(Vector((*centre, (top - 0.25) / 2)), None, (*size, top + 0.25))
        bmesh.ops.create_cube(shape, size=1, matrix=box)

    for step in range(5):
        block((0, -2.3 - 0.4 * step), (1.2, 0.4), 0.11 * (step + 1))
    random = np.random.default_rng(3)
    for row in range(8):
        for column in (-1, 0, 1):
            block((0.4 * column, -4.3 - 0.4 * row), (0.4, 0.4), 0.55 + random.uniform(-0.03, 0.07))
    mesh_object("Ground", shape, (0.36, 0.42, 0.48))


def mesh_object(name: str, shape: Any, colour: tuple[float, float, float]) -> Any:
    mesh = bpy.data.meshes.new(name)
    shape.to_mesh(mesh)
    shape.free()
    mesh.materials.append(compat.plain_material(name, colour))
    thing = bpy.data.objects.new(name, mesh)
    bpy.context.collection.objects.link(thing)
    return thing
