"""Posing a limb of two or more segments with the two-bone kernel."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from . import quaternions
from .arrays import TINY, Floats, norm, transform, unit
from .pose import Pose
from .solvers import two_bone

STRAIGHT = np.sin(np.radians(0.1))


def hinge_axis(pose: Pose, joints: Sequence[int], forward: Floats | None = None) -> Floats:
    """The axis about which the middle of three `joints` bends, in the first one's own space.

    The whole clip shows it. If the joint never bends, it will bend toward `forward` (in the rig's
    rest space) if that is given, else as its rest pose leans, else about its own X axis.
    """
    rest = pose.skeleton.rest[list(joints)]
    shown, leaning = (_bend_normals(matrices).mean(0) for matrices in (pose.matrices(joints), rest[None]))
    to_own = rest[0, :3, :3].T
    if forward is not None:
        toward = to_own @ np.cross(unit(forward), unit(rest[2, :3, 3] - rest[0, :3, 3]))
        if norm(shown) < np.sin(two_bone.NEARLY_STRAIGHT) / 2 and norm(toward) > 0.3:
            return unit(toward)
    return next((unit(axis) for axis in (shown, leaning) if norm(axis) > STRAIGHT), to_own @ rest[1, :3, 0])


def reach(
    pose: Pose,
    joints: Sequence[int],
    hinges: Sequence[Floats],
    target: Floats,
    pole: Floats | None = None,
    twist: Floats | None = None,
) -> None:
    """Turn `joints`, all but the last, so that the last one's head comes to `target`.

    Points are `(frames, 3)` in the world. `hinges` has the `hinge_axis` of each inner joint. Bones
    between the joints, such as twist bones, ride along.
    """
    to_rig = np.linalg.inv(pose.to_world)
    target = transform(to_rig, target)
    pole = None if pole is None else transform(to_rig, pole)
    # Unevenly scaled bones change their length as they turn, so one pass does not settle them.
    uneven = np.ptp(np.abs(pose.scale[:, pose.skeleton.lineage(joints[-2])]), axis=-1).max() > 1e-4
    for again in range(4 if uneven else 1):
        _share_bend(pose, joints, hinges, target)
        matrices = pose.matrices([joints[0], joints[1], joints[-1]])
        start, middle, end = np.moveaxis(matrices[..., :3, 3], 1, 0)
        swivel = None if again and pole is None else twist
        turns = two_bone.solve(start, middle, end, target, _axis(matrices[:, 0], hinges[0]), pole, swivel)
        pose.turn(joints[1], turns.middle)
        pose.turn(joints[0], turns.start)


def _share_bend(pose: Pose, joints: Sequence[int], hinges: Sequence[Floats], target: Floats) -> None:
    """Let each inner joint below the first take its part of the change in the limb's extension."""
    for inner in range(len(joints) - 2, 1, -1):
        matrices = pose.matrices(joints)
        points = matrices[..., :3, 3]
        lengths = np.array([norm(b - a) for a, b in pairwise(np.moveaxis(points, 1, 0))])
        present, wanted = norm(points[:, -1] - points[:, 0]), norm(target - points[:, 0])
        upper, lower = points[:, inner] - points[:, inner - 1], points[:, -1] - points[:, inner]
        span, straight = norm(upper + lower), norm(upper) + norm(lower)
        # Stretching uses up the same share of every joint's slack; folding shortens every span alike.
        stretch = np.clip((wanted - present) / np.maximum(lengths.sum(0) - present, TINY), 0.0, 1.0)
        fold = np.minimum(wanted / np.maximum(present, TINY), 1.0) ** 0.5
        axis = _axis(matrices[:, inner - 1], hinges[inner - 1])
        turn, _ = two_bone.bend_to_reach(upper, lower, span * fold + stretch * (straight - span), axis)
        pose.turn(joints[inner], turn)


def _bend_normals(matrices: Floats) -> Floats:
    """Per frame, the bend's axis times its sine, in the first joint's space."""
    points = matrices[..., :3, 3]
    axes = quaternions.to_matrix(quaternions.from_matrix(matrices[:, 0]))
    normals = np.cross(unit(points[:, 1] - points[:, 0]), unit(points[:, 2] - points[:, 1]))
    return np.einsum("fji,fj->fi", axes, normals)


def _axis(matrices: Floats, own: Floats) -> Floats:
    return quaternions.rotate(quaternions.from_matrix(matrices), own)
