import numpy as np
from support.kinematics import distance, heads

from ik_addon.core import Entry, Keys, Scene, Stack, Target, TwoBone
from ik_addon.examples import walker

HERE, THERE = np.array([0.3, -0.3, 1.3]), np.array([0.4, 0.1, 1.1])


def reach(target, **entry):
    return Entry(TwoBone("Hand.L", target), **entry)


def test_the_last_entry_that_is_not_muted_wins():
    pose = walker.walk(0.2, speed=0.0)
    assert np.allclose(heads(Stack((reach(HERE), reach(THERE))).solve(pose)[0], "Hand.L"), THERE)
    assert np.allclose(heads(Stack((reach(HERE), reach(THERE, mute=True))).solve(pose)[0], "Hand.L"), HERE)


def test_keyed_influence_fades_from_the_clip_to_the_target():
    pose = walker.walk(1.0, speed=0.0)
    stack = Stack((reach(HERE, influence=Keys((10.0, 20.0), (0.0, 1.0))),))
    hand = heads(stack.solve(pose, Scene(np.arange(31.0)))[0], "Hand.L")
    assert np.allclose(hand[:11], heads(pose, "Hand.L")[:11])
    assert np.allclose(hand[20:], HERE)
    assert (np.diff(distance(hand[10:21], HERE)) < 0).all()


def test_a_target_on_the_rig_sees_the_entries_before_it():
    both = Stack.of(TwoBone("Hand.L", np.array([0.0, -0.3, 1.3])), TwoBone("Hand.R", Target(bone="Hand.L")))
    assert np.allclose(heads(both.solve(walker.walk(0.2, speed=0.0))[0], "Hand.R"), [0.0, -0.3, 1.3])


def test_the_given_pose_is_left_alone():
    pose = walker.walk(0.2)
    Stack((reach(HERE),)).solve(pose)
    assert (pose.rotation == walker.walk(0.2).rotation).all()
