"""What planting leaves as the animator made it."""

from dataclasses import replace

import numpy as np
import pytest
from support import bodies, feet
from support.kinematics import bend, distance, heads, joints

from ik_addon.core import FootPlant, Keys, Pose, Scene, Skeleton, Stack, TwoBone, quaternions
from ik_addon.examples import walker


def shifted(pose, x=0.0, y=0.0, z=0.0):
    to_world = pose.to_world.copy()
    to_world[:, :3, 3] += np.stack(np.broadcast_arrays(x, y, z), -1)
    return replace(pose, to_world=to_world)


def with_feet_at(pose, left, right):
    """The ankles at these places, and the feet level."""
    pose = Stack.of(TwoBone("Foot.L", left), TwoBone("Foot.R", right)).solve(pose)[0]
    for bone in map(pose.skeleton.index, ("Foot.L", "Foot.R")):
        pose.orient(bone, np.tile(quaternions.from_matrix(pose.skeleton.rest[bone]), (len(pose), 1)))
    return pose


def climbing(rise):
    """A walk that is too fast for its steps, each `rise` above the last, and its ground."""
    pose = walker.walk(3.3, speed=1.1)
    phase, ankles = np.arange(len(pose)) / 30 / walker.CYCLE, []
    for name, late in (("Foot.L", 0.0), ("Foot.R", 0.5)):
        cycles, within = np.divmod(phase + late, 1)
        lifted = 2 * (cycles + np.interp(within, [0.6, 0.85], [0, 1]) - late)
        ankles.append(heads(pose, name) + rise * lifted[:, None] * [0, 0, 1])
    return with_feet_at(shifted(pose, z=rise * (2 * phase - 1)), *ankles)


@pytest.mark.parametrize("skinned", [True, False])
def test_a_climb_with_no_set_keeps_its_heights_and_its_feet_hold_still_on_them(skinned):
    pose = climbing(0.2)
    solved, _ = bodies.plant(pose, None, skinned=skinned)
    assert np.ptp(heads(pose, "Hips")[:, 2]) > 1
    assert np.abs(heads(solved, "Hips") - heads(pose, "Hips"))[:, 2].max() < 0.05
    before, after = (np.ptp(heads(each, "Toe.L")[39:46], axis=0).max() for each in (pose, solved))
    assert before > 0.019 > 0.005 > after


@pytest.mark.parametrize("skinned", [True, False])
def test_legs_that_dangle_slowly_over_the_floor_are_no_contact(skinned):
    pose = Pose.at_rest(walker.skeleton(), 90)
    for name, phase in (("Shin.L", 0), ("Shin.R", 2)):
        swing = 0.3 + 0.15 * np.sin(np.arange(90) / 9 + phase)
        pose.turn(pose.skeleton.index(name), quaternions.about(walker.PITCH, swing))
    pose.shift(0, np.tile([0, 0, 0.8], (90, 1)))
    solved, report = bodies.plant(pose, skinned=skinned)
    assert (joints(solved) == joints(pose)).all()
    assert not report.outcome.steps


def test_a_foot_that_is_kicked_higher_than_a_leg_is_long_is_not_sent_higher():
    pose = shifted(Pose.at_rest(walker.skeleton(), 60), x=np.linspace(0, 0.06, 60))
    kick = -2.2 * np.sin(np.linspace(0, np.pi, 60)) ** 4
    pose.turn(pose.skeleton.index("Thigh.L"), quaternions.about(walker.PITCH, kick))
    assert distance(joints(bodies.plant(pose, guard=False)[0]), joints(pose)).max() < 0.06


def test_the_brief_contacts_of_a_sprint_count():
    pose = walker.walk(6.0, speed=1.1)[::5]
    assert len(bodies.plant(pose)[1].outcome.steps) >= 10


@pytest.mark.parametrize("lowered", [[0.0, 0.0, -0.3], [0.1, 0.0, -0.03]])
def test_a_squat_or_a_shift_of_weight_stays(lowered):
    pose = Pose.at_rest(walker.skeleton(), 60)
    ankles = heads(pose, "Foot.L", "Foot.R")
    pose.shift(0, np.sin(np.linspace(0, np.pi, 60))[:, None] ** 2 * lowered)
    pose = with_feet_at(pose, *ankles)
    solved, _ = bodies.plant(pose, lambda x, y: 0.1 + 0 * x)
    assert distance(heads(solved, "Hips") - [0, 0, 0.1], heads(pose, "Hips")).max() < 0.01


@pytest.mark.parametrize("lowered", [[0.0, 0.0, -0.3], [0.1, 0.0, -0.03]])
def test_hips_that_are_keyed_over_legs_without_keys_keep_their_path_and_the_knees_bend(lowered):
    pose = Pose.at_rest(walker.skeleton(), 60)
    pose.shift(0, np.sin(np.linspace(0, np.pi, 60))[:, None] ** 2 * lowered)
    solved, _ = bodies.plant(pose)
    assert distance(np.diff(heads(solved, "Hips")[[0, 30]], axis=0), lowered) < 0.025
    assert distance(heads(solved, "Toe.L"), heads(pose, "Toe.L")[0]).max() < 0.04
    assert feet.soles(solved)["L"][..., 2].min() > -0.005


