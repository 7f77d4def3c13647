"""The surface that each contact rests on, and for a foot the very spot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .. import progress, quaternions
from ..arrays import LEVEL, UP, Floats, Ints, applied, cross, dot, frames_from, inverted, transform, travelled, unit
from ..body.parts import skinned
from . import footholds, takes, travel
from . import tolerances as tol
from .contact import Contact
from .detect import Detector
from .footholds import Foothold, Site, SweptSole
from .storeys import Walker
from .terrain import Storey, Terrain


class Mark(NamedTuple):
    """A stance that the user has placed."""

    foot: int
    frame: int  # an index in the clip, within that stance
    matrices: Floats  # (frames of the clip, 4, 4): the middle of the sole, with the toes along Y


@dataclass(frozen=True, eq=False)
class Anchor:
    contact: Contact  # of patch -1 where a body that does not rest passes over the ground
    level: float  # the height of the clip's own support, on the flattest frame
    point: Floats  # (3,): on the plane that it rests on, on that frame
    slope: Floats  # (2,)
    is_real: bool  # or else the scene has no support there
    onward: Floats | None  # (frames of the contact, 4, 4): how moving ground carries that plane
    shift: Floats  # (3,): from where the clip has it
    lock: Floats  # (frames of the contact, 3): what keeps it still
    tilt: Floats  # (3,): a rotation vector that lays a sole on the plane
    yaw: float = 0.0
    is_fixed: bool = False  # the spot matters

    def heights(self, places: Floats) -> Floats:
        """Of the plane, under one place for each frame of the contact."""
        point, normal = self.point, np.array([*-self.slope, 1.0])
        if self.onward is not None:
            point, normal = transform(self.onward, point), applied(self.onward[:, :3, :3], normal)
        return point[..., 2] - dot((places - point) * LEVEL, normal) / np.maximum(normal[..., 2], 0.1)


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
    return _on_footholds(detector, terrain, found, points, carried, belt is None, marks), carried


def centring(lock: Floats) -> Floats:
    """The shift that spreads a correction over both ends of a stance."""
    return np.asarray(-(lock.max(0) + lock.min(0)) / 2)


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


def _on_footholds(
    detector: Detector,
    terrain: Terrain,
    found: list[tuple[Anchor, Storey | None]],
    points: list[Floats],
    carried: Floats | None,
    may_move: bool,
    marks: Sequence[Mark],
) -> list[Anchor]:
    survey, placed, surfaces = detector.survey, [anchor for anchor, _ in found], dict[int, Storey]()
    body, take, forwards = survey.body, survey.take, np.zeros((len(found), 3))
    if not (feet := [number for number, each in enumerate(placed) if 0 <= each.contact.patch < len(body.soles)]):
        return placed
    at, patches = np.array([(placed[each].contact.flattest, placed[each].contact.patch) for each in feet]).T
    ankles = take.matrices(at, [sole.leg.ankle for sole in body.soles])[np.arange(len(at)), patches]
    ankles = ankles if carried is None else carried[at] @ ankles
    forwards[feet] = unit(applied(ankles[:, :3, :3], np.array([sole.forward for sole in body.soles])[patches]))
    soles = np.zeros((len(found), max(len(sole.points) for sole in body.soles), 3))
    for number in feet:
        (anchor, surface), contact = found[number], placed[number].contact
        sole, is_fixed = points[number][: len(body.soles[contact.patch].points)], detector.hips_lead or contact.is_placed
        anchor = replace(anchor, shift=centring(anchor.lock) * (not (detector.fitted or is_fixed)), is_fixed=is_fixed)
        for mark in marks:
            is_marked = mark.foot == contact.patch and take.frames[contact.span] == mark.frame
            if np.any(is_marked) and take.own.start <= contact.span.start + np.argmax(is_marked) < take.own.stop:
                matrix, forward = mark.matrices[take.frames[contact.flattest]], forwards[number]
                yaw = np.arctan2(cross(forward, matrix[:3, 1])[2], dot(forward * LEVEL, matrix[:3, 1]))
                anchor = replace(anchor, shift=(matrix[:3, 3] - sole.mean(0)) * LEVEL, yaw=float(yaw), is_fixed=True)
                walker = Walker(terrain, body.anatomy.headroom)
                surface = walker.step(sole - sole.mean(0) + matrix[:3, 3], contact.flattest) or surface
        sole, forwards[number] = _as_placed(anchor, (sole + anchor.shift)[None], forwards[number])
        placed[number], soles[number] = anchor, np.resize(sole, soles.shape[1:])
        if surface is not None:
            surfaces[number] = surface
    if not (feet := list(surfaces)):
        return placed

    at, ceilings = np.array([placed[each].contact.flattest for each in feet]), [each.ceiling for each in surfaces.values()]
    paths = _paths(detector, [placed[each].contact for each in feet], carried)
    planes = footholds.on_smooth_ground(terrain, soles[feet], forwards[feet], paths, at, np.array(ceilings))
    places = dict[int, Site | Foothold]()
    for number, plane, ceiling in zip(feet, planes, ceilings, strict=True):
        anchor, contact = placed[number], placed[number].contact
        search = may_move and contact.holds and not (plane or anchor.is_fixed or detector.fitted)
        swept = None if plane else _swept_sole(detector, anchor, forwards[number], carried)
        places[number] = plane or Site(terrain, swept, contact.flattest, ceiling, search)
        placed[number] = replace(anchor, is_fixed=True) if search and anchor.onward is None else anchor
    for onward, site in pairwise(reversed(places.values())):
        if isinstance(site, Site):
            site.look_ahead(onward)

    latest = dict[int, tuple[Contact, Floats]]()
    previous: Floats = np.zeros(3)
    for number, place in places.items():
        anchor, contact, pulls = placed[number], placed[number].contact, [(previous, 1.0)]
        if before := latest.get(contact.patch):
            swing = (contact.span.start - before[0].span.stop + 1) * survey.step
            pulls.append((before[1], (tol.SWING / max(swing, tol.SAMPLE)) ** 4))
        if best := place.best(pulls) if isinstance(place, Site) else place:
            previous, latest[contact.patch] = best.shift, (contact, best.shift)
            normal = unit(np.array([*-best.slope, 1.0]))
            is_kept = not body.soles[contact.patch].length or (
                detector.fitted and _lies_along(_swept_sole(detector, anchor, forwards[number], carried), normal)
            )
            tilt = unit(cross(UP, normal)) * np.arccos(normal[2]) * (not is_kept)
            point = anchor.point if detector.fitted and not anchor.is_fixed else best.point
            placed[number] = replace(anchor, point=point, slope=best.slope, shift=anchor.shift + best.shift, tilt=tilt)
    return placed


def _paths(detector: Detector, stances: list[Contact], carried: Floats | None) -> Floats:
    """`(stances, 4, 3)`: from where each foot stands to where it is just before it lands, and just after it leaves."""
    survey, reach = detector.survey, round(tol.APPROACH / detector.survey.step)
    start, last, patches = np.array([(each.span.start, each.span.stop - 1, each.patch) for each in stances]).T
    frames = np.column_stack([start - reach, last + reach, start, last]).clip(0, len(survey.take) - 1)
    centres = survey.view.centres[frames // survey.lag, patches[:, None]]
    centres = centres if carried is None else transform(carried[frames], centres)
    return centres - centres[:, [2, 3, 2, 3]]


def _as_placed(anchor: Anchor, points: Floats, forward: Floats) -> tuple[Floats, Floats]:
    """A sole's `points` `(frames, points, 3)`, turned as the user has placed it. It is flattest on the last frame."""
    if anchor.yaw:
        turn, middle = quaternions.from_vector(anchor.yaw * UP), points[-1].mean(0) * LEVEL
        points, forward = quaternions.rotate(turn, points - middle) + middle, quaternions.rotate(turn, forward)
    if anchor.contact.is_placed:  # it is meant for the tread under its middle, even if it is longer than that
        points = points + (tol.MIDDLE - 1) * (points - points[-1].mean(0)) * LEVEL
    return points, forward


