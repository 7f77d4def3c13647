"""How hard it is for an arm to lay its palm somewhere, and the term that keeps a wrist within its range."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import quaternions
from ..arrays import Floats, applied, cross, dot, inverted, norm, perpendicular, transform, unit
from ..body import humanoid
from ..motion.mechanism import ROWS, State
from ..motion.residuals import FrameRows, Residuals
from ..pose import Pose
from .part import Part

# Radians. The ranges are a little inside those of a human joint.
EXTENSION, DEVIATION, PRONATION = np.radians([70, 30, 80])
EASY_EXTENSION, EASY_DEVIATION, EASY_PRONATION, EASY_SWIVEL, PAST_RANGE = np.radians([45, 18, 70, 40, 8])  # each σ
SWIVELS = np.radians(np.linspace(-90, 90, 13))
HANGING = np.array([0.4, 0.3, -1.0])  # where an elbow points by itself: outward, back and up


class Arm(NamedTuple):
    """On some frames, in the world."""

    shoulders: Floats
    axes: Floats  # (frames, 3, 3) of the chest, as columns: outward, back and up
    side: float  # 1 for an arm that is a left one in the world, and -1 for a right one
    upper: float
    lower: float
    wrist: Floats  # (3,) from the palm, in its axes

    @classmethod
    def of(cls, pose: Pose, part: Part) -> "Arm":
        skeleton, top = pose.skeleton, part.limb[0]
        rest = skeleton.rest[:, :3, 3]
        chest = skeleton.common_ancestor([skeleton.bones[arm.shoulder].parent for arm in part.anatomy.arms])
        matrices = pose.world_matrices([max(chest, 0), *part.limb])
        facing = humanoid.facing(skeleton, pose.to_world[0])
        facing[:, 0] *= np.sign(dot(rest[top] - rest[part.anatomy.hips].mean(0), facing[:, 0])) or 1.0
        axes = matrices[:, 0, :3, :3] @ inverted(skeleton.rest[max(chest, 0), :3, :3]) @ facing
        axes /= norm(np.swapaxes(axes, 1, 2))[:, None]
        upper, lower = norm(np.diff(matrices[0, 1:, :3, 3], axis=0)).tolist()
        wrist = transform(inverted(part.pads(matrices[0, -1])), matrices[0, -1, :3, 3])
        return cls(matrices[:, 1, :3, 3], axes, float(np.sign(np.linalg.det(axes[0]))), upper, lower, wrist)

    @property
    def length(self) -> float:
        return self.upper + self.lower

    def strains(self, palms: Floats) -> tuple[Floats, Floats]:
        """For `palms` `(..., frames, 4, 4)` and each of the `SWIVELS`: the cost, and where the elbow points."""
        way = transform(palms, self.wrist) - self.shoulders
        line, span = unit(way), np.clip(norm(way), 0.3 * self.length, 0.97 * self.length)[..., None, None]
        usual = perpendicular(line, applied(self.axes, HANGING))
        pointing = quaternions.rotate(quaternions.about(line[..., None, :], SWIVELS), usual[..., None, :])
        along = np.clip((self.upper**2 - self.lower**2 + span**2) / (2 * span), -self.upper, self.upper)
        lowers = unit(line[..., None, :] * (span - along) - pointing * np.sqrt(self.upper**2 - along**2))
        # The forearm, and the back of a hand that is not turned about it, in the palm's axes.
        forearms, neutral = (
            each @ palms[..., :3, :3] for each in (lowers, self.side * cross(line[..., None, :], pointing))
        )
        backs = quaternions.rotate(
            quaternions.between(forearms, np.broadcast_to(np.eye(3)[1], forearms.shape)), neutral
        )
        extension, deviation = np.arctan2(-forearms[..., 2], forearms[..., 1]), np.arcsin(forearms[..., 0].clip(-1, 1))
        pronation = np.abs(np.arctan2(backs[..., 0], backs[..., 2]))
        costs = (extension / EASY_EXTENSION) ** 2 + (deviation / EASY_DEVIATION) ** 2 + (SWIVELS / EASY_SWIVEL) ** 2
        costs += (pronation / EASY_PRONATION) ** 2
        # A wrist that is flexed has its forearm under the surface.
        for past in (extension - EXTENSION, -extension, pronation - PRONATION):
            costs += (np.maximum(past, 0.0) / PAST_RANGE) ** 2
        return costs, pointing

    def poles(self, palms: Floats) -> Floats:
        """Where the elbow points with least strain. A soft minimum, so that it never jumps."""
        costs, pointing = self.strains(palms)
        shares = np.exp((costs.min(-1, keepdims=True) - costs) / 2)
        middles = (self.shoulders + transform(palms, self.wrist)) / 2
        return np.asarray(middles + self.length * unit(np.einsum("fk,fki->fi", shares, pointing)))


@dataclass(frozen=True, eq=False)
class WristRange:
    """Σ (min(a · f - least, 0) / σ)², in radians, for the forearm's direction f and some axes a of the hand."""

    node: int
    forearms: Floats  # (frames, 3), in the guide
    axes: Floats  # (frames, axes, 3)
    least: Floats  # (frames, axes)
    sigma: float

    @classmethod
    def of(cls, node: int, part: Part, matrices: Floats, shares: Floats, sigma: float) -> "WristRange":
        """With the guide's world `matrices`. As far as the hand is not laid down, it may stay as it is."""
        palms = matrices[:, part.bone] @ part.pad
        axes = unit(np.stack([palms[:, :3, 1], palms[:, :3, 0], -palms[:, :3, 0]], 1))
        forearms = unit(matrices[:, part.bone, :3, 3] - matrices[:, part.limb[-2], :3, 3])
        least = np.array([np.cos(EXTENSION), -np.sin(DEVIATION), -np.sin(DEVIATION)])
        past = np.maximum(least - dot(axes, forearms[:, None]), 0.0)
        return cls(node, forearms, axes, least - past * (1 - shares[:, None]), sigma)

    @property
    def strain(self) -> float:
        """In the guide."""
        return float((self.least - dot(self.axes, self.forearms[:, None])).max())

    def linearize(self, state: State) -> list[Residuals]:
        mechanism, turns = state.mechanism, state.whole_turns
        forearms = quaternions.rotate(turns[:, mechanism.nodes[self.node].parent], state.on(self.forearms))[:, None]
        axes = quaternions.rotate(turns[:, self.node, None], state.on(self.axes))
        past = np.minimum(dot(axes, forearms) - state.on(self.least), 0.0) / self.sigma
        rows = (cross(axes, forearms) * (past < 0)[..., None] / self.sigma).astype(ROWS) @ state.twists[:, :3]
        return [FrameRows(past, rows * (mechanism.owners == self.node))]
