"""What the feet of a walk cycle imply: its speed, and when each passes under the body."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import LEVEL, UP, Floats, Ints, dot, norm, travelled
from ..body import legs
from ..body.anatomy import Anatomy, anatomy_of
from ..body.legs import Leg
from ..contacts.contact import ContactOverrides
from ..contacts.detect import Detector
from ..contacts.soles import body_of
from ..contacts.survey import Survey
from ..contacts.takes import Take
from ..contacts.travel import shift
from ..errors import IKError
from ..pose import Pose
from ..skin import Skin
from . import cycles


class WalkCycle(NamedTuple):
    velocity: Floats  # (3,), of the body over the floor
    travel: Floats  # (3,), the velocity that the cycle already has in the world
    centre: Floats  # (3,), under the hips on the first frame, at the height of the rig's origin
    anatomy: Anatomy
    cycle: Pose  # in place, with its first frame again at its end
    period: float  # in seconds
    leads: Floats  # (frames, feet): seconds until the body is over each foot
    passing: Floats  # the seconds of the cycle at which the feet are closest together
    flattest: Ints  # for each foot, a frame on which it stands under the body


def velocity(pose: Pose, skin: Skin | None, step: float) -> Floats:
    """The mean velocity of a clip over the floor: by its travel, or by the feet of a cycle that stays in place."""
    anatomy = anatomy_of(pose, skin, needs_legs=False)
    first, last = pose[np.array([0, -1])].heads(anatomy.hips).mean(1) * LEVEL
    if norm(last - first) > cycles.NOWHERE * anatomy.size:
        return np.asarray((last - first) / ((len(pose) - 1) * step))
    if anatomy.legs and (cycle := cycles.as_loop(pose, anatomy)):
        with suppress(IKError):  # its feet imply no travel
            return gait(cycle, skin, (), "", step).velocity
    return np.zeros(3)


def gait(cycle: Pose, skin: Skin | None, given: Sequence[Leg], pelvis: str, step: float) -> WalkCycle:
    """Measure a cycle whose last frame repeats its first, or comes just before it."""
    anatomy = anatomy_of(cycle, skin, given, pelvis)
    cycle = cycles.as_loop(cycle, anatomy) or cycles.with_first_frame(cycle, anatomy)
    pose, size = legs.with_tips(cycle, anatomy.tips), anatomy.leg
    hips, period = pose.heads(anatomy.hips), len(pose) - 1
    lap = (hips[-1] - hips[0]).mean(0) * LEVEL
    rounds, within = np.divmod(np.arange(5 * period + 1), period)
    laps = Take(pose, within, slice(2 * period, 3 * period + 1), shift(rounds[:, None] * lap), repeats=True)
    body = body_of(pose, anatomy, skin, None, step)
    drift = Detector(Survey(laps, body, None, step), ContactOverrides()).floor_velocity
    velocity = lap / (period * step) - drift
    if norm(velocity) < 0.05 * size:
        raise IKError("the feet of this clip imply no travel. Play a walk or a run cycle.")
    centre = hips[0].mean(0) * LEVEL + pose.to_world[0, 2, 3] * UP
    in_place = replace(cycle, to_world=shift(-np.linspace(0, 1, period + 1)[:, None] * lap) @ cycle.to_world)

    # A foot has come as far as its slowest point, so rolling on heel or toes is no progress.
    points = body.points(legs.with_tips(in_place, anatomy.tips))
    moves = np.maximum(dot(np.diff(points, axis=0) + velocity * step, velocity).min(2), 0.0) + 1e-12
    leads = travelled(moves / moves.mean(0) - 1) * step
    leads -= leads[:-1].mean(0)
    apart = np.ptp(leads[:-1], axis=1)
    passing = np.flatnonzero((apart <= np.minimum(np.roll(apart, 1), np.roll(apart, -1))) & (apart <= apart.mean()))
    flattest = (np.abs(leads[:-1]) + moves / moves.mean(0) * period * step).argmin(0)
    travel = lap / (period * step)
    return WalkCycle(velocity, travel, centre, anatomy, in_place, period * step, leads, passing * step, flattest)
