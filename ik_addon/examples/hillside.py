"""A fall and a get-up that were made on a level floor, and a hillside that they know nothing of."""

from typing import Any

import bmesh
import bpy
import numpy as np
from mathutils import Matrix

from . import faller, stairs

FPS = 30


def build() -> Any:
    scene: Any = bpy.context.scene
    pose = faller.fall(fps=FPS)
    scene.render.fps, scene.render.fps_base, scene.frame_start, scene.frame_end = FPS, 1.0, 1, len(pose)
    shape, place = bmesh.new(), Matrix.LocRotScale((0, -0.9, 0), None, (1.1, 1.7, 1))
    for vertex in bmesh.ops.create_grid(shape, x_segments=30, y_segments=46, size=1, matrix=place)["verts"]:
        vertex.co.z = float(faller.hillside(*np.array(vertex.co)[:2]))
    stairs.mesh_object("Ground", shape, (0.36, 0.42, 0.48))
    rig: Any = stairs.character(pose)
    rig.animation_data.action.name = "Fall"
    return rig
