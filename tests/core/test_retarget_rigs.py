"""Retargeting onto rigs whose hierarchy, rest pose or joints are not a plain character's."""

from dataclasses import replace

import numpy as np
import pytest
from support import people
from support.kinematics import angle, distance, heads, placing, world
from support.retargeting import WALK, degrees, directions, retarget, turned, with_rest

from ik_addon.core import (
    FootPlant,
    GroundChoice,
    HeightField,
    Joint,
    Pair,
    Pose,
    Retarget,
    Scene,
    Skeleton,
    Stack,
    Twist,
    quaternions,
)
from ik_addon.examples import faller

X, Y, Z = np.eye(3)
ARM, LEG = ("Arm.L", "Forearm.L", "Hand.L"), ("Thigh.R", "Shin.R", "Foot.R")


def plain(frames=1, drop=0.0):
    return people.rigged(people.person(drop, fingers=False), frames)[0]


def turning(pose, name, axis, angles):
    pose.turn(pose.skeleton.index(name), quaternions.about(axis, np.radians(np.broadcast_to(angles, len(pose)))))
    return pose


def lowest(pose, skin):
    motions = np.array(list(world(pose).values())) @ np.linalg.inv(pose.skeleton.rest)[:, None]
    points = np.column_stack([skin.positions, np.ones(len(skin.positions))])
    return np.einsum("vfj,vj->fv", motions[skin.bones][:, :, 2], points).min(1)


def with_loose_ends():
    """The feet and hands are children of the root. Shins and forearms have skin up to them."""
    rows = {"Root": [None, (0, 0, 0)]} | people.person(fingers=False)
    limbs = {
        f"{end}.{side}": f"{last}.{side}" for end, last in (("Foot", "Shin"), ("Hand", "Forearm")) for side in "LR"
    }
    for name in ("Hips", *limbs):
        rows[name][0] = "Root"
    pose, skin, _ = people.rigged(rows)
    for end, last in limbs.items():
        skin.positions[np.flatnonzero(skin.bones == pose.skeleton.index(last))[:4]] = np.add(rows[end][1], 0.03 * Z)
    return pose, skin, limbs


def gaps(pose, limbs):
    """From each foot and hand to where its limb ends."""
    skeleton, matrices = pose.skeleton, world(pose)
    rests = dict(zip(skeleton.names, skeleton.rest, strict=True))
    ends = {end: (matrices[last] @ np.linalg.inv(rests[last]) @ rests[end])[:, :3, 3] for end, last in limbs.items()}
    return max(distance(place, heads(pose, end)).max() for end, place in ends.items())


def test_feet_and_hands_that_hang_from_the_root_stay_on_their_limbs_and_drive_others():
    pose, skin, limbs = with_loose_ends()
    solved, report = retarget(pose, WALK, skin)
    assert gaps(solved, limbs) < 1e-4
    again = retarget(plain(), solved, source_skin=skin)[0]
    for each in (solved, again):
        assert max(angle(directions(each, limb), directions(WALK, limb)).max() for limb in (ARM, LEG)) < 0.1
    assert report.outcome.summary() == "reached"


def test_such_feet_are_planted_with_their_legs():
    pose, skin, limbs = with_loose_ends()
    walking = retarget(pose, WALK, skin)[0]
    ground = HeightField(lambda x, y: 0.08 * (x > 0) + 0 * y)
    scene = Scene(np.arange(float(len(WALK))), skin=skin, grounds={GroundChoice(): ground})
    planted, (report,) = Stack.of(FootPlant()).solve(walking, scene)
    assert gaps(planted, limbs) < 1e-4
    assert heads(planted, "Foot.L")[:, 2].min() - heads(planted, "Foot.R")[:, 2].min() == pytest.approx(0.08, abs=0.01)
    assert report.before["penetration"] > 0.05 > 0.005 > report.after["penetration"]


