"""From the contacts of a take to its `Plan`."""

import numpy as np

from .. import quaternions
from ..arrays import (
    LEVEL,
    UP,
    Floats,
    norm,
    shortened,
    smoothstep,
    transform,
)
from . import swings, travel, weights
from . import tolerances as tol
from .anchors import anchors
from .contact import Anchor, Contact, centring
from .detect import Detector
from .guess import first_guess, flights, ground_rises, steadying
from .plan import Options, Plan
from .rests import eases
from .terrain import Terrain


def plan_of(detector: Detector, contacts: list[Contact], terrain: Terrain, options: Options) -> Plan:
    survey, belt, carried = detector.survey, detector.belt, None
    take, body, step, size = survey.take, survey.body, survey.step, survey.body.size
    count, feet = len(take), len(body.soles)
    if belt is not None and options.root_motion:
        carried, belt = travel.shift(belt[take.own.start] - belt), None
    placed, carried = anchors(detector, contacts, terrain, carried, belt, options.marks)

    centres = detector.on_frames(survey.view.centres)
    centres = centres if carried is None else transform(carried[:, None], centres)
    rises = ground_rises(detector, placed, centres, terrain)
    guess = first_guess(detector, rises, centres, terrain, options.body_tilt[take.frames])
    guess[:, :3, 3] += (steadied := steadying(placed, count, feet, step) * (not detector.hips_lead))
    guess[:, 2, 3] += flights(detector, placed, transform(guess[:, None], centres), terrain)
    lift = detector.on_frames(detector.lift) * size
    plan = Plan(
        anchors=placed,
        travel=carried,
        guess=guess,
        steadied=steadied,
        prone=detector.prone,
        belt=np.zeros((count, 3)) if belt is None else np.diff(belt, axis=0, append=belt[-1:]),
        touches=np.zeros(lift.shape, np.float32),
        # What passes low over the floor keeps its height over the ground, as a back does that rolls.
        skims=tol.SKIM * (1 - smoothstep(lift, 0.0, tol.NEAR * size)) * detector.prone[:, None],
        pulls=(detector.prone[:, None] > 0.5).repeat(lift.shape[1], 1),
        holds=np.zeros(lift.shape, np.float32),
        clearance=np.maximum(lift, 0.0, dtype=np.float32),
        give=detector.give,
        supports=np.full(lift.shape, np.nan),
        lacking=np.zeros(lift.shape, bool),
        offsets=np.zeros((count, feet, 3)),
        arcs=np.zeros((count, feet)),
        locks=np.zeros((count, feet, 3)),
        anchored=np.zeros((count, feet)),
        tilts=np.zeros((count, feet, 4)) + quaternions.IDENTITY,
        hips_lead=detector.hips_lead,
        shakes=detector.shakes,
    )
    for anchor in (each for each in placed if each.contact.patch >= 0):
        _rest(plan, detector, anchor, centres[:, anchor.contact.patch], lift[:, anchor.contact.patch])
    # A swinging foot keeps at least its height, but not over what is far below on a set: it may pass between two rungs.
    is_over = ~(detector.fitted & (lift[:, :feet] > tol.NEAR * size)) & detector.grounded
    plan.skims[:, :feet] = np.maximum(plan.skims[:, :feet], tol.SKIM * is_over)
    # Where no rest was found, what comes lowest is what bears the body, as in the quick steps of a gallop or a run-up.
    lowest = np.arange(count), lift.argmin(1)
    bears = (1 - smoothstep(lift[lowest], 0.0, tol.NEAR * size)) * ~plan.touches.any(1) * detector.grounded
    plan.pulls[lowest] |= bears > 0.5
    plan.skims[lowest] = np.maximum(plan.skims[lowest], tol.SKIM * bears)
    plan.skims[detector.through] = 0.0
    guessed = transform(guess[:, None], centres[:, :feet])
    for foot in range(feet):
        stances = [each for each in placed if each.contact.patch == foot]
        paths = centres[:, foot], guessed[:, foot], lift[:, foot]
        tilts, down = _stances(plan, detector, stances, options, *paths)
        if stances:
            sheared = rises[:, foot] - detector.too_high - (guessed[:, foot, 2] - centres[:, foot, 2])
            plan.tilts[:, foot] = quaternions.from_vector(swings.bridge(plan, detector, foot, tilts, down, sheared))
            path = guessed[:, foot] + plan.offsets[:, foot] + plan.locks[:, foot] - (0.0 if belt is None else belt)
            plan.give[:, foot] -= swings.least_heights(plan, detector, foot, path)
        if spans := [each.contact.span for each in stances if each.is_fixed]:
            moved = travel.shift(plan.offsets[:, foot]) @ (guess if carried is None else guess @ carried)
            plan.arcs[:, foot] = swings.arcs(survey, terrain, foot, moved, plan.touches[:, foot] > 0, spans)
    if feet and detector.grounded:
        lacks = swings.over_ground(detector, terrain, guessed + plan.offsets, plan.clearance[:, :feet]) * is_over
        plan.locks[..., 2] = np.maximum(lacks, plan.arcs) * (plan.touches[:, :feet] == 0)
    # Steps that were placed keep their arcs. The others only start from them, on the right side of each riser.
    plan.arcs[:] *= np.isin(range(feet), [each.patch for each in contacts if each.is_placed])
    plan.locks[..., 2] = np.maximum(plan.locks[..., 2] - plan.arcs, 0.0)
    if options.pinned:
        away = np.minimum(np.arange(count) - take.own.start, take.own.stop - 1.0 - np.arange(count))
        plan.touches[:] *= smoothstep(away, 0.0, tol.SWING / step)[:, None] ** 4
    plan.holds[:, feet:] *= weights.RETARGETED if detector.overrides.is_retargeted else 1.0
    return plan


