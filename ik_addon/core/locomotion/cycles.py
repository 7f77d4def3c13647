"""Finding the frames of a clip that make a cycle: the clip itself, its best stride, or a stretch of an idle.

Two frames are compared by the distance between their joints plus that between the joints' velocities times `AHEAD`, as
in motion matching: a root mean square, weighted by the bones' lengths, in sizes of the body.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import LEVEL, Floats, norm
from ..body.anatomy import Anatomy
from ..body.legs import with_tips
from ..pose import Pose

RATE = 30.0  # frames a second that are searched
AHEAD = 0.1  # seconds
SHORTEST, LONGEST = 0.2, 4.0  # seconds that a stride may take
LIVELY = 0.1  # the frames of a stride are on average this far from its first; breathing and swaying are nearer
RETURNS = 0.5  # a stride ends nearer to its first frame than this share of that average
IDLE_SPANS = 4.0, 12.0  # seconds. An idle's loop is as long as the first, or as half the clip
STRIDE_GAP, IDLE_GAP = 0.25, 0.08  # the most that the two ends differ
GESTURE = 0.5  # what an idle's furthest frame costs, against the gap between its ends
NOWHERE = 0.15  # a cycle that travels less stays in place
CLOSED = 0.005  # ends that are nearer are the same pose


class Cycle(NamedTuple):
    start: float  # fractional indices in the clip; the end is the start again
    end: float


@dataclass(frozen=True, eq=False)
class Track:
    """What is compared of each frame."""

    points: Floats  # (frames, joints, 3), weighted and in sizes, about `hips`
    hips: Floats  # (frames, 3), in sizes
    headings: Floats  # (frames,), in radians
    weights: Floats  # (joints,)
    step: float

    def features(self, turning: bool) -> Floats:
        """`(frames, n)`. With `turning` they are as the body sees them, so a walk may have come round a bend."""
        places = self.points + self.hips[:, None] * self.weights[:, None]
        both = np.concatenate([self.points if turning else places, np.gradient(places, axis=0) * AHEAD / self.step], 1)
        level = (both[..., 0] + 1j * both[..., 1]) * np.exp(-1j * turning * self.headings)[:, None]
        return np.concatenate([level.real, level.imag, both[..., 2]], axis=1)


def track_of(pose: Pose, anatomy: Anatomy, lefts: Floats, step: float) -> Track:
    heads = with_tips(pose, anatomy.tips).heads() / anatomy.size
    parents = [bone.parent for bone in with_tips(pose[:1], anatomy.tips).skeleton.bones]
    lengths = np.array(
        [norm(heads[0, n] - heads[0, parents[n]]) * (parents[n] in anatomy.joints) for n in anatomy.joints]
    )
    weights, hips = np.sqrt((lengths + 1e-9) / (lengths + 1e-9).sum()), heads[:, anatomy.hips].mean(1)
    points = (heads[:, anatomy.joints] - hips[:, None]) * weights[:, None]
    return Track(points, hips, np.unwrap(np.arctan2(lefts[:, 1], lefts[:, 0])), weights, step)


def as_loop(pose: Pose, anatomy: Anatomy) -> Pose | None:
    """A clip that is a loop already, with its first frame again at its end; None for any other."""
    if len(pose) < 4:
        return None
    heads = with_tips(pose[np.array([0, 1, -2, -1])], anatomy.tips).heads()
    first, second, before, last = heads[:, anatomy.joints] - heads[:, anatomy.hips].mean(1, keepdims=True) * LEVEL

    def apart(one: Floats, other: Floats) -> float:
        return float(norm(one - other).mean())

    stride = (apart(first, second) + apart(before, last)) / 2
    if apart(first, last) <= max(0.45 * stride, 1e-3 * anatomy.size):
        return pose
    return (
        with_first_frame(pose, anatomy)
        if apart(first - last, (second - first + last - before) / 2) < stride / 2
        else None
    )


def with_first_frame(pose: Pose, anatomy: Anatomy) -> Pose:
    """The clip with one more frame, which is its first as far on as the body would have come."""
    closed = pose[np.arange(len(pose) + 1) % len(pose)]
    first, last = pose[np.array([0, -1])].heads(anatomy.hips).mean(1)
    lap, to_world = (last - first) * LEVEL * len(pose) / (len(pose) - 1), closed.to_world.copy()
    to_world[-1, :3, 3] += lap * (norm(lap) > NOWHERE * anatomy.size)
    return replace(closed, to_world=to_world)


def best_cycle(track: Track) -> Cycle | None:
    """A stride if the clip is largely strides, else an idle's loop, else any stride that gets somewhere."""
    if len(track.hips) < 4:
        return None
    strides, covered = _strides(track), np.zeros(len(track.hips), bool)
    for start, end in strides:
        covered[int(start) : int(end) + 1] = True
    if covered.mean() > 1 / 3:
        return strides[0]
    travels = (each for each in strides if norm(track.hips[int(each.end)] - track.hips[int(each.start)]) > 0.5)
    return _idle(track) or next(travels, None)


