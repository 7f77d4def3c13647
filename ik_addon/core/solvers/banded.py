"""Symmetric positive definite systems with five diagonals, solved in linear time."""

import numpy as np

from ..arrays import Floats

DENSE_BLOCKS = 16


def solve(diagonal: Floats, first: Floats, second: Floats, right: Floats) -> Floats:
    """Solve for `right` `(n, columns)`, given the diagonal and the n - 1 and n - 2 values above it."""
    count = len(diagonal)
    size = count + count % 2
    main, near, far = np.ones(size), np.zeros(size), np.zeros(size)
    main[:count], near[: len(first)], far[: len(second)] = diagonal, first, second
    # Pairs of unknowns turn the five diagonals into three diagonals of 2x2 blocks.
    blocks = np.stack([main[::2], near[::2], near[::2], main[1::2]], axis=-1).reshape(-1, 2, 2)
    links = np.stack([far[::2], np.zeros(size // 2), near[1::2], far[1::2]], axis=-1).reshape(-1, 2, 2)
    paired = np.pad(right, ((0, size - count), (0, 0))).reshape(size // 2, 2, -1)
    return _reduce(blocks, links, paired).reshape(size, -1)[:count]


def _reduce(blocks: Floats, links: Floats, right: Floats) -> Floats:
    """Cyclic reduction: remove every other block at once. `links[i]` joins block i to block i + 1."""
    count = len(blocks)
    if count <= DENSE_BLOCKS:
        matrix, index = np.zeros((count, 2, count, 2)), np.arange(count)
        matrix[index, :, index] = blocks
        matrix[index[:-1], :, index[1:]] = links[:-1]
        matrix[index[1:], :, index[:-1]] = _flipped(links[:-1])
        return np.linalg.solve(matrix.reshape(2 * count, -1), right.reshape(2 * count, -1)).reshape(right.shape)

    odd, even = count // 2, (count + 1) // 2
    before, after = links[::2][:odd], links[1::2]
    inverse = _inverse(blocks[1::2])
    to_before, to_after, alone = inverse @ _flipped(before), inverse @ after, inverse @ right[1::2]

    kept_blocks, kept_links, kept_right = blocks[::2].copy(), np.zeros((even, 2, 2)), right[::2].copy()
    kept_blocks[:odd] -= before @ to_before
    kept_blocks[1:] -= (_flipped(after) @ to_after)[: even - 1]
    kept_links[:odd] = -before @ to_after
    kept_right[:odd] -= before @ alone
    kept_right[1:] -= (_flipped(after) @ alone)[: even - 1]
    kept = _reduce(kept_blocks, kept_links, kept_right)

    solution = np.empty_like(right)
    solution[::2] = kept
    solution[1::2] = alone - to_before @ kept[:odd]
    solution[1::2][: even - 1] -= to_after[: even - 1] @ kept[1:]
    return solution


def _flipped(blocks: Floats) -> Floats:
    return np.swapaxes(blocks, 1, 2)


def _inverse(blocks: Floats) -> Floats:
    a, b, c, d = blocks.reshape(-1, 4).T
    return (np.stack([d, -b, -c, a], axis=-1) / (a * d - b * c)[:, None]).reshape(-1, 2, 2)
