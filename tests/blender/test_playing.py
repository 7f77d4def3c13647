"""The input is what Blender would play, and our own bake is never solved a second time."""

import cProfile
import pstats

import bpy
import numpy as np
import pytest
from support import feet, files, scenes
from support.command import bake, opened
from support.editing import apart, key_layer, push_down, skeleton

from ik_addon import api
from ik_addon.blender import compat
from ik_addon.blender.scene import read
from ik_addon.blender.scene.rig import build_rig, read_skeleton

ops = bpy.ops.ik_stack


@pytest.fixture
def rig():
    rig = scenes.walking(2.0)
    scenes.terrain(feet.hills)
    return rig


def leaning(rig):
    """A stack that shows if it is applied twice."""
    ops.plant_feet()
    scenes.key(scenes.reaching(rig), "location", {1: (0.3, -0.3, 1.3), 61: (0.3, -2.6, 1.4)})
    rig.ik_stack.entries[1].influence = 0.5


def soloed(rig):
    walk = push_down(rig)
    key_layer(rig, "Hips", ((1, (0, 0.3, 0)),))
    push_down(rig)
    key_layer(rig, "Head")
    rig.animation_data.nla_tracks[0].is_solo = True
    return walk


def with_native_ik(rig):
    chain = rig.pose.bones["Forearm.R"].constraints.new("IK")
    chain.target, chain.chain_count = scenes.link("Rail", location=(-0.4, -0.3, 1.2)), 2


def with_a_muted_strip(rig):
    walk = rig.animation_data.action
    key_layer(rig)
    push_down(rig).mute = True
    compat.play(rig, walk)


def with_a_manual_range(rig):
    with_a_muted_strip(rig)
    action = rig.animation_data.action
    action.use_frame_range, action.frame_start, action.frame_end = True, 5, 9


def with_a_held_action(rig):
    with_a_muted_strip(rig)
    rig.animation_data.action_extrapolation = "NOTHING"


def with_an_empty_solo(rig):
    skeleton(rig, [9])
    rig.animation_data.nla_tracks.new().is_solo = True


def with_modifiers(rig):
    for curve, kind in zip(compat.curves(rig), ["NOISE", "STEPPED", "CYCLES", "LIMITS"] * 4, strict=False):
        curve.modifiers.new(kind)


def with_muted_curves(rig):
    compat.curves(rig)[5].mute = compat.curves(rig)[20].group.mute = True
    rig.animation_data.action.update_tag()


def stretched(rig):
    bpy.context.scene.render.frame_map_new = 200
    rig.pose.bones["Head"].constraints.new("LIMIT_ROTATION")


def inheriting_little(rig):
    rig.pose.bones["Thigh.L"].scale = (1.3, 0.8, 1.1)
    for name, scale in (("Shin.L", "NONE"), ("Foot.L", "ALIGNED"), ("Toe.L", "AVERAGE")):
        rig.data.bones[name].inherit_scale, rig.data.bones[name].use_local_location = scale, False
        rig.pose.bones[name].constraints.new("LIMIT_ROTATION")


@pytest.mark.parametrize(
    "prepare",
    [
        soloed,
        with_native_ik,
        with_a_muted_strip,
        with_a_manual_range,
        with_a_held_action,
        with_an_empty_solo,
        with_modifiers,
        with_muted_curves,
        stretched,
        inheriting_little,
    ],
)
def test_a_pose_is_read_as_blender_plays_it(prepare):
    rig, frames = scenes.walking(0.5), np.arange(-2.0, 20.0, 0.5)
    prepare(rig)
    pose = read.read_pose(rig, read_skeleton(rig), frames)
    shown = scenes.posed(rig, frames * bpy.context.scene.render.frame_map_new / 100)
    assert np.allclose(pose.world_matrices(), np.stack([shown[name] for name in pose.skeleton.names], 1), atol=5e-5)


@pytest.mark.parametrize("layered", [False, True])
def test_a_bake_that_is_pushed_down_plays_as_baked_and_is_baked_again_in_place(rig, layered):
    leaning(rig)
    ops.bake()
    baked = skeleton(rig)
    push_down(rig)
    if layered:
        key_layer(rig, "Hips", ((1, (0, 0, 0)),))
    api.refresh(rig)
    assert apart(skeleton(rig), baked) < 1e-5
    if layered:
        key_layer(rig)
    shown = skeleton(rig)
    ops.bake()
    assert apart(skeleton(rig), shown) < 1e-5
    assert len(rig.animation_data.nla_tracks) == 1


