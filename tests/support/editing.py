"""What a user does to a file by hand, through Blender's own API."""

import bpy
import numpy as np

from ik_addon.blender import compat

from . import scenes
from .kinematics import distance


def push_down(rig):
    """As the NLA editor's button does."""
    animation = rig.animation_data
    action, track = animation.action, animation.nla_tracks.new()
    strip = track.strips.new(action.name, int(action.frame_range[0]), action)
    compat.set_strip_slot(strip, compat.slot_of(animation))
    strip.blend_type, animation.action, animation.action_blend_type = animation.action_blend_type, None, "REPLACE"
    return strip


def key_layer(rig, bone="Spine", values=((1, (0, 0, 0)), (20, (0, 0.03, 0.02)))):
    """A Combine layer over the strips, which moves one bone."""
    compat.play_new(rig, "Layer")
    rig.animation_data.action_blend_type = "COMBINE"
    path = rig.pose.bones[bone].path_from_id("location")
    for index in range(3):
        curve = compat.new_curve(rig, path, index, bone)
        for frame, value in values:
            curve.keyframe_points.insert(frame, value[index])
    return rig.animation_data.action


def skeleton(rig, frames=None):
    """Joints `(frames, bones, 3)` in the armature's order, which no renaming changes."""
    return scenes.each_frame(lambda: [rig.matrix_world @ bone.head for bone in rig.pose.bones], frames)


def apart(first, second):
    return float(distance(np.asarray(first), np.asarray(second)).max())


def linked_action(rig, folder):
    """Have the rig play its Action from another file."""
    action = rig.animation_data.action
    name = action.name
    bpy.data.libraries.write(str(folder / "clips.blend"), {action}, fake_user=True)
    bpy.data.actions.remove(action)
    with bpy.data.libraries.load(str(folder / "clips.blend"), link=True) as (_, taken):
        taken.actions = [name]
    compat.play(rig, taken.actions[0])
