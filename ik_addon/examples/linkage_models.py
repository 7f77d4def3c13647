"""Mechanisms in the YZ plane, where every bone hinges about its own X axis, in numpy alone."""

import numpy as np

from ..core import FullBody, Joint, Loop, Pose, Skeleton, Stack, quaternions
from ..core.arrays import norm, transform

Rows = dict[str, tuple[str | None, tuple[float, float], tuple[float, float]]]  # parent, head and tail


def four_bar_model(frames: int) -> tuple[Pose, Stack]:
    """A crank that makes one full turn, and the rocker that it drives."""
    skeleton = planar(
        "Four-Bar",
        {
            "Frame": (None, (0, 1), (2, 1)),
            "Crank": ("Frame", (0, 1), (0, 1.6)),
            "Coupler": ("Crank", (0, 1.6), (1.8, 2.4)),
            "Rocker": ("Frame", (2, 1), (1.8, 2.4)),
        },
    )
    pose = Pose.at_rest(skeleton, frames)
    pose.rotation[:, 1] = quaternions.about(np.eye(3)[0], np.linspace(0, 2 * np.pi, frames))
    joints = [Joint(name, kind="locked" if name in ("Frame", "Crank") else "hinge") for name in skeleton.names]
    return pose, Stack.of(FullBody(loops=(joined(skeleton, "Coupler", "Rocker"),)), joints=joints)


def planar(name: str, rows: Rows) -> Skeleton:
    return Skeleton.from_joints(
        ((bone, parent, (0, *head), (0, *tail)) for bone, (parent, head, tail) in rows.items()), name
    )


def joined(skeleton: Skeleton, bone: str, other: str) -> Loop:
    """The loop that keeps the tail of `bone` where it lies on `other` at rest."""
    own = skeleton.bones[skeleton.index(bone)]
    tail = np.array([0.0, own.length, 0.0])
    x, y, z = transform(np.linalg.inv(skeleton.rest[skeleton.index(other)]) @ own.rest, tail).round(12).tolist()
    return Loop(bone, other, (0.0, float(norm(tail)), 0.0), (x, y, z))
