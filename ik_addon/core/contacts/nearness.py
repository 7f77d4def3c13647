"""How far the patches of a body are from the ground, and which way leads out of it."""

import numpy as np

from ..arrays import Bools, Floats, Ints, dot, picked
from ..body.parts import Body
from ..geometry.edges import mind_edges
from ..motion.touch import Placed
from . import tolerances as tol
from .terrain import Terrain


def planes(terrain: Terrain, body: Body, points: Floats, frames: Ints) -> tuple[Floats, Ints]:
    """The distances of `(frames, patches, points, 3)` from the plane under each patch's lowest; and its piece."""
    shape, flat = points.shape[:2], points.reshape(-1, *points.shape[2:], order="F")
    lowest = flat[np.arange(len(flat)), flat[..., 2].argmin(1)]
    near = terrain.solid(body.size, body.anatomy.headroom).closest(lowest[:, None], np.tile(frames, shape[1]))
    normals = np.asfortranarray(near.normals, float)
    distances = dot(flat, normals) + (near.distances - dot(lowest[:, None], normals))
    return distances.reshape(points.shape[:3], order="F"), near.pieces.reshape(shape, order="F")


def placed(terrain: Terrain, body: Body, points: Floats, frames: Ints, is_near: Bools) -> Placed:
    """The patches that are near on each frame, against the ground itself."""
    pairs, flat = np.flatnonzero(is_near.T), points.reshape(-1, *points.shape[2:], order="F")
    patch, frame = np.divmod(pairs, len(frames))
    own, surface = flat if is_near.all() else picked(flat, pairs), terrain.solid(body.size, body.anatomy.headroom)
    near = surface.closest(own, frames[frame])
    if not len(on_edge := np.flatnonzero(near.on_edge)):
        return Placed(frame, patch, own, near)
    pair, link = np.nonzero(patch[on_edge, None] == body.links[:, 0])
    segments = np.column_stack([on_edge[pair], body.links[link, 1:]])
    return Placed(frame, patch, own, near, mind_edges(surface, own, frames[frame], near, body.size, segments))


def gaps(terrain: Terrain, body: Body, points: Floats, frames: Ints) -> tuple[Floats, Ints]:
    """As `planes`, and exact for the feet and for what else is at the surface."""
    found, pieces = planes(terrain, body, points, frames)
    exact = placed(terrain, body, points, frames, body.is_foot | (np.abs(found.min(2)) < tol.NEAR * body.size))
    found[exact.frames, exact.patches] = exact.near.distances
    return found, pieces
