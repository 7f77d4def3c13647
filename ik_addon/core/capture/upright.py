"""Which way is up in a capture whose file does not say. No joint is known by name.

Each of the six directions collects evidence. A body that lies or crawls looks upright along the wrong one, so how it is
held up counts for more than which way it points.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints, norm, unit
from ..body.anatomy import longest_way

AXES = ("y", "z", "x", "-y", "-z", "-x")  # the first is the usual one, and wins a tie
DIRECTIONS = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0], [0, -1, 0], [0, 0, -1], [-1, 0, 0]], float)
LAG = 0.1  # seconds over which speeds are taken: less than a runner's stance, and more than a capture's shake

# Lengths are shares of the longest way through the skeleton, which on a human is about 2.3 m.
NEAR = 0.05  # an ankle's height: joints this near to the lowest, or to a level, are on it
STILL, MOTIONLESS = 0.2, 0.01  # a second: the most that a support moves, and the least that is more than noise
BALANCE = 0.12  # half a step: how far the body's centre may be from over its supports
BROAD = 0.13  # less than the shoulders' width
UPRIGHT = np.cos(np.radians(20))  # of the line from the feet to the body's centre, while it stands

# What each kind of evidence is worth, where it holds on every frame.
USUAL, AT_REST, STANDS, INVERTED, SUPPORTED, LIES, LEVEL, ON_ZERO = 1.0, 1.5, 2.0, -1.5, 2.0, 2.0, 1.0, 1.0


@dataclass(frozen=True)
class Vertical:
    axis: str
    rival: str = ""  # another axis, along which the body is stretched out as if it stood


def vertical(parents: Ints, rest: Floats, places: Floats, later: Floats) -> Vertical:
    """`rest` is `(joints, 3)`, parents first. `places` is `(frames, joints, 3)`, and `later` the same after `LAG`."""
    above = np.where(parents < 0, np.arange(len(parents)), parents)
    lengths = np.median(norm(places - places[:, above]), axis=0)
    # A root bone that stays behind on the floor is no part of the body.
    lengths[np.ptp(norm(places - places[:, above]), axis=0) > 0.1 * lengths] = 0.0
    size, (hips, feet) = longest_way(above, lengths), _legs(parents, lengths)
    if not feet:
        return Vertical(AXES[0])
    body = _below(parents, hips)
    weights = np.where(body, lengths, 0.0) * (np.arange(len(parents)) != hips)

    def centre(joints: Floats) -> Floats:
        return np.average((joints + joints[..., above, :]) / 2, axis=-2, weights=weights)

    def stands(joints: Floats) -> Floats:
        return (unit(centre(joints) - joints[:, feet].mean(1)) @ DIRECTIONS.T > UPRIGHT).mean(0)

    standing, lowest = stands(places), (places[:, body] @ DIRECTIONS.T).min(1) / size
    speeds = norm(later - places)[:, body] / (size * LAG)
    supported, lying = _support(places[:, body] / size, speeds, centre(places) / size, weights[body])
    has_root = np.ptp(places[:, hips], axis=0).any()  # hips that are pinned to one spot only seem to rest
    is_posed = np.sort(np.ptp(rest[body], axis=0))[1] > BROAD * size  # some suits lay every bone along one axis
    scores = (
        USUAL * (np.arange(6) == 0)
        + AT_REST * stands(rest[None]) * is_posed
        + STANDS * standing
        + INVERTED * np.roll(standing, 3)
        + SUPPORTED * supported / max(supported.max(), 1 / 3) * has_root  # a runner is down for a third of the time
        + LIES * lying * has_root
        + LEVEL * (np.abs(lowest - np.median(lowest, axis=0)) < NEAR).mean(0)
        + ON_ZERO * (np.abs(lowest) < NEAR).mean(0)
    )
    best, along = int(scores.argmax()), int(standing.argmax())
    return Vertical(AXES[best], AXES[along] if along != best and standing[along] > 0.5 else "")


def _support(places: Floats, speeds: Floats, centres: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """For each direction: how often the body is over lowest joints that rest, and how much of it those are."""
    is_still = (speeds < STILL) & (speeds < 3 * speeds.min(1, keepdims=True) + MOTIONLESS)
    balanced, resting = np.zeros((2, 6))
    for index, up in enumerate(DIRECTIONS):
        heights = places @ up
        holds = (is_still & (heights < heights.min(1, keepdims=True) + NEAR))[..., None]
        low, high = np.where(holds, places, 1e9).min(1), np.where(holds, places, -1e9).max(1)
        outside = np.maximum(np.maximum(low - centres, centres - high), 0.0) * (up == 0)
        balanced[index] = (norm(outside) < BALANCE).mean()
        resting[index] = np.average(holds[..., 0].mean(0), weights=weights)
    return balanced, resting


def _legs(parents: Ints, lengths: Floats) -> tuple[int, list[int]]:
    """The hips and the ends of the legs: where the skeleton first forks into a trunk and two long branches."""
    reach, bulk, ends = lengths.copy(), lengths.copy(), np.arange(len(parents))
    for joint in np.flatnonzero(parents >= 0)[::-1]:
        parent = parents[joint]
        bulk[parent] += bulk[joint]
        if lengths[parent] + reach[joint] > reach[parent]:
            reach[parent], ends[parent] = lengths[parent] + reach[joint], ends[joint]
    for joint in range(len(parents)):
        branches = sorted(np.flatnonzero(parents == joint), key=lambda child: -bulk[child])
        long = [child for child in branches if reach[child] > 0.25 * reach[joint] > 0]
        if len(long) >= 3:
            return joint, [int(ends[child]) for child in long[1:]]
    return 0, []


def _below(parents: Ints, top: int) -> Bools:
    inside = np.arange(len(parents)) == top
    for joint in range(top + 1, len(parents)):
        inside[joint] = parents[joint] >= 0 and inside[parents[joint]]
    return inside
