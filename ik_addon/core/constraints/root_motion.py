"""Where a clip's travel is: on the root bone, or nowhere."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Floats, inverted, norm, transform
from ..body import followers
from ..body.anatomy import anatomy_of, size_of
from ..body.controls import ControlRig
from ..body.reference import orient_in_world, turns_of
from ..contacts import takes, travel
from ..errors import IKError
from ..outcome import Outcome
from ..pose import Pose
from ..retargeting.transfer import place
from ..scene import Scene
from ..settings import BoneName, Choice, Flag
from ..solvers.smooth import smoothest

MODES = (
    ("extract", "The root bone travels under the body, which moves as before"),
    ("in_place", "The body stays over the rig's origin"),
)
STEADY = 0.3  # seconds: the sway and the twist of a step stay with the hips, and a change of course does not


@dataclass(frozen=True)
class RootMotion:
    """Put the clip's travel on the root bone, or take it out"""

    type_name: ClassVar[str] = "root_motion"
    whole_clip: ClassVar[bool] = True
    reads_skins: ClassVar[bool] = True
    changes_lengths: ClassVar[bool] = True

    mode: Annotated[str, Choice("What becomes of the travel", MODES)] = "extract"
    turns: Annotated[bool, Flag("The same for the body's turning")] = False
    root: Annotated[str, BoneName("Bone that takes the travel; empty for the topmost", advanced=True)] = ""
    pelvis: Annotated[str, BoneName("Bone that carries the body; empty to find it", advanced=True)] = ""

    def on_controls(self, controls: ControlRig) -> Self:
        return replace(self, root=self.root or "root", pelvis=self.pelvis or controls.body)

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        skeleton = pose.skeleton
        carriers = (
            [skeleton.index(self.pelvis)] if self.pelvis else anatomy_of(pose, scene.skin, needs_legs=False).carriers
        )
        pelvis = carriers[0]
        root = skeleton.index(self.root) if self.root else skeleton.lineage(pelvis)[0]
        if root in skeleton.subtree(pelvis) and (self.root or self.mode == "extract"):
            raise IKError(
                f'"{skeleton.name}" has no root bone above "{skeleton.names[pelvis]}" to take the travel. '
                "Press Add Root Bone, or give --root-motion, which adds one."
            )
        solved, stage = pose.copy().precise(), pose.to_world[:1]
        under = transform(stage, skeleton.rest[pelvis, :3, 3])
        path = _path(pose, pelvis, scene.step, under)
        motion = travel.rigid(quaternions.about(UP, path[:, 3] * self.turns), under + 0 * path[:, :3], path[:, :3])
        back = inverted(motion) if self.mode == "in_place" else np.tile(np.eye(4), (len(pose), 1, 1))
        # Keyed controls beside the body go with it. What hangs from the root without keys goes with that.
        beside = [each for each in skeleton.children(root) if root in skeleton.lineage(pelvis)[:-1]]
        beside = [
            each for each in beside if pelvis not in skeleton.subtree(each) and _is_keyed(pose, skeleton.subtree(each))
        ]
        tops = sorted({*carriers, *beside})
        wanted = {bone: back @ pose.world_matrices([bone])[:, 0] for bone in tops}
        if root != pelvis:
            rest = stage @ skeleton.rest[root]
            height = (pose.heads([root])[:, 0] - rest[:, :3, 3]) * UP
            wanted = {root: travel.shift(height) @ back @ motion @ rest} | wanted
        for bone, matrices in wanted.items():
            orient_in_world(solved, bone, quaternions.from_matrix(matrices))
            place(solved, bone, matrices[:, :3, 3] - solved.heads([bone])[:, 0])
        followers.follow(solved, followers.following(pose))
        outcome = Outcome.reached(len(pose))
        return solved, replace(outcome, carried=back) if self.mode == "in_place" else outcome


def _path(pose: Pose, pelvis: int, step: float, under: Floats) -> Floats:
    """`(frames, 4)`: the body's level shift from its rest, and its heading."""
    rest = replace(Pose.at_rest(pose.skeleton), to_world=pose.to_world[:1])
    turn = quaternions.multiply(turns_of(pose, [pelvis])[:, 0], quaternions.inverse(turns_of(rest, [pelvis])[0]))
    # The twist about the vertical, which says little while the body is upside down.
    twist = (turn[:, 0] + 1j * turn[:, 3]) ** 2
    raw = np.column_stack([(pose.heads([pelvis])[:, 0] - under) * LEVEL, twist.real, twist.imag])
    path, joints = raw.copy(), pose.skeleton.subtree(pelvis)
    size = size_of(pose)
    for span in takes.unbroken(pose, joints, size):
        take = takes.take(pose, span, joints, size, step, None)
        own = raw[take.frames]
        if take.laps is not None:  # a loop's path goes on through its ends, so it closes as the clip does
            own[:, :3] = (transform(take.laps, own[:, :3] + under) - under) * LEVEL
            heading = (own[:, 3] + 1j * own[:, 4]) * (take.laps[:, 0, 0] + 1j * take.laps[:, 1, 0])
            own[:, 3], own[:, 4] = heading.real, heading.imag
        path[span] = smoothest(own, STEADY / step)[take.own]
    return np.column_stack([path[:, :3], np.unwrap(np.arctan2(path[:, 4], path[:, 3]))])


def _is_keyed(pose: Pose, bones: list[int]) -> bool:
    return bool(np.abs(pose.translation[:, bones]).max() > 1e-6 or norm(pose.rotation[:, bones, 1:]).max() > 1e-6)
