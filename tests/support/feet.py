"""Measuring the example walker's feet. Its stances are known from how its walk is built."""

import itertools

import numpy as np

from ik_addon.core import Skin
from ik_addon.examples import walker

from .kinematics import distance, moved, world

BOXES = {"Foot": (0.06, -0.13, 0.075), "Toe": (-0.13, -0.2, 0.04)}  # back, front and top


def corners(part, side):
    back, front, top = BOXES[part]
    x = 0.1 if side == "L" else -0.1
    return np.array(list(itertools.product((x - 0.045, x + 0.045), (back, front), (0.0, top))))


def skin(skeleton):
    boxes = [(corners(part, side), skeleton.index(f"{part}.{side}")) for side in "LR" for part in BOXES]
    bones = np.repeat([bone for _, bone in boxes], 8)
    return Skin(np.concatenate([box for box, _ in boxes]), np.arange(len(bones)), bones, np.ones(len(bones)))


def soles(matrices):
    """Per side, the corners `(frames, 16, 3)` of the foot, from a pose or from world matrices by bone name."""
    matrices = matrices if isinstance(matrices, dict) else world(matrices)
    rest = {bone.name: np.linalg.inv(bone.rest) for bone in walker.skeleton().bones}
    return {
        side: np.concatenate(
            [moved((matrices[f"{p}.{side}"] @ rest[f"{p}.{side}"])[:, None], corners(p, side)) for p in BOXES], axis=1
        )
        for side in "LR"
    }


def standing(side, frames, fps=30, early=0.05, late=0.52):
    """The frames on which this foot surely bears weight."""
    phase = (np.arange(frames) / fps / walker.CYCLE + (0.5 if side == "R" else 0.0)) % 1
    return (phase > early) & (phase < late)


def stances(mask):
    frames = np.flatnonzero(mask)
    return [run for run in np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1) if len(run) > 2]


def slide(feet, fps=30):
    """The longest way that the stillest corner of a sole travels in one stance."""
    return max(
        distance(np.diff(sole[run], axis=0)[..., :2]).min(1).sum()
        for side, sole in feet.items()
        for run in stances(standing(side, len(sole), fps))
    )


def gaps(feet, height):
    """Per side, the sole's least height above the ground `height(x, y)`, taken along its edges.

    A toe that is within 4 mm of a riser is not under the stair.
    """
    along = np.linspace(0, 1, 60)[:, None, None, None]
    edges = {side: along * sole[:, 0::4] + (1 - along) * sole[:, 2::4] for side, sole in feet.items()}

    def under(x, y):
        here, around = height(x, y), np.minimum(height(x, y - 0.004), height(x, y + 0.004))
        return np.where(here - around > 0.02, around, here)

    return {side: (each[..., 2] - under(each[..., 0], each[..., 1])).min((0, 2)) for side, each in edges.items()}


def assert_planted(feet, height, fps=30, within=0.004):
    assert slide(feet, fps) < 2 * within
    for side, gap in gaps(feet, height).items():
        assert gap.min() > -within, f"{side} sinks on frame {gap.argmin()}"
        assert gap[standing(side, len(gap), fps)].max() < within, f"{side} floats"


def flat(x, y):
    return np.zeros_like(x)


def slope(x, y):
    return -0.25 * y


def hills(x, y):
    return 0.12 * np.sin(1.7 * y) + 0.06 * np.sin(2.3 * x + 0.9 * y)


def stairs(x, y):
    return 0.14 * np.floor(-y / 0.33 + 0.41)
