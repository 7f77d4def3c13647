"""A `Ground`, which knows only rays that go down, as a `Surface`."""

from dataclasses import dataclass

import numpy as np

from ..arrays import UP, Bools, Floats, Ints, dot, norm, unit
from ..ground import Ground, Hits
from .surface import Proximity

EDGE = 0.008  # sizes by which the ground under a cluster leaves one plane before it is searched for edges
SKIN = 1e-3  # sizes under a face, from where a ray finds the next one
MAX_LAYERS = 64
COMPASS = np.array([[np.cos(turn), np.sin(turn), 0.0] for turn in np.arange(8) * np.pi / 4])
SECTIONS, CUTS = 6, 2  # into which the way to a wall is cut, and how often
BEND = 0.3  # radians between normals; more is a crease
SINGLE = np.float32  # enough for what is measured from a point, however far from zero that is


@dataclass(frozen=True, eq=False)
class GroundSurface:
    ground: Ground
    size: float  # of the body
    headroom: float  # what is higher above a cluster is overhead

    @property
    def moves(self) -> bool:
        return self.ground.moves

    def motion(self, piece: int) -> Floats | None:
        return self.ground.motion(piece)

    def closest(self, points: Floats, frames: Ints) -> Proximity:
        count, each = points.shape[:2]
        ceilings = points[..., 2].min(1) + self.headroom
        hits = self._under(points.reshape(-1, 3, order="F"), np.tile(frames, each), np.tile(ceilings, each))
        heights, parts = (own.reshape(count, each, order="F") for own in (hits.heights, hits.parts))
        normals = np.asfortranarray(hits.normals, SINGLE).reshape(points.shape, order="F")
        above = (points[..., 2] - heights).astype(SINGLE, "F")
        distances = np.fmin(above * normals[..., 2], np.inf)
        if each == 1:
            return Proximity(distances, normals, np.zeros(count, bool), hits.parts)
        nearest = np.arange(count), distances.argmin(1)
        # A smooth hill leaves the nearest point's plane too, but by no more than its change of slope explains.
        spots, normal = (np.asfortranarray(own[nearest])[:, None] for own in (points, normals))
        spots, bends = np.subtract(points, spots, out=np.empty(points.shape, SINGLE, "F")), normals - normal
        off_plane = np.abs(distances - distances[nearest].clip(max=1e30)[:, None] - dot(spots, normal))
        explained = np.sqrt(np.minimum(dot(bends, bends), BEND**2) * dot(spots, spots))
        on_edge = ((off_plane - explained).max(1) > EDGE * self.size) & np.isfinite(distances[nearest])
        if not on_edge.any():
            return Proximity(distances, normals, on_edge, parts[nearest])
        # Only a point that is higher than the ground beside it can be nearer to a wall than to the top.
        lowest = np.where(np.isnan(heights), -np.inf, heights).min(1, keepdims=True)
        inside = np.nonzero(
            on_edge[:, None] & (above < -EDGE * self.size) & (points[..., 2] > lowest - EDGE * self.size)
        )
        if len(inside[0]):
            found = self._sideways(points[inside], frames[inside[0]], ceilings[inside[0]], -distances[inside])
            is_wall = np.isfinite(found[0])
            at = inside[0][is_wall], inside[1][is_wall]
            distances[at], normals[at] = -found[0][is_wall], found[1][is_wall]
        return Proximity(distances, normals, on_edge, parts[nearest])

    def _under(self, points: Floats, frames: Ints, ceilings: Floats) -> Hits:
        """The surface that each point is over or inside, with its normal upward. A table over it is neither."""
        origins, own, cast = np.array(points, float, order="F"), points[:, 2], self.ground.cast
        origins[:, 2] = ceilings
        heights, normals, parts = cast(origins, frames)
        # With nothing below, or only the bottom of a solid, a point is buried in what lies above.
        if len(rays := np.flatnonzero(np.isnan(heights) | (normals[:, 2] < 0) & (heights < own))):
            origins[rays, 2] = np.inf
            heights[rays], normals[rays], parts[rays] = cast(origins[rays], frames[rays])
        rays = np.flatnonzero(heights > own + EDGE * self.size)
        for _ in range(MAX_LAYERS):
            if not len(rays):
                break
            origins[rays, 2] = heights[rays] - SKIN * self.size
            below = cast(origins[rays], frames[rays])
            # Under an underside lies air. Under another top, the point is inside both, and the higher one counts.
            is_free = (below.heights > own[rays]) & (below.normals[:, 2] < 0)
            if not len(rays := rays[is_free]):
                break
            origins[rays, 2] = below.heights[is_free] - SKIN * self.size
            below = cast(origins[rays], frames[rays])
            is_over = np.isfinite(below.heights)  # with nothing under it, a slab is the floor
            rays = rays[is_over]
            heights[rays], normals[rays], parts[rays] = (each[is_over] for each in below)
            rays = rays[heights[rays] > own[rays]]
        normals[np.flatnonzero(normals[:, 2] < 0)] *= -1
        normals[np.flatnonzero(np.isnan(heights))] = UP
        return Hits(heights, normals, parts)

    def _sideways(self, points: Floats, frames: Ints, ceilings: Floats, depths: Floats) -> tuple[Floats, Floats]:
        """How far points inside the ground are from a wall, and its normal; infinite if the top is nearer."""

        def is_free(rows: Ints, steps: Floats) -> Bools:
            origins = points[rows, None] + steps
            origins[..., 2] = ceilings[rows, None]
            heights = self.ground.cast(origins.reshape(-1, 3), frames[rows].repeat(steps.shape[1])).heights
            return ~(heights.reshape(steps.shape[:2]) > points[rows, None, 2])

        distances, normals = np.full(len(points), np.inf), np.zeros(points.shape)
        free = is_free(np.arange(len(points)), depths[:, None, None] * COMPASS)
        if not len(rows := np.flatnonzero(free.any(1))):
            return distances, normals
        # The nearest of three rings that has a way out shows where the wall is.
        radii = depths[rows, None] / [9.0, 3.0, 1.0]
        inner = is_free(rows, (radii[:, :2, None, None] * COMPASS).reshape(len(rows), -1, 3)).reshape(len(rows), 2, -1)
        rings = np.concatenate([inner, free[rows, None]], 1)
        nearest = np.arange(len(rows)), rings.any(2).argmax(1)
        low, length, free = np.zeros(len(rows)), radii[nearest], rings[nearest]
        way = unit(free @ COMPASS)
        way = np.where(norm(way)[:, None] > 0.5, way, COMPASS[free.argmax(1)])
        for _ in range(CUTS):
            length = length / SECTIONS
            steps = (low[:, None] + length[:, None] * np.arange(1, SECTIONS))[..., None] * way[:, None]
            low += length * np.logical_and.accumulate(~is_free(rows, steps), axis=1).sum(1)
        distances[rows], normals[rows] = low + length, way
        return distances, normals
