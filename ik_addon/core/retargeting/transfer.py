"""The source's turns and travel, on a rig of other proportions."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Bools, Floats, angle_between, applied, inverted, norm, smoothstep, transform
from ..body import chains, limb
from ..body.anatomy import size_of
from ..body.figure import Limb
from ..body.reference import LEFT, orient_in_world, turn_in_world, turns_of
from ..pose import Pose
from .builds import Build
from .pairs import Pair, is_copied, matched_limbs

ANKLE = 0.1  # legs: a standing ankle's height, for a rig whose rest pose does not show it


@dataclass(frozen=True, eq=False)
class Transfer:
    """All that is the same on every frame. `clip` is the source's whole clip."""

    own: Build
    other: Build
    pairs: list[Pair]
    clip: Pose

    @cached_property
    def drivers(self) -> dict[int, int]:
        own, other = self.own.reference.pose.skeleton, self.clip.skeleton
        return {own.index(pair.bone): other.index(pair.source) for pair in self.pairs}

    @cached_property
    def limbs(self) -> list[tuple[str, Limb, Limb]]:
        """Those whose pairs the user has left as they were found."""
        found = matched_limbs(self.own.figure, self.other.figure) if self.own.figure and self.other.figure else ()
        return [
            (name, own, other)
            for name, own, other in found
            if self.drivers.get(own.joints[0]) in other.joints
            and self.drivers.get(own.joints[-1], other.end) == other.end
        ]

    @cached_property
    def ratio(self) -> float:
        if self.own.figure:
            return self.own.stature / self.other.stature
        own, other = (
            norm(np.ptp(each.reference.places(list(bones)), axis=0))
            for each, bones in ((self.own, self.drivers), (self.other, self.drivers.values()))
        )
        return float(own / other) if other else 1.0

    @cached_property
    def size(self) -> float:
        return self.own.figure.anatomy.size if self.own.figure else size_of(self.own.reference.pose)

    def posed(self, pose: Pose, source: Pose, shares: list[Floats], travels: bool) -> tuple[Pose, Bools]:
        """Also returns the frames on which joint limits had a say."""
        solved, limited, seen = pose.copy(), np.zeros(len(pose), bool), source.world_matrices()
        rotations = quaternions.from_matrix(seen)
        in_limbs, elsewhere = (quaternions.multiply(rotations, quaternions.inverse(each)) for each in self._neutral)
        for pair, share, (bone, driver) in zip(self.pairs, shares, self.drivers.items(), strict=True):
            if self.own.figure and bone == self.own.figure.root:
                if travels:
                    self._move_root(solved, seen[:, driver], bone, driver)
                continue
            turns = elsewhere if bone in self._trunk else in_limbs
            above = turns[:, max(source.skeleton.bones[driver].parent, 0)]
            turn = turns[:, driver] if (share == 1).all() else quaternions.slerp(above, turns[:, driver], share)
            orient_in_world(solved, bone, quaternions.multiply(turn, self._aligned[bone]))
            if aim := self._aims.get(bone):
                # Bones between the mapped ones may turn too, so the reference poses do not settle the direction.
                own, wanted = solved.heads([bone, aim[0]]), seen[..., :3, 3][:, [driver, aim[1]]]
                turn_in_world(solved, bone, quaternions.between(own[:, 1] - own[:, 0], wanted[:, 1] - wanted[:, 0]))
            correct(solved, bone, pair)
            limited |= chains.obey_limits(solved, [bone])
        if travels and self.drivers:
            (self._move_body if self.own.figure else self._move_top)(solved, source)
        for name, own_leg, other_leg in self.limbs:
            if "leg" in name and not is_copied(name, own_leg, other_leg, self.own, self.other):
                limited |= self._step(solved, source, own_leg, other_leg, in_limbs[:, self.other.body.pelvis])
        return solved, limited

    @cached_property
    def _neutral(self) -> tuple[Floats, Floats]:
        """The source's rotations that leave a limb as it is, and the trunk. Only a pair made by hand tells."""
        pose = self.other.reference.pose
        rest = replace(Pose.at_rest(pose.skeleton), to_world=pose.to_world) if self.other.reference.is_rest else pose
        return quaternions.from_matrix(pose.world_matrices()), quaternions.from_matrix(rest.world_matrices())

    @cached_property
    def _trunk(self) -> set[int]:
        figure = self.own.figure
        return {*figure.hips, *figure.spine, *figure.neck, *figure.head} if figure else set()

    @cached_property
    def _placed(self) -> set[int]:
        """The bones that the reference pose has put right."""
        if (figure := self.own.figure) is None:
            return set()
        limbs = (bone for each in figure.limbs for bone in (*each.girdle, *each.joints, *each.toes))
        return {*self._trunk, *figure.tail, *limbs}

    @cached_property
    def _aims(self) -> dict[int, tuple[int, int]]:
        """The bones that point as their drivers do, each with the bone that it points at and the driver's."""
        skeleton, source, drivers = self.own.reference.pose.skeleton, self.clip.skeleton, self.drivers
        below: dict[int, list[int]] = {}
        for bone in drivers:
            if above := [each for each in skeleton.lineage(bone)[:-1] if each in drivers]:
                below.setdefault(above[-1], []).append(bone)
        keeps_shape = self.own.figure is not None and not self.own.reference.is_upright
        found = {
            bone: (child, drivers[child])
            for bone, (child, *others) in below.items()
            if not (others or keeps_shape or bone in self._placed)
            and drivers[bone] in source.lineage(drivers[child])[:-1]
        }
        for name, own, other in self.limbs:
            for ours, theirs in zip(pairwise(own.joints), pairwise(other.joints), strict=False):
                if is_copied(name, own, other, self.own, self.other) and drivers.get(ours[0]) == theirs[0]:
                    found[ours[0]] = ours[1], theirs[1]
        return {bone: aim for bone, aim in found.items() if min(map(norm, self._spans(bone, aim))) > 0}

    def _spans(self, bone: int, aim: tuple[int, int]) -> tuple[Floats, Floats]:
        own, other = (
            self.own.reference.places([bone, aim[0]]),
            self.other.reference.places([self.drivers[bone], aim[1]]),
        )
        return own[1] - own[0], other[1] - other[0]

    @cached_property
    def _aligned(self) -> dict[int, Floats]:
        """Each bone's rotation in the world while the source has its reference pose."""
        reference, turns = self.own.reference.pose, dict[int, Floats]()
        for bone in self.drivers:
            above = () if bone in self._placed else reference.skeleton.lineage(bone)[::-1]
            turn = next((turns[each] for each in above if each in turns), quaternions.IDENTITY)
            if self.own.figure and bone in self.own.figure.tail:
                # A tail is modelled hanging or stretched out as the rigger likes, so its rest says nothing.
                own, other = (
                    np.diff(each.reference.places([*each.body.tail[:1], *each.body.tail[-1:]]), axis=0)
                    for each in (self.own, self.other)
                )
                turn = quaternions.between(own[0], other[0]) if len(other) and own.any() and other.any() else turn
            if aim := self._aims.get(bone):
                own, other = self._spans(bone, aim)
                turn = quaternions.multiply(quaternions.between(quaternions.rotate(turn, own), other), turn)
            turns[bone] = turn
        rotations = quaternions.from_matrix(reference.world_matrices())[0]
        return {bone: quaternions.multiply(turn, rotations[bone]) for bone, turn in turns.items()}

    def _move_root(self, solved: Pose, seen: Floats, root: int, driver: int) -> None:
        """It turns and travels from its own rest, so a root that stands still in the source does so here."""
        start = self.clip.to_world[0] @ self.clip.skeleton.rest[driver]
        rest = solved.to_world @ solved.skeleton.rest[root]
        turn = quaternions.from_matrix(seen @ inverted(start))
        orient_in_world(solved, root, quaternions.multiply(turn, quaternions.from_matrix(rest)))
        place(solved, root, rest[:, :3, 3] + self.ratio * (seen[:, :3, 3] - start[:3, 3]) - solved.heads([root])[:, 0])

    @cached_property
    def _source_origin(self) -> Floats:
        """Level with the source's ankles when it stands on its floor."""
        clip, other, figure = self.clip[:: len(self.clip) // 2000 + 1], self.other, self.other.body
        leg, rest = figure.anatomy.leg, transform(clip.to_world[0], clip.skeleton.rest[:, :3, 3])[:, 2]
        lowest = float(np.quantile(clip.heads(figure.anatomy.joints)[..., 2].min(1), 0.1))
        if other.reference.is_rest and (figure.anatomy.stands_on_origin or not other.reference.is_upright):
            level = rest[figure.of_legs(-1)].mean()
            off = lowest - rest[figure.anatomy.joints].min()
            level += off * (not figure.anatomy.stands_on_origin or off < -0.5 * leg)
        elif len(other.reference.stances):
            level = min(np.quantile(other.reference.stances, 0.2), lowest + 2 * ANKLE * leg)
        else:
            level = lowest + ANKLE * leg / 2
        return np.asarray(clip.to_world[0, :3, 3] * LEVEL + level * UP)

    def _move_body(self, solved: Pose, source: Pose) -> None:
        own, other = self.own, self.other
        if not any(bone in self.drivers for bone in own.body.hips):
            return
        ankles = transform(solved.to_world[:, None], solved.skeleton.rest[own.body.of_legs(-1), :3, 3])[..., 2]
        level = ankles.mean(1) if own.reference.is_rest else solved.to_world[:, 2, 3] + ANKLE * own.body.anatomy.leg
        rises = [(each.centre - each.reference.places(each.body.of_legs(-1)).mean(0))[2] for each in (own, other)]
        wanted = solved.to_world[:, :3, 3] * LEVEL + (level[:, None] + rises[0] - self.ratio * rises[1]) * UP
        wanted += self.ratio * (source.heads(other.body.of_legs(0)).mean(1) - self._source_origin)
        step = wanted - solved.heads(own.body.of_legs(0)).mean(1)
        for carrier in own.body.anatomy.carriers:
            place(solved, carrier, step)

    def _move_top(self, solved: Pose, source: Pose) -> None:
        top = min(self.drivers)
        start = transform(self.clip.to_world[0], source.skeleton.rest[self.drivers[top], :3, 3])
        wanted = transform(solved.to_world, solved.skeleton.rest[top, :3, 3])
        wanted += self.ratio * (source.heads([self.drivers[top]])[:, 0] - start)
        place(solved, top, wanted - solved.heads([top])[:, 0])

    def _step(self, solved: Pose, source: Pose, leg: Limb, driver: Limb, pelvis: Floats) -> Bools:
        """A leg of another shape keeps its own bends, and its foot takes the source's path from its own stance."""
        own, other = self.own, self.other
        stance = own.reference.places([leg.end])[0] - own.centre
        stance -= self.ratio * (other.reference.places([driver.end])[0] - other.centre)
        # The stance turns with the heading alone, or each sway would move a planted foot; unless the body lies down.
        heading = quaternions.between(LEFT, quaternions.rotate(pelvis, LEFT) * LEVEL, UP)
        lying = smoothstep(angle_between(quaternions.rotate(pelvis, UP), UP), np.radians(30), np.radians(70))
        goal = solved.heads(own.body.of_legs(0)).mean(1) + quaternions.rotate(
            quaternions.slerp(heading, pelvis, lying), stance
        )
        goal += self.ratio * (source.heads([driver.end])[:, 0] - source.heads(other.body.of_legs(0)).mean(1))
        bones = next(each for each in own.body.anatomy.legs if each.ankle == leg.end)
        foot = turns_of(solved, [leg.end])[:, 0]
        limited = limb.reach(solved, bones.joints, bones.hinges, goal)
        orient_in_world(solved, leg.end, foot)
        return limited


def place(pose: Pose, bone: int, step: Floats) -> None:
    """Move a bone by steps in the world, through the nearest one from there up that can move."""
    movable = next(each for each in pose.skeleton.lineage(bone)[::-1] if not pose.skeleton.bones[each].connected)
    pose.shift(movable, applied(inverted(pose.to_world[:, :3, :3]), step))


def correct(pose: Pose, bone: int, pair: Pair) -> None:
    if any(pair.correction):
        turn = quaternions.from_euler(np.array(pair.correction), "XYZ")
        pose.rotation[:, bone] = quaternions.multiply(pose.rotation[:, bone], turn)
