"""How deep a chain's segments lie in capsules. A sphere is a capsule whose ends meet."""

from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from . import lanes

CONSIDERED = 8  # pairs of segment and obstacle, on each frame


class Touches(NamedTuple):
    """The nearest pairs; arrays end in `(pairs, frames)`."""

    depths: Floats  # negative while clear
    points: Floats  # on the segment
    normals: Floats  # the way out
    segments: Ints


def touches(points: Floats, capsules: Floats, radii: Floats) -> Touches:
    starts, steps = points[:, None, :-1], np.diff(points, axis=1)[:, None]
    ends, axes = capsules[:, 0, :, None], (capsules[:, 1] - capsules[:, 0])[:, :, None]
    along, other = _nearest_shares(starts - ends, steps, axes)
    nearest = starts + along * steps
    away = nearest - (ends + other * axes)
    depths = radii[:, None] - lanes.norm(away)
    # A segment right through the middle has no nearer side, so it is given one.
    away = away + 1e-7 * lanes.unit(lanes.cross(steps, axes + np.reshape([3e-5, 2e-6, 1e-6], (3, 1, 1, 1))))
    # The root cannot get out of the way.
    depths[:, 0] = np.where(along[:, 0] > 0, depths[:, 0], -1.0)

    frames = points.shape[-1]
    order = np.argsort(-depths.reshape(-1, frames), axis=0, kind="stable")[:CONSIDERED]
    nearest, away = (np.take_along_axis(each.reshape(3, -1, frames), order[None], 1) for each in (nearest, away))
    depths = np.take_along_axis(depths.reshape(-1, frames), order, 0)
    return Touches(depths, nearest, lanes.unit(away), order % steps.shape[2])


def _nearest_shares(apart: Floats, one: Floats, other: Floats) -> tuple[Floats, Floats]:
    """How far along each of two segments they come nearest. `apart` runs from the other's start to one's."""
    a, b, c = lanes.dot(one, one) + 1e-300, lanes.dot(one, other), lanes.dot(other, other) + 1e-300
    d, e = lanes.dot(one, apart), lanes.dot(other, apart)
    first = np.clip((b * e - c * d) / np.maximum(a * c - b * b, 1e-18), 0.0, 1.0)
    second = np.clip(b * first + e, 0.0, c) / c
    return np.clip(b * second - d, 0.0, a) / a, second