@pytest.mark.parametrize(("axis", "tilt", "drop"), [(X, -40, 0.0), (X, 12, 0.15), (X + Y, 25, 0.0)])
def test_a_rest_pose_whose_hips_were_saved_tilted_stands_as_it_was_bound(axis, tilt, drop):
    pose, skin, _ = people.rigged(people.person(fingers=False))
    motion = placing(axis, tilt)
    motion[:3, 3] = 0.98 * Z - motion[:3, :3] @ (0.98 * Z) - drop * Z
    bones = tuple(replace(bone, rest=motion @ bone.rest) for bone in pose.skeleton.bones)
    tilted = replace(skin, positions=skin.positions @ motion[:3, :3].T + motion[:3, 3])
    wanted = retarget(pose, WALK, skin)[0]
    solved, report = retarget(Pose.at_rest(Skeleton("Tilted", bones)), WALK, tilted)
    assert distance(solved.heads(), wanted.heads()).max() < 0.01
    assert np.abs(lowest(solved, tilted) - lowest(wanted, skin)).max() < 0.005
    assert report.outcome.summary() == "reached"


def robot():
    """Every joint is a row of hinges with links between them, and the elbows are bent at rest."""
    rows, axes = {"pelvis": [None, (0, 0, 0.79)]}, {}

    def chain(top, side, x, links):
        for name, axis, step in links:
            rows[side + name], axes[side + name] = [top, np.add(rows[top][1], np.multiply(step, (x, 1, 1)))], axis
            top = side + name

    chain(
        "pelvis", "", 1, [("waist_yaw", Z, (0, 0, 0.01)), ("waist_roll", Y, (0, 0, 0.035)), ("torso", X, (0, 0, 0.02))]
    )
    for side, x in (("left_", 1), ("right_", -1)):
        hip = [
            ("hip_pitch", X, (0.064, 0, -0.1)),
            ("hip_roll", Y, (0.052, 0, -0.03)),
            ("hip_yaw", Z, (0, -0.025, -0.124)),
        ]
        ankle = [("ankle_pitch", X, (0, 0, -0.3)), ("ankle_roll", Y, (0, 0, -0.018))]
        chain("pelvis", side, x, [*hip, ("knee", X, (0, 0.078, -0.177)), *ankle])
        top = [("shoulder_pitch", X, (0.1, 0, 0.24)), ("shoulder_roll", Y, (0.038, 0, -0.014))]
        middle = [("shoulder_yaw", Z, (0.006, 0, -0.1)), ("elbow", X, (0, -0.016, -0.08))]
        wrist = [
            ("wrist_roll", Y, (0, -0.1, -0.01)),
            ("wrist_pitch", X, (0, -0.038, 0)),
            ("wrist_yaw", Z, (0, -0.046, 0)),
        ]
        chain("torso", side, x, top + middle + wrist)
    skeleton = Skeleton.from_joints(
        [(name, above, head, np.add(head, 0.02 * Y)) for name, (above, head) in rows.items()]
    )
    hinges = (Joint(name, (-2.8, 2.8), kind="hinge", axis=tuple(axis)) for name, axis in axes.items())
    return Pose.at_rest(skeleton.with_joints(hinges)), axes


def test_a_row_of_hinges_turns_as_one_joint():
    source = retarget(plain(), faller.fall()[::4])[0]
    for name, axis, turn in (("Thigh.R", Y, 20), ("Thigh.R", Z, -25), ("Chest", Z, 30), ("Arm.L", Y, -25)):
        turning(source, name, axis, turn)
    pose, axes = robot()
    solved, report = retarget(pose, source)
    offs = [
        angle(directions(solved, own), directions(source, other))
        for own, other in (
            (("right_hip_roll", "right_knee", "right_ankle_roll"), LEG),
            (("left_shoulder_pitch", "left_elbow", "left_wrist_pitch"), ARM),
        )
    ]
    assert offs[0].max() < 5
    assert offs[1].mean(1).max() < 8  # the elbow's axis is 12 degrees off square to the upper arm
    assert report.angles["right leg"] == pytest.approx(offs[0].mean(1).max(), abs=0.1)
    assert degrees(turned(solved, "torso") @ turned(source, "Chest").transpose(0, 2, 1)).max() < 2
    for name, axis in axes.items():
        assert np.abs(np.cross(solved.rotation[:, solved.skeleton.index(name), 1:], axis)).max() < 1e-9


