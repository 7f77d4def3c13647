from dataclasses import replace

import numpy as np
import pytest
from support.kinematics import heads, moved, placing, world

from ik_addon.core import IKError, Skeleton
from ik_addon.examples import walker


def test_a_frozen_pose_and_its_excerpts_give_the_same_matrices_and_cannot_be_changed():
    pose, frames = walker.walk(0.5), np.array([9, 2, 3])
    frozen, expected = pose.frozen(), np.stack(list(world(pose).values()), axis=1)
    assert np.allclose(frozen[2:][frames - 2].world_matrices([5, 1]), expected[frames][:, [5, 1]])
    assert np.allclose(frozen[1:].world_matrices_on(frames - 1, [5, 1]), expected[frames][:, [5, 1]])
    for each in (frozen, frozen[frames]):
        with pytest.raises(ValueError, match="read-only"):
            each.shift(0, np.ones((len(each), 3)))
    (changed := frozen[frames].copy()).shift(0, np.ones((3, 3)))
    assert np.allclose(changed.heads([1])[:, 0], expected[frames, 1, :3, 3] + 1)


def test_forward_kinematics_agrees_with_plain_matrices():
    pose = walker.walk(0.5)
    pose.scale[:] = np.random.default_rng(0).uniform(0.5, 2, pose.scale.shape)
    assert np.allclose(pose.world_matrices(), np.stack(list(world(pose).values()), axis=1))


@pytest.mark.parametrize("mirror", [1, -1])
def test_carry_moves_a_branch_rigidly_in_the_world(mirror):
    pose = walker.walk(0.3)
    pose = replace(pose, to_world=placing((1, 0, 0), 90, 0.01) @ np.diag([mirror, 1, 1, 1]) @ pose.to_world)
    motion, before = placing((1, 2, 3), 40, shift=(1, 2, 3)), heads(pose, "Toe.L")
    pose.carry(pose.skeleton.index("Thigh.L"), np.tile(motion, (len(pose), 1, 1)))
    assert np.allclose(heads(pose, "Toe.L"), moved(motion, before))


def test_a_value_that_is_no_number_is_named_with_bone_and_frame():
    pose = walker.walk(0.3)
    pose.rotation[4, pose.skeleton.index("Shin.R"), 2] = np.nan
    with pytest.raises(IKError, match=r'"Shin\.R".* frame 14'):
        pose.check(np.arange(10.0, 20.0))


def test_an_unknown_parent_gets_a_suggestion():
    with pytest.raises(IKError, match='Did you mean "Upper"'):
        Skeleton.from_joints([("Upper", None, (0, 0, 0), (0, 1, 0)), ("Lower", "uper", (0, 1, 0), (0, 2, 0))])


def test_frames_are_picked_by_a_mask_or_a_list():
    pose = walker.walk(0.5)
    for frames in (np.arange(len(pose)) % 3 == 1, [5, -1, 2]):
        assert np.array_equal(pose[frames].rotation, pose.rotation[frames])
