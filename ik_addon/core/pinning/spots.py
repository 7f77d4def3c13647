"""Where on a surface a part lies. A spot is a world matrix on it, with Z out of it and Y where the tips point."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Floats, Ints, applied, cross, dot, inverted, norm, perpendicular, transform, unit
from ..body.sections import DIRECTIONS
from ..errors import IKError
from ..geometry.character import Character, Skinned
from ..geometry.solid import Furnished, Solid
from ..pose import Pose
from ..sets.partners import partner_of
from ..solvers.smooth import smoothest
from .part import FOOT, HAND, OTHER, SEAT, Part, spots_at
from .wrists import Arm

FAR = 1e18
SWING, GLIDE = 0.35, 0.12  # seconds: a slide ignores a limb's swing, and the facets of the surface
FACING = 0.6  # the cosine between normals of one face
HEADINGS = np.radians(np.arange(0, 360, 10))
GRID = np.array([each for each in product(np.linspace(-1, 1, 9), repeat=3) if norm(np.array(each)) <= 1])
PATCH = np.array(list(product(np.linspace(-1, 1, 7), repeat=2)))
# Lengths are in sizes.
LIFT = 0.08  # over a spot, from where the surface is looked for
WIDTH = {HAND: 0.06, FOOT: 0.08, SEAT: 0.16, OTHER: 0.04}  # half of what each part covers
AROUND = 0.55  # that a spot is sought within
STRAY, STRAY_FROM_TARGET = 0.35, 0.03  # σ of the way to it, from the clip's part and from a target
OVERHEAD = 0.35  # over a part, from where its rest must be in sight
AHEAD = 0.4  # that a sliding hand leads its shoulder
LARGE = 20_000  # triangles: of a larger surface, only what is near counts
# Costs, where one σ of strain costs one.
UPRIGHT = {HAND: 1.0, FOOT: 8.0, SEAT: 8.0, OTHER: 0.0}  # a wall in place of a top
UNCOVERED, EDGE, ALONG_A_BAR = 6.0, 20.0, 10.0
FINGERS_DOWN = 1.5  # on a wall, if they are level


class Faces(NamedTuple):
    """The surface under some spots."""

    places: Floats  # the middle of what is there
    normals: Floats  # its mean normal, which is shorter over an edge
    cover: Floats  # the share of the part that it is under
    bars: Floats  # along it if it is a bar, and zero if it is as wide as it is long


def solid_of(ground: Furnished, near: Floats, frame: int, size: float) -> Solid:
    """Of the objects that move, and all others as one, that which is nearest to the first of the points `near`."""
    solids: list[Solid] = [partner_of(each, ground, size) for each in ground.props if isinstance(each, Character)]
    still = [each for each in ground.props if each.pieces and not each.moves]
    for props in [still] * bool(still) + [[each] for each in ground.props if each.pieces and each.moves]:
        corners = np.concatenate(
            [
                transform(prop.matrices[0] @ each.matrix, each.vertices)[each.triangles]
                for prop in props
                for each in prop.pieces
            ]
        )
        corners = corners[norm(cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])) > 0]
        if len(corners) > LARGE and not props[0].moves:
            is_near = ((corners.max(1) > near.min(0) - 2 * size) & (corners.min(1) < near.max(0) + 2 * size)).all(1)
            corners = corners[is_near] if is_near.any() else corners
        solids += [Solid.of(props[0], corners, ground)] if len(corners) else []
    if not solids:
        raise IKError("the surface has no face with any area. Check its scale, or pick another.")
    return min(solids, key=lambda each: float(norm(each.closest(near[:1], np.array([frame]), FAR) - near[:1])[0]))


@dataclass(frozen=True, eq=False)
class Laying:
    """A part and its surface, on the frames of a pose."""

    part: Part
    solid: Solid
    pose: Pose
    frames: Ints  # of the scene

    def laid(self, spots: Floats) -> Floats:
        """The spots on the surface that are nearest to some which are only about there."""
        lift, places, normals = LIFT * self.part.anatomy.size, spots[:, :3, 3], spots[:, :3, 2]
        for _ in range(2):  # the first probe may be inside
            probes = places + lift * spots[:, :3, 2]
            places = self.solid.closest(probes, self.frames, FAR)
            normals = unit(probes - places)
            if (dot(normals, spots[:, :3, 2]) > 0).all():
                break
        normals = np.where(self.solid.encloses(probes, self.frames)[:, None], -normals, normals)
        # A probe that is tilted lands to one side.
        places = self.solid.closest(
            spots[:, :3, 3] + normals * (lift + dot(places - spots[:, :3, 3], normals))[:, None], self.frames, FAR
        )
        return spots_at(places, normals, spots[:, :3, 1])

    def found(self, held: Ints, target: Floats | None) -> Floats:
        """The best spot to stay on while it is `held`: near a `target`, or else near where the clip has the part."""
        spot, solid = self._best(held, None if target is None else target[held[0]], 0.0), self.solid
        solid = solid.riding(spot[:3, 3], int(self.frames[held[0]])) if isinstance(solid, Skinned) else solid
        carried = solid.at(self.frames) @ np.linalg.pinv(solid.at(self.frames[held[:1]]))
        spots = quaternions.rigid_part(carried @ spot)
        if target is not None:
            spots[:, :3, 3] += target - transform(carried, target[held[0]])
        return spots

    def sliding(self, held: Ints, step: float) -> Floats:
        """Spots that go along with the body."""
        part, middle = self.part, held[len(held) // 2]
        base = self.pose.heads([part.limb[0] if part.limb else part.bone])[:, 0]
        if len(base) < 4:
            return self.found(held, None)
        base = smoothest(base, SWING / step)
        own = applied(
            self.solid.at(self.frames)[:, :3, :3], np.gradient(self.solid.local(base, self.frames), step, axis=0)
        )
        lead = own[middle] / max(float(norm(own[middle])), part.anatomy.size / 3)
        spot = self._best(np.array([middle]), None, lead * (part.kind == HAND))
        pelvis = quaternions.from_matrix(self.pose.world_matrices(part.anatomy.carriers[:1])[:, 0])
        yaws = quaternions.twist_angle(quaternions.multiply(pelvis, quaternions.inverse(pelvis[middle])), UP)
        yaws = smoothest(np.unwrap(yaws), SWING / step)
        turns = quaternions.to_matrix(quaternions.about(UP, yaws - yaws[middle]))
        spots = self.laid(
            spots_at(base + turns @ (spot[:3, 3] - base[middle]), turns @ spot[:3, 2], turns @ spot[:3, 1])
        )
        faces = self._faces(spots[:, :3, 3], turns @ spot[:3, 2], self.frames)
        places, normals = (smoothest(each, GLIDE / step) for each in (faces.places, unit(faces.normals)))
        return spots_at(places, unit(normals), spots[:, :3, 1])

    def _best(self, held: Ints, target: Floats | None, lead: Floats | float) -> Floats:
        """In the world as it is on the first of the `held` frames. A part that slides has a `lead`."""
        part, solid, size, frame = self.part, self.solid, self.part.anatomy.size, self.frames[held[:1]]
        looks = np.unique(held[[0, len(held) // 2, -1]])
        seen = solid.at(frame) @ np.linalg.pinv(solid.at(self.frames[looks]))
        pad = (self.pose[held[:1]].world_matrices([part.bone])[0, 0]) @ part.pad
        wanted, stray = (pad[:3, 3], STRAY) if target is None else (target, STRAY_FROM_TARGET)
        eye = wanted + OVERHEAD * size * UP * (part.kind != OTHER)
        if part.kind == HAND:
            arm = Arm.of(self.pose[looks], part)
            arm = arm._replace(shoulders=transform(seen, arm.shoulders), axes=seen[:, :3, :3] @ arm.axes)
            eye = arm.shoulders[0]
            wanted = wanted + (eye - wanted) * LEVEL * norm(lead * np.ones(3)) + AHEAD * size * lead
        starts = (eye if part.kind == HAND else wanted) + AROUND * size * GRID
        starts = starts if target is None else wanted + LIFT * size * np.vstack([DIRECTIONS, 3 * DIRECTIONS])
        is_seen = np.isnan(solid.along(np.tile(eye, (len(starts), 1)), starts, frame.repeat(len(starts)))[0])
        starts = np.concatenate([starts[is_seen], eye[None]])
        frames = frame.repeat(len(starts))
        places = solid.closest(starts, frames, FAR)
        faces = self._faces(places, unit(starts - places), frames)
        faces = self._faces(faces.places, unit(faces.normals), frames)
        normals, off = unit(faces.normals), norm(faces.places - wanted) / size
        costs = ((off - off.min()) / stray) ** 2 + (off - off.min()) / stray + UPRIGHT[part.kind] * (1 - normals[:, 2])
        costs += UNCOVERED * (1 - faces.cover) + EDGE * (1 - norm(faces.normals))
        if not part.limb and part.anatomy.legs:  # it gets no further from the feet than it is
            feet = self.pose[held[:1]].heads([leg.ankle for leg in part.anatomy.legs])[0]
            ways = faces.places[:, None] + WIDTH[part.kind] * size * normals[:, None] - feet
            costs += (np.maximum(norm(ways) - norm(pad[:3, 3] - feet), 0.0).max(1) / (STRAY_FROM_TARGET * size)) ** 2
        if part.kind != HAND:
            best = costs.argmin(keepdims=True)
            return np.asarray(spots_at(faces.places[best], normals[best], pad[:3, 1])[0])
        first = perpendicular(normals, UP + np.eye(3)[0])[:, None]
        tips = first * np.cos(HEADINGS)[:, None] + cross(normals[:, None], first) * np.sin(HEADINGS)[:, None]
        # A hand closes across a rung, and slides along a rail.
        along = dot(tips, faces.bars[:, None]) ** 2
        costs = costs[:, None] + ALONG_A_BAR * (dot(faces.bars, faces.bars)[:, None] - along if np.any(lead) else along)
        costs += FINGERS_DOWN * (faces.cover * (1 - np.abs(normals[:, 2])))[:, None] * (1 - tips[..., 2]) ** 2
        spots = spots_at(faces.places[:, None], normals[:, None], tips)
        costs += _stretch(arm, spots[:, :, None]).mean(-1)
        likely = np.argsort(costs.ravel())[: costs.size // 3 + len(HEADINGS)]
        spots = spots.reshape(-1, 4, 4)[likely]
        return np.asarray(spots[(costs.ravel()[likely] + arm.strains(spots[:, None])[0].min(-1).mean(-1)).argmin()])

    def _faces(self, places: Floats, normals: Floats, frames: Ints) -> Faces:
        width = WIDTH[self.part.kind] * self.part.anatomy.size
        first = perpendicular(normals, UP + np.eye(3)[0])
        offsets = PATCH @ np.stack([first, cross(normals, first)], 1)
        starts, depth = places[:, None] + width * (offsets + normals[:, None] / 2), width * normals[:, None]
        shares, found = self.solid.along(
            starts.reshape(-1, 3), (starts - depth).reshape(-1, 3), frames.repeat(len(PATCH))
        )
        found, hits = found.reshape(starts.shape), starts - depth * np.nan_to_num(shares).reshape(len(starts), -1, 1)
        is_hit = dot(found, normals[:, None]) > FACING
        counts = is_hit.sum(1)[:, None]
        weights = is_hit[..., None] / np.maximum(counts, 1)[..., None]
        apart = (offsets - (offsets * weights).sum(1, keepdims=True)) * np.sqrt(weights)
        spreads, axes = np.linalg.eigh(np.swapaxes(apart, 1, 2) @ apart)
        narrow = np.clip(1 - 2 * spreads[:, 1] / np.maximum(spreads[:, 2], 1e-12), 0.0, 1.0) * (counts[:, 0] > 1)
        return Faces(
            np.where(counts, (hits * weights).sum(1), places),
            np.where(counts, (found * weights).sum(1), FACING * normals),
            is_hit.mean(1),
            axes[..., 2] * narrow[:, None],
        )

    def gaps(self, points: Floats, spots: Floats) -> Floats:
        """On each frame, how far `points` `(frames, points, 3)` go along a spot's normal until the first touches."""
        normals, lift = spots[:, None, :3, 2], LIFT * self.part.anatomy.size
        heights = dot(points - spots[:, None, :3, 3], normals)
        starts = points + (lift / 2 - heights)[..., None] * normals
        ends, frames = starts - 1.5 * lift * normals, self.frames.repeat(points.shape[1])
        shares = self.solid.along(starts.reshape(-1, 3), ends.reshape(-1, 3), frames)[0].reshape(heights.shape)
        # The first point is over the spot itself.
        return np.asarray(np.fmin(np.fmin.reduce(heights + lift * (1.5 * shares - 0.5), axis=1), heights[:, 0]))

    def bones(self, spots: Floats) -> Floats:
        """The world matrices with which the part's bone lies on `spots`."""
        part, matrices = self.part, self.pose.world_matrices()
        pads = part.pads(matrices[:, part.bone])
        wanted = spots.copy() if part.lies_flat else pads.copy()
        wanted[:, :3, 3] = spots[:, :3, 3]
        motions = wanted @ inverted(pads)
        gaps = self.gaps(transform(motions[:, None], part.points(matrices, is_there=False)), spots)
        motions[:, :3, 3] -= spots[:, :3, 2] * gaps[:, None]
        return np.asarray(motions @ matrices[:, part.bone])


def _stretch(arm: Arm, palms: Floats) -> Floats:
    """The cost of a wrist that is too far from its shoulder or too near, behind the back, or across the chest."""
    way = (transform(palms, arm.wrist) - arm.shoulders) / arm.length
    outward, back, _ = np.moveaxis(applied(np.swapaxes(arm.axes, 1, 2), way), -1, 0)
    too_far = np.maximum(norm(way) - 0.9, 0.0) / 0.07
    others = np.maximum([0.45 - norm(way), back - 0.1, -outward - 0.3], 0.0) / 0.12
    return np.asarray(np.minimum(too_far**2, 2 * too_far) + (others**2).sum(0))
