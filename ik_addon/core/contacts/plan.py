"""Where each contact goes on the real ground, and a first guess at the body above them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .. import quaternions
from ..arrays import (
    LEVEL,
    UP,
    Bools,
    Floats,
    bridged,
    frames_from,
    median,
    norm,
    runs,
    shortened,
    smoothstep,
    transform,
    unit,
    windows,
)
from ..solvers.smooth import smoothest
from . import takes, travel, weights
from . import tolerances as tol
from .anchors import Anchor, Mark, anchors, centring
from .contact import Contact
from .detect import Detector
from .rests import eases
from .survey import Survey
from .terrain import Terrain


class Options(NamedTuple):
    """The settings, with one value for each frame of the clip."""

    align: Floats
    slope_limit: Floats
    heel_lift: Floats
    max_drop: Floats
    body_tilt: Floats
    root_motion: bool = False
    pinned: bool = False  # the first and last poses stay
    marks: Sequence[Mark] = ()
    only: Bools | None = None  # the frames that need solving

    @classmethod
    def usual(cls, frames: int) -> "Options":
        return cls(*np.repeat([[1.0], [tol.SLOPE_LIMIT], [tol.HEEL_LIFT], [0.0], [1.0]], frames, axis=1))


@dataclass(frozen=True, eq=False)
class Plan:
    """Arrays start with the take's frames. Lengths are in the world."""

    anchors: list[Anchor]
    travel: Floats | None  # (4, 4): how root motion and platforms carry the rig
    guess: Floats  # (4, 4): the motion of the body after that
    steadied: Floats  # (3,): the part of that which takes back a drift
    prone: Floats  # from 0 when upright to 1 when lying
    belt: Floats  # (3,): the floor's step to the next frame
    touches: Floats  # (patches,): how firmly each rests
    skims: Floats  # (patches,): or else keeps its height over the ground
    holds: Floats  # (patches,): and is held to the next frame
    clearance: Floats  # (patches,): the gap that it rests at
    give: Floats  # (patches,): how far it may be in the ground, or if negative, how far it keeps out
    supports: Floats  # (patches,): the height of its support, or NaN
    lacking: Bools  # (patches,): the scene has nothing there
    offsets: Floats  # (feet, 3): from the guess at each foot's middle to where its stances are
    arcs: Floats  # (feet,): what lifts a swing over the edges in its way
    locks: Floats  # (feet, 3): and on from there, so that it stands still and swings above the floor
    anchored: Floats  # (feet,): how firmly it has to be where those three take it
    tilts: Floats  # (feet, 4): its turn from the guess
    hips_lead: bool
    shakes: bool

    def met(self) -> "Plan":
        """The same contacts, for a clip that has been solved for them."""
        zeros = {name: np.zeros_like(getattr(self, name)) for name in ("steadied", "offsets", "arcs", "locks")}
        guess, tilts = np.broadcast_to(np.eye(4), self.guess.shape), np.zeros_like(self.tilts) + quaternions.IDENTITY
        return replace(self, travel=None, guess=guess, tilts=tilts, shakes=False, **zeros)


