from dataclasses import replace

import numpy as np
import pytest
from support import feet
from support.kinematics import angle, bend, distance, heads, moved, placing, world

from ik_addon.core import (
    FootPlant,
    GroundChoice,
    HeightField,
    IKError,
    Keys,
    Leg,
    Pose,
    Reason,
    Scene,
    Skeleton,
    Skin,
    Stack,
    quaternions,
)
from ik_addon.examples import walker


def plant(pose, height=feet.flat, fps=30, skin=None, **settings):
    grounds = {GroundChoice(settings.get("ground", "")): HeightField(height)} if height else {}
    scene = Scene(np.arange(float(len(pose))), fps, grounds=grounds, skin=skin or feet.skin(pose.skeleton))
    solved, (report,) = Stack.of(FootPlant(**settings)).solve(pose, scene)
    return solved, report


def raised(pose, rise):
    to_world = pose.to_world.copy()
    to_world[:, 2, 3] += rise
    return replace(pose, to_world=to_world)


def toes_up(sole):
    """The pitch of the sole, in degrees."""
    along = sole[:, 2] - sole[:, 0]
    return np.degrees(np.arcsin(along[:, 2] / distance(along)))


@pytest.mark.parametrize("speed", [0.85, 1.15])
@pytest.mark.parametrize("height", [feet.flat, feet.slope, feet.hills, feet.stairs])
def test_sliding_feet_end_up_still_on_the_ground(height, speed):
    pose = walker.walk(4.0, speed=speed)
    assert feet.slide(feet.soles(pose)) > 0.04
    solved, report = plant(pose, height)
    feet.assert_planted(feet.soles(solved), height)
    assert report.before["slide"] > 0.04 > 0.005 > max(report.after[name] for name in ("slide", "float", "penetration"))
    assert not report.outcome.faults

    for side in "LR":
        names = [f"{name}.{side}" for name in ("Thigh", "Shin", "Foot")]
        hip, knee, ankle = heads(solved, *names)
        assert np.allclose(
            distance(np.diff([hip, knee, ankle], axis=0)), distance(np.diff(heads(pose, *names), axis=0))
        )
        assert angle(np.cross(knee - hip, ankle - knee), [1.0, 0.0, 0.0]).max() < 15  # the knee never flips
        sharpest, own = (np.abs(np.diff(bend(each, *names), 2)).max() for each in (solved, pose))
        assert sharpest < 2 * own  # or snaps


@pytest.mark.parametrize("fps", [24, 120])
def test_any_frame_rate_will_do(fps):
    solved, _ = plant(walker.walk(3.0, fps, 1.15), feet.hills, fps)
    feet.assert_planted(feet.soles(solved), feet.hills, fps)


def test_a_clean_clip_on_flat_ground_hardly_changes():
    pose = walker.walk(3.0)
    solved, _ = plant(pose)
    moved_by = dict(
        zip(
            pose.skeleton.names,
            distance(heads(solved, *pose.skeleton.names), heads(pose, *pose.skeleton.names)),
            strict=True,
        )
    )
    assert moved_by["Hips"].max() < 0.005
    assert all(moved_by[f"Foot.{side}"][feet.standing(side, 91)].max() < 0.0005 for side in "LR")
    assert max(each.max() for each in moved_by.values()) < 0.025  # the walk's knees snap straight, which is eased


def test_the_roll_from_heel_to_toe_survives():
    pose = walker.walk(3.0, speed=1.15)
    before, after = (
        toes_up(feet.soles(each)["L"])[feet.standing("L", 91, early=0, late=0.6)] for each in (pose, plant(pose)[0])
    )
    assert np.ptp(before) > 40
    assert np.abs(after - before).mean() < 4


def test_the_same_input_gives_the_same_result():
    first, second = (plant(walker.walk(2.0, speed=1.1), feet.stairs)[0] for _ in range(2))
    assert (first.rotation == second.rotation).all()
    assert (first.translation == second.translation).all()


def test_on_stairs_a_foot_rests_level():
    solved, _ = plant(walker.walk(5.0), feet.stairs)
    for side, sole in feet.soles(solved).items():
        assert np.abs(toes_up(sole)[feet.standing(side, len(sole), early=0.13, late=0.17)]).max() < 4


