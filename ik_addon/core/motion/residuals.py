"""What a term gives for a state: residuals over one, two or three frames, with their Jacobian and their cost.

Residuals and their rows come divided by their σ, so a cost of one is an error of one σ on one frame.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..solvers import blocks
from .mechanism import ROWS, Mechanism, State

# In the Hessian alone, bending counts as this many times its weight in tension. Then a frame is tied only to the next,
# which halves the time. The gradient stays exact, and so does the minimum.
BENDING_AS_TENSION = 2.0
# The true stiffness is then from a quarter of that for slow changes to nearly twice for the quickest. Richardson steps
# for these two shares, with the same factors, leave a quarter of any change undone where one solve leaves three.
REFINEMENTS = 1.75, 0.33
SMALL = 100_000  # entries of a Hessian under which calls take the time, so that double precision costs nothing
ALL = slice(None)
ROUNDING = 1e-6  # of each diagonal entry is added to it, so that single precision leaves the Hessian positive


class NormalEquations:
    """Half the gradient of the cost, and the Gauss-Newton approximation to half its Hessian."""

    def __init__(self, frames: int, unknowns: int, linearized: Iterable["Residuals"]) -> None:
        self.gradient, self.diagonal = np.zeros((2, frames, unknowns))
        self.onward_diagonal = np.zeros((frames - 1, unknowns))
        self.weighed: list[Weighed] = []
        self.couplings: list[tuple[Floats, Floats, Floats]] = []  # rows on the next frames and on these, and weights
        self.ties: list[Tie] = []
        self.bent: list[PathRows] = []
        for part in linearized:
            part.add_to(self)
        # All rows go into one product, since a product of few costs nearly as much.
        precision: type[np.floating] = np.float64 if frames * unknowns**2 < SMALL else ROWS
        rows = _joined([(each.frames, each.rows, each.scales) for each in self.weighed], (frames, unknowns), precision)
        residuals = _joined(
            [(each.frames, each.residuals[..., None], None) for each in self.weighed], (frames, 1), precision
        )
        after = _joined(
            [(ALL, each, weights) for each, _, weights in self.couplings], (frames - 1, unknowns), precision
        )
        before = _joined([(ALL, each, None) for _, each, _ in self.couplings], (frames - 1, unknowns), precision)
        self.gradient += _product(residuals, rows)[:, 0]
        self.own, self.onward = _product(rows, rows), _product(after, before)

    def step(self, free: Bools, damping: Floats) -> Floats:
        """The change that minimises the linearised cost on the `free` frames. It uses the equations up."""
        np.einsum("fii->fi", self.own)[:] += self.diagonal + damping
        np.einsum("fii->fi", self.own)[:] *= 1 + ROUNDING
        np.einsum("fii->fi", self.onward)[:] += self.onward_diagonal
        self.onward[~(free[1:] & free[:-1])] = 0.0
        solve = _Tied(blocks.Factors(self.own, self.onward), self.ties, free)
        step = solve(-self.gradient, closes=True)
        left = np.zeros(step.shape)  # the load that the tridiagonal matrix has not been given yet
        for stiffness in REFINEMENTS if self.bent else ():
            load = (left + sum(each.eased(step) for each in self.bent)) / stiffness
            step, left = step + solve(load), left - load
        return step

    def stopped(self, past: Floats, frames: Ints) -> Floats:
        """What is added to a step on some `frames`, so that the unknowns which it takes `past` their range stop."""
        own, onward = self.own[frames], self.onward[frames[:-1]] * (np.diff(frames) == 1)[:, None, None]
        stops = 10 * np.einsum("fii->fi", own) * (past != 0)
        np.einsum("fii->fi", own)[:] += stops
        return blocks.Factors(own, onward).solve(-(stops * past)[..., None])[..., 0]


class Weighed(NamedTuple):
    """Rows on some `frames`. Times their `scales`, they and the `residuals` make a sum of squares."""

    frames: slice
    residuals: Floats
    rows: Floats
    scales: Floats | None


class _Tied:
    """A solve with ties, which couple frames that are far apart. By Woodbury's identity, each is a few more loads."""

    def __init__(self, factors: blocks.Factors, ties: list["Tie"], free: Bools) -> None:
        self._factors, self._free = factors, free[:, None]
        rows = [
            (tie.first, tie.last, at, tie.errors[at], sigma)
            for tie in ties
            for at, sigma in enumerate(tie.sigmas)
            if sigma < np.inf
        ]
        self._is_tied = bool(rows)
        if rows:
            first, last, at, self._errors, sigmas = map(np.array, zip(*rows, strict=True))
            self._ends = (first, at), (last, at)
            pulls = np.zeros((len(free), len(ties[0].sigmas), len(rows)))
            pulls[first, at, np.arange(len(rows))], pulls[last, at, np.arange(len(rows))] = 1.0, -1.0
            self._responses = factors.solve(pulls * free[:, None, None]).astype(float)
            self._compliance = self._apart(self._responses) + np.diag(sigmas**2)

    def __call__(self, loads: Floats, closes: bool = False) -> Floats:
        """Unless it `closes` them, the ties stay as far apart as they are."""
        found = self._factors.solve((loads * self._free)[..., None])[..., 0].astype(float)
        if self._is_tied:
            found -= self._responses @ np.linalg.solve(self._compliance, self._apart(found) + closes * self._errors)
        return found

    def _apart(self, values: Floats) -> Floats:
        return np.asarray(values[self._ends[0]] - values[self._ends[1]])


