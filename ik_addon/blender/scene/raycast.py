"""The core's `Ground` on triangles: a grid for what stands still, and Blender's BVH trees for the rest."""

import gc
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import product, repeat
from typing import Any

import numpy as np
from mathutils.bvhtree import BVHTree

from ...core import IKError
from ...core.arrays import UP, Floats, Ints, cross, norm, repeated, transform, unit
from ...core.geometry.solid import Piece, Prop
from ...core.ground import Hits
from ...core.solvers.downward import Grid, boxes

MAX_TRIANGLES = 10_000_000  # near the path; what lies further away costs nothing
CROWDED = 2000  # triangles to try for one ray, as over a fan of slivers, past which a tree is faster than the grid


class MeshGround:
    """Part 0 is everything that stands still. Each moving object is one more part."""

    props: Sequence[Prop] = ()

    def __init__(self, props: Sequence[Prop], path: Floats) -> None:
        self.props, self._moving = props, [(each.pieces, each.matrices) for each in props if each.moves and each.pieces]
        self._still = [
            piece._replace(matrix=each.matrices[0] @ piece.matrix)
            for each in props
            if not each.moves
            for piece in each.pieces
        ]
        self._motions = [None, *(matrices for _, matrices in self._moving)]
        self._region = np.array([path[:, :2].min(0), path[:, :2].max(0)])
        self._near: _Near | None = None

    @cached_property
    def _movers(self) -> list[tuple["_Tree", Floats]]:
        return [(_Tree(*_gather(pieces, None)), np.linalg.pinv(matrices)) for pieces, matrices in self._moving]

    @property
    def moves(self) -> bool:
        return any(each.moves for each in self.props)

    def only(self, names: Collection[str]) -> "MeshGround":
        return MeshGround([each for each in self.props if each.name in names], self._region)

    def tree(self, corners: Floats) -> "_Tree":
        return _Tree(corners.reshape(-1, 3).T, np.arange(3 * len(corners)).reshape(-1, 3).T)

    def arrays(self) -> list[Floats | Ints]:
        """All that it is made of, by which a cache knows that nothing changed."""
        shared = {id(array): array for each in self.props for array in each.arrays()}
        touched = np.array([each.is_touched for each in self.props], int)
        return [*shared.values(), touched]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, MeshGround):
            return NotImplemented
        ours, theirs = self.arrays(), other.arrays()
        return len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))

    def motion(self, part: int) -> Floats | None:
        return self._motions[part]

    def cast(self, origins: Floats, frames: Ints) -> Hits:
        parts = np.zeros(len(origins), int)
        if not len(origins):
            return Hits(np.zeros(0), np.zeros((0, 3)), parts)
        heights, normals = self._around(origins[:, :2]).cast(origins)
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

    def _around(self, spots: Floats) -> "_Near":
        """The still triangles near the path. The region grows if a ray falls outside it."""
        least, most = np.array([(axis.min(), axis.max()) for axis in spots.T]).T  # ten times as fast as `min(0)`
        low, high = np.minimum(least, self._region[0]), np.maximum(most, self._region[1])
        if self._near is None or (np.array([low, high]) != self._region).any():
            margin = 0.4 * (high - low).max()
            self._region = np.array([low - margin, high + margin])
            self._near = _Near(*_gather(self._still, self._region))
        return self._near


class _Near:
    def __init__(self, points: Floats, triangles: Ints) -> None:
        self._mesh, self._grid = (points, triangles), Grid(points, triangles)

    @cached_property
    def _tree(self) -> "_Tree":
        return _Tree(*self._mesh)

    def cast(self, origins: Floats) -> tuple[Floats, Floats]:
        heights, normals, left = self._grid.cast(origins, CROWDED)
        if len(left):
            starts = np.column_stack([origins[left, :2], np.minimum(origins[left, 2], self._tree.sky)])
            rays, distances, found = self._tree.cast(starts, repeated(-UP, len(starts)))
            heights[left[rays]], normals[left[rays]] = starts[rays, 2] - distances, found
        return heights, normals