def test_two_bakes_in_a_row_of_strips_are_solved_from_their_sources(rig):
    leaning(rig)
    rig.animation_data.action.copy().use_fake_user = True
    ops.bake(all_actions=True)
    baked = skeleton(rig)
    push_down(rig)
    rig.animation_data.nla_tracks[0].strips.new("Next", 70, bpy.data.actions["Walk.001 IK"])
    ops.bake()
    assert apart(skeleton(rig), baked) < 1e-4


def test_a_bake_whose_source_is_deleted_plays_as_baked(rig):
    leaning(rig)
    ops.bake()
    baked = skeleton(rig)
    bpy.data.actions.remove(bpy.data.actions["Walk"])
    api.refresh(rig)
    assert apart(skeleton(rig), baked) < 1e-5


def test_the_command_line_bakes_a_pushed_down_bake_from_its_source(rig, tmp_path):
    ops.plant_feet()
    rig.ik_stack.entries[0].influence = 0.5
    ops.bake()
    placed = skeleton(rig)
    push_down(rig).frame_start_ui = 4
    assert bake(files.exported(tmp_path / "in.blend"), "--out", tmp_path / "out.blend") == 0
    assert apart(skeleton(opened(tmp_path / "out.blend"), range(4, 65)), placed) < 1e-5


@pytest.mark.parametrize("output", ["ACTION", "STRIP"])
def test_a_clip_on_a_soloed_track_bakes_as_without_solo(rig, output):
    leaning(rig)
    alone = skeleton(rig)
    soloed(rig)
    assert apart(skeleton(rig), alone) < 1e-4
    for _ in range(2):
        ops.bake(output=output)
        assert apart(skeleton(rig), alone) < 1e-4
    ops.restore_source()
    assert [(each.is_solo, each.mute) for each in rig.animation_data.nla_tracks] == [(True, False), (False, False)]
    assert apart(skeleton(rig), alone) < 1e-4


def test_a_blended_layer_on_a_constrained_bone_bakes_as_it_plays(rig):
    rig.pose.bones["Head"].constraints.new("LIMIT_ROTATION")
    push_down(rig)
    key_layer(rig, "Head", ((1, (0.2, 0, 0)),))
    rig.animation_data.action_influence = 0.5
    leaning(rig)
    live = skeleton(rig)
    ops.bake()
    assert apart(skeleton(rig), live) < 1e-4


def test_a_driver_on_a_solved_bone_wins_in_the_preview_as_in_the_bake(rig):
    arm = rig.pose.bones["Arm.L"]
    arm.rotation_mode, arm.driver_add("rotation_euler", 0).driver.expression = "XYZ", "frame / 99"
    leaning(rig)
    live = skeleton(rig)
    ops.bake()
    assert apart(skeleton(rig), live) < 1e-4


def test_time_stretching_leaves_the_keys_at_their_times(rig, tmp_path):
    ops.plant_feet()
    bpy.context.scene.render.fps = 15
    plain, bpy.context.scene.render.fps = skeleton(rig), 30
    stretched(rig)
    bpy.context.scene.frame_end = 122
    ops.bake()
    assert apart(skeleton(rig, range(2, 123, 2)), plain) < 1e-4
    feet.assert_planted(feet.soles(scenes.posed(rig, range(2, 123, 2))), feet.hills)
    assert bake(files.exported(tmp_path / "slow.blend"), "--out", tmp_path / "slow.fbx") == 0
    assert files.Take(tmp_path / "slow.fbx").seconds == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize("every", [False, True])
def test_influence_that_is_keyed_after_the_last_pose_key_is_followed(every):
    rig = scenes.walking(0.5, speed=0.0)
    bpy.context.scene.frame_end = 60
    lure = scenes.reaching(rig)
    scenes.key(rig.ik_stack.entries[0], "influence", {30: 0.0, 40: 1.0})
    assert apart(scenes.posed(rig, [45])["Hand.L"][0, :3, 3], lure.location) < 1e-5
    ops.bake(all_actions=every)
    assert apart(scenes.posed(rig, [45])["Hand.L"][0, :3, 3], lure.location) < 1e-5


