"""A few points that stand for a foot, measured from the skinned mesh or else from the bones."""

from dataclasses import dataclass, replace

import numpy as np

from .. import quaternions
from ..arrays import (
    LEVEL,
    UP,
    Bools,
    Floats,
    Ints,
    cross,
    dot,
    inverted,
    norm,
    perpendicular,
    transform,
    unit,
)
from ..pose import Pose
from ..skin import Skin
from . import bare_sole
from .bare_sole import POINT_FOOT
from .legs import LegBones

# Lengths are in leg lengths.
OUTLINE_POINTS, INNER_POINTS = 12, 5  # at most, for the foot and again for the toes
OUTLINE_ERROR = 0.001
SPACING = 0.1  # the longest stretch of sole without a point


@dataclass(frozen=True, eq=False)
class Sole:
    """Skinned points: each is the sum over `bones` of the bone's matrix times its row of `points`."""

    leg: LegBones
    bones: list[int]
    points: Floats  # (points, bones, 4)
    links: Ints  # (links, 2): neighbouring points, between which the sole runs straight
    forward: Floats  # (3,), in the foot bone's space: level while the foot stands flat
    side: Floats  # a positive turn about this lifts the heel
    length: float  # in the world; zero for a leg that ends in a point
    is_skin: bool = False


def joint_points(pose: Pose, leg: LegBones) -> Floats:
    """The ankle and the ball `(frames, 1 | 2, 3)`: enough to find stances before there is a sole."""
    return pose.heads([leg.ankle, *leg.toes[:1]])


def standing(heights: Floats, steps: Floats) -> Bools:
    """The frames on which an ankle with these `heights` and `steps` to the next frame is low and steady.

    A runner's is as low while the foot comes in with its toes up. On a treadmill, one that stands moves too.
    """
    is_low = heights <= np.quantile(heights, 0.4)
    unsteady = norm(steps - np.median(steps[is_low], axis=0))
    return np.asarray(is_low & (unsteady <= np.median(unsteady[is_low])))


def flat_pose(pose: Pose, leg: LegBones, planted: Bools, normals: Floats, size: float) -> Pose:
    """One frame on which a foot stands as it typically does when flat. The rest pose may not show that."""
    matrices = pose.world_matrices([leg.ankle])[:, 0]
    heights = dot(joint_points(pose, leg), normals[:, None])
    ankle = heights[:, 0] - heights.min(1)
    frames = np.flatnonzero(planted) if planted.any() else np.arange(len(pose))
    frames = frames[ankle[frames] <= np.quantile(ankle[frames], 0.2) + 0.03 * size]
    ups = unit((normals[:, None] @ matrices[:, :3, :3])[:, 0])
    turning = norm(np.gradient(ups, axis=0))[frames] if len(pose) > 1 else np.zeros(1)
    # A capture may tilt a foot in two ways. A mean stays as it is when planting moves the ends of the stances.
    weights = 1 / (1 + (turning / (np.median(turning) + 1e-6)) ** 2) ** 2
    up = unit(weights @ ups[frames])
    nearest = frames[norm(ups[frames] - up).argmin()]
    flat, level = pose[np.array([nearest])].copy(), np.eye(4)
    for toe in leg.toes:
        flat.rotation[0, toe] = unit(weights @ quaternions.continuous(pose.rotation[frames, toe]))
    level[:3, :3] = quaternions.to_matrix(quaternions.between(unit(matrices[nearest, :3, :3] @ up), UP))
    return replace(flat, to_world=level @ flat.to_world)


def of_skin(flat: Pose, leg: LegBones, skin: Skin, size: float) -> Sole | None:
    """From the one frame `flat`, on which the foot stands; None if it has no skin."""
    flat = _facing(flat, leg)
    found = _from_skin(flat, leg, [bone for toe in leg.toes for bone in flat.skeleton.subtree(toe)], skin, size)
    return found and replace(_completed(flat, leg, *found, size), is_skin=True)


def measure(pose: Pose, leg: LegBones, skin: Skin | None, planted: Bools, normals: Floats, size: float) -> Sole:
    """Measure a sole where the clip has that foot standing flat, on supports that have these `normals`."""
    if skin and (skinned := of_skin(flat_pose(pose, leg, planted, normals, size), leg, skin, size)):
        return skinned
    flat = flat_pose(pose, leg, bare_sole.may_be_flat(pose, leg, planted), normals, size)
    stage = float((pose.skeleton.rest[bare_sole.bones_of(leg), :3, 3] @ pose.to_world[0, 2, :3]).min())
    return _completed(_facing(flat, leg), leg, bare_sole.bones_of(leg), bare_sole.points(flat, leg, stage, size), size)


def _facing(flat: Pose, leg: LegBones) -> Pose:
    """Facing a standard way, the same foot gets the same points wherever the character heads."""
    axes = unit(flat.world_matrices([leg.ankle])[0, 0, :3, :3].T)
    heading = perpendicular(UP, axes[_largest(-np.abs(axes[:, 2]))])
    facing = np.eye(4)
    facing[:2, :3] = heading, cross(UP, heading)
    return replace(flat, to_world=facing @ flat.to_world)


