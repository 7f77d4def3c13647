"""What a glTF carries comes out again, and a take is all that it moves."""

import json
import shutil

import bpy
import numpy as np
import pytest
from support import feet, files, scenes, validator
from support.command import bake

from ik_addon.blender import compat


def document(path):
    data = path.read_bytes()
    return json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")] if data.startswith(b"glTF") else data)


def changed(path, change):
    change(written := document(path))
    path.write_text(json.dumps(written))
    return path


def named(listed, name):
    return next(each for each in listed if each.get("name") == name)


@pytest.mark.parametrize("suffix", ["glb", "gltf"])
def test_extras_tangents_weights_and_the_copyright_are_kept(tmp_path, suffix):
    scenes.walking(0.5)
    body = bpy.data.objects["Body"]
    body.data.uv_layers.new()
    for group in body.vertex_groups[:6]:
        group.add([0], 0.2, "REPLACE")
    options = {"export_format": "GLTF_SEPARATE", "export_tangents": True, "export_all_influences": True}

    def annotate(written):
        written["asset"] |= {"copyright": "CC BY, The Studio", "extras": {"take": 3}}
        written["extras"] = {"approved": True}
        named(written["nodes"], "Head")["extras"] = {"socket": ["hat", 1], "none": None}
        for kind in ("meshes", "materials", "animations", "skins", "scenes"):
            written[kind][0]["extras"] = {"of": kind}

    source = changed(files.exported(tmp_path / "in.gltf", **options), annotate)
    out = tmp_path / f"out.{suffix}"
    assert bake(source, "--out", out) == 0
    before, after = document(source), document(out)
    assert (after["asset"]["copyright"], after["asset"]["extras"]) == ("CC BY, The Studio", {"take": 3})
    assert after["extras"] == before["extras"]
    assert {each["name"]: each["extras"] for each in after["nodes"] if "extras" in each} == {
        "Head": named(before["nodes"], "Head")["extras"]
    }
    for kind in ("meshes", "materials", "animations", "skins", "scenes"):
        assert after[kind][0]["extras"] == {"of": kind}
    assert {"TANGENT", "WEIGHTS_1"} <= after["meshes"][0]["primitives"][0]["attributes"].keys()
    assert [each for each in validator.errors(out) if each not in validator.errors(source)] == []


def test_an_extension_that_blender_drops_is_named(tmp_path, capfd):
    scenes.walking(0.5)
    source = files.exported(tmp_path / "in.gltf", export_format="GLTF_SEPARATE")
    assert (
        bake(changed(source, lambda each: each.update(extensionsUsed=["ACME_wind"])), "--out", tmp_path / "o.glb") == 0
    )
    assert "ACME_wind" in capfd.readouterr().out


@pytest.mark.parametrize("rate", [12, 15])
def test_a_slow_frame_rate_is_kept(tmp_path, rate):
    scenes.walking(1.0)
    bpy.context.scene.render.fps = rate
    assert bake(files.exported(tmp_path / "in.glb"), "--out", tmp_path / "out.glb") == 0
    written = document(tmp_path / "out.glb")
    times = max(
        (written["accessors"][each["input"]] for each in written["animations"][0]["samplers"]),
        key=lambda each: each["count"],
    )
    assert (times["count"], times["max"][0] - times["min"][0]) == (31, pytest.approx(30 / rate))


@pytest.fixture
def takes(tmp_path):
    """In "Go", a parent carries the walker on. It carries it aside in "Drift", and stands in "Stay".

    Another character has a longer part in each.
    """
    rig, cart, extra = scenes.walking(2.0, speed=0.0), scenes.link("Cart"), scenes.link("Extra")
    rig.parent, walk = cart, rig.animation_data.action
    moves = {"Drift": (3, 0, 0), "Go": (0, -2.3, 0), "Stay": None}
    for name, end in moves.items():
        compat.play(rig, walk.copy())
        compat.stash(rig, rig.animation_data.action, name)
        for thing, keys in ((cart, end and {1: (0, 0, 0), 61: end}), (extra, {1: (0, 0, 0), 200: (1, 1, 1)})):
            if keys:
                compat.play_new(thing, name)
                scenes.key(thing, "location", keys)
                compat.stash(thing, thing.animation_data.action, name)
    for thing in (rig, cart, extra):
        thing.animation_data.action = None
        for track in thing.animation_data.nla_tracks:
            track.mute = False
    bpy.data.actions.remove(walk)
    bpy.context.scene.frame_set(1)
    return files.exported(tmp_path / "in.glb", export_animation_mode="NLA_TRACKS")


def alone(path, name):
    """The armature of a file that is cut down to one take, so that Blender's importer plays all of it."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.scene.render.fps, bpy.context.scene.frame_end = 30, 61
    one = shutil.copy(path, path.with_name("one.gltf"))
    changed(one, lambda each: each.update(animations=[named(each["animations"], name)]))
    bpy.ops.import_scene.gltf(filepath=str(one))
    return bpy.data.objects["Walker"]


@pytest.mark.parametrize("choice", ["--action=Go", "--all-actions"])
def test_a_take_moves_the_armatures_parent_too_and_is_as_long_as_this_character(takes, tmp_path, choice):
    out = tmp_path / "out.gltf"
    assert bake(takes, choice, "--out", out) == 0
    rig = alone(out, "Go")
    assert np.ptp(scenes.posed(rig)["Hips"][:, 1, 3]) > 2
    feet.assert_planted(scenes.soles(rig), feet.flat)
    written = document(out)
    assert (
        max(written["accessors"][each["input"]]["max"][0] for each in named(written["animations"], "Go")["samplers"])
        < 2.1
    )


def test_a_take_that_leaves_the_parent_alone_has_it_at_rest(takes, tmp_path):
    assert bake(takes, "--action=Stay", "--out", tmp_path / "out.blend") == 0
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"))
    assert np.abs(scenes.each_frame(lambda: bpy.data.objects["Cart"].location)).max() < 1e-6
