"""Controls in Pose Mode, a palm on a surface, and rigs that have IK of their own."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix
from support import feet, scenes
from support.command import bake, opened
from support.kinematics import angle, distance, moved

from ik_addon import api
from ik_addon.blender.scene.rig import editing_bones

ops = bpy.ops.ik_stack
ARM = ("Forearm.L", "Hand.L")


def arm(rig, frames=None):
    posed = scenes.posed(rig, frames)
    return np.stack([posed[name][:, :3, 3] for name in ARM], axis=1)


def reaching(rig):
    scenes.activate(rig, "Hand.L")
    ops.add(type="two_bone")
    return rig.ik_stack.entries[-1]


@pytest.mark.parametrize("scale", [1.0, 0.01])
def test_bones_take_the_place_of_target_and_pole_and_are_keyed_with_the_pose(scale, tmp_path):
    rig = scenes.walking(1.0, speed=0.2)
    rig.scale = (scale,) * 3
    target = reaching(rig).two_bone.target.object
    scenes.key(target, "location", {1: target.location.copy(), 31: np.add(target.location, (0, -0.2, 0.2 * scale))})
    before = arm(rig)
    ops.targets_to_bones(index=0)
    assert (bpy.context.mode, "Hand.L Pole" in bpy.data.objects) == ("POSE", False)
    assert distance(arm(rig), before).max() < 2e-3 * scale
    bpy.context.scene.frame_set(20)
    control = rig.pose.bones["Hand.L Target"]
    control.matrix = Matrix.Translation((0.3, -0.3, 1.3))
    control.keyframe_insert("location")
    assert distance(arm(rig, [20])[0, 1], rig.matrix_world @ control.head) < 1e-4
    assert any("Hand.L Target" in path for path, _ in scenes.keys_of(bpy.data.actions["Walk"]))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "in.blend"))
    assert bake(tmp_path / "in.blend", "--out", tmp_path / "out.glb") == 0
    assert len(opened(tmp_path / "out.glb").data.bones) == 17


def test_control_bones_snap_and_repeat_the_clip():
    rig = scenes.walking(1.0)
    before = arm(rig)
    reaching(rig)
    ops.targets_to_bones(index=0)
    bpy.context.scene.frame_set(15)
    ops.snap_target(index=0)
    assert distance(arm(rig, [15]), before[14]).max() < 1e-3
    ops.bake_targets(index=0)
    assert distance(arm(rig), before).max() < 1e-3


@pytest.mark.parametrize("as_bones", [False, True])
def test_switching_keys_both_sides_and_nothing_jumps(as_bones):
    rig = scenes.walking(1.0, speed=0.0)
    for curve in [each for each in scenes.compat.curves(rig) if "rm.L" in each.data_path or "Hand.L" in each.data_path]:
        scenes.compat.curves(rig).remove(curve)
    scenes.key(rig.pose.bones["Forearm.L"], "rotation_quaternion", {1: (1, -0.2, 0, 0), 31: (1, -0.5, 0, 0)})
    entry = reaching(rig)
    entry.two_bone.target.object.location += Matrix.Translation((0.1, -0.2, 0.2)).translation
    if as_bones:
        ops.targets_to_bones(index=0)
    for frame, influence in ((10, 0.0), (22, 1.0)):
        before = arm(rig)
        bpy.context.scene.frame_set(frame)
        ops.switch(index=0)
        after = arm(rig)
        assert distance(after, before)[:frame].max() < 1e-3
        assert distance(np.diff(after, axis=0)).max() < 0.035
        assert scenes.each_frame(lambda: entry.influence, [frame - 1, frame, 31]).tolist() == [
            1 - influence,
            influence,
            influence,
        ]
    assert np.ptp(after[10:21, 1], axis=0).max() > 0.02
    assert np.ptp(after[21:, 1], axis=0).max() < 1e-4


def skin_of(rig, group, frames):
    """The vertices that mostly follow a bone, as Blender deforms them."""
    body = next(each for each in rig.children if group in each.vertex_groups)
    index = body.vertex_groups[group].index
    own = [v.index for v in body.data.vertices if any(each.group == index and each.weight > 0.5 for each in v.groups)]

    def look():
        mesh = body.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
        return [body.matrix_world @ mesh.vertices[each].co for each in own]

    return scenes.each_frame(look, frames)


@pytest.mark.parametrize("surface", ["table", "wall", "rail"])
def test_the_palm_rests_on_a_surface_or_slides_along_it(surface):
    rig = scenes.walking(2.0, speed=float(surface == "rail"))
    top, x, thickness = {
        "table": (1.0, (0.3, 1), 0.05),
        "wall": (2.5, (0.5, 0.6), 3),
        "rail": (1.0, (0.38, 0.44), 0.05),
    }[surface]
    scenes.box("It", top, x=x, thickness=thickness)
    ops.pin(bone="Hand.L", frame_start=12, frame_end=50, on="It", palm=True, slide=surface == "rail")
    ops.bake()
    skin, hand = skin_of(rig, "Hand.L", range(12, 51)), scenes.posed(rig, range(12, 51))["Hand.L"]
    gaps, normal = (0.5 - skin[..., 0], (-1, 0, 0)) if surface == "wall" else (skin[..., 2] - top, (0, 0, 1))
    assert np.abs(gaps.min(1)).max() < 0.006
    back = moved(hand @ np.linalg.inv(rig.data.bones["Hand.L"].matrix_local), np.array([[[0, 0, 0]], [[1, 0, 0]]]))
    assert angle(back[1] - back[0], normal).max() < 15
    assert np.ptp(hand[:, 1, 3]) == pytest.approx(1.27 * (surface == "rail"), abs=0.1)
    assert surface != "rail" or np.abs(skin.mean(1)[:, 0] - 0.41).max() < 0.02


def with_own_ik(rig, kind):
    """The walk goes onto IK controls: MMD's with one for the toes, or a game rig's with a pivot and a pole."""
    posed, bones = scenes.posed(rig), rig.pose.bones
    with editing_bones(rig) as edited:

        def add(name, like, parent=None, shift=(0, 0, 0)):
            bone = edited.new(name)
            bone.length, bone.use_deform, bone.parent = 0.1, False, edited.get(parent or "")
            bone.tail, bone.matrix = (0, 0.1, 0), Matrix.Translation(shift) @ edited[like].matrix

        for side in "LR":
            add(f"Control.{side}", f"Foot.{side}")
            add(f"Toes.{side}", f"Toe.{side}", f"Control.{side}")
            add(f"Ankle.{side}", f"Foot.{side}", f"Toes.{side}")
            add(f"Pole.{side}", f"Shin.{side}", "Hips", (0, -0.8, 0))
    for side in "LR":
        control, reach = bones[f"Control.{side}"], bones[f"Shin.{side}"].constraints.new("IK")
        local = [Matrix(np.linalg.inv(control.bone.matrix_local) @ each) for each in posed[f"Foot.{side}"]]
        scenes.key(control, "location", {frame: each.translation for frame, each in enumerate(local, 1)})
        scenes.key(control, "rotation_quaternion", {frame: each.to_quaternion() for frame, each in enumerate(local, 1)})
        foot = bones[f"Foot.{side}"].constraints.new("IK" if kind == "mmd" else "COPY_ROTATION")
        reach.target, reach.chain_count, foot.target = rig, 2, rig
        if kind == "mmd":
            reach.subtarget, foot.subtarget, foot.chain_count = control.name, f"Toes.{side}", 1
        else:
            reach.subtarget = foot.subtarget = f"Ankle.{side}"
            reach.pole_target, reach.pole_subtarget, reach.pole_angle = rig, f"Pole.{side}", -np.pi / 2


@pytest.mark.parametrize("kind", ["mmd", "game"])
def test_a_rig_with_its_own_ik_is_planted_through_its_controls(kind):
    rig = scenes.walking(2.0, speed=0.0)
    with_own_ik(rig, kind)
    scenes.key(rig, "location", {frame: (0, -1.1 * (frame - 1) / 30, 0) for frame in range(1, 62)})
    scenes.terrain(feet.hills)
    ops.plant_feet()
    live = scenes.joints(rig)
    baked = api.bake(rig)
    assert (baked.warnings, baked.reports[0].outcome.summary()) == ([], "reached")
    feet.assert_planted(scenes.soles(rig), feet.hills)
    assert distance(scenes.joints(rig), live).max() < 2e-5
    posed = scenes.posed(rig)
    assert distance(posed["Control.L"][:, :3, 3], posed["Foot.L"][:, :3, 3]).max() < 1e-3
