"""Poses for fingers, whatever their bones' axes and however they were modelled."""

from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np

from .. import quaternions
from ..arrays import Floats, across, angle_between, cross, determinant, norm, smoothstep, unit
from ..pose import Pose
from .figure import Figure, Limb


class HandShape(NamedTuple):
    first: tuple[float, float, float]  # degrees by which the index finger's three joints bend
    last: tuple[float, float, float]  # and the little finger's; those between share the difference
    spread: float  # how much of the fingers' modelled fan is left
    # Where each of the thumb's bones points: along the fingers, to the thumb's side, and out of the palm.
    thumb: tuple[tuple[float, float, float], ...]


SHAPES = {
    "relaxed": HandShape((14, 24, 10), (30, 42, 18), 0.5, ((0.72, 0.52, 0.45), (0.9, 0.25, 0.36), (0.93, 0.02, 0.37))),
    "fist": HandShape((82, 100, 60), (88, 96, 60), 0.0, ((0.7, 0.42, 0.56), (0.8, -0.12, 0.58), (0.42, -0.9, 0.1))),
    "flat": HandShape((0, 0, 0), (0, 0, 0), 0.25, ((0.78, 0.6, 0.15), (0.92, 0.38, 0.03), (0.96, 0.28, 0.0))),
    "grip": HandShape((45, 65, 35), (60, 68, 35), 0.1, ((0.6, 0.45, 0.66), (0.74, 0.02, 0.67), (0.82, -0.42, 0.38))),
}
DRAWN = np.radians(5)  # a bone that points this near the next joint was drawn along the finger
MOST_BEND = np.radians(25)  # of a last joint as it is modelled
UNPOSED = np.radians(15)  # a joint that is held nearer to its rest was not posed by anyone
NEAR_FLOOR = 1.0, 2.5  # lengths of the hand: from where it lies on the floor to where it is clear of it


def finger_turns(pose: Pose, arm: Limb, is_left: bool, shape: str) -> dict[int, Floats]:
    """The rotation, as a pose holds it, of each finger bone of a hand in one of the `SHAPES`."""
    skeleton, wanted = pose.skeleton, SHAPES[shape]
    thumb, *fingers = (tuple(bone for bone in each if bone < len(skeleton)) for each in arm.fingers or [()])
    if not fingers or not all(fingers):
        return {}
    heads = skeleton.rest[:, :3, 3] - skeleton.rest[arm.end, :3, 3]
    knuckles = heads[[finger[0] for finger in fingers]]
    forward = unit(knuckles.mean(0))
    aside = knuckles[0] - knuckles[-1] if len(fingers) > 1 else heads[thumb[-1]] if thumb else np.zeros(3)
    aside = unit(across(aside, forward))
    if not aside.any():
        return {}
    # A rig that is mirrored in the world has its left hand modelled as a right one.
    palm = cross(forward, aside) * (1 if is_left else -1) * np.sign(determinant(pose.to_world[0]))
    turns, changes = {}, {}
    for finger, share in zip(fingers, np.linspace(0, 1, len(fingers)), strict=True):
        spans = _spans(pose, finger, arm.end)
        straight = unit(forward + wanted.spread * (unit(across(spans[0], palm)) - forward))
        # Fewer joints bend further, up to a right angle, so that a fist still closes.
        bends = np.radians((1 - share) * np.array(wanted.first) + share * np.array(wanted.last))
        bends = np.minimum(bends * bends.sum() / max(bends[: len(finger)].sum(), 1e-9), np.maximum(bends, np.pi / 2))
        for bone, span, angle in zip(finger, spans, np.cumsum(bends), strict=False):
            curl = quaternions.from_vector(cross(straight, palm) * angle)
            changes[bone] = quaternions.multiply(curl, quaternions.between(span, straight))
    change = quaternions.IDENTITY
    aims = np.array(wanted.thumb)[3 - len(thumb) :] @ np.array([forward, aside, palm])
    for bone, span, aim in zip(thumb, _spans(pose, thumb, arm.end), aims, strict=True):
        change = changes[bone] = quaternions.multiply(
            quaternions.between(quaternions.rotate(change, span), aim), change
        )
    for chain in (thumb, *fingers):
        for above, bone in zip((quaternions.IDENTITY, *map(changes.__getitem__, chain)), chain, strict=False):
            own = quaternions.multiply(quaternions.inverse(above), changes[bone])
            turns[bone] = quaternions.seen_from(own, skeleton.rest[bone, :3, :3])
    return turns


def _spans(pose: Pose, finger: tuple[int, ...], wrist: int) -> list[Floats]:
    """Where each bone of a finger points at rest. Importers guess the tail of a last bone, so that is checked."""
    if not finger:
        return []
    rest, last = pose.skeleton.rest, finger[-1]
    spans = list(unit(np.diff(rest[[wrist, *finger], :3, 3], axis=0)))
    ends = [each for each in pose.skeleton.children(last) if norm(rest[each, :3, 3] - rest[last, :3, 3]) > 0]
    if ends:
        return [*spans[1:], unit(rest[ends[0], :3, 3] - rest[last, :3, 3])]
    is_drawn = len(finger) > 1 and angle_between(rest[finger[-2], :3, 1], spans[-1]) < DRAWN
    is_drawn = is_drawn and angle_between(rest[last, :3, 1], spans[-1]) < MOST_BEND
    return [*spans[1:], rest[last, :3, 1] if is_drawn else spans[-1]]


def hands_of(figure: Figure) -> Iterator[tuple[Limb, bool]]:
    """Each arm, and whether it is the left."""
    return zip(figure.arms or (), (True, False), strict=False)


def unused_bones(capture: Pose) -> set[int]:
    """Those that stay near their rest while others move. Converted captures often have such fingers."""
    moves = np.ptp(capture.rotation, axis=0).max(1) > 1e-4
    is_unused = ~moves & (np.abs(capture.rotation[0, :, 0]) > np.cos(UNPOSED / 2)) & moves.any()
    return set(np.flatnonzero(is_unused).tolist())


def relax(pose: Pose, given: Pose, figure: Figure, taken: Container[int]) -> None:
    """Relax, in place, the hands whose fingers are not `taken`, nor posed as `given`. On the floor they open."""
    for arm, is_left in hands_of(figure):
        relaxed, flat = (finger_turns(pose, arm, is_left, shape) for shape in ("relaxed", "flat"))
        bones = list(relaxed)
        if not bones or any(bone in taken for bone in bones) or np.abs(given.rotation[:, bones, 1:]).max() > 1e-3:
            continue
        wrist, *joints = np.swapaxes(pose.heads([arm.end, *bones]), 0, 1)
        lowest = pose.heads([bone for limb in figure.limbs for bone in (*limb.joints, *limb.toes)])[..., 2].min(1)
        share = smoothstep((wrist[:, 2] - lowest) / norm(joints - wrist).max(0), *NEAR_FLOOR)
        for bone in bones:
            pose.rotation[:, bone] = quaternions.slerp(flat[bone], relaxed[bone], share)
