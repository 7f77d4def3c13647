"""What a library run says of each clip, and real clips that are easily harmed."""

import csv
import json

import bpy
import numpy as np
import pytest
from support import data, feet, scenes
from support.command import bake, check, opened
from support.files import Take, exported
from support.kinematics import distance

from ik_addon.blender import compat
from ik_addon.blender.live import state

ops = bpy.ops.ik_stack


def clip(report):
    return json.loads(report.read_text())["inputs"][0]["clips"][0]


def test_a_library_is_sorted_worst_first_and_a_pipeline_can_act_on_it(tmp_path):
    (library := tmp_path / "in").mkdir()
    for name, speed in (("clean", 1.0), ("sliding", 1.1), ("skating", 3.0)):
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        scenes.walking(3.0, speed)
        exported(library / f"{name}.blend")
    call = [library, "--out", tmp_path / "out", "--report", tmp_path / "r.csv"]
    assert bake(*call, "--strict") == 3
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines()))
    assert [row["verdict"] for row in rows] == ["needs a look", "improved", "untouched"]
    assert [bool(row["frames_to_look_at"]) for row in rows] == [True, False, False]
    for row, name in zip(rows, ("skating", "sliding", "clean"), strict=True):
        before, after = (scenes.joints(opened(tmp_path / folder / f"{name}.blend")) for folder in ("in", "out"))
        assert float(row["moved_mm"]) == pytest.approx(1000 * distance(before, after).max(), abs=0.1)
    assert bake(*call) == 0


def test_a_recipe_leaves_out_clips_by_pattern(tmp_path):
    rig = scenes.walking(1.0)
    swim = rig.animation_data.action.copy()
    swim.name, swim.use_fake_user = "Swim Fast", True
    (recipe := tmp_path / "r.toml").write_text('leave_out_clips = ["swim*"]\n[[constraint]]\ntype = "foot_plant"')
    call = ["--all-actions", "--recipe", recipe, "--out", tmp_path / "out.glb", "--report", tmp_path / "r.json"]
    assert bake(exported(tmp_path / "in.blend"), *call) == 0
    assert len(json.loads((tmp_path / "r.json").read_text())["inputs"][0]["clips"]) == 1
    given, kept = (Take(tmp_path / each, "Swim Fast").joints(np.array([0.5])) for each in ("in.blend", "out.glb"))
    assert distance(given["Toe.L"] - given["Hips"], kept["Toe.L"] - kept["Hips"]) < 1e-4


def test_the_smooth_flag_calms_a_shaky_capture_before_it_is_planted(tmp_path):
    rig, random = scenes.walking(2.0), np.random.default_rng(0)
    for key in (key for curve in compat.curves(rig) if "rotation" in curve.data_path for key in curve.keyframe_points):
        key.co.y += random.normal(0, 0.006)
    before = scenes.posed(rig)["Head"][:, :3, 3]
    assert bake(exported(tmp_path / "in.blend"), "--smooth", "--out", tmp_path / "out.blend") == 0
    rig = opened(tmp_path / "out.blend")
    after = scenes.posed(rig)["Head"][:, :3, 3]
    assert distance(np.diff(after, 2, axis=0)).mean() < 0.3 * distance(np.diff(before, 2, axis=0)).mean()
    assert feet.slide(scenes.soles(rig)) < 0.012


def test_the_hillside_example_is_live_and_the_contacts_of_its_parts_become_keys_and_curves(tmp_path):
    ops.add_example(example="hillside")
    rig = bpy.context.object
    assert scenes.posed(rig, [80])["Head"][0, 2, 3] > 0.4
    assert state.of(rig).entries[0].report.after["penetration"] < 0.01
    ops.key_contacts(index=0)
    spine = next(each for each in rig.ik_stack.entries[0].foot_plant.touches if each.bone == "Spine")
    assert scenes.each_frame(lambda: spine.contact, [20, 80, 150]).tolist() == [0, 1, 0]
    ops.export(filepath=str(tmp_path / "out.glb"), contacts=True)
    found = scenes.posed(opened(tmp_path / "out.glb"), [20, 80, 150])
    assert distance(found["contact_Spine"][:, :3, 3], found["Hips"][:, :3, 3]) == pytest.approx([0, 1, 0], abs=1e-3)


def test_a_capture_that_may_stand_or_swim_is_told_of_up(tmp_path, capfd):
    head, motion = data("mocap/run.bvh").read_text().split("Frame Time:")
    rate, *rows = motion.strip().splitlines()
    values = np.array([row.split() for row in rows[1:40]], float)
    values[:, :6] = [0, 0, 0, 0, 0, 90]  # with no root, this may as well be a swimmer
    lines = [" ".join(map(str, row)) for row in values]
    head = head[: head.index("Frames:")]
    (path := tmp_path / "turned.bvh").write_text("\n".join([f"{head}Frames: 39", f"Frame Time: {rate}", *lines]))
    assert bake(path, "--out", tmp_path / "lying.blend") == 0
    assert "give --up=z" in capfd.readouterr().out
    assert bake(path, "--up", "z", "--out", tmp_path / "out.blend") == 0
    posed = scenes.posed(opened(tmp_path / "out.blend"), [1])
    assert posed["Head"][0, 2, 3] - posed["LeftFoot"][0, 2, 3] > 15


@pytest.mark.parametrize(("name", "has_set"), [("jump_down_hang", False), ("walk_boxes", False), ("walk_boxes", True)])
def test_captured_heights_stay(tmp_path, name, has_set):
    source, ground = data(f"mocap/{name}.bvh"), ["--ground", data("terrain/walk_boxes_set.obj")] * has_set
    assert bake(source, "--scale", 0.01, *ground, "--out", tmp_path / "out.blend", "--report", tmp_path / "r.json") == 0
    given = Take(source)
    times = np.linspace(0, given.seconds, 40)
    before, after = 0.01 * given.joints(times)["Hips"], Take(tmp_path / "out.blend").joints(times)["Hips"]
    assert np.ptp(before[:, 2]) > 0.3
    assert distance(before, after).max() < 0.08
    assert not any(each["input_kept"] for each in clip(tmp_path / "r.json")["constraints"][0]["look_at"])


@pytest.mark.parametrize(
    ("name", "options"), [("characters/knight.glb", ["--action", "Walking_A"]), ("mocap/run.bvh", ["--scale", 0.0564])]
)
def test_the_bake_the_preview_and_check_agree(tmp_path, name, options):
    out = tmp_path / "out.blend"
    assert bake(data(name), *options, "--out", out, "--report", tmp_path / "bake.json") == 0
    check(out, "--report", tmp_path / "check.json")
    said = clip(tmp_path / "bake.json")["constraints"][0]["after_mm"]
    assert clip(tmp_path / "check.json")["figures_mm"] == pytest.approx(said, abs=2, rel=0.1)
    scenes.activate(rig := opened(out))
    baked = scenes.joints(rig)
    ops.restore_source()
    assert distance(scenes.joints(rig), baked).max() < 0.002
