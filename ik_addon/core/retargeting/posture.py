"""Checks of a retargeted pose as a whole. They read joints and skin, so they also see the faults of a wrong map."""

from typing import NamedTuple

import numpy as np

from ..arrays import UP, Bools, Floats, angle_between, inverted, norm, runs, transform
from ..body.figure import Figure
from ..outcome import Reason
from ..pose import Pose
from ..skin import Skin
from .builds import Build
from .transfer import Transfer

# Lengths are in the rig's sizes.
MOST_LEAN = np.radians(25)  # two spines that are divided differently stay within this, even in a roll
LYING = np.radians(60)  # from the vertical
MOST_GAP = 0.2  # by which other proportions put the lowest joint higher or lower, as in a crouch
FLIGHT_GAP = 0.2  # and further by this share of its height, since a jump is scaled with the body
LONGEST_FLIGHT = 1.0  # seconds
SEAM, MOST_TEAR = 0.1, 0.05  # flesh that is this near at rest is joined, and may part by this much
FLESH_SAMPLES = 500


class Fault(NamedTuple):
    reason: Reason
    frames: Bools
    lengths: Floats  # on each frame, in the world
    note: str


def faults(transfer: Transfer, solved: Pose, source: Pose, step: float, travels: bool) -> list[Fault]:
    own, other = transfer.own, transfer.other
    found = [_torn(solved, own.skin, transfer.size)] if own.skin else []
    if own.figure and other.figure:
        found += [_off_floor(transfer, solved, source, step)] * travels
        found += [_leaning(own, other, solved, source), _on_its_side(transfer, solved)]
    return [fault for fault in found if fault.frames.any()]


def _trunk(pose: Pose, figure: Figure) -> Floats:
    hips, shoulders = (pose.heads(bones).mean(1) for bones in figure.trunk_ends)
    return np.asarray(shoulders - hips)


def _stoop(build: Build) -> float:
    """The angle between trunk and legs at rest. A hunched character keeps it, and a tilt of the whole rig has none."""
    if not build.reference.is_rest:
        return 0.0
    rest, figure = Pose.at_rest(build.reference.pose.skeleton), build.body
    legs = rest.heads(figure.of_legs(0)).mean(1) - rest.heads(figure.of_legs(-1)).mean(1)
    return float(angle_between(_trunk(rest, figure), legs)[0])


def _leaning(own: Build, other: Build, solved: Pose, source: Pose) -> Fault:
    trunk = _trunk(solved, own.body)
    lean = angle_between(trunk, _trunk(source, other.body))
    return Fault(
        Reason.LEANING,
        lean > MOST_LEAN + abs(_stoop(own) - _stoop(other)),
        2 * np.sin(lean / 2) * norm(trunk),
        f"The trunk is up to {np.degrees(lean.max()):.0f} degrees off the source's. Check the pairs of the hips and "
        "the spine, and turn on Show Reference.",
    )


