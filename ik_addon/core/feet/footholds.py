"""Where exactly each stance goes: a little off its mark, if it rests better there."""

from dataclasses import dataclass

import numpy as np

from ..arrays import UP, Floats, cross, perpendicular
from .terrain import Terrain

# Lengths are in leg lengths and times in seconds. Pairs are along the foot and across it.
CELL = np.array([0.02, 0.03])
SEARCH = np.array([10, 4])  # cells that a foot may move either way
ROOM = 0.25  # around the foot, in which obstacles to its landing and lift-off count
CLIMB = 14.0  # the acceleration with which a swinging foot gets out of an obstacle's way
SMOOTH = 0.01  # ground that keeps this near to a plane has no edge
# Each of these costs the same.
GAP, OBSTACLE, SHIFT = 0.014, 0.024, 0.12


@dataclass(frozen=True, eq=False)
class Foothold:
    shift: Floats  # (3,), level
    point: Floats  # (3,), on the plane that the sole rests on
    slope: Floats  # (2,): dz/dx and dz/dy of that plane

    def heights(self, points: Floats) -> Floats:
        return self.point[2] + (points[..., :2] - self.point[:2]) @ self.slope


@dataclass(frozen=True, eq=False)
class Footprint:
    """A stance as it would be on a level floor at height zero."""

    flat: Floats  # (points, 3): the sole at its flattest
    forward: Floats  # (3,)
    swept: Floats  # (frames, points, 3): the stance and a moment of the swings around it
    leeway: Floats  # (frames,): seconds from each of those frames to the stance


def choose(
    terrain: Terrain, foot: Footprint, frame: int, ceiling: float, pulls: list[tuple[Floats, float]], search: bool
) -> Foothold | None:
    """The best place for a foot. `pulls` are shifts to stay near, each with its weight."""
    size = terrain.size
    forward = perpendicular(UP, foot.forward)
    axes = np.array([forward, cross(UP, forward)]) * (CELL * size)[:, None]
    to_cells = np.linalg.pinv(axes)
    centre = foot.flat.mean(0)
    pad = foot.flat[foot.flat[:, 2] <= foot.flat[:, 2].min() + 0.04 * size]
    under = (pad - centre) @ to_cells
    first, last = np.floor(under.min(0) + 0.3).astype(int), np.ceil(under.max(0) - 0.3).astype(int)
    last = np.maximum(first, last)
    swept = (foot.swept - centre) @ to_cells
    room = ROOM / CELL
    near = ((swept > first - room) & (swept < last + room)).all(-1)
    low = np.minimum(np.floor(swept[near].min(0)).astype(int) - 1, first)
    high = np.maximum(np.ceil(swept[near].max(0)).astype(int) + 1, last)

    def ground(start: Floats, stop: Floats, stride: int = 1) -> tuple[Floats, Floats, Floats]:
        counts = np.maximum((stop - start) // stride + 1, 2 * (stop > start))
        lines = (np.linspace(a, b, int(n)) for a, b, n in zip(start, stop, counts, strict=True))
        cells = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1)
        heights, slopes = terrain.below(centre + cells @ axes, frame, ceiling)
        return cells, heights, slopes @ axes[:, :2].T

    cells, heights, slopes = ground(low, high, stride=3)
    on_plane = _on_plane(cells.reshape(-1, 2), heights.ravel(), np.median(slopes, axis=(0, 1)), size)
    reach = SEARCH * (search and not on_plane)
    if on_plane:
        window_cells, tops, tilts = ground(first, last, stride=2)
        tops, tilts, shifts = tops.reshape(1, -1), tilts.reshape(1, -1, 2), np.zeros((1, 2))
        window_cells, obstacles = window_cells.reshape(-1, 2), np.zeros(1)
        slope, level, gap = _rest(window_cells, tops, tilts, size)
    else:
        cells, heights, slopes = ground(low - reach, high + reach)
        shape = tuple(high - low + 1)
        shifts = np.stack(np.meshgrid(*(np.arange(-r, r + 1.0) for r in reach), indexing="ij"), -1).reshape(-1, 2)
        views = np.lib.stride_tricks.sliding_window_view(np.dstack([heights, slopes]), (*shape, 3))[:, :, 0]
        views = np.moveaxis(views, -1, 2)
        window_cells = cells[: shape[0], : shape[1]] + reach
        inside = ((window_cells >= first) & (window_cells <= last)).all(-1)
        beneath = views[..., inside].reshape(len(shifts), 3, -1)
        slope, level, gap = _rest(window_cells[inside], beneath[:, 0], np.moveaxis(beneath[:, 1:], 1, 2), size)

        allowed = foot.swept[..., 2] + (CLIMB * size / 2 * foot.leeway**2)[:, None]
        envelope = np.full(shape, np.inf)
        for corner in ((0, 0), (0, 1), (1, 0), (1, 1)):
            np.minimum.at(envelope, tuple((np.floor(swept[near]).astype(int) - low + corner).T), allowed[near])
        passed = np.isfinite(envelope)
        around = views[:, :, 0][..., passed].reshape(len(shifts), -1)
        above = around - level[:, None] - slope @ window_cells[passed].T - envelope[passed]
        obstacles = np.maximum(np.nan_to_num(above, nan=0.0).max(1), 0.0)

    moves = shifts @ axes
    cost = (gap / (GAP * size)) ** 2 + (np.minimum(obstacles, size) / (OBSTACLE * size)) ** 2
    for wanted, weight in [(np.zeros(3), 1.0), *pulls]:
        cost = cost + weight * ((moves - wanted) ** 2).sum(1) / (SHIFT * size) ** 2
    if not np.isfinite(level).any():
        return None
    best = int(np.where(np.isfinite(level), cost, np.inf).argmin())
    point = np.array([*(centre + moves[best])[:2], level[best]])
    return Foothold(moves[best], point, to_cells[:2] @ slope[best])


def _on_plane(cells: Floats, heights: Floats, slope: Floats, size: float) -> bool:
    return bool(np.ptp(heights - cells @ slope) < 2 * SMOOTH * size)


def _rest(cells: Floats, heights: Floats, slopes: Floats, size: float) -> tuple[Floats, Floats, Floats]:
    """For each candidate's row of ground samples: the sole's slope, its height, and the mean gap under it.

    Smooth ground gives the fitted plane. Broken ground gives the slope that most of its faces
    have, so that a foot over a stair's edge stays level on the tread.
    """
    known = np.isfinite(heights)
    filled = np.where(known, heights, -np.inf)
    design = np.column_stack([cells - cells.mean(0), np.ones(len(cells))])
    whole = np.where(known, heights, 0.0)
    fitted = whole @ np.linalg.pinv(design).T
    smooth = known.all(1) & (np.abs(whole - fitted @ design.T).max(1) < SMOOTH * size)
    usual = np.median(np.where(known[..., None], slopes, 0.0), axis=1)
    slope = np.where(smooth[:, None] & (np.ptp(cells, axis=0) > 0), fitted[:, :2], usual)
    levelled = filled - slope @ cells.T
    level = levelled.max(1)
    # Past some depth, a gap is just an overhang.
    gaps = np.minimum(np.where(np.isfinite(level), level, 0.0)[:, None] - levelled, 0.1 * size)
    return slope, level, gaps.mean(1)
