import numpy as np
import pytest
from support.kinematics import angle, placing, quaternion_matrices, turn_matrices

from ik_addon.core import quaternions

ORDERS = ["XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"]


def random_turns(seed, count=200):
    q = np.random.default_rng(seed).normal(size=(count, 4))
    q[:3] = np.eye(4)[1:]  # half turns, where w says nothing
    return q / np.linalg.norm(q, axis=1, keepdims=True)


def euler_matrices(angles, order):
    first, second, third = (turn_matrices(np.eye(3)[axis], angles[:, axis]) for axis in map("XYZ".index, order))
    return third @ second @ first


def test_products_and_rotation_agree_with_matrices():
    a, b = random_turns(1), random_turns(2)
    first, second = quaternion_matrices(a), quaternion_matrices(b)
    assert np.allclose(quaternion_matrices(quaternions.multiply(a, b)), first @ second)
    assert np.allclose(quaternions.rotate(a, b[:, 1:]), (first @ b[:, 1:, None])[..., 0])
    assert np.allclose(quaternions.to_matrix(a), first)


def test_from_matrix_ignores_scale():
    matrices = quaternion_matrices(random_turns(3))
    assert np.allclose(quaternion_matrices(quaternions.from_matrix(matrices * [0.01, 2.0, 5.0])), matrices)


def test_between_copes_with_opposite_directions():
    start = np.array([[1.0, 0, 0], [0, 2.0, 0], [1.0, 2, 3], [0, 0, 1.0]])
    end = np.array([[-3.0, 0, 0], [0, 5.0, 0], [-1.0, -2, -3], [1.0, 1, 0]])
    assert angle((quaternion_matrices(quaternions.between(start, end)) @ start[..., None])[..., 0], end).max() < 1e-6


def test_a_turn_seen_from_a_mirrored_space_is_the_same_turn():
    space = placing((1, 2, 3), 50, 0.01)[:3, :3] * [-1, 1, 1]
    q = random_turns(4)
    seen = quaternion_matrices(quaternions.seen_from(q, space))
    assert np.allclose(space @ seen @ np.linalg.inv(space), quaternion_matrices(q))


@pytest.mark.parametrize("order", ORDERS)
def test_euler_angles_pass_a_half_turn_and_gimbal_lock_without_a_jump(order):
    angles = np.linspace(0, 1, 400)[:, None] * [7.0, -5.0, 9.0] + 0.1
    q = quaternions.from_euler(angles, order)
    assert np.allclose(quaternion_matrices(q), euler_matrices(angles, order))
    assert np.allclose(quaternions.to_euler(q, order, angles[0]), angles, atol=1e-6)
