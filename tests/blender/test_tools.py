import bpy
import numpy as np
import pytest
from support import data, feet, scenes
from support.command import bake, opened
from support.kinematics import angle, distance

from ik_addon.blender import compat
from ik_addon.blender.live import state
from ik_addon.examples import walker
from ik_addon.interface import overlay

ops = bpy.ops.ik_stack


def path_of(rig, name, frames=None):
    return scenes.posed(rig, frames)[name][:, :3, 3]


@pytest.mark.parametrize("animated", [True, False], ids=["walking", "straight"])
@pytest.mark.parametrize(
    ("kind", "bones"),
    [
        ("two_bone", ["Hand.L"]),
        ("two_bone", ["Foot.R"]),
        ("fabrik", ["Arm.L", "Hand.L"]),
        ("ccd", ["Toe.L"]),
        ("spline", ["Hand.L"]),
    ],
)
def test_one_click_sets_an_entry_up_and_the_pose_does_not_move(kind, bones, animated):
    rig = scenes.walking(1.0)
    if not animated:
        rig.animation_data_clear()
    bpy.context.scene.frame_set(8)
    before = np.array(list(scenes.posed(rig, [8]).values()))
    scenes.activate(rig, *bones)
    ops.add(type=kind)
    assert np.abs(np.array(list(scenes.posed(rig, [8]).values())) - before).max() < 2e-4
    group, start = getattr(rig.ik_stack.entries[0], kind), scenes.now(rig, bones[-1])
    (group.curve if kind == "spline" else group.target.object).location.z += 0.1
    assert distance(scenes.now(rig, bones[-1]), start) > 0.03


def test_set_up_character_keeps_the_arms_as_animated_on_any_ground():
    rig = scenes.walking(2.0)
    before = scenes.posed(rig)
    ground = scenes.terrain(feet.hills)
    ops.set_up_character()
    assert [entry.type for entry in rig.ik_stack.entries] == ["foot_plant", "two_bone", "two_bone"]
    ground.location.z = 0.2
    after = scenes.posed(rig)
    feet.assert_planted(feet.soles(after), lambda x, y: feet.hills(x, y) + 0.2)
    for name in ("Forearm.L", "Hand.R"):
        assert np.allclose(*(np.linalg.inv(each["Spine"]) @ each[name] for each in (before, after)), atol=1e-4)


def test_snapping_switches_between_fk_and_ik_with_no_jump():
    rig = scenes.walking(1.0)
    own = scenes.joints(rig, [20])
    bpy.context.scene.frame_set(1)
    scenes.activate(rig, "Hand.L")
    ops.add(type="two_bone")
    assert distance(scenes.joints(rig, [20]), own).max() > 0.1
    ops.snap_target(index=0)
    assert distance(scenes.joints(rig, [20]), own).max() < 1e-4
    rig.ik_stack.entries[0].two_bone.target.object.location.z += 0.2
    solved = scenes.joints(rig, [20])
    ops.snap_pose(index=0)
    rig.ik_stack.entries[0].influence = 0.0
    assert distance(scenes.joints(rig, [20]), solved).max() < 1e-4


@pytest.mark.parametrize(("error", "most_keys"), [(0.0, 61), (0.005, 30)])
def test_bake_to_targets_repeats_the_clip(error, most_keys):
    rig = scenes.walking(2.0)
    own = scenes.joints(rig)
    scenes.activate(rig, "Foot.L")
    ops.add(type="two_bone")
    ops.bake_targets(index=0, max_error=error)
    assert distance(scenes.joints(rig), own).max() < 1e-4 + 4 * error
    target = rig.ik_stack.entries[0].two_bone.target.object
    assert len(compat.curves(target)[0].keyframe_points) <= most_keys


def test_a_pin_holds_in_the_world_and_eases_in_and_out():
    rig = scenes.walking(2.0, speed=0.3)
    own = path_of(rig, "Hand.L")
    ops.pin(bone="Hand.L", frame_start=20, frame_end=30, ease=8)
    held = path_of(rig, "Hand.L")
    assert distance(held[19:30], own[19]).max() < 1e-4
    assert distance(held, own)[np.r_[:12, 38:61]].max() < 1e-5
    assert distance(np.diff(held, 2, axis=0)).max() < 0.05


