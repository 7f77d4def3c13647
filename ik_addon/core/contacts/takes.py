"""Cutting a clip where it jumps, and continuing it where it loops."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, Floats, Ints, composed, inverted, norm, picked
from ..pose import Pose
from . import tolerances as tol

PART = 2000  # frames whose skin is held at once


@dataclass(frozen=True, eq=False)
class Take:
    """An unbroken stretch of a clip. Around a loop it has the frames that the loop implies."""

    clip: Pose
    frames: Ints  # for each of its frames, the index in the clip
    own: slice  # those that are the stretch itself
    laps: Floats | None = None  # (frames, 4, 4): where each round of a loop is
    repeats: bool = False  # its last own frame is its first

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def span(self) -> slice:
        """Its own frames in the clip."""
        return slice(int(self.frames[self.own.start]), int(self.frames[self.own.stop - 1]) + 1)

    def pose(self, frames: slice | Ints) -> Pose:
        at = self.frames[frames]
        pose = self.clip[slice(at[0], at[-1] + 1) if len(at) and (np.diff(at) == 1).all() else at].precise()
        return pose if self.laps is None else replace(pose, to_world=self.laps[frames] @ pose.to_world)

    def matrices(self, frames: Ints, bones: list[int]) -> Floats:
        """In the world."""
        found = self.clip.world_matrices_on(self.frames[frames], bones)
        return found if self.laps is None else composed(picked(self.laps, frames)[:, None], found)


def unbroken(pose: Pose, joints: list[int], size: float) -> list[slice]:
    """The stretches between cuts. A lone frame, such as the T-pose that many captures begin with, is none."""
    if len(pose) < 4:
        return [slice(0, len(pose))]
    steps = np.concatenate(
        [
            np.median(norm(np.diff(pose[at : at + PART + 1].heads(joints), axis=0)), 1)
            for at in range(0, len(pose) - 1, PART)
        ]
    )
    around = np.maximum(np.pad(steps[1:], (0, 1)), np.pad(steps[:-1], (1, 0)))
    cuts = (steps > 0.3 * size) & (steps > 5 * around)
    # A T-pose on the spot leaves the legs where they are, but not the arms.
    first, second = norm(np.diff(pose[:3].heads(), axis=0)).max(1)
    cuts[0] |= first > 0.25 * size and first > 5 * second
    ends = pairwise([0, *(np.flatnonzero(cuts) + 1).tolist(), len(pose)])
    return [slice(a, b) for a, b in ends if b - a > 1]


def take(pose: Pose, span: slice, joints: list[int], size: float, step: float, loops: bool | None) -> Take:
    """`loops` is None where the clip has to show whether it does."""
    count = span.stop - span.start
    found = _lap(pose[span], joints, size, bool(loops)) if count > 4 and loops is not False else None
    if found is None:
        return Take(pose, np.arange(span.start, span.stop), slice(0, count))
    lap, repeats = found
    extra = int(np.ceil(tol.LAP_CONTEXT / step))
    offsets = np.arange(-extra, count + extra)
    rounds, within = np.divmod(offsets, count - repeats)
    inside = (offsets >= 0) & (offsets < count)
    rounds, within = np.where(inside, 0, rounds), np.where(inside, offsets, within)
    laps = np.array([np.linalg.matrix_power(lap, each) for each in range(rounds.min(), rounds.max() + 1)])
    return Take(pose, span.start + within, slice(extra, extra + count), laps[rounds - rounds.min()], repeats)


def close_loop(solved: Pose, given: Pose, joints: list[int], size: float) -> None:
    """Spread what is left of a loop's seam over the clip, unless the ground differs at its two ends."""
    ends = np.array([0, -1])
    first, last = solved[ends].heads(joints) - given[ends].heads(joints)
    if norm((last - last[0]) - (first - first[0])).max() > 0.06 * size:
        return
    ramp = np.linspace(0.0, 1.0, len(solved))
    for bone in np.flatnonzero((solved.rotation != given.rotation).any((0, 2))):
        start, end = quaternions.multiply(solved.rotation[ends, bone], quaternions.inverse(given.rotation[ends, bone]))
        seam = quaternions.to_vector(quaternions.multiply(start, quaternions.inverse(end)))
        solved.rotation[:, bone] = quaternions.multiply(
            quaternions.from_vector(ramp[:, None] * seam), solved.rotation[:, bone]
        )
    start, end = solved.translation[ends] - given.translation[ends]
    small = norm(start - end) * norm(solved.to_world[0, :3, :3].T).max() < 0.02 * size
    for bone in np.flatnonzero(small & (start != end).any(1)):
        solved.translation[:, bone] += ramp[:, None] * (start - end)[bone]


def _lap(pose: Pose, joints: list[int], size: float, surely: bool) -> tuple[Floats, bool] | None:
    """The motion that takes a loop to its next round, and whether its last frame is that round's first."""
    ends = pose[np.array([0, 1, -2, -1])].precise()
    matrices = ends.world_matrices(joints)
    heads, lap = matrices[..., :3, 3], matrices[3, 0] @ inverted(matrices[0, 0])
    travel = (heads[3] - heads[0]).mean(0) * LEVEL
    travel *= norm(travel) > tol.LAP * size
    is_rigid = norm(((lap @ matrices[0]) - matrices[3])[:, :3, 3]).max() < 0.005 * size and abs(lap[2, 2] - 1) < 1e-4
    if is_rigid and (travel.any() or lap[0, 0] < np.cos(tol.LAP)):
        lap[2, 3] *= abs(lap[2, 3]) > tol.LOW_FOOT * size  # less than a stair is the capture's error
        return lap, True  # it may also turn or climb
    apart, stride = norm(heads[3] - heads[0] - travel).max(), norm(heads[[1, 3]] - heads[[0, 2]]).max()
    if apart > tol.ONWARD * stride + 0.005 * size and not surely:
        return None
    repeats = bool(apart < tol.REPEAT * stride + 0.005 * size)
    lap = np.eye(4)
    lap[:3, 3] = (
        travel if repeats or not travel.any() else travel + (heads[[1, 3], 0] - heads[[0, 2], 0]).mean(0) * LEVEL
    )
    return lap, repeats
