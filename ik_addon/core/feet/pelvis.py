"""Carrying the body over the ground, within every leg's reach."""

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Bools, Floats, norm, sharpness, shortened, windows
from ..solvers.smooth import smoothest

# Lengths are in leg lengths and times in seconds.
CARRY = 0.2  # the body follows the feet's heights within this
DIP = 0.11  # and returns from a dip within this
SWAY, SWAY_GAIN, MAX_SWAY = 0.22, 2.0, 0.12
JOLT, JOLT_SHARE = 9.0, 1.5  # an acceleration past this, and past this multiple of the clip's sharpest, shows


def support(planted: Bools, step: float) -> Floats:
    """How much each foot `(legs, frames)` steers the body: most in mid-stance, little in the air."""
    eased = smoothest(planted.T.astype(float), 0.06 / step).T
    return np.clip(eased, 0.0, 1.0) + 0.02


def follow(offsets: Floats, weights: Floats, step: float) -> Floats:
    """The smooth shift `(frames, 3)` that goes with the feet's own shifts `(legs, frames, 3)`."""
    total = weights.sum(0)
    mean = (offsets * weights[..., None]).sum(0) / total[:, None]
    return smoothest(mean, CARRY / step / np.minimum(total, 1.0) ** 0.25)


def lean(ankles: Floats, rises: Floats, weights: Floats, size: float, step: float) -> Floats:
    """Rotation vectors that tilt a body with the plane through the rises of its feet.

    Feet that stand close together have little say, so a fox pitches with a slope but hardly rolls.
    """
    share = (weights + 0.3) / (weights + 0.3).sum(0)
    spread = ankles[..., :2] - (ankles[..., :2] * share[..., None]).sum(0)
    moments = np.einsum("lf,lfi,lfj->fij", share, spread, spread) + (0.17 * size) ** 2 * np.eye(2)
    slope = np.linalg.solve(moments, np.einsum("lf,lfi,lf->fi", share, spread, rises)[..., None])[..., 0]
    normals = np.column_stack([-smoothest(slope, CARRY / step), np.ones(len(slope))])
    return quaternions.to_vector(quaternions.between(UP, normals))


def headroom(hip: Floats, ankle: Floats, reach: Floats, own_drop: Floats) -> Floats:
    """How far a hip may rise before the leg no longer reaches; negative if it must sink.

    Sinking does little for a leg that is short sideways, so it ends at half of the clip's `own_drop`.
    """
    sideways = norm((ankle - hip) * LEVEL)
    upright = np.sqrt(np.maximum(reach**2 - sideways**2, np.maximum(own_drop / 2, 0.0) ** 2))
    return ankle[..., 2] + upright - hip[..., 2]


def sway(toward: Floats, deficits: Floats, size: float, step: float) -> Floats:
    """A slow, level shift toward the feet that are hard to reach, which spares the body part of its dip.

    `toward` `(legs, frames, 3)` runs from hips to ankles, and `deficits` are the dips that each leg needs.
    """
    tangents = toward * LEVEL / np.maximum(-toward[..., 2:], 0.3 * size)
    wanted = shortened(SWAY_GAIN * (tangents * deficits[..., None]).sum(0), MAX_SWAY * size)
    urgency = 0.03 + np.minimum(deficits.max(0) / (0.05 * size), 1.0) ** 2
    return shortened(smoothest(wanted, SWAY / step / urgency**0.25), MAX_SWAY * size)


def height(
    guide: Floats, highest: Floats, lowest: Floats, max_drop: Floats, own: Floats, size: float, step: float
) -> Floats:
    """The body's rise: along `guide`, dipping where a leg needs it, but by no more than a set `max_drop`.

    A dip is as short as it can be without a jolt. `own` is the body's path in the clip.
    """
    deepest = np.where(max_drop > 0, guide - max_drop, -np.inf)
    lower, upper = np.maximum(lowest, deepest) - guide, np.maximum(highest, deepest) - guide
    limit = max(JOLT * size, JOLT_SHARE * sharpness(own, step).max(initial=0.0))
    stiffness = np.ones(max(len(guide) - 2, 0))
    for _ in range(6):
        rise = guide + smoothest(np.zeros(len(guide)), DIP / step, stiffness=stiffness, lower=lower, upper=upper)
        excess = sharpness(own + rise[:, None] * UP, step) / limit
        if excess.max(initial=0.0) < 1.03:
            break
        stiffness *= np.clip(windows(excess, max(1, round(0.04 / step))).max(-1), 1.0, 2.0) ** 3
    return rise