def _rest(plan: Plan, detector: Detector, anchor: Anchor, centres: Floats, lift: Floats) -> None:
    """Enter how firmly a patch rests, and how high."""
    contact, body, span, patch = anchor.contact, detector.body, anchor.contact.span, anchor.contact.patch
    height, low = lift[span] - contact.support, tol.LOW_PART * body.size
    # Where a body is lifted out of the clip's floor, the ends of its limbs that lay on that come down again.
    skeleton, bone = body.anatomy.sample.skeleton, body.patches[patch].bone
    if body.is_foot[patch] or any(arm.elbow in skeleton.lineage(bone) for arm in body.anatomy.arms):
        height = height + np.minimum(detector.wobble[span], 0.0)
    # What hovers just over the floor may be meant to, unless it is a foot that the body stands on.
    hovers = (
        smoothstep(height, low / 2, low)
        * (plan.prone[span] if body.is_foot[patch] else 1.0)
        * (not contact.is_borrowed)
    )
    plan.clearance[span, patch] = np.maximum(height, 0.0) * (1.0 if body.is_guessed[patch] else hovers)
    loose = tol.LANDING ** (np.full(len(height), 0.5) if body.is_guessed[patch] else hovers)
    firm = _firmness(span, eases(detector, contact), detector.survey.lag)
    plan.touches[span, patch] = np.sqrt(firm) * loose
    plan.holds[span.start : span.stop - 1, patch] = contact.holds * np.minimum(firm[1:], firm[:-1]) * loose[1:]
    plan.supports[span, patch] = anchor.heights(centres[span] + anchor.shift)
    plan.lacking[span, patch] = not anchor.is_real


def _stances(
    plan: Plan,
    detector: Detector,
    stances: list[Anchor],
    options: Options,
    centres: Floats,
    guessed: Floats,
    lift: Floats,
) -> tuple[Floats, Floats]:
    """Enter where one foot stands. Returns its tilts, and what lays it on the clip's own floor."""
    tilts, down, too_high = np.zeros(centres.shape), np.zeros(len(centres)), detector.too_high
    yaws, lies_along = np.zeros(len(centres)), np.ones(len(centres), bool)
    for anchor in stances:
        contact, span, foot, at = anchor.contact, anchor.contact.span, anchor.contact.patch, anchor.contact.flattest
        down[span] = plan.clearance[span, foot] - lift[span] + contact.support
        rise = plan.supports[span, foot] - anchor.level + too_high[at] - too_high[span] + down[span]
        rise += (lift[at] - contact.support) * (not detector.hips_lead)
        plan.offsets[span, foot, 2] = centres[span, 2] + rise - guessed[span, 2]
        lock = anchor.lock + anchor.shift - plan.steadied[span]
        if anchor.is_fixed:  # the pose follows it there
            lock += (centres[at] + plan.steadied[at] - guessed[at]) * LEVEL
            plan.offsets[span, foot] -= (to_centre := centring(lock))
            lock += to_centre
        plan.locks[span, foot] = lock
        # Left to the solve, a stance's place would hang on all around it, and on where the iterations happen to stop.
        stands = contact.holds and anchor.onward is None and plan.prone[span].max() < 0.5
        slid = norm(np.ptp(anchor.lock, axis=0)) / (tol.SLIP * detector.body.size)  # the further, the more reach counts
        plan.anchored[at, foot] = anchor.is_fixed or stands / (1 + slid**2)
        tilts[span], yaws[span], lies_along[span] = anchor.tilt, anchor.yaw, detector.fitted and not anchor.tilt.any()

    frames = detector.survey.take.frames
    turns = quaternions.from_vector(shortened(tilts * options.align[frames, None], options.slope_limit[frames]))
    turns = quaternions.multiply(turns, quaternions.about(UP, yaws))
    from_guess = quaternions.multiply(turns, quaternions.inverse(quaternions.from_matrix(plan.guess)))
    return quaternions.to_vector(np.where(lies_along[:, None], turns, from_guess)), down


def _firmness(span: slice, eases: tuple[bool, bool], lag: int) -> Floats:
    """Less in the sample in which a part lands and in that in which it leaves, unless that is all there is."""
    frames = np.arange(span.start, span.stop)
    since = np.where(eases[0], frames - span.start, np.inf)
    until = np.where(eases[1], span.stop - 1 - frames, np.inf)
    firm = tol.LANDING ** (1 - np.minimum(np.minimum(since, until) / lag, 1.0))
    return np.asarray(firm / np.sort(firm)[-min(2, len(firm))]).clip(max=1.0)
