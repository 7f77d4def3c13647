"""Twist bones that the source does not drive take their share of the limb's twist."""

from collections.abc import Container
from itertools import pairwise

import numpy as np

from .. import quaternions
from ..arrays import Floats, across, inverted, norm, smoothstep, unit
from ..body import chains, hints
from ..body.figure import Figure
from ..pose import Pose
from ..skeleton import Skeleton

# In lengths of the segment. A bone that is not called a twist bone has to look like one.
OFF_LINE, NAMED_OFF_LINE, INSIDE = 0.03, 0.15, (0.15, 0.9)
FADING = np.radians([150, 180])  # a twist wraps round at half a turn, so the shares fade out before it


def share_twist(pose: Pose, figure: Figure, driven: Container[int]) -> None:
    """No joint moves, and hands and feet keep their rotations."""
    for limb in (*(leg for twins in figure.legs for leg in twins), *(figure.arms or ())):
        # A leg's own bones keep their roll, since planting reads the knee's axis from them.
        is_arm = limb in (figure.arms or ())
        _upper(pose, limb.joints[0], limb.joints[1], is_arm, driven)
        _lower(pose, limb.joints[-2], limb.joints[-1], is_arm, driven)


def _upper(pose: Pose, start: int, end: int, rolls_start: bool, driven: Container[int]) -> None:
    """The skin near a shoulder or hip stays with the trunk, so its bones turn back."""
    if not (shares := _twist_bones(pose.skeleton, start, end, driven)):
        return
    twist = _faded(_twist(pose, start, _line(pose.skeleton, start, end)))
    chain = pose.skeleton.chain(start, end)
    turns = {bone: (share - 1) * twist for bone, share in shares.items() if bone not in chain}
    if rolls_start:
        # The last part of a split bone carries the elbow, so each part takes the share of its far end.
        turns |= {bone: (shares.get(onward, 1.0) - 1) * twist for bone, onward in pairwise(chain)}
    _set_twists(pose, start, end, turns)


def _lower(pose: Pose, start: int, end: int, rolls_start: bool, driven: Container[int]) -> None:
    """The twist from elbow to hand is spread along the forearm, whichever joint has it in the source."""
    if not (shares := _twist_bones(pose.skeleton, start, end, driven)):
        return
    line = _line(pose.skeleton, start, end)
    at_start = _twist(pose, start, line) * (rolls_start and pose.skeleton.bones[start].joint.is_round)
    whole = (at_start + _twist(pose, end, line, start) + np.pi) % (2 * np.pi) - np.pi
    turns = {bone: share * _faded(whole) - _faded(at_start) for bone, share in ({start: 0.0} | shares).items()}
    _set_twists(pose, start, end, turns)


def _twist_bones(skeleton: Skeleton, start: int, end: int, driven: Container[int]) -> dict[int, float]:
    """Those of one segment, each with its place along it. None if the source drives any."""
    heads, found = skeleton.rest[:, :3, 3], {}
    length, line = norm(heads[end] - heads[start]), _line(skeleton, start, end)
    for bone in sorted(set(skeleton.subtree(start)[1:]) - set(skeleton.subtree(end))):
        own, offset = skeleton.bones[bone], (heads[bone] - heads[start]) / length
        along, off = float(offset @ line), norm(across(offset, line))
        is_named = hints.says(own.name, hints.TWIST) and off < NAMED_OFF_LINE
        looks_so = off < OFF_LINE and INSIDE[0] < along < INSIDE[1] and not hints.says(own.name, hints.CLOTH)
        if (is_named or (looks_so and own.deforms)) and own.joint.hinge is None:
            found[bone] = float(np.clip(along, 0.0, 1.0))
    return {} if any(bone in driven for bone in found) else found


def _line(skeleton: Skeleton, start: int, end: int) -> Floats:
    return unit(skeleton.rest[end, :3, 3] - skeleton.rest[start, :3, 3])


def _twist(pose: Pose, bone: int, line: Floats, against: int | None = None) -> Floats:
    """How far a bone has turned from rest about a `line` of the rest pose, against its parent or another bone."""
    bones = [pose.skeleton.bones[bone].parent if against is None else against, bone]
    above, own = np.swapaxes(quaternions.from_matrix(pose.matrices(bones) @ inverted(pose.skeleton.rest[bones])), 0, 1)
    return quaternions.twist_angle(quaternions.multiply(quaternions.inverse(above), own), line)


def _faded(twist: Floats) -> Floats:
    return twist * (1 - smoothstep(np.abs(twist), *FADING))


def _set_twists(pose: Pose, start: int, end: int, turns: dict[int, Floats]) -> None:
    """Give bones these twists from the present rotation of `start`."""
    skeleton, line = pose.skeleton, _line(pose.skeleton, start, end)
    chain, kept = skeleton.chain(start, end), quaternions.from_matrix(pose.matrices([end])[:, 0])
    for bone in sorted(turns):
        turn = turns[bone] if bone == start else turns[bone] - turns.get(start, 0.0) - _twist(pose, bone, line, start)
        # About the line to the end joint, which therefore stays where it is.
        pivot = bone if bone in chain and _line(skeleton, bone, end).any() else start
        ends = pose.matrices([pivot, end])[..., :3, 3]
        pose.turn(bone, quaternions.about(unit(ends[:, 1] - ends[:, 0]), turn))
        if bone not in chain:
            chains.obey_limits(pose, [bone])
    pose.orient(end, kept)
