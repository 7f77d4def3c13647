"""Steps for a body that has none: when each foot is down, where, and how it swings between."""

from dataclasses import dataclass

import numpy as np

from ..arrays import LEVEL, UP, Bools, Floats, Ints, cross, dot, inverted, norm, resampled, smoothstep, transform, unit
from ..contacts import footholds
from ..contacts.footholds import SweptSole
from ..contacts.storeys import Walker
from ..contacts.terrain import Terrain

PAD = 0.03 * np.array([[1, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0]])  # leg lengths: the room that a foot needs
STILL = (0.002, 0.03)  # a shorter step is not taken, and a longer one is lifted fully


@dataclass(frozen=True, eq=False)
class Steps:
    """One foot. Arrays have a value for each frame."""

    path: Floats
    footing: Floats  # the same without the lift
    planted: Bools
    groundless: Bools
    moment: Floats  # the fractional frame on which the body has the heading that the foot has


def timing(pattern: str, places: Floats) -> tuple[Floats, float]:
    """Each leg's lag, in periods, and the usual duty factor. `places` are forward and left of the centre."""
    count, left = len(places), places[:, 1] > 0
    if pattern in ("tripod", "trot", "biped"):
        around = np.argsort(np.argsort(np.arctan2(places[:, 1], places[:, 0])))
        return around % 2 / 2, 0.6 if pattern == "biped" else 0.5
    from_rear = np.array(
        [
            (places[left == side, 0] < ahead).sum() / (left == side).sum()
            for ahead, side in zip(places[:, 0], left, strict=True)
        ]
    )
    if pattern == "ripple":
        return (from_rear + left / 2) % 1, max(1 - 2 / count, 0.6)
    return (from_rear + left) / 2, 1 - (0.8 if pattern == "crawl" else 1.0) / count


def steps(neutral: Floats, phase: Floats, duty: float, height: Floats, terrain: Terrain) -> Steps:
    """`neutral` is where the foot would stand on each frame. `phase` counts periods, and each begins with a stance."""
    size, frames = terrain.size, np.arange(len(phase))
    numbers, within = np.divmod(phase.round(6), 1.0)
    stances = np.arange(numbers[0], numbers[-1] + 2)
    middles = np.interp(stances + duty / 2, phase, frames)
    spots, walker = resampled(neutral, middles), Walker(terrain, 0.3 * size)
    parts, ceilings, lost = np.full(len(spots), -1), spots[:, 2] + 0.7 * size, np.zeros(len(spots), bool)
    kept = spots.copy()
    for index, (spot, frame) in enumerate(zip(spots, middles.round().astype(int), strict=True)):
        if index and norm(spot - spots[index - 1]) < STILL[0] * size:
            spots[index], middles[index] = spots[index - 1], middles[index - 1]
            kept[index], parts[index], ceilings[index], lost[index] = (
                kept[index - 1],
                parts[index - 1],
                ceilings[index - 1],
                lost[index - 1],
            )
            continue
        surface, pad = walker.step(spot + PAD * size, frame), spot * LEVEL + PAD * size
        sole = SweptSole(
            pad, unit(neutral[min(frame + 1, frames[-1])] - neutral[max(frame - 1, 0)]), pad[None], np.zeros(1)
        )
        found = surface and footholds.choose(terrain, sole, frame, surface.ceiling, [(np.zeros(3), 3.0)])
        kept[index, 2] += walker.offset
        lost[index] = not found
        if surface and found:
            level = float(terrain.below(found.point, frame, surface.ceiling)[0])
            kept[index], parts[index], ceilings[index] = (
                [*found.point[:2], np.nan_to_num(level, nan=found.point[2])],
                surface.part,
                surface.ceiling,
            )

    own = (numbers - numbers[0]).astype(int)
    start, end = (_riding(kept, parts, middles, index, terrain) for index in (own, own + 1))
    swing = np.clip((within - duty).round(6) / (1 - duty), 0.0, 1.0)
    along, arc = _eased(swing), 64 * (swing * (1 - swing)) ** 3
    footing = start + along[:, None] * (end - start)
    going = smoothstep(norm(np.diff(spots, axis=0)) / size, *STILL)[own]
    # A step over something is lifted higher as a whole, so that its shape stays smooth.
    ground = terrain.below(footing, frames, np.maximum(ceilings[own], ceilings[own + 1]))[0]
    needed = np.zeros(len(spots))
    np.maximum.at(needed, own, np.nan_to_num(ground - footing[:, 2]).clip(0.0) / np.maximum(arc, 0.15) * (swing > 0))
    lift = (height * size + np.minimum(needed, 0.4 * size)[own]) * going * arc
    moment = middles[own] + along * np.diff(middles)[own]
    return Steps(footing + lift[:, None] * UP, footing, (swing <= 0) | (going <= 0), lost[own], moment)


def margin(centre: Floats, feet: Floats, planted: Bools) -> Floats:
    """How far inside the polygon of the planted `feet` `(legs, frames, 3)` the centre lies; negative outside."""
    offsets = (feet - centre) * LEVEL
    first, second = np.triu_indices(len(feet), 1)
    normals = unit(cross(offsets[first] - offsets[second], UP))
    directions = np.concatenate([normals, -normals, -unit(offsets)])
    support = np.where(planted[None], dot(directions[:, None], offsets[None]), -np.inf).max(1)
    least = np.where(norm(directions) > 0, support, np.inf).min(0)
    return np.where(np.isfinite(least), least, -norm(offsets).max(0))


def _eased(share: Floats) -> Floats:
    """With neither speed nor acceleration at its ends."""
    return share**3 * (10 - 15 * share + 6 * share**2)


def _riding(spots: Floats, parts: Ints, middles: Floats, index: Ints, terrain: Terrain) -> Floats:
    """Where each frame's foothold `index` is on that frame, if its ground moves."""
    places = spots[index]
    for part in set(parts.tolist()) - {-1}:
        if (motion := terrain.motion(part)) is not None:
            on = np.flatnonzero(parts[index] == part)
            places[on] = transform(motion[on] @ inverted(motion[middles[index[on]].round().astype(int)]), places[on])
    return places