def _swept_sole(detector: Detector, anchor: Anchor, forward: Floats, carried: Floats | None) -> SweptSole:
    """The stance as it would be when held still on a floor at zero, with a moment of the swings around it."""
    survey, contact = detector.survey, anchor.contact
    sole, span, reach = survey.body.soles[contact.patch], contact.span, round(tol.APPROACH / survey.step)
    stride = max(survey.lag, (span.stop - span.start) // 60)
    frames = np.arange(max(span.start - reach, 0), min(span.stop + reach, len(survey.take)), stride)
    frames = np.append(frames, contact.flattest)
    points = skinned(survey.take.matrices(frames, sole.bones), sole.points)
    points = points if carried is None else transform(carried[frames, None], points)
    within = np.clip(frames, span.start, span.stop - 1)
    points = points + (anchor.lock[within - span.start] + anchor.shift)[:, None]
    lowest = points[..., 2].min(1) - detector.too_high[frames]
    lift = np.where(frames == within, 0.0, np.maximum(lowest - lowest[-1], 0.0))
    points[..., 2] += (lift - points[..., 2].min(1))[:, None]
    points = _as_placed(anchor, points, forward)[0]
    ends = np.eye(len(sole.points))
    swept = (np.concatenate([ends, ends[sole.links].mean(1)]) @ points.T).T
    return SweptSole(points[-1], forward, swept, np.abs(frames - within) * survey.step)


def _lies_along(foot: SweptSole, normal: Floats) -> bool:
    """Whether a foot was made for this slope, and not for a level floor."""
    heights = (foot.swept[foot.leeway == 0] @ up for up in (normal, UP))
    raised = (np.quantile(each.mean(1) - each.min(1), 0.3) for each in heights)
    return bool(next(raised) <= next(raised))
