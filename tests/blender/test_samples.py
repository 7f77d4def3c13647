"""Real clips and characters."""

import bpy
import numpy as np
import pytest
from support import data, scenes
from support.command import bake, opened
from support.kinematics import distance

from ik_addon import api

MANNEQUIN = "characters/quaternius/AnimationLibrary_Godot_Standard.gltf"


@pytest.mark.parametrize(
    ("name", "action", "feet"),
    [
        (MANNEQUIN, "Walk_Loop", ["DEF-foot.L", "DEF-foot.R"]),
        ("characters/knight.glb", "Walking_A", ["foot.l", "foot.r"]),
        ("characters/fox.glb", "Walk", ["b_LeftHand_011", "b_RightHand_08", "b_LeftFoot02_018", "b_RightFoot02_022"]),
        ("characters/bird.glb", "Walk", ["Foot_L", "Foot_R"]),
        ("characters/dragon.glb", "Walk", [f"{end}_foot_{side}" for end in ("back", "front") for side in "lr"]),
        ("characters/spider.glb", "Walk", [f"leg_{leg}_tip_{side}" for leg in "abcd" for side in "lr"]),
    ],
)
def test_characters_are_planted_with_no_set_up(tmp_path, name, action, feet):
    assert bake(data(name), "--action", action, "--out", tmp_path / "out.blend") == 0
    rig = opened(tmp_path / "out.blend")
    first, last = rig.animation_data.action.frame_range
    skin = scenes.skin(rig, range(round(first), int(last) + 1))
    lowest, size = skin[..., 2].min(1), np.ptp(skin[0], axis=0).max()
    assert lowest.min() > -0.004 * size
    assert np.quantile(lowest, 0.4) < 0.004 * size
    bpy.context.view_layer.objects.active = rig
    bpy.ops.ik_stack.find_legs(index=0)
    assert sorted(leg.foot for leg in rig.ik_stack.entries[0].foot_plant.legs) == sorted(feet)


@pytest.mark.parametrize(
    ("name", "toe", "metre"),
    [("mocap/walk_straight.bvh", "LeftToeBase", 17.7), ("mocap/karate.fbx", "Neo_LeftToeBase", 1)],
)
def test_bare_mocap_gets_a_level_floor_and_stiller_toes(tmp_path, name, toe, metre):
    assert bake(data(name), "--out", tmp_path / "out.blend") == 0
    rig = opened(tmp_path / "out.blend")
    bpy.context.view_layer.objects.active = rig
    after = scenes.posed(rig)[toe][1:, :3, 3] / metre
    bpy.ops.ik_stack.restore_source()
    rig.ik_stack.live = False
    before = scenes.posed(rig)[toe][1:, :3, 3] / metre

    speeds = [distance(np.diff(path[:, :2], axis=0)) * bpy.context.scene.render.fps for path in (before, after)]
    resting = (speeds[0] < 0.08) & (before[1:, 2] < np.quantile(before[:, 2], 0.5))
    assert np.median(speeds[1][resting]) < 0.5 * np.median(speeds[0][resting])
    assert np.median(distance(after, before)) < 0.05


def test_feet_that_swing_between_the_rungs_of_a_ladder_keep_their_paths(tmp_path):
    clip, ladder = data("mocap/climb_ladder.bvh"), data("terrain/climb_ladder_set.obj")
    assert bake(clip, "--scale", 0.01, "--ground", ladder, "--out", tmp_path / "out.blend") == 0
    after = scenes.joints(rig := opened(tmp_path / "out.blend"), frames := range(2, bpy.context.scene.frame_end, 2))
    bpy.context.view_layer.objects.active = rig
    bpy.ops.ik_stack.restore_source()
    rig.ik_stack.live = False
    assert 0.005 < distance(after, scenes.joints(rig, frames)).max() < 0.12


def test_a_foot_comes_out_of_a_slope_though_the_other_is_then_seen_to_drag():
    bpy.ops.import_scene.gltf(filepath=str(data("characters/knight.glb")))
    rig = next(each for each in bpy.data.objects if each.type == "ARMATURE")
    rig.animation_data.use_nla, rig.animation_data.action = False, bpy.data.actions["Hit_B"]
    frames = range(int(rig.animation_data.action.frame_range[1]) + 1)
    scenes.box("Slope", y=(-3.0, 3.0)).rotation_euler.y = np.arctan(0.1)
    api.bake(rig, api.Stack.of(api.FootPlant("Slope", parts="body")))
    assert (scenes.skin(rig, frames) @ [0.1, 0, 1]).min() > -0.006
