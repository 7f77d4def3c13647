"""Array types and the small vector and signal helpers that numpy lacks.

Frames come first in an array's shape, but lie next to each other in memory, as in Fortran's order. Each operation
is then a few long loops and not many of length three, which is several times faster. Any order gives the same result.
A drag solves one frame, where each call to numpy costs more than its sums, so the commonest helpers do those in Python.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

TINY = 1e-12
UP = np.array([0.0, 0.0, 1.0])
LEVEL = np.array([1.0, 1.0, 0.0])  # multiply by this to drop the vertical part


def dot(a: Floats, b: Floats) -> Floats:
    if a.shape == b.shape == (1, 3):
        ((x, y, z),), ((u, v, w),) = a.tolist(), b.tolist()
        return np.array((x * u + y * v + z * w,))
    return np.einsum("...i,...i->...", a, b)


def cross(a: ArrayLike, b: ArrayLike) -> Floats:
    """`np.cross`, which spends most of its time on checking axes."""
    a, b = np.asarray(a), np.asarray(b)
    if a.size == b.size == 3:
        (x, y, z), (u, v, w) = a.ravel().tolist(), b.ravel().tolist()
        return np.array((y * w - z * v, z * u - x * w, x * v - y * u), float, ndmin=max(a.ndim, b.ndim))
    ax, ay, az, bx, by, bz = a[..., 0], a[..., 1], a[..., 2], b[..., 0], b[..., 1], b[..., 2]
    return gathered(ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx)


def gathered(*components: Floats) -> Floats:
    """Arrays of one shape, side by side on a new last axis."""
    result = np.empty((*components[0].shape, len(components)), order="F")
    for index, component in enumerate(components):
        result[..., index] = component
    return result


def stacked(arrays: Sequence[Floats], axis: int = 1) -> Floats:
    """`np.stack`, in our order of memory."""
    shape = arrays[0].shape
    result = np.empty((*shape[:axis], len(arrays), *shape[axis:]), np.result_type(*arrays, np.float32), "F")
    for own, array in zip(np.moveaxis(result, axis, 0), arrays, strict=True):
        own[:] = array
    return result


def picked(values: NDArray[Any], frames: slice | Ints) -> NDArray[Any]:
    """`values[frames]`, in our order of memory."""
    if isinstance(frames, slice):
        return values[frames]
    frames = np.asarray(frames)
    # `take` knows no masks, and would first copy all of an array that is in another order.
    is_plain = values.flags.f_contiguous and frames.ndim == 1 and frames.dtype.kind == "i"
    return values.T.take(frames, -1).T if is_plain else np.asfortranarray(values[frames])


def repeated(value: ArrayLike, count: int) -> Floats:
    """One value for each of `count` frames."""
    result = np.empty((count, *np.shape(value)), order="F")
    result[:] = value
    return result


def linear(table: Floats, values: Floats) -> Floats:
    """Vectors `(..., n)` through one `(m, n)` matrix."""
    if values.size <= 16:
        return values.dot(table.T)
    return (table @ values.T.reshape(values.shape[-1], -1)).reshape(len(table), *values.shape[-2::-1]).T


def applied(matrices: Floats, vectors: Floats) -> Floats:
    """Vectors `(..., n)` through matrices `(..., m, n)`."""
    if matrices.ndim == 3 and vectors.ndim == 2 and len(matrices) == len(vectors) == 1:
        return vectors.dot(matrices[0].T)
    return np.einsum("...ij,...j->...i", matrices, vectors)


def composed(a: Floats, b: Floats) -> Floats:
    """`a @ b`, which would give its result in the other order of memory."""
    return np.einsum("...ij,...jk->...ik", a, b, order="F")


def adjugate(matrices: Floats) -> Floats:
    """The inverse of 3x3 matrices, times the determinant."""
    if matrices.shape[:-2] == (1,):
        (a, b, c), (d, e, f), (g, h, i) = matrices[0, :3, :3].tolist()
        first, second = (e * i - f * h, c * h - b * i, b * f - c * e), (f * g - d * i, a * i - c * g, c * d - a * f)
        return np.array(((first, second, (d * h - e * g, b * g - a * h, a * e - b * d)),))
    x, y, z = matrices[..., :3, 0], matrices[..., :3, 1], matrices[..., :3, 2]
    rows = np.empty((*x.shape, 3), order="F")
    rows[..., 0, :], rows[..., 1, :], rows[..., 2, :] = cross(y, z), cross(z, x), cross(x, y)
    return rows


def determinant(matrices: Floats) -> Floats:
    """Of 3x3 or affine 4x4 matrices."""
    return dot(matrices[..., :3, 0], cross(matrices[..., :3, 1], matrices[..., :3, 2]))


def inverted(matrices: Floats) -> Floats:
    """Of 3x3 or affine 4x4 matrices. `np.linalg.inv` starts threads for each, which crawls on a busy machine."""
    scaled, result = adjugate(matrices), np.array(matrices, float, order="F")
    volume = dot(scaled[..., 0, :], matrices[..., :3, 0])
    result[..., :3, :3] = scaled / np.where(volume == 0, np.inf, volume)[..., None, None]
    if matrices.shape[-1] == 4:
        result[..., :3, 3] = -applied(result[..., :3, :3], matrices[..., :3, 3])
    return result


def norm(vectors: Floats) -> Floats:
    if vectors.shape == (1, 3):
        return np.array((math.hypot(*vectors.tolist()[0]),))
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Floats) -> Floats:
    """Vectors of length one; a zero vector stays zero."""
    if vectors.size == vectors.shape[-1]:
        return vectors / (math.hypot(*vectors.ravel().tolist()) or 1.0)
    return vectors / np.maximum(norm(vectors), 1e-300)[..., None]


def across(vectors: Floats, axis: Floats) -> Floats:
    """The part of `vectors` at right angles to the unit `axis`."""
    return vectors - dot(vectors, axis)[..., None] * axis


def perpendicular(axis: Floats, preferred: Floats) -> Floats:
    """A unit vector at right angles to the unit `axis`, as near to `preferred` as there is one."""
    wanted = across(unit(preferred), axis)
    if (norm(wanted) > 1e-6).all():
        return unit(wanted)
    spare = across(np.eye(3)[np.abs(axis).argmin(-1)], axis)
    return unit(np.where(norm(wanted)[..., None] > 1e-6, wanted, spare))


def angle_between(a: Floats, b: Floats) -> Floats:
    return np.arctan2(norm(cross(a, b)), dot(a, b))


def shortened(vectors: Floats, longest: Floats | float) -> Floats:
    """`vectors`, cut to the length `longest` where they exceed it."""
    return vectors * np.minimum(1.0, longest / np.maximum(norm(vectors), TINY))[..., None]


def transform(matrices: Floats, points: Floats) -> Floats:
    """Points `(..., 3)` through affine matrices `(..., 4, 4)`."""
    return applied(matrices[..., :3, :3], points) + matrices[..., :3, 3]


def untransform(matrices: Floats, points: Floats) -> Floats:
    """The points that `transform` would take to these."""
    scaled = adjugate(matrices)
    volume = dot(scaled[..., 0, :], matrices[..., :3, 0])
    return applied(scaled, points - matrices[..., :3, 3]) / volume[..., None]


def smoothstep(values: Floats, low: float, high: float) -> Floats:
    """Zero up to `low`, one from `high`, and an eased ramp between."""
    ramp = np.minimum(np.maximum((values - low) / (high - low), 0.0), 1.0)
    return ramp * ramp * (3 - 2 * ramp)


def runs(mask: Bools) -> list[slice]:
    """The unbroken stretches in which `mask` is true."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    edges = (padded[1:] != padded[:-1]).nonzero()[0].tolist()
    return list(map(slice, edges[::2], edges[1::2]))


