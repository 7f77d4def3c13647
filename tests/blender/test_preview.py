import bpy
import numpy as np
import pytest
from support import feet, scenes
from support.kinematics import distance

import ik_addon.api
from ik_addon.blender import compat
from ik_addon.blender.live import state
from ik_addon.interface import overlay
from ik_addon.interface.drawing.status import status_now

ops = bpy.ops.ik_stack
HERE, THERE = (0.3, -0.3, 1.3), (0.35, 0.1, 1.1)


@pytest.fixture
def rig():
    return scenes.walking(1.0, speed=0.0)


def hand(rig, frames=None):
    return scenes.posed(rig, frames)["Hand.L"][:, :3, 3]


def errors(rig):
    bpy.context.scene.frame_set(1)
    return [stage.error for stage in state.of(rig).entries]


def assert_equals_bake(rig, frames):
    live = scenes.joints(rig, frames)
    bpy.context.view_layer.objects.active = rig
    ops.bake()
    assert not any(each.name == "IK Stack" and each.enabled for bone in rig.pose.bones for each in bone.constraints)
    assert distance(scenes.joints(rig, frames), live).max() < 1e-4


def test_the_preview_equals_the_bake_in_any_frame_order_and_leaves_the_action():
    rig = scenes.walking(3.0)
    scenes.terrain(feet.hills)
    source, keys = rig.animation_data.action, scenes.keys_of(rig.animation_data.action)
    bpy.context.scene.tool_settings.use_keyframe_insert_auto = True
    ops.plant_feet()
    scenes.key(scenes.reaching(rig), "location", {1: HERE, 91: (0.3, -3.6, 1.2)})
    scenes.activate(rig, "Arm.R", "Hand.R")
    ops.add(type="ccd")
    rig.ik_stack.entries[2].ccd.warm_start = True
    feet.assert_planted(scenes.soles(rig), feet.hills)
    assert (rig.animation_data.action, scenes.keys_of(source)) == (source, keys)
    assert_equals_bake(rig, np.random.default_rng(0).integers(1, 92, 50))


def test_a_dragged_target_is_followed_at_once_and_then_on_every_frame(rig):
    lure = scenes.reaching(rig)
    assert distance(scenes.now(rig, "Hand.L"), HERE) < 1e-5
    lure.location = THERE
    assert distance(scenes.now(rig, "Hand.L"), THERE) < 1e-5
    assert distance(hand(rig), THERE).max() < 1e-5
    lure.location = HERE
    assert distance(hand(rig, [20, 1, 20]), HERE).max() < 1e-5


def test_playback_reads_and_solves_nothing(rig):
    scenes.key(scenes.reaching(rig), "location", {1: HERE, 31: THERE})
    ops.plant_feet()
    hand(rig, [1, 2])
    clip = state.of(rig).clip
    assert distance(hand(rig), np.linspace(HERE, THERE, 31)).max() < 1e-5
    assert state.of(rig).clip is clip


def test_sliders_mute_keys_and_limits_are_followed(rig):
    own = hand(rig)
    scenes.reaching(rig)
    bpy.context.scene.frame_set(1)
    first = rig.ik_stack.entries[0]
    first.influence = 0.0
    assert distance(scenes.now(rig, "Hand.L"), own[0]) < 1e-5
    first.influence, first.mute = 1.0, True
    assert distance(hand(rig), own).max() < 1e-5
    first.mute = False
    scenes.key(first, "influence", {1: 0.0, 5: 1.0})
    assert distance(hand(rig, [1, 9]), [own[0], HERE]).max() < 1e-5
    scenes.key(rig.pose.bones["Spine"], "rotation_quaternion", {9: (1, 0.1, 0.1, 0)})
    assert distance(hand(rig, [8, 9]), HERE).max() < 1e-5
    rig.pose.bones["Arm.L"].lock_ik_x = rig.pose.bones["Arm.L"].lock_ik_y = True
    assert distance(hand(rig, [9]), HERE) > 0.01


def test_moved_hidden_and_edited_ground_is_followed(rig):
    floor, step = scenes.box("Floor"), scenes.box("Step", 0.3)
    ops.plant_feet()
    feet.assert_planted(scenes.soles(rig), scenes.level(0.3), within=1)
    for change, height in (
        (lambda: step.hide_set(True), 0.0),
        (lambda: setattr(floor, "location", (0, 0, 0.1)), 0.1),
        (lambda: (floor.data.transform(floor.matrix_world), floor.data.update()), 0.2),
    ):
        change()
        assert scenes.soles(rig)["L"][5:15, :, 2].min(1) == pytest.approx(height, abs=0.003)


