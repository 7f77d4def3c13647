"""The smoothest curve that follows a guide, passes through pins and stays within bounds."""

import numpy as np

from ..arrays import Bools, Floats
from . import banded

PIN_WEIGHT = 1e7
MAX_ITERATIONS = 60


def smoothest(
    guide: Floats,
    follow: Floats | float,
    *,
    settle: float = np.inf,
    stiffness: Floats | None = None,
    pinned: Bools | None = None,
    lower: Floats | None = None,
    upper: Floats | None = None,
) -> Floats:
    """Minimise squared acceleration along the first axis of `guide`.

    The curve returns to the guide within about `follow` frames, and a slope dies out within about
    `settle` frames. `stiffness` weighs the acceleration of each frame but the first and last.
    The curve equals the guide on `pinned` frames, whatever the bounds say. Bounds are for
    a one-dimensional guide, may be infinite or NaN, and `upper` wins where they cross.
    """
    count = len(guide)
    pinned = np.zeros(count, bool) if pinned is None else pinned
    weights = np.where(pinned, PIN_WEIGHT, np.maximum(np.asarray(follow, float) ** -4.0, 1e-12))
    diagonal, first, second = diagonals(count, 1.0 if stiffness is None else stiffness, settle**-2.0)
    diagonal += weights

    columns = guide.reshape(count, -1)
    middle = columns.mean(0)
    curve = (middle + banded.solve(diagonal, first, second, weights[:, None] * (columns - middle))).reshape(guide.shape)
    if lower is not None or upper is not None:
        free = np.full(count, np.inf)
        ceiling = free if upper is None else np.where(pinned | np.isnan(upper), free, upper)
        floor = -free if lower is None else np.minimum(np.where(pinned | np.isnan(lower), -free, lower), ceiling)
        curve = np.clip(curve + _push(diagonal, first, second, floor - curve, ceiling - curve), floor, ceiling)
    curve[pinned] = guide[pinned]
    return curve


def diagonals(count: int, bending: Floats | float, tension: float) -> tuple[Floats, Floats, Floats]:
    """The cost of `bending` times squared second differences plus `tension` times squared first ones."""
    diagonal, first, second = np.zeros(count), np.zeros(max(count - 1, 0)), bending * np.ones(max(count - 2, 0))
    diagonal[:-2] += second
    diagonal[1:-1] += 4 * second
    diagonal[2:] += second
    first[:-1] -= 2 * second
    first[1:] -= 2 * second
    diagonal[:-1] += tension
    diagonal[1:] += tension
    return diagonal, first - tension, second


def _push(diagonal: Floats, first: Floats, second: Floats, lower: Floats, upper: Floats) -> Floats:
    """The cheapest change that lies between the bounds, by a primal-dual interior point method.

    Active-set methods crawl on this problem: they free about one frame at each step.
    """
    count = len(diagonal)
    size = max(lower.max(), -upper.min())
    if size <= 0:
        return np.zeros(count)
    below, above = np.flatnonzero(np.isfinite(lower)), np.flatnonzero(np.isfinite(upper))
    frames, signs = np.concatenate([below, above]), np.repeat([1.0, -1.0], [len(below), len(above)])
    limits = np.concatenate([lower[below], -upper[above]]) / size - 1e-6

    change: Floats = np.zeros(count)
    slack = np.maximum(-limits, 0.0) + 0.3
    force = 0.01 / slack
    unmet, centring = 1.0, 0.3  # `unmet` is what is left of the starting point's errors
    for _ in range(MAX_ITERATIONS):
        gap = float(np.mean(slack * force))
        if gap < 1e-11 and unmet < 1e-6:
            break
        pull = centring * gap / slack + force / slack * (limits + slack)
        stiffer = diagonal + np.bincount(frames, force / slack, count)
        load = np.bincount(frames, signs * pull, count).astype(float)
        goal = banded.solve(stiffer, first, second, load[:, None])[:, 0]
        slack_step = signs * goal[frames] - limits - slack
        force_step = (centring * gap - force * slack_step) / slack - force
        share = 1 / max(1.0, float(np.max(-slack_step / slack)) / 0.99, float(np.max(-force_step / force)) / 0.99)
        change, slack, force = change + share * (goal - change), slack + share * slack_step, force + share * force_step
        unmet, centring = unmet * (1 - share), max(0.003, (1 - share) ** 2 / 2)
    return change * size
