"""Carrying the body over the ground, within every leg's reach."""

from collections.abc import Sequence

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Bools, Floats, bridged, norm, shortened
from ..solvers.smooth import smoothest
from .foot import Foot

# Lengths are in leg lengths and times in seconds.
STRAIGHTEST = np.cos(np.radians(20) / 2)  # the extension at 20° of bend; nearer to straight, knees snap
CARRY = 0.2  # the body follows the feet's heights within this
DIP = 0.11  # and returns from a dip within this
HEEL_EASE = 0.06
STEEPEST_FOOT = np.radians(70)
HEEL_SAMPLES = 7


def reach_of(joints: Floats) -> Floats:
    """How far a leg `(frames, joints, 3)` may extend: as the clip has it, or a little short of straight."""
    straight = norm(np.diff(joints, axis=1)).sum(1)
    own, usual = norm(joints[:, -1] - joints[:, 0]), STRAIGHTEST * straight
    if joints.shape[1] > 3:
        usual = 0.97 * straight
    return np.maximum(own, usual)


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


def heel_lifts(foot: Foot, most: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """Angles `(samples, frames)` from none to the most that the heel may lift, and the ankle at each."""
    available = np.clip(STEEPEST_FOOT - foot.pitch, 0.0, most)
    angles = np.linspace(0.0, 1.0, HEEL_SAMPLES)[:, None] * available
    normals = np.column_stack([-slopes, np.ones(len(slopes))])

    def lowest(rolled: Foot) -> Floats:
        return np.einsum("fki,fi->fk", rolled.points, normals).min(1)

    rolled = [foot.rolled(angle) for angle in angles]
    return angles, np.array([each.ankle + (lowest(foot) - lowest(each))[:, None] * UP for each in rolled])


def heel_needed(angles: Floats, rooms: Floats, rise: Floats, planted: Bools, step: float) -> Floats:
    """The smooth heel lift with which a leg allows the body's `rise`, given its `headroom` at each angle."""
    rooms = np.maximum.accumulate(rooms, axis=0)
    gains = np.diff(rooms, axis=0)
    useful = gains > 1e-9
    shares = np.clip((rise - rooms[:-1]) / np.where(useful, gains, 1.0), 0.0, 1.0) * useful
    needed = np.where(planted, (shares * np.diff(angles, axis=0)).sum(0), 0.0)
    if not needed.any():
        return needed
    return smoothest(np.zeros(len(rise)), HEEL_EASE / step, lower=needed)


def height(guide: Floats, highest: Floats, lowest: Floats, max_drop: Floats, step: float) -> Floats:
    """The body's rise: along `guide`, dipping where a leg needs it, but by no more than a set `max_drop`."""
    deepest = np.where(max_drop > 0, guide - max_drop, -np.inf)
    dip = smoothest(
        np.zeros(len(guide)),
        DIP / step,
        lower=np.maximum(lowest, deepest) - guide,
        upper=np.maximum(highest, deepest) - guide,
    )
    return guide + dip


def within_reach(hip: Floats, ankle: Floats, reach: Floats) -> Floats:
    return hip + shortened(ankle - hip, reach)
