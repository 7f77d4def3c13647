"""Putting each stance on its foothold, in the space of the ground that it stands on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .. import progress, quaternions
from ..arrays import LEVEL, UP, Floats, Ints, cross, inverted, norm, shortened, transform
from ..solvers import banded
from . import footholds
from .foot import Foot
from .footholds import Foothold, Footprint
from .lock import locked, on_plane, untwisted
from .stances import Stance, Walker
from .terrain import STEP_UP, Terrain

APPROACH = 0.15  # seconds of swing on each side of a stance that its foothold must leave room for
QUICK_STEP = 0.2  # seconds: stances of one foot this close together are best placed alike


@dataclass(frozen=True, eq=False)
class Placement:
    """Ground space is the world as it is on the stance's flattest frame."""

    stance: Stance
    foothold: Foothold
    to_world: Floats  # (stance frames, 4, 4), from ground space
    ball: Floats  # (3,): where the ball is on the flattest frame
    ceilings: Floats  # (stance frames,)
    grounded: bool
    yaw: float  # a further turn that the user gave the foot


def plan(
    feet: Sequence[Foot],
    links: Sequence[Ints],
    stances: Sequence[Stance],
    walker: Walker,
    terrain: Terrain,
    belt: Floats | None,
    step: float,
    set_by_hand: Mapping[Stance, Floats],
) -> list[Placement]:
    """Choose every stance's place, but for those `set_by_hand`, whose world matrices give a middle and a heading.

    `belt` is the travel `(frames, 3)` of an in-place clip's treadmill.
    """
    surfaces, spaces, offsets = [], [], []
    for stance in stances:
        surface = walker.step(feet[stance.leg].points[stance.flattest], stance.flattest)
        motion = None if surface is None else terrain.motion(surface.part)
        space = np.tile(np.eye(4), (len(stance.frames), 1, 1))
        if belt is not None:
            space[:, :3, 3] = belt[stance.span] - belt[stance.flattest]
        if motion is not None:
            space = motion[stance.span] @ inverted(motion[stance.flattest]) @ space
        surfaces.append(surface)
        spaces.append(space)
        offsets.append(walker.offset)
    # Stances before the first ground keep to its height.
    first = next((index for index, surface in enumerate(surfaces) if surface), 0)
    offsets[:first] = offsets[first : first + 1] * first

    level = [
        _on_level_floor(feet[s.leg], s, space, terrain.size, step) for s, space in zip(stances, spaces, strict=True)
    ]
    centring = _centring(stances, [pull for _, pull in level], step)
    placements: list[Placement] = []
    latest: dict[int, Placement] = {}
    for index, (stance, surface, space) in enumerate(zip(stances, surfaces, spaces, strict=True)):
        foot, held = feet[stance.leg], level[index][0]
        low = foot.points[stance.flattest, :, 2].min()
        progress.report(0.5 * index / len(stances))
        yaw, anchor, chosen = 0.0, stance.flattest - stance.span.start, set_by_hand.get(stance)
        if chosen is not None:
            ahead, wanted = held.forward[anchor], chosen[:3, 1]
            yaw = float(np.arctan2(cross(ahead, wanted)[2], (ahead * LEVEL) @ wanted))
            held = held.turned(quaternions.from_vector(yaw * UP))
            centring[index] = (chosen[:3, 3] - held.points[anchor].mean(0)) * LEVEL
        footprint = _footprint(foot, stance, held.shifted(centring[index]), links[stance.leg], step)
        pulls = [(placements[-1].foothold.shift, 0.5)] if placements else []
        if before := latest.get(stance.leg):
            swing = (stance.span.start - before.stance.span.stop + 1) * step
            pulls.append((before.foothold.shift, (QUICK_STEP * 1.5 / swing) ** 4))
        ceiling = surface.ceiling if surface else low + offsets[index] + STEP_UP * terrain.size
        found = surface and footholds.choose(
            terrain, footprint, stance.flattest, ceiling, pulls, belt is None and chosen is None
        )
        foothold = found or Foothold(np.zeros(3), footprint.flat[0] * LEVEL + (low + offsets[index]) * UP, np.zeros(2))
        ball = held.ball[anchor] + centring[index] + foothold.shift
        ceilings = ceiling + transform(space, foothold.point)[:, 2] - foothold.point[2]
        latest[stance.leg] = Placement(stance, foothold, space, ball, ceilings, found is not None, yaw)
        placements.append(latest[stance.leg])
    return placements


