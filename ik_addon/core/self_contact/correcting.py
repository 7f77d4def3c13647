"""Correcting a clip's limbs against its body: which terms it gets, and their tolerances."""

from typing import NamedTuple

import numpy as np

from .. import progress, quaternions
from ..arrays import UP, Bools, Floats, resampled, smoothstep
from ..body import chains
from ..body.figure import Figure
from ..body.volume import ARM, FINGERS, FOOT, FOREARM, HAND, LEG, SHIN, THIGH, TRUNK, PosedVolume, Volume
from ..motion.posture import Goal, Markers
from ..motion.residuals import Term
from ..pose import Pose
from .limbs import Limbs
from .terms import Attached, OnSkin, Outside
from .touches import (
    SIDES,
    TOUCHING,
    Meeting,
    Touch,
    eased,
    hand_line,
    meeting_of,
    on_floor,
    speed_of,
    spot_on,
    touches_of,
)

# Lengths are in sizes. These are the terms' σ:
OUTSIDE = 0.004  # of each of the deepest probes
ON_SKIN, HANGING_ON_SKIN = 0.003, 0.012
SPOT, MEETING = 0.03, 0.015  # of a hand's place on the body, and against the other hand
HELD, LEVEL_SWING = 0.001, 0.005  # of what rests on the ground, and of the height of a foot that does not
SEEN = 0.01  # an overlap that is less deep is within the volume's error
WEDGED, SPREADING = 0.035, 0.5  # a depth that a solve leaves only where it is stuck; and seconds around that
NEAR = 0.2  # from the skin: a hand that is further off is drawn by its spot alone
STILL = 0.3  # a second
LIFTING = 0.1  # seconds in which a resting part is let go
RATE = 24  # frames a second, at least, on which the correction is solved. It is smooth, so those between follow
WINDOW, OVERLAP = 2000, 60  # of those frames: solved at once, and shared with the next window


class Source(NamedTuple):
    """The clip that shows what the hands are meant to touch."""

    volume: Volume
    pose: Pose


class Intended(NamedTuple):
    touches: list[Touch]
    meeting: Meeting | None
    is_own: bool  # they are those of the clip that is corrected, so its hands are in their places already

    @classmethod
    def of(cls, posed: PosedVolume, step: float, is_own: bool) -> "Intended":
        touches = touches_of(posed, step)
        return cls(touches, meeting_of(posed, touches, step), is_own)


