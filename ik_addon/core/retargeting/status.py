"""What a retarget tells its user: the bones that it left, how far the limbs are from the source's, and its doubts."""

import numpy as np

from ..arrays import Floats, angle_between, norm
from ..body.anatomy import CLOTH_WORDS
from ..body.hints import NUB, TWIST, says
from ..body.reference import LEFT
from ..pose import Pose
from .pairs import is_copied
from .transfer import Transfer

UNLIKE = 2.5  # times: segments of one limb that are further out of proportion with the source's are others


def unmapped(transfer: Transfer, count: int) -> tuple[str, ...]:
    """The body's bones that nothing moves on purpose, of the first `count`. Ends, twist bones and cloth ride along."""
    skeleton, figure = transfer.own.reference.pose.skeleton, transfer.own.figure
    pool = range(count) if figure is None else figure.anatomy.joints
    if figure and figure.is_control_rig:
        pool = [bone for limb in figure.limbs for bone in (*limb.joints, *sum(limb.fingers, ()))]
    left = (skeleton.names[bone] for bone in pool if bone < count and bone not in transfer.moved)
    return tuple(name for name in left if not says(name, NUB | TWIST | CLOTH_WORDS))


def angles(transfer: Transfer, pose: Pose, source: Pose) -> dict[str, float]:
    """Mean degrees for each limb's segment that is further off, or for the line through a limb of another shape."""
    found = {}
    for name, limb, driver in transfer.limbs:
        is_alike = is_copied(name, limb, driver, transfer.own, transfer.other)
        own, other = (
            np.diff(each.heads(joints if is_alike else [joints[0], joints[-1]]), axis=1)
            for each, joints in ((pose, limb.joints), (source, driver.joints))
        )
        found[name] = float(np.degrees(angle_between(own, other).mean(0).max()))
    return found


def doubts(transfer: Transfer, is_by_hand: bool) -> list[str]:
    own, other = transfer.own, transfer.other
    if own.figure is None or other.figure is None:
        is_whole = len(transfer.drivers) >= min(len(each.reference.pose.skeleton) for each in (own, other))
        return [] if is_by_hand or is_whole else ["only some bones are paired, by their names alone"]
    found = [*own.figure.doubts, *other.figure.doubts]
    if len(own.figure.legs) != len(other.figure.legs):
        found.append(f"the rig has {2 * len(own.figure.legs)} legs and the source {2 * len(other.figure.legs)}")
    elif own.reference.is_upright != other.reference.is_upright:
        found.append("one rig stands upright and the other does not")
    for part in ("arms", "head") if own.reference.is_upright and not is_by_hand else ():
        if bool(getattr(own.figure, part)) != bool(getattr(other.figure, part)):
            found.append(f"the {part} of only one of the rigs could be found")
    for name, limb, driver in transfer.limbs:
        if is_copied(name, limb, driver, own, other):
            ours, theirs = (
                norm(np.diff(each.reference.places(list(one.joints)), axis=0))
                for each, one in ((own, limb), (other, driver))
            )
            if abs(np.log(ours[0] / ours[1] / (theirs[0] / theirs[1]))) > np.log(UNLIKE):
                found.append(f"the middle joint of the {name} is in very different places")
    return found


def reference_lines(transfer: Transfer, shown: Pose) -> Floats:
    """`(bones, 2, 3)` in the world: the source's reference pose, at the rig's size and beside it."""
    reference, figure = transfer.other.reference.pose, transfer.other.figure
    bones = list(range(len(reference.skeleton))) if figure is None else figure.anatomy.joints
    ends = [(parent, bone) for bone in bones if (parent := reference.skeleton.bones[bone].parent) in bones]
    lines, own = (
        reference.heads()[0][np.array(ends, int).reshape(-1, 2)] * transfer.ratio,
        shown.heads(list(transfer.drivers))[0],
    )
    if not len(lines):
        return lines
    low, high = lines.min((0, 1)), lines.max((0, 1))
    beside = (np.ptp(own[:, 0]) + high[0] - low[0]) * 0.55 * LEFT
    return np.asarray(lines - [*(low + high)[:2] / 2, low[2]] + [*own[:, :2].mean(0), own[:, 2].min()] + beside)
