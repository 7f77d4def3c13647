"""Targets and poles as bones of the rig, and switching a limb between IK and FK."""

from typing import Any

import bpy
import numpy as np

from ...core import IKError, Target
from ...core.body.anatomy import anatomy_of, size_of
from .. import compat
from ..scene import clips, curves, gather
from ..scene.rig import editing_bones
from ..scene.thinning import Thinning
from ..storage import edits, objects, references, stored
from . import keyframes, movable, targets
from .inputs import input_of, unscaled

CLOSE = 4e-4  # of the body's size: how near a bone stays to the path of the object that it replaces


def make_bones(rig: Any, index: int) -> list[str]:
    """Put bones in place of an entry's target and pole, which move as those did. Returns their names."""
    entry, entry_input = rig.ik_stack.entries[index], input_of(rig, index)
    group, frames = getattr(entry, entry.type), entry_input.clip.frames
    read = stored.read_entry(entry, frames)
    places = {name: getattr(read.constraint, name, None) for name in ("target", "pole")}
    picks = {
        name: each for name, each in places.items() if isinstance(each, Target) and each.object not in ("", rig.name)
    }
    if not picks:
        raise IKError("the constraint follows no object. Give it a target first.")
    if rig.data.library or rig.data.override_library:
        raise IKError(f'the bones of "{rig.name}" are linked from another file. Add the controls there.')
    with edits.paused():
        scene = gather.read_scene(rig, entry_input.clip, [("", read)])
    pose, skeleton = entry_input.pose, entry_input.pose.skeleton
    paths = {name: scene.locate(Target(place.object, place.bone), pose) for name, place in picks.items()}
    now, size = (
        gather.at_frame(frames, bpy.context.scene.frame_current_final)[0],
        np.ptp(skeleton.rest[:, :3, 3], axis=0).max(),
    )
    line = skeleton.lineage(anatomy_of(pose[:1], None, needs_legs=False).carriers[0])
    names, followed = {}, references.followed_objects(rig, muted=True)
    with editing_bones(rig) as bones:
        for name, place in picks.items():
            bone = bones.new(place.object)
            bone.tail, bone.use_deform = (0.0, 0.06 * size or skeleton.bones[0].length, 0.0), False
            bone.matrix = unscaled(np.linalg.solve(pose.to_world[now], paths[name][now]))
            rider = scene.riders.get((place.object, place.bone), skeleton.names[line[0]] * (len(line) > 1))
            bone.parent, bone[objects.MADE], names[name] = bones.get(rider), True, bone.name
    for name, bone in names.items():
        picked = getattr(group, name)
        scale = np.linalg.norm(np.linalg.solve(pose.to_world[now], paths[name][now])[:3, :3], axis=0)
        picked.object, picked.bone, picked.offset = None, bone, scale * picked.offset
        rig.data.bones[bone].color.palette = "THEME01"
    above = input_of(rig, index)
    thinning = Thinning(error=CLOSE * size_of(pose))
    for name, bone in names.items():
        movable.key_bone(rig.pose.bones[bone], above, paths[name], frames, thinning, name != "pole")
    objects.discard_unused(followed)
    bpy.ops.object.mode_set(mode="POSE")
    rig.data.bones.active = rig.data.bones[next(iter(names.values()))]
    for bone in rig.pose.bones:
        compat.select(bone, bone.bone == rig.data.bones.active)
    return list(names.values())


def switch(rig: Any, index: int) -> bool:
    """From the present frame on, go from IK to FK or back, with keys on both. Returns whether it is IK now."""
    entry, frame = rig.ik_stack.entries[index], bpy.context.scene.frame_current_final
    before = entry.influence
    targets.check_movable(rig, index)
    clips.make_keyable(rig)
    targets.snap_pose(rig, index, always_keys=True, share=before)
    if to_ik := before < 0.5:
        targets.snap_targets(rig, index, always_keys=True)
    else:
        targets.key_targets(rig, index)
    with keyframes.keying(entry, ["influence"], [frame - 1]):
        entry.influence = float(to_ik)
    curve = curves.playing(rig)[entry.path_from_id("influence"), 0]
    for key in (each for each in curve.keyframe_points if frame - 1.5 < each.co.x < frame + 0.5):
        key.interpolation = "CONSTANT"
    edits.touch(rig, index)
    return to_ik
