"""A sit that was made for lower furniture, with a chair and a desk that it knows nothing of."""

from typing import Any

import bmesh
import bpy
from mathutils import Matrix

from . import sitter, stairs

FPS, SEAT, TOP = 30, 0.47, 0.76


def build(seconds: float = 4.0) -> Any:
    scene: Any = bpy.context.scene
    pose = sitter.sit(seconds, FPS)
    scene.render.fps, scene.render.fps_base, scene.frame_start, scene.frame_end = FPS, 1.0, 1, len(pose)
    _blocks("Ground", (0.36, 0.42, 0.48), [(0, 0, -0.05, 3, 3, 0.1)])
    legs = [(x, 0.45 + y, SEAT / 2 - 0.02, 0.04, 0.04, SEAT - 0.04) for x in (-0.2, 0.2) for y in (-0.17, 0.19)]
    chair = [(0, 0.45, SEAT - 0.02, 0.46, 0.42, 0.04), (0, 0.64, SEAT + 0.22, 0.46, 0.04, 0.44), *legs]
    # The desk is cut out in the middle, where the body stands.
    desk: list[Any] = [(0, -0.52, TOP - 0.02, 1.2, 0.24, 0.04)]
    for x in (-1, 1):
        desk += [
            (0.43 * x, -0.19, TOP - 0.02, 0.34, 0.42, 0.04),
            (0.57 * x, -0.3, TOP / 2 - 0.02, 0.04, 0.6, TOP - 0.04),
        ]
    furniture = bpy.data.collections.new("Furniture")
    scene.collection.children.link(furniture)
    for name, blocks in (("Chair", chair), ("Desk", desk)):
        thing = _blocks(name, (0.55, 0.4, 0.25), blocks)
        thing.users_collection[0].objects.unlink(thing)
        furniture.objects.link(thing)
    rig: Any = stairs.character(pose)
    rig.animation_data.action.name = "Sit"
    return rig


def _blocks(name: str, colour: tuple[float, float, float], blocks: list[Any]) -> Any:
    """Each block is its centre and its size."""
    shape = bmesh.new()
    for block in blocks:
        bmesh.ops.create_cube(shape, size=1, matrix=Matrix.LocRotScale(block[:3], None, block[3:]))
    return stairs.mesh_object(name, shape, colour)
