"""Two-bone IK with a pole."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from .. import limb
from ..arrays import norm
from ..errors import IKError
from ..outcome import Outcome, Reason
from ..pose import Pose
from ..scene import Scene
from ..settings import Angle, BoneName, Picker
from ..skeleton import Skeleton
from ..values import Number, Place

TOLERANCE = 1e-5  # of the limb's length


@dataclass(frozen=True)
class TwoBone:
    """Bend an arm or a leg so that its hand or foot reaches a target"""

    type_name: ClassVar[str] = "two_bone"

    tip: Annotated[str, BoneName("Hand or foot, whose head reaches the target")]
    target: Annotated[Place, Picker("Where the tip goes")]
    pole: Annotated[Place | None, Picker("Where the elbow or knee points; without one, as in the clip")] = None
    twist: Annotated[Number, Angle("Swivel the limb about the line to the target")] = 0.0
    root: Annotated[str, BoneName("First bone that turns; empty for the tip's grandparent", advanced=True)] = ""
    middle: Annotated[str, BoneName("Bone that starts at the elbow or knee; empty to find it", advanced=True)] = ""

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        joints = self._joints(pose.skeleton)
        target = scene.locate(self.target, pose)[:, :3, 3]
        pole = None if self.pole is None else scene.locate(self.pole, pose)[:, :3, 3]
        solved = pose.copy()
        limb.reach(solved, joints, [limb.hinge_axis(pose, joints)], target, pole, scene.sample(self.twist))

        heads = solved.heads(joints)
        missed = norm(heads[:, -1] - target)
        reached = missed <= TOLERANCE * norm(np.diff(heads, axis=1)).sum(1)
        return solved, Outcome(missed, np.where(reached, Reason.REACHED, Reason.OUT_OF_REACH))

    def _joints(self, skeleton: Skeleton) -> list[int]:
        tip = skeleton.index(self.tip)
        chain = skeleton.chain(skeleton.index(self.root), tip) if self.root else skeleton.lineage(tip)[-3:]
        if len(chain) < 3:
            raise IKError(f'the chain needs two bones above "{self.tip}". Pick the hand or foot as the tip.')
        if self.middle:
            if skeleton.index(self.middle) not in chain[1:-1]:
                raise IKError(f'"{self.middle}" is not between the root and the tip. Pick the forearm or shin.')
            return [chain[0], skeleton.index(self.middle), tip]
        # Among twist bones, the elbow or knee is the joint nearest to half way.
        along = np.cumsum(norm(np.diff(skeleton.rest[chain, :3, 3], axis=0)))
        return [chain[0], chain[1 + int(np.abs(along[:-1] - along[-1] / 2).argmin())], tip]
