"""Correcting a clip's limbs against its body: legs and then arms, in windows of frames."""

from typing import NamedTuple

import numpy as np

from .. import progress, quaternions
from ..arrays import Floats, resampled
from ..body import chains
from ..body.figure import Figure
from ..body.volume import ARM, FOOT, LEG, THIGH, TRUNK, PosedVolume, Volume
from ..motion.residuals import Term
from ..pose import Pose
from . import objective
from .limbs import Limbs
from .objective import Intended
from .terms import Outside
from .touches import SIDES

# Lengths are in sizes.
OUTSIDE = 0.004  # the σ of each of the deepest probes
SEEN = 0.01  # an overlap that is less deep is within the volume's error
SETTLED, ROUNDS = 0.02, 4  # one that is left after a solve is worth another; and how many there are at most
DEEP, WEDGED = 0.08, 0.035  # from this depth the nearest way out may be wrong; and what a solve leaves only if stuck
RATE = 24  # frames a second, at least, on which the correction is solved. It is smooth, so those between follow
WINDOW, OVERLAP = 2000, 60  # of those frames: solved at once, and shared with the next window


class Source(NamedTuple):
    """The clip that shows what the hands are meant to touch."""

    volume: Volume
    pose: Pose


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
    depths = _depths(posed) if collides else np.zeros((len(pose), len(volume.parts)))
    if depths[:, volume.of(LEG)].max(initial=0.0) > SEEN and not volume.is_guessed:
        legs, feet = (
            Limbs(pose, posed.world, figure, figure.legs[0], step),
            depths[:, volume.of([FOOT])].max(1, initial=0.0),
        )
        terms = objective.of_legs(posed, legs, step, feet > SETTLED, feet > DEEP)
        pose = _cleared(legs, LEG, terms, posed, depths[:, volume.of(LEG)].max())
        posed = posed.moved(pose, (TRUNK, THIGH))
    intended = source and Intended.of(PosedVolume(*source, step), step, False)
    depth = depths[:, volume.of(ARM)].max(initial=0.0)
    if not figure.arms or not (depth > SEEN or (intended and (intended.touches or intended.meeting))):
        return pose
    intended, arms = intended or Intended.of(posed, step, True), Limbs(pose, posed.world, figure, figure.arms, step)
    terms = objective.of_arms(posed, arms, intended, step)
    if not (collides and volume.of(ARM)):
        return arms.solved(terms)
    if not intended.is_own and (intended.touches or intended.meeting):
        arms.sketch(terms)  # while nothing is in the way, so that each hand starts on the right side of a thigh
        depth = np.inf
    return _cleared(arms, ARM, terms, posed, depth)


def _cleared(limbs: Limbs, kinds: tuple[str, ...], terms: list[Term], posed: PosedVolume, depth: float) -> Pose:
    """The solve takes each part as rigid. So it is done again, and more firmly, where the real skin is still inside."""
    volume, unsettled, tried = posed.volume, None, list[tuple[float, Pose]]()
    probes = [volume.probes_of(volume.of(kinds, side)) for side in SIDES]
    # Arms draw the skin of the chest and shoulders with them, and legs that of the thighs.
    reshaped = [TRUNK if kinds == ARM else THIGH]
    for number in range(ROUNDS):
        outside = Outside(posed, probes, OUTSIDE / 2**number * volume.size)
        if depth > (WEDGED if number else DEEP):
            limbs.spread(outside, (SETTLED if number else DEEP) * volume.size, apart=number > 0 or kinds == LEG)
        if not number and depth > SETTLED:
            limbs.sketch([*terms, outside])
        solved = limbs.solved([*terms, outside], unsettled)
        moved = posed.moved(solved, reshaped)
        left = _depths(moved, kinds).max(1)
        tried.append((float((left**4).sum()), solved))
        depth, unsettled = left.max(), left > SETTLED
        if not unsettled.any():
            break
        posed.maps |= {part: moved.map_of(part).joined(posed.map_of(part)) for part in volume.of(reshaped)}
        posed.probes = limbs.unmoved(moved.probes, volume.carriers[volume.owners])
    return min(tried, key=lambda each: each[0])[1]


def _depths(posed: PosedVolume, kinds: tuple[str, ...] = (*ARM, *LEG)) -> Floats:
    """`(frames, parts)`: how deep each is in another, in sizes."""
    depths = np.zeros((len(posed.world), len(posed.volume.parts)))
    for _, gaps in posed.overlaps(kinds):
        np.maximum.at(depths, (gaps.frames, posed.volume.owners[gaps.points]), -gaps.distances / posed.volume.size)
    return depths
