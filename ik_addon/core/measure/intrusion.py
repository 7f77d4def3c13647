"""The skin that is inside a solid, or through it.

The middle of the trunk is taken to be free. From there each section's centre is reached through the body, and each
point from its centre: what lies behind a face on that way is inside. So a mesh may be open, flipped or a single sheet.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, norm
from ..body.sections import Flesh
from ..geometry.solid import Solid

BEHIND = 0.25  # sizes behind a sheet up to which a limb is through it. Further on, it has left an open mesh
DEEPEST = 1.0  # sizes


class Intrusions(NamedTuple):
    """A row for each point and frame."""

    frames: Ints  # indices in the matrices
    sections: Ints
    quarters: Ints
    points: Floats
    spots: Floats  # the nearest on the solid

    @property
    def depths(self) -> Floats:
        return norm(self.spots - self.points)

    def only(self, rows: Ints | Bools) -> "Intrusions":
        return Intrusions._make(each[rows] for each in self)


def intrusions(flesh: Flesh, solid: Solid, matrices: Floats, centres: Floats, frames: Ints) -> Intrusions:
    """`matrices` of all bones, and the `centres` of all sections, are on these `frames` of the scene."""
    found: list[tuple[Ints, Ints, Ints, Floats]] = [
        (np.zeros(0, int), np.zeros(0, int), np.zeros(0, int), np.zeros((0, 3)))
    ]
    found += _flagged(flesh, solid, matrices, centres, frames)
    at, sections, quarters, points = map(np.concatenate, zip(*found, strict=True))
    spots = solid.closest(points, frames[at], DEEPEST * flesh.anatomy.size)
    return Intrusions(at, sections, quarters, points, spots).only(np.isfinite(spots[:, 0]))


def _flagged(
    flesh: Flesh, solid: Solid, matrices: Floats, centres: Floats, frames: Ints
) -> Iterator[tuple[Ints, Ints, Ints, Floats]]:
    is_near = solid.beyond_box(centres, frames[:, None]) < flesh.radii
    if not is_near.any():
        return
    is_buried = _buried(flesh, solid, centres, frames, np.flatnonzero(is_near.any(1)))
    for number in np.flatnonzero((is_near | is_buried).any(0)):
        section, at = flesh.sections[number], np.flatnonzero(is_near[:, number] | is_buried[:, number])
        spots = solid.closest(centres[at, number], frames[at], section.radius)
        at = at[np.isfinite(spots[:, 0]) | is_buried[at, number]]
        points, count = section.points(matrices, at).reshape(-1, 3), len(section.quarters)
        shares = solid.along(centres[at, number].repeat(count, 0), points, frames[at].repeat(count))[0]
        rows = np.flatnonzero(np.isfinite(shares) != is_buried[at, number].repeat(count))
        yield at[rows // count], np.full(len(rows), number), section.quarters[rows % count], points[rows]


def _buried(flesh: Flesh, solid: Solid, centres: Floats, frames: Ints, at: Ints) -> Bools:
    """`(frames, sections)`: whose centres are inside. Only the frames `at` are looked at."""
    found, own = np.zeros(centres.shape[:2], bool), centres[at]
    links = own[:, flesh.parents].reshape(-1, 3), own.reshape(-1, 3), frames[at].repeat(own.shape[1])
    is_odd = np.isfinite(solid.crossings(*links)).sum(1).reshape(own.shape[:2]) % 2 == 1
    for number, parent in enumerate(flesh.parents[1:], 1):
        is_odd[:, number] ^= is_odd[:, parent]
    row, section = np.nonzero(is_odd)
    points, when = own[row, section], frames[at[row]]
    is_inside = np.isfinite(solid.closest(points, when, BEHIND * flesh.anatomy.size)[:, 0])
    is_inside[~is_inside] = solid.encloses(points[~is_inside], when[~is_inside])
    found[at[row], section] = is_inside
    return found
