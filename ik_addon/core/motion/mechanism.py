"""The joints that a solve turns, and how points on the body move with each of its unknowns.

A correction turns each joint about its head as the guide pose has it, in the world's axes. The first joint also moves.
Bones in between ride along, so no bone changes its length.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import kinematics, quaternions
from ..arrays import Floats, Ints, applied, cross, dot, norm
from ..pose import Pose

T = TypeVar("T")
SHIFT, TURN = slice(0, 3), slice(3, 6)  # the first node's unknowns
NEARLY_STRAIGHT = 0.08  # radians of bend
ROWS = np.float32  # Jacobians only steer a step, so single precision does


@dataclass(frozen=True, eq=False)
class Node:
    bone: int
    parent: int  # among the nodes; -1 for the first
    axes: Floats  # (frames, unknowns, 3), in the world
    bounds: tuple[Floats, Floats] | None = None  # of a hinge's correction, on each frame
    bend: Floats | None = None  # that a knee or an elbow has in the guide


@dataclass(frozen=True, eq=False)
class State:
    """A correction, worked out on some frames. Neighbours among those are `spacing` frames apart."""

    mechanism: "Mechanism"
    frames: Ints
    spacing: int
    values: Floats  # (frames, unknowns)
    motions: Floats  # (frames, nodes + 1, 4, 4); the last is for what no node moves
    turns: Floats  # (frames, nodes, 4): each node's own, without those above it
    origins: Floats  # (frames, 1, 3): the first node's head, about which `twists` keep their precision far from zero
    twists: Floats  # (frames, 6, unknowns): the spin of each unknown, and the velocity that it gives the origin
    _shared: dict[object, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def seconds(self) -> float:
        """From one of its frames to the next."""
        return self.spacing * self.mechanism.step

    def on(self, values: NDArray[Any]) -> NDArray[Any]:
        """An array over all frames, on these."""
        return values if len(self.frames) == len(values) else values.take(self.frames, 0)

    def over_steps(self, values: NDArray[Any]) -> NDArray[Any]:
        """`(frames - 1, spacing, ...)`: an array over all frames, from each of these up to the next."""
        return values.take(self.frames[:-1, None] + np.arange(self.spacing), 0)

    def shared(self, work: Callable[["State"], T]) -> T:
        """What several terms need is worked out once."""
        if work not in self._shared:
            self._shared[work] = work(self)
        found: T = self._shared[work]
        return found

    def rows(self, points: Floats, directions: Floats, shares: Floats, frames: slice = slice(None)) -> Floats:
        """`(frames, count, unknowns)`: how fast `points` `(frames, count, 3)` go along `directions` with each unknown.

        `shares` say how much of each point an unknown moves. A point between two bones is taken to be where both
        have it, which is near enough for a step.
        """
        wrenches = np.empty((*points.shape[:2], 6), ROWS)
        wrenches[..., :3], wrenches[..., 3:] = cross(points - self.origins[frames], directions), directions
        found = wrenches @ self.twists[frames]
        found *= shares
        return found

    @cached_property
    def whole_turns(self) -> Floats:
        """`(frames, nodes, 4)`: each node's turn from the guide, with those above it."""
        turns, parents = self.turns.copy("F"), np.array([node.parent for node in self.mechanism.nodes])
        for nodes in self.mechanism.levels:
            turns[:, nodes] = quaternions.multiply(turns[:, parents[nodes]], turns[:, nodes])
        return turns


