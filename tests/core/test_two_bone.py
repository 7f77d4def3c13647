import numpy as np
import pytest
from support.kinematics import angle, bend, distance, heads, placing, swing_and_twist, world

from ik_addon.core import IKError, Joint, Pose, Reason, Scene, Skeleton, Stack, Target, TwoBone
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


def test_twist_bones_are_known_by_name_where_no_root_is_given():
    names = ["Collar", "Upper", "UpperTwist", "Lower", "Lower_roll", "Hand"]
    ends = [(0, y, 0) for y in (-1, 0, 1.5, 3, 4, 5, 6)]
    pose = Pose.at_rest(Skeleton.from_joints(zip(names, [None, *names], ends, ends[1:], strict=False)))
    solved, _ = solve(pose, "Hand", np.array([1.0, 2.0, 2.0]))
    assert np.flatnonzero((solved.rotation != pose.rotation).any((0, 2))).tolist() == [1, 3]


def test_soft_reach_eases_into_full_extension():
    pose, spans = arm(400), np.linspace(4.0, 6.0, 400)
    pose.rotation[:, 1] = [np.cos(0.6), np.sin(0.6), 0, 0]
    (hard, _), (soft, outcome) = (solve(pose, "Hand", spans[:, None] * [0, 1, 0], softness=each) for each in (0, 0.05))
    steps = [np.abs(np.diff(bend(each, "Upper", "Lower", "Hand"))).max() for each in (hard, soft)]
    assert steps[1] < steps[0] / 5
    assert np.allclose(heads(soft, "Hand")[spans < 4.75, 1], spans[spans < 4.75])
    assert list(dict.fromkeys(outcome.reasons)) == [Reason.REACHED, Reason.SOFT_REACH, Reason.OUT_OF_REACH]


def test_soft_reach_leaves_a_straight_leg_straight():
    assert bend(solve(arm(), "Hand", Target(bone="Hand"), softness=0.03)[0], "Upper", "Lower", "Hand") < 1e-4


def test_the_hand_takes_a_socket_on_a_moving_prop():
    prop = np.array([placing((1, 1, 0), 9 * frame, shift=(1, 3, frame / 9)) for frame in range(9)])
    socket = Target("Prop", offset=(0.2, 0.0, 0.1), rotation=(0.0, 0.0, np.pi / 2))
    stack = Stack.of(TwoBone("Hand", socket, match_rotation=1.0))
    solved, _ = stack.solve(arm(9), Scene(np.arange(9), objects={("Prop", ""): prop}))
    assert np.allclose(world(solved)["Hand"], prop @ placing((0, 0, 1), 90, shift=(0.2, 0, 0.1)))


@pytest.mark.parametrize("axis", [(1, 0, 0), (0, 0, -1), (1, 0.25, 0.5)])
def test_a_declared_hinge_turns_about_its_axis_alone_and_the_way_its_range_says(axis):
    targets = scattered(200, 3.0, 4.9)
    stack = Stack.of(TwoBone("Hand", targets), joints=[Joint("Lower", (0, 2.8), kind="hinge", axis=axis)])
    solved, _ = stack.solve(arm(200))
    assert distance(heads(solved, "Hand"), targets).max() < 5e-9
    assert angle(solved.rotation[:, 1, 1:], axis).max() < 1e-6


def test_limits_hold_against_the_pole_and_the_target():
    joints = [Joint("Upper", (-0.9, 0.9), (-0.5, 0.5), (-0.9, 0.9)), Joint("Lower", (0, 1.5), kind="hinge")]
    targets = np.array([[0.0, 4.2, 0.0], [0.0, 2.0, 0.0]])
    solved, (report,) = Stack.of(TwoBone("Hand", targets, np.array([5.0, 2, 0])), joints=joints).solve(arm(2))
    x, twist, z = np.radians(swing_and_twist(solved))
    assert np.hypot(x, z)[:, 0].max() < 0.9 + 1e-9
    assert np.abs(twist[0, 0]) == pytest.approx(0.5)  # as far toward the pole as it may
    assert heads(solved, "Lower")[0, 0] > 0.3
    assert x[1, 1] == pytest.approx(1.5)
    assert distance(heads(solved, "Hand"), targets)[0] < 1e-7
    assert report.outcome.reasons.tolist() == [Reason.REACHED, Reason.JOINT_LIMIT]
