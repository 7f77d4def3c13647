"""What counts as travel, and where a take starts."""

from dataclasses import replace

import numpy as np
import pytest
from support.kinematics import distance, heads, joints, placing, world

from ik_addon.core import Bone, Pose, RootMotion, Skeleton, Stack, TwoBone
from ik_addon.examples import walker


def rooted(pose, spaces=None):
    """The clip under a root bone, with the rig's own motion and then `spaces` on the hips."""
    bones = (replace(bone, parent=bone.parent + 1) for bone in pose.skeleton.bones)
    made = Pose.at_rest(Skeleton("Rooted", (Bone("Root", -1, np.eye(4), 0.2, deforms=False), *bones)), len(pose))
    made.translation[:, 1:], made.rotation[:, 1:] = pose.translation, pose.rotation
    made.carry(1, pose.to_world if spaces is None else spaces @ pose.to_world)
    return made


def shifts(x=0.0, y=0.0, z=0.0):
    return np.array([placing(shift=each) for each in np.column_stack(np.broadcast_arrays(x, y, z))])


def swaying(pose, sway):
    """The hips move over feet that stay."""
    ankles, pose = heads(pose, "Foot.L", "Foot.R"), pose.copy()
    pose.shift(0, np.column_stack([sway, 0 * sway, -0.5 * np.abs(sway)]))
    return Stack.of(TwoBone("Foot.L", ankles[0]), TwoBone("Foot.R", ankles[1])).solve(pose)[0]


def solve(pose, *arguments, **settings):
    return Stack.of(RootMotion(*arguments, **settings)).solve(pose)[0]


def yaw(pose, name):
    turn = world(pose)[name] @ np.linalg.inv(pose.skeleton.rest[pose.skeleton.index(name)])
    return np.degrees(np.unwrap(np.arctan2(turn[:, 1, 0], turn[:, 0, 0])))


WALK = walker.walk(3.3)
FRAMES = np.arange(len(WALK))
IDLE = swaying(Pose.at_rest(walker.skeleton(), len(WALK)), 0.12 * np.sin(FRAMES / 14))


@pytest.mark.parametrize("mode", ["extract", "in_place"])
@pytest.mark.parametrize("clip", [IDLE, walker.walk(2.0, speed=0.0)], ids=["an idle", "a walk in place"])
def test_a_clip_that_goes_nowhere_is_left_as_it_is(clip, mode):
    given = rooted(clip)
    assert distance(joints(solve(given, mode, True, start="origin")), joints(given)).max() < 1e-9


def test_an_idle_across_the_room_comes_to_the_origin_with_its_feet_still():
    solved = solve(rooted(IDLE, placing((0, 0, 1), 140, shift=(2, 1, 0))), "in_place", True)
    assert np.ptp(heads(solved, "Foot.L"), axis=0).max() < 1e-6
    assert distance(joints(solved), joints(rooted(IDLE))).max() < 0.03


def test_the_root_stands_while_the_feet_do_and_travels_in_between():
    held = np.clip(np.arange(220) - 60, 0, 99)
    sway = 0.1 * np.sin(np.arange(220) * np.pi / 30) * (np.arange(220) < 60)
    root = heads(solve(rooted(swaying(WALK[held], sway))), "Root")
    assert np.ptp(root[:58], axis=0).max() < 1e-6
    assert np.ptp(root[163:], axis=0).max() < 1e-6
    assert root[-1] - root[0] == pytest.approx([0, -3.3, 0], abs=0.1)


def test_a_move_from_one_stance_to_the_same_ends_in_place_where_it_began():
    given = rooted(WALK[np.clip(np.arange(160) - 30, 0, 99)], placing(shift=(0.06, 0, 0)))
    assert distance(*heads(solve(given, "in_place", True), "Hips")[[0, -1]]) < 1e-6


def test_a_straight_walk_gives_a_straight_root_at_one_speed():
    root = heads(solve(rooted(WALK)), "Root")
    assert distance(root, np.outer(FRAMES, [0, -1 / 30, 0])).max() < 1e-6


