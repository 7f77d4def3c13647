"""The user's work is theirs: we delete or overwrite only what we made and can prove untouched."""

import bpy
import numpy as np
import pytest
from compatibility import poses
from support import feet, scenes
from support.editing import apart, key_layer, linked_action, push_down, skeleton

from ik_addon import api
from ik_addon.blender import compat
from ik_addon.examples import walker

ops = bpy.ops.ik_stack


@pytest.fixture
def rig():
    rig = scenes.walking(1.5)
    scenes.terrain(feet.hills)
    ops.plant_feet()
    return rig


def clips():
    return sorted(name for name in bpy.data.actions.keys() if not name.startswith("."))  # noqa: SIM118


def curve_of(rig, bone):
    return next(each for each in compat.curves(rig) if f'"{bone}"' in each.data_path)


def rename(rig, *pairs):
    for old, new in pairs:
        rig.data.bones[old].name = new


RENAMES = {
    "two": [("Thigh.L", "Upper Leg.L"), ("Arm.R", 'the "arm"')],
    "flipped": [("Arm.L", "x"), ("Arm.R", "Arm.L"), ("x", "Arm.R")],
}


@pytest.mark.parametrize("output", ["ACTION", "STRIP"])
@pytest.mark.parametrize("renames", RENAMES.values(), ids=RENAMES)
def test_a_source_follows_bones_that_are_renamed_while_its_bake_plays(rig, renames, output):
    ops.bake(output=output)
    baked = skeleton(rig)
    rename(rig, *renames)
    ops.bake(output=output)
    assert apart(skeleton(rig), baked) < 1e-5
    assert clips() == ["Walk", "Walk IK"]
    ops.restore_source()
    assert apart(skeleton(rig), baked) < 1e-4


def test_a_bone_that_is_renamed_and_moved_is_followed(rig):
    ops.bake()
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones["Arm.L"].tail.x += 0.01
    rig.data.edit_bones["Arm.L"].name = "Limb"
    bpy.ops.object.mode_set(mode="OBJECT")
    baked = skeleton(rig)
    ops.bake()
    assert apart(skeleton(rig), baked) < 1e-5


def test_a_source_that_another_armature_plays_is_not_renamed_under_it(rig):
    other = scenes.walking(1.5)
    compat.play(other, rig.animation_data.action)
    theirs = skeleton(other)
    api.bake(rig)
    baked = skeleton(rig)
    rename(rig, ("Arm.L", "Limb"))
    api.bake(rig)
    assert max(apart(skeleton(rig), baked), apart(skeleton(other), theirs)) < 1e-5


def test_a_bake_by_the_first_release_is_kept_and_its_source_follows_renames():
    bpy.ops.wm.open_mainfile(filepath=str(poses.BLEND))
    scenes.activate(rig := bpy.data.objects["Baked"])
    old, baked = rig.animation_data.action, skeleton(rig)
    keys = len(scenes.keys_of(old))
    rename(rig, ("Arm.R", "Limb"))
    assert "no telling" in api.bake(rig).warnings[0]
    assert (old.use_fake_user, len(scenes.keys_of(old))) == (True, keys)
    assert apart(skeleton(rig), baked) < 0.1  # the first release had another solver


def move_handle(key):
    key.handle_left_type = "FREE"
    key.handle_left.y += 0.1


EDITS = {
    "interpolation": lambda action, curve: setattr(curve.keyframe_points[3], "interpolation", "CONSTANT"),
    "handle": lambda action, curve: move_handle(curve.keyframe_points[3]),
    "key type": lambda action, curve: setattr(curve.keyframe_points[3], "type", "EXTREME"),
    "extrapolation": lambda action, curve: setattr(curve, "extrapolation", "LINEAR"),
    "muted group": lambda action, curve: setattr(curve.group, "mute", True),
    "marker": lambda action, curve: action.pose_markers.new("Step"),
    "range": lambda action, curve: setattr(action, "use_frame_range", True),
    "property": lambda action, curve: action.__setitem__("approved", 1),
    "asset": lambda action, curve: action.asset_mark(),
    "name": lambda action, curve: setattr(action, "name", "Final"),
    "fake user": lambda action, curve: setattr(action, "use_fake_user", True),
}


