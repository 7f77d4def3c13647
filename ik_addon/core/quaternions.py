"""Unit quaternions as `(..., 4)` arrays in Blender's order: w, x, y, z."""

import math

import numpy as np

from .arrays import (
    TINY,
    Floats,
    adjugate,
    applied,
    cross,
    determinant,
    dot,
    gathered,
    linear,
    norm,
    perpendicular,
    unit,
)

IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])


def _hamilton() -> Floats:
    """`[k, j, i]`: component k of the product of the units i and j."""
    table = np.zeros((4, 4, 4))
    table[:, 0, :] = table[:, :, 0] = np.eye(4)
    table[0, 1:, 1:] = -np.eye(3)
    table[1:, 1:, 1:] = cross(np.eye(3)[:, None], np.eye(3)).T
    return table


_HAMILTON = _hamilton().reshape(4, 16)


def _products(a: Floats, b: Floats) -> Floats:
    """Each component of `a` times each of `b`. One matrix product then makes any sums of those."""
    products = np.multiply(a[..., :, None], b[..., None, :], order="F", dtype=float)
    return products.reshape(*products.shape[:-2], 16, order="F")


def multiply(a: Floats, b: Floats) -> Floats:
    """The rotation `b`, then `a`."""
    if a.shape == b.shape == (1, 4):
        return _HAMILTON.dot(np.multiply(b.T, a, dtype=float).ravel())[None]
    return linear(_HAMILTON, _products(a, b))


def inverse(q: Floats) -> Floats:
    return q * np.array([1.0, -1.0, -1.0, -1.0])


def normalized(q: Floats) -> Floats:
    """Unit length; like Blender, take all zeros for no rotation."""
    if q.shape == (1, 4) and (length := math.hypot(*q.tolist()[0])) > TINY:
        return q / length
    size = norm(q)[..., None]
    return q / size if (size > TINY).all() else np.where(size > TINY, unit(q), IDENTITY)


def rotate(q: Floats, vectors: Floats) -> Floats:
    twice = 2 * cross(q[..., 1:], vectors)
    return vectors + q[..., :1] * twice + cross(q[..., 1:], twice)


def from_vector(turns: Floats) -> Floats:
    """From rotation vectors: the axis times the angle."""
    if turns.shape == (1, 3) and 0 < (size := math.hypot(*turns.tolist()[0])) < math.inf:
        return np.array([[math.cos(size / 2), *(math.sin(size / 2) / size * each for each in turns.tolist()[0])]])
    angle = norm(turns) + 1e-150
    return _joined(np.cos(angle / 2), turns * (np.sin(angle / 2) / angle)[..., None])


def _joined(real: Floats, vectors: Floats) -> Floats:
    q = np.empty((*vectors.shape[:-1], 4), order="F")
    q[..., 0], q[..., 1:] = real, vectors
    return q


def to_vector(q: Floats) -> Floats:
    """To rotation vectors, the short way round."""
    q = np.where(q[..., :1] < 0, -q, q)
    return unit(q[..., 1:]) * 2 * np.arctan2(norm(q[..., 1:]), q[..., 0])[..., None]


def about(axis: Floats, angle: Floats) -> Floats:
    return from_vector(axis * angle[..., None])


def between(start: Floats, end: Floats, spare_axis: Floats | None = None) -> Floats:
    """The shortest turn from one direction to another; opposite ones turn about `spare_axis`."""
    start, end = unit(start), unit(end)
    normal, cosine = cross(start, end), dot(start, end)
    sine = norm(normal)
    if (cosine > 0).all():
        return unit(_joined(1 + cosine, normal))
    axis, opposite = unit(normal), (sine < 1e-9) & (cosine < 0)
    if opposite.any():
        spare = perpendicular(start, start if spare_axis is None else spare_axis)
        axis = np.where(opposite[..., None], spare, axis)
    return about(axis, np.arctan2(sine, cosine))


def slerp(a: Floats, b: Floats, share: Floats) -> Floats:
    return multiply(a, from_vector(to_vector(multiply(inverse(a), b)) * share[..., None]))


def continuous(q: Floats) -> Floats:
    """The same rotations, with signs chosen so that no frame is far from the one before."""
    flips = np.cumprod(np.where(dot(q[1:], q[:-1]) < 0, -1.0, 1.0), axis=0)
    result = q.copy("K")
    result[1:] *= flips[..., None]
    return result


