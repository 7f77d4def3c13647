"""A whole shot, made with the buttons alone, as the manual's page on walking has it."""

import bpy
import numpy as np
import pytest
from support import feet, scenes
from support.kinematics import angle, distance

from ik_addon import api
from ik_addon.examples import shot, walker

ops = bpy.ops.ik_stack
MIXAMO = {"Thigh": "UpLeg", "Shin": "Leg", "Toe": "ToeBase", "Forearm": "ForeArm"}


def mixamo(folder):
    """The walker under Mixamo's names, in centimetres and with Y up, as an FBX brings it."""
    rig = scenes.walking(walker.CYCLE, speed=0.0)
    for bone in rig.data.bones:
        part, _, side = bone.name.partition(".")
        bone.name = f"mixamorig:{ {'L': 'Left', 'R': 'Right', '': ''}[side] }{MIXAMO.get(part, part)}"
    bpy.ops.export_scene.fbx(filepath=str(folder / "walk.fbx"), add_leaf_bones=False, bake_anim_simplify_factor=0.0)
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.ops.import_scene.fbx(filepath=str(folder / "walk.fbx"), anim_offset=1)
    rig = next(each for each in bpy.data.objects if each.type == "ARMATURE")
    return rig, "mixamorig:LeftHand", "mixamorig:Head", ["mixamorig:LeftToeBase", "mixamorig:RightToeBase"]


def rigify(_):
    source = scenes.walking(walker.CYCLE, speed=0.0)
    bpy.ops.preferences.addon_enable(module="rigify")
    bpy.ops.object.armature_basic_human_metarig_add()
    metarig = bpy.context.object
    bpy.ops.pose.rigify_generate()
    rig = bpy.context.object
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.preferences.addon_disable(module="rigify")
    del api.bake(rig, api.Stack.of(api.Retarget(source.name)), (1, 34)).action["ik_stack_bake"]
    bpy.data.batch_remove([source, *source.children, metarig])
    return rig, "hand_ik.L", "head", ["DEF-toe.L", "DEF-toe.R"]


def assert_shot(rig, hand, head, toes, rail_frames):
    posed, treads = scenes.posed(rig), []
    for toe in (posed[name][:, :3, 3] for name in toes):
        runs = [run for run in feet.stances(distance(np.diff(toe, axis=0)) < 0.003) if len(run) > 5]
        treads += {round((toe[run, 2].min() - 0.02) / shot.RISE) for run in runs} - {0, shot.STEPS}
    assert sorted(treads) == list(range(1, shot.STEPS))
    assert np.abs(np.subtract(*(posed[name][[0, -1], 1:3, 3] for name in toes))).max() < 0.06
    assert posed[toes[0]][-1, 1, 3] == pytest.approx(-shot.LENGTH, abs=0.3)
    x, y, z = posed[hand][rail_frames, :3, 3].T
    assert np.ptp(y) > 0.8
    assert np.abs(x - shot.RAIL[0]).max() < 0.06
    assert np.abs(z - (shot.RAIL[1] + shot.RISE * ((shot.START - y) / shot.RUN + 1)) - 0.06).max() < 0.04
    facing = posed[head][:, :3, :3] @ np.linalg.solve(posed[head][0, :3, :3], [0, -1, 0])
    assert angle(facing[-75:], [0, -1, 0]).max() > 50


@pytest.mark.parametrize("character", [mixamo, rigify])
def test_a_cycle_becomes_a_climb_with_a_hand_on_the_rail_and_a_look_round(character, tmp_path):
    rig, hand, head, toes = character(tmp_path)
    scenes.activate(rig)
    rig.ik_stack.ground.object = shot.house()[0]
    ops.walk_along(curve="Path", start_stop=True, fit_steps=True)
    ahead = scenes.posed(rig)[toes[0]][:, 1, 3]
    first, last = (int((ahead < each).argmax()) for each in (shot.START - 0.2, shot.START - 1.7))
    ops.pin(bone=hand, frame_start=first, frame_end=last, on="Rail", palm=True, slide=True)
    scene = bpy.context.scene
    scene.frame_set(end := scene.frame_end)
    scene.frame_end += 40
    scenes.activate(rig, head)
    ops.add(type="look_at")
    looking = rig.ik_stack.entries[-1]
    scenes.key(looking, "influence", {end - 10: 0.0, end: 1.0})
    mark = looking.look_at.target.object
    scenes.key(mark, "location", {end: mark.location.copy(), end + 40: (3, -shot.LENGTH - 1.5, mark.location.z)})
    ops.bake(output="LAYER", editable=True)
    assert_shot(rig, hand, head, toes, slice(first, last))


def test_the_example_is_that_shot():
    ops.add_example(example="shot")
    rig = bpy.context.object
    holding = scenes.each_frame(lambda: rig.ik_stack.entries[1].influence) == 1
    assert_shot(rig, "Hand.L", "Head", ["Toe.L", "Toe.R"], holding)
    # Fitted steps carry every root bone along, and so a new control too.
    places = scenes.each_frame(lambda: np.array(bpy.data.objects["Mark"].location))
    ops.targets_to_bones(index=2)
    assert distance(scenes.posed(rig)["Mark"][:, :3, 3], places).max() < 0.01
