"""What every registered type promises."""

import numpy as np
import pytest
from support.kinematics import distance, joints, moved, placing
from support.samples import SAMPLES, restaged, staged

from ik_addon.core import Entry, Joint, Keys, Pose, Stack, recipe
from ik_addon.core.constraints import BUILT_IN

pytestmark = pytest.mark.parametrize("name", [kind.type_name for kind in BUILT_IN])


def test_it_does_something_and_leaves_its_input_alone(name):
    pose, scene = staged(name=name)
    solved, (report,) = Stack.of(SAMPLES[name]).solve(pose, scene)
    given = pose[: len(solved)]  # a retimed clip is shorter
    assert (
        max(np.abs(solved.rotation - given.rotation).max(), np.abs(solved.translation - given.translation).max()) > 0.01
    )
    assert all(np.isfinite(each).all() for each in (solved.rotation, solved.translation, report.outcome.missed))
    assert np.allclose(distance(solved.rotation), 1)
    assert (joints(pose) == joints(staged(name=name)[0])).all()


def test_influence_zero_changes_nothing(name):
    pose, scene = staged(name=name)
    solved, _ = Stack((Entry(SAMPLES[name], influence=0.0),)).solve(pose, scene)
    assert np.allclose(joints(solved), joints(pose), atol=1e-12)
    assert np.allclose(solved.rotation, pose.rotation, atol=1e-12)


@pytest.mark.parametrize("influence", [0.5, 1.0])
def test_lengths_hold(name, influence):
    if getattr(SAMPLES[name], "changes_lengths", False):
        pytest.skip("declares that it slides or copies")
    pose, scene = staged(name=name)
    solved, _ = Stack((Entry(SAMPLES[name], influence),)).solve(pose, scene)
    parents = [bone.parent for bone in pose.skeleton.bones[1:]]
    assert np.allclose(*(distance(joints(each)[1:], joints(each)[parents]) for each in (solved, pose)), atol=1e-9)


@pytest.mark.parametrize("space", [placing((0, 0, 1), 70, shift=(30, -4, 2)), placing(scale=100), placing(scale=0.01)])
def test_moving_or_scaling_the_scene_moves_the_result_with_it(name, space):
    plain, _ = Stack.of(SAMPLES[name]).solve(*staged(name=name))
    other, _ = Stack.of(restaged(SAMPLES[name], space)).solve(*staged(space, name))
    within = 1e-3 if name == "foot_plant" else 1e-4  # a nearly straight knee magnifies what its smoothing leaves
    assert distance(moved(np.linalg.inv(space), joints(other)), joints(plain)).max() < within


def test_the_recipe_round_trips(name):
    entry = Entry(SAMPLES[name], Keys((1, 9), (0.25, 1)), name='a "名" \\ \x7f\n')
    text = recipe.dumps(Stack((entry,), (Joint("Arm.L", (-1.0, 1.5), stiffness=(0.5, 0, 0)),)))
    again = recipe.loads(text)
    assert recipe.dumps(again) == text
    assert again.entries[0].name == entry.name
    expected = Stack((entry,), (Joint("Arm.L", (-1.0, 1.5), stiffness=(0.5, 0, 0)),)).solve(*staged(name=name))[0]
    assert np.allclose(joints(again.solve(*staged(name=name))[0]), joints(expected), atol=1e-6)


def test_single_precision_as_a_long_clip_has_gives_the_same(name):
    pose, scene = staged(name=name)
    channels = (each.astype(np.float32) for each in (pose.translation, pose.rotation, pose.scale))
    (plain, (expected,)), (single, (report,)) = (
        Stack.of(SAMPLES[name]).solve(each, scene) for each in (pose, Pose(pose.skeleton, *channels, pose.to_world))
    )
    assert distance(joints(single.precise()), joints(plain)).max() < (1e-3 if name == "foot_plant" else 1e-4)
    assert report.outcome.summary() == expected.outcome.summary()
