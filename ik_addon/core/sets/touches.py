"""What the body is meant to rest on, and when: a part that stays still by a touched object, and faces it.

A gap is taken by rays from outside, since the nearest face is the wrong one once a part is deep in a slab.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import (
    LEVEL,
    UP,
    Floats,
    Ints,
    across,
    applied,
    cross,
    dot,
    norm,
    perpendicular,
    runs,
    transform,
    unit,
    windows,
)
from ..body.sections import Flesh
from ..geometry.solid import Solid

SEAT, HAND, FOOT, BACK = "seat", "hand", "foot", "back"
GLANCE = 1 / 15  # seconds to either side over which a speed is taken
BRIEF = 0.25  # seconds: no touch is shorter
STRIDE = 1.0  # seconds from one step of a climb to the next, at most
PROBES = 5  # poses of a rest on which rays are cast
HANGS = -0.85  # the sine of the slope from a shoulder to a hand that does not reach out
# Lengths are in sizes.
SLOW = 0.3  # a second, against the object
REACH = {SEAT: 0.3, HAND: 0.16, FOOT: 0.18, BACK: 0.1}  # how far off a surface may be, either way
SHARE = {SEAT: 0.4, HAND: 0.06, FOOT: 0.06, BACK: 0.2}  # of the part that must face it
PORTABLE = 2.0  # across a prop that can be carried
BUTTOCKS = 0.22  # around the hips
SHEET = 0.04  # hits that are further from most others are on something else, such as an armrest
AGREE = 0.025  # a hand over a seat rests on it only if it is as far off as the hips are
ON_ITSELF = 0.04  # a hand that is this near over the body's own skin rests on that
RAISED = 0.1  # over the ground: a lower foot stands on that
SEARCH = np.linspace(-0.16, 0.16, 9)  # ahead and behind, for a rung that is not under a limb
CREEPS = 0.05  # in one rest
MIDDLE = 0.08  # of a limb: a rung that is this near bears it well
COVER = 1.5  # times as far as a rung is beyond that, the limb goes to be over it
PAUSES = 0.65  # times as far goes a foot that bears nothing
MUST = 1.4  # times as far goes a foot that bears the body alone: half of the widest step between rungs
FOLLOWS = 0.75  # of the offset of one step, the next expects so much


class Effector(NamedTuple):
    """What may rest."""

    kind: str
    part: int
    sections: Ints
    base: int  # the bone that it reaches out from


@dataclass(frozen=True, eq=False)
class Touch:
    limb: Effector
    solid: Solid
    frames: Ints  # indices in the matrices
    normal: Floats  # (3,) in the solid's space
    shift: Floats  # and how far the part goes across that, to be over the surface
    points: Ints  # those of the limb that face the surface
    levels: Floats  # and how far along the normal it is under each
    gap: float  # the usual one

    def gaps(self, flesh: Flesh, matrices: Floats, frames: Ints) -> tuple[Floats, Floats]:
        """Its points `(frames, points, 3)` in the world, and their distances from the surface."""
        points = flesh.points(self.limb.sections, matrices, self.frames)[:, self.points]
        return points, self.solid.local(points, frames[self.frames, None]) @ self.normal - self.levels

    @property
    def distance(self) -> float:
        return float(norm(self.offset))

    @property
    def offset(self) -> Floats:
        """How far the part goes, in the solid's space."""
        return self.shift - self.gap * self.normal


