"""The joints that a solve turns, and how points on the body move with each of its unknowns.

A correction turns each joint about its head as the guide pose has it, in the world's axes. The first joint also moves.
Bones in between ride along, so no bone changes its length. The joints are links of `solvers.linkage`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import kinematics, quaternions
from ..arrays import (
    UP,
    Bools,
    Floats,
    Ints,
    composed,
    cross,
    dot,
    perpendicular,
    picked,
    stacked,
    transform,
)
from ..pose import Pose
from ..solvers import linkage
from ..solvers.chain import coordinates, lanes

T = TypeVar("T")
SHIFT, TURN = slice(0, 3), slice(3, 6)  # the first node's unknowns
UPRIGHT = np.array([[1.0, 0.0, 0.0], UP, [0.0, -1.0, 0.0]])  # its axes: it twists about the vertical
NEARLY_STRAIGHT = 0.08  # radians of bend
ROWS = np.float32  # Jacobians only steer a step, so single precision does


@dataclass(frozen=True, eq=False)
class Node:
    bone: int
    parent: int  # among the nodes; -1 for the first
    axes: Floats  # (frames, unknowns, 3), in the world and at right angles. With three it twists about the second
    bounds: tuple[Floats, Floats] | None = None  # of a hinge's correction, on each frame
    bend: Floats | None = None  # that a knee or an elbow has in the guide

    @classmethod
    def first(cls, bone: int, frames: int) -> "Node":
        return cls(bone, -1, np.broadcast_to(UPRIGHT, (frames, 3, 3)))


@dataclass(frozen=True, eq=False)
class State:
    """A correction, worked out on some frames. Neighbours among those are `spacing` frames apart."""

    mechanism: "Mechanism"
    frames: Ints
    spacing: int
    values: Floats  # (frames, unknowns)
    links: linkage.Kinematics  # about the `origins`
    _shared: dict[object, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def seconds(self) -> float:
        """From one of its frames to the next."""
        return self.spacing * self.mechanism.step

    def on(self, values: NDArray[Any]) -> NDArray[Any]:
        """An array over all frames, on these."""
        return (
            values
            if len(self.frames) == len(values)
            else (picked(values, self.frames) if values.flags.fnc else values[self.frames])
        )

    def over_steps(self, values: NDArray[Any]) -> NDArray[Any]:
        """`(frames - 1, spacing, ...)`: an array over all frames, from each of these up to the next."""
        return (
            self.on(values)[:-1, None]
            if self.spacing == 1
            else values[self.frames[:-1, None] + np.arange(self.spacing)]
        )

    def shared(self, work: Callable[["State"], T]) -> T:
        """What several terms need is worked out once."""
        if work not in self._shared:
            self._shared[work] = work(self)
        found: T = self._shared[work]
        return found

    @cached_property
    def origins(self) -> Floats:
        """`(frames, 1, 3)`: the first node's head in the guide, about which `twists` keep their precision."""
        return self.on(self.mechanism.heads)[:, :1]

    @cached_property
    def twists(self) -> Floats:
        """`(frames, 6, unknowns)`: the spin of each unknown, and the velocity that it gives the origin."""
        both = np.concatenate([self.links.spins, self.links.drifts], dtype=ROWS)
        return np.ascontiguousarray(both.transpose(2, 0, 1))

    @cached_property
    def motions(self) -> Floats:
        """`(frames, nodes + 1, 4, 4)`: from the guide. The last is for what no node moves."""
        found, bases = (
            np.zeros((len(self), len(self.mechanism.nodes) + 1, 4, 4), order="F"),
            self.on(self.mechanism.bases),
        )
        found[:, :, 3, 3], found[:, -1] = 1.0, np.eye(4)
        np.einsum("ijnf,jknf->kinf", self.links.rotations, bases.T, out=found.T[:3, :3, :-1])
        found[:, :-1, :3, 3] = (
            self.links.positions.T + self.origins - transform(found[:, :-1], self.on(self.mechanism.heads))
        )
        return found

    def motions_of(self, nodes: Ints | list[int]) -> Floats:
        return self.motions.T.take(nodes, 2).T

    @property
    def world(self) -> Floats:
        """The matrices of all bones."""
        return np.ascontiguousarray(composed(self.motions_of(self.mechanism.node_of), self.on(self.mechanism.world)))

    @cached_property
    def whole_turns(self) -> Floats:
        """`(frames, nodes, 4)`: each node's turn from the guide, with those above it, the short way round."""
        return self.turns_of(list(range(len(self.mechanism.nodes))))

    def turns_of(self, nodes: Ints | list[int]) -> Floats:
        found = quaternions.from_matrix(self.motions_of(nodes))
        return found * np.copysign(1.0, found[..., :1])

    def turn(self, node: int) -> Floats:
        """`(frames, 4)`: a node's own, without those above it."""
        above = self.whole_turns[:, self.mechanism.nodes[node].parent]
        return quaternions.multiply(quaternions.inverse(above), self.whole_turns[:, node])

    def rows(self, points: Floats, directions: Floats, shares: Floats, frames: Ints | None = None) -> Floats:
        """`(frames, count, unknowns)`: how fast `points` `(frames, count, 3)` go along `directions` with each unknown.

        `shares` say how much of each point an unknown moves. A point between two bones is taken to be where both
        have it, which is near enough for a step. The points may be on any of its `frames`.
        """
        origins, twists = (each if frames is None else each[frames] for each in (self.origins, self.twists))
        wrenches = np.empty((*directions.shape[:2], 6), ROWS)
        wrenches[..., :3], wrenches[..., 3:] = cross(points - origins, directions), directions
        found = wrenches @ twists
        found *= shares
        return found

    def furthest(self, change: Floats) -> Floats:
        """On each frame, how far a `change` of the values moves any node's head."""
        spins, drifts = (
            self.mechanism.moved_by[:-1].astype(float) @ (each * change.T.copy()) for each in self.links[2:]
        )
        return np.asarray(lanes.norm(drifts + lanes.cross(spins, self.links.positions)).max(0))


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
        self.heads = np.asfortranarray(world[..., :3, 3][:, [node.bone for node in nodes]])
        self.bases = stacked(
            [_basis(node.axes) for node in nodes]
        )  # (frames, nodes, 3, 3): the axes of each, as columns
        self.links = [self._link(number) for number in range(len(nodes))]
        self.moved_by = np.pad(linkage.moved_by(self.links, len(self.owners)), ((0, 1), (0, 0))).astype(ROWS)
        self.lower, self.upper = np.full((2, len(guide), len(self.owners)), [[[-np.inf]], [[np.inf]]])
        for node, columns in zip(nodes, self.columns, strict=True):
            if node.bounds:
                self.lower[:, columns.start], self.upper[:, columns.start] = node.bounds

    def __len__(self) -> int:
        return len(self.heads)

    def state(self, values: Floats, frames: Ints | None = None, spacing: int = 1) -> State:
        """`values` are those of the `frames`, or of all."""
        frames = np.arange(len(self)) if frames is None else frames
        links = self.links if len(frames) == len(self) else [link.only(frames) for link in self.links]
        return State(self, frames, spacing, values, linkage.place(links, values.T.copy()))

    def values_for(self, node: int, turns: Floats, frames: Ints | Bools | slice = slice(None)) -> Floats:
        """The three unknowns by which a node makes these `turns` of its own."""
        basis = self.bases[frames, node]
        own = composed(np.swapaxes(basis, 1, 2), composed(quaternions.to_matrix(turns), basis))
        return coordinates.of_rotation(np.moveaxis(own, 0, -1)).T

    def advanced(self, values: Floats, step: Floats, frames: Ints) -> Floats:
        """`values` after a step that keeps hinges in their ranges.

        A nearly straight limb shortens by the square of its bend, so a linear step bends it too far. What a hinge does
        not take of its step, the joints at both ends of the limb leave out too, and the limb's end stays in place.
        """
        stepped = values + step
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
                    stepped[:, columns] += dot(end.axes, node.axes)[frames] * left[:, None] / 2
        return stepped

    def posed(self, values: Floats) -> Pose:
        pose, skeleton, state = self.guide.copy(), self.guide.skeleton, self.state(values)
        for number, node in enumerate(self.nodes[1:], 1):
            pose.rotation[:, node.bone] = self.rotation(number, state.turn(number), state.frames)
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

    def _link(self, number: int) -> linkage.Link:
        node, columns, one = self.nodes[number], self.columns[number], np.ones(1)
        if not number:
            slides = list(enumerate(UPRIGHT.T))
            return linkage.Link(-1, UPRIGHT.T[..., None], np.zeros((3, 1)), one, slides, ball=columns.start)
        own, above = (np.swapaxes(self.bases[:, each].T, 0, 1) for each in (number, node.parent))
        place = (
            lanes.unapply(above[:, :, None], own),
            lanes.unapply(above, (self.heads[:, number] - self.heads[:, node.parent]).T),
        )
        if node.axes.shape[1] == 3:
            return linkage.Link(node.parent, *place, one, ball=columns.start)
        return linkage.Link(
            node.parent, *place, one, turns=list(enumerate(np.eye(3)[: node.axes.shape[1]], columns.start))
        )


def _basis(axes: Floats) -> Floats:
    x = np.asfortranarray(axes[:, 0])
    y = perpendicular(x, np.asfortranarray(axes[:, 1]) if axes.shape[1] > 1 else x[:, [1, 2, 0]] * [1.0, -1.0, 1.0])
    return stacked([x, y, cross(x, y)], 2)
