"""Finding legs on rigs whose names say nothing."""

from dataclasses import replace

import numpy as np
import pytest
from support import bodies, people
from support.kinematics import angle, heads, placing, tail

from ik_addon.core import FootPlant, GroundChoice, HeightField, IKError, Leg, Pose, Scene, Skeleton, Stack, quaternions
from ik_addon.core.body.anatomy import anatomy_of, find_legs
from ik_addon.examples import faller

HUMAN = [(0.1, 0, 0.9), (0.1, -0.03, 0.5), (0.1, 0, 0.08), (0.1, -0.13, 0.02), (0.1, -0.2, 0.02)]
TWISTED = [HUMAN[0], (0.1, -0.015, 0.7), HUMAN[1], (0.1, -0.015, 0.29), *HUMAN[2:]]
ANIMAL = [(0.1, 0, 0.9), (0.1, -0.15, 0.62), (0.1, 0.1, 0.33), (0.1, 0.02, 0.04), (0.1, -0.08, 0.01), (0.1, -0.12, 0)]
INSECT = [(0.15, 0, 0.5), (0.6, 0, 0.75), (0.9, 0, 0.0)]


def creature(leg, pairs=1, extra=(), frames=12):
    """Bones are called by side, pair and place, as in "a0_2"."""
    height = leg[0][2]
    rows = [("n0", None, (0, 0, 0), (0, 0.2, 0)), ("n1", "n0", (0, 0, height), (0, 0, height + 0.1))]
    rows += [("n2", "n1", (0, 0, height + 0.1), (0, 0, height + 0.5))]
    for pair in range(pairs):
        for side, x in (("a", 1), ("b", -1)):
            points = np.array(leg) * [x, 1, 1] + [0, 0.6 * (pair - (pairs - 1) / 2), 0]
            names = [f"{side}{pair}_{place}" for place in range(len(leg) - 1)]
            rows += zip(names, ["n1", *names], points, points[1:], strict=False)
    return Pose.at_rest(Skeleton.from_joints([*rows, *extra]), frames)


def on_slope(pose, **settings):
    scene = Scene(np.arange(float(len(pose))), grounds={GroundChoice(): HeightField(lambda x, y: 0.3 * y + 0.1)})
    return Stack.of(FootPlant(**settings)).solve(pose, scene)[0]


@pytest.mark.parametrize(
    ("leg", "pairs", "foot", "effector"),
    [
        (HUMAN, 1, 2, "head"),
        (TWISTED, 1, 4, "head"),
        (ANIMAL, 2, 3, "head"),
        (INSECT, 3, 1, "tail"),
        (INSECT, 4, 1, "tail"),
    ],
)
def test_legs_are_found_from_structure(leg, pairs, foot, effector):
    found = {(each.hip, each.foot, each.effector) for each in find_legs(creature(leg, pairs), None)}
    assert found == {(f"{s}{n}_0", f"{s}{n}_{foot}", effector) for s in "ab" for n in range(pairs)}


def test_controls_and_a_tail_on_the_floor_are_no_legs():
    controls = [(f"c{x}", "n0", (x, 0, 0.08), (x, 0.2, 0.08)) for x in (0.1, -0.1)]
    points = [(0, 0.1, 0.9), (0, 0.3, 0.5), (0, 0.5, 0.1), (0, 0.8, 0.0), (0, 1.0, 0.0)]
    names = ["t0", "t1", "t2", "t3"]
    pose = creature(HUMAN, extra=[*controls, *zip(names, ["n1", *names], points, points[1:], strict=False)])
    assert [leg.foot for leg in find_legs(pose, None)] == ["a0_2", "b0_2"]


def test_a_named_foot_gets_the_rest_of_its_leg():
    assert find_legs(creature(HUMAN), None, [Leg("b0_2")]) == [Leg("b0_2", hip="b0_0", toe="b0_3")]


def test_a_rig_without_legs_is_told_what_to_pick():
    with pytest.raises(IKError, match=r"cannot tell which bones .* Name each foot bone"):
        find_legs(creature(HUMAN, pairs=0), None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"legs": (Leg("a0_2"), Leg("a0_3"))}, "share a bone"),
        ({"legs": (Leg("a0_2", knee="b0_1"),)}, "is not between"),
        ({"legs": (Leg("a0_2", toe="b0_3"),)}, "does not hang from"),
        ({"pelvis": "n2"}, "Pick a pelvis above every leg"),
    ],
)
def test_a_wrong_override_is_explained(settings, message):
    with pytest.raises(IKError, match=message):
        on_slope(creature(HUMAN), **settings)


@pytest.mark.parametrize(("share", "degrees"), [(1.0, 16.7), (0.0, 0.0)])
def test_a_six_legged_body_tilts_with_the_ground(share, degrees):
    solved = on_slope(creature(INSECT, 3), body_tilt=share)
    for name in (f"{side}{pair}_1" for side in "ab" for pair in range(3)):
        _, y, z = tail(solved, name).T
        assert z == pytest.approx(0.3 * y + 0.1, abs=0.005)
    assert angle(tail(solved, "n2") - heads(solved, "n2"), [0, 0, 1.0]) == pytest.approx(degrees, abs=3)


