"""Terms between patches of skin and a surface. `d` is a point's distance from it, along its normal."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..arrays import UP, Bools, Floats, Ints, composed, cross, norm, picked, stacked, transform, unit
from ..body.parts import skinned
from ..geometry.edges import NO_CROSSINGS, Crossings
from ..geometry.surface import Proximity, Surface, carrying
from .mechanism import ROWS, Mechanism, State
from .posture import TIME_UNIT
from .residuals import FrameRows, Residuals, StepRows

TIE = 6.0  # σ within which points share a row. The corners of a flat sole would else take turns, by rounding alone
LOWER = 30.0  # σ of slip that count as much as the height at which a point ceases to bear
CORNERS = 4  # points of a patch that are kept out at once, which is enough to lay a face flat


@dataclass(frozen=True, eq=False)
class Placed:
    """The patches that are near to the surface, each on one frame: a row for each such pair, patch by patch."""

    frames: Ints  # among the state's
    patches: Ints
    points: Floats  # (pairs, points, 3)
    near: Proximity
    crossings: Crossings = NO_CROSSINGS

    @cached_property
    def bearing(self) -> Floats:
        """The distances that a patch can rest on. A point at a wall counts only if all of its patch is at one."""
        is_wall = self.near.normals[..., 2] < 0.5
        return np.where(is_wall & ~is_wall.all(1, keepdims=True), np.inf, self.near.distances)

    @cached_property
    def nearest(self) -> Ints:
        return np.asarray(self.bearing.argmin(1))

    @cached_property
    def spread(self) -> Floats:
        """The points, from each patch's first."""
        return np.subtract(self.points, self.points[:, :1], out=np.empty(self.points.shape, ROWS, "F"))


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
        return cls(bones, table, np.asfortranarray(mechanism.world[:, bones]), shares, surface, locate)

    def placed(self, state: State) -> Placed:
        matrices = composed(state.motions_of(state.mechanism.node_of[self.bones])[:, :, :3], state.on(self.rest))
        return self.locate(skinned(matrices, self.table), state.frames)

    def rows(self, state: State, pairs: Ints, blends: Floats, directions: Floats) -> Floats:
        """For `blends` `(pairs, count, points)` of the points of some pairs."""
        placed = state.shared(self.placed)
        shares = np.empty((*blends.shape[:2], self.shares.shape[2]), ROWS)
        starts = np.searchsorted(placed.patches[pairs], np.arange(len(self.shares) + 1)).tolist()
        for own, (start, stop) in zip(self.shares, pairwise(starts), strict=True):
            if stop > start:
                np.matmul(blends[start:stop].swapaxes(0, 1), own, out=shares[start:stop].swapaxes(0, 1))
        spots = picked(placed.points[:, :1], pairs) + np.einsum(
            "pck,pki->pci", np.asfortranarray(blends), picked(placed.spread, pairs), order="F"
        )
        return state.rows(spots, directions, shares, placed.frames[pairs])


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
        spots, distances = picked(placed.spread[..., :2], pairs), picked(placed.near.distances, pairs)
        x, y = np.moveaxis(spots - spots.mean(1, keepdims=True), 2, 0)
        # The first point is in the middle of a quarter, wherever the body heads.
        a, b = x[:, :1] + y[:, :1], y[:, :1] - x[:, :1]
        quarters = (x * a + y * b > 0) + 2 * (y * a - x * b > 0).view(np.int8)
        within = stacked([np.where(quarters == corner, distances, np.inf) for corner in range(CORNERS)])
        depths, sigmas = within.min(2) + give[pairs, None], self.sigmas[placed.patches[pairs], None]
        blends = placed.crossings.among(pairs).onto_edges(_least(within, sigmas[..., None]))
        directions = (
            _ways(placed, pairs, within.argmin(2), self.slides_off) / (sigmas + np.maximum(depths, 0.0))[..., None]
        )
        rows = self.patches.rows(state, pairs, blends, directions)
        return [FrameRows(*_packed(placed, pairs, len(state), np.minimum(depths, 0.0) / sigmas, rows))]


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
    outlier: float
    slides_off: Bools
    reach: float  # from further off, it is not pulled at all

    def linearize(self, state: State) -> list[Residuals]:
        placed = state.shared(self.patches.placed)
        at = state.frames[placed.frames], placed.patches
        off = placed.bearing.min(1) - self.clearance[at]
        pulls = self.rests[at] | (self.pulls[at] & ~placed.near.on_edge)
        pairs = np.flatnonzero((self.firmness[at] > 0) & (off < pulls * self.reach))
        patches = placed.patches[pairs, None]
        weights = self.firmness[at][pairs, None] / self.sigmas[patches]
        directions = _ways(placed, pairs, placed.nearest[pairs, None], self.slides_off) * weights[..., None]
        blends = _least(picked(placed.bearing, pairs)[:, None], self.sigmas[patches, None])
        rows = self.patches.rows(state, pairs, placed.crossings.among(pairs).onto_edges(blends), directions)
        residuals, rows = _packed(placed, pairs, len(state), off[pairs, None] * weights, rows)
        return [FrameRows(residuals, rows, self.outlier)]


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
        pairs = np.flatnonzero((np.diff(placed.frames) == 1) & (np.diff(placed.patches) == 0))
        if not len(pairs := pairs[holds[placed.frames[pairs], placed.patches[pairs]] > 0]):
            return []
        frames, patches, surface = placed.frames[pairs], placed.patches[pairs], self.patches.surface
        start, belt = picked(placed.points, pairs), state.over_steps(self.belt).sum(1)[frames, None]
        if surface.moves:
            onward = carrying(surface, placed.near.pieces[pairs], state.frames[frames], state.frames[frames + 1])
            start = transform(onward[:, None], start)
        steps = (picked(placed.points, pairs + 1) - start).astype(ROWS, "F") - np.asfortranarray(belt, ROWS)
        with np.errstate(invalid="ignore"):  # where there is no surface
            raised = (placed.bearing - placed.bearing.min(1, keepdims=True)) / self.bearing[
                placed.patches, None
            ].astype(ROWS)
        if len((crossings := placed.crossings).shares):  # a point bears as on the frame on which it is lower
            crossings = crossings.among(pairs).or_else(crossings.among(pairs + 1), raised[pairs + 1] < raised[pairs])
        raised = picked(np.nan_to_num(np.fmin(raised[:-1], raised[1:]), copy=False, posinf=2.0), pairs)
        normals = placed.near.normals[pairs, placed.nearest[pairs]]
        normals[normals[:, 2] > 0.5] = UP  # on a slope that bears weight, a part settles as gravity has it
        aside = unit(cross(np.eye(3)[np.abs(normals).argmin(1)], normals))
        tangents, sigmas = stacked([aside, cross(normals, aside)]), self.sigmas[patches] * state.seconds / TIME_UNIT
        steps = np.einsum("pci,pki->pkc", tangents.astype(ROWS), steps, order="F")
        own, (rows, points, others, shares) = steps.copy("F"), crossings
        own[rows, points] += shares[:, None] * (steps[rows, others] - steps[rows, points])
        # Of two that move alike the lower bears, as the toes do while the ball of the foot comes off the ground.
        lengths = np.where(raised <= 1, norm(own) + raised * (LOWER * sigmas[:, None]).astype(ROWS), np.inf)
        # Ties are narrower here, since slips add up.
        blends = crossings.onto_edges(_least(lengths[:, None], 0.75 * sigmas[:, None, None]))
        slips = np.einsum("pk,pkc->pc", blends[:, 0], steps)
        weights = (holds[frames, patches] / sigmas * ~self._pivoting(placed, pairs, blends[:, 0], norm(slips)))[:, None]
        before, after = (
            self.patches.rows(state, pairs + end, blends, tangents * way * weights[..., None])
            for end, way in ((0, -1), (1, 1))
        )
        sizes, outliers = (each.repeat(2, 1) for each in (norm(slips)[:, None] * weights, self.outliers[patches, None]))
        residuals, before, after, sizes, outliers = _packed(
            placed, pairs, len(holds), slips * weights, before, after, sizes, outliers
        )
        return [StepRows(residuals, before, after, sizes, np.maximum(outliers, 1.0))]

    def _pivoting(self, placed: Placed, pairs: Ints, blends: Floats, slips: Floats) -> Bools:
        """Which pairs turn about a joint on the surface, as a thigh does over a kneeling shin, which holds."""
        at, found = (placed.frames[pairs], placed.patches[pairs]), np.zeros(len(pairs), bool)
        if self.joined:
            pair_of = np.full((at[0].max() + 1, len(self.sigmas)), -1)
            pair_of[at] = np.arange(len(pairs))
            ends = pair_of[:, np.array(self.joined)].reshape(-1, 2)
            ends, spots = ends[ends.min(1) >= 0], np.einsum("pk,pki->pi", blends, picked(placed.points, pairs))
            ends = ends[norm(spots[ends[:, 0]] - spots[ends[:, 1]]) < self.spot]
            found[ends[slips[ends[:, ::-1]] < slips[ends] / 2]] = True
        return found


