"""Collar bones, whose length and rest differ most between rigs, and how far the arms hang from the body."""

import numpy as np

from .. import quaternions
from ..arrays import UP, Floats, dot, norm, unit
from ..body.figure import Limb
from ..body.reference import FORWARD, turn_in_world, turns_of
from ..pose import Pose
from .builds import Build

RHYTHM = 0.12  # a collar bone rises by this share of the angle by which its arm is raised
LEAST_SHARE = 0.5


def collar_share(own: Build, other: Build, arm: Limb, driver: Limb) -> float:
    """The share of the source's turn that moves a longer collar's shoulder as far, for the size of the body."""
    ours, theirs = (
        float(norm(np.diff(build.reference.places([limb.girdle[0], limb.joints[0]]), axis=0))[0])
        / build.body.anatomy.size
        for build, limb in ((own, arm), (other, driver))
    )
    return round(float(np.clip(theirs / ours, LEAST_SHARE, 1.0)), 2)


def collar_lift(own: Build, other: Build) -> float:
    """The angle by which the rig's collars are lower at rest than the source's are, since its arms are.

    Without it, shoulders that drop from a T as the arms come down would drop a second time on a rig in an A-pose.
    """
    lift = RHYTHM * max(other.reference.arm_elevation - own.reference.arm_elevation, 0.0)
    return min(lift, other.reference.collar_drop) if other.reference.is_rest else lift


def with_arm_spacing(source: Pose, build: Build, angles: Floats) -> Pose:
    """The source with its arms swung out from its sides. An arm that is raised to the shoulder stays as it is."""
    if not (angles.any() and build.figure and build.figure.arms and build.reference.is_upright):
        return source
    spaced, chest = source.copy(), [build.figure.chest]
    turn = quaternions.multiply(
        turns_of(source, chest)[:, 0], quaternions.inverse(turns_of(build.reference.pose, chest)[0])
    )
    for arm, side in zip(build.figure.arms, (1, -1), strict=True):
        upper = unit(np.diff(source.heads(arm.joints[:2]), axis=1)[:, 0])
        hanging = np.maximum(dot(upper, quaternions.rotate(turn, -UP)), 0.0)
        turn_in_world(
            spaced, arm.joints[0], quaternions.about(quaternions.rotate(turn, FORWARD), side * angles * hanging)
        )
    return spaced
