"""Another character as a solid: its skin as it is deformed on each frame."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Bools, Floats, Ints, applied, dot, inverted, norm, transform, unit
from ..pose import Pose
from ..skin import Skin
from .solid import CORNERS, Prop, Solid, Triangles

SWELL = 1.25  # by which a pose may take skin further from its patch's centre
KEPT_TREES = 1000
BOXES = 12  # into which the questions of one frame are gathered, since those in a row are near each other
# Lengths are in sizes.
SPACING = 0.02  # between the vertices that are kept. A limb's surface then moves by about a millimetre
PATCH = 0.12  # across the triangles that are culled together


@dataclass(frozen=True, eq=False, kw_only=True)
class Character(Prop):
    """It has no pieces. `matrices` are its armature's."""

    pose: Pose
    skin: Skin | None

    @property
    def is_flesh(self) -> bool:
        return True

    @cached_property
    def corners(self) -> Floats:
        heads = self.pose.heads(np.unique(self.skin.bones).tolist() if self.skin else None)
        low, high = heads.min(1, keepdims=True), heads.max(1, keepdims=True)
        flesh = norm(high - low)[..., None] / 8
        return np.asarray(low - flesh + CORNERS * (high - low + 2 * flesh))

    def arrays(self) -> list[Floats | Ints]:
        pose, skin = self.pose, self.skin
        flesh = (skin.positions, skin.vertices, skin.bones, skin.weights) if skin else ()
        return [pose.translation, pose.rotation, pose.scale, pose.to_world, pose.skeleton.rest, *flesh]