@pytest.mark.parametrize(
    ("settings", "degrees"), [({}, 14.0), ({"align": 0.5}, 7.0), ({"align": 0.0}, 0.0), ({"slope_limit": 0.1}, 5.7)]
)
def test_feet_tilt_with_a_slope_as_far_as_the_settings_say(settings, degrees):
    solved, _ = plant(walker.walk(3.0), feet.slope, heel_lift=0.0, **settings)
    flat = feet.standing("L", len(solved), early=0.15, late=0.3)
    assert toes_up(feet.soles(solved)["L"])[flat] == pytest.approx(degrees, abs=0.8)


def test_a_rig_that_the_user_already_lifted_is_not_lifted_twice():
    pose = walker.walk(4.0)
    lifted = raised(pose, feet.slope(0, pose.to_world[:, 1, 3]))
    assert distance(*(heads(plant(each, feet.slope)[0], "Hips") for each in (pose, lifted))).max() < 0.015


def test_a_heel_that_may_lift_spares_the_pelvis_some_of_its_drop():
    pose = Pose.at_rest(walker.skeleton(), 30)
    lifted, flat = (plant(pose, lambda x, y: -0.06 * (x > 0), heel_lift=most)[0] for most in (0.6, 0.0))
    assert heads(lifted, "Hips")[15, 2] > heads(flat, "Hips")[15, 2] + 0.01
    sole = feet.soles(lifted)["L"][15]
    assert sole[0, 2] > -0.045  # the heel is up
    assert sole[[8, 10], 2] == pytest.approx(-0.06, abs=0.003)  # and the toes lie flat


def test_the_drop_can_be_capped_and_the_miss_is_reported():
    pose = Pose.at_rest(walker.skeleton(), 30)
    (free, _), (capped, report) = (
        plant(pose, lambda x, y: -0.3 * (x > 0), max_drop=cap, guard=False) for cap in (0.0, 0.01)
    )
    assert feet.soles(free)["L"][..., 2].min(1) == pytest.approx(-0.3, abs=0.005)
    # The body follows the mean of its supports, and drops from there.
    assert heads(capped, "Hips")[:, 2].min() > 0.96 - 0.15 - 0.015 > heads(free, "Hips")[:, 2].max() + 0.03
    assert Reason.OUT_OF_REACH in report.outcome.reasons


