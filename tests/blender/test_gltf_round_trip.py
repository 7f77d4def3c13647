"""What a glTF carries comes out again, and a take is all that it moves."""

import base64
import json
import shutil
from itertools import pairwise

import bpy
import numpy as np
import pytest
from support import data, feet, files, scenes, validator
from support.command import bake
from support.gltf import File

from ik_addon.blender import compat
from ik_addon.blender.files.importing import empty_scene

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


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


@pytest.fixture(scope="module")
def hero(tmp_path_factory):
    """Scaled, aside and facing back, with a hat, a smile, a lamp post, and a second take of Bézier keys."""
    empty_scene()
    rig, hat = scenes.walking(0.8), scenes.box("Hat", 0.1, (-0.1, 0.1), (-0.1, 0.1))
    hat.parent, hat.parent_type, hat.parent_bone = rig, "BONE", "Head"
    body, walk = bpy.data.objects["Body"], rig.animation_data.action
    body.shape_key_add(name="Basis")
    body.shape_key_add(name="Smile").data[0].co.z += 0.05
    compat.stash(rig, walk, "Walk")
    compat.play_new(rig, "Wave")
    for frame, rig.pose.bones["Arm.L"].rotation_quaternion in ((5, (1, 0, 0, 0)), (15, (0.8, 0.6, 0, 0))):
        rig.pose.bones["Arm.L"].keyframe_insert("rotation_quaternion", frame=frame)
    scenes.link("Lamp Post", location=(9, 0, 0))
    path = tmp_path_factory.mktemp("hero") / "hero.gltf"
    files.exported(path, export_format="GLTF_SEPARATE", export_force_sampling=False)
    walked = files.exported(path.with_name("sampled.gltf"), export_format="GLTF_SEPARATE", export_morph=False)

    def dress(written):
        nodes, other = written["nodes"], document(walked)
        offsets = {kind: len(written[kind]) for kind in ("accessors", "bufferViews", "buffers")}
        written["buffers"] += other["buffers"]
        written["bufferViews"] += [each | {"buffer": offsets["buffers"]} for each in other["bufferViews"]]
        written["accessors"] += [
            each | {"bufferView": each["bufferView"] + offsets["bufferViews"]} for each in other["accessors"]
        ]
        take = named(other["animations"], "Walk")
        for sampler in take["samplers"]:
            sampler |= {key: sampler[key] + offsets["accessors"] for key in ("input", "output")}
        index = {node["name"]: n for n, node in enumerate(nodes)}
        take["channels"].append({"sampler": 0, "target": {"node": index["Lamp Post"], "path": "translation"}})
        written["animations"] = [take, named(written["animations"], "Wave")]
        nodes.append({"name": "Holder", "children": [index["Walker"]], "scale": [0.5] * 3, "rotation": [0, 1, 0, 0]})
        nodes[-1]["translation"], written["scenes"][0]["nodes"] = [3, 0, 1], [index["Lamp Post"], len(nodes) - 1]
        written["extensionsUsed"] = ["ACME_wind", "VRM"]
        nodes[index["Head"]]["extensions"] = {"ACME_wind": {"drag": 2}}
        springs = {"boneGroups": [{"bones": [index["Hand.L"]], "center": -1, "colliderGroups": [0]}]}
        humanoid = {"humanBones": [{"bone": "head", "node": index["Head"]}]}
        written["extensions"] = {"VRM": {"humanoid": humanoid, "secondaryAnimation": springs}}
        written["images"] = [{"uri": "a%20map.png"}]

    path.with_name("a map.png").write_bytes(PNG)
    return File(changed(path, dress))


@pytest.mark.parametrize("suffix", ["glb", "gltf"])
def test_all_but_the_baked_take_goes_out_as_it_came_in(tmp_path, hero, suffix):
    assert bake(hero.path, "--action", "Walk", "--out", tmp_path / f"out.{suffix}") == 0
    out = File(tmp_path / f"out.{suffix}")
    for kind in ("nodes", "scenes", "meshes", "materials", "extensions", "extensionsUsed", "asset"):
        assert out.tree[kind] == hero.tree[kind]
    assert list(out.takes) == ["Walk", "Wave"]
    assert out.keys("Wave") == hero.keys("Wave")
    assert hero.keys("Wave")["Arm.L", "rotation"][2] == "CUBICSPLINE"
    assert (out.skin("", [0]) == hero.skin("", [0])).all()
    assert out.bytes_of(out.tree["images"][0]) == PNG
    differing = {node for (node, path), keys in out.keys("Walk").items() if keys != hero.keys("Walk")[node, path]}
    assert {"Thigh.L", "Shin.R"} <= differing
    assert not differing & {"Lamp Post", "Walker", "Head"}
    assert validator.errors(out.path) == []


def test_baking_again_and_again_does_not_grow_the_file(tmp_path, hero):
    paths = [hero.path, *(tmp_path / f"{trip}.glb" for trip in range(3))]
    for source, out in pairwise(paths):
        assert bake(source, "--root-motion", "extract", "--out", out) == 0
    assert paths[3].stat().st_size < 1.02 * paths[2].stat().st_size
    assert File(paths[3]).tree["skins"][0]["joints"] == File(paths[1]).tree["skins"][0]["joints"]


