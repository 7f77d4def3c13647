"""What is not planted still keeps its height over the ground: swings, flights, and steps too quick to be found."""

from dataclasses import replace

import numpy as np
import pytest
from support import bodies, faults, feet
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


def leaping(flights, down):
    """Between two stands, it goes 6 cm a frame through `flights` of some frames, and is `down` for some between."""
    arcs = [np.pad(0.4 * (1 - np.linspace(-1, 1, each + 1)[1:] ** 2), (0, down)) for each in flights]
    heights = np.pad(np.concatenate(arcs)[:-down], 20)
    gone = 0.06 * np.clip(np.arange(len(heights)) - 19, 0, len(heights) - 40)
    return faults.carried(faults.stand((len(heights) - 1) / 30), np.c_[0 * gone, -gone, heights])


def lowest(pose, ground):
    return np.min(list(bodies.gaps(pose, ground).values()), axis=0)


@pytest.mark.parametrize("rise", [-0.1, 0.1])
def test_feet_that_bounce_between_two_leaps_do_so_on_the_ground(rise):
    def ground(x, y):
        return rise * np.sin(np.pi * np.clip(-y / 1.62, 0, 1)) ** 2 - 0.1 * y

    solved, _ = bodies.plant(leaping([12, 12], 3), ground)
    assert np.abs(lowest(solved, ground)[32:34]).max() < 0.004


@pytest.mark.parametrize(("rise", "followed"), [(0.06, 0.06), (-0.06, -0.06), (-2.0, 0.0)])
def test_a_leap_keeps_its_height_over_a_hump_or_a_hollow_and_does_not_dip_into_a_pit(rise, followed):
    def hips(rise):
        solved, _ = bodies.plant(
            leaping([30], 1), lambda x, y: rise * np.sin(np.pi * np.clip((-y - 0.3) / 1.3, 0, 1)) - 0.1 * y
        )
        return heads(solved, "Hips")[20:49, 2]

    moved = hips(rise) - hips(0.0)
    assert moved[14] == pytest.approx(followed, abs=0.02)
    assert np.abs(np.polyval(np.polyfit(np.arange(29), moved, 2), np.arange(29)) - moved).max() < 0.008


def test_a_foot_that_is_cut_off_as_it_steps_down_from_boxes_is_not_in_the_floor():
    stood = np.repeat([0.45, 0.17, 0.3], 30)
    resting = np.column_stack([stood, stood])
    lowest = np.concatenate([stood[:-6], np.linspace(0.3, 0.05, 6)])
    resting[-6:] = np.nan
    assert levels(resting, lowest, None, 1 / 30).floor < 0.06


def test_a_body_that_flies_over_hills_is_not_taken_to_leap():
    pose = faults.carried(faults.stand(3.0), np.linspace([0, 0, 0.6], [0, -3, 0.6], 91))
    solved, _ = bodies.plant(pose, feet.hills, guard=False)
    assert distance(np.diff(heads(solved, "Hips"), 2, axis=0)).max() < 0.005
