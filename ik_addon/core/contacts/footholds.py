"""Where exactly each stance goes: a little off its mark, if it rests better there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import UP, Floats, Ints, dot, median, perpendicular
from . import tolerances as tol
from .terrain import Terrain

# The grid of the search, in leg lengths: along the foot and across it.
CELL = np.array([0.02, 0.03])
SEARCH = np.array([10, 4])  # cells that a foot may move either way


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


class Site:
    """The ground around one stance, in cells along the foot and across it. Only with `search` may the foot move."""

    def __init__(self, foot: SweptSole, frame: int, ceiling: float, size: float, search: bool) -> None:
        self.frame, self.ceiling, self.foot, self._size, self._search = frame, ceiling, foot, size, search
        x, y, _ = perpendicular(UP, foot.forward)
        self.axes = np.array([[x, y, 0.0], [-y, x, 0.0]]) * (CELL * size)[:, None]
        self._to_cells, self.centre = self.axes.T / (CELL * size) ** 2, foot.flat.mean(0)
        pad = foot.flat[foot.flat[:, 2] <= foot.flat[:, 2].min() + 0.04 * size]
        under = (pad - self.centre) @ self._to_cells
        self._first = np.floor(under.min(0) + 0.3).astype(int)
        self._last = np.maximum(self._first, np.ceil(under.max(0) - 0.3).astype(int))
        swept = self._to_cells.T @ (foot.swept - self.centre).T.reshape(3, -1)
        room = tol.ROOM / CELL
        self._near = ((swept > (self._first - room)[:, None]) & (swept < (self._last + room)[:, None])).all(0)
        self._swept = swept.compress(self._near, 1)
        self._low = np.minimum(np.floor(self._swept.min(1)).astype(int) - 1, self._first)
        self._high = np.maximum(np.ceil(self._swept.max(1)).astype(int) + 1, self._last)

    @property
    def searched(self) -> bool:
        """Whether the ground has edges that the foot was fitted between, once it is weighed."""
        return bool(self._reach.any())

    def sample(self) -> Floats:
        """The cells that show whether the ground is smooth."""
        return _cells(self._low, self._high, 3)

    def close_look(self, cells: Floats, heights: Floats, slopes: Floats) -> Floats:
        """The cells to look at, given the ground on those of the `sample`."""
        # Where the slopes at both ends of each step account for its rise, no edge lies between.
        self._is_smooth = True
        for axis in range(2):
            rises, runs = (each.swapaxes(0, axis) for each in (heights, cells[..., axis]))
            ends = slopes[..., axis].swapaxes(0, axis)
            misfits = rises[1:] - rises[:-1] - (runs[1:] - runs[:-1]) * np.array([ends[1:], ends[:-1]])
            self._is_smooth &= bool(np.abs(misfits).max(initial=0.0) < tol.SMOOTH * self._size)
        self._reach = SEARCH * (self._search and not self._is_smooth)
        if self._is_smooth:
            return _cells(self._first, self._last, 2)
        return _cells(self._low - self._reach, self._high + self._reach, 1)

    def weigh(self, cells: Floats, heights: Floats, slopes: Floats) -> None:
        """Find what each place costs, given the ground on the cells of the `close_look`."""
        size, shifts, obstacles = self._size, _cells(-self._reach, self._reach, 1).reshape(-1, 2), np.zeros(1)
        if self._is_smooth:
            slope, level, gap = _rest(cells.reshape(-1, 2), heights.reshape(1, -1), slopes.reshape(1, -1, 2), size)
        else:
            shape = tuple(self._high - self._low + 1)
            views = np.lib.stride_tricks.sliding_window_view(np.dstack([heights, slopes]), (*shape, 3))[:, :, 0]
            views = np.moveaxis(views, -1, 2)
            window = cells[: shape[0], : shape[1]] + self._reach
            inside = ((window >= self._first) & (window <= self._last)).all(-1)
            beneath = views[..., inside].reshape(len(shifts), 3, -1)
            slope, level, gap = _rest(window[inside], beneath[:, 0], np.moveaxis(beneath[:, 1:], 1, 2), size)
            envelope = self._envelope(shape)
            passed = np.isfinite(envelope)
            around = views[:, :, 0][..., passed].reshape(len(shifts), -1)
            above = around - level[:, None] - slope @ window[passed].T - envelope[passed]
            obstacles = np.fmax(np.fmax.reduce(above, axis=1), 0.0)
        cost = (gap / (tol.TREAD_GAP * size)) ** 2 + (np.minimum(obstacles, size) / (tol.OBSTACLE * size)) ** 2
        self._moves, self._slopes, self._levels = shifts @ self.axes, slope, level
        self._costs = np.where(np.isfinite(level), cost, np.inf) + self._away(np.zeros(3))

    def look_ahead(self, onward: "Site") -> None:
        """Add to each place what it costs the steps after it, so that a stride changes over several and not in one."""
        if len(self._costs) > 1 and np.isfinite(onward._costs).any():
            self._costs = self._costs + (onward._costs + onward._away(self._moves)).min(1)

    def best(self, pulls: list[tuple[Floats, float]]) -> Foothold | None:
        """The best place, once weighed. `pulls` are shifts to stay near, each with its weight."""
        cost = self._costs + sum(weight * self._away(wanted) for wanted, weight in pulls if len(self._costs) > 1)
        best = int(cost.argmin())
        if np.isinf(cost[best]):
            return None
        point = np.array([*(self.centre + self._moves[best])[:2], self._levels[best]])
        return Foothold(self._moves[best], point, self._to_cells[:2] @ self._slopes[best])

    def _away(self, shifts: Floats) -> Floats:
        """`(..., places)`: the cost of each place's distance from `shifts` `(..., 3)`."""
        squares = dot(self._moves, self._moves) - 2 * shifts @ self._moves.T + dot(shifts, shifts)[..., None]
        return np.asarray(squares / (tol.SHIFT * self._size) ** 2)

    def _envelope(self, shape: tuple[int, ...]) -> Floats:
        """Per cell, how high the ground may be without getting in the foot's way."""
        allowed = self.foot.swept[..., 2] + (tol.CLIMB * self._size / 2 * self.foot.leeway**2)[:, None]
        x, y = np.floor(self._swept).astype(int) - self._low[:, None]
        envelope = np.full(shape, np.inf)
        np.minimum.at(envelope.ravel(), x * shape[1] + y, allowed.T.ravel()[self._near])
        envelope[1:] = np.minimum(envelope[1:], envelope[:-1])
        envelope[:, 1:] = np.minimum(envelope[:, 1:], envelope[:, :-1])
        return envelope


