"""Mirroring and hand poses, on people whose bones are rolled at random and may have no telling names."""

from dataclasses import replace

import numpy as np
import pytest
from support import people
from support.kinematics import angle, bend, distance, heads, joints, placing, world

from ik_addon.core import HandPose, Mirror, Pair, Pose, Retarget, Scene, Skeleton, Stack
from ik_addon.core.quaternions import from_vector

FLIP = np.diag([-1.0, 1, 1, 1])


def twin(name):
    return name.replace(".L", "?").replace(".R", ".L").replace("?", ".R")


def solve(pose, skin, *constraints, **scene):
    return Stack.of(*constraints).solve(pose, Scene(np.arange(float(len(pose))), skin=skin, **scene))


def stirred(pose):
    random = np.random.default_rng(3)
    pose.rotation[:] = from_vector(random.normal(0, 0.15, pose.translation.shape))
    pose.translation[:] = random.normal(0, 0.002, pose.translation.shape)
    pose.translation[:, 0] = random.normal(0, 0.5, (len(pose), 3))
    return pose


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("build", people.BUILDS)
def test_each_bone_moves_as_its_twin_did_reflected(build, is_named):
    rest, skin, names = people.rigged(people.BUILDS[build](), 4, str if is_named else people.numbered())
    stage = placing((0, 0, 1), 50, 0.01, (2, 1, 0))
    pose = stirred(replace(rest.copy(), to_world=stage @ rest.to_world))
    mirrored, _ = solve(pose, skin, Mirror())
    before, after, neutral = world(pose), world(mirrored), world(rest)
    for name in filter(None, names):
        own, other = (
            np.linalg.inv(stage) @ posed[names[each]] @ np.linalg.inv(neutral[names[each]])
            for posed, each in ((after, name), (before, twin(name)))
        )
        assert np.abs(own - FLIP @ other @ FLIP).max() < 1e-6, name
    assert distance(joints(solve(mirrored, skin, Mirror())[0]), joints(pose)).max() < 1e-8


def test_a_bone_without_a_twin_keeps_its_motion_and_is_named():
    rows = people.person(fingers=False)
    pose, skin, _ = people.rigged(rows | {"Sword": ["Hand.R", np.add(rows["Hand.R"][1], (-0.05, 0, 0))]}, 4)
    mirrored, (report,) = solve(stirred(pose), skin, Mirror())
    assert np.array_equal(mirrored.rotation[:, -1], pose.rotation[:, -1])
    assert '"Sword"' in report.outcome.notes[0]


def curl(pose, finger, side):
    return float(bend(pose, *(f"{finger}{joint}.{side}" for joint in (1, 2, 3)))[0])


@pytest.mark.parametrize("drop", [0, 45])
def test_fingers_close_toward_the_palm_on_both_hands(drop):
    pose, skin, _ = people.rigged(people.person(drop))
    posed = {shape: solve(pose, skin, HandPose(shape))[0] for shape in ("flat", "relaxed", "grip", "fist")}
    for side, x in people.SIDES.items():
        palm = [-x * np.sin(np.radians(drop)), 0, -np.cos(np.radians(drop))]
        curls = [curl(each, "Middle", side) for each in posed.values()]
        assert curls[0] < 1
        assert np.diff(curls).min() > 20
        assert angle(np.subtract(*heads(posed["fist"], f"Middle2.{side}", f"Middle1.{side}")), palm) < 15
    for name in pose.skeleton.names:
        assert np.allclose(heads(posed["grip"], name) * (-1, 1, 1), heads(posed["grip"], twin(name)))


def test_a_rig_without_hands_is_left_alone_and_that_is_said():
    _, (report,) = Stack.of(HandPose()).solve(Pose.at_rest(Skeleton.straight([1, 1, 1])))
    assert "no fingers" in report.outcome.notes[0]


def test_one_hand_is_posed_whatever_its_modelled_curl():
    rows = people.person()
    for side in people.SIDES:
        rows[f"Index3.{side}"][1] = rows[f"Index3.{side}"][1] - np.array([0, 0, 0.02])
    pose, skin, _ = people.rigged(rows)
    posed, _ = solve(pose, skin, HandPose("flat", "left"))
    assert curl(posed, "Index", "L") < 1 < 30 < curl(posed, "Index", "R")


@pytest.mark.parametrize(
    ("has_fingers", "settings", "curls"),
    [
        (False, {}, "LR"),
        (True, {}, ""),
        (False, {"relax_hands": False}, ""),
        (False, {"pairs": (Pair("Ring1.L"),)}, "R"),
    ],
)
def test_a_retarget_relaxes_the_fingers_that_nothing_drives(has_fingers, settings, curls):
    (pose, skin, _), (source, *_) = people.rigged(people.person()), people.rigged(people.person(fingers=has_fingers))
    posed, _ = solve(pose, skin, Retarget("Source", **settings), rigs={"Source": source})
    assert "".join(side for side in "LR" if curl(posed, "Middle", side) > 20) == curls


def test_relaxed_hands_open_on_the_floor():
    (pose, skin, _), (source, *_) = people.rigged(people.person(), 2), people.rigged(people.person(fingers=False), 2)
    source.turn(0, from_vector(np.array([[0, 0, 0], [np.pi / 2, 0, 0]])))
    posed, _ = solve(pose, skin, Retarget("Source"), rigs={"Source": source})
    assert curl(posed[1:], "Middle", "L") < 1 < 20 < curl(posed, "Middle", "L")


@pytest.mark.parametrize(("held", "curl_to"), [(0.1, 29), (0.6, 34)])
def test_a_captures_fingers_that_never_leave_their_rest_count_as_none(held, curl_to):
    (pose, skin, _), (source, *_) = people.rigged(people.person(), 3), people.rigged(people.person(), 3)
    source.turn(source.skeleton.index("Head"), from_vector(np.outer([0, 0.1, 0.2], [0, 0, 1])))
    source.turn(source.skeleton.index("Middle2.L"), from_vector(np.outer(np.full(3, held), [0, 1, 0])))
    posed, _ = solve(pose, skin, Retarget("Source"), rigs={"Source": source})
    assert curl(posed, "Middle", "L") == pytest.approx(curl_to + 0.5, abs=2)
