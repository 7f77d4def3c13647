"""Finding the legs and the pelvis of a rig: from its structure first, from its names second."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import LEVEL, Bools, Floats, angle_between, norm, transform
from ..errors import IKError
from ..pose import Pose
from ..skeleton import Skeleton
from ..skin import Skin
from ..text import words
from .legs import Leg, LegBones, bending_joints, with_tips

SAMPLES = 120
LOW = 0.2  # a leg ends below this share of its highest joint
ANKLE = 0.35  # and its ankle lies below this share
FOOT_WORDS = {"foot", "feet", "ankle", "paw", "hoof", "toe", "toes", "ball"}
END_WORDS = FOOT_WORDS | {"hand", "end", "tip", "nub", "heel"}
LEG_WORDS = FOOT_WORDS | {"leg", "thigh", "shin", "calf", "knee", "femur", "tibia", "arm"}
OTHER_WORDS = {"tail", "wing", "hair", "skirt", "cape", "cloak", "coat", "dress", "cloth", "weapon", "sword", "prop"}
WAY_OUT = 'Name each foot bone: under Legs in the panel, or in a recipe as legs = [{ foot = "..." }, ...].'


def find_legs(pose: Pose, skin: Skin | None, given: Sequence[Leg] = ()) -> list[Leg]:
    """The rig's legs, or the `given` ones with what they leave open filled in."""
    survey = _Survey(pose, skin)
    if given:
        return survey.complete(given)
    leaves = survey.standing_leaves()
    if len(leaves) >= 2 and (legs := survey.describe(leaves)):
        return legs
    if named := survey.named_feet():
        return survey.complete([Leg(name) for name in named])
    raise IKError(f'cannot tell which bones of "{pose.skeleton.name}" are legs. {WAY_OUT}')


