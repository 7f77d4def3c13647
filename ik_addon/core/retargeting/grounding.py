"""What rests on the floor in the source rests on it in the result."""

from dataclasses import replace

import numpy as np

from ..arrays import UP, Floats, bridged
from ..body.figure import Figure
from ..contacts import tolerances as tol
from ..contacts.contact import Borrowed, ContactOverrides
from ..contacts.plan import Options
from ..contacts.planting import ClipAnalysis, Setting, mended
from ..contacts.rests import contacts_of
from ..inspection import FLOAT, SLIDE
from ..pose import Pose
from ..solvers.smooth import smoothest
from .builds import Build
from .transfer import Transfer, place

TRIES = 3
HOVER = 0.08  # sizes: a part that rests higher is on something that the scene lacks
HAND_REACH = 0.4  # sizes: the hand of a wrist that is this far above the ankles is clear of the floor


def grounded(posed: Pose, source: Pose, transfer: Transfer, step: float) -> ClipAnalysis:
    """The pose on a level floor under its rig."""
    own = transfer.own
    first = _study(posed, own, step)
    borrowed = _borrowed(first, _study(source, transfer.other, step), transfer)
    _lower(posed, first, borrowed, own, step)
    setting, options = replace(first.setting, overrides=ContactOverrides(is_retargeted=True)), Options.usual(len(posed))
    tried = list[ClipAnalysis]()
    for _ in range(TRIES):
        held = replace(setting, overrides=replace(setting.overrides, borrowed=borrowed))
        study = ClipAnalysis(posed, held, first.body)
        # A body of other proportions also rests on parts that the source does not, which shows only once it is down.
        tried.append(
            mended(ClipAnalysis(study.solved(study.plans(options), options).pose, setting, first.body), options)
        )
        if not (more := _completed(borrowed, tried[-1])):
            break
        borrowed = borrowed | more
    return min(tried, key=ClipAnalysis.excess)


def _completed(borrowed: dict[str, Borrowed], result: ClipAnalysis) -> dict[str, Borrowed]:
    """The contacts that have to last longer, since their parts are seen to slide or hover where the source has none.

    An actor's shuffle is a step to the detector, and a skid once a thicker sole drags through it.
    """
    found = dict[str, Borrowed]()
    for fault in (each for each in result.mendable.faults if each.part in borrowed):
        supports, holds, placed = found.get(fault.part, borrowed[fault.part])
        supports, holds = supports.copy(), holds.copy()
        known, lacking = supports[fault.frames], np.isnan(supports[fault.frames])
        skids = fault.kind == SLIDE and not lacking.all()
        if lacking.any() and (skids or (fault.kind == FLOAT and fault.length < HOVER * result.body.size)):
            known[:] = 0.0 if lacking.all() else bridged(np.nan_to_num(known), ~lacking)
            holds[fault.frames] |= skids
            found[fault.part] = Borrowed(supports, holds, placed)
    return found


def floor_figures(study: ClipAnalysis, final: Pose, figure: Figure) -> dict[str, float]:
    """Those of the `final` pose, whose limbs may have turned since. Arms that are far from the floor change none."""
    legs = [bone for twins in figure.legs for leg in twins for bone in leg.joints]
    hands = final.heads([arm.end for arm in figure.arms or ()] or legs)[..., 2].min(1)
    is_low = (hands - final.heads(figure.of_legs(-1))[..., 2].min(1)).min() < HAND_REACH * figure.anatomy.size
    if is_low or not np.array_equal(final.rotation[:, legs], study.pose.rotation[:, legs]):
        study = study.of(final)
    return {f"{name} on a level floor": each for name, each in study.inspection.figures.items()}


def _study(pose: Pose, build: Build, step: float) -> ClipAnalysis:
    parts = None if build.body.is_control_rig else ""
    return ClipAnalysis(pose, Setting(build.body.anatomy, build.skin, None, step, ContactOverrides(), parts, None))


def _borrowed(own: ClipAnalysis, other: ClipAnalysis, transfer: Transfer) -> dict[str, Borrowed]:
    """The source's contacts of feet, knees and hands, by the names of the patches that take them over."""
    found, count = {}, len(own.pose)
    contacts = [(detector, contacts_of(detector)) for detector in other.detectors]
    for name, limb, driver in transfer.limbs:
        is_leg = "leg" in name
        for joint in () if "wing" in name else (-1, 1) if is_leg and len(limb.joints) == len(driver.joints) else (-1,):
            ours, theirs = (
                _patch(study, each.joints[joint], each.joints[1]) for study, each in ((own, limb), (other, driver))
            )
            if ours is None or theirs is None:
                continue
            is_foot = bool(own.body.is_foot[ours])
            supports, holds = np.full(count, np.nan), np.zeros(count, bool)
            for detector, listed in contacts:
                take, lift = detector.survey.take, detector.on_frames(detector.lift[:, theirs])
                for contact in (each for each in listed if each.patch == theirs):
                    frames = contact.frames[(contact.frames >= take.own.start) & (contact.frames < take.own.stop)]
                    # A bare hand or knee counts from further up, where it may as well lie on the body.
                    if is_foot or np.median(lift[contact.span]) < 1.5 * tol.LOW_PART:
                        supports[take.frames[frames]] = contact.support * transfer.ratio
                        holds[take.frames[frames]] = contact.holds
            if is_foot or np.isfinite(supports).any():
                found[own.body.patches[ours].name] = Borrowed(supports, holds, np.zeros(count, bool))
    return found


def _patch(study: ClipAnalysis, bone: int, top: int) -> int | None:
    """The patch that has a bone's flesh, no further up than `top`. A small hand is part of the forearm."""
    numbers = {patch.bone: number for number, patch in enumerate(study.body.patches)}
    return next((numbers[each] for each in study.pose.skeleton.chain(top, bone)[::-1] if each in numbers), None)


def _lower(posed: Pose, study: ClipAnalysis, borrowed: dict[str, Borrowed], own: Build, step: float) -> None:
    """Move the body up or down until the lowest of the parts that rest is on its support. Flights keep their arcs."""
    for detector in study.detectors:
        take, body = detector.survey.take, study.body
        lows: Floats = detector.on_frames(detector.survey.view.level.low) * body.size
        floor = posed.to_world[take.frames, 2, 3] if body.anatomy.stands_on_origin else detector.floor_height
        supports = np.full(lows.shape, np.nan)
        for number, patch in enumerate(body.patches):
            if patch.name in borrowed:
                supports[:, number] = borrowed[patch.name].supports[take.frames]
        gaps = np.fmin.reduce(lows - supports, axis=1) - floor
        rise = bridged(-np.nan_to_num(gaps), np.isfinite(gaps)) if np.isfinite(gaps).any() else np.zeros(len(gaps))
        # A large head or belly is lifted most of the way, and the solve bends it out of the floor from there.
        least = floor - lows.min(1) - tol.NEAR * body.size
        rise = smoothest(np.maximum(rise, least), tol.EASE / step)[take.own]
        for carrier in own.body.anatomy.carriers:
            place(posed[take.span], carrier, rise[:, None] * UP)
