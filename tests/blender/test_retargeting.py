"""From captures to files for an engine."""

import json

import bpy  # first, since the wheel has no addon_utils before

# isort: split
import addon_utils
import numpy as np
import pytest
from mathutils.bvhtree import BVHTree
from support import data, outside, scenes, validator
from support.command import bake, check, opened
from support.files import Take, apart, exported
from support.kinematics import angle, distance

from ik_addon import api
from ik_addon.blender.files.importing import empty_scene
from ik_addon.interface import overlay

ops, TIMES = bpy.ops.ik_stack, np.array([0.0, 0.3, 0.6])


@pytest.fixture
def library(tmp_path):
    """A character with one take of its own, and a folder of two clips."""
    (tmp_path / "clips" / "quick").mkdir(parents=True)
    for name, speed in (("clips/amble.glb", 1.0), ("clips/quick/stride.fbx", 1.2), ("hero.glb", 1.0)):
        empty_scene()
        scenes.walking(0.8, speed)
        exported(tmp_path / name)
    return tmp_path / "hero.glb", "--source", tmp_path / "clips"


def test_a_folder_goes_into_one_file_of_takes_and_is_not_baked_twice(tmp_path, library, capsys):
    (tmp_path / "clips" / "broken.bvh").write_text("HIERARCHY")
    call = [*library, "--out", tmp_path / "all.fbx", "--report", tmp_path / "report.json", "--root-motion", "extract"]
    assert bake(*call) == 1
    assert "broken.bvh" in capsys.readouterr().err
    assert "amble.glb" in (tmp_path / "report.json").read_text()
    (tmp_path / "clips" / "broken.bvh").unlink()
    assert bake(*call) == 0
    assert "2 of them in an earlier run" in capsys.readouterr().out
    takes = outside.read(tmp_path / "all.fbx", TIMES)["takes"]
    assert sorted(takes) == ["Walk", "amble", "stride"]
    for take in (takes["amble"], takes["stride"]):
        assert np.ptp(take["root"][:, 2]) == pytest.approx(np.ptp(take["Hips"][:, 2]), abs=2)
        assert np.ptp(take["root"][:, 2]) > 55


def test_each_source_gets_a_file_with_its_take_alone(tmp_path, library):
    assert bake(*library[:2], tmp_path / "clips" / "**" / "s*", "--out", tmp_path / "out", "--format", "fbx") == 0
    assert [each.relative_to(tmp_path).as_posix() for each in tmp_path.glob("out/**/*.fbx")] == ["out/quick/stride.fbx"]
    assert list(outside.read(tmp_path / "out/quick/stride.fbx")["takes"]) == ["stride"]


@pytest.mark.parametrize("suffix", ["glb", "fbx"])
def test_one_of_two_actors_is_picked_and_the_other_is_not_exported(tmp_path, library, suffix, capsys):
    empty_scene()
    for name, seconds in (("Lead", 0.5), ("Follow", 0.9)):
        rig = scenes.walking(seconds, 1.0)
        rig.name = rig.animation_data.action.name = name
    options = (
        {"export_anim_single_armature": False}
        if suffix == "glb"
        else {"bake_anim_use_all_actions": False, "bake_anim_use_nla_strips": False}
    )
    getattr(bpy.ops.export_scene, "gltf" if suffix == "glb" else "fbx")(
        filepath=str(tmp_path / f"pair.{suffix}"), **options
    )
    call = [library[0], "--source", tmp_path / f"pair.{suffix}", "--out", tmp_path / "out.blend"]
    assert bake(*call) == 1
    assert "--actor" in capsys.readouterr().err
    for words, way in ((["--actor", "Lead"], 0.5), (["--action" if suffix == "glb" else "--actor", "Follow"], 0.9)):
        assert bake(*call, *words, "--arm-spacing", "20") == 0
        opened(tmp_path / "out.blend")
        (rig,) = (each for each in bpy.data.objects if each.ik_stack.entries)
        assert len(bpy.data.armatures) - sum(not each.users for each in bpy.data.armatures) == 2
        posed = scenes.posed(rig, range(*map(int, rig.animation_data.action.frame_range)))
        assert np.ptp(posed["Hips"][:, 1, 3]) == pytest.approx(way, abs=0.1)
        assert np.mean(posed["Forearm.L"][:, 0, 3] - posed["Arm.L"][:, 0, 3]) > 0.08


