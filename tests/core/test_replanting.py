"""A planted clip shows the sole and the contacts that it was planted with."""

import numpy as np
import pytest
from support import feet
from support.kinematics import distance, heads

from ik_addon.core import FootPlant, GroundChoice, HeightField, Scene, Stack, quaternions
from ik_addon.examples import walker

FPS = 120


def captured():
    """The walk as a capture has it: too fast for its steps, with wobbling feet and toes."""
    pose, seconds = walker.walk(3.0, FPS, 1.1), np.arange(3 * FPS + 1) / FPS
    for number, name in enumerate(("Foot.L", "Foot.R", "Toe.L", "Toe.R")):
        wobble = np.sin(np.outer(seconds, [5.0, 7.0, 3.0]) + number) * ([0.25, 0, 0] if "Toe" in name else 0.05)
        bone = pose.skeleton.index(name)
        pose.rotation[:, bone] = quaternions.multiply(pose.rotation[:, bone], quaternions.from_vector(wobble))
    return pose


def plant(pose, height, skinned):
    grounds = {GroundChoice(): HeightField(height)} if height else {}
    skin = feet.skin(pose.skeleton) if skinned else None
    solved, (report,) = Stack.of(FootPlant()).solve(pose, Scene(np.arange(len(pose)), FPS, grounds=grounds, skin=skin))
    return solved, report


@pytest.mark.parametrize("skinned", [False, True])
@pytest.mark.parametrize("height", [None, lambda x, y: 0.03 + 0 * x])
def test_planting_again_on_a_floor_keeps_the_contacts_and_the_planted_feet(height, skinned):
    once, first = plant(captured(), height, skinned)
    twice, second = plant(once, height, skinned)
    assert first.before["slide"] > 0.03
    for one, other in zip(first.outcome.steps, second.outcome.steps, strict=True):
        assert np.abs(one.frames[[0, -1]] - other.frames[[0, -1]]).max() <= FPS / 60
        assert distance(heads(once, one.foot), heads(twice, one.foot))[one.frames].max() < 0.003


@pytest.mark.parametrize("height", [feet.slope, feet.hills])
def test_feet_without_a_mesh_that_are_planted_on_uneven_ground_are_found_to_be_so(height):
    once, first = plant(captured(), height, skinned=False)
    assert min(first.before["worst_slide"], first.before["penetration"]) > 0.03
    assert max(plant(once, height, skinned=False)[1].before.values()) < 0.002


def test_a_skid_at_the_end_of_a_locked_stance_is_still_mended():
    pose = walker.walk(3.0, FPS)
    pose.to_world[:, 0, 3] += np.interp(np.arange(len(pose)) / FPS, [1.5, 1.7], [0.0, 0.04])
    assert feet.slide(feet.soles(pose), FPS) > 0.02
    assert feet.slide(feet.soles(plant(pose, feet.flat, skinned=True)[0]), FPS) < 0.002


@pytest.mark.parametrize("speed", [1.0, 1.15])
def test_a_keyed_foot_without_its_mesh_stands_where_the_mesh_would(speed):
    solved, _ = plant(walker.walk(2.0, FPS, speed), lambda x, y: 0.2 + 0 * x, skinned=False)
    for side, gap in feet.gaps(feet.soles(solved), lambda x, y: 0.2 + 0 * x).items():
        assert np.abs(gap[feet.standing(side, len(gap), FPS, late=0.45)]).max() < 0.002
