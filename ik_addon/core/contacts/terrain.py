"""The questions that planting asks of a `Ground`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..geometry.surface import Excerpt
from ..geometry.terrain import MAX_LAYERS, GroundSurface
from ..ground import Ground
from . import tolerances as tol


class Storey(NamedTuple):
    height: float
    part: int
    ceiling: float  # casts for this surface start here


@dataclass(frozen=True, eq=False)
class Terrain:
    """Frames are counted within the stretch being planted."""

    ground: Ground
    scene_frames: Ints  # for each frame, its index in the scene
    size: float

    def solid(self, size: float, headroom: float) -> Excerpt:
        return Excerpt(GroundSurface(self.ground, size, headroom), self.scene_frames)

    def motion(self, part: int) -> Floats | None:
        matrices = self.ground.motion(part)
        return None if matrices is None else matrices[self.scene_frames]

    def below(self, points: Floats, frames: Ints | int, ceilings: Floats | float) -> tuple[Floats, Floats]:
        """Height and slope (dz/dx, dz/dy) of the ground under `points`; NaN where there is none.

        `frames` and `ceilings` broadcast against `points[..., 0]`.
        """
        origins = np.array(points, order="F")
        origins[..., 2] = ceilings
        shape, when = origins.shape[:-1], self.scene_frames[frames]
        hits = self.ground.cast(origins.reshape(-1, 3, order="F"), np.broadcast_to(when, shape).ravel("F"))
        rise = hits.normals[:, 2:]
        slopes = hits.normals[:, :2] / -np.copysign(np.maximum(np.abs(rise), 0.05), rise)
        return hits.heights.reshape(shape, order="F"), slopes.reshape(*shape, 2, order="F")

    def is_free(self, point: Floats, frame: int) -> bool:
        """Whether a point is in the air over some surface, and not inside or beneath the ground."""
        hits = self.ground.cast(point[None], self.scene_frames[[frame]])
        return bool(np.isfinite(hits.heights[0]) and hits.normals[0, 2] > 0)

    def surfaces(self, points: Floats, frames: Ints, headroom: float) -> list[list[Storey]]:
        """For each frame's `points` `(frames, rays, 3)`, all surfaces over and under them with room to stand."""
        origins, found = points.reshape(-1, 3).copy(), [list[Storey]() for _ in frames]
        origins[:, 2] = np.inf
        owners, overhead = np.repeat(np.arange(len(frames)), points.shape[1]), np.full(len(origins), np.inf)
        above = tol.STEP_UP * self.size + np.ptp(points[..., :2], axis=1).max(1)
        for _ in range(MAX_LAYERS):
            heights, normals, parts = self.ground.cast(origins, self.scene_frames[frames[owners]])
            ceilings = np.minimum(heights + above[owners], overhead - 0.02 * self.size)
            # A lone face that points down is flipped by mistake; under another it is an underside.
            for ray in np.flatnonzero((overhead - heights > headroom) & ((normals[:, 2] > 0) | np.isinf(overhead))):
                found[owners[ray]].append(Storey(float(heights[ray]), int(parts[ray]), float(ceilings[ray])))
            going = np.isfinite(heights)
            if not going.any():
                break
            origins, owners, overhead = origins[going], owners[going], heights[going]
            origins[:, 2] = overhead - 1e-3 * self.size
        return found
