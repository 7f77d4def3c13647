from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from support.kinematics import angle, distance, moved, placing, points, swing_and_twist, turn_matrices, world

from ik_addon.core import Capsule, Ccd, Fabrik, IKError, Jacobian, Joint, Keys, Pose, Reason, Skeleton, Stack
from ik_addon.core import quaternions as q
from ik_addon.core.body.chains import Chain
from ik_addon.core.solvers.chain import coordinates

METHODS = {
    "fabrik": Fabrik,
    "ccd": Ccd,
    "damped": Jacobian,
    "pseudoinverse": partial(Jacobian, method="pseudoinverse"),
    "transpose": partial(Jacobian, method="transpose"),
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
main_methods = pytest.mark.parametrize("method", [Fabrik, Ccd, Jacobian])
ARM = list(zip("yxyxyxy", (170, 120, 170, 120, 170, 120, 175), strict=True))


def straight(bones, frames=1):
    return Pose.at_rest(Skeleton.straight([1 / bones] * bones), frames)


def solve(method, pose, targets, joints=(), **settings):
    pose = straight(pose, len(targets)) if isinstance(pose, int) else pose
    names = pose.skeleton.names
    solved, (report,) = Stack.of(method(names[0], names[-1], np.array(targets), **settings), joints=joints).solve(pose)
    return solved, report.outcome


def missed(solved, targets):
    return distance(points(solved)[:, -1], targets)


def cones(bones, degrees):
    return [Joint(f"Bone{n + 1}", *[tuple(np.radians([-degrees, degrees]))] * 3) for n in range(bones)]


def arm():
    return [
        Joint(f"Bone{n + 1}", **{name: tuple(np.radians([-most, most]) * (name == axis)) for name in "xyz"})
        for n, (axis, most) in enumerate(ARM)
    ]


def swung(bones, degrees, frames=100):
    random, pose = np.random.default_rng(1), straight(bones, frames)
    heading, size = random.uniform(0, 7, (frames, bones)), np.radians(degrees) * random.random((frames, bones)) ** 0.5
    pose.rotation[:] = q.about(np.stack([np.cos(heading), 0 * heading, np.sin(heading)], -1), size)
    return pose


def circle(frames):
    turn = np.linspace(0, 2 * np.pi, frames)
    return np.column_stack([0.45 + 0.15 * np.cos(turn), 0.55 + 0.12 * np.sin(turn), 0.2 * np.sin(2 * turn)])


@every_method
@pytest.mark.parametrize(("bones", "degrees"), [(3, 150), (12, 90), (30, 10)])
def test_free_chains_reach_every_target_and_add_no_twist(method, bones, degrees):
    targets = points(swung(bones, degrees))[:, -1]
    solved, outcome = solve(method, bones, targets)
    assert missed(solved, targets).max() < 1.1e-5
    assert outcome.summary() == "reached"
    assert np.abs(swing_and_twist(solved)[1]).max() < 1e-6


@every_method
def test_each_method_reaches_by_itself(method):
    solved, _ = solve(method, 6, circle(20), finish=False, iterations=300)
    assert missed(solved, circle(20)).max() < 1e-4


def test_one_iteration_of_fabrik_is_the_published_one():
    pose, target = swung(5, 40, 1), np.array([0.4, 0.3, 0.2])
    line = list(points(pose)[0])
    for end in (target, np.zeros(3)):
        line.reverse()
        line[0] = end
        for index in range(5):
            line[index + 1] = line[index] + 0.2 * (line[index + 1] - line[index]) / distance(
                line[index + 1], line[index]
            )
    assert np.allclose(points(solve(Fabrik, pose, [target], iterations=1, finish=False)[0])[0], line)


def test_the_jacobian_matches_finite_differences():
    pose = swung(4, 120, 5)
    problem = Chain(pose, range(4), points(pose)[:, -1]).problem(np.zeros((5, 3)), 0.0)
    values = np.random.default_rng(0).normal(size=(3, 4, 5))
    posed = problem.pose(values)
    axes = coordinates.axes(values, posed.before, posed.after)
    for axis, joint in np.ndindex(3, 4):
        nudged = values.copy()
        nudged[axis, joint] += 1e-7
        expected = np.cross(axes[:, axis, joint].T, (posed.tip - posed.points[:, joint]).T)
        assert np.allclose((problem.pose(nudged).tip - posed.tip).T / 1e-7, expected, atol=1e-5)


@every_method
def test_limited_chains_reach_and_never_pass_a_limit(method):
    targets = points(swung(6, 45))[:, -1]
    solved, _ = solve(method, 6, targets, cones(6, 45))
    x, twist, z = swing_and_twist(solved)
    assert missed(solved, targets).max() < 1.1e-5
    assert np.hypot(x, z).max() < 45 + 1e-6
    assert np.abs(twist).max() < 1e-6


@every_method
def test_an_arm_of_hinges_reaches_and_stays_on_its_axes(method):
    random, posed = np.random.default_rng(2), straight(7, 100)
    for bone, (axis, most) in enumerate(ARM):
        posed.rotation[:, bone] = q.about(np.eye(3)["xyz".index(axis)], np.radians(random.uniform(-most, most, 100)))
    solved, _ = solve(method, 7, points(posed)[:, -1], arm())
    assert missed(solved, points(posed)[:, -1]).max() < 1.1e-5
    allowed = np.array([[most * (name == axis) for axis, most in ARM] for name in "xyz"])
    assert (np.abs(swing_and_twist(solved)).max(1) < allowed + 1e-6).all()


@main_methods
def test_ranges_bound_an_ellipse_and_need_not_hold_zero(method):
    joints = [
        Joint("Bone1", np.radians([-60, 30]), (0, 0), np.radians([-15, 15])),
        Joint("Bone2", (0.3, 0.9), kind="hinge"),
    ]
    solved, outcome = solve(method, 2, np.random.default_rng(0).normal(size=(200, 3)) * 0.4, joints)
    x, twist, z = swing_and_twist(solved)
    assert np.hypot(x[:, 0] / np.where(x[:, 0] < 0, 60, 30), z[:, 0] / 15).max() == pytest.approx(1.0)
    assert np.radians([x[:, 1].min(), x[:, 1].max()]) == pytest.approx([0.3, 0.9])
    assert max(np.abs(twist).max(), np.abs(z[:, 1]).max()) < 1e-6
    assert Reason.JOINT_LIMIT in outcome.reasons


def test_a_hinge_may_be_oblique():
    axis = np.array([1.0, 0.3, 1.0]) / distance([1.0, 0.3, 1.0])
    target = turn_matrices(axis, 0.8) @ [0, 1, 0]
    solved, _ = solve(Ccd, 1, [target], [Joint("Bone1", kind="hinge", axis=tuple(axis))])
    assert np.allclose(world(solved)["Bone1"][0, :3, :3], turn_matrices(axis, 0.8), atol=1e-4)


@every_method
@pytest.mark.parametrize("along", [100.0, 10.0, 0.0, -50.0, -110.0])
def test_a_target_on_the_straight_chains_own_line_is_reached(method, along):
    solved, _ = solve(method, Pose.at_rest(Skeleton.straight([40] * 3)), [[0, along, 0]])
    assert missed(solved, [0, along, 0]) < 0.002


@every_method
def test_out_of_reach_gives_the_nearest_point_and_says_so(method):
    targets = np.array([[2.0, 1.0, 0.0], [0.0, -3.0, 0.0], [0.0, 5.0, 0.0], [0.3, -0.2, 1.0]])
    solved, outcome = solve(method, 12, targets)
    assert np.allclose(points(solved)[:, -1], targets / distance(targets)[:, None], atol=1e-6)
    assert np.allclose(outcome.missed, distance(targets) - 1)
    assert (outcome.reasons == Reason.OUT_OF_REACH).all()


def test_a_miss_says_whether_limits_or_iterations_were_the_cause():
    assert solve(Ccd, 3, [[0.5, -0.2, 0]], cones(3, 10))[1].reasons == Reason.JOINT_LIMIT
    assert solve(Ccd, 3, [[0.5, -0.2, 0]], iterations=1, finish=False)[1].reasons == Reason.OUT_OF_ITERATIONS


@every_method
@pytest.mark.parametrize(("bones", "joints"), [(6, ()), (12, cones(12, 45)), (7, arm())], ids=["free", "cones", "arm"])
def test_a_smooth_target_causes_no_pop(method, bones, joints):
    def largest_step(frames):
        rotation = solve(method, bones, circle(frames), joints)[0].rotation
        return np.arccos(np.minimum(np.abs((rotation[1:] * rotation[:-1]).sum(-1)), 1)).max()

    assert largest_step(100) / largest_step(200) == pytest.approx(2, abs=0.25)


@main_methods
def test_a_frame_depends_on_no_other(method):
    targets = np.random.default_rng(3).normal(size=(60, 3)) * 0.4
    whole, picked = (solve(method, 6, each, cones(6, 45))[0] for each in (targets, targets[[49, 0, 49]]))
    assert np.allclose(points(picked), points(whole)[[49, 0, 49]], atol=1e-7)


def test_a_warm_start_stays_on_its_side_where_a_cold_one_flips():
    targets = np.column_stack([np.linspace(0.3, -0.3, 40), np.full(40, 0.6), np.zeros(40)])
    cold, warm = (points(solve(Jacobian, 6, targets, warm_start=each)[0]) for each in (False, True))
    assert distance(np.diff(warm, axis=0)).max() < 0.03 < distance(np.diff(cold, axis=0)).max()
    assert distance(warm[:, -1], targets).max() < 1e-4


def test_ccd_does_not_curl_the_tip():
    x, _, z = swing_and_twist(solve(Ccd, 12, circle(30))[0])
    bends = np.hypot(x, z)
    assert bends.max() < 35
    assert (bends[:, -1] < 0.8 * bends.max(1)).all()


@main_methods
def test_no_twist_appears_on_bones_with_mixed_rolls(method):
    pose, random = straight(20, 30), np.random.default_rng(0)
    rolls = [placing((0, 1, 0), degrees) for degrees in random.uniform(-180, 180, 20)]
    bones = tuple(replace(bone, rest=bone.rest @ roll) for bone, roll in zip(pose.skeleton.bones, rolls, strict=True))
    solved, _ = solve(method, replace(pose, skeleton=Skeleton("Rig", bones)), circle(30))
    assert np.abs(swing_and_twist(solved)[1]).max() < 1e-6
    assert np.allclose(points(solved), points(solve(method, pose, circle(30))[0]), atol=1e-4)


@main_methods
def test_by_default_the_chain_stays_near_its_animation_and_otherwise_bends_least(method):
    pose = swung(8, 70, 10)
    targets = points(pose)[:, -1] + 0.01
    near, least = (solve(method, pose, targets, prefer=each)[0] for each in ("animated", "rest"))
    assert distance(points(near), points(pose)).max() < 0.05
    bends = [(swing_and_twist(each) ** 2).sum((0, 2)) for each in (least, solve(method, 8, targets)[0], near)]
    assert (bends[0] < np.minimum(*bends[1:]) * 1.001).all()
    assert missed(least, targets).max() < 1.1e-5


@main_methods
def test_stiff_joints_turn_less_and_locked_ones_not_at_all(method):
    joints = [Joint("Bone2", stiffness=(0.9,) * 3), Joint("Bone4", kind="locked")]
    pose, target = swung(6, 20, 1), [[0.5, 0.5, 0.1]]
    plain, stiff = (solve(method, pose, target, each)[0] for each in ((), joints))
    changes = [distance(each.rotation, pose.rotation)[0] for each in (plain, stiff)]
    assert changes[1][1] < 0.6 * changes[0][1]
    assert changes[1][3] == 0
    assert missed(stiff, target) < 1.1e-5


@every_method
def test_no_joint_turns_further_than_the_largest_step(method):
    pose = swung(5, 30, 1)
    solved, _ = solve(method, pose, [[0.6, 0.1, 0]], iterations=2, max_step=0.05, finish=False)
    assert 0.05 < 2 * np.arccos(np.minimum((solved.rotation * pose.rotation).sum(-1), 1)).max() < 0.105


@main_methods
@pytest.mark.parametrize("joints", [(), cones(6, 60)], ids=["free", "limited"])
def test_the_middle_points_at_the_pole(method, joints):
    poles = np.array([[1.0, 0.4, 0.0], [0.0, 0.4, 1.0], [-1.0, 0.0, -1.0]])
    solved, _ = solve(method, 6, [[0.0, 0.85, 0.0]] * 3, joints, pole=poles)
    assert angle(points(solved)[:, 3] * [1, 0, 1], poles * [1, 0, 1]).max() < 0.5
    assert missed(solved, [0, 0.85, 0]).max() < 1.1e-5


@main_methods
def test_a_pole_chooses_only_among_poses_that_the_limits_allow(method):
    joints = [Joint(f"Bone{n}", (-0.2, 1.0), (0, 0), (-0.3, 0.3)) for n in range(2, 5)] + cones(1, 60)
    solved, _ = solve(method, 4, [[0.0, 0.8, 0.0]], joints, pole=np.array([0.1, 0.4, 1.0]))
    x, _, z = np.radians(swing_and_twist(solved))[..., 1:]
    assert np.hypot(x / np.where(x < 0, 0.2, 1.0), z / 0.3).max() < 1 + 1e-9
    assert missed(solved, [0, 0.8, 0]) < 1.1e-5


def test_a_magnet_draws_the_middle_nearer():
    pole = np.array([0.5, 0.0, 0.0])
    solved, _ = solve(Fabrik, 12, [[0.0, 0.6, 0.0]] * 3, pole=pole, magnet=Keys((0, 2), (0, 1)))
    assert (np.diff(distance(points(solved)[:, 6], pole)) < -0.01).all()


@main_methods
@pytest.mark.parametrize("end", [None, np.array([0.25, 0.35, 0.5])], ids=["sphere", "capsule"])
def test_the_chain_keeps_out_of_an_obstacle(method, end):
    centre = np.array([0.15, 0.4, 0.0])
    axis = np.linspace(centre, centre if end is None else end, 60)
    targets = circle(40)[distance(circle(40)[:, None], axis).min(1) > 0.15]

    def clearance(pose):
        line = np.linspace(points(pose)[:, :-1], points(pose)[:, 1:], 12)
        return distance(line[..., None, :], axis).min()

    solved, _ = solve(method, 10, targets, obstacles=(Capsule(centre, 0.1, end),), thickness=0.02)
    assert clearance(solve(method, 10, targets)[0]) < 0.08
    assert clearance(solved) > 0.12
    assert missed(solved, targets).max() < 1.1e-5


def test_a_target_inside_an_obstacle_is_approached_and_explained():
    solved, outcome = solve(Ccd, 8, [[0.35, 0.5, 0]], obstacles=(Capsule(np.array([0.4, 0.5, 0]), 0.15),))
    assert missed(solved, [0.35, 0.5, 0]) == pytest.approx(0.1, abs=0.003)
    assert outcome.reasons == Reason.OBSTACLE


@main_methods
@pytest.mark.parametrize("scale", [(1.5, 1.5, 1.5), (1.0, 1.2, 0.9), (-1.0, 1.0, 1.0)])
def test_scaled_bones_on_a_mirrored_rig_reach(method, scale):
    pose, space = straight(5, 10), placing((1, 2, 3), 70, 0.01) @ np.diag([-1, 2, 1, 1])
    pose.scale[:, 1], pose.to_world[:] = scale, space
    solved, outcome = solve(method, pose, moved(space, circle(10)))
    assert missed(solved, moved(space, circle(10))).max() < 1e-6
    assert outcome.summary() == "reached"


@every_method
@pytest.mark.parametrize("lengths", [(0, 1, 0, 1), (0, 0), (1,), (3, 0.5, 0.5)])
def test_degenerate_chains_give_the_nearest_point(method, lengths):
    targets = np.array([[0.0, 0.0, 0.0], [0.5, 0.5, 0.0], [0.0, -9.0, 0.0]])
    solved, _ = solve(method, Pose.at_rest(Skeleton.straight(lengths), 3), targets)
    nearest = np.clip(distance(targets), 2 * max(lengths) - sum(lengths), sum(lengths))
    assert missed(solved, targets) == pytest.approx(np.abs(nearest - distance(targets)), abs=2e-3)


def test_with_the_head_as_effector_the_tip_bone_rides_along():
    solved, _ = solve(Ccd, 5, [[0.3, 0.4, 0]], effector="head")
    assert distance(points(solved)[0, -2], [0.3, 0.4, 0]) < 1e-5
    assert (solved.rotation[0, -1] == [1, 0, 0, 0]).all()
    with pytest.raises(IKError, match="cannot move its own head"):
        solve(Ccd, 1, [[0, 0, 0]], effector="head")