@pytest.mark.parametrize("way", ["again", "through live", "all actions"])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_a_bake_with_any_edit_is_kept(rig, tmp_path, edit, way):
    edited = api.bake(rig).action
    edit(edited, curve_of(rig, "Shin.L"))
    uid = edited.session_uid
    if way == "through live":
        ops.restore_source()
    ops.bake(all_actions=way == "all actions")
    (kept,) = (each.name for each in bpy.data.actions if each.session_uid == uid)
    scenes.reopened(tmp_path / "kept.blend")
    assert (kept in clips(), len(clips())) == (True, 3)


def test_selecting_keys_and_saving_are_no_edit(rig, tmp_path):
    ops.bake()
    curve = curve_of(rig, "Shin.L")
    curve.select = curve.keyframe_points[2].select_control_point = not curve.select
    scenes.reopened(tmp_path / "baked.blend")
    ops.bake()
    assert clips() == ["Walk", "Walk IK"]


@pytest.mark.parametrize("every", [False, True])
def test_baking_and_going_back_in_turn_leaves_one_bake(rig, every):
    for _ in range(3):
        ops.bake(all_actions=every)
        ops.restore_source()
    assert clips() == ["Walk", "Walk IK"]


@pytest.mark.parametrize("fails", [False, True])
def test_a_strip_that_was_moved_and_scaled_keeps_its_placing(rig, fails):
    ops.bake(output="STRIP")
    (strip,) = rig.animation_data.nla_tracks[0].strips
    strip.frame_start_ui, strip.scale, bpy.context.scene.frame_end = 11, 1.5, 90
    placed = skeleton(rig)
    if fails:
        rig.ik_stack.entries[0].foot_plant.pelvis = "no such bone"
        with pytest.raises(RuntimeError, match="no such bone"):
            ops.bake(output="STRIP")
    else:
        ops.bake(output="STRIP")
    ((strip,),) = (track.strips for track in rig.animation_data.nla_tracks)
    assert (strip.frame_start, strip.scale, clips()) == (11, 1.5, ["Walk", "Walk IK"])
    assert apart(skeleton(rig), placed) < 1e-5


def test_going_live_puts_the_source_into_the_users_strip_under_their_layer(rig):
    ops.bake()
    push_down(rig).frame_start_ui = 6
    layer = key_layer(rig)
    ops.restore_source()
    ((strip,),) = (track.strips for track in rig.animation_data.nla_tracks)
    assert (strip.action.name, strip.frame_start, rig.animation_data.action) == ("Walk", 6, layer)


def use_by_bone(rig, target):
    rig.pose.bones["Head"].constraints.new("DAMPED_TRACK").target = target


def use_by_driver(rig, target):
    bpy.data.objects["Ground"].driver_add("color", 0).driver.variables.new().targets[0].id = target


@pytest.mark.parametrize(
    "use",
    [
        use_by_bone,
        use_by_driver,
        lambda rig, target: setattr(bpy.data.objects["Ground"].modifiers.new("", "HOOK"), "object", target),
        lambda rig, target: target.keyframe_insert("location"),
        lambda rig, target: target.constraints.new("LIMIT_LOCATION"),
        lambda rig, target: setattr(target.location, "z", 1.5),
        lambda rig, target: setattr(target, "rotation_quaternion", (0, 1, 0, 0)),
    ],
    ids=["bone constraint", "driver", "modifier", "keys", "own constraint", "moved", "turned"],
)
def test_removing_an_entry_keeps_a_target_that_is_used_or_worked_on(rig, use):
    scenes.activate(rig, "Hand.L")
    ops.add(type="two_bone")
    use(rig, bpy.data.objects["Hand.L Target"])
    ops.remove(index=1)
    assert ("Hand.L Target" in bpy.data.objects, "Hand.L Pole" in bpy.data.objects) == (True, False)


def test_baking_to_targets_keeps_the_keys_that_the_user_set(rig):
    scenes.activate(rig, "Hand.L")
    ops.add(type="two_bone")
    scenes.key(target := bpy.data.objects["Hand.L Target"], "location", {1: (0, 0, 1), 9: (1, 0, 1)})
    by_hand = scenes.keys_of(target.animation_data.action)
    ops.bake_targets(index=1)
    count = len(bpy.data.actions)
    ops.bake_targets(index=1)
    assert by_hand in [scenes.keys_of(each) for each in bpy.data.actions if each.users]
    assert len(bpy.data.actions) == count