@dataclass(frozen=True, eq=False)
class Finder:
    flesh: Flesh
    matrices: Floats
    centres: Floats  # of the sections
    frames: Ints  # of the scene
    heights: Floats  # (frames, sections): of each over the ground
    step: float

    def touches(self, solids: Sequence[Solid]) -> list[Touch]:
        """Seats come first. Where two objects could take a part, the nearer does."""
        found, touched = list[Touch](), [each for each in solids if each.prop.is_touched]
        for kind in (SEAT, FOOT, HAND, BACK):
            rests = [
                (limb, solid, at)
                for limb in self.limbs
                for solid in touched
                if limb.kind == kind and not (kind == HAND and solid.prop.is_flesh)
                for at in self.rests(limb, solid)
            ]
            # In the order of time, since a step on a ladder goes on from the last.
            for limb, solid, at in sorted(rests, key=lambda each: each[2][0]):
                for touch in self._in_parts(limb, solid, at, found):
                    rivals = [each for each in found if each.limb is limb and overlap(each.frames, touch.frames)]
                    if all(touch.distance < each.distance for each in rivals):
                        found[:] = [*(each for each in found if each not in rivals), touch]
        return [each for each in found if not any(self._hovers(each, other) for other in found)]

    def _in_parts(self, limb: Effector, solid: Solid, at: Ints, found: list[Touch]) -> Iterator[Touch]:
        """A limb that creeps may be over something for only a part of its rest."""
        if touch := self._touch(limb, solid, at, found):
            yield touch
        elif limb.kind in (HAND, FOOT) and len(at) * self.step > 4 * BRIEF:
            path = solid.local(self._middle(limb)[at], self.frames[at])
            if norm(np.ptp(path, axis=0)) > CREEPS * self.flesh.anatomy.size:
                cut = norm(path - path[0]) < norm(path - path[-1])
                count = int(np.clip(cut.sum(), BRIEF / self.step + 1, len(at) - BRIEF / self.step - 1))
                for part in (at[:count], at[count:]):
                    yield from self._in_parts(limb, solid, part, found)

    def _hovers(self, touch: Touch, other: Touch) -> bool:
        """Whether a part only pauses over a face, since at another time it comes down further and stays for longer."""
        size = self.flesh.anatomy.size
        is_same = touch.limb is other.limb and _is_alike(touch, other, size)
        return is_same and len(touch.frames) < len(other.frames) and touch.gap > other.gap + SHEET * size

    @cached_property
    def limbs(self) -> list[Effector]:
        return list(self._limbs())

    def _limbs(self) -> Iterator[Effector]:
        flesh, anatomy = self.flesh, self.flesh.anatomy
        skeleton, pelvis = anatomy.sample.skeleton, anatomy.carriers[0]
        limbs = [(HAND, arm.wrist, arm.shoulder) for arm in anatomy.arms]
        limbs += [(FOOT, leg.ankle, leg.joints[0]) for leg in anatomy.legs]
        if len(anatomy.legs) == 2:
            hips = self.matrices[0, anatomy.hips, :3, 3].mean(0)
            is_near = norm(self.centres[0] - hips) < BUTTOCKS * anatomy.size + flesh.radii / 2
            if len(seat := np.flatnonzero(np.isin(flesh.parts, skeleton.above(anatomy.hips)) & is_near)):
                part = pelvis if pelvis in flesh.parts[seat] else flesh.parts[seat[0]]
                yield Effector(SEAT, part, seat, pelvis)
        for kind, part, base in limbs:
            if len(sections := np.flatnonzero(flesh.parts == part)):
                yield Effector(kind, part, sections, base)
        if len(anatomy.legs) == 2 and len(anatomy.arms) == 2:
            chest = skeleton.common_ancestor([arm.shoulder for arm in anatomy.arms])
            spine = [bone for bone in skeleton.lineage(chest) if bone in flesh.names and bone not in anatomy.carriers]
            if spine:
                yield Effector(BACK, spine[-1], np.flatnonzero(np.isin(flesh.parts, spine)), pelvis)

    def _middle(self, limb: Effector) -> Floats:
        if limb.kind == SEAT:
            return np.asarray(self.matrices[:, self.flesh.anatomy.hips][..., :3, 3].mean(1))
        return np.asarray(self.centres[:, limb.sections].mean(1))

    def rests(self, limb: Effector, solid: Solid) -> Iterator[Ints]:
        anatomy, middle, lag = self.flesh.anatomy, self._middle(limb), max(round(GLANCE / self.step), 1)
        path = windows(solid.local(middle, self.frames), lag)
        may_rest = norm(path[..., -1] - path[..., 0]) < SLOW * anatomy.size * 2 * lag * self.step
        may_rest &= solid.beyond_box(middle, self.frames) < (REACH[limb.kind] + BUTTOCKS) * anatomy.size
        if limb.kind == FOOT:
            may_rest &= self.heights[:, limb.sections].min(1) > RAISED * anatomy.size
        if limb.kind == SEAT:  # the thighs are not those of someone who stands, and it is not on the ground already
            heads = self.matrices[..., :3, 3]
            thighs = unit(heads[:, [leg.joints[1] for leg in anatomy.legs]] - heads[:, anatomy.hips])
            may_rest &= (thighs[..., 2].mean(1) > -0.8) & (
                self.heights[:, limb.sections].min(1) > ON_ITSELF * anatomy.size
            )
        for run in runs(may_rest):
            if (run.stop - run.start) * self.step >= min(BRIEF, len(may_rest) * self.step):
                yield np.arange(run.start, run.stop)

    def _touch(self, limb: Effector, solid: Solid, at: Ints, found: list[Touch]) -> Touch | None:
        size = self.flesh.anatomy.size
        seats = [each for each in found if each.limb.kind == SEAT and overlap(each.frames, at)]
        if limb.kind == BACK and seats:
            at = np.intersect1d(at, np.concatenate([each.frames for each in seats]))
        probes = at[np.linspace(0, len(at) - 1, PROBES + 2)[1:-1].astype(int)]
        points = self.flesh.points(limb.sections, self.matrices, probes)
        # Rungs that are further apart than the clip's are further off with each step.
        turn, reach = solid.at(self.frames[probes[:1]])[0, :3, :3], REACH[limb.kind] * size
        offset = climbed(found, at, self) if limb.kind == FOOT else None
        lead = np.zeros(3) if offset is None else offset @ turn
        starts, further = [np.zeros(3), *[lead] * (offset is not None)], reach
        if limb.kind == FOOT and self._bears(limb, at):
            starts, further = [*starts, lead + UP @ turn * reach / 2], MUST * reach
        elif offset is not None:  # beside one that has its rung, it may only be pausing
            reach = further = PAUSES * reach
        for normal, shifts in self._approaches(limb, solid, probes, bool(seats)):
            offers = [
                each
                for start in starts
                for shift in shifts
                if (each := self._facing(limb, solid, at, probes, points, normal, start + shift))
                and (each.distance < reach or norm(each.offset - lead) < further)
            ]
            if not offers:
                continue
            touch = min(offers, key=lambda each: self._cost(each, lead, points[PROBES // 2]))
            if limb.kind in (HAND, FOOT):
                on_seat = (each for each in found if each.limb.kind == SEAT and _is_alike(each, touch, size))
                if any(abs(each.gap - touch.gap) > AGREE * size for each in on_seat):
                    return None
            if limb.kind == HAND and not solid.prop.moves:
                middle, way = PROBES // 2, solid.places[0, :3, :3] @ normal
                if lies_on_itself(self.flesh, self.matrices, probes[middle], points[middle], way, touch.gap):
                    return None
            return touch
        return None

    def _bears(self, foot: Effector, at: Ints) -> bool:
        """Whether another foot takes a step while this one rests."""
        others = (self._middle(each)[at] for each in self.limbs if each.kind == FOOT and each is not foot)
        return any(norm(np.ptp(each, axis=0)) > REACH[FOOT] * self.flesh.anatomy.size for each in others)

    def _cost(self, touch: Touch, lead: Floats, points: Floats) -> float:
        """A limb goes little further than the `lead`, and has its middle over a rung rather than its tip."""
        middle = (points.min(0) + points.max(0)) / 2
        aside = norm((points[touch.points].mean(0) - middle) * LEVEL) - MIDDLE * self.flesh.anatomy.size
        return float(
            FOLLOWS * norm(touch.offset - lead) + (1 - FOLLOWS) * touch.distance + COVER * max(float(aside), 0.0)
        )

    def _approaches(self, limb: Effector, solid: Solid, probes: Ints, sits: bool) -> Iterator[tuple[Floats, Floats]]:
        """Normals to try, the likeliest first, each with shifts across it. They are in the solid's space."""
        anatomy, at = self.flesh.anatomy, probes[PROBES // 2]
        frame, middle, none = self.frames[[at]], self._middle(limb)[at], np.zeros((1, 3))
        turn, heads, size = solid.at(frame)[0, :3, :3], self.matrices[at, :, :3, 3], anatomy.size
        out = middle - heads[limb.base]

        def face(start: Floats, end: Floats) -> Floats | None:
            share, normal = solid.along(start[None], end[None], frame)
            return normal[0] if np.isfinite(share[0]) else None

        if limb.kind == BACK:
            hips = heads[anatomy.hips]
            ahead = unit((heads[[leg.joints[1] for leg in anatomy.legs]] - hips).mean(0) * LEVEL)
            normal = face(middle, middle - ahead * (BUTTOCKS + REACH[BACK]) * size)
            leans_forward = dot(unit(middle - hips.mean(0)), ahead) > 0.1
            if sits and normal is not None and not leans_forward:
                yield unit(normal @ turn), none
            return
        if limb.kind == HAND and solid.prop.moves:  # between two hands, a prop is held by its sides
            centre = transform(solid.at(frame)[0], solid.box.mean(0))
            for other in (heads[arm.wrist] for arm in anatomy.arms if arm.wrist != limb.part):
                apart = unit(heads[limb.part] - other)
                if dot(other - centre, apart) < 0 < dot(middle - centre, apart):
                    normal = face(middle + apart * REACH[HAND] * size, middle - apart * 2 * REACH[HAND] * size)
                    normal = apart if normal is None else normal
                    yield unit(normal @ turn), np.outer([0.0, 0.3, 0.6], across(centre - middle, normal)) @ turn
        if limb.kind != FOOT:
            yield unit(UP @ turn), none
        if limb.kind == SEAT:
            return
        hangs = limb.kind == HAND and unit(out)[2] < HANGS
        if limb.kind == HAND and not hangs:  # a wall that it reaches out to
            spot = solid.closest(middle[None], frame, (REACH[HAND] + BUTTOCKS) * size)[0]
            for way in (unit(out * LEVEL), *([unit(spot - middle)] if np.isfinite(spot[0]) else [])):
                normal = face(middle - way * 2 * REACH[HAND] * size, middle + way * 2 * REACH[HAND] * size)
                if normal is not None and dot(unit(out), normal) < -0.4:
                    yield unit(normal @ turn), none
        if not hangs and not (sits and limb.kind == HAND):
            sides = heads[anatomy.hips]
            ahead = perpendicular(UP, cross(UP, sides[0] - sides[-1]) if len(sides) == 2 else out)
            yield unit(UP @ turn), np.outer(SEARCH * size, ahead) @ turn

    def _facing(
        self, limb: Effector, solid: Solid, at: Ints, probes: Ints, points: Floats, normal: Floats, shift: Floats
    ) -> Touch | None:
        size, frames = self.flesh.anatomy.size, self.frames[probes]
        turns, reach = solid.at(frames)[:, :3, :3], REACH[limb.kind] * size
        ways, points = applied(turns, normal)[:, None], points + applied(turns, shift)[:, None]
        counts = np.ones(points.shape[1], bool)
        if limb.kind == SEAT:
            counts = norm(points - self._middle(limb)[probes, None]).mean(0) < BUTTOCKS * size
        own, depth = points[:, counts], np.ptp(dot(points, ways), axis=1).max() * (limb.kind != SEAT)
        if not own.size:
            return None
        starts, ends = (own + ways * reach).reshape(-1, 3), (own - ways * (reach + depth)).reshape(-1, 3)
        shares, normals = solid.along(starts, ends, frames.repeat(own.shape[1]))
        shares, normals = shares.reshape(own.shape[:2]), normals.reshape(own.shape)
        heights = solid.local(own, frames[:, None]) @ normal
        levels = np.where(dot(normals, ways) > 0.5, heights + reach - shares * (2 * reach + depth), np.nan)
        if not (is_hit := np.isfinite(levels).mean(0) > 0.5).any():
            return None
        levels, heights = np.nanmedian(levels[:, is_hit], axis=0), heights[:, is_hit]
        is_even = np.abs(levels - np.sort(levels)[len(levels) // 2]) < SHEET * size
        gap = float(np.median((heights - levels)[:, is_even].min(1)))
        if is_even.sum() < SHARE[limb.kind] * own.shape[1] or abs(gap) > reach:
            return None
        middle = own[PROBES // 2, is_hit][is_even] + ways[PROBES // 2] * (levels - heights[PROBES // 2])[is_even, None]
        if solid.encloses(middle[[len(middle) // 2]] + ways[PROBES // 2] * SHEET * size / 4, frames[[PROBES // 2]])[0]:
            return None  # the rays began inside it
        chosen, gap = np.flatnonzero(counts)[is_hit][is_even], gap - float(shift @ normal)
        return Touch(limb, solid, at, normal, across(shift, normal), chosen, levels[is_even], gap)


def climbed(found: list[Touch], at: Ints, finder: Finder) -> Floats | None:
    """In the world: how far the last foot to land on something, around the frames `at`, had to go to it."""
    since, middle = at[0] - STRIDE / finder.step, at[len(at) // 2]
    steps = [each for each in found if each.limb.kind == FOOT and each.frames[0] <= middle and each.frames[-1] > since]
    if not steps:
        return None
    last = max(steps, key=lambda each: each.frames[0])
    return np.asarray(last.solid.at(finder.frames[at[:1]])[0, :3, :3] @ last.offset)


def lies_on_itself(flesh: Flesh, matrices: Floats, at: int, points: Floats, normal: Floats, gap: float) -> bool:
    """Whether a hand with these `points` lies on a thigh, say, rather than on a surface that is a `gap` away."""
    size, skeleton, middle = flesh.anatomy.size, flesh.anatomy.sample.skeleton, points.mean(0)
    arms = [bone for arm in flesh.anatomy.arms for bone in skeleton.subtree(arm.shoulder)]
    is_near = norm(flesh.centres(matrices[[at]])[0] - middle) < flesh.radii + REACH[HAND] * size
    if not len(others := np.flatnonzero(is_near & ~np.isin(flesh.parts, arms))):
        return False
    skin = flesh.points(others, matrices, np.array([at]))[0]
    skin = skin[unit(skin - middle) @ normal < -0.7]
    return bool(len(skin) and norm(skin[:, None] - points[::4]).min() < ON_ITSELF * size < abs(gap))


def overlap(one: Ints, other: Ints) -> bool:
    return bool(one[0] <= other[-1] and other[0] <= one[-1])


def _is_alike(one: Touch, other: Touch, size: float) -> bool:
    """Whether they are on the same face."""
    return bool(
        one.solid is other.solid
        and one.normal @ other.normal > 0.9
        and abs(np.median(one.levels) - np.median(other.levels)) < SHEET * size
    )
