"""Taking a part to its pin. Its limb goes first; what that cannot do at ease, the whole body does."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .. import quaternions
from ..arrays import (
    Bools,
    Floats,
    bridged,
    dot,
    norm,
    shortened,
    transform,
)
from ..body import chains, limb
from ..measure.intrusion import intrusions
from ..motion import solve as motion
from ..motion.holds import InFront
from ..pose import Pose
from ..sets import fingers
from ..sets.barriers import Barriers
from ..sets.objective import start_of
from ..sets.ways_out import Exits, WaysOut
from .objective import EASY_BEND, INSIDE, PINNED, PULL, WRIST, Objective
from .part import HAND, SEAT, Part
from .spots import Laying
from .wrists import Arm, WristRange

ROUNDS = 4
SOFTER = 30.0, 6.0  # times each hold's σ, in the solves before those
FULL = 0.999  # of influence
# Lengths are in sizes.
EXACT, SOUND = 5e-5, 0.002  # a miss that needs no solve; and a gap or a depth that does not show
SETTLED, NEAR = 2e-4, 0.05  # a step that ends a solve; and a miss that needs no soft start
SHOWS = 0.006  # a depth that is reported
ARC = 0.04  # over a surface, on the way to it


class Reached(NamedTuple):
    pose: Pose
    targets: Floats  # where the pinned point is meant to be
    depths: Floats  # of the body in the surface, where that is the pin's doing


@dataclass(frozen=True, eq=False)
class Reach:
    """Arrays are on the frames of the pose, which has the anatomy's tips."""

    pose: Pose
    part: Part
    goals: Floats  # the world matrices of the part's bone
    shares: Floats  # the influence
    turning: Floats  # how far the bone takes the rotation of its goal
    kept: Mapping[int, Floats]  # the bones that stay where they are besides the feet, and how firmly
    step: float
    laying: Laying | None = None
    spots: Floats | None = None

    def on(self, laying: Laying) -> "Reach":
        """The same, where the goals are spots on a surface."""
        reach = replace(self, goals=laying.bones(self.goals), laying=laying, spots=self.goals)
        if self.part.lies_flat:  # the limb has to be posed to show whether its cuff touches first
            matrices = reach._limb_guess().world_matrices()
            misses = transform(matrices[:, self.part.bone], reach.point) - transform(reach.goals, reach.point)
            gaps = laying.gaps(self.part.points(matrices) - misses[:, None], self.goals)
            reach.goals[:, :3, 3] -= self.goals[:, :3, 2] * bridged(gaps, self._is_held)[:, None]
        return reach

    @property
    def point(self) -> Floats:
        """In the bone's space."""
        return self.part.pad[:3, 3] if self.laying else np.zeros(3)

    def solved(self) -> Reached:
        part, size, free = self.part, self.part.anatomy.size, self.shares > 0
        guide, targets, turns = self._first_guess()
        matrices = guide.world_matrices()
        places, ways = transform(matrices[:, part.bone], self.point), self._ways_out(matrices)
        offsets, found = self._gaps(matrices, places - targets), self._exits(ways, matrices)
        is_met = norm(places - targets).max() < EXACT * size and norm(quaternions.to_vector(turns)).max() < EXACT
        is_easy = not self._lays_palm or WristRange.of(0, part, matrices, self.shares, WRIST).strain < WRIST
        if is_met and is_easy and not found and norm(offsets).max() < SOUND * size:
            return Reached(guide, targets, np.zeros(len(guide)))

        objective = Objective(
            guide, part, self.goals, self.shares, self.turning, self.kept, self.step, bool(self.laying)
        )
        mechanism, terms = objective.mechanism, objective.posture()
        node = mechanism.node_of[part.bone]
        values, barriers = start_of(mechanism) * free[:, None], ways and Barriers(part.flesh, [], ways)
        # Firm holds let a body move only in small steps, so one that has far to go starts with soft ones.
        for softer in SOFTER if norm(places - targets).max() > NEAR * size else ():
            asked = [*terms, *objective.holds(places, targets, turns, softer)]
            values = motion.solve(mechanism, asked, values, softer * SETTLED * size, free).values
        aims, last, shift = np.zeros((3, *targets.shape))
        for number in range(ROUNDS + 1):
            state = mechanism.state(values)
            matrices = state.world
            misses = transform(state.motions[:, node], places) - targets
            offsets, found = self._gaps(matrices, misses), self._exits(ways, matrices)
            earlier, aims = aims, self._aimed(aims, misses) if number else aims
            is_sound = norm(aims - earlier).max() < EXACT * size and norm(offsets).max() < SOUND * size and not found
            if number == ROUNDS or (number and is_sound):
                break
            # A thigh on a seat's edge comes down by less than the hips do, so this is a secant step.
            gains = dot(last - offsets, shift) / np.maximum(dot(shift, shift), 1e-30) if number else np.ones(len(shift))
            last, shift = offsets, offsets / np.clip(gains, 0.4, 1.0)[:, None]
            targets = targets + shift
            asked = [*terms, *objective.holds(places, targets + aims, turns, 1.0)]
            if barriers:
                asked.append(InFront(barriers.planes(state, matrices, found), INSIDE * size, 10 * PULL))
            values = motion.solve(mechanism, asked, values, SETTLED * size, free).values
        solved = guide.blended(mechanism.posed(values), free * 1.0)
        chains.obey_limits(solved, [each.bone for each in mechanism.nodes[1:]])  # their term leaves a hair
        return Reached(solved, targets + offsets, self._depths(ways, matrices))

    @property
    def _is_held(self) -> Bools:
        return np.asarray(self.shares >= FULL * self.shares.max())

    def _aimed(self, aims: Floats, misses: Floats) -> Floats:
        """From the targets, where the next round aims.

        A soft pin stays short by its load, so it aims past by as much. One that is out of reach fades toward where the
        part has got to, or else the body would lunge at the first frame.
        """
        is_short = norm(misses - aims) > (SOUND if self.part.kind == SEAT else PULL * PINNED) * self.part.anatomy.size
        aims = np.where(is_short[:, None], aims, aims - misses)
        if (is_held := self._is_held).all() or not is_short[is_held].any():
            return aims
        short = np.column_stack([bridged(each, is_held) for each in (misses * is_short[:, None]).T])
        return np.where(is_held[:, None], aims, short * (self.shares / self.shares.max())[:, None])

    @property
    def _lays_palm(self) -> bool:
        return self.laying is not None and self.part.kind == HAND

    def _limb_guess(self) -> Pose:
        """The limb alone in closed form, at full influence."""
        part, goals, full = self.part, self.goals, self.pose.copy()
        if part.limb:
            poles = Arm.of(self.pose, part).poles(part.pads(goals)) if self._lays_palm else None
            self._bend(full, goals[:, :3, 3], poles)
            if self.turning.any():
                limb.match_rotation(full, part.bone, goals, self.turning)
        return full

    def _first_guess(self) -> tuple[Pose, Floats, Floats]:
        """That with its fingers and its fades, where the point is to be, and the turn that is still to be taken."""
        part, pose, goals, full = self.part, self.pose, self.goals, self._limb_guess()
        if self.laying and self._lays_palm:
            laid = fingers.closed(pose, part.flesh, part.bone, self.laying.solid, goals, self.laying.frames)
            for bone, turn in laid.items():
                full.rotation[:, bone] = turn
        guide, there = pose.blended(full, self.shares), full.world_matrices([part.bone])[:, 0]
        if self.spots is not None and part.limb and (self.shares < 1).any():
            guide = self._arced(guide, there[:, :3, 3], self.spots[:, :3, 2])
        places = transform(guide.world_matrices([part.bone])[:, 0], self.point)
        misses: Floats = transform(goals, self.point) - transform(there, self.point)
        if part.limb:  # a body that walks up to a pin, or away from it, does not lunge for it as it fades
            misses = shortened(misses, 2 * bridged(norm(misses), self._is_held))
        targets = places + self.shares[:, None] * misses
        left = quaternions.multiply(quaternions.from_matrix(goals), quaternions.inverse(quaternions.from_matrix(there)))
        left = quaternions.to_vector(left)
        if part.limb:  # it has turned as far as its limits let it
            left[:] = 0.0
        return guide, targets, quaternions.from_vector(left * (self.turning * self.shares)[:, None])

    def _bend(self, pose: Pose, goals: Floats, poles: Floats | None = None) -> None:
        heads = pose.heads(self.part.limb)
        easy = norm(np.diff(heads, axis=1)).sum(1) * np.cos(EASY_BEND / 2)
        way = shortened(goals - heads[:, 0], np.maximum(easy, norm(heads[:, -1] - heads[:, 0])))
        limb.reach(pose, self.part.limb, self.part.hinges, heads[:, 0] + way, poles)

    def _arced(self, guide: Pose, ends: Floats, normals: Floats) -> Pose:
        """On its way to a surface, a hand or foot first gets over it and then comes down."""
        shares, starts, arced = self.shares[:, None], self.pose.heads([self.part.bone])[:, 0], guide.copy()
        way, early = ends - starts, shares * (1 - shares)
        rise = np.maximum(dot(way, normals), 0.0)[:, None]
        lag = early * np.minimum(2 * rise / np.maximum(norm(way), 1e-12)[:, None], 1.0)
        lead = rise * (early + lag) + 4 * ARC * self.part.anatomy.size * early
        self._bend(arced, starts + way * (shares - lag) + lead * normals)
        return guide.blended(arced, 1.0 * ((self.shares > 0) & (self.shares < 1)))

    def _gaps(self, matrices: Floats, misses: Floats) -> Floats:
        """How the targets must move for the skin to rest, since flesh rolls and bulges as joints turn."""
        if self.laying is None or self.spots is None or not (is_held := self.shares > FULL).any():
            return np.zeros(misses.shape)
        gaps = self.laying.gaps(self.part.points(matrices) - misses[:, None], self.spots)
        return np.asarray(-self.spots[:, :3, 2] * (bridged(gaps, is_held) * self.shares)[:, None])

    def _ways_out(self, matrices: Floats) -> list[WaysOut]:
        """For the rest of the body. What the clip itself has inside the surface is planting's to mend."""
        if self.laying is None:
            return []
        part, flesh, given = self.part, self.part.flesh, self.pose.world_matrices()
        solid, frames, centres = self.laying.solid, self.laying.frames, flesh.centres(given)
        way, inside = (
            WaysOut(flesh, solid, centres[:, 0], frames, self.step),
            intrusions(flesh, solid, given, centres, frames),
        )
        parts, tops = np.arange(way.blocked.shape[1]), part.anatomy.hips if part.kind == SEAT else part.limb[:1]
        is_moved = np.isin(parts, [bone for top in tops for bone in self.pose.skeleton.subtree(top)])
        way.spared[:, np.isin(parts, flesh.parts[inside.sections]) & ~is_moved] = True
        way.spared[:, np.isin(parts, [part.bone, *(leg.ankle for leg in part.anatomy.legs)])] = True
        way.spared[np.ix_(self.shares < FULL, is_moved)] = way.spared[self.shares == 0] = True
        way.spared[:, np.isin(parts, part.lower_limb) & flesh.is_guessed] = True  # a guess moves no body
        return [way]

    def _exits(self, ways: list[WaysOut], matrices: Floats) -> list[tuple[int, Exits]]:
        found = (each for way in ways for each in way.exits(matrices, self.part.flesh.centres(matrices)))
        return [(0, each) for each in found if each.depth > 2 * SOUND * self.part.anatomy.size]

    def _depths(self, ways: list[WaysOut], matrices: Floats) -> Floats:
        """Also of parts that have found no way out."""
        depths = np.zeros(len(matrices))
        for way in ways:
            flesh, counts = way.flesh, ~way.spared[:, way.flesh.parts]
            inside = intrusions(flesh, way.solid, matrices, flesh.centres(matrices), way.frames, counts)
            np.maximum.at(depths, inside.frames, inside.depths)
        return np.asarray(depths * (depths > SHOWS * self.part.anatomy.size))
