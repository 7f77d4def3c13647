"""What is asked of a clip's arms and legs besides staying outside: touches, meeting hands, and what rests."""

from typing import NamedTuple

import numpy as np

from ..arrays import LEVEL, UP, Bools, Floats, runs, smoothstep, unit, windows
from ..body.volume import ARM, FINGERS, FOOT, FOREARM, HAND, SHIN, THIGH, TRUNK, PosedVolume
from ..motion.posture import Goal, Markers, SmoothPaths
from ..motion.residuals import Term
from .limbs import Limbs
from .terms import AboveFloor, Attached, OnSkin
from .touches import (
    SIDES,
    TOUCHING,
    Meeting,
    Touch,
    eased,
    hand_line,
    meeting_of,
    on_floor,
    palm_ends,
    speed_of,
    spot_on,
    touches_of,
)

# Lengths are in sizes. These are the terms' σ:
ON_SKIN, HANGING_ON_SKIN = 0.003, 0.012
SPOT, MEETING = 0.03, 0.015  # of a hand's place on the body, and against the other hand
STOPPED = 0.005  # the latter, where a clap has to stop short
CLOSING = 0.02  # of the gap between hands that meet. If firmer, the wrists bend until the fingertips close it
FREE_HEIGHT, MEETING_HEIGHT = 0.12, 0.05  # of a hand that touches nothing, and of two that meet
HELD, LEVEL_SWING = 0.001, 0.005  # of what rests on the ground, and of the height of a foot that does not
CREEP = 0.00005  # of a standing foot's travel from frame to frame, where it is not held to its place

NEAR = 0.2  # from the skin: a hand that is further off is drawn by its spot alone
LOW, FLIGHT = 0.4, 0.6  # over the floor: an arm that stays higher is not moved down to it. And a jump's seconds
CLEARANCE = 0.015  # from the floor, since a fingertip between two probes may be lower
STILL = 0.3  # a second
LIFTING = 0.1  # seconds in which a resting part is let go


class Intended(NamedTuple):
    touches: list[Touch]
    meeting: Meeting | None
    is_own: bool  # they are those of the clip that is corrected, so its hands are in their places already

    @classmethod
    def of(cls, posed: PosedVolume, step: float, is_own: bool) -> "Intended":
        touches = touches_of(posed, step)
        return cls(touches, meeting_of(posed, touches, step), is_own)


def of_arms(posed: PosedVolume, arms: Limbs, intended: Intended, step: float) -> list[Term]:
    return [
        *_touching(posed, intended),
        *_meeting(posed, intended.meeting),
        *_level(posed, arms, intended),
        *_above_floor(posed, step),
        *_held(posed, arms, _resting_arms(posed, step), step, np.zeros(len(posed.world), bool)),
    ]


def of_legs(posed: PosedVolume, legs: Limbs, step: float, overlapping: Bools, deep: Bools) -> list[Term]:
    """Feet that stand in each other have to stand further apart. Where they are `deep`, so does one that is passed."""
    resting = _resting_legs(posed, step)
    both_rest = np.all([resting[foot] for foot in posed.volume.of([FOOT])], 0)
    return _held(posed, legs, resting, step, overlapping & both_rest | deep)


def _touching(posed: PosedVolume, intended: Intended) -> list[Term]:
    volume, size, terms = posed.volume, posed.volume.size, list[Term]()
    for side in SIDES:
        hand = volume.find(HAND, side)
        touches = {
            number: (touch, part)
            for number, touch in enumerate(intended.touches)
            if touch.side == side and (part := volume.find(*touch.part)) is not None
        }
        if hand is None or not touches:
            continue
        (wrist, palm), probes = hand_line(posed, hand), volume.probes_of(volume.of((HAND, FINGERS), side))
        # Where one touch hands over to the next, the two share the hand.
        total = np.maximum(sum(touch.weights for touch, _ in touches.values()), 1.0)
        shares, firmness, pulls = np.zeros(len(palm)), np.zeros(len(palm)), dict[int, list[Floats]]()
        for touch, part in touches.values():
            share = touch.weights / total
            shares, firmness = shares + share, firmness + share / (HANGING_ON_SKIN if touch.spots is None else ON_SKIN)
            if touch.spots is not None and not intended.is_own:
                point = wrist + touch.share * (palm - wrist)
                goal = point + touch.weights[:, None] * (spot_on(posed, part, touch) - point)
                pulls.setdefault(part, []).append(share[:, None] * np.column_stack([point, goal, np.ones(len(point))]))
        for part, listed in pulls.items():
            sums = np.sum(listed, axis=0)
            point, goal = np.split(sums[:, :6] / np.maximum(sums[:, 6:], 1e-12), 2, axis=1)
            terms.append(
                Attached(point, volume.carriers[hand], goal, volume.carriers[part], np.sqrt(sums[:, 6]) / (SPOT * size))
            )
        # The spot on a thigh may lie under a belly or a skirt, and the hand then rests on that.
        parts = sorted({*(part for _, part in touches.values()), *volume.of((TRUNK, THIGH))})
        given = np.min([posed.clearance(probes, part, NEAR * size) for part in parts], axis=0)
        gaps = (1 - shares) * np.maximum(given, 0.0)
        terms.append(OnSkin(posed, probes, parts, firmness / size, gaps, NEAR * size))
    return terms


