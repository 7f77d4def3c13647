"""Terms between patches of skin and a surface. `d` is a point's distance from it, along its normal."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import UP, Bools, Floats, Ints, across, cross, dot, norm, transform, unit
from ..geometry.surface import Proximity, Surface, carrying
from .mechanism import ROWS, Mechanism, State
from .posture import TIME_UNIT
from .residuals import FrameRows, Residuals, StepRows

TIE = 6.0  # σ within which points share a row. The corners of a flat sole would else take turns, by rounding alone
CORNERS = 4  # points of a patch that are kept out at once, which is enough to lay a face flat


class Placed(NamedTuple):
    """The patches that are near to the surface, each on one frame: a row for each such pair."""

    frames: Ints  # among the state's
    patches: Ints
    points: Floats  # (pairs, points, 3)
    near: Proximity
    bearing: Floats  # (pairs, points): the distances of the points that it can rest on, and infinite for the others
    everywhere: Floats  # (frames, patches, points, 3)


@dataclass(frozen=True, eq=False)
class Patches:
    """Skinned points, and how they lie against a surface. A patch that has fewer than the others repeats one."""

    bones: Ints
    table: Floats  # (patches, points, bones, 4): a point is the sum over the bones of each one's matrix times its row
    rest: Floats  # (frames, bones, 4, 4): those matrices in the guide
    shares: Floats  # (patches, points, unknowns): how much of each point an unknown moves
    surface: Surface
    locate: Callable[[Floats, Ints], Placed]  # for the points of some frames

    @classmethod
    def of(
        cls,
        mechanism: Mechanism,
        bones: Ints,
        table: Floats,
        surface: Surface,
        locate: Callable[[Floats, Ints], Placed],
    ) -> "Patches":
        shares = (table[..., 3] @ mechanism.moved_by[mechanism.node_of[bones]]).astype(ROWS)
        return cls(bones, table, np.ascontiguousarray(mechanism.world[:, bones]), shares, surface, locate)

    def placed(self, state: State) -> Placed:
        matrices = state.motions[:, state.mechanism.node_of[self.bones], :3] @ state.on(self.rest)
        rows = np.swapaxes(matrices, 1, 2).reshape(3 * len(state), -1)
        flat = rows @ self.table.reshape(-1, rows.shape[1]).T
        return self.locate(np.moveaxis(flat.reshape(len(state), 3, *self.table.shape[:2]), 1, -1), state.frames)

    def moved_by(self, patches: Ints, blends: Floats) -> Floats:
        """The `shares` of points that are `blends` `(pairs, count, points)` of those of their `patches`."""
        found = np.empty((*blends.shape[:2], self.shares.shape[2]), ROWS)
        for patch in np.unique(patches):
            own = np.flatnonzero(patches == patch)
            rows = blends[own].reshape(-1, blends.shape[2]).astype(ROWS)
            found[own] = (rows @ self.shares[patch]).reshape(len(own), *found.shape[1:])
        return found

    def pushed(
        self, state: State, pairs: Ints, blends: Floats, residuals: Floats, directions: Floats
    ) -> tuple[Floats, Floats, Ints]:
        """Rows for `blends` of the points of some pairs, packed by frame; and the patch in each place."""
        placed = state.shared(self.placed)
        frames, patches = placed.frames[pairs], placed.patches[pairs]
        places = np.arange(len(frames)) - np.searchsorted(frames, frames)
        owners = np.full((len(state), places.max(initial=0) + 1), -1)
        owners[frames, places] = np.arange(len(frames))

        def packed(values: Floats) -> Floats:
            padded = np.concatenate([values, np.zeros((1, *values.shape[1:]), values.dtype)])
            return padded.take(owners, 0).reshape(len(state), -1, *values.shape[2:])

        spots, shares = blends @ placed.points[pairs], self.moved_by(patches, blends)
        return (
            packed(residuals),
            state.rows(packed(spots), packed(directions), packed(shares)),
            np.append(patches, 0)[owners],
        )


@dataclass(frozen=True, eq=False)
class NoPenetration:
    """Σ (min(d + give, 0) / σ)², in lengths, for the deepest point in each quarter of a patch.

    A point that is just outside has a row and no residual, which holds it back from overshooting into the surface.
    """

    patches: Patches
    give: Floats  # (frames, patches): how far each may be inside
    sigmas: Floats  # (patches,)
    slides_off: Bools  # (patches,): whether it may leave a smooth slope sideways, or only upward
    reach: float  # further out, a point is not held back

    def linearize(self, state: State) -> list[Residuals]:
        placed = state.shared(self.patches.placed)
        give = state.on(self.give)[placed.frames, placed.patches]
        pairs = np.flatnonzero(placed.near.distances.min(1, initial=np.inf) + give < self.reach)
        points, distances = placed.points[pairs], placed.near.distances[pairs]
        spots = points[..., 0] + 1j * points[..., 1]
        spots -= spots.mean(1, keepdims=True)
        # The first point is in the middle of a quarter, wherever the body heads.
        spots *= spots[:, :1].conj() * (1 + 1j)
        quarters = (spots.real > 0) + 2 * (spots.imag > 0)
        within = np.where(quarters[:, None] == np.arange(CORNERS)[:, None], distances[:, None], np.inf)
        chosen = within.argmin(2)
        depths = np.take_along_axis(within, chosen[..., None], 2)[..., 0] + give[pairs, None]
        sigmas = self.sigmas[placed.patches[pairs], None]
        blends = _least(within, sigmas[..., None])
        directions = _ways(placed, pairs, chosen, self.slides_off) / (sigmas + np.maximum(depths, 0.0))[..., None]
        return [FrameRows(*self.patches.pushed(state, pairs, blends, np.minimum(depths, 0.0) / sigmas, directions)[:2])]


@dataclass(frozen=True, eq=False)
class Touch:
    """Σ huber(firmness (d - clearance) / σ), in lengths, for a patch's nearest point: it rests on the surface."""

    patches: Patches
    firmness: Floats  # (frames, patches)
    clearance: Floats
    pulls: (
        Bools  # or else it may be further off. Nothing is pulled to a distance across an edge that it does not rest on
    )
    rests: Bools
    sigmas: Floats  # (patches,)
    outliers: Floats
    slides_off: Bools
    reach: float  # from further off, it is not pulled at all

    def linearize(self, state: State) -> list[Residuals]:
        placed = state.shared(self.patches.placed)
        at = state.frames[placed.frames], placed.patches
        chosen = placed.bearing.argmin(1)
        off = placed.bearing[np.arange(len(chosen)), chosen] - self.clearance[at]
        pulls = self.rests[at] | (self.pulls[at] & ~placed.near.on_edge)
        pairs = np.flatnonzero((self.firmness[at] > 0) & (off < pulls * self.reach))
        weights, chosen = (self.firmness[at] / self.sigmas[placed.patches])[pairs, None], chosen[pairs, None]
        directions = _ways(placed, pairs, chosen, self.slides_off) * weights[..., None]
        blends = _least(placed.bearing[pairs, None], self.sigmas[placed.patches[pairs], None, None])
        residuals, rows, patches = self.patches.pushed(state, pairs, blends, off[pairs, None] * weights, directions)
        return [FrameRows(residuals, rows, self.outliers[patches])]


