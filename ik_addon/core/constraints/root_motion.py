"""Where a clip's travel is: on the root bone, or nowhere. And where the clip starts."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Floats, inverted, norm, transform
from ..body import followers, humanoid
from ..body.anatomy import anatomy_of
from ..body.controls import ControlRig
from ..body.legs import with_tips
from ..body.reference import orient_in_world
from ..errors import IKError
from ..locomotion.root_path import Landmarks, RootPath, root_path
from ..outcome import Outcome
from ..pose import Pose
from ..retargeting.transfer import place
from ..scene import Scene
from ..settings import BoneName, Choice, Flag

MODES = (
    ("extract", "The root bone travels under the body, which moves as before"),
    ("in_place", "The body stays over the rig's origin"),
    ("keep", "The travel stays on the bones that have it"),
)
AXES = (
    ("both", "Ahead and sideways"),
    ("ahead", "Only along the way that the take faces at its start"),
    ("sideways", "Only across that way"),
    ("none", "Neither"),
)
HEIGHTS = (
    ("climbs", "Stairs, slopes and ladders; a jump stays with the body"),
    ("jumps", "Jumps as well"),
    ("none", "All height stays with the body"),
)
STARTS = (
    ("keep", "Where the clip has it"),
    ("origin", "At the rig's origin, facing as the rig does at rest"),
    ("near_origin", "The same, unless it starts within a leg's length of there, as a keyed take does"),
)


@dataclass(frozen=True)
class RootMotion:
    """Put the clip's travel on the root bone, or take it out"""

    type_name: ClassVar[str] = "root_motion"
    whole_clip: ClassVar[bool] = True
    reads_skins: ClassVar[bool] = True
    changes_lengths: ClassVar[bool] = True
    cuts_clip: ClassVar[bool] = True

    mode: Annotated[str, Choice("What becomes of the travel", MODES)] = "extract"
    turns: Annotated[bool, Flag("The same for the body's turning")] = False
    root: Annotated[str, BoneName("Bone that takes the travel; empty for the topmost", advanced=True)] = ""
    pelvis: Annotated[str, BoneName("Bone that carries the body; empty to find it", advanced=True)] = ""
    axes: Annotated[str, Choice("Which level travel counts", AXES)] = "both"
    height: Annotated[str, Choice("Which changes of height count as travel", HEIGHTS)] = "climbs"
    start: Annotated[str, Choice("Where the take starts", STARTS)] = "keep"

    def on_controls(self, controls: ControlRig) -> Self:
        return replace(self, root=self.root or "root", pelvis=self.pelvis or controls.body)

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        skeleton, (tipped, carriers, body) = pose.skeleton, self._body(pose, scene)
        pelvis = body.pelvis
        root = skeleton.index(self.root) if self.root else skeleton.lineage(pelvis)[0]
        if root in skeleton.subtree(pelvis) and (self.root or self.mode == "extract"):
            raise IKError(
                f'"{skeleton.name}" has no root bone above "{skeleton.names[pelvis]}" to take the travel. '
                "Press Add Root Bone, or give --root-motion, which adds one."
            )
        path = root_path(tipped, body, scene.step, self.height == "jumps")
        is_near, is_moved = abs(path.level[path.first]) < body.size, self.start != "keep"
        if is_near and (self.start == "near_origin" or (path.is_idle_loop and not is_moved)):
            path = path.from_rest(turned=is_moved)  # a pose that sits or leans beside the origin is meant to
        start = path.matrices(body.origin)[path.first] if is_moved else np.eye(4)
        motion = self._counted(path, pose).matrices(body.origin)
        back = inverted(motion if self.mode == "in_place" else np.tile(start, (len(pose), 1, 1)))
        outcome = Outcome.reached(len(pose))
        if self.mode == "keep" and np.allclose(start, np.eye(4)):
            return pose.copy(), outcome

        # Keyed controls beside the body go with it. What hangs from the root without keys goes with that.
        beside = [each for each in skeleton.children(root) if root in skeleton.lineage(pelvis)[:-1]]
        beside = [
            each for each in beside if pelvis not in skeleton.subtree(each) and _is_keyed(pose, skeleton.subtree(each))
        ]
        wanted = {bone: back @ pose.world_matrices([bone])[:, 0] for bone in sorted({*carriers, *beside})}
        if root != pelvis:
            rest, given = pose.to_world[0] @ skeleton.rest[root], pose.world_matrices([root])[:, 0]
            if self.mode == "keep":
                rooted = back @ given @ inverted(given[path.first]) @ start @ rest
            else:
                rooted = back @ motion @ rest
                if self.height == "climbs" and not path.height.any():  # a root that is keyed to hop goes on doing so
                    rooted[:, 2, 3] = given[:, 2, 3]
            wanted = {root: rooted} | wanted
        solved = pose.copy().precise()
        for bone, matrices in wanted.items():
            orient_in_world(solved, bone, quaternions.from_matrix(matrices))
            place(solved, bone, matrices[:, :3, 3] - solved.heads([bone])[:, 0])
        followers.follow(solved, followers.following(pose))
        return solved, replace(outcome, carried=back) if self.mode == "in_place" or is_moved else outcome

    def _body(self, pose: Pose, scene: Scene) -> tuple[Pose, list[int], Landmarks]:
        """Also the pose with the bones that `Landmarks` counts, and the bones that move the whole body."""
        skeleton, stage = pose.skeleton, pose.to_world[0]
        try:
            anatomy = anatomy_of(pose, scene.skin, needs_legs=False)
        except IKError:
            if not self.pelvis:
                raise
            pelvis = skeleton.index(self.pelvis)  # of a prop or a vehicle, which may be one bone
            carriers, feet, joints = [pelvis], [pelvis], skeleton.subtree(pelvis)
            size = skeleton.bones[pelvis].length * float(norm(stage[:3, 0]))
        else:
            carriers = [skeleton.index(self.pelvis)] if self.pelvis else anatomy.carriers
            feet, joints, size = [leg.ankle for leg in anatomy.legs] or carriers[:1], anatomy.joints, anatomy.size
            pose = with_tips(pose, anatomy.tips)
        # A BVH may rest where its capture began, far from the origin.
        aside = (transform(stage, skeleton.rest[carriers[0], :3, 3]) - stage[:3, 3]) * LEVEL
        origin = stage[:3, 3] + aside * (norm(aside) < 1.5 * size)
        origin -= UP * stage[2, 3] * (not rests_on_origin(pose, joints, size))
        return pose, carriers, Landmarks(carriers[0], feet, joints, size, origin)

    def _counted(self, path: RootPath, pose: Pose) -> RootPath:
        """The part of the path that the settings ask for. What is left out stays as it is at the start."""
        first, front = path.level[path.first], path.heading[path.first]
        level = path.level
        if self.axes != "both":
            x, y, _ = pose.to_world[0, :3, :3] @ humanoid.facing(pose.skeleton, pose.to_world[0])[:, 0]
            left = np.exp(1j * (np.arctan2(y, x) + front))
            own = (level - first) / left
            level = first + left * (own.real * (self.axes == "sideways") + 1j * own.imag * (self.axes == "ahead"))
        still: Floats = np.full(len(pose), float(self.start != "keep"))
        height = still * path.height[path.first] if self.height == "none" else path.height
        return RootPath(level, height, path.heading if self.turns else still * front)


def rests_on_origin(pose: Pose, joints: list[int], size: float) -> bool:
    """Whether the rig's origin is on its floor, and not in its pelvis as a Biped's is, which keys carry about."""
    stage, sampled = pose.to_world[0], pose[:: len(pose) // 50 + 1]
    at_rest = transform(stage, pose.skeleton.rest[joints, :3, 3])[:, 2].min() - stage[2, 3]
    posed = (sampled.heads(joints)[..., 2].min(1) - sampled.to_world[:, 2, 3]).max()
    return bool(max(at_rest, posed) > -0.25 * size)


def _is_keyed(pose: Pose, bones: list[int]) -> bool:
    return bool(np.abs(pose.translation[:, bones]).max() > 1e-6 or norm(pose.rotation[:, bones, 1:]).max() > 1e-6)
