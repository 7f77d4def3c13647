"""The parts of a body as the measure sees them: all of their skin, or a guess at it around a bare skeleton."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from ..arrays import UP, Floats, Ints, inverted, norm, unit
from ..body import sole
from ..body.anatomy import CLOTH_WORDS, Anatomy
from ..body.legs import LegBones
from ..geometry.surface import Surface
from ..pose import Pose
from ..skeleton import Skeleton
from ..skin import Skin
from ..text import matches, words

# Lengths are in sizes.
DIGIT = 0.15  # a bone whose flesh all lies this near is read with its parent, as a finger with its hand
MOST_VERTICES = 3000  # of a part; a denser one is read at an even share of its vertices
SOLE_SPACING, SOLE_POINTS = 0.035, 16  # points that are added under a coarse sole, for a stair's nose to meet
BARE_FLESH = 0.065  # around a bare joint, give or take as much: from a finger's to a trunk's
SOLE_DOUBT = 0.012  # by which a shoe may differ from the sole that is assumed under a bare foot
SAMPLES = 100  # frames that show how a foot stands
BOX = np.array(list(product((0, 1), repeat=3)))
DIRECTIONS = unit(np.array([each for each in product((-1.0, 0.0, 1.0), repeat=3) if any(each)]))


@dataclass(frozen=True, eq=False)
class Part:
    """Most parts never come near the ground, so only their `box` is ever worked out."""

    name: str
    bone: int
    skeleton: Skeleton
    skin: Skin
    vertices: Ints
    size: float  # the body's, in the rig's units
    down: Floats | None  # of a foot: toward its sole, in the rig's space at rest
    can_sit: bool  # it is the pelvis or a thigh
    doubt: float  # in sizes: how far the real skin may be from this one, either way

    @property
    def is_foot(self) -> bool:
        return self.down is not None

    @cached_property
    def box(self) -> Floats:
        """`(8, 3)` around the part at rest, in its bone's space."""
        rest = self.skeleton.rest[self.bone]
        places = inverted(rest[:3, :3]) @ (self.skin.positions[self.vertices] - rest[:3, 3]).T
        return np.where(BOX, places.max(1), places.min(1))

    @cached_property
    def skinning(self) -> tuple[list[int], Floats, Ints]:
        """Bones; points `(points, bones, 4)` that their matrices turn into the skin; and those that outline it."""
        bones, weights = self.skin.table(self.vertices)
        places = self.skin.positions[self.vertices]
        own = np.column_stack([places, np.ones(len(places))]) @ np.swapaxes(inverted(self.skeleton.rest[bones]), 1, 2)
        points, outline = np.swapaxes(own, 0, 1) * weights[..., None], np.unique((places @ DIRECTIONS.T).argmax(0))
        if self.down is None:
            return bones, points, outline
        # The foot and its toe each have corners of their own, on which it may stand as the heel lifts.
        is_under, owners = places @ self.down > (places @ self.down).max() - SOLE_SPACING * self.size, weights.argmax(1)
        for own in (np.flatnonzero(is_under & (owners == each)) for each in np.unique(owners[is_under])):
            outline = np.union1d(outline, own[(places[own] @ DIRECTIONS[DIRECTIONS @ self.down > 0].T).argmax(0)])
        under = outline[is_under[outline]]
        first, second = (under[each] for each in np.triu_indices(len(under), 1))
        shares = np.array([0.25, 0.5, 0.75])[:, None, None]
        between = (places[first] + shares * (places[second] - places[first])).reshape(-1, 3)
        known = list(range(len(under)))
        added = sole.spread(np.concatenate([places[under], between]), known, SOLE_SPACING * self.size, SOLE_POINTS)
        share, pair = np.divmod(np.array(added[len(under) :], int) - len(under), max(len(first), 1))
        filled = points[first[pair]] + shares[share] * (points[second[pair]] - points[first[pair]])
        return bones, np.concatenate([points, filled]), np.append(outline, len(points) + np.arange(len(filled)))