def blocks(seed, width, height):
    tops = np.random.default_rng(seed).uniform(0, height, (40, 40))
    return lambda x, y: tops[(x // width).astype(int) % 40, (y // width).astype(int) % 40]


def swivelling(angle):
    pose = walker.walk(4.0, speed=1.1)
    swivel = quaternions.about(np.eye(3)[2], angle * np.sin(np.arange(len(pose)) / 4))
    for side in "LR":
        pose.turn(pose.skeleton.index(f"Foot.{side}"), swivel)
    return pose


@pytest.mark.parametrize("seed", [0, 12, 14])
def test_a_foot_that_swivels_beside_a_block_does_not_jump_onto_it(seed):
    solved, report = plant(swivelling(0.3), blocks(seed, 0.2, 0.14))
    assert (
        max(np.abs(np.diff(heads(solved, step.foot)[step.frames, 2])).max(initial=0) for step in report.outcome.steps)
        < 0.03
    )


@pytest.mark.parametrize("seed", [3, 6])
def test_a_foot_that_swivels_on_rubble_pivots_about_what_it_stands_on(seed):
    pose, rubble = swivelling(0.25), blocks(seed, 0.17, 0.07)
    u, v = np.mgrid[0:1:30j, 0:1:60j].reshape(2, -1, 1)
    slides = []
    for side, corners in feet.soles(plant(pose, rubble)[0]).items():
        firsts = [[corners[:, None, at + step] for step in (0, 4, 2)] for at in (0, 8)]
        sole = np.concatenate([a + u * (b - a) + v * (c - a) for a, b, c in firsts], axis=1)
        gaps = sole[..., 2] - rubble(sole[..., 0], sole[..., 1])
        touching = gaps < gaps.min(1, keepdims=True) + 0.005
        steps = np.where(touching[1:] | touching[:-1], distance(np.diff(sole[..., :2], axis=0)), np.inf).min(1)
        slides += [steps[run[:-1]].sum() for run in feet.stances(feet.standing(side, len(pose)))]
    assert max(slides) < 0.004


def test_toes_that_curl_under_stay_out_of_the_ground():
    pose, claw = Pose.at_rest(walker.skeleton(), 120), np.array([0.1, -0.165, 0.06])
    toe, boxes = pose.skeleton.index("Toe.L"), feet.skin(pose.skeleton)
    curl = quaternions.about(walker.PITCH, 1.55 * np.exp(-(((np.arange(len(pose)) - 60) / 12) ** 4)))
    for bone in (pose.skeleton.index("Foot.L"), toe):
        pose.turn(bone, curl)
    count = len(boxes.positions) + 1
    skin = Skin(np.vstack([boxes.positions, claw]), np.arange(count), np.append(boxes.bones, toe), np.ones(count))
    solved, _ = plant(pose, feet.slope, skin=skin)
    x, y, z = moved(world(solved)["Toe.L"] @ np.linalg.inv(pose.skeleton.rest[toe]), claw).T
    assert (z - feet.slope(x, y)).min() > -0.001


@pytest.mark.parametrize("pitch", [1.3, 1.57, 1.8])
def test_noise_does_not_flip_the_toes_of_a_foot_on_tiptoe(pitch):
    pose = Pose.at_rest(walker.skeleton(), 120)
    for side in "LR":
        pose.turn(pose.skeleton.index(f"Foot.{side}"), quaternions.about(walker.PITCH, np.full(120, pitch)))
    solved, _ = plant(raised(pose, np.random.default_rng(0).normal(0, 0.001, 120)))
    assert np.abs(np.diff(world(solved)["Toe.L"][:, :3, :3], axis=0)).max() < 0.02


def steep(x, y):
    return -0.4 * y


@pytest.mark.parametrize("seconds", [3.6, 3.8, 4.2])
def test_the_end_of_a_keyed_climb_is_not_taken_for_a_jump(seconds):
    pose = walker.walk(seconds, speed=1.1)
    solved, _ = plant(raised(pose, steep(0, pose.to_world[:, 1, 3])), steep)
    feet.assert_planted(feet.soles(solved), steep)


def test_feet_stay_above_ground_that_climbs_on_after_the_last_stance():
    legs = tuple(Leg(f"Foot.{side}", contact=Keys((0, 5, 6), (1, 1, 0))) for side in "LR")
    solved, _ = plant(walker.walk(4.0), steep, legs=legs)
    assert min(gap.min() for gap in feet.gaps(feet.soles(solved), steep).values()) > -0.004


def test_the_height_of_a_level_floor_makes_no_difference():
    pose = walker.walk(4.0, speed=1.15)
    near, far = (plant(pose, lambda x, y, z=z: np.full_like(x, z))[0].heads() - [0, 0, z] for z in (0.0, -3.0))
    assert distance(near, far).max() < 1e-6


def test_a_jump_keeps_its_flight():
    time = np.arange(75) / 30
    flight = np.maximum(0.4 - 4.9 * (time - 1.2) ** 2, 0.0)
    solved, _ = plant(raised(Pose.at_rest(walker.skeleton(), 75), flight), lambda x, y: 0.3 + 0 * x)
    assert feet.soles(solved)["L"][..., 2].min(1) - 0.3 == pytest.approx(flight, abs=0.02)


def test_an_in_place_walk_keeps_its_treadmill():
    solved, report = plant(walker.walk(4.0, speed=0.0), feet.flat)
    belt = np.arange(len(solved))[:, None, None] / 30 * [0.0, walker.STRIDE / walker.CYCLE, 0.0]
    assert np.ptp(heads(solved, "Hips")[:, 1]) < 0.03
    assert feet.slide({side: sole - belt for side, sole in feet.soles(solved).items()}) < 0.015
    assert "walks in place" in report.inspection.notes[0]


def test_an_in_place_walk_can_gain_root_motion():
    solved, _ = plant(walker.walk(4.0, speed=0.0), feet.hills, in_place="root_motion")
    assert np.diff(heads(solved, "Hips")[[0, -1], 1]) == pytest.approx(-4 * walker.STRIDE / walker.CYCLE, rel=0.03)
    feet.assert_planted(feet.soles(solved), feet.hills)


def test_a_loop_still_closes():
    solved, _ = plant(walker.walk(walker.CYCLE, speed=1.15), feet.slope)
    joints = np.array(heads(solved, *solved.skeleton.names))
    assert distance(*np.moveaxis(joints[:, [0, -1]] - joints[:1, [0, -1]], 1, 0)).max() < 1e-4
    feet.assert_planted(feet.soles(solved), feet.slope)


def test_a_reference_pose_on_the_first_frame_has_no_effect():
    pose = walker.walk(3.0, speed=1.15)
    longer = pose[np.array([0, *range(len(pose))])]
    longer.rotation[0], longer.to_world[0] = [1, 0, 0, 0], placing(shift=(2, 3, 0))
    assert (
        distance(heads(plant(longer, feet.hills)[0], "Toe.L")[1:], heads(plant(pose, feet.hills)[0], "Toe.L")).max()
        < 1e-3
    )


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_rig_in_centimetres_lying_on_its_back_gives_the_same_result(mirror):
    pose, space = walker.walk(3.0, speed=1.15), placing((1, 0, 0), 90, 0.01)
    back = np.linalg.inv(space)
    bones = []
    for bone in pose.skeleton.bones:
        rest = back @ bone.rest @ np.diag([0.01, 0.01, 0.01, 1])
        bones.append(replace(bone, rest=rest, length=100 * bone.length))
    flip = np.diag([mirror, 1, 1, 1])
    imported = Pose(
        Skeleton("Rig", tuple(bones)), 100 * pose.translation, pose.rotation, pose.scale, flip @ pose.to_world @ space
    )
    skin = feet.skin(pose.skeleton)
    solved, _ = plant(imported, feet.slope, skin=replace(skin, positions=moved(back, skin.positions)))
    expected, _ = plant(pose, feet.slope)
    assert (
        distance(heads(solved, "Toe.L", "Shin.R"), moved(flip, np.array(heads(expected, "Toe.L", "Shin.R")))).max()
        < 1e-3
    )


def test_keyed_contacts_replace_the_detected_ones():
    pose = walker.walk(2.0, speed=1.15)
    held = Keys((0.0, 24.0, 25.0), (1.0, 1.0, 0.85))
    solved, _ = plant(pose, legs=(Leg("Foot.L", contact=held), Leg("Foot.R")))
    soles = feet.soles(solved)["L"]
    assert feet.soles(pose)["L"][24, :, 2].min() > 0.01
    assert np.abs(soles[:25, :, 2].min(1)).max() < 0.003
    assert distance(np.diff(soles[35:48], axis=0)).min(1).sum() > 0.03  # the next stance is not keyed, so it slides


def test_with_no_ground_the_feet_stand_on_a_fitted_floor():
    solved, report = plant(raised(walker.walk(3.0, speed=1.15), 0.37), None)
    feet.assert_planted(feet.soles(solved), lambda x, y: 0.37 + 0 * x)
    assert "level floor" in report.outcome.notes[0]


def test_where_the_ground_ends_the_walk_goes_on_and_says_so():
    solved, report = plant(walker.walk(4.0), lambda x, y: np.where(y > -2, 0.2, np.nan))
    assert report.outcome.reasons[0] == Reason.REACHED
    assert report.outcome.reasons[-1] == Reason.NO_GROUND
    assert np.ptp(heads(solved, "Hips")[:, 2]) < 0.06


def test_a_chosen_ground_that_is_nowhere_under_the_path_is_refused():
    with pytest.raises(IKError, match='"Far" is nowhere under the feet'):
        plant(walker.walk(2.0), lambda x, y: np.where(x > 50, 0.0, np.nan), ground="Far")


@pytest.mark.parametrize("frames", [1, 2, 3, 5])
def test_a_few_frames_are_enough(frames):
    solved, _ = plant(walker.walk(1.0)[6 : 6 + frames], lambda x, y: 0.2 + 0 * x)
    assert feet.soles(world(solved))["L"][..., 2].min(1) == pytest.approx(0.2, abs=0.003)


def test_an_in_place_walk_is_lifted_onto_a_level_floor_above_its_own():
    solved, _ = plant(walker.walk(1.0, speed=0.0), lambda x, y: 0.2 + 0 * x)
    assert feet.soles(solved)["L"][5:15, :, 2].min(1) == pytest.approx(0.2, abs=0.003)


@pytest.mark.parametrize("height", [feet.flat, feet.slope])
def test_rounding_of_the_input_does_not_show(height):
    """The corners of a flat sole tie, so a solve that picked one of them would be steered by noise."""
    pose = walker.walk(2.5, speed=1.15)
    noisy = replace(pose, rotation=pose.rotation + np.random.default_rng(0).normal(0, 1e-7, pose.rotation.shape))
    one, other = (heads(plant(each, height)[0], *pose.skeleton.names) for each in (pose, noisy))
    assert distance(one, other).max() < 1e-4
