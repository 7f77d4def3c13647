"""Joints that are hinges, or several in a row, as a humanoid robot's hips, waist, shoulders and wrists are."""

from collections.abc import Collection

import numpy as np

from .. import quaternions
from ..arrays import Bools, Floats, across, angle_between, applied, cross, determinant, dot, shortened, smoothstep, unit
from ..body.reference import turn_in_world
from ..pose import Pose
from ..skeleton import Skeleton

ITERATIONS, LONGEST_STEP, DAMPING = 16, 0.5, 1e-3
TWIST_WEIGHT = 0.02  # where the hinges cannot give a segment both, its direction matters more than its roll
SEEN = np.radians(3)  # a miss that counts as a limit's doing
BENT = np.radians([5, 25])  # between these, a limb's bend comes to show its plane


def is_hinge(skeleton: Skeleton, bone: int) -> bool:
    return bone >= 0 and skeleton.bones[bone].joint.hinge is not None


def row_of(skeleton: Skeleton, bone: int, taken: Collection[int], below: Collection[int]) -> list[int]:
    """The hinges that make one joint with `bone`: those above it that are not `taken`, and those of `below`."""
    row = [bone]
    while is_hinge(skeleton, parent := skeleton.bones[row[0]].parent) and parent not in taken:
        row.insert(0, parent)
    while onward := [each for each in skeleton.children(row[-1]) if each in below and is_hinge(skeleton, each)]:
        row.append(onward[0])
    return row


def fit(pose: Pose, row: list[int], wanted: Floats, aim: tuple[int, int, Floats] | None) -> Bools:
    """Set the hinges so that the last has the `wanted` world rotations. Returns the frames on which it cannot.

    `aim` has two bones and the world directions that the line between their heads should have.
    """
    joints = [pose.skeleton.bones[bone].joint for bone in row]
    axes = np.array([joint.frame[:, joint.hinge] for joint in joints])
    low, high = np.array([joint.ranges[joint.hinge] for joint in joints]).T
    angles = np.tile(np.clip(0.0, low, high), (len(pose), 1))
    for iteration in range(ITERATIONS + 1):
        pose.rotation[:, row] = quaternions.about(axes, angles)
        matrices = pose.world_matrices([*row, *(aim[:2] if aim else ())])
        turn = quaternions.multiply(wanted, quaternions.inverse(quaternions.from_matrix(matrices[:, len(row) - 1])))
        error, weights = quaternions.to_vector(turn), np.eye(3)
        miss = np.linalg.norm(error, axis=1)
        if aim:
            line = unit(matrices[:, -1, :3, 3] - matrices[:, -2, :3, 3])
            error = quaternions.to_vector(quaternions.between(line, aim[2])) + line * dot(error, line)[:, None]
            weights = weights - (1 - TWIST_WEIGHT) * line[:, :, None] * line[:, None]
            miss = angle_between(line, aim[2])
        if iteration == ITERATIONS:
            break
        spaces = matrices[:, : len(row), :3, :3]
        spins = unit(applied(spaces, axes)) * np.sign(determinant(spaces))[..., None]
        pull = applied(spins @ weights, error)
        free = ~(((angles <= low) & (pull < 0)) | ((angles >= high) & (pull > 0)))
        spins = spins * free[..., None]
        normal = spins @ weights @ np.swapaxes(spins, 1, 2) + DAMPING * np.eye(len(row))
        step = np.linalg.solve(normal, (pull * free)[..., None])[..., 0]
        angles = np.clip(angles + shortened(step, LONGEST_STEP), low, high)
    return np.asarray(miss > SEEN)


def roll_to_bend(pose: Pose, bone: int, hinge: int, upper: Floats, lower: Floats) -> None:
    """Roll a thigh or upper arm about `upper`, so that the `hinge` at its end can bend to `lower`."""
    joint, upper = pose.skeleton.bones[hinge].joint, unit(upper)
    axis = across(applied(pose.world_matrices([hinge])[:, 0, :3, :3], joint.frame[:, joint.hinge]), upper)
    normal = cross(upper, lower)
    normal *= np.where(dot(normal, axis) < 0, -1.0, 1.0)[:, None]
    roll = np.arctan2(dot(cross(axis, normal), upper), dot(axis, normal))
    turn_in_world(pose, bone, quaternions.about(upper, roll * smoothstep(angle_between(upper, lower), *BENT)))
