"""What a rig's body is: its legs, pelvis, arms and size, the same for all its clips.

The rest pose shows what a rig stands on. Where that does not stand, as in many BVH files, the names do. Only a rig
with neither is judged by its clip.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ..arrays import LEVEL, Bools, Floats, Ints, angle_between, norm, transform
from ..errors import IKError
from ..pose import Pose
from ..skeleton import Skeleton
from ..skin import Skin
from ..text import words
from .arms import ArmBones, arm_joints, arm_tops
from .branches import Branches, body_branches
from .hints import CLOTH, CONTROL, says
from .legs import Leg, LegBones, bending_joints, resolve, tip_bones, with_tips

SAMPLES = 120
LOW = 0.2  # a leg ends below this share of its highest joint
ANKLE = 0.35  # and its ankle lies below this share
FOOT_WORDS = {"foot", "feet", "ankle", "paw", "hoof", "toe", "toes", "ball", "lfoot", "rfoot", "ltoes", "rtoes"}
END_WORDS = FOOT_WORDS | {"hand", "end", "tip", "nub", "heel"}
LEG_WORDS = FOOT_WORDS | {"leg", "thigh", "shin", "calf", "knee", "femur", "tibia", "arm"}
CLOTH_WORDS = CLOTH
OTHER_WORDS = CLOTH_WORDS | {"tail", "wing", "footsteps"}
LEG_SHARE = 0.37  # of the longest way through a human's skeleton
WAY_OUT = 'Name each foot bone: under Legs in the panel, or in a recipe as legs = [{ foot = "..." }, ...].'


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Bones are those of the pose `with_tips`, and lengths are in the world."""

    named: list[Leg]
    legs: list[LegBones]
    tips: list[int]
    carriers: list[int]  # the pelvis, and other bones that must move with it
    joints: list[int]  # the bones that are body: no controls, and nothing that carries it from above
    leg: float  # a leg's length
    size: float  # that, or the leg of a human of this span if that is longer
    headroom: float  # above the ground, what is higher is overhead
    stands_on_origin: bool  # its skin at rest has its soles there
    sample: Pose  # one frame of the clip

    @property
    def hips(self) -> list[int]:
        return [leg.joints[0] for leg in self.legs] or self.carriers[:1]

    @cached_property
    def branches(self) -> Branches:
        return body_branches(self.sample, self.joints, self.hips)

    @cached_property
    def arm_tops(self) -> list[tuple[int, ...]]:
        """The bones at which arms and wings leave the trunk, in twins."""
        return arm_tops(self.branches, self.carriers, [leg.joints[0] for leg in self.legs], self.leg)

    @cached_property
    def arms(self) -> list[ArmBones]:
        """Every limb with an elbow that is no leg. They are found when first asked for."""
        return [arm for tops in self.arm_tops for top in tops if (arm := arm_joints(self.branches, top))]


