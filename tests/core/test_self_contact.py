"""Limbs stay out of the body, and hands keep their touches. The bodies are tubes, so depths have a closed form."""

from dataclasses import replace

import numpy as np
import pytest
from support import people
from support.kinematics import angle, distance, heads, world
from support.retargeting import directions, retarget

from ik_addon.core import FootPlant, Joint, Pose, Reason, Scene, Skin, Stack, TwoBone, quaternions
from ik_addon.core.self_contact import correcting

X, Y, Z = np.eye(3)
SLIM, STOUT = (0.16, 0.11), (0.28, 0.22)  # half the trunk's width and depth
HEAD, HEAD_RADIUS = np.array([0.0, -0.02, 1.68]), 0.1
ARM = ("Arm.L", "Forearm.L", "Hand.L")


def body(girth=SLIM, frames=1, arms=1.0, shoulders=0.0, skirt=0.0):
    rows = people.person(fingers=False) | {"Skirt": ["Hips", (0, 0, 0.95)]}
    for side, x in people.SIDES.items():
        for name in ("Forearm", "Hand", "Arm"):
            start = np.array([0.18 * x, 0, 1.44])
            rows[f"{name}.{side}"][1] = start + arms * (rows[f"{name}.{side}"][1] - start) + shoulders * x * X
    tubes = [("Waist", 0.85 * Z, 1.46 * Z, np.array([girth[0] * X, girth[1] * Y])[None], 1.0)]
    tubes += [("Skirt", 0.6 * Z, 0.9 * Z, np.array([skirt * X, skirt * Y])[None], 1.0)] * bool(skirt)
    along = np.linspace(0, 1, 12)
    tubes.append(
        (
            "Head",
            HEAD - HEAD_RADIUS * Z,
            HEAD + HEAD_RADIUS * Z,
            HEAD_RADIUS * np.array([X, Y])[None],
            np.sqrt(1 - (2 * along - 1) ** 2),
        )
    )
    for side, x in people.SIDES.items():
        at = {name[:-2]: np.array(head, float) for name, (_, head) in rows.items() if name.endswith(side)}
        at["Tip"] = at["Hand"] + 0.16 * x * X
        for name, end, radii in (
            ("Arm", "Forearm", [0.04 * Y, 0.04 * Z]),
            ("Forearm", "Hand", [0.035 * Y, 0.035 * Z]),
            ("Hand", "Tip", [0.04 * Y, 0.015 * Z]),
            ("Thigh", "Shin", [0.07 * X, 0.07 * Y]),
            ("Shin", "Foot", [0.05 * X, 0.05 * Y]),
        ):
            tubes.append((f"{name}.{side}", at[name], at[end], np.array(radii)[None], 1.0))
        tubes.append(
            (f"Foot.{side}", [0.09 * x, 0.05, 0.03], [0.09 * x, -0.18, 0.03], np.array([0.04 * X, 0.03 * Z])[None], 1.0)
        )
    pose, turns = people.rigged(rows, frames)[0], np.arange(16) * np.pi / 8
    points = [
        np.linspace(start, end, 12)[:, None]
        + np.column_stack([np.cos(turns), np.sin(turns)]) @ axes * np.reshape(widths, (-1, 1, 1))
        for _, start, end, axes, widths in tubes
    ]
    numbers = np.arange(len(tubes) * 12 * 16).reshape(-1, 12, 16)
    a, b, c, d = numbers[:, :-1], numbers[:, 1:], np.roll(numbers, 1, 2)[:, 1:], np.roll(numbers, 1, 2)[:, :-1]
    triangles = np.concatenate([np.stack(each, -1).reshape(-1, 3) for each in ((a, b, c), (a, c, d))])
    bones = np.repeat([pose.skeleton.index(name) for name, *_ in tubes], 12 * 16)
    return pose, Skin(np.reshape(points, (-1, 3)), numbers.ravel(), bones, np.ones(len(bones)), None, triangles)


def flesh(pose, skin, *names):
    """`(frames, vertices, 3)` in the world."""
    matrices, found = world(pose), []
    for name in names:
        bone = pose.skeleton.index(name)
        motion = matrices[name] @ np.linalg.inv(pose.skeleton.rest[bone])
        found.append(skin.positions[skin.bones == bone] @ motion[:, :3, :3].transpose(0, 2, 1) + motion[:, None, :3, 3])
    return np.concatenate(found, axis=1)


def off_trunk(pose, skin, girth, *names, heights=(0.85, 1.46)):
    """On each frame, from the nearest vertex to the upright trunk; negative inside."""
    points, turns = flesh(pose, skin, *names), np.linspace(0, 2 * np.pi, 200)
    rim = np.column_stack([np.cos(turns), np.sin(turns)]) * girth
    apart = distance(points[..., None, :2], rim).min(-1) * np.sign(distance(points[..., :2] / girth) - 1)
    return np.where((points[..., 2] > heights[0]) & (points[..., 2] < heights[1]), apart, np.inf).min(1)