class PosedSkin:
    """A frame gets a tree when it is asked about, of just the patches that are near the question."""

    def __init__(self, pose: Pose, skin: Skin, size: float, tree_of: Callable[[Floats], Triangles]) -> None:
        assert skin.triangles is not None
        scale = float(norm(pose.to_world[0, :3, :3].T).mean())
        kept, merged = _clusters(skin.positions, skin.heaviest, SPACING * size / scale)
        triangles = merged[skin.triangles]
        self.triangles = triangles[(triangles != np.roll(triangles, 1, 1)).all(1)]
        bones, self.weights = skin.table(kept)
        self.rest, self.tree_of, self.margin = skin.positions[kept], tree_of, PATCH * size
        self.deformations = np.ascontiguousarray(pose.world_matrices(bones) @ inverted(pose.skeleton.rest[bones]))

        first = self.triangles[:, 0]
        leaders, self.patches = _clusters(self.rest[first], skin.heaviest[kept[first]], PATCH * size / scale)
        self.owners = skin.heaviest[kept[first[leaders]]]  # the bone of each patch
        members = [np.unique(self.triangles[self.patches == each]) for each in range(len(leaders))]
        places = np.insert(self.rest, 3, 1.0, 1)
        table = np.array([self.weights[own].T @ places[own] / len(own) for own in members])
        self.centres = np.einsum("fbij,pbj->fpi", self.deformations[:, :, :3], table, optimize=True)
        self.radii = np.array([norm(self.rest[own] - self.rest[own].mean(0)).max() for own in members]) * scale * SWELL
        self._trees: dict[int, tuple[Bools, Triangles]] = {}

    def points(self, frame: int, vertices: Ints) -> Floats:
        blended = self.weights[vertices] @ self.deformations[frame, :, :3].reshape(-1, 12)
        return transform(blended.reshape(-1, 3, 4), self.rest[vertices])

    def trees(self, low: Floats, high: Floats, frames: Ints) -> Iterator[tuple[Ints, Triangles]]:
        """For boxes, each on its frame: the rows of one frame, with a tree of at least the faces that are in those."""
        order = np.argsort(frames, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(frames[order])) + 1) if len(order) else ():
            centres, starts = (
                self.centres[frame := int(frames[rows[0]])],
                np.arange(0, len(rows), len(rows) // BOXES + 1),
            )
            boxes = np.minimum.reduceat(low[rows], starts)[:, None], np.maximum.reduceat(high[rows], starts)[:, None]
            apart = norm(centres - np.minimum(np.maximum(centres, boxes[0]), boxes[1])).min(0) - self.radii
            if not (apart < 0).any():
                continue
            known = self._trees.get(frame)
            if known is None or not known[0][apart < 0].all():
                patches = (apart < self.margin) | (known is not None and known[0])
                vertices, corners = np.unique(self.triangles[patches[self.patches]], return_inverse=True)
                self._trees[frame] = known = patches, self.tree_of(self.points(frame, vertices)[corners.reshape(-1, 3)])
                if len(self._trees) > KEPT_TREES:
                    del self._trees[next(iter(self._trees))]
            yield rows, known[1]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_trees": {}}


@dataclass(frozen=True, eq=False)
class Skinned(Solid):
    """Its own space is the world's, or rides on one spot of the skin."""

    skin: PosedSkin

    @property
    def girth(self) -> float:
        return 3 * self.skin.margin

    def riding(self, point: Floats, frame: int) -> Self:
        """With a space that moves as the skin nearest to a `point` does, and is the world's on that `frame`."""
        skin = self.skin
        places = skin.points(frame, np.arange(len(skin.rest)))
        corners = places[skin.triangles]
        # By its face, since a coarse limb's vertices may all be further off than the next limb's.
        middles = corners.mean(1, keepdims=True)
        face = (norm(corners - point) - norm(corners - middles)).sum(1).argmin()
        vertex = skin.triangles[face, norm(corners[face] - point).argmin()]
        blended = np.einsum("b,fbij->fij", skin.weights[vertex], skin.deformations)
        return self.carried(blended @ inverted(blended[frame]), point)

    def carried(self, motions: Floats, point: Floats) -> Self:
        """With the rigid space that takes a `point` where these `motions` do."""
        left, _, right = np.linalg.svd(motions[:, :3, :3])
        places = np.array(motions)
        places[:, :3, :3] = left @ right
        places[:, :3, 3] = transform(motions, point) - applied(places[:, :3, :3], point)
        return replace(self, places=places)

    def beyond_box(self, points: Floats, frames: Ints) -> Floats:
        rows = zip(points, self.skin.centres[frames.ravel()], strict=True)
        found = [(norm(centres - own[..., None, :]) - self.skin.radii).min(-1) for own, centres in rows]
        return np.asarray(np.maximum(found, 0.0))

    def along(self, starts: Floats, ends: Floats, frames: Ints) -> tuple[Floats, Floats]:
        shares, normals, steps = np.full(len(starts), np.nan), np.zeros(starts.shape), ends - starts
        for rows, tree in self.skin.trees(np.minimum(starts, ends), np.maximum(starts, ends), frames):
            shares[rows], normals[rows] = tree.crossing(starts[rows], steps[rows])
        return shares, unit(normals * -np.sign(dot(normals, steps))[:, None])

    def closest(self, points: Floats, frames: Ints, within: float) -> Floats:
        spots, rows = np.full(points.shape, np.nan), np.arange(len(points))
        for reach in sorted({min(self.skin.margin / 2, within), within}):  # most are near, and need a small tree
            for own, tree in self.skin.trees(points[rows] - reach, points[rows] + reach, frames[rows]):
                spots[rows[own]] = tree.nearest(points[rows[own]], reach)
            rows = np.flatnonzero(np.isnan(spots[:, 0]))
        return spots


def _clusters(places: Floats, bones: Ints, spacing: float) -> tuple[Ints, Ints]:
    """One of the `places` for each bone and cell of a grid, in order; and for every place, the number of its own."""
    cells = ((places - places.min(0, initial=0.0)) / spacing).astype(np.int64) @ np.array([1, 2**16, 2**32])
    _, firsts, numbers = np.unique(cells + bones * 2**48, return_index=True, return_inverse=True)
    return np.sort(firsts), np.argsort(np.argsort(firsts))[numbers]
