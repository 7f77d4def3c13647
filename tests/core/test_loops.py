"""Loops and retiming, measured with plain forward kinematics."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support import feet
from support.kinematics import angle, distance, heads, joints, placing

from ik_addon.core import Cycle, Entry, FootPlant, IKError, Reason, Retime, RootMotion, Scene, Skin, Stack, TwoBone
from ik_addon.core.body.controls import put
from ik_addon.core.quaternions import about
from ik_addon.examples import walker

FPS = 28.0  # at which the walker's cycle is no whole number of frames
X, Y, Z = np.eye(3)


def capture(skip=0):
    """A walk far from the origin that veers and rises, and in which no two strides are the same."""
    walk = walker.walk(3.6, FPS)[skip:]
    pose, seconds = replace(walk, to_world=np.tile(np.eye(4), (len(walk), 1, 1))).copy(), np.arange(len(walk)) / FPS
    pose.turn(pose.skeleton.index("Arm.L"), about(Y, -0.04 * seconds**2))
    pose.turn(pose.skeleton.index("Spine"), about(X, 0.05 * np.sin(2 * seconds)))
    pose.carry(0, np.array([placing(Z, 130 + 4 * t, shift=(3, 1, 0.01 * t)) for t in seconds]) @ walk.to_world)
    return pose


def solve(pose, *constraints, fps=FPS):
    """The skin is the shoes, and a point on each other bone, which makes those part of the body."""
    shoes, bones = feet.skin(pose.skeleton), np.flatnonzero(pose.skeleton.rest[:, 2, 3] > 0.4)
    points, owners = np.concatenate([shoes.positions, pose.skeleton.rest[bones, :3, 3]]), np.append(shoes.bones, bones)
    skin = Skin(points, np.arange(len(owners)), owners, np.ones(len(owners)))
    return Stack.of(*constraints).solve(pose, Scene(1.0 + np.arange(len(pose)), fps, skin=skin))


def laps(points):
    """Three rounds of a loop's points `(frames, points, 3)`, and the travel of one."""
    travel = (points[-1] - points[0]).mean(0)
    return np.concatenate([points[:-1], points[:-1] + travel, points + 2 * travel]), travel


def assert_closed(pose):
    points = np.swapaxes(joints(pose), 0, 1)
    rounds, travel = laps(points)
    assert distance(points[-1] - points[0] - travel).max() < 1e-4
    return rounds, travel


@cache
def walk_loop(skip=0, **settings):
    return solve(capture(skip), Cycle(**settings))


def test_a_walk_gives_one_stride_straight_ahead_and_level():
    loop, (report,) = walk_loop()
    _, travel = assert_closed(loop)
    assert len(loop) - 1 == round(walker.CYCLE * FPS)
    assert travel == pytest.approx([0, -walker.STRIDE, 0], abs=0.03)
    assert max(abs(travel[0]), abs(travel[2])) < 1e-6
    assert distance(heads(loop, "Hips")[0, :2]) < 0.05
    first, last = (float(each) for each in report.outcome.notes[0].split()[4:7:2])
    assert last - first == pytest.approx(walker.CYCLE * FPS, abs=0.2)


def test_frames_that_do_not_match_are_closed_in_pose_and_speed():
    pose = capture()
    pose.turn(pose.skeleton.index("Head"), about(X, np.cos(np.arange(len(pose)) / 9 - 1)))
    loop, (report,) = solve(pose, Cycle(find=False, first=30, last=60, starts="keep", plant=False))
    assert_closed(loop)
    nod = np.tile(loop.rotation[:-1, pose.skeleton.index("Head")], (2, 1))
    kinks = distance(np.diff(nod, 2, axis=0))
    assert len(loop) == 31
    steps = np.diff(pose.rotation[29:60, pose.skeleton.index("Head")], axis=0)
    assert kinks[29] < 1.1 * np.delete(kinks, 29).max() < distance(steps[0], steps[-1]) / 2
    assert "frames 30 to 60" in report.outcome.notes[0]


@pytest.mark.parametrize(("settings", "slides"), [({}, False), ({"plant": False}, True)])
def test_the_feet_stay_planted_across_the_seam(settings, slides):
    """The frames are two short of a stride, and the seam falls where a foot stands flat."""
    loop, _ = solve(capture(), Cycle(find=False, first=8, last=37, starts="keep", **settings))
    rounds, _ = laps(feet.soles(loop)["L"])
    stance = rounds[len(loop) - 3 : len(loop) + 5]
    assert (distance(np.diff(stance, axis=0)).min(1).sum() > 0.006) == slides
    assert slides or np.abs(stance[..., 2].min(1)).max() < 0.03


@pytest.mark.parametrize(("skip", "starts", "ahead"), [(0, "left", "L"), (47, "left", "L"), (0, "right", "R")])
def test_loops_start_as_the_same_foot_lands(skip, starts, ahead):
    loop, _ = walk_loop(skip, starts=starts) if skip or ahead == "R" else walk_loop()
    soles = feet.soles(loop)
    front, back = soles[ahead][0], soles["LR".replace(ahead, "")][0]
    assert back[:, 1].mean() - front[:, 1].mean() > 0.35
    assert front[:, 2].min() - back[:, 2].min() < 0.01


@pytest.mark.parametrize(("direction", "way"), [("left", X), ("back", Y)])
def test_the_course_can_be_given(direction, way):
    loop, _ = solve(capture(), Cycle(direction=direction, plant=False, starts="keep"))
    assert angle(assert_closed(loop)[1], way) < 0.01


