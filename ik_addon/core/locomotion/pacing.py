"""From a speed on each frame to how far a cycle has played, and how far the body has come."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, norm, runs, smoothstep
from .walk import WalkCycle

STARTING = 0.9  # seconds in which a body gets going: about two steps
STANDING = 0.3  # seconds that it stands after it has stopped
STILL = 1e-3  # of the cycle's speed
SLOWEST = 0.65  # of the cycle's cadence: slower, a foot would hang in the air
LONGEST = 1.3  # times the cycle's stride, past which only the cadence rises
WAKING = 0.25  # seconds in which the legs get to their cadence, and steps in which the pose leaves standing


class Pace(NamedTuple):
    phases: Floats  # seconds of the cycle, over all its rounds
    distances: Floats
    strides: Floats  # against the cycle's own
    awake: Floats  # from 0 while it stands to 1 in full stride


def until(speeds: Floats, step: float, length: float, stops: bool) -> Floats:
    """The speeds up to the frame on which `length` is walked. If it `stops`, they start and end at zero."""
    times = np.arange(len(speeds)) * step
    speeds = speeds * smoothstep(times, 0.0, STARTING) if stops else speeds
    arrived = _summed(speeds, step) >= length + stops * speeds * STARTING / 2 - 1e-9
    count = int(arrived.argmax()) + 1 if arrived.any() else len(speeds)
    if not stops:
        return speeds[:count]
    rest = round(STANDING / step)
    last = max(min(count, len(speeds) - rest) - 1, 0)
    speeds = (speeds * smoothstep(times[last] - times, 0.0, STARTING))[: last + 1 + rest]
    return speeds * length / _summed(speeds, step)[-1] if arrived.any() and speeds.any() else speeds


def pace(gait: WalkCycle, speeds: Floats, step: float) -> Pace:
    """People change stride and cadence alike, so each goes by the root of the speed.

    A walk that starts or ends at a speed of zero does so as the feet pass each other.
    """
    shares, count = speeds / norm(gait.velocity), len(speeds)
    cadence = np.maximum(np.maximum(np.sqrt(shares), shares / LONGEST), SLOWEST)
    phases, awake = np.full(count, gait.passing[0] * (shares[0] <= STILL)), np.zeros(count)
    for run in runs(shares > STILL):
        starts, ends = run.start > 0, run.stop < count
        frames = np.arange(run.start - starts, run.stop + ends)

        def inside(values: Floats, ends: tuple[bool, bool] = (starts, ends)) -> Floats:
            return np.minimum(
                np.where(ends[0], values - values[0], np.inf), np.where(ends[1], values[-1] - values, np.inf)
            )

        played, start = (
            _summed(cadence[frames] * smoothstep(inside(frames * step), 0.0, WAKING), step),
            phases[frames[0]],
        )
        if ends and played[-1] > 0:
            rounds = gait.period * np.arange(start // gait.period, (start + played[-1]) // gait.period + 3)
            later = np.ravel(rounds[:, None] + gait.passing) - start
            later = later[later > WAKING * gait.period / len(gait.passing)]
            played *= later[np.abs(later - played[-1]).argmin()] / played[-1]
        phases[frames], phases[frames[-1] :] = start + played, start + played[-1]
        awake[frames] = smoothstep(inside(played), 0.0, WAKING * gait.period / len(gait.passing))
    return Pace(phases, _summed(speeds, step), shares / cadence, awake)


def _summed(rates: Floats, step: float) -> Floats:
    return np.cumsum([0.0, *(rates[1:] + rates[:-1]) * step / 2])
