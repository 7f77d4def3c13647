"""The questions that measuring and solving ask of anything solid."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import UP, Bools, Floats, Ints, inverted


class Proximity(NamedTuple):
    """Clusters of points against a surface. A cluster is one part of a body on one frame."""

    distances: Floats  # (clusters, points): negative inside, infinite where there is no surface
    normals: Floats  # (clusters, points, 3): the way out
    on_edge: Bools  # (clusters,): the surface under it is not one smooth sheet
    pieces: Ints  # (clusters,): the rigid piece of the surface that it is nearest to


class Surface(Protocol):
    """In world space, and made of rigid pieces that may move."""

    @property
    def moves(self) -> bool:
        """Whether any piece moves."""

    def closest(self, points: Floats, frames: Ints) -> Proximity:
        """For `points` `(clusters, points, 3)`, each cluster on the frame with that index."""

    def motion(self, piece: int) -> Floats | None:
        """A piece's `(frames, 4, 4)` world matrices, or None if it stands still."""


@dataclass(frozen=True)
class Level:
    """An endless level floor."""

    height: float
    moves = False

    def closest(self, points: Floats, frames: Ints) -> Proximity:
        none = np.zeros(len(points), int)
        return Proximity(points[..., 2] - self.height, np.broadcast_to(UP, points.shape), none > 0, none)

    def motion(self, piece: int) -> None:
        return None


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A surface on some `frames` of its scene, which are counted anew."""

    whole: Surface
    frames: Ints

    @property
    def moves(self) -> bool:
        return self.whole.moves

    def closest(self, points: Floats, frames: Ints) -> Proximity:
        return self.whole.closest(points, self.frames[frames])

    def motion(self, piece: int) -> Floats | None:
        matrices = self.whole.motion(piece)
        return None if matrices is None else matrices[self.frames]


def carrying(surface: Surface, pieces: Ints, start: Ints, end: Ints) -> Floats:
    """`(count, 4, 4)`: how each of `pieces` moves from its frame in `start` to that in `end`."""
    onward = np.tile(np.eye(4), (len(pieces), 1, 1))
    for piece in np.unique(pieces):
        if (motion := surface.motion(int(piece))) is not None:
            own = pieces == piece
            onward[own] = motion[end[own]] @ inverted(motion[start[own]])
    return onward


def bearing_moves(moves: Floats, bears: Bools) -> Floats:
    """`(..., 6, axes)`: the mean, the slowest and the four outermost of the `moves` of the points that bear."""
    own = np.moveaxis(moves, -1, 0).astype(np.float32, "C").reshape(moves.shape[-1], -1, bears.shape[-1])
    shares, (x, y) = bears.astype(np.float32, "C").reshape(own.shape[1:]), own[:2]
    others = (1 - shares) * np.float32(1e30)
    chosen = np.array(
        [each.argmin(1) for each in (others + x * x + y * y, others + x, others - x, others + y, others - y)]
    )
    found = np.empty((len(own), 6, len(x)), np.float32)
    found[:, 0] = np.einsum("irk,rk->ir", own, shares) / np.einsum("rk->r", shares)
    found[:, 1:] = own.reshape(len(own), -1).take(chosen + np.arange(len(x)) * x.shape[1], 1)
    return found.T.reshape(*bears.shape[:-1], 6, len(own))
