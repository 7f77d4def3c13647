"""Points spread evenly over a body's skin, and a guess at that skin for a bare skeleton."""

from itertools import product
from typing import NamedTuple

import numpy as np

from ..arrays import UP, Floats, Ints, cross, inverted, norm, perpendicular, transform, unit
from ..skeleton import Skeleton
from ..skin import Skin
from .figure import Figure
from .reference import FORWARD, LEFT, Reference

PLASTIC = np.array([0.7548776662466927, 0.5698402909980532])  # steps of a sequence that fills a square evenly
DIRECTIONS = unit(np.array([each for each in product((-2.0, -1.0, 0.0, 1.0, 2.0), repeat=3) if 2 in map(abs, each)]))
# An average adult, in sizes. The trunk has half its width and depth at shares of the way from hips to shoulders.
TRUNK = np.array(
    [
        (-0.22, 0.02, 0.02),
        (-0.15, 0.15, 0.11),
        (0.05, 0.19, 0.13),
        (0.45, 0.16, 0.12),
        (0.82, 0.18, 0.13),
        (1.05, 0.15, 0.08),
        (1.12, 0.02, 0.02),
    ]
)
HEAD, HEAD_MIDDLE = np.array([0.09, 0.12, 0.14]), 0.08 * UP + 0.025 * FORWARD
LEG, ARM = (0.1, 0.06, 0.04), (0.055, 0.047, 0.033)  # radii at their three joints
HAND = np.array([0.105, 0.05, 0.02])  # half its length, width and thickness
NECK, FINGER = 0.06, 0.012
RINGS = 32


class SkinPoints(NamedTuple):
    """Each point is the sum over `bones` of the bone's matrix times its row of `points`."""

    bones: list[int]
    points: Floats  # (points, bones, 4)

    def posed(self, world: Floats) -> Floats:
        """`(frames, points, 3)`, from the matrices `(frames, bones, 4, 4)` of the whole skeleton."""
        rows = np.swapaxes(world[:, self.bones, :3], 1, 2).reshape(3 * len(world), -1)
        flat = rows @ self.points.reshape(len(self.points), -1).T
        return np.swapaxes(flat.reshape(len(world), 3, -1), 1, 2)

    @classmethod
    def joined(cls, several: list["SkinPoints"]) -> "SkinPoints":
        bones = sorted({bone for each in several for bone in each.bones})
        blocks = [np.zeros((len(each.points), len(bones), 4)) for each in several]
        for block, each in zip(blocks, several, strict=True):
            block[:, np.searchsorted(bones, each.bones)] = each.points
        return cls(bones, np.concatenate(blocks))


class Samples(NamedTuple):
    """Places on a skin, each between three of its vertices."""

    corners: Ints  # (samples, 3)
    shares: Floats  # (samples, 3)

    def only(self, chosen: Ints) -> "Samples":
        return Samples(self.corners[chosen], self.shares[chosen])

    def of(self, values: Floats) -> Floats:
        """`(samples, ...)` from `(vertices, ...)`."""
        return np.asarray(np.einsum("sc,sc...->s...", self.shares, values[self.corners]))

    def skinned(self, skin: Skin, skeleton: Skeleton) -> SkinPoints:
        vertices, rows = np.unique(self.corners, return_inverse=True)
        bones, weights = skin.table(vertices)
        weights = Samples(rows.reshape(-1, 3), self.shares).of(weights)
        places = np.column_stack([self.of(skin.positions), np.ones(len(weights))])
        own = places @ np.swapaxes(inverted(skeleton.rest[bones]), 1, 2)
        return SkinPoints(bones, np.swapaxes(own, 0, 1) * weights[..., None])


