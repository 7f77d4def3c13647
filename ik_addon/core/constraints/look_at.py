"""A spine, neck and head that share the turn toward a target."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self

import numpy as np

from .. import quaternions
from ..arrays import (
    Floats,
    cross,
    cumulative_shares,
    dot,
    inverted,
    norm,
    perpendicular,
    smoothstep,
    unit,
)
from ..body import chains, humanoid
from ..body.anatomy import hips_of
from ..body.controls import ControlRig
from ..outcome import Outcome
from ..pose import Pose
from ..scene import Scene
from ..settings import Angle, Axis, BoneName, Picker, Weights
from ..skeleton import Skeleton
from ..values import Number, Place, Triple
from .outcomes import pointed

PASSES = 24  # the eye moves as the body turns, so the turn is found by iteration
TOLERANCE = math.radians(0.01)
GIVING_UP = math.radians(110)  # past this, the gaze comes back to the front as the target goes behind


@dataclass(frozen=True)
class LookAt:
    """Turn the spine, neck and head so that the face, or a held prop, points at a target"""

    type_name: ClassVar[str] = "look_at"

    tip: Annotated[str, BoneName("Last bone that turns, usually the head")]
    target: Annotated[Place, Picker("What to look at")]
    root: Annotated[str, BoneName("First bone that turns; empty for one bone to each weight, above the hips")] = ""
    weights: Annotated[tuple[float, ...], Weights("Each bone's share of the turn, from root to tip")] = (40, 30, 20, 10)
    yaw: Annotated[Number, Angle("Furthest turn to either side of the body", low=0.0)] = math.radians(70)
    pitch: Annotated[Number, Angle("Furthest turn up or down", low=0.0, high=math.pi / 2)] = math.radians(35)
    prop: Annotated[
        Place | None, Picker("Something that the rig carries, to aim in place of the tip", advanced=True)
    ] = None
    forward: Annotated[
        Triple,
        Axis(
            "The tip's or prop's axis that points; zero for the way the rig faces at rest, or a prop's Y", advanced=True
        ),
    ] = (0.0, 0.0, 0.0)

    def turning(self, skeleton: Skeleton) -> list[int]:
        tip = skeleton.index(self.tip)
        if self.root:
            return skeleton.chain(skeleton.index(self.root), tip)
        # The hips carry the legs too, so they stay.
        path, above_legs = skeleton.lineage(tip), skeleton.above(hips_of(skeleton))
        first = sum(bone in above_legs for bone in path[:-1])
        return path[first:][-len(self.weights) :]

    def on_controls(self, controls: ControlRig) -> Self:
        """The bones below the neck are moved by the rig, so only neck and head turn."""
        if not controls.head or controls.solved_name(self.tip) != controls.head[-1]:
            return self
        return replace(self, tip=controls.head[-1], root=self.root if self.root in controls.head else controls.head[0])

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        bones, target = self.turning(pose.skeleton), scene.locate(self.target, pose)[:, :3, 3]
        shares, limits = cumulative_shares(self.weights, len(bones)), (scene.sample(self.yaw), scene.sample(self.pitch))
        eye, aim = self._sight(pose, scene)
        body = self._body(pose, scene, bones[0], aim)
        start, change, solved = _angles(body, aim), np.zeros((2, len(pose))), pose
        side = np.einsum("fij,jf->fi", body, [np.sin(start[0]), -np.cos(start[0]), np.zeros(len(pose))])
        given = quaternions.from_matrix(pose.matrices(bones))
        for _ in range(PASSES):
            left = _allowed(body, target - eye, *limits) - _angles(body, aim)
            left[0] = (left[0] + np.pi) % (2 * np.pi) - np.pi
            going = np.abs(left).max(0) > TOLERANCE / 100
            if not going.any():
                break
            change, solved = np.clip(change + 0.85 * left * going, -np.pi, np.pi), pose.copy()
            for column, (bone, share) in enumerate(zip(bones, shares, strict=True)):
                turn = quaternions.multiply(
                    quaternions.about(body[..., 2], share * change[0]), quaternions.about(side, share * change[1])
                )
                solved.orient(
                    bone, quaternions.multiply(quaternions.seen_from(turn, pose.to_world[:, :3, :3]), given[:, column])
                )
                chains.obey_limits(solved, [bone])
            eye, aim = self._sight(solved, scene)

        return solved, pointed(lambda each: self._sight(each, scene), self.target, solved, pose, scene, TOLERANCE)

    def resting_places(self, pose: Pose, scene: Scene) -> dict[str, Floats]:
        eye, aim = self._sight(pose, scene)
        target, size = np.tile(np.eye(4), (len(pose), 1, 1)), norm(np.ptp(pose.heads(), axis=1))
        target[:, :3, 3] = (
            eye + aim * np.maximum(size, pose.skeleton.bones[pose.skeleton.index(self.tip)].length)[:, None]
        )
        return {"target": target}

    def _sight(self, pose: Pose, scene: Scene) -> tuple[Floats, Floats]:
        tip, axis = pose.skeleton.index(self.tip), np.array(self.forward, float)
        matrices = pose.world_matrices([tip])[:, 0] if self.prop is None else scene.locate(self.prop, pose)
        if not axis.any():
            axis = -_facing(pose, scene)[:, 1] @ pose.skeleton.rest[tip, :3, :3] if self.prop is None else np.eye(3)[1]
        return matrices[:, :3, 3], unit(matrices[:, :3, :3] @ axis)

    def _body(self, pose: Pose, scene: Scene, root: int, aim: Floats) -> Floats:
        """Forward, left and up as world columns. A prop is forward wherever the clip points it."""
        skeleton, above = pose.skeleton, pose.skeleton.bones[root].parent
        carried = pose.to_world if above < 0 else pose.world_matrices([above])[:, 0] @ inverted(skeleton.rest[above])
        _, back, up = unit(np.moveaxis(carried[:, :3, :3] @ _facing(pose, scene), -1, 0))
        ahead = -back
        if self.prop is not None:
            ahead = aim
        elif any(self.forward):
            ahead = carried[:, :3, :3] @ skeleton.rest[skeleton.index(self.tip), :3, :3] @ self.forward
            up = np.where(np.abs(dot(unit(ahead), up))[:, None] > 0.9, back, up)
        ahead = perpendicular(up, ahead)
        return np.stack([ahead, cross(up, ahead), up], axis=-1)


def _facing(pose: Pose, scene: Scene) -> Floats:
    return scene.learnt("facing", lambda: humanoid.facing(pose.skeleton, pose.to_world[0]))


def _angles(body: Floats, direction: Floats) -> Floats:
    ahead, left, up = np.einsum("fij,fi->jf", body, direction)
    return np.array([np.arctan2(left, ahead), np.arctan2(up, np.hypot(ahead, left))])


def _allowed(body: Floats, toward: Floats, most_yaw: Floats, most_pitch: Floats) -> Floats:
    """Yaw and pitch within the limits. Straight behind and overhead, where yaw would flip, it fades to zero."""
    yaw, pitch = _angles(body, toward)
    behind, overhead = np.maximum(most_yaw, GIVING_UP), np.maximum(most_pitch, math.radians(70))
    kept = smoothstep((np.pi - np.abs(yaw)) / np.maximum(np.pi - behind, 1e-9), 0.0, 1.0)
    kept *= smoothstep((np.pi / 2 - np.abs(pitch)) / np.maximum(np.pi / 2 - overhead, 1e-9), 0.0, 1.0)
    return np.array([np.clip(yaw, -most_yaw, most_yaw) * kept, np.clip(pitch, -most_pitch, most_pitch)])