def test_every_take_of_a_source_is_retargeted(tmp_path):
    (tmp_path / "r.toml").write_text('leave_out_clips = ["Sur*"]\n[[constraint]]\ntype = "retarget"')
    call = [data("characters/dragon.glb"), "--source", data("characters/fox.glb"), "--all-actions"]
    call += ["--recipe", tmp_path / "r.toml"]
    assert bake(*call, "--out", tmp_path / "out.blend") == 0
    rig = next(each for each in (opened(tmp_path / "out.blend"), *bpy.data.objects) if each.ik_stack.entries)
    bakes = sorted(action.name for action in bpy.data.actions if action.name.endswith(" IK"))
    assert [name[:3] for name in bakes] == ["Run", "Wal"]
    scenes.compat.play(rig, bpy.data.actions[bakes[1]])
    for paw in ("front_foot_l", "back_foot_r"):
        assert np.ptp(scenes.posed(rig, range(17))[paw][:, 1, 3]) > 0.25


def test_the_map_is_listed_corrected_saved_and_loaded_by_both(tmp_path, library):
    scenes.walking(0.3).name = "Source"
    for each in bpy.data.objects:
        each.select_set(each.name == "Source")
    rig = bpy.context.view_layer.objects.active = bpy.data.objects["Walker"]
    ops.add(type="retarget")
    ops.list_pairs()
    group = rig.ik_stack.entries[0].retarget
    next(pair for pair in group.pairs if pair.bone == "Head").correction = (0.5, 0, 0)
    group.show_reference = True
    bpy.context.view_layer.update()
    assert angle(scenes.now(rig, "Hand.L") - scenes.now(rig, "Arm.L"), [1, 0, 0]) < 0.1
    assert len(overlay.lines(rig)["source"]) == len(rig.data.bones) - 1
    ops.save_map(filepath=str(tmp_path / "map.toml"))
    group.pairs.clear()
    ops.load_map(filepath=str(tmp_path / "map.toml"))
    assert sum(any(pair.correction) for pair in group.pairs) == 1
    call = [*library[:2], library[2] / "amble.glb", "--map", tmp_path / "map.toml", "--out", tmp_path / "out.glb"]
    assert bake(*call) == 0
    head = scenes.posed(Take(tmp_path / "out.glb", "amble").rig, [3])["Head"][0, :3, 1]
    assert angle(head, [0, 0, 1]) == pytest.approx(28.6, abs=1)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--out", "a.bvh"], "holds one clip"),
        (["--out", "a.blend", "--engine", "unity"], "FBX or a glTF"),
        (["--out", "a.fbx", "--root-turning"], "needs --root-motion"),
    ],
)
def test_a_call_that_cannot_work_is_refused(tmp_path, words, said, capsys):
    (tmp_path / "walk.bvh").touch()
    assert bake("hero.glb", "--source", tmp_path, *words) == 2
    assert said in capsys.readouterr().err


@pytest.fixture
def askew(tmp_path):
    """A character that stands aside and faces backward, with a hat on a bone."""
    rig, hat = scenes.walking(0.7), scenes.box("Hat", 0.1, (-0.1, 0.1), (-0.1, 0.1))
    hat.parent, hat.parent_type, hat.parent_bone = rig, "BONE", "Head"
    assert bake(exported(tmp_path / "in.blend"), "--out", tmp_path / "plain.fbx") == 0
    plain = (
        Take(tmp_path / "plain.fbx").joints(TIMES),
        scenes.each_frame(lambda: bpy.data.objects["Hat"].matrix_world.translation, TIMES * 30),
    )
    rig = opened(tmp_path / "in.blend")
    rig.parent = scenes.link("Holder", location=(3, 1, 0))
    rig.parent.rotation_euler.z = np.pi
    return exported(tmp_path / "in.blend"), {**plain[0], "Hat": plain[1]}


