"""A clip that is planted in windows shows no seam."""

import numpy as np
import pytest
from support import feet
from support.kinematics import distance, heads

from ik_addon.core import FootPlant, GroundChoice, HeightField, Pose, Scene, Stack
from ik_addon.core.contacts import takes, tolerances
from ik_addon.examples import walker

SECONDS = 15.0  # three windows, and no whole number of cycles


class Storeys:
    """A long stair, with a level floor under it."""

    moves, layers = False, (HeightField(feet.stairs), HeightField(lambda x, y: np.full_like(x, -3.0)))

    def cast(self, origins, frames):
        upper, lower = (each.cast(origins, frames) for each in self.layers)
        return upper._replace(heights=np.where(np.isnan(upper.heights), lower.heights, upper.heights))

    def motion(self, part):
        return None


def in_windows(monkeypatch):
    monkeypatch.setattr(takes, "PART", 150)
    monkeypatch.setattr(tolerances, "WINDOW", 160 * 22**2)


def planted(pose, ground, **settings):
    grounds = {GroundChoice(): ground} if ground else {}
    scene = Scene(np.arange(float(len(pose))), 30, grounds=grounds, skin=feet.skin(pose.skeleton))
    solved, (report,) = Stack.of(FootPlant(**settings)).solve(pose, scene)
    return solved, report


@pytest.mark.parametrize(
    ("speed", "ground", "height", "in_place"),
    [
        (1.15, HeightField(feet.hills), feet.hills, "treadmill"),
        (1.15, None, feet.flat, "treadmill"),
        (0.0, HeightField(feet.hills), feet.hills, "root_motion"),
        (1.0, Storeys(), feet.stairs, "treadmill"),
    ],
)
def test_parts_give_what_one_piece_does(monkeypatch, speed, ground, height, in_place):
    pose = walker.walk(SECONDS, speed=speed)
    whole, _ = planted(pose, ground, in_place=in_place)
    in_windows(monkeypatch)
    solved, report = planted(pose, ground, in_place=in_place)
    feet.assert_planted(feet.soles(solved), height)
    assert max(report.after[name] for name in ("slide", "float", "penetration")) < 0.008
    apart = np.subtract(*(heads(each, "Thigh.L", "Foot.L", "Foot.R") for each in (solved, whole)))
    assert np.quantile(distance(apart).max(0), 0.95) < 0.02  # a window does not know where the next one leans
    assert distance(np.diff(apart[0], 2, axis=0)).max() < 0.004


def test_a_stance_that_spans_parts_stays_in_one_place(monkeypatch):
    in_windows(monkeypatch)
    pose = Pose.at_rest(walker.skeleton(), 500)
    pose.shift(0, np.tile([0, 0, -0.05], (500, 1)))
    pose.to_world[:, 0, 3] = np.linspace(0, 0.1, 500)
    for sole in feet.soles(planted(pose, HeightField(feet.flat))[0]).values():
        assert distance(sole, sole[0]).max() < 0.001


def test_a_long_loop_still_closes(monkeypatch):
    in_windows(monkeypatch)
    solved, _ = planted(walker.walk(14 * walker.CYCLE, speed=1.15), HeightField(feet.flat))
    joints = np.array(heads(solved, *solved.skeleton.names))
    assert distance(*(joints[:, frame] - joints[0, frame] for frame in (0, -1))).max() < 0.003
