"""What a plan asks of some frames of a take, as lists of terms."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, Bools, Floats, Ints, inverted, norm, smoothstep, transform, windows
from ..body.ankles import ankles_of, reach_feet
from ..body.parts import Body
from ..motion.mechanism import SHIFT, TURN, UPRIGHT, Mechanism
from ..motion.posture import Goal, JointRange, KeepShape, LowerBound, NearInput, Periodic, SmoothPaths
from ..motion.residuals import Term
from ..motion.touch import NoPenetration, NoSlip, Patches, Touch
from ..pose import Pose
from ..solvers.denoise import denoised, without_flicks
from . import rigging, weights
from . import tolerances as tol
from .flat_soles import FlatSoles
from .plan import Options, Plan
from .probing import Probe
from .survey import Survey
from .terrain import Terrain

ALIKE = 0.03  # sizes or radians: a loop closes if the ground at its two ends differs by less


class Objective(NamedTuple):
    mechanism: Mechanism
    guess: list[Term]  # the feet go to the plan, with no look at the ground
    terms: list[Term]
    start: Floats  # (frames, unknowns)
    free: Bools


def objective(survey: Survey, patches: Ints, plan: Plan, options: Options, frames: Ints) -> Objective:
    """For these `patches` of the survey's body."""
    take, body = survey.take, survey.body.only(patches)
    mechanism = rigging.mechanism_of(guide(survey, plan, frames), body, take.clip, survey.step)
    marks, feet, size = rigging.markers(mechanism, body), len(body.soles), body.size
    prone, planted, offsets = plan.prone[frames], plan.touches[frames, :feet], marks.follows @ plan.offsets[frames]
    smooth, turns = _smooth_paths(survey, mechanism, body, marks, plan, frames)
    pose: list[Term] = [_near_input(mechanism, body, plan, prone), smooth]
    if marks.shape.any():
        sigmas = (weights.POSE + prone * (weights.LYING_POSE - weights.POSE)) * size
        pose.append(KeepShape(marks.markers, offsets, marks.shape / sigmas[:, None]))
    if any(sole.length for sole in body.soles):
        standing, holds = (each * (1 - prone[:, None]) for each in (planted, plan.holds[frames, :feet]))
        pose.append(FlatSoles.of(mechanism, body.soles, turns, standing, holds, options.heel_lift[take.frames[frames]]))
    if (drops := options.max_drop[take.frames[frames]]).any():
        pose.append(LowerBound(2, np.where(drops > 0, -drops, -np.inf), weights.CAP * size))
    for number, node in enumerate(mechanism.nodes[1:], 1):
        if np.isfinite(take.clip.skeleton.bones[node.bone].joint.ranges).any():
            pose.append(JointRange(number, weights.STOP))

    aims = np.maximum(planted, tol.LANDING)[..., None] / (weights.AIM * body.anatomy.leg) * np.ones(3)
    lifted = smoothstep(plan.locks[frames, :, 2], 0.0, tol.SMOOTH * size)  # out of the ground, as firmly as a stance
    aims[..., 2] = np.maximum(aims[..., 2], lifted / (weights.AIM * body.anatomy.leg))
    guess = [*pose, Goal(marks.markers, offsets[:, :feet] + plan.locks[frames], aims)] if feet else []
    terms = [*pose, *_contacts(survey, mechanism, body, patches, plan, frames)]
    if plan.anchored[frames].any():
        terms.append(
            Goal(
                marks.markers,
                offsets[:, :feet] + plan.locks[frames],
                plan.anchored[frames, :, None] * LEVEL / (weights.ANCHOR * size),
            )
        )
    pinned = np.isin(frames, [take.own.start, take.own.stop - 1]) & options.pinned
    if options.only is not None:  # elsewhere, the clip stays if the guess finds it on its ground
        shifts = norm(transform(plan.guess[frames], mechanism.heads[:, 0]) - mechanism.heads[:, 0])
        pinned |= ~options.only[take.frames[frames]] & (shifts.max() < ALIKE * size) & (plan.travel is None)
    return Objective(mechanism, guess, terms, _start(mechanism, plan.guess[frames], pinned), ~pinned)


