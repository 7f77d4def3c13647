"""What feet stand on: batched downward casts in, hits out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from .arrays import Floats, Ints, unit


class Hits(NamedTuple):
    heights: Floats  # (rays,), NaN where nothing was hit
    normals: Floats  # (rays, 3), as the faces have them, so an underside points down
    parts: Ints  # (rays,), which rigid part was hit


class Ground(Protocol):
    """Surfaces in world space, made of rigid parts that may move."""

    @property
    def moves(self) -> bool:
        """Whether any part moves."""

    def cast(self, origins: Floats, frames: Ints) -> Hits:
        """The first surface straight below each origin, on the frame with that index.

        An origin of infinite height finds the topmost surface.
        """

    def motion(self, part: int) -> Floats | None:
        """A part's `(frames, 4, 4)` world matrices, or None if it stands still."""


@dataclass(frozen=True)
class HeightField:
    """Still ground from a function of x and y, which gives NaN where there is none."""

    height: Callable[[Floats, Floats], Floats]
    moves = False

    def cast(self, origins: Floats, frames: Ints) -> Hits:
        x, y, z = origins.T
        heights = self.height(x, y)
        step = 1e-7
        slopes = [(self.height(x + step, y) - heights) / step, (self.height(x, y + step) - heights) / step]
        normals = unit(np.nan_to_num(np.stack([-slopes[0], -slopes[1], np.ones_like(x)], axis=-1)))
        return Hits(np.where(heights <= z, heights, np.nan), normals, np.zeros(len(x), int))

    def motion(self, part: int) -> None:
        return None


def level(height: float) -> HeightField:
    return HeightField(lambda x, _: np.full_like(x, height))