def test_a_kept_course_goes_on_turning():
    loop, _ = solve(capture(), Cycle(direction="keep", plant=False, starts="keep"))
    hips = np.subtract(*heads(loop, "Thigh.L", "Thigh.R"))
    assert angle(hips[0], hips[-1]) == pytest.approx(4 * walker.CYCLE, abs=1.0)


def standing(seconds=6.0):
    pose = walker.walk(0.1)[np.zeros(round(seconds * FPS), int)].copy()
    times = np.arange(len(pose)) / FPS
    pose.turn(pose.skeleton.index("Spine"), about(X, 0.04 * np.sin(1.9 * times) + 0.01 * times))
    pose.carry(0, np.array([placing(Z, 70, shift=(2 + 0.004 * t, 0, 0)) for t in times]))
    return pose, times


def test_an_idle_goes_nowhere_and_faces_front():
    loop, (report,) = solve(standing()[0], Cycle())
    assert distance(assert_closed(loop)[1]) < 1e-6
    assert len(loop) > 2.5 * FPS
    assert np.ptp(heads(loop, "Head"), axis=0).max() > 0.02
    assert angle(np.subtract(*heads(loop, "Thigh.L", "Thigh.R")), X).max() < 3
    assert "stays in place" in report.outcome.notes[0]


def test_an_idle_leaves_out_a_gesture():
    pose, times = standing(12.0)
    pose.turn(pose.skeleton.index("Arm.R"), about(Y, 2.5 * np.exp(-((times - 6) ** 2) * 4)))
    assert np.ptp(heads(solve(pose, Cycle(plant=False))[0], "Hand.R")[:, 2]) < 0.05


def test_a_clip_with_no_cycle_is_refused_and_closing_it_anyway_needs_a_look():
    pose, times = standing(2.0)
    pose.turn(pose.skeleton.index("Spine"), about(X, 0.8 * times))
    with pytest.raises(IKError, match=r"frames 1 to 56 have no cycle.*--frames"):
        solve(pose, Cycle())
    loop, (report,) = solve(pose, Cycle(find=False, plant=False))
    assert_closed(loop)
    assert np.flatnonzero(report.outcome.reasons == Reason.ENDS_UNLIKE).tolist() == [0, 55]


@pytest.mark.parametrize("frames", [33, 34])
def test_a_loop_in_place_is_kept_whole_with_or_without_its_first_frame_again(frames):
    cycle = walker.walk(walker.CYCLE, speed=0.0)
    loop, _ = solve(cycle[:frames], Cycle(starts="keep", plant=False), fps=30)
    assert distance(joints(loop), joints(cycle)).max() < 0.004


def test_entries_below_work_on_the_loop_and_those_above_are_judged_before_it():
    pose = capture()
    reach = TwoBone("Hand.R", heads(pose, "Hand.R") + 0.03 * Z)
    loop, (above, _, planting, _) = solve(pose, reach, Cycle(), FootPlant(), RootMotion("in_place"))
    assert distance(assert_closed(loop)[1]) < 1e-3
    assert (above.outcome.summary(), len(above.frames), len(planting.frames)) == ("reached", len(pose), len(loop))


def test_a_loop_that_is_faded_out_leaves_the_clip():
    solved, _ = Stack((Entry(Cycle(plant=False, starts="keep"), influence=0.0),)).solve(pose := capture())
    assert np.allclose(joints(solved), joints(pose))


@pytest.mark.parametrize(
    ("retime", "frames", "seconds"),
    [(Retime(fps=60), 133, 2.2), (Retime(length=1.25), 39, 1.25), (Retime(24, speed=2.0), 27, 26 / 24)],
)
def test_retiming_plays_the_same_motion_at_another_pace(retime, frames, seconds):
    solved, (report,) = solve(walker.walk(2.2), retime, fps=30)
    assert (len(solved), np.ptp(report.outcome.recut.frames) / 30) == (frames, pytest.approx(seconds))
    assert distance(joints(solved), joints(walker.walk(2.2, (frames - 1) / 2.2))).max() < 0.005


def test_a_cycle_in_place_is_retimed_by_the_speed_of_its_feet():
    solved, _ = solve(walker.walk(walker.CYCLE, speed=0.0), Retime(speed=0.5), fps=30)
    assert (len(solved) - 1) / 30 == pytest.approx(2 * walker.CYCLE, rel=0.03)
    with pytest.raises(IKError, match="goes nowhere"):
        solve(standing(1.0)[0], Retime(speed=0.5))
    with pytest.raises(IKError, match="a length and a speed"):
        solve(standing(1.0)[0], Retime(length=1.0, speed=0.5))


def test_feet_that_hang_from_the_root_loop_with_the_legs():
    pose, matrices = capture(), capture().matrices()
    ankles = [pose.skeleton.index(f"Foot.{side}") for side in "LR"]
    bones = (replace(bone, parent=-1) if index in ankles else bone for index, bone in enumerate(pose.skeleton.bones))
    loose = replace(pose, skeleton=replace(pose.skeleton, bones=tuple(bones))).copy()
    for ankle in ankles:
        put(loose, ankle, matrices[:, ankle])
    assert distance(joints(solve(loose, Cycle())[0]), joints(walk_loop()[0])).max() < 0.005
