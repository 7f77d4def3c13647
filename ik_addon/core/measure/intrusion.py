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
CHUNK = 100  # frames whose rays are cast at once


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


def intrusions(
    flesh: Flesh, solid: Solid, matrices: Floats, centres: Floats, frames: Ints, among: Bools | bool = True
) -> Intrusions:
    """`matrices` of all bones, and the `centres` of all sections, are on these `frames` of the scene.

    `among` `(frames, sections)` marks those that are looked at.
    """
    found: list[tuple[Ints, Ints, Ints, Floats]] = [
        (np.zeros(0, int), np.zeros(0, int), np.zeros(0, int), np.zeros((0, 3)))
    ]
    found += _flagged(flesh, solid, matrices, centres, frames, among)
    at, sections, quarters, points = map(np.concatenate, zip(*found, strict=True))
    spots = solid.closest(points, frames[at], DEEPEST * flesh.anatomy.size)
    return Intrusions(at, sections, quarters, points, spots).only(np.isfinite(spots[:, 0]))


def _flagged(
    flesh: Flesh, solid: Solid, matrices: Floats, centres: Floats, frames: Ints, among: Bools | bool
) -> Iterator[tuple[Ints, Ints, Ints, Floats]]:
    is_near = among & (solid.beyond_box(centres, frames[:, None]) < flesh.radii)
    if not is_near.any():
        return
    is_buried = among & _buried(flesh, solid, centres, frames, np.flatnonzero(is_near.any(1)))
    at, sections = np.nonzero(is_near & ~is_buried)
    own, clear = centres[at, sections], np.where(is_buried, 0.0, np.inf)  # around each centre, free of faces
    clear[at, sections] = norm(solid.closest(own, frames[at], float(flesh.radii[sections].max(initial=0.0))) - own)
    is_met = clear < flesh.radii
    for chunk in np.array_split(met := np.flatnonzero(is_met.any(1)), len(met) // CHUNK + 1) if is_met.any() else ():
        rays = []
        for number in np.flatnonzero(is_met[chunk].any(0)):
            section, at = flesh.sections[number], chunk[is_met[chunk, number]]
            points = section.points(matrices, at)
            row, point = np.nonzero(norm(points - centres[at, number, None]) >= clear[at, number, None])
            rays.append((at[row], np.full(len(row), number), section.quarters[point], points[row, point]))
        at, sections, quarters, points = map(np.concatenate, zip(*rays, strict=True))
        rows = np.isfinite(solid.along(centres[at, sections], points, frames[at])[0]) != is_buried[at, sections]
        yield at[rows], sections[rows], quarters[rows], points[rows]


def _buried(flesh: Flesh, solid: Solid, centres: Floats, frames: Ints, at: Ints) -> Bools:
    """`(frames, sections)`: whose centres are inside. Only the frames `at` are looked at."""
    found, own = np.zeros(centres.shape[:2], bool), centres[at]
    links = own[:, flesh.parents].reshape(-1, 3), own.reshape(-1, 3), frames[at].repeat(own.shape[1])
    is_odd = np.isfinite(solid.crossings(*links)).sum(1).reshape(own.shape[:2]) % 2 == 1
    for number, parent in enumerate(flesh.parents[1:], 1):
        is_odd[:, number] ^= is_odd[:, parent]
    row, section = np.nonzero(is_odd)
    points, when = own[row, section], frames[at[row]]
    is_inside = np.zeros(len(points), bool)
    if not solid.prop.is_flesh:  # a body is no sheet
        is_inside = np.isfinite(solid.closest(points, when, BEHIND * flesh.anatomy.size)[:, 0])
    is_inside[~is_inside] = solid.encloses(points[~is_inside], when[~is_inside])
    found[at[row], section] = is_inside
    return found