def parts_of(pose: Pose, anatomy: Anatomy, skin: Skin | None, left_out: str, surface: Surface) -> list[Part]:
    """The feet come first. `left_out` has patterns for the bones that are no part of the body."""
    skeleton, frames = pose.skeleton, np.arange(0, len(pose), len(pose) // SAMPLES + 1)
    sampled, is_bare = pose[frames].precise(), skin is None
    size = anatomy.size / float(norm(pose.to_world[0, :3, :3].T).mean())
    feet = [skeleton.index(leg.foot) for leg in anatomy.named]
    skin = skin or _bare_joints(skeleton, anatomy, size)
    reach, guessed = _reach(skeleton, skin), set[int]()
    for number, (foot, leg) in enumerate(zip(feet, anatomy.legs, strict=True)):
        if is_bare or not reach[skeleton.bones[foot].parent]:
            skin = skin.joined(_bare_foot(pose, frames, leg, anatomy.leg, surface))
            guessed.add(foot)
        elif not reach[foot]:  # it stands on the skin of the bone above
            feet[number] = skeleton.bones[foot].parent

    owners, has_skin = np.full(len(skeleton) + 1, -1), np.bincount(skin.heaviest, minlength=len(skeleton)) > 0
    ignored = set[int]()
    for index, bone in enumerate(skeleton.bones):
        above = owners[bone.parent]
        if index in feet or above in feet:
            owners[index] = index if index in feet else above
        elif bone.parent in ignored or words(bone.name) & CLOTH_WORDS or matches(bone.name, left_out.split(",")):
            ignored.add(index)
        else:
            is_digit = reach[index] < (DIGIT + is_bare * BARE_FLESH / 2) * size and above >= 0 and has_skin[above]
            owners[index] = above if is_digit else index
    of_vertex = owners[skin.heaviest] if skin.props is None else np.where(skin.props, -1, owners[skin.heaviest])

    names = {foot: leg.foot for foot, leg in zip(feet, anatomy.named, strict=True)}
    turns = sampled.world_matrices(feet)[..., :3, :3] @ inverted(skeleton.rest[feet, :3, :3]) if feet else None
    downs = dict(zip(feet, () if turns is None else -unit(np.median(UP @ turns, axis=0)), strict=True))
    parts, seats = [], set(skeleton.above(anatomy.hips)) & set(anatomy.joints)
    for own in dict.fromkeys([*feet, *np.unique(of_vertex[of_vertex >= 0]).tolist()]):
        if len(vertices := np.flatnonzero(of_vertex == own)):
            doubt = SOLE_DOUBT if own in guessed else BARE_FLESH * is_bare
            vertices, name = vertices[:: len(vertices) // MOST_VERTICES + 1], names.get(own, skeleton.names[own])
            parts.append(Part(name, own, skeleton, skin, vertices, size, downs.get(own), own in seats, doubt))
    return parts


def _reach(skeleton: Skeleton, skin: Skin) -> Floats:
    """How far from each bone's head its skin goes, with that of the bones below it; zero if there is none."""
    heads, reach = skeleton.rest[:, :3, 3], np.zeros(len(skeleton))
    np.maximum.at(reach, skin.heaviest, norm(skin.positions - heads[skin.heaviest]))
    lengths = norm(heads - heads[[bone.parent for bone in skeleton.bones]])
    for index, bone in reversed(list(enumerate(skeleton.bones))):
        if reach[index] and bone.parent >= 0:
            reach[bone.parent] = max(reach[bone.parent], reach[index] + lengths[index])
    return reach


def _bare_joints(skeleton: Skeleton, anatomy: Anatomy, size: float) -> Skin:
    """A ball around each joint above the ankles."""
    in_feet = {bone for leg in anatomy.legs for bone in skeleton.subtree(leg.ankle)}
    bones = np.repeat([bone for bone in anatomy.joints if bone not in in_feet], len(DIRECTIONS))
    positions = skeleton.rest[bones, :3, 3] + BARE_FLESH * size * np.resize(DIRECTIONS, (len(bones), 3))
    return Skin(positions, np.arange(len(bones)), bones, np.ones(len(bones)))


def _bare_foot(whole: Pose, frames: Ints, leg: LegBones, length: float, surface: Surface) -> Skin:
    """A sole of ordinary proportions, which is flat as the foot usually is while it stands."""
    pose, later = whole[frames].precise(), whole[np.minimum(frames + 1, len(whole) - 1)].precise()
    near = surface.closest(ankles := pose.heads([leg.ankle]), frames)
    heights, steps = np.nan_to_num(near.distances[:, 0], posinf=1e30), (later.heads([leg.ankle]) - ankles)[:, 0]
    found = sole.measure(pose, leg, None, sole.standing(heights, steps), near.normals[:, 0], length)
    positions = np.einsum("bij,kbj->ki", pose.skeleton.rest[found.bones, :3], found.points)
    vertices, columns = np.nonzero(found.points[..., 3])
    return Skin(positions, vertices, np.array(found.bones)[columns], found.points[vertices, columns, 3])
