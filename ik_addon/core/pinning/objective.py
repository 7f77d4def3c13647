"""The joints that may turn for a pin, and the terms by which the body leans to it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .. import quaternions
from ..arrays import (
    LEVEL,
    UP,
    Floats,
    Ints,
    cross,
    dot,
    perpendicular,
    unit,
)
from ..body import hints
from ..body.parts import Body, Patch
from ..contacts import rigging
from ..motion.holds import Held, InFront, Planes, Turned
from ..motion.mechanism import ROWS, SHIFT, TURN, Mechanism, State
from ..motion.posture import JointRange, LowerBound, NearInput
from ..motion.residuals import FrameRows, Residuals, Term
from ..pose import Pose
from .part import HAND, SEAT, Part
from .wrists import WristRange

EASY_BEND = 0.3  # radians that an elbow or a knee keeps, unless the clip has it straighter
# Each σ. Lengths are in sizes, and angles in radians.
PINNED, PINNED_TURN, KEPT, KEPT_TURN, LET_GO = 0.001, 0.005, 0.0003, 0.002, 0.3
PULL = 0.6  # σ beyond which a pin pulls no harder, so that one out of reach leaves a pose that a body can take
BALANCE, PLACE, HEIGHT, LEAN, SPINE, LIMB, TWIST = 0.022, 0.08, 0.06, 0.1, 0.1, 0.6, 0.2
HANGING = 0.35  # the pitch of the head, and of an arm that hangs
CARRIED = 0.3  # the pelvis's place, when it is the part
SHIFT_KINK, TURN_KINK = 0.03, 0.08
IDLE_KINK = 0.004  # of an arm or a neck that has no aim, and only gives way
LOCKED, WRIST, STOP, INSIDE = 0.03, 0.02, 0.002, 0.002
FIXED = 5e-6  # the place of a rig that has no legs
KNEELING = 0.05  # sizes over the lowest joint: the body's lean takes no other joint lower


@dataclass(frozen=True, eq=False)
class Unpitched:
    """Σ (a node's turn from the guide, about an axis)² / σ², in radians."""

    nodes: Ints
    axes: Floats  # (frames, 3)
    weights: Floats  # (frames, nodes): one over σ

    def linearize(self, state: State) -> list[Residuals]:
        axes, weights = state.on(self.axes)[:, None], state.on(self.weights)
        rows = (axes * weights[..., None]).astype(ROWS) @ state.twists[:, :3] * state.mechanism.moved_by[self.nodes]
        return [FrameRows(dot(quaternions.to_vector(state.whole_turns[:, self.nodes]), axes) * weights, rows)]


@dataclass(frozen=True, eq=False)
class Objective:
    """Corrections are to the `guide`, whose limb has gone as far as it can. For the other fields, see `Reach`."""

    guide: Pose
    part: Part
    goals: Floats
    shares: Floats
    turning: Floats
    kept: Mapping[int, Floats]
    step: float
    rests: bool  # on a surface

    @cached_property
    def _stays(self) -> dict[int, Floats]:
        """The feet and what earlier entries hold, apart from what has to go with the part."""
        part, skeleton = self.part, self.guide.skeleton
        stays = {**self.kept, **{leg.ankle: np.ones(len(self.guide)) for leg in part.anatomy.legs}}
        ends = [leg.ankle for leg in part.anatomy.legs] + [arm.wrist for arm in part.anatomy.arms]
        gone = {part.bone, *(each for each in ends if each in skeleton.lineage(part.bone))}
        gone |= {leg.ankle for leg in part.anatomy.legs if part.bone in leg.joints[1:]}
        if part.limb:
            gone |= set(skeleton.subtree(part.limb[0]))
        elif part.kind == SEAT:
            gone |= {*skeleton.above(part.anatomy.hips), *part.anatomy.hips}
        return {bone: each for bone, each in stays.items() if bone not in gone and each.any()}

    @property
    def _heads(self) -> list[int]:
        head = self.part.anatomy.branches.named(self.part.anatomy.carriers[0], hints.HEAD)
        return [] if head in (None, self.part.bone) else [head]

    def _hanging(self) -> Term:
        """When the trunk bows, the head keeps looking up and the free arms keep hanging."""
        part, heads = self.part, self.mechanism.world[..., :3, 3]
        arms = [arm for arm in part.anatomy.arms if part.bone not in self.guide.skeleton.subtree(arm.shoulder)]
        hangs = [np.maximum(unit(heads[:, arm.shoulder] - heads[:, arm.elbow])[:, 2], 0.0) for arm in arms]
        weights = np.column_stack([np.zeros((len(heads), 0)), *hangs, *(np.ones(len(heads)) for _ in self._heads)])
        nodes = self.mechanism.node_of[[*(arm.shoulder for arm in arms), *self._heads]]
        return Unpitched(nodes, unit(np.subtract(*heads[:, part.anatomy.hips].swapaxes(0, 1))), weights / HANGING)

    def _balance(self) -> Term:
        """The middle of the trunk stays over its feet, so the hips go back as the chest goes forward."""
        anatomy, heads = self.part.anatomy, self.mechanism.world[..., :3, 3]
        shoulders = heads[:, [arm.shoulder for arm in anatomy.arms]].mean(1, keepdims=True)
        middle = (heads[:, anatomy.hips].mean(1, keepdims=True) + shoulders) / 2
        axes, weights = np.broadcast_to(np.eye(3), (*middle.shape, 3)), 0 * middle + LEVEL / (BALANCE * anatomy.size)
        return Held(np.zeros(1, int), middle, middle, axes, weights, 0 * middle, np.inf)

    @cached_property
    def mechanism(self) -> Mechanism:
        anatomy = self.part.anatomy
        rigid_feet = replace(anatomy, legs=[replace(leg, toes=()) for leg in anatomy.legs])
        # Arms give way to a surface that the body comes to.
        arms = [arm.shoulder if not self.rests or self.part.limb else arm.wrist for arm in anatomy.arms]
        ends = (self.part.bone, *self._stays, *arms, *self._heads)
        patches = [Patch("", bone, [bone], np.zeros((1, 1, 4))) for bone in ends]
        return rigging.mechanism_of(self.guide, Body(rigid_feet, patches), self.guide, self.step)

    def holds(self, places: Floats, targets: Floats, turns: Floats, softer: float) -> list[Term]:
        """On the part, and on what stays. Each σ is so many times `softer`."""
        part, anatomy, heads = self.part, self.part.anatomy, self.mechanism.world[..., :3, 3]
        node, firmness = self.mechanism.node_of[[part.bone]], np.full((len(places), 1), 1 / softer)
        pull = np.inf if part.kind == SEAT else PULL * softer
        terms: list[Term] = [_held(node, places[:, None], targets[:, None], firmness / (PINNED * anatomy.size), pull)]
        if self.turning.any():
            terms.append(Turned(node, turns[:, None], firmness * (self.turning * self.shares)[:, None] / PINNED_TURN))
        if stays := self._stays:
            bones, shares = list(stays), np.column_stack(list(stays.values()))
            nodes, slack, places = self.mechanism.node_of[bones], LET_GO * (1 - shares) ** 2, heads[:, bones]
            terms.append(_held(nodes, places, places, shares / ((KEPT * softer + slack) * anatomy.size)))
            is_end = np.isin(bones, [*(leg.ankle for leg in anatomy.legs), *(arm.wrist for arm in anatomy.arms)])
            unturned = np.tile(quaternions.IDENTITY, (*shares.shape, 1))
            terms.append(Turned(nodes, unturned, is_end * shares / (KEPT_TURN * softer + slack)))
        return terms

    def posture(self) -> list[Term]:
        """The terms that keep the pose one that a body can take."""
        part, anatomy, skeleton, count = self.part, self.part.anatomy, self.guide.skeleton, len(self.mechanism)
        size, node = anatomy.size, int(self.mechanism.node_of[part.bone])
        ends = [part.bone, *self._stays, *(leg.ankle for leg in anatomy.legs)]
        carries = self.mechanism.moved_by[self.mechanism.node_of[ends]].any(0)
        kinks = np.where(carries, TURN_KINK, IDLE_KINK)
        kinks[SHIFT] = SHIFT_KINK * size
        terms: list[Term] = [NearInput(np.tile(self._sigmas(), (count, 1)), kinks)]
        if self.rests and part.kind == HAND:
            terms.append(WristRange.of(node, part, self.mechanism.world, self.shares, WRIST))
        for number, each in enumerate(self.mechanism.nodes[1:], 1):
            if each.bend is not None:
                terms.append(
                    LowerBound(self.mechanism.columns[number].start, np.minimum(EASY_BEND - each.bend, 0.0), LOCKED)
                )
            if np.isfinite(skeleton.bones[each.bone].joint.ranges).any():
                terms.append(JointRange(number, STOP))
        if len(anatomy.legs) == 2 and anatomy.arms:
            terms += [self._hanging(), *([self._balance()] if node else [])]
        if anatomy.legs:
            terms.append(InFront(self._floor(), INSIDE * size, np.inf))
        return terms

    def _sigmas(self) -> Floats:
        part, anatomy, skeleton = self.part, self.part.anatomy, self.guide.skeleton
        tops = [*anatomy.hips * bool(anatomy.legs), *(arm.shoulder for arm in anatomy.arms), *part.limb[:1]]
        tops += [
            skeleton.bones[each].parent
            for each in self._heads
            if skeleton.children(skeleton.bones[each].parent) == [each]
        ]
        tops += self._heads
        limbs, sigmas = {bone for top in tops for bone in skeleton.subtree(top)}, np.zeros(len(self.mechanism.owners))
        is_carried = self.mechanism.node_of[part.bone] == 0
        shift = np.full(3, CARRIED) if is_carried else np.array([PLACE, PLACE, HEIGHT]) if anatomy.legs else FIXED
        sigmas[SHIFT], sigmas[TURN] = shift * anatomy.size, LEAN
        for each, columns in zip(self.mechanism.nodes[1:], self.mechanism.columns[1:], strict=True):
            sigmas[columns] = [LIMB, TWIST, LIMB][: each.axes.shape[1]] if each.bone in limbs else SPINE
        return sigmas

    def _floor(self) -> Planes:
        anatomy, heads = self.part.anatomy, self.mechanism.world[..., :3, 3]
        bones = [bone for leg in anatomy.legs for bone in (*leg.joints, *leg.toes)] + [
            arm.wrist for arm in anatomy.arms
        ]
        bones = [bone for bone in bones if self.mechanism.node_of[bone] != self.mechanism.node_of[self.part.bone]]
        lowest = np.minimum(heads[:, anatomy.joints, 2].min(1), self.goals[:, 2, 3])
        levels = np.minimum(heads[:, bones, 2], lowest[:, None] + KNEELING * anatomy.size).ravel()
        frames, nodes = np.arange(len(heads)).repeat(len(bones)), np.tile(self.mechanism.node_of[bones], len(heads))
        return Planes(frames, nodes, heads[:, bones].reshape(-1, 3), np.tile(UP, (len(frames), 1)), levels)


def _held(nodes: Ints, places: Floats, targets: Floats, weights: Floats, outlier: float = np.inf) -> Held:
    """The first axis is toward the target, so that a pull which is capped keeps its direction."""
    first = perpendicular(np.zeros(3), targets - places)
    second = perpendicular(first, UP)
    axes = np.stack([first, second, cross(first, second)], -2)
    return Held(nodes, places, targets, axes, weights[..., None].repeat(3, 2), np.zeros(places.shape), outlier)
