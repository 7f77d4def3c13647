"""Terms on points that each ride on one node: held at a place, turned a certain way, or kept in front of a plane."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import quaternions
from ..arrays import Bools, Floats, Ints, dot, transform
from .mechanism import ROWS, State
from .posture import TIME_UNIT
from .residuals import FrameRows, PathRows, Residuals


@dataclass(frozen=True, eq=False)
class Held:
    """Σ huber(e / σ) + (Δe / σ_slip)², in lengths: e is a point's way from its target along each of three axes."""

    nodes: Ints  # (points,)
    places: Floats  # (frames, points, 3), in the guide
    targets: Floats
    axes: Floats  # (frames, points, 3, 3), as rows
    weights: Floats  # (frames, points, 3): one over σ
    grips: Floats  # the same for σ_slip, to the next frame
    outlier: float

    def linearize(self, state: State) -> list[Residuals]:
        points, count = transform(state.motions_of(self.nodes), state.on(self.places)), len(state)
        axes, weights = state.on(self.axes), state.on(self.weights).reshape(count, -1)
        errors = dot(axes, (points - state.on(self.targets))[:, :, None]).reshape(count, -1)
        shares = state.mechanism.moved_by[self.nodes].repeat(3, 0)
        rows = state.rows(points.repeat(3, 1), axes.reshape(count, -1, 3), shares)
        grips = state.over_steps(self.grips).min(1).reshape(count - 1, errors.shape[1]) * TIME_UNIT / state.seconds
        return [
            FrameRows(errors * weights, rows * weights[..., None].astype(ROWS), self.outlier),
            PathRows(errors, rows, tension=grips**2),
        ]


@dataclass(frozen=True, eq=False)
class Turned:
    """Σ |a node's turn from the guide, less the wanted one|² / σ², in radians."""

    nodes: Ints
    wanted: Floats  # (frames, nodes, 4)
    weights: Floats  # (frames, nodes): one over σ

    def linearize(self, state: State) -> list[Residuals]:
        turns = quaternions.multiply(state.turns_of(self.nodes), quaternions.inverse(state.on(self.wanted)))
        weights = state.on(self.weights)[..., None]
        rows = state.twists[:, None, :3] * state.mechanism.moved_by[self.nodes, None] * weights[..., None].astype(ROWS)
        residuals = (quaternions.to_vector(turns) * weights).reshape(len(state), -1)
        return [FrameRows(residuals, rows.reshape(*residuals.shape, -1))]


class Planes(NamedTuple):
    """A row for each point and frame."""

    frames: Ints
    nodes: Ints
    places: Floats  # in the guide
    normals: Floats
    levels: Floats  # of the plane, along its normal

    @classmethod
    def joined(cls, parts: Iterable["Planes"]) -> "Planes":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def only(self, rows: Ints | Bools) -> "Planes":
        return Planes._make(each[rows] for each in self)


@dataclass(frozen=True, eq=False)
class InFront:
    """Σ huber(min(n · x - level, 0) / σ), in lengths. A point just in front has a row too, against overshooting."""

    planes: Planes  # sorted by frame
    sigma: float
    outlier: float

    def linearize(self, state: State) -> list[Residuals]:
        own = np.flatnonzero(np.isin(self.planes.frames, state.frames))
        frames, nodes, places, normals, levels = self.planes.only(own)
        at = np.searchsorted(state.frames, frames)
        points = transform(state.motions[at, nodes], places)
        distances = dot(points, normals) - levels
        slots = np.arange(len(at)) - np.searchsorted(at, at)

        def packed(values: Floats) -> Floats:
            found = np.zeros((len(state), slots.max(initial=0) + 1, *values.shape[1:]), values.dtype)
            found[at, slots] = values
            return found

        directions = normals / (self.sigma + 4 * np.maximum(distances, 0.0))[:, None]
        rows = state.rows(packed(points), packed(directions), packed(state.mechanism.moved_by[nodes]))
        return [FrameRows(packed(np.minimum(distances, 0.0) / self.sigma), rows, self.outlier)]
