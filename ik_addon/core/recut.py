"""A clip that an entry has made anew from its input: mirrored, retimed, or cut to a cycle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from . import kinematics, quaternions
from .arrays import Floats, inverted, resampled
from .pose import Pose


@dataclass(frozen=True, eq=False)
class Recut:
    """The entries below get this clip and its timeline. Those above are judged by the clip that it was made from."""

    pose: Pose
    frames: Floats  # evenly spaced frame numbers
    times: Floats  # for each frame, the fractional index in the input that it shows
    cycle: tuple[float, float] | None = None  # the indices in the input that were joined, if it is a loop
    twins: Mapping[str, str] = field(default_factory=dict)  # the bone that took over each one's motion

    @property
    def keeps_poses(self) -> bool:
        """Whether only the frames' numbers are new, so that the entries above can still be judged by the result."""
        return not (self.cycle or self.twins) and np.array_equal(self.times, np.arange(len(self.times)))


def followed(values: Floats, times: Floats, cycle: Sequence[float] | None) -> Floats:
    """Any other channel `(input frames,)`, such as a shape key, on the frames of a recut with these `times`."""
    indices = np.arange(len(values))
    played = np.interp(times, indices, values)
    if not cycle:
        return played
    start, end = np.interp(cycle, indices, values)
    return np.clip(played + (start - end) * (np.interp(times, cycle, (0, 1)) - 0.5), values.min(), values.max())


def played_at(pose: Pose, times: Floats) -> Pose:
    """The pose at fractional frames, along smooth curves through its frames."""
    if np.abs(times - times.round()).max() < 1e-6:
        return pose[times.round().astype(int)].precise()
    first, stop = max(int(times.min()) - 1, 0), int(times.max()) + 3
    pose, times = pose[first:stop].precise(), times - first
    to_world = pose.to_world[np.zeros(len(times), int)]
    if np.ptp(pose.to_world, axis=0).any():
        place, turn, size = kinematics.decomposed(pose.to_world)
        to_world[:, :3, :3] = quaternions.to_matrix(_turns_at(turn, times)) * resampled(size, times)[:, None]
        to_world[:, :3, 3] = resampled(place, times)
    channels = resampled(pose.translation, times), _turns_at(pose.rotation, times), resampled(pose.scale, times)
    return Pose(pose.skeleton, *channels, to_world).copy()


def _turns_at(turns: Floats, times: Floats) -> Floats:
    return quaternions.normalized(resampled(quaternions.continuous(turns), times))


def restaged(pose: Pose, to_world: Floats) -> Pose:
    """The same motion in the world on a rig that stands elsewhere. Its topmost bones make up the difference."""
    staged = replace(pose, to_world=to_world)
    if np.allclose(pose.to_world, to_world, rtol=1e-6, atol=1e-6 * np.abs(to_world).max()):
        return staged
    staged = staged.copy()
    for top in pose.skeleton.children(-1):
        staged.carry(top, pose.to_world @ inverted(to_world))
    return staged