def test_a_source_that_grew_is_baked_to_its_new_end(rig):
    ops.plant_feet()
    source = api.bake(rig).source
    compat.curve_collections(source)[0][0].keyframe_points.insert(80, 0.0)
    assert api.bake(rig).frames[-1] == 80


def lifted_floor():
    floor = scenes.box("Floor")
    lift = floor.modifiers.new("Lift", "DISPLACE")
    lift.direction, lift.strength, lift.mid_level = "Z", 0.3, 0.0
    return floor


def planted_on(rig, ground=""):
    api.bake(rig, api.Stack.of(api.FootPlant(ground=ground)))
    return scenes.soles(rig)


@pytest.mark.parametrize("switch", ["exclude", "hide_viewport"])
def test_ground_in_a_collection_that_is_switched_off_is_evaluated(switch):
    rig, floor = scenes.walking(2.0), lifted_floor()
    collection = scenes.collection("Set", floor)
    layer = bpy.context.view_layer.layer_collection.children["Set"]
    setattr(layer if switch == "exclude" else collection, switch, True)
    feet.assert_planted(planted_on(rig, "Set"), scenes.level(0.3))
    assert floor.users_collection == (collection,)


def test_ground_counts_with_the_modifiers_of_the_render():
    rig, floor = scenes.walking(2.0), lifted_floor()
    floor.modifiers[0].show_viewport = False
    floor.modifiers.new("Only in the viewport", "DISPLACE").show_render = False
    feet.assert_planted(planted_on(rig), scenes.level(0.3))
    assert [each.show_viewport for each in floor.modifiers] == [False, True]


def test_ground_counts_with_the_subdivision_of_the_render():
    rig, mound = scenes.walking(2.0), scenes.box("Mound", 0.3, y=(-14, 12), x=(-13, 13), thickness=2)
    smooth = mound.modifiers.new("Smooth", "SUBSURF")
    smooth.levels = smooth.render_levels = 3
    rendered = planted_on(rig)["L"]
    smooth.levels = 0
    assert apart(planted_on(rig)["L"], rendered) < 1e-5


@pytest.mark.parametrize("keyed", [False, True])
def test_soles_count_where_a_shape_key_puts_them(keyed):
    rig, body = scenes.walking(2.0), bpy.data.objects["Body"]
    scenes.box("Floor")
    ops.plant_feet()
    body.shape_key_add(name="Basis")
    boots = body.shape_key_add(name="Boots")
    for point in (each for each in boots.data if each.co.z < 1e-4):
        point.co.z -= 0.05
    boots.value = 0.0
    scenes.soles(rig)
    boots.value = 1.0
    if keyed:
        scenes.key(boots, "value", {1: 1.0, 61: 1.0, 62: 0.0})
        bpy.context.scene.frame_set(70)
    live = scenes.soles(rig)
    assert np.median([each[..., 2].min(1) for each in live.values()], axis=1).min() > 0.049
    assert min(each[..., 2].min() for each in live.values()) == pytest.approx(0.05, abs=0.005)
    ops.bake()
    assert apart(scenes.soles(rig)["L"], live["L"]) < 1e-4


def test_a_mirrored_skin_has_both_soles():
    rig, body = scenes.walking(2.0), bpy.data.objects["Body"]
    scenes.box("Floor", 0.1)
    whole = planted_on(rig)["R"]
    halve = body.modifiers.new("Mirror", "MIRROR")
    halve.use_bisect_axis[0] = True
    body.modifiers.move(1, 0)
    assert apart(planted_on(rig)["R"], whole) < 3e-3


@pytest.mark.parametrize("how", ["in the viewport", "for good"])
def test_a_picked_ground_that_is_deleted_is_named_until_it_is_forgotten(rig, how):
    scenes.box("Floor", 0.4)
    rig.ik_stack.ground.object = ground = bpy.data.objects["Ground"]
    ops.plant_feet()
    ground.name = "Hill"
    bpy.context.view_layer.update()
    if how == "for good":
        bpy.data.objects.remove(ground)
    else:
        with bpy.context.temp_override(selected_objects=[ground]):
            bpy.ops.object.delete()
    with pytest.raises(RuntimeError, match='"Hill" was deleted'):
        ops.bake()
    ops.forget_deleted()
    ops.bake()
    feet.assert_planted(scenes.soles(rig), scenes.level(0.4))


