"""The roles of a rig's bones: trunk, neck, head, tail and pairs of limbs, found from its structure.

The limbs and the bone that carries the body are those of its anatomy. Names are hints only.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import TypeAlias

import numpy as np

from ..arrays import Floats, angle_between, cross, determinant, dot, norm, unit
from ..errors import IKError
from ..pose import Pose
from ..skin import Skin
from . import hints
from .anatomy import SAMPLES, Anatomy, anatomy_of
from .arms import TOGETHER, arm_joints, fingers_of
from .branches import is_rigify
from .legs import Leg, LegBones, with_tips

ZIGZAG = np.radians(25)  # a hock is bent further at rest, and the seam in a split thigh or shin less
ALIGNED = 0.7  # the cosine between two axes that count as one
RIGIFY_LEGS = tuple(Leg(f"ORG-foot.{side}", f"ORG-thigh.{side}", f"ORG-shin.{side}") for side in "LR")


@dataclass(frozen=True)
class Limb:
    girdle: tuple[int, ...]  # a collar bone
    joints: tuple[int, ...]  # from the shoulder or hip to the wrist or ankle
    end: int  # the bone that turns as the hand or foot does
    toes: tuple[int, ...] = ()
    fingers: tuple[tuple[int, ...], ...] = ()  # see `fingers_of`


Twins: TypeAlias = tuple[Limb, Limb]  # left and right


@dataclass(frozen=True, eq=False)
class Figure:
    """Bones are those of the pose `with_tips`, in chains from parent to child."""

    anatomy: Anatomy
    root: int | None  # a bone on the floor that carries it all
    hips: tuple[int, ...]  # these turn as one
    pelvis: int  # the bone that shows that turn
    spine: tuple[int, ...]
    neck: tuple[int, ...]
    head: tuple[int, ...]
    tail: tuple[int, ...]
    legs: tuple[Twins, ...]  # from the hindmost on
    arms: Twins | None = None
    wings: Twins | None = None
    is_control_rig: bool = False
    doubts: tuple[str, ...] = ()

    @property
    def chest(self) -> int:
        return (self.pelvis, *self.spine)[-1]

    @property
    def limbs(self) -> list[Limb]:
        return [limb for twins in (*self.legs, self.arms, self.wings) for limb in twins or ()]

    @property
    def trunk_ends(self) -> tuple[list[int], list[int]]:
        """Bones around the rear or lower end of the trunk, and around the other."""
        shoulders = self.legs[-1] if len(self.legs) > 1 else self.arms
        front = [limb.joints[0] for limb in shoulders] if shoulders else [(self.chest, *self.neck, *self.head)[-1]]
        return [leg.joints[0] for leg in self.legs[0]], front

    def of_legs(self, joint: int) -> list[int]:
        return [leg.joints[joint] for twins in self.legs for leg in twins]


def figure_of(pose: Pose, skin: Skin | None = None) -> Figure:
    skeleton = pose.skeleton
    has_controls = is_rigify(skeleton)
    anatomy = anatomy_of(
        pose, skin, _rigify_legs(pose) if has_controls else (), "torso" * has_controls, needs_legs=False
    )
    if len(anatomy.legs) < 2 or not anatomy.carriers:
        raise IKError(f'cannot tell which bones of "{skeleton.name}" are legs. List the pairs of bones yourself.')
    pose = with_tips(pose[:: len(pose) // SAMPLES + 1].precise(), anatomy.tips)
    figure = _Finder(pose, skin, anatomy).figure()
    return _on_rigify_controls(figure, pose) if has_controls else figure


class _Finder:
    def __init__(self, pose: Pose, skin: Skin | None, anatomy: Anatomy) -> None:
        self._pose, self._skin, self._anatomy, self._tree = pose, skin, anatomy, anatomy.branches
        self._skeleton, self._heads = pose.skeleton, pose.heads()

    def figure(self) -> Figure:
        skeleton, carrier = self._skeleton, self._anatomy.carriers[0]
        legs = self._paired_legs()
        pelvis, front = (self._fork(twins) for twins in (legs[0], legs[-1]))
        hips = skeleton.chain(carrier, pelvis) if carrier in skeleton.lineage(pelvis) else [carrier]
        taken = {bone for twins in legs for leg in twins for bone in skeleton.subtree(leg.joints[0])}
        tops = next((each for each in self._anatomy.arm_tops if len(each) == 2), None)
        chest = front if len(legs) > 1 or not tops else skeleton.bones[tops[0]].parent
        taken |= {bone for top in tops or () for bone in skeleton.subtree(top)}
        head = self._head(chest, pelvis, taken)
        line = [
            bone for bone in skeleton.lineage(chest if head is None else head) if bone not in skeleton.lineage(pelvis)
        ]
        line = [bone for bone in line if bone not in skeleton.lineage(carrier)]
        # Biped hangs the collars from the neck.
        count = sum(bone in skeleton.lineage(chest) and not self._tree.says(bone, hints.NECK) for bone in line)
        count = count if tops or len(legs) > 1 else max(len(line) - 2, 0)
        spine, neck = line[:count], line[count : len(line) - (head is not None)]

        arms = self._arms(tops) if tops and len(legs) == 1 else None
        wings = None if arms or not tops else [Limb((), tuple(each), each[-1]) for each in map(self._tree.main, tops)]
        left, doubts = self._left(legs, (line or [pelvis])[-1])
        above = skeleton.lineage(carrier)[:-1]
        return Figure(
            self._anatomy,
            next((bone for bone in above[::-1] if self._is_on_floor(bone)), None),
            tuple(hips),
            pelvis,
            tuple(spine),
            tuple(neck),
            () if head is None else (head,),
            tuple(self._tail(hips, {*taken, *line})),
            tuple(self._sided(twins, left) for twins in legs),
            self._sided(arms, left) if arms else None,
            self._sided(wings, left) if wings else None,
            doubts=doubts,
        )

    def _fork(self, twins: list[Limb]) -> int:
        return max(self._skeleton.common_ancestor([each.joints[0] for each in twins]), self._anatomy.carriers[0])

    def _is_on_floor(self, bone: int) -> bool:
        ends = np.array([[leg.joints[0], leg.ankle] for leg in self._anatomy.legs])
        to_hips, to_ankles = np.abs(self._tree.rest[ends, 2].mean(0) - self._tree.rest[bone, 2])
        return bool(to_ankles < to_hips)

    def _leg(self, leg: LegBones) -> Limb:
        joints, rest = list(leg.joints), self._tree.rest
        if hinged := self._hinged_leg(leg):
            return hinged
        steps = np.diff(rest[joints], axis=0)
        if len(joints) > 3 and (angle_between(steps[:-1], steps[1:]) > ZIGZAG).sum() < 2:
            along = np.cumsum(norm(steps))
            joints = [joints[0], joints[1 + np.abs(along[:-1] - along[-1] / 2).argmin()], joints[-1]]
        return Limb((), tuple(joints), leg.ankle, leg.toes[:1])

    def _hinged_leg(self, leg: LegBones) -> Limb | None:
        """A robot's leg, whose hip is a row of hinges. It has one knee, however its links zigzag."""
        skeleton, heads = self._skeleton, self._skeleton.rest[:, :3, 3]
        chain = skeleton.chain(leg.joints[0], leg.ankle)
        joints = {bone: skeleton.bones[bone].joint for bone in (*chain, *leg.toes)}
        axes = {
            bone: skeleton.rest[bone, :3, :3] @ joint.frame[:, joint.hinge]
            for bone, joint in joints.items()
            if joint.hinge is not None
        }
        along = dict(zip(chain, np.cumsum([0.0, *norm(np.diff(heads[chain], axis=0))]), strict=True))
        # A hinge whose axis runs down the leg only twists it.
        swinging = [
            bone
            for bone in chain[:-1]
            if bone in axes and abs(axes[bone] @ unit(heads[leg.ankle] - heads[bone])) < ALIGNED
        ]
        if chain[0] not in axes or len(swinging) < 2:
            return None
        knee = min(swinging[1:], key=lambda bone: abs(along[bone] - along[leg.ankle] / 2))
        hip = swinging[swinging.index(knee) - 1]
        if along[hip] > along[knee] / 2:  # a second knee
            return None
        toes = tuple(toe for toe in leg.toes[:1] if toe not in axes or abs(axes[toe] @ axes[knee]) > ALIGNED)
        return Limb((), (hip, knee, leg.ankle), leg.ankle, toes)

    def _paired_legs(self) -> list[list[Limb]]:
        """Twins are equally long, and equally far from the root. The hindmost come first."""
        tree, legs = self._tree, [self._leg(leg) for leg in self._anatomy.legs]

        def unlike(pair: tuple[Limb, Limb]) -> float:
            ways = [[tree.way(self._skeleton.lineage(leg.joints[each])) for each in (0, -1)] for leg in pair]
            one, other = (self._skeleton.rest[leg.end, :3, 3] for leg in pair)
            sides = {hints.side_of(self._skeleton.names[leg.joints[0]]) for leg in pair}
            mirrored = float(norm(one * [-1, 1, 1] - other) / (norm(one) + norm(other) + 1e-12))
            return float(
                np.ptp(ways, axis=0).sum() / self._anatomy.leg + mirrored / 10 + (sides in ({"left"}, {"right"}))
            )

        pairs: list[list[Limb]] = []
        for pair in sorted(combinations(legs, 2), key=unlike):
            if not any(leg in twins for leg in pair for twins in pairs):
                pairs.append(list(pair))
        top = self._anatomy.carriers[0]
        head, tail = tree.named(top, hints.HEAD), tree.named(top, {"tail"})

        def ahead(twins: list[Limb]) -> tuple[float, float]:
            middle = self._heads[:, [leg.joints[0] for leg in twins]].mean(1)
            if head is None and tail is None:
                return tree.way(self._skeleton.lineage(self._fork(twins))), -float(middle[0, 1])
            apart = float(norm(middle - self._heads[:, tail if head is None else head]).mean())
            return apart if head is None else -apart, 0.0

        return sorted(pairs, key=ahead)

    def _arms(self, tops: tuple[int, ...]) -> list[Limb] | None:
        tree, arms = self._tree, []
        for top in tops:
            joints = arm_joints(tree, top)
            if joints is None:
                return None
            fingers, end = fingers_of(tree, joints[2]), joints[2]
            # Some captures twist the wrist in one joint, and bend it in a second at the same place.
            onward = tree.main(end)[1:-1]
            if not fingers and onward and tree.way([end, onward[0]]) < TOGETHER * tree.reach[top]:
                end = onward[0]
            above = self._skeleton.chain(top, joints[0])[:-1]
            collar = [bone for bone in above if tree.way([bone, joints[0]]) > TOGETHER * tree.reach[top]]
            arms.append(Limb(tuple(collar[-1:]), tuple(joints), end, fingers=fingers))
        return arms

    def _head(self, chest: int, pelvis: int, taken: set[int]) -> int | None:
        tree, skeleton = self._tree, self._skeleton
        if (named := tree.named(self._anatomy.carriers[0], hints.HEAD)) is not None and named not in taken:
            return named
        above_limbs = set(skeleton.above(taken))
        tops = [bone for bone in tree.below[chest] if bone not in above_limbs]
        if not tops:
            return None
        hips = self._heads[:, self._anatomy.hips[:2]].mean(1) if chest == pelvis else self._heads[:, pelvis]
        onward = unit(self._heads[:, chest] - hips)[:, None]
        top = max(tops, key=lambda top: dot(self._heads[:, tree.main(top)], onward).mean(0).max())
        chain = tree.main(top)
        if self._skin is not None:  # the skull is the bulkiest, and the face and hair hang from it
            flesh = (self._skin.positions[self._skin.share([bone]) > 0.5] for bone in chain)
            bulks = [np.ptp(each, axis=0).prod() if len(each) else 0.0 for each in flesh]
            forks = [place for place, bone in enumerate(chain) if len(tree.below[bone]) > 1]
            if max(bulks) > 2 * np.median(bulks) or len(chain) < 3:
                return chain[int(np.argmax(bulks))]
            return chain[min(forks, default=-1)]
        is_nub = len(chain) > 2 and not np.ptp(self._pose.rotation[:, chain[-1]], axis=0).any()
        return next((bone for bone in chain if len(tree.below[bone]) > 1), chain[-1 - is_nub])

    def _tail(self, hips: list[int], taken: set[int]) -> list[int]:
        above = set(self._skeleton.above(taken))
        chains = [self._tree.main(top) for bone in hips for top in self._tree.below[bone] if top not in above]
        named = [each for each in chains if self._tree.says(each[0], {"tail"})]
        return max(named or [each for each in chains if len(each) > 2], key=self._tree.way, default=[])

    def _left(self, legs: list[list[Limb]], front: int) -> tuple[Floats, tuple[str, ...]]:
        """The body's left on each frame, and a doubt if nothing shows it."""
        heads, (one, other) = self._heads, legs[0]
        aside = unit(heads[:, one.joints[0]] - heads[:, other.joints[0]])
        sides = [hints.side_of(self._skeleton.names[leg.joints[0]]) for leg in legs[0]]
        if set(sides) == set(hints.SIDES):
            return aside * np.sign(determinant(self._pose.to_world[:1])) * (1 if sides[0] == "left" else -1), ()
        hip, knee, ankle = (heads[:, [leg.joints[each] for leg in legs[0]]].mean(1) for each in (0, 1, -1))
        if len(legs) > 1:
            forward = unit(heads[:, front] - hip)
        elif one.toes and other.toes:
            forward = unit(heads[:, [*one.toes, *other.toes]].mean(1) - ankle)
        else:
            pointing = unit(self._pose.world_matrices([one.end, other.end])[..., :3, 1]).mean(1)
            forward = pointing / 2 + 10 * (knee - (hip + ankle) / 2) / self._anatomy.leg
        vote = float(dot(cross(unit(hip - ankle), forward), aside).mean())
        if abs(vote) > 0.1:
            return aside * np.sign(vote), ()
        return aside * (np.sign(aside[0, 0]) or 1.0), (f'nothing shows which way "{self._skeleton.name}" faces',)

    def _sided(self, twins: list[Limb], left: Floats) -> Twins:
        one, other = twins
        apart = self._heads[:, one.joints[0]] - self._heads[:, other.joints[0]]
        if norm(apart).mean() < TOGETHER * self._anatomy.leg:
            apart = self._heads[:, one.joints[1]] - self._heads[:, other.joints[1]]
        return (one, other) if dot(apart, left).mean() > 0 else (other, one)


