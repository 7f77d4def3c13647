import numpy as np
import pytest
from support.kinematics import angle, bend, distance, heads, world

from ik_addon.core import IKError, Pose, Reason, Skeleton, Stack, Target, TwoBone
from ik_addon.examples import walker


def arm(frames=1, upper=3.0, lower=2.0):
    """Dead straight, along Y."""
    ends = [(0, 0, 0), (0, upper, 0), (0, upper + lower, 0), (0, upper + lower + 1, 0)]
    names = ["Upper", "Lower", "Hand"]
    return Pose.at_rest(Skeleton.from_joints(zip(names, [None, *names], ends, ends[1:], strict=False)), frames)


def solve(pose, *arguments, **settings):
    solved, (report,) = Stack.of(TwoBone(*arguments, **settings)).solve(pose)
    return solved, report.outcome


def scattered(count, nearest, furthest):
    random = np.random.default_rng(0)
    directions = random.normal(size=(count, 3))
    return directions * (random.uniform(nearest, furthest, count) / distance(directions))[:, None]


def test_every_target_in_reach_is_reached():
    targets = scattered(1000, 1.0, 5.0)
    solved, outcome = solve(arm(1000), "Hand", targets)
    assert distance(heads(solved, "Hand"), targets).max() < 5e-9
    assert outcome.summary() == "reached"


@pytest.mark.parametrize(("span", "nearest"), [((5.1, 50.0), 5.0), ((0.01, 0.9), 1.0)])
def test_out_of_reach_gives_the_nearest_point_and_says_so(span, nearest):
    targets = scattered(100, *span)
    solved, outcome = solve(arm(100), "Hand", targets)
    assert np.allclose(heads(solved, "Hand"), targets * (nearest / distance(targets))[:, None])
    assert np.allclose(outcome.missed, np.abs(distance(targets) - nearest))
    assert (outcome.reasons == Reason.OUT_OF_REACH).all()


def test_the_elbow_points_at_the_pole_and_twist_swivels_it():
    target, pole = np.array([0.0, 4.0, 0.0]), np.array([2.0, 1.0, 2.0])
    for twist in (0.0, 40.0):
        solved, _ = solve(arm(), "Hand", target, pole, np.radians(twist))
        assert angle(heads(solved, "Lower") * [1, 0, 1], pole * [1, 0, 1]) == pytest.approx(twist, abs=1e-6)


def test_a_straight_limb_does_not_move_until_its_target_does():
    solved, _ = solve(arm(), "Hand", Target(bone="Hand"))
    assert np.allclose(list(world(solved).values()), list(world(arm()).values()), atol=1e-7)


def test_without_a_pole_the_knee_bends_as_in_the_clip():
    pose = walker.walk(1.0)
    solved, _ = solve(pose, "Foot.L", heads(pose, "Foot.L") + np.array([0.0, 0.0, 0.2]))
    hip, knee, ankle = heads(solved, "Thigh.L", "Shin.L", "Foot.L")
    assert angle(np.cross(knee - hip, ankle - knee), [1.0, 0.0, 0.0]).max() < 5


def test_a_target_that_circles_the_root_and_leaves_reach_causes_no_flip():
    turn = np.linspace(0, 4 * np.pi, 1500)
    radius = np.linspace(1.5, 6.0, len(turn))
    targets = np.column_stack([radius * np.sin(turn), radius * np.cos(turn), 0.3 + 0 * turn])
    solved, _ = solve(arm(len(turn)), "Hand", targets, np.array([0.0, 0.0, 9.0]))
    assert distance(np.diff(heads(solved, "Lower"), axis=0)).max() < 0.2


@pytest.mark.parametrize("lengths", [(3.0, 2.0), (2.0, 2.0), (0.0, 2.0), (2.0, 0.0)])
@pytest.mark.parametrize("target", [(0.0, 0.0, 0.0), (0.0, -2.0, 0.0), (0.0, 2.0, 0.0)])
def test_degenerate_input_gives_the_nearest_pose(lengths, target):
    solved, _ = solve(arm(1, *lengths), "Hand", np.array(target), pole=np.array([0.0, 7.0, 0.0]))
    nearest = np.clip(distance(target), abs(lengths[0] - lengths[1]), sum(lengths))
    assert distance(heads(solved, "Hand"), target) == pytest.approx(abs(nearest - distance(target)), abs=1e-7)


def test_twist_bones_ride_along():
    names = ["Upper", "UpperTwist", "Lower", "LowerTwist", "Hand"]
    ends = [(0, y, 0) for y in (0, 1.5, 3, 4, 5, 6)]
    pose = Pose.at_rest(Skeleton.from_joints(zip(names, [None, *names], ends, ends[1:], strict=False)))
    solved, _ = solve(pose, "Hand", np.array([1.0, 2.0, 2.0]), root="Upper")
    assert np.allclose(heads(solved, "Hand"), [1, 2, 2])
    assert bend(solved, *names[:3]) < 1e-6
    assert bend(solved, *names[2:]) < 1e-6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tip": "hand"}, r'constraint 1 \(two_bone\): no bone "hand" in "Rig". Did you mean "Hand"'),
        ({"tip": "Lower"}, "needs two bones above"),
        ({"tip": "Lower", "root": "Hand"}, '"Hand" is not above "Lower"'),
        ({"tip": "Hand", "middle": "Upper"}, "not between"),
    ],
)
def test_a_wrong_chain_is_explained(settings, message):
    with pytest.raises(IKError, match=message):
        solve(arm(), target=np.zeros(3), **settings)