@pytest.mark.parametrize("baked", [False, True])
@pytest.mark.parametrize("tool", ["key_contacts", "pin"])
def test_keys_made_on_a_linked_action_are_there_after_reopening(rig, tmp_path, tool, baked):
    linked_action(rig, tmp_path)
    if baked:
        ops.bake()
    ops.key_contacts(index=0) if tool == "key_contacts" else ops.pin(bone="Hand.L", frame_start=9, frame_end=14)
    before, keys = skeleton(rig), scenes.keys_of(rig.animation_data.action)
    scenes.reopened(tmp_path / "shot.blend")
    api.refresh(rig := bpy.data.objects["Walker"])
    assert scenes.keys_of(rig.animation_data.action) == keys
    assert apart(skeleton(rig), before) < 1e-5


def test_settings_keyed_on_a_bake_come_back_whole_and_the_sources_own_are_left(rig):
    scenes.key(entry := rig.ik_stack.entries[0], "influence", {1: 0.5, 20: 1.0})
    compat.curves(rig).find(path := entry.path_from_id("influence")).modifiers.new("NOISE").strength = 0.2
    ops.bake()
    compat.curves(rig).find(path).keyframe_points[0].co.y = 0.25
    ops.restore_source()
    curve = compat.curves(rig).find(path)
    assert (curve.keyframe_points[0].co.y, curve.modifiers[0].strength) == pytest.approx((0.25, 0.2))


def test_moving_an_entry_takes_its_keys_along_in_a_clip_that_is_not_playing(rig):
    ops.pin(bone="Hand.L", frame_start=9, frame_end=14)
    walk, pinned = rig.animation_data.action, skeleton(rig)
    walk.use_fake_user = True
    compat.play_new(rig, "Other")
    ops.duplicate(index=0)
    rig.ik_stack.entries[0].mute = True
    compat.play(rig, walk)
    assert apart(skeleton(rig), pinned) < 1e-4


def test_removing_an_entry_leaves_the_keys_of_a_rig_that_shares_the_action(rig):
    ops.pin(bone="Hand.L", frame_start=9, frame_end=14)
    bpy.context.collection.objects.link(twin := rig.copy())
    keys = scenes.keys_of(twin.animation_data.action)
    ops.remove(index=1)
    assert scenes.keys_of(twin.animation_data.action) == keys


@pytest.mark.parametrize("baked", [False, True])
def test_walking_along_again_keeps_the_pins(baked):
    rig = scenes.walking(walker.CYCLE, speed=0.0)
    bpy.context.scene.frame_end = 90
    ops.walk_along()
    ops.pin(bone="Hand.L", frame_start=50, frame_end=54, ease=3)
    pinned = skeleton(rig)
    if baked:
        ops.bake()
    rename(rig, ("Arm.R", "Limb"))
    ops.walk_along()
    assert apart(skeleton(rig), pinned) < 1e-4
    assert clips() == ["Walk", "Walk Along"]


def test_walking_along_again_keeps_a_walk_that_was_edited():
    rig = scenes.walking(walker.CYCLE, speed=0.0)
    ops.walk_along()
    curve_of(rig, "Head").keyframe_points[3].co.y += 0.1
    edited = rig.animation_data.action
    ops.walk_along()
    assert edited.use_fake_user


def cycle(rig):
    for curve in compat.curves(rig):
        modifier = curve.modifiers.new("CYCLES")
        modifier.mode_before = modifier.mode_after = "REPEAT_OFFSET"


def extrapolate(rig):
    for curve in compat.curves(rig):
        curve.extrapolation = "LINEAR"


def unkey_legs(rig):
    for curve in [each for each in compat.curves(rig) if "Shin" in each.data_path]:
        compat.curves(rig).remove(curve)


def layer(rig):
    push_down(rig)
    key_layer(rig)


