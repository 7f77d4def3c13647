"""The walker sits down on a seat of 38 cm that is not there, and lays its hands on a table of 66 cm."""

import numpy as np

from ..core import Entry, Keys, Pose, Stack, TwoBone, quaternions
from ..core.arrays import smoothstep
from . import walker

WRIST = np.array([0.36, 0.0, 0.71])


def sit(seconds: float = 4.0, fps: float = 30.0) -> Pose:
    bones, time = walker.skeleton(), np.arange(round(seconds * fps) + 1) / fps
    down, reach = smoothstep(time, 0.2, 1.4), smoothstep(time, 1.6, 2.4)
    trunk = 0.05 + 0.5 * np.sin(np.pi * down) + 0.15 * reach + 0.02 * np.sin(2.5 * time)
    pose = Pose.at_rest(bones, len(time))

    def pitch(**angles: np.ndarray) -> None:
        for index, bone in enumerate(bones.bones):
            if (angle := angles.get(bone.name.split(".")[0])) is not None:
                turn = quaternions.about(walker.PITCH, angle)
                pose.orient(index, quaternions.multiply(turn, quaternions.from_matrix(bone.rest)))

    legs = {"Thigh": -0.1 - 1.55 * down, "Shin": 0.1 + 0.2 * np.sin(np.pi * down), "Foot": 0 * down, "Toe": 0 * down}
    pitch(Hips=trunk, Head=0.5 * trunk, Arm=0.3 + 0.1 * down, Forearm=-1.3 - 0.4 * down, **legs)
    toe = bones.index("Toe.L")
    pose.shift(0, bones.rest[toe, :3, 3] - pose.heads([toe])[:, 0])
    reaching = Keys(tuple(np.arange(float(len(time)))), tuple(reach))
    hands = (Entry(TwoBone(f"Hand.{side}", WRIST * [x, 1, 1]), reaching) for side, x in walker.SIDES)
    pose = Stack(tuple(hands)).solve(pose)[0]
    pitch(Hand=-1.37 + 0 * down)
    return pose
