"""Export options in combination. Every two values of any two options meet in some case."""

import random
from dataclasses import replace
from itertools import combinations, product

import bpy
import numpy as np
import pytest
from mathutils import Matrix
from support.command import bake
from support.files import Take, exported
from support.gltf import File
from support.kinematics import distance, heads, moved, placing

from ik_addon.blender.files.importing import empty_scene
from ik_addon.examples import stairs, walker

OPTIONS = {
    "engine": ["", "unity", "unreal", "godot"],
    "format": ["fbx", "glb", "gltf"],
    "mode": ["keep", "extract", "in-place"],
    "range": ["whole", "part"],
    "scale": [1, 0.01],
    "facing": [0, 90, 180],
    "rate": [24, 30, 60],
    "input": ["blend", "glb", "fbx"],
    "travel": ["object", "hips", "source"],
}
SECONDS, PART = 1.5, (1 / 6, 4 / 3)  # sixths of a second are whole frames at every rate
ASIDE, ELSEWHERE = placing(shift=(3, 1, 0)), placing((0, 0, 1), 140, shift=(2, -1, 0))


def pairwise(seed=1):
    """Greedily: of some random cases, the one with most pairs that no earlier case has."""
    chance, cases = random.Random(seed), []
    values = [[(name, value) for value in listed] for name, listed in OPTIONS.items()]
    missing = {pair for first, second in combinations(values, 2) for pair in product(first, second)}
    while missing:
        drawn = [[chance.choice(each) for each in values] for _ in range(300)]
        cases.append(max(drawn, key=lambda case: len(missing.intersection(combinations(case, 2)))))
        missing -= set(combinations(cases[-1], 2))
    return [dict(each) for each in cases]


def character(rate, scale=1, facing=0, travel="hips"):
    """The walker stands aside and rests facing this way. On the hips, its walk is a capture that crosses the room."""
    empty_scene()
    scene, walk, turn = bpy.context.scene, walker.walk(SECONDS, rate), placing((0, 0, 1), facing)
    scene.render.fps, scene.frame_end, path = rate, len(walk), walk.to_world
    pose = replace(walk, to_world=np.tile(np.eye(4), (len(walk), 1, 1)))
    if travel == "hips":
        pose.carry(0, ELSEWHERE @ path)
    pose.translation[:] /= scale
    pose.to_world[:] = ASIDE @ (turn @ path if travel == "object" else np.eye(4))
    rig = stairs.character(pose)
    for data in (rig.data, bpy.data.objects["Body"].data):
        data.transform(Matrix((turn @ placing(scale=1 / scale)).tolist()))
    rig.scale = [scale] * 3
    return rig


@pytest.mark.parametrize("case", pairwise(), ids=lambda case: "-".join(str(each or "none") for each in case.values()))
def test_the_walk_comes_out_as_asked(tmp_path, case):
    engine, mode, rate, is_retarget = case["engine"], case["mode"], case["rate"], case["travel"] == "source"
    call = ["--root-motion", mode, "--recipe", tmp_path / "r.toml", *["--engine", engine] * bool(engine)]
    entry = 'type = "retarget"' if is_retarget else 'type = "smooth"\ninfluence = 0'
    (tmp_path / "r.toml").write_text(f"[[constraint]]\n{entry}")
    if is_retarget:
        character(rate).location = (0, 0, 0)
        call += ["--source", exported(tmp_path / "capture.glb")]
    character(rate, case["scale"], case["facing"], case["travel"])
    bpy.context.scene.name = "Walk"
    options = {"bake_anim_use_all_actions": False, "bake_anim_use_nla_strips": False} if case["input"] == "fbx" else {}
    given, out = exported(tmp_path / f"in.{case['input']}", **options), tmp_path / f"out.{case['format']}"
    start, end = PART if case["range"] == "part" else (0, SECONDS)
    if case["range"] == "part":
        call += ["--frames", f"{1 + round(start * rate)}:{1 + round(end * rate)}"]
    assert bake(given, *call, "--out", out) == 0

    name = "capture" if is_retarget else "Walk"
    if not (engine or is_retarget or mode != "keep"):
        start, end = 0, SECONDS  # the rest of the clip stays around the part that was baked
    take, times = Take(out, name), np.arange(round(6 * (end - start)) + 1) / 6
    assert take.seconds == pytest.approx(end - start, abs=1e-3)
    if case["format"] != "fbx" and (engine or case["input"] != "glb"):
        assert File(out).span(name)[0] == 0

    walk = walker.walk(SECONDS, 6)[np.round(6 * (start + times)).astype(int)]
    found, wanted = take.joints(times), np.array(heads(walk, *walk.skeleton.names))
    joints, ahead = np.array([found[each] for each in walk.skeleton.names]), np.outer(times, (0, -1, 0))
    assert np.abs(distance(joints, joints[0]) - distance(wanted, wanted[0])).max() < 2e-3
    turn = placing((0, 0, 1), 0 if is_retarget else case["facing"]) @ (
        np.eye(4) if case["travel"] == "object" else ELSEWHERE
    )
    at_origin = wanted + np.array([0, start, 0]) - ahead * (mode == "in-place")
    if engine:
        assert distance(joints, at_origin).max() < 0.05
    elif mode == "in-place":
        assert distance(joints - joints[0], (at_origin - at_origin[0]) @ turn[:3, :3].T).max() < 2e-3
        assert np.ptp(joints[0], axis=0).max() < 0.06
    else:
        assert distance(joints, moved(ASIDE @ turn, wanted)).max() < 2e-3
    assert ("root" in found) == (mode == "extract" or engine == "unreal")
    if engine and "root" in found and mode != "keep":
        assert distance(found["root"], ahead * (mode == "extract")).max() < 0.05
        assert distance(found["root"][0]) < 1e-3

    body = bpy.data.objects["Body"].evaluated_get(bpy.context.evaluated_depsgraph_get())
    skin = np.array([body.matrix_world @ each.co for each in body.data.vertices])
    assert distance(skin[:, None], joints[:, -1]).min(1).max() < 0.3
    assert skin[:, 2].min() == pytest.approx(0, abs=0.02)