class Residuals(Protocol):
    def costs(self, frames: int) -> Floats:
        """On each frame. What spans two counts on the first, and what spans three on the middle one."""

    def add_to(self, equations: NormalEquations) -> None: ...


class Term(Protocol):
    def linearize(self, state: State) -> list[Residuals]: ...


class FrameRows(NamedTuple):
    """Residuals `(frames, count)` that each depend on one frame. Beyond an `outlier`, they pull no harder (Huber)."""

    residuals: Floats
    rows: Floats  # (frames, count, unknowns)
    outlier: Floats | float = np.inf

    def costs(self, frames: int) -> Floats:
        return _huber(np.abs(self.residuals), self.outlier).sum(1)

    def add_to(self, equations: NormalEquations) -> None:
        if self.outlier is np.inf:
            equations.weighed.append(Weighed(ALL, self.residuals, self.rows, None))
        else:
            scales = _huber_weights(np.abs(self.residuals), self.outlier) ** 0.5
            equations.weighed.append(Weighed(ALL, self.residuals * scales, self.rows, scales))


class StepRows(NamedTuple):
    """Residuals `(frames - 1, count)` that depend on a frame and on the next. They are outliers by their `sizes`."""

    residuals: Floats
    before: Floats
    after: Floats
    sizes: Floats  # of the vector that each is a part of
    outlier: Floats | float = np.inf

    def costs(self, frames: int) -> Floats:
        shares = (self.residuals / np.maximum(self.sizes, 1e-12)) ** 2
        return np.append((_huber(self.sizes, self.outlier) * shares).sum(1), 0.0)

    def add_to(self, equations: NormalEquations) -> None:
        weights = _huber_weights(self.sizes, self.outlier)
        for frames, rows in ((slice(-1), self.before), (slice(1, None), self.after)):
            equations.weighed.append(Weighed(frames, self.residuals * weights**0.5, rows, weights**0.5))
        equations.couplings.append((self.after, self.before, weights))


