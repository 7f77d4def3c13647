"""A rig's plane of symmetry, the twin of each bone, and a clip's mirror image."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from .. import kinematics, quaternions
from ..arrays import LEVEL, UP, Floats, applied, dot, inverted, norm, perpendicular, transform
from ..errors import IKError
from ..pose import Pose
from ..skeleton import Skeleton
from ..skin import Skin
from . import hints, humanoid
from .anatomy import Anatomy, anatomy_of
from .controls import quietened
from .figure import Figure, figure_of
from .legs import with_tips
from .reference import LEFT, orient_in_world, plain, reference_of, turns_of

FLIP = np.array([-1.0, 1.0, 1.0])
NEAR = 0.1  # of the rig's size: two branches whose mirror images are further apart are no twins
TOKEN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W_]")


@dataclass(frozen=True, eq=False)
class Symmetry:
    anatomy: Anatomy
    figure: Figure | None  # None for a rig without legs
    reference: Pose  # one frame in which both sides are alike, with its left along X
    left: Floats  # (3,), level and in the world: the rig's left at rest
    centre: Floats  # (3,), in the world: under the hips at rest

    @cached_property
    def twins(self) -> list[int | None]:
        """For each bone its twin: itself in the middle of the body, and None where the other side has no such bone."""
        return _twins(self.reference.skeleton, self._places)

    @cached_property
    def _places(self) -> Floats:
        """The reference pose's joints, about the middle of the hips."""
        places = self.reference.heads()[0]
        return places - places[self.anatomy.hips].mean(0)

    def lefts(self, pose: Pose) -> Floats:
        """`(frames, 3)`: where the left of the trunk points in the world."""
        bones = [self.figure.pelvis, self.figure.chest] if self.figure else self.anatomy.carriers[:1]
        turns = quaternions.multiply(turns_of(pose, bones), quaternions.inverse(turns_of(self.reference, bones)))
        return np.asarray(quaternions.rotate(turns, LEFT).mean(1))

    def mirrored(self, pose: Pose) -> Pose:
        """Each bone turns from the reference pose as its twin did, reflected, so the bones' own axes do not matter."""
        skeleton, pose = pose.skeleton, pose.precise()
        seen, neutral = pose.world_matrices(), quaternions.from_matrix(self.reference.world_matrices())[0]
        turns = quaternions.multiply(quaternions.from_matrix(seen), quaternions.inverse(neutral))
        # Two reflections, in the reference's plane and in the rig's, are this one turn.
        facing = quaternions.between(LEFT, self.left, UP)
        turns = quaternions.multiply(quaternions.multiply(facing, facing), turns * [1.0, 1.0, -1.0, -1.0])
        heads = seen[..., :3, 3] - 2 * dot(seen[..., :3, 3] - self.centre, self.left)[..., None] * self.left
        carrying, solved = {*skeleton.children(-1), *skeleton.above(self.anatomy.carriers)}, pose.copy()
        for bone, twin in enumerate(self.twins):
            if twin is None:
                continue
            axes = quaternions.to_matrix(neutral[bone]).T @ (FLIP[:, None] * quaternions.to_matrix(neutral[twin]))
            solved.scale[:, bone] = pose.scale[:, twin][:, np.abs(axes).argmax(1)]
            orient_in_world(solved, bone, quaternions.multiply(turns[:, twin], neutral[bone]))
            if bone not in carrying:
                moved = pose.translation[:, twin] - self.reference.translation[0, twin]
                mirror = inverted(self._move_axes(bone)) @ (FLIP[:, None] * self._move_axes(twin))
                solved.translation[:, bone] = self.reference.translation[0, bone] + applied(mirror, moved)
            elif not skeleton.bones[bone].connected:
                # A root that lies off the middle stays as far from the body. Whatever it does, the hips are mirrored.
                lopsided = (self._places[bone] - FLIP * self._places[twin]) * self._is_standing(bone)
                wanted = heads[:, twin] + quaternions.rotate(turns[:, twin], lopsided)
                solved.shift(bone, applied(inverted(pose.to_world[:, :3, :3]), wanted - solved.heads([bone])[:, 0]))
        return quietened(solved, pose, [])

    def _is_standing(self, bone: int) -> bool:
        """Whether the reference pose has a bone in its place. One from a clip has left its root behind."""
        below = [each for each in self.anatomy.carriers if bone in self.reference.skeleton.lineage(each)[:-1]]
        return not self.reference.translation[0, below].any()

    def _move_axes(self, bone: int) -> Floats:
        """The directions in the reference pose along which a bone's translation moves it."""
        reference, parent = self.reference, self.reference.skeleton.bones[bone].parent
        above = reference.matrices([parent])[:, 0, :3, :3] if parent >= 0 else np.eye(3)[None]
        return np.asarray(reference.to_world[0, :3, :3] @ kinematics.spaces(reference.skeleton, bone, above)[1][0])


