"""An engine's character stands at the origin and faces front, and so do its baked takes at their start."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ...core import Pose, RootMotion, Scene, quaternions
from ...core.arrays import LEVEL, UP, Floats, inverted
from ...core.body import humanoid
from ...core.body.anatomy import anatomy_of
from ...core.constraints.root_motion import rests_on_origin
from .readying import Exported
from .unshearing import channels_for


class Stage(NamedTuple):
    """How the world changes for an engine."""

    turn: Floats  # (4, 4): the rig then faces -Y at rest
    world: Floats  # (4, 4): that, after the shift that takes the rig to the origin

    @classmethod
    def of(cls, pose: Pose) -> Self:
        space, turn = pose.to_world[0], np.eye(4)
        left = humanoid.facing(pose.skeleton, space)[:, 0]
        left = space[:3, np.abs(left).argmax()] * np.sign(left[np.abs(left).argmax()])
        turn[:3, :3] = quaternions.to_matrix(quaternions.from_vector(-np.arctan2(left[1], left[0]) * UP))
        return cls(turn, turn @ centring(pose))

    def spaces(self, pose: Pose) -> Floats:
        """Where the rig is on each frame of a take. Each take starts at the origin, wherever it keys the object."""
        return np.asarray(self.turn @ centring(pose) @ pose.to_world)


def centring(pose: Pose) -> Floats:
    anatomy, shift = anatomy_of(pose[:1], None, needs_legs=False), np.eye(4)
    joints = [each for each in anatomy.joints if each < len(pose.skeleton)]
    shift[:3, 3] = -pose.to_world[0, :3, 3] * (LEVEL + UP * rests_on_origin(pose, joints, anatomy.size))
    return shift


def is_rootless(pose: Pose) -> bool:
    """Whether the topmost bone is part of the body."""
    return pose.skeleton.bones[anatomy_of(pose[:1], None, needs_legs=False).carriers[0]].parent < 0


def standing(pose: Pose, space: Floats, stage: Stage) -> Pose:
    """The take on the stage, on a rig that stands still at `space`. The rig's own motion goes into the bones."""
    wanted = (inverted(space) @ stage.spaces(pose))[:, None] @ pose.matrices()
    return _posed(replace(pose, to_world=np.tile(space, (len(pose), 1, 1))), wanted, pose.skeleton.children(-1))


def started(pose: Pose, bake: Exported, stage: Stage, times: Floats) -> Pose:
    """A baked take that is on the stage, moved to start at the origin and to face front."""
    if bake.facts.get("placed"):
        return pose
    skeleton = pose.skeleton
    if bake.facts.get("retargeted") and not np.allclose(stage.turn, np.eye(4)):
        # It faces as its source did, however the rig rests. The root keeps its own axes, and only its path is turned.
        back = inverted(pose.to_world[0]) @ inverted(stage.turn) @ pose.to_world[0]
        wanted, tops = back @ pose.matrices(), skeleton.children(-1)
        if not is_rootless(pose):
            wanted[:, tops] = wanted[:, tops] @ inverted(skeleton.rest[tops]) @ inverted(back) @ skeleton.rest[tops]
        pose = _posed(pose, wanted, [*tops, *(each for top in tops for each in skeleton.children(top))])
    step = float(np.median(np.diff(times))) if len(times) > 1 else 1.0
    start = bake.facts.get("start", "keep")
    scene = Scene(np.arange(float(len(pose))), 1 / step)
    return pose if start == "keep" else RootMotion("keep", start=start).solve(pose, scene)[0]


def _posed(pose: Pose, wanted: Floats, bones: list[int]) -> Pose:
    """These bones, which come with all above them, get their `wanted` matrices. The others keep their channels."""
    bones, result = sorted(bones), pose.copy()
    own = channels_for(pose.skeleton.only(bones), wanted[:, bones])
    result.translation[:, bones], result.rotation[:, bones] = own.translation, own.rotation
    result.scale[:, bones] = own.scale
    return result
