"""Where a hand's palm is."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, across, cross, dot, inverted, norm, perpendicular, unit
from ..pose import Pose
from ..skin import Skin
from ..text import words
from . import humanoid

MIDDLE, THICKNESS = 0.27, 0.07  # forearms from the wrist to the palm's middle, and from the bone to its skin
GRIP = 0.9  # of the way to the knuckles


def palm_of(pose: Pose, skin: Skin | None, elbow: int, hand: int, knuckles: Sequence[int] = ()) -> Floats:
    """A matrix in the hand's space: on the palm's skin, with Y toward the fingers and Z out of the back of the hand.

    With `knuckles` it is just short of those, where a hand grips.
    """
    skeleton = pose.skeleton
    heads, wrist = skeleton.rest[:, :3, 3], skeleton.rest[hand, :3, 3]
    forearm, (left, _, up) = float(norm(wrist - heads[elbow])), humanoid.facing(skeleton, pose.to_world[0]).T
    thumb = {
        each
        for bone in skeleton.subtree(hand)
        if "thumb" in words(skeleton.names[bone])
        for each in skeleton.subtree(bone)
    }
    fingers = heads[[bone for bone in skeleton.subtree(hand)[1:] if bone not in thumb]] - wrist
    fingers = fingers[(norm(fingers) > MIDDLE * forearm / 2) & (norm(fingers) < forearm)]
    forward = unit(fingers.mean(0) if len(fingers) else wrist - heads[elbow])
    # Whether a rig is modelled with its arms spread or hanging, its palms face down or toward the body.
    back = perpendicular(forward, up + left * np.sign(dot(wrist - heads.mean(0), left)))
    if len(fingers) > 2:
        _, spreads, axes = np.linalg.svd(across(fingers, forward), full_matrices=False)
        back = perpendicular(forward, across(back, axes[0])) if spreads[0] > 2 * spreads[1] else back
    along = GRIP * dot(heads[list(knuckles)] - wrist, forward).mean() if knuckles else MIDDLE * forearm
    middle, depth = wrist + along * forward, THICKNESS * forearm
    if skin is not None:
        flesh = skin.positions[skin.share([hand]) > 0.5] - middle
        flesh = flesh[norm(across(flesh, back)) < MIDDLE * forearm / 2]
        depth = float((flesh @ -back).max()) if len(flesh) else depth
    frame = np.eye(4)
    frame[:3] = np.column_stack([cross(forward, back), forward, back, middle - depth * back])
    return np.asarray(inverted(skeleton.rest[hand]) @ frame)
