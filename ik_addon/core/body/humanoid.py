"""Which way a character faces and its limbs bend."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, across, cross, norm, perpendicular, unit
from ..skeleton import Skeleton
from ..text import words
from .hints import side_of

ARM_WORDS = {"arm", "upperarm", "forearm", "lowerarm", "elbow", "hand", "wrist"}
LEG_WORDS = {"leg", "thigh", "shin", "calf", "knee", "foot", "ankle"}


def facing(skeleton: Skeleton, to_world: Floats) -> Floats:
    """The character's left, back and up as columns, in the rig's space, from its rest pose."""
    up = up_axis(to_world)
    heads, sides = skeleton.rest[:, :3, 3], np.array([side_of(name) for name in skeleton.names])
    left = _usual_left(up)
    if (sides == "left").any() and (sides == "right").any():
        left = np.median(heads[sides == "left"], axis=0) - np.median(heads[sides == "right"], axis=0)
    left = perpendicular(up, left)
    return np.column_stack([left, cross(up, left), up])


def bend_direction(skeleton: Skeleton, joints: Sequence[int], to_world: Floats) -> Floats | None:
    """Where a straight limb's middle joint goes, in the rig's space: forward for a leg, back for an arm.

    None for a chain that is neither. Only the bones above the tip count, since a bake may read no others.
    """
    heads, up = skeleton.rest[:, :3, 3], up_axis(to_world)
    start, tip = heads[joints[0]], heads[joints[-1]]
    outward, length = across(start - heads[skeleton.lineage(joints[0])[0]], up), float(norm(tip - start))
    named = {word for joint in joints for word in words(skeleton.names[joint])}
    side, left = side_of(skeleton.names[joints[-1]]), _usual_left(up)
    # A limb of a pair starts beside the middle of the body. Less than this is a modeller's slip.
    is_paired = norm(outward) > 0.02 * length
    if is_paired and side and abs(unit(outward) @ left) < 0.3:  # it does not face the usual way
        left = unit(outward) * (1 if side == "left" else -1)
    elif is_paired and side:
        left = left * np.sign(outward @ left) * (1 if side == "left" else -1)
    back = cross(up, left)
    if named & ARM_WORDS:
        return back
    if named & LEG_WORDS:
        return -back
    if not is_paired or (tip - start) @ up > 0.5 * length:
        return None
    # Unnamed, a leg points straight down, and an arm out to the side, as in a T or an A.
    return -back if (start - tip) @ up > 0.95 * length else back


def up_axis(to_world: Floats) -> Floats:
    """The rig's axis that is nearest to the world's vertical."""
    upward = np.linalg.solve(to_world[:3, :3], [0.0, 0.0, 1.0])
    axis = int(np.abs(upward).argmax())
    return np.eye(3)[axis] * np.sign(upward[axis])


def _usual_left(up: Floats) -> Floats:
    return np.eye(3)[1 if up[0] else 0]
