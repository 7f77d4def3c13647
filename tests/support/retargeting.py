"""Retargeting one pose onto another in the core, and reading the result."""

from dataclasses import replace

import numpy as np

from ik_addon.core import Pose, Retarget, Scene, Skeleton, Stack, quaternions
from ik_addon.examples import walker

from .kinematics import heads, world

WALK = walker.walk(2.2)


def retarget(pose, source, skin=None, source_skin=None, then=(), **settings):
    skins = {"Source": source_skin} if source_skin else {}
    scene = Scene(np.arange(float(len(source))), skin=skin, rigs={"Source": source}, skins=skins)
    solved, reports = Stack.of(Retarget("Source", **settings), *then).solve(pose[np.zeros(len(source), int)], scene)
    return solved, reports[0]


def directions(pose, names):
    return np.diff(heads(pose, *names), axis=0)


def turned(pose, name):
    """`(frames, 3, 3)`: how a bone has turned from rest, in the world."""
    return (world(pose)[name] @ np.linalg.inv(pose.skeleton.rest[pose.skeleton.index(name)]))[:, :3, :3]


def degrees(turns):
    return np.degrees(np.arccos(np.clip((np.trace(turns, axis1=-2, axis2=-1) - 1) / 2, -1, 1)))


def with_rest(pose, rests):
    """The same motion in the world, on a skeleton whose rest matrices are `rests`."""
    bones = tuple(replace(bone, rest=rest) for bone, rest in zip(pose.skeleton.bones, rests, strict=True))
    other, matrices = Pose.at_rest(Skeleton("Other", bones), len(pose)), list(world(pose).values())
    for index, bone in enumerate(bones):
        above = np.eye(4) if bone.parent < 0 else matrices[bone.parent] @ np.linalg.inv(rests[bone.parent])
        own = np.linalg.inv(above @ rests[index]) @ matrices[index]
        other.rotation[:, index], other.translation[:, index] = quaternions.from_matrix(own), own[:, :3, 3]
    return other
