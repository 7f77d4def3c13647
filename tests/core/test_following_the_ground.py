"""What is not planted still keeps its height over the ground: swings, flights, and steps too quick to be found."""

from dataclasses import replace

import numpy as np
from support import bodies, feet
from support.kinematics import distance, heads

from ik_addon.core import Pose, quaternions
from ik_addon.core.contacts.levels import levels
from ik_addon.examples import faller, walker


def carried(pose, forward, up=0.0):
    to_world = pose.to_world.copy()
    to_world[:, 1, 3] -= forward
    to_world[:, 2, 3] += up
    return replace(pose, to_world=to_world)


def soles_over(pose, height):
    return np.array(list(feet.gaps(feet.soles(pose), height).values()))


def test_a_quick_swing_keeps_its_height_on_a_slope():
    pose = walker.walk(8.0, fps=10)  # played three times as fast
    solved, _ = bodies.plant(pose, feet.slope)
    higher = soles_over(solved, feet.slope) - soles_over(pose, feet.flat)
    assert np.abs(higher[:, 10:-10]).max() < 0.027


def test_a_leap_that_the_clip_cuts_off_goes_on_up_the_slope():
    seconds = np.maximum(np.arange(52) - 39, 0) / 30
    pose = carried(walker.walk(2.0)[np.minimum(np.arange(52), 39)].copy(), 3 * seconds)
    pose.shift(0, np.outer(3 * seconds - 4.9 * seconds**2, [0, 0, 1]))
    solved, _ = bodies.plant(pose, feet.slope)
    hips = heads(solved, "Hips")[-1]
    assert abs(hips[2] - feet.slope(*hips[:2]) - heads(pose, "Hips")[-1, 2]) < 0.08


def test_feet_that_never_rest_stay_on_the_hills_that_they_skate_over():
    pose = carried(Pose.at_rest(walker.skeleton(), 60), np.arange(60) / 14)
    solved, _ = bodies.plant(pose, feet.hills)
    assert np.abs(soles_over(solved, feet.hills).min(0)).max() < 0.03


def test_a_cycle_that_is_planted_on_hills_is_not_lifted_by_them_again():
    once, _ = bodies.plant(walker.walk(walker.CYCLE, speed=1.1), faller.hillside)
    twice, _ = bodies.plant(carried(once, np.linspace(0, 0.06, len(once))), faller.hillside, ends="loop")
    assert np.abs(soles_over(twice, faller.hillside) - soles_over(once, faller.hillside)).max() < 0.02


def test_a_slip_in_a_short_clip_is_not_taken_for_a_drift():
    pose = Pose.at_rest(walker.skeleton(), 30)
    for side, way in (("L", 0.07), ("R", 0.07)):
        pose.turn(
            pose.skeleton.index(f"Thigh.{side}"),
            quaternions.about(np.eye(3)[0], np.interp(range(30), [0, 9], [0, way])),
        )
    solved, _ = bodies.plant(pose, feet.flat)
    assert distance(np.diff(heads(solved, "Head")[15:], axis=0)).sum() < 0.004


def test_a_low_stair_is_no_wobble_though_the_foot_is_still_before_it_is_down():
    heights = np.concatenate([np.zeros(30), [0.06], np.full(30, 0.125)])
    found = levels(np.column_stack([heights, heights]), heights, None, 1 / 30)
    assert abs(found.floor) < 0.005
    assert np.abs(found.wobble[40:]).max() < 0.04
