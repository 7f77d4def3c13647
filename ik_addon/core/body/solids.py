"""A part of a body as a solid: the distance of its skin from an axis, in a grid of directions.

The grid wraps a capsule. Its columns go round the axis, starting from the body's front. Its rows go from one pole,
along the axis, to the other. Only the outermost skin counts, so layers of clothes and open meshes do no harm, and the
way out of the solid always leads away from its axis, however deep a point is.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import TINY, Floats, Ints

OFF_MIDDLE = 0.3  # cells
STEEPEST = 1.5  # the slope of the skin against the capsule, past which it is an edge, such as a hem


class Spots(NamedTuple):
    """Points in a solid's terms, which mean the same place on any body. Each array has the shape of the points."""

    along: Floats  # from 0 to 1: the nearest place on the axis
    around: Floats  # radians from the front
    elevation: Floats  # radians toward the nearer pole; zero beside the axis
    radius: Floats  # from that place

    @classmethod
    def of(cls, points: Floats, lengths: Floats | float) -> "Spots":
        """For `points` in the space of an axis that runs from the origin along Z, with X to the front."""
        x, y, z = np.moveaxis(points, -1, 0)
        on_axis, level = np.clip(z, 0.0, lengths), np.sqrt(x * x + y * y)
        beyond = z - on_axis
        return cls(
            on_axis / lengths, np.arctan2(y, x), np.arctan2(beyond, level), np.sqrt(level * level + beyond * beyond)
        )

    def axes(self) -> Floats:
        """`(..., 3, 3)`: the directions outward, round the axis and along it, as rows."""
        cos, sin, level, rise = np.cos(self.around), np.sin(self.around), np.cos(self.elevation), np.sin(self.elevation)
        rows = [cos * level, sin * level, rise, -sin, cos, 0 * cos, -cos * rise, -sin * rise, level]
        return np.stack(rows, axis=-1).reshape(*cos.shape, 3, 3)


@dataclass(frozen=True)
class Grid:
    count: int  # of rows, and of columns
    cap: float  # the share of the rows that each end has

    def places(self, spots: Spots) -> tuple[Floats, Floats]:
        """Rows and columns, in cells from the grid's corner."""
        rows = self.cap * (1 + spots.elevation / (np.pi / 2)) + (1 - 2 * self.cap) * spots.along
        return rows * self.count, (spots.around / (2 * np.pi) + 0.5) * self.count

    def cells(self, spots: Spots) -> Ints:
        rows, columns = (each.astype(int).clip(0, self.count - 1) for each in self.places(spots))
        return np.asarray(rows * self.count + columns)


@dataclass(frozen=True, eq=False)
class RadialMap:
    """One solid through a clip."""

    grid: Grid
    table: Floats  # (3, keys, rows, columns): the skin's radius, and its slopes round the axis and along it
    spacing: int  # frames from one key to the next

    @classmethod
    def of(cls, grid: Grid, samples: Floats, lengths: Floats, spacing: int) -> "RadialMap":
        """From `samples` `(keys, samples, 3)` of the posed skin in the axis's space, and that axis's `lengths`."""
        spots, count = Spots.of(samples, lengths[:, None]), grid.count
        radii = np.zeros(len(samples) * count**2, samples.dtype)
        np.maximum.at(
            radii, (grid.cells(spots) + count**2 * np.arange(len(samples))[:, None]).ravel(), spots.radius.ravel()
        )
        # A closing fills the cells that no sample, or only an inner layer, fell into.
        radii = _around(_around(radii.reshape(-1, count, count), np.maximum), np.minimum)
        for _ in range(count // 4):  # where another part joins, the opening is closed from its rim
            if radii.all():
                break
            rim = _around(np.where(radii > 0, radii, np.inf), np.minimum)
            radii = np.where((radii == 0) & np.isfinite(rim), rim, radii)
        rows = (np.arange(count) + 0.5) / count
        past = np.maximum(np.abs(rows - 0.5) - (0.5 - grid.cap), 0.0)[:, None] / grid.cap
        widths = 2 * np.pi * radii * np.cos(past * np.pi / 2) / count
        heights = np.where(past > 0, np.pi / 2 * radii / grid.cap, lengths[:, None, None] / (1 - 2 * grid.cap)) / count
        slopes = np.array(
            [
                (np.roll(radii, -1, 2) - np.roll(radii, 1, 2)) / np.maximum(2 * widths, TINY),
                np.gradient(radii, axis=1) / np.maximum(heights, TINY),
            ]
        )
        slopes *= STEEPEST / np.maximum(np.hypot(*slopes), STEEPEST)
        # On a slope, a cell's outermost sample lies near its edge, and so further out than the skin at its middle.
        radii = radii - OFF_MIDDLE * (np.abs(slopes[0]) * widths + np.abs(slopes[1]) * heights)
        return cls(grid, np.concatenate([radii[None], slopes]).astype(np.float32), spacing)

    def joined(self, other: "RadialMap") -> "RadialMap":
        """The solid that contains both. They have the same grid and keys."""
        return RadialMap(self.grid, np.where(self.table[0] >= other.table[0], self.table, other.table), self.spacing)

    @cached_property
    def bounds(self) -> Floats:
        """For each cell, a radius that the skin in it never passes."""
        return _around(self.table[0].max(0, keepdims=True), np.maximum).ravel()

    def skin(self, spots: Spots, frames: Ints) -> Floats:
        """`(3, points)`: the table's values in the directions of `spots`, each on the frame with that index."""
        count, keys, values = self.grid.count, self.table.shape[1], self.table.reshape(3, -1)
        rows, columns = (each - 0.5 for each in self.grid.places(spots))
        times = [(0, 1.0)] if keys == 1 else _between(frames / self.spacing, keys)
        found = np.zeros((3, len(frames)))
        for row, row_share in _between(rows, count):
            for column, share in _between(columns % count, count + 1):
                for key, key_share in times:
                    found += values.take((key * count + row) * count + column % count, axis=1) * (
                        row_share * share * key_share
                    )
        return found

    def distances(self, spots: Spots, frames: Ints) -> tuple[Floats, Floats]:
        """From the skin, negative inside; and its normals, in the axis's space."""
        radii, *slopes = self.skin(spots, frames)
        cosine = 1 / np.sqrt(1 + slopes[0] ** 2 + slopes[1] ** 2)
        normals = np.einsum("ip,pij->pj", np.array([cosine, -cosine * slopes[0], -cosine * slopes[1]]), spots.axes())
        return (spots.radius - radii) * cosine, normals


def _between(places: Floats, count: int) -> list[tuple[Ints | int, Floats | float]]:
    """The two indices around each place, with their shares."""
    places = np.clip(places, 0, count - 1)
    first = np.minimum(places.astype(int), count - 2)
    return [(first, 1 - (places - first)), (first + 1, places - first)]


def _around(radii: Floats, pick: np.ufunc) -> Floats:
    """The largest or least of each cell and its eight neighbours."""
    radii = pick(radii, pick(np.roll(radii, 1, 2), np.roll(radii, -1, 2)))
    padded = np.pad(radii, ((0, 0), (1, 1), (0, 0)), mode="edge")
    return np.asarray(pick(radii, pick(padded[:, :-2], padded[:, 2:])))