def survey(terrain: Terrain, sites: Sequence[Site]) -> None:
    """Weigh the places of all sites, with their rays cast together."""
    samples = _ground(terrain, sites, [site.sample() for site in sites])
    looks = [site.close_look(*seen) for site, seen in zip(sites, samples, strict=True)]
    for site, seen in zip(sites, _ground(terrain, sites, looks), strict=True):
        site.weigh(*seen)


def choose(
    terrain: Terrain, foot: SweptSole, frame: int, ceiling: float, pulls: list[tuple[Floats, float]], search: bool
) -> Foothold | None:
    """The best place for one foot."""
    site = Site(foot, frame, ceiling, terrain.size, search)
    survey(terrain, [site])
    return site.best(pulls)


def _cells(start: Ints, stop: Ints, stride: int) -> Floats:
    """`(along, across, 2)`: about every `stride`th cell, with both ends."""
    counts = np.maximum((stop - start) // stride + 1, 2 * (stop > start))
    cells = np.empty((*counts, 2))
    cells[..., 0], cells[..., 1] = np.arange(counts[0])[:, None], np.arange(counts[1])
    return start + cells * ((stop - start) / np.maximum(counts - 1, 1))


def _ground(terrain: Terrain, sites: Sequence[Site], cells: list[Floats]) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Each site's cells, with the ground's height on them, and its rise from one to the next."""
    if not sites:
        return
    points = [site.centre + own.reshape(-1, 2) @ site.axes for site, own in zip(sites, cells, strict=True)]
    counts = np.array([len(each) for each in points])
    frames, ceilings = (np.repeat([getattr(site, name) for site in sites], counts) for name in ("frame", "ceiling"))
    heights, slopes = terrain.below(np.concatenate(points), frames, ceilings)
    for site, own, stop, count in zip(sites, cells, np.cumsum(counts), counts, strict=True):
        rays = slice(stop - count, stop)
        yield own, heights[rays].reshape(own.shape[:2]), (slopes[rays] @ site.axes[:, :2].T).reshape(own.shape)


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
    usual = median(np.where(known[:, None], np.swapaxes(slopes, 1, 2), 0.0).astype(np.float32, "C"), 2)
    slope = np.where(smooth[:, None] & (np.ptp(cells, axis=0) > 0), fitted[:, :2], usual)
    levelled = filled - slope @ cells.T
    level = levelled.max(1)
    # Past some depth, a gap is just an overhang.
    gaps = np.minimum(np.where(np.isfinite(level), level, 0.0)[:, None] - levelled, 0.1 * size)
    return slope, level, gaps.mean(1)
