"""The whole skin in short, roughly convex sections, as it meets a set from any side."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from ..arrays import Floats, Ints, inverted, norm, unit
from ..pose import Pose
from ..skeleton import Skeleton
from ..skin import Skin
from ..text import matches, words
from .anatomy import CLOTH_WORDS, Anatomy

# Lengths are in sizes.
SPACING = 0.018  # between the points that are kept: an edge comes in between two by less than half of that
SHORTEST = 0.2  # no section is cut shorter, nor shorter than it is wide
DIGIT = 0.16  # a bone whose flesh all lies this near is part of its parent, as a jaw is of the head
SWELL = 1.25  # by which a pose may take skin further from its section's centre
BARE_TRUNK, BARE_LIMB, BARE_END = 0.09, 0.04, 0.015  # flesh around bare bones: on the thin side of a human's
DIRECTIONS = unit(np.array([each for each in product((-1.0, 0.0, 1.0), repeat=3) if any(each)]))


@dataclass(frozen=True, eq=False)
class Section:
    bone: int
    part: int  # the bone that stands for it, as a wrist does for the fingers
    bones: list[int]
    table: Floats  # (points, bones, 4): a point is the sum over the bones of each one's matrix times its row
    rest: Floats  # (points, 3) in the rig's space
    quarters: Ints  # (points,): which of four each is in
    radius: float  # about the mean of its points, in the world

    def points(self, matrices: Floats, frames: Ints) -> Floats:
        """`(frames, points, 3)`, from the world matrices of all bones."""
        return _skinned(matrices[frames[:, None], self.bones], self.table)


@dataclass(frozen=True, eq=False)
class Flesh:
    """The first section is in the middle of the trunk, and each other hangs from an earlier one."""

    anatomy: Anatomy
    sections: list[Section]
    parents: Ints
    names: dict[int, str]  # of the parts
    skin: Skin | None  # the rig's own; without one, its flesh is a guess

    @property
    def is_guessed(self) -> bool:
        return self.skin is None

    @cached_property
    def radii(self) -> Floats:
        return np.array([each.radius for each in self.sections])

    @cached_property
    def parts(self) -> Ints:
        return np.array([each.part for each in self.sections])

    def centres(self, matrices: Floats) -> Floats:
        """`(frames, sections, 3)`"""
        table = np.zeros((len(self.sections), matrices.shape[1], 4))
        for row, each in zip(table, self.sections, strict=True):
            row[each.bones] = each.table.mean(0)
        return _skinned(matrices, table)

    def points(self, sections: Ints, matrices: Floats, frames: Ints) -> Floats:
        return np.concatenate([self.sections[each].points(matrices, frames) for each in sections], 1)


def flesh_of(pose: Pose, anatomy: Anatomy, skin: Skin | None, left_out: str) -> Flesh:
    """The pose has the anatomy's tips. `left_out` has patterns for the bones that are no part of the body."""
    skeleton, scale = pose.skeleton, float(norm(pose.to_world[0, :3, :3].T).mean())
    size, real = anatomy.size / scale, skin
    skin = skin or bare_skin(pose, anatomy)
    owners, sections = _owners(skeleton, anatomy, skin, left_out, size), []
    bones = skin.heaviest if skin.props is None else np.where(skin.props, -1, skin.heaviest)
    for bone in np.unique(bones[owners[bones] >= 0]).tolist():
        own = np.flatnonzero(bones == bone)
        for vertices in _cut(skin.positions, own[_thinned(skin.positions[own], SPACING * size)], SHORTEST * size):
            (moving, weights), rest = skin.table(vertices), skin.positions[vertices]
            local = np.einsum("bij,kj->kbi", inverted(skeleton.rest[moving]), np.insert(rest, 3, 1.0, 1))
            apart = rest - rest.mean(0)
            quarters = (apart @ _axes(apart)[:, 1:] > 0) @ np.array([1, 2])
            radius = float(norm(apart).max()) * scale * SWELL
            sections.append(
                Section(bone, int(owners[bone]), moving, local * weights[..., None], rest, quarters, radius)
            )
    order, parents = _tree(skeleton, anatomy, sections)
    names = {each.part: skeleton.names[each.part] for each in sections}
    names |= {leg.ankle: named.foot for leg, named in zip(anatomy.legs, anatomy.named, strict=True)}
    return Flesh(anatomy, [sections[each] for each in order], parents, names, real)


def _skinned(matrices: Floats, table: Floats) -> Floats:
    rows = np.swapaxes(matrices[:, :, :3], 1, 2).reshape(3 * len(matrices), 4 * table.shape[1])
    return np.swapaxes((rows @ table.reshape(len(table), -1).T).reshape(len(matrices), 3, len(table)), 1, 2)


