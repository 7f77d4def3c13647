"""Where exactly each stance goes: a little off its mark, if it rests better there."""

from dataclasses import dataclass

import numpy as np

from ..arrays import UP, Floats, Ints, cross, dot, median, perpendicular
from . import tolerances as tol
from .terrain import Terrain

# The grid of the search, in leg lengths: along the foot and across it.
CELL = np.array([0.02, 0.03])
SEARCH = np.array([10, 4])  # cells that a foot may move either way
PAD = 0.04  # leg lengths over a sole's lowest point, up to which it is its underside


@dataclass(frozen=True, eq=False)
class Foothold:
    shift: Floats  # (3,), level
    point: Floats  # (3,), on the plane that the sole rests on
    slope: Floats  # (2,): dz/dx and dz/dy of that plane


@dataclass(frozen=True, eq=False)
class SweptSole:
    """A stance as it would be on a level floor at height zero."""

    flat: Floats  # (points, 3): the sole at its flattest
    forward: Floats  # (3,)
    swept: Floats  # (frames, points, 3): the stance and a moment of the swings around it
    leeway: Floats  # (frames,): seconds from each of those frames to the stance


def on_smooth_ground(
    terrain: Terrain, soles: Floats, forwards: Floats, paths: Floats, frames: Ints, ceilings: Floats
) -> list[Foothold | None]:
    """For each of the `soles` `(stances, points, 3)`, the plane under it; None if the ground has an edge in its way.

    `paths` `(stances, moments, 3)` lead from there to where the foot is as it lands and leaves.
    """
    size, centres, along = terrain.size, soles.mean(1), perpendicular(UP, forwards)
    axes = np.stack([along, cross(UP, along)], 1)
    spots, moves = (each @ axes.swapaxes(1, 2) for each in (soles - centres[:, None], paths))
    under = np.where(soles[..., 2:] <= soles[..., 2:].min(1, keepdims=True) + PAD * size, spots, np.nan)
    first, last = np.fmin.reduce(under, 1) - CELL * size / 4, np.fmax.reduce(under, 1) + CELL * size / 4

    def ground(low: Floats, high: Floats, counts: tuple[int, int]) -> tuple[Floats, Floats, Floats]:
        cells = (
            low[:, None, None]
            + np.moveaxis(np.indices(counts), 0, 2) / np.subtract(counts, 1) * (high - low)[:, None, None]
        )
        points = centres[:, None, None] + cells @ axes[:, None]
        return cells, *terrain.below(points, frames[:, None, None], ceilings[:, None, None])

    low = np.maximum(spots.min(1) + moves.min(1), first - tol.ROOM * size) - CELL * size
    high = np.minimum(spots.max(1) + moves.max(1), last + tol.ROOM * size) + CELL * size
    (cells, heights, slopes), is_smooth = ground(low, high, (14, 5)), np.ones(len(soles), bool)
    # Where the slopes at both ends of each step account for its rise, no edge lies between.
    for axis in range(2):
        own = heights, cells[..., axis], dot(slopes, axes[:, None, None, axis, :2])
        rises, runs, ends = (each.swapaxes(1, axis + 1) for each in own)
        misfits = np.diff(rises, axis=1) - np.diff(runs, axis=1) * np.array([ends[:, 1:], ends[:, :-1]])
        is_smooth &= np.abs(misfits).max((0, 2, 3)) < tol.SMOOTH * size

    cells, heights, _ = ground(first, last, (7, 3))
    apart = cells - cells.mean((1, 2), keepdims=True)
    slopes = np.einsum("sab,sabi->si", heights, apart) / (apart**2).sum((1, 2))
    above = heights - dot(cells, slopes[:, None, None])
    is_smooth &= np.isfinite(slopes[:, 0])
    centres[:, 2], slopes = above.max((1, 2)), np.einsum("sa,sai->si", slopes, axes[..., :2])
    return [
        Foothold(np.zeros(3), *plane) if own else None for own, *plane in zip(is_smooth, centres, slopes, strict=True)
    ]


