"""The sole of a foot that has no mesh: one of ordinary proportions, under the ankle and the ball."""

import numpy as np

from ..arrays import LEVEL, UP, Bools, Floats, cross, inverted, norm, transform, unit
from ..pose import Pose
from .legs import LegBones

# Lengths are in leg lengths.
FLESH = 0.025  # assumed between the lowest joint and the ground where nothing shows it
POINT_FOOT = 0.07  # a foot shorter than this has no heel and no toe
USUAL_PITCH, TIPTOE = np.radians([15.0, 30.0])  # of a standing foot's bone, and how far from that it is not flat
HEEL, MIDDLE, TIP, HALF_WIDTH = -0.4, 0.3, 1.4, 0.3  # in arches, which run from under the ankle to under the ball


def bones_of(leg: LegBones) -> list[int]:
    return [leg.ankle, *leg.toes[:1]]


def may_be_flat(pose: Pose, leg: LegBones, planted: Bools) -> Bools:
    """The planted frames that can show a sole. A dancer may be on tiptoe, or on a heel, for most of a clip."""
    rest = transform(pose.to_world[0], pose.skeleton.rest[bones_of(leg), :3, 3])
    at_rest, pitch = (
        np.arcsin(np.clip(unit(joints[..., 0, :] - joints[..., -1, :])[..., 2], -1.0, 1.0))
        for joints in (rest, pose.heads(bones_of(leg)))
    )
    down = planted & (pitch < max(at_rest, USUAL_PITCH) + TIPTOE) & (pitch > min(at_rest, USUAL_PITCH) - TIPTOE)
    return down if down.sum() > 0.05 * planted.sum() else planted


def points(flat: Pose, leg: LegBones, stage: float, size: float) -> Floats:
    """Skinned points `(points, bones, 4)`, in pairs from the heel to the tip.

    The foot stands on the single frame `flat`. At rest, its lowest joint is `stage` above the rig's origin.
    """
    matrices = flat.world_matrices(bones_of(leg))[0]
    ankle, ball = matrices[0, :3, 3], _ball(flat, matrices, leg)
    lowest, ahead = min(ankle[2], ball[2]), (ball - ankle) * LEVEL
    # Most rigs rest on their own origin. The clip has no say, so the sole is the same wherever it has been planted.
    if -0.002 * size <= stage <= (0.06 if leg.toes else 0.15) * size:
        floor = lowest - stage if leg.toes else min(lowest, ankle[2] - stage)
    else:
        floor = lowest - FLESH * size * (flat.skeleton.bones[leg.ankle].length > 0)
    rows = [(0, HEEL), (0, MIDDLE), (0, 1.0), (1, TIP) if leg.toes else (0, 1.0)]
    if norm(ahead) < POINT_FOOT * size / 2:
        rows = [(0, 1.0)]
    under, aside = ankle * LEVEL + floor * UP, HALF_WIDTH * cross(UP, ahead)
    to_bones, found = inverted(matrices), np.zeros((2 * len(rows), len(matrices), 4))
    for row, (bone, along) in enumerate(rows):
        for rail, sign in enumerate((-1, 1)):
            found[2 * row + rail, bone] = *transform(to_bones[bone], under + along * ahead + sign * aside), 1.0
    return found


def _ball(flat: Pose, matrices: Floats, leg: LegBones) -> Floats:
    if leg.toes:
        return matrices[1, :3, 3]
    ankle, tail = (
        matrices[0, :3, 3],
        transform(matrices[0], np.array([0.0, flat.skeleton.bones[leg.ankle].length, 0.0])),
    )
    # An importer's guess at an end bone's tail is as long as the shin, or points up.
    shin = norm(ankle - flat.heads([leg.joints[-2]])[0, 0])
    return tail if 0 < norm(tail - ankle) < 0.9 * shin and tail[2] <= ankle[2] else ankle
