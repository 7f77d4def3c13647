"""A body on a set. The skin is read back from Blender, and measured against boxes by their own formula."""

import json

import bpy
import numpy as np
import pytest
from mathutils import Matrix
from support import scenes
from support.command import bake, check, opened

from ik_addon import api
from ik_addon.core import FootPlant, IKError, Reason, Stack
from ik_addon.examples import desk, faller, sitter, stairs


def skin(rig, *parts):
    """`(frames, vertices, 3)` of the bones whose names start with one of `parts`, or of all."""
    mesh = rig.children[0]
    names = np.array([mesh.vertex_groups[each.groups[0].group].name for each in mesh.data.vertices])

    def look():
        places = np.empty((len(names), 3), np.float32)
        mesh.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices.foreach_get("co", places.ravel())
        return places @ np.array(mesh.matrix_world)[:3, :3].T + np.array(mesh.matrix_world)[:3, 3]

    return scenes.each_frame(look)[:, [name.startswith(parts or "") for name in names]]


def outside(points, thing):
    """The least distance on each frame from a box that stands still; negative inside."""
    corners, matrix = np.array([each.co for each in thing.data.vertices]), np.array(thing.matrix_world)
    own = (points - matrix[:3, 3]) @ matrix[:3, :3]
    beyond = np.abs(own - (corners.max(0) + corners.min(0)) / 2) - np.ptp(corners, axis=0) / 2
    return (np.linalg.norm(beyond.clip(0), axis=-1) + beyond.max(-1).clip(max=0)).min(1)


def playing(pose):
    scene = bpy.context.scene
    scene.render.fps, scene.frame_start, scene.frame_end = 30, 1, len(pose)
    scenes.box("Floor")
    return stairs.character(pose)


def walking(seconds=2.0):
    scenes.box("Floor")
    return scenes.walking(seconds, speed=1.0)


def planted(rig, **settings):
    return api.bake(rig, Stack.of(FootPlant(parts="body", **settings))).reports[0]


def untidied(thing):
    """Without its bottom, and with every other face flipped."""
    corners, faces = [each.co[:] for each in thing.data.vertices], thing.data.polygons
    kept = [each.vertices[:][:: (-1) ** each.index] for each in faces if each.normal.z > -0.5]
    thing.data.clear_geometry()
    thing.data.from_pydata(corners, [], kept)
    return thing


@pytest.mark.parametrize("kind", ["closed", "untidy", "sheet", "tilted", "instanced", "joined"])
def test_an_arm_stays_out_of_a_wall(kind):
    rig, wall = walking(1.2), scenes.box("Wall", 2.5, x=(0.25, 0.25 if kind == "sheet" else 0.6), thickness=2.5)
    if kind == "untidy":
        untidied(wall)
    if kind == "tilted":
        wall.matrix_world = Matrix.Translation((0.1, 0, 0)) @ Matrix.Rotation(-0.1, 4, "Y")
    if kind == "instanced":
        holder, kit = scenes.link("Holder"), scenes.collection("Kit", wall)
        holder.instance_type, holder.instance_collection = "COLLECTION", kit
        bpy.context.scene.collection.children.unlink(kit)
    if kind == "joined":
        things = bpy.data.objects["Floor"], scenes.link("Copy", wall.data.copy())
        with bpy.context.temp_override(active_object=things[0], selected_editable_objects=things):
            bpy.ops.object.join()
        wall.hide_set(True)
    before = skin(rig)
    report, after = planted(rig), skin(rig)
    if kind == "sheet":
        assert before[..., 0].max() > 0.29 > 0.254 > after[..., 0].max()
    else:
        depth = -outside(before, wall).min()
        assert depth > 0.03
        assert -0.004 < outside(after, wall).min() < 0.01
        (parts,) = report.objects_before.values()
        assert max(each["inside"] for each in parts.values()) == pytest.approx(depth, abs=0.005)
    assert abs(after[..., 2].min(1)).max() < 0.006


def test_a_head_ducks_a_beam_only_where_it_has_to():
    rig = walking(4.0)
    planted(rig)
    free = skin(rig)
    beam = scenes.box("Beam", 1.9, y=(-2.7, -2.4), thickness=0.26)
    assert outside(free, beam).min() < -0.06
    report, after = planted(rig), skin(rig)
    assert outside(after, beam).min() > -0.004
    assert np.abs(after - free)[:25].max() < 0.003
    assert np.abs(np.diff(after - free, 2, axis=0)).max() < 0.012
    assert not report.outcome.reasons.any()


def test_a_body_stays_under_a_table():
    rig = playing(faller.fall(3.0))
    lying = skin(rig, "Hips")[-1, :, 2].mean()
    top = scenes.box("Table", 0.6, y=(-2.0, -0.6), x=(-0.6, 0.6), thickness=0.04)
    bpy.context.scene.frame_start = 62
    api.bake(rig, Stack.of(FootPlant(parts="body")), (62, 91))
    assert skin(rig, "Hips")[-1, :, 2].mean() == pytest.approx(lying, abs=0.04)
    assert outside(skin(rig), top).min() > -0.005


