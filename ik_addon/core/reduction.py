"""Choosing the keys to keep, so that straight lines between them stay near a curve."""

import numpy as np

from .arrays import Bools, Floats, norm


def interpolated(values: Floats, kept: Bools) -> Floats:
    frames = np.arange(len(values))
    return np.column_stack([np.interp(frames, frames[kept], column[kept]) for column in values.T])


def needed_keys(values: Floats, error: float, allowed: Bools) -> Bools:
    """Of the `allowed` frames of `values` `(frames, channels)`, few that stay within `error` of them all."""
    kept = np.zeros(len(values), bool)
    kept[[0, -1]] = True
    while True:
        off = norm(interpolated(values, kept) - values) * allowed
        if off.max() <= error:
            return kept
        piece = np.cumsum(kept) - 1
        worst = np.maximum.reduceat(off, np.flatnonzero(kept))[piece]
        candidates = np.flatnonzero((off == worst) & (off > error))
        kept[candidates[np.unique(piece[candidates], return_index=True)[1]]] = True
