"""One bone that follows a bone or an object: by aiming at it, copying it, or converting one of its channels."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np

from .. import quaternions
from ..arrays import Floats, across, cross, dot, inverted, norm, transform, unit
from ..body import chains
from ..errors import IKError
from ..outcome import Outcome, Reason, drift
from ..pose import Pose
from ..scene import Scene
from ..settings import BoneName, Choice, Direction, Factor, Factors, Flag, Picker, Scalar
from ..skeleton import Skeleton
from ..values import Number, Place, Triple
from .outcomes import pointed

SPACES = (("world", "As it stands in the world"), ("local", "Its own channels, as a change from rest"))
CHANNELS = tuple(
    (f"{kind}_{axis}", f"{kind.title()} {axis.upper()}") for kind in ("location", "rotation", "scale") for axis in "xyz"
)


@dataclass(frozen=True)
class Aim:
    """Point one bone's axis at a target"""

    type_name: ClassVar[str] = "aim"

    bone: Annotated[str, BoneName("Bone that turns")]
    target: Annotated[Place, Picker("What it points at")]
    axis: Annotated[Triple, Direction("The bone's axis that points")] = (0.0, 1.0, 0.0)
    up: Annotated[Place | None, Picker("What it rolls toward; without one it takes the shortest turn")] = None
    up_axis: Annotated[Triple, Direction("The bone's axis that rolls toward that", advanced=True)] = (0.0, 0.0, 1.0)

    def turning(self, skeleton: Skeleton) -> list[int]:
        return [skeleton.index(self.bone)]

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        bone, solved, to_rig = pose.skeleton.index(self.bone), pose.copy(), inverted(pose.to_world)
        target = scene.locate(self.target, pose)[:, :3, 3]
        for _ in range(chains.passes(pose, bone)):
            matrices = solved.matrices([bone])[:, 0]
            line = unit(transform(to_rig, target) - matrices[:, :3, 3])
            turn = quaternions.between(matrices[:, :3, :3] @ self.axis, line)
            if self.up is not None:
                own = across(quaternions.rotate(turn, matrices[:, :3, :3] @ self.up_axis), line)
                wanted = across(transform(to_rig, scene.locate(self.up, pose)[:, :3, 3]) - matrices[:, :3, 3], line)
                roll = np.arctan2(dot(cross(own, wanted), line), dot(own, wanted) + 0.0)
                turn = quaternions.multiply(quaternions.about(line, roll), turn)
            solved.turn(bone, turn)
        chains.obey_limits(solved, [bone])
        return solved, pointed(self._ray, self.target, solved, pose, scene, 1e-5)

    def resting_places(self, pose: Pose, scene: Scene) -> dict[str, Floats]:
        bone = pose.skeleton.index(self.bone)
        target = pose.world_matrices([bone])[:, 0]
        target[:, :3, 3] = transform(target, unit(np.array(self.axis, float)) * 3 * pose.skeleton.bones[bone].length)
        return {"target": target}

    def _ray(self, pose: Pose) -> tuple[Floats, Floats]:
        matrices = pose.world_matrices([pose.skeleton.index(self.bone)])[:, 0]
        return matrices[:, :3, 3], unit(matrices[:, :3, :3] @ self.axis)


