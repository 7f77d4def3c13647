"""Changing how a body stands over its feet, and how far apart those land, without changing its style."""

from collections.abc import Sequence

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Bools, Floats, dot, norm, smoothstep, transform, windows
from ..body.ankles import ankles_of, reach_feet
from ..contacts import tolerances as tol
from ..contacts import travel
from ..contacts.contact import Borrowed, Contact
from ..contacts.detect import Detector
from ..contacts.rests import contacts_of
from ..contacts.terrain import Terrain
from ..pose import Pose
from ..solvers.smooth import smoothest
from .footfalls import Footfall, planned
from .route import Lane, Route, axes, lanes

LEAN_UP, LEAN_DOWN = 0.3, 0.1  # of a slope's angle, by which a body leans forward on it and back
LOWER = 0.85  # of its lift that a foot would lose in a step of no length
DOWNSTAIRS = 0.35  # of its roll that a foot keeps on the way down. Upstairs, people set it flat
AIRBORNE = 0.1, 0.25  # legs that an ankle rises: over toes that are down, and surely in the air
SHORTEST_WALK = 0.5  # legs: a body that gets less far has no route


def fit(detector: Detector, terrain: Terrain, into: Pose, stances: dict[str, Borrowed]) -> tuple[Bools, Floats]:
    """Change the steps of a take to suit the ground, still on the clip's own floor, and note them in `stances`.

    Returns its frames on which a foot has no foothold, and how far along its route the body is on each.
    """
    survey = detector.survey
    take, body, anatomy, count = survey.take, survey.body, survey.body.anatomy, len(survey.take)
    contacts = [each for each in contacts_of(detector) if each.patch < len(body.soles)]
    for contact in contacts:
        own, frames = stances[body.patches[contact.patch].name], take.frames[contact.span]
        own.supports[frames], own.holds[frames] = contact.support, contact.holds
    route, walked = Route.of(detector.on_frames(survey.view.body), anatomy.leg, survey.step)
    lost = np.zeros(count, bool)
    if walked[-1] < SHORTEST_WALK * anatomy.leg or len({each.patch for each in contacts}) < len(body.soles):
        return lost, walked
    falls, sides = _footfalls(detector, contacts, route, walked)
    if (ground := lanes(route, sides, terrain, detector.floor_height, anatomy.headroom)) is None:
        return lost, walked

    # One pair of feet sets the pace. Any others go along, and planting finds them a spot nearby.
    leading = sorted(
        (n for n, each in enumerate(contacts) if each.patch in _pair(falls, walked, contacts, sides)),
        key=lambda n: (contacts[n].span.start, contacts[n].span.stop),
    )
    moves, is_lost = planned([falls[each] for each in leading], route, ground, anatomy.leg)
    for contact, has_none in zip((contacts[each] for each in leading), is_lost, strict=True):
        lost[contact.span] |= has_none
        stances[body.patches[contact.patch].name].placed[take.frames[contact.span]] = not has_none
    if not moves.any():
        return lost, walked
    middles = [(contacts[each].span.start + contacts[each].span.stop - 1) / 2 for each in leading]
    order = np.argsort(middles)
    lag = smoothest(np.interp(np.arange(count), np.array(middles)[order], moves[order]), tol.EASE / survey.step)
    shifts = np.array([lag[each.span].mean() for each in contacts])
    shifts[leading] = moves

    pose = into[take.span]
    given, hips = ankles_of(pose, anatomy), pose.heads(anatomy.hips)
    feet = np.stack(
        [
            _foot(detector, foot, contacts, falls, shifts, route, lane, given[:, foot])
            for foot, lane in enumerate(ground)
        ],
        axis=1,
    )
    carried = route.motion(walked, walked + lag)
    for root in pose.skeleton.children(-1):
        pose.carry(root, carried)
    moved = transform(carried[:, None], hips)
    rise = room(hips, given[..., :3, 3], moved - feet[..., :3, 3], survey.step)
    grade = np.arctan(np.mean([lane.grade[route.index(walked + lag)] for lane in ground], axis=0)) * (len(sides) == 2)
    pitch = smoothest(grade * np.where(grade > 0, LEAN_UP, LEAN_DOWN), tol.SWING / survey.step)
    turns = quaternions.about(axes(route.at(walked + lag)[1])[1], pitch)
    for carrier in anatomy.carriers:
        pose.carry(carrier, travel.rigid(turns, moved.mean(1), rise[:, None] * UP))
    reach_feet(pose, anatomy, feet)
    return lost, walked + lag