def anatomy_of(
    pose: Pose, skin: Skin | None, given: Sequence[Leg] = (), pelvis: str = "", needs_legs: bool = True
) -> Anatomy:
    sampled = pose[:: len(pose) // (8 * SAMPLES) + 1].precise()
    named = find_legs(sampled, skin, given) if needs_legs or given else _Survey(sampled, skin).legs()
    tips = tip_bones(pose.skeleton, named)
    sampled = with_tips(sampled, tips)
    skeleton, legs = sampled.skeleton, resolve(sampled, named)
    carriers = find_body(sampled, skin, legs, pelvis)
    used = _deforming(skeleton, skin, inherited=True)
    used[[bone for leg in legs for bone in skeleton.lineage(leg.ankle)]] = True
    joints = sorted({bone for carrier in carriers for bone in skeleton.subtree(carrier) if used[bone]})
    middle, rest = (
        sampled[np.array([len(sampled) // 2])].heads()[0],
        transform(pose.to_world[0], skeleton.rest[:, :3, 3]),
    )
    places = {joint: place for place, joint in enumerate(joints)}
    parents = np.array([places.get(skeleton.bones[joint].parent, own) for joint, own in places.items()], int)
    size = LEG_SHARE * longest_way(parents, norm(middle[joints] - middle[joints][parents]))
    leg = float(np.mean([norm(np.diff(middle[list(each.joints)], axis=0)).sum() for each in legs] or [size]))
    if not leg > 0:
        raise IKError(
            "the legs have no length. Check that no leg bone is scaled to zero."
            if legs
            else f'cannot tell which bones of "{pose.skeleton.name}" are legs. {WAY_OUT}'
        )
    drop = max((rest[list(each.joints), 2].max() - rest[each.ankle, 2] for each in legs), default=leg)
    headroom = float(np.clip(0.9 * drop if drop > LOW * leg else leg, 0.25 * leg, 0.7 * leg))
    soles = np.inf if skin is None else (skin.positions @ pose.to_world[0, 2, :3]).min()
    size = max(leg, size)
    return Anatomy(
        named, legs, tips, carriers, joints, leg, size, headroom, bool(abs(soles) < 0.05 * size), sampled[:1].copy()
    )


def size_of(pose: Pose) -> float:
    """`Anatomy.size` of any rig, for a caller that needs nothing else. It is 1 where all joints coincide."""
    try:
        return anatomy_of(pose[:1], None, needs_legs=False).size
    except IKError:
        return 1.0


@lru_cache(maxsize=8)
def hips_of(skeleton: Skeleton) -> tuple[int, ...]:
    """The first bone of each leg, for a caller that has no clip."""
    return tuple(skeleton.index(leg.hip) for leg in _Survey(Pose.at_rest(skeleton), None).legs())


def longest_way(parents: Ints, lengths: Floats) -> float:
    """Along the bones, from any joint to any other: on a human, from a toe to the far fingertip."""
    below, longest = np.zeros(len(parents)), 0.0
    for joint in np.flatnonzero(parents != np.arange(len(parents)))[::-1]:
        branch, parent = below[joint] + lengths[joint], parents[joint]
        longest, below[parent] = max(longest, below[parent] + branch), max(below[parent], branch)
    return float(longest)


def find_legs(pose: Pose, skin: Skin | None, given: Sequence[Leg] = ()) -> list[Leg]:
    """The rig's legs, or the `given` ones with what they leave open filled in."""
    survey = _Survey(pose, skin)
    if given:
        return survey.complete(given)
    if legs := survey.legs():
        return legs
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

    raised = _deforming(skeleton, skin, inherited=False)
    if not legs:
        main = skeleton.common_ancestor(np.flatnonzero(raised).tolist())
        while main >= 0 and skeleton.bones[main].connected:
            main = skeleton.bones[main].parent
        return [main] if main >= 0 else skeleton.children(-1)
    main = skeleton.common_ancestor([skeleton.bones[hip].parent for hip in hips])
    # A root on the floor, or a control at a foot, is nearer to the feet than to the hips.
    rest = skeleton.rest[:, :3, 3]
    to_hips, to_feet = (norm(rest - rest[each].mean(0)) for each in (hips, [leg.ankle for leg in legs]))
    raised &= to_hips <= to_feet
    raised &= [skin is not None or not says(name, CONTROL) for name in skeleton.names]

    def carries(bone: int) -> bool:
        return any(raised[below] or below in hips for below in skeleton.subtree(bone))

    # Some rigs hang the spine beside the pelvis and not from it. Others hang the legs from the spine, and a bone
    # that is moved inside the body would stretch it.
    while main >= 0 and (parent := skeleton.bones[main].parent) >= 0:
        if not (skeleton.bones[main].connected or raised[parent]) and sum(map(carries, skeleton.children(parent))) == 1:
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
        self.stands = True  # at rest
        self.used = _deforming(self.own, skin, inherited=True)
        self.used = np.concatenate([self.used, self.used[self.tipped]])
        if skin is not None:
            # An unweighted end bone still shows where its parent ends.
            for index, bone in enumerate(self.skeleton.bones):
                if bone.parent >= 0 and self.skeleton.children(bone.parent) == [index]:
                    self.used[index] |= self.used[bone.parent]

    def legs(self) -> list[Leg]:
        if len(leaves := self.standing_leaves()) >= 2 and (legs := self.describe(leaves)):
            return legs
        return self.complete([Leg(self.own.names[bone]) for bone in self._named(FOOT_WORDS)])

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
        feet = self._named(FOOT_WORDS)
        below = {foot: [leaf for leaf in leaves if foot in self.skeleton.lineage(leaf)] for foot in feet}
        self.stands = True
        at_rest = self._low(self.rest[None], leaves)
        if len(limbs := self._paired(self._one_per_limb(at_rest))) >= 2:
            upright = all(
                np.ptp(self.rest[path, 2]) > LOW * self._length(path[-4:]) for path in map(self.skeleton.lineage, limbs)
            )
            if upright and (len(feet) < 2 or any(set(each) & set(at_rest) for each in below.values())):
                return limbs
        self.stands = False
        if len(feet) >= 2:
            # Captures of animals call the forefeet hands.
            has_tail = any("tail" in words(name) for name in self.own.names)
            ends = feet + (self._named({"hand"}) if has_tail and len(feet) == 2 else [])
            return sorted(self._farthest(end) for end in ends)
        limbs = self._paired(self._one_per_limb(self._low(self.clip, leaves)))
        return limbs if len(limbs) >= 2 else []

    def describe(self, leaves: list[int]) -> list[Leg]:
        branches = [self._branch(leaf, leaves) for leaf in leaves]
        legs = [(self._leg(branch, branches), branch) for branch in branches]
        sized = [(leg, self._length(branch), branch) for leg, branch in legs if leg]
        longest = max((length for _, length, _ in sized), default=0.0)
        kept = [(leg, branch) for leg, length, branch in sized if length > 0.4 * longest]
        named = [leg for leg, branch in kept if self._has_word(branch, LEG_WORDS)]
        lively = [leg for leg, branch in kept if self._flexes(branch)]
        found = next((each for each in (named, lively) if len(each) >= 2), [leg for leg, _ in kept])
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

    def _named(self, wanted: set[str]) -> list[int]:
        """The topmost bones that are called so and have a leg's worth of bones above them."""
        named = [
            bone
            for bone in range(len(self.own))
            if self.used[bone] and self._has_word([bone], wanted) and len(self.own.lineage(bone)) > 3
        ]
        return [bone for bone in named if not set(self.own.lineage(bone)[:-1]) & set(named)]

    def _low(self, views: Floats, leaves: list[int]) -> list[int]:
        heights = views[..., 2] - views[:, leaves, 2].min(1, keepdims=True)
        return [
            leaf
            for leaf in leaves
            if np.quantile(heights[:, leaf], 0.15) < LOW * np.median(heights[:, self.skeleton.lineage(leaf)].max(1))
        ]

    def _standing(self, bones: list[int]) -> Floats:
        """The joints of a limb while it stands: at rest, or else where the clip has it upright."""
        drops = self.clip[:, bones, 2].max(1) - self.clip[:, bones[-3:], 2].mean(1)
        posed = self.clip[np.argsort(drops)[int(0.75 * len(drops))], bones]
        chosen = self.rest[bones] if self.stands else posed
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
        called = [place for place, joint in enumerate(joints) if self._has_word([joint], FOOT_WORDS | {"hand"})]
        ankle = called[0] if not self.stands and called and called[0] >= 2 else _ankle(points)
        hip = 0
        while ankle - hip > 2 and (_is_girdle(points[hip : hip + 3]) or (not self.stands and bool(called))):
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
    depths = [len(skeleton.lineage(bone)) for bone in found]
    return [bone for bone, depth in zip(found, depths, strict=True) if depths.count(depth) > 1]  # legs have twins


def _deforming(skeleton: Skeleton, skin: Skin | None, inherited: bool) -> Bools:
    """Which bones move the mesh; with `inherited`, also through the bones below them."""
    used = np.array([bone.deforms for bone in skeleton.bones])
    if skin is not None:
        used = np.bincount(skin.owners, minlength=len(skeleton)) > 0
    if not used.any():
        return ~used
    for index in reversed(range(len(skeleton)) if inherited else ()):
        if used[index] and skeleton.bones[index].parent >= 0:
            used[skeleton.bones[index].parent] = True
    return used
