"""Legs as the user names them, and as the solver needs them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import Annotated

import numpy as np

from ..arrays import Floats, angle_between, norm
from ..body import limb
from ..errors import IKError
from ..pose import Pose
from ..settings import BoneName, Choice, Factor
from ..skeleton import Bone, Skeleton
from ..values import Number

ENDS = (("head", "The ankle is where the foot bone starts"), ("tail", "The leg stands on the end of its last bone"))
TWIST_BEND = np.radians(8)  # a joint that is never bent further, and never flexes, belongs to a twist bone
LONGEST_SEGMENT = 0.65  # of a whole leg


@dataclass(frozen=True)
class Leg:
    foot: Annotated[str, BoneName("Bone that starts at the ankle")]
    hip: Annotated[str, BoneName("First bone that turns, usually the thigh; empty to find it")] = ""
    knee: Annotated[str, BoneName("Bone that starts at the knee; empty to use every joint that bends")] = ""
    toe: Annotated[str, BoneName("Bone that starts at the ball of the foot; empty to find it")] = ""
    effector: Annotated[str, Choice("Which end of the foot bone the leg stands on", ENDS)] = "head"
    contact: Annotated[Number, Factor("Key above 0.9 where the foot is planted; without keys, that is detected")] = 0.0


@dataclass(frozen=True, eq=False)
class LegBones:
    joints: tuple[int, ...]  # hip, one or more knees, ankle
    toes: tuple[int, ...]  # the bones that bend at the ball
    hinges: tuple[Floats, ...]  # one for each knee

    @property
    def ankle(self) -> int:
        return self.joints[-1]


def with_tips(pose: Pose, bones: Sequence[int]) -> Pose:
    """The pose with one more bone at the tail of each of `bones`, for legs that have no foot bone."""
    if not bones:
        return pose
    tips = []
    for index in bones:
        bone = pose.skeleton.bones[index]
        rest = bone.rest.copy()
        rest[:3, 3] += rest[:3, 1] * bone.length
        tips.append(Bone(f"{bone.name} (tail)", index, rest, 0.0, deforms=False))
    added = Pose.at_rest(Skeleton("", tuple(replace(tip, parent=-1) for tip in tips)), len(pose))
    arrays = ((pose.translation, added.translation), (pose.rotation, added.rotation), (pose.scale, added.scale))
    translation, rotation, scale = (np.concatenate(pair, axis=1, dtype=pair[0].dtype) for pair in arrays)
    skeleton = Skeleton(pose.skeleton.name, (*pose.skeleton.bones, *tips))
    return Pose(skeleton, translation, rotation, scale, pose.to_world)


def tip_bones(skeleton: Skeleton, legs: Sequence[Leg]) -> list[int]:
    return [skeleton.index(leg.foot) for leg in legs if leg.effector == "tail"]


def resolve(pose: Pose, legs: Sequence[Leg]) -> list[LegBones]:
    """The bones of legs whose hips are named. `pose` has gone through `with_tips`."""
    resolved = [_bones(pose, leg) for leg in legs]
    for (one, first), (other, second) in combinations(zip(legs, resolved, strict=True), 2):
        if pose.skeleton.common_ancestor([first.ankle, second.ankle]) in (
            *pose.skeleton.subtree(first.joints[0]),
            *pose.skeleton.subtree(second.joints[0]),
        ):
            raise IKError(f'the legs of "{one.foot}" and "{other.foot}" share a bone. Give each its own hip and foot.')
    return resolved


def bending_joints(pose: Pose, chain: Sequence[int]) -> list[int]:
    """`chain` without the bones that only twist or have no length. Its ends stay."""
    rest = pose.skeleton.rest[chain, :3, 3]
    lengths = norm(np.diff(rest, axis=0))
    shortest = 0.02 * lengths.sum()
    apart = [0]
    for place in range(1, len(chain) - 1):
        if min(norm(rest[place] - rest[apart[-1]]), norm(rest[-1] - rest[place])) > shortest:
            apart.append(place)
    bones = [chain[place] for place in (*apart, -1)]
    steps = np.diff(pose.matrices(bones)[..., :3, 3], axis=1)
    bends = angle_between(steps[:, :-1], steps[:, 1:])
    bending = (bends.max(0) > TWIST_BEND) | (np.ptp(bends, axis=0) > TWIST_BEND / 4)
    along = np.concatenate([[0.0], np.cumsum(norm(steps[0]))])
    for start, stop in pairwise([0, *(np.flatnonzero(bending) + 1), len(bones) - 1]):
        # A leg that stands straight throughout the clip still has a knee.
        if stop - start > 1 and along[stop] - along[start] > LONGEST_SEGMENT * along[-1]:
            bending[start + np.abs(along[start + 1 : stop] - (along[start] + along[stop]) / 2).argmin()] = True
    return [bones[0], *(bone for bone, bends in zip(bones[1:-1], bending, strict=True) if bends), bones[-1]]


def _bones(pose: Pose, leg: Leg) -> LegBones:
    skeleton = pose.skeleton
    ankle = skeleton.index(f"{leg.foot} (tail)" if leg.effector == "tail" else leg.foot)
    chain = skeleton.chain(skeleton.index(leg.hip), ankle)
    joints = bending_joints(pose, chain) if len(chain) > 2 else chain
    if leg.knee:
        if skeleton.index(leg.knee) not in chain[1:-1]:
            raise IKError(f'"{leg.knee}" is not between "{leg.hip}" and "{leg.foot}". Pick the shin as the knee.')
        joints = [chain[0], skeleton.index(leg.knee), ankle]
    if len(joints) < 3:
        raise IKError(f'there is no knee between "{leg.hip}" and "{leg.foot}". Pick the thigh as the hip.')

    heads = skeleton.rest[:, :3, 3]
    toes: list[int] = []
    forward = None
    if leg.toe:
        toe = skeleton.index(leg.toe)
        if ankle not in skeleton.lineage(toe)[:-1]:
            raise IKError(f'"{leg.toe}" does not hang from "{leg.foot}". Pick a bone of that foot as the toe.')
        forward = heads[toe] - heads[ankle]
        beside = skeleton.children(skeleton.bones[toe].parent)
        toes = [toe, *(b for b in beside if b != toe and norm(heads[b] - heads[toe]) < 0.4 * norm(forward))]
    hinges = [
        limb.hinge_axis(pose, [joints[knee - 1], joints[knee], ankle], forward if len(joints) == 3 else None)
        for knee in range(1, len(joints) - 1)
    ]
    return LegBones(tuple(joints), tuple(toes), tuple(hinges))
