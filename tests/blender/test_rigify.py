import bpy
import numpy as np
import pytest
from support import rigs, scenes
from support.kinematics import angle, distance

from ik_addon import api
from ik_addon.blender import compat
from ik_addon.blender.live import state

ops = bpy.ops.ik_stack


@pytest.fixture(params=["IK", "IK with poles", "FK"])
def rig(request):
    """A Rigify human who crouches a little and drifts sideways, with bent arms and feet that slide."""
    rig = rigs.generated()
    bones, bpy.context.scene.frame_end = rig.pose.bones, 20
    rigs.switch(rig, request.param)
    for side in "LR":
        for name, half in (("thigh_fk", -0.2), ("shin_fk", 0.4), ("foot_fk", -0.2), ("forearm_fk", 0.4)):
            bones[f"{name}.{side}"].rotation_quaternion = (np.cos(half), np.sin(half), 0, 0)
    scenes.key(bones["torso"], "location", {1: (0, 0, -0.1), 20: (0, 0, -0.1)})
    scenes.key(bones["root"], "location", {1: (0, 0, 0), 20: (0.08, 0, 0)})
    return rig


def keyed_bones(rig):
    return {curve.data_path.split('"')[1] for curve in compat.curves(rig) if curve.data_path.startswith("pose")}


def test_plant_feet_drives_the_controls_in_use(rig):
    scenes.box("Step", 0.35, x=(0.03, 2))
    scenes.box("Floor", 0.2)
    before = scenes.posed(rig)
    ops.plant_feet()
    live = scenes.posed(rig)
    assert state.of(rig).entries[0].warnings == []
    ops.bake()
    after = scenes.posed(rig)
    left, right = (after[f"DEF-toe.{side}"][:, :3, 3] for side in "LR")
    assert max(np.ptp(left, axis=0).max(), np.ptp(right, axis=0).max()) < 0.001
    assert [left[0, 2], right[0, 2]] == pytest.approx([0.37, 0.22], abs=0.015)
    for name in ("DEF-shin.L", "DEF-toe.R", "DEF-hand.L"):
        assert distance(after[name][:, :3, 3], live[name][:, :3, 3]).max() < 1e-4
    assert np.allclose(*(np.linalg.inv(each["chest"]) @ each["DEF-hand.L"] for each in (before, after)), atol=1e-3)
    assert all(rig.pose.bones[name].custom_shape for name in keyed_bones(rig))
    assert {"torso", "shin_fk.L" if rig.pose.bones["thigh_parent.L"]["IK_FK"] else "foot_ik.L"} <= keyed_bones(rig)


def test_a_pin_drives_the_controls_in_use(rig):
    ops.pin(bone="hand_ik.R", frame_start=5, frame_end=15, ease=3)
    ops.bake()
    hand = scenes.posed(rig, range(5, 16))["DEF-hand.R"]
    assert np.ptp(hand, axis=0).max() < 0.001
    assert all(name.endswith(".R") and "foot" not in name for name in keyed_bones(rig) - {"root", "torso"})
    assert all(rig.pose.bones[name].custom_shape for name in keyed_bones(rig))


@pytest.mark.parametrize("tip", ["head", "DEF-spine.006"])
def test_the_head_looks_at_its_target_and_only_its_controls_get_keys(rig, tip):
    mark, before = np.array([2.0, -3.0, 1.7]), keyed_bones(rig)
    (looking,) = api.bake(rig, api.Stack.of(api.LookAt(tip, mark))).reports
    head = scenes.posed(rig)["DEF-spine.006"]
    ahead = head[:, :3, :3] @ np.array(rig.data.bones["DEF-spine.006"].matrix_local)[1, :3] * -1
    assert angle(ahead, mark - head[:, :3, 3]).max() < 0.1
    assert not looking.outcome.reasons.any()
    assert keyed_bones(rig) - before == {"neck", "head"}


def test_a_status_says_where_the_rig_itself_leaves_the_pose(rig):
    mark = np.array([2.0, -3.0, 1.7])
    rig.pose.bones["head"].constraints.new("LIMIT_ROTATION").use_limit_y = True
    (looking,) = api.bake(rig, api.Stack.of(api.LookAt("head", mark))).reports
    head = scenes.posed(rig)["head"]
    ahead = head[:, :3, :3] @ np.array(rig.data.bones["head"].matrix_local)[1, :3] * -1
    on_line = head[:, :3, 3] + ahead * distance(head[:, :3, 3], mark)[:, None]
    assert looking.outcome.missed == pytest.approx(distance(on_line, mark), abs=0.005)
    assert looking.outcome.reasons.all()


def test_a_mirrored_loop_is_keyed_on_the_controls(rig):
    bones, is_fk = rig.pose.bones, rig.pose.bones["thigh_parent.L"]["IK_FK"]
    control, turn = bones["forearm_fk.L" if is_fk else "hand_ik.L"], (0.8, 0.6, 0, 0)
    scenes.key(control, *(("rotation_quaternion", {1: turn}) if is_fk else ("location", {1: (0, -0.2, 0.05)})))
    scenes.key(bones["chest"], "rotation_quaternion", {1: (1, 0, 0, 0.1), 20: (1, 0.05, 0, 0.1)})
    hand = scenes.posed(rig, [10])["DEF-hand.L"][0, :3, 3] - scenes.posed(rig, [10])["torso"][0, :3, 3]
    baked = api.bake(rig, api.Stack.of(api.Mirror(), api.Cycle(find=False)))
    assert baked.warnings == []
    assert not [name for name in keyed_bones(rig) if name.startswith(("DEF", "ORG", "MCH"))]
    posed = {name: each[:, :3, 3] for name, each in scenes.posed(rig).items()}
    assert max(distance(each[0], each[-1]) for name, each in posed.items() if name.startswith("DEF")) < 0.002
    assert distance((posed["DEF-hand.R"] - posed["torso"])[9, 2:], hand[2:]) < 0.01
    assert abs(distance(posed["DEF-hand.R"][9], posed["torso"][9]) - distance(hand)) < 0.01
