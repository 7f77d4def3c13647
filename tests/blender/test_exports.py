"""What goes in comes out again."""

import json

import bpy  # first, since the wheel has no addon_utils before

# isort: split
import addon_utils
import numpy as np
import pytest
from support import data, scenes, validator
from support.command import bake
from support.files import Take, apart, contents, exported
from support.gltf import File

TIMES = np.arange(10) / 30


@pytest.fixture
def character(tmp_path):
    """With a hat on a bone, a texture, a keyed shape key, and a second clip that keys one bone alone."""
    rig, body, hat = scenes.walking(1.0), bpy.data.objects["Body"], scenes.box("Hat", 0.1, (-0.1, 0.1), (-0.1, 0.1))
    hat.parent, hat.parent_type, hat.parent_bone = rig, "BONE", "Head"
    hat.data.uv_layers.new()
    felt, image = bpy.data.materials.new("Felt"), bpy.data.images.new("Weave", 4, 4)
    image.pixels[0] = 0.5
    image.pack()
    if felt.node_tree is None:
        felt.use_nodes = True
    texture = felt.node_tree.nodes.new("ShaderNodeTexImage")
    texture.image = image
    felt.node_tree.links.new(texture.outputs[0], felt.node_tree.nodes["Principled BSDF"].inputs[0])
    hat.data.materials.append(felt)
    body.shape_key_add(name="Basis")
    smile = body.shape_key_add(name="Smile")
    smile.data[0].co.z += 0.05
    scenes.key(smile, "value", {1: 0.0, 31: 1.0})
    walk = rig.animation_data.action
    scenes.compat.play_new(rig, "Nod").use_fake_user = True
    scenes.key(rig.pose.bones["Head"], "rotation_quaternion", {1: (1, 0, 0, 0), 11: (0.8, 0.6, 0, 0)})
    scenes.compat.play(rig, walk)
    held = contents()
    scenes.box("Floor", 0.2)
    return exported(tmp_path / "in.blend"), held


@pytest.mark.parametrize("suffix", ["fbx", "glb", "gltf"])
def test_meshes_materials_shape_keys_and_other_clips_are_still_there(tmp_path, character, suffix):
    source, held = character
    out = tmp_path / "new" / f"out.{suffix}"
    assert bake(source, "--out", out) == 0
    assert Take(out, "Walk").joints(TIMES)["Toe.L"][8, 2] == pytest.approx(0.222, abs=0.003)
    assert contents() == held
    assert [tuple(image.size) for image in bpy.data.images] == [(4, 4)]
    assert any("key_blocks" in path for action in bpy.data.actions for path, _ in scenes.keys_of(action))

    nod = Take(out, "Nod")
    assert nod.seconds == pytest.approx(1 / 3)
    first, last = scenes.posed(nod.rig, [nod.first, nod.first + nod.seconds * nod.rate])["Head"][:, :3, 1]
    assert first @ last == pytest.approx(np.cos(2 * np.arccos(0.8)), abs=1e-4)
    joints = nod.joints(TIMES)
    assert joints["Hips"][0, 2] - joints["Foot.L"][0, 2] == pytest.approx(0.875, abs=1e-3)  # at rest, and not mid-step


@pytest.mark.parametrize("suffix", ["glb", "gltf"])
def test_the_gltf_is_valid(tmp_path, character, suffix):
    assert bake(character[0], "--contacts", "--scale", 2, "--out", tmp_path / f"a walk.{suffix}") == 0
    assert validator.errors(tmp_path / f"a walk.{suffix}") == []


def test_a_gltf_leaves_the_images_of_others_alone(tmp_path, character):
    (tmp_path / "Weave.png").write_text("another character's")
    assert bake(character[0], "--out", tmp_path / "out.gltf") == 0
    assert (tmp_path / "Weave.png").read_text() == "another character's"
    assert (tmp_path / "out_textures" / "Weave.png").read_bytes().startswith(b"\x89PNG")


def test_the_validator_finds_what_is_wrong(tmp_path):
    (tmp_path / "bad.gltf").write_text('{"asset": {"version": "2.0"}, "scene": 3}')
    assert ("UNRESOLVED_REFERENCE", "/scene") in validator.errors(tmp_path / "bad.gltf")


