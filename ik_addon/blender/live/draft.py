"""Solving the present frame alone, at once, while something is dragged."""

from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from ...core import Entry, IKError, Pose, Reason, quaternions
from ...core.arrays import Floats, dot
from ...core.timeline import since_recut
from ..scene import evaluating, gather, overriding, read
from ..scene.gather import Clip
from ..storage import edits, helper
from . import solving, state
from .state import State


def last_whole_clip(preview: State) -> int:
    entries = (solved.stage.entry for solved in preview.entries)
    return max((index for index, entry in enumerate(entries) if _needs_clip(entry)), default=-1)


def _needs_clip(entry: Entry | None) -> bool:
    return bool(entry and entry.whole_clip and not getattr(entry.constraint, "drafts_a_frame", False))


def has_tweaks(rig: Any) -> bool:
    """Whether the rig or a target was moved on this frame and not keyed."""
    preview, frame = state.of(rig), bpy.context.scene.frame_current_final
    if preview.clip is None:
        return False
    at = gather.at_frame(preview.clip.frames, frame)
    if preview.clip.frames[0] < frame < preview.clip.frames[-1] and abs(preview.clip.frames[at][0] - frame) > 1e-3:
        return False
    cached, present = preview.clip.pose[at], present_pose(rig, preview.clip, bpy.context.evaluated_depsgraph_get())
    pairs = [(cached.translation, present.translation), (cached.to_world, present.to_world)]
    pairs.append((np.abs((cached.rotation * present.rotation).sum(-1)) * 1e4, np.array(1e4)))
    with evaluating.without_stepping():
        for stage in (each.stage for each in preview.entries[last_whole_clip(preview) + 1 :] if each.has_keyed_target):
            if stage.entry and stage.scene:
                now = gather.read_scene(rig, preview.clip, [("", stage.entry)], np.array([frame]))
                pairs += [(stage.scene.objects[key][at], matrices) for key, matrices in now.objects.items()]
    return not all(np.allclose(a, b, rtol=0, atol=2e-5 * max(1.0, min(np.abs(a).max(), 100))) for a, b in pairs)


def draft(rig: Any, rig_changed: bool) -> None:
    """Show the present frame as the scene has it now. Entries that need the whole clip keep their results."""
    preview = state.of(rig)
    if (
        preview.clip is None
        or preview.keyed is None
        or len(preview.entries) != len(rig.ik_stack.entries)
        or helper.is_shared(rig)
    ):
        return
    with edits.paused(), evaluating.without_stepping():
        try:
            _draft(rig, preview, preview.clip, rig_changed)
        except IKError:
            return  # settling will say what is wrong


def measure_draft(rig: Any) -> None:
    """Take in what the rig's own constraints make of a draft, once Blender has evaluated it."""
    preview, frames = state.of(rig), np.array([bpy.context.scene.frame_current_final])
    if preview.clip and preview.played is not None:
        with evaluating.without_stepping():
            played = read.step_pose(rig, preview.clip.pose.skeleton, frames, with_preview=True)
        for solved in preview.entries[since_recut([each.stage.outcome for each in preview.entries]) :]:
            solved.draft = solved.draft and solved.draft.measured_on(played, Reason.MOVED_BY_THE_RIG)


def present_pose(rig: Any, clip: Clip, depsgraph: Any) -> Pose:
    """The rig's own pose now, with changes that are not keyed. Bones that Blender moves are as the clip has them."""
    pose = clip.pose[gather.at_frame(clip.frames, bpy.context.scene.frame_current_final)].precise()
    posed = rig.evaluated_get(depsgraph)
    if len(posed.pose.bones) != len(pose.skeleton):
        raise IKError("the bones have changed")
    moved = overriding.moved_bones(rig)
    for index, name in enumerate(pose.skeleton.names):
        bone = posed.pose.bones.get(name)
        if bone is not None and name not in moved:
            location, rotation, scale = bone.matrix_basis.decompose()
            if min(bone.scale) > 0:
                pose.translation[0, index], pose.rotation[0, index], pose.scale[0, index] = location, rotation, scale
    pose.rotation[:] = quaternions.normalized(pose.rotation)
    pose.to_world[0] = posed.matrix_world
    return pose