@pytest.mark.parametrize("has_skin", [True, False])
def test_a_prop_keeps_its_travel_in_the_hand(has_skin):
    def holding(rows, frames):
        pose, skin, _ = people.rigged(rows | {"Staff": ["Hand.R", np.add(rows["Hand.R"][1], -0.02 * Z)]}, frames)
        bones = np.where(skin.bones == pose.skeleton.index("Staff"), pose.skeleton.index("Hand.R"), skin.bones)
        return pose, skin if has_skin else replace(skin, bones=bones)

    (source, _), (pose, skin) = holding(people.person(fingers=False), 5), holding(people.person(), 1)
    source.shift(source.skeleton.index("Staff"), np.outer(np.linspace(0, 0.3, 5), -Y))
    solved = retarget(pose, turning(source, "Arm.R", Z, 50), skin)[0]
    assert distance(*(directions(each, ("Hand.R", "Staff")) for each in (solved, source))).max() < 1e-6


def roll(pose, name, against):
    """Degrees about X, along which the arms lie at rest."""
    turn = turned(pose, against).transpose(0, 2, 1) @ turned(pose, name)
    return np.degrees(np.arctan2(turn[:, 2, 1], turn[:, 1, 1]))


@pytest.mark.parametrize("inline", [False, True], ids=["beside", "in the chain"])
@pytest.mark.parametrize("joint", ["Hand.L", "Forearm.L"])
def test_a_forearms_twist_bone_takes_its_share(inline, joint):
    rows = people.with_bone(people.person(fingers=False), "Forearm2", "Forearm", "Hand", 0.6, inline)
    pose, skin, _ = people.rigged(rows)
    source = turning(plain(3), joint, X, [0, 60, -120])
    solved = retarget(pose, source, skin)[0]
    rolls = np.array([roll(solved, name, "Arm.L") for name in ("Forearm.L", "Forearm2.L", "Hand.L")])
    assert rolls == pytest.approx(np.outer([0, 0.6, 1], [0, 60, -120]), abs=0.01)
    assert distance(directions(solved, ARM), directions(source, ARM)).max() < 1e-6
    left_alone = retarget(pose, source, skin, pairs=(Pair("Forearm2.L"),))[0]
    assert np.abs(roll(left_alone, "Forearm2.L", "Forearm.L")).max() < 0.01


def test_a_twist_entry_after_it_does_not_double_the_share():
    pose, skin, _ = people.rigged(people.with_bone(people.person(), "ForearmTwist", "Forearm", "Hand", 0.5, False))
    solved = retarget(pose, turning(plain(), "Hand.L", X, 100), skin, then=[Twist("Hand.L")])[0]
    assert roll(solved, "ForearmTwist.L", "Arm.L") == pytest.approx(50, abs=0.01)


@pytest.mark.parametrize("inline", [False, True], ids=["beside", "in the chain"])
def test_the_top_of_an_upper_arm_twists_less_than_its_elbow_and_passes_all_of_it_on(inline):
    pose, skin, _ = people.rigged(people.with_bone(people.person(fingers=False), "Arm2", "Arm", "Forearm", 0.5, inline))
    solved = retarget(pose, turning(plain(), "Arm.L", X, 80), skin)[0]
    assert roll(solved, "Arm.L" if inline else "Arm2.L", "Chest") == pytest.approx(40, abs=0.01)
    assert roll(solved, "Forearm.L", "Chest") == pytest.approx(80, abs=0.01)
    assert roll(retarget(plain(), solved, source_skin=skin)[0], "Arm.L", "Chest") == pytest.approx(80, abs=0.01)


def carried(pose, way):
    to_world = np.tile(np.eye(4), (len(WALK), 1, 1))
    to_world[:, :3, 3] = np.outer(np.linspace(0, 1, len(WALK)), way)
    return replace(pose[np.zeros(len(WALK), int)], to_world=to_world)