def _rigify_legs(pose: Pose) -> list[Leg]:
    toes = (leg.foot.replace("foot", "toe") for leg in RIGIFY_LEGS)
    return [replace(leg, toe=toe * (toe in pose.skeleton.names)) for leg, toe in zip(RIGIFY_LEGS, toes, strict=True)]


def _on_rigify_controls(figure: Figure, pose: Pose) -> Figure:
    """The limbs reach their controls as any solve's do. Of the trunk and the fingers, only controls can be keyed."""
    names, index = pose.skeleton.names, pose.skeleton.index

    def controls(*bones: str) -> tuple[int, ...]:
        return tuple(index(name.removeprefix("ORG-")) for name in bones if name.removeprefix("ORG-") in names)

    def arm(limb: Limb) -> Limb:
        fingers = tuple(controls(*(names[bone] for bone in finger)) for finger in limb.fingers)
        return replace(limb, girdle=(), fingers=fingers if all(fingers) else ())

    return replace(
        figure,
        root=index("root") if "root" in names else None,
        hips=controls("torso"),
        spine=tuple(bone for bone in figure.spine if names[bone].startswith("spine_fk")),
        neck=controls("neck"),
        head=controls("head"),
        tail=(),
        arms=figure.arms and (arm(figure.arms[0]), arm(figure.arms[1])),
        is_control_rig=True,
    )
