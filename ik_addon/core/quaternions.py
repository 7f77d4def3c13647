"""Unit quaternions as `(..., 4)` arrays in Blender's order: w, x, y, z."""

import numpy as np

from .arrays import TINY, Floats, cross, dot, gathered, norm, perpendicular, unit

IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])


def multiply(a: Floats, b: Floats) -> Floats:
    """The rotation `b`, then `a`."""
    aw, ax, ay, az = a[..., 0], a[..., 1], a[..., 2], a[..., 3]
    bw, bx, by, bz = b[..., 0], b[..., 1], b[..., 2], b[..., 3]
    return gathered(
        aw * bw - ax * bx - ay * by - az * bz,
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
    )


def inverse(q: Floats) -> Floats:
    return q * np.array([1.0, -1.0, -1.0, -1.0])


def normalized(q: Floats) -> Floats:
    """Unit length; like Blender, take all zeros for no rotation."""
    return np.where(norm(q)[..., None] > TINY, unit(q), IDENTITY)


def rotate(q: Floats, vectors: Floats) -> Floats:
    twice = 2 * cross(q[..., 1:], vectors)
    return vectors + q[..., :1] * twice + cross(q[..., 1:], twice)


def from_vector(turns: Floats) -> Floats:
    """From rotation vectors: the axis times the angle."""
    half = norm(turns)[..., None] / 2
    return np.concatenate([np.cos(half), turns * np.sinc(half / np.pi) / 2], axis=-1)


def to_vector(q: Floats) -> Floats:
    """To rotation vectors, the short way round."""
    q = np.where(q[..., :1] < 0, -q, q)
    return unit(q[..., 1:]) * 2 * np.arctan2(norm(q[..., 1:]), q[..., 0])[..., None]


def about(axis: Floats, angle: Floats) -> Floats:
    return from_vector(axis * angle[..., None])


def between(start: Floats, end: Floats, spare_axis: Floats | None = None) -> Floats:
    """The shortest turn from one direction to another; opposite ones turn about `spare_axis`."""
    start, end = np.broadcast_arrays(unit(start), unit(end))
    normal, cosine = cross(start, end), dot(start, end)
    sine = norm(normal)
    axis = unit(normal)
    opposite = (sine < 1e-9) & (cosine < 0)
    if opposite.any():
        spare = perpendicular(start, start if spare_axis is None else spare_axis)
        axis = np.where(opposite[..., None], spare, axis)
    return about(axis, np.arctan2(sine, cosine))


def slerp(a: Floats, b: Floats, share: Floats) -> Floats:
    return multiply(a, from_vector(to_vector(multiply(inverse(a), b)) * share[..., None]))


def continuous(q: Floats) -> Floats:
    """The same rotations, with signs chosen so that no frame is far from the one before."""
    flips = np.cumprod(np.where(dot(q[1:], q[:-1]) < 0, -1.0, 1.0), axis=0)
    return np.concatenate([q[:1], q[1:] * flips[..., None]])


def seen_from(q: Floats, space: Floats) -> Floats:
    """The turn `q` in the coordinates of `space` `(..., 3, 3)`, which may be scaled or mirrored."""
    columns = np.swapaxes(space, -1, -2)
    # The adjugate is the inverse times the determinant, whose sign is the one that a mirror needs.
    adjugate = cross(columns[..., [1, 2, 0], :], columns[..., [2, 0, 1], :])
    axis = unit(np.einsum("...ij,...j->...i", adjugate, q[..., 1:]))
    cosine = np.broadcast_to(q[..., :1], (*axis.shape[:-1], 1))
    return np.concatenate([cosine, axis * norm(q[..., 1:])[..., None]], axis=-1)


def to_matrix(q: Floats) -> Floats:
    """Each entry is a sum of products of two components, so one matrix product makes them all."""
    products = (q[..., :, None] * q[..., None, :]).reshape(*q.shape[:-1], 16)
    return (products @ _PRODUCTS).reshape(*q.shape[:-1], 3, 3)


# Column k of the matrix is q, times the k-th axis, times the inverse of q.
_UNITS = np.eye(4)
_PRODUCTS = (
    multiply(multiply(_UNITS[:, None, None], _UNITS[1:]), inverse(_UNITS)[:, None])[..., 1:]
    .swapaxes(-1, -2)
    .reshape(16, 9)
)


def from_matrix(matrices: Floats) -> Floats:
    """The rotation of `(..., 3, 3)` or `(..., 4, 4)` matrices, without their scale or mirroring."""
    axes = unit(np.swapaxes(matrices[..., :3, :3], -1, -2))
    axes = (
        axes * np.where(dot(cross(axes[..., 0, :], axes[..., 1, :]), axes[..., 2, :]) < 0, -1.0, 1.0)[..., None, None]
    )
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = np.moveaxis(axes, (-2, -1), (0, 1))
    # Each row is the answer times one of its own components; the largest is the best conditioned.
    rows = np.array(
        [
            [1 + xx + yy + zz, yz - zy, zx - xz, xy - yx],
            [yz - zy, 1 + xx - yy - zz, xy + yx, zx + xz],
            [zx - xz, xy + yx, 1 - xx + yy - zz, yz + zy],
            [xy - yx, zx + xz, yz + zy, 1 - xx - yy + zz],
        ]
    )
    rows = np.moveaxis(rows, (0, 1), (-2, -1))
    best = np.diagonal(rows, axis1=-2, axis2=-1).argmax(-1)
    return normalized(np.take_along_axis(rows, best[..., None, None], axis=-2)[..., 0, :])


def rigid_part(matrices: Floats) -> Floats:
    """`(..., 4, 4)` matrices without their scale."""
    rigid = matrices.copy()
    rigid[..., :3, :3] = to_matrix(from_matrix(matrices))
    return rigid


def twist_angle(q: Floats, axis: Floats) -> Floats:
    """How far `q` turns about a unit `axis`, up to half a turn either way."""
    return _wrapped(2 * np.arctan2(q[..., 1:] @ axis, q[..., 0]))


def from_euler(angles: Floats, order: str) -> Floats:
    """From x, y and z angles; `order` names the axes as Blender does, first turn first."""
    q = IDENTITY
    for axis in map("XYZ".index, order):
        q = multiply(about(np.eye(3)[axis], angles[..., axis]), q)
    return q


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
