"""How many targets each solver reaches from a straight rest pose, with default settings."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ik_addon.core import Ccd, Fabrik, Jacobian, Pose, Skeleton, Stack, TwoBone

from . import cases, peers
from .cases import Case
from .table import Table

METHODS: dict[str, Callable[..., Any]] = {
    "FABRIK": Fabrik,
    "CCD": Ccd,
    "damped": Jacobian,
    "pseudoinverse": partial(Jacobian, method="pseudoinverse"),
    "transpose": partial(Jacobian, method="transpose"),
}


def run(count: int, seed: int) -> Iterator[Table]:
    table = Table(f"Reached, of {count:,} targets", ["chain", *METHODS, "Blender's IK", "ikpy", "ours past a limit"])
    for case in cases.standard(count, seed):
        ours = [cases.turns_of(_solved(case, method)) for method in METHODS.values()]
        shares = [case.reached(turns) for turns in (*ours, peers.blender(case), peers.ikpy(case))]
        excess = max(map(case.excess, ours))
        wanted = max(*shares[-2:], 0.99 if np.isfinite(case.limits).any() else 1.0)
        met = min(shares[:-2]) >= wanted and excess < 1e-4
        table.add(case.name, *(f"{share:.1%}" for share in shares), f"{excess:.4f}°", met=met)
    yield table
    yield _two_bone(count, seed)
    yield _pops()


def _solved(case: Case, method: Callable[..., Any]) -> Pose:
    return Stack.of(method("Bone1", f"Bone{case.bones}", case.targets)).solve(case.rest())[0]


def _two_bone(count: int, seed: int) -> Table:
    case = cases.posed("two-bone", np.full((2, 3), np.inf), count, seed)
    solved, _ = Stack.of(TwoBone("Bone3", case.targets)).solve(Pose.at_rest(Skeleton.straight([0.5] * 3), count))
    worst = np.linalg.norm(cases.tips(cases.turns_of(solved)[:, :2]) - case.targets, axis=1).max()
    table = Table("Two-bone", ["chain", "largest miss, as a share of its length"])
    table.add(case.name, f"{worst:.0e}", met=worst < 1e-9)
    return table


def _pops() -> Table:
    """A pop stays as large when the time step is halved, and so gives a ratio of one."""

    def largest_step(case: Case, method: Callable[..., Any], frames: int) -> float:
        turn = np.linspace(0, 2 * np.pi, frames)
        path = np.column_stack([0.45 + 0.15 * np.cos(turn), 0.55 + 0.12 * np.sin(turn), 0.2 * np.sin(2 * turn)])
        turns = cases.turns_of(_solved(replace(case, targets=path), method))
        return float(np.linalg.norm(np.diff(turns, axis=0), axis=(2, 3)).max())

    table = Table("Largest joint step on a smooth path, over that with half the time step", ["chain", *METHODS])
    for case in cases.standard(1, 0)[:-1]:
        ratios = [largest_step(case, method, 201) / largest_step(case, method, 401) for method in METHODS.values()]
        table.add(case.name, *(f"{ratio:.2f}" for ratio in ratios), met=min(ratios) > 1.7)
    return table
