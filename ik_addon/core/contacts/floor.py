"""What is wrong with a capture as a whole: no root, a tilted floor, a drift, or a root at the wrong speed.

Each is undone by one rigid motion of the body on every frame, before any contact is placed. Lengths are in sizes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Bools, Floats, angle_between, bridged, norm, runs, travelled, unit, windows
from ..solvers.smooth import smoothest
from . import tolerances as tol
from . import travel
from .detect import Detector

UPRIGHT = 0.4  # legs that the pelvis is above the lowest foot, even in a deep squat
SLIGHT_TILT = np.radians(4)  # up to this, a floor is more likely miscalibrated than a ramp, and no posture tells
FLAT_FOOT = np.radians(30)  # from level: a sole that is steeper does not bear a standing body for long
STEEPEST_TILT = np.radians(35)  # a camera that looks further down shows too little of the legs
STRAIGHT = 0.85  # legs from the ankles to the pelvis
LEAN = np.radians(10)  # the most that a body is ahead of its feet or behind them, on average
SAMPLES = 50  # frames that show the usual posture
ONE_PLANE = 0.03  # by which stances on one floor leave its plane, on average
RISING = 0.35  # sizes a second: a standing body that rises or sinks faster takes off, or is lifted
GLIDE = 1.0  # seconds: feet that go together for longer do not jump or skid


class Correction(NamedTuple):
    motions: Floats  # (frames of the take, 4, 4), in the world
    note: str


def corrections(trusts_steps: bool) -> list[Callable[[Detector], Correction | None]]:
    """In the order in which they are tried, each on the result of those before."""
    return [missing_root, tilt, height_drift, root_speed if trusts_steps else glide]


def missing_root(detector: Detector) -> Correction | None:
    """A pelvis that never moves, as from an estimator of rotations alone, goes where the lowest foot stays put."""
    survey, body = detector.survey, detector.survey.body
    seen, feet, take = survey.view.level, len(body.soles), survey.take
    if feet < 2 or len(seen.low) < 3:
        return None
    if (
        np.ptp(take.clip[take.span][:: survey.lag].heads(body.anatomy.carriers[:1]), axis=0).max()
        > tol.UNKEYED * body.size
    ):
        return None
    lowest = seen.low[:, ~body.is_guessed].min(1)
    over = (
        (survey.view.ground or seen).low.min() if not body.anatomy.stands_on_origin else lowest.min() - detector.stage
    )
    if (over > tol.STAGE and (survey.view.ground or body.anatomy.stands_on_origin)) or _stands(detector).mean() < 0.5:
        return None  # it hangs, flies or swims
    # The feet that go as most low ones do around that time are those that stand.
    moves, voted = seen.moves[:, :feet, 0], detector.reading.voted
    stand = norm(moves - voted[:, None]) < tol.SLOW_FOOT / 2 + tol.SLOW_SHARE * norm(voted)[:, None]
    stand &= seen.low[1:, :feet] < lowest[1:, None] + tol.LOW_FOOT / 2
    velocity = ((moves * stand[..., None]).sum(1) + 1e-6 * voted) / (stand.sum(1, keepdims=True) + 1e-6)
    is_cycle = take.laps is not None and detector.reading.in_place  # which is made to stay where it is
    path = np.column_stack([_travelled(detector, velocity * (not is_cycle)), lowest - lowest.min()])
    if norm(np.ptp(path, axis=0)) < tol.SLIP:
        return None
    return _undone(
        detector,
        smoothest(path, tol.CALM / detector.seconds),
        "The pelvis never moved, so its path is rebuilt from the feet.",
    )


def tilt(detector: Detector) -> Correction | None:
    """Stances that lie in a sloping plane, on which the body stands at right angles, are in a pitched camera's axes.

    On a real slope the body stays over its feet.
    """
    survey, body, reading = detector.survey, detector.survey.body, detector.reading
    feet = len(body.soles)
    sample, foot = np.nonzero(reading.still[:, :feet] & _is_upright(detector)[:, None])
    if len(sample) < 4 or not _is_loose(detector) or (reading.in_place and survey.take.laps is not None):
        return None  # a keyed cycle has no camera
    places = survey.view.centres[sample, foot] / body.size
    places[:, 2] = (survey.view.level.low if detector.fitted else reading.seen.low)[sample, foot]
    soles = unit(np.median(survey.view.soles[sample, foot], axis=0))
    # Where the stances are close together the soles decide, if a skin shows how they lie.
    lever, apart = (tol.SPOT if body.soles[0].is_skin else tol.SPOT / 5) ** 2, places - places.mean(0)
    slope = np.linalg.solve(
        apart[:, :2].T @ apart[:, :2] / len(apart) + lever * np.eye(2),
        apart[:, :2].T @ apart[:, 2] / len(apart) - lever * soles[:2] / max(soles[2], 0.5),
    )
    normal, rises = unit(np.array([*-slope, 1.0])), apart[:, :2] @ slope
    angle = float(angle_between(normal, UP))
    if np.abs(apart[:, 2] - rises).mean() > min(ONE_PLANE, angle * max(norm(apart).mean(), tol.SPOT) / 3):
        return None
    some = slice(None, None, len(sample) // SAMPLES + 1)
    heads = survey.take.pose(survey.sampled[sample[some]]).heads() / body.size
    ankles = heads[np.arange(len(heads)), np.array([sole.leg.ankle for sole in body.soles])[foot[some]]].mean(0)
    pelvis, middle = (heads[:, bones].mean((0, 1)) - ankles for bones in (body.anatomy.hips, body.anatomy.joints))
    is_square = [abs(_lean(way, normal, slope)) < min(abs(_lean(way, UP, slope)) / 2, LEAN) for way in (pelvis, middle)]
    if angle > STEEPEST_TILT or (angle >= SLIGHT_TILT and not is_square[0]):
        return None
    # On one spot, only a person who stands straight shows which way is up. Others may sit, perch or glide.
    stands_straight = feet == 2 and is_square[1] and norm(pelvis) * body.size > STRAIGHT * body.anatomy.leg
    walks = np.ptp(rises) > tol.DEEPEST and np.ptp(apart[:, :2] @ unit(slope)) > 2 * tol.STRIDE
    if not walks and not (angle >= SLIGHT_TILT and stands_straight and body.soles[0].is_skin):
        return None
    count, start = len(survey.take), (places.mean(0) + rises[0] * UP + apart[0] * LEVEL) * body.size
    drop = (detector.stage * body.size - start[2]) * body.anatomy.stands_on_origin  # the camera's height is no floor's
    motions = travel.rigid(quaternions.between(normal, UP), np.tile(start, (count, 1)), drop * UP)
    return Correction(motions, f"The capture's floor was tilted by {np.degrees(angle):.0f}°, and is levelled.")


def height_drift(detector: Detector) -> Correction | None:
    """A floor that rises under standing feet drifts. On stairs and boxes, feet gain their height in the air."""
    reading, take, size = detector.reading, detector.survey.take, detector.survey.body.size
    heights = reading.resting[:, 0]
    known = np.flatnonzero(np.isfinite(heights) & _stands(detector))
    if len(known) < 4 or not _is_loose(detector):
        return None
    sampled, support = detector.survey.sampled, np.nanargmin(np.abs(reading.seen.low[known] - heights[known, None]), 1)
    steps, lasted = np.diff(heights[known]), np.diff(known) * detector.seconds
    is_stair = np.abs(steps) > tol.STOREY + RISING * np.minimum(lasted, tol.SWING) * (lasted > detector.seconds)
    while_standing = np.where(
        np.diff(known) == 1, reading.seen.low[known[1:], support[:-1]] - heights[known[:-1]], np.nan
    )
    # Through a flight, the floor goes on as it did.
    stood = np.isfinite(while_standing)
    if not stood.any():
        return None
    # On a ramp, a foot's lowest point also rises as it rolls onto its toes. So only the steadier soles count.
    tilts = reading.seen.middle - reading.seen.low
    rolls = np.abs(tilts[known[1:], support[:-1]] - tilts[known[:-1], support[:-1]])
    rate = bridged(np.nan_to_num(while_standing), stood & (rolls <= np.median(rolls[stood])))
    rate = np.median(windows(rate, round(tol.SWING / detector.seconds)), axis=1)
    if np.abs(rate).max() > RISING * detector.seconds or _is_keyed(detector, rate[:, None]):
        return None

    def floor(rises: Floats) -> Floats:
        path = np.interp(np.arange(len(heights)), known, travelled(rises))
        return smoothest(path, tol.DRIFT_WINDOW / 4 / detector.seconds)

    found, risen = floor(np.where(is_stair, rate, steps)), floor(rate * np.diff(known))
    if (
        np.ptp(found) < tol.DEEPEST * 1.5
        or np.ptp(take.clip.to_world[take.frames[sampled], 2, 3]) > np.ptp(found) * size / 2
    ):
        return None  # planting takes up a wobble itself, and an object is lifted on purpose
    is_on_one_floor = detector.survey.view.ground is not None and not is_stair.any()
    if np.ptp(found - risen) > np.ptp(found) / 2 and not is_on_one_floor:
        return None
    return _undone(
        detector,
        (found - found[take.own.start // detector.survey.lag])[:, None] * UP,
        "The capture drifted in height, and is brought back to its floor.",
    )


def glide(detector: Detector) -> Correction | None:
    """A body that travels on still legs drifts, unless its object is keyed to carry it faster than any drift."""
    survey, feet = detector.survey, len(detector.survey.body.soles)
    if feet < 2 or len(moves := detector.reading.seen.moves[:, :feet, 0]) < 2:
        return None
    velocity, stands = moves.mean(1), _stands(detector) & _is_down(detector)
    glides = (norm(moves - velocity[:, None]).max(1) < tol.SLOW_FOOT / 2) & stands[1:] & stands[:-1]
    glides &= ~detector.is_marked(detector.overrides.slides)[1:]
    carried = np.diff(survey.take.clip.to_world[survey.take.frames[survey.sampled], :2, 3], axis=0)
    ride = tol.DRIFT * detector.seconds * survey.body.size
    for run in runs(glides):
        glides[run] = (
            run.stop - run.start >= min(GLIDE / detector.seconds, len(glides))
            and norm(np.ptp(_travelled(detector, velocity[run]), axis=0)) >= tol.SLIP
            and not _is_keyed(detector, velocity[run])
            and (detector.overrides.nothing_slides or np.median(norm(carried[run])) <= ride)
        )
    if not glides.any():
        return None
    path = np.pad(_travelled(detector, velocity * glides[:, None]), ((0, 0), (0, 1)))
    # Most of a clip is placed in its set, so the longest stretch without a glide stays where it is.
    sound = max(runs(~glides), key=lambda run: run.stop - run.start, default=slice(0, 0))
    stays = (sound.start + sound.stop) // 2 if sound.stop - sound.start > glides.sum() else 0
    note = "The body glided on still legs, and now stays where it stands."
    return _undone(detector, smoothest(path, tol.EASE / detector.seconds), note, stays * survey.lag)


def root_speed(detector: Detector) -> Correction | None:
    """With the steps taken to be right, the body travels as far as they go."""
    reading = detector.reading
    if len(reading.voted) < 2 or (reading.in_place and detector.grounded):
        return None
    velocity = reading.voted * ~detector.is_marked(detector.overrides.slides)[1:, None]
    path = np.pad(_travelled(detector, velocity), ((0, 0), (0, 1)))
    if norm(np.ptp(path, axis=0)) < tol.SLIP / 2:
        return None
    return _undone(detector, smoothest(path, tol.SWING / detector.seconds), "The path is rebuilt from the steps.")


def _undone(detector: Detector, path: Floats, note: str, stays: int = 0) -> Correction:
    """`path` `(samples, 3)` is where the capture has the body, from where it belongs. One frame `stays` at its spot."""
    survey = detector.survey
    shifts = detector.on_frames(path) * survey.body.size
    return Correction(travel.shift(shifts[stays or survey.take.own.start] * LEVEL - shifts), note)


def _travelled(detector: Detector, velocity: Floats) -> Floats:
    return travelled(velocity) * detector.seconds


def _is_keyed(detector: Detector, velocity: Floats) -> bool:
    """Hips that are keyed over unkeyed legs squat or shift the weight, unless they go on at one speed."""
    return detector.hips_lead and bool(norm(velocity.std(0)) > norm(velocity.mean(0)) / 4)


def _is_upright(detector: Detector) -> Bools:
    body, view = detector.survey.body, detector.survey.view
    feet = view.level.low[:, : len(body.soles)].min(1, initial=np.inf) * body.size
    is_low = view.level.low[:, ~body.is_foot].min(1, initial=np.inf) * body.size < feet - tol.LOW_PART * body.size
    return (
        (view.body[:, 2] - feet > UPRIGHT * body.anatomy.leg)
        & ~is_low
        & ~detector.is_marked(detector.overrides.airborne)
    )


def _stands(detector: Detector) -> Bools:
    """On each sample, whether the body is upright over a lowest sole that is about level. A dangling one is not."""
    body, seen = detector.survey.body, detector.survey.view.level
    if not body.soles:
        return np.zeros(len(seen.low), bool)
    foot = seen.low[:, : len(body.soles)].argmin(1)
    is_point = np.array([not sole.length for sole in body.soles])[foot]
    return _is_upright(detector) & (
        is_point | (detector.survey.view.soles[np.arange(len(foot)), foot, 2] > np.cos(FLAT_FOOT))
    )


def _is_down(detector: Detector) -> Bools:
    lowest = detector.reading.seen.low.min(1)
    is_known = detector.survey.body.anatomy.stands_on_origin
    return np.asarray(
        np.abs(lowest - (detector.floor if detector.grounded or not is_known else detector.stage)) < tol.STAGE
    )


def _is_loose(detector: Detector) -> bool:
    """Whether its heights are the capture's own. They are not if the stances lie on the ground, or that moves."""
    view, still = detector.survey.view, detector.reading.still & detector.survey.body.is_foot
    if view.ground is None:
        return True
    return view.carried is None and bool(
        np.quantile(np.abs(view.ground.low[still]), 0.8) > tol.LOW_FOOT / 2 if still.any() else False
    )


def _lean(direction: Floats, axis: Floats, slope: Floats) -> float:
    """The angle from `axis` to `direction`, seen along the slope's level lines."""
    uphill = np.array([*unit(slope), 0.0])
    return float(np.arctan2(direction @ uphill, direction[2]) - np.arctan2(axis @ uphill, axis[2]))
