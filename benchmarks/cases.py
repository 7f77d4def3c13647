"""Straight chains of length one with targets made by posing them, and forward kinematics of their own."""

from dataclasses import dataclass

import numpy as np

from ik_addon.core import Joint, Pose, Skeleton
from ik_addon.core.arrays import Floats

ARM = np.array([[0, 170, 0], [120, 0, 0]] * 3 + [[0, 175, 0]], float)


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    limits: Floats  # (bones, 3): degrees either way, infinite for none
    targets: Floats

    @property
    def bones(self) -> int:
        return len(self.limits)

    @property
    def skeleton(self) -> Skeleton:
        joints = [
            Joint(f"Bone{number}", (-x, x), (-y, y), (-z, z))
            for number, (x, y, z) in enumerate(np.radians(self.limits), 1)
            if np.isfinite(x)
        ]
        return Skeleton.straight([1 / self.bones] * self.bones).with_joints(joints)

    def rest(self) -> Pose:
        return Pose.at_rest(self.skeleton, len(self.targets))

    def reached(self, turns: Floats) -> float:
        """The share of targets within 0.1% of the chain's length, for local rotations `(targets, bones, 3, 3)`."""
        return float((np.linalg.norm(tips(turns) - self.targets, axis=1) <= 1e-3).mean())

    def excess(self, turns: Floats) -> float:
        """The most by which a joint's swing passes its limit, or a hinge leaves its axis, in degrees."""
        swings = np.degrees(np.arccos(np.clip(turns[..., 1, 1], -1, 1))) - self.limits[:, ::2].max(1)
        off_axis = np.degrees(np.arccos(np.clip(turns[..., 0, 0], -1, 1))) - self.limits[:, 1:].sum(1)
        return float(max(swings.max(), off_axis.max(), 0.0))


def posed(name: str, limits: Floats, count: int, seed: int) -> Case:
    """Swings are spread evenly over the allowed cone, and hinges over their range."""
    random, reach = np.random.default_rng(seed), np.radians(np.where(np.isinf(limits), 150.0, limits))
    shares = random.uniform(-1, 1, (count, *limits.shape))
    heading, size = random.uniform(0, 2 * np.pi, shares.shape[:2]), np.sqrt(random.random(shares.shape[:2]))
    cones = np.stack([size * np.cos(heading), 0 * size, size * np.sin(heading)], axis=-1)
    swings = np.where(limits[:, ::2].min(1)[:, None] > 0, cones, shares) * [1, 0, 1]
    return Case(name, limits, tips(matrices(swings * reach) @ matrices(shares * [0, 1, 0] * reach)))


def standard(count: int, seed: int) -> list[Case]:
    return [
        *(posed(f"{bones} bones", np.full((bones, 3), np.inf), count, seed) for bones in (3, 6, 12, 30)),
        *(posed(f"{bones} bones, ±45°", np.full((bones, 3), 45.0), count, seed) for bones in (6, 12)),
        posed("7-axis arm", ARM, count, seed),
        Case("6 bones, target on their line", np.full((6, 3), np.inf), np.linspace([0, -0.9, 0], [0, 0.9, 0], count)),
    ]


def matrices(turns: Floats) -> Floats:
    """From rotation vectors, by Rodrigues' formula."""
    angle = np.linalg.norm(turns, axis=-1)[..., None, None] + 1e-300
    cross = np.cross(np.eye(3), turns[..., None, :]) / angle
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross


def turns_of(pose: Pose) -> Floats:
    sine = np.linalg.norm(pose.rotation[..., 1:], axis=-1, keepdims=True) + 1e-300
    return matrices(pose.rotation[..., 1:] / sine * 2 * np.arctan2(sine, pose.rotation[..., :1]))


def tips(turns: Floats) -> Floats:
    tip = np.zeros((len(turns), 3))
    for bone in reversed(range(turns.shape[1])):
        tip = np.einsum("fij,fj->fi", turns[:, bone], tip + np.array([0, 1 / turns.shape[1], 0]))
    return tip
