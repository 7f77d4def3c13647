"""Faults of known size, put into the example walker."""

from dataclasses import replace

import numpy as np

from ik_addon.core import Pose, Stack, TwoBone, quaternions
from ik_addon.core.arrays import inverted
from ik_addon.examples import walker

from .kinematics import heads, world


def on_the_hips(pose):
    """The same motion, as a capture has it: the rig stays, and the pelvis travels."""
    captured = replace(pose, to_world=np.tile(np.eye(4), (len(pose), 1, 1))).copy()
    captured.carry(0, pose.to_world)
    return captured


def walk(seconds, fps=30, speed=1.0):
    """With bent knees, so that a foot can be put elsewhere."""
    pose = on_the_hips(walker.walk(seconds, fps, speed))
    return with_feet(carried(pose, [0, 0, -0.04]), pose)


def stand(seconds, fps=30):
    pose = Pose.at_rest(walker.skeleton(), round(seconds * fps) + 1)
    return with_feet(carried(pose, [0, 0, -0.04]), pose)


def carried(pose, shifts, turn=((1, 0, 0), (0, 1, 0), (0, 0, 1))):
    moved, motions = pose.copy(), np.tile(np.eye(4), (len(pose), 1, 1))
    motions[:, :3, :3], motions[:, :3, 3] = turn, shifts
    moved.carry(0, motions)
    return moved


def with_feet(pose, like, left=0.0):
    """With the feet as the pose `like` has them, and the `left` one shifted."""
    places = heads(like, "Foot.L") + left, heads(like, "Foot.R")
    pose = Stack.of(TwoBone("Foot.L", places[0]), TwoBone("Foot.R", places[1])).solve(pose)[0]
    for name in ("Foot.L", "Foot.R"):
        pose.orient(pose.skeleton.index(name), quaternions.from_matrix(inverted(pose.to_world) @ world(like)[name]))
    return pose


def seconds_of(pose, fps):
    return np.arange(len(pose))[:, None] / fps


def skid(length, fps=30, heading=0.0, start=1.25, lasts=0.2):
    """The left foot's second stance, which runs from 1.1 to 1.75 s, skids. The swing after it takes that back."""
    pose = walk(4.0, fps)
    time = seconds_of(pose, fps)
    share = np.clip((time - start) / lasts, 0, 1) - np.clip((time - 1.85) / 0.25, 0, 1)
    return with_feet(pose, pose, share * length * [np.cos(heading), np.sin(heading), 0])


def hover(height, fps=30):
    pose = walk(4.0, fps)
    return with_feet(pose, pose, np.array([0, 0, height]))


def creep(height, fps=30):
    pose = walk(4.0, fps)
    return carried(pose, seconds_of(pose, fps) / 4 * [0, 0, height])


def glide(length, fps=30, heading=0.0):
    pose = stand(3.0, fps)
    return carried(pose, seconds_of(pose, fps) / 3 * length * [np.cos(heading), np.sin(heading), 0])
