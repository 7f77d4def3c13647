"""The vertices that a skeleton deforms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Skin:
    """Vertices at rest in the rig's space, and one row of (vertex, bone, weight) for each influence.

    The weights of a vertex add up to one.
    """

    positions: Floats  # (vertices, 3)
    vertices: Ints  # (influences,)
    bones: Ints  # (influences,)
    weights: Floats  # (influences,)
    props: Bools | None = None  # (vertices,): of things that a bone carries and does not deform, such as a sword
    triangles: Ints | None = None  # (triangles, 3); without them the surface is known at the vertices alone
    # (influences,): the joint of the body that each counts for, where `bones` are helpers that only shape the skin
    joints: Ints | None = None

    @property
    def owners(self) -> Ints:
        return self.bones if self.joints is None else self.joints

    @cached_property
    def heaviest(self) -> Ints:
        """For each vertex, the bone that has most of it."""
        most, weights = np.zeros(len(self.positions)), self.weights
        if self.joints is not None:
            _, pairs = np.unique(self.joints * len(most) + self.vertices, return_inverse=True)
            weights = np.bincount(pairs, weights)[pairs].astype(float)
        np.maximum.at(most, self.vertices, weights)
        bones, has_most = np.zeros(len(self.positions), int), weights == most[self.vertices]
        bones[self.vertices[has_most]] = self.owners[has_most]
        return bones

    def share(self, bones: list[int]) -> Floats:
        """Per vertex, how much of it follows `bones`."""
        chosen = np.isin(self.owners, bones)
        return np.bincount(self.vertices[chosen], self.weights[chosen], len(self.positions)).astype(float)

    def table(self, vertices: Ints) -> tuple[list[int], Floats]:
        """The bones that move the sorted `vertices`, and their weights as `(vertices, bones)`."""
        rows = np.full(len(self.positions), -1)
        rows[vertices] = np.arange(len(vertices))
        chosen = np.flatnonzero(rows[self.vertices] >= 0)
        bones, columns = np.unique(self.bones[chosen], return_inverse=True)
        cells = rows[self.vertices[chosen]] * len(bones) + columns
        weights = np.bincount(cells, self.weights[chosen], len(vertices) * len(bones))
        return bones.tolist(), weights.reshape(len(vertices), -1).astype(float)

    def joined(self, other: "Skin") -> "Skin":
        props = [np.zeros(len(each.positions), bool) if each.props is None else each.props for each in (self, other)]
        return Skin(
            np.concatenate([self.positions, other.positions]),
            np.concatenate([self.vertices, other.vertices + len(self.positions)]),
            np.concatenate([self.bones, other.bones]),
            np.concatenate([self.weights, other.weights]),
            np.concatenate(props),
            joints=None if self.joints is None else np.concatenate([self.joints, other.owners]),
        )