def samples_of(skin: Skin, vertices: Ints, triangles: Ints, count: int) -> Samples:
    """About `count` on these triangles, however coarse they are, and as many of the vertices."""
    vertices = vertices[:: len(vertices) // count + 1]
    corners, shares = np.repeat(vertices[:, None], 3, axis=1), np.full((len(vertices), 3), 1 / 3)
    first, second, third = np.swapaxes(skin.positions[triangles], 0, 1)
    areas = np.cumsum(norm(cross(second - first, third - first)))
    if not (len(areas) and areas[-1] > 0):
        return Samples(corners, shares)
    chosen = triangles[np.searchsorted(areas, (np.arange(count) + 0.5) / count * areas[-1])]
    square = np.arange(count)[:, None] * PLASTIC % 1
    square = np.where(square.sum(1, keepdims=True) > 1, 1 - square, square)
    return Samples(
        np.concatenate([corners, chosen]), np.concatenate([shares, np.column_stack([square, 1 - square.sum(1)])])
    )


def outline(places: Floats, count: int) -> Ints:
    """Indices of `places`: half are the corners that stand out most, and the others fill the gaps between those."""
    if len(places) <= count or not count:
        return np.arange(min(len(places), count))
    reach = places @ DIRECTIONS.T
    furthest, chosen = reach.max(0), [int(reach[:, 0].argmax())]
    reached, nearest = reach[chosen[0]], norm(places - places[chosen[0]])
    for number in range(1, count):
        chosen.append(int(reach[:, (furthest - reached).argmax()].argmax() if number < count / 2 else nearest.argmax()))
        reached, nearest = (
            np.maximum(reached, reach[chosen[-1]]),
            np.minimum(nearest, norm(places - places[chosen[-1]])),
        )
    return np.unique(chosen)


def guessed_skin(figure: Figure, reference: Reference) -> Skin:
    """An average adult's, on an upright skeleton. Each vertex follows one bone."""
    world, size = reference.pose.world_matrices()[0], figure.anatomy.size
    heads, along = world[:, :3, 3], np.linspace(0.0, 1.0, RINGS)
    around = np.column_stack([np.cos(2 * np.pi * along), np.sin(2 * np.pi * along)])
    pieces: list[tuple[Ints, Floats]] = []

    def add(bones: Ints | int, centres: Floats, radii: Floats, axes: Floats) -> None:
        """Elliptical rings, with a bone for each."""
        points = centres[:, None] + size * (radii[:, None] * around) @ axes
        pieces.append((np.repeat(np.broadcast_to(bones, RINGS), RINGS), points.reshape(-1, 3)))

    def add_ellipsoid(bone: int, centre: Floats, radii: Floats, axes: Floats) -> None:
        centres = centre + np.outer(np.cos(np.pi * along), size * radii[2] * axes[2])
        add(bone, centres, np.outer(np.sin(np.pi * along), radii[:2]), axes[:2])

    hips, shoulders = (heads[bones].mean(0) for bones in figure.trunk_ends)
    shares = TRUNK[0, 0] + along * np.ptp(TRUNK[:, 0])
    centres, spine = hips + np.outer(shares, shoulders - hips), np.array([figure.pelvis, *figure.spine])
    radii = np.column_stack([np.interp(shares, TRUNK[:, 0], each) for each in TRUNK.T[1:]])
    add(spine[(heads[spine[1:], 2] < centres[:, 2:]).sum(1)], centres, radii, np.array([LEFT, FORWARD]))
    for head in figure.head:
        neck = shoulders + np.outer(along, heads[head] - shoulders)
        add((figure.chest, *figure.neck)[:2][-1], neck, np.full((RINGS, 2), NECK), np.array([LEFT, FORWARD]))
        add_ellipsoid(head, heads[head] + HEAD_MIDDLE * size, HEAD, np.eye(3))
    for limbs, girths in ((figure.legs[0], LEG), (figure.arms or (), ARM)):
        for limb in limbs:
            for number, (start, end) in enumerate((limb.joints[:2], limb.joints[-2:])):
                line = unit(heads[end] - heads[start])
                front, radius = perpendicular(line, FORWARD), np.interp(along, (0, 1), girths[number : number + 2])
                centres = heads[start] + np.outer(along, heads[end] - heads[start])
                add(start, centres, np.column_stack([radius, radius]), np.array([front, cross(line, front)]))
    for arm, side in zip(figure.arms or (), (1, -1), strict=False):
        add_ellipsoid((figure.chest, *arm.girdle)[-1], heads[arm.joints[0]], np.full(3, ARM[0]), np.eye(3))
        # Fingers that have bones curl, so the hand then ends at its knuckles.
        fingers = [finger for finger in arm.fingers if len(finger) > 1]
        radii = HAND * [0.6 if fingers else 1.0, 1.0, 1.0]
        add_ellipsoid(
            arm.end, heads[arm.end] + side * LEFT * radii[0] * size, radii[::-1], np.array([UP, FORWARD, LEFT])
        )
        for finger in fingers:
            ends = np.array([*heads[list(finger)], 2 * heads[finger[-1]] - heads[finger[-2]]])
            places = along * len(finger)
            centres = np.column_stack([np.interp(places, np.arange(len(ends)), each) for each in ends.T])
            bones = np.array(finger)[places.astype(int).clip(max=len(finger) - 1)]
            add(bones, centres, np.full((RINGS, 2), FINGER), np.array([UP, FORWARD]))
    bones, points = (np.concatenate(each) for each in zip(*pieces, strict=True))
    positions = transform((reference.pose.skeleton.rest @ inverted(world))[bones], points)
    return Skin(positions, np.arange(len(bones)), bones, np.ones(len(bones)))