@pytest.mark.parametrize(("engine", "up", "metres", "top"), [("unity", "Y", 1, "Hips"), ("unreal", "Z", 0.01, "root")])
def test_an_engines_fbx_has_its_axes_units_and_root(tmp_path, askew, engine, up, metres, top):
    assert bake(askew[0], "--engine", engine, "--out", tmp_path / "out.fbx") == 0
    found = outside.read(tmp_path / "out.fbx", TIMES)
    nodes, to_blender = (
        found["nodes"],
        metres * (np.eye(3) if up == "Z" else np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])),
    )
    assert (found["up"], found["metres"], list(found["takes"])) == (up, pytest.approx(metres), ["Walk"])
    assert sorted(name for name, node in nodes.items() if not node["parent"]) == sorted(["Body", top])
    assert set(nodes) == {*askew[1], "Body", top}
    assert np.allclose(
        [distance(node["matrix"][:3, :3]) for name, node in nodes.items() if name != "Hat"], 1, atol=1e-4
    )
    assert np.allclose(nodes["Body"]["matrix"], np.eye(4), atol=1e-5)
    assert (nodes["Body"]["vertices"] @ to_blender)[:, 2].max() > 0.9
    assert apart(askew[1], {name: places @ to_blender for name, places in found["takes"]["Walk"].items()}) < 1e-3


def test_godots_gltf_faces_front_with_nothing_above_the_skeleton(tmp_path, askew):
    assert bake(askew[0], "--engine", "godot", "--out", tmp_path / "out.gltf") == 0
    assert validator.errors(tmp_path / "out.gltf") == []
    file = json.loads((tmp_path / "out.gltf").read_text())
    assert [file["nodes"][each]["name"] for each in file["scenes"][0]["nodes"]] == ["Hips", "Body"]
    assert apart(Take(tmp_path / "out.gltf").joints(TIMES), askew[1]) < 1e-3


def test_an_fbx_comes_back_with_its_nodes_takes_axes_and_units(tmp_path, askew):
    assert bake(askew[0], "--engine", "unreal", "--out", tmp_path / "in.fbx") == 0
    assert bake(tmp_path / "in.fbx", "--out", tmp_path / "out.fbx") == 0
    before, after = (outside.read(tmp_path / name, TIMES) for name in ("in.fbx", "out.fbx"))
    for each in (before, after):
        each["nodes"] = {name: node["parent"] for name, node in each["nodes"].items()}
    assert distance(*(each.pop("takes")["Walk"]["Toe.L"] for each in (before, after))).max() < 0.3
    assert before == after


def test_what_moves_beside_the_bones_is_in_the_same_take(tmp_path):
    rig, socket = scenes.walking(0.7), scenes.link("Socket")
    socket.parent, bpy.context.scene.name = rig, "Armature|march"
    scenes.key(socket, "location", {1: (0, 0, 0), 19: (1, 0, 0)})
    exported(tmp_path / "in.fbx", bake_anim_use_all_actions=False, bake_anim_use_nla_strips=False)
    assert bake(tmp_path / "in.fbx", "--out", tmp_path / "out.fbx") == 0
    takes = outside.read(tmp_path / "out.fbx", TIMES)["takes"]
    assert list(takes) == ["Armature|march"]
    assert np.ptp(takes["Armature|march"]["Socket"], axis=0)[0] == pytest.approx(100, abs=0.1)