class Site:
    """The broken ground around one stance, in cells along the foot and across it. Only with `search` may it move."""

    def __init__(self, terrain: Terrain, foot: SweptSole, frame: int, ceiling: float, search: bool) -> None:
        size, reach, (x, y, _) = terrain.size, SEARCH * search, perpendicular(UP, foot.forward)
        axes, self._size = np.array([[x, y, 0.0], [-y, x, 0.0]]) * (CELL * size)[:, None], size
        self._to_cells, self._centre = axes.T / (CELL * size) ** 2, foot.flat.mean(0)
        under = (foot.flat[foot.flat[:, 2] <= foot.flat[:, 2].min() + PAD * size] - self._centre) @ self._to_cells
        first = np.floor(under.min(0) + 0.3).astype(int)
        last = np.maximum(first, np.ceil(under.max(0) - 0.3).astype(int))
        swept = self._to_cells.T @ (foot.swept - self._centre).T.reshape(3, -1)
        is_near = ((swept > (first - tol.ROOM / CELL)[:, None]) & (swept < (last + tol.ROOM / CELL)[:, None])).all(0)
        swept = swept.compress(is_near, 1)
        low = np.minimum(np.floor(swept.min(1)).astype(int) - 1, first)
        high = np.maximum(np.ceil(swept.max(1)).astype(int) + 1, last)

        window, shifts = _cells(low, high), _cells(-reach, reach).reshape(-1, 2)
        heights, slopes = terrain.below(self._centre + _cells(low - reach, high + reach) @ axes, frame, ceiling)
        ground = np.dstack([heights, slopes @ axes[:, :2].T])
        views = np.moveaxis(np.lib.stride_tricks.sliding_window_view(ground, (*window.shape[:2], 3))[:, :, 0], -1, 2)
        inside = ((window >= first) & (window <= last)).all(-1)
        beneath = views[..., inside].reshape(len(shifts), 3, -1)
        slope, level, gap = _rest(window[inside], beneath[:, 0], np.moveaxis(beneath[:, 1:], 1, 2), size)

        allowed = foot.swept[..., 2] + (tol.CLIMB * size / 2 * foot.leeway**2)[:, None]
        envelope = _envelope(np.floor(swept).astype(int) - low[:, None], allowed.T.ravel()[is_near], inside.shape)
        passed = np.isfinite(envelope)
        around = views[:, :, 0][..., passed].reshape(len(shifts), -1)
        obstacles = np.fmax.reduce(around - level[:, None] - slope @ window[passed].T - envelope[passed], axis=1)
        cost = (gap / (tol.TREAD_GAP * size)) ** 2 + (
            np.fmax(obstacles, 0.0).clip(max=size) / (tol.OBSTACLE * size)
        ) ** 2
        self._moves, self._slopes, self._levels = shifts @ axes, slope, level
        self._costs = np.where(np.isfinite(level), cost, np.inf) + self._away(np.zeros(3))

    def look_ahead(self, onward: "Site | Foothold") -> None:
        """Add to each place what it costs the steps after it, so that a stride changes over several and not in one."""
        if isinstance(onward, Foothold):
            self._costs = self._costs + self._away(onward.shift)
        elif np.isfinite(onward._costs).any():
            self._costs = self._costs + (onward._costs + onward._away(self._moves)).min(1)

    def best(self, pulls: list[tuple[Floats, float]]) -> Foothold | None:
        """`pulls` are shifts to stay near, each with its weight."""
        cost = self._costs + sum(weight * self._away(wanted) for wanted, weight in pulls)
        best = int(cost.argmin())
        if np.isinf(cost[best]):
            return None
        point = np.array([*(self._centre + self._moves[best])[:2], self._levels[best]])
        return Foothold(self._moves[best], point, self._to_cells[:2] @ self._slopes[best])

    def _away(self, shifts: Floats) -> Floats:
        """`(..., places)`: the cost of each place's distance from `shifts` `(..., 3)`."""
        squares = dot(self._moves, self._moves) - 2 * shifts @ self._moves.T + dot(shifts, shifts)[..., None]
        return np.asarray(squares / (tol.SHIFT * self._size) ** 2)


def choose(
    terrain: Terrain, foot: SweptSole, frame: int, ceiling: float, pulls: list[tuple[Floats, float]]
) -> Foothold | None:
    """The best place for one foot that comes straight down."""
    one = foot.flat[None], foot.forward[None], np.zeros((1, 1, 3)), np.array([frame]), np.array([ceiling])
    return on_smooth_ground(terrain, *one)[0] or Site(terrain, foot, frame, ceiling, search=True).best(pulls)


def _cells(start: Ints, stop: Ints) -> Floats:
    """`(along, across, 2)`, with both ends."""
    return np.asarray(np.moveaxis(np.indices(tuple(stop - start + 1), float), 0, 2) + start)


def _envelope(cells: Ints, heights: Floats, shape: tuple[int, ...]) -> Floats:
    """How high the ground may be in each cell, under points in `cells` `(2, points)` that allow these `heights`."""
    envelope = np.full(shape, np.inf)
    np.minimum.at(envelope.ravel(), cells[0] * shape[1] + cells[1], heights)
    envelope[1:] = np.minimum(envelope[1:], envelope[:-1])
    envelope[:, 1:] = np.minimum(envelope[:, 1:], envelope[:, :-1])
    return envelope


def _rest(cells: Floats, heights: Floats, slopes: Floats, size: float) -> tuple[Floats, Floats, Floats]:
    """For each candidate's row of ground samples: the sole's slope, its height, and the mean gap under it.

    Smooth ground gives the fitted plane. Broken ground gives the slope that most of its faces
    have, so that a foot over a stair's edge stays level on the tread.
    """
    known = np.isfinite(heights)
    filled = np.where(known, heights, -np.inf)
    design = np.column_stack([cells - cells.mean(0), np.ones(len(cells))])
    whole = np.where(known, heights, 0.0)
    fitted = whole @ design / np.maximum((design**2).sum(0), 1e-300)  # the cells fill a rectangle
    smooth = known.all(1) & (np.abs(whole - fitted @ design.T).max(1) < tol.SMOOTH * size)
    some = slice(None, None, len(cells) // 24 + 1)
    usual = median(np.where(known[:, None, some], np.swapaxes(slopes, 1, 2)[..., some], 0.0).astype(np.float32, "C"), 2)
    slope = np.where(smooth[:, None] & (np.ptp(cells, axis=0) > 0), fitted[:, :2], usual)
    levelled = filled - slope @ cells.T
    level = levelled.max(1)
    # Past some depth, a gap is just an overhang.
    gaps = np.minimum(np.where(np.isfinite(level), level, 0.0)[:, None] - levelled, 0.1 * size)
    return slope, level, gaps.mean(1)
