"""The term that lays soles along the ground."""

from dataclasses import dataclass

import numpy as np

from .. import quaternions
from ..arrays import Floats, applied, cross, dot, inverted, smoothstep, stacked, unit
from ..body.sole import Sole
from ..motion.mechanism import ROWS, Mechanism, State
from ..motion.posture import TIME_UNIT
from ..motion.residuals import FrameRows, PathRows, Residuals
from . import weights


@dataclass(frozen=True, eq=False)
class FlatSoles:
    """Σ (turn of a foot or a toe from the wanted one / σ)² + hold (Δ heading / σ_swivel)², in radians.

    σ narrows as the foot is planted. A heel may lift more easily, up to its limit.
    """

    nodes: list[int]  # of the ankles, and then of the toes
    feet: int
    wanted: Floats  # (frames, nodes, 4)
    axes: Floats  # (frames, nodes, 3, 3): side, forward and up, of the wanted pose
    pitches: Floats  # (frames, nodes): wanted besides
    planted: Floats  # (frames, nodes)
    holds: Floats  # (frames, feet)
    heel_lift: Floats  # (frames,)

    @classmethod
    def of(
        cls, mechanism: Mechanism, soles: list[Sole], turns: Floats, planted: Floats, holds: Floats, heel_lift: Floats
    ) -> "FlatSoles":
        """The arrays have a column for each of the `soles`. A leg that ends in a point has nothing to lay flat."""
        feet = [foot for foot, sole in enumerate(soles) if sole.length]
        rows = [(foot, soles[foot].leg.ankle) for foot in feet] + [
            (foot, toe) for foot in feet for toe in soles[foot].leg.toes
        ]
        owners, ankles = (
            [foot for foot, _ in rows],
            mechanism.world[:, [soles[foot].leg.ankle for foot, _ in rows], :3, :3],
        )
        side, forward = (
            quaternions.rotate(turns[:, owners], unit(applied(ankles, np.array(each)[owners])))
            for each in zip(*((sole.side, sole.forward) for sole in soles), strict=True)
        )
        pitches = np.zeros((len(turns), len(rows)))
        for column, (foot, toe) in list(enumerate(rows))[len(feet) :]:
            if soles[foot].is_skin:  # toes that point into the floor would lift the whole foot off it
                pitches[:, column] = -np.maximum(_curl(mechanism, soles[foot], toe), 0.0) * planted[:, foot]
        nodes, axes = (
            [int(mechanism.node_of[bone]) for _, bone in rows],
            stacked([side, forward, cross(forward, side)], 2),
        )
        arrays = turns[:, owners], axes, pitches, planted[:, owners], holds[:, feet], heel_lift
        return cls(nodes, len(feet), *map(np.asfortranarray, arrays))

    def linearize(self, state: State) -> list[Residuals]:
        feet, count, axes, planted = self.feet, len(state), state.on(self.axes), state.on(self.planted)
        errors = quaternions.multiply(state.turns_of(self.nodes), quaternions.inverse(state.on(self.wanted)))[
            :, :, None
        ]
        angles = 2 * dot(axes, errors[..., 1:])
        angles[..., 0] -= state.on(self.pitches)
        spins = (errors[..., :1] * axes + cross(errors[..., 1:], axes)).astype(ROWS, "C")
        rows = (spins.reshape(count, -1, 3) @ state.twists[:, :3]).reshape(*angles.shape, -1)
        rows *= state.mechanism.moved_by[self.nodes][:, None]

        firm = np.repeat((1 / weights.FREE + planted * (1 / weights.FLAT - 1 / weights.FREE))[..., None], 3, 2)
        firm[:, feet:] *= [0.5, 0.0, 0.0]
        firm[:, :feet, 2] = np.minimum(firm[:, :feet, 2], 1 / weights.HEEL)  # or it would turn back while it stands
        lifts, past = firm[:, :feet, 0], angles[:, :feet, 0] - state.on(self.heel_lift)[:, None]
        lifts -= np.maximum(lifts - 1 / weights.HEEL, 0.0) * smoothstep(angles[:, :feet, 0], 0.0, weights.FLAT)
        used, stops = firm[0] > 0, planted[:, :feet] * (past > 0) / weights.STOP
        scales = np.concatenate([firm[:, used], stops], 1)
        tilts = np.concatenate([rows[:, used], rows[:, :feet, 0]], 1) * scales[..., None].astype(ROWS)
        tension = (state.over_steps(self.holds).min(1) / (weights.SWIVEL * state.seconds / TIME_UNIT)) ** 2
        return [
            FrameRows(np.concatenate([angles[:, used], past], 1) * scales, tilts),
            PathRows(angles[:, :feet, 2], np.ascontiguousarray(rows[:, :feet, 2]), tension=tension),
        ]


def _curl(mechanism: Mechanism, sole: Sole, toe: int) -> Floats:
    """The angle by which a toe points further down than at rest."""
    rest = mechanism.guide.skeleton.rest
    side = unit(inverted(rest[toe])[:3, :3] @ rest[sole.leg.ankle, :3, :3] @ sole.side)
    mirror = np.sign(np.linalg.det(mechanism.world[0, toe]))
    return np.asarray(quaternions.to_vector(mechanism.guide.rotation[:, toe]) @ side * mirror)