def _inputs(rig: Any, preview: State, clip: Clip, frame: float) -> tuple[Any, Pose, Pose]:
    """This frame's index, the clip's pose there, and `present_pose`. All stay while just a target is dragged."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    posed = rig.evaluated_get(depsgraph)
    channels = np.empty(16 * len(posed.pose.bones), np.float32)
    posed.pose.bones.foreach_get("matrix_basis", channels)
    seen = (clip, frame, channels.tobytes(), posed.matrix_world.copy())
    if preview.present is None or preview.present[0] != seen:
        at = gather.at_frame(clip.frames, frame)
        preview.present = seen, at, clip.pose[at].precise(), present_pose(rig, clip, depsgraph)
    return preview.present[1:]


def _draft(rig: Any, preview: State, clip: Clip, rig_changed: bool) -> None:
    frame = bpy.context.scene.frame_current_final
    (at, cached, present), last = _inputs(rig, preview, clip, frame), last_whole_clip(preview)
    skeleton = gather.skeleton_of(rig) if rig_changed else cached.skeleton
    if skeleton.names != cached.skeleton.names:
        return

    pose = cached if last < 0 else preview.entries[last].stage.pose[at].precise()
    if not clip.is_indirect:
        pose = tweaked(pose, *_through_leading(rig, preview, clip, at, cached, replace(present, skeleton=skeleton)))
    pose = _through(
        rig, preview, clip, replace(pose, skeleton=skeleton), range(last + 1, len(preview.entries)), np.array([frame])
    )
    for solved in preview.entries[since_recut([each.stage.outcome for each in preview.entries]) : -1]:
        solved.draft = solved.draft and solved.draft.measured_on(pose, Reason.MOVED_BY_A_LATER_ENTRY)
    if clip.is_indirect:
        pose = tweaked(clip.keyed(pose, cached), cached, present)

    changed = np.abs(np.abs(dot(pose.rotation, present.rotation)) - 1) > 1e-13
    for now, before in ((pose.translation, present.translation), (pose.scale, present.scale)):
        if now.tobytes() != before.tobytes():
            changed |= np.abs(now - before).max(-1) > 1e-9
    preview.shown = sorted({*preview.shown, *changed.nonzero()[1].tolist()})
    preview.drafted = True
    helper.show_frame(rig, pose, preview.shown)


def _through_leading(rig: Any, preview: State, clip: Clip, at: Any, cached: Pose, present: Pose) -> tuple[Pose, Pose]:
    """The `cached` and the `present` pose as the first entry that needs the whole clip gets them.

    So the entries above that one answer to a bone that is dragged, as those that hold the feet in a polish must.
    """
    entries = (solved.stage.entry for solved in preview.entries)
    first = next((index for index, entry in enumerate(entries) if _needs_clip(entry)), 0)
    if not (first and _is_moved(cached, present)):
        return cached, present
    frames = np.array([bpy.context.scene.frame_current_final])
    return preview.entries[first - 1].stage.pose[at].precise(), _through(
        rig, preview, clip, present, range(first), frames
    )


def _is_moved(cached: Pose, present: Pose) -> bool:
    return bool(np.abs(np.abs(dot(cached.rotation, present.rotation)) - 1).max() > 1e-9) or not (
        np.allclose(cached.translation, present.translation, atol=1e-6)
        and np.allclose(cached.to_world, present.to_world, atol=1e-6)
    )


def _through(rig: Any, preview: State, clip: Clip, pose: Pose, indices: range, frames: Floats) -> Pose:
    memories = {index: scene.memory for index in indices if (scene := preview.entries[index].stage.scene)}
    for index, stage in zip(indices, solving.stages(rig, clip, pose, indices, frames, memories), strict=True):
        pose, preview.entries[index].draft = stage.pose, stage.outcome if len(frames) == 1 else None
    return pose


def tweaked(solved: Pose, cached: Pose, present: Pose) -> Pose:
    """`solved`, with the same changes that turned the `cached` input into the `present` one."""
    if solved is cached:
        return present
    change = quaternions.multiply(quaternions.inverse(cached.rotation), present.rotation)
    return replace(
        present,
        translation=solved.translation + (present.translation - cached.translation),
        rotation=quaternions.multiply(solved.rotation, change),
        scale=solved.scale + (present.scale - cached.scale),
    )
