"""A tree of links, its forward kinematics, and how each coordinate moves it. Full Body and contacts both solve one."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Floats, Ints
from .chain import coordinates, lanes
from .chain.coordinates import Limits


@dataclass(frozen=True, eq=False)
class Link:
    """Its joint slides in its frame at zero, and then turns. Arrays end in a frame axis, which may have length one."""

    parent: int  # -1 for the world
    rotation: Floats  # (3, 3): its frame at zero, in its parent's
    position: Floats  # (3,)
    gain: Floats  # the length of a slide of one
    slides: list[tuple[int, Floats]] = field(default_factory=list)  # each a coordinate and its axis
    turns: list[tuple[int, Floats]] = field(default_factory=list)  # each about its axis as those before leave it
    ball: int | None = None  # the first of three coordinates of swing and twist, in place of `turns`
    cone: Limits | None = None  # the ball's limits, where they are an ellipse
    radii: Floats | None = None  # (3,): it glides on this ellipsoid, below the Z axis that its first two turns give

    def only(self, frames: Ints) -> Self:
        return replace(
            self,
            rotation=some(self.rotation, frames),
            position=some(self.position, frames),
            gain=some(self.gain, frames),
        )


class Kinematics(NamedTuple):
    """A point x on a link moves by `drifts + cross(spins, x)` for each coordinate above it."""

    rotations: Floats  # (3, 3, links, frames)
    positions: Floats  # (3, links, frames)
    spins: Floats  # (3, coordinates, frames)
    drifts: Floats


def some(values: Floats, frames: Ints) -> Floats:
    return values if values.shape[-1] == 1 else values.take(frames, axis=-1)


def place(links: list[Link], values: Floats) -> Kinematics:
    frames = values.shape[-1]
    (rotations, zeros), positions = np.empty((2, 3, 3, len(links), frames)), np.empty((3, len(links), frames))
    (spins, drifts), owners = np.zeros((2, 3, *values.shape)), np.zeros(len(values), int)
    balls = [index for index, link in enumerate(links) if link.ball is not None]
    triples = np.array([links[index].ball for index in balls], int) + np.arange(3)[:, None]
    swings = iter(np.moveaxis(coordinates.rotation(values[triples]), 2, 0) if balls else ())
    for index, link in enumerate(links):
        frame, position = link.rotation, link.position
        if link.parent >= 0:
            frame = lanes.compose(rotations[:, :, link.parent], frame)
            position = positions[:, link.parent] + lanes.apply(rotations[:, :, link.parent], position)
        for coordinate, axis in link.slides:
            drifts[:, coordinate] = axis @ frame * link.gain
            position = position + drifts[:, coordinate] * values[coordinate]
        zeros[:, :, index] = zero = frame
        for number, (coordinate, axis) in enumerate(link.turns):
            spins[:, coordinate], owners[coordinate], angle = axis @ frame, index, values[coordinate]
            turn = _rodrigues(*axis) @ np.array([np.ones(frames), np.sin(angle), np.cos(angle)])
            frame = lanes.compose(frame, turn.reshape(3, 3, -1))
            if link.radii is not None and number == 1:
                stretch, normal = link.radii[:, None] * link.gain, frame[:, 2]
                position = position + lanes.apply(zero, stretch * (lanes.unapply(zero, normal) - np.eye(3)[:, 2:]))
                for each, _ in link.turns[:2]:
                    drifts[:, each] = lanes.apply(
                        zero, stretch * lanes.unapply(zero, lanes.cross(spins[:, each], normal))
                    )
        rotations[:, :, index] = frame if link.ball is None else lanes.compose(zero, next(swings))
        positions[:, index] = position
    if balls:
        spins[:, triples] = coordinates.axes(values[triples], zeros.take(balls, 2), rotations.take(balls, 2))
        owners[triples] = balls
    return Kinematics(rotations, positions, spins, drifts - lanes.cross(spins, positions.take(owners, 1)))


@lru_cache(maxsize=1024)
def _rodrigues(*axis: float) -> Floats:
    """The three matrices that one, the sine and the cosine mix into a turn about an axis."""
    cross = np.cross(np.eye(3), axis)
    return np.stack([np.eye(3) + cross @ cross, cross, -cross @ cross], axis=-1).reshape(9, 3)


def moved_by(links: list[Link], count: int) -> Floats:
    """`(links, coordinates)`: one where a coordinate moves a link."""
    moves = np.zeros((len(links), count))
    for index, link in enumerate(links):
        moves[index] = moves[link.parent] if link.parent >= 0 else 0.0
        ball = [] if link.ball is None else list(range(link.ball, link.ball + 3))
        moves[index, [coordinate for coordinate, _ in (*link.slides, *link.turns)] + ball] = 1.0
    return moves
