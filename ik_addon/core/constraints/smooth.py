"""Smoothing: the shake and the glitches of capture from video or inertial suits go, and the motion stays."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np

from .. import progress, quaternions
from ..arrays import LEVEL, Floats, applied, inverted
from ..body import chains
from ..body.anatomy import size_of
from ..capture import glitches
from ..contacts import takes
from ..outcome import Outcome
from ..pose import Pose
from ..scene import Scene
from ..settings import Factor, Flag
from ..solvers.denoise import denoised
from ..values import Number

STRONGEST = 0.08  # seconds within which changes go at full strength; at a half that is about what 30 fps cannot show
PART, OVERLAP = 8000, 2.0  # frames that are smoothed at once, and seconds of their neighbours that are seen with them
KEYED = 1e-6  # a channel that changes by less is not animated


@dataclass(frozen=True)
class Smooth:
    """Remove the shake, the brief flips and the calibration frames of a capture, with no lag"""

    type_name: ClassVar[str] = "smooth"
    whole_clip: ClassVar[bool] = True

    strength: Annotated[Number, Factor("How much goes: a half suits capture from video, and more calms motion too")] = (
        0.5
    )
    loop: Annotated[bool, Flag("The last frame is meant to repeat the first: make it do so")] = False

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        pose, mended = glitches.mended(pose, scene.step, True) if scene.sample(self.strength).any() else (pose, [])
        solved, joints = pose.copy(), list(range(len(pose.skeleton)))
        size = size_of(pose)
        frames, overlap = (
            float(scene.sample(self.strength).mean()) * STRONGEST / scene.step,
            round(OVERLAP / scene.step),
        )
        for span in takes.unbroken(pose, joints, size):
            take = takes.take(pose, span, joints, size, scene.step, self.loop or None)
            for start in range(take.own.start, take.own.stop, PART):
                progress.report((take.frames[start] + 0.5) / len(pose))
                first, stop = max(start - overlap, 0), min(start + PART, take.own.stop)
                part, own = (
                    _smoothed(take.pose(slice(first, stop + overlap)), frames),
                    slice(start - first, stop - first),
                )
                solved.translation[take.frames[start:stop]] = part.translation[own]
                solved.rotation[take.frames[start:stop]] = part.rotation[own]
            if take.repeats:
                takes.close_loop(solved[span], pose[span], joints, size)
            if self.loop:
                _close(solved[span])
        return solved, replace(Outcome.reached(len(pose)), notes=glitches.notes(mended, pose, scene.frames))


def _smoothed(pose: Pose, frames: float) -> Pose:
    """Rotations are smoothed in the world, where a limb's errors do not add up from joint to joint."""
    skeleton, smooth, axes = pose.skeleton, pose.copy(), pose.to_world[:, :3, :3]
    matrices = pose.matrices()
    given = quaternions.continuous(quaternions.from_matrix(pose.world_matrices()))
    changes = quaternions.multiply(quaternions.normalized(denoised(given, frames)), quaternions.inverse(given))
    turns, moves = (np.ptp(each, axis=0).max(1) > KEYED for each in (pose.rotation, pose.translation))
    is_carried = np.ptp(pose.to_world, axis=0).max() > KEYED
    for index, bone in enumerate(skeleton.bones):
        above = changes[:, bone.parent] if bone.parent >= 0 and bone.inherits_rotation else quaternions.IDENTITY
        if turns[index] or (bone.parent < 0 and is_carried):
            turn = quaternions.multiply(quaternions.inverse(above), changes[:, index])
            smooth.turn(index, quaternions.seen_from(turn, axes), matrices[:, max(bone.parent, 0)])
        else:
            changes[:, index] = above
    moving = [
        index
        for index, bone in enumerate(skeleton.bones)
        if not bone.connected and (moves[index] or (bone.parent < 0 and is_carried))
    ]
    if inner := [index for index in moving if skeleton.bones[index].parent >= 0]:
        smooth.translation[:, inner] = denoised(pose.translation[:, inner], frames)
    for root in set(moving) - set(inner):
        heads: Floats = pose.heads([root])
        smooth.shift(root, applied(inverted(axes), (denoised(heads, frames) - heads)[:, 0]))
    chains.obey_limits(smooth, np.flatnonzero(turns).tolist())
    return smooth


def _close(pose: Pose) -> None:
    """Spread the difference between the ends over the clip, apart from the body's travel over the floor."""
    ramp, ends = np.linspace(0.0, 1.0, len(pose))[:, None, None], np.array([0, -1])
    seams = quaternions.to_vector(quaternions.multiply(pose.rotation[0], quaternions.inverse(pose.rotation[-1])))
    pose.rotation[:] = quaternions.multiply(quaternions.from_vector(ramp * seams), pose.rotation)
    travel = np.diff(pose[ends].heads(), axis=0)[0]
    for bone in np.flatnonzero((pose.translation[0] != pose.translation[-1]).any(1)):
        seam = np.diff(pose[ends].heads([bone]), axis=0)[0, 0] - np.median(travel, axis=0) * LEVEL
        pose.shift(int(bone), applied(inverted(pose.to_world[:, :3, :3]), -ramp[:, 0] * seam))
