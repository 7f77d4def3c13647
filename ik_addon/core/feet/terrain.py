"""The questions that planting asks of a `Ground`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, dot
from ..ground import Ground

# Lengths are in leg lengths.
STEP_UP = 0.7  # anything higher above the surface being walked on is overhead, not an obstacle
MAX_LAYERS = 64
EDGE = 0.004  # a break in the ground that is worth finding
EDGE_HALVINGS = 5


class Surface(NamedTuple):
    height: float
    part: int
    ceiling: float  # casts for this surface start here


class Clearance(NamedTuple):
    """Heights above the ground; infinite where there is none."""

    gaps: Floats  # (frames, points)
    least: Floats  # (frames,), of the whole sole, also where an edge pokes up between two points
    touch: Floats  # (frames, points): the weights that mix the points into the spot with the least


@dataclass(frozen=True, eq=False)
class Terrain:
    """Frames are counted within the stretch being planted."""

    ground: Ground
    scene_frames: Ints  # for each frame, its index in the scene
    size: float

    def motion(self, part: int) -> Floats | None:
        matrices = self.ground.motion(part)
        return None if matrices is None else matrices[self.scene_frames]

    def below(self, points: Floats, frames: Ints | int, ceilings: Floats | float) -> tuple[Floats, Floats]:
        """Height and slope (dz/dx, dz/dy) of the ground under `points`; NaN where there is none.

        `frames` and `ceilings` broadcast against `points[..., 0]`.
        """
        origins = np.array(points)
        origins[..., 2] = ceilings
        shape = origins.shape[:-1]
        hits = self.ground.cast(origins.reshape(-1, 3), self.scene_frames[np.broadcast_to(frames, shape).ravel()])
        rise = hits.normals[:, 2:]
        slopes = -hits.normals[:, :2] / np.copysign(np.maximum(np.abs(rise), 0.05), rise)
        return hits.heights.reshape(shape), slopes.reshape(*shape, 2)

    def surface(self, points: Floats, frame: int, expected: float, headroom: float) -> Surface | None:
        """Of all the surfaces over and under `points` with room to stand, the nearest to `expected`."""
        origins, found = np.array(points), []
        origins[:, 2] = np.inf
        overhead, width = np.full(len(points), np.inf), np.ptp(points[:, :2], axis=0).max()
        for _ in range(MAX_LAYERS):
            hits = self.ground.cast(origins, np.full(len(origins), self.scene_frames[frame]))
            for height, normal, part, roof in zip(*hits, overhead, strict=True):
                # A lone face that points down is flipped by mistake; under another it is an underside.
                if roof - height > headroom and (normal[2] > 0 or np.isinf(roof)):
                    ceiling = min(height + STEP_UP * self.size + width, roof - 0.02 * self.size)
                    found.append(Surface(float(height), int(part), float(ceiling)))
            going = np.isfinite(hits.heights)
            if not going.any():
                break
            origins, overhead = origins[going], hits.heights[going]
            origins[:, 2] = overhead - 1e-3 * self.size
        return min(found, key=lambda surface: abs(surface.height - expected), default=None)

    def clearance(self, sole: Floats, links: Ints, frames: Ints, ceilings: Floats) -> Clearance:
        heights, slopes = self.below(sole, frames[:, None], ceilings[:, None])
        gaps = np.nan_to_num(sole[..., 2] - heights, nan=np.inf)
        least = gaps.min(1)
        probes = np.concatenate([sole, heights[..., None], slopes], axis=-1)
        ends = probes[:, links]  # (frames, links, 2, x | y | z | height | two slopes)
        broken = _break(ends[:, :, 0], ends[:, :, 1])
        top = np.fmax(ends[:, :, 0, 3], ends[:, :, 1, 3]) + np.minimum(broken, 0.03 * self.size)
        row, link = np.nonzero((broken > EDGE * self.size) & (ends[..., 2].min(-1) - top < least[:, None]))
        near, far = ends[row, link, 0], ends[row, link, 1]
        along, lowest, where = np.zeros(len(row)), np.full(len(row), np.inf), np.zeros(len(row))
        for halving in range(1, EDGE_HALVINGS + 1 if len(row) else 0):
            middle = (near + far) / 2
            middle[:, 3], middle[:, 4:] = self.below(middle[:, :3], frames[row], ceilings[row])
            lower = middle[:, 2] - middle[:, 3] < lowest
            lowest[lower], where[lower] = (middle[:, 2] - middle[:, 3])[lower], along[lower] + 0.5**halving
            first = _break(near, middle) > _break(middle, far)
            near, far = np.where(first[:, None], near, middle), np.where(first[:, None], middle, far)
            along += ~first * 0.5**halving

        corners = np.eye(sole.shape[1])
        touch = corners[gaps.argmin(1)]
        np.minimum.at(least, row, lowest)
        best = lowest == least[row]
        starts, stops = np.moveaxis(corners[links[link[best]]], 1, 0)
        touch[row[best]] = starts + where[best, None] * (stops - starts)
        return Clearance(gaps, least, touch)


def _break(a: Floats, b: Floats) -> Floats:
    """How far the ground under two probes is from being one plane; infinite where it ends between them."""
    rise, run = b[..., 3] - a[..., 3], b[..., :2] - a[..., :2]
    mismatch = np.maximum(np.abs(rise - dot(a[..., 4:], run)), np.abs(rise - dot(b[..., 4:], run)))
    return np.where(np.isnan(a[..., 3]) != np.isnan(b[..., 3]), np.inf, np.nan_to_num(mismatch))