class Mechanism:
    def __init__(self, guide: Pose, world: Floats, nodes: Sequence[Node], carriers: Sequence[int], step: float) -> None:
        """`world` are the guide's matrices, `step` seconds apart. All `carriers` go with the first node."""
        self.guide, self.world, self.nodes, self.carriers, self.step = guide, world, nodes, carriers, step
        counts = [node.axes.shape[1] for node in nodes]
        self.columns = [slice(stop - count, stop) for count, stop in zip(counts, 3 + np.cumsum(counts), strict=True)]
        self.owners = np.repeat(np.arange(len(counts)), [counts[0] + 3, *counts[1:]])
        self.node_of = np.full(len(guide.skeleton), len(nodes))
        own = dict.fromkeys(carriers, 0) | {node.bone: number for number, node in enumerate(nodes)}
        for index, bone in enumerate(guide.skeleton.bones):
            self.node_of[index] = own.get(index, self.node_of[bone.parent] if bone.parent >= 0 else len(nodes))
        self.moved_by = np.zeros((len(nodes) + 1, len(self.owners)), ROWS)  # which unknowns move each node
        for number, node in enumerate(nodes):
            self.moved_by[number] = self.moved_by[node.parent] + (self.owners == number)
        depths = np.array([len(set(self.owners[row > 0])) for row in self.moved_by[:-1]])
        self.levels = [np.flatnonzero(depths == depth) for depth in range(2, depths.max() + 1)]  # below the first node
        self.heads = np.ascontiguousarray(world[..., :3, 3][:, [node.bone for node in nodes]])
        self.axes = np.ascontiguousarray(np.concatenate([node.axes for node in nodes], axis=1))
        self._sum = (self.owners[3:] == np.arange(len(nodes))[:, None]).astype(float)
        self.lower, self.upper = np.full((2, len(guide), len(self.owners)), [[[-np.inf]], [[np.inf]]])
        for node, columns in zip(nodes, self.columns, strict=True):
            if node.bounds:
                self.lower[:, columns.start], self.upper[:, columns.start] = node.bounds

    def __len__(self) -> int:
        return len(self.heads)

    def state(self, values: Floats, frames: Ints | None = None, spacing: int = 1) -> State:
        """`values` are those of the `frames`, or of all."""
        frames = np.arange(len(self)) if frames is None else frames
        axes, heads, nodes = self.axes.take(frames, 0), self.heads.take(frames, 0), self.owners[3:]
        vectors = np.asfortranarray(self._sum @ (axes * values[:, 3:, None]))
        own = quaternions.from_vector(vectors)
        motions, rotations = np.zeros((len(values), len(self.nodes) + 1, 4, 4)), quaternions.to_matrix(own)
        motions[:, :-1, :3, :3], motions[:, :, 3, 3], motions[:, -1] = rotations, 1.0, np.eye(4)
        motions[:, :-1, :3, 3] = heads - applied(rotations, np.asfortranarray(heads))
        motions[:, 0, :3, 3] += values[:, SHIFT]
        for number, node in enumerate(self.nodes[1:], 1):
            motions[:, number] = motions[:, node.parent] @ motions[:, number]

        # A rotation vector's change turns by its left Jacobian.
        angles = np.maximum(norm(vectors), 1e-4)
        first, second = (((1 - np.cos(angles)) / angles**2), ((angles - np.sin(angles)) / angles**3))
        axes, vectors = np.asfortranarray(axes), np.asfortranarray(vectors[:, nodes])
        once = cross(vectors, axes)
        spins = axes + first[:, nodes, None] * once + second[:, nodes, None] * cross(vectors, once)
        above = np.asfortranarray(motions[:, :, :3, :3])[:, [self.nodes[node].parent for node in nodes]]
        spins, pivots = applied(above, spins), moved(motions[:, :-1], heads)
        twists = np.zeros((len(values), 6, len(self.owners)), ROWS)
        twists[:, 3:, SHIFT] = np.eye(3)
        twists[:, :3, 3:] = np.swapaxes(spins, 1, 2)
        twists[:, 3:, 3:] = np.swapaxes(cross((pivots - pivots[:, :1])[:, nodes], spins), 1, 2)
        return State(self, frames, spacing, values, motions, own, pivots[:, :1], twists)

    def advanced(self, values: Floats, step: Floats, frames: Ints) -> Floats:
        """`values` after a step that keeps hinges in their ranges.

        A nearly straight limb shortens by the square of its bend, so a linear step bends it too far. What a hinge does
        not take of its step, the joints at both ends of the limb leave out too, and the limb's end stays in place.
        """
        stepped, axes = values + step, self.axes.take(frames, 0)
        for number, node in enumerate(self.nodes):
            if node.bend is None:
                continue
            at = self.columns[number].start
            bend, more = np.maximum(node.bend[frames] + values[:, at], NEARLY_STRAIGHT), np.maximum(step[:, at], 0.0)
            wanted = stepped[:, at] - more + np.sqrt(bend**2 + 2 * bend * more) - bend
            left = stepped[:, at] - np.clip(wanted, self.lower[frames, at], self.upper[frames, at])
            stepped[:, at] -= left
            for other, (end, columns) in enumerate(zip(self.nodes, self.columns, strict=True)):
                if other and end.bend is None and (other == node.parent or end.parent == number):
                    along = dot(axes[:, columns.start - 3 : columns.stop - 3], axes[:, at - 3, None])
                    stepped[:, columns] += along * left[:, None] / 2
        return stepped

    def posed(self, values: Floats) -> Pose:
        pose, skeleton, state = self.guide.copy(), self.guide.skeleton, self.state(values)
        for number, node in enumerate(self.nodes[1:], 1):
            pose.rotation[:, node.bone] = self.rotation(number, state.turns[:, number], state.frames)
        for carrier in self.carriers:
            pose.carry(carrier, state.motions[:, 0])
        for bone in np.flatnonzero(self.node_of < len(self.nodes)).tolist():
            if not skeleton.bones[bone].inherits_rotation:
                turn = quaternions.seen_from(state.whole_turns[:, self.node_of[bone]], pose.to_world[:, :3, :3])
                pose.orient(
                    bone, quaternions.multiply(turn, quaternions.from_matrix(self.guide.matrices([bone])[:, 0]))
                )
        return pose

    def rotation(self, node: int, turn: Floats, frames: Ints) -> Floats:
        """The rotation channel of a node's bone, after its own `turn` in the world."""
        bone, skeleton = self.nodes[node].bone, self.guide.skeleton
        space = kinematics.spaces(skeleton, bone, self.world[frames, skeleton.bones[bone].parent, :3, :3])[0]
        return quaternions.normalized(
            quaternions.multiply(quaternions.seen_from(turn, space), self.guide.rotation[frames, bone])
        )


def moved(matrices: Floats, points: Floats) -> Floats:
    """`arrays.transform`, for matrices that lie whole in memory."""
    return np.asarray((matrices[..., :3, :3] @ points[..., None])[..., 0] + matrices[..., :3, 3])
