import bpy
import numpy as np
import pytest
from support import feet, scenes
from support.kinematics import distance

from ik_addon.api import FootPlant, IKError, Stack, Target, TwoBone, bake
from ik_addon.blender import compat
from ik_addon.blender.scene import read
from ik_addon.blender.scene.rig import read_skeleton
from ik_addon.blender.storage import strips

PLANT = Stack.of(FootPlant())


def assert_read_as_blender_shows_it(rig, frames):
    pose = read.read_pose(rig, read_skeleton(rig), frames)
    shown = scenes.posed(rig, frames)
    assert np.allclose(pose.world_matrices(), np.stack([shown[name] for name in pose.skeleton.names], 1), atol=2e-5)


@pytest.mark.parametrize("scale", ["FULL", "FIX_SHEAR", "ALIGNED", "AVERAGE", "NONE", "NONE_LEGACY"])
@pytest.mark.parametrize(("rotation", "local"), [(True, True), (False, True), (True, False)])
def test_the_fast_read_follows_every_kind_of_inheritance(scale, rotation, local):
    rig = scenes.walking(0.3)
    rig.pose.bones["Thigh.L"].scale, rig.pose.bones["Shin.L"].location = (1.5, 0.7, 1.1), (0.1, 0.0, 0.2)
    rig.pose.bones["Hips"].scale = (0.8, 1.0, 1.6)
    shin = rig.data.bones["Shin.L"]
    shin.inherit_scale, shin.use_inherit_rotation, shin.use_local_location = scale, rotation, local
    assert_read_as_blender_shows_it(rig, np.arange(1.0, 10.0))


def test_the_fast_read_follows_curved_keys_between_frames_and_past_the_ends():
    rig = scenes.walking(0.3)
    spine = rig.pose.bones["Spine"]
    spine.rotation_mode = "ZXY"
    for frame, turn in ((1, (0, 0, 0)), (4, (1, 2, 3)), (9, (-1, 0, 4))):
        spine.rotation_euler = turn
        spine.keyframe_insert("rotation_euler", frame=frame)
    assert_read_as_blender_shows_it(rig, np.arange(-2.0, 13.0, 0.5))


def test_constraints_and_drivers_are_read_too():
    rig = scenes.walking(0.3)
    rig.pose.bones["Head"].constraints.new("DAMPED_TRACK").target = scenes.link("Mark", location=(1, 1, 2))
    rig.pose.bones["Spine"].driver_add("location", 0).driver.expression = "frame / 50"
    assert_read_as_blender_shows_it(rig, np.arange(1.0, 10.0))


def test_a_bake_plays_at_once_and_leaves_the_source_as_it_was(tmp_path):
    rig = scenes.walking()
    scenes.terrain(feet.hills)
    source = scenes.keys_of(rig.animation_data.action)
    bake(rig, PLANT)
    scenes.reopened(tmp_path / "baked.blend")
    assert scenes.keys_of(bpy.data.actions["Walk"]) == source
    feet.assert_planted(scenes.soles(bpy.data.objects["Walker"]), feet.hills)


def test_baking_again_starts_from_the_source_and_gives_the_same_keys():
    rig = scenes.walking(2.0)
    scenes.terrain(feet.slope)
    first = scenes.keys_of(bake(rig, PLANT).action)
    assert scenes.keys_of(bake(rig, PLANT).action) == first
    assert sorted(bpy.data.actions.keys()) == ["Walk", "Walk IK"]


def test_a_bake_that_the_user_edited_is_kept():
    rig = scenes.walking(1.0)
    first = bake(rig, PLANT).action
    rig.pose.bones["Head"].keyframe_insert("location", frame=3)
    assert "Your edits" in bake(rig, PLANT).warnings[0]
    assert first.use_fake_user