def test_a_pin_rides_an_object():
    rig, cart = scenes.walking(1.0, speed=0.0), scenes.link("Cart")
    scenes.key(cart, "location", {1: (0, 0, 0), 31: (0, 0, 0.3)})
    ops.pin(bone="Hand.L", frame_start=10, frame_end=20, on="Cart")
    assert np.allclose(np.diff(path_of(rig, "Hand.L", range(10, 21)), axis=0), [0, 0, 0.01], atol=1e-5)


def test_a_pin_slides_along_a_railing():
    rig = scenes.walking(2.0)
    scenes.curve("Rail", [(0.4, 1, 1.1), (0.4, -2, 1.1), (0.4, -4, 1.1)])
    ops.pin(bone="Hand.L", frame_start=10, frame_end=50, on="Rail")
    held = path_of(rig, "Hand.L", range(10, 51))
    assert np.allclose(held[:, ::2], [0.4, 1.1], atol=1e-4)
    assert held[0, 1] - held[-1, 1] > 1


def test_contacts_become_keys_that_can_be_edited():
    rig = scenes.walking(3.0)
    scenes.terrain(feet.hills)
    ops.plant_feet()
    detected = scenes.joints(rig)
    ops.key_contacts(index=0)
    assert distance(scenes.joints(rig), detected).max() < 0.002
    leg = rig.ik_stack.entries[0].foot_plant.legs[0]
    assert scenes.each_frame(lambda: leg.contact)[feet.standing("L", 91)].all()
    scenes.key(leg, "contact", dict.fromkeys(range(30, 60), 0.0))
    assert feet.slide({"L": scenes.soles(rig)["L"]}) > 0.03


def test_a_footprint_is_drawn_and_can_be_moved_and_turned():
    rig = scenes.walking(3.0)
    scenes.box("Floor")
    ops.plant_feet()
    before = scenes.soles(rig)["L"]
    bpy.context.scene.frame_set(42)
    drawn = overlay.lines(rig)["planted"].reshape(-1, 3)
    assert np.allclose(np.ptp(drawn, axis=0), [0.09, 0.26, 0], atol=0.005)
    ops.move_footprint(index=0)
    assert distance(scenes.soles(rig)["L"], before).max() < 0.004
    bpy.context.object.location.x += 0.1
    bpy.context.object.rotation_euler.z += 0.3
    after = scenes.soles(rig)
    feet.assert_planted(after, feet.flat)
    assert after["L"][41].mean(0) - before[41].mean(0) == pytest.approx([0.1, 0, 0], abs=0.01)
    assert angle(*(each[41, 2] - each[41, 0] for each in (after["L"], before))) == pytest.approx(17.2, abs=1)
    assert distance(after["L"][8], before[8]).max() < 0.002


@pytest.mark.parametrize("travel", ["OBJECT", "ROOT"])
@pytest.mark.parametrize(("seconds", "speed"), [(walker.CYCLE, 0.0), (walker.CYCLE - 1 / 30, 0.0), (walker.CYCLE, 1.2)])
def test_walk_along_goes_ahead_at_the_speed_of_the_feet(travel, seconds, speed):
    rig = scenes.walking(seconds, speed=speed)
    scenes.terrain(feet.hills)
    bpy.context.scene.frame_end = 121
    ops.walk_along(travel=travel)
    assert np.diff(path_of(rig, "Hips", [1, 121])[:, 1]) == pytest.approx(-4, rel=0.04)
    feet.assert_planted(scenes.soles(rig), feet.hills)
    assert (abs(rig.location.y) > 3) == (travel == "OBJECT")


def test_walk_along_follows_a_curve_and_can_be_done_again():
    rig, turn = scenes.walking(walker.CYCLE, speed=0.0), np.linspace(0, np.pi, 60)
    scenes.box("Floor", 0.1, y=(-5, 5), x=(-5, 5))
    scenes.curve("Path", np.column_stack([2 * np.cos(turn), 2 * np.sin(turn), 0 * turn]))
    ops.walk_along()
    ops.walk_along(curve="Path")
    hips = path_of(rig, "Hips")
    assert np.abs(distance(hips[:, :2]) - 1.97).max() < 0.06  # they lean inward
    assert distance(hips[[0, -1], :2], [[2, 0], [-2, 0]]).max() < 0.1
    feet.assert_planted(scenes.soles(rig), scenes.level(0.1))


