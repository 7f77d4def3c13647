"""A curve as a line of points on each frame, and the curve forms that Blender has."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import TINY, Floats, dot, norm, unit

SAMPLES = 48  # for each segment between control points


@dataclass(frozen=True, eq=False)
class Curve:
    """World points `(frames, points, 3)` and their tilt `(frames, points)`. One row serves every frame.

    A closed curve ends on its first point. An open one goes on straight past both ends.
    """

    points: Floats
    tilts: Floats
    closed: bool = False

    @cached_property
    def distances(self) -> Floats:
        return np.pad(np.cumsum(norm(np.diff(self.points, axis=1)), axis=1), ((0, 0), (1, 0)))

    @property
    def length(self) -> Floats:
        return self.distances[:, -1]

    def at(self, distance: Floats) -> tuple[Floats, Floats, Floats]:
        """Point, direction and tilt, at one distance along the curve for each frame."""
        rows = np.arange(len(distance)) % len(self.points)
        length = self.length[rows]
        distance = distance % np.maximum(length, TINY) if self.closed else distance
        # All rows laid end to end, so that one search serves them.
        starts = np.arange(len(self.points)) * (self.length.max() + 1)
        inside = np.clip(distance, 1e-9 * length, (1 - 1e-9) * length) + starts[rows]
        found = np.searchsorted((self.distances + starts[:, None]).ravel(), inside) - 1
        piece = np.clip(found - rows * self.points.shape[1], 0, self.points.shape[1] - 2)
        step = self.points[rows, piece + 1] - self.points[rows, piece]
        share = (distance - self.distances[rows, piece]) / np.maximum(norm(step), TINY)
        tilt = self.tilts[rows, piece] + np.clip(share, 0, 1) * (self.tilts[rows, piece + 1] - self.tilts[rows, piece])
        return self.points[rows, piece] + share[:, None] * step, unit(step), tilt

    def nearest(self, points: Floats) -> Floats:
        """How far along the curve it comes nearest to one point for each frame."""
        found = np.empty(len(points))
        for first in range(0, len(points), 256):
            frames = np.arange(first, min(first + 256, len(points)))
            rows = frames % len(self.points)
            steps, offsets = np.diff(self.points[rows], axis=1), points[frames, None] - self.points[rows, :-1]
            shares = np.clip(dot(offsets, steps) / np.maximum(dot(steps, steps), 1e-300), 0.0, 1.0)
            piece = norm(offsets - shares[..., None] * steps).argmin(1)
            found[frames] = self.distances[rows, piece] + (shares * norm(steps))[frames - first, piece]
        return found

    def ahead(self, point: Floats, distance: Floats, radius: Floats) -> Floats:
        """The first distance past `distance` at which the curve is `radius` away from `point`."""
        for _ in range(200):
            # The curve cannot get further away than it is long, so this never steps over the answer.
            short = np.maximum(radius - norm(self.at(distance)[0] - point), 0.0)
            if (short <= 1e-12 * radius).all():
                break
            distance = distance + short * (short > 1e-12 * radius)
        return distance


def bezier(left: Floats, knots: Floats, right: Floats, closed: bool) -> Floats:
    """Samples of a Bezier spline from its handles and knots `(..., knots, values)`."""
    following = [np.roll(each, -1, axis=-2) for each in (left, knots)]
    controls = np.stack([knots, right, *following], axis=-2)[..., : None if closed else -1, :, :]
    t = np.linspace(0.0, 1.0, SAMPLES, endpoint=False)[:, None]
    basis = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    samples = (basis @ controls).reshape(*knots.shape[:-2], -1, knots.shape[-1])
    return np.concatenate([samples, controls[..., -1:, -1, :]], axis=-2)


def nurbs(controls: Floats, weights: Floats, order: int, closed: bool, to_ends: bool, pieces: bool) -> Floats:
    """Samples of a NURBS from `controls` `(..., points, values)`. With `pieces`, its knots make Bezier segments."""
    order = min(order, controls.shape[-2])
    indices = np.arange(controls.shape[-2] + closed * (order - 1)) % controls.shape[-2]
    count = len(indices)
    inner = order - 1 if pieces else 1
    first = ([1, order - 1] if closed else [order]) if to_ends else [min(2, inner)]
    knots = np.repeat(np.arange(count + order + len(first), dtype=float), first + [inner] * (count + order))
    knots = knots[: count + order]
    if closed or to_ends:
        # The last knots repeat the spacing of the first.
        own = controls.shape[-2]
        knots[own:] = knots[own] + knots[: len(knots) - own]
    t = np.linspace(knots[order - 1], knots[count] - 1e-12, SAMPLES * (count - order + 1) + 1)[:, None]
    basis = ((t >= knots[:-1]) & (t < knots[1:])).astype(float)
    for degree in range(1, order):
        rising = (t - knots[:-degree]) / np.maximum(knots[degree:] - knots[:-degree], TINY) * basis
        basis = rising[:, :-1] + (basis - rising)[:, 1:]
    weighted = basis * weights[..., None, indices]
    return weighted @ controls[..., indices, :] / weighted.sum(-1, keepdims=True)