def guide(survey: Survey, plan: Plan, frames: Ints) -> Pose:
    """The clip with the first guess."""
    pose, carriers = survey.take.pose(frames).copy(), survey.body.anatomy.carriers
    if plan.travel is not None:
        for root in {pose.skeleton.lineage(bone)[0] for bone in carriers}:
            pose.carry(root, plan.travel[frames])
    for bone in carriers:
        pose.carry(bone, plan.guess[frames])
    if plan.arcs[frames].any():
        ankles = ankles_of(pose, survey.body.anatomy)
        ankles[..., 2, 3] += plan.arcs[frames]
        reach_feet(pose, survey.body.anatomy, ankles)
    return pose


def _near_input(mechanism: Mechanism, body: Body, plan: Plan, prone: Floats) -> NearInput:
    sigmas = np.zeros((len(mechanism), len(mechanism.owners)))
    upright = weights.LEAN if len(body.soles) == 2 else weights.DRAPE / 2
    sigmas[:, SHIFT] = (weights.KEYED_PLACE if plan.hips_lead else weights.PLACE) * body.size
    sigmas[:, TURN] = (upright + prone * (weights.DRAPE - upright))[:, None]
    sigmas[:, TURN.stop :] = rigging.turn_sigmas(mechanism, body)
    return NearInput(sigmas, np.where(np.arange(sigmas.shape[1]) < 3, np.inf, weights.TURN_KINK))


def _contacts(survey: Survey, mechanism: Mechanism, body: Body, patches: Ints, plan: Plan, frames: Ints) -> list[Term]:
    def own(values: Floats) -> Floats:
        return values[frames][:, patches]

    def by_kind(foot: float, other: float) -> Floats:
        return np.where(body.is_foot, foot, other)

    terrain = Terrain(survey.on.ground, survey.on.scene_frames[frames], survey.on.size)
    probe = Probe(terrain, body, own(plan.supports), plan.lacking[frames][:, patches], np.maximum(-own(plan.give), 0.0))
    skin = Patches.of(
        mechanism, np.array(body.bones), body.table, terrain.solid(body.size, body.anatomy.headroom), probe.locate
    )
    slides_off = body.is_foot & (len(body.soles) == 2)
    touches, is_bare = own(plan.touches), [bool(each.sole and not each.sole.is_skin) for each in body.patches]
    return [
        NoPenetration(skin, own(plan.give), weights.SINK * body.sizes, slides_off, tol.NEAR * body.size / 2),
        Touch(
            skin,
            firmness=np.maximum(touches, own(plan.skims)),
            clearance=own(plan.clearance),
            pulls=plan.pulls[frames][:, patches],
            rests=touches > 0,
            sigmas=by_kind(weights.TOUCH_FOOT, weights.TOUCH_PART) * body.sizes,
            outlier=weights.OUTLIER,
            slides_off=slides_off,
            reach=body.size,
        ),
        NoSlip(
            skin,
            holds=own(plan.holds),
            belt=plan.belt[frames],
            sigmas=by_kind(weights.HOLD_FOOT, weights.HOLD_PART) * body.sizes,
            outliers=by_kind(weights.SKID, weights.OUTLIER),
            # A skin bears more surely than the clip was read. A sole that is guessed may be tilted, so more of it may.
            bearing=tol.BEARING * body.sizes * np.where(is_bare, 2.0, 1 / 1.5),
            joined=body.joined,
            spot=tol.SPOT * body.size,
        ),
    ]


def _start(mechanism: Mechanism, guess: Floats, pinned: Bools) -> Floats:
    """`pinned` frames take the `guess` back."""
    values = np.zeros((len(pinned), len(mechanism.owners)))
    if pinned.any():
        back, pelvis = inverted(guess[pinned]), mechanism.heads[pinned, 0]
        values[pinned, SHIFT] = transform(back, pelvis) - pelvis
        values[pinned, TURN] = mechanism.values_for(0, quaternions.from_matrix(back), pinned)
    return values