def _owners(skeleton: Skeleton, anatomy: Anatomy, skin: Skin, left_out: str, size: float) -> Ints:
    """For each bone and for none, the part that it belongs to, or -1."""
    heads, reach = skeleton.rest[:, :3, 3], np.zeros(len(skeleton))
    np.maximum.at(reach, skin.heaviest, norm(skin.positions - heads[skin.heaviest]))
    for index, bone in reversed(list(enumerate(skeleton.bones))):
        if reach[index] and bone.parent >= 0:
            reach[bone.parent] = max(reach[bone.parent], reach[index] + float(norm(heads[index] - heads[bone.parent])))
    ends = {*(leg.ankle for leg in anatomy.legs), *(arm.wrist for arm in anatomy.arms)}
    owners = np.full(len(skeleton) + 1, -1)
    for index, bone in enumerate(skeleton.bones):
        above = owners[bone.parent]
        if index in anatomy.carriers:
            owners[index] = index
        elif above >= 0 and not (words(bone.name) & CLOTH_WORDS or matches(bone.name, left_out.split(","))):
            owners[index] = above if above in ends or (index not in ends and reach[index] < DIGIT * size) else index
    return owners


def _thinned(places: Floats, spacing: float) -> Ints:
    """The outermost point in each cell of a grid, and in each direction."""
    order = np.argsort(-norm(places - places.mean(0)))
    cells = ((places[order] - places.min(0)) / spacing).astype(np.int64) @ np.array([1, 2**20, 2**40])
    return np.union1d(order[np.unique(cells, return_index=True)[1]], (places @ DIRECTIONS.T).argmax(0))


def _axes(apart: Floats) -> Floats:
    """Principal axes as columns, the longest last."""
    return np.asarray(np.linalg.eigh(apart.T @ apart)[1])


def _cut(positions: Floats, vertices: Ints, shortest: float) -> list[Ints]:
    apart = positions[vertices] - positions[vertices].mean(0)
    own = apart @ _axes(apart)
    _, width, length = np.ptp(own, axis=0)
    count = max(round(length / max(width, shortest)), 1)
    slices = np.minimum((own[:, 2] - own[:, 2].min()) * count // max(length, 1e-12), count - 1)
    return [vertices[slices == each] for each in np.unique(slices)]


def _tree(skeleton: Skeleton, anatomy: Anatomy, sections: list[Section]) -> tuple[list[int], Ints]:
    """The shortest tree through the sections that keeps to the bones (Prim's): their order, and each one's parent."""
    centres, heads = np.array([each.rest.mean(0) for each in sections]), skeleton.rest[:, :3, 3]
    bones, lines = [each.bone for each in sections], np.zeros((len(sections), len(skeleton)))
    for line, bone in zip(lines, bones, strict=True):
        line[skeleton.lineage(bone)] = 1.0
    hops = lines.sum(1)[:, None] + lines.sum(1) - 2 * lines @ lines.T
    costs = norm(centres[:, None] - centres) + hops * np.ptp(centres)
    shoulders = [arm.shoulder for arm in anatomy.arms] or anatomy.hips
    first = int(norm(centres - (heads[anatomy.hips].mean(0) + heads[shoulders].mean(0)) / 2).argmin())
    order, parents = [first], [0]
    while len(order) < len(sections):
        costs[:, order[-1]] = np.inf
        parent, child = divmod(int(costs[order].argmin()), len(sections))
        order.append(child)
        parents.append(parent)
    return order, np.array(parents)


def bare_skin(pose: Pose, anatomy: Anatomy) -> Skin:
    """Balls along each bone. The pose has the anatomy's tips."""
    skeleton, size = pose.skeleton, anatomy.size / float(norm(pose.to_world[0, :3, :3].T).mean())
    heads, places, bones = skeleton.rest[:, :3, 3], [], list[int]()
    wrists = [arm.wrist for arm in anatomy.arms]
    ends = {bone for top in (*wrists, *(leg.ankle for leg in anatomy.legs)) for bone in skeleton.subtree(top)}
    tops = (*(arm.shoulder for arm in anatomy.arms), *(leg.joints[0] for leg in anatomy.legs))
    limbs = {bone for top in tops for bone in skeleton.subtree(top)}
    for bone in anatomy.joints:
        below = [heads[each] for each in skeleton.children(bone) if each in anatomy.joints]
        is_thin = bone in limbs or any(each in tops for each in skeleton.children(bone) if each not in anatomy.hips)
        radius = (BARE_END if bone in ends else BARE_LIMB if is_thin else BARE_TRUNK) * size
        tail = heads[bone] + skeleton.rest[bone, :3, 1] * min(skeleton.bones[bone].length, BARE_TRUNK * size)
        for end in below or [tail]:
            centres = np.linspace(heads[bone], end, 2 + int(norm(end - heads[bone]) / (BARE_LIMB * size)))
            places.append((centres[:, None] + radius * DIRECTIONS).reshape(-1, 3))
            bones += [bone] * len(places[-1])
    triangles = (_ball() + np.arange(0, len(bones), len(DIRECTIONS))[:, None, None]).reshape(-1, 3)
    return Skin(np.concatenate(places), np.arange(len(bones)), np.array(bones), np.ones(len(bones)), None, triangles)


def _ball() -> Ints:
    """The faces between `DIRECTIONS`: each goes from the middle of a cube's face to an edge and on to a corner."""
    kinds = np.count_nonzero(DIRECTIONS, axis=1)
    follows = (DIRECTIONS @ DIRECTIONS.T > 0.7) & (kinds[:, None] + 1 == kinds)
    return np.argwhere(follows[:, :, None] & follows[None])
