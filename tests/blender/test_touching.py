"""Hands on partners, rungs, tables and carried props. All is judged on the skin that Blender deforms."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
from mathutils import Matrix
from mathutils.bvhtree import BVHTree
from support import data, rigs, scenes
from support.command import bake, opened

from ik_addon import api
from ik_addon.core import FootPlant, IKError, Pose, Retarget, Stack, TwoBone
from ik_addon.examples import sitter, stairs, walker
from ik_addon.interface.drawing.status import advice

FRAMES = 30


def part(rig, *names, frames=None):
    """`(frames, vertices, 3)` of the bones whose names start with one of these."""
    mesh = next(each for each in rig.children if each.type == "MESH")
    owners = [max(each.groups, key=lambda group: group.weight).group for each in mesh.data.vertices]
    return scenes.skin(rig, frames)[:, [mesh.vertex_groups[each].name.startswith(names) for each in owners]]


def apart(points, thing):
    """From the nearest of some points to an object's faces, on the present frame."""
    mesh = thing.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    vertices = [thing.matrix_world @ each.co for each in mesh.vertices]
    tree = BVHTree.FromPolygons(vertices, [each.vertices[:] for each in mesh.polygons])
    return min(tree.find_nearest(each)[3] for each in points.tolist())


def standing(name, wrist=None, place=(0, 0, 0), turn=0.0, scale=1.0):
    """The walker, with its right wrist on a path in its own space."""
    pose = Pose.at_rest(walker.skeleton(), FRAMES)
    pose = pose if wrist is None else Stack.of(TwoBone("Hand.R", wrist)).solve(pose)[0]
    rig = stairs.character(replace(pose, to_world=pose.to_world @ np.array(Matrix.Translation(place))))
    rig.name, rig.rotation_euler.z, rig.scale = name, turn, (scale,) * 3
    bpy.context.scene.render.fps, bpy.context.scene.frame_end = 30, FRAMES
    return rig


def shaking():
    scenes.box("Floor")
    wrist = np.array([-0.03, -0.33, 1.08]) + np.outer(np.sin(np.arange(FRAMES) / 3), [0, 0, 0.05])
    return standing("Tall", wrist, (0, -0.95, 0), np.pi, 1.12), standing("Short", wrist)


def touching(rig, name):
    return api.bake(rig, Stack.of(FootPlant(parts="body", touch=name))).reports[0]


def test_a_handshake_holds_between_bodies_of_other_sizes():
    other, rig = shaking()
    theirs, feet, left = part(other, "Hand.R").mean(1), part(rig, "Toe"), part(rig, "Hand.L")
    assert np.linalg.norm(part(rig, "Hand.R").mean(1) - theirs, axis=1).min() > 0.15
    report = touching(rig, other.children[0].name)
    between = np.linalg.norm(part(rig, "Hand.R").mean(1) - theirs, axis=1)
    assert between.max() < 0.1
    assert apart(part(rig, "Hand.R", frames=[FRAMES])[0], other.children[0]) < 0.006
    assert np.ptp(between) < 0.006
    assert np.abs(part(rig, "Toe") - feet).max() < 0.005
    assert np.abs(part(rig, "Hand.L") - left).max() < 0.06
    assert report.inspection.by_object["Tall"]["Hand.R"]["gap"] < 0.01 < report.objects_before["Tall"]["Hand.R"]["gap"]


def test_a_hand_rides_on_a_partner_whose_own_stack_is_live():
    scenes.box("Floor")
    other, rig = standing("Other", place=(-0.1, -0.62, 0)), standing("Own", np.array([-0.2, -0.36, 1.3]))
    leans = {frame: (1, 0.002 * frame, 0, 0.001 * frame) for frame in range(1, FRAMES + 1)}
    scenes.key(other.pose.bones["Spine"], "rotation_quaternion", leans)
    scenes.key(other, "location", dict.fromkeys(range(1, FRAMES + 1), (-0.1, -0.62, 0.05)))
    api.write_stack(rig, Stack.of(FootPlant(parts="body", touch="Other")))
    api.write_stack(other, Stack.of(FootPlant(parts="body")))
    spots = []
    for frame in (3, FRAMES - 2):
        hand = part(rig, "Hand.R", frames=[frame])[0]
        bpy.context.scene.frame_set(frame)
        assert apart(hand, other.children[0]) < 0.008
        spots.append(np.linalg.inv(other.matrix_world @ other.pose.bones["Spine"].matrix) @ [*hand.mean(0), 1])
    assert np.abs(np.subtract(*spots)).max() < 0.008


def test_hands_that_hang_beside_a_partner_stay():
    scenes.box("Floor")
    _, rig = standing("Other", place=(0.3, -0.45, 0), turn=np.pi), standing("Own")
    before = scenes.skin(rig)
    touching(rig, "Other")
    assert np.abs(scenes.skin(rig) - before).max() < 0.002


def human_on(path, *furniture):
    """A file with a bare human, and boxes as one object."""
    scenes.box("Floor", y=(-3, 3))
    boxes = [scenes.box("Furniture", *each) for each in furniture]
    with bpy.context.temp_override(active_object=boxes[0], selected_editable_objects=boxes):
        bpy.ops.object.join()
    bpy.ops.import_scene.gltf(filepath=str(data("builds/human_average.glb")), disable_bone_shape=True)
    bpy.context.scene.render.fps = 24
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    return path


