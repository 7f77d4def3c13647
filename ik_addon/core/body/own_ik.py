"""Rigs whose limbs follow Blender's own IK or other bones. They are solved as seen, and the controls come along."""

from dataclasses import dataclass

import numpy as np

from .. import quaternions
from ..arrays import Floats, transform
from ..pose import Pose
from .controls import change_of, limb_change, put, quietened
from .mechanisms import is_changed


@dataclass(frozen=True)
class Reach:
    """One IK constraint."""

    chain: tuple[str, ...]  # from its first bone to the one whose tail reaches
    end: str  # the bone that turns as the control does
    target: str
    control: str  # the target, or the bone above it that an animator moves
    pole: str


@dataclass(frozen=True)
class Follower:
    """A bone that takes a share of another's local rotation, as MMD's "additional rotation" has it."""

    bone: str
    leader: str
    share: float
    is_twin: bool  # it lies on its leader and takes all, as a D bone does


@dataclass(frozen=True)
class OwnIK:
    reaches: tuple[Reach, ...]  # those whose controls carry others' come first
    turned: tuple[tuple[str, str], ...]  # other controls, each with the bone that copies its rotation
    shown_by: dict[str, str]  # for a mechanism, the deforming bone that copies it
    driven: frozenset[str]  # bones on which keys would do nothing
    followers: tuple[Follower, ...] = ()  # parents first

    def keyed(self, input_pose: Pose, solved: Pose) -> Pose:
        """The chains keep their solved rotations, since Blender's IK starts from those."""
        solved = self._led(input_pose, solved)
        skeleton, result = input_pose.skeleton, solved.copy()

        def shown(name: str) -> int:
            return skeleton.index(self.shown_by.get(name, name))

        def follow(name: str, leader: int) -> None:
            own = skeleton.index(name)
            put(result, own, change_of(input_pose, solved, leader) @ input_pose.matrices([own])[:, 0])

        for reach in self.reaches:
            for name in (each for each in reach.chain if each in self.shown_by):
                follow(name, shown(name))
            last, control, target = shown(reach.chain[-1]), *map(skeleton.index, (reach.control, reach.target))
            tail = transform(solved.matrices([last])[:, 0], np.array([0.0, skeleton.bones[last].length, 0.0]))
            if np.abs(change_of(input_pose, solved, last) - np.eye(4)).max() < 1e-9:
                continue
            follow(reach.control, shown(reach.end))
            if not skeleton.bones[control].connected:
                result.shift(control, tail - result.matrices([target])[:, 0, :3, 3])
            if reach.pole:
                pole, joints = skeleton.index(reach.pole), [shown(reach.chain[0]), last, shown(reach.end)]
                change = limb_change(skeleton.rest[joints], input_pose.matrices(joints), solved.matrices(joints))
                put(result, pole, change @ input_pose.matrices([pole])[:, 0])
        for name, leader in self.turned:
            change, own = change_of(input_pose, solved, shown(leader)), skeleton.index(name)
            result.orient(own, quaternions.from_matrix(change @ input_pose.matrices([own])[:, 0]))
        return quietened(result, input_pose, list(map(skeleton.index, self.driven)))

    def _led(self, input_pose: Pose, solved: Pose) -> Pose:
        """The same body, where what was solved on a follower is passed to a bone that can be keyed."""
        skeleton, result = input_pose.skeleton, solved.copy() if self.followers else solved
        for each in self.followers:
            bone, leader = skeleton.index(each.bone), skeleton.index(each.leader)
            if each.is_twin and is_changed(input_pose, result, bone):
                put(result, leader, change_of(input_pose, result, bone) @ input_pose.matrices([leader])[:, 0])
            elif not each.is_twin and (children := skeleton.children(bone)):
                # Its children make up for what Blender will do to it, such as cancelling the turn of the waist.
                wanted = result.matrices(children)
                old, new = (_granted(pose, bone, leader, each.share) for pose in (input_pose, result))
                own = quaternions.multiply(input_pose.rotation[:, bone], quaternions.inverse(old))
                result.rotation[:, bone] = quaternions.multiply(own, new)
                for place, child in enumerate(children):
                    put(result, child, wanted[:, place])
        return result


def _granted(pose: Pose, bone: int, leader: int, share: float) -> Floats:
    """A share of the leader's local rotation, in the axes of the bone."""
    rest = pose.skeleton.rest[:, :3, :3]
    return quaternions.from_vector(
        share * quaternions.to_vector(pose.rotation[:, leader]) @ rest[leader].T @ rest[bone]
    )