class _Tree:
    """A BVH tree about its own centre, since it works in single precision."""

    def __init__(self, points: Floats, triangles: Ints) -> None:
        corners = self._corners = points.T[triangles.T]
        low, high = (corners.min((0, 1)), corners.max((0, 1))) if len(corners) else np.zeros((2, 3))
        self.centre, self.extent = (low + high) / 2, (high - low) / 2
        self.sky = high[2] + 0.01 * norm(self.extent)
        # Rays can slip between two faces, and do so most on the grid lines that tidy scenes are built on.
        self._nudge = np.array([0.7, 0.3, 0.0]) * 2e-6 * norm(self.extent)

    @cached_property
    def _tree(self) -> Any:
        with _without_collection():
            vertices, numbers = (
                iter((self._corners - self.centre).ravel().tolist()),
                iter(range(self._corners.size // 3)),
            )
            return BVHTree.FromPolygons(
                list(zip(vertices, vertices, vertices, strict=True)),
                list(zip(numbers, numbers, numbers, strict=True)),
                all_triangles=True,
            )

    def __getstate__(self) -> dict[str, Any]:
        """Blender's tree cannot be pickled for the solver process, or back."""
        return {name: value for name, value in vars(self).items() if name != "_tree"}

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

    def crossing(self, starts: Floats, steps: Floats) -> tuple[Floats, Floats]:
        lengths, normals = np.maximum(norm(steps), 1e-30), np.zeros(starts.shape)
        with _without_collection():
            rays = (starts - self.centre + self._nudge).tolist(), steps.tolist(), lengths.tolist()
            hits = list(map(self._tree.ray_cast, *rays))
            shares = np.array([hit[3] for hit in hits], float) / lengths
            corners = self._corners[[hit[2] for hit in hits if hit[2] is not None]]
        normals[np.isfinite(shares)] = cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        return shares, normals

    def nearest(self, points: Floats, within: float) -> Floats:
        with _without_collection():
            hits = map(self._tree.find_nearest, (points - self.centre).tolist(), repeat(within))
            spots = [(np.nan,) * 3 if hit[0] is None else hit[0][:] for hit in hits]
        return np.asarray(np.array(spots).reshape(-1, 3) + self.centre)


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


def _gather(pieces: Sequence[Piece], region: Floats | None) -> tuple[Floats, Ints]:
    """The points `(3, vertices)` and corners `(3, triangles)` of what touches `region`, seen from above."""
    low, high = np.array([[-np.inf] * 2, [np.inf] * 2]) if region is None else region
    bounds: dict[int, Floats] = {}
    places: list[Floats] = []
    kept: list[Ints] = []
    count = start = 0
    for vertices, triangles, matrix in pieces:
        if id(vertices) not in bounds:
            bounds[id(vertices)] = np.array(list(product(*((axis.min(), axis.max()) for axis in vertices.T))))
        box = transform(matrix, bounds[id(vertices)])[:, :2]
        if (box.max(0) < low).any() or (box.min(0) > high).any():
            continue
        points = matrix[:3, :3] @ vertices.T + matrix[:3, 3:]
        corners = np.array(triangles.T[::-1] if np.linalg.det(matrix) < 0 else triangles.T, np.intp, order="C")
        if not ((box.min(0) >= low).all() and (box.max(0) <= high).all()):  # also where a vertex is not a number
            least, most = boxes(points, corners)
            corners = corners[:, ((most >= low[:, None]) & (least <= high[:, None])).all(0)]
        places.append(points)
        kept.append(corners + start if start else corners)
        count, start = count + corners.shape[1], start + len(vertices)
        if count > MAX_TRIANGLES:
            raise IKError(
                f"the ground has more than {MAX_TRIANGLES:,} triangles near the path. "
                "Pick a simpler mesh as the ground, or leave out decoration with Ignore."
            )
    if len(kept) == 1:
        return places[0], kept[0]
    return np.hstack([np.empty((3, 0)), *places]), np.hstack([np.empty((3, 0), int), *kept])