def symmetry_of(pose: Pose, skin: Skin | None) -> Symmetry:
    figure, stage = None, pose.to_world[0]
    with suppress(IKError):
        figure = figure_of(pose, skin)
    if figure:
        anatomy, reference = figure.anatomy, reference_of(with_tips(pose, figure.anatomy.tips), figure, learns=False)
    else:
        anatomy = anatomy_of(pose, skin, needs_legs=False)
        reference = plain(pose, humanoid.facing(pose.skeleton, stage))
    # A rest pose that does not stand faces nowhere, and -Y is the usual way.
    left = stage[:3, :3] @ inverted(reference.pose.to_world[0, :3, :3]) @ LEFT if reference.is_rest else LEFT
    left = perpendicular(UP, left)
    hips = transform(stage, pose.skeleton.rest[anatomy.hips, :3, 3]).mean(0)
    if not reference.is_rest or norm((hips - stage[:3, 3]) * LEVEL) > 1.5 * anatomy.size:
        hips = stage[:3, 3]  # a BVH may rest where its capture began
    return Symmetry(anatomy, figure, reference.pose.of_first(pose.skeleton), left, hips * LEVEL)


def _twins(skeleton: Skeleton, places: Floats) -> list[int | None]:
    """From the top down, the children of twins pair off by the shape of all that hangs from them."""
    counts, centres = np.ones(len(skeleton)), places.copy()
    for bone in reversed(range(len(skeleton))):
        if (parent := skeleton.bones[bone].parent) >= 0:
            counts[parent] += counts[bone]
            centres[parent] += centres[bone]
    shapes, size = np.stack([places, centres / counts[:, None]], axis=1), float(norm(np.ptp(places, axis=0))) or 1.0

    def unlike(pair: tuple[int, ...]) -> float:
        one, other = pair
        apart = float(norm(shapes[one] - FLIP * shapes[other]).mean()) / size
        return apart + NEAR / 2 * abs(counts[one] - counts[other]) / max(counts[one], counts[other])

    twins = _namesakes(skeleton)
    for bone in range(-1, len(skeleton)):
        if (twin := twins.get(bone) if bone >= 0 else bone) is None or twin < bone:
            continue
        sides = ([each for each in skeleton.children(top) if each not in twins] for top in (bone, twin))
        # Of equally good pairs, a bone in the middle takes itself.
        for one, other in sorted(product(*sides), key=lambda pair: (round(unlike(pair), 4), pair[0] != pair[1])):
            if not (one in twins or other in twins) and (one == other or unlike((one, other)) < NEAR):
                twins |= {one: other, other: one}
    return [twins.get(bone) for bone in range(len(skeleton))]


def _namesakes(skeleton: Skeleton) -> dict[int, int]:
    """The bones whose names differ by their side alone. That settles controls, which may lie anywhere."""
    marks, alike = {mark for each in hints.SIDES.values() for mark in each}, defaultdict(list)
    for bone, name in enumerate(skeleton.names):
        if side := hints.side_of(name):
            alike[tuple(each for each in map(str.lower, TOKEN.findall(name)) if each not in marks)].append((side, bone))
    pairs = (each for each in alike.values() if sorted(side for side, _ in each) == sorted(hints.SIDES))
    return {one: other for (_, first), (_, second) in pairs for one, other in ((first, second), (second, first))}
