"""The pose that an entry starts from."""

from dataclasses import dataclass, field, replace
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...core import Outcome, Pose, Scene
from ...core.arrays import Floats
from ...core.stack import Stage
from ..baking.bake import check_rig
from ..live import draft, schedule, settle, solving, state
from ..scene import gather
from ..scene.gather import Clip
from ..storage import edits, references
from ..storage.frames import stack_frames
from ..worker import calls


@dataclass(frozen=True)
class Input:
    clip: Clip
    pose: Pose  # over the clip, after the entries above
    outcome: Outcome | None  # of the last of those
    memory: dict[object, Any] = field(default_factory=dict)

    def scene(self, frames: Floats | None = None) -> Scene:
        return Scene(self.clip.frames if frames is None else frames, memory=self.memory)

    def now(self, rig: Any) -> Pose:
        """The present frame, with changes that are not keyed."""
        at = gather.at_frame(self.clip.frames, bpy.context.scene.frame_current_final)
        present = draft.present_pose(rig, self.clip, bpy.context.evaluated_depsgraph_get())
        return draft.tweaked(self.pose[at], self.clip.pose[at], present)


def input_of(rig: Any, index: int) -> Input:
    """Solve the entries above `index`. As in the preview, one that is not set up yet is passed over."""
    check_rig(rig)
    bpy.context.view_layer.update()
    if settle.is_live(rig):
        state.of(rig).outdate(len(rig.ik_stack.entries), clip=True)
        schedule.refresh(with_tweaks=False)
    if settle.is_live(rig) and (clip := state.of(rig).clip):
        above = [solved.stage for solved in state.of(rig).entries[:index]]
    else:
        with edits.paused():
            references.follow_renames(rig)
            clip = gather.read_clip(rig, stack_frames(rig))
            above = list(solving.stages(rig, clip, clip.pose, range(index), clip.frames))
    return _after(clip, above)


def as_shown(rig: Any, index: int) -> Input:
    """`input_of` for what is picked in a window: the result that is drawn, though a newer one may be under way."""
    preview = state.of(rig)
    if not (calls.has_window and preview.clip and len(preview.entries) == len(rig.ik_stack.entries)):
        return input_of(rig, index)
    return _after(preview.clip, [solved.stage for solved in preview.entries[:index]])


def _after(clip: Clip, above: list[Stage]) -> Input:
    if not above:
        return Input(clip, clip.pose, None)
    return Input(clip, replace(above[-1].pose, skeleton=clip.pose.skeleton), above[-1].outcome)


def unscaled(matrix: Floats) -> Matrix:
    location, rotation, _ = Matrix(np.asarray(matrix).tolist()).decompose()
    return Matrix.LocRotScale(location, rotation, None)