def test_walk_along_runs_headless_on_a_real_cycle(tmp_path):
    options = ["--action", "Walking_A", "--walk-along", "ahead", "--travel", "root", "--frames", "0:120"]
    assert bake(data("characters/knight.glb"), *options, "--out", tmp_path / "out.blend") == 0
    toes = path_of(opened(tmp_path / "out.blend"), "toes.l")
    assert toes[0, 1] - toes[-1, 1] > 1.5
    assert np.quantile(distance(np.diff(toes, axis=0)), 0.15) < 0.0016


def test_moved_and_duplicated_entries_keep_their_keys():
    rig = scenes.walking(0.5)
    for keys in ({1: 0.9, 11: 0.9}, {1: 0.0, 11: 1.0}):
        scenes.reaching(rig)
        scenes.key(rig.ik_stack.entries[-1], "influence", keys)
    rig.ik_stack.entries[1].name = "Second"
    ops.move(index=1, to=0)
    ops.duplicate(index=0)
    assert scenes.each_frame(lambda: [each.influence for each in rig.ik_stack.entries], [6]) == pytest.approx(
        np.array([[0.5, 0.5, 0.9]])
    )
    assert [each.two_bone.target.object.name for each in rig.ik_stack.entries] == ["Lure.001", "Lure.001", "Lure"]


def test_a_saved_recipe_gives_the_same_result_with_the_bones_limits(tmp_path):
    rig = scenes.walking(1.0, speed=0.0)
    ops.plant_feet()
    scenes.reaching(rig)
    scenes.key(rig.ik_stack.entries[1], "influence", {3: 0.0, 12: 1.0})
    rig.pose.bones["Arm.L"].lock_ik_z = True
    before = scenes.joints(rig)
    ops.save_recipe(filepath=str(tmp_path / "stack"))
    assert "influence = [[1.0, 0.0], [3.0, 0.0], [12.0, 1.0], [31.0, 1.0]]" in (tmp_path / "stack.toml").read_text()
    ops.remove_stack()
    rig.pose.bones["Arm.L"].lock_ik_z = False
    ops.load_recipe(filepath=str(tmp_path / "stack.toml"))
    assert distance(scenes.joints(rig), before).max() < 1e-5


@pytest.mark.parametrize("solver", ["fabrik", "ccd", "jacobian", "two_bone"])
def test_the_playground_arm_reaches_with_any_links_and_resets(solver):
    ops.add_example(example="playground")
    rig, target = bpy.context.object, bpy.data.objects["Target"]
    target.location = (-0.5, 0.8, 0.7)
    for links in (2, 5, 8):
        ops.playground(links=links, solver=solver, keep_target=True)
        assert len(rig.pose.bones) == links + 1
        assert distance(scenes.now(rig, "Tip"), (-0.5, 0.8, 0.7)) < 1e-4
    ops.playground(links=8, solver=solver)
    assert distance(scenes.now(rig, "Tip"), (1, 0, 1.1)) < 1e-4


def test_the_stair_example_is_live_at_once():
    ops.add_example(example="stairs")
    assert path_of(bpy.context.object, "Toe.L", [160])[0, 2] > 0.5
    assert state.of(bpy.context.object).entries[0].report.after["penetration"] < 0.002


def test_hand_targets_repeat_with_a_walk():
    rig = scenes.walking(walker.CYCLE, speed=0.0)
    ops.set_up_character()
    ops.walk_along()
    bpy.context.scene.frame_end = 100
    ops.walk_along()
    posed = scenes.posed(rig)
    hand = (np.linalg.inv(posed["Spine"]) @ posed["Hand.L"])[:, :3, 3]
    assert np.ptp(hand[66:], axis=0).max() > 0.2
    assert distance(hand[66:99], hand[:33]).max() < 1e-3