def test_a_pole_that_is_deleted_is_named(rig):
    scenes.activate(rig, "Hand.L")
    ops.add(type="two_bone")
    bpy.data.objects.remove(bpy.data.objects["Hand.L Pole"])
    with pytest.raises(api.IKError, match=r'pole: "Hand\.L Pole" was deleted'):
        api.bake(rig)


def test_another_characters_prop_is_no_ground():
    other, rig = scenes.walking(0.1, speed=0.0), scenes.walking(2.0)
    scenes.box("Floor")
    shield = scenes.box("Shield", 0.2)
    shield.parent, shield.parent_type, shield.parent_bone = other, "BONE", "Hips"
    bpy.context.view_layer.update()
    shield.matrix_parent_inverse = shield.matrix_world.inverted()
    feet.assert_planted(planted_on(rig), scenes.level(0.0))


@pytest.mark.parametrize("keys", [(1, 10, 30), (1, 10), (25, 30), (19, 21), (20,)])
@pytest.mark.parametrize("extrapolation", ["CONSTANT", "LINEAR"])
def test_snapping_with_an_unkeyed_pole_changes_only_this_frame(keys, extrapolation):
    rig = scenes.walking(1.0, speed=0.0)
    own = skeleton(rig)
    scenes.activate(rig, "Hand.L")
    ops.add(type="two_bone")
    target = bpy.data.objects["Hand.L Target"]
    bpy.data.objects["Hand.L Pole"].location = (1, 0, 1.4)
    for frame in keys:
        target.location = (0.3, -0.3 + 0.01 * frame, 1.2 + 0.1 * np.sin(frame))
        target.keyframe_insert("location", frame=frame)
    for curve in compat.curves(target):
        curve.extrapolation = extrapolation
        curve.update()
    expected = skeleton(rig)
    expected[19] = own[19]
    bpy.context.scene.frame_set(20)
    ops.snap_target(index=0)
    assert apart(skeleton(rig), expected) < 1e-4


def test_a_snap_before_switching_to_ik_holds_from_then_on():
    rig = scenes.walking(1.0, speed=0.0)
    scenes.activate(rig, "Hand.L")
    ops.add(type="two_bone")
    scenes.key(entry := rig.ik_stack.entries[0], "influence", {1: 1.0, 5: 1.0, 8: 0.0})
    before = scenes.posed(rig)["Hand.L"][:, :3, 3]
    bpy.context.scene.frame_set(20)
    ops.snap_target(index=0)
    scenes.key(entry, "influence", {19: 0.0, 20: 1.0})
    after = scenes.posed(rig)["Hand.L"][:, :3, 3]
    assert max(apart(after[:19], before[:19]), apart(after[19:], before[19])) < 1e-4


def t_pose(named, roll, turn):
    rows = [("Hips", None, (0, 0, 1), (0, 0, 1.4))]
    for side, x in (("L", 1), ("R", -1)):
        for names, points in (
            (("Arm", "Forearm", "Hand"), [(x * out, 0, 1.4) for out in (0.2, 0.5, 0.75, 0.85)]),
            (("Thigh", "Shin", "Foot"), [(0.1 * x, 0, height) for height in (1, 0.55, 0.1, 0)]),
        ):
            own = [f"{name}.{side}" if named else f"joint_{len(rows) + at}" for at, name in enumerate(names)]
            rows += zip(own, ["Hips", *own], points, points[1:], strict=False)
    turned = [(name, parent, *(np.multiply(each, (turn, turn, 1)) for each in ends)) for name, parent, *ends in rows]
    rig = build_rig(api.Skeleton.from_joints(turned))
    bpy.ops.object.mode_set(mode="EDIT")
    for bone in rig.data.edit_bones:
        bone.roll = roll
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig, [name for name, *_ in rows]


