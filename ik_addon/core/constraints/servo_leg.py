"""A robot's leg of three servos."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from ..arrays import Floats
from ..outcome import Outcome
from ..pose import Pose
from ..robots.servos import KNEES, Servo, ServoChain
from ..scene import Scene
from ..settings import BoneName, Choice, Items, Picker
from ..skeleton import Skeleton
from ..values import Place
from .iterative import EFFECTORS
from .outcomes import reaching


@dataclass(frozen=True)
class ServoLeg:
    """Solve a leg of three hinges (coxa, femur, tibia) in closed form"""

    type_name: ClassVar[str] = "servo_leg"
    has_angles: ClassVar[bool] = True

    root: Annotated[str, BoneName("The coxa, whose hinge is upright or along the body")]
    tip: Annotated[str, BoneName("The tibia, or a foot on it")]
    target: Annotated[Place, Picker("Where the foot goes")]
    effector: Annotated[str, Choice("Which end of the tip bone is the foot", EFFECTORS)] = "tail"
    knee: Annotated[str, Choice("Which way the knee bends, where its range allows both", KNEES)] = "up"
    servos: Annotated[tuple[Servo, ...], Items("How each joint's servo is mounted, and what it can do", Servo)] = ()

    def turning(self, skeleton: Skeleton) -> list[int]:
        return self._chain(skeleton).bones

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        chain, solved, target = self._chain(pose.skeleton), pose.copy(), scene.locate(self.target, pose)[:, :3, 3]
        for servo in self.servos:
            pose.skeleton.index(servo.bone)
        driven = chain.reach(solved, target, self.knee, self.servos, scene)
        places = {"tip": chain.foot(solved), "target": target}
        outcome = Outcome(
            driven.missed, driven.reasons, tuple(driven.notes), places=places, traces=tuple(driven.traces)
        )
        return solved, reaching(outcome, chain.foot, self.target, scene)

    def resting_places(self, pose: Pose, scene: Scene) -> dict[str, Floats]:
        target = np.tile(np.eye(4), (len(pose), 1, 1))
        target[:, :3, 3] = self._chain(pose.skeleton).foot(pose)
        return {"target": target}

    def _chain(self, skeleton: Skeleton) -> ServoChain:
        tip = skeleton.index(self.tip)
        return ServoChain(
            skeleton, skeleton.index(self.root), tip, skeleton.bones[tip].length * (self.effector == "tail")
        )
