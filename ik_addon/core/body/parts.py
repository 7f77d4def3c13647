"""The parts of a body that may touch the ground, each as a few points of its skin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints, inverted, norm, transform, unit
from ..pose import Pose
from ..skin import Skin
from ..text import matches, words
from .anatomy import CLOTH_WORDS, END_WORDS, Anatomy
from .sole import Sole, spread

# Lengths are in sizes.
SMALL = 0.19  # a bone whose flesh all lies this near belongs to its parent, as a finger to its hand
REACH = 0.65  # a part that never comes this near to the lowest joint is on no floor, step or seat
FLESH = 0.02  # around a bare bone. It is the least that a limb has, so that a guess never lifts a body
ERROR, MOST_POINTS, MOST_VERTICES = 0.002, 32, 1500  # by which the chosen points may miss a part's lowest
SLACK = 0.05  # of its height above the floor, by which they may miss it besides
FILLERS, FILLER_SPACING = 6, 0.12  # further points, so that no bump comes up between those
LOOKS = 0.03, 160  # seconds between the poses for which points are chosen, and the most poses
# Down, and 27 degrees from it all round: where the ground may be.
DOWNWARD = unit(
    np.array([[0.0, 0.0, -1.0], *([np.cos(turn), np.sin(turn), -2.0] for turn in np.arange(6) * np.pi / 3)])
)
AROUND = np.array([[np.cos(turn), np.sin(turn), 0.0] for turn in np.arange(8) * np.pi / 4])  # where a riser may be


@dataclass(frozen=True, eq=False)
class Patch:
    """Skinned points: each is the sum over `bones` of the bone's matrix times its row of `points`."""

    name: str
    bone: int
    bones: list[int]
    points: Floats  # (points, bones, 4)
    sole: Sole | None = None  # of a foot, whose points come first
    guessed: bool = False  # there is no skin, and its real surface lies further out
    above: int = -1  # the bone of the part that it hangs from


@dataclass(frozen=True, eq=False)
class Body:
    """Arrays have the same number of points for each patch; a patch that has fewer repeats its first."""

    anatomy: Anatomy
    patches: list[Patch]  # the feet come first, in the order of the legs

    @property
    def size(self) -> float:
        return self.anatomy.size

    @cached_property
    def soles(self) -> list[Sole]:
        return [patch.sole for patch in self.patches if patch.sole]

    @cached_property
    def is_foot(self) -> Bools:
        return np.arange(len(self.patches)) < len(self.soles)

    @cached_property
    def sizes(self) -> Floats:
        """What is small for each patch: a short leg's foot is seen against that leg."""
        return np.where(self.is_foot, self.anatomy.leg, self.size)

    @cached_property
    def is_guessed(self) -> Bools:
        return np.array([patch.guessed for patch in self.patches])

    @cached_property
    def bones(self) -> list[int]:
        return sorted({bone for patch in self.patches for bone in patch.bones})

    @cached_property
    def real(self) -> Bools:
        """`(patches, points)`: which are no repeats."""
        counts = np.array([len(patch.points) for patch in self.patches])
        return np.arange(counts.max()) < counts[:, None]

    @cached_property
    def table(self) -> Floats:
        """`(patches, points, bones, 4)`"""
        table = np.zeros((*self.real.shape, len(self.bones), 4), order="F")
        for rows, patch, real in zip(table, self.patches, self.real, strict=True):
            rows[:, np.searchsorted(self.bones, patch.bones)] = patch.points[np.arange(len(real)) * real]
        return table

    @cached_property
    def links(self) -> Ints:
        """Rows of a foot's number and two of its points, between which its sole runs straight."""
        rows = [(foot, *link) for foot, sole in enumerate(self.soles) for link in sole.links]
        return np.array(rows, int).reshape(-1, 3)

    @cached_property
    def joined(self) -> list[tuple[int, int]]:
        """The pairs of patches, other than feet, that meet at a joint."""
        numbers = {patch.bone: number for number, patch in enumerate(self.patches)}
        return [(numbers[each.bone], numbers[each.above]) for each in self.patches if each.above in numbers]

    def points(self, pose: Pose) -> Floats:
        """`(frames, patches, points, 3)` in the world."""
        return self.skinned(pose.world_matrices(self.bones))

    def skinned(self, matrices: Floats) -> Floats:
        return skinned(matrices, self.table)

    def centres(self, matrices: Floats) -> Floats:
        """`(frames, patches, 3)`: the mean of each one's points."""
        return skinned(matrices, np.einsum("pkbi,pk->pbi", self.table, self.real / self.real.sum(1, keepdims=True)))

    def only(self, patches: Ints) -> "Body":
        return Body(self.anatomy, [self.patches[each] for each in patches])