def test_with_no_way_through_the_clip_stays_and_the_report_says_where():
    rig = walking(3.0)
    before = skin(rig)
    scenes.box("Wall", 2.5, y=(-1.6, -1.5), thickness=2.4)
    report = planted(rig)
    assert np.abs(skin(rig) - before)[..., :2].max() < 0.02
    frames = np.flatnonzero(report.outcome.reasons == Reason.NO_WAY_THROUGH)
    assert 20 < frames[0] < 46 < frames[-1] < 75


@pytest.mark.parametrize("height", [0.33, 0.5])
def test_the_hips_find_a_seat_and_the_feet_stay(height):
    rig = playing(sitter.sit(2.5))
    seat = untidied(scenes.box("Seat", height, y=(0.3, 0.7), x=(-0.25, 0.25), thickness=0.2))
    toes, gap = skin(rig, "Toe"), outside(skin(rig, "Hips", "Thigh"), seat)[-1]
    assert abs(gap) > 0.05
    report = planted(rig, touch="Seat")
    assert np.abs(outside(skin(rig, "Hips", "Thigh"), seat)[50:]).max() < 0.006
    assert np.abs(skin(rig, "Toe") - toes).max() < 0.015
    assert max(each for own in report.inspection.by_object["Seat"].values() for each in own.values()) < 0.02


def test_nothing_is_drawn_to_what_is_only_passed():
    rig = walking()
    planted(rig)
    before = skin(rig)
    scenes.box("Table", 0.75, x=(0.36, 0.9), y=(-1.5, -0.5), thickness=0.05)
    planted(rig, touch="Table")
    assert np.abs(skin(rig) - before).max() < 1e-4


def carrying(half):
    pose = sitter.sit(0.8)
    rig = playing(pose)
    crate = scenes.box("Crate", 0.08, x=(-half, half), y=(-0.08, 0.08), thickness=0.16)
    hands = pose.world_matrices([pose.skeleton.index(f"Hand.{side}") for side in "LR"]) @ [0, 0.06, 0, 1]
    scenes.key(crate, "location", dict(enumerate(hands.mean(1)[:, :3], 1)))
    return rig, crate, hands.mean(1)[:, :3]


@pytest.mark.parametrize("half", [0.15, 0.28])
def test_hands_go_to_the_sides_of_a_carried_prop(half):
    rig, _, _ = carrying(half)
    planted(rig, touch="Crate")
    assert np.abs(np.abs(skin(rig, "Hand")[..., 0]).min(1) - half).max() < 0.006
    assert abs(skin(rig)[..., 2].min(1)).max() < 0.005


def test_hands_do_not_creep_over_a_carried_prop():
    pose = sitter.sit(3.0)[[0] * 90]
    rig = playing(pose)
    crate = scenes.box("Crate", 0.2, x=(-0.2, 0.2), y=(-0.08, 0.08), thickness=0.4)
    hands = (pose.world_matrices([pose.skeleton.index(f"Hand.{side}") for side in "LR"]) @ [0, 0.06, 0, 1]).mean(1)
    path = hands[:, :3] + np.outer(np.linspace(-0.08, 0.08, len(pose)), [0, 0, 1])
    scenes.key(crate, "location", dict(enumerate(path, 1)))
    planted(rig, touch="Crate")
    assert np.ptp(skin(rig, "Hand")[..., 2].mean(1) - path[:, 2]) < 0.03


def test_a_carried_prop_is_no_ground():
    rig, _, _ = carrying(0.15)
    before = skin(rig)
    planted(rig)
    assert np.abs(skin(rig) - before).max() < 0.01


def test_the_command_and_the_check_take_touch(tmp_path):
    given, out, report = tmp_path / "in.blend", tmp_path / "out.blend", tmp_path / "report.json"
    desk.build(3.2)
    bpy.ops.wm.save_as_mainfile(filepath=str(given))
    assert check(given, "--touch", "Furniture") != 0
    assert bake(given, "--touch", "Furniture", "--out", out, "--report", report) == 0
    assert skin(opened(out), "Hand")[90:, :, 2].min(1) == pytest.approx(desk.TOP, abs=0.005)
    assert '"Hand.L": {"before": {"inside"' in json.dumps(json.loads(report.read_text()))


def test_what_cannot_be_touched_is_refused():
    rig = walking(0.5)
    with pytest.raises(IKError, match='no object or collection "Chiar"'):
        planted(rig, touch="Chiar")
    with pytest.raises(IKError, match="no faces to touch"):
        planted(rig, touch="Body")
