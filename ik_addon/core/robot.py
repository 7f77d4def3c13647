"""From a robot's description to the skeleton, stance and stack that make it walk."""

from dataclasses import dataclass, replace

import numpy as np

from . import quaternions
from .arrays import LEVEL, UP, Floats, across, norm, shortened, unit
from .constraints.gait import Gait
from .joints import Coordinate, Joint
from .pose import Pose
from .robots.description import Part, Shape, designed
from .robots.servos import Servo, ServoChain, hinged_legs
from .scene import Scene
from .skeleton import Bone, Skeleton
from .stack import Stack

__all__ = ["Robot", "assembled", "designed"]


@dataclass(frozen=True, eq=False)
class Robot:
    """X is forward and Z up."""

    skeleton: Skeleton
    standing: Pose  # of one frame, with the feet at a height of zero
    stack: Stack
    shapes: list[list[Shape]]  # for each bone, in the rig's space
    notes: list[str]


def assembled(name: str, parts: list[Part]) -> Robot:
    """The base and each part that moves get a bone, and fixed parts join the one above."""
    moving = [index for index, part in enumerate(parts) if part.parent < 0 or part.kind != "fixed"]
    owners, numbers = list[int](), {index: number for number, index in enumerate(moving)}
    for index, part in enumerate(parts):
        owners.append(numbers[index] if index in numbers else owners[part.parent])
    size = float(norm(np.ptp([part.place[:3, 3] for part in parts], axis=0))) or 1.0
    bones, joints, servos, guessed = [], [], [], []
    for number, part in enumerate(parts[index] for index in moving):
        head, axis = part.place[:3, 3], part.place[:3, :3] @ unit(part.axis)
        below = [each.place[:3, 3] for each in parts if each.parent >= 0 and owners[each.parent] == number]
        span = (
            max((each - head for each in below), key=norm, default=np.zeros(3)) if number else 0.2 * size * np.eye(3)[0]
        )
        if number and not below:
            span = _guessed_foot(part, axis, 2 * norm(head - parts[moving[owners[part.parent]]].place[:3, 3]))
            guessed.append(part.name)
        span = span if norm(span) > 1e-3 * size else 0.02 * size * axis
        rest = np.eye(4)
        rest[:3, :3], rest[:3, 3] = quaternions.to_matrix(quaternions.between(np.eye(3)[1], span)), head
        bones.append(Bone(part.name, owners[part.parent] if number else -1, rest, float(norm(span))))
        x, y, z = (axis @ rest[:3, :3]).round(12).tolist()
        if part.kind == "revolute":
            joints.append(Joint(part.name, part.range, kind="hinge", axis=(x, y, z)))
            servos.append(Servo(part.name, part.joint, range=part.range, speed=part.speed))
        elif part.kind == "prismatic":
            least, most = part.range or (0.0, 0.0)
            joints.append(
                Joint(
                    part.name,
                    kind="slider",
                    coordinates=(Coordinate(part.joint, (x, y, z), True, least=least, most=most),),
                )
            )
    skeleton = Skeleton(name, tuple(bones)).with_joints(joints)
    shapes: list[list[Shape]] = [[] for _ in bones]
    for part, owner in zip(parts, owners, strict=True):
        shapes[owner] += [shape._replace(place=part.place @ shape.place) for shape in part.shapes]
    notes = [f"{len(guessed)} end links have no foot below them, so their lengths are guessed."] * bool(guessed)
    walks = len(hinged_legs(skeleton)) >= 2
    stack = Stack.of(*[Gait(forward=(1.0, 0.0, 0.0), servos=tuple(servos))] * walks, joints=joints)
    notes += ["It has no legs of three hinges, so it gets its joints and no gait."] * (not walks)
    return Robot(skeleton, _standing(skeleton) if walks else Pose.at_rest(skeleton), stack, shapes, notes)


def _guessed_foot(part: Part, axis: Floats, length: Floats) -> Floats:
    """Along whichever of the link's own axes, across its hinge, points down the most."""
    own = [across(each, axis) for each in (*part.place[:3, :3].T, *-part.place[:3, :3].T)]
    return unit(min(own, key=lambda each: float(each[2] - 0.1 * norm(each)))) * length


def _standing(skeleton: Skeleton) -> Pose:
    """Every leg bent enough to step either way, with its foot below where it is at zero."""
    pose = Pose.at_rest(skeleton)
    chains = [ServoChain(skeleton, root, tip, skeleton.bones[tip].length) for root, tip in hinged_legs(skeleton)]
    depths, feet = [], []
    for chain in chains:
        (hip, knee), foot = pose.heads(chain.bones[1:])[0], chain.foot(pose)[0]
        reach = norm(knee - hip) + norm(foot - knee)
        out = shortened((foot - hip) * LEVEL, 0.45 * reach)
        feet.append(hip * LEVEL + out)
        depths.append(hip[2] - np.sqrt((0.7 * reach) ** 2 - out @ out))
    for chain, place in zip(chains, feet, strict=True):
        chain.reach(pose, (place + np.mean(depths) * UP)[None], "up", (), Scene(np.zeros(1)))
    to_world = pose.to_world.copy()
    to_world[:, 2, 3] = -min(chain.foot(pose)[0, 2] for chain in chains)
    return replace(pose, to_world=to_world)
