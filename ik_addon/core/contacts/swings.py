"""The paths of feet between their stances."""

import numpy as np

from ..arrays import (
    LEVEL,
    Bools,
    Floats,
    frames_from,
    median,
    norm,
    runs,
    smoothstep,
    transform,
    unit,
)
from ..solvers.smooth import smoothest
from . import takes
from . import tolerances as tol
from .detect import Detector
from .plan import Plan
from .survey import Survey
from .terrain import Terrain


def bridge(plan: Plan, detector: Detector, foot: int, tilts: Floats, down: Floats, sheared: Floats) -> Floats:
    """Ease a foot from each stance of the `plan` to the next. Returns the `tilts` of its stances, on all frames.

    `down` lays its stances on the clip's own floor. `sheared` is the ground's rise beyond the guess, or NaN.
    """
    rests, step = plan.touches[:, foot] > 0, detector.survey.step
    sheared = smoothest(np.nan_to_num(sheared), tol.EASE / 2 / step)
    plan.offsets[:, foot, 2] -= sheared * rests
    known: Floats = np.column_stack([plan.offsets[:, foot], plan.locks[:, foot], tilts, down])
    eased = smoothest(known, tol.SWING / step, settle=tol.EASE / 4 / step, pinned=rests)
    (plan.offsets[:, foot], plan.locks[:, foot], tilts), down = np.split(eased[:, :-1], 3, axis=1), eased[:, -1]
    # A stance that is above the floor is pulled down, and the swings around it are not.
    kept = np.maximum(-down, 0.0) * smoothstep(frames_from(rests), 0.0, tol.SWING / step)
    plan.offsets[:, foot, 2] += kept + sheared
    # On a clip that was made for this ground they keep all their height, or each round would flatten a hop.
    lifts = detector.on_frames(detector.lift[:, foot]) * detector.body.size + (down + kept) * (not detector.fitted)
    plan.clearance[~rests, foot] = np.maximum(lifts, 0.0)[~rests]
    return tilts


def least_heights(plan: Plan, detector: Detector, foot: int, path: Floats) -> Floats:
    """The least height of a foot between its stances. One that goes on without lifting would drag, so it steps.

    Feet that all move at once for longer slide, and those of a body that lies may drag.
    """
    survey, leg, feet = detector.survey, detector.survey.body.anatomy.leg, len(detector.survey.body.soles)
    rests, holds, lifts = plan.touches > 0, plan.holds > 0, plan.clearance[:, foot]
    travel, heights = norm(np.diff(path[:, :2], axis=0, append=path[-1:, :2])), np.zeros(len(path))
    speeds = detector.on_frames(np.append(detector.reading.relative_speeds[:, foot], 0.0))
    away = frames_from(rests[:, foot]) * survey.step
    for run in runs(~rests[:, foot]):
        seconds = (run.stop - run.start) * survey.step
        is_step = holds[run, :feet].mean(0).max() > 0.25 or lifts[run].max() > tol.LOW_FOOT * leg
        is_cut = run.start == 0 or run.stop == len(path)  # so the other foot's stance may be too short to be found
        is_hop = seconds < (tol.SWING if is_cut else tol.SHORTEST * 1.5)
        # A brief step takes its time to lift and to land, so most of it is slow.
        if (is_step or is_hop) and (speeds[run].max() if seconds < tol.SWING else median(speeds[run])) > 1:
            gone = np.cumsum(np.append(travel[run.start - 1] if run.start else np.inf, travel[run]))[:-1]
            left = np.cumsum(travel[run][::-1])[::-1] + (np.inf if run.stop == len(path) else 0.0)
            heights[run] = np.minimum(gone, left) / 2
            # However fast it goes, it takes a moment to rise and to come down.
            heights[run] = np.minimum(heights[run], away[run] * tol.STEP_RISE * leg)
        heights[run] = np.maximum(heights[run], lifts[run])
    heights = np.minimum(heights, tol.STEP_HEIGHT * survey.body.size)
    is_meant = False if detector.overrides.slides is None else detector.overrides.slides[survey.take.frames]
    return np.asarray(heights * ~(rests[:, feet:].any(1) | is_meant))


def over_ground(detector: Detector, terrain: Terrain, middles: Floats, clearance: Floats) -> Floats:
    """What feet whose `middles` are `(frames, feet, 3)` have to rise to keep their `clearance` over the ground."""
    body, seen = detector.body, detector.survey.view.level
    lows = middles[..., 2] - detector.on_frames((seen.middle - seen.low)[:, : len(body.soles)]) * body.size
    ground = terrain.below(middles, np.arange(len(lows))[:, None], lows + tol.STEP_UP * body.anatomy.leg)[0]
    return np.asarray(np.fmax(ground + clearance - lows, 0.0))


def arcs(survey: Survey, terrain: Terrain, foot: int, moved: Floats, rests: Bools, fixed: list[slice]) -> Floats:
    """What a foot rises so that its swings pass over edges and obstacles with a little to spare.

    There are such only beside the stances whose place is `fixed`.
    """
    needed, leg = np.zeros(len(rests)), survey.body.anatomy.leg
    ends = {end for span in fixed for end in (span.start, span.stop)}
    swings = [run for run in runs(~rests) if {run.start, run.stop} & ends]
    at = np.concatenate([np.zeros(0, int), *(np.arange(run.start, run.stop) for run in swings)])
    for frames in np.array_split(at, len(at) // takes.PART + 1) if len(at) else ():
        sole = transform(moved[frames, None], survey.points(frames)[:, foot])
        outward = sole - sole.mean(1)[:, None]
        inner = (sole - share * outward for share in (0.0, 0.3, 0.6, 0.9))  # a beam may lie between heel and toes
        sole = np.concatenate([*inner, sole + unit(outward * LEVEL) * tol.BERTH * leg], axis=1)
        ground = terrain.below(sole, frames[:, None], sole[..., 2] + tol.STEP_UP * leg)[0]
        needed[frames] = np.fmax.reduce(ground - sole[..., 2], axis=1) + tol.SMOOTH * leg
    soonest = tol.CLIMB * leg * (frames_from(rests) * survey.step) ** 2
    follow = tol.EASE / 2 / survey.step
    return smoothest(np.zeros(len(rests)), follow, settle=follow, pinned=rests, lower=np.minimum(needed, soonest))
