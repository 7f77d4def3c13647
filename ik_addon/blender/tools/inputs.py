"""The pose that an entry starts from, and the helper objects that set-up tools make."""

from dataclasses import dataclass, field, replace
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...core import IKError, Outcome, Pose, Scene, Stack
from ...core.arrays import Floats
from .. import gather, stored
from ..bake import check_rig
from ..frames import stack_frames
from ..gather import Clip
from ..live import draft, handlers, settle, state

MADE = "ik_stack_target"  # the custom property of objects that we made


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
        handlers.refresh(rig, with_tweaks=False)
        if (own := state.of(rig)).clip:
            stage = own.stages[index - 1] if index else None
            return Input(
                own.clip,
                stage.pose if stage else own.clip.pose,
                stage.report.outcome if stage and stage.report else None,
            )
    with state.paused():
        clip = gather.read_clip(rig, stack_frames(rig))
        pose, outcome = clip.pose, None
        for kept in rig.ik_stack.entries[:index]:
            try:
                stack = Stack((clip.adapted(stored.read_entry(kept, clip.frames)),), stored.read_joints(rig))
                pose, reports = stack.solve(pose, gather.read_scene(rig, clip, stack.active()))
                outcome = reports[0].outcome if reports else None
            except IKError:
                outcome = None
    return Input(clip, replace(pose, skeleton=clip.pose.skeleton), outcome)


def new_object(rig: Any, name: str, data: Any = None, shape: str = "PLAIN_AXES", size: float = 1.0) -> Any:
    thing = bpy.data.objects.new(name, data)
    thing.empty_display_type, thing.empty_display_size = shape, size  # type: ignore[assignment]
    thing.show_in_front = thing.hide_render = thing[MADE] = True
    thing.rotation_mode = "QUATERNION"
    own = [each for each in rig.users_collection if not (each.library or each.override_library)]
    (own or [bpy.context.scene.collection])[0].objects.link(thing)
    return thing


def unscaled(matrix: Floats) -> Matrix:
    location, rotation, _ = Matrix(np.asarray(matrix).tolist()).decompose()
    return Matrix.LocRotScale(location, rotation, None)


def discard_unused(things: list[Any]) -> None:
    """Delete those of `things` that we made and that nothing uses any more, with their keys."""
    holders: Any = bpy.data.objects
    used = {thing for rig in holders if rig.ik_stack.entries for thing in stored.followed_objects(rig, muted=True)}
    used |= {getattr(each, "target", None) for thing in holders for each in thing.constraints}
    for thing in set(things) - used:
        if thing.get(MADE) and not thing.children and not thing.library:
            owned = [thing.data, thing.animation_data and thing.animation_data.action]
            bpy.data.objects.remove(thing)
            bpy.data.batch_remove([each for each in owned if each and not each.users])
