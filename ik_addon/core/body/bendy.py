"""Bendy bones: the frames along the curve by which Blender bends and twists one bone's skin."""

from typing import NamedTuple

import numpy as np

from .. import quaternions
from ..arrays import Floats, across, norm, transform, unit
from ..skeleton import Skeleton

FRAMES = 3  # at the head, in the middle and at the tail. The skin between two is a blend of both
HANDLE = 1 / 3  # of the bone's length, at an ease of one
HALF_TURN = 1e-3  # radians. Neighbours that are rolled half a turn apart twist the same way despite rounding
Y = np.array([0.0, 1.0, 0.0])


class Handle(NamedTuple):
    bone: str  # empty for none
    is_bendy: bool
    ease: float


class Bendy(NamedTuple):
    start: Handle
    end: Handle

    def frames(self, skeleton: Skeleton, bone: int, matrices: Floats) -> Floats:
        """`(frames, FRAMES, 4, 4)`, from the `matrices` of all bones."""
        own = matrices[:, bone]
        head, tail, turn = own[:, :3, 3], _tail(skeleton, bone, matrices), quaternions.from_matrix(own)
        axis, length = unit(tail - head), norm(tail - head)[:, None]

        def swung(tangent: Floats) -> Floats:
            return quaternions.multiply(quaternions.between(axis, tangent), turn)

        def roll(tangent: Floats, other: int) -> Floats:
            apart = quaternions.multiply(
                quaternions.inverse(swung(tangent)), quaternions.from_matrix(matrices[:, other])
            )
            angle = quaternions.twist_angle(apart, Y)
            return np.asarray(angle + 2 * np.pi * (angle < HALF_TURN - np.pi))

        leaving, arriving, rolls = axis, axis, np.zeros((2, len(own)))
        if self.start.bone:
            other = skeleton.index(self.start.bone)
            leaving = unit((tail if self.start.is_bendy else head) - matrices[:, other, :3, 3])
            rolls[0] = 0.0 if self.start.is_bendy else roll(leaving, other)
        if self.end.bone:
            other = skeleton.index(self.end.bone)
            arriving = unit(_tail(skeleton, other, matrices) - (head if self.end.is_bendy else tail))
            rolls[1] = roll(arriving, other)
        first = head + HANDLE * length * self.start.ease * leaving
        second = tail - HANDLE * length * self.end.ease * arriving
        aside = across((3 * (first + second) - 6 * head) / 8, axis)  # Blender spaces the segments evenly
        points = head, (head + tail) / 2 + aside, tail
        tangents = (
            leaving if self.start.ease else second - head,
            tail + second - first - head,
            arriving if self.end.ease else tail - first,
        )
        result, scale = np.repeat(own[:, None], FRAMES, axis=1), norm(own[:, :3, :3].swapaxes(1, 2))[:, None]
        for place, angle in enumerate((rolls[0], rolls.mean(0), rolls[1])):
            rotation = quaternions.multiply(swung(tangents[place]), quaternions.from_vector(angle[:, None] * Y))
            result[:, place, :3, :3], result[:, place, :3, 3] = quaternions.to_matrix(rotation) * scale, points[place]
        return result


def shares(skeleton: Skeleton, bone: int, positions: Floats) -> Floats:
    """`(positions, FRAMES)`: how much each frame moves these vertices."""
    rest = skeleton.rest[bone]
    along = np.clip((positions - rest[:3, 3]) @ rest[:3, 1] / skeleton.bones[bone].length, 0.0, 1.0) * (FRAMES - 1)
    return np.asarray(np.maximum(1 - np.abs(along[:, None] - np.arange(FRAMES)), 0.0))


def _tail(skeleton: Skeleton, bone: int, matrices: Floats) -> Floats:
    return transform(matrices[:, bone], Y * skeleton.bones[bone].length)
