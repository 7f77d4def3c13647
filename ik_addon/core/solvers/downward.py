"""Many vertical rays against many triangles at once.

Triangles are sorted by size into levels, and within a level by the cell of their lowest corner. A cell is as large as
its level's largest triangle, so a ray need only look at two by two cells of each, and no triangle is listed twice.
Rows of cells wrap round in one table, so empty ground costs no memory.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from ..arrays import Floats, Ints, cross, unit

LEVELS = 20  # each of half the size of the one before; smaller triangles share the last
SLACK = 1e-9  # of a triangle's size, so that no ray slips between two
RAYS, PAIRS = 8192, 60_000  # at a time: what stays in the processor's cache


class Grid:
    def __init__(self, points: Floats, triangles: Ints) -> None:
        """`points` are `(3, vertices)`, and `triangles` `(3, count)` index them."""
        self._points = points
        low, high = boxes(points, triangles)
        sizes: Floats = high - low
        flat = np.flatnonzero(np.minimum(*sizes) > 0)  # upright faces along an axis can never be hit
        if len(flat) < triangles.shape[1]:
            triangles = triangles.take(flat, 1)
            low, high, sizes = (each.take(flat, 1) for each in (low, high, sizes))
        self._origin = low.min(1, keepdims=True, initial=np.inf) if len(flat) else np.zeros((2, 1))
        longest, extent = np.maximum(*sizes), (high - self._origin).max(1, initial=0.0)
        levels = np.minimum(np.frexp(longest.max(initial=0.0) / longest)[1] - 1, LEVELS - 1)

        used = np.flatnonzero(np.bincount(levels, minlength=1))
        members: list[Any] = [slice(None)] if len(used) == 1 else [np.flatnonzero(levels == level) for level in used]
        cells = np.array([sizes[:, each].max(1) for each in members]).reshape(-1, 2).T
        self._cells = np.maximum(cells * (1 + 1e-6), extent[:, None] * 2.0**-LEVELS)  # (2, levels)
        self._counts = (extent[:, None] / self._cells).astype(np.int64) + 2
        self._firsts = np.cumsum(self._counts.prod(0)) - self._counts.prod(0)
        self._mask = 2 ** len(longest).bit_length() - 1
        keys = np.empty(len(longest), np.int64)
        for level, each in enumerate(members):
            x, y = ((low[:, each] - self._origin) / self._cells[:, level, None]).astype(np.int64) + 1
            keys[each] = ((self._firsts[level] + y * self._counts[0, level]) & self._mask) + x
        order = np.argsort(keys, kind="stable")
        self._starts = np.cumsum(np.bincount(keys + 1, minlength=self._mask + self._counts[0].max(initial=0) + 2))
        self._triangles = triangles.take(order, 1)
        self._low, self._high = (low - SLACK * sizes).take(order, 1), (high + SLACK * sizes).take(order, 1)

    def cast(self, origins: Floats, crowded: int) -> tuple[Floats, Floats, Ints]:
        """The height of the first triangle below each origin `(rays, 3)`, or NaN, and its normal.

        Rays with more than `crowded` triangles to try are left out, and returned last.
        """
        heights, normals = np.full(len(origins), np.nan), np.zeros(origins.shape, order="F")
        normals[:, 2], left_out = 1.0, [np.zeros(0, int)]
        for first in range(0, len(origins) if self._starts[-1] else 0, RAYS):
            rays = np.ascontiguousarray(origins[first : first + RAYS].T)
            starts, counts = self._runs(rays)
            totals = counts.sum(0)
            left_out.append(first + np.flatnonzero(totals > crowded))
            counts *= totals <= crowded
            cuts = np.searchsorted(np.cumsum(totals), np.arange(PAIRS, totals.sum(), PAIRS))
            for start, stop in pairwise(sorted({0, *cuts, len(totals)})):
                part = slice(start, stop)
                hit, found, normal = self._first(rays[:, part], starts[:, part], counts[:, part])
                heights[first + start + hit], normals[first + start + hit] = found, normal
        return heights, normals, np.concatenate(left_out)

    def _runs(self, rays: Floats) -> tuple[Ints, Ints]:
        """Where the triangles that a ray may hit start, and how many they are: two runs `(2 * levels, rays)`."""
        places = (rays[:2] - self._origin)[:, None] / self._cells[..., None] + 1
        x, y = np.fmin(np.fmax(places, 1), self._counts[..., None] - 1).astype(np.int64)
        row = self._firsts[:, None] + y * self._counts[0, :, None]
        keys = np.concatenate([(each & self._mask) + x for each in (row, row - self._counts[0, :, None])])
        starts = self._starts.take(keys - 1)
        return starts, self._starts.take(keys + 1) - starts

    def _first(self, rays: Floats, starts: Ints, counts: Ints) -> tuple[Ints, Floats, Floats]:
        """Which rays hit, at what height, and the normals there."""
        ends = np.cumsum(counts)
        run = np.cumsum(np.bincount(ends)[:-1])  # `np.repeat`, but quicker
        tried = (starts.ravel() + counts.ravel() - ends).take(run) + np.arange(len(run))
        ray = np.tile(np.arange(rays.shape[1]), len(counts)).take(run)
        for axis in range(2):
            along = rays[axis].take(ray)
            inside = np.flatnonzero((self._low[axis].take(tried) <= along) & (along <= self._high[axis].take(tried)))
            ray, tried = ray.take(inside), tried.take(inside)
        a, b, c = (self._points.take(corner, 1) for corner in self._triangles.take(tried, 1))
        first, second, offset = b - a, c - a, rays.take(ray, 1) - a
        area = first[0] * second[1] - first[1] * second[0]
        area[area == 0] = np.nan
        u, v = (
            (offset[0] * second[1] - offset[1] * second[0]) / area,
            (first[0] * offset[1] - first[1] * offset[0]) / area,
        )
        rise = u * first[2] + v * second[2]
        inside = np.flatnonzero((np.minimum(u, v) >= -SLACK) & (u + v <= 1 + SLACK) & (rise <= offset[2]))
        ray, heights, highest = ray.take(inside), (a[2] + rise).take(inside), np.full(rays.shape[1], -np.inf)
        np.maximum.at(highest, ray, heights)
        best = np.flatnonzero(heights == highest.take(ray))
        chosen = inside.take(best)
        return ray.take(best), heights.take(best), unit(cross(first.take(chosen, 1).T, second.take(chosen, 1).T))


def boxes(points: Floats, triangles: Ints) -> tuple[Floats, Floats]:
    """The least and greatest x and y `(2, count)` of each triangle."""
    a, b, c = (points[:2].take(corner, 1) for corner in triangles)
    return np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b, out=a), c, out=a)
