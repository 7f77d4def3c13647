"""Turning the bones so that body and feet go where the fit has them."""

from collections.abc import Sequence

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Floats, norm, shortened
from ..body import chains, limb
from ..pose import Pose
from . import knees
from .fit import LegPlan
from .foot import Foot
from .terrain import Terrain

PASSES = 3
EXACT = 1e-4  # leg lengths


def apply(
    pose: Pose,
    carriers: Sequence[int],
    motion: Floats,
    plans: Sequence[LegPlan],
    feet: Sequence[Foot],
    terrain: Terrain,
) -> Floats:
    """Change `pose` in place. Returns how far a planted ankle is from its place, on each frame."""
    rotations = [quaternions.from_matrix(pose.matrices([plan.sole.leg.ankle, *plan.sole.leg.toes])) for plan in plans]
    for bone in carriers:
        pose.carry(bone, motion)
    misses = [_pose_leg(pose, *each, terrain) for each in zip(plans, feet, rotations, strict=True)]
    return np.max(misses, axis=0)


def _pose_leg(pose: Pose, plan: LegPlan, foot: Foot, rotations: Floats, terrain: Terrain) -> Floats:
    leg = plan.sole.leg
    turns = quaternions.seen_from(
        np.stack([foot.turn, *[foot.toe_turn] * len(leg.toes)], 1), pose.to_world[:, None, :3, :3]
    )
    rotations = quaternions.multiply(turns, rotations)
    hip, start = pose.heads(leg.joints[:1])[:, 0], pose.rotation[:, leg.joints].copy()
    reach = np.maximum(
        knees.reach(plan.joints), np.minimum(1.002 * knees.reach(plan.joints), 0.99 * knees.length(plan.joints))
    )
    target, gaps = foot.ankle, None
    for passes_left in reversed(range(PASSES)):
        pose.rotation[:, leg.joints] = start
        limb.reach(pose, leg.joints, leg.hinges, hip + shortened(target - hip, reach))
        for column, bone in enumerate([leg.ankle, *leg.toes]):
            pose.orient(bone, rotations[:, column])
            chains.obey_limits(pose, [bone])

        # Vertices that partly follow the shin do not go quite where the plan has them.
        posed = plan.sole.track(pose)
        off = (posed.points - posed.ankle[:, None]) - (foot.points - foot.ankle[:, None])
        if not passes_left or np.abs(off).max() < EXACT * terrain.size:
            break
        if gaps is None:
            gaps = terrain.clearance(foot.points, plan.sole.links[:0], np.arange(len(pose)), plan.ceilings).gaps
            gaps = np.minimum(gaps, terrain.size + foot.points[..., 2] - foot.points[..., 2].min(1, keepdims=True))
            gaps -= gaps.min(1, keepdims=True)
        bearing = np.exp(-gaps / (0.005 * terrain.size))
        sideways = (off * bearing[..., None]).sum(1) / bearing.sum(1)[:, None] * LEVEL
        target = foot.ankle - sideways - (gaps + off[..., 2]).min(1)[:, None] * UP
    return norm(posed.ankle - target) * plan.planted
