"""The skin that is inside a solid, or through it.

The middle of the trunk is taken to be free. From there each section's centre is reached through the body, and each
point from its centre: what lies behind a face on that way is inside. So a mesh may be open, flipped or a single sheet.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import TINY, Bools, Floats, Ints, across, dot, norm, unit
from ..body.sections import Flesh
from ..geometry.solid import Solid

BEHIND = 0.25  # sizes behind a sheet up to which a limb is through it. Further on, it has left an open mesh
SMALL = 1.5  # sizes across
DEEPEST = 1.0  # sizes
UNMOVED = 0.003  # sizes: a section that has gone less far is as it was, moved along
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
    none = np.zeros(0, int)
    found: list[tuple[Ints, Ints, Ints, Floats]] = [(none, none, none, np.zeros((0, 3)))]
    is_near = among & (solid.beyond_box(centres, frames[:, None]) < flesh.radii)
    if not is_near.any():
        return Intrusions(*found[0], found[0][-1])
    is_buried = among & _buried(flesh, solid, centres, frames, np.flatnonzero(is_near.any(1)))
    is_new = _has_moved(flesh, solid, matrices, centres, frames)
    is_new[1:] |= (is_near[1:] != is_near[:-1]) | (is_buried[1:] != is_buried[:-1])
    found += _flagged(flesh, solid, matrices, centres, frames, is_near & is_new, is_buried & is_new)
    at, sections, quarters, points = map(np.concatenate, zip(*found, strict=True))
    spots = solid.closest(points, frames[at], DEEPEST * flesh.anatomy.size)
    rows = Intrusions(at, sections, quarters, points, spots).only(np.isfinite(spots[:, 0]))
    return _held_over(rows, is_new, centres)


def _has_moved(flesh: Flesh, solid: Solid, matrices: Floats, centres: Floats, frames: Ints) -> Bools:
    """`(frames, sections)`: where to look anew. A body that sits or leans hardly moves against what stands still."""
    found = np.ones(centres.shape[:2], bool)
    if not solid.prop.moves:
        axes = matrices[:, [each.bone for each in flesh.sections], :3, :2]
        turns = np.sqrt(np.square(np.diff(axes, axis=0)).sum(2).max(2) / np.square(axes[1:, :, :, 0]).sum(2).clip(TINY))
        travel = np.cumsum(norm(np.diff(centres, axis=0)) + turns * flesh.radii, axis=0)
        found[1:] = np.diff(travel // (UNMOVED * flesh.anatomy.size), axis=0, prepend=0.0) > 0
    return found


def _held_over(rows: Intrusions, is_new: Bools, centres: Floats) -> Intrusions:
    """With copies of the rows on the frames up to the next look. Each goes with its section, against a plane."""
    nexts = np.full(is_new.shape, len(is_new))
    nexts[:-1] = np.where(is_new[1:], np.arange(1, len(is_new))[:, None], len(is_new))
    nexts = np.minimum.accumulate(nexts[::-1], axis=0)[::-1]
    counts = nexts[rows.frames, rows.sections] - rows.frames
    if counts.max(initial=1) == 1:
        return rows
    at, sections, quarters, points, spots = rows.only(np.arange(len(counts)).repeat(counts))
    later = at + np.arange(len(at)) - (np.cumsum(counts) - counts).repeat(counts)
    steps, ways = centres[later, sections] - centres[at, sections], unit(spots - points)
    found = Intrusions(later, sections, quarters, points + steps, spots + across(steps, ways))
    return found.only(dot(found.spots - found.points, ways) > 0)


def _flagged(
    flesh: Flesh, solid: Solid, matrices: Floats, centres: Floats, frames: Ints, is_near: Bools, is_buried: Bools
) -> Iterator[tuple[Ints, Ints, Ints, Floats]]:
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
    if solid.girth < SMALL * flesh.anatomy.size:  # anything larger that is all round the trunk is a room
        rows = np.flatnonzero(solid.beyond_box(own[:, 0], frames[at]) == 0)
        is_odd[rows, 0] = solid.encloses(own[rows, 0], frames[at[rows]])
    for number, parent in enumerate(flesh.parents[1:], 1):
        is_odd[:, number] ^= is_odd[:, parent]
    row, section = np.nonzero(is_odd)
    points, when = own[row, section], frames[at[row]]
    is_inside = np.zeros(len(points), bool)
    if not solid.prop.is_flesh:  # a body is no sheet
        spots = solid.closest(points, when, BEHIND * flesh.anatomy.size)
        near = np.flatnonzero(np.isfinite(spots[:, 0]))
        # A way that grazes an edge miscounts, and all beyond it would seem inside. So a second one has to agree.
        ends = spots[near] + unit(spots - points)[near] * BEHIND * flesh.anatomy.size
        is_inside[near] = np.isfinite(solid.crossings(points[near], ends, when[near])).sum(1) % 2 == 1
        is_inside[near] &= ~solid.encloses(ends, when[near])
    is_inside[~is_inside] = solid.encloses(points[~is_inside], when[~is_inside])
    found[at[row], section] = is_inside
    return found
