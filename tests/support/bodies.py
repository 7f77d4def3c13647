"""The example walker with flesh on every bone, measured by skinning it anew."""

import numpy as np

from ik_addon.core import FootPlant, GroundChoice, HeightField, Scene, Skin, Stack

from . import feet
from .kinematics import moved, world

WIDTHS = {"Hips": 0.17, "Spine": 0.19, "Head": 0.105, "Thigh": 0.08, "Shin": 0.058, "Arm": 0.05}


def flesh(bone):
    """An egg around the bone, or a box for a foot."""
    part, _, side = bone.name.partition(".")
    if part in feet.BOXES:
        return feet.corners(part, side)
    along, turn = np.meshgrid(np.linspace(0, np.pi, 13), np.arange(12) * np.pi / 6)
    width, ring = WIDTHS.get(part, 0.04), np.sin(along)
    length = bone.length / 2 + (0.6 * bone.length + 0.01) * np.cos(along)
    egg = np.stack([width * ring * np.cos(turn), length, min(width, 0.115) * ring * np.sin(turn)], -1)
    return moved(bone.rest, egg.reshape(-1, 3))


def skin(skeleton):
    parts = [flesh(bone) for bone in skeleton.bones]
    bones = np.repeat(np.arange(len(parts)), [len(each) for each in parts])
    return Skin(np.concatenate(parts), np.arange(len(bones)), bones, np.ones(len(bones)))


def vertices(pose):
    """By bone, `(frames, vertices, 3)` in the world."""
    matrices = world(pose)
    return {
        bone.name: moved((matrices[bone.name] @ np.linalg.inv(bone.rest))[:, None], flesh(bone))
        for bone in pose.skeleton.bones
    }


def gaps(pose, height):
    """By bone, the least height over the ground on each frame."""
    return {name: (each[..., 2] - height(each[..., 0], each[..., 1])).min(1) for name, each in vertices(pose).items()}


def plant(pose, height=feet.flat, fps=30, skinned=True, **settings):
    grounds = {GroundChoice(): HeightField(height)} if height else {}
    scene = Scene(np.arange(float(len(pose))), fps, grounds=grounds, skin=skin(pose.skeleton) if skinned else None)
    solved, (report,) = Stack.of(FootPlant(**{"parts": "body"} | settings)).solve(pose, scene)
    return solved, report
