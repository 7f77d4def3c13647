"""Fingers for a clip that has none."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

from ..arrays import Floats
from ..body.binding import on_bound_skeleton
from ..body.hand_poses import finger_turns, hands_of
from ..body.symmetry import symmetry_of
from ..outcome import Outcome
from ..pose import Pose
from ..scene import Scene
from ..settings import Choice

POSES = (
    ("relaxed", "The fingers curl a little, as on a hanging arm"),
    ("fist", "Closed, with the thumb across the fingers"),
    ("flat", "Straight and together"),
    ("grip", "Round a handle"),
)
HANDS = (("both", "Both hands"), ("left", "The left hand"), ("right", "The right hand"))


@dataclass(frozen=True)
class HandPose:
    """Hold the fingers in a pose, in place of their own motion"""

    type_name: ClassVar[str] = "hand_pose"
    reads_skins: ClassVar[bool] = True

    pose: Annotated[str, Choice("Shape of the hand", POSES)] = "relaxed"
    hands: Annotated[str, Choice("Which hands take it", HANDS)] = "both"

    @on_bound_skeleton
    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        figure, turns = scene.learnt("figure", lambda: symmetry_of(pose, scene.skin).figure), dict[int, Floats]()
        for arm, is_left in hands_of(figure) if figure else ():
            if self.hands in ("both", "left" if is_left else "right"):
                turns |= finger_turns(pose, arm, is_left, self.pose)
        solved = pose.copy()
        for bone, turn in turns.items():
            solved.rotation[:, bone] = turn
        notes = () if turns else (f'"{pose.skeleton.name}" has no fingers to pose.',)
        return solved, replace(Outcome.reached(len(pose)), notes=notes)
