"""Where a clip's hands rest on its body or meet each other, and the same places on another body."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import (
    UP,
    Bools,
    Floats,
    across,
    angle_between,
    applied,
    dot,
    frames_from,
    norm,
    runs,
    smoothstep,
    unit,
    windows,
)
from ..body import hints
from ..body.solids import Spots
from ..body.volume import BULK, FINGERS, FOREARM, HAND, THIGH, TRUNK, UPPER_ARM, PosedVolume

# Lengths are in sizes, and times in seconds.
TOUCHING, DOUBT = 0.025, 0.06  # from skin to skin; and how much further where that skin is only guessed
ARM_DOUBT = 0.01  # an arm's girth varies far less than a trunk's
LEAVING = 1.5  # times as far, or as fast, at which a touch that has begun ends
SLIDING = 0.4  # a second, over the skin: a faster hand only passes by
SHORTEST, EASE = 0.2, 0.25  # of a touch; and the time in which the hand goes to it and from it
HANGING = np.radians(30)  # a forearm that is this near to plumb and to its upper arm's line hangs beside the thigh
APPROACH = 0.3  # within this of each other, hands that will meet are placed against each other
GRIP_SPAN, GRIP_SLIP, GRIP_TIME = 0.6, 0.1, 0.5  # hands that keep their distance hold one thing
PALM_LENGTH, PALM_WIDTH, PALMS = 0.14, 0.1, 0.05  # the last is between the middles of two that are pressed together
REBOUND = 0.5  # within this, the hands of a clap have parted again
TOP = 0.2  # of a thigh or an upper arm
SUNK = 0.05
ON_FLOOR = 0.12  # from a hand's middle down to the body's lowest point
FAR, PROJECTIONS = 0.5, 2
SIDES = tuple(hints.SIDES)


class Touch(NamedTuple):
    """A hand that rests on a part of the body. Arrays are for the whole clip."""

    side: str
    part: tuple[str, str]  # its kind and side
    weights: Floats  # 1 while it lasts, and eased to 0 around that
    share: float  # of the way from the wrist to the middle of the palm: the point that is placed
    spots: Spots | None  # of that point. None for a hand that only hangs against the body
    heights: Floats  # of that point over the skin, in sizes


class Meeting(NamedTuple):
    """The two hands against each other."""

    weights: Floats
    offsets: Floats  # (frames, 2, 3): from the right hand's `palm_ends` to the left's, in sizes
    gaps: Floats  # between their skins, likewise
    thickness: float  # of a hand, likewise
    heights: Floats | None  # of the wrists' mean, in lengths of the trunk from its lower end
    is_stopped: Bools  # where the source's go through each other, and so the offsets are not its own


def touches_of(posed: PosedVolume, step: float) -> list[Touch]:
    volume, touches = posed.volume, []
    for side, opposite in zip(SIDES, SIDES[::-1], strict=True):
        hand, others = volume.find(HAND, side), [*volume.of(BULK), *volume.of((UPPER_ARM, FOREARM), opposite)]
        if hand is None or not others:
            continue
        probes, (wrists, palms) = volume.probes_of(volume.of((HAND, FINGERS), side)), hand_line(posed, hand)
        if volume.is_guessed:  # a hand that points away from the body, as under a box, has only its wrist near it
            probes = probes[norm(posed.probes[0, probes] - wrists[0]) > 0.8 * norm(palms[0] - wrists[0])]
        doubts = np.array([DOUBT if volume.parts[other].kind in BULK else ARM_DOUBT for other in others])
        reaches = (TOUCHING + doubts * volume.is_guessed) * volume.size
        gaps = [
            posed.clearance(probes, other, LEAVING * reach) / reach
            for other, reach in zip(others, reaches, strict=True)
        ]
        speeds = [speed_of(posed.axes[other].local(palms[:, None])[:, 0], step) for other in others]
        looseness = np.maximum(np.array(gaps) + 1e-9, np.array(speeds) / (SLIDING * volume.size))
        located = [_located(posed, other, palms) for other in others]
        for number, other in enumerate(others):
            if volume.parts[other].kind in (THIGH, UPPER_ARM):  # hips and shoulders are the trunk's
                is_top = located[number][0].along < TOP
                if volume.parts[others[0]].kind == TRUNK:
                    looseness[0, is_top] = looseness[[0, number]].min(0)[is_top]
                looseness[number, is_top] = np.inf
        looseness[:, on_floor(posed, hand)] = np.inf
        is_hanging = _hangs(posed, side)
        for span, number in _rests(looseness, np.array([heights for _, heights in located]), step):
            part, hangs = volume.parts[others[number]], is_hanging[span].mean() > 0.5
            if not (hangs and volume.is_guessed):
                # A capture's hand may point into its body. Then its wrist shows the place better than its palm.
                share = 1 - float(np.median(smoothstep(-located[number][1][span], 0.0, SUNK)))
                spots, heights = _located(posed, others[number], wrists + share * (palms - wrists))
                heights -= np.maximum(gaps[number], 0.0) * reaches[number] / volume.size  # as if the gap were closed
                weights = eased(_mask(span, len(palms)), step)
                touches.append(Touch(side, (part.kind, part.side), weights, share, None if hangs else spots, heights))
    return touches


def meeting_of(posed: PosedVolume, touches: list[Touch], step: float) -> Meeting | None:
    """Claps, clasped hands, and a grip with both. None if the hands never have to do with each other."""
    volume = posed.volume
    left, right = (volume.find(HAND, side) for side in SIDES)
    if left is None or right is None:
        return None
    offsets: Floats = (palm_ends(posed, left) - palm_ends(posed, right)) / volume.size
    apart = norm(offsets.mean(1))
    hands = [volume.of((HAND, FINGERS), side) for side in SIDES]
    gaps = [
        posed.clearance(volume.probes_of(one), part, FAR * volume.size)
        for one, other in (hands, hands[::-1])
        for part in other
    ]
    gap = np.maximum(np.min(gaps, axis=0) / volume.size - 3 * ARM_DOUBT * volume.is_guessed, 0.0)
    offsets, is_through = _uncrossed(posed, offsets, step)
    gap[is_through] = 0.0
    weights = np.zeros(len(gap))
    for span in runs(gap < APPROACH):
        if gap[span].min() < TOUCHING:
            weights[span] = 1 - smoothstep(gap[span], TOUCHING, APPROACH)
    # Hands that a capture has inside its body only seem to meet there.
    weights *= 1 - np.max(
        [0 * gap, *(touch.weights * (1 - touch.share) for touch in touches if volume.is_guessed)], axis=0
    )
    # What is carried may hold one hand against the body. Two that rest there have their places already.
    is_free = np.min([sum((each.weights for each in touches if each.side == side), 0 * gap) for side in SIDES], 0) == 0
    is_free &= ~(_hangs(posed, SIDES[0]) | _hangs(posed, SIDES[1]))
    is_free &= ~(on_floor(posed, left) | on_floor(posed, right))
    is_steady = speed_of(apart[:, None], step) < GRIP_SLIP
    for span in runs(is_free & is_steady & (apart < GRIP_SPAN)):
        if (span.stop - span.start) * step >= GRIP_TIME:
            weights = np.maximum(weights, eased(_mask(span, len(gap)), step))
    thickness = (volume.parts[left].radius + volume.parts[right].radius) / volume.size
    return (
        Meeting(weights, offsets, gap, thickness, _heights(posed, left, right), is_through) if weights.any() else None
    )


def _heights(posed: PosedVolume, left: int, right: int) -> Floats | None:
    if (trunk := posed.volume.find(TRUNK)) is None:
        return None
    wrists, axis = (hand_line(posed, left)[0] + hand_line(posed, right)[0]) / 2, posed.axes[trunk]
    return np.asarray((wrists - axis.origins)[:, 2] / np.median(axis.lengths))


def _uncrossed(posed: PosedVolume, offsets: Floats, step: float) -> tuple[Floats, Bools]:
    """A capture's hands may clap through each other and come back. They stop palm to palm on those frames."""
    shoulders = [posed.axes[part].origins for side in SIDES for part in posed.volume.of([UPPER_ARM], side)]
    is_through = np.zeros(len(offsets), bool)
    if len(shoulders) < 2 or not posed.volume.is_guessed:
        return offsets, is_through
    left = unit(shoulders[0] - shoulders[1])
    overshoots = PALMS - dot(offsets, left[:, None])
    for span in runs(overshoots.mean(1) > 0):
        # Arms that cross on purpose stay so for longer, and their hands go round each other.
        is_brief = (span.stop - span.start) * step < REBOUND
        is_through[span] = is_brief and norm(across(offsets[span].mean(1), left[span])).min() < PALM_WIDTH
    shifts = np.maximum(overshoots, 0.0) * eased(is_through, step)[:, None]
    return offsets + left[:, None] * shifts[..., None], is_through


