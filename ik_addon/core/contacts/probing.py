"""The ground as a solve sees it from one iteration to the next."""

import numpy as np

from ..arrays import LEVEL, UP, Bools, Floats, Ints, dot, norm
from ..body.parts import Body
from ..motion.touch import Placed
from . import nearness
from . import tolerances as tol
from .terrain import Terrain


class Probe:
    """It adds the supports that the ground lacks, and remembers the walls that points were pushed out of."""

    def __init__(self, terrain: Terrain, body: Body, supports: Floats, lacking: Bools, margins: Floats) -> None:
        """`supports` `(frames, patches)` are heights, or NaN where a patch does not rest. It keeps `margins` clear."""
        self._margins = margins
        self.terrain, self._body, self._supports, self._lacking = terrain, body, supports, lacking
        shape = len(supports), *body.real.shape
        self._normals, self._spots, self._has_wall = np.zeros((*shape, 3)), np.zeros((*shape, 3)), np.zeros(shape, bool)

    def locate(self, points: Floats, frames: Ints) -> Placed:
        body, is_near = self._body, self._body.is_foot | np.isfinite(self._supports[frames])
        if not is_near.all():
            others = np.asfortranarray(points[:, len(body.soles) :])
            is_near[:, len(body.soles) :] |= (
                nearness.planes(self.terrain, body, others, frames)[0].min(2) < tol.NEAR * body.size
            )
        found = nearness.placed(self.terrain, body, points, frames, is_near)
        at, (distances, normals, on_edge, _) = (frames[found.frames], found.patches), found.near
        if on_edge.any() or self._has_wall[frames].any():
            self._mind_walls(found, at)
        # A foot stays on a rung, even while no ray of it hits that.
        supports, heights = self._supports[at], found.points[..., 2]
        is_missed = self._lacking[at] | (distances.min(1) > heights.min(1) - supports + tol.SNAP * body.size)
        if is_missed.any():
            above = heights - supports[:, None]
            is_nearer = (above < distances) & is_missed[:, None]
            distances[is_nearer], normals[is_nearer] = above[is_nearer], UP
        return found

    def _mind_walls(self, found: Placed, at: tuple[Ints, Ints]) -> None:
        """Out of a wall, a point has the lower ground under it, and nothing else would keep it from going back in."""
        (distances, normals, on_edge, _), size = found.near, self._body.size
        distances -= tol.CLEAR * size * (normals[..., 2] < 0.5)
        own = np.nonzero(self._has_wall[at])
        kept = at[0][own[0]], at[1][own[0]], own[1]
        away = found.points[own] - self._spots[kept]
        recalled = dot(away, self._normals[kept])
        counts = (distances[own] >= 0) & (recalled < distances[own]) & (norm(away * LEVEL) < tol.RECALL * size)
        own = own[0][counts], own[1][counts]
        distances[own], normals[own] = np.maximum(recalled[counts], 0.0), self._normals[kept][counts]

        own = np.nonzero(on_edge[:, None] & (distances < self._margins[at][:, None]))
        kept = at[0][own[0]], at[1][own[0]], own[1]
        self._normals[kept], self._spots[kept] = (
            normals[own],
            found.points[own] - distances[own][:, None] * normals[own],
        )
        self._has_wall[kept] = True
