"""Symmetric, positive definite, block-tridiagonal systems, by cyclic reduction: each level is one batch for numpy."""

from functools import cache

import numpy as np

from ..arrays import Floats

LEAF = 24  # unknowns up to which a block is factored whole
MANY = 40  # blocks from which a loop over their rows is quicker than one over them
HUGE = 1e30  # above any entry of a block's inverse


class Factors:
    """Of a matrix whose `diagonal` is `(n, k, k)`, and whose `lower[i]` couples block `i + 1` to block `i`."""

    def __init__(self, diagonal: Floats, lower: Floats) -> None:
        size = diagonal.shape[1]
        self._levels: list[tuple[Floats, Floats]] = []
        while len(diagonal) > 1:
            # Eliminate the odd blocks. With inverse Cholesky factors, what is left stays symmetric in single precision.
            factor, leaving = inverse_factor(diagonal[1::2]), _transposed(lower[1::2])
            odd, inner = len(factor), len(leaving)
            coupled = np.empty((odd, size, 2 * size), diagonal.dtype)
            coupled[inner:] = 0.0
            before = np.matmul(factor, lower[::2], out=coupled[..., :size])
            after = np.matmul(factor[:inner], leaving, out=coupled[:inner, :, size:])
            diagonal = diagonal[::2].copy()
            diagonal[:odd] -= _transposed(before) @ before
            diagonal[1:] -= _transposed(after) @ after
            lower = _transposed(after) @ before[:inner]
            lower *= -1
            self._levels.append((factor, coupled))
        self._last = inverse_factor(diagonal)

    def solve(self, loads: Floats) -> Floats:
        """For `loads` `(n, k, columns)`."""
        size, reduced, loads = loads.shape[1], [], loads.astype(self._last.dtype)
        for factor, coupled in self._levels:
            reduced.append(factor @ loads[1::2])
            passed, loads = _transposed(coupled) @ reduced[-1], loads[::2].copy()
            loads[: len(factor)] -= passed[:, :size]
            loads[1:] -= passed[: len(loads) - 1, size:]
        found = _transposed(self._last) @ (self._last @ loads)
        for (factor, coupled), own in zip(self._levels[::-1], reduced[::-1], strict=True):
            beside = np.zeros((len(factor), 2 * size, found.shape[2]), found.dtype)
            beside[:, :size], beside[: len(found) - 1, size:] = found[: len(factor)], found[1:]
            even, found = found, np.empty((len(found) + len(factor), *found.shape[1:]), found.dtype)
            found[::2], found[1::2] = even, _transposed(factor) @ (own - coupled @ beside)
        return np.asarray(found)


def inverse_factor(blocks: Floats) -> Floats:
    """The inverse of each block's lower Cholesky factor.

    numpy has no triangular solve, and its general one starts threads for each block, which crawls on a busy machine.
    Its Cholesky does not, and of a block that is bordered by the identity it gives the inverse factor too.
    """
    count, size = blocks.shape[:2]
    if count >= MANY and size <= LEAF:
        return _by_rows(blocks)
    if size <= LEAF:
        bordered = _border(size).repeat(count, 0)
        bordered[:, :size, :size] = blocks
        return np.ascontiguousarray(_transposed(np.linalg.cholesky(bordered)[:, size:, :size]), blocks.dtype)
    half, found = size // 2, np.zeros(blocks.shape, blocks.dtype)
    found[:, :half, :half] = first = inverse_factor(blocks[:, :half, :half])
    coupling = first @ blocks[:, :half, half:]
    found[:, half:, half:] = second = inverse_factor(blocks[:, half:, half:] - _transposed(coupling) @ coupling.copy())
    found[:, half:, :half] = -second @ (_transposed(coupling) @ first)
    return found


@cache
def _border(size: int) -> Floats:
    return (np.eye(2 * size, k=-size) + np.eye(2 * size) * HUGE)[None]


def _by_rows(blocks: Floats) -> Floats:
    """In place, a row holds the inverse factor up to the diagonal, and after that the factor's transpose."""
    rows = np.ascontiguousarray(np.moveaxis(blocks, 0, -1))
    for number, row in enumerate(rows):
        column = rows[:number, number].copy()
        pivot, rows[:number, number], row[:number] = row[number] - np.einsum("in,in->n", column, column), 0.0, 0.0
        row[number] = 1.0
        row -= np.einsum("in,ikn->kn", column, rows[:number])
        row /= np.sqrt(pivot)
    return np.ascontiguousarray(np.moveaxis(rows, -1, 0))


def _transposed(blocks: Floats) -> Floats:
    return np.swapaxes(blocks, 1, 2)
