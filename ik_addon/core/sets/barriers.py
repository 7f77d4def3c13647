"""The planes that keep skin out of solids and off the ground. They gather from round to round, as cutting planes do."""

import numpy as np

from ..arrays import Bools, Floats, Ints, dot, inverted, transform
from ..body.sections import Flesh
from ..motion.holds import Planes
from ..motion.mechanism import State
from .holding import Floor
from .ways_out import Exits, WaysOut

# Lengths are in sizes.
CLEAR = 0.002  # by which skin is pushed past a face
SLACK = 0.02  # a plane that its point has left by more is dropped
SWING = 0.02  # of its height over the ground, a part keeps up to this
GROUND = -1


class Barriers:
    def __init__(self, flesh: Flesh, floors: list[Floor], ways: list[WaysOut]) -> None:
        self._flesh, self._floors, self._ways = flesh, floors, ways
        self._planes = Planes(np.zeros(0, int), np.zeros(0, int), np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0))
        self._owners = np.zeros((0, 2), int)  # of each plane: the solid's number, and the part

    @property
    def has_stale(self) -> bool:
        return bool(self._stale().any())

    def _stale(self) -> Bools:
        """Which planes push a part that has since been found to have no way through."""
        found = np.zeros(len(self._owners), bool)
        for number, way in enumerate(self._ways):
            own = self._owners[:, 0] == number
            found[own] = way.blocked[self._planes.frames[own], self._owners[own, 1]]
        return found

    def planes(self, state: State, matrices: Floats, found: list[tuple[int, Exits]]) -> Planes:
        """The earlier planes that still bear, those of the ways out that were `found`, and the ground's."""
        flesh, size, earlier = self._flesh, self._flesh.anatomy.size, self._planes
        node_of = state.mechanism.node_of[[each.bone for each in flesh.sections]]
        heights = dot(transform(state.motions[earlier.frames, earlier.nodes], earlier.places), earlier.normals)
        kept = (heights - earlier.levels < SLACK * size) & ~self._stale()
        rows, owners = [earlier.only(kept)], [self._owners[kept]]

        def add(solid: int, frames: Ints, sections: Ints, points: Floats, normals: Floats, lengths: Floats) -> None:
            places = transform(inverted(state.motions[frames, node_of[sections]]), points)
            rows.append(Planes(frames, node_of[sections], places, normals, dot(points, normals) + lengths))
            owners.append(np.column_stack([np.full(len(frames), solid), flesh.parts[sections]]))

        for solid, each in found:
            add(solid, each.frames, each.sections, each.points, each.ways, each.lengths + CLEAR * size)
        for floor in self._floors:
            section = flesh.sections[floor.section]
            points = section.points(matrices, floor.frames)
            lift = np.clip(floor.heights.min(1, keepdims=True), 0.0, SWING * size)
            room = np.maximum(floor.heights - lift, 0.0) + dot(points - floor.points, floor.normals[:, None])
            for quarter in np.unique(section.quarters):
                lowest = np.where(section.quarters == quarter, room, np.inf).argmin(1)
                least = room[np.arange(len(room)), lowest]
                at = np.flatnonzero(least < (-CLEAR if len(earlier.frames) else SLACK) * size)
                sections = np.full(len(at), floor.section)
                add(GROUND, floor.frames[at], sections, points[at, lowest[at]], floor.normals[at], -least[at])
        planes = Planes.joined(rows)
        order = np.argsort(planes.frames, kind="stable")
        self._planes, self._owners = planes.only(order), np.concatenate(owners)[order]
        return self._planes