def spot_on(posed: PosedVolume, number: int, touch: Touch) -> Floats:
    """`(frames, 3)` in the world: where the touch's point is on another body's part.

    It starts on the same ray from the part's axis, and goes along the skin's normal until it is as high over that.
    A ray alone would take it far off where it grazes the skin, as beside the neck.
    """
    assert touch.spots is not None
    axis, spots, volume = posed.axes[number], touch.spots, posed.volume
    hand = volume.parts[volume.of([HAND], touch.side)[0]]
    heights = np.maximum(touch.heights * volume.size, hand.radius / 2)
    local = spots.axes()[:, 0] * (spots.radius * volume.parts[number].radius)[:, None]
    local += np.outer(spots.along * axis.lengths, UP)
    for _ in range(PROJECTIONS):
        distances, normals = posed.map_of(number).distances(Spots.of(local, axis.lengths), np.arange(len(local)))
        local += normals * (heights - distances)[:, None]
    return np.asarray(axis.origins + applied(axis.rotations, local))


def hand_line(posed: PosedVolume, hand: int) -> tuple[Floats, Floats]:
    """The wrist and the middle of the palm, `(frames, 3)` in the world."""
    return posed.world[:, posed.volume.parts[hand].bones[0], :3, 3], posed.middle(hand)