def windows(values: Floats, radius: int) -> Floats:
    """A view with a new last axis that holds each frame's neighbours; the ends are repeated."""
    padded, shape = (
        values.take(np.arange(-radius, len(values) + radius), 0, mode="clip"),
        (*values.shape, 2 * radius + 1),
    )
    return np.lib.stride_tricks.as_strided(padded, shape, (*padded.strides, padded.strides[0]), writeable=False)


def median(values: Floats, axis: int = 0) -> Floats:
    """`np.median` of numbers, which spends most of its time on checks."""
    ordered, count = np.sort(values, axis), values.shape[axis]
    return (ordered.take((count - 1) // 2, axis) + ordered.take(count // 2, axis)) / 2


def travelled(steps: Floats) -> Floats:
    """The path from zero that takes these steps."""
    path = np.zeros((len(steps) + 1, *steps.shape[1:]))
    np.cumsum(steps, axis=0, out=path[1:])
    return path


def bridged(values: Floats, known: Bools) -> Floats:
    """`values` where they are known, and straight lines in between."""
    frames = np.arange(len(values))
    return np.interp(frames, frames[known], values[known])


def resampled(values: Floats, places: Floats) -> Floats:
    """`values` at fractional frames, along a Catmull-Rom curve through them."""
    if len(values) < 3:
        values = np.stack([values[0], (values[0] + values[-1]) / 2, values[-1]])
        places = 2 * places
    before, after = 3 * (values[0] - values[1]) + values[2], 3 * (values[-1] - values[-2]) + values[-3]
    padded = np.concatenate([before[None], values, after[None]])
    index = np.clip(np.floor(places).astype(int), 0, len(values) - 2)
    t = np.clip(places - index, 0.0, 1.0).reshape(-1, *[1] * (values.ndim - 1))
    a, b, c, d = (padded[index + shift] for shift in range(4))
    return b + t / 2 * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))


def cumulative_shares(weights: tuple[float, ...], count: int) -> Floats:
    """The running total of `weights`, stretched over `count` joints, ending at one."""
    totals = np.cumsum([0.0, *weights])
    return np.interp(np.arange(1, count + 1) / count, np.linspace(0.0, 1.0, len(totals)), totals / totals[-1])


def frames_from(marked: Bools) -> Floats:
    """How many frames away the nearest marked one is."""
    frames = np.arange(len(marked), dtype=float)
    before = np.maximum.accumulate(np.where(marked, frames, -np.inf))
    after = np.minimum.accumulate(np.where(marked, frames, np.inf)[::-1])[::-1]
    return np.minimum(frames - before, after - frames)