def renamed(pose, names):
    bones = tuple(replace(bone, name=names.get(bone.name, bone.name)) for bone in pose.skeleton.bones)
    return replace(pose, skeleton=Skeleton("Rig", bones))


@pytest.mark.parametrize("frames", [slice(0, 10), slice(70, 95), slice(120, 130)])
@pytest.mark.parametrize("skinned", [False, True])
def test_standing_lying_and_crawling_show_the_same_legs(frames, skinned):
    pose = faller.fall()[frames]
    skin = bodies.skin(pose.skeleton) if skinned else None
    pose = renamed(pose, {name: f"b{number}" for number, name in enumerate(pose.skeleton.names)})
    assert [(leg.hip, leg.foot) for leg in find_legs(pose, skin)] == [("b3", "b5"), ("b10", "b12")]


def test_a_dog_whose_rest_does_not_stand_has_four_legs_that_end_in_paws():
    """As in many BVH files, every bone lies along one axis at rest."""
    lines = [(None, ["Hips", "Spine", "Chest"]), ("Hips", ["Tail", "Tail1"])]
    for side in ("Left", "Right"):
        lines.append(("Hips", [side + name for name in ("UpLeg", "Leg", "Foot")]))
        lines.append(("Chest", [side + name for name in ("Shoulder", "Arm", "ForeArm", "Hand")]))
    rows, places = [], {None: np.zeros(3)}
    for parent, names in lines:
        for name in names:
            aside = 0.06 * (("Left" in name) - ("Right" in name)) * (name == names[0])
            places[name] = places[parent] + [0.2 * (not aside), aside, 0]
            rows.append((name, parent, places[name], places[name] + [0.15, 0, 0]))
            parent = name
    pose = Pose.at_rest(Skeleton.from_joints(rows), 5)
    pitches = {"UpLeg": 1.9, "Leg": 1.0, "Foot": 1.7, "Shoulder": 3.14, "Arm": 1.9, "ForeArm": 1.5, "Hand": 1.1}
    for index, name in enumerate(pose.skeleton.names):
        if pitch := pitches.get(name.removeprefix("Left").removeprefix("Right")):
            turn = quaternions.about(np.eye(3)[1], np.full(5, pitch))
            pose.orient(index, quaternions.multiply(turn, quaternions.from_matrix(pose.skeleton.rest[index])))
    paws = ["LeftFoot", "LeftHand", "RightFoot", "RightHand"]
    assert sorted(leg.foot for leg in find_legs(pose, None)) == paws
    solved = on_slope(pose)
    for _, y, z in (tail(solved, name).T for name in paws):
        assert z - (0.3 * y + 0.1) == pytest.approx(0.01, abs=0.02)


def test_nubs_and_a_robe_are_no_legs():
    extra = []
    for side, x in (("a", 0.1), ("b", -0.1)):
        extra.append((f"Bip01 {side} Toe0Nub", f"{side}0_3", (x, -0.2, 0.0), (x, -0.2, -0.1)))
        points, names = np.linspace((2 * x, 0.1, 0.9), (3 * x, 0.2, 0), 5), [f"robe_{side}{n}" for n in range(4)]
        extra += zip(names, ["n1", *names], points, points[1:], strict=False)
    pose = creature(HUMAN, extra=extra)
    assert [(leg.foot, leg.toe) for leg in find_legs(pose, None)] == [("a0_2", "a0_3"), ("b0_2", "b0_3")]
    _, y, z = heads(on_slope(pose), "a0_3").T
    assert z - (0.3 * y + 0.1) == pytest.approx(0.02, abs=0.01)


def test_joints_called_lfoot_and_rfoot_are_feet():
    pose = renamed(creature(HUMAN), {"a0_2": "lfoot", "b0_2": "rfoot"})
    lying = replace(pose, to_world=placing((1, 0, 0), 90) @ pose.to_world)
    assert [leg.foot for leg in find_legs(lying, None)] == ["lfoot", "rfoot"]


def arms_of(rows, rename=str):
    pose, skin, names = people.rigged(rows, rename=rename)
    given = {new: old for old, new in names.items()}
    return {tuple(given[pose.skeleton.names[bone]] for bone in arm) for arm in anatomy_of(pose, skin).arms}


ARMS = {(f"Arm.{side}", f"Forearm.{side}", f"Hand.{side}") for side in people.SIDES}


@pytest.mark.parametrize("build", people.BUILDS)
def test_arms_are_found_from_structure(build):
    assert arms_of(people.BUILDS[build](), people.numbered()) == ARMS


def test_a_second_pair_of_arms_is_found():
    rows = people.person()
    below = ("Collar", "Arm", "Forearm", "Hand", *people.FINGERS)
    for name, (above, head) in people.person().items():
        if name.startswith(below):
            rows[f"Low{name}"] = ["Ribs" if above == "Chest" else f"Low{above}", np.add(head, (0, 0, -0.2))]
    assert arms_of(rows, people.numbered()) == ARMS | {tuple(f"Low{name}" for name in arm) for arm in ARMS}


def test_a_single_arm_is_found_by_its_name():
    rows = people.person(fingers=False)
    for name in ("Collar.R", "Arm.R", "Forearm.R", "Hand.R"):
        del rows[name]
    assert arms_of(rows) == {("Arm.L", "Forearm.L", "Hand.L")}