def test_straight_knees_stay_straight():
    pose = Pose.at_rest(walker.skeleton(), 30)
    solved, _ = bodies.plant(pose, lambda x, y: 0.1 + 0 * x)
    assert feet.soles(solved)["L"][..., 2].min(1) == pytest.approx(0.1, abs=0.003)
    assert (bend(solved, "Thigh.L", "Shin.L", "Foot.L") - bend(pose, "Thigh.L", "Shin.L", "Foot.L")).max() < 4


@pytest.mark.parametrize("height", [feet.flat, feet.hills, feet.stairs])
def test_a_planted_clip_is_not_changed_again(height):
    once, _ = bodies.plant(walker.walk(3.0, speed=1.15), height)
    assert (joints(bodies.plant(once, height)[0]) == joints(once)).all()


def test_a_loop_whose_last_frame_is_the_one_before_its_first_closes():
    pose = walker.walk(walker.CYCLE, speed=1.2)[:-1]
    solved, _ = bodies.plant(pose)
    change = joints(solved) - joints(pose)
    assert distance(change).max() > 0.03
    assert distance(change[0, -1], change[0, 0]) < 0.003
    assert distance(change[:, -1], change[:, 0]).max() < 0.02
    free = joints(bodies.plant(pose, ends="free")[0]) - joints(pose)
    assert distance(free[:, -1], free[:, 0]).max() > 2 * distance(change[:, -1], change[:, 0]).max()


def test_pinned_ends_keep_their_poses():
    pose = walker.walk(3.0, speed=1.15)
    solved, _ = bodies.plant(pose, ends="pinned")
    assert distance(joints(solved), joints(pose))[:, [0, -1]].max() < 1e-6
    assert distance(np.diff(feet.soles(solved)["L"][35:50], axis=0)).min(1).sum() < 0.008


def test_a_span_that_slides_on_purpose_goes_on_sliding():
    solved, _ = bodies.plant(walker.walk(3.0, speed=1.15), sliding=Keys((30, 31, 55, 56), (0, 1, 1, 0)))
    meant, other = (distance(np.diff(feet.soles(solved)["L"][at : at + 15], axis=0)).min(1).sum() for at in (35, 68))
    assert meant > 0.04 > 0.008 > other


def test_a_spine_bone_that_carries_the_legs_keeps_its_length():
    bones = list(walker.skeleton().bones)
    bones = [replace(bone, parent=1) if bone.name.startswith("Thigh") else bone for bone in bones]
    pose = replace(walker.walk(2.0, speed=1.15), skeleton=Skeleton("Biped", tuple(bones)))
    solved, _ = bodies.plant(pose, feet.hills)
    feet.assert_planted(feet.soles(solved), feet.hills)
    assert distance(*heads(solved, "Hips", "Spine")) == pytest.approx(0.12)


@pytest.mark.parametrize(("other", "left_of_it"), [(0.0, 0.17), (0.2, 0.0)])
def test_a_foot_may_sweep_the_floor_while_the_other_bears_the_body(other, left_of_it):
    pose = Pose.at_rest(walker.skeleton(), 120)
    left, right = heads(pose, "Foot.L", "Foot.R")
    pose.shift(0, np.tile([0, 0, -0.04], (120, 1)))
    sweep = np.interp(np.arange(120), [50, 70, 90], [0, 0.17, 0])[:, None] * [0, 1, 0]
    solved, _ = bodies.plant(with_feet_at(pose, left + sweep, np.add(right, [0, 0, other])))
    assert np.ptp(heads(solved, "Toe.L")[:, 1]) == pytest.approx(left_of_it, abs=0.015)


def left_sole(pose, height):
    gaps = bodies.gaps(pose, height)
    return np.minimum(gaps["Foot.L"], gaps["Toe.L"])


def test_a_swing_keeps_its_height_over_bumps_between_its_stances():
    def bumps(x, y):
        return 0.03 * np.sin(y * 2 * np.pi / 0.55) + 0 * x

    pose = walker.walk(3.0, speed=1.1)
    before, after = left_sole(pose, feet.flat), left_sole(bodies.plant(pose, bumps)[0], bumps)
    assert (before - after)[before > 0.02].max() < 0.02


def test_a_stance_that_hovers_over_the_ground_it_was_made_for_comes_down_without_its_swings():
    height = feet.slope
    once, _ = bodies.plant(walker.walk(3.0, speed=1.0), height)
    pose = Stack.of(TwoBone("Foot.L", heads(once, "Foot.L") + np.array([0, 0, 0.03]))).solve(once)[0]
    before, after = left_sole(pose, height), left_sole(bodies.plant(pose, height)[0], height)
    assert before[34] > 0.03 > 0.003 > after[34]
    assert np.abs(after - before)[53:63].mean() < 0.0055  # in its last tenth of a second, it has to come down


def test_a_bare_foot_that_swivels_on_its_heel_is_not_pinned_by_its_guessed_toe():
    pose, time = Pose.at_rest(walker.skeleton(), 90), np.arange(90) / 30
    foot, share = pose.skeleton.index("Foot.L"), np.clip(np.minimum(time - 1, 2 - time) * 6, 0, 1)
    pose.turn(foot, quaternions.about(np.eye(3)[0], 0.035 * share))
    pose.turn(foot, quaternions.about(np.eye(3)[2], 0.12 * share * np.sin(12 * time)))
    solved, _ = Stack.of(FootPlant(guard=False)).solve(pose, Scene(np.arange(90.0), 30))
    assert distance(heads(solved, "Foot.L"), heads(pose, "Foot.L")).max() < 0.005
