"""The samples that no other test takes through the command line."""

import csv
import json

import bpy
import numpy as np
import pytest
from mathutils import Vector
from support import data, scenes
from support.command import bake
from support.files import Take, apart, exported
from support.kinematics import distance

from ik_addon.formats import markers

CMU = 0.0564


def creep(path):
    """Metres a second, on each step of 1/30 s, of the stillest ankle or toe."""
    take = Take(path)
    joints = take.joints(np.arange(1 / 30, take.seconds, 1 / 30))
    low = np.array([places for name, places in joints.items() if name.endswith(("Foot", "Ankle", "Toe", "ToeBase"))])
    return distance(np.diff(low[..., :2], axis=1)).min(0) * 30


@pytest.mark.parametrize(
    "name", ["walk_second", "walk_turns", "sidestep", "dance", "jumps_long", "run", "walk_start_stop"]
)
def test_mocap_keeps_its_length_and_its_path_and_creeps_less(tmp_path, name):
    source = data(f"mocap/{name}.bvh")
    assert bake(source, "--scale", CMU, "--out", tmp_path / "out.blend") == 0
    rows = np.array([row.split() for row in source.read_text().split("Frame Time:")[1].splitlines()[1:] if row], float)
    take = Take(tmp_path / "out.blend")
    assert take.seconds == pytest.approx((len(rows) - 1) / 120)
    hips = take.joints(np.arange(1, len(rows), 40) / 120)["Hips"]
    assert distance(hips[:, :2], CMU * rows[1::40, [0, 2]] * [1, -1]).max() < 0.1
    before, after = CMU * creep(source), creep(tmp_path / "out.blend")
    left = 0.9 if name == "sidestep" else 0.6  # its feet mostly roll, which moves their joints and is no fault
    assert np.median(after[before < 0.3]) < left * np.median(before[before < 0.3])


@pytest.mark.parametrize(
    "name", ["stairs", "stairs_wood", "floor_dirt_large_rocky", "floor_tile_large_rocks", "platform"]
)
def test_a_walk_stands_on_each_terrain(tmp_path, name):
    rig, ground = scenes.walking(1.0), data(f"terrain/{name}.glb")
    size, stand = (3.0, (0, 0, 3.0)) if "stairs" in name else (1.0, (0, 0.6, 0.3))
    rig.parent = scenes.link("Place", location=stand)
    rig.parent.scale = (size,) * 3
    assert bake(exported(tmp_path / "in.blend"), "--ground", ground, "--out", tmp_path / "out.blend") == 0
    corners = scenes.soles(Take(tmp_path / "out.blend").rig)["L"][9, ::2].reshape(2, 2, 2, 3)  # parts, sides, ends
    shares = np.linspace([1, 0], [0, 1], 12)
    sole = np.einsum("as,be,psei->pabi", shares, shares, corners).reshape(-1, 3)
    bpy.data.objects.remove(bpy.data.objects["Body"])
    scene, depsgraph = bpy.context.scene, bpy.context.evaluated_depsgraph_get()
    hits = [scene.ray_cast(depsgraph, Vector((x, y, z + 0.3)), Vector((0, 0, -1))) for x, y, z in sole]
    assert abs(min(z - hit[1].z for z, hit in zip(sole[:, 2], hits, strict=True) if hit[0])) < 0.01 * size


def test_a_vrm_takes_a_clip_and_a_rig_with_two_roots_becomes_a_bvh(tmp_path):
    call = [data("characters/godette.vrm"), "--source", data("mocap/run.bvh")]
    assert bake(*call, "--out", tmp_path / "run.glb") == 0
    take = Take(tmp_path / "run.glb")
    assert take.seconds == pytest.approx(172 / 120, abs=1 / 30)
    assert np.ptp(take.joints(np.linspace(0, take.seconds, 9))["foot.l_Armature"][:, 1]) > 2

    call, times = [data("characters/dragon.glb"), "--action", "Walk", "--out"], np.arange(0, 30, 5) / 24
    assert bake(*call, tmp_path / "walk.blend") == bake(*call, tmp_path / "walk.bvh") == 0
    assert apart(Take(tmp_path / "walk.blend").joints(times), Take(tmp_path / "walk.bvh").joints(times)) < 1e-3


def test_a_snake_has_no_legs_and_reaches_with_a_chain(tmp_path, capfd):
    call = [data("characters/snake.glb"), "--action", "Idle", "--out", tmp_path / "out.blend"]
    (tmp_path / "feet.toml").write_text('[[constraint]]\ntype = "foot_plant"')
    assert bake(*call) == 0
    assert bake(*call, "--recipe", tmp_path / "feet.toml") == 1
    assert "cannot tell which bones" in capfd.readouterr().err
    root = Take(call[0], "Idle").joints(np.zeros(1))["tail10"][0]
    target = (root + np.array([0.5, 0.5, 0.5])).tolist()
    (tmp_path / "r.toml").write_text(
        f'[[constraint]]\ntype = "fabrik"\nroot = "tail10"\ntip = "tail_tip"\neffector = "head"\ntarget = {target}'
    )
    assert bake(*call, "--recipe", tmp_path / "r.toml") == 0
    assert distance(Take(tmp_path / "out.blend").joints(np.array([0, 1]))["tail_tip"], target).max() < 1e-3


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("opensim_blank_gaps_mm.trc", 464),
        ("opensim_nan_gaps_mm.trc", 5),
        ("opensim_exponent_m.trc", 5),
        ("opensim_wrong_frame_count_mm.trc", 73),
        ("pose2sim_balancing_m.trc", 100),
        ("opensim_walking.c3d", 806),
        ("pyomeca_upper_limb.c3d", 580),
    ],
)
def test_a_free_bone_follows_a_marker_of_each_file(tmp_path, name, rows):
    if name.endswith(".c3d"):
        pytest.importorskip("c3d")
    path = data(f"shoulder/variants/{name}")
    capture = markers.load(path)
    best = int(np.isfinite(capture.points[..., 0]).sum(0).argmax())
    scenes.walking(0.1)
    tie = f'{{ bone = "Hips", label = {json.dumps(capture.labels[best])} }}'
    (tmp_path / "r.toml").write_text(f'[[constraint]]\ntype = "full_body"\nfree_root = true\nmarkers = [{tie}]')
    call = [exported(tmp_path / "in.blend"), "--recipe", tmp_path / "r.toml", "--markers", path]
    assert bake(*call, "--out", tmp_path / "out.csv") == 0
    with (tmp_path / "out.csv").open() as file:
        table = list(csv.DictReader(file))
    assert len(table) == rows
    assert float(table[-1]["time_s"]) - float(table[0]["time_s"]) == pytest.approx((rows - 1) / capture.rate, rel=1e-5)
    assert max(float(row["mean_residual_mm"]) for row in table) < 1