def test_a_cycle_that_turns_is_still_closed_in_place():
    angles, cycle = np.linspace(0, 40, 34), walker.walk(1.1, speed=0.0)
    circle = np.array([placing((0, 0, 1), each) @ placing(shift=(-1.6, 0, 0)) for each in angles])
    solved = joints(solve(rooted(cycle, circle), "in_place", True))
    assert distance(solved[:, 0], solved[:, -1]).max() < 1e-3


@pytest.mark.parametrize(("axes", "wanted"), [("ahead", (0, -3.3)), ("sideways", (3.3, 0)), ("none", (0, 0))])
def test_an_axis_that_is_left_out_stays_with_the_body(axes, wanted):
    given = rooted(WALK, shifts(x=FRAMES / 30))
    solved = solve(given, axes=axes)
    assert heads(solved, "Root")[-1] == pytest.approx([*wanted, 0], abs=0.01)
    assert distance(joints(solved)[1:], joints(given)[1:]).max() < 1e-9


def test_a_climb_is_travel_and_a_jump_is_not_unless_asked():
    long = walker.walk(6.6)
    climb = rooted(long, shifts(z=np.clip(np.arange(len(long)) / 30 - 2, 0, 2.5) * 0.6))
    root = heads(solve(climb), "Root")[:, 2]
    assert (root[:40] == 0).all()
    assert root[-30:] == pytest.approx(1.5, abs=0.02)
    assert np.ptp(heads(solve(climb, "in_place"), "Hips")[:, 2]) < 0.25
    assert not heads(solve(climb, height="none"), "Root")[:, 2].any()
    jump = rooted(WALK, shifts(z=np.maximum(0.5 - 4.9 * (FRAMES / 30 - 1.5) ** 2, 0)))
    assert not heads(solve(jump), "Root")[:, 2].any()
    assert heads(solve(jump, height="jumps"), "Root")[:, 2].max() == pytest.approx(0.5, abs=0.06)


def test_a_body_that_hovers_keeps_its_height():
    given = rooted(IDLE, placing(shift=(0, 0, 1)))
    assert distance(joints(solve(given, "in_place", start="origin")), joints(given)).max() < 1e-9


@pytest.mark.parametrize("mode", ["extract", "in_place", "keep"])
@pytest.mark.parametrize("turns", [False, True])
def test_a_take_starts_at_the_origin_and_goes_ahead(mode, turns):
    crabwise = WALK.copy()
    crabwise.carry(0, WALK.to_world @ placing((0, 0, 1), 8) @ np.linalg.inv(WALK.to_world))
    elsewhere = rooted(crabwise, placing((0, 0, 1), 140, shift=(2, -1, 0.8)))
    solved = solve(elsewhere, mode, turns, start="origin")
    root, hips = heads(solved, "Root", "Hips")
    ahead = np.outer(FRAMES, [0, -1 / 30, 0]) * (mode != "in_place")
    assert distance(root, ahead * (mode == "extract")).max() < 1e-3
    assert distance(hips - ahead, [0, 0, 0.93]).max() < 0.05
    assert np.abs(yaw(solved, "Root")).max() < 0.01


def test_a_keyed_strafe_is_not_turned_to_run_ahead():
    strafe = rooted(WALK, placing((0, 0, 1), 90))
    strafe.orient(strafe.skeleton.index("Head"), np.tile([0.5**0.5, 0.5**0.5, 0, 0], (len(WALK), 1)))
    assert heads(solve(strafe, start="origin"), "Root")[-1] == pytest.approx([3.3, 0, 0], abs=1e-3)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_clip_of_a_frame_or_two_is_placed(count):
    solved = solve(rooted(WALK[:count], placing(shift=(3, 0, 0))), start="origin")
    assert distance(heads(solved, "Hips")[0, :2]) < 0.1


def test_a_take_of_a_keyed_set_keeps_its_place_near_the_origin():
    seated = rooted(IDLE, placing((0, 0, 1), 60, shift=(0, 0.4, 0.4)))
    assert distance(joints(solve(seated, "in_place", True, start="near_origin")), joints(seated)).max() < 1e-9
    for given, start in ((seated, "origin"), (rooted(IDLE, placing(shift=(0, 2, 0))), "near_origin")):
        assert distance(joints(solve(given, "keep", start=start)), joints(rooted(IDLE))).max() < 0.05
