"""Figures by part and object: how deep the skin is inside each, and the gap and slip of what rests on one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, across, norm, runs, travelled, unit, windows
from ..body.sections import BARE_LIMB, DIRECTIONS, Flesh
from ..geometry.solid import Solid
from ..inspection import FLOAT, PENETRATION, SLIDE, Finding, Inspection
from ..pose import Pose
from .intrusion import intrusions

CHUNK = 1000  # frames whose skin is held at once
SAMPLE = 1 / 15  # seconds between the poses on which a gap and a slip are read
# Lengths are in sizes.
FURTHEST = 0.5  # a gap that is read
TOUCH, BEARING = 0.012, 0.01  # from an object that a part is on it; and from its nearest point, for those that bear it
REST_SPEED, REST = 0.1, 0.3  # sizes a second, and seconds: a hand or foot that is on an object so slowly and long rests
GIVE = 0.015  # by which flesh presses into flesh
NEAREST = 24  # points of a part that are read between the poses on which all are
HANGS = 0.1  # a part that is higher over the ground while the set bears the body does not float


class Resting(NamedTuple):
    """Some sections that are meant to rest on a solid."""

    part: int
    sections: Ints
    solid: Solid
    frames: slice


@dataclass(frozen=True, eq=False)
class SetInspector:
    flesh: Flesh
    solids: Sequence[Solid]
    step: float
    meant: Sequence[Resting] = ()  # these are measured however far off they are, besides what is found to rest

    def added_to(self, on_ground: Inspection, pose: Pose) -> Inspection:
        """The pose has the anatomy's tips."""
        found = list[Finding]()
        for start in range(0, len(pose), CHUNK):
            frames = np.arange(start, min(start + CHUNK, len(pose)))
            found += self._findings(pose[frames].precise().world_matrices(), frames)
        size = self.flesh.anatomy.size
        borne = [each for each in found if each.kind == FLOAT and each.length < HANGS * size]

        def is_explained(own: Finding) -> bool:
            """The ground's measure takes a part on a rung, or one that dangles from a seat, for one in the air."""
            is_high = own.kind == FLOAT and own.length > HANGS * size
            return own.kind != PENETRATION and any(
                each.overlaps(own.frames) and (is_high or each.part == own.part) for each in borne
            )

        return replace(on_ground, findings=(*(each for each in on_ground.findings if not is_explained(each)), *found))

    def _findings(self, matrices: Floats, frames: Ints) -> Iterator[Finding]:
        flesh, centres, first = self.flesh, self.flesh.centres(matrices), int(frames[0])
        doubt = flesh.is_guessed * BARE_LIMB / 2 * flesh.anatomy.size
        for solid in self.solids:
            inside, name = intrusions(flesh, solid, matrices, centres, frames), solid.prop.name
            depths, give = np.zeros(matrices.shape[:2]), solid.prop.is_flesh * GIVE * flesh.anatomy.size
            np.maximum.at(depths, (inside.frames, flesh.parts[inside.sections]), inside.depths - doubt - give)
            for part in np.flatnonzero(depths.any(0)).tolist():
                for run in runs(depths[:, part] > 0):
                    span = slice(first + run.start, first + run.stop)
                    yield Finding(PENETRATION, flesh.names[part], span, float(depths[run, part].max()), on=name)
            meant = [each for each in self.meant if each.solid.prop is solid.prop]
            for each in (*meant, *(self._rests(solid, matrices, centres, frames, meant))):
                span = slice(max(each.frames.start, first), min(each.frames.stop, first + len(frames)))
                if len(at := np.arange(span.start, span.stop, self._lag) - first):
                    gaps, slip, _ = self._read(each, matrices, at, frames)
                    gap = float(np.median(gaps * (depths[at, each.part] == 0)))
                    yield Finding(FLOAT, flesh.names[each.part], span, max(gap - doubt, 0.0), on=name)
                    yield Finding(SLIDE, flesh.names[each.part], span, slip, on=name)

    @property
    def _lag(self) -> int:
        return max(round(SAMPLE / self.step), 1)

    def _rests(
        self, solid: Solid, matrices: Floats, centres: Floats, frames: Ints, meant: list[Resting]
    ) -> Iterator[Resting]:
        """Hands and feet that lie still on a touched object, whether or not anyone meant them to."""
        flesh, anatomy, lag = self.flesh, self.flesh.anatomy, self._lag
        ankles = [leg.ankle for leg in anatomy.legs]
        ends = (*(arm.wrist for arm in anatomy.arms), *ankles)
        for part in ends if solid.prop.is_touched and not solid.prop.is_flesh else ():
            if not len(sections := np.flatnonzero(flesh.parts == part)):
                continue
            middle = centres[:, sections].mean(1)
            path = windows(solid.local(middle, frames), lag)
            is_slow = norm(path[..., -1] - path[..., 0]) < REST_SPEED * anatomy.size * 2 * lag * self.step
            for run in runs(is_slow & (solid.beyond_box(middle, frames) < flesh.radii[sections].max())):
                span = slice(int(frames[run.start]), int(frames[run.stop - 1]) + 1)
                is_known = any(
                    each.part == part and each.frames.start < span.stop and span.start < each.frames.stop
                    for each in meant
                )
                if (run.stop - run.start) * self.step > REST and not is_known:
                    found, at = (
                        Resting(part, sections, solid, span),
                        np.linspace(run.start, run.stop - 1, 3).astype(int),
                    )
                    gaps, _, normals = self._read(found, matrices, at, frames)
                    # A foot beside the leg of a chair stands on the floor, which has its own figures.
                    is_borne = part not in ankles or (normals[:, 2] > 0.5).all()
                    if gaps.max() < TOUCH * anatomy.size and is_borne:
                        yield found

    def _read(self, resting: Resting, matrices: Floats, at: Ints, frames: Ints) -> tuple[Floats, float, Floats]:
        """On the frames `at`: the gaps, the travel of the bearing point that moves least, and the normals."""
        solid, size = resting.solid, self.flesh.anatomy.size
        points = self.flesh.points(resting.sections, matrices, at)

        def apart(own: Floats, when: Ints) -> Floats:
            spots = solid.closest(own.reshape(-1, 3), when.repeat(own.shape[1]), FURTHEST * size).reshape(own.shape)
            return np.nan_to_num(own - spots, nan=FURTHEST * size / np.sqrt(3))

        some = np.unique(np.linspace(0, len(at) - 1, 3 + len(at) // 16).astype(int))
        points = points[:, np.unique(np.argsort(norm(apart(points[some], frames[at[some]])), axis=1)[:, :NEAREST])]
        offsets, own = apart(points, frames[at]), solid.local(points, frames[at, None])
        distances, rows = norm(offsets), np.arange(len(at))
        bears = distances <= distances.min(1, keepdims=True) + BEARING * size
        normals = unit(own - solid.local(points - offsets, frames[at, None]))[rows, distances.argmin(1)]
        steps = across(np.diff(own, axis=0), normals[:-1, None])
        least = steps[rows[:-1], np.where(bears[1:] | bears[:-1], norm(steps), np.inf).argmin(1)]
        path = travelled(least)
        return (
            distances.min(1),
            float(np.ptp(path @ DIRECTIONS.T, axis=0).max()),
            unit(offsets[rows, distances.argmin(1)]),
        )
