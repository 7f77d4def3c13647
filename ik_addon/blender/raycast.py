"""The core's `Ground` on triangles, with Blender's BVH trees."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from mathutils.bvhtree import BVHTree

from ..core import IKError
from ..core.arrays import UP, Bools, Floats, Ints, cross, norm, transform, unit
from ..core.ground import Hits

MAX_TRIANGLES = 10_000_000  # near the path; what lies further away costs nothing


class Piece(NamedTuple):
    vertices: Floats
    triangles: Ints
    matrix: Floats


class MeshGround:
    """Part 0 is everything that stands still. Each moving object is one more part."""

    def __init__(self, still: Sequence[Piece], moving: Sequence[tuple[Sequence[Piece], Floats]], path: Floats) -> None:
        self._still, self._motions = still, [None, *(matrices for _, matrices in moving)]
        self._moving = moving
        self._region = np.array([path[:, :2].min(0), path[:, :2].max(0)])
        self._tree: _Tree | None = None

    @cached_property
    def _movers(self) -> list[tuple["_Tree", Floats]]:
        return [(_Tree(pieces), np.linalg.pinv(matrices)) for pieces, matrices in self._moving]

    @property
    def moves(self) -> bool:
        return bool(self._moving)

    def arrays(self) -> list[Floats | Ints]:
        """All that it is made of, by which a cache knows that nothing changed."""
        pieces = [*self._still, *(piece for each, _ in self._moving for piece in each)]
        shared = {id(array): array for piece in pieces for array in piece}
        return [*shared.values(), *(matrices for _, matrices in self._moving)]

    def motion(self, part: int) -> Floats | None:
        return self._motions[part]

    def cast(self, origins: Floats, frames: Ints) -> Hits:
        heights, normals, parts = (
            np.full(len(origins), np.nan),
            np.tile(UP, (len(origins), 1)),
            np.zeros(len(origins), int),
        )
        if not len(origins):
            return Hits(heights, normals, parts)
        tree = self._tree_around(origins[:, :2])
        starts = np.column_stack([origins[:, :2], np.minimum(origins[:, 2], tree.sky)])
        rays, distances, found = tree.cast(starts, np.broadcast_to(-UP, starts.shape))
        heights[rays], normals[rays] = starts[rays, 2] - distances, found

        for part, (tree, inverses) in enumerate(self._movers, 1):
            to_world, to_own = np.asarray(self._motions[part])[frames], inverses[frames]
            middle = transform(to_world, tree.centre)
            radius = np.abs(to_world[:, :3, :3]) @ tree.extent * 1.01 + 1e-3 * norm(tree.extent)
            near = np.flatnonzero((np.abs(origins - middle) <= radius)[:, :2].all(1))
            starts = np.column_stack([origins[near, :2], np.minimum(origins[:, 2], (middle + radius)[:, 2])[near]])
            down = -to_own[near, :3, 2]
            rays, distances, found = tree.cast(transform(to_own[near], starts), unit(down))
            levels = starts[rays, 2] - distances / norm(down[rays])
            higher = ~(heights[near[rays]] > levels)
            chosen = near[rays[higher]]
            heights[chosen], parts[chosen] = levels[higher], part
            normals[chosen] = unit(np.einsum("rji,rj->ri", to_own[chosen, :3, :3], found[higher]))
        return Hits(heights, normals, parts)

    def _tree_around(self, spots: Floats) -> "_Tree":
        """The still triangles near the path. The region grows if a ray falls outside it."""
        low, high = np.minimum(spots.min(0), self._region[0]), np.maximum(spots.max(0), self._region[1])
        if self._tree is None or (np.array([low, high]) != self._region).any():
            margin = 0.4 * (high - low).max()
            self._region = np.array([low - margin, high + margin])
            self._tree = _Tree(self._still, self._region)
        return self._tree


class _Tree:
    """A BVH tree about its own centre, since it works in single precision."""

    def __init__(self, pieces: Sequence[Piece], region: Floats | None = None) -> None:
        corners = self._corners = _gather(pieces, region)
        low, high = (corners.min((0, 1)), corners.max((0, 1))) if len(corners) else np.zeros((2, 3))
        self.centre, self.extent = (low + high) / 2, (high - low) / 2
        self.sky = high[2] + 0.01 * norm(self.extent)
        with _without_collection():
            vertices, numbers = iter((corners - self.centre).ravel().tolist()), iter(range(3 * len(corners)))
            self._tree: Any = BVHTree.FromPolygons(
                list(zip(vertices, vertices, vertices, strict=True)),
                list(zip(numbers, numbers, numbers, strict=True)),
                all_triangles=True,
            )
        # Rays can slip between two faces, and do so most on the grid lines that tidy scenes are built on.
        self._nudge = np.array([0.7, 0.3, 0.0]) * 2e-6 * norm(self.extent)

    def cast(self, origins: Floats, directions: Floats) -> tuple[Ints, Floats, Floats]:
        """Which rays hit, after what distance, and the normals there."""
        starts = origins - self.centre + self._nudge
        with _without_collection():
            hits = list(map(self._tree.ray_cast, starts.tolist(), directions.tolist()))
            for ray in [ray for ray, hit in enumerate(hits) if hit[2] is None]:
                hits[ray] = self._tree.ray_cast(starts[ray] - 3 * self._nudge, directions[ray])
            distances = np.array([hit[3] for hit in hits], float)
            rays = np.flatnonzero(np.isfinite(distances))
            corners = self._corners[[hit[2] for hit in hits if hit[2] is not None]]
        return rays, distances[rays], unit(cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))


@contextmanager
def _without_collection() -> Iterator[None]:
    """Python's collector would scan the many small tuples again and again, for most of the time taken."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _gather(pieces: Sequence[Piece], region: Floats | None) -> Floats:
    """The corners `(triangles, 3, 3)` of the triangles that touch `region`, seen from above."""

    low, high = (-np.inf, np.inf) if region is None else region

    def touches(corners: Floats) -> Bools:
        return ((corners[..., :2].max(-2) >= low) & (corners[..., :2].min(-2) <= high)).all(-1)

    boxes: dict[int, Floats] = {}
    kept: list[Floats] = [np.empty((0, 3, 3))]
    count = 0
    for vertices, triangles, matrix in pieces:
        if id(vertices) not in boxes:
            boxes[id(vertices)] = np.array(list(product(*zip(vertices.min(0), vertices.max(0), strict=True))))
        if not touches(transform(matrix, boxes[id(vertices)])):
            continue
        mirrored = np.linalg.det(matrix) < 0
        corners = (vertices @ matrix[:3, :3].T + matrix[:3, 3])[triangles[:, ::-1] if mirrored else triangles]
        kept.append(corners[touches(corners)])
        count += len(kept[-1])
        if count > MAX_TRIANGLES:
            raise IKError(
                f"the ground has more than {MAX_TRIANGLES:,} triangles near the path. "
                "Pick a simpler mesh as the ground, or leave out decoration with Ignore."
            )
    return np.concatenate(kept)
