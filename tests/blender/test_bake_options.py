import bpy
import numpy as np
import pytest
from support import feet, scenes
from support.command import opened
from support.kinematics import distance

from ik_addon.blender import compat

ops = bpy.ops.ik_stack


@pytest.fixture
def rig():
    rig = scenes.walking(2.0)
    scenes.terrain(feet.hills)
    ops.plant_feet()
    return rig


def keys_on(rig, bone):
    return [
        point.co.x for point in compat.curves(rig).find(f'pose.bones["{bone}"].rotation_quaternion').keyframe_points
    ]


def second_clip(rig):
    other = rig.animation_data.action.copy()
    other.name, other.use_fake_user = "Stroll", True
    return other


def test_a_range_with_a_step_leaves_the_other_frames_as_they_were(rig):
    rig.ik_stack.live = False
    before = scenes.joints(rig)
    ops.bake(use_range=True, frame_start=11, frame_end=41, step=5)
    assert [frame for frame in keys_on(rig, "Shin.L") if 11 <= frame <= 41] == list(range(11, 42, 5))
    assert distance(scenes.joints(rig), before)[np.r_[:10, 41:61]].max() < 1e-6


def test_a_script_that_gives_both_ends_gets_that_range(rig):
    ops.bake(frame_start=11, frame_end=41, step=5)
    assert keys_on(rig, "Shin.L") == [*range(1, 11), *range(11, 42, 5), *range(42, 62)]
    ops.bake(use_range=False, frame_start=11, frame_end=41, step=5)
    assert keys_on(rig, "Shin.L") == list(range(1, 62, 5))


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ"])
def test_reduced_keys_keep_every_joint_within_the_error(rig, mode):
    rig.pose.bones["Thigh.R"].rotation_mode = mode
    live = scenes.joints(rig)
    ops.bake(max_error=0.01)
    assert 0.001 < distance(scenes.joints(rig), live).max() <= 0.01
    assert len(keys_on(rig, "Foot.L")) < 45


def test_a_bake_can_be_a_strip_and_is_never_applied_twice(rig):
    source, live = rig.animation_data.action, scenes.joints(rig)
    for _ in range(2):
        ops.bake(output="STRIP")
        assert (rig.animation_data.action, len(rig.animation_data.nla_tracks)) == (None, 1)
        assert distance(scenes.joints(rig), live).max() < 1e-5
    ops.restore_source()
    assert (rig.animation_data.action, len(rig.animation_data.nla_tracks)) == (source, 0)
    assert distance(scenes.joints(rig), live).max() < 1e-5


def test_all_actions_are_baked_once_however_often_it_is_asked(rig):
    second_clip(rig)
    for _ in range(2):
        ops.bake(all_actions=True)
    assert sorted(bpy.data.actions.keys()) == ["Stroll", "Stroll IK", "Walk", "Walk IK"]
    assert rig.animation_data.action.name == "Walk IK"
    compat.play(rig, bpy.data.actions["Stroll IK"])
    feet.assert_planted(scenes.soles(rig), feet.hills)


@pytest.mark.parametrize(("suffix", "baked"), [("fbx", True), ("glb", False)])
def test_export_for_engine_writes_the_character_alone_with_its_contacts(rig, tmp_path, suffix, baked):
    ops.pin(bone="Hand.L", frame_start=10, frame_end=14)
    if baked:
        ops.bake()
    expected, names, objects = scenes.posed(rig), rig.pose.bones.keys(), set(bpy.data.objects)
    ops.export(filepath=str(tmp_path / f"out.{suffix}"), contacts=True)
    assert set(bpy.data.objects) == objects

    rig = opened(tmp_path / f"out.{suffix}")
    assert {each.name for each in bpy.context.scene.objects} - {"Icosphere"} == {"Walker", "Body"}
    assert sorted(rig.pose.bones.keys()) == sorted([*names, "contact_Foot.L", "contact_Foot.R"])
    assert len(bpy.data.actions) == 1
    frames = np.arange(61)
    assert distance(scenes.posed(rig, frames)["Toe.L"][:, :3, 3], expected["Toe.L"][:, :3, 3]).max() < 2e-4
    found = scenes.posed(rig, frames)
    down = distance(found["contact_Foot.L"][:, :3, 3], found["Hips"][:, :3, 3])
    assert down[feet.standing("L", 61)] == pytest.approx(1, abs=1e-3)
    assert down[feet.standing("L", 61, early=0.7, late=0.9)].max() < 1e-3


def test_what_was_keyed_for_one_clip_is_left_out_of_the_others(rig):
    other, walk = second_clip(rig), rig.animation_data.action
    compat.play(rig, other)
    scenes.key(rig.pose.bones["Arm.R"], "rotation_quaternion", dict.fromkeys(range(1, 62), (0.6, 0.8, 0, 0)))
    expected = scenes.joints(rig)
    compat.play(rig, walk)
    ops.set_up_character()
    ops.key_contacts(index=0)
    ops.pin(bone="Hand.L", frame_start=3, frame_end=8)
    bpy.context.scene.frame_set(5)
    live = scenes.joints(rig, [5])
    ops.bake(all_actions=True)
    assert distance(scenes.joints(rig, [5]), live).max() < 1e-4
    compat.play(rig, bpy.data.actions["Stroll IK"])
    assert distance(scenes.joints(rig), expected).max() < 1e-4


def test_a_pin_that_eases_in_before_the_clip_does_not_lengthen_it(rig):
    ops.pin(bone="Hand.L", frame_start=2, frame_end=8)
    live = scenes.joints(rig)
    ops.bake(output="STRIP")
    (strip,) = rig.animation_data.nla_tracks[0].strips
    assert (strip.frame_start, strip.frame_end) == (1, 61)
    assert distance(scenes.joints(rig), live).max() < 1e-4
