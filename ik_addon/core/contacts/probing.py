"""The ground as a solve sees it."""

import numpy as np

from ..arrays import UP, Bools, Floats, Ints
from ..body.parts import Body
from ..motion.touch import Placed
from . import nearness
from . import tolerances as tol
from .terrain import Terrain


class Probe:
    """It adds the supports that the ground lacks, and keeps points a little off walls."""

    def __init__(self, terrain: Terrain, body: Body, supports: Floats, lacking: Bools) -> None:
        """`supports` `(frames, patches)` are heights, or NaN where a patch does not rest."""
        self.terrain, self._body, self._supports, self._lacking = terrain, body, supports, lacking

    def locate(self, points: Floats, frames: Ints) -> Placed:
        body, is_near = self._body, self._body.is_foot | np.isfinite(self._supports[frames])
        if not is_near.all():
            others = np.asfortranarray(points[:, len(body.soles) :])
            is_near[:, len(body.soles) :] |= (
                nearness.planes(self.terrain, body, others, frames)[0].min(2) < tol.NEAR * body.size
            )
        found = nearness.placed(self.terrain, body, points, frames, is_near)
        at, (distances, normals, on_edge, _) = (frames[found.frames], found.patches), found.near
        if on_edge.any():
            distances -= tol.CLEAR * body.size * (normals[..., 2] < 0.5)
        # A foot stays on a rung, even while no ray of it hits that.
        supports, heights = self._supports[at], found.points[..., 2]
        is_missed = self._lacking[at] | (distances.min(1) > heights.min(1) - supports + tol.SNAP * body.size)
        if is_missed.any():
            above = heights - supports[:, None]
            is_nearer = (above < distances) & is_missed[:, None]
            distances[is_nearer], normals[is_nearer] = above[is_nearer], UP
        return found
