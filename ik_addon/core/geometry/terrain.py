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
HALVINGS = 5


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
        hits = self._under(points.reshape(-1, 3), frames.repeat(each), ceilings.repeat(each))
        heights, normals = hits.heights.reshape(count, each), hits.normals.reshape(count, each, 3)
        above = points[..., 2] - heights
        distances = np.where(np.isnan(above), np.inf, above * normals[..., 2])
        if each == 1:
            return Proximity(distances, normals, np.zeros(count, bool), hits.parts)
        nearest = np.arange(count), distances.argmin(1)
        # A smooth hill leaves the nearest point's plane too, but by no more than its change of slope explains.
        spots = points - points[nearest][:, None]
        off_plane = np.abs(
            distances - distances[nearest].clip(max=1e30)[:, None] - dot(spots, normals[nearest][:, None])
        )
        on_edge = np.zeros(count, bool)
        at = np.nonzero((off_plane > EDGE * self.size) & np.isfinite(distances[nearest])[:, None])
        explained = norm(normals[at] - normals[nearest][at[0]]).clip(max=0.3) * norm(spots[at])
        on_edge[at[0][off_plane[at] > EDGE * self.size + explained]] = True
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
        return Proximity(distances, normals, on_edge, hits.parts.reshape(count, each)[nearest])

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
        normals = normals * np.copysign(1.0, normals[:, 2:])
        normals[np.isnan(heights)] = UP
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
        low, high, free = np.zeros(len(rows)), depths[rows], free[rows]
        for _ in range(2):
            nearer = is_free(rows, (high / 3)[:, None, None] * COMPASS)
            found = nearer.any(1)
            high, free[found] = np.where(found, high / 3, high), nearer[found]
        way = unit(free @ COMPASS)
        way = np.where(norm(way)[:, None] > 0.5, way, COMPASS[free.argmax(1)])
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            found = is_free(rows, (middle[:, None] * way)[:, None])[:, 0]
            low, high = np.where(found, low, middle), np.where(found, middle, high)
        distances[rows], normals[rows] = high, way
        return distances, normals