def test_the_travel_of_the_rigs_object_is_added_only_to_a_walk_in_place_or_when_asked():
    def way(source, **settings):
        scene = Scene(np.arange(float(len(WALK))), rigs={"Source": source})
        solved, (report,) = Stack.of(Retarget("Source", **settings)).solve(carried(plain(), -2 * Y), scene)
        return np.ptp(heads(solved, "Hips")[:, 1]), len(report.outcome.notes)

    alone = np.ptp(heads(WALK, "Hips")[:, 1])
    assert way(WALK) == pytest.approx((alone, 1), abs=0.05)
    assert way(WALK, rides=True) == pytest.approx((alone + 2, 0), abs=0.05)
    assert way(carried(WALK[:1], 0 * Y)) == pytest.approx((2, 0), abs=0.05)


def test_a_finger_that_the_source_lacks_takes_its_correction():
    pose = people.rigged(people.person())[0]
    for shown in (False, True):
        given, bent = (
            retarget(pose, plain(), pairs=(Pair("Index2.L", correction=(turn, 0.0, 0.0)),), show_reference=shown)[0]
            for turn in (0.1, 0.6)
        )
        assert degrees(turned(bent, "Index2.L") @ turned(given, "Index2.L").transpose(0, 2, 1)) == pytest.approx(
            28.6, abs=0.1
        )


def hanging(frames=1):
    return turning(turning(plain(frames), "Arm.L", Y, 85), "Arm.R", Y, -85)


def rise(pose, side="L"):
    """Of a shoulder over the chest, from rest."""
    return np.subtract(
        *(directions(each, ("Chest", f"Arm.{side}"))[0, :, 2] for each in (pose, Pose.at_rest(pose.skeleton)))
    )


def test_arm_spacing_opens_arms_that_hang_and_leaves_those_that_are_raised():
    source = turning(plain(2), "Arm.L", Y, [90, 0])
    solved = retarget(plain(), turning(source, "Hips", Z, 70), arm_spacing=np.radians(15))[0]
    assert angle(directions(solved, ARM[:2]), -Z)[0] == pytest.approx([15, 90], abs=0.01)
    assert distance(*heads(solved, "Hand.L", "Hand.R"))[0] > distance(*heads(source, "Hand.L", "Hand.R"))[0]


def test_a_shrug_lifts_a_shoulder_as_far_on_a_longer_collar():
    rows = people.person(fingers=False)
    for side, x in people.SIDES.items():
        rows[f"Collar.{side}"][1] = (0.09 * x, 0, 1.434)
    source = turning(people.rigged(rows, 3)[0], "Collar.L", Y, [0, -30, 15])
    assert rise(retarget(plain(), source)[0]) == pytest.approx(rise(source), abs=0.003)


def test_shoulders_that_come_down_from_a_t_do_not_drop_twice_on_an_a():
    source = turning(turning(hanging(), "Collar.L", Y, 8), "Collar.R", Y, -8)
    assert rise(retarget(plain(), source)[0]) == pytest.approx(rise(source), abs=1e-6)
    assert rise(source) / 3 < rise(retarget(plain(drop=50), source)[0]) < 0
    assert rise(retarget(plain(drop=50), hanging())[0]) == pytest.approx(0, abs=1e-6)


def test_a_shrug_and_a_hanging_shoulder_are_not_taken_for_neutral_where_the_rest_pose_is_none():
    acting = retarget(plain(), WALK)[0]
    shrugs = 25.0 * (np.arange(len(acting)) > len(acting) / 2)
    shrugging = turning(turning(acting.copy(), "Collar.L", Y, -shrugs), "Collar.R", Y, shrugs)
    lopsided = turning(acting.copy(), "Collar.L", Y, 20)
    shrugged, hung = (
        retarget(plain(), with_rest(each, each[:1].world_matrices()[0]))[0] for each in (shrugging, lopsided)
    )
    assert rise(shrugged) == pytest.approx(rise(shrugging), abs=0.01)
    assert rise(hung, "R") - rise(hung) == pytest.approx(rise(lopsided, "R") - rise(lopsided), abs=0.005)
