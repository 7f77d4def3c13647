"""The stages in their order: find what rests, take it there, and then push out what is inside until nothing is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .. import progress, quaternions
from ..arrays import Bools, Floats, Ints, dot, frames_from, norm, runs, smoothstep, transform, windows
from ..body import chains
from ..body.parts import Body
from ..body.sections import Flesh
from ..geometry.solid import Solid
from ..geometry.surface import Surface
from ..measure.against_set import Resting
from ..motion import solve as motion
from ..motion.holds import InFront
from ..motion.mechanism import State
from ..pose import Pose
from . import holding, objective
from .barriers import Barriers
from .holding import Hold
from .resting import rests_of
from .ways_out import Exits, WaysOut

ROUNDS = 7
CONTEXT = 1.2  # seconds before and after a meeting in which the body takes it up
WRENCH = 1.0  # radians: a limb that turns further to clear what the body holds on to looks worse than one inside it
WINDOW, OVERLAP = 900, 90  # frames that are solved at once, and that two such share
# Lengths are in sizes.
SOUND = 0.003  # skin that is no deeper inside, or no further off, is where it belongs
INSIDE, OUTLIER = 0.001, 25.0  # σ of the depth in a solid, and how many of those pull harder
SOFTER = 4.0  # times that σ in the first round, so that the body gives way as a whole
DEEP = 0.02  # if it is deeper inside than this
WITHIN = 0.25  # a part that is nearer to a solid may have to give way
TORN = 0.05  # a limb that is pushed so far from what it holds had better stay in what it was pushed out of
SETTLED = 0.001


class Shot(NamedTuple):
    span: slice
    loops: bool


@dataclass(eq=False)
class Met:
    """On the frames of the clip."""

    pose: Pose
    needed: Floats  # how far a part had to go
    blocked: dict[str, Bools]  # by object: where there is no way through
    rests: list[Resting] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Meeting:
    flesh: Flesh
    feet: Body
    ground: Surface
    solids: Sequence[Solid]
    step: float
    pinned: bool = False  # the first and last poses stay

    def met(self, pose: Pose, takes: Sequence[Shot], only_finds: bool = False) -> Met:
        """The pose has the anatomy's tips. It is handed back if there is nothing to do."""
        blocked = {each.prop.name: np.zeros(len(pose), bool) for each in self.solids}
        met, stretches = Met(pose, np.zeros(len(pose)), blocked), list[tuple[Ints, int, bool]]()
        for span, loops in takes:
            is_near = frames_from(self._is_near(pose, np.arange(span.start, span.stop))) * self.step < CONTEXT
            is_near |= loops and bool(is_near[0] or is_near[-1]) and len(is_near) <= WINDOW
            for run in runs(is_near):
                first, last = span.start + run.start, span.start + run.stop
                for start in range(first, max(last - OVERLAP, first + 1), WINDOW - OVERLAP):
                    frames = np.arange(start, min(start + WINDOW, last))
                    stretches.append((frames, OVERLAP * (start > first), loops and len(frames) == len(is_near)))
        ends = [end for span, _ in takes for end in (span.start, span.stop - 1)]
        for number, (frames, shared, loops) in enumerate(stretches):
            free = np.ones(len(frames), bool)
            free[:2] &= bool(shared) or frames[0] in ends
            free[-2:] &= len(frames) == WINDOW or frames[-1] in ends
            free &= ~(np.isin(frames, ends) & self.pinned)
            with progress.part(number, len(stretches)):
                solved = self._solved(pose, frames, free & (not only_finds), loops, met)
            if solved is not None:
                met.pose = pose.precise().copy() if met.pose is pose else met.pose
                if shared:
                    solved = met.pose[frames].blended(solved, smoothstep(np.arange(len(frames)) / shared, 0.3, 0.7))
                met.pose.translation[frames], met.pose.rotation[frames] = solved.translation, solved.rotation
        return met

    def _is_near(self, pose: Pose, frames: Ints) -> Bools:
        found = np.zeros(len(frames), bool)
        for start in range(0, len(frames), WINDOW):
            own = frames[start : start + WINDOW]
            centres = self.flesh.centres(pose[own].precise().world_matrices())
            found[start : start + WINDOW] |= self._near_sections(centres, own).any(1)
        return found

    def _near_sections(self, centres: Floats, frames: Ints) -> Bools:
        reach = self.flesh.radii + WITHIN * self.flesh.anatomy.size
        near = (each.beyond_box(centres, frames[:, None]) < reach for each in self.solids)
        return np.asarray(sum(near, np.zeros(centres.shape[:2])) > 0)

    def _solved(self, whole: Pose, frames: Ints, free: Bools, loops: bool, met: Met) -> Pose | None:
        """None if these frames need no change."""
        flesh, size, guide = self.flesh, self.flesh.anatomy.size, whole[frames].precise()
        matrices = guide.world_matrices()
        centres = flesh.centres(matrices)
        floors = holding.floors(flesh, self.ground, matrices, centres, frames)
        closed, holds, meant, spared = rests_of(flesh, guide, matrices, frames, self.solids, floors, self.step)
        met.rests += meant
        if closed is not guide:
            guide, matrices = closed, closed.world_matrices()
            centres = flesh.centres(matrices)
        ways = [WaysOut(flesh, each, centres[:, 0], frames, self.step) for each in self.solids]
        for way, marked in zip(ways, spared, strict=True):
            way.spared = marked
        for each in holds:
            np.maximum.at(met.needed, frames[each.frames], norm(each.targets - each.places))
        # What rests goes to its surface first, with no look at what is in the way: most of that then is not.
        is_sound = all(each.is_met(2 * SOUND * size) for each in holds)
        found, solved = _exits(ways, matrices, centres) if is_sound else [], None
        if free.any() and (not is_sound or _depth(found) > SOUND * size):
            holds = [*holding.on_ground(flesh, floors, matrices, self.step), *holds]
            parts = {*flesh.parts[self._near_sections(centres, frames).any(0)], *(each.bone for each in holds)}
            mechanism, terms = objective.rigged(guide, whole, self.feet, flesh, parts, self.step, loops, holds)
            values = objective.start_of(mechanism) * free[:, None]
            state, barriers, pushes = mechanism.state(0 * values), Barriers(flesh, floors, ways), 0
            for number in range(ROUNDS):
                planes, pushes = barriers.planes(state, matrices, found), pushes + bool(found)
                for _, exits in found:
                    np.maximum.at(met.needed, frames[exits.frames], exits.lengths)
                sigma = INSIDE * size * (SOFTER if pushes == 1 and _depth(found) > DEEP * size else 1.0)
                asked = [*terms, *objective.holding(mechanism, holds, size), InFront(planes, sigma, OUTLIER)]
                with progress.part(number, ROUNDS):
                    values = motion.solve(mechanism, asked, values, SETTLED * size, free).values
                state = mechanism.state(values)
                matrices = state.world
                wrenched = _wrenched(state, flesh, holds)
                for way in (each for each in ways if each.solid.prop.is_touched):
                    way.give_up(wrenched)
                found = _exits(ways, matrices, flesh.centres(matrices))
                holds, missed = self._aimed(state, matrices, frames, holds)
                if number and max(_depth(found), missed) < SOUND * size and not barriers.has_stale:
                    break
            solved = mechanism.posed(values)
            chains.obey_limits(solved, [node.bone for node in mechanism.nodes[1:]])  # their term leaves a hair
        for way in ways:
            met.blocked[way.solid.prop.name][frames] |= way.blocked.any(1)
        return solved

    def _aimed(self, state: State, matrices: Floats, frames: Ints, holds: list[Hold]) -> tuple[list[Hold], float]:
        """Also returns the most that a target moves."""
        found, most = [], 0.0
        for hold in holds:
            places = transform(state.motions[hold.frames, state.mechanism.node_of[hold.bone]], hold.places)
            found.append(holding.aimed(hold, self.flesh, places, matrices, frames))
            most = max(most, float(np.abs(dot(found[-1].targets - hold.targets, hold.normals) * hold.firmness).max()))
        return found, most


