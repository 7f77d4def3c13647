"""A hand that takes hold of something: its palm rides on one spot, and its fingers close until they touch."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import quaternions
from ..arrays import Floats, Ints, applied, frames_from, perpendicular, smoothstep, transform, unit
from ..body.arms import ArmBones, fingers_of
from ..body.palm import palm_of
from ..body.sections import Flesh
from ..geometry.solid import Solid
from ..pose import Pose
from . import fingers
from .holding import Hold, landing

CLOSING = 0.15  # seconds in which fingers close and open
# Lengths are in sizes.
PALM = 0.04  # around its middle
PER_RADIAN = 0.12  # that a palm goes further rather than turn
SIGMAS = 0.001, 0.001, 0.0003, 0.015  # see `holding.ON_GROUND`


class Grip(NamedTuple):
    hand: "Hand"
    hold: Hold
    on: Solid  # in the space of the spot that is held
    wraps: bool  # the hand is round it, so that no way leads out


@dataclass(frozen=True, eq=False)
class Hand:
    """Arrays are on the frames of the pose, which are these `frames` of the scene."""

    flesh: Flesh
    arm: ArmBones
    pose: Pose
    matrices: Floats
    frames: Ints
    step: float

    @cached_property
    def fingers(self) -> tuple[tuple[int, ...], ...]:
        return fingers_of(self.flesh.anatomy.branches, self.arm.wrist)

    @cached_property
    def palms(self) -> Floats:
        """In the world, as `palm_of` has them."""
        return self._in_world(())

    @cached_property
    def knuckles(self) -> Floats:
        """The same, where the hand closes round something."""
        return self._in_world(tuple(each[0] for each in self.fingers[1:] if each))

    def _in_world(self, knuckles: tuple[int, ...]) -> Floats:
        palm = palm_of(self.pose, self.flesh.skin, self.arm.elbow, self.arm.wrist, knuckles)
        return np.asarray(self.matrices[:, self.arm.wrist] @ palm)

    @property
    def places(self) -> Floats:
        return self.palms[:, :3, 3]

    @property
    def size(self) -> float:
        return self.flesh.anatomy.size

    @property
    def sections(self) -> Ints:
        return np.flatnonzero(self.flesh.parts == self.arm.wrist)

    @cached_property
    def reach(self) -> Floats:
        return unit(self.places - self.matrices[:, self.arm.shoulder, :3, 3])

    def axes(self, at: int) -> Floats:
        """Across the hand, toward the fingers, and out of its back."""
        return unit(self.palms[at, :3, :3].T)

    def points(self, at: int) -> Floats:
        """Of the skin, without the fingers, which find their own way."""
        loose = {bone for each in self.fingers if each for bone in self.pose.skeleton.subtree(each[0])}
        own = [each for each in self.sections if self.flesh.sections[each].bone not in loose]
        return np.asarray(self.flesh.points(np.array(own or self.sections), self.matrices, np.array([at]))[0])

    def rises(self, solid: Solid, points: Floats, normal: Floats, at: int) -> tuple[Floats, Floats]:
        """How far a surface is over each point along the `normal`, or NaN if it is not near; and its own normals."""
        near, when = 1.5 * PALM * self.size, np.full(len(points), self.frames[at])
        shares, normals = solid.along(points + near * normal, points - near * normal, when)
        return near * (1 - 2 * shares), normals

    def laid(self, on: Solid, at: Ints, middle: int, spot: Floats, normal: Floats, turn: Floats) -> Grip:
        """With its palm at a `spot`, or as near to it as its skin can get. See `holding` for the rest."""
        points = spot + quaternions.rotate(turn, self.points(middle) - self.places[middle])
        lift = np.nanmax(self.rises(on, points, normal, middle)[0], initial=0.0)
        return Grip(self, self.holding(on, at, middle, spot + lift * normal, normal, turn), on, False)

    def holding(self, on: Solid, at: Ints, middle: int, target: Floats, normal: Floats, turn: Floats) -> Hold:
        """The palm's `target`, its `normal` and its `turn` are those of the frame `middle`, in the world."""
        motions = on.at(self.frames[at]) @ np.linalg.pinv(on.at(self.frames[[middle]]))
        own = quaternions.from_matrix(self.palms)
        wanted = quaternions.multiply(quaternions.from_matrix(motions), quaternions.multiply(turn, own[middle]))
        axes = (unit(applied(motions[:, :3, :3], each)) for each in (normal, perpendicular(normal, self.reach[middle])))
        firmness, (normals, aside) = landing(at, len(self.frames), self.step), axes
        hold = Hold(self.arm.wrist, at, self.places[at], transform(motions, target), normals, aside, firmness, SIGMAS)
        return replace(hold, turns=quaternions.multiply(wanted, quaternions.inverse(own[at])), bears=False)


def with_fingers_closed(pose: Pose, grips: list[Grip]) -> Pose:
    """The pose itself, if no grip has fingers."""
    found = pose
    for hand, hold, on, _ in (each for each in grips if each.hand.fingers):
        assert hold.turns is not None
        found, at = pose.copy() if found is pose else found, hold.frames
        wrists, turns = hand.matrices[at, hold.bone], quaternions.to_matrix(hold.turns)
        wrists[:, :3, :3] = turns @ wrists[:, :3, :3]
        wrists[:, :3, 3] = hold.targets + applied(turns, wrists[:, :3, 3] - hold.places)
        # They close once the palm has landed, and open before it leaves.
        firm = hold.frames[hold.firmness == hold.firmness.max()]
        share = 1 - smoothstep(frames_from(np.isin(np.arange(len(pose)), firm)) * hand.step, 0.0, CLOSING)
        near = np.flatnonzero(share)
        for bone, own in fingers.closed(pose[at], hand.flesh, hold.bone, on, wrists, hand.frames[at]).items():
            wanted = own[np.clip(near - at[0], 0, len(at) - 1)]
            found.rotation[near, bone] = quaternions.slerp(found.rotation[near, bone], wanted, share[near])
    return found
