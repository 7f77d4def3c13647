"""A cache of the ground's planes, which answers most rays without looking at a triangle."""

import numpy as np

from ..arrays import Floats, Ints
from ..ground import Ground, Hits

CELL = 0.04  # sizes. Rays at its corners and centre find all that is over 0.03 wide, such as a rung
FLATNESS = 0.001  # sizes by which a cell's corners may leave its plane
ORIGIN = 2**29 + 0.137  # cells: a little off the round numbers that tidy scenes are built on
SLOTS = 2**17
STRIDE = 81_007  # slots from one row of cells to the next: by the golden ratio, so that nearby cells never share one
ROW = 2**31 + STRIDE  # the same for keys, which are unique
CORNERS = np.array([0, 1, ROW, ROW + 1])
# A cell has an edge or a hole; a plane over other surfaces; one alone; or one under which no ray has gone yet.
# The kind is negative for an underside.
UNEVEN, OVER_MORE, ONLY_SURFACE, UNSOUNDED = range(4)


class PlaneTable:
    """A `Ground` that fills its cells as rays come. Rays near edges or under the top surface go to the real one."""

    def __init__(self, ground: Ground, size: float) -> None:
        self._ground, self._cell, self._flatness = ground, CELL * size, FLATNESS * size
        self._keys, self._kinds = np.zeros(SLOTS, np.int64), np.zeros(SLOTS, np.int8)
        self._planes = np.zeros((3, SLOTS))  # the height at the lowest corner, and the rise along x and y

    @property
    def moves(self) -> bool:
        return self._ground.moves

    def motion(self, part: int) -> Floats | None:
        return self._ground.motion(part)

    def cast(self, origins: Floats, frames: Ints) -> Hits:
        if self.moves:
            return self._ground.cast(origins, frames)
        x, y = (origins[:, axis] * (1 / self._cell) + ORIGIN for axis in range(2))
        column, row = x.astype(np.int64), y.astype(np.int64)
        keys = row * ROW + column
        slots = keys & (SLOTS - 1)
        if len(unknown := np.flatnonzero(self._keys.take(slots) != keys)):
            self._fill(np.unique(keys.take(unknown)))
        (heights, along_x, along_y), kinds = self._planes.take(slots, 1, mode="clip"), self._kinds.take(slots)
        if len(unknown):  # two cells may have asked for one slot
            kinds *= self._keys.take(slots) == keys
        heights += along_x * (x - column) + along_y * (y - row)
        normals = np.empty((3, len(origins)), np.float32)
        normals[0], normals[1], normals[2] = along_x, along_y, -self._cell
        normals *= -np.sign(kinds) / np.sqrt(np.einsum("ir,ir->r", normals, normals))
        normals, is_under = normals.T, origins[:, 2] < heights
        if len(rays := np.flatnonzero(is_under & (np.abs(kinds) == UNSOUNDED))):
            self._sound(np.unique(slots[rays]))
            kinds[rays] = self._kinds.take(slots[rays])
        heights[is_under] = np.nan
        if len(rays := np.flatnonzero(np.abs(kinds) <= is_under)):
            heights[rays], normals[rays], _ = self._ground.cast(origins[rays], frames[rays])
        return Hits(heights, normals, np.zeros(len(origins), int))

    def _fill(self, keys: Ints) -> None:
        nodes, of_cell = np.unique(keys[:, None] + CORNERS, return_inverse=True)
        rows, columns = np.divmod(np.concatenate([keys, nodes]), ROW)
        origins, count = np.column_stack([columns, rows, np.full(len(rows), np.inf)]) - ORIGIN, len(keys)
        origins[:count] += 0.5
        origins *= self._cell
        hits = self._ground.cast(origins, np.zeros(len(origins), int))
        centre, corners = hits.heights[:count], hits.heights[count:][of_cell.reshape(-1, 4)]
        along_x, along_y, twist = (corners @ np.array([[-1, 1, -1, 1], [-1, -1, 1, 1], [1, -1, -1, 1]]).T / 2).T
        # A step through the middle of a cell fits a plane too, but not the one that its faces have.
        rise = (
            -hits.normals[:count, :2]
            * self._cell
            / np.copysign(np.abs(hits.normals[:count, 2:]) + 1e-9, hits.normals[:count, 2:])
        )
        misfit = np.abs([twist / 2, corners.mean(1) - centre, (along_x - rise[:, 0]) / 2, (along_y - rise[:, 1]) / 2])
        kinds = np.where(misfit.max(0) < self._flatness, UNSOUNDED, UNEVEN)
        kinds[hits.normals[:count, 2] < 0] *= -1
        planes = np.nan_to_num([centre - (along_x + along_y) / 2, along_x, along_y])
        slots, kept = np.unique(keys & (SLOTS - 1), return_index=True)
        self._keys[slots], self._kinds[slots], self._planes[:, slots] = keys[kept], kinds[kept], planes[:, kept]

    def _sound(self, slots: Ints) -> None:
        (rows, columns), depths = np.divmod(self._keys[slots], ROW), [1.0, 0.5, 0.5] @ self._planes[:, slots]
        origins = np.column_stack(
            [(np.column_stack([columns, rows]) + 0.5 - ORIGIN) * self._cell, depths - self._flatness]
        )
        is_only = np.isnan(self._ground.cast(origins, 0 * slots).heights)
        self._kinds[slots] = np.sign(self._kinds[slots]) * np.where(is_only, ONLY_SURFACE, OVER_MORE)
