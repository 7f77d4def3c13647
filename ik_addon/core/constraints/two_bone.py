"""Two-bone IK with a pole."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self

import numpy as np

from ..arrays import Floats, norm, untransform
from ..body import humanoid, limb
from ..body.controls import ControlRig
from ..outcome import Outcome, Reason
from ..pose import Pose
from ..scene import Scene
from ..settings import Angle, BoneName, Factor, Picker
from ..skeleton import Skeleton
from ..values import Number, Place
from .outcomes import reaching

TOLERANCE = 1e-5  # of the limb's length


@dataclass(frozen=True)
class TwoBone:
    """Bend an arm or a leg so that its hand or foot reaches a target"""

    type_name: ClassVar[str] = "two_bone"
    label: ClassVar[str] = "Two-Bone"
    named_bones_only: ClassVar[bool] = True

    tip: Annotated[str, BoneName("Hand or foot, whose head reaches the target")]
    target: Annotated[Place, Picker("Where the tip goes")]
    pole: Annotated[Place | None, Picker("Where the elbow or knee points; without one, as in the clip")] = None
    twist: Annotated[Number, Angle("Swivel the limb about the line to the target")] = 0.0
    root: Annotated[
        str, BoneName("First bone that turns, usually the upper arm or thigh; empty to find it", advanced=True)
    ] = ""
    middle: Annotated[str, BoneName("Bone that starts at the elbow or knee; empty to find it", advanced=True)] = ""
    softness: Annotated[
        Number, Factor("Ease into full extension over this share of the limb, so that the joint does not snap")
    ] = 0.0
    match_rotation: Annotated[Number, Factor("How far the tip also takes the target's rotation")] = 0.0

    def turning(self, skeleton: Skeleton) -> list[int]:
        return self.joints(skeleton)[:-1]

    def on_controls(self, controls: ControlRig) -> Self:
        tip, root, middle = map(controls.solved_name, (self.tip, self.root, self.middle))
        return replace(self, tip=tip, root=root, middle=middle)

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        joints, frames = self.joints(pose.skeleton), scene.locate(self.target, pose)
        target = frames[:, :3, 3]
        pole = None if self.pole is None else scene.locate(self.pole, pose)[:, :3, 3]
        twist, softness, match = map(scene.sample, (self.twist, self.softness, self.match_rotation))
        solved = pose.copy()
        limited = limb.reach(solved, joints, [self._hinge(pose, scene, joints)], target, pole, twist, softness)
        if match.any():
            limb.match_rotation(solved, joints[-1], frames, match)

        points = solved.heads(joints)
        missed, lengths = norm(points[:, -1] - target), norm(points[:, 1:] - points[:, :-1])
        reasons, short = np.zeros(len(pose), int), missed > TOLERANCE * lengths.sum(1)
        if short.any():
            own = untransform(pose.to_world[:, None], np.concatenate([target[:, None], points], axis=1))
            span, upper, lower = norm(np.diff(own, axis=1)).T
            reasons[short] = np.where(limited | (softness == 0), Reason.JOINT_LIMIT, Reason.SOFT_REACH)[short]
            reasons[short & ((span > upper + lower) | (span < np.abs(upper - lower)))] = Reason.OUT_OF_REACH
        places = {"tip": points[:, -1], "target": target} | ({} if pole is None else {"pole": pole})
        held = {} if scene.carrier_of(self.target, pose) else {self.tip: np.ones(len(pose))}
        outcome = Outcome(missed, reasons, places=places, held=held)
        return solved, reaching(outcome, lambda final: final.heads(joints[-1:])[:, 0], self.target, scene)

    def resting_places(self, pose: Pose, scene: Scene) -> dict[str, Floats]:
        """The world matrices at which target and pole leave `pose` as it is."""
        joints = self.joints(pose.skeleton)
        target = pose.world_matrices(joints[-1:])[:, 0]
        pole = target.copy()
        pole[:, :3, 3] = limb.pole_place(pose, joints, self._hinge(pose, scene, joints), scene.sample(self.twist))
        return {"target": target, "pole": pole}

    def _hinge(self, pose: Pose, scene: Scene, joints: list[int]) -> Floats:
        def learn() -> Floats:
            return limb.hinge_axis(pose, joints, humanoid.bend_direction(pose.skeleton, joints, pose.to_world[0]))

        return scene.learnt(("hinge", *joints), learn)

    def joints(self, skeleton: Skeleton) -> list[int]:
        """The bones that start at the shoulder, the elbow and the wrist."""
        return limb.two_bone_joints(skeleton, skeleton.index(self.tip), self.root, self.middle)