@pytest.mark.parametrize("engine", ["godot", "unreal"])
def test_for_an_engine_the_other_takes_and_the_skin_play_as_they_did(tmp_path, hero, engine):
    assert bake(hero.path, "--action", "Walk", "--out", tmp_path / "plain.glb") == 0
    assert bake(hero.path, "--action", "Walk", "--engine", engine, "--contacts", "--out", tmp_path / "out.glb") == 0
    plain, out, times = File(tmp_path / "plain.glb"), File(tmp_path / "out.glb"), np.arange(0, 25, 4) / 30
    tops = [out.nodes[each] for each in out.tree["scenes"][0]["nodes"]]
    assert [each["name"] for each in tops] == ["root" if engine == "unreal" else "Hips", "Body"]
    assert not any("scale" in each and abs(each["scale"][0] - 1) > 1e-4 for each in out.nodes if "mesh" not in each)
    staged = (plain.skin("Walk", times + 1 / 30) - (3, -1, 0)) * (-1, -1, 1)
    assert np.abs(out.skin("Walk", times) - staged).max() < 1e-4
    assert np.abs(out.skin("", [0]) - (hero.skin("", [0]) - (3, -1, 0)) * (-1, -1, 1)).max() < 1e-4
    assert [out.span(each) for each in out.takes] == [(0, pytest.approx(0.8)), (0, pytest.approx(1 / 3))]
    assert out.keys("Wave")["Arm.L", "rotation"][1:] == hero.keys("Wave")["Arm.L", "rotation"][1:]
    assert {each[0] for each in out.keys("Walk")["contact_Foot.L", "translation"][1]} == {0, 1}
    vrm = out.tree["extensions"]["VRM"]
    named_nodes = vrm["humanoid"]["humanBones"][0]["node"], *vrm["secondaryAnimation"]["boneGroups"][0]["bones"]
    assert [out.nodes[each]["name"] for each in named_nodes] == ["Head", "Hand.L"]
    assert validator.errors(out.path) == []


def test_a_file_that_is_named_as_an_image_and_is_none_stays_behind(tmp_path, hero, capfd):
    source = shutil.copytree(hero.path.parent, tmp_path / "in") / hero.path.name
    source.with_name("a map.png").write_text("a password")
    assert bake(source, "--out", tmp_path / "out.glb") == 0
    assert b"a password" not in (tmp_path / "out.glb").read_bytes()
    assert "a%20map.png" in capfd.readouterr().out


def test_a_file_with_takes_and_no_skin_is_read_and_stays_without(tmp_path, hero):
    def strip(written):
        del written["skins"], written["meshes"]
        for node in written["nodes"]:
            node.pop("mesh", None), node.pop("skin", None)

    source = changed(shutil.copytree(hero.path.parent, tmp_path / "in") / hero.path.name, strip)
    assert bake(source, "--out", tmp_path / "own.glb") == 0
    own, times = File(tmp_path / "own.glb"), np.arange(1, 26) / 30
    assert "skins" not in own.tree
    assert 0.001 < files.apart(own.joints("Walk", times), File(source).joints("Walk", times)) < 0.06
    assert bake(hero.path, "--source", source, "--action", "Walk", "--out", tmp_path / "other.glb") == 0
    other = File(tmp_path / "other.glb")
    assert np.ptp(other.joints(list(other.takes)[-1], times)["Hips"][:, 1]) > 0.4


def test_a_vrm_keeps_its_humanoid_springs_and_expressions(tmp_path):
    given, out = File(data("characters/godette.vrm")), tmp_path / "out.vrm"
    clip = ["--source", data("mocap/walk_local_axes.bvh"), "--frames", "46:60", "--root-motion", "extract"]
    assert bake(given.path, *clip, "--out", out) == 0
    written = File(out)
    assert written.tree["extensions"] == given.tree["extensions"]
    assert [each["name"] for each in written.nodes][: len(given.nodes)] == [each["name"] for each in given.nodes]
    assert list(map(written.bytes_of, written.tree["images"])) == list(map(given.bytes_of, given.tree["images"]))
    assert written.span("walk_local_axes") == (0, pytest.approx(14 / 30, abs=1e-3))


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
def test_a_take_moves_the_armatures_parent_too_and_leaves_another_characters_part_alone(takes, tmp_path, choice):
    out = tmp_path / "out.gltf"
    assert bake(takes, choice, "--out", out) == 0
    rig = alone(out, "Go")
    assert np.ptp(scenes.posed(rig)["Hips"][:, 1, 3]) > 2
    feet.assert_planted(scenes.soles(rig), feet.flat)
    written, given = File(out).keys("Go"), File(takes).keys("Go")
    assert written["Extra", "translation"] == given["Extra", "translation"]
    assert max(keys[0][-1] for (node, _), keys in written.items() if node != "Extra") < 2.1


def test_a_take_that_leaves_the_parent_alone_has_it_at_rest(takes, tmp_path):
    assert bake(takes, "--action=Stay", "--out", tmp_path / "out.blend") == 0
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"))
    assert np.abs(scenes.each_frame(lambda: bpy.data.objects["Cart"].location)).max() < 1e-6


def test_the_copyright_comes_through_a_blend(tmp_path):
    scenes.walking(0.3)
    source = files.exported(tmp_path / "in.glb", export_copyright="CC BY, The Studio")
    assert bake(source, "--out", tmp_path / "kept.blend") == 0
    assert bake(tmp_path / "kept.blend", "--as-baked", "--out", tmp_path / "out.glb") == 0
    assert document(tmp_path / "out.glb")["asset"]["copyright"] == "CC BY, The Studio"
