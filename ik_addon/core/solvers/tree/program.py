"""The quadratic program of one step: tasks are its cost, closures its equalities, and limits its inequalities."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ...arrays import Floats, Ints
from ..chain import lanes
from ..linkage import Kinematics, Link, place, some

HELD = 1e10  # the stiffness that stands for an active limit
GIVE = 1e-4  # a closure gives this much for its gap, so that one which cannot close still has a solution


class State(NamedTuple):
    values: Floats
    placed: Kinematics
    points: Floats  # (3, points, frames)
    errors: Floats  # (3, rows, frames): the tasks, then the closures

    def only(self, frames: Ints) -> "State":
        values, points, errors, *placed = (
            each.take(frames, axis=-1) for each in (self.values, self.points, self.errors, *self.placed)
        )
        return State(values, Kinematics(*placed), points, errors)


@dataclass(frozen=True, eq=False)
class Program:
    """Each row is a mix of points that should equal a goal. Lengths are near one, and weights at most one."""

    links: list[Link]
    moves: Floats  # (points, coordinates): one where a coordinate moves a point
    owners: Ints  # (points,): their links
    offsets: Floats  # (3, points, frames)
    mixes: Floats  # (rows, points)
    goals: Floats  # (3, rows, frames)
    weights: Floats  # (3 | 1, tasks, frames)
    low: Floats  # (coordinates, frames)
    high: Floats
    start: Floats
    inertia: Floats  # (coordinates, 1): how unwilling each is to move

    def only(self, frames: Ints) -> Self:
        offsets, goals, weights, low, high, start = (
            some(each, frames) for each in (self.offsets, self.goals, self.weights, self.low, self.high, self.start)
        )
        links = [link.only(frames) for link in self.links]
        return replace(
            self, links=links, offsets=offsets, goals=goals, weights=weights, low=low, high=high, start=start
        )

    @property
    def tasks(self) -> int:
        return self.weights.shape[1]

    def state(self, values: Floats) -> State:
        placed = place(self.links, values)
        points = placed.positions[:, self.owners] + lanes.apply(placed.rotations[:, :, self.owners], self.offsets)
        return State(values, placed, points, self.mixes @ points - self.goals)

    def gap(self, state: State) -> Floats:
        return lanes.norm(state.errors[:, self.tasks :]).max(0, initial=0.0)

    def miss(self, state: State) -> Floats:
        """The largest error of a task, in which lighter ones count less."""
        return lanes.norm(state.errors[:, : self.tasks] * np.sqrt(self.weights)).max(0, initial=0.0)

    def jacobian(self, state: State) -> Floats:
        """`(3, rows, coordinates, frames)`."""
        reach = self.mixes[:, None] * self.moves.T
        levers = (reach.reshape(-1, len(self.owners)) @ state.points).reshape(3, *reach.shape[:2], -1)
        return state.placed.drifts[:, None] * reach.sum(-1)[..., None] + lanes.cross(
            state.placed.spins[:, None], levers
        )

    def gradient(self, state: State, multipliers: Floats) -> Floats:
        """Of the Lagrangian, from the forces on the points, which is far cheaper than through the Jacobian."""
        pulls = np.concatenate([state.errors[:, : self.tasks] * self.weights, multipliers], axis=1)
        forces = self.mixes.T @ pulls
        torques = self.moves.T @ lanes.cross(state.points, forces)
        return lanes.dot(state.placed.spins, torques) + lanes.dot(state.placed.drifts, self.moves.T @ forces)

    def system(self, state: State, damping: Floats) -> Floats:
        """The KKT matrices `(frames, size, size)`."""
        jacobian, count = self.jacobian(state), len(state.values)
        frames = jacobian.shape[-1]
        tasks = np.ascontiguousarray(
            (jacobian[:, : self.tasks] * np.sqrt(self.weights)[:, :, None]).reshape(-1, count, frames).T
        )
        closures = jacobian[:, self.tasks :].reshape(-1, count, frames).T
        size = count + closures.shape[-1]
        matrices = np.zeros((frames, size, size))
        matrices[:, :count, :count] = tasks @ np.ascontiguousarray(np.swapaxes(tasks, 1, 2))
        matrices[:, :count, count:], matrices[:, count:, :count] = closures, np.swapaxes(closures, 1, 2)
        diagonal = np.einsum("fii->fi", matrices)
        diagonal[:, :count] += (damping * self.inertia).T
        diagonal[:, count:] = -(GIVE * self.gap(state) + 1e-11)[:, None]
        return matrices

    def clamp(self, values: Floats) -> Floats:
        values = np.minimum(np.maximum(values, self.low), self.high)
        for link in self.links:
            if link.cone is not None and link.ball is not None:
                values[link.ball : link.ball + 3] = link.cone.clamp(values[link.ball : link.ball + 3])
        return values

    def step(self, state: State, multipliers: Floats, damping: Floats, pull: float) -> tuple[Floats, Floats]:
        """The change of the coordinates, and the closures' multipliers. `pull` draws toward `start`."""
        values, count = state.values, len(state.values)
        matrices = self.system(state, damping + pull)
        drawn = pull * self.inertia * (values - self.start)
        right = -np.concatenate(
            [self.gradient(state, 0 * multipliers) + drawn, state.errors[:, self.tasks :].reshape(-1, values.shape[1])]
        ).T
        change = -(self.gradient(state, multipliers) + drawn)
        # Start with the limits that the descent presses on, and add those that the step would pass.
        held = (self.low == self.high) | ((values <= self.low) & (change < 0)) | ((values >= self.high) & (change > 0))
        wanted, solution = np.zeros_like(values), np.zeros_like(right)
        walls = [
            (link.ball, link.cone.walls(values[link.ball : link.ball + 3])[1])
            for link in self.links
            if link.cone and link.ball is not None
        ]
        rubbing = np.array(
            [lanes.dot(normal, change[at : at + 3]) > 0 for at, normal in walls if normal is not None]
        ).reshape(-1, len(right))
        frames = np.arange(len(right))
        for _ in range(6):
            stiff, load = matrices[frames], right[frames]
            np.einsum("fii->fi", stiff)[:, :count] += HELD * held.T[frames]
            load[:, :count] += HELD * (held * wanted).T[frames]
            for (at, normal), is_on in zip(walls, rubbing, strict=True):
                across = (lanes.unit(normal) * is_on).T[frames]  # type: ignore[arg-type]
                stiff[:, at : at + 3, at : at + 3] += HELD * 1e-4 * across[:, :, None] * across[:, None]
            solution[frames] = np.linalg.solve(stiff, load[..., None])[..., 0]
            change = solution[:, :count].T
            passing = ~held & ((values + change < self.low) | (values + change > self.high))
            pressing = np.array(
                [lanes.dot(normal, change[at : at + 3]) > 0 for at, normal in walls if normal is not None], bool
            ).reshape(rubbing.shape)
            frames = np.flatnonzero(passing.any(0) | (pressing > rubbing).any(0))
            if not len(frames):
                break
            wanted = np.where(passing, np.clip(values + change, self.low, self.high) - values, wanted)
            held, rubbing = held | passing, np.logical_or(rubbing, pressing)
        return change, solution[:, count:].T.reshape(multipliers.shape)
