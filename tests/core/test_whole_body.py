"""Knees, hands and the trunk on the ground."""

from dataclasses import replace

import numpy as np
import pytest
from support import bodies, faults, feet
from support.kinematics import angle, distance, heads, joints, world

from ik_addon.core import Keys, Pose, Skeleton, Stack, Touch, TwoBone, progress, quaternions
from ik_addon.core.contacts import levels
from ik_addon.examples import faller, walker

LYING, ON_ALL_FOURS = slice(72, 92), slice(123, 130)
FALL = faller.fall()


@pytest.fixture(scope="module")
def on_the_hillside():
    return bodies.plant(FALL, faller.hillside)


def test_no_part_sinks_and_resting_parts_neither_float_nor_slide(on_the_hillside):
    solved, report = on_the_hillside
    assert bodies.gaps(FALL, faller.hillside)["Head"].min() < -0.3
    gaps = bodies.gaps(solved, faller.hillside)
    assert min(each.min() for each in gaps.values()) > -0.01
    for names, frames in ((("Hips", "Spine"), LYING), (("Thigh.L", "Thigh.R", "Hand.L", "Hand.R"), ON_ALL_FOURS)):
        for name in names:
            assert gaps[name][frames].max() < 0.015, name
            assert distance(np.diff(heads(solved, name)[frames], axis=0)).sum() < 0.01, name
    assert report.parts_before["Spine"]["penetration"] > 0.2 > 0.01 > report.parts_after["Spine"]["penetration"]


def test_the_body_tilts_as_a_whole_and_keeps_its_pose(on_the_hillside):
    before, after = joints(FALL)[:, 80], joints(on_the_hillside[0])[:, 80]
    assert 7 < angle(after[2] - after[0], before[2] - before[0]) < 16
    assert np.abs(distance(after[:, None], after) - distance(before[:, None], before)).mean() < 0.01


@pytest.mark.parametrize("limb", [("Thigh.L", "Shin.L", "Foot.L"), ("Arm.R", "Forearm.R", "Hand.R")])
def test_hinges_stay_hinges_and_bones_keep_their_lengths(on_the_hillside, limb):
    axes, lengths = [], []
    for pose in (FALL, on_the_hillside[0]):
        upper, lower = np.diff(heads(pose, *limb), axis=0)
        axes.append(np.einsum("fij,fi->fj", world(pose)[limb[0]][:, :3, :3], np.cross(upper, lower))[45:150])
        lengths.append(distance([upper, lower]))
    assert angle(*axes).max() < 8
    assert np.allclose(*lengths)


def test_planting_it_again_changes_nothing(on_the_hillside):
    once = on_the_hillside[0]
    assert (joints(bodies.plant(once, faller.hillside)[0]) == joints(once)).all()


def test_a_thigh_that_turns_over_a_kneeling_shin_does_not_slide():
    solved, report = bodies.plant(FALL)
    assert report.before["slide"] < 0.005
    assert (joints(solved) == joints(FALL)).all()


def test_a_drifting_root_is_steadied_under_a_body_that_lies():
    pose = FALL[np.full(90, 80)].copy()
    pose = replace(pose, to_world=pose.to_world.copy())
    pose.to_world[:, 0, 3] += np.linspace(0, 0.09, 90)
    assert np.ptp(heads(bodies.plant(pose, ends="free")[0], "Spine")[:, 0]) < 0.02


def test_a_capture_that_errs_while_it_stands_is_not_trusted_while_it_lies():
    """A back that is keyed 0.04 into the floor says little about where that is."""

    def found(standing, lying):
        resting = np.repeat([[standing, standing], [lying - 0.04, lying]], 60, axis=0)
        return levels.levels(resting, resting[:, 0], 0.0, 1 / 30).wobble[-10]

    assert found(-0.04, 0.035) == pytest.approx(0.035, abs=0.003)
    assert found(0.0, 0.035) == pytest.approx(0.0, abs=0.003)


def test_the_floor_is_not_taken_to_go_on_rising_after_the_last_stance():
    resting = np.repeat([[0.0, 0.0], [0.05, 0.05]], [60, 12], axis=0)
    assert levels.levels(resting, resting[:, 0], 0.0, 1 / 30).wobble.max() <= 0.05


def test_the_feet_alone_meet_the_ground_unless_the_body_is_asked_for():
    solved, report = bodies.plant(FALL, faller.hillside, parts="feet")
    assert {step.foot for step in report.outcome.steps} == {"Foot.L", "Foot.R"}
    assert (depth := -bodies.gaps(solved, faller.hillside)["Head"].min()) > 0.1
    assert report.parts_after["Head"]["penetration"] == pytest.approx(depth, rel=0.1)  # and the figures own up to it


def test_a_part_that_is_left_out_may_sink():
    def bump(x, y):
        return 0.1 * np.exp(-((x / 0.15) ** 2) - ((y + 1.68) / 0.1) ** 2)

    kept, left = (bodies.gaps(bodies.plant(FALL, bump, leave_out=name)[0], bump)["Head"].min() for name in ("", "he*"))
    assert kept > -0.015 > -0.04 > left


def test_keys_override_what_is_detected_for_a_part():
    def frames(**settings):
        steps = bodies.plant(FALL, **settings)[1].outcome.steps
        return {frame for step in steps if step.foot == "Spine" for frame in step.frames}

    assert frames() > set(range(72, 92))
    assert frames(touches=(Touch("Spine", Keys((74, 75, 80, 81), (0, 1, 1, 0))),)) == set(range(75, 81))


def test_a_shin_over_a_standing_foot_is_no_contact():
    steps = bodies.plant(walker.walk(2.0, speed=1.15))[1].outcome.steps
    assert {step.foot for step in steps} == {"Foot.L", "Foot.R"}


def test_a_body_with_no_legs_drapes_over_a_mound():
    def mound(x, y):
        return 0.15 * np.exp(-((y / 0.5) ** 2))

    points, names = np.linspace([0, -1, 0.04], [0, 1, 0.04], 9), [f"Coil{number}" for number in range(8)]
    snake = Pose.at_rest(Skeleton.from_joints(list(zip(names, [None, *names], points, points[1:], strict=False))), 10)
    gaps = np.array(list(bodies.gaps(bodies.plant(snake, mound)[0], mound).values()))
    assert np.abs(gaps).max() < 0.02


def test_it_says_how_far_it_is_and_can_be_stopped():
    heard = []

    def listen(share):
        heard.append(share)
        if len(set(heard)) > 3:
            raise KeyboardInterrupt

    with progress.reporting(listen), pytest.raises(KeyboardInterrupt):
        bodies.plant(FALL, feet.slope)
    assert 0 < heard[-1] < 1


def test_hands_stay_on_the_ground_beside_a_trunk_that_is_lifted_out_of_it():
    lying = FALL[np.full(45, 80)]
    hands = (TwoBone(name, heads(lying, name)) for name in ("Hand.L", "Hand.R"))
    sunk = Stack.of(*hands).solve(faults.carried(lying, [0, 0, -0.07]))[0]
    for name in ("Hand.L", "Hand.R"):
        sunk.orient(sunk.skeleton.index(name), quaternions.from_matrix(world(lying)[name]))
    gaps = bodies.gaps(bodies.plant(sunk)[0], feet.flat)
    assert max(np.abs(gaps[name]).max() for name in ("Spine", "Hand.L", "Hand.R")) < 0.01
