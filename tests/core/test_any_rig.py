"""Retargeting between rigs whose names say nothing, and whose builds and rest poses differ."""

from dataclasses import replace

import numpy as np
import pytest
from support import bodies, feet, people
from support.kinematics import angle, distance, heads, joints, placing, world
from support.retargeting import WALK, degrees, directions, retarget, turned, with_rest

from ik_addon.core import (
    FootPlant,
    IKError,
    Pair,
    Pose,
    RootMotion,
    Skeleton,
    Stack,
    TwoBone,
    quaternions,
)
from ik_addon.examples import faller, walker

ARM, LEG = ("Arm.L", "Forearm.L", "Hand.L"), ("Thigh.R", "Shin.R", "Foot.R")


@pytest.fixture(scope="module")
def acting():
    """The plain person walks, nods, and curls each finger by its own angle."""
    pose = retarget(people.rigged(people.person())[0], WALK)[0]
    for number, finger in enumerate(people.FINGERS):
        for joint in (1, 2):
            pose.turn(
                pose.skeleton.index(f"{finger}{joint}.L"),
                np.tile(quaternions.from_vector(np.array([0, 0.15 * (number + 1), 0])), (len(pose), 1)),
            )
    pose.turn(pose.skeleton.index("Head"), quaternions.about(np.eye(3)[0], 0.3 * np.sin(np.arange(len(pose)) / 5)))
    return pose


@pytest.mark.parametrize("build", people.BUILDS)
def test_a_rig_with_numbered_bones_is_mapped_by_its_structure(acting, build):
    pose, skin, names = people.rigged(people.BUILDS[build](), rename=people.numbered())
    solved, report = retarget(pose, acting, skin, self_collision=False)
    fingers = [(f"{finger}1.L", f"{finger}2.L", f"{finger}3.L") for finger in people.FINGERS if "Thumb1.L" in names]
    for limb in (ARM, LEG, *fingers):
        assert angle(directions(solved, map(names.get, limb)), directions(acting, limb)).max() < 0.1, limb
    for bone in ("Head", "Hips", "Foot.L"):
        assert degrees(turned(solved, names[bone]) @ turned(acting, bone).transpose(0, 2, 1)).max() < 5, bone
    assert np.ptp(distance(*heads(solved, names["Hips"], names["Ribs"]))) < 0.01
    assert report.outcome.summary() == "reached"


@pytest.mark.parametrize("build", people.BUILDS)
def test_such_a_rig_serves_as_a_source_without_a_skin(acting, build):
    pose, skin, _ = people.rigged(people.BUILDS[build](), rename=people.numbered())
    again = retarget(people.rigged(people.person())[0], retarget(pose, acting, skin, self_collision=False)[0])[0]
    assert distance(*(np.array(heads(each, *ARM, *LEG, "Head")) for each in (again, acting))).max() < 0.03


def test_a_character_that_faces_the_other_way_keeps_its_left(acting):
    rows = {name: [above, np.multiply(head, (-1, -1, 1))] for name, (above, head) in people.person().items()}
    pose, skin, names = people.rigged(rows, rename=people.numbered())
    assert angle(directions(retarget(pose, acting, skin)[0], map(names.get, ARM)), directions(acting, ARM)).max() < 0.1