@dataclass(frozen=True, eq=False)
class PathRows:
    """`values` `(frames, count)` that should change little. The weights are on the squares."""

    values: Floats
    rows: Floats | None  # None if the values are the unknowns themselves
    weights: Floats | float = 0.0  # on the values
    tension: Floats | float = 0.0  # on their first differences, with the `offsets` added
    bending: Floats | float = 0.0  # on their second differences
    offsets: Floats | float = field(default=0.0)

    def costs(self, frames: int) -> Floats:
        found, steps = (self.values**2 * self.weights).sum(1), np.diff(self.values, axis=0)
        found[:-1] += ((steps + self.offsets) ** 2 * self.tension).sum(1)
        found[1:-1] += (np.diff(steps, axis=0) ** 2 * self.bending).sum(1)
        return np.asarray(found)

    def add_to(self, equations: NormalEquations) -> None:
        steps = np.diff(self.values, axis=0)
        pulls, kinks = (steps + self.offsets) * self.tension, np.diff(steps, axis=0) * self.bending
        pulls[:-1] -= kinks
        pulls[1:] += kinks
        forces, own = self.values * self.weights, np.zeros(self.values.shape) + self.weights
        onward = np.zeros(steps.shape) + self.tension + BENDING_AS_TENSION * self.bending
        for frames, sign in ((slice(-1), -1.0), (slice(1, None), 1.0)):
            forces[frames] += sign * pulls
            own[frames] += onward
        equations.bent += [self] * bool(np.any(self.bending))
        if self.rows is None:
            equations.gradient += forces
            equations.diagonal += own
            equations.onward_diagonal -= onward
            return
        scales = own**0.5
        equations.weighed.append(Weighed(ALL, forces / (scales + (own == 0)), self.rows, scales))
        equations.couplings.append((self.rows[1:], self.rows[:-1], -onward))

    def eased(self, step: Floats) -> Floats:
        """What the tension that stands in for bending holds against a `step`, less what bending itself does."""
        steps = np.diff(step if self.rows is None else (self.rows @ step.astype(ROWS)[..., None])[..., 0], axis=0)
        pulls, kinks, forces = BENDING_AS_TENSION * steps, np.diff(steps, axis=0), np.zeros(self.values.shape)
        pulls[:-1] += kinks
        pulls[1:] -= kinks
        forces[:-1] -= pulls
        forces[1:] += pulls
        return forces * self.bending if self.rows is None else _pulled(forces * self.bending, self.rows)


class Tie(NamedTuple):
    """The unknowns of one frame against those of another, however far apart."""

    first: int
    last: int
    errors: Floats  # (unknowns,): the first frame's, less the last one's, less what that should be
    sigmas: Floats  # infinite for those that are free

    def costs(self, frames: int) -> Floats:
        return np.bincount([self.first, self.last], minlength=frames) * ((self.errors / self.sigmas) ** 2).sum() / 2

    def add_to(self, equations: NormalEquations) -> None:
        equations.ties.append(self)


class Preload(NamedTuple):
    """-2 Σ forces · q: it balances what other terms pull with at zero, which makes that their minimum."""

    forces: Floats  # (frames, unknowns)
    values: Floats | float = 0.0

    @classmethod
    def of(cls, mechanism: Mechanism, terms: Iterable[Term]) -> "Preload":
        state = mechanism.state(np.zeros((len(mechanism), len(mechanism.owners))))
        linearized = (each for term in terms for each in term.linearize(state))
        return cls(NormalEquations(len(state), len(mechanism.owners), linearized).gradient)

    def linearize(self, state: State) -> list[Residuals]:
        return [Preload(state.on(self.forces), state.values)]

    def costs(self, frames: int) -> Floats:
        return np.asarray(-2 * (self.forces * self.values).sum(1))

    def add_to(self, equations: NormalEquations) -> None:
        equations.gradient -= self.forces


def _huber(sizes: Floats, outlier: Floats | float) -> Floats:
    within = np.minimum(sizes, outlier)
    return np.asarray(within * (2 * sizes - within))


def _huber_weights(sizes: Floats, outlier: Floats | float) -> Floats:
    return np.asarray(1 / np.maximum(sizes / outlier, 1.0))


def _joined(
    parts: list[tuple[slice, Floats, Floats | None]], shape: tuple[int, int], kind: type[np.floating]
) -> Floats:
    """Rows, each on some frames and times any scales, in one array `(frames, rows, columns)`."""
    stops = np.cumsum([0, *(rows.shape[1] for _, rows, _ in parts)]).tolist()
    found = np.empty((shape[0], stops[-1], shape[1]), kind)
    found[:1] = found[-1:] = 0.0
    for (frames, rows, scales), (start, stop) in zip(parts, pairwise(stops), strict=True):
        if scales is None:
            found[frames, start:stop] = rows
        else:  # twice as fast as a product that broadcasts
            np.einsum(
                "frk,fr->frk", rows.astype(kind, copy=False), scales.astype(kind, "C"), out=found[frames, start:stop]
            )
    return found


def _pulled(residuals: Floats, rows: Floats) -> Floats:
    return np.asarray((residuals.astype(rows.dtype)[:, None] @ rows)[:, 0])


def _product(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.swapaxes(left, 1, 2) @ right)
