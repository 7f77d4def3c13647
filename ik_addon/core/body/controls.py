"""Control rigs: limbs are solved on the bones that show the result, and the change is passed to the controls."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from .. import quaternions
from ..arrays import Floats, cross, inverted, norm, perpendicular, unit
from ..pose import Pose
from ..skeleton import Skeleton
from ..skin import Skin

ROUNDING = 2e-5  # of a rotation, or of the rig's size: what single precision leaves after a long hierarchy


@dataclass(frozen=True)
class ControlLimb:
    bones: tuple[str, ...]  # upper, lower, end, and for a leg the toe
    swivels: tuple[str, ...]  # controls that say where the elbow or knee points
    swing: str  # a bone between them and the body that Blender aims at the limb's end


@dataclass(frozen=True)
class ControlRig:
    body: str  # the control that carries the whole character
    limbs: tuple[ControlLimb, ...]
    moves_with: Mapping[str, str]  # controls, and the mechanisms above them, with the solved bone that each follows
    aliases: Mapping[str, str]  # other names for the limbs' bones
    driven: frozenset[str]  # the bones that Blender moves, on which keys would do nothing
    head: tuple[str, ...] = ()  # the controls of neck and head
    steadied: tuple[tuple[str, str, float], ...] = ()  # mechanisms that take a share of another bone's rotation

    def solved_name(self, bone: str) -> str:
        """The bone that is solved in place of this one."""
        return self.aliases.get(bone, bone)

    def skinned(self, skin: Skin, skeleton: Skeleton) -> Skin:
        """The skin, with the limbs' weights on the bones that are solved."""
        owners = np.array([skeleton.index(self.solved_name(name)) for name in skeleton.names])
        return replace(skin, bones=owners[skin.bones])

    def keyed(self, input_pose: Pose, solved: Pose) -> Pose:
        """`input_pose`, with its controls moved so that Blender's own rig shows `solved`."""
        index, result = input_pose.skeleton.index, solved.copy()
        changes = {name: change_of(input_pose, solved, index(leader)) for name, leader in self.moves_with.items()}
        for limb in self.limbs:
            joints = [index(name) for name in limb.bones[:3]]
            changes |= dict.fromkeys(limb.swivels, limb_change(input_pose, solved, joints))
            if limb.swing:
                before, after = (
                    _swung(each, index(limb.swing), _limb_frame(each, joints)) for each in (input_pose, solved)
                )
                changes[limb.swing] = after @ inverted(before)
        for name, leader, share in self.steadied:
            result.rotation[:, index(name)] = input_pose.rotation[:, index(name)]
            own = result.matrices([index(name)])[:, 0]
            led = change_of(input_pose, solved, index(leader)) @ input_pose.matrices([index(name)])[:, 0]
            start, end = (quaternions.from_matrix(each) for each in (own, led))
            result.orient(index(name), quaternions.slerp(start, end, np.full(len(solved), share)))
        for bone in sorted(map(index, changes)):
            put(result, bone, changes[input_pose.skeleton.names[bone]] @ input_pose.matrices([bone])[:, 0])
        ours = {*changes, *(name for limb in self.limbs for name in limb.bones), *(each[0] for each in self.steadied)}
        ours |= {input_pose.skeleton.names[top] for top in input_pose.skeleton.children(-1)}
        return quietened(result, input_pose, [index(name) for name in self.driven & ours])


def change_of(input_pose: Pose, solved: Pose, bone: int) -> Floats:
    return solved.matrices([bone])[:, 0] @ inverted(input_pose.matrices([bone])[:, 0])


def limb_change(input_pose: Pose, solved: Pose, joints: list[int]) -> Floats:
    """How the plane that a limb bends in has moved."""
    return _limb_frame(solved, joints) @ inverted(_limb_frame(input_pose, joints))


def put(pose: Pose, bone: int, wanted: Floats) -> None:
    """Give a bone these matrices in the rig's space, as far as it can move."""
    present = pose.matrices([bone])[:, 0]
    pose.turn(bone, quaternions.from_matrix(wanted @ inverted(present)))
    if not pose.skeleton.bones[bone].connected:
        pose.shift(bone, (wanted - present)[:, :3, 3])


def quietened(result: Pose, input_pose: Pose, driven: list[int]) -> Pose:
    """`result`, with the input's channels on the `driven` bones, and wherever the change is only rounding."""
    size = np.ptp(input_pose.skeleton.rest[:, :3, 3], axis=0).max()
    is_turned = np.minimum(*(norm(result.rotation + sign * input_pose.rotation) for sign in (1, -1))).max(0) > ROUNDING
    is_moved = norm(result.translation - input_pose.translation).max(0) > ROUNDING * size
    is_turned[driven] = is_moved[driven] = False
    result.rotation[:, ~is_turned] = input_pose.rotation[:, ~is_turned]
    result.translation[:, ~is_moved] = input_pose.translation[:, ~is_moved]
    return result


def _limb_frame(pose: Pose, joints: list[int]) -> Floats:
    """At the limb's start, with Y toward its end and X along its hinge."""
    matrices = pose.matrices(joints)
    frame, line = matrices[:, 0].copy(), unit(matrices[:, 2, :3, 3] - matrices[:, 0, :3, 3])
    hinge = perpendicular(line, frame[:, :3, 0])
    frame[:, :3, :3] = np.stack([hinge, line, cross(hinge, line)], axis=-1)
    return frame


def _swung(pose: Pose, bone: int, limb: Floats) -> Floats:
    """Where a Damped Track toward the limb's end puts a bone that is at rest under its parent."""
    frame = pose.matrices([pose.skeleton.bones[bone].parent])[:, 0] @ pose.skeleton.offsets[bone]
    frame[:, :3, :3] = quaternions.to_matrix(quaternions.between(frame[:, :3, 1], limb[:, :3, 1])) @ frame[:, :3, :3]
    return frame
