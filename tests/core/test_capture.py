"""Calibration poses and flips are filled in and named, and which way is up is found without names."""

from dataclasses import replace

import numpy as np
import pytest
from support import data
from support.kinematics import distance, joints

from ik_addon.core import Pose, Retarget, Scene, Smooth, Stack, quaternions
from ik_addon.core.capture import glitches, upright
from ik_addon.examples import faller, walker
from ik_addon.formats import bvh

X, Y, Z = np.eye(3)


def flipped(pose, bone, frames, degrees=180, axis=Z):
    broken, angles = pose.copy(), np.zeros(len(pose))
    angles[frames] = np.radians(degrees)
    broken.turn(pose.skeleton.index(bone), quaternions.about(axis, angles))
    return broken


def calibrated(pose, frames, raised=80):
    """At the origin, with the arms out."""
    broken, t_pose = pose.copy(), Pose.at_rest(pose.skeleton)
    for side, sign in (("L", -1), ("R", 1)):
        t_pose.turn(pose.skeleton.index(f"Arm.{side}"), quaternions.about(Y, np.radians([sign * raised])))
    broken.rotation[frames], broken.translation[frames] = t_pose.rotation, t_pose.translation
    return broken


def off(pose, clean):
    """The furthest joint, on each frame."""
    return distance(joints(pose), joints(clean)).max(0)


def spans(found):
    return [(each.first, each.last) for each in found]


@pytest.mark.parametrize("fps", [24, 30, 120])
@pytest.mark.parametrize(
    ("bone", "axis", "degrees", "seconds"),
    [("Hips", Z, 180, 0.01), ("Hips", X, 170, 0.25), ("Thigh.L", Z, 150, 0.1), ("Arm.R", X, 90, 0.15)],
)
def test_a_flip_is_filled_in_and_no_other_frame_changes(fps, bone, axis, degrees, seconds):
    clean, frames = walker.walk(2.0, fps), slice(fps, fps + max(round(seconds * fps), 1))
    broken = flipped(clean, bone, frames, degrees, axis)
    result, found = glitches.mended(broken, 1 / fps)
    assert spans(found) == [(frames.start, frames.stop - 1)]
    assert off(broken, clean).max() > 0.1 > 0.04 > off(result, clean).max()
    assert np.delete(off(result, clean), frames).max() < 1e-12


def test_flips_that_flicker_or_lie_at_an_end_are_all_filled_in():
    clean = walker.walk(2.0)
    result, _ = glitches.mended(flipped(clean, "Hips", [0, 1, 20, 21, 24, 26, 27, 28, 60]), 1 / 30)
    assert off(result, clean).max() < 0.04


def test_a_flip_that_was_resampled_is_filled_in_with_its_slopes():
    clean = walker.walk(2.0, 60)
    broken = flipped(flipped(clean, "Hips", slice(50, 57), 80), "Hips", slice(51, 56), 80)
    assert off(glitches.mended(broken, 1 / 60)[0], clean).max() < 0.02


def test_a_body_that_is_thrown_aside_by_its_object_is_brought_back():
    clean = walker.walk(2.0)
    broken = clean.copy()
    broken.to_world[30:33, :3, 3] += [0, 1.0, 0.5]
    assert off(glitches.mended(broken, 1 / 30)[0], clean).max() < 0.02


@pytest.mark.parametrize("fps", [24, 120])
@pytest.mark.parametrize("frames", [[0], [-1], [0, 1, 2], [0, -2, -1]])
def test_a_calibration_pose_gives_way_to_the_motion(fps, frames):
    clean = walker.walk(2.0, fps)[5:]
    result, _ = glitches.mended(calibrated(clean, frames), 1 / fps)
    steps = [distance(np.diff(joints(each), axis=1)).max() for each in (result, clean)]
    assert steps[0] <= 1.05 * steps[1]
    assert off(result, clean)[frames].max() < 5 / fps
    assert np.delete(off(result, clean), frames).max() < 1e-12


def test_a_pose_that_is_held_for_a_second_is_mended_too():
    clean = walker.walk(3.0)
    result, found = glitches.mended(calibrated(clean, slice(30), raised=45), 1 / 30)
    assert spans(found) == [(0, 29)]
    assert distance(np.diff(joints(result), axis=1)).max() < 0.15


