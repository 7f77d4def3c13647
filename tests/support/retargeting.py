"""Retargeting one pose onto another in the core, and reading the result."""

import numpy as np

from ik_addon.core import Retarget, Scene, Stack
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