def test_after_one_edited_key_the_preview_still_equals_the_bake():
    rig = scenes.walking(8.5)
    scenes.box("Floor", 0.05, y=(-32, 2))
    ops.plant_feet()
    before = scenes.joints(rig, frames := range(1, 256, 3))
    curve = next(each for each in compat.curves(rig) if "Thigh.L" in each.data_path and each.array_index == 1)
    curve.keyframe_points[132].co.y += 0.02
    rig.animation_data.action.update_tag()
    live = scenes.joints(rig, frames)
    assert distance(live, before).max() > 0.002
    ops.bake()
    assert distance(scenes.joints(rig, frames), live).max() < 0.0005


def test_an_unkeyed_change_survives_a_solve_that_steps_frames(rig):
    rig.pose.bones["Head"].constraints.new("LIMIT_ROTATION")
    lure = scenes.reaching(rig)
    scenes.key(lure, "location", {1: HERE, 30: HERE})
    bpy.context.scene.frame_set(5)
    lure.location, rig.pose.bones["Spine"].rotation_quaternion = THERE, (1, 0.1, 0, 0)
    ik_addon.api.refresh(rig)
    assert rig.pose.bones["Spine"].rotation_quaternion[1] == pytest.approx(0.1)
    assert distance(scenes.now(rig, "Hand.L"), THERE) < 1e-5
    assert distance(hand(rig, [6, 5]), HERE).max() < 1e-5


def test_a_saved_preview_is_current_and_plays_without_the_add_on(rig, tmp_path):
    scenes.reaching(rig).location = THERE
    scenes.reopened(tmp_path / "live.blend")
    bpy.data.objects["Lure"].location = HERE
    assert distance(hand(bpy.data.objects["Walker"]), HERE).max() < 1e-5
    ik_addon.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "live.blend"))
    assert distance(hand(bpy.data.objects["Walker"]), THERE).max() < 1e-5


def test_undo_brings_the_preview_back_with_the_stack(rig):
    own = hand(rig)
    bpy.ops.ed.undo_push(message="start")
    scenes.reaching(rig)
    bpy.ops.ed.undo_push(message="added")
    bpy.data.objects["Lure"].location = THERE
    hand(rig)
    bpy.ops.ed.undo_push(message="moved")
    for step, expected in ((bpy.ops.ed.undo, HERE), (bpy.ops.ed.undo, own), (bpy.ops.ed.redo, HERE)):
        step()
        assert distance(hand(bpy.data.objects["Walker"]), expected).max() < 1e-5


def test_a_render_with_motion_blur_shows_what_the_bake_does(rig, tmp_path):
    scene, lure = bpy.context.scene, scenes.reaching(rig)
    scene.camera = scenes.link("Camera", bpy.data.cameras.new("Camera"), (3, 0, 1.2))
    scene.camera.rotation_euler = (np.pi / 2, 0, np.pi / 2)
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 4, False
    scene.render.resolution_x = scene.render.resolution_y = 64
    scene.render.use_motion_blur = scene.render.film_transparent = True
    scene.frame_start, scene.frame_end = 4, 5

    def render(name):
        scene.render.filepath = str(tmp_path / name)
        bpy.ops.render.render(animation=True)
        return np.array(bpy.data.images.load(str(tmp_path / f"{name}0005.png")).pixels)[3::4]

    before = render("before")
    scenes.key(lure, "location", {1: HERE, 9: (0.3, 0.4, 1.6)})
    live = render("live")
    ops.bake()
    assert np.abs(render("baked") - live).sum() < 1 < np.abs(before - live).sum()


def test_a_duplicated_rig_gets_a_preview_of_its_own(rig):
    scenes.reaching(rig)
    hand(rig)
    twin = rig.copy()
    bpy.context.collection.objects.link(twin)
    twin.ik_stack.entries[0].two_bone.target.object = scenes.link("Other", location=THERE)
    assert distance(hand(twin), THERE).max() < 1e-5
    assert distance(hand(rig), HERE).max() < 1e-5


def test_a_rig_follows_another_and_a_cycle_is_named(rig):
    other = scenes.walking(1.0, speed=0.0)
    scenes.reaching(other)
    follow = other.ik_stack.entries[0].two_bone.target
    follow.object, follow.bone = rig, "Hand.L"
    scenes.reaching(rig).location = THERE
    assert distance(hand(other), THERE).max() < 1e-5
    back = rig.ik_stack.entries[0].two_bone.target
    back.object, back.bone = other, "Head"
    hand(rig, [1])
    assert "target each other" in state.of(rig).error


