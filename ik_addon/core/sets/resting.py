"""All that rests on what is touched, on a stretch of frames: seats and feet first, and then the hands."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, frames_from, runs
from ..body.sections import Flesh
from ..geometry.solid import Solid
from ..measure.against_set import Resting
from ..pose import Pose
from . import grasps, holding, partners
from .hands import Grip, Hand, with_fingers_closed
from .holding import Floor, Hold
from .partners import Partner
from .touches import BACK, HAND, SEAT, Finder, Touch, climbed, overlap

ENTERING = 0.6  # seconds around a clasp in which the two hands are between each other's fingers


class Rests(NamedTuple):
    pose: Pose  # with its fingers closed
    holds: list[Hold]
    meant: list[Resting]
    spared: list[Bools]  # for each solid, by frame and bone: what is not pushed out of it


def rests_of(
    flesh: Flesh, pose: Pose, matrices: Floats, frames: Ints, solids: Sequence[Solid], floors: list[Floor], step: float
) -> Rests:
    """The `pose` and its world `matrices` are on these `frames` of the scene."""
    centres = flesh.centres(matrices)
    heights, hips = np.full(centres.shape[:2], np.inf), matrices[:, flesh.anatomy.hips][..., :3, 3].mean(1)
    for floor in floors:
        heights[floor.frames, floor.section] = floor.heights.min(1)
    finder = Finder(flesh, matrices, centres, frames, heights, step)
    touches = finder.touches([each.under(hips, frames) if isinstance(each, Partner) else each for each in solids])
    hands = [Hand(flesh, arm, pose, matrices, frames, step) for arm in flesh.anatomy.arms if arm.wrist in flesh.parts]
    grips = _on_furniture(finder, hands, solids, touches)
    touches = [each for each in touches if not _is_gripping(grips, each.limb.part, each.frames)]
    holds = [holding.on_solid(flesh, each, matrices, frames, step) for each in touches]
    meant = [
        rest
        for touch, hold in zip(touches, holds, strict=True)
        if touch.limb.kind != BACK
        for rest in _meant(hold, touch.limb.sections, touch.solid, frames)
    ]
    for partner in (each for each in solids if isinstance(each, Partner)):
        is_busy = np.zeros(matrices.shape[:2], bool)
        for each in (*holding.on_ground(flesh, floors, matrices, step), *holds, *(grip.hold for grip in grips)):
            is_busy[each.frames, each.bone] = True
        grips += partners.grips(hands, partner, is_busy)
    meant += [rest for each in grips for rest in _meant(each.hold, each.hand.sections, each.on, frames)]
    spared = [_spared(flesh, each, grips, matrices.shape[:2]) for each in solids]
    return Rests(with_fingers_closed(pose, grips), [*holds, *(each.hold for each in grips)], meant, spared)


def _on_furniture(finder: Finder, hands: list[Hand], solids: Sequence[Solid], touches: list[Touch]) -> list[Grip]:
    grips = list[Grip]()

    def sits(at: Ints) -> bool:
        return any(each.limb.kind == SEAT and overlap(each.frames, at) for each in touches)

    for hand in hands:
        furniture = [each for each in solids if each.prop.is_touched and not each.prop.is_flesh]
        if not (furniture and hand.fingers):
            continue
        limb = next(each for each in finder.limbs if each.kind == HAND and each.part == hand.arm.wrist)
        own = [each for each in touches if each.limb is limb]
        laid = [grip for each in own if (grip := grasps.on_its_palm(hand, each, sits(each.frames)))]
        grips += laid
        offers = [
            offer
            for solid in furniture
            for rest in finder.rests(limb, solid)
            if solid.prop.moves or not sits(rest)  # a chair is full of bars
            for at in grasps.stays(hand, solid, rest)
            if (offer := grasps.round_a_bar(hand, solid, at, climbed(touches, at, finder), grips))
        ]
        for _, grip in sorted(offers, key=lambda each: each[0]):
            grips += [] if _is_gripping(grips, limb.part, grip.hold.frames) else [grip]
    return grips


def _is_gripping(grips: list[Grip], bone: int, at: Ints) -> bool:
    return any(each.hold.bone == bone and overlap(each.hold.frames, at) for each in grips)


def _meant(hold: Hold, sections: Ints, solid: Solid, frames: Ints) -> list[Resting]:
    firm = (frames[hold.frames[run]] for run in runs(hold.firmness > 0.9))
    return [Resting(hold.bone, sections, solid, slice(int(each[0]), int(each[-1]) + 1)) for each in firm]


def _spared(flesh: Flesh, solid: Solid, grips: list[Grip], shape: tuple[int, ...]) -> Bools:
    skeleton, arms = flesh.anatomy.sample.skeleton, flesh.anatomy.arms
    spared = np.full(shape, solid.prop.is_flesh)
    if solid.prop.is_flesh:  # a trunk does not give way to a hand that is laid on it: that hand has to
        free = [bone for arm in arms for bone in skeleton.subtree(arm.shoulder)]
        spared[:, [*free, *partners.head_bones(skeleton, arms)]] = False
    for hand, hold, _, _ in (each for each in grips if each.wraps and each.on.prop is solid.prop):
        seconds = frames_from(np.isin(np.arange(shape[0]), hold.frames)) * hand.step
        top, around = (hand.arm.elbow, ENTERING) if solid.prop.is_flesh else (hand.arm.wrist, 0.0)
        spared[np.flatnonzero(seconds <= around)[:, None], skeleton.subtree(top)] = True
    return spared