def patches_of(
    pose: Pose,
    anatomy: Anatomy,
    soles: Sequence[Sole],
    skin: Skin | None,
    left_out: str | None,
    step: float,
    also: Sequence[int] = (),
) -> list[Patch]:
    """The feet, and the other parts apart from the bones that the patterns `left_out` match; with None, no others.

    Their points are chosen for frames throughout the clip, and `also` for these.
    """
    every = max(round(LOOKS[0] / step), len(pose) // LOOKS[1], 1)
    looks = pose[np.union1d(np.arange(0, len(pose), every), np.array(also[: LOOKS[1]], int))].precise()
    skeleton, matrices, size = pose.skeleton, looks.world_matrices(), anatomy.size
    owners = _owners(looks, anatomy, skin, left_out)
    floor = matrices[:, anatomy.joints, 2, 3].min(1, keepdims=True)
    heights = matrices[..., 2, 3] - floor
    is_sparse = np.arange(len(looks)) % 4 == 0  # of the poses in which a part is well above the floor, these do
    of_vertex = owners[skin.heaviest] if skin else np.zeros(0, int)
    if skin and skin.props is not None:
        of_vertex[skin.props] = -1
    patches = []
    for leg, sole in zip(anatomy.named, soles, strict=True):
        patch = Patch(leg.foot, sole.leg.ankle, sole.bones, sole.points, sole)
        if skin and len(vertices := np.flatnonzero(of_vertex == patch.bone)):
            patch = _with_lowest(patch, looks, matrices, skin, vertices, anatomy.leg)
        patches.append(patch)
    for bone in sorted(set(owners.tolist()) - {-1, *(patch.bone for patch in patches)}):
        if skin is None:
            patches.append(_rod(looks, bone, size))
        elif len(vertices := np.flatnonzero(of_vertex == bone)):
            extent = norm(transform(looks.to_world[0], skin.positions[vertices]) - _rest(looks)[bone]).max()
            if len(low := np.flatnonzero(heights[:, bone] - extent < np.where(is_sparse, REACH, 0.0) * size)):
                empty = Patch(skeleton.names[bone], bone, [], np.zeros((0, 0, 4)))
                patches.append(_with_lowest(empty, looks, matrices[low], skin, vertices, size, floor[low, 0]))
    above = [owners[bone.parent] if bone.parent >= 0 else -1 for bone in skeleton.bones]
    return [
        patch if patch.sole else replace(patch, above=int(above[patch.bone]))
        for patch in patches
        if patch.sole or (skinned(matrices[:, patch.bones], patch.points)[..., 2] - floor).min() < REACH * size
    ]


def skinned(matrices: Floats, table: Floats) -> Floats:
    """`(frames, ..., 3)`, for a `table` `(..., bones, 4)` and those bones' `matrices`."""
    rows = table.reshape(-1, 4 * table.shape[-2], order="F")
    return (
        (rows @ matrices[:, :, :3].transpose(2, 3, 1, 0).reshape(3, -1, len(matrices)))
        .reshape(3, *table.shape[-3::-1], -1)
        .T
    )


def _rest(pose: Pose) -> Floats:
    return transform(pose.to_world[0], pose.skeleton.rest[:, :3, 3])


def _owners(pose: Pose, anatomy: Anatomy, skin: Skin | None, left_out: str | None) -> Ints:
    """For each bone, the one whose part its flesh belongs to; -1 for none."""
    skeleton, rest = pose.skeleton, _rest(pose)
    owners, ankles = np.full(len(skeleton), -1), [leg.ankle for leg in anatomy.legs]
    extents = np.zeros(len(skeleton))
    if skin:
        bones = skin.heaviest
        np.maximum.at(extents, bones, norm(transform(pose.to_world[0], skin.positions) - rest[bones]))
    for index in reversed(range(len(skeleton))):
        if (parent := skeleton.bones[index].parent) >= 0 and (extents[index] or not skin):
            extents[parent] = max(extents[parent], extents[index] + float(norm(rest[index] - rest[parent])))
    patterns = (left_out or "").split(",")
    dropped = set[int]()
    for index, bone in enumerate(skeleton.bones):
        above = owners[bone.parent] if bone.parent >= 0 else -1
        if index in ankles or above in ankles:
            owners[index] = index if index in ankles else above
        elif bone.parent in dropped or words(bone.name) & CLOTH_WORDS or matches(bone.name, patterns):
            dropped.add(index)
        elif left_out is not None and (above >= 0 or index in anatomy.carriers) and (skin or index in anatomy.joints):
            is_small = extents[index] < SMALL * anatomy.size and (skin or not words(bone.name) & {"hand", "wrist"})
            owners[index] = above if is_small and above >= 0 else index
    return owners


def _with_lowest(
    patch: Patch, pose: Pose, matrices: Floats, skin: Skin, vertices: Ints, size: float, floor: Floats | None = None
) -> Patch:
    """`patch` with those of `vertices` that come lowest in these poses, on level ground or on a slope.

    A pose counts for less the higher the part is above its `floor`.
    """
    vertices = vertices[:: len(vertices) // MOST_VERTICES + 1]
    moving, weights = skin.table(vertices)
    bones = sorted({*moving, *patch.bones})
    known = len(patch.points)
    points = np.zeros((known + len(vertices), len(bones), 4))
    points[:known, np.searchsorted(bones, patch.bones)] = patch.points
    at_rest = np.column_stack([skin.positions[vertices], np.ones(len(vertices))])
    local = np.einsum("bij,kj->kbi", inverted(pose.skeleton.rest[moving]), at_rest)
    points[known:, np.searchsorted(bones, moving)] = local * weights[..., None]
    ways = np.concatenate([DOWNWARD, AROUND]) if patch.sole else DOWNWARD
    around = matrices[:, bones, :3]  # from the first bone, so that single precision is enough
    around[..., 3] -= around[:, :1, :, 3].copy()
    along = (ways / size @ around).swapaxes(1, 2).reshape(-1, 4 * len(bones))
    reach = along.astype(np.float32) @ points.reshape(len(points), -1).T.astype(np.float32)
    best, chosen = reach.max(1), list(range(known))
    if floor is not None:
        best -= SLACK * np.maximum((matrices[:, bones[0], 2, 3] - floor) / size - best[:: len(ways)], 0.0).repeat(
            len(ways)
        )
    error = best - reach[:, :known].max(1, initial=-np.inf)
    while len(chosen) < max(MOST_POINTS, known + 2 * FILLERS) and (error.max() > ERROR or not chosen):
        chosen.append(int(reach[error.argmax()].argmax()))
        error = np.minimum(error, best - reach[:, chosen[-1]])
    if not known:
        pool = np.concatenate([chosen, np.flatnonzero((reach > best[:, None] - 5 * ERROR).any(0))])
        places = skinned(matrices[:1, bones], points[pool])[0] / size
        chosen = pool[spread(places, list(range(len(chosen))), FILLER_SPACING, FILLERS)].tolist()
    chosen[max(known, 1) :] = sorted(chosen[max(known, 1) :])  # an edit often changes only the order of finding them
    used = np.flatnonzero(points[chosen, :, 3].any(0))
    return Patch(patch.name, patch.bone, [bones[each] for each in used], points[chosen][:, used], patch.sole)


def _rod(pose: Pose, bone: int, size: float) -> Patch:
    """Thin flesh around a bare bone's head, and around those of its children."""
    skeleton, rest = pose.skeleton, pose.skeleton.rest
    ends = [bone, *(each for each in skeleton.children(bone) if not words(skeleton.names[each]) & END_WORDS - {"hand"})]
    centres = transform(inverted(rest[bone]), rest[ends, :3, 3])
    radius = FLESH * size / norm(pose.to_world[0, :3, :3].T).mean()
    points = (centres[:4, None] + radius * np.concatenate([np.eye(3), -np.eye(3)])).reshape(-1, 3)
    return Patch(
        skeleton.names[bone], bone, [bone], np.column_stack([points, np.ones(len(points))])[:, None], None, True
    )
