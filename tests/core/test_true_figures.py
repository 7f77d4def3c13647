"""The measure against faults of known size, and the guard against harm of known size."""

from dataclasses import replace

import numpy as np
import pytest
from support import bodies, feet
from support.kinematics import distance, heads

from ik_addon.core import Entry, FootPlant, Keys, Pose, Reason, Scene, Stack, quaternions
from ik_addon.core.contacts.guard import LIMITS, Guard
from ik_addon.core.measure.harm import HarmMeter
from ik_addon.examples import walker


def shifted(pose, steps):
    to_world = pose.to_world.copy()
    to_world[:, :3, 3] += steps
    return replace(pose, to_world=to_world)


def slides(pose, **stance):
    """For each true stance, the furthest that even the stillest corner of the sole goes."""
    return [
        distance(sole[run][:, None, :, :2], sole[run][None, :, :, :2]).max((0, 1)).min()
        for side, sole in feet.soles(pose).items()
        for run in feet.stances(feet.standing(side, len(sole), **stance))
    ]


@pytest.mark.parametrize("length", [0.01, 0.04])
@pytest.mark.parametrize(("name", "way"), [("float", 1), ("penetration", -1)])
def test_float_and_depth_that_are_added_are_reported(name, way, length):
    before = bodies.plant(shifted(walker.walk(3.0), [0, 0, way * length]))[1].before
    assert before.pop(name) == pytest.approx(length, rel=0.2)
    assert max(before.values()) < 0.002


@pytest.mark.parametrize("length", [0.01, 0.05, 0.1])
def test_slide_that_is_added_to_a_stand_is_reported(length):
    pose = shifted(Pose.at_rest(walker.skeleton(), 60), np.linspace([0, 0, 0], [length, 0, 0], 60))
    assert bodies.plant(pose, ends="free")[1].before["slide"] == pytest.approx(length, rel=0.2)


@pytest.mark.parametrize("speed", [0.9, 1.1, 1.2])
def test_slide_that_is_added_to_a_walk_is_reported(speed):
    pose = walker.walk(5.0, speed=speed)
    frames = [len(run) - 1 for side in "LR" for run in feet.stances(feet.standing(side, len(pose), early=0, late=0.56))]
    added = abs(speed - 1) * walker.STRIDE / walker.CYCLE * np.mean(frames) / 30
    assert bodies.plant(pose)[1].before["slide"] == pytest.approx(added, rel=0.2)


def test_a_noisy_root_has_a_true_figure_before_and_after():
    pose = walker.walk(4.0)
    pose = shifted(pose, np.random.default_rng(0).normal(0, 0.02, (len(pose), 3)) * [1, 1, 0])
    solved, report = bodies.plant(pose)
    assert np.mean(slides(pose)) > 0.05
    for figures, each in ((report.before, pose), (report.after, solved)):
        assert figures["slide"] == pytest.approx(np.mean(slides(each, early=0.08, late=0.5)), rel=0.3, abs=0.015)


def test_harm_is_measured():
    pose = walker.walk(2 * walker.CYCLE)
    meter, steps = HarmMeter(pose, bodies.skin(pose.skeleton), 1 / 30), np.zeros((len(pose), 3))
    steps[30, 0] = 0.05
    harm = meter.harm(shifted(pose, steps))
    assert (harm["moved"].argmax(), harm["moved"].max()) == (30, pytest.approx(0.05))
    assert harm["pop"].max() == pytest.approx(0.1, rel=0.2)
    assert max(harm["stretch"].max(), harm["seam"].max()) < 1e-9

    opened = pose.copy()
    opened.turn(pose.skeleton.index("Head") - 1, quaternions.about(walker.PITCH, np.linspace(0, 0.1, len(pose))))
    opened.shift(pose.skeleton.index("Head"), np.tile([0, 0, 0.01], (len(pose), 1)))
    harm = meter.harm(opened)
    assert harm["seam"].max() == pytest.approx(0.045, rel=0.2)
    assert harm["stretch"].max() == pytest.approx(0.01, rel=0.02)


def test_the_guard_keeps_the_input_where_harm_is_done_and_blends_at_the_ends():
    pose = walker.walk(14.0)
    lift = 0.01 + 0.4 * np.exp(-(((np.arange(len(pose)) - 210) / 12) ** 2))
    guard = Guard(HarmMeter(pose, bodies.skin(pose.skeleton), 1 / 30))
    result = pose.copy()
    result.shift(0, lift[:, None] * [0, 0, 1])
    used, _, (concern,) = guard.accept(result)
    change = (heads(used, "Hips") - heads(pose, "Hips"))[:, 2]
    assert concern.first < 210 < concern.last
    assert np.abs(change[concern.first : concern.last + 1]).max() < 1e-9
    assert change[[0, -1]] == pytest.approx(0.01)
    assert np.abs(np.diff(change)).max() < 0.003


def test_a_pop_that_rough_ground_excuses_is_still_reported():
    pose = walker.walk(2.0)
    meter, result = HarmMeter(pose, bodies.skin(pose.skeleton), 1 / 30), pose.copy()
    result.shift(0, (np.arange(len(pose)) == 30)[:, None] * [0, 0, 0.1])
    guard = Guard(meter, relief=0.5)
    assert guard.accept(result)[0] is result
    assert {each.what for each in guard.reviewer([], meter)(result).concerns} == {"a joint pops"}


def test_a_clip_that_planting_would_move_too_far_is_kept_and_reported(monkeypatch):
    monkeypatch.setitem(LIMITS, "strayed", 0.005)
    pose = walker.walk(3.0, speed=1.1)
    kept, report = bodies.plant(pose)
    held = report.outcome.reasons == Reason.KEPT_AS_IT_WAS
    assert any(each.kept and each.what == "a joint moves far" for each in report.review.concerns)
    assert distance(heads(kept, "Toe.L"), heads(pose, "Toe.L"))[held].min() < 1e-9
    assert report.after["slide"] == pytest.approx(np.mean(slides(kept, early=0.0, late=0.55)), rel=0.25)
    assert feet.slide(feet.soles(bodies.plant(pose, guard=False)[0])) < 0.02


def test_harm_is_what_its_words_say_when_the_ground_lifts_or_climbs():
    pose = walker.walk(2 * walker.CYCLE)
    lifted, report = bodies.plant(pose, lambda x, y: 0.55 + 0 * x)
    assert report.review.harm["moved"] == pytest.approx(distance(lifted.heads(), pose.heads()).max())
    assert bodies.plant(pose, feet.slope)[1].review.harm["seam"] < 0.005


def test_what_a_fade_leaves_is_put_down_to_the_fade():
    pose = walker.walk(3.0, speed=1.15)
    scene = Scene(np.arange(float(len(pose))), 30, skin=feet.skin(pose.skeleton))
    solved, (report,) = Stack((Entry(FootPlant(), Keys((40.0, 50.0), (1.0, 0.0))),)).solve(pose, scene)
    assert max(slides(solved)) > 0.04
    assert {each.reason for each in report.outcome.faults} == {Reason.FADED_OUT}
