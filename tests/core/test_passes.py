from dataclasses import replace

import numpy as np
import pytest
from support.kinematics import angle, distance, heads, placing, points, swing_and_twist, world

from ik_addon.core import (
    Aim,
    Capsule,
    Convert,
    Copy,
    LookAt,
    Pose,
    Reason,
    Scene,
    Skeleton,
    Spring,
    Stack,
    Target,
    Twist,
    TwoBone,
    VelocityLimit,
)
from ik_addon.core import quaternions as q
from ik_addon.examples import walker

X, Y, Z = np.eye(3)


def solve(pose, *constraints, fps=30, **scene):
    solved, reports = Stack.of(*constraints).solve(pose, Scene(np.arange(float(len(pose))), fps, **scene))
    return solved, reports[-1].outcome


def torso(frames):
    names = ["Hips", "Spine", "Chest", "Neck", "Head"]
    ends = [(0, 0, 1 + 0.15 * n) for n in range(6)]
    legs = [(f"Thigh.{side}", "Hips", (x, 0, 1), (x, 0, 0.5)) for side, x in (("L", 0.1), ("R", -0.1))]
    return Pose.at_rest(
        Skeleton.from_joints([*zip(names, [None, *names], ends, ends[1:], strict=False), *legs]), frames
    )


def faces(pose, name):
    return (world(pose)[name] @ np.linalg.inv(pose.skeleton.rest[pose.skeleton.index(name)]))[:, :3, :3] @ -Y


def around(degrees, height=1.6):
    turn = np.radians(degrees)
    return np.column_stack([3 * np.sin(turn), -3 * np.cos(turn), height + 0 * turn])


def test_spine_neck_and_head_share_the_turn():
    solved, outcome = solve(torso(1), LookAt("Head", around([50.0])))
    turns = [angle(faces(solved, name), -Y)[0] for name in ("Hips", "Spine", "Chest", "Neck", "Head")]
    assert turns == pytest.approx([0, 20, 35, 45, 50], abs=0.01)
    assert outcome.summary() == "reached"


def test_the_gaze_meets_the_target_inside_the_clamps_of_the_animated_body():
    pose = torso(3)
    pose.turn(0, q.about(Z, np.radians([90.0] * 3)))
    targets = np.concatenate([around([130.0], 2.5), around([185.0]), around([90.0], 9.0)])
    solved, outcome = solve(pose, LookAt("Head", targets))
    gaze = faces(solved, "Head")
    assert angle(gaze, targets - heads(solved, "Head"))[0] < 0.01
    assert [angle(gaze[1] * [1, 1, 0], X), 90 - angle(gaze[2], Z)] == pytest.approx([70, 35], abs=0.05)
    assert outcome.reasons.tolist() == [Reason.REACHED, Reason.JOINT_LIMIT, Reason.JOINT_LIMIT]


def test_a_target_that_passes_behind_causes_no_snap():
    gaze = faces(solve(torso(361), LookAt("Head", around(np.arange(361.0), 2.0)))[0], "Head")
    assert angle(gaze[1:], gaze[:-1]).max() < 2


def test_a_held_prop_is_aimed_and_the_other_hand_takes_it_in_the_same_frame():
    pose, held = walker.walk(1.0, speed=0.0), np.tile(placing((1, 0, 0), 20, shift=(0, 0.05, 0)), (31, 1, 1))
    marks = around(np.linspace(-30, 30, 31))
    stack = (
        TwoBone("Hand.L", Target(bone="Spine", offset=(0.05, 0.2, 0.3))),
        LookAt("Spine", marks, "Spine", prop=Target("Gun"), yaw=np.pi, pitch=1.5),
        TwoBone("Hand.R", Target("Gun", offset=(0, -0.05, 0))),
    )
    solved, _ = solve(pose, *stack, objects={("Gun", ""): held}, riders={("Gun", ""): "Hand.L"})
    gun = world(solved)["Hand.L"] @ held
    assert angle(gun[:, :3, 1], marks - gun[:, :3, 3]).max() < 0.01
    assert distance(heads(solved, "Hand.R"), (gun @ [0, -0.05, 0, 1])[:, :3]).max() < 1e-9


def test_aim_points_and_rolls():
    solved, _ = solve(torso(1), Aim("Head", np.array([1.0, 0, 1.6]), up=np.array([0.0, 5, 1.6])))
    assert np.allclose(world(solved)["Head"][0, :3, 1:3].T, [X, Y])


def test_copy_takes_what_it_is_told_to_at_its_place_in_the_stack():
    pose, place = walker.walk(0.2), placing((1, 2, 3), 40, 2.0, (1, 2, 3))
    solved, _ = solve(
        pose, Copy("Head", place, scale=(1, 1, 1)), Copy("Hand.R", Target(bone="Head"), location=(0, 0, 1), rotation=0)
    )
    assert np.allclose(world(solved)["Head"], place)
    assert np.allclose(heads(solved, "Hand.R"), heads(pose, "Hand.R") * [1, 1, 0] + [0, 0, 3])
    solved, _ = solve(pose, Copy("Arm.R", Target(bone="Arm.L"), "local"))
    assert np.allclose(*(solved.rotation[:, pose.skeleton.index(name)] for name in ("Arm.R", "Arm.L")))


