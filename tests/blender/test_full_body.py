import bpy
import numpy as np
import pytest
from support import ROOT, data, scenes
from support.command import bake, opened
from support.kinematics import distance, moved

from ik_addon import api
from ik_addon.blender.scene import read

ops = bpy.ops.ik_stack


def gaps(rig):
    posed = scenes.posed(rig)
    loops = rig.ik_stack.entries[0].full_body.loops
    return [
        distance(moved(posed[each.bone], each.offset), moved(posed[each.other], each.other_offset)).max()
        for each in loops
    ]


def test_one_command_writes_the_reference_angles(tmp_path):
    options = ["--markers", data("shoulder/ABD01.trc"), "--recipe", ROOT / "docs" / "shoulder.toml"]
    assert bake("example:shoulder", *options, "--out", tmp_path / "angles.csv") == 0
    found, expected = (
        np.genfromtxt(each, delimiter=",", names=True)
        for each in (tmp_path / "angles.csv", data("shoulder/ABD01_reference_angles.csv"))
    )
    assert (found.dtype.names, len(found)) == (expected.dtype.names, 1091)
    assert np.allclose(found[::10].tolist(), expected.tolist(), atol=1e-3)
    assert found["mean_residual_mm"].mean() == pytest.approx(8.798322, rel=1e-5)


def test_the_baked_shoulder_stays_closed(tmp_path):
    assert bake("example:shoulder", "--markers", data("shoulder/SHRUG01.trc"), "--out", tmp_path / "out.blend") == 0
    rig = opened(tmp_path / "out.blend")
    assert gaps(rig)[0] < 1e-6
    assert np.ptp(scenes.posed(rig)["humerus"][:, 2, 3]) > 0.03


def test_markers_are_imported_tied_and_exported_from_the_panel(tmp_path):
    ops.add_example(example="shoulder")
    group = bpy.context.object.ik_stack.entries[0].full_body
    ops.import_markers(index=0, filepath=str(data("shoulder/SHRUG01.trc")))
    ops.remove_item(index=0, setting="markers", item=5)
    ops.tie_markers(index=0)
    assert (group.markers[-1].label, group.markers[-1].bone) == ("ij", "thorax")
    ops.export_angles(filepath=str(tmp_path / "angles.mot"))
    assert np.loadtxt(tmp_path / "angles.mot", skiprows=7).shape == (462, 16)


@pytest.mark.parametrize("example", ["four_bar", "excavator"])
def test_the_mechanisms_move_and_stay_closed(example):
    ops.add_example(example=example)
    rig = bpy.context.object
    assert max(gaps(rig)) < 1e-5
    assert np.ptp(scenes.joints(rig), axis=0).max() > 0.5
    if example == "excavator":
        assert (
            scenes.each_frame(
                lambda: (rig.pose.bones["Bucket"].tail - bpy.data.objects["Bucket Target"].location).length
            ).max()
            < 1e-4
        )


def test_one_click_gives_a_hand_that_drags_the_body():
    rig = scenes.walking(0.2, speed=0.0)
    before = scenes.joints(rig, [1])
    scenes.activate(rig, "Hand.L")
    ops.add(type="full_body")
    assert distance(scenes.joints(rig, [1]), before).max() < 1e-4
    foot = scenes.now(rig, "Foot.R")
    bpy.data.objects["Hand.L Target"].location = (0.3, -0.6, 0.4)
    assert distance(scenes.now(rig, "Hand.L"), (0.3, -0.6, 0.4)) < 1e-3
    assert distance(scenes.now(rig, "Foot.R"), foot) < 1e-5


@pytest.mark.parametrize("noise", ["stepped", "single precision", 1.00001, 1.05])
def test_pins_hold_and_goals_are_reached_whatever_the_rounding_or_scale(monkeypatch, noise):
    rig, lure = scenes.walking(0.5), scenes.link("Lure", location=(0.4, -0.3, 1.2))
    lure.parent = rig
    if noise == "stepped":
        rig.pose.bones["Head"].constraints.new("LIMIT_ROTATION")
    elif noise == "single precision":
        monkeypatch.setattr(read, "LARGE", 0)
    else:
        rig.pose.bones["Shin.L"].scale.y = noise
    before, pins = scenes.posed(rig), (api.Pin("Foot.L"), api.Pin("Foot.R"))
    api.bake(
        rig, api.Stack.of(api.FullBody(free_root=True, goals=(api.Goal("Hand.L", api.Target("Lure")),), pins=pins))
    )
    after, goals = scenes.posed(rig), scenes.each_frame(lambda: lure.matrix_world.translation)
    assert np.abs(after["Hand.L"][:, :3, 3] - goals).max() < 1e-3
    assert np.abs(after["Foot.L"] - before["Foot.L"])[:, :3, 3].max() < 1e-4
