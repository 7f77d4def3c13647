"""Control rigs: limbs are solved on the bones that show the result, and the change is passed to the controls."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from .. import quaternions
from ..arrays import Floats, cross, inverted, perpendicular, unit
from ..pose import Pose
from ..skeleton import Skeleton
from ..skin import Skin


@dataclass(frozen=True)
class Limb:
    bones: tuple[str, ...]  # upper, lower, end, and for a leg the toe
    swivels: tuple[str, ...]  # controls that say where the elbow or knee points
    swing: str  # a bone between them and the body that Blender aims at the limb's end


@dataclass(frozen=True)
class ControlRig:
    body: str  # the control that carries the whole character
    limbs: tuple[Limb, ...]
    moves_with: Mapping[str, str]  # controls, and the mechanisms above them, with the solved bone that each follows
    aliases: Mapping[str, str]  # other names for the limbs' bones
    driven: frozenset[str]  # the bones that Blender moves, on which keys would do nothing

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
        changes = {name: _change(input_pose, solved, index(leader)) for name, leader in self.moves_with.items()}
        for limb in self.limbs:
            before, after = (
                _limb_frame(each, [index(name) for name in limb.bones[:3]]) for each in (input_pose, solved)
            )
            changes |= dict.fromkeys(limb.swivels, after @ inverted(before))
            if limb.swing:
                changes[limb.swing] = _swung(solved, index(limb.swing), after) @ inverted(
                    _swung(input_pose, index(limb.swing), before)
                )
        for bone in sorted(map(index, changes)):
            wanted = changes[input_pose.skeleton.names[bone]] @ input_pose.matrices([bone])[:, 0]
            present = result.matrices([bone])[:, 0]
            result.turn(bone, quaternions.from_matrix(wanted @ inverted(present)))
            if not input_pose.skeleton.bones[bone].connected:
                result.shift(bone, (wanted - present)[:, :3, 3])
        limbs = {name for limb in self.limbs for name in limb.bones}
        put_back = [index(name) for name in self.driven & (limbs | set(changes))]
        result.rotation[:, put_back], result.translation[:, put_back] = (
            input_pose.rotation[:, put_back],
            input_pose.translation[:, put_back],
        )
        return result


def _change(input_pose: Pose, solved: Pose, bone: int) -> Floats:
    return solved.matrices([bone])[:, 0] @ inverted(input_pose.matrices([bone])[:, 0])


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
