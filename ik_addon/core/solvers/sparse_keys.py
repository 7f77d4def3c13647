"""Bézier keys on the same few frames for many curves."""

from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from . import banded

ALIGNED = 1e6  # weight that keeps the two handles of a key in line, against that of a frame
RIDGE = 1e-3  # and that which keeps a handle on the curve's own slope, where no frame has a say


class Fit(NamedTuple):
    values: Floats  # (frames, curves)
    slopes: Floats  # (keys, 2, curves): before and after each


def fit(values: Floats, keys: Ints, corners: Bools, weights: Floats) -> Fit:
    """The splines with the `values` `(frames, curves)` on the `keys`, and the handles that fit the frames between.

    The first and last frames are keys. The two handles of a key may differ on the frames that are `corners`.
    """
    frames, count = np.arange(len(values)), len(keys)
    piece = np.minimum(np.searchsorted(keys, frames, "right") - 1, count - 2)
    span = np.diff(keys)[piece]
    share = (frames - keys[piece]) / span
    plain = values[keys[piece]] + np.diff(values[keys], axis=0)[piece] * (share**2 * (3 - 2 * share))[:, None]
    leaving, arriving = (span * share * (1 - share) ** 2)[:, None], (-span * share**2 * (1 - share))[:, None]
    left = values - plain

    def summed(terms: Floats, offset: int) -> Floats:
        """Over each piece, at the place of its handle: 1 for the one that leaves, and 2 for the one that arrives."""
        sums = np.zeros((2 * count, terms.shape[1]))
        sums[offset : offset + 2 * count - 2 : 2] = np.add.reduceat(weights[:, None] * terms, keys[:-1])
        return sums

    ties = np.stack([ALIGNED * ~corners[keys], np.zeros(count)], 1).ravel()
    diagonal = (summed(leaving**2, 1) + summed(arriving**2, 2))[:, 0] + ties + np.roll(ties, 1) + RIDGE
    own = np.repeat(np.gradient(values, axis=0)[keys], 2, axis=0)
    right = summed(leaving * left, 1) + summed(arriving * left, 2) + RIDGE * own
    first = (summed(leaving * arriving, 1)[:, 0] - ties)[:-1]
    slopes = banded.solve(diagonal, first, np.zeros(2 * count - 2), right).reshape(count, 2, -1)
    slopes[0, 0], slopes[-1, 1] = slopes[0, 1], slopes[-1, 0]
    return Fit(plain + leaving * slopes[piece, 1] + arriving * slopes[piece + 1, 0], slopes)


def with_more(keys: Ints, errors: Floats) -> Ints:
    """The keys, and one more between any two where an error is over 1: on the frame of the largest.

    Of neighbouring pieces only the worse gets one, since its new handles may mend the other.
    """
    errors = errors.copy()
    errors[keys] = 0.0
    worst = np.maximum.reduceat(errors, keys[:-1])
    around = np.pad(worst, 1)
    pieces = np.flatnonzero((worst > 1) & (2 * worst >= np.maximum(around[:-2], around[2:])))
    added = [keys[piece] + errors[keys[piece] : keys[piece + 1]].argmax() for piece in pieces]
    return np.union1d(keys, np.array(added, int))
