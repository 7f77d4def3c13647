"""A biped and its walk, in numpy alone. It faces -Y, in metres."""

from dataclasses import replace

import numpy as np

from ..core import Pose, Skeleton, Stack, TwoBone, quaternions
from ..core.arrays import Floats, smoothstep

CYCLE, STRIDE, STANCE = 1.1, 1.1, 0.6  # seconds and metres for two steps, and the share that a foot is down
ANKLE, BALL, HEEL = np.array([[0.0, 0.0, 0.085], [0.0, -0.13, 0.022], [0.0, 0.06, 0.0]])
SIDES = (("L", 1.0), ("R", -1.0))
PITCH = np.array([1.0, 0.0, 0.0])  # a positive turn about this lifts the heel


def skeleton() -> Skeleton:
    rows: list[tuple[str, str | None, list[float], list[float]]] = [
        ("Hips", None, [0, 0, 0.96], [0, 0, 1.08]),
        ("Spine", "Hips", [0, 0, 1.08], [0, 0, 1.48]),
        ("Head", "Spine", [0, 0, 1.52], [0, 0, 1.76]),
    ]
    for side, x in SIDES:
        leg = [[0.1 * x, y, z] for y, z in ((0, 0.93), (-0.015, 0.51), ANKLE[1:], BALL[1:], (-0.19, 0.022))]
        arm = [[0.22 * x, 0, 1.42], [0.25 * x, 0.02, 1.13], [0.26 * x, -0.04, 0.88], [0.26 * x, -0.06, 0.78]]
        for parent, names, points in (("Hips", "Thigh Shin Foot Toe", leg), ("Spine", "Arm Forearm Hand", arm)):
            bones = [f"{name}.{side}" for name in names.split()]
            rows += zip(bones, [parent, *bones], points, points[1:], strict=False)
    return Skeleton.from_joints(rows, "Walker")


def walk(seconds: float, fps: float = 30.0, speed: float = 1.0) -> Pose:
    """A walk on a floor at height zero. The rig travels at `speed` times what its steps imply."""
    bones = skeleton()
    phase = np.arange(round(seconds * fps) + 1) / fps / CYCLE
    pose = Pose.at_rest(bones, len(phase))
    bob = -0.032 - 0.018 * np.cos(4 * np.pi * (phase - 0.04))
    pose.shift(0, np.column_stack([0.015 * np.sin(2 * np.pi * phase), 0 * phase, bob]))
    for side, x in SIDES:
        own = (phase + (0.5 if x < 0 else 0.0)) % 1
        ankle, pitch, toe_pitch = _step(own)
        pose, _ = Stack.of(TwoBone(f"Foot.{side}", ankle + np.array([0.1 * x, 0, 0]))).solve(pose)
        swing = 0.35 * np.cos(2 * np.pi * own)
        for name, angle in (("Foot", pitch), ("Toe", toe_pitch), ("Arm", swing), ("Forearm", 1.3 * swing - 0.3)):
            bone = bones.index(f"{name}.{side}")
            rest = quaternions.from_matrix(bones.rest[bone])
            pose.orient(bone, quaternions.multiply(quaternions.about(PITCH, angle), rest))
    to_world = pose.to_world.copy()
    to_world[:, 1, 3] = -speed * STRIDE * phase
    return replace(pose, to_world=to_world)


def _step(phase: Floats) -> tuple[Floats, Floats, Floats]:
    """The ankle's place in the rig, and the pitch of foot and toes, from one heel strike to the next."""
    swung = smoothstep(phase, STANCE - 0.04, 1.0)
    landing = -0.25 * (1 - smoothstep(phase, -0.02, 0.12) + smoothstep(phase, 0.75, 0.98))
    pitch = landing + 0.75 * (smoothstep(phase, 0.36, 0.68) - smoothstep(phase, 0.66, 0.95))
    toe_pitch = np.minimum(pitch, 0.0) + np.maximum(pitch, 0.0) * smoothstep(phase, STANCE, 0.75)
    pivot = np.where(pitch[:, None] < 0, HEEL, BALL)
    ankle = pivot + quaternions.rotate(quaternions.about(PITCH, pitch), ANKLE - pivot)
    ankle[:, 1] += STRIDE * (phase - swung - 0.25)
    ankle[:, 2] += 0.06 * np.sin(np.pi * np.clip((phase - STANCE + 0.04) / (1.04 - STANCE), 0.0, 1.0)) ** 2
    return ankle, pitch, toe_pitch
