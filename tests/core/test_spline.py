import numpy as np
import pytest
from support.kinematics import distance, points, swing_and_twist

from ik_addon.core import Curve, Joint, Keys, Pose, Reason, Scene, Skeleton, Spline, Stack

TURN = np.linspace(0, 2 * np.pi, 2000)
RING = np.column_stack([1 - np.cos(TURN), np.sin(TURN), 0 * TURN])


def lay(line, tilts=0.0, frames=1, joints=(), closed=False, **settings):
    line = np.array(line, float)
    curve = Curve(line[None], np.broadcast_to(tilts, (1, len(line))), closed)
    pose = Pose.at_rest(Skeleton.straight([0.5] * 6), frames)
    stack = Stack.of(Spline("Bone1", "Bone6", "Path", **settings), joints=joints)
    solved, (report,) = stack.solve(pose, Scene(np.arange(frames), curves={"Path": curve}))
    return solved, report.outcome


def test_every_joint_lies_on_the_curve_and_slides_round_a_closed_one():
    solved, outcome = lay(RING, frames=5, closed=True, start=Keys((0, 4), (0, 1)))
    assert np.allclose(distance(points(solved), [1, 0, 0]), 1, atol=1e-5)
    assert np.allclose(distance(np.diff(points(solved), axis=1)), 0.5)
    assert np.allclose(points(solved)[2, 0], [2, 0, 0], atol=1e-4)
    assert outcome.summary() == "reached"


def test_past_the_end_the_chain_goes_on_straight():
    solved, _ = lay([[0, 0, 1], [0, 1, 1], [0.5, 1, 1]])
    assert np.allclose(points(solved)[0, -1], [2, 1, 1])


def test_tilt_twists_the_bones():
    solved, _ = lay([[0, 0, 0], [0, 3, 0]], np.radians([0, 120]))
    assert np.cumsum(swing_and_twist(solved)[1, 0]) == pytest.approx([10, 30, 50, 70, 90, 110])


def test_limits_hold_and_are_named():
    solved, outcome = lay(RING, joints=[Joint(f"Bone{n}", z=(-0.3, 0.3)) for n in range(1, 7)])
    assert np.abs(swing_and_twist(solved)[2]).max() == pytest.approx(np.degrees(0.3))
    assert outcome.reasons == Reason.JOINT_LIMIT


def test_a_root_that_stays_heads_for_the_curve():
    solved, outcome = lay([[0.7, -1, 0], [0.7, 9, 0]], move_root=False)
    assert np.allclose(points(solved)[0, [0, -1], 0], [0, 0.7])
    assert outcome.reasons == Reason.OUT_OF_REACH
