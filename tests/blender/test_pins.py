"""Pins on any part, and on surfaces. Joints and skin are read back from Blender."""

import bpy
import numpy as np
import pytest
from support import data, rigs, scenes
from support.command import opened
from support.kinematics import angle, distance

from ik_addon import api
from ik_addon.blender.live import draft, state
from ik_addon.examples import stairs, walker

ops = bpy.ops.ik_stack
FEET = ("Foot.L", "Toe.L", "Foot.R", "Toe.R")
FADE, HELD = api.Keys((3, 12, 18, 27), (0, 1, 1, 0)), slice(11, 18)


def standing():
    bpy.context.scene.render.fps, bpy.context.scene.frame_end = 30, 30
    pose = api.Pose.at_rest(walker.skeleton(), 30).copy()
    pose.rotation[:, pose.skeleton.index("Spine"), 3] = np.linspace(-0.03, 0.03, 30)
    return stairs.character(pose)


def pinned(rig, *contacts):
    """The bones before and after a bake, whose feet must not have moved on any frame, and its statuses."""
    before = scenes.posed(rig)
    reports = api.bake(rig, api.Stack(tuple(api.Entry(each, FADE) for each in contacts))).reports
    after = scenes.posed(rig)
    assert max(np.abs(after[name] - before[name]).max() for name in FEET) < 1e-3
    assert max(np.abs(after[name] - before[name])[np.r_[:3, 26:30]].max() for name in after) < 1e-5
    places = ({name: each[:, :3, 3] for name, each in posed.items()} for posed in (before, after))
    return *places, [each.outcome for each in reports]


def outside(points, low, high):
    """The signed distance from a box."""
    past = np.maximum(np.subtract(low, points), np.subtract(points, high))
    return distance(past.clip(min=0)) + past.max(-1).clip(max=0)


@pytest.mark.parametrize(
    ("bone", "place"),
    [
        ("Hand.L", (0.3, -0.8, 1.2)),
        ("Hand.R", (-0.25, -0.4, 0.25)),
        ("Hips", (0, 0.3, 0.55)),
        ("Head", (0.2, -0.2, 1.4)),
    ],
)
def test_the_body_leans_to_a_pin_and_its_feet_stay(bone, place):
    _, after, (outcome,) = pinned(standing(), api.Contact(bone, api.Target(offset=place)))
    assert distance(after[bone][HELD], place).max() < 1e-3
    assert outcome.summary() == "reached"


def test_a_pin_within_reach_moves_its_limb_alone():
    before, after, _ = pinned(standing(), api.Contact("Hand.L", api.Target(offset=(0.3, -0.3, 1.2))))
    assert {name for name in after if distance(after[name], before[name]).max() > 1e-5} == {"Forearm.L", "Hand.L"}


def test_a_pin_out_of_reach_says_by_how_much_and_does_not_throw_the_body():
    _, after, (outcome,) = pinned(standing(), api.Contact("Hand.L", api.Target(offset=(0, -4, 1.3))))
    assert outcome.missed[HELD] == pytest.approx(distance(after["Hand.L"][HELD], (0, -4, 1.3)), abs=1e-3)
    assert "out of reach" in outcome.summary()
    assert np.abs(after["Hips"][:, :2]).max() < 0.25
    assert distance(np.diff(after["Head"], axis=0)).max() < 0.12


def test_a_second_pin_leaves_the_first_hand_where_it_is_live_and_baked():
    rig, left, right = standing(), (0.3, -0.3, 1.1), (-0.2, -0.85, 1.1)
    contacts = [api.Contact(f"Hand.{side}", api.Target(offset=each)) for side, each in (("L", left), ("R", right))]
    api.write_stack(rig, api.Stack(tuple(api.Entry(each, FADE) for each in contacts)))
    api.refresh(rig)
    for step in (lambda: None, ops.remove_stack):
        step()
        if not rig.ik_stack.entries:
            pinned(rig, *contacts)
        posed = scenes.posed(rig, [15])
        assert distance([posed[f"Hand.{side}"][0, :3, 3] for side in "LR"], [left, right]).max() < 1e-3


def test_a_pin_rides_another_rigs_bone_and_answers_a_drag_at_once():
    other = scenes.walking(1.0, speed=0.0)
    rig = standing()
    rig.delta_location.x = -0.8
    ops.pin(bone="Hand.L", frame_start=8, frame_end=16, on=other.name, on_bone="Forearm.R")
    ours, theirs = scenes.posed(rig, range(8, 17))["Hand.L"], scenes.posed(other, range(8, 17))["Forearm.R"]
    assert np.ptp(np.linalg.inv(theirs) @ ours, axis=0).max() < 1e-3 < 0.1 < np.ptp(ours[:, 1, 3])
    bpy.context.scene.frame_set(10)
    empty, foot = rig.ik_stack.entries[0].contact.target.object, scenes.now(rig, "Foot.L")
    empty.location.z -= 0.2
    assert distance(scenes.now(rig, "Hand.L"), empty.matrix_world.translation) < 1e-3
    assert distance(scenes.now(rig, "Foot.L"), foot) < 1e-3
    assert state.of(rig).drafted
    assert draft.last_whole_clip(state.of(rig)) < 0


