"""Closed-form IK for a leg of three hinges whose last two are parallel."""

import numpy as np

from .. import quaternions
from ..arrays import Floats, across, cross, dot, norm
from . import two_bone


def solve(points: Floats, axes: Floats, target: Floats, knee: float, middle: float = 0.0) -> Floats:
    """The angles `(frames, 3)` that bring the foot to `target`, or nearest to it.

    `points` are the three joints and the foot, and `axes` the hinges, all at angles of zero. `knee` is the sign of
    the last joint's bend. Of the first joint's two answers, the one nearer to `middle` is taken.
    """
    aim, missed = target, np.full(len(target), np.inf)
    angles = np.zeros((len(target), 3))
    # Real descriptions round their right angles, so the hinges are only nearly parallel. Aiming off makes up for it.
    for _ in range(3):
        tried = _exactly(points, axes, aim, knee, middle)
        left = target - foot(points, axes, tried)
        better = norm(left) < missed
        angles[better], missed[better] = tried[better], norm(left)[better]
        aim = aim + left * (norm(left) < 0.01 * norm(points[3] - points[0]))[:, None]
    return angles


def foot(points: Floats, axes: Floats, angles: Floats) -> Floats:
    place = points[3]
    for joint in (2, 1, 0):
        place = points[joint] + quaternions.rotate(
            quaternions.about(axes[joint], angles[:, joint]), place - points[joint]
        )
    return place


def _exactly(points: Floats, axes: Floats, target: Floats, knee: float, middle: float) -> Floats:
    first, second, _ = axes
    reach = target - points[0]
    # The last two joints keep the foot at one distance from the leg's plane, and the first must lay that plane.
    a, b = dot(across(second, first), reach), dot(cross(first, second), reach)
    offset = dot(second, points[3] - points[0]) - dot(first, second) * dot(first, reach)
    spread = np.arccos(np.clip(offset / np.maximum(np.hypot(a, b), 1e-300), -1.0, 1.0))
    both = (np.arctan2(b, a) + np.array([spread, -spread]) - middle + np.pi) % (2 * np.pi) - np.pi
    coxa = middle + np.where(np.abs(both[0]) <= np.abs(both[1]), both[0], both[1])

    wanted = across(points[0] + quaternions.rotate(quaternions.about(first, -coxa), reach) - points[1], second)
    upper, lower = across(points[2] - points[1], second), across(points[3] - points[2], second)
    straighten, bend = two_bone.hinge_angles(upper, lower, norm(wanted), second)
    sign = np.sign(dot(second, axes[2]))
    span = upper + quaternions.rotate(quaternions.about(second, straighten + sign * knee * bend), lower)
    femur = np.arctan2(dot(cross(span, wanted), second), dot(span, wanted))
    return np.column_stack([coxa, femur, sign * straighten + knee * bend])
