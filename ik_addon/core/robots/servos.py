"""Legs of three hinges, and the servos that turn them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from .. import quaternions
from ..arrays import Floats, Ints, across, cross, dot, inverted, norm, transform, unit
from ..errors import IKError
from ..outcome import Reason, Trace
from ..pose import Pose
from ..scene import Scene
from ..settings import Angle, BoneName, Count, Flag, Range, Text
from ..skeleton import Skeleton
from ..solvers import three_hinges, two_bone
from ..values import Interval, Number

KNEES = (("up", "Above the line from hip to foot; on an upright leg, in front of it"), ("down", "On the other side"))
TOLERANCE = 1e-5  # of the leg's length


@dataclass(frozen=True)
class Servo:
    bone: Annotated[str, BoneName("Bone that it turns")]
    label: Annotated[str, Text("Its name in exported tables; empty for the bone's")] = ""
    zero: Annotated[Number, Angle("The joint's turn from rest at which the servo is at 0")] = 0.0
    reverse: Annotated[bool, Flag("Its angle grows as the joint's shrinks")] = False
    range: Annotated[
        Interval | None, Range("Least and most of its own angle; without one, pulses span 90 either way")
    ] = None
    speed: Annotated[Number, Angle("Top speed, a second; zero for no limit", low=0.0, high=math.inf)] = 0.0
    pulse_least: Annotated[int, Count("Microseconds at the least angle", high=65_535)] = 500
    pulse_most: Annotated[int, Count("Microseconds at the most angle", high=65_535)] = 2500


@dataclass(frozen=True, eq=False)
class Driven:
    missed: Floats
    reasons: Ints
    notes: list[str]
    traces: list[Trace]


class ServoChain:
    """The three hinges from `root` to `tip`. The foot is the point `along` the tip bone."""

    def __init__(self, skeleton: Skeleton, root: int, tip: int, along: float) -> None:
        chain = skeleton.chain(root, tip)[: None if along else -1]
        self.bones = [bone for bone in chain if skeleton.bones[bone].joint.hinge is not None]
        self.tip, self._offset = tip, np.array([0.0, along, 0.0])
        if len(self.bones) != 3 and len(chain) != 3:
            raise IKError(
                f'there are {len(self.bones)} hinges from "{skeleton.names[root]}" to "{skeleton.names[tip]}". '
                "Pick a coxa, a femur and a tibia, or lock two axes of just three bones."
            )
        self.bones = self.bones if len(self.bones) == 3 else chain
        joints = [skeleton.bones[bone].joint for bone in self.bones]
        # Without declared hinges, the coxa turns about its Z and the others about their X.
        own = [usual if joint.hinge is None else joint.hinge for joint, usual in zip(joints, (2, 0, 0), strict=True)]
        self._own = np.array([joint.frame[:, axis] for joint, axis in zip(joints, own, strict=True)])
        self._ranges = np.array([joint.ranges[axis] for joint, axis in zip(joints, own, strict=True)])
        self._axes = np.einsum("bij,bj->bi", skeleton.rest[self.bones, :3, :3], self._own)
        self._points = np.vstack([skeleton.rest[self.bones, :3, 3], transform(skeleton.rest[tip], self._offset)])
        self.length = float(norm(np.diff(self._points, axis=0)).sum())
        if norm(cross(self._axes[1], self._axes[2])) > 0.01 or norm(cross(*self._axes[:2])) < 0.1:
            raise IKError(
                f'the hinges of "{skeleton.names[self.bones[1]]}" and "{skeleton.names[self.bones[2]]}" must be '
                "parallel, and across the first. Set their axes, or use a Jacobian chain."
            )

    def foot(self, pose: Pose) -> Floats:
        return transform(pose.world_matrices([self.tip])[:, 0], self._offset)

    def reach(self, pose: Pose, target: Floats, knee: str, servos: Sequence[Servo], scene: Scene) -> Driven:
        """Pose the leg in place. What a servo cannot do is named in the notes."""
        skeleton, above = pose.skeleton, pose.skeleton.bones[self.bones[0]].parent
        body = pose.to_world if above < 0 else pose.world_matrices([above])[:, 0] @ inverted(skeleton.rest[above])
        middles = np.nan_to_num(self._ranges, posinf=0.0, neginf=0.0).mean(1)
        wanted = three_hinges.solve(
            self._points, self._axes, transform(inverted(body), target), self._knee(knee), middles[0]
        )
        wanted = (wanted - middles + np.pi) % (2 * np.pi) - np.pi + middles
        reasons, notes, traces = np.zeros(len(pose), int), [], []
        for column, bone in enumerate(self.bones):
            servo = next((each for each in servos if each.bone == skeleton.names[bone]), Servo(skeleton.names[bone]))
            name, zero, sign = servo.label or servo.bone, scene.sample(servo.zero), -1.0 if servo.reverse else 1.0
            asked = sign * (wanted[:, column] - zero)
            angle = np.clip(
                sign * (np.clip(wanted[:, column], *self._ranges[column]) - zero), *(servo.range or (-np.inf, np.inf))
            )
            pose.rotation[:, bone] = quaternions.about(self._own[column], zero + sign * angle)
            speed, top = np.abs(np.diff(angle, prepend=angle[0])) / scene.step, scene.sample(servo.speed)
            faults = (
                (
                    Reason.SPEED_LIMIT,
                    (top > 0) & (speed > top),
                    speed,
                    "needs {:.0f}°/s on frame {:g}, past its top speed",
                ),
                (
                    Reason.JOINT_LIMIT,
                    np.abs(angle - asked) > 1e-9,
                    asked,
                    "needs {:.1f}° on frame {:g}, and is held at its limit",
                ),
            )
            for reason, found, values, text in faults:
                reasons[found], first = reason, found.argmax()
                more = f" ({found.sum()} frames in all)" if found.sum() > 1 else ""
                notes += [f'"{name}" {text.format(np.degrees(values[first]), scene.frames[first])}{more}.'] * bool(
                    found.any()
                )
            low, high = servo.range or (-np.pi / 2, np.pi / 2)
            pulses = servo.pulse_least + (angle - low) / max(high - low, 1e-12) * (servo.pulse_most - servo.pulse_least)
            traces.append(Trace(name, "rad", angle, np.where((angle >= low) & (angle <= high), pulses, np.nan)))
        missed = norm(self.foot(pose) - target)
        is_off = missed > TOLERANCE * self.length * norm(body[:, :3, 0])
        return Driven(
            missed, np.where(is_off & (reasons != Reason.JOINT_LIMIT), Reason.OUT_OF_REACH, reasons), notes, traces
        )

    def _knee(self, knee: str) -> float:
        """The sign of the bend. A range that has room on one side only decides it."""
        _, hip, middle, foot = self._points
        straight = float(two_bone.hinge_angles(middle - hip, foot - middle, np.zeros(()), self._axes[2])[0])
        low, high = self._ranges[2]
        if low > straight - 0.1 or high < straight + 0.1:
            return 1.0 if high - straight > straight - low else -1.0
        up = np.eye(3)[2]
        outward = across(across(foot - self._points[0], up), self._axes[2])
        outward = outward if norm(outward) > 0.05 * self.length else across(np.array([1.0, -1.0, 0.0]), self._axes[2])
        return float(np.sign(dot(cross(unit(outward), -up), self._axes[2]) + 1e-9)) * (1.0 if knee == "up" else -1.0)


def hinged_legs(skeleton: Skeleton) -> list[tuple[int, int]]:
    """The first and last bone of every branch that ends in three hinges."""
    hinged = [bone for bone in range(len(skeleton)) if skeleton.bones[bone].joint.hinge is not None]
    ends = [bone for bone in hinged if not set(skeleton.subtree(bone)[1:]) & set(hinged)]
    chains = [[bone for bone in skeleton.lineage(end) if bone in hinged] for end in ends]
    return [(chain[0], chain[-1]) for chain in chains if len(chain) == 3]
