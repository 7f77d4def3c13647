"""When each foot is planted, judged from the clip alone.

A planted foot need not be still: the root may slip, the clip may walk in place, or the rig may be
keyed up a hill. So the floor's own apparent motion, the drift, is found first, and a foot is planted
while it is low and slow against that.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import LEVEL, Bools, Floats, bridged, norm, runs, windows

# Lengths are in leg lengths and times in seconds.
GLANCE = 1 / 30  # speeds are taken over this, so that capture noise counts the same at any rate
BEARING = 0.008  # points this near to a sole's lowest may bear the weight
SLOW, SLOW_SHARE = 0.4, 0.3  # a planted foot's top speed: absolute, and as a share of the gait's
LOW = 0.065  # its greatest height above the floor
LONGEST_FLIGHT = 1.3
DRIFT_WINDOW = 1.2


@dataclass(frozen=True, eq=False)
class Contacts:
    planted: Bools  # (legs, frames)
    drift: Floats  # (frames, 3): how far the clip's floor seems to have moved
    lift: Floats  # (legs, frames): each sole's height above the clip's floor


def find_contacts(
    soles: Sequence[Floats], hips: Floats, size: float, step: float, keyed: Sequence[Bools | None]
) -> Contacts:
    """`soles` are `(frames, points, 3)` and `hips` `(frames, legs, 3)`. A `keyed` foot is not judged."""
    count = len(hips)
    heights = np.array([sole[..., 2].min(1) for sole in soles])
    lag = min(max(1, round(GLANCE / step)), count - 1)
    if lag == 0:
        drift, planted = np.zeros((1, 3)), heights - heights.min() < LOW * size
    else:
        bearing = [_bearing_velocities(sole / size, lag, step) for sole in soles]
        body = (hips[lag:] - hips[:-lag]).mean(1) / (lag * step * size)
        velocity = _drift(bearing, heights / size, body, lag, step)
        centred = np.pad(velocity, ((lag // 2, lag - 1 - lag // 2), (0, 0)), mode="edge")
        drift = np.concatenate([np.zeros((1, 3)), np.cumsum(centred, axis=0)]) * step * size

        above = _above_floor((heights - drift[:, 2]) / size, step)
        limit = np.maximum(SLOW, SLOW_SHARE * norm((body - velocity) * LEVEL))
        planted = np.zeros_like(heights, bool)
        for leg, (moves, near) in enumerate(bearing):
            relative = moves - velocity[:, None]
            sideways = np.where(near, norm(relative * LEVEL), np.inf).min(1)
            rising = (heights[leg, lag:] - heights[leg, :-lag]) / (lag * step * size) - velocity[:, 2]
            pace = np.maximum(sideways, np.abs(rising)) / limit
            level = (heights[leg] - drift[:, 2]) / size
            planted[leg] = _stances(pace, above[leg], level, lag, step) & (heights[leg] < hips[:, leg, 2] + 0.1 * size)

    for leg, keys in enumerate(keyed):
        if keys is not None:
            planted[leg] = keys
    steady = heights - drift[:, 2]
    floors = [
        bridged(height, mask) if mask.any() else _floor(steady.min(0), step)
        for height, mask in zip(steady, planted, strict=True)
    ]
    return Contacts(planted, drift, np.maximum(steady - floors, 0.0))


def _bearing_velocities(sole: Floats, lag: int, step: float) -> tuple[Floats, Bools]:
    """Each point's velocity over each glance, and whether it is among the lowest then."""
    near = sole[..., 2] <= sole[..., 2].min(1, keepdims=True) + BEARING
    return (sole[lag:] - sole[:-lag]) / (lag * step), near[lag:] | near[:-lag]


def _floor(lowest: Floats, step: float) -> Floats:
    """The lowest foot's height without its jumps. Slopes and stairs survive."""
    radius = max(1, round(LONGEST_FLIGHT / 2 / step))
    return windows(windows(lowest, radius).min(-1), radius).max(-1)


def _above_floor(heights: Floats, step: float) -> Floats:
    """Heights above the common floor, forgiving a foot that always floats a little more than the rest."""
    above = heights - _floor(heights.min(0), step)
    return above - np.minimum(np.quantile(above, 0.1, axis=1, keepdims=True), 0.1)


def _drift(bearing: list[tuple[Floats, Bools]], heights: Floats, body: Floats, lag: int, step: float) -> Floats:
    """The floor's apparent velocity: a running median over the feet, in which low ones count most."""
    moves = np.stack([(move * near[..., None]).sum(1) / near.sum(1)[:, None] for move, near in bearing], axis=1)
    moves[..., 2] = ((heights[:, lag:] - heights[:, :-lag]) / (lag * step)).T
    above = np.maximum(_above_floor(heights, step), 0.0)
    weights = (1 + np.maximum(above[:, lag:], above[:, :-lag]).T / 0.015) ** -3.0

    frames = np.arange(len(moves))
    radius, stride = max(1, round(DRIFT_WINDOW / 2 / (lag * step))), max(1, round(0.1 / (lag * step)))
    padding = ((radius, radius), (0, 0))
    votes = np.lib.stride_tricks.sliding_window_view(np.pad(weights[::lag], padding), 2 * radius + 1, axis=0)[::stride]
    votes = (votes * np.hanning(2 * radius + 3)[1:-1] ** 0.5).reshape(len(votes), -1)
    velocity = np.empty((len(moves), 3))
    for axis in range(3):
        values = windows(moves[::lag, :, axis], radius)[::stride].reshape(len(votes), -1)
        order = np.argsort(values, axis=1, kind="stable")
        tally = np.cumsum(np.take_along_axis(votes, order, axis=1), axis=1)
        middle = np.take_along_axis(order, (tally < tally[:, -1:] / 2).sum(1, keepdims=True), axis=1)
        velocity[:, axis] = np.interp(frames, frames[:: lag * stride], np.take_along_axis(values, middle, axis=1)[:, 0])
    # No floor drops as fast as a falling body.
    steepest = np.maximum(1.0, 0.7 * norm(body * LEVEL))
    velocity[:, 2] = np.clip(velocity[:, 2], -steepest, steepest)
    return velocity


def _stances(pace: Floats, above: Floats, level: Floats, lag: int, step: float) -> Bools:
    """Stances of one foot. `pace` is its speed over each glance, as a share of the most a planted foot has."""
    planted = np.zeros(len(above), bool)
    slow = pace < 1
    for gap in runs(~slow):
        # A brief skid is the fault that we are here to mend, not a step.
        inside = gap.start > 0 and gap.stop < len(slow)
        hop = np.ptp(level[max(gap.start - 1, 0) : gap.stop + lag + 1])
        if inside and (gap.stop - gap.start) * step < 0.11 and pace[gap].max() < 2.5 and hop < 0.025:
            slow[gap] = True
    for run in runs(slow):
        span = slice(run.start, run.stop + lag)
        low = above[span] < LOW
        if pace[run].min() < 0.8 and low.any():
            # On real stairs a foot is planted well above the other, but level with its own later self.
            planted[span] |= low | (np.abs(level[span] - np.median(level[span][low])) < LOW / 3)
    return planted
