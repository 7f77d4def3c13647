"""Exports, imported and played by Godot 4."""

import json
import shutil
import subprocess
from dataclasses import replace

import bpy
import numpy as np
import pytest
from support import ROOT, scenes
from support.command import bake
from support.files import exported
from support.godot import GODOT, needs_godot
from support.kinematics import angle, distance, placing

from ik_addon.blender.files.importing import empty_scene
from ik_addon.examples import stairs, walker

# Godot's importer would otherwise thin the keys, which moves joints by centimetres.
IMPORT = """[remap]
importer="scene"
[params]
fbx/importer=0
_subresources={"nodes": {"PATH:AnimationPlayer": {"optimizer/enabled": false}}}
"""
CURVES = ("from_blend.glb", "from_gltf.glb", "curve.fbx")
LOOPS = ("loop_from_blend.glb", "loop_from_gltf.glb", "loop.fbx")

pytestmark = needs_godot


def capture(path, degrees):
    """A walk of 3.3 m that starts across the room, and turns by this much."""
    empty_scene()
    walk, bpy.context.scene.render.fps = walker.walk(3.3, speed=0.0), 30
    headings = 140 + np.linspace(0, degrees, len(walk))
    turns = np.array([placing((0, 0, 1), each) for each in headings])
    turns[:, :3, 3] = np.cumsum(turns[:, :3, 1] / -30, axis=0) + np.array([2, -1, 0])
    pose = replace(walk, to_world=np.tile(np.eye(4), (len(walk), 1, 1)))
    pose.carry(0, turns)
    stairs.character(pose)
    return exported(path)


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """By file, what Godot shows; and under "bake", the curved walk's joints as Blender plays them."""
    inputs, project = tmp_path_factory.mktemp("inputs"), tmp_path_factory.mktemp("godot")
    empty_scene()
    scenes.walking(0.2, 0.0)
    heroes = [exported(inputs / name) for name in ("hero.blend", "hero.glb", "hero.fbx")]
    curve = ["--source", capture(inputs / "capture.glb", 90), "--root-motion", "extract", "--root-turning"]
    assert bake(heroes[0], *curve, "--root-start", "origin", "--out", inputs / "bake.blend") == 0
    for hero, name in zip(heroes, CURVES, strict=True):
        assert bake(hero, *curve, "--engine", "godot", "--out", project / name) == 0
    cycle = ["--source", capture(inputs / "capture.glb", 0), "--loop", "--root-motion", "extract"]
    for hero, name in zip(heroes, LOOPS, strict=True):
        assert bake(hero, *cycle, "--engine", "godot", "--out", project / name) == 0

    names = [*CURVES, *LOOPS]
    for name in names:
        (project / f"{name}.import").write_text(IMPORT)
    (project / "project.godot").write_text("config_version=5\n")
    shutil.copy(ROOT / "tests" / "support" / "play.gd", project)
    for arguments in (["--import"], ["--script", "play.gd", "--", *names]):
        command = [GODOT, "--headless", "--path", project, *arguments]
        run = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
        assert not run.returncode, run.stdout + run.stderr
    bpy.ops.wm.open_mainfile(filepath=str(inputs / "bake.blend"))
    baked = scenes.posed(bpy.data.objects["Walker"])
    return json.loads((project / "played.json").read_text()) | {"bake": baked}


def apart(shown, baked, frames=slice(None)):
    """The furthest that a joint of the body is from its place in the bake."""
    joints = {name.replace("_", "."): places for name, places in shown["joints"].items() if name != "root"}
    assert joints.keys() == baked.keys() - {"root"}
    return max(distance(places, baked[name][:, :3, 3])[frames].max() for name, places in joints.items())


@pytest.mark.parametrize("name", CURVES)
def test_the_joints_are_those_of_the_bake_from_the_first_frame_on(played, name):
    shown = played[name]["plain"]
    assert (shown["length"], shown["loops"], shown["path"]) == (pytest.approx(3.3, abs=1e-3), False, "Skeleton3D")
    assert apart(shown, played["bake"]) < 3e-4


@pytest.mark.parametrize("name", CURVES)
def test_root_motion_carries_and_turns_the_character_as_the_capture_did(played, name):
    shown = played[name]["carried"]
    places, ups, fronts = np.swapaxes(shown["model"], 0, 1)
    radius = 3.3 / (np.pi / 2)
    assert distance(places[-1], (radius, -radius, 0)) < 0.15
    assert angle(fronts[-1], (1, 0, 0)) < 3
    assert angle(ups, (0, 0, 1)).max() < 0.01
    assert apart(shown, played["bake"], slice(-1)) < 2e-3  # Godot gives no root motion for the step that ends a take


@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_loops_with_no_seam_and_its_feet_stand(played, name):
    shown = played[name]["carried"]
    joints, count = np.array(list(shown["joints"].values())), round(shown["length"] * 30)
    assert (shown["take"], shown["loops"]) == ("capture", True)
    assert distance(joints[:, count:] - joints[:, :-count], (0, -shown["length"], 0)).max() < 0.02
    kinks = distance(np.diff(joints, 2, axis=1)).max(0)
    assert kinks[[count - 1, 2 * count - 1]].max() <= 1.05 * kinks[: count - 2].max()
    steps = distance(np.diff([shown["joints"][toe] for toe in ("Toe.L", "Toe.R")], axis=1)).min(0)
    assert np.median(steps) < 1e-3
