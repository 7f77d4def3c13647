"""A file's own Python runs only when the call asks for it."""

import subprocess
import sys

import bpy
import pytest
from support import ROOT, scenes
from support.command import bake, bake_apart
from support.files import exported


@pytest.fixture
def traces(tmp_path):
    """Writes plain.blend, plain.bvh and scripted.blend. The last one's scripts each leave a file in this folder."""
    folder, rig = tmp_path / "traces", scenes.walking(0.5)
    folder.mkdir()
    exported(tmp_path / "plain.blend")
    exported(tmp_path / "plain.bvh")
    floor, text = scenes.box("Floor"), bpy.data.texts.new("startup.py")
    text.write(f"open({str(folder / 'text')!r}, 'w').close()")
    text.use_module, floor["script"] = True, text
    for name, owner in {"ground": floor, "bone": rig.pose.bones["Head"]}.items():
        # An expression is short, so the path is a variable.
        owner.id_data[name], driver = str(folder / name), owner.driver_add("location", 0).driver
        variable = driver.variables.new()
        variable.name, variable.targets[0].id, variable.targets[0].data_path = "path", owner.id_data, f'["{name}"]'
        driver.expression = "open(path, 'w').close() or 0"
    exported(tmp_path / "scripted.blend")
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    for trace in folder.iterdir():
        trace.unlink()
    return lambda: sorted(trace.name for trace in folder.iterdir())


@pytest.mark.parametrize("source", ["scripted.blend", "plain.blend", "plain.bvh", "example:hexapod"])
def test_none_runs_even_if_the_preferences_trust_every_file(tmp_path, traces, source):
    ground = [] if source == "scripted.blend" else ["--ground", tmp_path / "scripted.blend"]
    filepaths = bpy.context.preferences.filepaths
    before, filepaths.use_scripts_auto_execute = filepaths.use_scripts_auto_execute, True
    try:
        assert bake(source if ":" in source else tmp_path / source, *ground, "--out", tmp_path / "out.glb") == 0
    finally:
        bpy.context.preferences.filepaths.use_scripts_auto_execute = before
    assert traces() == []


def test_a_new_process_warns_of_drivers_and_runs_them_when_asked(tmp_path, traces):
    run = bake_apart(tmp_path / "scripted.blend", "--out", tmp_path / "out.blend")
    assert (run.returncode, traces()) == (0, [])
    assert "--run-scripts" in run.stdout
    run = bake_apart(tmp_path / "scripted.blend", "--run-scripts", "--out", tmp_path / "out.blend")
    assert (run.returncode, traces()) == (0, ["bone", "ground", "text"])
    assert "--run-scripts" not in run.stdout


@pytest.mark.skipif(bool(bpy.app.binary_path), reason="needs bpy as a module")
def test_a_script_that_enables_the_add_on_comes_to_an_end():
    code = """
import bpy, ik_addon
ik_addon.register()
bpy.ops.ik_stack.add_example(example="four_bar")
print(len(bpy.ops.ik_stack.bake(frame_start=1, frame_end=2)), "done")
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "1 done" in done.stdout, done.stderr) == (0, True, "")
