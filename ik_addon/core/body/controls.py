"""Control rigs: the bones that show the result are solved, and the change is passed to the controls."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .. import quaternions
from ..arrays import Floats, angle_between, cross, dot, inverted, norm, perpendicular, unit
from ..errors import listing
from ..pose import Pose
from ..skeleton import Skeleton
from ..skin import Skin
from .bendy import Bendy
from .mechanisms import Mechanisms, is_changed

ROUNDING = 2e-5  # of a rotation, or of the rig's size: what single precision leaves after a long hierarchy
STRAIGHT, BENT = 1e-3, 0.1  # sines of a limb's bend: below the first it has no plane, above the second a sure one
# Blender's IK shortens bones that may stretch as it bends them: by this share for each radian and squared IK Stretch,
# up to this bend. That is within 0.4% of the length on Rigify's arms, legs and paws, which lose up to 4%.
SHRINK, SHRINKS_TO = 2.7, 1.5
CHUNK = 500  # frames whose matrices are held at once


@dataclass(frozen=True)
class ControlLimb:
    bones: tuple[str, ...]  # upper, lower, end, and for a leg one or two more
    foot: int  # which of those it stands on; zero for an arm
    controls: Mapping[str, str]  # those in use, IK or FK, each with the bone that it moves with
    swivel: str  # the control that says where the elbow or knee points, if the limb is ever in IK
    scaler: str = ""  # the control whose scale is then the limb's
    stretch: float = 0.0  # the IK Stretch of its bones


@dataclass(frozen=True)
class ControlRig:
    body: str  # the control that carries the whole character
    pelvis: str  # the deforming bone that moves with that
    limbs: tuple[ControlLimb, ...]
    trunk: Mapping[str, str]  # the other controls that a solve can move, each with the deforming bone that it moves
    aliases: Mapping[str, str]  # other names for the limbs' bones and the head
    driven: frozenset[str]  # the bones that Blender moves, on which keys would do nothing
    mechanisms: Mechanisms
    turns_only: frozenset[str]  # controls that are never translated
    bendy: Mapping[str, Bendy]
    tweaked: frozenset[str]  # the deforming bones that are placed by tweaks, as a tail's are
    head: tuple[str, ...] = ()  # the controls of neck and head

    @cached_property
    def moves_with(self) -> dict[str, str]:
        """Each control, with the joint of the deforming body that it follows."""
        return {**self.trunk, **{control: bone for limb in self.limbs for control, bone in limb.controls.items()}}

    @cached_property
    def joints(self) -> frozenset[str]:
        """Of the deforming body: the bones that a control can move."""
        return frozenset({*self.trunk.values(), *(name for limb in self.limbs for name in limb.bones)})

    def solved_name(self, bone: str) -> str:
        """The bone that is solved in place of this one."""
        return self.aliases.get(bone, bone)

    def joint_name(self, bone: str) -> str:
        """The joint of the deforming body that stands for a bone or a control."""
        bone = self.solved_name(bone)
        deforming = "DEF-" + bone.removeprefix("ORG-")
        return self.trunk.get(bone, deforming if deforming in self.joints else bone)

    def skinned(self, skin: Skin, skeleton: Skeleton) -> Skin:
        """The skin, with the limbs' weights on the bones that are solved."""
        owners = np.array([skeleton.index(self.solved_name(name)) for name in skeleton.names])
        return replace(skin, bones=owners[skin.bones])

    def keyed(self, input_pose: Pose, solved: Pose) -> Pose:
        """`input_pose`, with its controls moved so that Blender's own rig shows `solved`."""
        result = self.passed_on(input_pose, solved, with_skin=False)
        driven = list(map(input_pose.skeleton.index, self.driven))
        result.scale[:, driven] = input_pose.scale[:, driven]
        return quietened(result, input_pose, driven)

    def passed_on(
        self, before: Pose, after: Pose, changes: Mapping[str, Floats] | None = None, with_skin: bool = True
    ) -> Pose:
        """The pose that the rig plays once its controls follow what was solved in `after`.

        `changes` are further motions `(frames, 4, 4)` in the rig's space, by joint of the deforming body. Without
        `with_skin`, the deforming bones are left as they are.
        """
        skeleton, result = before.skeleton, self.mechanisms.with_copies(before, after.precise())
        index, changes = skeleton.index, changes or {}
        deforming = [bone for bone, each in enumerate(skeleton.bones) if each.deforms and with_skin]
        turns_only, driven = set(map(index, self.turns_only)), list(map(index, self.driven))
        for limb in (each for each in self.limbs if changes and each.scaler):
            result.scale[:, index(limb.scaler)] *= _against_shrinking(limb, before, changes)[:, None]
        for frames in (slice(start, start + CHUNK) for start in range(0, len(before), CHUNK)):
            old, part = before[frames].matrices(), result[frames].copy()
            places = self._places(
                skeleton, old, part.matrices(), {name: each[frames] for name, each in changes.items()}
            )
            self.mechanisms.play(old, part, places, turns_only, deforming)
            result.translation[frames], result.rotation[frames] = part.translation, part.rotation
            result.scale[frames, driven] = part.scale[:, driven]
        return result

    def settled(self, before: Pose, after: Pose, named: list[str]) -> tuple[Pose, tuple[str, ...]]:
        """A solve on the rig's own bones, with the deforming ones where the next entry will look for them."""
        driven = sorted(self.driven.intersection(named) - {bone for limb in self.limbs for bone in limb.bones})
        lost = [name for name in driven if is_changed(before, after, before.skeleton.index(name))]
        notes = (f"The rig's own constraints place {listing(lost)}. Pick the controls of these bones.",) * bool(lost)
        is_draft = len(after) == 1  # of the present frame, whose skin no entry reads
        return after if is_draft else self.passed_on(before, after), notes

    def _places(
        self, skeleton: Skeleton, old: Floats, plain: Floats, changes: Mapping[str, Floats]
    ) -> dict[int, Floats]:
        """Where the limbs' bones and the controls belong. `plain` has all bones as their channels alone put them."""
        index = skeleton.index
        # These hang from mechanisms that follow other bones than their parents.
        places = {index(name): plain[:, index(name)] for name in (self.body, *self.head)}
        places |= {
            index(name): changes[led] @ old[:, index(name)] for name, led in self.trunk.items() if led in changes
        }
        for limb in self.limbs:
            for name in limb.bones:
                places[index(name)] = changes[name] @ old[:, index(name)] if changes else plain[:, index(name)]
            for name, leader in limb.controls.items():
                places[index(name)] = places[index(leader)] @ inverted(old[:, index(leader)]) @ old[:, index(name)]
            if limb.swivel:
                joints = [index(name) for name in limb.bones[:3]]
                solved = np.stack([places[each] for each in joints], axis=1)
                change = limb_change(skeleton.rest[joints], old[:, joints], solved)
                places[index(limb.swivel)] = change @ old[:, index(limb.swivel)]
                if limb.bones[0] not in limb.controls.values():  # it is never in FK, so its middle joint is a hinge
                    places |= {bone: _twisted_as(places[bone], change @ old[:, bone]) for bone in joints[:2]}
        return places


