"""Hands on another character: palm to palm with one of its hands, or on the skin that the palm faces.

Two bodies of other sizes than their actors' miss each other, and move by other amounts. So a hand that touches is one
that reaches out and keeps pace with the partner, and from there on it rides on one spot of that skin.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from .. import quaternions
from ..arrays import (
    LEVEL,
    Bools,
    Floats,
    Ints,
    across,
    angle_between,
    cross,
    dot,
    frames_from,
    inverted,
    norm,
    perpendicular,
    runs,
    shortened,
    transform,
    unit,
    windows,
)
from ..body.anatomy import anatomy_of
from ..body.arms import ArmBones
from ..body.legs import with_tips
from ..body.palm import palm_of
from ..body.sections import bare_skin
from ..errors import IKError
from ..geometry.character import Character, PosedSkin, Skinned
from ..geometry.solid import Furnished
from ..skeleton import Skeleton
from .hands import PALM, PER_RADIAN, Grip, Hand
from .touches import GLANCE, HANGS, PROBES, SLOW, lies_on_itself

BRIEF = 0.3  # seconds: no touch is shorter, and a shorter break does not end one
LAG = 0.5  # of the pace that they share: by so much one hand may outrun the other
ACROSS = 2.0  # times as much again counts a way toward the other arm
TURN = 0.8  # radians that a palm turns at most to lie on the skin
AWAY = 0.4  # the cosine up to which skin may face away from the shoulder
# Lengths are in sizes.
TO_HAND, TO_BODY, HANGING = 0.5, 0.25, 0.18  # how far a hand goes to a hand, to other skin, and if its arm hangs
AROUND = 0.35  # the palm, where a spot with room for hand and arm is sought
SHY = 0.15  # that it goes further rather than to a neck or head, where a touch would mean something else


@dataclass(frozen=True, eq=False)
class Partner(Skinned):
    palms: Floats  # (frames, hands, 4, 4) in the world, as `palm_of` has them
    reaches: Floats  # (frames, hands, 3): from each shoulder
    is_head: Bools  # for each patch of the skin: whether it is above the chest

    def under(self, path: Floats, frames: Ints) -> Self:
        """In the space of the skin that a `path` is near for most of the time, as hips are to a horse's back."""
        at = np.argsort(self.beyond_box(path, frames))[len(frames) // 4]
        return self.riding(path[at], int(frames[at]))


def partner_of(character: Character, ground: Furnished, size: float) -> Partner:
    """`size` is that of the body which meets it."""
    pose, skin, arms = character.pose.precise(), character.skin, list[ArmBones]()
    has_faces = skin is not None and skin.triangles is not None and len(skin.triangles) > 0
    try:
        anatomy = anatomy_of(pose, skin, needs_legs=False)
    except IKError:
        if not has_faces:
            raise IKError(f'"{character.name}" has neither a mesh nor a body to touch. Pick another.') from None
    else:
        pose, arms = with_tips(pose, anatomy.tips), anatomy.arms
        skin = skin if has_faces else bare_skin(pose, anatomy)
    assert skin is not None
    palms = np.zeros((len(pose), len(arms), 4, 4))
    for number, arm in enumerate(arms):
        palms[:, number] = pose.world_matrices([arm.wrist])[:, 0] @ palm_of(pose, character.skin, arm.elbow, arm.wrist)
    reaches = palms[..., :3, 3] - pose.heads()[:, [arm.shoulder for arm in arms]]
    places = np.tile(np.eye(4), (len(character.matrices), 1, 1))
    posed = PosedSkin(pose, skin, size, ground.tree)
    is_head = np.isin(posed.owners, head_bones(pose.skeleton, arms))
    return Partner(character, character.corners[0, [0, -1]], places, posed, palms, reaches, is_head)


def head_bones(skeleton: Skeleton, arms: list[ArmBones]) -> list[int]:
    """All that is above the chest, and no arm."""
    if len(shoulders := [arm.shoulder for arm in arms]) < 2:
        return []
    necks = set(skeleton.children(skeleton.common_ancestor(shoulders))) - {*skeleton.above(shoulders), *shoulders}
    return [bone for neck in necks for bone in skeleton.subtree(neck)]


def grips(own: list[Hand], partner: Partner, is_busy: Bools) -> list[Grip]:
    """`is_busy` `(frames, bones)` marks what rests on something else."""
    hands = [_Reaching(each.flesh, each.arm, each.pose, each.matrices, each.frames, each.step, partner) for each in own]
    is_busy, is_taken, found = is_busy.copy(), np.zeros((len(is_busy), partner.palms.shape[1]), bool), list[Grip]()
    offers = [(hand, *each) for hand in hands for each in hand.clasps()]
    for hand, other, at, _ in sorted(offers, key=lambda each: each[-1]):
        if not (is_busy[at, hand.arm.wrist].any() or is_taken[at, other].any()):
            found.append(hand.clasping(other, at))
            is_busy[at, hand.arm.wrist] = is_taken[at, other] = True
    for hand in hands:
        for at in hand.rests(is_busy[:, hand.arm.wrist]):
            found += filter(None, [hand.resting(at)])
    return found


@dataclass(frozen=True, eq=False)
class _Reaching(Hand):
    partner: Partner

    def clasps(self) -> Iterator[tuple[int, Ints, float]]:
        """The partner's hand, the frames on which this one might hold it, and how far off it is."""
        for other in range(self.partner.palms.shape[1]):
            theirs, reach = self.partner.palms[self.frames, other], unit(self.partner.reaches[self.frames, other])
            apart = norm(theirs[:, :3, 3] - self.places)
            is_offered = (np.minimum(reach[:, 2], self.reach[:, 2]) > HANGS) & (dot(reach * LEVEL, self.reach) < 0)
            is_near = apart < np.where(is_offered, TO_HAND, HANGING) * self.size
            for at in self._spans(is_near & self._keeps_pace(self._steps(theirs[:, :3, 3]))):
                if np.median(dot(theirs[at, :3, 2], self.palms[at, :3, 2])) < 0:
                    yield other, at, float(np.median(apart[at]))

    def clasping(self, other: int, at: Ints) -> Grip:
        theirs = self.partner.palms[:, other]
        middle = self._typical(at, theirs[self.frames[at]])
        spot = theirs[self.frames[middle]]
        on = self.partner.carried(theirs @ inverted(spot), spot[:3, 3])
        normal = -unit(spot[:3, 2])
        return Grip(self, self.holding(on, at, middle, spot[:3, 3], normal, self._turn(middle, normal)), on, True)

    def rests(self, is_busy: Bools) -> Iterator[Ints]:
        centres, rows = self.partner.skin.centres[self.frames], np.arange(len(self.frames))
        nearest = norm(centres - self.places[:, None]).argmin(1)
        is_near = self.partner.beyond_box(self.places, self.frames) < TO_BODY * self.size
        is_offered = (self.reach[:, 2] > HANGS) & (frames_from(is_busy) * self.step > BRIEF)
        rests = is_near & is_offered & self._keeps_pace(self._steps(centres)[rows, nearest])
        # One that only wanders about the same place in between has not let go.
        for run in (each for each in runs(~rests) if each.start > 0 and each.stop < len(rests)):
            offsets = (self.places - centres[:, nearest[run.start]])[run.start - 1 : run.stop + 1]
            rests[run] = (is_near & is_offered)[run].all() and norm(offsets - offsets[0]).max() < TO_BODY * self.size
        return self._spans(rests)

    def resting(self, at: Ints) -> Grip | None:
        middle = int(at[len(at) // 2])
        if (found := self._spot(at, middle)) is None:
            return None
        (spot, normal), place = found, self.places[middle]
        gap = float(norm(spot - place))
        if lies_on_itself(self.flesh, self.matrices, middle, self.points(middle), self.axes(middle)[2], gap):
            return None
        on = self.partner.riding(spot, int(self.frames[middle]))
        return self.laid(on, at, middle, spot, normal, self._turn(middle, normal))

    def _steps(self, path: Floats) -> Floats:
        """Velocities."""
        lag = max(round(GLANCE / self.step), 1)
        around = windows(path, lag)
        return np.asarray((around[..., -1] - around[..., 0]) / (2 * lag * self.step))

    def _keeps_pace(self, velocities: Floats) -> Bools:
        own = self._steps(self.places)
        return norm(own - velocities) < SLOW * self.size + LAG * norm(own + velocities) / 2

    def _spans(self, marked: Bools) -> Iterator[Ints]:
        marked = marked.copy()
        for run in runs(~marked):
            marked[run] = run.start > 0 and run.stop < len(marked) and (run.stop - run.start) * self.step < BRIEF / 2
        for run in runs(marked):
            if (run.stop - run.start) * self.step >= min(BRIEF, len(marked) * self.step):
                yield np.arange(run.start, run.stop)

    def _typical(self, at: Ints, theirs: Floats) -> int:
        """The frame on which the two hands are turned against each other as they mostly are."""
        between = np.swapaxes(theirs[:, :3, :3], 1, 2) @ self.palms[at, :3, :3]
        return int(at[np.square(between - between.mean(0)).sum((1, 2)).argmin()])

    def _spot(self, span: Ints, at: int) -> tuple[Floats, Floats] | None:
        """The skin that the palm gets to with the least travel and turn, and its normal.

        Rays come from behind the hand, so one that the clip has inside the partner finds the side that it came from.
        """
        (side, ahead, back), place, reach = self.axes(at), self.places[at], AROUND * self.size
        ways = unit(back + np.array([0 * side, side, -side, ahead, -ahead]))
        first = perpendicular(ways, ahead + side)
        grid = np.array(list(product(np.linspace(-reach, reach, 15), repeat=2)))
        starts = (place + reach * ways[:, None] + grid @ np.stack([first, cross(ways, first)], 1)).reshape(-1, 3)
        steps = -2 * reach * ways.repeat(len(grid), 0)
        when = np.full(len(starts), self.frames[at])
        shares, normals = self.partner.along(starts, starts + steps, when)
        spots = starts + shares[:, None] * steps
        costs = norm(spots - place) + PER_RADIAN * self.size * angle_between(normals, back)
        # Of two shoulders that are as near, a hand takes the one on its own side.
        shoulders = self.matrices[at, [arm.shoulder for arm in self.flesh.anatomy.arms], :3, 3]
        inward = unit(shoulders.mean(0) - self.matrices[at, self.arm.shoulder, :3, 3])
        costs += ACROSS * np.maximum((spots - place) @ inward, 0.0)
        is_offered = (norm(spots - place) < reach) & (dot(normals, back) > 0) & (normals @ self.reach[at] < AWAY)
        if not len(best := np.flatnonzero(is_offered)) or norm(spots[best] - place).min() > TO_BODY * self.size:
            return None
        blocked = self._blocked(spots[best], normals[best], span, at)
        patches = norm(spots[best, None] - self.partner.skin.centres[self.frames[at]]).argmin(1)
        chosen = best[(costs[best] + reach * blocked + SHY * self.size * self.partner.is_head[patches]).argmin()]
        spot, normal = spots[chosen], normals[chosen]
        first = perpendicular(normal, ahead)
        ring = np.array(list(product((-1, 0, 1), repeat=2))) @ [first, cross(normal, first)] * PALM * self.size
        return spot, unit(normal + self.rises(self.partner, spot + ring, normal, at)[1].sum(0))

    def _blocked(self, spots: Floats, normals: Floats, span: Ints, at: int) -> Floats:
        """For a palm on each spot of frame `at`, the share of a `span` in which the partner is in the arm's way."""
        probes, size = span[np.linspace(0, len(span) - 1, PROBES).astype(int)], self.size
        spaces = self.partner.riding(spots.mean(0), int(self.frames[at])).at(self.frames[probes])
        ahead = quaternions.rotate(self._turn(at, normals), unit(self.palms[at, :3, 1]))
        ahead, sides = unit(across(ahead, normals)), np.multiply.outer([-1, 1], unit(cross(ahead, normals)))
        wrists, tips = (
            transform(spaces[:, None, None], spots + (normals + along * ahead + sides) * PALM * size)
            for along in (-1.5, 3)
        )
        elbows = np.broadcast_to(self.matrices[probes, self.arm.elbow, None, None, :3, 3], wrists.shape)
        starts, ends = (np.stack(each, 1).reshape(-1, 3) for each in ((elbows, wrists), (wrists, tips)))
        shares = self.partner.along(starts, ends, self.frames[probes].repeat(4 * len(spots)))[0]
        return np.asarray(np.isfinite(shares).reshape(PROBES, 4, len(spots)).any(1).mean(0))

    def _turn(self, at: int, normal: Floats) -> Floats:
        turn = quaternions.between(unit(self.palms[at, :3, 2]), normal)
        return quaternions.from_vector(shortened(quaternions.to_vector(turn), TURN))
