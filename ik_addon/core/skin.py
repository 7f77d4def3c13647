"""The vertices that a skeleton deforms."""

from dataclasses import dataclass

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

    def share(self, bones: list[int]) -> Floats:
        """Per vertex, how much of it follows `bones`."""
        chosen = np.isin(self.bones, bones)
        return np.bincount(self.vertices[chosen], self.weights[chosen], len(self.positions)).astype(float)

    def table(self, vertices: Ints) -> tuple[list[int], Floats]:
        """The bones that move the sorted `vertices`, and their weights as `(vertices, bones)`."""
        chosen = np.isin(self.vertices, vertices)
        bones, columns = np.unique(self.bones[chosen], return_inverse=True)
        weights = np.zeros((len(vertices), len(bones)))
        np.add.at(weights, (np.searchsorted(vertices, self.vertices[chosen]), columns), self.weights[chosen])
        return bones.tolist(), weights