def room(hips: Floats, ankles: Floats, after: Floats, step: float) -> Floats:
    """How far the hips rise to keep the legs as straight as they were. `after` leads from the new ankles to them."""
    before, apart = hips - ankles, norm(after * LEVEL) ** 2
    own, longest = (
        np.sqrt(np.maximum(each**2 - apart, before[..., 2] ** 2 / 4)) for each in (norm(before), norm(before).max(0))
    )
    allowed = np.minimum(own - before[..., 2], longest - after[..., 2])
    # A foot that is high in the air may fall short.
    lifted = smoothstep((ankles[..., 2] - ankles[..., 2].min(0)) / norm(before).max(0), *AIRBORNE)
    least = (allowed - lifted * np.minimum(allowed, 0.0)).min(1)
    return smoothest(windows(least, max(round(tol.SAMPLE / step), 1)).min(1), tol.EASE / 2 / step)


def _footfalls(
    detector: Detector, contacts: Sequence[Contact], route: Route, walked: Floats
) -> tuple[list[Footfall], list[float]]:
    """Each contact against the route, and each foot's usual distance to the left of it."""
    frames, body, found, sides = np.array([each.flattest for each in contacts]), detector.survey.body, [], []
    places, headings = route.at(walked[frames])
    for contact, points, place, ahead, left in zip(
        contacts, detector.survey.points(frames), places, *axes(headings), strict=True
    ):
        sole = points[contact.patch, : len(body.soles[contact.patch].points)] - place
        along = dot(sole, ahead)
        found.append(
            Footfall(contact.patch, walked[contact.flattest] + (along.min() + along.max()) / 2, float(np.ptp(along)))
        )
        sides.append(dot(sole, left).mean())
    feet = np.array([each.patch for each in contacts])
    return found, [float(np.median(np.array(sides)[feet == foot])) for foot in range(len(body.soles))]


def _pair(falls: Sequence[Footfall], walked: Floats, contacts: Sequence[Contact], sides: list[float]) -> list[int]:
    """The two feet that are furthest ahead."""
    lead = np.array([fall.distance - walked[each.span].mean() for fall, each in zip(falls, contacts, strict=True)])
    feet = np.array([each.patch for each in contacts])
    return sorted(range(len(sides)), key=lambda foot: -lead[feet == foot].mean())[:2]


def _foot(
    detector: Detector,
    foot: int,
    contacts: Sequence[Contact],
    falls: Sequence[Footfall],
    shifts: Floats,
    route: Route,
    lane: Lane,
    given: Floats,
) -> Floats:
    """An ankle's world matrices: each stance is moved whole, and a swing leads from one to the next as it did."""
    own = [number for number, each in enumerate(contacts) if each.patch == foot]
    frames = np.arange(len(given))
    points = detector.survey.points(frames)[:, foot]
    path = np.cumsum([0.0, *norm(np.diff(points * LEVEL, axis=0)).min(1) + 1e-9])
    ends = path[[frame for each in own for frame in (contacts[each].span.start, contacts[each].span.stop - 1)]]
    start, shift = (
        np.interp(path, ends, np.repeat(values, 2)) for values in ([falls[n].distance for n in own], shifts[own])
    )
    moved = route.motion(start, start + shift) @ given

    # A foot rolls and lifts less in a shorter step, or where a stair bends the knee anyway.
    # It turns toward flat about its lowest point.
    distances = np.array([falls[each].distance for each in own])
    strides = 1 + np.diff(shifts[own]) / np.maximum(np.diff(distances), 0.3 * detector.survey.body.anatomy.leg)
    stairs = np.diff(lane.stairs[route.index(distances + shifts[own])])
    strides = np.minimum(strides, np.select([stairs > 0, stairs < 0], [0.0, DOWNSTAIRS], 1.0))
    flattest = [contacts[each].flattest for each in own]
    if len(own) < 2 or not detector.survey.body.soles[foot].length:
        return np.asarray(moved)
    less = np.interp(frames, np.convolve(flattest, [0.5, 0.5], "valid"), 1 - strides.clip(0.0, 1.0))
    flat = np.median(np.linalg.solve(given[flattest, :3, :3], np.tile(UP, (len(own), 1))[..., None])[..., 0], axis=0)
    turn = quaternions.from_vector(
        quaternions.to_vector(quaternions.between(moved[:, :3, :3] @ flat, UP)) * less[:, None]
    )
    sole = transform((moved @ np.linalg.inv(given))[:, None], points)
    nearest = np.exp(-(sole[..., 2] - sole[..., 2].min(1, keepdims=True)) / (tol.BEARING * detector.survey.body.size))
    pivot = (sole * nearest[..., None]).sum(1) / nearest.sum(1, keepdims=True)
    lift = np.maximum(detector.on_frames(detector.lift[:, foot]), 0.0) * detector.survey.body.size
    return np.asarray(travel.rigid(turn, pivot, -(LOWER * less * lift)[:, None] * UP) @ moved)