@pytest.mark.parametrize("prepare", [cycle, extrapolate, unkey_legs, layer])
def test_outside_a_baked_range_the_clip_plays_as_before(prepare):
    rig, frames = scenes.walking(walker.CYCLE), np.arange(-20, 90)
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = 0, 70
    prepare(rig)
    before = skeleton(rig, frames)
    scenes.box("Floor", 0.1)
    api.bake(rig, api.Stack.of(api.FootPlant()), (10, 25))
    moved = np.linalg.norm(skeleton(rig, frames) - before, axis=-1).max(1)
    assert frames[moved > 1e-3].tolist() == list(range(10, 26))


def test_going_live_puts_back_the_unkeyed_part_of_a_channel():
    rig = scenes.walking(1.0, speed=0.0)
    arm = rig.pose.bones["Arm.L"]
    arm.rotation_mode = "XYZ"
    for frame in (1, 20):
        arm.keyframe_insert("rotation_euler", index=0, frame=frame)
    source = skeleton(rig)
    scenes.reaching(rig)
    ops.bake()
    skeleton(rig)
    ops.restore_source()
    rig.ik_stack.live = False
    assert apart(skeleton(rig), source) < 1e-5


def test_appending_a_rig_brings_no_second_armature(rig, tmp_path):
    live = skeleton(rig)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "library.blend"))
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.scene.render.fps = 30
    files = [{"name": name} for name in ("Walker", "Body", "Ground")]
    bpy.ops.wm.append(directory=str(tmp_path / "library.blend" / "Object"), files=files)
    bpy.context.view_layer.update()
    assert [each.name for each in bpy.context.scene.objects if each.type == "ARMATURE"] == ["Walker"]
    assert apart(skeleton(bpy.data.objects["Walker"], range(1, 47)), live) < 1e-4


def test_a_source_that_is_also_stashed_is_not_renamed_twice(rig):
    compat.stash(rig, rig.animation_data.action, "Walk")
    ops.bake()
    baked = skeleton(rig)
    rename(rig, *RENAMES["flipped"])
    ops.bake()
    assert apart(skeleton(rig), baked) < 1e-5


def test_baking_all_of_several_clips_again_leaves_one_bake_of_each(rig):
    for name in ("Jog", "Run"):
        rig.animation_data.action.copy().name = name
    for _ in range(3):
        ops.bake(all_actions=True)
    assert clips() == ["Jog", "Jog IK", "Run", "Run IK", "Walk", "Walk IK"]


def test_a_script_keeps_the_bakes_that_it_put_aside_itself(rig):
    first = api.bake(rig, frame_range=(1, 20))
    compat.play(rig, first.source)
    api.bake(rig, frame_range=(21, 40))
    assert first.action.name == "Walk IK"


def test_soloing_the_track_again_does_not_make_a_bake_the_source(rig):
    push_down(rig)
    for _ in range(3):
        rig.animation_data.nla_tracks[0].is_solo = True
        ops.bake()
    assert clips() == ["Walk", "Walker IK"]


@pytest.mark.parametrize("is_shaped", [False, True])
def test_removing_a_spline_keeps_a_curve_that_was_shaped(rig, is_shaped):
    scenes.activate(rig, "Hand.L")
    ops.add(type="spline")
    rig.ik_stack.entries[1].spline.curve.data.splines[0].bezier_points[1].tilt += is_shaped
    ops.remove(index=1)
    assert len(bpy.data.curves) == is_shaped


def test_in_tweak_mode_the_way_out_is_told(rig):
    ops.bake(output="STRIP")
    animation = rig.animation_data
    animation.nla_tracks.active = animation.nla_tracks[0]
    animation.nla_tracks[0].strips[0].select = animation.use_tweak_mode = True
    for operator in (ops.restore_source, lambda: ops.bake(all_actions=True), lambda: ops.pin(bone="Hand.L")):
        with pytest.raises(RuntimeError, match="Leave tweak mode"):
            operator()


@pytest.mark.parametrize("edit", ["interpolation", "handle", "key type"])
def test_an_edit_to_a_long_curve_that_was_only_copied_is_seen(edit):
    rig, planting = scenes.walking(8.0), api.Stack.of(api.FootPlant())
    edited = api.bake(rig, planting).action
    EDITS[edit](edited, curve_of(rig, "Head"))
    api.bake(rig, planting)
    assert len(clips()) == 3