@dataclass(frozen=True)
class Copy:
    """Give a bone the location, rotation or scale of a bone or an object"""

    type_name: ClassVar[str] = "copy"
    changes_lengths: ClassVar[bool] = True
    reads_channels: ClassVar[bool] = True

    bone: Annotated[str, BoneName("Bone that is changed")]
    source: Annotated[Place, Picker("What it copies")]
    space: Annotated[str, Choice("What is copied", SPACES)] = "world"
    location: Annotated[Triple, Factors("How much of the location is copied, along X, Y and Z")] = (1.0, 1.0, 1.0)
    rotation: Annotated[Number, Factor("How much of the rotation is copied")] = 1.0
    scale: Annotated[Triple, Factors("How much of the scale is copied, along X, Y and Z")] = (0.0, 0.0, 0.0)

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        bone, solved, share = pose.skeleton.index(self.bone), pose.copy(), scene.sample(self.rotation)
        if self.space == "local":
            location, rotation, scale = scene.channels(self.source, pose)
            solved.translation[:, bone] += (location - pose.translation[:, bone]) * self.location
            solved.rotation[:, bone] = quaternions.slerp(pose.rotation[:, bone], rotation, share)
            solved.scale[:, bone] += (scale - pose.scale[:, bone]) * self.scale
        else:
            wanted, own = scene.locate(self.source, pose), pose.world_matrices([bone])[:, 0]
            step = (wanted - own)[:, :3, 3] * self.location
            solved.shift(bone, np.linalg.solve(pose.to_world[:, :3, :3], step[..., None])[..., 0])
            present, goal = (quaternions.from_matrix(np.linalg.solve(pose.to_world, each)) for each in (own, wanted))
            solved.orient(bone, quaternions.slerp(present, goal, share))
            ratio = norm(np.swapaxes(wanted[:, :3, :3], 1, 2)) / np.maximum(
                norm(np.swapaxes(own[:, :3, :3], 1, 2)), 1e-300
            )
            solved.scale[:, bone] *= 1 + (np.minimum(ratio, 1e30) - 1) * self.scale
        solved, outcome = _finished(solved, pose, bone)
        if self.space == "world" and any(self.location):
            outcome = replace(outcome, gap=drift(lambda each: each.heads([bone]), solved, outcome.missed))
        return solved, outcome


@dataclass(frozen=True)
class Convert:
    """Map a range of one channel onto a range of another. Rotations are in degrees"""

    type_name: ClassVar[str] = "convert"
    changes_lengths: ClassVar[bool] = True
    reads_channels: ClassVar[bool] = True

    bone: Annotated[str, BoneName("Bone that is changed")]
    source: Annotated[Place, Picker("Bone or object whose own channel is read")]
    from_channel: Annotated[str, Choice("Channel that is read", CHANNELS)] = "rotation_x"
    from_min: Annotated[Number, Scalar("Start of its range")] = 0.0
    from_max: Annotated[Number, Scalar("End of its range")] = 90.0
    to_channel: Annotated[str, Choice("Channel that is set", CHANNELS)] = "rotation_x"
    to_min: Annotated[Number, Scalar("Its value at the start")] = 0.0
    to_max: Annotated[Number, Scalar("Its value at the end")] = 90.0
    extrapolate: Annotated[bool, Flag("Go on past the ends of the range", advanced=True)] = False
    add: Annotated[bool, Flag("Add to the bone's animation, or multiply its scale", advanced=True)] = False

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        bone, solved = pose.skeleton.index(self.bone), pose.copy()
        low, high, first, last = map(scene.sample, (self.from_min, self.from_max, self.to_min, self.to_max))
        if (low == high).any():
            raise IKError('"from_min" and "from_max" are the same. Give the range that is read some width.')
        kind, axis = divmod([name for name, _ in CHANNELS].index(self.from_channel), 3)
        read = scene.channels(self.source, pose)[kind]
        value = read[:, axis]
        if kind == 1:
            value = (
                (np.degrees(quaternions.twist_angle(read, np.eye(3)[axis])) - (low + high) / 2 + 180) % 360
                - 180
                + (low + high) / 2
            )
        share = (value - low) / (high - low)
        value = first + (share if self.extrapolate else np.clip(share, 0.0, 1.0)) * (last - first)

        kind, axis = divmod([name for name, _ in CHANNELS].index(self.to_channel), 3)
        if kind == 1:
            own = pose.rotation[:, bone]
            angle = np.radians(value) - (0.0 if self.add else quaternions.twist_angle(own, np.eye(3)[axis]))
            solved.rotation[:, bone] = quaternions.multiply(own, quaternions.about(np.eye(3)[axis], angle))
        elif kind == 0:
            solved.translation[:, bone, axis] = value + self.add * pose.translation[:, bone, axis]
        else:
            solved.scale[:, bone, axis] = value * (pose.scale[:, bone, axis] if self.add else 1.0)
        return _finished(solved, pose, bone)


def _finished(solved: Pose, given: Pose, bone: int) -> tuple[Pose, Outcome]:
    notes: tuple[str, ...] = ()
    if solved.skeleton.bones[bone].connected and (solved.translation != given.translation).any():
        solved.translation[:] = given.translation
        notes = (f'"{solved.skeleton.names[bone]}" is connected to its parent, so its location does not change.',)
    reasons = np.where(chains.obey_limits(solved, [bone]), Reason.JOINT_LIMIT, Reason.REACHED)
    return solved, Outcome(np.zeros(len(solved)), reasons, notes)