def _on_its_side(transfer: Transfer, solved: Pose) -> Fault:
    """A file that is read with the wrong axis up has its rest pose lying down, and its clip lying the same way."""
    clip, figure = transfer.clip[:: len(transfer.clip) // 200 + 1], transfer.other.body
    rest = Pose.at_rest(clip.skeleton)
    rest.to_world[:] = clip.to_world[0]
    at_rest, moving = (
        each.heads(figure.of_legs(0)).mean(1) - each.heads(figure.of_legs(-1)).mean(1) for each in (rest, clip)
    )
    is_lying = np.quantile(angle_between(moving, UP), 0.1) > LYING
    is_wrong = is_lying and angle_between(at_rest[0], UP) > LYING > np.median(angle_between(moving, at_rest))
    return Fault(
        Reason.LEANING,
        np.full(len(solved), is_wrong and transfer.other.reference.is_rest),
        np.zeros(len(solved)),
        "The source lies on its side, at rest as in its clip. If another axis of its file is up, give --up.",
    )


def _off_floor(transfer: Transfer, solved: Pose, source: Pose, step: float) -> Fault:
    """The lowest joint should be as far above the rig's floor as the source's is above its own."""
    own, other, joints = transfer.own, transfer.other, transfer.own.body.anatomy.joints
    clip = transfer.clip[:: len(transfer.clip) // 200 + 1]
    floor = _lowest_at_rest(solved, joints) if own.reference.is_rest else solved.to_world[:, 2, 3]
    heights = _lowest(source, other.body.anatomy.joints)
    if other.body.anatomy.stands_on_origin:
        heights = np.maximum(heights - _lowest_at_rest(clip[:1], other.body.anatomy.joints), 0.0)
    else:
        heights = heights - np.quantile(_lowest(clip, other.body.anatomy.joints), 0.1)
    lowest, limit = _lowest(solved, joints) - floor, MOST_GAP * transfer.size
    clearance = np.minimum(lowest, _lowest_flesh(solved, own.skin) - floor) if own.skin else lowest
    # Contacts may bring down what floats in the source, so only what is higher than there, or underground, is a fault.
    gaps = np.maximum(clearance - transfer.ratio * heights, -lowest + np.minimum(transfer.ratio * heights, 0.0))
    frames = gaps > limit + FLIGHT_GAP * transfer.ratio * np.maximum(heights, 0.0)
    if other.reference.is_upright and not other.body.anatomy.stands_on_origin:
        # A capture may climb what is not in the scene, but it does not lie in the air.
        for span in runs((clearance > limit) & (angle_between(_trunk(solved, own.body), UP) > LYING)):
            if (span.stop - span.start) * step > LONGEST_FLIGHT:
                frames[span], gaps[span] = True, clearance[span]
    return Fault(
        Reason.OFF_THE_FLOOR,
        frames,
        gaps,
        "The body floats above the rig's floor, or sinks into it. Check the hips' pair, and the source's up axis.",
    )


def _lowest(pose: Pose, joints: list[int]) -> Floats:
    return np.asarray(pose.heads(joints)[..., 2].min(1))


def _lowest_flesh(pose: Pose, skin: Skin) -> Floats:
    """Roughly, by a few vertices that each follow one bone. A large head holds a body's joints well off the floor."""
    chosen = slice(None, None, len(skin.positions) // FLESH_SAMPLES + 1)
    owners, points = skin.heaviest[chosen], skin.positions[chosen]
    bones = np.unique(owners).tolist()
    rows = np.swapaxes((pose.world_matrices(bones) @ inverted(pose.skeleton.rest[bones]))[:, :, 2], 0, 1)
    lows = [(row[:, :3] @ points[owners == bone].T).min(1) + row[:, 3] for bone, row in zip(bones, rows, strict=True)]
    return np.asarray(np.min(lows, axis=0))


def _lowest_at_rest(pose: Pose, joints: list[int]) -> Floats:
    return np.asarray(transform(pose.to_world[:, None], pose.skeleton.rest[joints, :3, 3])[..., 2].min(1))


def _torn(solved: Pose, skin: Skin, size: float) -> Fault:
    """Skinned bones with none above them are held to the body by keys alone, and have to move as its flesh does."""
    skeleton, owners = solved.skeleton, skin.heaviest
    of_body = np.ones(len(owners), bool) if skin.props is None else ~skin.props
    skinned = set(np.unique(owners[of_body]).tolist())
    tops = [bone for bone in skinned if not skinned.intersection(skeleton.lineage(bone)[:-1])]
    gaps, torn = np.zeros(len(solved)), list[str]()
    for top in tops if len(tops) > 1 else ():
        head = skeleton.rest[top, :3, 3]
        others = np.flatnonzero(of_body & ~np.isin(owners, skeleton.subtree(top)))
        apart = norm(skin.positions[others] - head) * norm(solved.to_world[0, :3, :3].T).mean()
        holder = int(owners[others[apart.argmin()]])
        if apart.min() < SEAM * size:
            # The two turn about one joint, which is the head of either.
            motions = solved.world_matrices([top, holder]) @ inverted(skeleton.rest[[top, holder]])
            joints = transform(motions[:, :, None], skeleton.rest[[top, holder], :3, 3])
            gap = min(norm(joints[:, 0] - joints[:, 1]).T, key=np.max) - apart.min()
            gaps = np.maximum(gaps, gap)
            torn += [f'"{skeleton.names[top]}" from "{skeleton.names[holder]}"'] * bool(gap.max() > MOST_TEAR * size)
    return Fault(
        Reason.PULLED_APART,
        gaps > MOST_TEAR * size,
        gaps,
        f"The body is pulled apart: {', '.join(sorted(torn))}. Parent each such bone to the one that it is part of.",
    )
