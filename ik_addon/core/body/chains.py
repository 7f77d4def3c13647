"""Bones of a pose as a chain for the array kernels, and back."""

from collections.abc import Collection, Sequence

import numpy as np

from .. import quaternions
from ..arrays import TINY, Bools, Floats, inverted, norm, transform
from ..joints import Joint
from ..pose import Pose
from ..solvers.chain import coordinates, lanes
from ..solvers.chain.coordinates import Limits
from ..solvers.chain.problem import Problem

LOCKED = Joint("", kind="locked")
UNEVEN_PASSES = 10


class Chain:
    """`bones` run from parent to child, and `tip` `(frames, 3)`, in the rig's space, rides on the last.

    A joint with no limits counts its coordinates from the pose as given, and twists about the line to
    the next joint, since imported bones often point elsewhere.
    """

    def __init__(self, pose: Pose, bones: Sequence[int], tip: Floats, riding: Collection[int] = ()) -> None:
        self.pose, self.bones = pose, list(bones)
        joints = [LOCKED if bone in riding else pose.skeleton.bones[bone].joint for bone in bones]
        spaces, heads = pose.joint_spaces(bones)
        steps = np.diff(np.concatenate([heads, tip[:, None]], axis=1), axis=1)
        self.root, self.length = heads[:, 0], np.maximum(norm(steps).sum(1), TINY)
        self.limits = limits_of(joints)

        spaces, own = upright(to_lanes(spaces)), to_lanes(quaternions.to_matrix(pose.rotation[:, bones]))
        spans = lanes.unapply(lanes.compose(spaces, own), np.ascontiguousarray(steps.T) / self.length)
        x, z = coordinates.swing_to(lanes.unit(spans + np.array([0.0, 1e-150, 0.0])[:, None, None]))
        is_round = np.array([joint.is_round for joint in joints])[:, None]
        declared = np.stack([joint.frame for joint in joints], axis=-1)[..., None]
        self._axes = np.where(is_round, coordinates.rotation(np.array([x, 0 * x, z])), declared)
        self._zero = np.where(is_round, lanes.compose(own, self._axes), self._axes)
        turned = lanes.unapply(self._zero[:, :, None], lanes.compose(own, self._axes))
        self.start: Floats = np.zeros(turned.shape[1:])
        self._legal: Bools = np.ones(turned.shape[2:], bool)
        if not is_round.all():
            self.start = np.where(is_round, 0.0, self.limits.nearest(turned))
            self._legal = np.abs(coordinates.rotation(self.start) - turned).max((0, 1)) < 1e-9

        self.rests = lanes.compose(spaces, self._zero)
        posed = lanes.compose(self.rests, turned)
        self.rests[:, :, 1:] = lanes.unapply(posed[:, :, None, :-1], self.rests[:, :, 1:])
        self.spans = lanes.unapply(self._axes, spans)

    @property
    def within_limits(self) -> Bools:
        return np.logical_and.reduce(self._legal)

    @property
    def world_length(self) -> Floats:
        return self.length * np.cbrt(np.abs(np.linalg.det(self.pose.to_world)))

    def local(self, points: Floats) -> Floats:
        """World points `(frames, ..., 3)` as the kernels take them."""
        to_rig = inverted(self.pose.to_world).reshape(-1, *[1] * (points.ndim - 2), 4, 4)
        offsets = transform(to_rig, points) - self.root.reshape(*to_rig.shape[:-2], 3)
        return np.ascontiguousarray(offsets.T) / self.length

    def problem(self, target: Floats, tolerance: Floats | float, max_step: Floats | float = np.pi) -> Problem:
        each = np.ones(len(self.pose))
        arrays = (self.rests, self.spans, self.start, self.local(target), tolerance * each, max_step * each)
        return Problem(self.limits, *arrays)

    def posed(self, values: Floats) -> Pose:
        """A copy of the pose with the joints at these coordinates."""
        turns = lanes.compose(lanes.compose(self._zero, coordinates.rotation(values)), np.swapaxes(self._axes, 0, 1))
        rotations, given = quaternions.from_matrix(turns.transpose(3, 2, 0, 1)), self.pose.rotation[:, self.bones]
        rotations *= np.where((rotations * given).sum(-1, keepdims=True) < 0, -1.0, 1.0)
        kept = ((values == self.start).all(0) & self._legal).T
        solved = self.pose.copy()
        solved.rotation[:, self.bones] = np.where(kept[..., None], given, rotations)
        loose = [place for place, bone in enumerate(self.bones) if not solved.skeleton.bones[bone].inherits_rotation]
        if any(loose):
            frames = lanes.compose(self.problem(self.root, 0.0).pose(values).after, np.swapaxes(self._axes, 0, 1))
            for place in loose:
                solved.orient(self.bones[place], quaternions.from_matrix(frames[:, :, place].transpose(2, 0, 1)))
        return solved


def limits_of(joints: Sequence[Joint]) -> Limits:
    low, high = np.array([joint.ranges for joint in joints]).T[..., None]
    return Limits(low, high, np.array([joint.weights for joint in joints]).T[..., None])


def within_limits(joint: Joint, rotations: Floats) -> Floats:
    """The nearest to a bone's own `rotations` `(frames, 4)` that its joint allows."""
    turned = to_lanes((joint.frame.T @ quaternions.to_matrix(rotations) @ joint.frame)[:, None])
    allowed = coordinates.rotation(limits_of([joint]).nearest(turned))[:, :, 0].transpose(2, 0, 1)
    return quaternions.from_matrix(joint.frame @ allowed @ joint.frame.T)


def obey_limits(pose: Pose, bones: Sequence[int]) -> Bools:
    """Bring each of `bones` within its limits, in place. Says on which frames that changed one."""
    changed = np.zeros(len(pose), bool)
    for bone in bones:
        if np.isfinite(pose.skeleton.bones[bone].joint.ranges).any():
            chain = Chain(pose, [bone], np.zeros((len(pose), 3)))
            pose.rotation[:, bone] = chain.posed(chain.start).rotation[:, bone]
            changed |= ~chain.within_limits
    return changed


def passes(pose: Pose, last: int) -> int:
    """Unevenly scaled bones change their length as they turn, so one solve does not settle them."""
    sizes = np.abs(pose.scale.T[:, pose.skeleton.lineage(last)])
    uneven = np.abs(sizes - sizes[0]).max() > 2e-6
    return UNEVEN_PASSES if uneven else 1


def to_lanes(matrices: Floats) -> Floats:
    return np.ascontiguousarray(matrices.transpose(2, 3, 1, 0))


def upright(matrices: Floats) -> Floats:
    """The rotation in matrices that may be scaled, sheared or mirrored; none for a scale of zero."""
    x, y, z = np.swapaxes(matrices, 0, 1)
    volume = lanes.dot(lanes.cross(x, y), z)
    y = lanes.unit(y) * np.sign(volume)
    x = lanes.unit(lanes.across(x, y)) * np.sign(volume)
    return np.where(volume != 0, np.stack([x, y, lanes.cross(x, y)], axis=1), np.eye(3)[..., None, None])
