"""Loops, mirrored and retimed clips as Blender plays them: from the panel and the command line."""

from functools import partial

import bpy
import numpy as np
import pytest
from support import files, scenes
from support.command import bake, opened
from support.kinematics import distance

from ik_addon import api
from ik_addon.blender import compat
from ik_addon.blender.scene import curves
from ik_addon.examples import stairs, walker

ops = bpy.ops.ik_stack


def capture():
    """A walk whose travel is on the object, with a keyed property, and an arm that keeps it from being a loop."""
    rig = scenes.walking(2.6, speed=1.0)
    scenes.key(rig.pose.bones["Head"], "rotation_quaternion", {1: (1, 0, 0, 0), 79: (1, 0.2, 0, 0)})
    rig["effort"] = 0.0
    scenes.key(rig, '["effort"]', {1: 0.0, 79: 1.0})
    return rig


def seam(points):
    return distance(points[-1] - points[0] - (points[-1] - points[0]).mean(0)).max()


def test_the_panel_plays_the_loop_over_and_over_and_bakes_it_once():
    rig = capture()
    source, keys = rig.animation_data.action, scenes.keys_of(rig.animation_data.action)
    ops.plant_feet()
    ops.add(type="loop")
    assert [entry.type for entry in rig.ik_stack.entries] == ["loop", "foot_plant"]
    api.refresh(rig)
    live = scenes.joints(rig, range(1, 68))
    assert seam(live[::33]) < 0.002
    ops.bake()
    assert rig.animation_data.action.frame_range[:] == (1, 34)
    baked = scenes.joints(rig, range(1, 35))
    assert seam(baked) < 1e-4
    assert distance(baked, live[:34]).max() < 0.005
    assert (baked[-1] - baked[0])[0] == pytest.approx([0, -walker.STRIDE, 0], abs=0.01)
    assert np.ptp(scenes.each_frame(lambda: rig["effort"], range(1, 35))) < 0.01
    ops.restore_source()
    assert (rig.animation_data.action, scenes.keys_of(source)) == (source, keys)
    with pytest.raises(api.IKError, match="a layer lies over the clip's own frames"):
        api.bake(rig, layer=True)


def test_retiming_takes_the_objects_travel_and_every_other_curve_along():
    rig = capture()
    before = scenes.joints(rig, range(1, 80))
    api.bake(rig, api.Stack.of(api.Retime(length=5.2)))
    assert rig.animation_data.action.frame_range[:] == (1, 157)
    assert distance(scenes.joints(rig, range(1, 158, 2)), before).max() < 1e-4
    assert scenes.each_frame(lambda: rig["effort"], [79]) == pytest.approx([0.5])


def test_a_rate_alone_leaves_the_planting_to_be_judged_by_the_keys():
    rig = scenes.walking(1.2)
    planting, _ = api.bake(rig, api.Stack.of(api.FootPlant(), api.Retime(fps=24)), step=4).reports
    assert "moved by key reduction" in planting.outcome.summary()


def test_the_flags_make_one_stack_that_the_file_keeps(tmp_path, capfd):
    capture()
    files.exported(tmp_path / "in.blend")
    assert bake(tmp_path / "in.blend", "--loop", "--mirror", "--speed=1.1", "--out", tmp_path / "out.blend") == 0
    assert "The loop is frames" in capfd.readouterr().out
    rig = opened(tmp_path / "out.blend")
    assert [entry.type for entry in rig.ik_stack.entries] == ["mirror", "loop", "foot_plant", "retime"]
    assert rig.animation_data.action.frame_range[1] == pytest.approx(31, abs=0.3)
    ends = scenes.joints(rig, rig.animation_data.action.frame_range[:])
    assert seam(ends) < 1e-4


@pytest.mark.parametrize(("source_rate", "flags", "keys"), [(30, [], 31), (60, [], 61), (60, ["--fps=48"], 49)])
def test_a_take_is_keyed_as_its_source_is_unless_a_rate_is_given(source_rate, flags, keys, tmp_path):
    bpy.context.scene.render.fps, bpy.context.scene.frame_end = source_rate, source_rate + 1
    stairs.character(walker.walk(1.0, source_rate))
    files.exported(tmp_path / "walk.glb")
    bpy.context.scene.render.fps = 24
    bpy.context.object.animation_data_clear()
    files.exported(tmp_path / "hero.blend")
    (tmp_path / "r.toml").write_text('[[constraint]]\ntype = "retarget"')
    call = [tmp_path / "hero.blend", "--source", tmp_path / "walk.glb", "--recipe", tmp_path / "r.toml", *flags]
    assert bake(*call, "--out", tmp_path / "out.blend") == 0
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"))
    times = max((curves.keys(curve)[:, 0] for curve in compat.curves(bpy.data.objects["Walker"])), key=len)
    assert (len(times), np.ptp(times)) == (keys, pytest.approx(24, abs=1e-3))


@pytest.mark.parametrize(
    ("hero", "out", "flags"),
    [("blend", "fbx", ["--engine=unity"]), ("blend", "glb", ["--contacts"]), ("glb", "glb", []), ("blend", "bvh", [])],
)
def test_an_export_has_each_take_at_its_own_rate_and_length(hero, out, flags, tmp_path):
    """Seventeen frames at 30 a second are no whole number of the character's 24."""
    bpy.context.scene.render.fps = 30
    stairs.character(walker.walk(17 / 30, speed=0.0))
    files.exported(tmp_path / "walk.glb")
    bpy.context.scene.render.fps, bpy.context.object.animation_data.action.name = 24, "Old"
    files.exported(hero := tmp_path / f"hero.{hero}")
    (tmp_path / "r.toml").write_text('[[constraint]]\ntype = "retarget"')
    path, times = tmp_path / f"out.{out}", np.arange(18) / 30
    assert bake(hero, "--source", tmp_path / "walk.glb", "--recipe", tmp_path / "r.toml", *flags, "--out", path) == 0
    swings = []
    for take in (partial(files.Take, tmp_path / "walk.glb"), partial(files.Take, path, "walk")):
        played = take()
        assert played.seconds == pytest.approx(17 / 30, abs=1e-3)
        assert max(len(curve.keyframe_points) for curve in compat.curves(played.rig)) == 18
        joints = played.joints(times)
        swings.append(distance(joints["Hand.L"], joints["Foot.L"]))
    assert np.abs(swings[0] - swings[1]).max() < 0.003
    assert out == "bvh" or files.Take(path, "Old").seconds == pytest.approx(17 / 24, abs=1e-3)
