"""Joining the stances: the gentlest correction that keeps the foot above the ground."""

from dataclasses import dataclass

import numpy as np

from .. import quaternions
from ..arrays import UP, Bools, Floats, Ints, bridged, runs
from ..solvers.smooth import smoothest
from .foot import Foot
from .terrain import Terrain

# Lengths are in leg lengths and times in seconds.
FOLLOW = 0.25  # a longer swing returns to the ground below it
SETTLE = 0.08  # the speed of a correction dies out within this
KEPT_LIFT, ENOUGH_LIFT = 0.6, 0.05  # of the clip's own clearance, at least this share stays, up to this height


@dataclass(frozen=True, eq=False)
class Stances:
    """One foot with its stances placed and its swings still to be fitted in."""

    free: Foot  # as the clip has it
    planted: Bools
    shift: Floats  # (frames, 3), of the ankle; meaningful on planted frames
    turn: Floats  # (frames, 3), rotation vectors about the ankle; likewise
    lift: Floats  # the sole's height above the clip's own floor
    ceilings: Floats
    links: Ints


@dataclass(frozen=True, eq=False)
class Path:
    """A foot that is in place on every frame but for its height."""

    foot: Foot
    planted: Bools
    guide: Floats  # the rise of the stances, and of the ground under the swings
    lowest: Floats  # the rise that clears the ground

    def raised(self, step: float, at_least: Floats | float = -np.inf, at_most: Floats | float = np.inf) -> Foot:
        """The foot at its height. Clearing the ground comes before the two further bounds."""
        lower = np.maximum(self.lowest, at_least)
        between = np.maximum.accumulate(self.planted) & np.maximum.accumulate(self.planted[::-1])[::-1]
        follow = np.where(between, FOLLOW, FOLLOW / 3) / step
        upper = np.maximum(lower, at_most)
        rise = smoothest(self.guide, follow, settle=SETTLE / step, pinned=self.planted, lower=lower, upper=upper)
        return self.foot.shifted(rise[:, None] * UP)


def join(stances: Stances, terrain: Terrain, step: float) -> Path:
    planted, size = stances.planted, terrain.size
    known = np.column_stack([stances.shift, stances.turn])
    guide = np.column_stack([bridged(column, planted) for column in known.T]) if planted.any() else known
    smooth = smoothest(guide, FOLLOW / step, settle=SETTLE / step, pinned=planted)
    foot = stances.free.turned(quaternions.from_vector(smooth[:, 3:])).shifted(smooth[:, :3] * [1.0, 1.0, 0.0])

    frames = np.flatnonzero(~planted)
    clearance = np.full(len(planted), np.inf)
    clearance[frames] = terrain.clearance(foot.points[frames], stances.links, frames, stances.ceilings[frames])[1]
    lowest = np.minimum(KEPT_LIFT * stances.lift, ENOUGH_LIFT * size) - clearance

    height = guide[:, 2].copy()
    following = stances.lift - clearance
    for span in runs(~planted):
        ends = [frame for frame in (span.start - 1, span.stop) if 0 <= frame < len(planted)]
        # A foot does not dip into a pit that it crosses.
        bottom = height[ends].min() - (0.5 * size if len(ends) < 2 else 0.0) if ends else -np.inf
        height[span] = np.where(np.isfinite(following[span]), np.maximum(following[span], bottom), height[span])
    return Path(foot, planted, height, lowest)
