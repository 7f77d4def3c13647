"""The source's turns and travel, on a rig of other proportions."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, TINY, UP, Bools, Floats, angle_between, applied, inverted, norm, smoothstep, transform, unit
from ..body import chains, limb
from ..body.anatomy import size_of
from ..body.figure import Limb
from ..body.reference import FORWARD, LEFT, orient_in_world, turn_in_world, turns_of
from ..outcome import UNMOVED
from ..pose import Pose
from . import hinges
from .builds import Build
from .pairs import Pair, is_copied, matched_limbs
from .shoulders import collar_lift

ANKLE = 0.1  # legs: a standing ankle's height, for a rig whose rest pose does not show it


@dataclass(frozen=True, eq=False)
class Transfer:
    """All that is the same on every frame. `clip` is the source's whole clip."""

    own: Build
    other: Build
    pairs: list[Pair]
    clip: Pose
    stage: Floats | None = (
        None  # (4, 4): where the source's travel starts from, if not from where the rig is on each frame
    )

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
        for first, last in self._split_drivers.items():
            in_limbs[:, first] = in_limbs[:, last]
        for pair, share, (bone, driver) in zip(self.pairs, shares, self.drivers.items(), strict=True):
            if self.own.figure and bone == self.own.figure.root:
                if travels:
                    self._move_root(solved, seen[:, driver], bone, driver)
                continue
            turns = elsewhere if bone in self._trunk else in_limbs
            above = turns[:, max(source.skeleton.bones[driver].parent, 0)]
            turn = turns[:, driver] if (share == 1).all() else quaternions.slerp(above, turns[:, driver], share)
            limited |= self._turn(solved, pair, bone, quaternions.multiply(turn, self._aligned[bone]), seen[..., :3, 3])
        if travels and self.drivers:
            (self._move_body if self.own.figure else self._move_top)(solved, source)
        for bone in self._sliding:
            driver = self.drivers[bone]
            parent = source.skeleton.bones[driver].parent
            unmoved = transform(
                source.to_world if parent < 0 else seen[:, parent], source.skeleton.offsets[driver, :3, 3]
            )
            solved.translation[:, bone] = 0.0
            place(solved, bone, self.ratio * (seen[:, driver, :3, 3] - unmoved))
        for name, own_leg, other_leg in self.limbs:
            if "leg" in name and not is_copied(name, own_leg, other_leg, self.own, self.other):
                limited |= self._step(solved, source, own_leg, other_leg, in_limbs[:, self.other.body.pelvis])
        return solved, limited

    def _turn(self, solved: Pose, pair: Pair, bone: int, wanted: Floats, heads: Floats) -> Bools:
        """Give a bone the `wanted` world rotations, as far as its joint allows. `heads` are the source's."""
        orient_in_world(solved, bone, wanted)
        if aim := self._aims.get(bone):
            # Bones between the mapped ones may turn too, so the reference poses do not settle the direction.
            line, own = heads[:, aim[1]] - heads[:, self.drivers[bone]], solved.heads([bone, aim[0]])
            turn_in_world(solved, bone, quaternions.between(own[:, 1] - own[:, 0], line))
            if hinges.is_hinge(solved.skeleton, aim[0]) and (onward := self._aims.get(aim[0])):
                hinges.roll_to_bend(solved, bone, aim[0], line, heads[:, onward[1]] - heads[:, aim[1]])
        correct(solved, bone, pair)
        if (row := self._hinge_rows.get(bone)) is None:
            return np.zeros(len(solved), bool) if bone in self._in_rows else chains.obey_limits(solved, [bone])
        line = np.diff(solved.heads([bone, aim[0] if aim else bone]), axis=1)[:, 0]
        return hinges.fit(solved, row, turns_of(solved, row[-1:])[:, 0], aim and (bone, aim[0], unit(line)))

    @cached_property
    def _hinge_rows(self) -> dict[int, list[int]]:
        """The driven bones that are hinges, each with all the hinges of its joint."""
        skeleton, rows = self.own.reference.pose.skeleton, dict[int, list[int]]()
        limbs = [limb for _, limb, _ in self.limbs]
        for bone in (each for each in self.drivers if hinges.is_hinge(skeleton, each)):
            # A waist or a neck is driven bone by bone, and its hinges take the last one's turn together.
            others = {each for each in self.drivers if each != bone and not {bone, each} <= self._trunk}
            branches = (each for each in self.drivers if skeleton.common_ancestor([bone, each]) not in (bone, each))
            taken = {*others, *skeleton.above(branches), *(each for own in rows if own in others for each in rows[own])}
            # The hinges after an elbow or knee belong to the wrist or ankle.
            is_end = any(bone in (limb.joints[0], limb.joints[-1]) for limb in limbs)
            later = {each for driven in self.drivers if driven > bone for each in skeleton.subtree(driven)}
            row = hinges.row_of(skeleton, bone, taken, set(skeleton.subtree(bone)) - later if is_end else ())
            rows = {own: each for own, each in rows.items() if own not in row} | {bone: row}
        return rows

    @cached_property
    def _in_rows(self) -> set[int]:
        return {bone for row in self._hinge_rows.values() for bone in row}

    @cached_property
    def moved(self) -> set[int]:
        """The bones that the source moves on purpose."""
        return {*self.drivers, *self._in_rows, *(bone for _, limb, _ in self.limbs for bone in limb.joints)}

    @cached_property
    def _split_drivers(self) -> dict[int, int]:
        """The source's upper arms and thighs that are split, each with its last part, which has the whole twist."""
        own, other = self.own.reference.pose.skeleton, self.clip.skeleton
        return {
            driver.joints[0]: other.bones[driver.joints[1]].parent
            for _, limb, driver in self.limbs
            if limb.joints[0] in self._aims and not set(own.chain(*limb.joints[:2])[1:-1]) & set(self.drivers)
        }

    @cached_property
    def _sliding(self) -> list[int]:
        """Props, and other bones outside the body's joints, whose drivers move on their parents."""
        skeleton, figure = self.own.reference.pose.skeleton, self.own.figure
        fingers = [bone for limb in figure.limbs for finger in limb.fingers for bone in finger] if figure else []
        fixed = set(skeleton.above([*self._placed, *fingers] if figure else list(self.drivers)[:1]))
        travel = norm(np.ptp(self.clip.translation, axis=0)) / norm(
            np.ptp(self.clip.skeleton.rest[:, :3, 3], axis=0)
        ).clip(TINY)
        return [
            bone
            for bone, driver in self.drivers.items()
            if bone not in fixed and not skeleton.bones[bone].connected and travel[driver] > UNMOVED
        ]

    def _stages(self, solved: Pose) -> Floats:
        """The rig's matrices that the source's travel is added to. A lift or a slope still sets their height."""
        if self.stage is None:
            return solved.to_world
        stages = np.tile(self.stage, (len(solved), 1, 1))
        stages[:, 2, 3] = solved.to_world[:, 2, 3]
        return stages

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
    def _collars(self) -> dict[int, float]:
        """Each with its share, which is negative on the right."""
        shares = dict(zip(self.drivers, (pair.share for pair in self.pairs), strict=True))
        arms = zip((self.own.figure and self.own.figure.arms) or (), (1, -1), strict=False)
        return {
            bone: side * share
            for arm, side in arms
            for bone in arm.girdle
            if isinstance(share := shares.get(bone), float)
        }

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
            if side := self._collars.get(bone):
                turn = quaternions.from_vector(FORWARD * side * collar_lift(self.own, self.other))
            if aim := self._aims.get(bone):
                own, other = self._spans(bone, aim)
                turn = quaternions.multiply(quaternions.between(quaternions.rotate(turn, own), other), turn)
            turns[bone] = turn
        rotations = quaternions.from_matrix(reference.world_matrices())[0]
        return {bone: quaternions.multiply(turn, rotations[bone]) for bone, turn in turns.items()}

    def _move_root(self, solved: Pose, seen: Floats, root: int, driver: int) -> None:
        """It turns and travels from its own rest, so a root that stands still in the source does so here."""
        start = self.clip.to_world[0] @ self.clip.skeleton.rest[driver]
        rest = self._stages(solved) @ solved.skeleton.rest[root]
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
        wanted = self._stages(solved)[:, :3, 3] * LEVEL + (level[:, None] + rises[0] - self.ratio * rises[1]) * UP
        wanted += self.ratio * (source.heads(other.body.of_legs(0)).mean(1) - self._source_origin)
        step = wanted - solved.heads(own.body.of_legs(0)).mean(1)
        for carrier in own.body.anatomy.carriers:
            place(solved, carrier, step)

    def _move_top(self, solved: Pose, source: Pose) -> None:
        top = min(self.drivers)
        start = transform(self.clip.to_world[0], source.skeleton.rest[self.drivers[top], :3, 3])
        wanted = transform(self._stages(solved), solved.skeleton.rest[top, :3, 3])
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


def travels_twice(transfer: Transfer, pose: Pose) -> bool:
    """Whether the rig's object and the source's body both go somewhere, so that the two would add up."""
    clip, figure = transfer.clip[:: len(transfer.clip) // 200 + 1], transfer.other.figure
    hips = clip.heads(figure.of_legs(0) if figure else list(transfer.drivers.values())[:1] or [0]).mean(1)
    return all(
        norm(np.ptp(path * LEVEL, axis=0)) > transfer.size for path in (pose.to_world[:, :3, 3], transfer.ratio * hips)
    )


def place(pose: Pose, bone: int, step: Floats) -> None:
    """Move a bone by steps in the world, through the nearest one from there up that can move."""
    movable = next(each for each in pose.skeleton.lineage(bone)[::-1] if not pose.skeleton.bones[each].connected)
    pose.shift(movable, applied(inverted(pose.to_world[:, :3, :3]), step))


def correct(pose: Pose, bone: int, pair: Pair) -> None:
    if any(pair.correction):
        turn = quaternions.from_euler(np.array(pair.correction), "XYZ")
        pose.rotation[:, bone] = quaternions.multiply(pose.rotation[:, bone], turn)
