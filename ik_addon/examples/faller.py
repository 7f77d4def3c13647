"""The walker drops to its knees, lies face down and gets up again, on a level floor at height zero."""

import numpy as np

from ..core import Entry, Keys, Pose, Stack, TwoBone, quaternions
from ..core.arrays import Floats, windows
from . import walker

# Seconds; how far the foot, shin, thigh and trunk are pitched forward; and whether the hands are on the floor.
POSES = np.array(
    [
        [0.0, 0.0, 0.1, -0.1, 0.05, 0.0],
        [0.5, 0.0, 0.1, -0.1, 0.05, 0.0],
        [1.0, 0.5, 1.15, -0.6, 0.5, 0.0],
        [1.3, 1.2, 1.81, -0.2, 0.7, 0.0],
        [1.7, 1.2, 1.81, 0.3, 1.5, 1.0],
        [2.2, 1.2, 1.81, 1.43, 1.57, 1.0],
        [3.2, 1.2, 1.81, 1.43, 1.57, 1.0],
        [4.0, 1.2, 1.81, 0.3, 1.5, 1.0],
        [4.4, 1.2, 1.81, 0.3, 1.5, 1.0],
        [5.0, 1.2, 1.81, -0.8, 0.5, 0.0],
        [5.6, 0.3, 0.85, -1.2, 0.7, 0.0],
        [6.3, 0.0, 0.1, -0.1, 0.05, 0.0],
        [6.6, 0.0, 0.1, -0.1, 0.05, 0.0],
    ]
)
WRIST = np.array([0.36, -1.27, 0.04])
EASE = 0.13  # seconds either way over which the poses blend


def fall(seconds: float = POSES[-1, 0], fps: float = 30.0) -> Pose:
    """Past the last pose, it falls again."""
    bones, time = walker.skeleton(), np.arange(round(seconds * fps) + 1) / fps % POSES[-1, 0]
    keyed, taper = (np.interp(time, POSES[:, 0], each) for each in POSES.T[1:]), np.hanning(2 * round(EASE * fps) + 3)
    foot, shin, thigh, trunk, down = (windows(each, round(EASE * fps)) @ taper[1:-1] / taper.sum() for each in keyed)
    pose = Pose.at_rest(bones, len(time))

    def pitch(angles: dict[str, Floats]) -> None:
        for index, bone in enumerate(bones.bones):
            if (angle := angles.get(bone.name.split(".")[0])) is not None:
                turn = quaternions.about(walker.PITCH, angle)
                pose.orient(index, quaternions.multiply(turn, quaternions.from_matrix(bone.rest)))

    legs = {"Thigh": thigh, "Shin": shin, "Foot": foot, "Toe": 0 * foot}
    pitch({"Hips": trunk, "Head": 0.9 * trunk, "Arm": -0.2 * trunk, "Forearm": -0.2 - 0.7 * trunk} | legs)
    toe = bones.index("Toe.L")
    pose.shift(0, bones.rest[toe, :3, 3] - pose.heads([toe])[:, 0])
    reaching = Keys(tuple(np.arange(float(len(time)))), tuple(down))
    hands = (Entry(TwoBone(f"Hand.{side}", WRIST * [x, 1, 1]), reaching) for side, x in walker.SIDES)
    pose = Stack(tuple(hands)).solve(pose)[0]
    pitch({"Hand": -0.2 - 0.7 * trunk * (1 - down) - 1.17 * down})
    return pose


def hillside(x: Floats, y: Floats) -> Floats:
    return np.asarray(-0.2 * y + 0.08 * x + 0.04 * np.sin(2.6 * y))
