import json

import bpy
import numpy as np
import pytest
from support import feet, scenes
from support.command import bake, bake_apart, opened
from support.kinematics import distance

FORMATS = ["blend", "bvh", "fbx", "glb", "gltf"]


def saved(path):
    bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True)
    return path


@pytest.fixture
def clip(tmp_path):
    scenes.walking(2.0)
    scenes.terrain(feet.hills)
    return saved(tmp_path / "a walk.blend")


def test_the_script_plants_prints_figures_and_leaves_the_input(clip, tmp_path):
    before = clip.read_bytes()
    run = bake_apart(clip, "--ground", "Ground", "--out", tmp_path / "out.blend", "--report", tmp_path / "r.json")
    assert run.returncode == 0, run.stderr
    assert all(word in run.stdout for word in ("slide", "float", "penetration", "before", "after"))
    assert clip.read_bytes() == before
    feet.assert_planted(scenes.soles(opened(tmp_path / "out.blend")), feet.hills)
    figures = json.loads((tmp_path / "r.json").read_text())["inputs"][0]["clips"][0]["constraints"][0]
    assert min(figures["before_mm"].values()) > 40 > 4 > max(figures["after_mm"].values())


@pytest.mark.parametrize("suffix", FORMATS[1:])
def test_an_export_holds_the_bake_also_between_frames(clip, tmp_path, suffix):
    frames = np.arange(1.0, 61.0, 0.5)
    assert bake(clip, "--out", tmp_path / "out.blend") == bake(clip, "--out", tmp_path / f"out.{suffix}") == 0
    baked = scenes.joints(opened(tmp_path / "out.blend"), frames)
    first = 1 if suffix == "bvh" else 0  # a take starts at time zero
    apart = distance(scenes.joints(opened(tmp_path / f"out.{suffix}"), frames - 1 + first), baked)
    assert apart[::2].max() < 2e-4
    assert apart.max() < 2e-3


@pytest.mark.parametrize("suffix", FORMATS[1:])
def test_each_format_is_planted_on_a_ground_file(tmp_path, suffix):
    scenes.walking(2.0)
    assert bake(saved(tmp_path / "walk.blend"), "--out", tmp_path / f"flat.{suffix}") == 0
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scenes.terrain(feet.slope)
    bpy.ops.wm.obj_export(filepath=str(tmp_path / "hill.obj"))

    assert bake(tmp_path / f"flat.{suffix}", "--ground", tmp_path / "hill.obj", "--out", tmp_path / "out.blend") == 0
    _, y, z = scenes.posed(opened(tmp_path / "out.blend"))["Toe.L"][feet.standing("L", 61, early=0.15), :3, 3].T
    assert z - feet.slope(0, y) == pytest.approx(0.022, abs=0.006)


def test_several_inputs_go_to_a_folder_and_a_bad_one_fails_alone(clip, tmp_path):
    (tmp_path / "bad.fbx").write_text("nonsense")
    run = bake_apart(clip, tmp_path / "bad.fbx", "--out", tmp_path / "out", "--format", "glb", "--jobs", 2)
    assert run.returncode == 1
    assert "bad.fbx" in run.stderr
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["a walk.glb"]


@pytest.mark.parametrize("suffix", ["blend", "glb", "fbx"])
def test_all_actions_are_baked_and_keep_their_names(tmp_path, suffix):
    other = scenes.walking(1.0).animation_data.action.copy()
    other.name, other.use_fake_user = "Stroll", True
    scenes.box("Floor", 0.2)
    assert bake(saved(tmp_path / "in.blend"), "--all-actions", "--out", tmp_path / f"out.{suffix}") == 0
    rig = opened(tmp_path / f"out.{suffix}")
    bakes = [action for action in bpy.data.actions if suffix != "blend" or action.name.endswith(" IK")]
    assert sorted("Stroll" in action.name for action in bakes) == [False, True]
    for action in bakes:
        scenes.compat.play(rig, action)
        assert scenes.posed(rig, [9])["Toe.L"][0, 2, 3] == pytest.approx(0.222, abs=0.003)


def test_scale_and_frames(clip, tmp_path):
    assert bake(clip, "--scale", 2, "--frames", "1:40", "--out", tmp_path / "out.blend") == 0
    halved = {name: np.diag([0.5, 0.5, 0.5, 1]) @ m for name, m in scenes.posed(opened(tmp_path / "out.blend")).items()}
    assert len(halved["Hips"]) == 40
    feet.assert_planted(feet.soles(halved), feet.hills)


def two_rigs():
    scenes.walking(0.2)
    scenes.walking(0.2)


def far_ground():
    scenes.walking(1.0)
    scenes.box("Far", x=(50, 60))


@pytest.mark.parametrize(
    ("build", "options", "recipe", "message"),
    [
        (None, [], "", "there is no file"),
        (lambda: scenes.box("Floor"), [], "", "has no armature"),
        (two_rigs, [], "", 'several armatures: "Walker", "Walker.001". Pick one with --armature'),
        (two_rigs, ["--armature", "walker"], "", 'Did you mean "Walker"'),
        (lambda: bpy.data.actions.remove(scenes.walking(0.2).animation_data.action), [], "", "has no animation"),
        (far_ground, ["--action", "Wlak"], "", 'Did you mean "Walk"'),
        (far_ground, ["--ground", "Far"], "", "nowhere under the feet"),
        (far_ground, ["--ground", "hill.obj"], "", "there is no file hill.obj"),
        (far_ground, [], '[[constraint]]\ntype = "foot_plant"\npelvis = "Hip"', 'no bone "Hip" in "Walker"'),
        (far_ground, [], "[[constraint]\n", "not valid TOML"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(tmp_path, capfd, build, options, recipe, message):
    if build:
        build()
        saved(tmp_path / "in.blend")
    if recipe:
        (tmp_path / "r.toml").write_text(recipe)
        options = ["--recipe", tmp_path / "r.toml"]
    before = set(tmp_path.iterdir())
    capfd.readouterr()
    assert bake(tmp_path / "in.blend", *options, "--out", tmp_path / "out.blend") == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("options", [["--out", "x.png"], ["--out", "x.glb", "--frames", "9:1"], [], None])
def test_a_wrong_call_has_status_2(clip, options):
    assert bake(clip, *(["--out", clip] if options is None else options)) == 2


def test_scripts_in_an_input_are_not_run(tmp_path):
    scenes.walking(0.5)
    text = bpy.data.texts.new("startup.py")
    text.write(f"open({str(tmp_path / 'ran')!r}, 'w')")
    text.use_module = True
    assert bake(saved(tmp_path / "in.blend"), "--out", tmp_path / "out.blend") == 0
    assert not (tmp_path / "ran").exists()
