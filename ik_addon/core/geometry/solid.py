"""The objects of a set, which are solid from every side.

Real meshes are open, thin and have flipped faces, so no question here trusts a normal's sign or asks for a volume.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from ..arrays import Bools, Floats, Ints, applied, dot, inverted, norm, transform, unit
from ..ground import Ground

CORNERS = np.array(list(product((0, 1), repeat=3)))
AROUND = np.concatenate([np.eye(3), -np.eye(3), unit(CORNERS - 0.5)])
PAST = 1e-3  # of a segment: how far beyond a face the search for the next starts, so that doubled faces count once
MOST_FACES = 6  # that are sought along one segment


class Piece(NamedTuple):
    vertices: Floats
    triangles: Ints
    matrix: Floats


@dataclass(frozen=True, eq=False)
class Prop:
    """One object, with its instances."""

    name: str
    pieces: Sequence[Piece]  # in its own space
    matrices: Floats  # (frames, 4, 4) in the world; a single one if it stands still
    is_touched: bool = False  # the body is meant to sit on it, lean on it or hold it

    @property
    def is_flesh(self) -> bool:
        """Whether it is another character."""
        return False

    @property
    def moves(self) -> bool:
        return len(self.matrices) > 1

    @cached_property
    def corners(self) -> Floats:
        """`(frames, 8, 3)` of a box around it, in the world."""
        own = {id(each.vertices): each.vertices for each in self.pieces}
        boxes = {key: _box(vertices) for key, vertices in own.items()}
        box = _box(np.concatenate([transform(each.matrix, boxes[id(each.vertices)]) for each in self.pieces]))
        return transform(self.matrices[:, None], box)

    def arrays(self) -> list[Floats | Ints]:
        """All that it is made of."""
        return [self.matrices, *(array for piece in self.pieces for array in piece)]


class Triangles(Protocol):
    """Triangles, ready for many queries."""

    def crossing(self, starts: Floats, steps: Floats) -> tuple[Floats, Floats]:
        """The share of each step at which it first meets a face, or NaN, and that face's normal."""

    def nearest(self, points: Floats, within: float) -> Floats:
        """The nearest spot to each point, or NaN."""


@runtime_checkable
class Furnished(Protocol):
    """A `Ground` that knows its objects."""

    props: Sequence[Prop]

    def only(self, names: Collection[str]) -> Ground:
        """The ground of just these objects."""

    def tree(self, corners: Floats) -> Triangles:
        """Of triangles `(count, 3, 3)`."""