def corrected(
    pose: Pose, figure: Figure, volume: Volume, step: float, source: Source | None = None, collides: bool = True
) -> Pose:
    """The pose with its limbs out of its body, and its hands touching as the `source`'s do, or else as they did."""
    count, solved = len(pose), pose.copy()
    keys = np.linspace(0, count - 1, -(-(count - 1) // max(int(1 / (RATE * step) + 1e-6), 1)) + 1).round().astype(int)
    step *= max(count - 1, 1) / max(len(keys) - 1, 1)
    changes, totals = np.zeros((len(keys), len(pose.skeleton), 3)), np.zeros(len(keys))
    for start in range(0, max(len(keys) - OVERLAP, 1), WINDOW - OVERLAP):
        progress.report(start / len(keys))
        window = slice(start, start + WINDOW)
        given, shown = (
            pose[keys[window]].precise(),
            source and Source(source.volume, source.pose[keys[window]].precise()),
        )
        result = _corrected(given, figure, volume, step, shown, collides)
        shares = np.minimum(np.arange(len(given)), np.arange(len(given))[::-1]) + 1.0
        if result is not given:
            change = quaternions.multiply(result.rotation, quaternions.inverse(given.rotation))
            changes[window] += quaternions.to_vector(change) * shares[:, None, None]
        totals[window] += shares
    places = np.interp(np.arange(count), keys, np.arange(len(keys)))
    bones = np.flatnonzero(np.abs(changes / totals[:, None, None]).max((0, 2)) > 1e-7)
    for bone in bones:
        change = quaternions.from_vector(resampled(changes[:, bone] / totals[:, None], places))
        solved.rotation[:, bone] = quaternions.multiply(change, pose.rotation[:, bone])
    chains.obey_limits(solved, bones.tolist())
    return solved


def _corrected(pose: Pose, figure: Figure, volume: Volume, step: float, source: Source | None, collides: bool) -> Pose:
    """Legs go first, since hands rest on them. Limbs that need nothing are left as they are."""
    posed = PosedVolume(volume, pose, step)
    depths = _depths(posed).max(0) if collides else np.zeros(len(volume.parts))
    if depths[volume.of(LEG)].max(initial=0.0) > SEEN and not volume.is_guessed:
        legs = Limbs(pose, posed.world, figure, figure.legs[0], step)
        pose = legs.solved([_outside(posed, LEG), *_held(posed, legs, _resting_legs(posed, step), step)])
        posed = PosedVolume(volume, pose, step)
    intended = source and Intended.of(PosedVolume(*source, step), step, False)
    is_inside = depths[volume.of(ARM)].max(initial=0.0) > SEEN
    if not figure.arms or not (is_inside or (intended and (intended.touches or intended.meeting))):
        return pose
    intended, arms = intended or Intended.of(posed, step, True), Limbs(pose, posed.world, figure, figure.arms, step)
    terms = [
        *_touching(posed, intended),
        *_meeting(posed, intended.meeting),
        *_held(posed, arms, _resting_arms(posed, step), step),
    ]
    if not (collides and volume.of(ARM)):
        return arms.solved(terms)
    solved = arms.solved(terms := [*terms, _outside(posed, ARM)])
    moved = PosedVolume(volume, solved, step)
    if (left := _arm_depths(moved)).max() <= SEEN:
        return solved
    # Arms draw the skin of the chest and shoulders with them, so a large correction changes the trunk that it avoids.
    posed.maps |= {trunk: moved.map_of(trunk) for trunk in volume.of([TRUNK])}
    # An arm that points through the body is pushed along itself, and stays wedged. It is brought in from outside.
    if not (is_wedged := left > WEDGED).any():
        return arms.solved(terms)
    arms.spread(np.column_stack([eased(each, step, SPREADING) for each in is_wedged.T]))
    again = arms.solved(terms)
    return again if (_arm_depths(PosedVolume(volume, again, step)) ** 2).sum() < (left**2).sum() else solved


def _depths(posed: PosedVolume) -> Floats:
    """`(frames, parts)`: how deep each is in another, in sizes."""
    depths = np.zeros((len(posed.world), len(posed.volume.parts)))
    for _, gaps in posed.overlaps():
        np.maximum.at(depths, (gaps.frames, posed.volume.owners[gaps.points]), -gaps.distances / posed.volume.size)
    return depths


def _arm_depths(posed: PosedVolume) -> Floats:
    """`(frames, sides)`"""
    depths = _depths(posed)
    return np.column_stack([depths[:, posed.volume.of(ARM, side)].max(1, initial=0.0) for side in SIDES])


def _outside(posed: PosedVolume, kinds: tuple[str, ...]) -> Outside:
    volume = posed.volume
    return Outside(posed, [volume.probes_of(volume.of(kinds, side)) for side in SIDES], OUTSIDE * volume.size)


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
    palm, weights = posed.middle(left), meeting.weights[:, None]
    goal = palm + weights * (posed.middle(right) + meeting.offsets * size - palm)
    hands = [volume.of((HAND, FINGERS), side) for side in SIDES]
    closed = meeting.weights * (1 - smoothstep(meeting.gaps, TOUCHING, 3 * TOUCHING)) / (ON_SKIN * size)
    return [
        Attached(palm, volume.carriers[left], goal, volume.carriers[right], meeting.weights / (MEETING * size)),
        OnSkin(posed, volume.probes_of(hands[0]), hands[1], closed, meeting.gaps * size, NEAR * size),
    ]


def _resting_arms(posed: PosedVolume, step: float) -> dict[int, Bools]:
    """The frames on which hands and forearms rest on the floor."""
    return {part: on_floor(posed, part) & _is_still(posed, part, step) for part in posed.volume.of((HAND, FOREARM))}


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


def _held(posed: PosedVolume, limbs: Limbs, resting: dict[int, Bools], step: float) -> list[Term]:
    """A few points of each part stay in the world while it rests. A foot that does not still keeps its height."""
    volume, terms = posed.volume, list[Term]()
    for part, rests in resting.items():
        is_foot = volume.parts[part].kind == FOOT
        if rests.any() or is_foot:
            places = posed.probes[:, volume.probes_of([part])[::4]]
            weights = (
                eased(rests, step, LIFTING)[:, None, None] ** 4 / HELD + is_foot * UP / LEVEL_SWING
            ) / volume.size
            markers = Markers(places, np.full(places.shape[1], limbs.mechanism.node_of[volume.carriers[part]]))
            terms.append(Goal(markers, np.zeros(places.shape), np.broadcast_to(weights, places.shape)))
    return terms