def _twisted_as(matrices: Floats, model: Floats) -> Floats:
    """The same bone, with the twist about its length that the `model` has."""
    result, swing = matrices.copy(), quaternions.between(model[:, :3, 1], matrices[:, :3, 1])
    scale = norm(matrices[:, :3, 1]) / norm(model[:, :3, 1])
    result[:, :3, :3] = quaternions.to_matrix(swing) @ model[:, :3, :3] * scale[:, None, None]
    return result


def _against_shrinking(limb: ControlLimb, before: Pose, changes: Mapping[str, Floats]) -> Floats:
    """The scale with which a limb in IK keeps its length through these changes, as in Rigify's own snapping."""
    joints = list(map(before.skeleton.index, limb.bones[:3]))
    old = before.matrices(joints)
    new = np.stack([changes[name] for name in limb.bones[:3]], axis=1) @ old
    steps = (np.diff(each[..., :3, 3], axis=1) for each in (before.skeleton.rest[None, joints], old, new))
    at_rest, *bends = (angle_between(each[:, 0], each[:, 1]) for each in steps)
    first, second = (np.maximum(np.minimum(each, SHRINKS_TO), at_rest) for each in bends)
    return np.asarray(np.exp(SHRINK * limb.stretch**2 * (second - first)))


def change_of(input_pose: Pose, solved: Pose, bone: int) -> Floats:
    return solved.matrices([bone])[:, 0] @ inverted(input_pose.matrices([bone])[:, 0])


def limb_change(rest: Floats, before: Floats, after: Floats) -> Floats:
    """How the plane that a limb bends in has moved, from the matrices of its first three bones."""
    normal = cross(*unit(np.diff(rest[:, :3, 3], axis=0))) @ rest[0, :3, :3]
    hinge = unit(normal) if norm(normal) > STRAIGHT else np.eye(3)[0]
    return _limb_frame(after, hinge) @ inverted(_limb_frame(before, hinge))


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


def _limb_frame(matrices: Floats, hinge: Floats) -> Floats:
    """At the limb's start, with Y toward its end and X across its bend. If straight, X is along `hinge`."""
    heads, frame = matrices[..., :3, 3], matrices[:, 0].copy()
    line, hinge = unit(heads[:, 2] - heads[:, 0]), unit(frame[:, :3, :3] @ hinge)
    normal = cross(unit(heads[:, 1] - heads[:, 0]), unit(heads[:, 2] - heads[:, 1]))
    normal *= np.where(dot(normal, hinge) < 0, -1.0, 1.0)[:, None]
    across = perpendicular(line, normal * norm(normal)[:, None] + BENT**2 * hinge)
    frame[:, :3, :3] = np.stack([across, line, cross(across, line)], axis=-1)
    return frame