@pytest.mark.parametrize(
    ("bone", "low", "high"),
    [("Hips", (-0.18, 0.25, 0.4), (0.18, 0.7, 0.45)), ("Hand.R", (-1, -1.5, 0.66), (1, -0.45, 0.7))],
)
def test_a_part_finds_its_own_spot_on_a_surface(bone, low, high):
    rig = standing()
    scenes.box("It", high[2], (low[1], high[1]), (low[0], high[0]), high[2] - low[2])
    _, after, (outcome,) = pinned(rig, api.Contact(bone, surface="It"))
    assert np.abs(outside(scenes.skin(rig, [12, 18]), low, high).min(1)).max() < 0.005
    assert (low[1] - 0.08 < after[bone][HELD, 1]).all() and (after[bone][HELD, 1] < high[1] + 0.08).all()
    assert np.ptp(after[bone][HELD], axis=0).max() < 0.005
    assert outcome.summary() == "reached"


@pytest.mark.parametrize("turn", [-1.5, 1.5])
def test_a_palm_stays_on_its_wall_wherever_its_empty_is_dragged_or_turned(turn):
    rig = standing()
    scenes.box("Wall", 2.0, x=(0.65, 1.0), thickness=2.0)
    scenes.activate(rig, "Hand.L")
    ops.add(type="contact")
    contact = rig.ik_stack.entries[0].contact
    contact.surface.object, contact.match_rotation, empty = bpy.data.objects["Wall"], 1.0, contact.target.object
    empty.rotation_mode, empty.rotation_euler, empty.location = "XYZ", (1.57, 0, turn), (0.7, -0.2, 1.4)
    assert scenes.skin(rig, [15])[..., 0].max() == pytest.approx(0.65, abs=0.004)
    assert distance(scenes.now(rig, "Hand.L")[1:], (-0.2, 1.33)) < 0.04


@pytest.mark.parametrize("has_skin", [True, False])
def test_a_wrist_that_is_thicker_than_the_palm_does_not_wrench_the_body(has_skin):
    rig = standing()
    (body,), wrist = rig.children, rig.data.bones["Hand.L"].head_local
    for vertex in body.data.vertices:
        if vertex.groups[0].group == body.vertex_groups["Forearm.L"].index and vertex.co.z < wrist.z + 0.07:
            vertex.co.xy = wrist.xy + (vertex.co - wrist).xy.normalized() * 0.06
    if not has_skin:
        bpy.data.objects.remove(body)
    scenes.box("Table", 1.05, (-1, -0.2))
    before, after, (outcome,) = pinned(rig, api.Contact("Hand.L", surface="Table"))
    assert (outcome.summary(), distance(after["Head"], before["Head"]).max() < 0.02) == ("reached", True)


def test_a_palm_rests_on_another_characters_shoulder():
    other = scenes.walking(1.0, speed=0.0)
    rig = standing()
    rig.delta_location = -0.55, 0.4, 0
    ops.pin(bone="Hand.L", frame_start=8, frame_end=16, on=other.name, on_bone="Arm.R", palm=True)
    ours, theirs = scenes.posed(rig, range(8, 17))["Hand.L"], scenes.posed(other, range(8, 17))["Arm.R"]
    own = (np.linalg.inv(theirs) @ ours)[:, :3, 3]
    assert np.ptp(own, axis=0).max() < 0.01 < distance(own).max() < 0.25


def test_the_mannequins_hand_lies_flat_on_a_wall_beside_it_and_closes_round_a_rung():
    rig = opened(data("characters/quaternius/AnimationLibrary_Godot_Standard.gltf"))
    scenes.compat.play(rig, next(each for each in bpy.data.actions if each.name.startswith("Idle_Loop")))
    scenes.activate(rig)
    wall, rung = ((0.6, -1, 0), (0.7, 1, 2)), ((-0.6, -0.42, 1.42), (0, -0.39, 1.45))
    for side, (low, high) in (("L", wall), ("R", rung)):
        scenes.box(side, high[2], (low[1], high[1]), (low[0], high[0]), high[2] - low[2])
        ops.pin(bone=f"DEF-hand.{side}", frame_start=8, frame_end=12, on=side, palm=True)
    posed, skin = {name: each[0] for name, each in scenes.posed(rig, [10]).items()}, scenes.skin(rig, [10])
    for side, box in (("L", wall), ("R", rung)):
        assert abs(outside(skin, *box).min()) < 0.004
        assert angle(*(posed[f"DEF-{name}.{side}"][:3, 1] for name in ("forearm", "hand"))) < 72
        for finger in ("index", "middle", "ring", "pinky"):
            last = posed[f"DEF-f_{finger}.03.{side}"]
            assert outside(last[:3, 3], *box) < 0.025
            curl = angle(last[:3, 1], posed[f"DEF-hand.{side}"][:3, 1])
            assert curl < 35 if side == "L" else curl > 100


def test_a_rigify_body_squats_to_lay_its_palm_on_a_bench():
    rig = rigs.generated()
    skin, bpy.context.scene.frame_end = rigs.add_skin(rig), 14
    scenes.box("Bench", 0.5, (-1, -0.35))
    before = rigs.played(skin)
    ops.pin(bone="hand_ik.L", frame_start=10, frame_end=14, ease=8, on="Bench", palm=True)
    baked, after = api.bake(rig), rigs.played(skin)
    assert (baked.warnings, baked.reports[0].outcome.summary()) == ([], "reached")
    assert after["DEF-hand.L"][9:, :, 2].min(1) == pytest.approx(0.5, abs=0.004)
    assert max(distance(after[name], before[name]).max() for name in ("DEF-toe.L", "DEF-toe.R")) < 0.002


def test_what_cannot_be_pinned_is_refused_with_a_way_out():
    standing()
    scenes.link("Empty")
    for options, message in (({"palm": True}, "has no faces"), ({"on_bone": "Arm"}, 'no bone "Arm"')):
        with pytest.raises(RuntimeError, match=message):
            ops.pin(bone="Hand.L", on="Empty", **options)
    assert "Hand.L Pin" not in bpy.data.objects