def palm_ends(posed: PosedVolume, hand: int) -> Floats:
    """`(frames, 2, 3)` in the world: about the wrist and the knuckles, equally far apart on any hand."""
    half = posed.axes[hand].rotations[:, None, :, 2] * PALM_LENGTH / 2 * posed.volume.size
    return np.asarray(posed.middle(hand)[:, None] + half * [[-1.0], [1.0]])


def on_floor(posed: PosedVolume, hand: int) -> Bools:
    """Where a hand is among the lowest parts, so that it may rest on the ground and not on the body."""
    return np.asarray(posed.middle(hand)[:, 2] - posed.probes[..., 2].min(1) < ON_FLOOR * posed.volume.size)


def _located(posed: PosedVolume, number: int, points: Floats) -> tuple[Spots, Floats]:
    """Points `(frames, 3)` against a part, in its usual radii; and their heights over its skin in sizes."""
    spots = Spots.of(posed.axes[number].local(points[:, None])[:, 0], posed.axes[number].lengths)
    heights = posed.map_of(number).distances(spots, np.arange(len(points)))[0] / posed.volume.size
    return spots._replace(radius=spots.radius / posed.volume.parts[number].radius), heights


def _rests(looseness: Floats, heights: Floats, step: float) -> Iterator[tuple[slice, int]]:
    """The stretches in which a hand is near and slow on some part, each with the part that is nearest to its palm.

    Both arrays are `(parts, frames)`. A `looseness` of one is as far or as fast as a touch may begin.
    """
    for span in runs(looseness.min(0) < LEAVING):
        is_firm = looseness[:, span] < 1
        if is_firm.any(0).sum() * step >= min(SHORTEST, looseness.shape[1] * step):
            nearest = np.where(looseness[:, span] < LEAVING, np.abs(heights[:, span]), np.inf).argmin(0)
            # A hand that only grazes a second part stays on the first.
            lasting = np.zeros(len(nearest), bool)
            for number in np.unique(nearest):
                for run in runs(nearest == number):
                    lasting[run] = (run.stop - run.start) * step >= 2 * SHORTEST
            frames = np.flatnonzero(lasting)
            if len(frames):
                nearest = nearest[frames[np.searchsorted(frames, np.arange(len(nearest))).clip(max=len(frames) - 1)]]
            else:
                nearest[:] = np.bincount(nearest).argmax()
            for number in np.unique(nearest).tolist():
                yield from (
                    (slice(span.start + run.start, span.start + run.stop), number) for run in runs(nearest == number)
                )


def _hangs(posed: PosedVolume, side: str) -> Bools:
    upper, lower = (posed.volume.find(kind, side) for kind in (UPPER_ARM, FOREARM))
    if upper is None or lower is None:
        return np.zeros(len(posed.world), bool)
    arm, forearm = (posed.axes[each].rotations[..., 2] for each in (upper, lower))
    return np.asarray(np.maximum(angle_between(forearm, -UP), angle_between(forearm, arm)) < HANGING)


def speed_of(path: Floats, step: float) -> Floats:
    """Over a fifth of a second, so that a capture's jitter does not count."""
    radius = max(round(SHORTEST / 2 / step), 1)
    around = windows(path, radius)
    return norm(around[..., -1] - around[..., 0]) / (2 * radius * step)


def eased(inside: Bools, step: float, seconds: float = EASE) -> Floats:
    """One on these frames, and down to zero within so many seconds of them."""
    return 1 - smoothstep(frames_from(inside) * step, 0.0, seconds)


def _mask(span: slice, count: int) -> Bools:
    return (np.arange(count) >= span.start) & (np.arange(count) < span.stop)
