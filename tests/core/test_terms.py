"""Each term's gradient against finite differences of its cost, and the solver against a dense one."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from support import bodies
from support.kinematics import distance, heads

from ik_addon.core import HeightField, Joint, Pose, quaternions
from ik_addon.core.body.anatomy import anatomy_of
from ik_addon.core.contacts import rigging
from ik_addon.core.contacts.flat_soles import FlatSoles
from ik_addon.core.contacts.probing import Probe
from ik_addon.core.contacts.soles import body_of
from ik_addon.core.contacts.terrain import Terrain
from ik_addon.core.motion import posture, touch
from ik_addon.core.motion.residuals import FrameRows, NormalEquations, PathRows, StepRows, Tie
from ik_addon.core.motion.solve import solve
from ik_addon.core.solvers import blocks
from ik_addon.examples import faller, walker

FRAMES, NUDGE = 4, 1e-6
FALL = faller.fall()
FALL = replace(FALL, skeleton=FALL.skeleton.with_joints([Joint("Thigh.L", x=(-0.1, 0.1), z=(-0.05, 0.05))]))
SKIN = bodies.skin(FALL.skeleton)
BODY = body_of(FALL, anatomy_of(FALL, SKIN), SKIN, "", 1 / 30)
MECHANISM = rigging.mechanism_of(FALL[68 : 68 + FRAMES], BODY, FALL, 1 / 30)
MARKERS, UNKNOWNS = rigging.markers(MECHANISM, BODY).markers, len(MECHANISM.owners)


def terms():
    random, each, marked = np.random.default_rng(1), np.ones((FRAMES, len(BODY.patches))), MARKERS.places.shape
    terrain = Terrain(HeightField(lambda x, y: 0.1 * x + 0.05 * y + 0.25), np.arange(FRAMES), BODY.size)
    probe = Probe(terrain, BODY, 0 * each - 9, each < 0, 0 * each)
    skin = touch.Patches.of(MECHANISM, np.array(BODY.bones), BODY.table, terrain.solid(1.0, 9.0), probe.locate)
    sigmas, leans, noise = 0.01 * each[0], each[0] > 0, random.normal(0, 0.02, marked)
    turns, feet = quaternions.from_vector(random.normal(0, 0.3, (FRAMES, 2, 3))), np.full((FRAMES, 2), 0.7)
    thigh = int(MECHANISM.node_of[FALL.skeleton.index("Thigh.L")])
    return [
        posture.NearInput(np.full((FRAMES, UNKNOWNS), 0.3), np.full(UNKNOWNS, 0.02)),
        posture.KeepShape(MARKERS, noise, np.full(marked[:2], 30.0)),
        posture.Goal(MARKERS, noise, np.full(marked, 30.0)),
        posture.SmoothPaths(MARKERS, np.ones(marked[1]), noise, np.ones(marked[:2]), noise / 2, 0.06, 0.05, 0.08),
        posture.LowerBound(2, np.full(FRAMES, 0.2), 0.01),
        posture.JointRange(thigh, 0.02),
        FlatSoles.of(MECHANISM, BODY.soles, turns, feet, feet / 9, np.full(FRAMES, 0.05)),
        touch.NoPenetration(skin, 0 * each, sigmas, leans, 1.0),
        touch.Touch(skin, each, 0.01 * each, each > 0, each > 0, sigmas, 5.0, leans, 9.0),
        touch.NoSlip(skin, each, noise[:, 0], sigmas, 5 * each[0], sigmas, [], 0.1),
    ]


@pytest.mark.parametrize("term", terms(), ids=lambda term: type(term).__name__)
def test_the_gradient_is_that_of_the_cost(term):
    values = np.random.default_rng(2).normal(0, 0.1, (FRAMES, UNKNOWNS))

    def cost(at):
        return sum(each.costs(FRAMES).sum() for each in term.linearize(MECHANISM.state(at)))

    equations = NormalEquations(FRAMES, UNKNOWNS, term.linearize(MECHANISM.state(values)))
    nudges = np.eye(UNKNOWNS)[:, None] * NUDGE * (np.arange(FRAMES) == 1)[:, None]
    expected = np.array([cost(values + each) - cost(values - each) for each in nudges]) / (4 * NUDGE)
    assert np.abs(expected).max() > 0.1
    # A sole has points between the foot and the toes, whose rows are near enough.
    within = 0.03 if isinstance(term, touch.NoPenetration | touch.Touch | touch.NoSlip) else 1e-4
    assert np.abs(equations.gradient[1] - expected).max() < within * np.abs(expected).max()


@pytest.mark.parametrize(("frames", "size"), [(1, 3), (2, 3), (3, 40), (8, 17), (151, 5)])
def test_blocks_are_solved_as_a_dense_matrix_is(frames, size):
    random = np.random.default_rng(frames)
    rows = random.normal(size=(frames * size,) * 2) * np.kron(
        np.eye(frames) + np.eye(frames, k=1), np.ones((size, size))
    )
    dense = rows.T @ rows + np.eye(frames * size)
    at, tiles, loads = (
        np.arange(frames),
        dense.reshape(frames, size, frames, size),
        random.normal(size=(frames, size, 2)),
    )
    found = blocks.Factors(tiles[at, :, at], tiles[at[1:], :, at[:-1]]).solve(loads)
    assert found.reshape(-1, 2) == pytest.approx(np.linalg.solve(dense, loads.reshape(-1, 2)), abs=1e-9)


def test_a_step_is_the_least_squares_one():
    random, frames, size = np.random.default_rng(0), 12, 3
    unknowns = np.eye(frames * size).reshape(frames, size, -1)
    own, path, before, after = random.normal(size=(4, frames, 2, size)).astype(np.float32)
    errors, places, slips = random.normal(size=(3, frames, 2))
    values, tension = random.normal(size=(frames, size)), random.uniform(1, 2, (frames - 1, 2))
    linearized = [
        FrameRows(errors, own),
        StepRows(slips[1:], before[1:], after[1:], np.abs(slips[1:])),
        PathRows(places, path, tension=tension, offsets=0.3),
        PathRows(values, None, weights=4.0),
        Tie(2, 9, values[0], np.array([0.1, np.inf, 0.5])),
    ]
    equations = NormalEquations(frames, size, linearized)
    dense = [
        (errors, own @ unknowns),
        (slips[1:], before[1:] @ unknowns[:-1] + after[1:] @ unknowns[1:]),
        ((np.diff(places, axis=0) + 0.3) * tension**0.5, np.diff(path @ unknowns, axis=0) * tension[..., None] ** 0.5),
        (2 * values, 2 * unknowns),
        (values[0] * [10, 0, 2], (unknowns[2] - unknowns[9]) * [[10], [0], [2]]),
    ]
    free = np.arange(frames) % 5 != 1
    rows = np.concatenate([each.reshape(-1, frames * size) for _, each in dense]) * np.repeat(free, size)
    expected = np.linalg.lstsq(rows, -np.concatenate([each.ravel() for each, _ in dense]), rcond=None)[0]
    assert equations.step(free, np.zeros(values.shape)).ravel() == pytest.approx(expected, abs=1e-4)


def test_a_step_with_bending_comes_near_the_least_squares_one():
    values = np.cumsum(np.random.default_rng(0).normal(size=(90, 1)), axis=0)
    equations = NormalEquations(*values.shape, [PathRows(values, None, weights=0.02, tension=1.0, bending=1.44)])
    step = equations.step(np.ones(len(values), bool), 0 * values)
    assert np.linalg.norm(values + step) < 0.25 * np.linalg.norm(values)


@dataclass(frozen=True)
class Ceiling:
    """Σ (max(z - height, 0) / σ)² for some markers: a term that the engine has never heard of."""

    markers: posture.Markers
    height: float

    def linearize(self, state):
        found = state.shared(self.markers.displaced)
        over = np.maximum(found.places[..., 2] - self.height, 0.0) / 0.001
        return [FrameRows(over, found.rows[:, :, 2] * (over[..., None] > 0) / np.float32(0.001))]


def test_a_new_term_needs_nothing_of_the_engine():
    pose = walker.walk(1.0)
    skin = bodies.skin(pose.skeleton)
    mechanism = rigging.mechanism_of(pose, body_of(pose, anatomy_of(pose, skin), skin, "", 1 / 30), pose, 1 / 30)
    head, start = pose.skeleton.index("Head"), np.zeros((len(pose), len(mechanism.owners)))
    markers = posture.Markers(pose.heads([head]), mechanism.node_of[[head]])
    near = posture.NearInput(start + 0.1, start[0] + 0.02)
    values, costs, converged = solve(mechanism, [near, Ceiling(markers, 1.4)], start, 1e-4)
    assert converged
    assert set(costs) == {"NearInput", "Ceiling"}
    assert heads(pose, "Head")[:, 2].min() > 1.45
    assert heads(mechanism.posed(values), "Head")[:, 2] == pytest.approx(1.4, abs=0.002)


@dataclass(frozen=True)
class Misleading:
    """Its rows point the wrong way, so every step raises its cost."""

    def linearize(self, state):
        rows = np.zeros((len(state), 1, UNKNOWNS), np.float32)
        rows[..., 0] = -100
        return [FrameRows(100 * (state.values[:, :1] - 0.1), rows), PathRows(state.values, None, weights=1.0)]


def test_a_step_that_raises_the_cost_is_refused():
    values = solve(MECHANISM, [Misleading()], np.zeros((FRAMES, UNKNOWNS)), 1e-3).values
    assert distance(values).max() < 1e-9


@dataclass(frozen=True)
class Cliff:
    """All frames are to turn by 0.1, and the cost of the first jumps as soon as it does."""

    def linearize(self, state):
        is_over = (state.frames == 0)[:, None] & (state.values[:, 3:4] > 0.0005)
        wanted = 0.1 * (np.arange(state.values.shape[1]) == 3)
        rows = np.zeros((len(state), 1, len(wanted)), np.float32)
        return [FrameRows(1e3 * is_over, rows), PathRows(state.values - wanted, None, weights=400.0)]


def test_a_jump_in_the_cost_of_one_frame_does_not_stop_the_others():
    mechanism = rigging.mechanism_of(FALL[:40], BODY, FALL, 1 / 30)
    values = solve(mechanism, [Cliff()], np.zeros((40, UNKNOWNS)), 3e-3).values
    assert values[0, 3] <= 0.0005
    assert values[20:, 3] == pytest.approx(0.1, abs=0.01)


def test_in_one_step_the_other_joints_make_up_for_a_knee_that_is_straight_already():
    pose = Pose.at_rest(walker.skeleton(), FRAMES)
    mechanism = rigging.mechanism_of(pose, BODY, pose, 1 / 30)
    start, ankles = np.zeros((FRAMES, UNKNOWNS)), [pose.skeleton.index(f"Foot.{side}") for side in "LR"]
    markers = posture.Markers(pose.heads(ankles), mechanism.node_of[ankles])
    wanted = np.tile([0.0, 0.0, -0.01], (FRAMES, 2, 1))
    near = posture.NearInput(start + np.where(np.arange(UNKNOWNS) < 6, 0.0005, 0.3), start[0] + 0.02)
    terms = [near, posture.Goal(markers, wanted, 0 * wanted + 2e4)]
    solved = mechanism.posed(solve(mechanism, terms, start, tolerance=9.0).values)
    assert distance(heads(solved, "Foot.L") - heads(pose, "Foot.L"), wanted[:, 0]).max() < 0.002
