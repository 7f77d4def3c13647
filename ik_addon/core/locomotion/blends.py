"""Steps for feet that skate because two clips are blended. No one means such a slide, however long it is."""

import numpy as np

from ..arrays import LEVEL, UP, Bools, Floats, norm, runs, smoothstep
from ..body.ankles import ankles_of, reach_feet
from ..contacts import tolerances as tol
from ..contacts import travel
from ..contacts.detect import Detector
from ..contacts.planting import ClipAnalysis
from ..pose import Pose
from . import striding

# Lengths are in legs.
LIFTED = 0.035  # a lower foot seems to be on the ground
HEIGHT, FULL_STEP = 0.07, 0.3  # that an added step lifts, if it is at least this long
FASTEST = 3.0  # a second: a body that a blend throws faster takes no steps


def with_steps(given: ClipAnalysis, blending: Bools) -> Pose | None:
    """None if no foot skates further than planting holds it anyway."""
    if not blending.any():
        return None
    pose, anatomy, is_changed = given.pose.precise().copy(), given.setting.anatomy, False
    for detector in given.detectors:
        take = detector.survey.take
        if detector.belt is not None or len(anatomy.legs) < 2 or not blending[take.span].any():
            continue
        if (offsets := _offsets(detector, blending[take.frames])[take.own]).any():
            part, is_changed = pose[take.span], True
            ankles, hips = ankles_of(part, anatomy), part.heads(anatomy.hips)
            feet = ankles.copy()
            feet[..., :3, 3] += offsets
            drop = np.minimum(striding.room(hips, ankles[..., :3, 3], hips - feet[..., :3, 3], given.setting.step), 0.0)
            for carrier in anatomy.carriers:
                part.carry(carrier, travel.shift(drop[:, None] * UP))
            reach_feet(part, anatomy, feet)
    return pose if is_changed else None


def _offsets(detector: Detector, blending: Bools) -> Floats:
    """`(frames, feet, 3)`: what holds each foot while it is down, and carries it on while it is up."""
    survey = detector.survey
    leg, feet, count = survey.body.anatomy.leg, len(survey.body.soles), len(survey.take)
    lift = detector.on_frames(detector.lift)[:, :feet] * survey.body.size / leg
    up = np.zeros(lift.shape, bool)
    for foot in range(feet):
        for run in runs(lift[:, foot] > LIFTED):
            up[run, foot] = (run.stop - run.start) * survey.step > tol.SHORTEST
    slips, length = np.zeros((count, feet, 3)), max(round(tol.SWING / survey.step), 2)
    for run in runs(blending & (detector.prone < 0.5)):
        frames = np.arange(max(run.start - 2 * length, 0), min(run.stop + 2 * length, count))
        moves = np.diff(survey.points(frames)[:, :feet], axis=0) * LEVEL / leg
        moves = np.take_along_axis(moves, norm(moves).argmin(2)[..., None, None], 2)[:, :, 0]
        inside = slice(run.start - frames[0], run.stop - frames[0] - 1)
        speeds = norm(moves).min(1) / survey.step
        # Where no foot stands still beside the blend either, the clips walk in place.
        is_beside = ~(blending[frames] | up[frames].all(1))[1:]
        beside = [np.median(speeds[run]) for run in runs(is_beside) if run.stop - run.start > 2]
        if speeds[inside].max(initial=0.0) < FASTEST and max(beside, default=0.0) < tol.SLOW_FOOT:
            slips[run][1:] = moves[inside] * ~up[run][1:, :, None]
    slid = np.cumsum(slips, axis=0)
    added = _added(slid, up, length)
    offsets = np.zeros(slid.shape)
    for foot in range(feet):
        stances = [
            run
            for run in runs(~(up | added)[:, foot])
            if run.stop - run.start > 2 or not added[max(run.start - 1, 0) : run.stop + 1, foot].any()
        ]
        if len(stances) < 2 or max(norm(np.ptp(slid[run, foot], axis=0)) for run in runs(~up[:, foot])) < tol.SLIP / 2:
            continue
        places = [
            slid[0 if not run.start else -1 if run.stop == count else (run.start + run.stop) // 2, foot]
            for run in stances
        ]
        held = slid[:, foot].copy()
        for number, (run, place) in enumerate(zip(stances, places, strict=True)):
            held[run] = place
            if number:
                swing, way = slice(stances[number - 1].stop, run.start), place - places[number - 1]
                along = np.linspace(0.0, 1.0, swing.stop - swing.start + 2)[1:-1]
                arc = HEIGHT * np.sqrt(min(float(norm(way)) / FULL_STEP, 1.0)) * np.sin(np.pi * along)
                held[swing] = place - way * (1 - smoothstep(along, 0.1, 0.9))[:, None]
                held[swing, 2] = np.maximum(arc - lift[swing, foot], 0.0) * bool(way.any())
        offsets[:, foot] = (held - slid[:, foot]) * leg
    return offsets


def _added(slid: Floats, up: Bools, length: int) -> Bools:
    """Swings of `length` frames. The foot that has slid furthest steps, as soon as half of the feet bear the body."""
    added, landed, feet = np.zeros(up.shape, bool), slid[0].copy(), up.shape[1]
    for frame in range(1, len(up) - length - 1):
        swing, busy = (
            slice(frame, frame + length),
            up[frame - 1 : frame + length + 1] | added[frame - 1 : frame + length + 1],
        )
        landed[busy[0]] = slid[frame, busy[0]]
        away = norm(slid[frame + length] - landed) * ~busy.any(0)
        if away.max() > tol.SLIP and 2 * (busy[1:-1].sum(1).max() + 1) <= feet:
            added[swing, away.argmax()] = True
    return added