def heaped(pose):
    """Every bone lies along X, as some suits write it."""
    heap, skeleton = Pose.at_rest(pose.skeleton), pose.skeleton
    for index, name in enumerate(skeleton.names):
        if below := skeleton.children(index):
            onward = np.diff(
                heads(heap, name, skeleton.names[below[len(below) // 2 * name.startswith("Hand")]]), axis=0
            )[0]
            heap.turn(index, quaternions.between(onward, np.eye(3)[:1]))
    return heap


@pytest.mark.parametrize("rest", [heaped, lambda pose: pose[:1]], ids=["a heap", "the first frame"])
def test_the_reference_pose_is_found_whatever_the_rest_pose(acting, rest):
    source = with_rest(acting, [each[0] for each in world(rest(acting)).values()])
    solved = retarget(people.rigged(people.person())[0], source)[0]
    for bone, within in {"Hips": 6, "Chest": 6, "Head": 12, "Hand.L": 8, "Arm.R": 10, "Foot.L": 5, "Toe.R": 5}.items():
        assert degrees(turned(solved, bone) @ turned(acting, bone).transpose(0, 2, 1)).max() < within, bone


def test_a_head_that_a_heap_has_on_its_side_is_not_taken_for_straight(acting):
    rests = [each[0] for each in world(heaped(acting)).values()]
    head = acting.skeleton.index("Head")
    rests[head][:3, :3] = placing((0, 0, 1), -90)[:3, :3]
    solved = retarget(people.rigged(people.person())[0], with_rest(acting, rests))[0]
    assert degrees(turned(solved, "Head") @ turned(acting, "Head").transpose(0, 2, 1)).max() < 12


def test_toes_that_point_down_in_a_captures_stance_lie_flat():
    source = WALK.copy()
    toe = source.skeleton.index("Toe.L")
    source.turn(toe, np.tile(quaternions.from_vector(np.array([0.4, 0, 0])), (len(source), 1)))
    assert degrees(turned(retarget(walker.walk(0.0), source)[0], "Toe.L"))[8] < 2


def test_a_hock_keeps_its_bend_and_the_paw_its_stance():
    rows = people.with_bone(people.person(), "Hock", "Shin", "Foot", 0.5)
    for side, x in people.SIDES.items():
        rows[f"Shin.{side}"][1], rows[f"Hock.{side}"][1] = (0.09 * x, -0.16, 0.65), (0.09 * x, 0.12, 0.36)
    pose, skin, _ = people.rigged(rows)
    solved = retarget(pose, WALK, skin)[0]
    thigh, shin, cannon = directions(solved, ("Thigh.L", "Shin.L", "Hock.L", "Foot.L"))
    assert np.cross(thigh, shin)[:, 0].min() > 0 > np.cross(shin, cannon)[:, 0].max()
    assert distance(heads(solved, "Foot.L")[5:12], heads(solved, "Foot.L")[5]).max() < 0.01


def animal(length, tail_drop=0.0):
    rows = {
        "Hips": [None, (0, length / 2, 0.6)],
        "Back": ["Hips", (0, 0, 0.62)],
        "Chest": ["Back", (0, -length / 2, 0.6)],
    }
    rows |= {"Neck": ["Chest", (0, -length / 2 - 0.1, 0.7)], "Head": ["Neck", (0, -length / 2 - 0.25, 0.85)]}
    for number in range(3):
        rows[f"Tail{number}"] = [
            f"Tail{number - 1}" if number else "Hips",
            (0, length / 2 + 0.1 + 0.15 * number, 0.7 - tail_drop * number),
        ]
    for side, x in people.SIDES.items():
        for end, top, y, knee in (("H", "Hips", length / 2, -0.08), ("F", "Chest", -length / 2, 0.08)):
            names = [f"{part}{end}.{side}" for part in ("Upper", "Lower", "Foot")]
            for name, above, (ahead, z) in zip(
                names, [top, *names], ((0, 0.58), (knee, 0.32), (0, 0.04)), strict=False
            ):
                rows[name] = [above, (0.12 * x, y + ahead, z)]
    return people.rigged(rows, 20, people.numbered())


def test_one_animal_drives_another_paw_for_paw():
    (source, _, theirs), (pose, skin, ours) = animal(0.6), animal(1.2, 0.15)
    lifted = heads(source, theirs["FootF.R"]) + np.linspace(0, 1, 20)[:, None] * [0, -0.1, 0.15]
    source = Stack.of(TwoBone(theirs["FootF.R"], lifted)).solve(source)[0]
    solved = retarget(pose, source, skin)[0]
    for paw in ("FootF.R", "FootF.L", "FootH.R", "FootH.L"):
        path = heads(solved, ours[paw])
        assert path[-1] - path[0] == pytest.approx(np.array([0, -0.1, 0.15]) * (paw == "FootF.R"), abs=0.002)
    assert (
        angle(
            *(directions(each, (names["Tail0"], names["Tail2"])) for each, names in ((solved, ours), (source, theirs)))
        ).max()
        < 1
    )


def test_a_map_between_unlike_bodies_is_said_to_be_doubtful_and_names_what_it_leaves():
    pose, skin, names = animal(1.0)
    report = retarget(pose, WALK, skin)[1]
    assert report.outcome.summary().startswith("doubtful map")
    assert "4 legs and the source 2" in report.outcome.notes[0]
    assert {names["Tail0"], names["Neck"]} <= set(report.outcome.unmapped)


def stocky():
    """The walker with short thighs and arms."""
    rows = {
        bone.name: [bone.rest[:3, 3].copy(), bone.rest[:3, 3] + bone.rest[:3, 1] * bone.length]
        for bone in WALK.skeleton.bones
    }
    for name, ends in rows.items():
        for end in ends:
            is_arm = name.startswith(("Arm", "Forearm", "Hand"))
            end[2] = 1.27 - 0.75 * (1.42 - end[2]) if is_arm else end[2] - 0.15 * (end[2] > 0.9)
    parents = [None, *(WALK.skeleton.names[bone.parent] for bone in WALK.skeleton.bones[1:])]
    return Pose.at_rest(
        Skeleton.from_joints([(name, above, *ends) for above, (name, ends) in zip(parents, rows.items(), strict=True)])
    )


def test_hands_and_knees_that_rest_in_the_source_rest_on_other_proportions():
    source, pose, kneeling = faller.fall(), stocky(), slice(123, 130)
    skins = bodies.skin(pose.skeleton), bodies.skin(source.skeleton)
    loose, held = (bodies.gaps(retarget(pose, source, *skins, contacts=each)[0], feet.flat) for each in (False, True))
    assert max(np.abs(loose[name][kneeling]).max() for name in ("Hand.L", "Thigh.L")) > 0.03
    assert max(held[name][kneeling].max() for name in ("Hand.L", "Hand.R", "Thigh.L", "Thigh.R")) < 0.015
    assert min(each.min() for each in held.values()) > -0.006


def test_feet_stand_still_on_the_floor_for_other_proportions():
    pose = stocky()
    loose, held = (
        feet.soles(retarget(pose, WALK, feet.skin(pose.skeleton), contacts=each)[0]) for each in (False, True)
    )
    assert feet.slide(loose) > 0.01
    feet.assert_planted(held, feet.flat)


def test_a_correction_turns_one_bone_in_the_clip_and_in_the_reference_pose():
    pose, pairs = people.rigged(people.person(40))[0], (Pair("Hand.L", "Hand.L", correction=(0.0, 0.5, 0.0)),)
    for shown in (False, True):
        (plain, _), (corrected, report) = (
            retarget(pose, WALK, pairs=each, show_reference=shown) for each in ((), pairs)
        )
        assert degrees(turned(corrected, "Hand.L") @ turned(plain, "Hand.L").transpose(0, 2, 1)) == pytest.approx(
            28.6, abs=0.1
        )
        assert np.allclose(*(heads(each, "Hand.L") for each in (plain, corrected)))
    assert angle(directions(plain, ARM), [1, 0, 0]).max() < 0.1
    beside = report.outcome.lines.reshape(-1, 3)
    assert beside[:, 0].min() > joints(plain)[..., 0].max()
    assert np.ptp(beside[:, 0]) == pytest.approx(1.55, abs=0.1)  # the walker's hanging arms are spread too


def unreal(frames=1):
    rows = people.BUILDS["Unreal: an A, a root, palm bones, twist bones beside"]()
    rows |= {
        f"ik_{part.lower()}_{side.lower()}": ["Root", rows[f"{part}.{side}"][1]]
        for part in ("Foot", "Hand")
        for side in "LR"
    }
    pose, skin, _ = people.rigged(rows, frames)
    kept = ~np.isin(skin.bones, [n for n, name in enumerate(pose.skeleton.names) if name[:3] == "ik_"])
    return pose, replace(
        skin,
        vertices=np.arange(kept.sum()),
        positions=skin.positions[kept],
        bones=skin.bones[kept],
        weights=skin.weights[kept],
    )


@pytest.mark.parametrize("mode", ["extract", "in_place"])
def test_the_travel_goes_to_the_root_or_away_and_the_ik_bones_follow(mode):
    pose, skin = unreal()
    source = walker.walk(2.2, speed=1.1)
    travelling = retarget(pose, source, skin, then=[FootPlant()])[0]
    solved = retarget(pose, source, skin, then=[FootPlant(), RootMotion(mode)])[0]
    root, hips = heads(solved, "Root", "Hips")
    assert distance((hips - root)[:, :2]).max() < 0.04
    assert np.ptp(root[:, 1]) == pytest.approx(np.ptp(heads(travelling, "Hips")[:, 1]) * (mode == "extract"), abs=0.01)
    assert np.ptp(root[:, ::2], axis=0).max() < 0.015  # the hips sway by 0.03
    assert np.allclose(heads(solved, "Foot.L") - hips, heads(travelling, "Foot.L") - heads(travelling, "Hips"))
    for each in (travelling, solved):
        assert distance(heads(each, "ik_foot_l", "ik_hand_r"), heads(each, "Foot.L", "Hand.R")).max() < 1e-6


def test_figures_of_planting_hold_for_a_clip_that_is_then_put_in_place():
    _, (planting, _) = Stack.of(FootPlant(), RootMotion("in_place")).solve(walker.walk(2.2, speed=1.1))
    assert planting.outcome.summary() == "reached"


def test_turning_goes_to_the_root_if_asked_and_a_retarget_keeps_it_there():
    pose, skin = unreal()
    circling = replace(
        WALK, to_world=np.array([placing(degrees=each) for each in np.linspace(0, 90, len(WALK))]) @ WALK.to_world
    )
    for turning in (False, True):
        solved = retarget(pose, circling, skin, then=[RootMotion(turns=turning)])[0]
        assert degrees(turned(solved, "Root"))[-1] == pytest.approx(90 * turning, abs=4)
    assert np.allclose(world(retarget(pose, solved, skin)[0])["Root"], world(solved)["Root"])


def test_extracting_needs_a_root_bone():
    with pytest.raises(IKError, match="Add Root Bone"):
        Stack.of(RootMotion()).solve(WALK)