def plan(detector: Detector, contacts: list[Contact], terrain: Terrain, options: Options) -> Plan:
    survey = detector.survey
    take, body, step, size = survey.take, survey.body, survey.step, survey.body.size
    count, feet = len(take), len(body.soles)
    belt, carried = detector.belt, None
    if belt is not None and options.root_motion:
        carried, belt = travel.shift(belt[take.own.start] - belt), None
    placed, carried = anchors(detector, contacts, terrain, carried, belt, options.marks)

    centres = detector.on_frames(survey.view.centres)
    centres = centres if carried is None else transform(carried[:, None], centres)
    guess, prone = _guess(detector, placed, centres, terrain, options.body_tilt[take.frames]), detector.prone
    steadied = _steadied(placed, count, feet, step) * (not detector.hips_lead)
    guess[:, :3, 3] += steadied
    guessed = transform(guess[:, None], centres[:, :feet])
    turn = quaternions.from_matrix(guess)

    shape = count, len(body.patches)
    touches, holds, clearance = np.zeros((3, *shape), np.float32)
    supports, lacking = np.full(shape, np.nan), np.zeros(shape, bool)
    (offsets, locks, tilts), anchored, is_fixed = (
        np.zeros((3, count, feet, 3)),
        np.zeros((count, feet)),
        np.zeros((count, feet), bool),
    )
    give, down = detector.give, np.zeros((count, feet))  # `down` lays each foot on the clip's own floor
    lift = detector.on_frames(detector.lift) * size
    # What passes low over the floor keeps its height over the ground, as a back does that rolls.
    # A swinging foot keeps at least that height.
    skims = tol.SKIM * (1 - smoothstep(lift, 0.0, tol.NEAR * size)) * prone[:, None]
    # On a set, what lies far below it is not what it was meant to clear: it may pass between two rungs.
    is_over = ~(detector.fitted & (lift[:, :feet] > tol.NEAR * size))
    skims[:, :feet] = np.maximum(skims[:, :feet], tol.SKIM * detector.grounded * is_over)
    clearance[:] = np.maximum(lift, 0.0)
    for anchor in (each for each in placed if each.contact.patch >= 0):
        contact = anchor.contact
        span, patch = contact.span, contact.patch
        own = lift[span, patch] - contact.support
        # What hovers just over the floor may be meant to, unless it is a foot that the body stands on.
        hovers = smoothstep(own, tol.LOW_PART * size / 2, tol.LOW_PART * size) * (prone[span] if patch < feet else 1.0)
        hovers *= not contact.is_borrowed
        clearance[span, patch] = np.maximum(own, 0.0) * (1.0 if body.is_guessed[patch] else hovers)
        hovers = np.full(len(own), 0.5) if body.is_guessed[patch] else hovers
        firm, loose = _firmness(span, eases(detector, contact), survey.lag), tol.LANDING**hovers
        touches[span, patch] = np.sqrt(firm) * loose
        holds[span.start : span.stop - 1, patch] = contact.holds * np.minimum(firm[1:], firm[:-1]) * loose[1:]
        supports[span, patch], lacking[span, patch] = (
            anchor.heights(centres[span, patch] + anchor.shift),
            not anchor.is_real,
        )
        if patch >= feet:
            continue
        middle = centres[span, patch] + anchor.shift
        rise = anchor.heights(middle) - anchor.level + detector.too_high[contact.flattest] - detector.too_high[span]
        down[span, patch] = clearance[span, patch] - own
        rise += own[contact.flattest - span.start] * (not detector.hips_lead) + down[span, patch]
        offsets[span, patch, 2] = middle[:, 2] + rise - guessed[span, patch, 2]
        at = contact.flattest
        locks[span, patch] = anchor.lock + anchor.shift - steadied[span]
        if anchor.is_fixed:  # the pose follows it there
            locks[span, patch] += (centres[at, patch] + steadied[at] - guessed[at, patch]) * LEVEL
            offsets[span, patch] -= (back := centring(locks[span, patch]))
            locks[span, patch] += back
        # Left to the solve, a stance's place would hang on all around it, and on where the steps happen to stop.
        stands = contact.holds and anchor.onward is None and prone[span].max() < 0.5
        doubt = 1 + (norm(np.ptp(anchor.lock, axis=0)) / (tol.SLIP * size)) ** 2  # after a long slide, reach has a say
        anchored[at, patch], is_fixed[span, patch] = anchor.is_fixed or stands / doubt, anchor.is_fixed
        frames = take.frames[span]
        tilt = shortened(anchor.tilt * options.align[frames, None], options.slope_limit[frames])
        wanted = quaternions.multiply(quaternions.from_vector(tilt), quaternions.from_vector(anchor.yaw * UP))
        if not anchor.tilt.any() and detector.fitted:
            tilts[span, patch] = quaternions.to_vector(wanted)
        else:
            tilts[span, patch] = quaternions.to_vector(quaternions.multiply(wanted, quaternions.inverse(turn[span])))
    for foot in range(feet):
        if (rests := touches[:, foot] > 0).any():
            both: Floats = np.column_stack([offsets[:, foot], locks[:, foot], tilts[:, foot], down[:, foot]])
            both = smoothest(both, tol.SWING / step, settle=tol.BRIEF / 4 / step, pinned=rests)
            offsets[:, foot], locks[:, foot], tilts[:, foot] = np.split(both[:, :-1], 3, axis=1)
            # A stance that is above the floor is pulled down, and the swings around it are not.
            kept = np.maximum(-both[:, -1], 0.0) * smoothstep(frames_from(rests), 0.0, tol.SWING / step)
            offsets[:, foot, 2] += kept
            # On a clip that was made for this ground they keep all their height, or each round would flatten a hop.
            down[:, foot] = (both[:, -1] + kept) * (not detector.fitted)
            clearance[~rests, foot] = np.maximum(lift[:, foot] + down[:, foot], 0.0)[~rests]
            path = guessed[:, foot] + offsets[:, foot] + locks[:, foot] - (0.0 if belt is None else belt)
            give[:, foot] -= _stepping(detector, path, foot, touches > 0, holds > 0, clearance[:, foot])
    arcs = np.zeros((count, feet))
    for foot in np.flatnonzero(is_fixed.any(0)).tolist():
        moved = travel.shift(offsets[:, foot]) @ (guess if carried is None else guess @ carried)
        arcs[:, foot] = _arcs(survey, terrain, foot, moved, touches[:, foot] > 0, is_fixed[:, foot])
    if feet and detector.grounded:
        lacks = _over_ground(detector, terrain, guessed + offsets, clearance[:, :feet]) * is_over
        locks[..., 2] = np.maximum(lacks, arcs) * (touches[:, :feet] == 0)
    # Steps that were placed keep their arcs. The others only start from them.
    arcs *= np.isin(range(feet), [each.patch for each in contacts if each.is_placed])
    locks[..., 2] = np.maximum(locks[..., 2] - arcs, 0.0)
    if options.pinned:
        frames = np.arange(count, dtype=float)
        away = np.minimum(frames - take.own.start, take.own.stop - 1 - frames)
        touches *= smoothstep(away, 0.0, tol.SWING / step)[:, None] ** 4
    steps: Floats = np.zeros((count, 3)) if belt is None else np.diff(belt, axis=0, append=belt[-1:])
    skims[detector.through] = 0.0
    holds[:, feet:] *= weights.RETARGETED if detector.overrides.is_retargeted else 1.0
    per_patch = touches, skims, holds, clearance, give, supports, lacking
    per_foot = offsets, arcs, locks, anchored, quaternions.from_vector(tilts)
    return Plan(
        placed,
        carried,
        guess,
        steadied,
        prone,
        steps,
        *per_patch,
        *per_foot,
        detector.hips_lead,
        detector.shakes,
    )