@pytest.mark.parametrize("bone", ["Thigh.L", "Arm.L"])
@pytest.mark.parametrize("on_source_first", [False, True])
def test_a_moved_key_is_an_edit_in_solved_and_in_copied_curves(bone, on_source_first):
    rig, stack = scenes.walking(1.0), Stack.of(FootPlant())
    bake(rig, stack)
    baked = bake(rig, stack)
    assert not baked.warnings
    assert len(bpy.data.actions) == 2
    curves = [curve for curve in compat.curves(rig) if f'"{bone}"' in curve.data_path]
    curves[-1].keyframe_points[4].co.y += 0.01
    if on_source_first:
        strips.leave_bakes(rig)
        assert baked.action.use_fake_user
    else:
        assert "Your edits" in bake(rig, stack).warnings[0]


def test_editing_the_source_is_no_edit_of_the_bake():
    rig = scenes.walking(1.0)
    compat.curve_collections(bake(rig, PLANT).source)[0][-1].keyframe_points[4].co.y += 0.01
    assert not bake(rig, PLANT).warnings
    assert len(bpy.data.actions) == 2


def test_frames_outside_the_range_play_as_before():
    rig = scenes.walking(2.0)
    scenes.box("Floor", 0.1)
    before = scenes.joints(rig)
    bake(rig, PLANT, (20, 40))
    moved = distance(scenes.joints(rig), before).max(1)
    assert np.flatnonzero(moved > 1e-5).tolist() == list(range(19, 40))


def test_nla_strips_are_baked_as_they_play():
    rig = scenes.walking()
    scenes.terrain(feet.hills)
    animation = rig.animation_data
    animation.nla_tracks.new().strips.new("Walk", 1, animation.action)
    animation.action = None
    bake(rig, PLANT)
    feet.assert_planted(scenes.soles(rig), feet.hills)


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ", "ZXY", "AXIS_ANGLE"])
def test_keys_go_to_the_channels_in_use_and_never_jump(mode):
    rig = scenes.walking(2.0, speed=0.0)
    for curve in [each for each in compat.curves(rig) if "Arm.L" in each.data_path]:
        compat.curves(rig).remove(curve)
    arm, lure = rig.pose.bones["Arm.L"], scenes.link("Lure")
    arm.rotation_mode = mode
    turns = np.linspace(0, 4 * np.pi, 61)
    path = np.column_stack([0.4 + 0 * turns, 0.35 * np.sin(turns), 1.4 - 0.35 * np.cos(turns)])
    scenes.key(lure, "location", dict(enumerate(path, 1)))
    bake(rig, Stack.of(TwoBone("Hand.L", Target("Lure"), Target(offset=(5, 0, 1.4)))))

    assert distance(scenes.posed(rig)["Hand.L"][:, :3, 3], path).max() < 1e-4
    halfway = scenes.posed(rig, np.arange(1.5, 61))["Hand.L"][:, :3, 3]
    assert distance(halfway, (path[1:] + path[:-1]) / 2).max() < 0.03


def test_any_bone_name_bakes():
    rig = scenes.walking(1.0)
    name = '左 "hand" \\ [0].x'
    rig.data.bones["Forearm.L"].name = name
    bake(rig, Stack.of(TwoBone("Hand.L", Target(bone="Spine", offset=(0.2, 0.2, 0.3)))))
    posed = scenes.posed(rig)
    assert distance(posed["Hand.L"][:, :, 3], posed["Spine"] @ [0.2, 0.2, 0.3, 1]).max() < 1e-4


def test_a_constraint_that_would_defeat_the_keys_gets_a_warning():
    rig = scenes.walking(1.0)
    rig.pose.bones["Thigh.L"].constraints.new("LIMIT_ROTATION")
    assert '"Thigh.L"' in bake(rig, PLANT).warnings[0]


def test_a_key_that_is_no_number_is_named():
    rig = scenes.walking(1.0)
    curve = next(each for each in compat.curves(rig) if "Shin.R" in each.data_path)
    curve.keyframe_points.foreach_set("co", [value for f in range(1, 32) for value in (f, np.nan if f == 7 else 1)])
    with pytest.raises(IKError, match=r'"Shin\.R".*frame 7'):
        bake(rig, PLANT)


def test_too_many_frames_are_refused():
    with pytest.raises(IKError, match="Bake it in parts"):
        bake(scenes.walking(0.2), PLANT, (-600_000, 600_000))
