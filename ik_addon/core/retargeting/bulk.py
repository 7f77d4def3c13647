"""A body's bulk as a few ellipsoids, which correspond between any two upright rigs."""

from dataclasses import dataclass

import numpy as np

from ..arrays import UP, Floats, across, inverted, norm, transform, unit
from ..pose import Pose
from .builds import Build

TRUNK = (0.05, 0.45, 0.82)  # of the way from the hips to the shoulders: pelvis, belly and chest
SLAB, TALL = 0.2, 0.42  # of that way: the skin that gives each its girth, and half its height, so that they overlap
# For a rig with no skin, in sizes: an average adult's half widths, depths and heights.
GIRTHS = ((0.19, 0.13), (0.16, 0.12), (0.18, 0.13))
HEAD, THIGH, FOREARM = (0.09, 0.115, 0.14), 0.09, 0.04
FEWEST = 8  # vertices that show a shape


@dataclass(frozen=True, eq=False)
class Bulk:
    """The ellipsoids of `TRUNK`, the thighs and the head. Their axes are those of the reference pose."""

    bones: list[int]
    frames: Floats  # (ellipsoids, 4, 4): from each one's unit sphere to its bone's space
    forearm: float  # radius

    def spheres(self, pose: Pose) -> Floats:
        """`(frames, ellipsoids, 4, 4)`: from the unit sphere to the world."""
        return pose.world_matrices(self.bones) @ self.frames


def bulk_of(build: Build) -> Bulk:
    figure, reference, size = build.body, build.reference, build.body.anatomy.size
    assert figure.arms is not None
    skeleton, world = reference.pose.skeleton, reference.pose.world_matrices()[0]
    heads, owners = world[:, :3, 3], np.zeros(0, int)
    points: Floats = np.zeros((0, 3))
    if skin := build.skin:
        owners = skin.heaviest
        points = transform((world @ inverted(skeleton.rest))[owners], skin.positions)
        owners = owners if skin.props is None else np.where(skin.props, -1, owners)

    def flesh(bones: list[int]) -> Floats:
        return points[np.isin(owners, bones)]

    def fitted(skin: Floats, centre: Floats, radii: Floats) -> tuple[Floats, Floats]:
        if len(skin) < FEWEST:
            return centre, radii
        low, high = np.quantile(skin, [0.03, 0.97], axis=0)
        return (low + high) / 2, np.maximum((high - low) / 2, 0.01 * size)

    rows, trunk = [], sorted({*figure.hips, figure.pelvis, *figure.spine})
    shoulders, skin_of_trunk = heads[[arm.joints[0] for arm in figure.arms]].mean(0), flesh(trunk)
    length = float(norm(shoulders - build.centre))
    for share, girth in zip(TRUNK, GIRTHS, strict=True):
        middle = build.centre + share * (shoulders - build.centre)
        slab = skin_of_trunk[np.abs(skin_of_trunk[:, 2] - middle[2]) < SLAB * length]
        centre, radii = fitted(slab, middle, np.array([*girth, 0.0]) * size)
        bone = max((each for each in figure.spine if heads[each, 2] < middle[2]), default=figure.pelvis)
        rows.append((bone, np.append(centre[:2], middle[2]), np.append(radii[:2], TALL * length)))
    for leg in figure.legs[0]:
        ends, skin_of_thigh = heads[list(leg.joints[:2])], flesh(skeleton.chain(*leg.joints[:2])[:-1])
        centre, radii = fitted(skin_of_thigh, ends.mean(0), np.full(3, THIGH * size))
        rows.append((leg.joints[0], centre, np.append(radii[:2], 0.6 * norm(ends[1] - ends[0]))))
    head = (figure.chest, *figure.neck, *figure.head)[-1]
    rows.append((head, *fitted(flesh([head]), heads[head] + 0.1 * size * UP, np.array(HEAD) * size)))

    frames = np.tile(np.eye(4), (len(rows), 1, 1))
    for frame, (_, centre, radii) in zip(frames, rows, strict=True):
        frame[:3, :3], frame[:3, 3] = np.diag(radii), centre
    _, elbow, wrist = figure.arms[0].joints
    around = norm(across(flesh([elbow]) - heads[elbow], unit(heads[wrist] - heads[elbow])))
    bones = [bone for bone, *_ in rows]
    return Bulk(
        bones, inverted(world[bones]) @ frames, float(np.median(around)) if len(around) >= FEWEST else FOREARM * size
    )