def _stepping(detector: Detector, path: Floats, foot: int, rests: Bools, holds: Bools, lifts: Floats) -> Floats:
    """The least height of a foot between its stances. One that goes on without lifting would drag, so it steps.

    Feet that all move at once for longer slide, and those of a body that lies may drag.
    """
    survey, leg, feet = detector.survey, detector.survey.body.anatomy.leg, len(detector.survey.body.soles)
    travel, heights = norm(np.diff(path[:, :2], axis=0, append=path[-1:, :2])), np.zeros(len(path))
    speeds = detector.on_frames(np.append(detector.reading.relative_speeds[:, foot], 0.0))
    away = frames_from(rests[:, foot]) * survey.step
    for run in runs(~rests[:, foot]):
        seconds = (run.stop - run.start) * survey.step
        is_step = holds[run, :feet].mean(0).max() > 0.25 or lifts[run].max() > tol.LOW_FOOT * leg
        is_cut = run.start == 0 or run.stop == len(path)  # so the other foot's stance may be too short to be found
        if (is_step or seconds < (tol.SWING if is_cut else tol.BRIEF * 1.5)) and median(speeds[run]) > 1:  # or a hop
            gone = np.cumsum(np.append(travel[run.start - 1] if run.start else np.inf, travel[run]))[:-1]
            left = np.cumsum(travel[run][::-1])[::-1] + (np.inf if run.stop == len(path) else 0.0)
            heights[run] = np.minimum(gone, left) / 2
            # However fast it goes, it takes a moment to rise and to come down.
            heights[run] = np.minimum(heights[run], away[run] * tol.STEP_RISE * leg)
        heights[run] = np.maximum(heights[run], lifts[run])
    heights = np.minimum(heights, tol.STEP_HEIGHT * survey.body.size)
    is_meant = False if detector.overrides.slides is None else detector.overrides.slides[survey.take.frames]
    return np.asarray(heights * ~(rests[:, feet:].any(1) | is_meant))