def find_body(pose: Pose, skin: Skin | None, legs: Sequence[LegBones], pelvis: str) -> list[int]:
    """The bones to move so that the whole body moves: the pelvis, then any that do not hang from it."""
    skeleton = pose.skeleton
    hips = [leg.joints[0] for leg in legs]
    if pelvis:
        main = skeleton.index(pelvis)
        for hip in hips:
            if main not in skeleton.lineage(hip)[:-1]:
                raise IKError(f'"{skeleton.names[hip]}" does not hang from "{pelvis}". Pick a pelvis above every leg.')
        if skeleton.bones[main].connected:
            raise IKError(f'"{pelvis}" is connected to its parent and cannot move. Pick the bone above as the pelvis.')
        return [main]

    main = skeleton.common_ancestor([skeleton.bones[hip].parent for hip in hips])
    heights = np.median(pose[:: len(pose) // SAMPLES + 1].heads()[..., 2], axis=0)
    feet = heights[[leg.ankle for leg in legs]].mean()
    raised = _deforming(skeleton, skin, inherited=False) & (heights > (heights[hips].mean() + feet) / 2)

    def carries(bone: int) -> bool:
        return any(raised[below] or below in hips for below in skeleton.subtree(bone))

    # Some rigs hang the spine beside the pelvis and not from it.
    while main >= 0 and (parent := skeleton.bones[main].parent) >= 0:
        if not skeleton.bones[main].connected and sum(map(carries, skeleton.children(parent))) == 1:
            break
        main = parent
    top = skeleton.lineage(main)[:1]
    return [main] * (main >= 0) + [root for root in skeleton.children(-1) if root not in top and carries(root)]


class _Survey:
    """Where every joint lies in the world, at rest and through the clip."""

    def __init__(self, pose: Pose, skin: Skin | None) -> None:
        self.own = pose.skeleton
        sampled = pose[:: len(pose) // SAMPLES + 1]
        self.tipped = _legs_without_feet(self.own, pose.to_world[0], skin)
        self.pose = with_tips(sampled, self.tipped)
        self.skeleton = self.pose.skeleton
        self.rest = transform(pose.to_world[0], self.skeleton.rest[:, :3, 3])
        self.clip = self.pose.heads()
        self.used = _deforming(self.own, skin, inherited=True)
        self.used = np.concatenate([self.used, self.used[self.tipped]])
        if skin is not None:
            # An unweighted end bone still shows where its parent ends.
            for index, bone in enumerate(self.skeleton.bones):
                if bone.parent >= 0 and self.skeleton.children(bone.parent) == [index]:
                    self.used[index] |= self.used[bone.parent]

    def standing_leaves(self) -> list[int]:
        """One end bone for each limb that the rig stands on."""
        parents = {bone.parent for bone, used in zip(self.skeleton.bones, self.used, strict=True) if used}
        leaves = [
            int(bone)
            for bone in np.flatnonzero(self.used)
            if bone not in parents and len(self.skeleton.lineage(bone)) > 2 and not self._is_accessory(bone)
        ]
        if not leaves:
            return []
        at_rest, in_clip = self._low(self.rest[None], leaves), self._low(self.clip, leaves)
        both = [leaf for leaf in at_rest if leaf in in_clip]
        for low in (both, in_clip, at_rest):
            if len(limbs := self._paired(self._one_per_limb(low))) >= 2:
                return limbs
        return []

    def describe(self, leaves: list[int]) -> list[Leg]:
        branches = [self._branch(leaf, leaves) for leaf in leaves]
        legs = [(self._leg(branch, branches), branch) for branch in branches]
        sized = [(leg, self._length(branch), branch) for leg, branch in legs if leg]
        longest = max((length for _, length, _ in sized), default=0.0)
        kept = [(leg, branch) for leg, length, branch in sized if length > 0.4 * longest]
        lively = [leg for leg, branch in kept if self._flexes(branch) or self._has_word(branch, LEG_WORDS)]
        found = lively if len(lively) >= 2 else [leg for leg, _ in kept]
        return found if len(found) >= 2 else []

    def complete(self, given: Sequence[Leg]) -> list[Leg]:
        leaves = self.standing_leaves()
        known = {leg.foot: leg for leg in self.describe(leaves)} if len(leaves) >= 2 else {}
        legs = []
        for leg in given:
            foot = self.own.index(leg.foot)
            above = self.own.lineage(foot)
            if leg.foot in known and leg.effector == known[leg.foot].effector:
                hip = known[leg.foot].hip
            elif leg.effector == "tail" or len(above) < 3:
                hip = self.own.names[above[-2:][0]]
            else:
                hip = self.own.names[bending_joints(self.pose, above)[-3:][0]]
            toe = self._toe(self.skeleton.chain(foot, self._farthest(foot))) if leg.effector == "head" else ""
            legs.append(replace(leg, hip=leg.hip or hip, toe=leg.toe or toe))
        return legs

    def named_feet(self) -> list[str]:
        """The topmost bones that are called a foot and have a leg's worth of bones above them."""
        named = [
            bone
            for bone in range(len(self.own))
            if self.used[bone] and self._has_word([bone], FOOT_WORDS) and len(self.own.lineage(bone)) > 3
        ]
        return [self.own.names[bone] for bone in named if not set(self.own.lineage(bone)[:-1]) & set(named)]

    def _low(self, views: Floats, leaves: list[int]) -> list[int]:
        heights = views[..., 2] - views[:, leaves, 2].min(1, keepdims=True)
        return [
            leaf
            for leaf in leaves
            if np.quantile(heights[:, leaf], 0.15) < LOW * np.median(heights[:, self.skeleton.lineage(leaf)].max(1))
        ]

    def _standing(self, bones: list[int]) -> Floats:
        """The joints of a limb while it stands: at rest, unless the clip has it much more upright."""
        drops = self.clip[:, bones, 2].max(1) - self.clip[:, bones[-3:], 2].mean(1)
        posed = self.clip[np.argsort(drops)[int(0.75 * len(drops))], bones]
        rest = self.rest[bones]
        chosen = rest if rest[:, 2].max() - rest[-1, 2] > 0.7 * (posed[:, 2].max() - posed[-1, 2]) else posed
        return chosen - [0.0, 0.0, chosen[-3:, 2].min()]

    def _one_per_limb(self, leaves: list[int]) -> list[int]:
        """Toes, heels and twist bones of one leg hang from the same high joint; keep the longest path."""
        by_shank: dict[int, int] = {}
        for leaf in sorted(leaves, key=lambda leaf: self._length(self.skeleton.lineage(leaf))):
            path = self.skeleton.lineage(leaf)
            heights = self._standing(path)[:, 2]
            by_shank[path[np.flatnonzero(heights >= ANKLE * heights.max())[-1]]] = leaf
        kept = [
            leaf
            for shank, leaf in by_shank.items()
            if not any(shank in self.skeleton.lineage(other)[:-1] for other in by_shank)
        ]
        return sorted(kept)

    def _paired(self, leaves: list[int]) -> list[int]:
        """The limbs that have a twin. A tail or a trunk on the floor has none."""

        def twins(one: int, other: int) -> bool:
            first, second = self._branch(one, [other]), self._branch(other, [one])
            lengths = self._length(first), self._length(second)
            return len(first) == len(second) > 2 and min(lengths) > 0.8 * max(lengths)

        return [leaf for leaf in leaves if any(twins(leaf, other) for other in leaves if other != leaf)]

    def _branch(self, leaf: int, leaves: list[int]) -> list[int]:
        """The bones down to `leaf` that no other limb shares."""
        shared = {bone for other in leaves if other != leaf for bone in self.skeleton.lineage(other)}
        return [bone for bone in self.skeleton.lineage(leaf) if bone not in shared]

    def _leg(self, branch: list[int], branches: list[list[int]]) -> Leg | None:
        if len(branch) < 3:
            return None
        starts = self.rest[[other[0] for other in branches if other is not branch]]
        if len(branch) > 3 and norm(starts - self.rest[branch[0]]).min() < 0.02 * self._length(branch):
            branch = branch[1:]  # it starts where its twin does: half of the pelvis, not a thigh
        places = dict(zip(branch, self._standing(branch), strict=True))
        joints = bending_joints(self.pose, branch)
        if len(joints) < 3:
            return None
        points = np.array([places[joint] for joint in joints])
        ankle = _ankle(points)
        hip = 0
        while ankle - hip > 2 and _is_girdle(points[hip : hip + 3]):
            hip += 1
        names, foot = self.skeleton.names, joints[ankle]
        if foot >= len(self.own):
            return Leg(names[self.skeleton.bones[foot].parent], names[joints[hip]], effector="tail")
        return Leg(names[foot], names[joints[hip]], toe=self._toe(branch[branch.index(foot) :]))

    def _toe(self, foot: list[int]) -> str:
        """The first bone down a foot that starts clear of the ankle."""
        apart = norm(self.rest[foot] - self.rest[foot[0]])
        clear = [
            bone for bone, far in zip(foot, apart, strict=True) if far > 0.25 * apart.max() and bone < len(self.own)
        ]
        return self.own.names[clear[0]] if clear else ""

    def _farthest(self, top: int) -> int:
        below = [bone for bone in self.skeleton.subtree(top) if self.used[bone]] or [top]
        return max(below, key=lambda bone: self._length(self.skeleton.chain(top, bone)))

    def _length(self, bones: list[int]) -> float:
        return float(norm(np.diff(self.rest[bones], axis=0)).sum())

    def _flexes(self, bones: list[int]) -> bool:
        steps = np.diff(self.clip[:, bones], axis=1)
        return bool(np.ptp(angle_between(steps[:, :-1], steps[:, 1:]), axis=0).max() > 0.02)

    def _has_word(self, bones: list[int], wanted: set[str]) -> bool:
        return any(words(self.skeleton.names[bone]) & wanted for bone in bones if bone < len(self.own))

    def _is_accessory(self, leaf: int) -> bool:
        last = self.skeleton.lineage(leaf)[-3:]
        return self._has_word(last, OTHER_WORDS) and not self._has_word(last, LEG_WORDS)


def _ankle(points: Floats) -> int:
    """Which of a standing limb's joints is the ankle."""
    top = points[:, 2].max()
    for joint in range(2, len(points) - 1):
        step = points[joint + 1] - points[joint]
        # A long, steep bone below a low joint is the third segment of an animal's leg.
        cannon = -step[2] > max(1.6 * norm(step * LEVEL), 0.22 * top)
        if points[joint, 2] < ANKLE * top and not cannon:
            return joint
    return len(points) - 1


def _is_girdle(points: Floats) -> bool:
    """Whether the first of two segments is a collar or hip bone: short, and sideways rather than down."""
    first, second = np.diff(points, axis=0)
    return bool(
        norm(first) < 0.3 * norm(second) or (norm(first) < 0.95 * norm(second) and -first[2] < 0.3 * norm(first))
    )


def _legs_without_feet(skeleton: Skeleton, to_world: Floats, skin: Skin | None) -> list[int]:
    """End bones that stand on their own tail. Importers guess tails, so most say nothing."""
    floor = -np.inf if skin is None else transform(to_world, skin.positions)[:, 2].min()
    found = []
    for index, bone in enumerate(skeleton.bones):
        if bone.parent < 0 or skeleton.children(index) or (skin is None and words(bone.name) & END_WORDS):
            continue
        start = bone.rest[:3, 3]
        ends = np.array([skeleton.rest[bone.parent, :3, 3], start, start + bone.rest[:3, 1] * bone.length])
        above, head, tail = transform(to_world, ends)
        length = norm(tail - head)
        if head[2] - tail[2] > 0.6 * length > 0.3 * norm(head - above) and tail[2] > floor - 0.2 * length:
            found.append(index)
    return found


def _deforming(skeleton: Skeleton, skin: Skin | None, inherited: bool) -> Bools:
    """Which bones move the mesh; with `inherited`, also through the bones below them."""
    used = np.array([bone.deforms for bone in skeleton.bones])
    if skin is not None:
        used = np.bincount(skin.bones, minlength=len(skeleton)) > 0
    if not used.any():
        return ~used
    for index in reversed(range(len(skeleton)) if inherited else ()):
        if used[index] and skeleton.bones[index].parent >= 0:
            used[skeleton.bones[index].parent] = True
    return used