def seen_from(q: Floats, space: Floats) -> Floats:
    """The turn `q` in the coordinates of `space` `(..., 3, 3)`, which may be scaled or mirrored."""
    # The adjugate is the inverse times the determinant, whose sign is the one that a mirror needs.
    axis = unit(applied(adjugate(space), q[..., 1:]))
    return _joined(q[..., 0], axis * norm(q[..., 1:])[..., None])


# Column k of a rotation matrix is q, times the k-th axis, times the inverse of q: sums of products of two components.
_UNITS = np.eye(4)
MATRIX_TERMS = multiply(multiply(_UNITS[:, None, None], _UNITS[1:]), inverse(_UNITS)[:, None])[..., 1:].reshape(16, 9).T


def to_matrix(q: Floats) -> Floats:
    return linear(MATRIX_TERMS, _products(q, q)).reshape(*q.shape[:-1], 3, 3, order="F")


def from_matrix(matrices: Floats) -> Floats:
    """The rotation of `(..., 3, 3)` or `(..., 4, 4)` matrices, without their scale or mirroring."""
    axes = np.array(matrices[..., :3, :3], float, order="F")
    sizes = np.maximum(norm(np.swapaxes(axes, -1, -2)), 1e-300)
    axes /= np.where(determinant(axes)[..., None] < 0, -sizes, sizes)[..., None, :]
    # The same terms lead back. Each row is the answer times one of its own components; the largest is best conditioned.
    rows = (MATRIX_TERMS.T @ axes.T.reshape(9, -1)).reshape(4, 4, -1) + _UNITS[..., None]
    best, largest = rows[0], rows[0, 0]
    for index in range(1, 4):
        best, largest = (
            np.where(rows[index, index] > largest, rows[index], best),
            np.maximum(largest, rows[index, index]),
        )
    return normalized(best.reshape(4, *axes.shape[-3::-1]).T)


def rigid_part(matrices: Floats) -> Floats:
    """`(..., 4, 4)` matrices without their scale."""
    rigid = matrices.copy("K")
    rigid[..., :3, :3] = to_matrix(from_matrix(matrices))
    return rigid


def twist_angle(q: Floats, axis: Floats) -> Floats:
    """How far `q` turns about a unit `axis`, up to half a turn either way."""
    return _wrapped(2 * np.arctan2(q[..., 1:] @ axis, q[..., 0]))


def from_euler(angles: Floats, order: str) -> Floats:
    """From x, y and z angles; `order` names the axes as Blender does, first turn first."""
    i, j, k = map("XYZ".index, order)
    sign, halves = 1.0 if order in ("XYZ", "YZX", "ZXY") else -1.0, np.moveaxis(angles, -1, 0) / 2
    cosines, sines = np.cos(halves), np.sin(halves)
    w, x, y, z = cosines[j] * cosines[i], cosines[j] * sines[i], sines[j] * cosines[i], -sign * sines[j] * sines[i]
    c, s = cosines[k], sines[k]
    parts = {i: c * x - sign * s * y, j: c * y + sign * s * x, k: c * z + s * w}
    return gathered(c * w - s * z, parts[0], parts[1], parts[2])


def to_euler(q: Floats, order: str, near: Floats) -> Floats:
    """Euler angles `(frames, 3)` that start close to `near` and never jump between frames."""
    i, j, k = map("XYZ".index, order)
    sign = 1.0 if order in ("XYZ", "YZX", "ZXY") else -1.0
    m = to_matrix(q)
    cosine = np.hypot(m[:, i, i], m[:, j, i])
    last = np.where(cosine > 1e-9, np.arctan2(sign * m[:, j, i], m[:, i, i]), near[k])
    # Taking the first angle from what the last leaves over keeps the pair right at gimbal lock.
    rest = to_matrix(multiply(about(np.eye(3)[k], -last), q))
    first = np.arctan2(-sign * rest[:, j, k], rest[:, j, j])
    angles, twin = np.empty((2, len(q), 3))
    angles[:, i], angles[:, j], angles[:, k] = first, np.arctan2(-sign * m[:, k, i], cosine), last
    twin[:] = angles + np.pi
    twin[:, j] = np.pi - angles[:, j]

    before = np.concatenate([near[None], angles[:-1]])
    swaps = norm(_wrapped(twin - before)) < norm(_wrapped(angles - before))
    chosen = np.where(np.cumsum(swaps)[:, None] % 2 == 1, twin, angles)
    return np.unwrap(np.concatenate([near[None], chosen]), axis=0)[1:]


def _wrapped(angles: Floats) -> Floats:
    return (angles + np.pi) % (2 * np.pi) - np.pi