def _meeting(posed: PosedVolume, meeting: Meeting | None) -> list[Term]:
    volume, size = posed.volume, posed.volume.size
    left, right = (volume.find(HAND, side) for side in SIDES)
    if meeting is None or left is None or right is None:
        return []
    # Two points of each hand also keep the angle between them, or the fingers of a clap would cross.
    points, firmness = (
        palm_ends(posed, left),
        meeting.weights / (np.sqrt(2) * np.where(meeting.is_stopped, STOPPED, MEETING) * size),
    )
    thicker = max(volume.parts[left].radius + volume.parts[right].radius - meeting.thickness * size, 0.0)
    offsets = meeting.offsets * size + thicker * unit(meeting.offsets.mean(1, keepdims=True))
    goals = points + meeting.weights[:, None, None] * (palm_ends(posed, right) + offsets - points)
    hands = [volume.of((HAND, FINGERS), side) for side in SIDES]
    closed = meeting.weights * (1 - smoothstep(meeting.gaps, TOUCHING, 3 * TOUCHING)) / (CLOSING * size)
    return [
        *(
            Attached(points[:, end], volume.carriers[left], goals[:, end], volume.carriers[right], firmness)
            for end in (0, 1)
        ),
        OnSkin(posed, volume.probes_of(hands[0]), hands[1], closed, meeting.gaps * size, NEAR * size),
    ]


def _level(posed: PosedVolume, arms: Limbs, intended: Intended) -> list[Term]:
    """A free hand keeps its height, so it goes round a belly and does not climb it.

    Hands that meet do so as high on the trunk as the source's, or long arms would clasp them under the knees.
    """
    volume = posed.volume
    if not (hands := volume.of([HAND])):
        return []
    places = np.stack([hand_line(posed, hand)[0] for hand in hands], 1)
    free = np.ones(places.shape[:2])
    for number, hand in enumerate(hands):
        for touch in (
            each for each in intended.touches if each.side == volume.parts[hand].side and each.spots is not None
        ):
            free[:, number] *= 1 - touch.weights
    markers = Markers(places, arms.mechanism.node_of[volume.carriers[hands]])
    weights = free / FREE_HEIGHT
    rises, meeting, trunk = np.zeros(places.shape), intended.meeting, volume.find(TRUNK)
    if meeting and meeting.heights is not None and trunk is not None:
        wanted = posed.axes[trunk].origins[:, 2] + meeting.heights * np.median(posed.axes[trunk].lengths)
        rises[..., 2] = (meeting.weights * (wanted - places[..., 2].mean(1)))[:, None]
        weights = free * np.maximum(meeting.weights / MEETING_HEIGHT, 1 / FREE_HEIGHT)[:, None]
    return [Goal(markers, rises, weights[..., None] * UP / volume.size)]


def _above_floor(posed: PosedVolume, step: float) -> list[Term]:
    """An arm is not pushed into the ground, which is as low as the body gets around each frame."""
    volume, heights = posed.volume, posed.probes[..., 2]
    floor = windows(heights.min(1), round(FLIGHT / 2 / step)).min(1)
    terms = list[Term]()
    for probes in (volume.probes_of(volume.of(ARM, side)) for side in SIDES):
        if ((own := heights[:, probes].min(1, initial=np.inf)) < floor + LOW * volume.size).any():
            terms.append(
                AboveFloor(posed, probes, np.minimum(floor + CLEARANCE * volume.size, own), HELD * volume.size)
            )
    return terms


def _resting_arms(posed: PosedVolume, step: float) -> dict[int, Bools]:
    """The frames on which hands and forearms rest on the floor."""
    found = {part: on_floor(posed, part) & _is_still(posed, part, step) for part in posed.volume.of((HAND, FOREARM))}
    for rests in found.values():
        for run in runs(rests):  # a part that only turns back is still for a moment too
            rests[run] = (run.stop - run.start) * step > LIFTING or rests.all()
    return found


def _resting_legs(posed: PosedVolume, step: float) -> dict[int, Bools]:
    """A foot may bear weight while it is still or, as in a walk in place, the lower one. So may a shin on the floor."""
    volume = posed.volume
    lows = {part: posed.probes[:, volume.owners == part, 2].min(1) for part in volume.of([FOOT])}
    feet = {
        part: _is_still(posed, part, step) | (low <= np.min(list(lows.values()), axis=0)) for part, low in lows.items()
    }
    return feet | {part: on_floor(posed, part) & _is_still(posed, part, step) for part in volume.of([SHIN])}


def _is_still(posed: PosedVolume, part: int, step: float) -> Bools:
    return speed_of(posed.middle(part), step) < STILL * posed.volume.size


def _held(posed: PosedVolume, limbs: Limbs, resting: dict[int, Bools], step: float, crowded: Bools) -> list[Term]:
    """A few points of each part stay in the world while it rests. A foot that does not still keeps its height.

    A stance that has `crowded` frames may go elsewhere on the floor, as a whole.
    """
    volume, terms = posed.volume, list[Term]()
    for part, rests in resting.items():
        is_foot = volume.parts[part].kind == FOOT
        if rests.any() or is_foot:
            places = posed.probes[:, volume.probes_of([part])[::4]]
            is_placed = rests.copy()
            for stance in runs(rests) if crowded.any() else ():
                is_placed[stance] = not crowded[stance].any()
            level, upward = (eased(each, step, LIFTING)[:, None, None] ** 4 / HELD for each in (is_placed, rests))
            weights = (level * LEVEL + (upward + is_foot / LEVEL_SWING) * UP) / volume.size
            markers = Markers(places, np.full(places.shape[1], limbs.mechanism.node_of[volume.carriers[part]]))
            none = np.zeros(places.shape)
            terms.append(Goal(markers, none, np.broadcast_to(weights, places.shape)))
            if (still := none[..., 0] + (rests & ~is_placed)[:, None]).any():
                terms.append(
                    SmoothPaths(
                        markers, np.ones(places.shape[1]), none, still, none, np.inf, np.inf, CREEP * volume.size
                    )
                )
    return terms
