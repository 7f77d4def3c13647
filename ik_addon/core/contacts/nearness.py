"""How far the patches of a body are from the ground, and which way leads out of it."""

import numpy as np

from ..arrays import Bools, Floats, Ints, dot
from ..body.parts import Body
from ..geometry.edges import mind_edges
from ..geometry.surface import Proximity
from ..motion.touch import Placed
from . import tolerances as tol
from .terrain import Terrain


def planes(terrain: Terrain, body: Body, points: Floats, frames: Ints) -> tuple[Floats, Ints]:
    """The distances of `(frames, patches, points, 3)` from the plane under each patch's lowest; and its piece."""
    lowest = np.take_along_axis(points, points[..., 2].argmin(2)[..., None, None], 2)
    surface = terrain.solid(body.size, body.anatomy.headroom)
    near = surface.closest(lowest.reshape(-1, 1, 3), frames.repeat(points.shape[1]))
    normals = near.normals.reshape(*points.shape[:2], 3)
    offsets = near.distances.reshape(points.shape[:2]) - dot(lowest[:, :, 0], normals)
    return np.einsum("fpki,fpi->fpk", points, normals) + offsets[..., None], near.pieces.reshape(points.shape[:2])


def placed(terrain: Terrain, body: Body, points: Floats, frames: Ints, is_near: Bools) -> Placed:
    """The patches that are near on each frame, against the ground itself."""
    frame, patch = np.nonzero(is_near)
    own, surface = points[frame, patch], terrain.solid(body.size, body.anatomy.headroom)
    near = surface.closest(own, frames[frame])
    if len(on_edge := np.flatnonzero(near.on_edge)):
        pair, link = np.nonzero(patch[on_edge, None] == body.links[:, 0])
        mind_edges(surface, own, frames[frame], near, np.column_stack([on_edge[pair], body.links[link, 1:]]), body.size)
    return Placed(frame, patch, own, near, bearing(near), points)


def gaps(terrain: Terrain, body: Body, points: Floats, frames: Ints) -> tuple[Floats, Ints]:
    """As `planes`, and exact for the feet and for what else is at the surface."""
    found, pieces = planes(terrain, body, points, frames)
    exact = placed(terrain, body, points, frames, body.is_foot | (np.abs(found.min(2)) < tol.NEAR * body.size))
    found[exact.frames, exact.patches] = exact.near.distances
    return found, pieces


def bearing(near: Proximity) -> Floats:
    """The distances that a patch can rest on. A point at a wall counts only if all its patch's points are at one."""
    is_wall = near.normals[..., 2] < 0.5
    return np.where(is_wall & ~is_wall.all(-1, keepdims=True), np.inf, near.distances)
