"""Terms between the parts of one body. `d` is a probe's distance from another part's skin, negative inside."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..arrays import UP, Floats, Ints, transform
from ..body.volume import PosedVolume
from ..motion.mechanism import State
from ..motion.residuals import FrameRows, Residuals

DEEPEST = 6  # probes of a limb that count on a frame
YIELDING = 3.0  # σ, past which a pull grows no stronger, so that it never drags a limb into the body


class Nearest(NamedTuple):
    """For each frame and probe, the part whose skin is nearest."""

    points: Floats
    distances: Floats  # infinite where none is near
    normals: Floats
    parts: Ints


@dataclass(frozen=True, eq=False)
class Outside:
    """Σ (min(d + allowed, 0) / σ)², in lengths, for the deepest probes of each limb.

    A probe that is within σ outside has a row and no residual, which holds it back from overshooting into the part.
    """

    posed: PosedVolume
    limbs: list[Ints]  # the probes of each
    sigma: float

    def linearize(self, state: State) -> list[Residuals]:
        volume, rows, found = self.posed.volume, np.arange(len(state)), self._nearest(state)
        owners = volume.owners[np.concatenate(self.limbs)]
        deepest = np.concatenate(
            [each[np.argsort(found.distances[:, each])[:, :DEEPEST]] for each in self._columns], axis=1
        )
        points, distances, normals, others = (each[rows[:, None], deepest] for each in found)
        weights = np.clip(1 - distances / self.sigma, 0.0, 1.0) / self.sigma
        shares = _shares(state, volume.carriers[owners[deepest]], volume.carriers[others])
        return [
            FrameRows(np.minimum(distances, 0.0) / self.sigma, state.rows(points, normals * weights[..., None], shares))
        ]

    def depths(self, state: State) -> Floats:
        """`(frames, limbs)`"""
        distances = self._nearest(state).distances
        return -np.column_stack([distances[:, each].min(1, initial=0.0) for each in self._columns])

    @property
    def _columns(self) -> list[Ints]:
        """Each limb's, among all their probes."""
        ends = np.cumsum([len(each) for each in self.limbs])
        return np.split(np.arange(ends[-1]), ends[:-1])

    def _nearest(self, state: State) -> Nearest:
        volume, probes = self.posed.volume, np.concatenate(self.limbs)
        return _nearest(
            self.posed, state, np.arange(len(state)), probes, volume.allowed[volume.owners[probes]], self.sigma
        )


@dataclass(frozen=True, eq=False)
class AboveFloor:
    """Σ (min(height - floor, 0) / σ)², in lengths, for the lowest probes of a limb."""

    posed: PosedVolume
    probes: Ints
    floor: Floats  # (frames,)
    sigma: float

    def linearize(self, state: State) -> list[Residuals]:
        volume, rows = self.posed.volume, np.arange(len(state))
        points = _points(self.posed, state, rows, self.probes)
        lowest = np.argsort(points[..., 2])[:, :DEEPEST]
        points, nodes = (
            points[rows[:, None], lowest],
            state.mechanism.node_of[volume.carriers[volume.owners[self.probes]]],
        )
        heights = points[..., 2] - state.on(self.floor)[:, None]
        directions = (heights < 0)[..., None] * UP / self.sigma
        return [
            FrameRows(
                np.minimum(heights, 0.0) / self.sigma,
                state.rows(points, directions, state.mechanism.moved_by[nodes[lowest]]),
            )
        ]


