"""Terms on the pose and on its path. `q` are the unknowns, and `x` a marker's displacement from the guide.

Each σ of a change is for `TIME_UNIT`, and is scaled to the time between frames.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import quaternions
from ..arrays import Floats, Ints, applied, transform
from ..body import chains
from .mechanism import ROWS, State
from .residuals import FrameRows, PathRows, Residuals, Tie

TIME_UNIT = 1 / 30  # seconds
NUDGE = 1e-4  # radians, for finite differences
# A point times this gives its lever about the origin, for a push along each axis.
LEVERS = np.pad(np.cross(np.eye(3)[:, None], np.eye(3)), ((0, 0), (0, 0), (0, 3))).reshape(3, -1).astype(ROWS)


class Displaced(NamedTuple):
    places: Floats  # (frames, markers, 3), in the world
    offsets: Floats  # and from the guide
    rows: Floats  # (frames, markers, 3, unknowns)


@dataclass(frozen=True, eq=False)
class Markers:
    """Points that stand for the pose. Each rides on one node."""

    places: Floats  # (frames, markers, 3), in the guide
    nodes: Ints

    def displaced(self, state: State) -> Displaced:
        given = state.on(self.places)
        places = transform(state.motions_of(self.nodes), given)
        wrenches = (places - state.origins).astype(ROWS, "C").reshape(-1, 3) @ LEVERS + np.eye(3, 6, 3, ROWS).ravel()
        rows = wrenches.reshape(len(places), -1, 6) @ state.twists
        rows *= state.mechanism.moved_by[self.nodes].repeat(3, 0)
        return Displaced(places, places - given, rows.reshape(*places.shape, -1))


@dataclass(frozen=True, eq=False)
class NearInput:
    """Σ (q / σ)² + (Δ²q / σ_kink)², in radians or lengths: each joint turns little, and smoothly."""

    sigmas: Floats  # (frames, unknowns)
    kinks: Floats  # (unknowns,)

    def linearize(self, state: State) -> list[Residuals]:
        bending = (self.kinks * state.seconds / TIME_UNIT) ** -2.0
        return [PathRows(state.values, None, weights=state.on(self.sigmas) ** -2.0, bending=bending)]


@dataclass(frozen=True, eq=False)
class KeepShape:
    """Σ |marker - where the first node alone takes it, with its offset|² / σ², in lengths: the pose keeps its look."""

    markers: Markers
    offsets: Floats  # (frames, markers, 3)
    weights: Floats  # (frames, markers): one over σ

    def linearize(self, state: State) -> list[Residuals]:
        chosen, found = np.flatnonzero(self.weights[0]), state.shared(self.markers.displaced)
        wanted = transform(state.motions[:, :1], (state.on(self.markers.places) + state.on(self.offsets))[:, chosen])
        weights = state.on(self.weights)[:, chosen, None]
        rows = found.rows[:, chosen] * weights[..., None].astype(ROWS)
        rows[..., :6] = 0.0  # the first node only turns the residuals, which leaves their cost as it is
        return [_flat((found.places[:, chosen] - wanted) * weights, rows)]


@dataclass(frozen=True, eq=False)
class Goal:
    """Σ ((x - wanted) / σ)², in lengths and by axis: the first markers go where they are wanted."""

    markers: Markers
    wanted: Floats  # (frames, some markers, 3)
    weights: Floats  # the same: one over σ

    def linearize(self, state: State) -> list[Residuals]:
        found, count, weights = state.shared(self.markers.displaced), self.wanted.shape[1], state.on(self.weights)
        errors = found.offsets[:, :count] - state.on(self.wanted)
        return [_flat(errors * weights, found.rows[:, :count] * weights[..., None].astype(ROWS))]


@dataclass(frozen=True, eq=False)
class SmoothPaths:
    """Σ (Δx / σ_travel)² + (Δ²x / σ_kink)² + stillness (Δx + unwanted)² / σ_rest², in lengths.

    The correction adds no speed and no pop, and what should stand still does.
    """

    markers: Markers
    weights: Floats  # (markers,)
    noise: Floats  # (frames, markers, 3): what is to be taken out of each path
    stillness: Floats  # (frames, markers): how surely each stands still until the next frame
    unwanted_motion: Floats  # (frames, markers, 3): and how far the guide moves it nonetheless
    travel: float
    kink: float
    rest: float

    def linearize(self, state: State) -> list[Residuals]:
        found, count, time_scale = state.shared(self.markers.displaced), len(state), state.seconds / TIME_UNIT
        squares = self.weights.repeat(3) ** 2
        tension = (
            (self.travel**-2 + state.on(self.stillness)[:-1].repeat(3, 1) * self.rest**-2) * squares / time_scale**2
        )
        return [
            PathRows(
                (found.offsets + state.on(self.noise)).reshape(count, -1),
                found.rows.reshape(count, len(squares), -1),
                tension=tension,
                bending=squares / (self.kink**2 * time_scale**3),
                offsets=state.over_steps(self.unwanted_motion).sum(1).reshape(tension.shape),
            )
        ]


@dataclass(frozen=True, eq=False)
class LowerBound:
    """Σ (min(q - least, 0) / σ)² for one unknown."""

    unknown: int
    least: Floats  # (frames,)
    sigma: float

    def linearize(self, state: State) -> list[Residuals]:
        past = np.zeros(state.values.shape)
        past[:, self.unknown] = np.minimum(state.values[:, self.unknown] - state.on(self.least), 0.0)
        return [PathRows(past, None, weights=(past < 0) / self.sigma**2)]


@dataclass(frozen=True, eq=False)
class JointRange:
    """Σ |turn from a joint's rotation to the nearest within its limits|² / σ², in radians."""

    node: int
    sigma: float

    def linearize(self, state: State) -> list[Residuals]:
        mechanism, columns = state.mechanism, state.mechanism.columns[self.node]
        joint = mechanism.guide.skeleton.bones[mechanism.nodes[self.node].bone].joint
        turn, above = state.turn(self.node), state.motions[:, mechanism.nodes[self.node].parent, :3, :3]

        def past(nudge: Floats) -> Floats:
            turned = quaternions.multiply(quaternions.from_vector(nudge), turn)
            rotation = mechanism.rotation(self.node, turned, state.frames)
            allowed = chains.within_limits(joint, rotation)
            return quaternions.to_vector(quaternions.multiply(rotation, quaternions.inverse(allowed))) / self.sigma

        residuals, rows = past(np.zeros((len(state), 3))), np.zeros((len(state), 3, state.values.shape[1]), ROWS)
        for column in range(columns.start, columns.stop):
            nudge = NUDGE * applied(np.swapaxes(above, 1, 2), state.links.spins[:, column].T)
            rows[..., column] = (past(nudge) - past(-nudge)) / (2 * NUDGE)
        return [FrameRows(residuals, rows)]


@dataclass(frozen=True, eq=False)
class Periodic:
    """Σ ((q[first] - q[last] - apart) / σ)²: a loop's two ends get the same pose."""

    first: int
    last: int
    apart: Floats  # (unknowns,): what makes up for the guide's own seam
    sigmas: Floats

    def linearize(self, state: State) -> list[Residuals]:
        ends = np.flatnonzero(np.isin(state.frames, [self.first, self.last]))
        if len(ends) < 2:
            return []
        return [Tie(int(ends[0]), int(ends[1]), np.subtract(*state.values[ends]) - self.apart, self.sigmas)]


def _flat(residuals: Floats, rows: Floats) -> FrameRows:
    return FrameRows(residuals.reshape(len(rows), -1), rows.reshape(len(rows), -1, rows.shape[-1]))
