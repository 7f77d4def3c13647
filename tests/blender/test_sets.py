"""Building a set from its manifest, and the events that go with it. Files are read back with Blender's importers."""

import json
import shutil
import subprocess

import bpy
import numpy as np
import pytest
from support import ROOT, files, scenes
from support.command import LAUNCHER, bake
from support.godot import GODOT, needs_godot
from support.kinematics import distance

from ik_addon import cli
from ik_addon.examples import walker

MANIFEST = """
character = "hero.glb"
out = "set.glb"
events = true
old_takes = {old}

[[take]]
name = "walk"
source = "walk.glb"
loop = true
root_motion = "in-place"

[[take]]
name = "{own}"
action = "Stroll"
mirror = true
"""
LATE = '[[take]]\nsource = "walk.glb"\nname = "late"\nframes = [500, 600]'


def write_clips(folder):
    rig = scenes.walking(1.8, speed=1.0)
    files.exported(folder / "walk.glb")
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.actions, *bpy.data.armatures])
    rig = scenes.walking(0.5, speed=0.0)
    rig.animation_data.action.name = "Stroll"
    files.exported(folder / "hero.glb")


def takes_in(path):
    size = int.from_bytes(path.read_bytes()[12:16], "little")
    return sorted(each["name"] for each in json.loads(path.read_bytes()[20 : 20 + size])["animations"])


def test_a_set_is_built_and_then_only_what_changed(tmp_path, capfd):
    write_clips(tmp_path)
    out, times = tmp_path / "set.glb", np.linspace(0, 0.5, 4)

    def build(old="true", own="Stroll Left", more=""):
        (tmp_path / "set.toml").write_text(MANIFEST.format(old=old, own=own) + more)
        capfd.readouterr()
        assert cli.run(["build", str(tmp_path / "set.toml")], LAUNCHER) == bool(more)
        said, errors = capfd.readouterr()
        assert ('line 17, take "late": the source has frames' in errors) == bool(more)
        return [line.split('"')[1] for line in said.splitlines() if line.startswith('take "')]

    assert build(more=LATE) == ["walk", "Stroll Left"]
    assert takes_in(out) == ["Stroll", "Stroll Left", "walk"]
    old, mirrored = (files.Take(out, name).joints(times) for name in ("Stroll", "Stroll Left"))
    assert distance(mirrored["Hand.L"] * (-1, 1, 1), old["Hand.R"]).max() < 0.01

    written = out.stat().st_mtime_ns
    assert build() == []
    assert out.stat().st_mtime_ns == written
    assert build(old="false") == []
    assert takes_in(out) == ["Stroll Left", "walk"]
    assert build() == []  # the first build's file is gone, though its record is not
    assert takes_in(out) == ["Stroll", "Stroll Left", "walk"]
    assert build(own="Stroll") == ["Stroll"]
    assert takes_in(out) == ["Stroll", "walk"]
    assert distance(files.Take(out, "Stroll").joints(times)["Hand.L"], mirrored["Hand.L"]).max() < 1e-3

    walk, _ = json.loads((tmp_path / "set.glb.events.json").read_text())["takes"]
    assert (walk["name"], walk["loop"], walk["direction"]) == ("walk", True, 0)
    assert walk["length"] == pytest.approx(files.Take(out, "walk").seconds, abs=1e-3)
    assert walk["speed"] == pytest.approx(walker.STRIDE / walker.CYCLE, abs=0.01)