def seam(survey: Survey, plan: Plan, unknowns: int) -> Periodic | None:
    """Between a loop's first frame and that of its next cycle, among the take's; None unless the ground is alike."""
    take, size = survey.take, survey.body.size
    if take.laps is None:
        return None
    ends = np.array([take.own.start, take.own.stop - take.repeats])
    planned = plan.offsets[ends] / size, plan.tilts[ends], plan.guess[ends, :3, :3]
    if max(np.ptp(each, axis=0).max(initial=0.0) for each in planned) > ALIKE:
        return None
    # The pelvis makes up for what the first guess opens, unless that is a climb.
    apart, heads = np.zeros(unknowns), guide(survey, plan, ends).heads(survey.body.anatomy.carriers[:1])[:, 0]
    shifts = heads - transform(inverted(plan.guess[ends]), heads)
    shifts = shifts if np.ptp(shifts[:, 2]) < ALIKE * size else plan.steadied[ends]
    turns = quaternions.to_vector(quaternions.from_matrix(plan.guess[ends])) @ UPRIGHT.T
    apart[SHIFT], apart[TURN] = shifts[1] - shifts[0], turns[1] - turns[0]
    sigmas = weights.SEAM * np.where(np.arange(unknowns) < 3, size, 1.0)
    if np.ptp(take.laps[:, 0, 0]) > ALIKE**2:  # the cycle turns, and the pelvis's unknowns are in the world's axes
        sigmas[[0, 1, 3, 5]] = np.inf
    return Periodic(int(ends[0]), int(ends[1]), apart, sigmas)


def _smooth_paths(
    survey: Survey, mechanism: Mechanism, body: Body, marks: rigging.Weighted, plan: Plan, frames: Ints
) -> tuple[SmoothPaths, Floats]:
    """What is still stays so, even if the guess moves it. Also returns each foot's wanted turn, without its shake."""
    places, steadied = marks.markers.places, plan.steadied[frames, None]
    unguessed = transform(inverted(plan.guess[frames])[:, None], places)
    speeds = norm(np.diff(unguessed, axis=0)) / (survey.step * body.size)
    if len(speeds):  # the stillness has to last, and counts to its very ends
        speeds = windows(speeds, survey.lag // 2).mean(-1)
        speeds = windows(windows(speeds, 2 * survey.lag).max(-1), 2 * survey.lag).min(-1)
    still = 1 - smoothstep(speeds, 2 * tol.STILL, 4 * tol.STILL)
    unwanted = np.diff(places - unguessed - steadied, axis=0)
    turns, noise = plan.tilts[frames], np.zeros(places.shape)
    # A resting foot loses a capture's shake, or else its flicks, which it would give way to by twisting.
    calmed = partial(denoised if plan.shakes else without_flicks, frames=tol.CALM / survey.step)
    for foot, sole in enumerate(body.soles):
        own = np.isin(marks.markers.nodes, mechanism.node_of[[sole.leg.ankle, *sole.leg.toes]])
        rests = np.sign(plan.touches[frames, foot, None])
        noise[:, own] = (places[:, own] - calmed(places[:, own])) * rests[..., None]
        calming = _calming(mechanism.world[:, [body.patches[foot].bone]], calmed) * rests
        turns[:, foot] = quaternions.multiply(turns[:, foot], quaternions.from_vector(calming))
        # On a foot that is held, even its own creep counts.
        creep = np.diff((unguessed - noise)[:, own] + steadied, axis=0) - plan.belt[frames[:-1], None]
        unwanted[:, own] += creep * LEVEL * (plan.creeps * plan.holds[frames[:-1], foot, None, None])
    unwanted *= still[..., None] * (not survey.on.ground.moves)
    # A foot that follows the lie of the ground adds no speed.
    unwanted[..., 2] -= np.diff(plan.offsets[frames, :, 2], axis=0) @ marks.follows.T * (1 - still)
    travel, kink, rest = (each * body.size for each in (weights.TRAVEL, weights.KINK, weights.REST))
    still, unwanted = np.pad(still, ((0, 1), (0, 0))), np.pad(unwanted, ((0, 1), (0, 0), (0, 0)))
    return SmoothPaths(marks.markers, marks.path, noise, still, unwanted, travel, kink, rest), turns


def _calming(matrices: Floats, calmed: Callable[[Floats], Floats]) -> Floats:
    """Rotation vectors that take the shake out of a bone's `matrices` `(frames, 1, 4, 4)`."""
    turns = quaternions.continuous(quaternions.from_matrix(matrices))
    calm = quaternions.normalized(calmed(turns))
    return quaternions.to_vector(quaternions.multiply(calm, quaternions.inverse(turns))[:, 0])