@pytest.mark.parametrize(("extrapolate", "expected"), [(False, [1, 1.25, 1.5]), (True, [0.9, 1.25, 1.75])])
def test_convert_maps_one_range_onto_another(extrapolate, expected):
    pose = torso(3)
    pose.rotation[:, 1] = q.about(X, np.radians([-18.0, 45, 135]))
    convert = Convert("Head", Target(bone="Spine"), to_channel="scale_y", to_min=1, to_max=1.5, extrapolate=extrapolate)
    assert distance(world(solve(pose, convert)[0])["Head"][:, :3, 1]) == pytest.approx(expected)


@pytest.mark.parametrize(("weights", "shares"), [((1,), [0.25] * 4), ((0, 1, 2, 2), [0, 0.2, 0.4, 0.4])])
def test_twist_is_spread_past_half_a_turn_and_moves_nothing(weights, shares):
    pose = Pose.at_rest(Skeleton.straight([1] * 4), 31)
    pose.rotation[:, 3] = q.multiply(q.about(X, np.full(31, 0.5)), q.about(Y, np.radians(np.linspace(0, 300, 31))))
    pose.rotation[::2] *= -1
    solved, _ = solve(pose, Twist("Bone4", "Bone1", weights))
    assert np.allclose(world(solved)["Bone4"], world(pose)["Bone4"])
    assert swing_and_twist(solved)[1, -1] == pytest.approx(300 * np.array(shares), abs=1e-6)


def test_twist_bones_beside_the_chain_take_their_share():
    rows = [
        ("Arm", None, -Y, 0 * Y),
        ("Lower", "Arm", 0 * Y, Y),
        ("Hand", "Lower", Y, 2 * Y),
        ("lower_twist", "Lower", 0.6 * Y, Y),
    ]
    pose = Pose.at_rest(Skeleton.from_joints(rows))
    pose.rotation[:, 2] = q.about(Y, np.radians([100.0]))
    assert swing_and_twist(solve(pose, Twist("Hand"))[0])[1, 0] == pytest.approx([0, 0, 100, 60], abs=1e-6)


@pytest.mark.parametrize("fps", [24, 60])
def test_a_flip_becomes_a_move_at_the_top_speed(fps):
    pose = Pose.at_rest(Skeleton.straight([1, 1]), fps + 1)
    pose.rotation[1:, 0] = q.about(X, np.radians([120.0]))
    solved, outcome = solve(pose, VelocityLimit(np.radians(240)), fps=fps)
    assert swing_and_twist(solved)[0, :, 0] == pytest.approx(np.minimum(np.arange(fps + 1) / fps * 240, 120))
    assert outcome.reasons[1] == Reason.SPEED_LIMIT


def shaken(fps, seconds=2.0):
    pose, time = (
        Pose.at_rest(Skeleton.straight([0.1] * 5), round(seconds * fps) + 1),
        np.arange(round(seconds * fps) + 1) / fps,
    )
    pose.to_world[:, 0, 3] = 0.2 * (1 - np.cos(2 * np.pi * time))
    pose.rotation[:, 0] = q.about(X, 0.5 * np.sin(np.pi * time) ** 2)
    return pose


def test_a_spring_follows_the_vrm_reference_algorithm():
    pose = shaken(60)
    solved, _ = solve(pose, Spring("Bone5", stiffness=0.7, drag=0.2, gravity=0.3, pre_roll=0), fps=60)
    line = points(pose)
    previous = current = line[0, -1]
    for head, rest, got in zip(line[:, -2], line[:, -1] - line[:, -2], points(solved)[:, -1], strict=True):
        moved = current + (current - previous) * 0.8 + (rest / 0.1 * 0.7 - 0.3 * Z) / 60
        previous, current = current, head + (moved - head) / distance(moved, head) * 0.1
        assert np.allclose(got, current, atol=1e-9)


@pytest.mark.parametrize("colliders", [(), (Capsule(np.array([0.2, 0.3, -0.15]), 0.12, np.array([0.6, 0.3, -0.15])),)])
def test_springs_agree_at_any_frame_rate_and_keep_out_of_colliders(colliders):
    spring = Spring("Bone2", gravity=0.5, radius=0.01, colliders=colliders)
    slow, fast = (points(solve(shaken(fps), spring, fps=fps)[0]) for fps in (24, 60))
    assert distance(slow[::2], fast[::5]).max() < 0.02 * 0.4
    assert distance(fast, points(shaken(60))).max() > 0.1
    axis = np.linspace([0.2, 0.3, -0.15], [0.6, 0.3, -0.15], 400)
    assert (min(distance(each[..., None, :], axis).min() for each in (slow, fast)) > 0.13) == bool(colliders)


def test_pre_roll_settles_and_a_loop_closes():
    still = points(solve(Pose.at_rest(Skeleton.straight([0.1] * 3), 10), Spring("Bone1", gravity=1.0, pre_roll=3))[0])
    assert np.ptp(still, axis=0).max() < 1e-6
    assert angle(still[0, 1], Y) == pytest.approx(45)
    pose = shaken(24, 1.0)
    pose.to_world[:, 1, 3] = np.linspace(0, 1, 25)
    line = points(solve(pose, Spring("Bone2", drag=0.1, loop=True), fps=24)[0])
    assert np.allclose(line[-1], line[0] + Y)
    assert distance(line[1] - line[0], line[-1] - line[-2]).max() < 1.5 * distance(np.diff(line, 2, axis=0)).max()


def test_motion_of_the_center_causes_no_swing():
    pose = shaken(30)
    pose = replace(pose, rotation=Pose.at_rest(pose.skeleton, len(pose)).rotation)
    assert np.allclose(points(solve(pose, Spring("Bone2", center=Target(bone="Bone1")))[0]), points(pose))
