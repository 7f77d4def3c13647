"""The `smooth` type."""

import numpy as np
import pytest
from support import bodies, feet
from support.kinematics import distance, heads, joints

from ik_addon.core import Pose, Scene, Smooth, Stack, quaternions
from ik_addon.examples import walker


def smoothed(pose, fps=30, **settings):
    return Stack.of(Smooth(**settings)).solve(pose, Scene(np.arange(float(len(pose))), fps))[0]


def shaky(pose):
    """A degree on every bone and 5 mm on the root."""
    random, noisy = np.random.default_rng(0), pose.copy()
    noise = quaternions.from_vector(random.normal(0, 0.01, (*pose.rotation.shape[:2], 3)))
    noisy.rotation[:] = quaternions.multiply(pose.rotation, noise)
    noisy.translation[:, 0] += random.normal(0, 0.003, (len(pose), 3))
    return noisy


def moving(heights):
    pose = Pose.at_rest(walker.skeleton(), len(heights))
    pose.shift(0, heights[:, None] * [0, 0, 1])
    return pose


@pytest.mark.parametrize("fps", [24, 30, 120])
def test_shake_goes_at_any_frame_rate(fps):
    clean = walker.walk(3.0, fps)
    noisy, lag = shaky(clean), round(fps / 30)
    before, after = (joints(each)[:, ::lag] - joints(clean)[:, ::lag] for each in (noisy, smoothed(noisy, fps)))
    assert distance(np.diff(after, 2, axis=1)).mean() < 0.4 * distance(np.diff(before, 2, axis=1)).mean()
    assert distance(after).mean() < 0.8 * distance(before).mean()


def test_a_glitch_of_one_frame_goes():
    clean = walker.walk(3.0)
    broken = shaky(clean)
    broken.turn(clean.skeleton.index("Arm.L"), quaternions.about(walker.PITCH, 0.8 * (np.arange(len(clean)) == 40)))
    before, after = (distance(heads(each, "Hand.L"), heads(clean, "Hand.L"))[40] for each in (broken, smoothed(broken)))
    assert before > 0.35 > 0.04 > after


def test_a_landing_stays_sharp_and_on_time():
    heights = np.maximum(1 - 4.9 * (np.arange(60) / 30 - 0.55) ** 2, 0.0)
    found = heads(smoothed(shaky(moving(heights))), "Hips")[:, 2] - 0.96
    assert np.abs(found - heights)[20:].max() < 0.015


def test_there_is_no_lag():
    heights = 0.1 * np.exp(-(((np.arange(61) - 30) / 4) ** 2))
    found = heads(smoothed(moving(heights), strength=1.0), "Hips")[:, 2]
    assert found == pytest.approx(found[::-1], abs=1e-6)
    assert found.argmax() == 30


def test_a_loop_closes():
    solved = joints(smoothed(shaky(walker.walk(2 * walker.CYCLE, speed=0.0)), loop=True))
    assert distance(solved[:, 0] - solved[0, 0], solved[:, -1] - solved[0, -1]).max() < 1e-6


def test_planting_after_it_holds_the_contacts():
    solved, _ = bodies.plant(smoothed(shaky(walker.walk(3.0, speed=1.1))), feet.hills)
    feet.assert_planted(feet.soles(solved), feet.hills, within=0.006)


def test_planting_alone_calms_the_feet_of_a_shaky_capture_while_they_rest():
    solved, _ = bodies.plant(shaky(walker.walk(4.0)))
    steps = distance(np.diff(heads(solved, "Toe.L"), axis=0))
    assert steps[feet.standing("L", len(steps), early=0.15, late=0.45)].mean() < 0.002
