"""The hidden armature that carries a live preview, and the constraints through which the rig copies it.

It is in no scene, so exporters and the Outliner do not see it, and it plays without the add-on.
Its bones are named by number, so that exporters do not take its Action for one of the rig's clips.
"""

from collections.abc import Iterable
from typing import Any

import bpy
import numpy as np

from ...core import Pose
from ...core.arrays import Floats
from .. import compat
from ..scene import channels, copying, curves

MARK = "ik_stack_preview"


def show_clip(rig: Any, pose: Pose, frames: Floats, names: Iterable[str]) -> None:
    """Let the bones `names` play `pose`, and no others."""
    names = set(names)
    for bone, constraint in copying.copies(rig):
        if bone.name not in names:
            _detach(bone, constraint)
    if not names:
        remove(rig)
        return
    helper = _own(rig)
    left = {(curve.data_path, curve.array_index): curve for curve in compat.curves(helper)}
    for name in names:
        index = pose.skeleton.index(name)
        bone, twin = _attached(rig, helper, name, index)
        turns = channels.rotation_values(
            pose.rotation[:, index], bone.rotation_mode, np.array(getattr(bone, channels.rotation_channel(bone)))
        )
        values = (pose.translation[:, index], turns, pose.scale[:, index])
        for attribute, columns in zip(channels.in_use(bone), values, strict=True):
            path, moves = twin.path_from_id(attribute), (columns != columns[0]).any(0)
            for axis, column in enumerate(columns.T):
                keys, curve = slice(None if moves[axis] else 1), left.pop((path, axis), None)
                if curve and len(curve.keyframe_points) == len(frames[keys]):  # several times as fast as a new one
                    points = np.stack([frames[keys], column[keys]], axis=1, dtype=np.float32)
                    curve.keyframe_points.foreach_set("co", np.ascontiguousarray(points).ravel())
                else:
                    curves.fill(compat.new_curve(helper, path, axis, twin.name), frames[keys], column[keys])
    for curve in left.values():
        compat.curves(helper).remove(curve)
    helper.animation_data.action.update_tag()
    helper.update_tag(refresh={"TIME"})


def show_frame(rig: Any, pose: Pose, indices: Iterable[int]) -> None:
    """Show a pose of one frame. It overrides the helper's Action until the frame changes."""
    helper = rig.ik_stack.helper or _own(rig)
    for index in indices:
        _, twin = _attached(rig, helper, pose.skeleton.names[index], index)
        channels.set_rotation(twin, pose.rotation[0, index])
        for name, values in (("location", pose.translation), ("scale", pose.scale)):
            if list(getattr(twin, name)) != (wanted := values[0, index].tolist()):
                setattr(twin, name, wanted)


def remove(rig: Any) -> None:
    for bone, constraint in copying.copies(rig):
        _detach(bone, constraint)
    if helper := rig.ik_stack.helper:
        rig.ik_stack.helper = None
        if not helper.library and not _holders(helper):
            bpy.data.batch_remove([each for each in (helper, helper.data, helper.animation_data.action) if each])


def hide(helper: Any) -> None:
    """Appending a rig puts every object that it points at into the scene, and so its helper too."""
    for collection in helper.users_collection:
        if not collection.library:
            collection.objects.unlink(helper)


def is_shared(rig: Any) -> bool:
    """Whether the helper belongs to another rig: the one that this was duplicated from, or overrides."""
    helper = rig.ik_stack.helper
    return bool(helper and (helper.library or (helper[MARK] != rig.name and len(_holders(helper)) > 1)))


def _holders(helper: Any) -> list[Any]:
    things: Any = bpy.data.objects
    return [each for each in things if each.ik_stack.helper == helper]


def _own(rig: Any) -> Any:
    """The rig's own helper, made anew if its bones no longer match."""
    helper = rig.ik_stack.helper
    layout = "".join("01"[bone.use_connect] for bone in rig.data.bones)
    if helper and not is_shared(rig) and helper.get("layout") == layout and helper.animation_data.action:
        helper[MARK] = rig.name
        hide(helper)
        return helper
    remove(rig)
    armature = rig.data.copy()
    armature.name, armature.pose_position = f".{copying.NAME}", "POSE"
    armature.animation_data_clear()
    for index, bone in enumerate(armature.bones):
        bone.name = _twin_name(index)
    helper = bpy.data.objects.new(f".{copying.NAME}", rig.data)
    helper.data = armature  # changing the data builds the pose, which a new object outside any scene lacks
    helper[MARK], helper["layout"] = rig.name, layout
    compat.play(helper, bpy.data.actions.new(f".{copying.NAME}"))
    rig.ik_stack.helper = helper
    return helper


def _twin_name(index: int) -> str:
    return f"{copying.NAME} {index}"


def _attached(rig: Any, helper: Any, name: str, index: int) -> tuple[Any, Any]:
    bone, twin = rig.pose.bones[name], helper.pose.bones[_twin_name(index)]
    constraint = bone.constraints.get(copying.NAME)
    if constraint is None:
        constraint = bone.constraints.new("COPY_TRANSFORMS")
        constraint.name, constraint.show_expanded = copying.NAME, False
        constraint.owner_space = constraint.target_space = "LOCAL"
        # First, so that it stands in for keys and the bone's own constraints act on it as they do on a bake.
        bone.constraints.move(len(bone.constraints) - 1, 0)
    if (constraint.target, constraint.subtarget, constraint.enabled) != (helper, twin.name, True):
        constraint.target, constraint.subtarget, constraint.enabled = helper, twin.name, True
    if twin.rotation_mode != bone.rotation_mode:
        twin.rotation_mode = bone.rotation_mode
    return bone, twin


def _detach(bone: Any, constraint: Any) -> None:
    if bone.id_data.override_library and not constraint.is_override_data:
        constraint.enabled = False  # one that came from the library cannot be removed
    else:
        bone.constraints.remove(constraint)
