"""Passes that make any solver's result look right: spreading twist, and capping speed."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from .. import progress, quaternions
from ..arrays import cumulative_shares, norm, shortened, unit
from ..body.limb import two_bone_joints
from ..errors import IKError
from ..outcome import Outcome, Reason
from ..pose import Pose
from ..scene import Scene
from ..settings import Angle, BoneName, Weights
from ..skeleton import Skeleton
from ..text import words
from ..values import Number


@dataclass(frozen=True)
class Twist:
    """Spread the twist of an end bone along its chain, without moving anything"""

    type_name: ClassVar[str] = "twist"
    whole_clip: ClassVar[bool] = True  # only the frames before tell 190 degrees from -170

    tip: Annotated[str, BoneName("Bone whose twist is spread, such as the hand")]
    root: Annotated[str, BoneName("First bone that takes a share; empty for the forearm or shin")] = ""
    weights: Annotated[
        tuple[float, ...], Weights("Each joint's share, from root to tip; one number for even shares")
    ] = (1,)

    def turning(self, skeleton: Skeleton) -> list[int]:
        tip = skeleton.index(self.tip)
        above = skeleton.lineage(tip)
        root = skeleton.index(self.root) if self.root else two_bone_joints(skeleton, tip)[1] if above[2:] else above[0]
        if root == tip:
            raise IKError(
                f'there is no bone above "{self.tip}" to take its twist. Pick the end of the chain as the tip.'
            )
        return skeleton.chain(root, tip)

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        skeleton, bones = pose.skeleton, self.turning(pose.skeleton)
        rest = skeleton.rest[bones]
        last = rest[-1, :3, 3] - rest[-2, :3, 3]
        line = unit(last) if last.any() else rest[-1, :3, 1]
        twist = np.unwrap(quaternions.twist_angle(pose.rotation[:, bones[-1]], line @ rest[-1, :3, :3]))

        matrices, solved = pose.matrices(bones), pose.copy()
        for place, share in enumerate(cumulative_shares(self.weights, len(bones))[:-1]):
            bone, span = bones[place], matrices[:, place + 1, :3, 3] - matrices[:, place, :3, 3]
            shares = {bone: share}
            # Some rigs hang their twist bones beside the chain. Each takes the twist of its place along it.
            beside = [
                each
                for each in skeleton.children(bone)
                if each not in bones and words(skeleton.names[each]) & {"twist", "roll"}
            ]
            for each in beside if place == len(bones) - 2 else ():
                along = (skeleton.rest[each, :3, 3] - rest[-2, :3, 3]) @ line / (norm(last) + 1e-300)
                shares |= {bone: 0.0, each: float(np.clip(along, 0.0, 1.0))}
            for each, part in shares.items():
                own, turn = quaternions.from_matrix(pose.matrices([each])[:, 0]), part * twist
                if each != bone:  # a retarget may have given it its share already
                    turn = turn - quaternions.twist_angle(pose.rotation[:, each], line @ skeleton.rest[each, :3, :3])
                solved.orient(each, quaternions.multiply(quaternions.about(unit(span), turn), own))
        solved.orient(bones[-1], quaternions.from_matrix(matrices[:, -1]))
        return solved, Outcome.reached(len(pose))


@dataclass(frozen=True)
class VelocityLimit:
    """Cap how fast each joint turns, so that a flip becomes a quick move"""

    type_name: ClassVar[str] = "velocity_limit"
    whole_clip: ClassVar[bool] = True

    speed: Annotated[Number, Angle("Most that a joint turns in a second", low=0.0, high=math.inf)] = math.radians(720)
    root: Annotated[str, BoneName("First bone that is capped; empty for all")] = ""
    tip: Annotated[str, BoneName("Last bone that is capped; empty for all that hang from the root")] = ""

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        bones, most = np.array(branch(pose.skeleton, self.root, self.tip)), scene.sample(self.speed) * scene.step
        given = pose.rotation[:, bones]
        fast = (
            norm(quaternions.to_vector(quaternions.multiply(quaternions.inverse(given[:-1]), given[1:])))
            > most[1:, None]
        )
        bones, given, solved = bones[fast.any(0)], given[:, fast.any(0)], pose.copy()
        behind = np.zeros(len(pose), bool)
        for frame, is_fast in enumerate(fast.sum(1), 1):
            if is_fast or behind[frame - 1]:
                progress.report(frame / len(pose))
                before = solved.rotation[frame - 1, bones]
                wanted = quaternions.to_vector(quaternions.multiply(quaternions.inverse(before), given[frame]))
                capped = norm(wanted) > most[frame]
                turned = quaternions.multiply(before, quaternions.from_vector(shortened(wanted, most[frame])))
                solved.rotation[frame, bones[capped]], behind[frame] = turned[capped], capped.any()
        missed = np.zeros(len(pose))
        late = np.flatnonzero(behind)
        missed[late] = norm(solved[late].heads() - pose[late].heads()).max(1) if len(late) else 0.0
        return solved, Outcome(missed, np.where(behind, Reason.SPEED_LIMIT, Reason.REACHED))


def branch(skeleton: Skeleton, root: str, tip: str) -> list[int]:
    """The bones from `root` to `tip`. Without a root they start at the top, and without a tip all below count."""
    if tip:
        return (
            skeleton.chain(skeleton.index(root), skeleton.index(tip)) if root else skeleton.lineage(skeleton.index(tip))
        )
    return skeleton.subtree(skeleton.index(root)) if root else list(range(len(skeleton)))
