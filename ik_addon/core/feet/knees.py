"""How far a leg may extend. Near straight, a knee turns a long way for very little reach."""

import numpy as np

from ..arrays import Floats, across, norm, sharpness, unit, windows

STRAIGHTEST = np.radians(16)  # a knee is not straightened further than this unless the clip does so
STRAIGHTEST_ANIMAL = np.radians(28)  # the same, as one joint, for legs with more joints to share it
DEEPEST = np.radians(125)
SNAP, SNAP_SHARE = 100.0, 1.1  # rad/s²: past this, and past this multiple of the clip's sharpest, a knee snaps


def length(joints: Floats) -> Floats:
    return norm(np.diff(joints, axis=1)).sum(1)


def reach(joints: Floats) -> Floats:
    """The reach of a leg `(frames, joints, 3)`: as the clip has it, or a little short of straight."""
    bend = STRAIGHTEST if joints.shape[1] == 3 else STRAIGHTEST_ANIMAL
    return np.maximum(norm(joints[:, -1] - joints[:, 0]), np.cos(bend / 2) * length(joints))


def fold(joints: Floats) -> Floats:
    """The least that a leg should extend: a deep bend, or a little more than the clip's if that is deeper."""
    return np.minimum(0.93 * norm(joints[:, -1] - joints[:, 0]), np.cos(DEEPEST / 2) * length(joints))


def eased_reach(joints: Floats, limit: Floats, extension: Floats, step: float) -> Floats:
    """`limit`, shortened where a leg with this `extension` would straighten and bend again too sharply."""
    straight = length(joints)
    own, bend = (
        2 * np.arccos(np.clip(span / straight, 0.0, 1.0)) for span in (norm(joints[:, -1] - joints[:, 0]), extension)
    )
    sharpest = max(SNAP, SNAP_SHARE * sharpness(own[:, None], step).max(initial=0.0))
    # Rolling a parabola along the curve fills the valleys that are too sharp, and nothing else.
    radius = max(1, round(0.25 / step))
    parabola = sharpest / 2 * (np.arange(-radius, radius + 1) * step) ** 2
    padded = np.pad(bend, radius, mode="edge")
    filled = (windows((windows(padded, radius) - parabola).max(-1), radius) + parabola).min(-1)[radius:-radius]
    return np.where(filled > bend + 1e-3, np.minimum(limit, straight * np.cos(filled / 2)), limit)


def shin(joints: Floats, hip: Floats, ankle: Floats) -> Floats:
    """Roughly where the last segment would point, from ankle to knee, with the leg's ends moved."""
    upper, lower = norm(joints[:, -2] - joints[:, 0]), norm(joints[:, -1] - joints[:, -2])
    line, span = unit(hip - ankle), np.maximum(norm(hip - ankle), 1e-9 * lower)
    along = np.clip((lower**2 - upper**2 + span**2) / (2 * span), -lower, lower)
    outward = across(across(joints[:, -2] - joints[:, -1], unit(joints[:, 0] - joints[:, -1])), line)
    return along[:, None] * line + np.sqrt(lower**2 - along**2)[:, None] * unit(outward)