def test_rigify_takes_a_clip_and_exports_as_a_game_skeleton(tmp_path):
    source = scenes.walking(0.7)
    wanted = scenes.posed(source, 1 + TIMES * 30)
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.object.armature_basic_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    rig = bpy.context.object
    bpy.ops.object.mode_set(mode="OBJECT")
    addon_utils.disable("rigify", default_set=True)
    api.bake(rig, api.Stack.of(api.Retarget(source.name, contacts=True), api.RootMotion()), (1, 22))
    rig_name = rig.name
    played, deforming = scenes.posed(rig, 1 + TIMES * 30), {bone.name for bone in rig.data.bones if bone.use_deform}
    for ours, theirs in ((("thigh", "shin"), ("Thigh", "Shin")), (("forearm", "hand"), ("Forearm", "Hand"))):
        own, other = (
            [each[name][:, :3, 3] for name in names]
            for each, names in (
                (played, [f"DEF-{each}.L" for each in ours]),
                (wanted, [f"{each}.L" for each in theirs]),
            )
        )
        assert angle(own[1] - own[0], other[1] - other[0]).max() < 10
    assert (
        bake(exported(tmp_path / "in.blend"), "--armature", rig.name, "--as-baked", "--out", tmp_path / "out.fbx") == 0
    )
    found = outside.read(tmp_path / "out.fbx", TIMES)
    parents = {name: node["parent"] for name, node in found["nodes"].items() if name != rig_name}
    assert set(parents) == deforming | {"root"}
    assert [name for name, parent in parents.items() if parent not in deforming] == ["root", "DEF-spine"]
    assert [parents[f"DEF-{name}.L"] for name in ("thigh", "upper_arm", "shoulder")] == [
        "DEF-spine",
        "DEF-shoulder.L",
        "DEF-spine.003",
    ]
    (take,) = found["takes"].values()
    assert np.ptp(take["root"][:, 2]) > 55
    to_blender = 0.01 * np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
    off = {name: distance(take[name] @ to_blender, played[name][:, :3, 3]).max() for name in deforming}
    assert {name: each for name, each in off.items() if each > 1e-3} == {}


@pytest.mark.parametrize(("character", "clip"), [("godette.vrm", "walk_local_axes"), ("knight.glb", "run")])
def test_a_capture_on_a_real_character_passes_the_check(tmp_path, character, clip):
    out = tmp_path / "out" / f"{clip}.glb"
    call = [data(f"characters/{character}"), "--source", data(f"mocap/{clip}.bvh").with_suffix(".bv?")]
    assert bake(*call, "--engine", "godot", "--out", out.parent) == check(out) == 0


def test_a_shuffle_does_not_become_a_skid_on_a_heavier_body(tmp_path):
    call = [data("builds/human_fat.glb"), "--source", data("touch/lean_on_stool_2.bvh")]
    assert bake(*call, "--out", tmp_path / "out.blend") == check(tmp_path / "out.blend") == 0


def test_the_command_keeps_arms_out_of_a_stout_body_and_check_measures_it(tmp_path, capsys):
    empty_scene()
    rig = scenes.walking(0.6, 1.0)
    (mesh,) = rig.children
    trunk = {mesh.vertex_groups[name].index for name in ("Hips", "Spine")}
    stout = [vertex for vertex in mesh.data.vertices if vertex.groups[0].group in trunk]
    for vertex in stout:
        vertex.co.x, vertex.co.y = 2 * vertex.co.x, 2 * vertex.co.y
    faces = [
        face.vertices[:] for face in mesh.data.polygons if mesh.data.vertices[face.vertices[0]].groups[0].group in trunk
    ]
    arm = [
        vertex.index for vertex in mesh.data.vertices if vertex.groups[0].group == mesh.vertex_groups["Forearm.L"].index
    ]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "in.blend"))

    def depth(path):
        opened(path)
        found = 0.0
        for frame in range(1, 19, 3):
            bpy.context.scene.frame_set(frame)
            posed = next(each for each in bpy.data.objects if each.type == "MESH").evaluated_get(
                bpy.context.evaluated_depsgraph_get()
            )
            points = [vertex.co.copy() for vertex in posed.data.vertices]
            tree = BVHTree.FromPolygons(points, faces)
            nearest = ((points[index], *tree.find_nearest(points[index])) for index in arm)
            found = max(found, *(far for point, spot, normal, _, far in nearest if (point - spot).dot(normal) < 0), 0.0)
        return found

    report = tmp_path / "report.json"
    assert check(tmp_path / "in.blend", "--report", report) == 0
    assert "Self-penetration" in capsys.readouterr().out
    given = depth(tmp_path / "in.blend")
    assert given > 0.05
    assert '"self_penetration": {' in report.read_text()
    assert check(tmp_path / "in.blend", "--self-collision") == 1
    assert "on frames" in capsys.readouterr().out
    assert bake(tmp_path / "in.blend", "--self-collision", "--out", tmp_path / "out.blend") == 0
    assert depth(tmp_path / "out.blend") < 0.012
    assert check(tmp_path / "out.blend") == 0