def test_an_fbx_keeps_a_bone_that_slides_away_from_its_parents_end(tmp_path):
    rig = scenes.walking(0.5)
    scenes.key(rig.pose.bones["Hand.L"], "location", {1: (0, 0, 0), 16: (0, 0.2, 0)})
    assert bake(exported(tmp_path / "in.fbx"), "--out", tmp_path / "out.blend") == 0
    joints = Take(tmp_path / "out.blend").joints(np.array([0, 0.5]))
    assert np.diff(np.linalg.norm(joints["Hand.L"] - joints["Forearm.L"], axis=1))[0] > 0.19


def test_takes_keep_their_names_from_format_to_format(tmp_path, character):
    source = character[0]
    for trip, suffix in enumerate(["glb", "fbx", "fbx", "gltf"]):
        assert (
            bake(source, "--action", "Nod" if suffix == "gltf" else "Walk", "--out", tmp_path / f"{trip}.{suffix}") == 0
        )
        source = tmp_path / f"{trip}.{suffix}"
    animations = json.loads(source.read_text())["animations"]
    paths = {each["name"]: [channel["target"]["path"] for channel in each["channels"]] for each in animations}
    assert sorted(name for name in paths if "rotation" in paths[name]) == ["Nod", "Walk"]
    assert sum("weights" in listed for listed in paths.values()) == 2


@pytest.mark.parametrize("suffix", ["fbx", "glb", "bvh"])
def test_a_bone_that_is_posed_and_not_keyed_stays_posed(tmp_path, suffix):
    rig = scenes.walking(0.5)
    rig.pose.bones["Arm.L"].location.y = 0.1
    other = rig.animation_data.action.copy()
    other.name, other.use_fake_user = "Amble", True
    source = exported(tmp_path / "in.blend")
    assert bake(source, "--out", tmp_path / "out.blend") == bake(source, "--out", tmp_path / f"out.{suffix}") == 0
    assert (
        apart(Take(tmp_path / "out.blend").joints(TIMES), Take(tmp_path / f"out.{suffix}", "Walk").joints(TIMES)) < 1e-3
    )


def test_a_real_character_goes_through_every_format(tmp_path):
    source, action, other = data("characters/fox.glb"), "Run", "Survey"
    for suffix in ("blend", "fbx", "glb", "bvh"):
        assert bake(source, "--action", action, "--out", tmp_path / f"out.{suffix}") == 0
    times = np.arange(16) / 24
    baked, untouched = Take(tmp_path / "out.blend").joints(times), Take(source, other).joints(times)
    held, clips = contents(), len(bpy.data.actions)
    assert apart(baked, Take(tmp_path / "out.bvh").joints(times)) < 1e-3
    for suffix in ("fbx", "glb"):
        assert apart(baked, Take(tmp_path / f"out.{suffix}", action).joints(times)) < 1e-3
        assert (contents(), len(bpy.data.actions)) == (held, clips)
        assert apart(untouched, Take(tmp_path / f"out.{suffix}", other).joints(times)) < 1e-3
    assert validator.errors(tmp_path / "out.glb") == []


@pytest.mark.parametrize("suffix", ["fbx", "glb"])
def test_a_mesh_keeps_its_modifiers_and_its_keyed_shape_keys(tmp_path, suffix):
    rig, half = scenes.walking(0.3), scenes.box("Mask", 1.7, (-0.2, -0.1), (0.0, 0.1))
    half.parent = rig
    half.vertex_groups.new(name="Arm.L").add(range(8), 1.0, "REPLACE")
    half.vertex_groups.new(name="Arm.R")
    half.modifiers.new("Mirror", "MIRROR")
    half.modifiers.new("Armature", "ARMATURE").object = rig
    half.modifiers.new("Subdivision", "SUBSURF")
    half.shape_key_add(name="Basis")
    for point in (wide := half.shape_key_add(name="Wide")).data:
        point.co.x += 0.1  # which opens the seam that the mirror welds
    scenes.key(wide, "value", {1: 0.0, 10: 1.0})
    assert bake(exported(tmp_path / "in.blend"), "--out", tmp_path / f"out.{suffix}") == 0
    Take(tmp_path / f"out.{suffix}", "Walk")
    (mask,) = (each for each in bpy.data.objects if each.type == "MESH" and each.name.startswith("Mask"))
    basis, wide = (np.array([each.co for each in block.data]) for block in mask.data.shape_keys.key_blocks)
    assert len(mask.data.loop_triangles) >= 80
    assert basis[:, 0].min() == pytest.approx(-basis[:, 0].max(), abs=1e-5)
    assert np.ptp(wide[:, 0]) - np.ptp(basis[:, 0]) == pytest.approx(0.2, abs=0.04)
    weighted = {mask.vertex_groups[each.group].name for vertex in mask.data.vertices for each in vertex.groups}
    assert weighted == {"Arm.L", "Arm.R"}
    assert any("Wide" in path for action in bpy.data.actions for path, _ in scenes.keys_of(action))