def _over_ground(detector: Detector, terrain: Terrain, middles: Floats, clearance: Floats) -> Floats:
    """What feet whose `middles` are `(frames, feet, 3)` have to rise to keep their `clearance` over the ground."""
    body, seen = detector.body, detector.survey.view.level
    lows = middles[..., 2] - detector.on_frames((seen.middle - seen.low)[:, : len(body.soles)]) * body.size
    ground = terrain.below(middles, np.arange(len(lows))[:, None], lows + tol.STEP_UP * body.anatomy.leg)[0]
    return np.asarray(np.fmax(ground + clearance - lows, 0.0))


def _arcs(survey: Survey, terrain: Terrain, foot: int, moved: Floats, rests: Bools, is_fixed: Bools) -> Floats:
    """What a foot rises so that its swings pass over edges and obstacles with a little to spare.

    There are such only beside the stances whose place `is_fixed`.
    """
    needed, leg = np.zeros(len(rests)), survey.body.anatomy.leg
    swings = [run for run in runs(~rests) if is_fixed[max(run.start - 1, 0) : run.stop + 1].any()]
    at = np.concatenate([np.zeros(0, int), *(np.arange(run.start, run.stop) for run in swings)])
    for frames in np.array_split(at, len(at) // takes.PART + 1) if len(at) else ():
        sole = transform(moved[frames, None], survey.points(frames)[:, foot])
        outward = sole - sole.mean(1)[:, None]
        inner = (sole - share * outward for share in (0.0, 0.3, 0.6, 0.9))  # a beam may lie between heel and toes
        sole = np.concatenate([*inner, sole + unit(outward * LEVEL) * tol.BERTH * leg], axis=1)
        ground = terrain.below(sole, frames[:, None], sole[..., 2] + tol.STEP_UP * leg)[0]
        needed[frames] = np.fmax.reduce(ground - sole[..., 2], axis=1) + tol.SMOOTH * leg
    soonest = tol.CLIMB * leg * (frames_from(rests) * survey.step) ** 2
    follow = tol.BRIEF / 2 / survey.step
    return smoothest(np.zeros(len(rests)), follow, settle=follow, pinned=rests, lower=np.minimum(needed, soonest))


def _steadied(placed: list[Anchor], count: int, feet: int, step: float) -> Floats:
    """`(frames, 3)`: what takes back a drift over long stances, which is too slow for a frame's slip to show."""
    locks, held = np.zeros((count, 3)), np.zeros((count, 1))
    for anchor in placed:
        if anchor.contact.patch in range(feet):
            locks[anchor.contact.span] += anchor.lock - anchor.lock.mean(0)
            held[anchor.contact.span] += 1
    return smoothest(locks / np.maximum(held, 1), tol.DRIFT_WINDOW / step)


def _firmness(span: slice, eases: tuple[bool, bool], lag: int) -> Floats:
    """Less in the sample in which a part lands and in that in which it leaves, unless that is all there is."""
    frames = np.arange(span.start, span.stop)
    since = np.where(eases[0], frames - span.start, np.inf)
    until = np.where(eases[1], span.stop - 1 - frames, np.inf)
    firm = tol.LANDING ** (1 - np.minimum(np.minimum(since, until) / lag, 1.0))
    return np.asarray(firm / np.sort(firm)[-min(2, len(firm))]).clip(max=1.0)


def _guess(detector: Detector, placed: list[Anchor], centres: Floats, terrain: Terrain, body_tilt: Floats) -> Floats:
    """The body's rigid motion onto a plane through its supports."""
    survey = detector.survey
    body, step, size, sampled = survey.body, survey.step, survey.body.size, survey.sampled
    count, feet = len(survey.take), len(body.soles)
    # How far the ground lies above the clip's floor: under each contact, and between those as they lead on.
    rises = np.full((count, len(body.patches) + 1), np.nan)
    for anchor in placed:
        span, patch = anchor.contact.span, anchor.contact.patch
        ground = anchor.heights(centres[span, patch] + anchor.shift)
        rises[span, patch] = ground - anchor.level + detector.too_high[anchor.contact.flattest]
    known = np.isfinite(rises)
    usual = bridged(np.nan_to_num(rises).sum(1) / np.maximum(known.sum(1), 1), known.any(1))
    for foot in range(feet):
        if known[:, foot].any():
            swings = windows(known[:, foot].astype(float), round(tol.SWING / step)).max(1)
            first, last = np.flatnonzero(known[:, foot])[[0, -1]]
            swings[:first] = swings[last + 1 :] = 0  # the clip cuts these off, so their other end is not known
            rises[:, foot] = np.where(swings > 0, bridged(rises[:, foot], known[:, foot]), usual)
        else:
            rises[:, foot] = usual
    rise = rises[:, :feet].mean(1) if feet else usual

    share = np.maximum(detector.prone, feet != 2) * body_tilt * (not detector.fitted)
    if not share.any():
        return travel.shift((smoothest(rise, tol.SETTLE / step) - detector.too_high)[:, None] * UP)

    spots, floor = centres[sampled], detector.floor * size + usual[sampled, None]
    under = (
        terrain.below(spots, sampled[:, None], floor + body.anatomy.headroom + 0 * spots[..., 0])[0]
        - detector.floor * size
    )
    is_near = (
        np.abs(under - usual[sampled, None])
        < tol.STEEPEST * norm((spots - spots.mean(1)[:, None]) * LEVEL) + tol.SNAP * size
    )
    under = np.where(
        known[sampled, :-1] | (body.is_foot & (feet > 2)), rises[sampled, :-1], np.where(is_near, under, np.nan)
    )
    shares = np.isfinite(under) / (1 + (np.maximum(detector.lift, 0.0) / (2 * tol.PRONE)) ** 4) + 1e-9
    under, shares = np.where(np.isfinite(under), under, usual[sampled, None]), shares / shares.sum(1, keepdims=True)
    middle, height = np.einsum("gp,gpi->gi", shares, spots[..., :2]), (shares * under).sum(1)
    apart = spots[..., :2] - middle[:, None]
    spread = np.einsum("gp,gpi,gpj->gij", shares, apart, apart) + np.eye(2) * (tol.NARROW * size) ** 2
    (a, b), (_, d) = spread.transpose(1, 2, 0)
    x, y = np.einsum("gp,gpi->ig", shares * (under - height[:, None]), apart)
    slope = shortened(np.column_stack([d * x - b * y, a * y - b * x]) / (a * d - b * b)[:, None], tol.STEEPEST)
    fitted = smoothest(detector.on_frames(np.column_stack([middle, height, slope])), tol.BRIEF / step)
    normal = unit(np.column_stack([-fitted[:, 3:], np.ones(count)]))
    tilt = quaternions.to_vector(quaternions.between(UP, normal)) * share[:, None]
    rise = smoothest(rise, tol.SETTLE / step) * (1 - share) + fitted[:, 2] * share
    pivot = np.column_stack([fitted[:, :2], detector.floor * size + detector.too_high])
    return travel.rigid(quaternions.from_vector(tilt), pivot, (rise - detector.too_high)[:, None] * UP)
