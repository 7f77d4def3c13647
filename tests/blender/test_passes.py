import json
from dataclasses import replace

import bpy
import numpy as np
import pytest
from support import data, feet, scenes
from support.command import bake, opened
from support.kinematics import angle, distance
from support.samples import SAMPLES, with_fingers

from ik_addon import api
from ik_addon.blender.scene.rig import build_rig
from ik_addon.blender.storage.frames import stack_frames
from ik_addon.examples import archer, walker

ops = bpy.ops.ik_stack


@pytest.mark.parametrize("name", SAMPLES)
def test_every_type_is_stored_live_and_baked_alike(name, tmp_path):
    scenes.walking(1.0, speed=0.5).name = "Other"
    rig = scenes.walking(1.0, speed=float(name == "root_motion"))
    if name == "hand_pose":
        rig = build_rig(replace(with_fingers(walker.walk(0.1)).skeleton, name="Handy"))
    scenes.key(rig.pose.bones["Hand.L"], "rotation_quaternion", {1: (1, 0, 0.5, 0)})
    scenes.key(scenes.link("Lure"), "location", {1: (0.4, -0.3, 1.2), 31: (0.3, -0.2, 1.4)})
    scenes.curve("Path", [(0.2, 0, 1.4), (0.9, -0.4, 1.4)])
    scenes.terrain(feet.hills)
    before = np.array(list(scenes.posed(rig).values()))
    api.write_stack(rig, api.Stack.of(SAMPLES[name]))
    scenes.reopened(tmp_path / "stack.blend")
    rig = bpy.context.object
    live = np.array(list(scenes.posed(rig).values()))
    api.bake(rig, api.Stack.of(SAMPLES[name]))
    assert np.abs(np.array(list(scenes.posed(rig).values())) - live).max() < 1e-4 < 0.01 < np.abs(live - before).max()


@pytest.mark.parametrize("kind", ["look_at", "aim"])
def test_one_click_gives_a_gaze_its_target(kind):
    rig = scenes.walking(0.5)
    before = scenes.posed(rig, [1])["Head"]
    scenes.activate(rig, "Head")
    ops.add(type=kind)
    assert np.allclose(scenes.posed(rig, [1])["Head"], before, atol=1e-4)
    bpy.data.objects["Head Target"].location.x += 0.5
    assert not np.allclose(scenes.posed(rig, [1])["Head"], before, atol=0.1)


def test_convert_reads_an_objects_own_channel():
    rig, dial = scenes.walking(0.5), scenes.link("Dial")
    dial.parent = scenes.link("Desk", location=(5, 0, 0))
    scenes.key(dial, "location", {1: (0, 0, 0), 11: (1, 0, 0)})
    api.write_stack(rig, api.Stack.of(api.Convert("Head", api.Target("Dial"), "location_x", 0, 1, "rotation_y", 0, 60)))
    assert angle(scenes.posed(rig, [1, 6, 11])["Head"][:, :3, 0], [1, 0, 0]) == pytest.approx([0, 30, 60], abs=0.01)


def test_the_archer_grips_aims_and_keeps_his_feet():
    ops.add_example(example="archer")
    rig, frames = bpy.context.object, np.arange(1, round(archer.LAP * 30))
    bow, mark = (
        scenes.each_frame(lambda name=name: bpy.data.objects[name].matrix_world, frames) for name in ("Bow", "Mark")
    )
    posed = scenes.posed(rig, frames)
    holding = np.abs((frames - 1) / 30 - np.mean(archer.DRAW)) >= 1
    grip = distance(posed["Hand.R"][:, :3, 3], (bow @ [*archer.STRING, 1])[:, :3])
    assert grip[holding].max() < 0.001 < 0.1 < grip.max()
    assert angle(bow[:, :3, 1], (mark - bow)[:, :3, 3]).max() < 0.5
    elbow = (np.linalg.inv(posed["Spine"]) @ posed["Forearm.R"])[:, :3, 3]
    assert distance(np.diff(elbow, axis=0)).max() < 0.04
    soles = feet.soles(posed)
    assert feet.slide(soles) < 0.01

    def gaps():
        at, depsgraph = bpy.context.scene.frame_current - 1, bpy.context.evaluated_depsgraph_get()
        ground = [bpy.data.objects[name].evaluated_get(depsgraph) for name in ("Ground", "Lift")]
        points = [np.linspace(sole[at, 0::4], sole[at, 2::4], 12).reshape(-1, 3) for sole in soles.values()]
        rays = [
            [[(thing, thing.ray_cast((*p[:2], 5), (0, 0, -1)), p) for thing in ground] for p in foot] for foot in points
        ]
        return [
            min(p[2] - hit[1].z - thing.location.z for ray in foot for thing, hit, p in ray if hit[0]) for foot in rays
        ]

    heights = scenes.each_frame(gaps, frames)
    assert heights.min() > -0.005
    assert max(heights[feet.standing(side, len(frames)), column].max() for column, side in enumerate("LR")) < 0.01

    fallen = scenes.joints(rig, [bpy.context.scene.frame_end])
    rig.ik_stack.live = False
    assert np.allclose(scenes.joints(rig, [bpy.context.scene.frame_end]), fallen, atol=1e-5)


LIMBS = {
    "characters/quaternius/AnimationLibrary_Godot_Standard.gltf": (
        "DEF-upper_arm.L DEF-forearm.L DEF-hand.L",
        "DEF-thigh.R DEF-shin.R DEF-foot.R",
    ),
    "characters/knight.glb": ("upperarm.l lowerarm.l wrist.l", "upperleg.r lowerleg.r foot.r"),
}


@pytest.mark.parametrize(("character", "clip"), list(zip(LIMBS, ["walk_straight", "run"], strict=True)))
def test_one_command_puts_mocap_on_a_character(tmp_path, character, clip):
    assert bake(data(character), "--source", data(f"mocap/{clip}.bvh"), "--out", tmp_path / "out.blend") == 0
    opened(tmp_path / "out.blend")
    source = bpy.data.objects[clip]
    (rig,) = (each for each in bpy.data.objects if each.ik_stack.entries)
    assert max(json.loads(rig.ik_stack.entries[1].report)["after_mm"].values()) < 5
    bpy.context.view_layer.objects.active = rig
    ops.restore_source()
    rig.ik_stack.entries[1].mute = True
    rig.ik_stack.entries[0].retarget.contacts = rig.ik_stack.entries[0].retarget.touching = False
    rig.ik_stack.entries[0].retarget.self_collision = rig.ik_stack.entries[0].retarget.mend_glitches = False
    solved = stack_frames(rig)  # a capture at another rate ends between two of the scene's frames
    own, other = scenes.posed(rig, solved), scenes.posed(source, solved)
    for ours, theirs in zip(
        LIMBS[character], ("LeftArm LeftForeArm LeftHand", "RightUpLeg RightLeg RightFoot"), strict=True
    ):
        limbs = [
            np.diff([each[name][:, :3, 3] for name in names.split()], axis=0)
            for each, names in ((own, ours), (other, theirs))
        ]
        assert angle(*limbs).max() < 0.1


def test_one_of_a_sources_clips_is_picked_and_the_others_stay_out(tmp_path):
    call = [data("characters/godette.vrm"), "--source", data("characters/knight.glb"), "--out", tmp_path / "out.glb"]
    assert (bake(*call), bake(*call, "--action", "Walking_A")) == (1, 0)
    rig = opened(tmp_path / "out.glb")
    assert [action.name[:9] for action in bpy.data.actions] == ["Walking_A"]
    assert np.ptp(scenes.joints(rig, range(30)), axis=0).max() > 0.2