def test_every_image_of_a_glb_is_in_the_fbx(tmp_path):
    scenes.walking(0.3)
    body, material = bpy.data.objects["Body"], scenes.compat.node_material("Cloth")
    body.data.uv_layers.new()
    body.data.materials.clear()
    body.data.materials.append(material)
    nodes, links = material.node_tree.nodes, material.node_tree.links
    for size, name in enumerate(("Base Color", "Roughness", "Emission Color"), 2):
        texture = nodes.new("ShaderNodeTexImage")
        texture.image = bpy.data.images.new("Map", size, size)
        texture.image.pixels[0] = 0.5
        texture.image.pack()
        links.new(texture.outputs[0], nodes["Principled BSDF"].inputs[name])
    nodes["Principled BSDF"].inputs["Emission Strength"].default_value = 1.0
    given = File(exported(tmp_path / "in.gltf", export_format="GLTF_SEPARATE"))
    given.tree["materials"][0]["pbrMetallicRoughness"]["baseColorFactor"] = [1, 0.5, 0.5, 1]
    given.path.write_text(json.dumps(given.tree))
    assert bake(given.path, "--out", tmp_path / "in.glb") == 0
    assert bake(tmp_path / "in.glb", "--out", tmp_path / "out.fbx") == 0
    assert [given.bytes_of(each) in (tmp_path / "out.fbx").read_bytes() for each in given.tree["images"]] == [True] * 3
    Take(tmp_path / "out.fbx")
    colour = bpy.data.materials["Cloth"].node_tree.nodes["Principled BSDF"].inputs["Base Color"]
    assert tuple(colour.links[0].from_node.image.size) == (2, 2)


def test_a_take_of_an_fbx_has_its_own_name_in_a_gltf_and_starts_at_zero(tmp_path):
    scenes.walking(0.3)
    bpy.context.scene.name = "march"
    exported(tmp_path / "in.fbx", bake_anim_use_all_actions=False, bake_anim_use_nla_strips=False)
    (tmp_path / "in.fbx").write_bytes(
        (tmp_path / "in.fbx").read_bytes().replace(b"march\0\1AnimLayer", b"Base0\0\1AnimLayer")
    )
    assert bake(tmp_path / "in.fbx", "--out", tmp_path / "out.glb") == 0
    assert list(File(tmp_path / "out.glb").takes) == ["march"]
    assert bake(tmp_path / "in.fbx", "--frames", "3:8", "--engine", "godot", "--out", tmp_path / "part.glb") == 0
    assert File(tmp_path / "part.glb").span("march") == (0, pytest.approx(5 / 30))


def test_an_add_on_that_the_user_has_turned_off_is_used_and_stays_off(tmp_path):
    scenes.walking(0.3)
    source = exported(tmp_path / "in.blend")
    addon_utils.disable("io_scene_gltf2", default_set=True)
    try:
        assert bake(source, "--out", tmp_path / "out.glb") == 0
        assert bake(tmp_path / "out.glb", "--out", tmp_path / "again.glb") == 0
        assert "io_scene_gltf2" not in bpy.context.preferences.addons
    finally:
        addon_utils.enable("io_scene_gltf2", default_set=True)
    assert list(File(tmp_path / "again.glb").takes) == ["Walk"]


def test_a_loop_for_godot_has_the_ending_by_which_that_loops_it(tmp_path):
    scenes.walking(1.1, 1.0)
    assert bake(exported(tmp_path / "in.glb"), "--loop", "--engine", "godot", "--out", tmp_path / "out.glb") == 0
    assert list(File(tmp_path / "out.glb").takes) == ["Walk-loop"]
