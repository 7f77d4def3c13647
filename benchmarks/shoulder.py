"""Fitting the closed-loop shoulder to real trials, beside the paper's QP method and IPOPT."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import casadi
import numpy as np
import pinocchio
import proxsuite

from ik_addon.core import Pose, Scene
from ik_addon.core.arrays import Floats
from ik_addon.examples import shoulder_model
from ik_addon.formats import markers

from .table import Table

TRIALS = Path(__file__).resolve().parents[2] / "shared" / "data" / "shoulder"
GAP = 1e-9  # metres, for every solver
STACK = shoulder_model.stack()
SKELETON = shoulder_model.skeleton().with_joints(STACK.joints)
BODY: Any = STACK.entries[0].constraint
POINTS = [(each.bone, each.offset) for each in BODY.markers]
POINTS += [(BODY.loops[0].bone, BODY.loops[0].offset), (BODY.loops[0].other, BODY.loops[0].other_offset)]
WEIGHTS = np.repeat([each.weight for each in BODY.markers], 3)
# The peers' order: a joint's slides come before its turns.
ORDER = [sorted(bone.joint.listed, key=lambda each: not each.slides) for bone in SKELETON.bones]
START = np.array([each.default for listed in ORDER for each in listed])


def run(count: int, seed: int) -> Iterator[Table]:
    columns = [
        "trial",
        "mean residual",
        "loop gap",
        "ours a frame",
        "QP over ours",
        "the same, pose in and out",
        "IPOPT over ours",
    ]
    table = Table("Shoulder", columns)
    if not TRIALS.exists():
        print(f"The shoulder needs its trials in {TRIALS}.")
        return
    quadratic, interior = _quadratic(), _interior()
    for name in ("ABD01", "FLX01", "SHRUG01"):
        capture = markers.load(TRIALS / f"{name}.trc", "z")
        pose = Pose.at_rest(SKELETON, len(capture.points))
        scene = Scene(
            np.arange(len(pose), dtype=float),
            100,
            markers=dict(zip(capture.labels, np.swapaxes(capture.points, 0, 1), strict=True)),
        )
        table.add(*_row(name, pose, scene, capture.points.reshape(len(pose), -1), quadratic, interior))
        table.missed += [name] * (float(table.rows[-1][4].rstrip("x")) < 3)
    yield table


def _row(name: str, pose: Pose, scene: Scene, goals: Floats, quadratic: Any, interior: Any) -> list[str]:
    tree, program, _ = BODY.prepared(pose, scene)
    works: list[Callable[[], Any]] = [
        lambda: BODY.coordinates(tree, program, scene, True),
        lambda: quadratic(goals),
        lambda: BODY.solve(pose, replace(scene)),
    ]
    ours, peer, whole = np.median([[_timed(work)[0] for work in works] for _ in range(9)], axis=0)
    slow, slow_cost = _timed(lambda: interior(goals))
    outcome = BODY.solve(pose, scene)[1]
    assert np.allclose([quadratic(goals), slow_cost], outcome.traces[-1].values.mean(), rtol=1e-4), "the costs differ"
    figures = [f"{1000 * outcome.figures['mean residual']:.4f} mm", f"{1000 * outcome.figures['loop gap']:.0e} mm"]
    return [
        name,
        *figures,
        f"{1e6 * ours / len(pose):.0f} µs",
        f"{peer / ours:.1f}x",
        f"{peer / whole:.1f}x",
        f"{slow / ours:.0f}x",
    ]


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def _quadratic() -> Callable[[Floats], float]:
    """Pinocchio and ProxQP, each frame started from the one before, with up to 10 QPs."""
    model, last, shifts = pinocchio.Model(), {-1: 0}, {-1: np.eye(4)}
    for index, (bone, listed) in enumerate(zip(SKELETON.bones, ORDER, strict=True)):
        joint, place, shifts[index] = last[bone.parent], shifts[bone.parent] @ SKELETON.offsets[index], np.eye(4)
        if bone.joint.kind == "ellipsoid":
            # Pinocchio's glides by turns about X, Y and Z, so its frame is a quarter turn from ours.
            quarter, (a, b, c) = np.eye(4), bone.joint.radii
            quarter[:3, :3], quarter[2, 3] = [[0, -1, 0], [1, 0, 0], [0, 0, 1]], -c
            joint = model.addJoint(
                joint, pinocchio.JointModelEllipsoid(b, a, c), pinocchio.SE3(place @ quarter), bone.name
            )
            quarter[2, 3] = 0
            place, listed = quarter.T, listed[3:]
        for each in listed:
            kind = pinocchio.JointModelPrismaticUnaligned if each.slides else pinocchio.JointModelRevoluteUnaligned
            axis = np.array(each.axis) / np.linalg.norm(each.axis)
            joint, place = model.addJoint(joint, kind(axis), pinocchio.SE3(place), each.label), np.eye(4)
        last[index] = joint
    frames = [
        model.addFrame(
            pinocchio.Frame(
                f"point {number}",
                last[SKELETON.index(bone)],
                pinocchio.SE3(np.eye(3), np.array(offset)),
                pinocchio.OP_FRAME,
            )
        )
        for number, (bone, offset) in enumerate(POINTS)
    ]
    state, aligned = model.createData(), pinocchio.LOCAL_WORLD_ALIGNED

    def solve(goals: Floats) -> float:
        program = proxsuite.proxqp.dense.QP(model.nv, 3, 0)
        program.settings.eps_abs = GAP / 10
        program.settings.initial_guess = proxsuite.proxqp.InitialGuess.EQUALITY_CONSTRAINED_INITIAL_GUESS
        values, total, put = START.copy(), 0.0, program.init
        for goal in goals:
            for iteration in range(11):
                pinocchio.computeJointJacobians(model, state, values)
                pinocchio.updateFramePlacements(model, state)
                points = np.concatenate([state.oMf[frame].translation for frame in frames])
                errors, gap = points[:-6] - goal, points[-6:-3] - points[-3:]
                if iteration == 10 or (iteration and gap @ gap < GAP**2):
                    break
                jacobian = np.concatenate(
                    [pinocchio.getFrameJacobian(model, state, frame, aligned)[:3] for frame in frames]
                )
                weighted = jacobian[:-6].T * WEIGHTS
                put(H=weighted @ jacobian[:-6], g=weighted @ errors, A=jacobian[-6:-3] - jacobian[-3:], b=-gap)
                program.solve()
                values, put = values + program.results.x, program.update
            total += WEIGHTS @ errors**2 / 2
        return total / len(goals)

    return solve


def _interior() -> Callable[[Floats], float]:
    """CasADi and IPOPT with exact derivatives, each frame started from the one before."""
    values, goal = casadi.SX.sym("q", len(START)), casadi.SX.sym("goal", len(WEIGHTS))
    each_value, placed = iter(casadi.vertsplit(values)), {-1: (casadi.SX.eye(3), casadi.SX.zeros(3))}
    for index, (bone, listed) in enumerate(zip(SKELETON.bones, ORDER, strict=True)):
        above, start = placed[bone.parent]
        zero, place, turn = (
            above @ SKELETON.offsets[index, :3, :3],
            start + above @ SKELETON.offsets[index, :3, 3],
            casadi.SX.eye(3),
        )
        for number, each in enumerate(listed):
            value, axis = next(each_value), np.array(each.axis) / np.linalg.norm(each.axis)
            cross = casadi.DM(np.cross(np.eye(3), axis))
            if each.slides:
                place = place + zero @ axis * value
            else:
                turn = turn @ (casadi.SX.eye(3) + casadi.sin(value) * cross + (1 - casadi.cos(value)) * cross @ cross)
            if bone.joint.kind == "ellipsoid" and number == 1:
                place = place + zero @ (casadi.DM(bone.joint.radii) * (turn[:, 2] - casadi.DM([0, 0, 1])))
        placed[index] = zero @ turn, place
    points = [
        placed[SKELETON.index(bone)][1] + placed[SKELETON.index(bone)][0] @ casadi.DM(offset) for bone, offset in POINTS
    ]
    cost = casadi.dot(casadi.DM(WEIGHTS), (casadi.vertcat(*points[:-2]) - goal) ** 2) / 2
    options = {"print_time": False, "ipopt": {"print_level": 0, "sb": "yes", "constr_viol_tol": GAP}}
    solver = casadi.nlpsol("fit", "ipopt", {"x": values, "p": goal, "f": cost, "g": points[-2] - points[-1]}, options)

    def solve(goals: Floats) -> float:
        found, total = {"x": START}, 0.0
        for each in goals:
            found = solver(x0=found["x"], p=each, lbg=0, ubg=0)
            total += float(found["f"])
        return total / len(goals)

    return solve