def _packed(placed: Placed, pairs: Ints, frames: int, *arrays: Floats) -> list[Floats]:
    """`arrays` `(pairs, count, ...)` as `(frames, rows, ...)`, with zeros where a frame has fewer."""
    at = placed.patches[pairs], placed.frames[pairs]
    counts = np.zeros((at[0].max(initial=0) + 1, frames), int)
    counts[at] = 1
    slots = counts.cumsum(0)[at] - 1
    found = [np.zeros((frames, slots.max(initial=0) + 1, *each.shape[1:]), each.dtype) for each in arrays]
    for whole, each in zip(found, arrays, strict=True):
        whole[at[1], slots] = each
    return [each.reshape(frames, -1, *each.shape[3:]) for each in found]


def _least(values: Floats, sigmas: Floats) -> Floats:
    """Shares along the last axis, for the least of the `values` and those that nearly tie with it."""
    least = np.minimum(values.min(-1, keepdims=True), np.finfo(ROWS).max)
    shares = np.maximum((least + TIE * sigmas).astype(values.dtype, "F") - values, 0.0).astype(ROWS, copy=False)
    shares /= np.maximum(shares.sum(-1, keepdims=True), np.finfo(ROWS).tiny)
    return np.asarray(shares)


def _ways(placed: Placed, pairs: Ints, points: Ints, slides_off: Bools) -> Floats:
    """The directions in which points are moved. A body on many supports would wander to where it fits best."""
    leans = placed.near.on_edge[pairs] | slides_off[placed.patches[pairs]]
    return np.asarray(placed.near.normals[pairs[:, None], points] * np.where(leans[:, None, None], 1.0, UP))
