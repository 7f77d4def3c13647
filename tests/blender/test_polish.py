"""Polish: keys in a layer over the bake, while what rests stays where it is."""

import bpy
import numpy as np
import pytest
from mathutils import Quaternion, Vector
from support import feet, scenes
from support.command import bake
from support.files import exported
from support.gltf import File
from support.kinematics import distance

from ik_addon import api
from ik_addon.blender.files import final_takes
from ik_addon.blender.live import draft, schedule
from ik_addon.blender.storage import actions, edits
from ik_addon.blender.tools import contacts
from ik_addon.examples import desk

ops = bpy.ops.ik_stack


def lower_hips(rig, by=0.05):
    hips = rig.pose.bones["Hips"]
    hips.location += hips.bone.matrix_local.to_3x3().inverted() @ Vector((0, 0, -by))
    return hips


@pytest.mark.parametrize("output", [None, "LAYER"])
def test_lowered_hips_leave_the_feet_planted_in_the_drag_and_on_every_frame(output):
    rig = scenes.walking(2.0)
    scenes.terrain(feet.hills)
    ops.plant_feet()
    before, frames = scenes.posed(rig), range(1, 62)
    if output:
        ops.bake(output=output)
    ops.polish()
    assert distance(scenes.posed(rig)["Shin.L"][:, :3, 3], before["Shin.L"][:, :3, 3]).max() < 0.002

    bpy.context.scene.frame_set(30)
    with edits.paused():  # as in the midst of a drag, when the clip is not solved
        hips = lower_hips(rig)
        draft.draft(rig, False)
        assert scenes.now(rig, "Hips")[2] == pytest.approx(before["Hips"][29, 2, 3] - 0.05, abs=0.002)
        for foot in ("Foot.L", "Toe.L", "Foot.R"):
            assert distance(scenes.now(rig, foot), before[foot][29, :3, 3]) < 0.002
    hips.keyframe_insert("location")
    schedule.refresh(rig)
    for _ in ("live", "baked"):
        after = scenes.posed(rig, frames)
        assert np.abs(before["Hips"][:, 2, 3] - after["Hips"][:, 2, 3] - 0.05).max() < 0.003
        feet.assert_planted(feet.soles(after), feet.hills, within=0.005)
        ops.bake()


def test_a_pinned_hand_holds_while_the_chest_leans_and_the_take_keeps_its_length_and_footfalls():
    rig = scenes.walking(1.5, speed=0.2)
    ops.plant_feet()
    ops.pin(bone="Hand.L", frame_start=20, frame_end=23)
    stances = api.bake(rig).action[actions.MARK].to_dict()["stances"]
    before = scenes.posed(rig)
    bpy.context.scene.frame_end = 10
    ops.polish()
    spine = rig.pose.bones["Spine"]
    spine.rotation_quaternion = spine.rotation_quaternion @ Quaternion((0, 0, 1), -0.12)
    spine.keyframe_insert("rotation_quaternion")
    baked = api.bake(rig)
    after = scenes.posed(rig, range(1, 47))
    moved = {name: distance(after[name][:, :3, 3], before[name][:, :3, 3]) for name in ("Head", "Hand.L")}
    assert moved["Head"].min() > 0.03
    assert moved["Hand.L"][19:23].max() < 0.002 < moved["Hand.L"][40]
    assert len(baked.frames) == 46
    assert baked.action[actions.MARK].to_dict()["stances"] == stances != []


@pytest.mark.parametrize("is_retargeted", [False, True])
def test_a_polished_clip_is_one_take_under_its_own_name(is_retargeted, tmp_path):
    rig = scenes.walking(1.0)
    if is_retargeted:
        rig.animation_data.action.name = "Stroll"
        (rig := scenes.walking(0.1)).animation_data_clear()
        bpy.data.actions.remove(bpy.data.actions["Walk"])
        ops.add(type="retarget")
    ops.plant_feet()
    for _ in range(2):
        ops.polish()
        lower_hips(rig).keyframe_insert("location")
    assert final_takes.count(rig) == 1
    assert bake(exported(tmp_path / "shot.blend"), "--armature", rig.name, "--out", tmp_path / "shot.glb") == 0
    assert list(File(tmp_path / "shot.glb").takes) == ["Stroll" if is_retargeted else "Walk"]


def test_hands_on_a_desk_have_bars_and_hold_while_the_chest_is_dragged():
    scenes.activate(rig := desk.build())
    ops.plant_feet()
    touch = rig.ik_stack.entries[0].foot_plant.touch
    touch.kind, touch.collection = "COLLECTION", bpy.data.collections["Furniture"]
    api.refresh(rig)
    bars = {each.on: each for each in contacts.bars(rig)}
    assert bars.keys() == {"", "Chair", "Desk"}
    ops.polish()
    bpy.context.scene.frame_set(int(bars["Desk"].first + bars["Desk"].last) // 2)
    before = {name: scenes.now(rig, name) for name in ("Head", "Hand.L", "Hand.R")}
    with edits.paused():
        spine = rig.pose.bones["Spine"]
        spine.rotation_quaternion = spine.rotation_quaternion @ Quaternion((1, 0, 0), 0.1)
        draft.draft(rig, False)
        head, *hands = (distance(scenes.now(rig, name), place) for name, place in before.items())
    assert max(hands) < 0.002 < head / 10