def swinging(pose):
    """The arms hang, and swing once."""
    swing = 0.5 * np.sin(np.linspace(0, 2 * np.pi, len(pose)))
    for side, x in people.SIDES.items():
        for axis, turn in ((Y, np.full(len(pose), x * np.radians(84))), (X, x * swing)):
            pose.turn(pose.skeleton.index(f"Arm.{side}"), quaternions.about(axis, turn))
        pose.turn(pose.skeleton.index(f"Forearm.{side}"), quaternions.about(X, np.full(len(pose), -0.2)))
    return pose


def reaching(left, right=(-0.7, -0.1, 1.4), frames=12):
    """A slim body with its wrists at these places, and its skin."""
    pose, skin = body(frames=frames)
    for side, x in people.SIDES.items():
        pose.turn(pose.skeleton.index(f"Forearm.{side}"), quaternions.about(Z, np.full(frames, -0.5 * x)))
    places = zip(people.SIDES.items(), (left, right), strict=True)
    arms = (TwoBone(f"Hand.{side}", np.array(at), np.array([x, 0.1, 1.0])) for (side, x), at in places)
    return Stack.of(*arms).solve(pose)[0], skin


def own(pose, skin, fps=30, **settings):
    solved, (report,) = Stack.of(FootPlant(**settings)).solve(pose, Scene(np.arange(float(len(pose))), fps, skin=skin))
    return solved, report


def test_arms_stay_out_of_a_wider_trunk_and_keep_their_swing():
    source, (pose, skin) = swinging(body(frames=31)[0]), body(STOUT)
    (given, _), (solved, report) = (retarget(pose, source, skin, self_collision=each) for each in (False, True))
    assert off_trunk(given, skin, STOUT, "Forearm.L", "Hand.L").min() < -0.08
    nearest = [off_trunk(solved, skin, STOUT, f"Forearm.{side}", f"Hand.{side}").min() for side in "LR"]
    assert nearest == pytest.approx([0, 0], abs=0.01)
    hand = heads(solved, "Hand.L")
    assert np.ptp(hand[:, 1]) > 0.85 * np.ptp(heads(given, "Hand.L")[:, 1])
    assert distance(np.diff(hand, 2, axis=0)).max() < 0.02
    assert distance(hand[0], hand[-1]) < 0.001  # it is still a loop
    assert report.outcome.summary() == "reached"


def test_a_clip_that_touches_nothing_is_left_as_it_is():
    source, skin = reaching((0.5, -0.3, 1.3))
    given, solved = (retarget(source, source, skin, skin, self_collision=on, touching=on)[0] for on in (False, True))
    assert np.array_equal(given.rotation, solved.rotation)


def test_a_rigs_own_clip_is_corrected_only_when_asked_at_any_rate_and_in_windows(monkeypatch):
    pose, skin = body(STOUT, 121)
    assert np.allclose(own(swinging(pose), skin, 120)[0].rotation, pose.rotation)
    solved, report = own(pose, skin, 120, self_collision=True)
    assert off_trunk(solved[::3], skin, STOUT, "Forearm.L", "Hand.L").min() > -0.01
    assert report.review.changed
    assert report.review.harm["moved"] == pytest.approx(distance(solved.heads(), pose.heads()).max())
    monkeypatch.setattr(correcting, "WINDOW", 16)
    monkeypatch.setattr(correcting, "OVERLAP", 8)
    joined = own(pose, skin, 120, self_collision=True)[0][::4]
    assert off_trunk(joined, skin, STOUT, "Forearm.L", "Hand.L").min() > -0.01
    assert distance(np.diff(heads(joined, "Hand.L"), 2, axis=0)).max() < 0.025


def test_a_soft_skirt_is_left_out():
    source, (pose, skin) = swinging(body(frames=11)[0]), body(skirt=0.33)
    firm, soft = (retarget(pose, source, skin, soft_parts=each)[0] for each in ("", "tail, skirt*"))
    assert off_trunk(firm, skin, (0.33, 0.33), "Hand.L", heights=(0.62, 0.88)).min() > -0.025  # at its rim
    assert off_trunk(soft, skin, (0.33, 0.33), "Hand.L", heights=(0.62, 0.88)).min() < -0.05


