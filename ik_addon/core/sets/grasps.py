"""Where a hand with fingers does more than rest on furniture: it closes round a bar, or leans on its palm."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import quaternions
from ..arrays import Floats, Ints, across, angle_between, cross, dot, norm, perpendicular, shortened, unit
from ..body.sections import DIRECTIONS
from ..geometry.solid import Solid
from .hands import PALM, PER_RADIAN, Grip, Hand
from .holding import LONGEST_SLIP
from .touches import BRIEF, HANGS, Touch, lies_on_itself

REGRASP = 0.35  # seconds in which a hand goes from one hold to the next
LEANS = -0.5  # the sine of the slope from a shoulder down to a hand that may bear the body
# Radians.
ASKEW = 0.4  # that a bar may lie across the palm
ON_WALL, ROLLED, PITCHED = 0.7, 0.9, 1.7  # how far a palm turns to a wall; and to a top, about its length and its width
EXTENSION = 1.3  # of a wrist, at most
# Lengths are in sizes.
TO_BAR, TO_RUNG = 0.18, 0.33  # how far a hand goes; and one of a body that climbs, and so has to hold on
THICKEST, SHORTEST = 0.04, 0.13  # half of a bar's width, and of its length
ROOM = 0.07  # around a bar, for the hand
WANDERS = 0.3  # a hand that goes further in one rest takes a new hold
UNDER = np.array(
    [[-1.5, 0], [3.5, 0], [0, -1.2], [0, 1.2]]
)  # in `PALM`s: the heel, fingertips and sides of a flat hand


class Bars(NamedTuple):
    centres: Floats
    axes: Floats
    radii: Floats


def stays(hand: Hand, solid: Solid, at: Ints) -> Iterator[Ints]:
    """A rest, cut where the hand has crept too far for one hold."""
    path, pause = solid.local(hand.places[at], hand.frames[at]), round(REGRASP / hand.step)
    while len(at) * hand.step >= min(BRIEF, len(hand.frames) * hand.step):
        count = int(np.append(norm(path - path[0]) > WANDERS * hand.size, True).argmax())
        if count == len(at) or count * hand.step >= BRIEF:
            yield at[:count]
        at, path = at[count + pause :], path[count + pause :]


def round_a_bar(
    hand: Hand, solid: Solid, at: Ints, climbed: Floats | None, others: list[Grip]
) -> tuple[float, Grip] | None:
    """With its cost. `climbed` is how far the feet were moved to their rungs, if they are on any."""
    middle, size = int(at[len(at) // 2]), hand.size
    (side, ahead, back), knuckles = hand.axes(middle), hand.knuckles[middle, :3, 3]
    place, reach = (knuckles, TO_BAR * size) if climbed is None else (knuckles + climbed, TO_RUNG * size)
    if hand.reach[middle, 2] < HANGS or not len((bars := _bars(solid, place, hand.frames[middle], reach, size)).radii):
        return None
    axes = bars.axes * np.sign(bars.axes @ side)[:, None]
    swings = quaternions.to_vector(quaternions.between(np.broadcast_to(side, axes.shape), axes))
    turns = quaternions.from_vector(swings - shortened(swings, ASKEW))
    # About the bar, the hand rolls until its wrist is toward the elbow.
    forearms = across(unit(bars.centres - hand.matrices[middle, hand.arm.elbow, :3, 3] - (place - knuckles)), axes)
    rolls = quaternions.between(unit(across(quaternions.rotate(turns, ahead), axes)), unit(forearms), axes)
    rolls = quaternions.to_vector(rolls)
    turns = quaternions.multiply(quaternions.from_vector(rolls - shortened(rolls, ASKEW)), turns)
    normals = unit(across(quaternions.rotate(turns, back), axes))
    spots = bars.centres + bars.radii[:, None] * normals
    costs = np.where(norm(spots - place) < reach, norm(spots - place), np.inf)
    costs += PER_RADIAN * size * norm(quaternions.to_vector(turns))
    for other in (each.hold for each in others if np.isin(each.hold.frames, at).any()):
        costs[norm(spots - other.targets[len(other.targets) // 2]) < 3 * PALM * size] = np.inf
    best = costs.argmin()
    gap = float(norm(spots[best] - knuckles))
    if np.isinf(costs[best]) or lies_on_itself(hand.flesh, hand.matrices, middle, hand.points(middle), back, gap):
        return None
    target = spots[best] + quaternions.rotate(turns[best], hand.places[middle] - knuckles)
    return float(costs[best]), hand.laid(solid, at, middle, target, normals[best], turns[best])._replace(wraps=True)


def _bars(solid: Solid, place: Floats, frame: Ints, reach: float, size: float) -> Bars:
    """Near a `place`, the spots where the solid is long and thin, with room all round.

    Seen from a sphere of probes, such a spot's nearest faces have normals on all sides of one axis, and none along it.
    """

    def nearest(points: Floats, within: float) -> Floats:
        return solid.closest(points.reshape(-1, 3), np.full(points.size // 3, frame), within).reshape(points.shape)

    seeds = nearest(place + np.multiply.outer([0.3, 0.6, 0.9], DIRECTIONS * reach), reach).reshape(-1, 3)
    seeds = seeds[norm(seeds - place) < reach]
    probes = seeds[:, None] + DIRECTIONS * ROOM * size
    spots = nearest(probes, 2 * ROOM * size)
    axes = np.linalg.eigh(np.einsum("ski,skj->sij", *[unit(probes - spots)] * 2))[1][..., 0]
    first = perpendicular(axes, np.array([0.6, 0.0, 0.8]))
    angles = np.arange(8)[:, None] * np.pi / 4
    ring = np.cos(angles) * first[:, None] + np.sin(angles) * cross(axes, first)[:, None]
    centres = seeds
    for _ in range(2):
        spots = nearest(centres[:, None] + ring * (ROOM + THICKEST) * size / 2 * 1.5, 2 * ROOM * size)
        centres = centres + across(spots.mean(1) - centres, axes)
    offsets = spots - centres[:, None]
    radii = dot(offsets, ring).mean(1)
    ends = centres[:, None] + np.multiply.outer([-1, 1], axes * SHORTEST * size).swapaxes(0, 1)
    is_long = norm(nearest(ends, 2 * THICKEST * size) - ends).max(1, initial=0.0) < radii + THICKEST * size / 3
    is_round = (norm(offsets).max(1, initial=0.0) < THICKEST * size) & (dot(offsets, ring).min(1, initial=1.0) > 0)
    is_bar = is_long & is_round & (np.abs(dot(offsets, axes[:, None])).max(1, initial=0.0) < THICKEST * size / 3)
    return Bars(centres[is_bar], axes[is_bar], radii[is_bar])


def on_its_palm(hand: Hand, touch: Touch, sits: bool) -> Grip | None:
    """In place of a `touch` by whatever of the hand is nearest, if that is an open hand's, on a wide surface."""
    at, solid, size = touch.frames, touch.solid, hand.size
    middle = int(at[len(at) // 2])
    frame, (side, ahead, back), heads = hand.frames[[middle]], hand.axes(middle), hand.matrices[middle, :, :3, 3]
    normal = solid.at(frame)[0, :3, :3] @ touch.normal
    gap = float(solid.local(hand.places[[middle]], frame)[0] @ touch.normal - np.median(touch.levels))
    finger = heads[list(hand.fingers[len(hand.fingers) // 2])]
    is_fist = len(finger) > 1 and dot(unit(finger[-1] - finger[-2]), ahead) < -0.2
    moves = norm(np.ptp(solid.local(hand.places[at], hand.frames[at]), axis=0)) > LONGEST_SLIP * size
    # Fingertips that are nearer to it than the palm may be typing, unless the body leans on them.
    leans = normal[2] > 0.7 and hand.reach[middle, 2] < LEANS and not sits
    if is_fist or moves or touch.shift.any() or not (leans or abs(gap) < abs(touch.gap)):
        return None
    turn = quaternions.between(back, normal)
    forward = quaternions.rotate(turn, ahead)
    is_easy = angle_between(back, normal) < (PITCHED if normal[2] > 0.7 else ON_WALL)
    is_easy &= abs(dot(side, normal)) < np.sin(ROLLED)
    is_easy &= (
        angle_between(across(heads[hand.arm.wrist] - heads[hand.arm.elbow], cross(forward, normal)), forward)
        < EXTENSION
    )
    spot = hand.places[middle] - gap * normal
    under = spot + UNDER @ [forward, cross(forward, normal)] * PALM * size
    if not (is_easy and (np.abs(hand.rises(solid, under, normal, middle)[0]) < PALM * size / 3).all()):
        return None
    grip = hand.laid(solid, at, middle, spot, normal, turn)
    return grip._replace(hold=replace(grip.hold, bears=True))
