"""The very spot on which each foot stands, and how its sole lies there."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Floats, applied, cross, dot, transform, unit
from ..body.parts import skinned
from . import footholds
from . import tolerances as tol
from .contact import Anchor, Contact, Mark, centring
from .detect import Detector
from .footholds import Site, SweptSole
from .storeys import Walker
from .survey import Survey
from .terrain import Storey, Terrain


class Stance(NamedTuple):
    anchor: Anchor
    sole: Floats  # (points, 3), at its flattest
    forward: Floats
    ceiling: float  # casts for its surface start here


def on_footholds(
    detector: Detector,
    terrain: Terrain,
    found: list[tuple[Anchor, Storey | None]],
    points: list[Floats],
    carried: Floats | None,
    may_move: bool,
    marks: Sequence[Mark],
) -> list[Anchor]:
    """Each of the anchors that were `found` has its surface, and its `points` at their flattest."""
    survey, placed, stances = detector.survey, [anchor for anchor, _ in found], dict[int, Stance]()
    feet = [number for number, each in enumerate(placed) if 0 <= each.contact.patch < len(survey.body.soles)]
    for number, forward in zip(feet, _forwards(survey, [placed[each].contact for each in feet], carried), strict=True):
        (anchor, surface), contact = found[number], placed[number].contact
        sole, is_fixed = (
            points[number][: len(survey.body.soles[contact.patch].points)],
            detector.hips_lead or contact.is_placed,
        )
        anchor = replace(anchor, shift=centring(anchor.lock) * (not (detector.fitted or is_fixed)), is_fixed=is_fixed)
        if (matrix := _marked(survey, contact, marks)) is not None:
            yaw = np.arctan2(cross(forward, matrix[:3, 1])[2], dot(forward * LEVEL, matrix[:3, 1]))
            anchor = replace(anchor, shift=(matrix[:3, 3] - sole.mean(0)) * LEVEL, yaw=float(yaw), is_fixed=True)
            walker, forward = Walker(terrain, survey.body.anatomy.headroom), quaternions.rotate(_turn(anchor), forward)
            surface = walker.step(sole - sole.mean(0) + matrix[:3, 3], contact.flattest) or surface
        placed[number] = anchor
        if surface is not None:
            stances[number] = Stance(
                anchor, _as_placed(anchor, (sole + anchor.shift)[None])[0], forward, surface.ceiling
            )
    chosen = _chosen(detector, terrain, list(stances.values()), carried, may_move) if stances else ()
    for number, anchor in zip(stances, chosen, strict=True):
        placed[number] = anchor
    return placed


def _chosen(
    detector: Detector, terrain: Terrain, stances: list[Stance], carried: Floats | None, may_move: bool
) -> Iterator[Anchor]:
    survey, contacts, most = (
        detector.survey,
        [each.anchor.contact for each in stances],
        max(len(each.sole) for each in stances),
    )
    _, soles, forwards, ceilings = zip(*stances, strict=True)
    planes = footholds.on_smooth_ground(
        terrain,
        np.array([np.resize(sole, (most, 3)) for sole in soles]),
        np.array(forwards),
        _paths(survey, contacts, carried),
        np.array([each.flattest for each in contacts]),
        np.array(ceilings),
    )
    searches = [
        may_move and each.anchor.contact.holds and not (plane or each.anchor.is_fixed or detector.fitted)
        for each, plane in zip(stances, planes, strict=True)
    ]
    places = [
        plane or Site(terrain, _swept_sole(detector, each, carried), contact.flattest, each.ceiling, search)
        for each, contact, plane, search in zip(stances, contacts, planes, searches, strict=True)
    ]
    for onward, site in pairwise(reversed(places)):
        if isinstance(site, Site):
            site.look_ahead(onward)

    latest = dict[int, tuple[Contact, Floats]]()
    previous: Floats = np.zeros(3)
    for stance, contact, place, search in zip(stances, contacts, places, searches, strict=True):
        anchor, pulls = stance.anchor, [(previous, 1.0)]
        if before := latest.get(contact.patch):
            swing = (contact.span.start - before[0].span.stop + 1) * survey.step
            pulls.append((before[1], (tol.SWING / max(swing, tol.SAMPLE)) ** 4))
        if best := place.best(pulls) if isinstance(place, Site) else place:
            previous, latest[contact.patch] = best.shift, (contact, best.shift)
            normal = unit(np.array([*-best.slope, 1.0]))
            lies_along = detector.fitted and _lies_along(_swept_sole(detector, stance, carried), normal)
            turns = survey.body.soles[contact.patch].length > 0 and not lies_along
            anchor = replace(
                anchor,
                point=anchor.point if detector.fitted and not anchor.is_fixed else best.point,
                slope=best.slope,
                shift=anchor.shift + best.shift,
                tilt=unit(cross(UP, normal)) * np.arccos(normal[2]) * turns,
                is_fixed=anchor.is_fixed or (search and anchor.onward is None),
            )
        yield anchor


def _forwards(survey: Survey, stances: list[Contact], carried: Floats | None) -> Floats:
    """Where the toes point."""
    if not stances:
        return np.zeros((0, 3))
    (at, feet), soles = np.array([(each.flattest, each.patch) for each in stances]).T, survey.body.soles
    ankles = survey.take.matrices(at, [sole.leg.ankle for sole in soles])[np.arange(len(at)), feet]
    ankles = ankles if carried is None else carried[at] @ ankles
    return unit(applied(ankles[:, :3, :3], np.array([sole.forward for sole in soles])[feet]))


def _marked(survey: Survey, stance: Contact, marks: Sequence[Mark]) -> Floats | None:
    """The matrix of the footprint that the user has placed for it."""
    take = survey.take
    own = take.frames[max(stance.span.start, take.own.start) : min(stance.span.stop, take.own.stop)]
    found = [mark for mark in marks if mark.foot == stance.patch and mark.frame in own]
    return found[-1].matrices[take.frames[stance.flattest]] if found else None


def _paths(survey: Survey, stances: list[Contact], carried: Floats | None) -> Floats:
    """`(stances, 4, 3)`: from where each foot stands to where it is just before it lands, and just after it leaves."""
    reach = round(tol.APPROACH / survey.step)
    start, last, patches = np.array([(each.span.start, each.span.stop - 1, each.patch) for each in stances]).T
    frames = np.column_stack([start - reach, last + reach, start, last]).clip(0, len(survey.take) - 1)
    centres = survey.view.centres[frames // survey.lag, patches[:, None]]
    centres = centres if carried is None else transform(carried[frames], centres)
    return centres - centres[:, [2, 3, 2, 3]]


def _turn(anchor: Anchor) -> Floats:
    return quaternions.from_vector(anchor.yaw * UP)


def _as_placed(anchor: Anchor, points: Floats) -> Floats:
    """A sole's `points` `(frames, points, 3)`, turned as the user has placed it. It is flattest on the last frame."""
    if anchor.yaw:
        middle = points[-1].mean(0) * LEVEL
        points = quaternions.rotate(_turn(anchor), points - middle) + middle
    if anchor.contact.is_placed:  # it is meant for the tread under its middle, even if it is longer than that
        points = points + (tol.MIDDLE - 1) * (points - points[-1].mean(0)) * LEVEL
    return points


def _swept_sole(detector: Detector, stance: Stance, carried: Floats | None) -> SweptSole:
    """The stance as it would be when held still on a floor at zero, with a moment of the swings around it."""
    survey, anchor, contact = detector.survey, stance.anchor, stance.anchor.contact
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
    points = _as_placed(anchor, points)
    ends = np.eye(len(sole.points))
    swept = (np.concatenate([ends, ends[sole.links].mean(1)]) @ points.T).T
    return SweptSole(points[-1], stance.forward, swept, np.abs(frames - within) * survey.step)


def _lies_along(foot: SweptSole, normal: Floats) -> bool:
    """Whether a foot was made for this slope, and not for a level floor."""
    heights = (foot.swept[foot.leeway == 0] @ up for up in (normal, UP))
    raised = (np.quantile(each.mean(1) - each.min(1), 0.3) for each in heights)
    return bool(next(raised) <= next(raised))
