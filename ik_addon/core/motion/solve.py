"""Levenberg-Marquardt steps on all frames at once. Each stretch of frames stops when it has converged."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import progress
from ..arrays import Bools, Floats, dot, frames_from, resampled, runs, windows
from .mechanism import Mechanism, State
from .residuals import NormalEquations, Residuals, Term, Tie

REACH = 2  # frames to either side on which a frame's cost depends
MOST_ITERATIONS = 16
DAMPING = 36.0  # per radian squared, at first: a joint turns by about a sixth of one in a step
REFUSED = 25.0  # a factor on that where a step has raised the cost
LEAST_GAIN, GAIN_SHARE = 16.0, 0.1  # of a frame's cost, in σ²: a step that gains less is its last
LINEAR = 4.0  # tolerances: unless it moves a joint further, and so may have run into something
AROUND = 0.17  # seconds around a frame that has not converged in which the steps go on
PAST = 0.01  # radians that a step may take a hinge out of its range and simply be cut: a limb's end then errs by little


class Solution(NamedTuple):
    values: Floats  # (frames, unknowns)
    costs: dict[str, float]  # by the type of the term, as each frame was last evaluated
    converged: bool


def solve(
    mechanism: Mechanism,
    terms: Sequence[Term],
    start: Floats,
    tolerance: float,
    free: Bools | None = None,
    spacing: int = 1,
    unsettled: Bools | None = None,
    iterations: int = MOST_ITERATIONS,
) -> Solution:
    """The correction that minimises the sum of the `terms`, until a step moves no joint by the `tolerance`.

    Only the `free` frames change. With a `spacing`, every so many frames stand for all. The steps start around the
    frames that are `unsettled`, and spread from there as far as they have an effect.
    """
    frames, free = np.arange(0, len(start), spacing), np.ones(len(start), bool) if free is None else free
    values, may_move, radius = start[frames], free[frames], max(round(AROUND / (spacing * mechanism.step)), 1)
    active = may_move.copy() if unsettled is None else may_move & (frames_from(unsettled)[frames] <= radius * spacing)
    damping, by_term = np.full(len(frames), DAMPING), defaultdict[str, Floats](lambda: np.zeros(len(frames)))
    costs, previous, stepped = np.zeros(len(frames)), values.copy(), np.zeros(len(frames), bool)
    ends, is_moving = list[int](), active.copy()
    for iteration in range(iterations + 1):
        if not active.any():
            break
        progress.report(1 - 0.7**iteration)
        at = np.flatnonzero(frames_from(active) <= REACH)
        state = mechanism.state(values[at], frames[at], spacing)
        linearized = [(type(term).__name__, each) for term in terms for each in term.linearize(state)]
        own = np.array([each.costs(len(at)) for _, each in linearized])
        ends = ends or [int(at[end]) for _, each in linearized if isinstance(each, Tie) for end in each[:2]]

        rise, counts = np.zeros(len(frames)), np.zeros(len(frames), bool)
        rise[at], counts[at] = own.sum(0) - costs[at], frames_from(active)[at] <= 1
        rise *= counts & stepped
        is_worse = windows(rise, radius).sum(1) > LEAST_GAIN
        damping[is_worse] *= REFUSED
        refused = np.zeros(len(frames), bool)
        for run in runs(counts | stepped):  # to take back only a part of a step would leave a kink at its end
            refused[run] = counts[run].all() and rise[run].sum() > 0
        refused[counts] |= bool(refused[ends].any()) and rise.sum() > 0 and counts[stepped].all()
        refused &= rise.sum() > 0 or not ends
        kept = (counts & ~refused)[at]
        costs[at[kept]] = own.sum(0)[kept]
        for name in {name for name, _ in linearized}:
            by_term[name][at[kept]] = own[[each == name for each, _ in linearized]].sum(0)[kept]
        if iteration == iterations:
            values[refused] = previous[refused]
            break

        # A refused step is tried again at a third of its length, while the other stretches go on.
        change, gains, going = np.zeros(values.shape), np.zeros(len(frames)), active & ~refused
        going &= frames_from(is_moving | is_worse) <= radius
        change[refused] = (previous - values)[refused] * 2 / 3
        if going.any():
            step, gains[at] = _step(state, [each for _, each in linearized], going[at], damping[at])
            change[at] += step
        previous[~refused] = values[~refused]
        trial = mechanism.advanced(values[at], change[at], frames[at])
        values[at] = np.where(going[at, None], trial, values[at] + change[at])
        moves = np.zeros(len(frames))
        moves[at] = state.furthest(change[at]) / tolerance
        # Where steps have failed, as at an edge, one has to promise more. That counts over the same time at any frame
        # rate, or each frame of jitter would keep a fast capture going.
        doubt = np.sqrt(damping / DAMPING)
        is_gaining = windows(gains - LEAST_GAIN * doubt - GAIN_SHARE * costs, max(radius // 3, REACH)).sum(1) > 0
        is_moving = np.where(refused, is_moving, (moves > LINEAR * doubt**0.5) | (moves > 1) & is_gaining)
        is_moving[ends] = (frames_from(is_moving)[ends] <= radius).any()
        # There the last step is checked, too.
        stepped, active = counts, may_move & (frames_from(is_moving | (moves > 1) & (doubt > 1)) <= radius)
        # If even a short step raises the cost, that jumps at an edge. The rest starts anew, with those frames damped.
        for run in (run for run in runs(refused) if moves[run].max() <= 1):
            values[run], stepped[run] = previous[run], False

    if spacing > 1:
        between = start + resampled(values - start[frames], np.arange(len(start)) / spacing)
        values = np.where(free[:, None], np.clip(between, mechanism.lower, mechanism.upper), start)
    return Solution(values, {name: float(each.sum()) for name, each in by_term.items()}, not active.any())


def _step(state: State, linearized: list[Residuals], free: Bools, damping: Floats) -> tuple[Floats, Floats]:
    """The step, and by how much it should lower the cost of each frame."""
    mechanism, values = state.mechanism, state.values
    equations = NormalEquations(len(state), values.shape[1], linearized)
    step = equations.step(free, damping[:, None] * (np.arange(values.shape[1]) >= 3))
    # The other joints make up for a hinge that comes to the end of its range.
    past = values + step - np.clip(values + step, state.on(mechanism.lower), state.on(mechanism.upper))
    if (is_past := np.abs(past).max(1) > PAST).any():
        near = free & (frames_from(is_past) * state.seconds <= AROUND)
        near[[end for tie in equations.ties for end in tie[:2]]] = False
        if len(at := np.flatnonzero(near)):
            step[at] += equations.stopped(past[at], at)
    return step, -dot(equations.gradient, step)