@pytest.mark.parametrize(("speed", "flags"), [(1.0, ["--events", "--length=1.1"]), (0.0, ["--recipe=r.toml"])])
def test_events_are_where_the_soles_land_and_lift(speed, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.toml").write_text('events = true\n[[constraint]]\ntype = "foot_plant"')
    scenes.walking(2.2, speed=speed)
    files.exported(tmp_path / "in.blend")
    assert bake("in.blend", *flags, "--out=out.blend") == 0
    (take,) = json.loads((tmp_path / "out.blend.events.json").read_text())["takes"]
    assert take["speed"] == pytest.approx(2.2 / take["length"], rel=0.03)
    soles = scenes.soles(files.Take(tmp_path / "out.blend").rig)
    assert sorted(each["type"] + each["side"] for each in take["events"]) == 2 * ["footfallleft"] + 2 * [
        "footfallright"
    ] + 2 * ["liftoffleft"] + 2 * ["liftoffright"]
    for event in take["events"]:
        heights = soles[event["bone"][-1]][:-1, :, 2].min(1)
        frame, away = (
            round(event["time"] * 30),
            (-1 if event["type"] == "footfall" else 1) * round(2.5 * take["length"]),
        )
        assert event["side"][0].upper() == event["bone"][-1]
        assert heights[frame] < 0.01 < heights[(frame + away) % len(heights)]


READ = """extends SceneTree
func _init():
	var player = load("res://walk.glb").instantiate().find_children("*", "AnimationPlayer")[0]
	var take = player.get_animation(player.get_animation_list()[0])
	var calls = []
	for track in range(take.get_track_count()):
		for key in range(take.track_get_key_count(track) * int(take.track_get_type(track) == Animation.TYPE_METHOD)):
			calls.append([take.track_get_key_time(track, key), take.method_track_get_name(track, key)])
	print("READ", JSON.stringify([take.loop_mode, take.length, take.get_meta("speed"), calls]))
	quit()
"""


@needs_godot
def test_godot_imports_the_events_with_the_manuals_script(tmp_path):
    scenes.walking(1.8, speed=1.0)
    files.exported(tmp_path / "in.blend")
    game = tmp_path / "game"
    assert bake(tmp_path / "in.blend", "--loop", "--events", "--engine=godot", "--out", game / "walk.glb") == 0
    shutil.copy(ROOT / "docs" / "engines" / "ik_stack_events.gd", game)
    (game / "project.godot").write_text("config_version=5\n")
    (game / "read.gd").write_text(READ)
    settings = '[remap]\nimporter="scene"\n[params]\nimport_script/path="res://ik_stack_events.gd"\n'
    (game / "walk.glb.import").write_text(settings)
    for words in (["--import"], ["--script", "read.gd"]):
        done = subprocess.run(
            [GODOT, "--headless", "--path", game, *words], capture_output=True, text=True, timeout=300, check=True
        )
    loop_mode, length, speed, calls = json.loads(done.stdout.partition("READ")[2].splitlines()[0])
    (take,) = json.loads((game / "walk.glb.events.json").read_text())["takes"]
    assert (loop_mode, length, speed) == (1, pytest.approx(walker.CYCLE, abs=1e-3), pytest.approx(1, abs=0.01))
    assert [[round(time, 3), name] for time, name in sorted(calls)] == [
        [round(each["time"], 3), each["type"]] for each in take["events"]
    ]
    assert len(calls) == 4


@pytest.mark.parametrize("out", ["set.glb", "takes"])
def test_a_take_of_the_characters_own_takes_its_shape_keys_along(out, tmp_path):
    rig = scenes.walking(0.5, speed=0.0)
    mesh = rig.children[0]
    _, smile = (mesh.shape_key_add(name=name) for name in ("Basis", "Smile"))
    smile.data[0].co.z += 0.1
    scenes.key(smile, "value", {1: 0.0, 16: 1.0})
    files.exported(tmp_path / "hero.glb", export_animation_mode="ACTIVE_ACTIONS", export_anim_slide_to_zero=True)
    (own,) = takes_in(tmp_path / "hero.glb")
    text = f'character = "hero.glb"\nout = "{out}"\nold_takes = false\n'
    text += f'[[take]]\nname = "slow"\naction = "{own}"\nlength = 1'
    (tmp_path / "set.toml").write_text(text)
    assert cli.run(["build", str(tmp_path / "set.toml")], LAUNCHER) == 0
    path = tmp_path / ("takes/slow.glb" if out == "takes" else out)
    assert takes_in(path) == ["slow"]
    take = files.Take(path)
    smile = bpy.data.shape_keys[0].key_blocks["Smile"]
    assert scenes.each_frame(lambda: smile.value, take.rate * np.array([0, 0.5, 1])) == pytest.approx(
        [0, 0.5, 1], abs=0.01
    )