def test_what_a_joints_limits_leave_inside_is_reported_with_its_depth_and_frames():
    source, (pose, skin) = swinging(body(frames=21)[0]), body(STOUT)
    source.turn(source.skeleton.index("Arm.L"), quaternions.about(Y, -np.clip(np.arange(21) - 10, 0, 4) / 4))
    locked = pose.skeleton.with_joints(Joint(name, kind="locked") for name in ("Collar.L", *ARM))
    solved, report = retarget(replace(pose, skeleton=locked), source, skin)
    depths = -off_trunk(solved, skin, STOUT, "Forearm.L", "Hand.L")
    assert report.overlap.depths.max() == pytest.approx(depths.max(), abs=0.01)
    assert report.overlap.parts[1] == "trunk"
    assert (report.outcome.reasons[depths > 0.045] == Reason.INSIDE_ITSELF).all()
    assert not report.outcome.reasons[depths < 0.01].any()
    assert depths.max() > 0.045 > 0.01 > depths.min()


def test_the_figure_is_that_of_the_stacks_final_pose():
    source, (pose, skin) = reaching((0.6, -0.2, 1.3)), body(STOUT)
    report = retarget(pose, source[0], skin, then=[TwoBone("Hand.L", np.array([0.15, -0.05, 1.1]))])[1]
    assert report.overlap.depths.min() > 0.08
    assert report.outcome.summary().startswith("inside itself")


@pytest.mark.parametrize("has_skin", [True, False], ids=["a skinned source", "a bare capture"])
@pytest.mark.parametrize(("girth", "arms"), [(STOUT, 1.0), (SLIM, 1.3)], ids=["stout", "long-armed"])
def test_a_hand_on_the_hip_stays_there(has_skin, girth, arms):
    (source, theirs), (pose, skin) = reaching((0.21, -0.03, 1.12)), body(girth, arms=arms)
    source.turn(source.skeleton.index("Hand.L"), quaternions.between(directions(source, ARM[1:])[0], -Z - 0.25 * X))
    assert off_trunk(source, theirs, SLIM, "Hand.L") == pytest.approx(0, abs=0.02)
    solved = retarget(pose, source, skin, theirs if has_skin else None, touching=True)[0]
    palm, wanted = (flesh(*each, "Hand.L").mean((0, 1)) for each in ((solved, skin), (source, theirs)))
    assert off_trunk(solved, skin, girth, "Hand.L") == pytest.approx(0, abs=0.01)
    assert palm[2] == pytest.approx(wanted[2], abs=0.04)
    assert angle(palm * [1, 1, 0], wanted * [1, 1, 0]) < 12
    assert angle(*(directions(each, ("Arm.R", "Hand.R")) for each in (solved, source))).max() < 0.1


def test_a_hand_at_the_brow_stays_there():
    (source, theirs), (pose, skin) = reaching((0.14, -0.17, 1.66)), body(arms=1.3)
    source.turn(
        source.skeleton.index("Hand.L"), quaternions.between(directions(source, ARM[1:])[0], -X + 0.25 * Y + 0.3 * Z)
    )
    solved = retarget(pose, source, skin, theirs, touching=True)[0]
    hand, wanted = (flesh(*each, "Hand.L")[0] - HEAD for each in ((solved, skin), (source, theirs)))
    assert distance(wanted).min() == pytest.approx(HEAD_RADIUS, abs=0.02)
    assert distance(hand).min() == pytest.approx(HEAD_RADIUS, abs=0.012)
    assert distance(hand.mean(0), wanted.mean(0)) < 0.04


def test_a_hand_that_stays_clear_of_the_source_is_not_drawn_to_the_body():
    (source, theirs), (pose, skin) = reaching((0.36, -0.2, 1.15)), body((0.12, 0.08))
    solved = retarget(pose, source, skin, theirs, touching=True)[0]
    assert angle(directions(solved, ARM), directions(source, ARM)).max() < 0.1


@pytest.mark.parametrize("apart", [0.2, 0.44], ids=["a clap", "a grip with both"])
def test_hands_keep_their_distance_on_broader_shoulders(apart):
    (source, theirs), (pose, skin) = reaching(*([x * apart / 2, -0.35, 1.3] for x in (1, -1)), 20), body(shoulders=0.1)
    given, solved = (retarget(pose, source, skin, theirs, touching=on)[0] for on in (False, True))
    spans = [
        distance(*(flesh(each, own, f"Hand.{side}").mean(1) for side in "LR"))
        for each, own in ((source, theirs), (given, skin), (solved, skin))
    ]
    assert spans[1] - spans[0] == pytest.approx(0.2, abs=0.005)
    assert spans[2] - spans[0] == pytest.approx(0, abs=0.03)


