"""Root motion from the command line."""

import numpy as np
import pytest
from support import scenes
from support.command import bake
from support.files import Take, exported
from support.gltf import File

from ik_addon.blender.scene.rig import editing_bones


@pytest.mark.parametrize("suffix", ["blend", "fbx"])
def test_a_part_of_a_clip_in_place_is_a_take_of_those_frames(tmp_path, suffix):
    scenes.walking(2.0, 1.0)
    out = tmp_path / f"out.{suffix}"
    assert bake(exported(tmp_path / "in.blend"), "--frames", "21:41", "--root-motion", "in-place", "--out", out) == 0
    take = Take(out)
    assert take.seconds == pytest.approx(20 / 30)
    assert np.ptp(take.joints(np.arange(-5, 26) / 30)["Hips"], axis=0).max() < 0.06


def test_a_take_is_moved_to_the_origin_without_an_engine_if_asked(tmp_path):
    rig = scenes.walking(1.0, 0.0)
    for curve in scenes.compat.curves(rig):
        if curve.data_path == 'pose.bones["Hips"].location' and curve.array_index == 0:
            curve.modifiers.new("GENERATOR").coefficients, curve.modifiers[0].use_additive = (2, 0), True
    assert abs(scenes.posed(rig, [1])["Hips"][0, 0, 3]) > 1.9
    assert bake(exported(tmp_path / "in.blend"), "--root-start", "origin", "--out", tmp_path / "out.blend") == 0
    assert np.abs(Take(tmp_path / "out.blend").joints(np.array([0, 0.5]))["Hips"][:, :2]).max() < 0.05


def test_of_several_topmost_bones_an_engine_gets_one_that_carries_the_travel(tmp_path):
    with editing_bones(scenes.walking(1.1, 1.0)) as bones:
        for name in ("Base", "Spare"):
            bones.new(name).tail = (0, 0.2, 0)
        bones["Hips"].parent = bones["Base"]
    call = ["--root-motion", "extract", "--engine", "unreal", "--out", tmp_path / "out.glb"]
    assert bake(exported(tmp_path / "in.glb"), *call) == 0
    out = File(tmp_path / "out.glb")
    top = out.nodes[out.tree["scenes"][0]["nodes"][0]]["name"]
    assert out.joints("Walk", [1.1])[top][0] == pytest.approx([0, -1.1, 0], abs=0.01)