def _completed(flat: Pose, leg: LegBones, bones: list[int], points: Floats, size: float) -> Sole:
    matrices = flat.world_matrices()[0]
    points = _filled_in(matrices[bones], points, size)
    places = _placed(matrices[bones], points)

    ankle = matrices[leg.ankle, :3, 3]
    toward = (places.mean(0) - ankle) * LEVEL
    if leg.toes and norm((matrices[leg.toes[0], :3, 3] - ankle) * LEVEL) > 0.03 * size:
        toward = matrices[leg.toes[0], :3, 3] - ankle
    forward = perpendicular(UP, toward)
    along = places @ forward
    to_foot = inverted(matrices[leg.ankle])
    length = float(np.ptp(along)) if np.ptp(along) > POINT_FOOT * size else 0.0
    forward, side = (to_foot[:3, :3] @ axis for axis in (forward, cross(UP, forward)))
    return Sole(leg, bones, points, _links(places, size), forward, side, length)


def _largest(values: Floats) -> int:
    """The first of the largest, so that rounding does not choose between the sides of a symmetrical foot."""
    return int((values > values.max() - 1e-6).argmax())


def _placed(matrices: Floats, points: Floats) -> Floats:
    return np.einsum("bij,kbj->ki", matrices[:, :3], points)


def _filled_in(matrices: Floats, points: Floats, size: float) -> Floats:
    """`points`, and more between them wherever a stone could slip through a coarse underside."""
    places = _placed(matrices, points)
    spacing = max(SPACING * size, np.ptp(places, axis=0).max() / 3)
    between = points[_links(places, size)].mean(1)
    spots = _placed(matrices, between)
    low = spots[:, 2] < places[:, 2].min() + spacing / 2
    chosen = spread(np.concatenate([places, spots[low]]), list(range(len(places))), spacing / 3, 3 * INNER_POINTS)
    return np.concatenate([points, between[low]])[chosen]


def spread(places: Floats, chosen: list[int], apart: float, most: int) -> list[int]:
    """Add up to `most` of `places` to the chosen ones, each time the one furthest from them."""
    distances = norm(places[:, None] - places[chosen]).min(1)
    for _ in range(most):
        if distances.max() < apart:
            break
        chosen = [*chosen, _largest(distances / apart)]
        distances = np.minimum(distances, norm(places - places[chosen[-1]]))
    return chosen


def _from_skin(flat: Pose, leg: LegBones, toes: list[int], skin: Skin, size: float) -> tuple[list[int], Floats] | None:
    skeleton = flat.skeleton
    vertices = np.flatnonzero(skin.share(skeleton.subtree(leg.ankle)) > 0.4)
    if len(vertices) < 3:
        # The leg's last bone carries the foot's mesh, if there is any.
        near = norm(
            transform(flat.to_world[0], skin.positions) - transform(flat.to_world[0], skeleton.rest[leg.ankle, :3, 3])
        )
        vertices = np.flatnonzero((skin.share(skeleton.subtree(leg.joints[-2])) > 0.4) & (near < 0.15 * size))
    if not len(vertices):
        return None
    bones, weights = skin.table(vertices)
    at_rest = np.column_stack([skin.positions[vertices], np.ones(len(vertices))])
    points = np.einsum("bij,kj,kb->kbi", inverted(skeleton.rest[bones]), at_rest, weights, optimize=True)
    places = _placed(flat.world_matrices(bones)[0], points) / size
    in_front = weights[:, np.isin(bones, toes)].sum(1) > 0.5
    chosen = [np.flatnonzero(part)[_outline(places[part])] for part in (~in_front, in_front) if part.any()]
    return bones, points[np.concatenate(chosen)]


def _outline(places: Floats) -> list[int]:
    """The vertices that touch the ground however the part is tilted, then some spread over its underside."""
    index = np.arange(200)
    height, turn = -1 + 1.3 * (index / 200) ** 1.5, index * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - height**2)
    reach = places @ np.array([ring * np.cos(turn), ring * np.sin(turn), height])
    matters = np.interp(height, [-1.0, -0.5, 0.3], [1.0, 0.6, 0.15])
    chosen = [_largest(reach[:, 0])]
    for _ in range(OUTLINE_POINTS - 1):
        error = (reach.max(0) - reach[chosen].max(0)) * matters
        if error.max() < OUTLINE_ERROR:
            break
        chosen.append(_largest(reach[:, _largest(error)]))
    pool = np.concatenate([chosen, np.flatnonzero(places[:, 2] < places[:, 2].min() + 0.02)])
    return pool[spread(places[pool], list(range(len(chosen))), SPACING / 3, INNER_POINTS)].tolist()


def _links(places: Floats, size: float) -> Ints:
    """Join each point to its nearest neighbour in each of six directions, seen from above."""
    steps = places[None] - places[:, None]
    sector = np.floor(np.arctan2(steps[..., 1], steps[..., 0]) / (np.pi / 3) + 0.37).astype(int) % 6
    # Height counts extra, so that links run along the underside and not up to the instep.
    apart = np.where(norm(steps * LEVEL) > 0.01 * size, norm(steps * [1.0, 1.0, 3.0]), np.inf)
    within = np.where(sector == np.arange(6)[:, None, None], apart / size, np.inf)
    least = within.min(2, keepdims=True)
    _, points = found = np.nonzero(np.isfinite(least[..., 0]))
    return np.unique(np.sort(np.column_stack([points, (within < least + 1e-6).argmax(2)[found]])), axis=0)
