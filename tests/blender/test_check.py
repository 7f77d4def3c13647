import csv
import json
from pathlib import Path

import bpy
import pytest
from support import data, feet, scenes
from support.command import bake, bake_apart, check, opened


def saved(path):
    bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True)
    return path


def clips(path):
    return [clip for each in json.loads(path.read_text())["inputs"] for clip in each["clips"]]


@pytest.mark.parametrize(
    ("speed", "floor", "past"),
    [(1.0, 0.0, []), (1.1, 0.0, ["slide", "worst_slide"]), (1.0, -0.03, ["float"]), (1.0, 0.02, ["penetration"])],
)
def test_each_fault_is_measured_and_named(tmp_path, capfd, speed, floor, past):
    slide = feet.slide(scenes.soles(scenes.walking(2.2, speed)))
    scenes.box("Floor", floor)
    before = saved(tmp_path / "in.blend").read_bytes()
    assert check(tmp_path / "in.blend", "--report", tmp_path / "r.json") == bool(past)
    verdict, *looks = capfd.readouterr().out.splitlines()[-1 - bool(past) :]
    assert verdict.startswith("FAIL" if past else "pass")
    words = {"slide": "sliding", "float": "floating", "penetration": "in the ground"}
    assert [line.split(" (")[0] for line in looks] == [f"  look: {words[name]}" for name in past[:1]]
    (clip,) = clips(tmp_path / "r.json")
    assert clip["past_limits"] == past
    assert clip["figures_mm"]["slide"] == pytest.approx(1000 * slide, rel=0.35, abs=3)
    assert clip["figures_mm"]["float"] == pytest.approx(max(-1000 * floor, 0), abs=10 if "slide" in past else 2)
    assert clip["figures_mm"]["penetration"] == pytest.approx(max(1000 * floor, 0), abs=1)
    assert min(clip["feet"][0]["sole_mm"]) == pytest.approx(0, abs=1)  # as keyed, and not as planted
    assert (tmp_path / "in.blend").read_bytes() == before
    assert sorted(each.name for each in tmp_path.iterdir()) == ["in.blend", "r.json"]
    assert check(tmp_path / "in.blend", *(f"--max-{name.replace('_', '-')}=200" for name in past)) == 0


@pytest.mark.parametrize("suffix", ["blend", "fbx", "glb", "bvh"])
def test_a_bake_passes_on_its_own_ground_and_on_no_other(tmp_path, suffix):
    scenes.terrain(feet.hills)
    bpy.ops.wm.obj_export(filepath=str(tmp_path / "hills.obj"))
    bpy.data.objects["Ground"].location.z = 0.03
    bpy.ops.wm.obj_export(filepath=str(tmp_path / "higher.obj"))
    bpy.data.objects.remove(bpy.data.objects["Ground"])
    skins = scenes.walking(2.0).children
    bpy.data.batch_remove(skins if suffix == "bvh" else [])  # BVH has no mesh to show the same sole
    out, ground = tmp_path / f"out.{suffix}", ["--ground", tmp_path / "hills.obj"]
    assert check(saved(tmp_path / "in.blend"), *ground) == 1
    assert bake(tmp_path / "in.blend", *ground, "--out", out) == 0
    assert check(out, *ground) == 0
    assert check(out, "--ground", tmp_path / "higher.obj") == 1


def test_a_blend_is_measured_as_it_plays_with_edits_and_not_by_its_source(tmp_path):
    scenes.walking(2.0)
    assert bake(saved(tmp_path / "in.blend"), "--out", tmp_path / "out.blend") == 0
    assert check(tmp_path / "out.blend", "--all-actions", "--report", tmp_path / "r.json") == 0
    assert [clip["action"] for clip in clips(tmp_path / "r.json")] == ["Walk IK"]
    assert check(tmp_path / "out.blend", "--action", "Walk") == 1
    scenes.key(opened(tmp_path / "out.blend"), "delta_location", {1: (0, 0, 0), 61: (0.2, 0, 0)})
    assert check(saved(tmp_path / "edited.blend")) == 1


def test_a_folder_is_checked_by_workers_and_the_report_ranks_it(tmp_path):
    (tmp_path / "in").mkdir()
    for name, speed in (("clean", 1.0), ("fast", 1.1), ("faster", 1.2)):
        bpy.data.batch_remove([*bpy.data.objects, *bpy.data.actions])
        scenes.walking(1.5, speed)
        saved(tmp_path / "in" / f"{name}.blend")
    (tmp_path / "in" / "empty.fbx").touch()
    run = bake_apart("check", tmp_path / "in", "--jobs", 2, "--report", tmp_path / "r.csv")
    assert run.returncode == 1
    assert "1 of 4 inputs passed" in run.stdout
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert [(Path(row["input"]).name, row["past_limits"]) for row in rows] == [
        ("empty.fbx", ""),
        ("faster.blend", "slide worst_slide"),
        ("fast.blend", "slide worst_slide"),
        ("clean.blend", ""),
    ]
    assert len(list((tmp_path / "in").iterdir())) == 4


@pytest.mark.parametrize("options", [["--out", "x.blend"], ["--max-slide", "-1"], ["--report", "r.txt"]])
def test_a_wrong_call_has_status_2(options):
    assert check("example:stairs", *options) == 2


def test_a_capture_without_a_mesh_fails_and_its_bake_passes(tmp_path, capfd):
    capture = data("mocap/run.bvh")
    assert check(capture) == 1
    assert "give --scale" in capfd.readouterr().out
    assert check(capture, "--scale", 0.0564) == 1
    assert bake(capture, "--scale", 0.0564, "--out", tmp_path / "out.bvh") == 0
    assert check(tmp_path / "out.bvh") == 0


def test_a_jog_in_place_whose_stances_last_four_frames_fails_and_its_bake_passes(tmp_path):
    jog = [data("characters/quaternius/AnimationLibrary_Godot_Standard.gltf"), "--action=Jog_Fwd_Loop"]
    assert check(*jog) == 1
    assert bake(*jog, "--out", tmp_path / "out.blend") == 0
    assert check(tmp_path / "out.blend") == 0