@pytest.mark.parametrize(("named", "roll", "turn"), [(True, 0, 1), (True, 2, -1), (False, 1, 1)])
def test_on_a_t_pose_knees_bend_forward_and_elbows_back(named, roll, turn):
    rig, names = t_pose(named, roll, turn)
    for number, tip in enumerate(names[3::3]):
        scenes.activate(rig, tip)
        ops.add(type="two_bone")
        group, back = rig.ik_stack.entries[number].two_bone, (-1) ** number * turn
        assert back * group.pole.object.location.y > 0.3
        group.target.object.location = group.target.object.location.lerp(rig.pose.bones[group.root].head, 0.3)
        assert back * scenes.now(rig, group.middle)[1] > 0.1
        group.pole.object = None
    live = skeleton(rig, [1])
    ops.bake(frame_start=1, frame_end=2)
    assert apart(skeleton(rig, [1]), live) < 1e-5


def test_undo_gives_the_planting_from_before_the_edit(rig):
    rig.location.x, bpy.data.objects["Body"].location.z = 0.2, -0.02
    rig.parent = scenes.link("Stage", location=(0, 0, 0.15))
    ops.plant_feet()
    before = skeleton(rig)
    bpy.ops.ed.undo_push(message="planted")
    rig.ik_stack.entries[0].influence = 0.5
    bpy.data.objects["Body"].location.z = 0.1
    skeleton(rig)
    bpy.ops.ed.undo_push(message="edited")
    bpy.ops.ed.undo()
    assert apart(skeleton(bpy.data.objects["Walker"]), before) < 1e-5


def test_adding_an_entry_is_no_more_work_for_the_entries_above_it():
    rig, calls = scenes.walking(0.3), []
    scenes.activate(rig, "Hand.L")
    for _ in range(30):
        with cProfile.Profile() as profile:
            ops.add(type="two_bone")
        calls.append(pstats.Stats(profile).total_calls)
    assert calls[-1] < 1.5 * calls[2]


def test_another_clip_over_a_baked_strip_is_live_and_is_the_one_that_is_baked(rig):
    run = rig.animation_data.action.copy()
    run.name = "Run"
    leaning(rig)
    live = skeleton(rig)
    ops.bake(output="STRIP")
    compat.play(rig, run)
    assert apart(skeleton(rig), live) < 1e-4
    assert api.bake(rig).action.name == "Run IK"
    assert apart(skeleton(rig), live) < 1e-4


def test_in_a_moved_strip_a_bake_meets_its_target_where_the_scene_has_it(rig):
    lure = scenes.reaching(rig)
    scenes.key(lure, "location", {11: (0.3, -0.3, 1.3), 71: (0.3, -2.5, 1.3)})
    ops.bake(output="STRIP")
    rig.animation_data.nla_tracks[0].strips[0].frame_start_ui = 11
    ops.bake(output="STRIP")
    frames = range(11, 72)
    assert apart(scenes.posed(rig, frames)["Hand.L"][:, :3, 3], scenes.each_frame(lambda: lure.location, frames)) < 1e-4


def test_influence_that_is_keyed_over_a_baked_strip_goes_into_the_next_bake(rig):
    source = skeleton(rig)
    leaning(rig)
    ops.bake(output="STRIP")
    for entry in rig.ik_stack.entries:
        scenes.key(entry, "influence", {20: 0.0, 30: 1.0})
    bpy.context.scene.frame_set(40)
    ops.bake()
    assert apart(skeleton(rig)[:20], source[:20]) < 1e-4


@pytest.mark.parametrize("arrange", [soloed, lambda rig: (push_down(rig), key_layer(rig))], ids=["solo", "layer"])
def test_after_baking_all_actions_the_rig_plays_what_it_did(rig, arrange):
    leaning(rig)
    arrange(rig)
    live = skeleton(rig)
    for step in (lambda: ops.bake(all_actions=True), lambda: ops.bake(all_actions=True), ops.restore_source):
        step()
        assert apart(skeleton(rig), live) < 1e-4


@pytest.mark.parametrize("more", [[], ["--as-baked"]])
def test_an_export_has_the_layer_over_a_bake(rig, tmp_path, more):
    ops.plant_feet()
    ops.bake()
    push_down(rig)
    key_layer(rig)
    head = scenes.posed(rig)["Head"][:, :3, 3]
    assert bake(files.exported(tmp_path / "in.blend"), *more, "--out", tmp_path / "out.fbx") == 0
    assert apart(files.Take(tmp_path / "out.fbx", "Walker IK").joints(np.arange(61) / 30)["Head"], head) < 1e-3
