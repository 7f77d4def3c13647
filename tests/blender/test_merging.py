"""One file of takes from many sources: it replaces nobody's work, outlives a full disk, and keeps the takes apart."""

import os
import shutil
import signal
from contextlib import contextmanager

import numpy as np
import pytest
from support import scenes
from support.command import bake
from support.files import Take, exported
from support.processes import drafts

from ik_addon.blender.files.importing import empty_scene
from ik_addon.core.text import shortened
from ik_addon.jobs import take_names

LONG = "a_very_long_name_for_a_capture_of_an_actor_who_walks_across_the_stage_and_then_turns_"


def capture(path, speed=1.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    empty_scene()
    scenes.walking(0.3, speed)
    return exported(path)


@pytest.fixture
def call(tmp_path):
    """With one source, which needs no worker."""
    (tmp_path / "r.toml").write_text('[[constraint]]\ntype = "retarget"')
    capture(tmp_path / "clips" / "run.glb")
    return capture(tmp_path / "hero.blend"), "--recipe", tmp_path / "r.toml", "--source", tmp_path / "clips"


def speed_of(path, take):
    return np.ptp(Take(path, take).joints(np.array([0.0, 0.25]))["Hips"][:, 1]) / 0.25


def test_a_capture_among_the_sources_is_no_output_but_an_earlier_result_there_is(call, tmp_path, capfd):
    before = (theirs := capture(tmp_path / "clips" / "walk.fbx")).read_bytes()
    assert bake(*call, "--out", theirs) == bake(*call, "--out", theirs, "--force") == 2
    assert ("walk.fbx is an input" in capfd.readouterr().err, theirs.read_bytes()) == (True, before)
    theirs.unlink()
    assert bake(*call, "--out", theirs) == bake(*call, "--out", theirs) == 0
    assert "the takes of 1 of 1 sources" in capfd.readouterr().out.splitlines()[-1]


def test_a_file_of_takes_that_was_edited_is_kept_unless_forced(call, tmp_path, capfd):
    out = tmp_path / "all.glb"
    assert bake(*call, "--out", out) == 0
    shutil.rmtree(tmp_path / ".all.glb.takes")
    assert bake(*call, "--out", out) == 0
    out.write_text("by hand")
    assert bake(*call, "--out", out) == 1
    assert ("all.glb was edited" in capfd.readouterr().err, out.read_text()) == (True, "by hand")
    assert bake(*call, "--out", out, "--force") == 0
    assert speed_of(out, "run") == pytest.approx(1, abs=0.05)


@contextmanager
def full_disk(room):
    resource = pytest.importorskip("resource", reason="needs a limit on the size of files")
    handler, limits = signal.signal(signal.SIGXFSZ, signal.SIG_IGN), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_part_that_is_cut_short_is_baked_again(call, tmp_path, capsys):
    call = [*call, "--out", out := tmp_path / "all.glb"]
    with full_disk(20_000):
        assert bake(*call) == 1
    assert "Free some space" in capsys.readouterr().err
    assert bake(*call) == 0
    os.truncate(tmp_path / ".all.glb.takes" / "run.glb.blend", 20_000)
    assert bake(*call) == 0
    assert speed_of(out, "run") == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("suffix", ["blend", "bvh", "fbx", "glb", "gltf"])
def test_a_write_that_is_cut_short_leaves_the_old_output(call, tmp_path, capsys, suffix):
    (out := tmp_path / f"out.{suffix}").write_text("the bake before")
    with full_disk(4_000):
        assert bake(call[0], "--out", out) == 1
    assert "cannot write" in capsys.readouterr().err
    assert (out.read_text(), drafts(tmp_path)) == ("the bake before", [])


def test_sources_of_one_name_or_of_long_ones_each_get_a_take(call, tmp_path):
    speeds = {"a/amble": 0.8, "b/amble": 1.2, f"{LONG}left": 0.9, f"{LONG}right": 1.1}
    for name, speed in speeds.items():
        capture(tmp_path / "clips" / f"{name}.glb", speed)
    out = tmp_path / "all.glb"
    assert bake(*call, "--out", out, "--report", tmp_path / "report.csv") == 0
    for name, speed in speeds.items():
        take = shortened(name.replace("/", "_"))
        assert take.endswith(name[-5:])
        assert take in (tmp_path / "report.csv").read_text()
        assert speed_of(out, take) == pytest.approx(speed, abs=0.05)


def test_a_blend_of_takes_has_no_captures_and_is_planted_under_the_same_names(call, tmp_path):
    assert bake(*call, "--out", tmp_path / "all.blend") == 0
    assert bake(tmp_path / "all.blend", "--action=run", "--out", tmp_path / "planted.glb") == 0
    assert speed_of(tmp_path / "planted.glb", "run") == pytest.approx(1, abs=0.1)


def test_a_take_keeps_its_name_as_other_sources_come_and_go():
    def named(earlier, *sources):
        return take_names.distinct({each: [each.rpartition("/")[2][:-4]] for each in sources}, earlier)

    def names(found):
        return [name for takes in found.values() for name in takes.values()]

    first = named({}, "b/walk.bvh")
    second = named(first, "a/walk.bvh", "b/walk.bvh", "a_walk.bvh", "Walk.fbx")
    assert (names(first), names(second)) == (["walk"], ["a_walk_bvh", "walk", "a_walk", "Walk_fbx"])
    assert names(named(second, "a/walk.bvh")) == ["a_walk_bvh"]
    both = take_names.distinct({"knight.glb": ["Idle", "Run"], "mage.glb": ["Idle"]}, {})
    assert both == {"knight.glb": {"Run": "Run", "Idle": "knight_Idle"}, "mage.glb": {"Idle": "mage_Idle"}}


def test_long_names_are_cut_between_letters_and_stay_apart():
    names = {shortened("歩" * 15 + middle + "左" * 15) for middle in "ab"}
    assert [(len(each.encode()) <= 63, each[0], each[-1]) for each in names] == 2 * [(True, "歩", "左")]