def test_nla_strips_and_blenders_own_constraints_are_the_input(rig):
    animation = rig.animation_data
    animation.nla_tracks.new().strips.new("Walk", 1, animation.action).scale = 0.7
    animation.action = None
    lean = rig.pose.bones["Spine"].constraints.new("DAMPED_TRACK")
    lean.target = scenes.link("Above", location=(0.3, -1, 5))
    scenes.reaching(rig)
    assert distance(hand(rig), HERE).max() < 1e-4
    assert_equals_bake(rig, range(1, 31))


@pytest.mark.parametrize(
    ("kind", "bone", "message"), [("LIMIT_ROTATION", "Arm.L", "on top of"), ("IK", "Hand.L", "own IK")]
)
def test_a_bone_that_blender_moves_again_gets_a_warning(rig, kind, bone, message):
    rig.pose.bones[bone].constraints.new(kind).influence = 0.5
    scenes.reaching(rig)
    assert errors(rig) == [""]
    assert message in state.of(rig).entries[0].warnings[0]
    assert_equals_bake(rig, [3, 9])


def test_a_stack_on_a_library_override_is_saved_and_live(rig, tmp_path):
    scenes.collection("Character", rig, bpy.data.objects["Body"])
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "library.blend"))
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, taken):
        taken.collections = ["Character"]
    made = taken.collections[0].override_hierarchy_create(
        bpy.context.scene, bpy.context.view_layer, do_fully_editable=True
    )
    scenes.reaching(made.objects["Walker"])
    scenes.reopened(tmp_path / "shot.blend")
    rig = bpy.context.scene.objects["Walker"]
    assert distance(hand(rig, [5, 20]), HERE).max() < 1e-5
    bpy.data.objects["Lure"].location = THERE
    assert distance(hand(rig, [5, 20]), THERE).max() < 1e-5
    assert_equals_bake(rig, [5, 20])


@pytest.mark.parametrize("name", ['say "hi"', "back\\slash", "左手"])
def test_a_renamed_bone_is_followed(rig, name):
    scenes.reaching(rig)
    rig.data.bones["Hand.L"].name, rig.data.bones["Arm.L"].name = name, f"{name}2"
    bpy.data.objects["Lure"].location = THERE
    assert distance(scenes.posed(rig)[name][:, :3, 3], THERE).max() < 1e-5
    assert_equals_bake(rig, [3, 9])


def test_an_entry_that_is_not_set_up_is_explained_and_the_others_work(rig):
    ops.add(type="fabrik")
    scenes.reaching(rig)
    assert errors(rig) == ['"root" is not set. Give it: first bone that turns.', ""]
    assert distance(hand(rig), HERE).max() < 1e-5


def test_a_miss_is_told_and_drawn(rig):
    scenes.reaching(rig, location=(2.0, 0.0, 1.4))
    tip = hand(rig, [7])[0]
    own = state.of(rig)
    assert status_now(own, own.entries[0]) == (f"{distance(tip, (2, 0, 1.4)):.2f} m off: out of reach", False)
    assert np.allclose(overlay.lines(rig)["miss"], [[tip, (2, 0, 1.4)]], atol=1e-5)


def test_blenders_own_exporters_see_the_solve_and_no_helper(rig, tmp_path):
    scenes.reaching(rig)
    bpy.ops.export_scene.fbx(filepath=str(tmp_path / "out.fbx"))
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.ops.import_scene.fbx(filepath=str(tmp_path / "out.fbx"))
    assert [each.name for each in (*bpy.data.actions, *bpy.data.objects) if "IK Stack" in each.name] == []
    assert distance(hand(bpy.data.objects["Walker"], [5, 20]), HERE).max() < 0.005


def test_remove_stack_and_disabling_leave_nothing_behind(rig):
    def data():
        return [set(each) for each in (bpy.data.objects, bpy.data.armatures, bpy.data.actions, bpy.data.curves)]

    before, keys = data(), scenes.keys_of(rig.animation_data.action)
    ops.set_up_character()
    ops.pin(bone="Foot.L", frame_start=3, frame_end=9)
    ops.remove_stack()
    assert (data(), scenes.keys_of(rig.animation_data.action)) == (before, keys)
    assert not any(bone.constraints for bone in rig.pose.bones)
    assert len(compat.curves(rig)) == len(keys)
    ik_addon.unregister()
    lists = [each for each in map(bpy.app.handlers.__getattribute__, dir(bpy.app.handlers)) if isinstance(each, list)]
    assert [each for callbacks in lists for each in callbacks if each.__module__.startswith("ik_addon")] == []