def _wrenched(state: State, flesh: Flesh, holds: list[Hold]) -> Bools:
    """`(frames, bones)`: the limbs that have lost their hold, or have a joint turned far past what that asks for."""
    mechanism, skeleton = state.mechanism, flesh.anatomy.sample.skeleton
    angles = norm(quaternions.to_vector(state.whole_turns))
    meant = np.zeros((len(state), len(skeleton)))
    for hold in holds:
        if hold.turns is not None:
            meant[hold.frames, hold.bone] = norm(quaternions.to_vector(hold.turns))
    meant = windows(meant, round(CONTEXT / 2 / mechanism.step)).max(-1)
    is_far = np.pad(angles, ((0, 0), (0, 1)))[:, mechanism.node_of] > WRENCH + meant
    is_far[:, np.setdiff1d(np.arange(len(skeleton)), [node.bone for node in mechanism.nodes])] = False
    for hold in (each for each in holds if each.touch or each.turns is not None):
        places = transform(state.motions[hold.frames, mechanism.node_of[hold.bone]], hold.places)
        is_torn = norm(places - hold.targets) > TORN * flesh.anatomy.size
        is_far[hold.frames, hold.bone] |= is_torn & (hold.firmness > 0.9) & (hold.bone not in flesh.anatomy.carriers)
    for top in (*(leg.joints[0] for leg in flesh.anatomy.legs), *(arm.shoulder for arm in flesh.anatomy.arms)):
        limb = skeleton.subtree(top)
        is_far[:, limb] = is_far[:, limb].any(1, keepdims=True)
    return np.asarray(is_far)


def _exits(ways: list[WaysOut], matrices: Floats, centres: Floats) -> list[tuple[int, Exits]]:
    return [(number, each) for number, way in enumerate(ways) for each in way.exits(matrices, centres)]


def _depth(found: list[tuple[int, Exits]]) -> float:
    return max((each.depth for _, each in found), default=0.0)