@dataclass(frozen=True, eq=False)
class Solid(ABC):
    """Points are in the world, each on the frame with that index."""

    prop: Prop
    box: Floats  # (2, 3) around its faces, in its own space
    places: Floats  # (frames or 1, 4, 4): from that space, which has the world's scale on the first frame

    @staticmethod
    def of(prop: Prop, corners: Floats, ground: Furnished) -> "Solid":
        """`corners` `(count, 3, 3)` are those of its triangles that count, in the world on the first frame."""
        (left, _, right), first = np.linalg.svd(prop.matrices[0, :3, :3]), np.eye(4)
        first[:3, :3], first[:3, 3] = left @ right, corners[0, 0]
        own = (corners - first[:3, 3]) @ first[:3, :3]
        places = prop.matrices @ np.linalg.pinv(prop.matrices[0]) @ first if prop.moves else first[None]
        return _Rigid(prop, np.array([own.min((0, 1)), own.max((0, 1))]), places, ground.tree(own))

    @cached_property
    def _inverses(self) -> Floats:
        return np.linalg.pinv(self.places) if self.prop.moves else inverted(self.places)

    @property
    def girth(self) -> float:
        """No point in it is further from the faces around it."""
        return float(norm(self.box[1] - self.box[0]))

    def at(self, frames: Ints) -> Floats:
        return self.places[frames * self.prop.moves]

    def local(self, points: Floats, frames: Ints) -> Floats:
        """`frames` broadcast against `points[..., 0]`."""
        if self.prop.moves:
            return transform(self._inverses[frames], points)
        return np.asarray((points - self.places[0, :3, 3]) @ self.places[0, :3, :3])

    @abstractmethod
    def beyond_box(self, points: Floats, frames: Ints) -> Floats:
        """No face is nearer than this."""

    @abstractmethod
    def along(self, starts: Floats, ends: Floats, frames: Ints) -> tuple[Floats, Floats]:
        """The share of each segment at which it first meets a face, or NaN; and the normal on the start's side."""

    def crossings(self, starts: Floats, ends: Floats, frames: Ints) -> Floats:
        """`(segments, MOST_FACES)`: the shares of all faces along each, in order, and then NaN."""
        found = np.full((len(starts), MOST_FACES), np.nan)
        rows, gone = np.arange(len(starts)), np.zeros(len(starts))
        for column in found.T:
            shares = self.along(starts[rows] + gone[:, None] * (ends - starts)[rows], ends[rows], frames[rows])[0]
            column[rows] = gone = gone + shares * (1 - gone)
            rows, gone = rows[gone < 1 - PAST], gone[gone < 1 - PAST] + PAST
            if not len(rows):
                break
        return found

    @abstractmethod
    def closest(self, points: Floats, frames: Ints, within: float) -> Floats:
        """The nearest spot on it to each point, or NaN if there is none `within` that distance."""

    def encloses(self, points: Floats, frames: Ints) -> Bools:
        """Whether it lies on nearly all sides of each point: a wall may lack its top and bottom."""
        steps = np.swapaxes(self.at(frames)[:, :3, :3] @ AROUND.T, 1, 2) * self.girth
        count, ends = len(AROUND), (points[:, None] + steps).reshape(-1, 3)
        shares = self.along(points.repeat(count, 0), ends, frames.repeat(count))[0]
        return np.asarray(np.isfinite(shares).reshape(-1, count).mean(1) > 0.75)

    def exits(self, points: Floats, ways: Floats, frames: Ints, reach: float, room: float) -> Floats:
        """How far points go along their `ways` to the first face with `room` behind it; NaN if none is in `reach`."""
        faces = self.crossings(points, points + ways * reach, frames) * reach
        is_last = ~(np.diff(faces, axis=1, append=np.nan) < room)
        return np.asarray(faces[np.arange(len(faces)), is_last.argmax(1)])


@dataclass(frozen=True, eq=False)
class _Rigid(Solid):
    tree: Triangles

    def beyond_box(self, points: Floats, frames: Ints) -> Floats:
        own = self.local(points, frames)
        return norm(own - np.clip(own, *self.box))

    def along(self, starts: Floats, ends: Floats, frames: Ints) -> tuple[Floats, Floats]:
        first, last = self.local(starts, frames), self.local(ends, frames)
        shares, normals = np.full(len(first), np.nan), np.zeros(first.shape)
        slack = PAST * norm(last - first)[:, None]
        overlaps = (np.minimum(first, last) - slack < self.box[1]) & (np.maximum(first, last) + slack > self.box[0])
        if len(near := np.flatnonzero(overlaps.all(1))):
            steps = last[near] - first[near]
            shares[near], found = self.tree.crossing(first[near], steps)
            normals[near] = unit(
                applied(self.at(frames[near])[:, :3, :3], found * -np.sign(dot(found, steps))[:, None])
            )
        return shares, normals

    def closest(self, points: Floats, frames: Ints, within: float) -> Floats:
        spots = np.full(points.shape, np.nan)
        if len(near := np.flatnonzero(self.beyond_box(points, frames) < within)):
            own = self.tree.nearest(self.local(points[near], frames[near]), within)
            spots[near] = transform(self.at(frames[near]), own)
        return spots


def _box(points: Floats) -> Floats:
    low, high = np.array([(np.fmin.reduce(axis), np.fmax.reduce(axis)) for axis in points.T]).T
    return np.asarray(low + CORNERS * (high - low))
