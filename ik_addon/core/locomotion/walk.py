"""Sending a walk cycle along a path, at the speed that its feet imply."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Floats, norm
from ..body import legs
from ..body.anatomy import anatomy_of
from ..body.legs import Leg
from ..contacts.detect import Detector, Said
from ..contacts.glances import Survey
from ..contacts.soles import body_of
from ..contacts.takes import Take
from ..contacts.travel import rigid, shift
from ..curve import Curve
from ..errors import IKError
from ..pose import Pose
from ..skin import Skin
from ..solvers.smooth import smoothest

STEERING = 0.25  # seconds in which the body takes a corner


class Gait(NamedTuple):
    velocity: Floats  # (3,), of the body over the floor
    travel: Floats  # (3,), the velocity that the cycle already has in the world
    centre: Floats  # (3,), under the hips on the first frame, at the height of the rig's origin
    pelvis: int


def repeats_first_frame(cycle: Pose) -> bool:
    """Whether the last frame is the first again, and not the one before it."""
    first, second, before, last = (
        each.rotation[0] for each in map(cycle.__getitem__, np.array([[0], [1], [-2], [-1]]))
    )

    def apart(a: Floats, b: Floats) -> float:
        return float(norm(quaternions.to_vector(quaternions.multiply(a, quaternions.inverse(b)))).sum())

    return apart(first, last) <= 0.4 * min(apart(first, second), apart(before, last))


def gait(cycle: Pose, skin: Skin | None, given: Sequence[Leg], pelvis: str, step: float) -> Gait:
    """Measure a cycle whose last frame repeats its first."""
    anatomy = anatomy_of(cycle, skin, given, pelvis)
    pose, size = legs.with_tips(cycle, anatomy.tips), anatomy.leg
    hips, period = pose.heads(anatomy.hips), len(pose) - 1
    lap = (hips[-1] - hips[0]).mean(0) * LEVEL
    rounds, within = np.divmod(np.arange(5 * period + 1), period)
    laps = Take(pose, within, slice(2 * period, 3 * period + 1), shift(rounds[:, None] * lap), repeats=True)
    drift = Detector(Survey(laps, body_of(pose, anatomy, skin, None, step), None, step), Said()).floor_velocity
    velocity = lap / (period * step) - drift
    if norm(velocity) < 0.05 * size:
        raise IKError("the feet of this clip imply no travel. Play a walk or a run cycle.")
    centre = hips[0].mean(0) * LEVEL + pose.to_world[0, 2, 3] * UP
    return Gait(velocity, lap / (period * step), centre, anatomy.carriers[0])


def along(walk: Gait, times: Floats, path: Curve | None) -> Floats:
    """The motions `(frames, 4, 4)` that carry a cycle which stays in place. Heights are left to foot planting."""
    centre = np.tile(walk.centre, (len(times), 1))
    if path is None:
        return rigid(quaternions.IDENTITY, centre, times[:, None] * walk.velocity)
    flat = Curve(path.points[:1] * LEVEL, path.tilts[:1], path.closed)
    places, directions, _ = flat.at(times * norm(walk.velocity))
    if len(times) > 1:
        places, directions = (smoothest(each, STEERING / (times[1] - times[0]) / 2) for each in (places, directions))
    heading = np.unwrap(np.arctan2(directions[:, 1], directions[:, 0])) - np.arctan2(*walk.velocity[1::-1])
    return rigid(quaternions.about(UP, heading), centre, places + path.points[0, 0, 2] * UP - centre)


def duration(walk: Gait, path: Curve) -> float:
    """Seconds from one end of the path to the other."""
    return float(norm(np.diff(path.points[0] * LEVEL, axis=0)).sum() / norm(walk.velocity))
