"""A six-legged robot that walks a curve over rough ground."""

from dataclasses import replace
from typing import Any

import bmesh
import bpy
import numpy as np
from mathutils import Matrix

from ..blender.files.robots import build_robot
from ..core import robot
from .stairs import mesh_object


def build() -> Any:
    scene, shape = bpy.context.scene, bmesh.new()
    scene.render.fps, scene.render.fps_base, scene.frame_start, scene.frame_end = 50, 1.0, 0, 700
    for vertex in bmesh.ops.create_grid(
        shape, x_segments=50, y_segments=50, size=0.9, matrix=Matrix.Translation((0.4, 0.2, 0))
    )["verts"]:
        vertex.co.z = 0.012 * (np.sin(11 * vertex.co.x) + np.sin(9 * vertex.co.y + 4 * vertex.co.x))
    mesh_object("Ground", shape, (0.36, 0.42, 0.48))
    data: Any = bpy.data.curves.new("Path", "CURVE")
    knots = data.splines.new("BEZIER").bezier_points
    knots.add(1)
    for knot, (x, y), (along_x, along_y) in zip(knots, ((0, 0), (0.7, 0.5)), ((0.4, 0), (0, 0.3)), strict=True):
        knot.co, knot.handle_left, knot.handle_right = (
            (x, y, 0),
            (x - along_x, y - along_y, 0),
            (x + along_x, y + along_y, 0),
        )
    path = bpy.data.objects.new("Path", data)
    bpy.context.collection.objects.link(path)

    built = robot.assembled("Hexapod", robot.designed(6, 0.05, 0.08, 0.13))
    (entry,) = built.stack.entries
    gait: Any = entry.constraint
    entry = replace(entry, constraint=replace(gait, path=path.name, speed=0.08))
    return build_robot(replace(built, stack=replace(built.stack, entries=(entry,))))
