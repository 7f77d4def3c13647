"""Solving on bones that do not turn with their parents, as if they did."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from .. import quaternions
from ..pose import Pose


@contextmanager
def inheriting(pose: Pose, loose: Sequence[int]) -> Iterator[Pose]:
    """The same pose, with the `loose` bones inheriting rotation. What is turned in it comes back to `pose`."""
    bones = tuple(
        replace(bone, inherits_rotation=True) if index in loose else bone
        for index, bone in enumerate(pose.skeleton.bones)
    )
    linked = replace(pose.copy(), skeleton=replace(pose.skeleton, bones=bones))
    _orient_like(linked, pose, loose)
    yield linked
    pose.rotation[:] = linked.rotation
    _orient_like(pose, linked, loose)


def _orient_like(pose: Pose, model: Pose, bones: Sequence[int]) -> None:
    for bone in bones:
        pose.orient(bone, quaternions.from_matrix(model.matrices([bone])[:, 0]))
