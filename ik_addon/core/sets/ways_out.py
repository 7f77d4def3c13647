"""The way out of a solid. Each stay of a part inside takes one, so that a head ducks a beam and does not jump it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, applied, frames_from, norm, runs, transform, unit
from ..body.sections import DIRECTIONS, Flesh
from ..geometry.solid import Solid
from ..measure.intrusion import Intrusions, intrusions

WAYS = DIRECTIONS[np.count_nonzero(DIRECTIONS, axis=1) < 3]  # across a box's faces and edges
TRIED = 24  # points of a stay for which each way is tried
STRIDE = 1.0  # seconds around the trunk's passing through something in which the limbs are in it too
LENGTHWISE = 3.0  # times as much again counts a way along a bone
PUSHES = 3  # a part that is deep inside after so many has no way through
# Lengths are in sizes.
FURTHEST = 0.45  # nor has one that would go further
ROOM = 0.1  # a narrower gap between two faces takes no limb
NUDGE = 0.06  # a shorter push wrenches nothing
SHALLOW = 0.012  # a stay that is no deeper leaves by the nearest face


class Exits(NamedTuple):
    frames: Ints
    sections: Ints
    points: Floats
    ways: Floats
    lengths: Floats
    depth: float


class WaysOut:
    """For one solid on some `frames` of the scene. It remembers each part's way, so that no round pushes it back."""

    def __init__(self, flesh: Flesh, solid: Solid, trunk: Floats, frames: Ints, step: float) -> None:
        """`trunk` is the path of the body's middle."""
        self.flesh, self.solid, self.frames = flesh, solid, frames
        shape = len(frames), flesh.parts.max() + 1
        self._taken, self._pushes = np.zeros((*shape, 3)), np.zeros(shape, int)
        self._is_far = np.zeros(shape, bool)
        starts = transform(solid.at(frames[1:]), solid.local(trunk[:-1], frames[:-1]))
        crosses = np.append(np.isfinite(solid.along(starts, trunk[1:], frames[1:])[0]), False)
        self.blocked: Bools = np.zeros(shape, bool)  # by frame and part: there is no way through
        self.spared: Bools = np.zeros(shape, bool)  # and where it is not pushed, as a hand round a rung is not
        self.blocked[(frames_from(crosses) * step < STRIDE) & crosses.any()] = True

    def give_up(self, marked: Bools) -> None:
        """On the long pushes that `marked` `(frames, bones)` meets."""
        for part in np.flatnonzero(self._pushes.any(0)):
            for run in runs(marked[:, part]):
                self.blocked[:, part] |= _joined(frames_from(self._is_far[:, part]) <= 2, run)

    def exits(self, matrices: Floats, centres: Floats) -> Iterator[Exits]:
        """For each stay, the deepest point in each quarter of a section."""
        flesh, solid, frames, size = self.flesh, self.solid, self.frames, self.flesh.anatomy.size
        inside = intrusions(flesh, solid, matrices, centres, frames, ~self.spared[:, flesh.parts])
        is_inside = np.zeros(centres.shape[:2], bool)
        is_inside[inside.frames, inside.sections] = True
        inside = inside.only(~self.blocked[inside.frames, flesh.parts[inside.sections]])
        for part in np.unique(flesh.parts[inside.sections]):
            own = inside.only(flesh.parts[inside.sections] == part)
            for run in runs(frames_from(np.bincount(own.frames, minlength=len(frames)) > 0) <= 1):
                stay = own.only((own.frames >= run.start) & (own.frames < run.stop))
                if (depth := float(stay.depths.max())) < SHALLOW * size:
                    yield _deepest(stay, unit(stay.spots - stay.points), stay.depths, depth)
                    continue
                around, rest = slice(max(run.start - 2, 0), run.stop + 2), self._skin_of(stay, matrices)
                way = None
                if self._pushes[run, part].max() < PUSHES:
                    way = self._shallowest(
                        stay, rest, matrices, centres, is_inside, unit(self._taken[around, part].sum(0))
                    )
                if way is None:
                    self.blocked[around, part] |= True
                    self.blocked[:, part] |= _joined(self._pushes[:, part] > 0, run)
                    continue
                self._taken[run, part] += way
                self._pushes[run, part] += 1
                both = Intrusions._make(map(np.concatenate, zip(stay, rest, strict=True)))
                ways = applied(solid.at(frames[both.frames])[:, :3, :3], way)
                lengths = self._lengths(both, ways, np.arange(len(ways)) < len(stay.frames))
                known = lengths > 0
                self._is_far[both.frames[lengths > NUDGE * size], part] = True
                yield _deepest(both.only(known), ways[known], lengths[known], depth)

    def _skin_of(self, stay: Intrusions, matrices: Floats) -> Intrusions:
        """All points of the sections that are inside. A rung in the middle of a shin has to pass those too."""
        found = []
        for number in np.unique(stay.sections):
            at, section = np.unique(stay.frames[stay.sections == number]), self.flesh.sections[number]
            points, quarters = section.points(matrices, at).reshape(-1, 3), np.tile(section.quarters, len(at))
            found.append((at.repeat(len(section.quarters)), np.full(len(points), number), quarters, points, points))
        return Intrusions(*map(np.concatenate, zip(*found, strict=True)))

    def _lengths(self, rows: Intrusions, ways: Floats, is_inside: Bools) -> Floats:
        """How far each point goes to be out; NaN if it finds no face. One outside passes only what is in its flesh."""
        size, when, lengths = self.flesh.anatomy.size, self.frames[rows.frames], np.zeros(len(ways))
        goes, ends = is_inside.copy(), rows.points + ways * self.flesh.radii[rows.sections, None]
        goes[~is_inside] = np.isfinite(self.solid.along(rows.points[~is_inside], ends[~is_inside], when[~is_inside])[0])
        lengths[goes] = self.solid.exits(rows.points[goes], ways[goes], when[goes], FURTHEST * size, ROOM * size)
        return lengths

    def _axis(self, part: int, matrices: Floats) -> Floats:
        """Along a thigh, a shin, or either half of an arm; zero for any other part."""
        limbs = (*(leg.joints for leg in self.flesh.anatomy.legs), *map(tuple, self.flesh.anatomy.arms))
        below = next((second for limb in limbs for first, second in pairwise(limb) if first == part), part)
        return unit(matrices[below, :3, 3] - matrices[part, :3, 3])

    def _shallowest(
        self, stay: Intrusions, rest: Intrusions, matrices: Floats, centres: Floats, is_inside: Bools, earlier: Floats
    ) -> Floats | None:
        """The way, in the solid's space, that gets all of a stay out soonest and leaves it on the body's side."""
        solid, size, order = self.solid, self.flesh.anatomy.size, np.argsort(-stay.depths)
        spread = np.argsort(stay.frames)[np.linspace(0, len(order) - 1, TRIED).astype(int)]
        deep = stay.only(np.concatenate([order[:1], spread, order[: len(order) // 4 : len(order) // TRIED + 1]]))
        others = rest.only(np.linspace(0, len(rest.frames) - 1, 2 * TRIED).astype(int))
        when = self.frames[deep.frames]
        nearest = unit(solid.local(deep.spots, when) - solid.local(deep.points, when))
        ways = np.concatenate([WAYS, nearest[:1], nearest[-3:]])
        tried = Intrusions(*(np.concatenate(each).repeat(len(ways), 0) for each in zip(deep, others, strict=True)))
        turned = applied(solid.at(self.frames[tried.frames])[:, :3, :3], np.resize(ways, tried.points.shape))
        lengths = self._lengths(tried, turned, np.arange(len(turned)) < len(when) * len(ways)).reshape(-1, len(ways))
        needed = np.nan_to_num(lengths).max(0)
        # The section that it hangs from, as far up the body as it takes to be clear of the solid.
        at, free = deep.frames[0], deep.sections[0]
        while free and is_inside[at, free]:
            free = self.flesh.parents[free]
        ends = deep.points[0] + turned[: len(ways)] * (needed[:, None] + SHALLOW * size)
        crossed = solid.along(np.tile(centres[at, free], (len(ways), 1)), ends, when[:1].repeat(len(ways)))[0]
        is_behind = (1 - crossed) * norm(ends - centres[at, free]) > 2 * SHALLOW * size
        # A point that meets no face on its way has no way out, unless it was only hidden behind a corner.
        is_stuck = np.isnan(lengths[: len(when)])
        row, way = np.nonzero(is_stuck)
        steps = turned[row * len(ways) + way] * (needed[way, None] + SHALLOW * size)
        for follows in (0.0, 1.0):  # the rest of the body may stay, or go along
            starts = centres[deep.frames[row], free] + follows * steps
            is_stuck[row, way] &= np.isfinite(solid.along(starts, deep.points[row] + steps, when[row])[0])
        turns_back = (ways @ earlier < 0.3) & earlier.any()
        # A limb cannot slide along its bone: a shin goes back from a rung, and not up.
        along = turned[: len(ways)] @ self._axis(self.flesh.parts[deep.sections[0]], matrices[at])
        costs = (
            needed / (FURTHEST * size) * (1 + LENGTHWISE * along**2)
            + 2 * is_stuck.mean(0)
            + is_behind / 2
            + turns_back / 2
        )
        return ways[costs.argmin()] if costs.min() < 1.5 else None


def _joined(marked: Bools, run: slice) -> Bools:
    """The stretches of `marked` frames that meet a `run`."""
    found = np.zeros(len(marked), bool)
    for each in runs(marked):
        found[each] = each.start <= run.stop and run.start <= each.stop
    return found


def _deepest(rows: Intrusions, ways: Floats, lengths: Floats, depth: float) -> Exits:
    keys, order = (
        (rows.sections * 4 + rows.quarters) * (rows.frames.max(initial=0) + 1) + rows.frames,
        np.argsort(-lengths),
    )
    kept = order[np.unique(keys[order], return_index=True)[1]]
    return Exits(rows.frames[kept], rows.sections[kept], rows.points[kept], ways[kept], lengths[kept], depth)