def test_a_climb_takes_each_rung_of_a_ladder_with_wider_steps(tmp_path):
    rungs = [(top, (0.33 * top - 0.05, 0.33 * top - 0.02), (-0.3, 0.42), 0.03) for top in 0.36 * np.arange(1, 8)]
    given, out = human_on(tmp_path / "in.blend", *rungs), tmp_path / "out.blend"
    source = data("touch/ladder_1.bvh")
    assert bake(given, "--source", source, "--frames", "20:150", "--touch", "Furniture", "--out", out) == 0
    rig, ladder = opened(out), bpy.data.objects["Furniture"]
    for frame, side, top in ((60, "l", 0.36), (100, "r", 0.72), (135, "l", 1.08)):
        foot = part(rig, f"foot_{side}", f"ball_{side}", frames=[frame])[0]
        assert apart(foot, ladder) < 0.008
        assert foot[:, 2].min() == pytest.approx(top, abs=0.05)
    for name in ("hand_r", "index_03_r", "ring_03_r"):
        assert apart(part(rig, name, frames=[100])[0], ladder) < 0.015


def test_fit_steps_is_advised_for_a_walk_and_not_for_a_climb():
    short, high = ({"cause": cause, "input_kept": False} for cause in ("out of reach", "height kept as meant"))
    assert "Fit Steps" in advice(short, {"look_at": [short]}, FootPlant())
    assert "under Touch" in advice(short, {"look_at": [short, high]}, FootPlant())
    rung = short | {"cause": "out of reach (Ladder)"}
    assert "nearer" in advice(rung, {"look_at": [rung]}, FootPlant())


def test_a_body_leans_on_its_palms(tmp_path):
    given, out = human_on(tmp_path / "in.blend", (0.76, (-1, 0.14), (-0.2, 1), 0.05)), tmp_path / "out.blend"
    source = data("touch/lean_on_stool_1.bvh")
    assert bake(given, "--source", source, "--frames", "35:70", "--touch", "Furniture", "--out", out) == 0
    rig = opened(out)
    for name in ("hand_l", "hand_r", "middle_03_l", "middle_03_r"):
        assert -0.004 < part(rig, name, frames=[55])[..., 2].min() - 0.76 < 0.012


def test_rigify_finds_a_seat_and_is_a_partner_too():
    source, floor = stairs.character(sitter.sit(2.0)), scenes.box("Floor")
    rig = rigs.generated()
    skin, seat = rigs.add_skin(rig), scenes.box("Seat", 0.54, y=(0.35, 0.8), x=(-0.3, 0.3), thickness=0.1)
    api.bake(rig, Stack.of(Retarget(source.name), FootPlant(floor.name, parts="body", touch=seat.name)), (35, 60))
    points = np.concatenate(list(rigs.played(skin, [55]).values()), axis=1)[0]
    assert points[(points[:, 1] > 0.35) & (np.abs(points[:, 0]) < 0.2), 2].min() == pytest.approx(0.54, abs=0.008)
    assert abs(points[:, 2].min()) < 0.008

    bpy.context.scene.frame_set(55)
    shoulder = np.array(rig.pose.bones["ORG-upper_arm.L"].head)
    other = standing("Other", np.array([-0.2, -0.4, shoulder[2] + 0.06]), (shoulder[0] + 0.2, shoulder[1] + 0.55, 0))
    api.bake(other, Stack.of(FootPlant(floor.name, parts="body", touch=rig.name)), (50, 60))
    hand = part(other, "Hand.R", frames=[55])[0]
    bpy.context.scene.frame_set(55)
    assert apart(hand, skin) < 0.01


def carrying():
    scenes.box("Floor")
    pose = walker.walk(1.0)
    for side, x in walker.SIDES:
        pose = Stack.of(TwoBone(f"Hand.{side}", pose.heads([0])[:, 0] + [0.22 * x, -0.25, 0.1])).solve(pose)[0]
    bpy.context.scene.render.fps, bpy.context.scene.frame_end = 30, len(pose)
    crate = scenes.box("Crate", 0.1, x=(-0.14, 0.14), y=(-0.2, 0.2), thickness=0.2)
    scenes.key(crate, "location", {1: (2, 0, 0.1), 9: (2, 1, 0.1)})
    return stairs.character(pose), crate


def assert_carried(rig, crate):
    def own(name):
        places = scenes.each_frame(lambda: np.array(crate.matrix_world))
        return (part(rig, *name) - places[:, None, :3, 3]) @ places[:, :3, :3]

    hands, body = own(["Hand"]), own(["Hips", "Spine", "Thigh"])
    assert np.abs(np.abs(hands[..., 0]).min(1) - 0.14).max() < 0.008
    assert (np.abs(hands[..., 1:].mean(1)) < [0.2, 0.1]).all()
    assert (np.abs(body) - [0.14, 0.2, 0.1]).max(2).min() > -0.005


def test_a_prop_follows_the_hands_and_its_own_keys_are_kept():
    rig, crate = carrying()
    keyed = crate.animation_data.action
    keys = scenes.keys_of(keyed)
    bpy.ops.ik_stack.plant_feet()
    bpy.ops.ik_stack.carry_prop(index=0, prop="Crate")
    assert_carried(rig, crate)
    assert keyed.use_fake_user
    np.testing.assert_equal(scenes.keys_of(keyed), keys)
    with pytest.raises(RuntimeError, match="follows something already"):
        bpy.ops.ik_stack.carry_prop(index=0, prop=rig.children[0].name)


def test_the_command_carries(tmp_path):
    carrying()
    bpy.ops.wm.save_as_mainfile(filepath=str(given := tmp_path / "in.blend"))
    assert bake(given, "--carry", "Crate", "--out", tmp_path / "out.blend") == 0
    assert_carried(opened(tmp_path / "out.blend"), bpy.data.objects["Crate"])


def test_two_who_touch_each_other_are_told_to_take_turns():
    other, rig = shaking()
    stacks = {rig: Stack.of(FootPlant(touch="Tall")), other: Stack.of(FootPlant(touch="Short"))}
    with pytest.raises(IKError, match="Bake one of them first"):
        api.bake_many(stacks)
