"""Files are the user's too: a run replaces none that it reads, and in a library none that it did not write."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import bpy
import pytest
from support import files, processes, scenes
from support.command import LAUNCHER, bake
from support.editing import linked_action
from support.processes import dates, drafts, wait_for

from ik_addon import api


@pytest.fixture
def library(tmp_path):
    return processes.library(tmp_path / "in", 2, seconds=0.5)


def test_a_library_that_the_input_links_is_no_output(tmp_path, capfd):
    linked_action(scenes.walking(0.5), tmp_path)
    shot, linked = files.exported(tmp_path / "shot.blend"), (tmp_path / "clips.blend").read_bytes()
    assert bake(shot, "--out", tmp_path / "clips.blend") == 2
    assert "clips.blend is an input" in capfd.readouterr().err
    assert (tmp_path / "clips.blend").read_bytes() == linked


def test_the_buffer_of_a_gltf_input_is_no_output(tmp_path, capfd):
    scenes.walking(0.5)
    source = files.exported(tmp_path / "out.gltf", export_format="GLTF_SEPARATE").rename(tmp_path / "in.gltf")
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    assert bake(source, "--out", tmp_path / "out.gltf") == 2
    assert "out.bin is an input" in capfd.readouterr().err
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before
    assert bake(source, "--out", tmp_path / "out.gltf", "--overwrite") == 0


@pytest.mark.parametrize(("form", "name"), [("blend", "0.blend"), ("gltf", "0.bin")])
def test_an_output_that_was_edited_is_kept_and_named_unless_forced(library, tmp_path, capfd, form, name):
    call, edited = [library, "--out", tmp_path / "out", "--format", form], tmp_path / "out" / name
    assert bake(*call) == 0
    edited.write_text("by hand")
    capfd.readouterr()
    assert bake(*call) == 0
    assert f"{edited} was edited" in capfd.readouterr().out
    os.utime(library / "0.blend")
    assert bake(*call) == 1
    assert (f"{edited} was edited" in capfd.readouterr().err, edited.read_text()) == (True, "by hand")
    assert bake(*call, "--force") == 0
    assert edited.stat().st_size > 1000


def test_a_file_that_no_run_wrote_is_kept_and_ours_are_known_after_a_copy_or_a_kill(library, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "0.blend").write_text("the user's")
    assert bake(library, "--out", out) == 1
    assert (out / "0.blend").read_text() == "the user's"
    (out / "0.blend").unlink()
    shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copy)
    lines = (out / ".ik_stack_done").read_text().splitlines()
    (out / ".ik_stack_done").write_text("\n".join(lines[:-1]))  # as if killed before it noted the job as done
    first = dates(out)
    assert bake(library, "--out", out) == bake(library, "--out", tmp_path / "copy") == 0
    assert dates(out)["1.blend"] != first["1.blend"]


def run_on_opening(code):
    text = bpy.data.texts.new("on_opening.py")
    text.write(code)
    text.use_module = True


def test_an_input_that_changes_during_its_job_is_baked_again(library, tmp_path):
    run_on_opening(
        f"import bpy, os\nif not os.path.exists({str(tmp_path / 'out' / '0.blend')!r}): os.utime(bpy.data.filepath)"
    )
    files.exported(library / "0.blend")
    call = [library, "--out", tmp_path / "out", "--run-scripts"]
    assert bake(*call) == 0
    first = dates(tmp_path / "out")
    assert bake(*call) == 0
    assert [name for name, date in dates(tmp_path / "out").items() if date != first[name]] == ["0.blend"]


@pytest.mark.parametrize("name", ["0.gltf", "0.bin"])
def test_an_output_that_is_missing_is_baked_again(library, tmp_path, name):
    call = [library, "--out", tmp_path / "out", "--format=gltf"]
    assert bake(*call) == 0
    (tmp_path / "out" / name).unlink()
    assert bake(*call) == 0
    assert (tmp_path / "out" / name).exists()


def test_a_clip_is_baked_again_when_a_library_that_it_links_changes(library, tmp_path):
    linked_action(bpy.data.objects["Walker"], tmp_path)
    files.exported(library / "0.blend")
    assert bake(library, "--out", tmp_path / "out") == 0
    first = dates(tmp_path / "out")
    os.utime(tmp_path / "clips.blend")
    assert bake(library, "--out", tmp_path / "out") == 0
    assert [name for name, date in dates(tmp_path / "out").items() if date != first[name]] == ["0.blend"]


def test_two_runs_into_one_folder_both_finish(library, tmp_path):
    """The first is held between writing its draft and publishing it, while the second runs from start to end."""
    held, gate = tmp_path / "held", tmp_path / "gate"
    run_on_opening(f"""
import bpy, os, time
def hold(*_):
    open({str(held)!r}, "w")
    while not os.path.exists({str(gate)!r}): time.sleep(0.01)
bpy.app.handlers.save_post.append(hold)
""")
    call = [files.exported(library / "0.blend").parent / "[0].blend", "--out", tmp_path / "out"]
    with subprocess.Popen([*LAUNCHER, *map(str, call), "--run-scripts"]) as first:
        try:
            wait_for(held.exists)
            assert bake(*call) == 0
        finally:
            gate.touch()
        assert first.wait(processes.PATIENCE) == 0
    assert drafts(tmp_path / "out") == []
    processes.assert_whole_and_planted(tmp_path / "out" / "0.blend")


def test_the_draft_of_a_process_that_was_killed_is_removed(tmp_path):
    code = "import os, sys, pathlib, ik_addon.core.drafts as d\nwith d.drafting(pathlib.Path(sys.argv[1])): os._exit(0)"
    subprocess.run([sys.executable, "-c", code, tmp_path / "r.toml"], check=True)
    assert drafts(tmp_path)
    api.save_recipe(api.Stack.of(api.FootPlant()), tmp_path / "r.toml")
    assert drafts(tmp_path) == []


def test_no_output_is_drafted_in_a_private_folder(library, tmp_path):
    """On Windows a file keeps the rights of the folder that it was written in."""
    modes = set()

    def note(event, arguments):
        if event == "os.rename" and tmp_path in Path(arguments[1]).parents:
            modes.add(Path(arguments[0]).parent.stat().st_mode)

    sys.addaudithook(note)
    assert bake(library / "0.blend", "--out", tmp_path / "out" / "walk.gltf") == 0
    assert modes == {(tmp_path / "out").stat().st_mode}
