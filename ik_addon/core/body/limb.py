"""Posing a limb of two or more segments with the two-bone kernel."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from .. import quaternions
from ..arrays import TINY, Bools, Floats, applied, cross, determinant, dot, norm, transform, unit, untransform
from ..errors import IKError
from ..pose import Pose
from ..skeleton import Skeleton
from ..solvers import two_bone
from ..solvers.chain import jacobian, loop
from ..text import words
from . import chains
from .inheriting import inheriting

STRAIGHT = np.sin(np.radians(0.1))


def two_bone_joints(skeleton: Skeleton, tip: int, root: str = "", elbow: str = "") -> list[int]:
    """The bones that start at the shoulder, the elbow and the wrist. The first two are found if not named."""
    chain = skeleton.chain(skeleton.index(root), tip) if root else skeleton.lineage(tip)
    main = [bone for bone in chain[1:-1] if not _is_twist_bone(skeleton, bone)]
    if len(chain) < 3:
        raise IKError(f'the chain needs two bones above "{skeleton.names[tip]}". Pick the hand or foot as the tip.')
    if elbow:
        middle = skeleton.index(elbow)
        if middle not in chain[1:-1]:
            raise IKError(f'"{elbow}" is not between the root and the tip. Pick the forearm or shin.')
    elif root or not main:
        # Among twist bones, the elbow or knee is the joint nearest to half way.
        along = np.cumsum(norm(np.diff(skeleton.rest[chain, :3, 3], axis=0)))
        middle = min(main or chain[1:-1], key=lambda bone: abs(along[chain.index(bone) - 1] - along[-1] / 2))
    else:
        middle = main[-1]
    above = [bone for bone in main if bone < middle and not root]
    return [[chain[0], *above][-1], middle, tip]


def _is_twist_bone(skeleton: Skeleton, bone: int) -> bool:
    """Whether a bone only continues its parent. A straight limb hides that, so its name must say so."""
    name, parent = skeleton.names[bone], skeleton.names[skeleton.bones[bone].parent]
    rigify = name.startswith("DEF-") and name == f"{parent}.001" and words(name) & {"arm", "forearm", "thigh", "shin"}
    return bool(rigify or words(name) & {"twist", "roll"})


def hinge_axis(pose: Pose, joints: Sequence[int], forward: Floats | None = None) -> Floats:
    """The axis about which the middle of three `joints` bends, in the first one's own space.

    The whole clip shows it. If the joint never bends, it will bend toward `forward` (in the rig's
    rest space) if that is given, else as its rest pose leans, else about its own X axis.
    """
    rest, sampled = pose.skeleton.rest[list(joints)], pose[:: min(len(pose) // 250 + 1, 4)]
    shown, to_own = _bend_normals(sampled.matrices(joints)).mean(0), rest[0, :3, :3].T
    if forward is not None:
        toward = to_own @ cross(unit(forward), unit(rest[2, :3, 3] - rest[0, :3, 3]))
        if norm(shown) < np.sin(two_bone.NEARLY_STRAIGHT) / 2 and norm(toward) > 0.3:
            return unit(toward)
    leaning = shown if norm(shown) > STRAIGHT else _bend_normals(rest[None])[0]
    return unit(leaning) if norm(leaning) > STRAIGHT else to_own @ rest[1, :3, 0]


def reach(
    pose: Pose,
    joints: Sequence[int],
    hinges: Sequence[Floats],
    target: Floats,
    pole: Floats | None = None,
    twist: Floats | None = None,
    softness: Floats | None = None,
) -> Bools:
    """Turn `joints`, all but the last, so that the last one's head comes to `target`.

    Points are `(frames, 3)` in the world. `hinges` has the `hinge_axis` of each inner joint. Bones
    between the joints, such as twist bones, ride along. Returns the frames on which limits had a say.
    """
    inner = pose.skeleton.chain(joints[0], joints[-1])[1:-1]
    if loose := [bone for bone in inner if not pose.skeleton.bones[bone].inherits_rotation]:
        with inheriting(pose, loose) as linked:
            return reach(linked, joints, hinges, target, pole, twist, softness)
    given, goal = pose.rotation[:, joints[:-1]], untransform(pose.to_world, target)
    pole = None if pole is None else untransform(pose.to_world, pole)
    if softness is not None and softness.any():
        points = pose.matrices(joints)[..., :3, 3]
        spans = norm(goal - points[:, 0]), norm(points[:, -1] - points[:, 0]), norm(np.diff(points, axis=1)).sum(1)
        goal = points[:, 0] + unit(goal - points[:, 0]) * two_bone.softened(*spans, softness)[:, None]
    for again in range(chains.passes(pose, joints[-2])):
        _share_bend(pose, joints, hinges, goal)
        _bend_and_point(
            pose, [joints[0], joints[1], joints[-1]], hinges[0], goal, pole, None if again and pole is None else twist
        )
    declared = [pose.skeleton.bones[bone].joint for bone in joints[:-1]]
    if all(joint.is_round and joint.weights.all() for joint in declared):
        return np.zeros(len(pose), bool)
    return _within_limits(pose, joints, given, transform(pose.to_world, goal))


def pole_place(pose: Pose, joints: Sequence[int], hinge: Floats, twist: Floats) -> Floats:
    """World points, in front of the elbow or knee, at which a pole leaves the limb as it is."""
    matrices = pose.matrices(joints)
    start, middle, end = np.moveaxis(matrices[..., :3, 3], 1, 0)
    line, size = unit(end - start), norm(middle - start) + norm(end - middle)
    pointing = two_bone.bend_to_reach(middle - start, end - middle, norm(end - start), _axis(matrices[:, 0], hinge))[1]
    outward = quaternions.rotate(quaternions.about(line, -twist), unit(cross(line, pointing)))
    return transform(pose.to_world, (start + end) / 2 + 0.75 * size[:, None] * outward)


def match_rotation(pose: Pose, bone: int, frames: Floats, share: Floats) -> None:
    """Turn a bone by a `share` of the way to the rotation of world matrices, within its limits."""
    present = quaternions.from_matrix(pose.matrices([bone])[:, 0])
    wanted = quaternions.from_matrix(np.linalg.solve(pose.to_world, frames))
    pose.orient(bone, quaternions.slerp(present, wanted, share))
    chains.obey_limits(pose, [bone])


def _bend_and_point(
    pose: Pose, joints: list[int], hinge: Floats, goal: Floats, pole: Floats | None, twist: Floats | None
) -> None:
    joint = pose.skeleton.bones[joints[1]].joint
    if joint.hinge is not None:
        chains.obey_limits(pose, joints[1:2])
    matrices = pose.matrices([*joints, *(max(pose.skeleton.bones[bone].parent, 0) for bone in joints[:2])])
    start, middle, end = matrices[:, :3, :3, 3].swapaxes(0, 1)
    hinge = _axis(matrices[:, 0], hinge)
    if joint.hinge is None:
        turns = two_bone.solve(start, middle, end, goal, hinge, pole, twist)
    else:
        upper, lower, span = middle - start, end - middle, norm(goal - start)
        axis = _axis(pose.joint_spaces(joints[1:2])[0][:, 0], joint.frame[:, joint.hinge])
        straighten, bend = two_bone.hinge_angles(upper, lower, span, axis)
        # The joint bends the way that its range leaves room for; if both do, as the clip has it.
        straight = chains.Chain(pose, joints[1:2], end).start[joint.hinge, 0] + straighten
        back, forth = np.minimum(
            [straight - joint.ranges[joint.hinge, 0], joint.ranges[joint.hinge, 1] - straight], np.pi
        )
        shown = np.where(np.abs(straighten) > two_bone.NEARLY_STRAIGHT, -straighten, dot(hinge, axis) + 1e-3)
        side = np.sign(np.select([forth > 2 * back, back > 2 * forth], [1.0, -1.0], shown))
        turn = quaternions.about(axis, straighten + side * bend)
        bent = quaternions.rotate(turn, lower)
        pointing = two_bone.bend_to_reach(upper, bent, norm(upper + bent), axis * side[:, None])[1]
        pole = None if pole is None else pole - start
        turns = two_bone.Turns(two_bone.point(upper + bent, goal - start, pointing, pole, twist), turn)
    pose.turn(joints[1], turns.middle, matrices[:, 4])
    pose.turn(joints[0], turns.start, matrices[:, 3])


def _within_limits(pose: Pose, joints: Sequence[int], given: Floats, target: Floats) -> Bools:
    """Where the free solve breaks a limit, take the allowed pose that reaches and points most like it."""
    knee, tip = pose.heads([joints[1]])[:, 0], pose.matrices([joints[-1]])[:, 0, :3, 3]
    limited = np.zeros(len(pose), bool)
    for column, bone in enumerate(joints[:-1]):
        if not pose.skeleton.bones[bone].joint.weights.any():
            pose.rotation[:, bone], limited[:] = given[:, column], True
            tip = pose.matrices([joints[-1]])[:, 0, :3, 3]
    bones = pose.skeleton.chain(joints[0], joints[-1])[:-1]
    chain = chains.Chain(pose, bones, tip, riding=set(bones) - set(joints))
    limited |= ~chain.within_limits
    if limited.any():
        problem = replace(chain.problem(target, 1e-9), pole=chain.local(knee)).only(np.flatnonzero(limited))
        values = chain.start.copy()
        values[..., limited] = loop.solve(problem, loop.Method(jacobian.damped, 0, prepare=False))[0]
        pose.rotation[:] = chain.posed(values).rotation
    return limited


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
    normals = cross(unit(points[:, 1] - points[:, 0]), unit(points[:, 2] - points[:, 1]))
    return np.einsum("fji,fj->fi", axes, normals)


def _axis(matrices: Floats, own: Floats) -> Floats:
    """A bone's `own` axis in the rig's space. A mirrored bone turns the other way about it."""
    axes = matrices[:, :3, :3]
    return unit(applied(axes, own / np.maximum(norm(axes.swapaxes(1, 2)), TINY)) * np.sign(determinant(axes))[:, None])