@dataclass(frozen=True, eq=False)
class NoSlip:
    """Σ huber(hold |step along the surface| / σ), in lengths, for the point of a patch that bears it and moves least.

    The others may roll and pivot about that one. It goes with the surface, and with a treadmill's `belt`.
    """

    patches: Patches
    holds: Floats  # (frames, patches): how firmly, to the next frame
    belt: Floats  # (frames, 3): its step to the next frame
    sigmas: Floats  # (patches,)
    outliers: Floats
    bearing: Floats  # (patches,): points this near to the nearest may bear the weight
    joined: list[tuple[int, int]]  # patches that meet at a joint
    spot: float  # two of those that bear this near to each other are one contact

    def linearize(self, state: State) -> list[Residuals]:
        placed, holds = state.shared(self.patches.placed), state.over_steps(self.holds).min(1)
        pair_of = np.full(placed.everywhere.shape[:2], -1)
        pair_of[placed.frames, placed.patches] = np.arange(len(placed.frames))
        frames, patches = np.nonzero((holds > 0) & (pair_of[:-1] >= 0) & (pair_of[1:] >= 0))
        if not len(frames):
            return []
        first, second = pair_of[frames, patches], pair_of[frames + 1, patches]
        start, surface = placed.points[first], self.patches.surface
        if surface.moves:
            onward = carrying(surface, placed.near.pieces[first], state.frames[frames], state.frames[frames + 1])
            start = transform(onward[:, None], start)
        steps = placed.points[second] - start - state.over_steps(self.belt).sum(1)[frames, None]
        bears = placed.bearing <= placed.bearing.min(1, keepdims=True) + self.bearing[placed.patches, None]
        normals = placed.near.normals[first, placed.bearing[first].argmin(1)]
        normals[normals[:, 2] > 0.5] = UP  # on a slope that bears weight, a part settles as gravity has it
        steps = across(steps, normals[:, None])
        sigmas = self.sigmas * state.seconds / TIME_UNIT
        lengths = np.where(bears[first] | bears[second], norm(steps), np.inf)
        blends = _least(lengths, 0.75 * sigmas[patches, None])[:, None]  # more narrowly, since slips add up

        def packed(values: Floats, empty: float = 0.0) -> Floats:
            found = np.full((*holds.shape, *values.shape[1:]), empty, values.dtype)
            found[frames, patches] = values
            return found

        steps, spots = (blends @ steps)[:, 0], packed((blends @ placed.points[first])[:, 0])
        speeds = packed(norm(steps), np.inf)
        weights = holds / sigmas * np.isfinite(speeds) * ~self._pivoting(spots, speeds)
        used, weights = np.flatnonzero(weights.any(0)), weights[frames, patches]
        aside = unit(cross(np.eye(3)[np.abs(normals).argmin(1)], normals))
        tangents = np.stack([aside, cross(normals, aside)], 1) * weights[:, None, None]

        def both(values: Floats) -> Floats:
            return packed(values)[:, used].repeat(2, 1)

        directions, shares = (
            packed(tangents)[:, used].reshape(len(holds), -1, 3),
            both(self.patches.moved_by(patches, blends)[:, 0]),
        )
        before = state.rows(spots[:, used].repeat(2, 1), -directions, shares, slice(-1))
        after = state.rows(both((blends @ placed.points[second])[:, 0]), directions, shares, slice(1, None))
        residuals = packed(dot(tangents, steps[:, None]))[:, used].reshape(len(holds), -1)
        return [StepRows(residuals, before, after, both(norm(steps) * weights), self.outliers[used].repeat(2))]

    def _pivoting(self, spots: Floats, speeds: Floats) -> Bools:
        """Which patches turn about a joint on the surface, as a thigh does over a kneeling shin, which holds."""
        found = np.zeros(speeds.shape, bool)
        for one, other in self.joined:
            is_one = norm(spots[:, one] - spots[:, other]) < self.spot
            found[:, one] |= is_one & (speeds[:, other] < speeds[:, one] / 2)
            found[:, other] |= is_one & (speeds[:, one] < speeds[:, other] / 2)
        return found


def _least(values: Floats, sigmas: Floats) -> Floats:
    """Shares along the last axis, for the least of the `values` and those that nearly tie with it."""
    least = np.minimum(values.min(-1, keepdims=True), np.finfo(ROWS).max)
    shares = np.maximum(least + TIE * sigmas - values, 0.0)
    return np.asarray(shares / np.maximum(shares.sum(-1, keepdims=True), np.finfo(ROWS).tiny))


def _ways(placed: Placed, pairs: Ints, points: Ints, slides_off: Bools) -> Floats:
    """The directions in which points are moved. A body on many supports would wander to where it fits best."""
    leans = placed.near.on_edge[pairs] | slides_off[placed.patches[pairs]]
    return np.asarray(placed.near.normals[pairs[:, None], points] * np.where(leans[:, None, None], 1.0, UP))