def test_a_swinging_leg_goes_round_the_other_whose_foot_stays():
    pose, skin = body(frames=31)
    thigh, swing = pose.skeleton.index("Thigh.L"), np.linspace(0.6, -0.6, 31)
    pose.turn(pose.skeleton.index("Shin.L"), quaternions.about(X, np.full(31, 0.7)))
    pose.turn(thigh, quaternions.multiply(quaternions.about(X, swing - 0.35), quaternions.about(Y, np.full(31, 0.17))))
    pose, solved = (retarget(body()[0], pose, skin, skin, self_collision=on)[0] for on in (False, True))

    def depth(each):
        points = flesh(each, skin, "Shin.L", "Foot.L")
        return (0.05 - distance(points[..., :2], [-0.09, -0.005]))[points[..., 2] < 0.5].max()

    assert depth(pose) > 0.035
    assert depth(solved) < 0.025  # the calves give a little
    assert distance(heads(solved, "Foot.R"), heads(pose, "Foot.R")).max() < 0.002


def test_a_rig_with_no_skin_says_that_it_was_left_out():
    pose = swinging(Pose.at_rest(body()[0].skeleton, 5))
    assert any(
        "Self-collision needs the skin" in note for note in own(pose, None, self_collision=True)[1].outcome.notes
    )


def test_an_arm_that_points_through_the_chest_is_brought_round_it():
    girth = (0.3, 0.2)
    source, (pose, skin) = body(frames=15)[0], body(girth)
    trunk = skin.bones == pose.skeleton.index("Waist")
    skin.positions[trunk, 2] = 0.85 + 1.6 * (skin.positions[trunk, 2] - 0.85)  # so that there is no way over it
    for axis, turns in ((Y, np.full(15, 0.3)), (Z, np.radians(np.linspace(-175, -185, 15)))):
        source.turn(source.skeleton.index("Arm.L"), quaternions.about(axis, turns))
    solved = retarget(pose, source, skin)[0]
    assert off_trunk(solved, skin, girth, "Forearm.L", "Hand.L", heights=(0.85, 1.8)).min() > -0.015
    assert distance(np.diff(heads(solved, "Hand.L"), axis=0)).max() < 0.1


def test_feet_that_stand_in_each_other_stand_apart_and_do_not_creep():
    pose, skin = body(frames=21)
    for side, x in people.SIDES.items():
        for bone, turn in (("Thigh", 0.085), ("Foot", -0.085)):
            pose.turn(pose.skeleton.index(f"{bone}.{side}"), quaternions.about(Y, np.full(21, x * turn)))
    given, solved = (
        retarget(body()[0], swinging(pose.copy()), skin, skin, self_collision=on)[0] for on in (False, True)
    )
    before, after = (
        flesh(each, skin, "Foot.L")[..., 0].min() - flesh(each, skin, "Foot.R")[..., 0].max()
        for each in (given, solved)
    )
    assert before < -0.03
    assert after > -0.015
    assert np.ptp(heads(solved, "Foot.L"), axis=0).max() < 0.002


def test_a_captures_hands_that_clap_through_each_other_stop_palm_to_palm():
    half = 0.25 - 0.27 * np.exp(-(((np.arange(31) - 15) / 7) ** 2))
    source = reaching(*(np.column_stack([x * half, np.full(31, -0.35), np.full(31, 1.3)]) for x in (1, -1)), 31)[0]
    for side in "LR":
        ahead = quaternions.between(directions(source, (f"Forearm.{side}", f"Hand.{side}"))[:, 0], -Y)
        source.turn(source.skeleton.index(f"Hand.{side}"), ahead)
    pose, skin = body()
    given, solved = (retarget(pose, source, skin, touching=on, self_collision=False)[0] for on in (False, True))
    before, after = (
        (flesh(each, skin, "Hand.L") - flesh(each, skin, "Hand.R"))[..., 0].mean(1).min() for each in (given, solved)
    )
    assert before < -0.03
    assert 0.01 < after < 0.07


def test_long_arms_keep_a_grip_as_high_on_the_body():
    (source, theirs), (pose, skin) = reaching(*([x * 0.2, -0.3, 1.1] for x in (1, -1)), 20), body(arms=1.4)
    given, solved = (heads(retarget(pose, source, skin, theirs, touching=on)[0], "Hand.L") for on in (False, True))
    assert given[:, 2].max() < 1.0
    assert solved[:, 2] == pytest.approx(1.1, abs=0.03)


def test_an_arm_is_not_pushed_out_of_the_body_into_the_floor():
    pose, skin = body(STOUT, 11)
    swinging(pose).turn(pose.skeleton.index("Hips"), quaternions.about(Y, np.full(11, np.pi / 2)))
    given, solved = (retarget(body(STOUT)[0], pose, skin, skin, self_collision=on)[0] for on in (False, True))
    floor = flesh(given, skin, "Waist", "Arm.L", "Forearm.L", "Hand.L")[..., 2].min()
    assert flesh(solved, skin, "Forearm.L", "Hand.L")[..., 2].min() > floor - 0.015
