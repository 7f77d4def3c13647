"""Faults of any size are reported as large as they are. The plain ones are mended, and what is kept needs a look."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import bodies, faults, feet
from support.kinematics import angle, distance, heads, joints, placing

from ik_addon.core import (
    FootPlant,
    GroundChoice,
    HeightField,
    Keys,
    Leg,
    Pose,
    Reason,
    Scene,
    Stack,
    TwoBone,
    quaternions,
)
from ik_addon.core.constraints import RootMotion
from ik_addon.examples import walker


class Measuring(FootPlant):
    only_measures = True


def measured(pose, fps=30, height=feet.flat, **more):
    grounds = {GroundChoice(): HeightField(height)} if height else {}
    scene = Scene(np.arange(float(len(pose))), fps, grounds=grounds, skin=bodies.skin(pose.skeleton))
    return Stack.of(Measuring(parts="body", **more)).solve(pose, scene)[1][0]


def added(kind, share, fps, heading):
    """A clip with a fault, the figure that shows it, and its true size."""
    if kind == "skid":
        return faults.skid(size := 0.02 + 0.18 * share, fps, heading), "worst_slide", size
    if kind == "glide":
        return faults.glide(size := 0.03 + 3 * share, fps, heading), "worst_slide", size
    if kind == "hover":
        return faults.hover(size := 0.02 + 0.23 * share, fps), "float", size
    if kind == "creep":
        return faults.creep(size := 0.03 + share, fps), "float", size
    if kind == "sink":
        return faults.creep(-(size := 0.01 + 0.8 * share), fps), "penetration", size
    speed = 0.3 + 0.6 * share if kind == "slow" else 1.1 + 3 * share
    return faults.walk(4.0, fps, speed), "worst_slide", abs(speed - 1) * walker.STRIDE * 0.56


@settings(max_examples=60)
@given(
    st.sampled_from(["skid", "glide", "hover", "creep", "sink", "slow", "fast"]),
    st.floats(0, 1),
    st.sampled_from([24, 30, 60, 120]),
    st.floats(0, 6.2),
)
def test_a_fault_of_any_size_is_reported_within_a_quarter(kind, share, fps, heading):
    pose, figure, size = added(kind, share, fps, heading)
    report = measured(pose, fps)
    assert report.after[figure] == pytest.approx(size, rel=0.25)
    assert report.outcome.faults or size < 0.025


@pytest.mark.parametrize(
    ("pose", "fps"),
    [
        (faults.walk(4.0, speed=0.5), 30),
        (faults.walk(4.0, 60, speed=1.7), 60),
        (faults.skid(0.1), 30),
        (faults.skid(0.15, 24, heading=1.5), 24),
        (faults.skid(0.08, 60, lasts=0.07), 60),
        (faults.hover(0.1), 30),
        (faults.hover(0.18, 60), 60),
        (faults.creep(0.3), 30),
        (faults.creep(-0.5, 24), 24),
    ],
)
def test_a_plain_fault_of_a_walk_is_mended(pose, fps):
    solved, report = bodies.plant(pose, fps=fps)
    feet.assert_planted(feet.soles(solved), feet.flat, fps, within=0.008)
    assert not report.outcome.faults
    assert not report.review.concerns


@pytest.mark.parametrize("length", [0.2, 1.5])
def test_an_idle_that_glides_stays_where_it_stood(length):
    solved, report = bodies.plant(faults.glide(length))
    assert distance(joints(solved), joints(faults.stand(3.0))[:, :1]).max() < 0.005
    assert report.review.harm["moved"] == pytest.approx(length, rel=0.02)


def test_an_idle_whose_object_is_keyed_to_ride_along_is_left_to_and_needs_a_look():
    pose = faults.stand(3.0)
    pose.to_world[:, 0, 3] = np.linspace(0, 4, len(pose))
    solved, report = bodies.plant(pose)
    assert distance(joints(solved), joints(pose)).max() < 0.02
    assert {each.reason for each in report.outcome.faults} == {Reason.SLIDE_KEPT_AS_MEANT}
    assert np.ptp(heads(bodies.plant(pose, no_sliding=True)[0], "Toe.L")[:, 0]) < 0.005


def test_a_root_that_the_legs_cannot_follow_is_reported_or_goes_as_far_as_the_steps_do():
    pose = faults.walk(4.0, speed=3.0)
    kept, report = bodies.plant(pose)
    assert report.after["worst_slide"] == pytest.approx(feet.slide(feet.soles(kept)), rel=0.25)
    assert Reason.SLIDE_KEPT_AS_MEANT in report.outcome.reasons
    solved, report = bodies.plant(pose, trust="steps")
    feet.assert_planted(feet.soles(solved), feet.flat)
    assert np.ptp(heads(solved, "Hips")[:, 1]) == pytest.approx(4 * walker.STRIDE / walker.CYCLE, rel=0.03)


def sweep():
    pose = faults.stand(4.0)
    return faults.with_feet(pose, pose, np.interp(np.arange(121), [50, 70, 90], [0, 0.17, 0])[:, None] * [0, 1, 0])


def test_a_slide_that_is_kept_needs_a_look_until_it_is_marked_or_forbidden():
    (fault,) = bodies.plant(sweep())[1].outcome.faults
    assert (fault.reason, fault.finding.length) == (Reason.SLIDE_KEPT_AS_MEANT, pytest.approx(0.17, rel=0.1))
    report = bodies.plant(sweep(), sliding=Keys((47, 48, 92, 93), (0, 1, 1, 0)))[1]
    assert not report.outcome.faults
    assert max(each.length for each in report.inspection.marked) == pytest.approx(0.17, rel=0.1)
    assert np.ptp(heads(bodies.plant(sweep(), no_sliding=True)[0], "Toe.L")[:, 1]) < 0.01


def test_a_foot_that_would_drag_to_its_next_stance_steps():
    pose = faults.stand(3.0)
    pose = faults.with_feet(pose, pose, np.interp(np.arange(91), [40, 45], [0, -0.25])[:, None] * [0, 1, 0])
    sole = feet.soles(bodies.plant(pose)[0])["L"]
    assert sole[42:44, :, 2].min() > 0.012
    assert np.ptp(sole[:, 0, 1]) == pytest.approx(0.25, abs=0.02)


def test_a_height_that_is_kept_needs_a_look_until_it_is_marked():
    pose = faults.stand(4.0)
    pose = faults.carried(pose, np.interp(np.arange(121), [30, 38, 80, 88], [0, 0.6, 0.6, 0])[:, None] * [0, 0, 1])
    report = bodies.plant(pose)[1]
    assert report.after["float"] == pytest.approx(0.6, abs=0.01)
    assert Reason.HEIGHT_KEPT_AS_MEANT in report.outcome.reasons
    assert not bodies.plant(pose, airborne=Keys((29, 30, 88, 89), (0, 1, 1, 0)))[1].outcome.faults
    legs = tuple(Leg(f"Foot.{side}", contact=Keys((30, 31, 87, 88), (1, 0, 0, 1))) for side in "LR")
    assert not measured(pose, legs=legs).outcome.faults


def test_a_jump_is_flight_and_a_swimmer_has_no_support():
    time = np.arange(75)[:, None] / 30
    jump = faults.carried(faults.stand(74 / 30), np.maximum(0.6 - 4.9 * (time - 1.2) ** 2, 0) * [0, 0, 1])
    assert max(measured(jump).after.values()) < 0.001
    swim = Pose.at_rest(walker.skeleton(), 75)
    for name, phase in (("Thigh.L", 0), ("Thigh.R", np.pi)):
        swim.turn(swim.skeleton.index(name), quaternions.about(walker.PITCH, 0.4 * np.sin(9 * time[:, 0] + phase)))
    report = measured(faults.carried(swim, time * [0, -0.5, 0] + [0, 0, 1.5], placing((1, 0, 0), 80)[:3, :3]))
    assert "Nothing supports the body" in report.inspection.notes[0]
    assert not report.outcome.faults


@pytest.mark.parametrize("gap", [0.0, 0.12])
def test_a_sit_over_its_seat_floats(gap):
    pose = Pose.at_rest(walker.skeleton(), 40)
    for side in "LR":
        for name, turn in (("Thigh", -np.pi / 2), ("Shin", np.pi / 2)):
            pose.turn(pose.skeleton.index(f"{name}.{side}"), quaternions.about(walker.PITCH, np.full(40, turn)))
    pose = faults.carried(pose, [0, 0, -feet.soles(pose)["L"][..., 2].min()])
    seat = min(bodies.vertices(pose)[name][..., 2].min() for name in ("Hips", "Thigh.L")) - gap
    assert measured(pose, height=lambda x, y: seat * (y > -0.25)).after["float"] == pytest.approx(gap, abs=0.01)


@pytest.mark.parametrize(("axis", "degrees"), [((1, 0, 0), 15), ((1, 0, 0), -3), ((1, 1, 0), -20)])
@pytest.mark.parametrize("height", [feet.flat, None])
def test_a_capture_in_a_pitched_cameras_axes_is_levelled(axis, degrees, height):
    pose = faults.walk(4.0)
    solved, report = bodies.plant(faults.carried(pose, 0.0, placing(axis, degrees)[:3, :3]), height)
    feet.assert_planted(feet.soles(solved), feet.flat)
    assert angle(np.subtract(*heads(solved, "Head", "Hips")), [0, 0, 1]).max() < 1.5
    assert any("levelled" in note for note in report.outcome.notes)


def test_a_walk_up_a_ramp_that_the_scene_lacks_keeps_its_climb():
    pose = bodies.plant(faults.walk(4.0), feet.slope)[0]
    assert distance(heads(bodies.plant(pose, None)[0], "Hips"), heads(pose, "Hips")).max() < 0.03


def test_a_drifting_walk_on_a_ramp_is_planted_alike_whole_and_cut_in_two():
    pose = faults.carried(faults.walk(8.0), np.linspace([0, 0, 0], [0, 0, 0.5], 241))
    whole, first, second = (joints(bodies.plant(each, feet.slope)[0]) for each in (pose, pose[:120], pose[120:]))
    assert distance(whole[:, :85], first[:, :85]).max() < 0.02
    assert distance(whole[:, 155:], second[:, 35:]).max() < 0.02


def test_a_root_that_never_moves_is_rebuilt_from_the_feet():
    pose = faults.walk(3.0)
    pinned = faults.carried(pose, heads(pose, "Hips")[0] - heads(pose, "Hips"))
    solved, _ = bodies.plant(pinned)
    feet.assert_planted(feet.soles(solved), feet.flat)
    assert distance(heads(solved, "Hips"), heads(pose, "Hips")).max() < 0.1


def test_the_figures_are_those_of_the_clip_after_root_motion():
    def slope(x, y):
        return 1.4 * feet.slope(x, y)

    pose = faults.walk(4.0)
    scene = Scene(np.arange(121.0), 30, grounds={GroundChoice(): HeightField(slope)}, skin=feet.skin(pose.skeleton))
    solved, (report, _) = Stack.of(FootPlant(), RootMotion("in_place")).solve(pose, scene)
    gaps = feet.gaps(feet.soles(solved), slope)
    assert (deepest := -min(each.min() for each in gaps.values())) > 0.01
    assert report.after["penetration"] == pytest.approx(deepest, abs=0.003)


def test_feet_that_slide_apart_on_the_spot_change_their_stance():
    pose, apart = faults.stand(3.0), np.interp(np.arange(91), [30, 50], [0, 0.07])[:, None] * [0, 1, 0]
    ankles = heads(pose, "Foot.L", "Foot.R")
    pose = Stack.of(TwoBone("Foot.L", ankles[0] + apart), TwoBone("Foot.R", ankles[1] - apart)).solve(pose)[0]
    left, right = heads(bodies.plant(pose)[0], "Foot.L", "Foot.R")
    assert np.ptp((left - right)[:, 1]) == pytest.approx(0.14, abs=0.02)


def test_noisy_feet_that_wander_together_do_not_change_their_stance():
    pose, random = faults.stand(1.2), np.random.default_rng(0)
    pose = faults.carried(pose, np.linspace([0, 0, 0], [0.09, 0, 0], len(pose)))
    ankles = heads(pose, "Foot.L", "Foot.R") + random.normal(0, 0.002, (2, len(pose), 3)) * [1, 1, 0]
    pose = Stack.of(TwoBone("Foot.L", ankles[0]), TwoBone("Foot.R", ankles[1])).solve(pose)[0]
    assert np.ptp(heads(bodies.plant(pose)[0], "Toe.L")[:, 0]) < 0.01


def test_a_foot_that_jumps_a_little_in_one_frame_is_held():
    pose = faults.stand(3.0)
    pose = faults.with_feet(pose, pose, (faults.seconds_of(pose, 30) > 1.5) * np.array([0.04, 0, 0.014]))
    sole = feet.soles(bodies.plant(pose)[0])["L"]
    assert distance(np.ptp(sole.mean(1), axis=0)) < 0.015
