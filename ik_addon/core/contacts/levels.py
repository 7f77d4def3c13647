"""The heights of what a clip rests on: its floor, how that wobbles, and the supports above it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, bridged, frames_from, smoothstep, windows
from ..solvers.smooth import smoothest
from . import tolerances as tol


class Levels(NamedTuple):
    """In sizes."""

    floor: float
    wobble: Floats  # (samples,): by how much the capture has the whole body too high


def lowest_resting(low: Floats, still: Bools, is_foot: Bools, is_guessed: Bools) -> Floats:
    """`(samples, 2)`: the height of the lowest patch that is still, and the usual one of those near to it.

    The floor lies between the two, since a keyed body often has a shoulder or a hip well inside it. Both are NaN where
    the body may be on something else.
    """
    heights = np.sort(np.where(still & ~is_guessed, low, np.inf), axis=1)
    counts, rows = (heights < heights[:, :1] + tol.DEEPEST).sum(1), np.arange(len(low))
    usual = np.minimum(
        heights[rows, np.maximum(counts - 1, 0) // 2], np.where(still & is_foot, low, np.inf).min(1) + tol.LOW_PART
    )
    # Keyed feet often dip through the floor as they swing.
    others = (low + is_foot * tol.LOW_FOOT).min(1, keepdims=True)
    return np.where(heights[:, :1] < others + tol.LOW_PART / 2, np.column_stack([heights[:, 0], usual]), np.nan)


def levels(resting: Floats, lowest: Floats, stage: float | None, step: float) -> Levels | None:
    """From `lowest_resting`, and the `lowest` height of the body; None if nothing supports it.

    The floor is the lowest support that lasts. The rig is known to stand on a `stage`, unless the clip says otherwise.
    """
    known = np.flatnonzero(np.isfinite(resting[:, 0]))
    if not len(known):
        return None
    heights, radius = resting[known], max(1, round(tol.SHORTEST / step))
    if len(heights) > 2 * radius:
        heights = np.median(windows(heights, radius), axis=-1)
    heights, usual = heights.T
    # A foot that lands on a stair may be still a sample before it is down.
    ends = [0, *(np.flatnonzero(np.ptp(windows(heights, 1), axis=1)[1:] > tol.LOWEST_STEP) + 1), len(known)]
    supports = heights.copy()  # on a slope, that is all that is known
    for start, stop in pairwise(ends):
        if np.ptp(heights[start:stop]) < tol.WOBBLE:
            supports[start:stop] = np.median(heights[start:stop])
    base = np.sort(supports)[min(2 * radius, len(supports) // 10)]
    on_floor = supports < base + tol.LOWEST_STEP
    floor = float(np.quantile((heights + usual)[on_floor], [0.1, 0.9]).mean() / 2)
    # It may step down from all that it has stood on. Among storeys, so does a foot that is cut off on its way down.
    deepest = np.median(windows(lowest, radius), axis=1)
    is_cut_off = deepest.argmin() in (0, len(lowest) - 1) and not on_floor.all()
    if deepest.min() < floor - (tol.STOREY if is_cut_off else tol.WOBBLE):
        floor, on_floor = float(deepest.min()) - tol.STEP_HEIGHT * is_cut_off, on_floor & False
    if stage is not None and (
        -tol.WOBBLE < floor - stage < tol.STOREY or (np.abs(supports - stage) < tol.LOW_PART).any()
    ):
        floor, on_floor = stage, supports < stage + tol.DEEPEST
    wobble, counts = np.zeros(len(resting)), np.zeros(len(resting), bool)
    # Where the floor may be anywhere between the two, it is taken to err no further than it surely does elsewhere.
    errors = np.abs(heights - floor)[on_floor & (usual - heights < tol.BEARING)]
    surely = float(np.median(errors)) if len(errors) else 0.0
    wobble[known], counts[known] = np.clip(surely, heights - floor, usual - floor), on_floor
    wobble = np.maximum(wobble, -tol.DEEPEST) * (1 - smoothstep(wobble, tol.LOW_PART, tol.DEEPEST))
    if not counts.any():
        return Levels(floor, wobble * 0.0)
    # It lasts through a jump, and no longer: a body that has left the floor keeps its height.
    wobble = bridged(wobble, counts) * (1 - smoothstep(frames_from(counts) * step, tol.FLIGHT / 2, 2 * tol.FLIGHT))
    # In the air, the floor is no higher than what comes down on it.
    wobble = np.where(counts, wobble, np.minimum(wobble, np.maximum(lowest - floor, wobble.min())))
    # A smooth curve would overshoot at the clip's ends, and press a last hop into the floor.
    return Levels(floor, smoothest(wobble, tol.SETTLE / step).clip(wobble.min(), wobble.max()))
