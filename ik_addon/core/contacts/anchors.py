"""The surface that each contact rests on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import progress
from ..arrays import LEVEL, UP, Floats, Ints, frames_from, inverted, transform, travelled
from . import takes, travel
from . import tolerances as tol
from .contact import Anchor, Contact, Mark
from .detect import Detector
from .stances import on_footholds
from .storeys import Walker
from .terrain import Terrain


def anchors(
    detector: Detector,
    contacts: list[Contact],
    terrain: Terrain,
    carried: Floats | None,
    belt: Floats | None,
    marks: Sequence[Mark],
) -> tuple[list[Anchor], Floats | None]:
    """The anchors, and the motion `carried` with that of the platforms that the body stands on."""
    survey = detector.survey
    body, contacts = survey.body, _with_passes(detector, contacts)
    flattest, starts = (np.array(each) for each in zip(*((c.flattest, c.span.start) for c in contacts), strict=True))
    if terrain.ground.moves and not detector.rides:
        pelvis = detector.on_frames(survey.view.body)
        pelvis = pelvis if carried is None else transform(carried, pelvis)
        walker = Walker(terrain, body.anatomy.headroom)
        ride = travel.ride(
            _points(detector, contacts, starts, carried), starts.tolist(), walker, terrain, pelvis, survey.step
        )
        carried = carried if ride is None else ride if carried is None else ride @ carried

    points, lifts = _points(detector, contacts, flattest, carried), detector.lift[flattest // survey.lag] * body.size
    standing = range(0 if detector.hips_lead else len(body.soles))
    # Each patch as it would be on its support, in a clip whose floor does not wobble.
    levels = [
        float(own[:, 2].min() - (0.0 if c.patch in standing else lift[c.patch] - c.support))
        for c, own, lift in zip(contacts, points, lifts, strict=True)
    ]
    lowered = [
        own + (level - own[:, 2].min() - detector.too_high[frame]) * UP
        for own, level, frame in zip(points, levels, flattest, strict=True)
    ]
    first = next((number for number, each in enumerate(contacts) if not each.support), None)
    scout = Walker(terrain, body.anatomy.headroom)
    if first is not None and first > 0:
        scout.step(lowered[first], int(flattest[first]))
    walker, found = Walker(terrain, body.anatomy.headroom, scout.offset), []
    raised = [max(each.support, 0.0) for each in contacts]
    if first is None:  # a body that is never on its floor keeps its height above that
        walker.offset = _floor_rise(detector, terrain, lowered[0], int(flattest[0]))
        raised = [max(each, tol.STOREY * body.size) for each in raised]
    for contact, own, level, flat, surface in zip(
        contacts, points, levels, lowered, walker.steps(lowered, flattest.tolist(), raised), strict=True
    ):
        height = flat[:, 2].min() + walker.offset if surface is None else surface.height
        is_real = surface is not None
        if detector.fitted:  # it is over its support, which may be a rung with no room to stand on
            gap = detector.reading.seen.low[contact.flattest // survey.lag, contact.patch] * body.size
            height, is_real = own[:, 2].min() - gap + contact.support, not contact.support
            surface = surface if surface and abs(surface.height - height) < tol.SNAP * body.size else None
        motion = None if surface is None else terrain.motion(surface.part)
        onward = None if motion is None else motion[contact.span] @ inverted(motion[contact.flattest])
        point, none = own.mean(0) * LEVEL + height * UP, np.zeros(3)
        anchor = Anchor(contact, level, point, np.zeros(2), is_real, onward, none, none, none)
        if contact.patch in range(len(body.soles)):
            anchor = replace(anchor, lock=_lock(detector, contact, belt))
        found.append((anchor, surface))
    progress.report(0.1)
    return on_footholds(detector, terrain, found, points, carried, belt is None, marks), carried


def _with_passes(detector: Detector, contacts: list[Contact]) -> list[Contact]:
    """Where nothing rests for longer than a jump lasts, a body that stays low still follows the ground."""
    survey, rests = detector.survey, np.zeros(len(detector.survey.take), bool)
    for each in contacts:
        rests[each.span] = True
    frames = survey.sampled[:: round(tol.SWING / tol.SAMPLE)]
    if contacts:
        is_low = detector.lift.min(1)[frames // survey.lag] < tol.SNAP
        frames = frames[is_low & (frames_from(rests)[frames] * survey.step > tol.FLIGHT / 2)]
    passes = [Contact(-1, slice(frame, frame + 1), frame, 0.0, False) for frame in frames.tolist()]
    return sorted([*contacts, *passes], key=lambda contact: contact.span.start)


def _floor_rise(detector: Detector, terrain: Terrain, points: Floats, frame: int) -> float:
    walker, floor = Walker(terrain, detector.survey.body.anatomy.headroom), detector.floor * detector.survey.body.size
    walker.step(points * LEVEL + floor * UP, frame)
    return 0.0 if detector.fitted else walker.offset


def _points(detector: Detector, contacts: list[Contact], frames: Ints, carried: Floats | None) -> list[Floats]:
    """Each contact's points on one frame."""
    survey, found = detector.survey, []
    for start in range(0, len(frames), takes.PART):
        part = frames[start : start + takes.PART]
        for contact, frame, points in zip(contacts[start:], part, survey.points(part), strict=False):
            own = points[contact.patch, survey.body.real[contact.patch]]
            found.append(own if carried is None else transform(carried[frame], own))
    return found


def _lock(detector: Detector, contact: Contact, belt: Floats | None) -> Floats:
    """About what a foot slips before and after its flattest frame, taken back."""
    survey, frames = detector.survey, contact.frames
    if not contact.holds or len(frames) < 2:
        return np.zeros((len(frames), 3))
    moves = detector.reading.seen.moves[:, contact.patch, 0]
    steps = moves[np.minimum(frames[:-1] // survey.lag, len(moves) - 1)] * survey.step * survey.body.size
    path = travelled(steps @ np.eye(2, 3)) - (0.0 if belt is None else belt[frames])
    return np.asarray(path[contact.flattest - contact.span.start] - path)