def test_motion_that_is_meant_is_left():
    walk, count = walker.walk(2.0), np.arange(61)
    spin = walk.copy()
    spin.turn(0, quaternions.about(Z, np.radians(40) * np.clip(count - 20, 0, 9)))
    punch = walk.copy()  # it snaps out, and comes back slowly
    punch.turn(walk.skeleton.index("Arm.L"), quaternions.about(X, np.interp(count, [1, 2, 5, 12], [0, 1.7, 1.7, 0])))
    lying = faller.fall()[np.r_[70:90, 0:20]]  # flat and still, and then a cut
    lasting, on_twos, cut = flipped(walk, "Hips", slice(20, 40)), walk[count // 3 * 3], walk[np.r_[0:20, 45:61]]
    for pose in (walk, spin, punch, lasting, on_twos, cut, lying, walk[:3], Pose.at_rest(walk.skeleton, 9)):
        assert glitches.mended(pose, 1 / 30) == (pose, [])


@pytest.mark.parametrize("constraint", [Smooth(), Retarget("Capture")])
def test_smoothing_and_retargeting_mend_and_say_so(constraint):
    def solved(capture):
        own = Pose.at_rest(capture.skeleton, len(capture)) if isinstance(constraint, Retarget) else capture
        return Stack.of(constraint).solve(own, Scene(np.arange(len(capture)) + 1.0, rigs={"Capture": capture}))

    clean = walker.walk(2.0)[5:]
    result, (report,) = solved(flipped(calibrated(clean, [0]), "Hips", slice(20, 23)))
    assert off(result, solved(clean)[0]).max() < 0.05
    assert "calibration pose on frame 1 was" in report.outcome.notes[0]
    assert '"Hips" on frames 21 to 23' in report.outcome.notes[1]


def test_a_retarget_copies_every_frame_if_asked():
    capture = flipped(walker.walk(1.0), "Hips", slice(10, 13))
    scene = Scene(np.arange(31.0), rigs={"Capture": capture})
    result, _ = Stack.of(Retarget("Capture", mend_glitches=False)).solve(Pose.at_rest(capture.skeleton, 31), scene)
    assert off(result, capture).max() < 0.05


def test_smoothing_mends_legs_that_swap_sides():
    clean = walker.walk(2.0)
    widest = int(distance(*(clean.heads([clean.skeleton.index(f"Shin.{side}")])[15:45, 0] for side in "LR")).argmax())
    broken, frames = clean.copy(), slice(14 + widest, 17 + widest)
    for name in ("Thigh", "Shin", "Foot"):
        left, right = (clean.skeleton.index(f"{name}.{side}") for side in "LR")
        broken.rotation[frames, [left, right]] = clean.rotation[frames, [right, left]]
    result, expected = (Stack.of(Smooth()).solve(each, Scene(np.arange(61.0)))[0] for each in (broken, clean))
    assert off(broken, clean).max() > 0.4 > 0.1 > off(result, expected).max()


def toward(axis, start=Z):
    """A turn that takes `start` to one of `upright.AXES`."""
    return quaternions.to_matrix(quaternions.between(start[None], upright.DIRECTIONS[[upright.AXES.index(axis)]], X))[0]


@pytest.mark.parametrize("axis", upright.AXES)
@pytest.mark.parametrize("rest_turns", [True, False])
def test_up_is_found_along_any_axis(axis, rest_turns):
    pose = walker.walk(3.0)
    parents, turn = np.array([bone.parent for bone in pose.skeleton.bones]), toward(axis)
    rest = pose.skeleton.rest[:, :3, 3] @ (turn if rest_turns else toward("y")).T
    places = pose.heads() @ turn.T
    assert upright.vertical(parents, rest, places[:-3], places[3:]).axis == axis


def test_a_body_that_falls_and_lies_is_not_stood_up():
    pose, turn = faller.fall(), toward("y")
    parents = np.array([bone.parent for bone in pose.skeleton.bones])
    for places in (pose.heads() @ turn.T, pose[66:96].heads() @ turn.T):
        assert upright.vertical(parents, pose.skeleton.rest[:, :3, 3] @ turn.T, places[:-3], places[3:]).axis == "y"


@pytest.mark.parametrize("name", ["crawl", "lie_down", "get_up", "jump_down_hang", "run"])
def test_no_part_of_a_real_capture_is_turned_over(name):
    clip = bvh.load(data(f"mocap/{name}.bvh"))
    for frames in (slice(None), slice(60), slice(-60, None)):
        assert bvh.vertical(replace(clip, values=clip.values[frames])).axis == "y"
