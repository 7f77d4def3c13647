"""After a few keys are edited, a draft solves the frames around them, and is near to a full solve."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from support import feet
from support.kinematics import distance, heads, joints

from ik_addon.core import FootPlant, GroundChoice, HeightField, Keys, Scene, Stack, quaternions
from ik_addon.examples import walker

POSE = walker.walk(12.5, speed=1.15)
MIDDLE, HILLS = len(POSE) // 2, HeightField(feet.hills)


@dataclass(frozen=True)
class Job:
    pose: object = POSE
    ground: object = HILLS
    planting: object = FootPlant()

    def solved(self, earlier=None):
        frames, grounds = np.arange(float(len(self.pose))), {GroundChoice(): self.ground}
        scene = Scene(frames, 30, grounds=grounds, skin=feet.skin(POSE.skeleton), earlier=earlier)
        pose, (report,) = Stack.of(self.planting).solve(self.pose, scene)
        return pose, report


def with_key(angle, at=MIDDLE, bone="Thigh.L"):
    pose, bone = POSE.copy(), POSE.skeleton.index(bone)
    turn = quaternions.about(np.eye(3)[0], angle * np.maximum(1 - np.abs(np.arange(len(pose)) - at) / 4, 0))
    pose.rotation[:, bone] = quaternions.multiply(pose.rotation[:, bone], turn)
    return Job(pose)


@pytest.fixture(scope="module")
def first():
    earlier = {}
    return Job().solved(earlier)[0], earlier


@pytest.mark.parametrize(
    "job", [with_key(0.04, 5), with_key(0.02, 172), with_key(0.1, 190), with_key(0.05, bone="Hips")]
)
def test_an_edit_is_solved_where_it_is(first, job):
    (draft, report), (whole, true) = job.solved(dict(first[1])), job.solved()
    assert report.outcome.is_draft
    assert 0 < (distance(joints(draft), joints(first[0])).max(0) > 0).mean() < 0.2
    feet.assert_planted(feet.soles(draft), feet.hills)
    for side, sole in feet.soles(draft).items():
        stands = feet.standing(side, len(sole))
        assert distance(sole, feet.soles(whole)[side]).min(1)[stands].max() < 0.003
    assert distance(*(heads(each, "Hips", "Head") for each in (draft, whole))).max() < 0.03
    assert report.after == pytest.approx(true.after, abs=0.002)
    assert report.before == pytest.approx(true.before, abs=0.002)


def test_nothing_is_solved_twice(first):
    assert distance(joints(Job().solved(dict(first[1]))[0]), joints(first[0])).max() < 1e-9


@pytest.mark.parametrize(
    "job",
    [
        Job(POSE[:200]),
        Job(planting=FootPlant(sliding=Keys((50, 51, 60, 61), (0, 1, 1, 0)))),
        Job(ground=HeightField(feet.slope)),
        Job(replace(POSE, to_world=POSE.to_world + np.eye(4, k=3))),
    ],
)
def test_any_other_change_is_solved_in_full(first, job):
    pose, report = job.solved(dict(first[1]))
    assert not report.outcome.is_draft
    assert distance(joints(pose), joints(job.solved()[0])).max() < 1e-9


@pytest.mark.parametrize(("at", "is_draft"), [(MIDDLE, True), (5, False)])
def test_a_loop_has_drafts_away_from_its_seam(at, is_draft):
    loop, earlier = Job(ground=HeightField(lambda x, y: 0 * x), planting=FootPlant(ends="loop")), {}
    loop.solved(earlier)
    pose, report = replace(loop, pose=with_key(0.05, at).pose).solved(earlier)
    assert report.outcome.is_draft == is_draft
    assert min(sole[..., 2].min() for sole in feet.soles(pose).values()) > -0.003


@pytest.mark.parametrize("at", [171, 174, 177])
def test_a_planted_foot_does_not_twist_to_give_way_to_a_stray_key(at):
    pose, thigh = POSE.copy(), POSE.skeleton.index("Thigh.L")
    pose.rotation[at, thigh] = quaternions.multiply(
        pose.rotation[at, thigh], quaternions.from_vector(np.array([0.04, 0, 0]))
    )
    sole = feet.soles(Job(pose, HeightField(feet.slope)).solved()[0])["L"][at - 1 : at + 2]
    assert np.ptp(sole[..., 0], axis=0).max() < 0.001