@dataclass(frozen=True, eq=False)
class OnSkin:
    """Σ huber(max(d - gap, 0) / σ), in lengths, for that probe of a hand which is nearest to any of some parts."""

    posed: PosedVolume
    probes: Ints
    parts: list[int]
    weights: Floats  # (frames,): one over σ
    gaps: Floats  # (frames,)
    reach: float  # from further off, it is not pulled

    def linearize(self, state: State) -> list[Residuals]:
        volume, weights = self.posed.volume, state.on(self.weights)[:, None]
        rows, allowed = np.flatnonzero(weights), np.full((len(self.probes), len(volume.parts)), np.inf)
        allowed[:, self.parts] = 0.0
        found = _nearest(self.posed, state, rows, self.probes, allowed, self.reach)
        closest, whole = found.distances.argmin(1), list[Any]()
        for each in found:
            whole.append(np.zeros((len(state), 1, *each.shape[2:]), each.dtype))
            whole[-1][rows, 0] = each[np.arange(len(rows)), closest]
        point, distance, normal, part = whole
        misses = np.maximum(np.minimum(distance, self.reach) - state.on(self.gaps)[:, None], 0.0)
        directions = normal * (weights * (misses > 0) * (distance < self.reach))[..., None]
        shares = _shares(state, volume.carriers[volume.owners[self.probes[0]]], volume.carriers[part])
        return [FrameRows(misses * weights, state.rows(point, directions, shares), YIELDING)]


@dataclass(frozen=True, eq=False)
class Attached:
    """Σ huber((point - goal) / σ), in lengths and by axis, where each of the two moves with its bone."""

    point: Floats  # (frames, 3), in the guide
    bone: int
    goal: Floats
    other: int
    weights: Floats  # (frames,): one over σ

    def linearize(self, state: State) -> list[Residuals]:
        motions = state.motions_of(state.mechanism.node_of[[self.bone, self.other]])
        point, goal = transform(motions[:, 0], state.on(self.point)), transform(motions[:, 1], state.on(self.goal))
        # Along the other bone's axes, so that only the motion of one against the other counts.
        directions = np.swapaxes(motions[:, 1, :3, :3], 1, 2) * state.on(self.weights)[:, None, None]
        rows = state.rows(np.repeat(point[:, None], 3, axis=1), directions, _shares(state, self.bone, self.other))
        return [FrameRows((directions @ (point - goal)[..., None])[..., 0], rows, YIELDING)]


def _motions(state: State) -> Floats:
    """Each whole in memory, for products with many points."""
    return np.ascontiguousarray(state.motions)


def _shares(state: State, bones: Ints | int, others: Ints | int) -> Floats:
    """How much each unknown moves a point of `bones` against `others`."""
    mechanism = state.mechanism
    return np.asarray(mechanism.moved_by[mechanism.node_of[bones]] - mechanism.moved_by[mechanism.node_of[others]])


def _points(posed: PosedVolume, state: State, rows: Ints, probes: Ints) -> Floats:
    """`(rows, probes, 3)`: each where its part's bone takes it."""
    found, motions = np.swapaxes(posed.probes, 1, 2).take(probes, 2)[state.frames[rows]], state.shared(_motions)[rows]
    nodes = state.mechanism.node_of[posed.volume.carriers[posed.volume.owners[probes]]]
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(nodes)) + 1, len(nodes)]):
        motion = motions[:, nodes[start], :3]
        found[..., start:stop] = motion[..., :3] @ found[..., start:stop] + motion[..., 3:]
    return np.swapaxes(found, 1, 2)


def _nearest(posed: PosedVolume, state: State, rows: Ints, probes: Ints, allowed: Floats, within: float) -> Nearest:
    """On some `rows` of a state. `allowed` `(probes, parts)` adds to the distances, and infinite to ignore a part."""
    volume, frames = posed.volume, state.frames[rows]
    nodes = state.mechanism.node_of[volume.carriers]
    points, motions = _points(posed, state, rows, probes), state.shared(_motions)[rows]
    found = Nearest(points, np.full(points.shape[:2], np.inf), np.zeros(points.shape), np.zeros(points.shape[:2], int))
    for part in np.flatnonzero(np.isfinite(allowed).any(0)).tolist():
        chosen = np.flatnonzero(np.isfinite(allowed[:, part]))
        gaps = posed.gaps(points, chosen, part, within, frames, motions[:, nodes[part]])
        columns = gaps.points
        distances = gaps.distances + allowed[columns, part]
        is_nearer = distances < found.distances[gaps.frames, columns]
        at = gaps.frames[is_nearer], columns[is_nearer]
        found.distances[at], found.normals[at], found.parts[at] = distances[is_nearer], gaps.normals[is_nearer], part
    return found