def settle(
    foot: Foot, place: Placement, links: Ints, terrain: Terrain, align: float, steepest: float, step: float
) -> Foot:
    """The frames of one stance, tilted to the foothold, locked, and resting on the real ground."""
    stance, size = place.stance, terrain.size
    anchor = stance.flattest - stance.span.start
    normal = np.array([*-place.foothold.slope, 1.0])
    tilt = quaternions.from_vector(align * shortened(quaternions.to_vector(quaternions.between(UP, normal)), steepest))

    tilt = quaternions.multiply(tilt, quaternions.from_vector(place.yaw * UP))
    held = untwisted(_in_ground_space(foot[stance.span], place.to_world), anchor, step).turned(tilt)
    held = held.shifted((place.ball - held.ball[anchor]) * LEVEL)
    held = locked(held, on_plane(held.points[..., 2] - place.foothold.heights(held.points)), anchor, size)
    guess = held.points[..., 2] - place.foothold.heights(held.points)
    held, guess = held.shifted(-guess.min(1)[:, None] * UP), guess - guess.min(1, keepdims=True)
    if not place.grounded:
        return held.carried(place.to_world)

    # The plane was a guess: edges and bumps decide which spot really bears the weight.
    found = terrain.clearance(held.carried(place.to_world).points, links, stance.frames, place.ceilings)
    if np.abs(found.gaps - guess).max() > 1e-4 * size:
        held = locked(held, found, anchor, size)
        found = terrain.clearance(held.carried(place.to_world).points, links, stance.frames, place.ceilings)
    return held.carried(place.to_world).shifted(-np.where(found.least < 0.5 * size, found.least, 0.0)[:, None] * UP)


def _in_ground_space(foot: Foot, to_world: Floats) -> Foot:
    """The foot as the ground sees it. A platform that rocks takes the foot with it, so only its yaw is undone."""
    turn = quaternions.normalized(quaternions.from_matrix(to_world) * [1.0, 0.0, 0.0, -1.0])
    return foot.turned(turn).shifted(transform(inverted(to_world), foot.ankle) - foot.ankle)


def _on_level_floor(foot: Foot, stance: Stance, space: Floats, size: float, step: float) -> tuple[Foot, Floats]:
    """A stance locked on a floor at height zero, and how far that moves the ankle on each frame."""
    anchor = stance.flattest - stance.span.start
    free = untwisted(_in_ground_space(foot[stance.span], space), anchor, step)
    held = locked(free, on_plane(free.points[..., 2]), anchor, size)
    return held.shifted(-held.points[..., 2].min(1)[:, None] * UP), held.ankle - free.ankle


def _centring(stances: Sequence[Stance], pulls: list[Floats], step: float) -> Floats:
    """Per stance, the shift that spreads its correction over both ends and keeps quick steps gentle."""
    shifts = np.zeros((len(stances), 3))
    for leg in {stance.leg for stance in stances}:
        own = [index for index, stance in enumerate(stances) if stance.leg == leg]
        swings = np.array([stances[b].span.start - stances[a].span.stop + 1 for a, b in pairwise(own)])
        ties = (QUICK_STEP / (swings * step)) ** 3
        jumps = np.array([pulls[b][0] - pulls[a][-1] for a, b in pairwise(own)]).reshape(-1, 3)
        right = -np.array([_middle(pulls[index]) for index in own])
        right[:-1] += ties[:, None] * jumps
        right[1:] -= ties[:, None] * jumps
        diagonal = 1 + np.pad(ties, (1, 0)) + np.pad(ties, (0, 1))
        shifts[own] = banded.solve(diagonal, -ties, np.zeros(0), right)
    return shifts


def _middle(path: Floats) -> Floats:
    """Half way between the ends of a path's longest extent."""
    end = path[norm(path - path.mean(0)).argmax()]
    return (end + path[norm(path - end).argmax()]) / 2


def _footprint(foot: Foot, stance: Stance, held: Foot, links: Ints, step: float) -> Footprint:
    """The locked stance, with the swings around it attached as the clip has them."""
    span, reach = stance.span, max(1, round(APPROACH / step))
    before, after = slice(max(span.start - reach, 0), span.start), slice(span.stop, span.stop + reach)
    landing = foot.points[before] + (held.ankle[0] - foot.ankle[span.start])
    leaving = foot.points[after] + (held.ankle[-1] - foot.ankle[span.stop - 1])
    leeway = np.concatenate([np.arange(len(landing), 0, -1), np.zeros(len(held.ankle)), np.arange(1, len(leaving) + 1)])
    anchor = stance.flattest - span.start
    swept = np.concatenate([landing, held.points, leaving])
    swept = np.concatenate([swept, swept[:, links].mean(2)], axis=1)
    return Footprint(held.points[anchor], held.forward[anchor], swept, leeway * step)