def _distances(features: Floats, lags: range) -> Floats:
    """`(frames, lags)`: from each frame to those that many later; infinite past the clip's end."""
    found = np.full((len(features), len(lags)), np.inf)
    for column, lag in enumerate(lags):
        found[: len(features) - lag, column] = norm(features[lag:] - features[: len(features) - lag])
    return found


def _strides(track: Track) -> list[Cycle]:
    """For each frame, the first to which the pose comes back. The best closed, straightest and levellest lead."""
    lags = range(1, min(round(LONGEST / track.step) + 1, len(track.hips) - 1) + 1)
    apart = _distances(track.features(turning=True), lags)
    usual, around = np.cumsum(apart, axis=1) / lags, np.pad(apart, ((0, 0), (1, 1)), constant_values=np.inf)
    is_return = (apart <= np.minimum(around[:, :-2], around[:, 2:])) & (apart < RETURNS * usual) & (usual > LIVELY)
    is_return &= (
        (apart < STRIDE_GAP) & (np.array(lags) >= SHORTEST / track.step) & (np.array(lags) <= LONGEST / track.step)
    )
    starts = np.flatnonzero(is_return.any(1))
    if not len(starts):
        return []
    columns = is_return[starts].argmax(1)
    ends = starts + columns + 1
    costs = apart[starts, columns] / usual[starts, columns]
    costs += np.abs(track.headings[ends] - track.headings[starts]) + np.abs(track.hips[ends, 2] - track.hips[starts, 2])
    costs += columns > 1.5 * np.median(columns)  # two strides would not blend with another clip's one
    # The pose comes back between two frames: at the lowest point of a parabola through three.
    before, at, after = (np.minimum(around[starts, columns + shift], 1e3) ** 2 for shift in range(3))
    fractions = (before - after) / np.maximum(2 * (before - 2 * at + after), 1e-12) * (after < 1e6)
    return [
        Cycle(float(starts[each]), float(ends[each] + fractions[each])) for each in np.argsort(costs, kind="stable")
    ]


def _idle(track: Track) -> Cycle | None:
    count = len(track.hips)
    shortest, longest = (round(seconds / track.step) for seconds in IDLE_SPANS)
    lags = np.arange(1, min(longest, count - 1) + 1)
    apart = _distances(track.features(turning=False), range(1, len(lags) + 1))
    # A longer loop hides its gap better, and repeats less often. A gesture in it would show each time round.
    costs = (apart + CLOSED + GESTURE * np.maximum.accumulate(apart, axis=1)) / lags
    costs[(apart >= IDLE_GAP) | (lags < min(shortest, count // 2))] = np.inf
    start, column = np.unravel_index(costs.argmin(), costs.shape)
    return Cycle(float(start), float(start + lags[column])) if np.isfinite(costs.min()) else None
