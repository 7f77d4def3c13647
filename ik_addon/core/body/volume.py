"""The volume of a body, from its skin: a solid for each part, and points on the limbs that should stay out of them."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import UP, Floats, Ints, across, applied, cross, inverted, norm, perpendicular, transform, unit
from ..pose import Pose
from ..skin import Skin
from ..text import matches
from . import hints
from .figure import Figure
from .flesh import SkinPoints, guessed_skin, outline, samples_of
from .reference import FORWARD, Reference
from .solids import Grid, RadialMap, Spots

TRUNK, NECK, HEAD, THIGH, SHIN, FOOT = "trunk", "neck", "head", "thigh", "shin", "foot"
UPPER_ARM, FOREARM, HAND, FINGERS = "upper arm", "forearm", "hand", "fingers"
ARM, LEG = (UPPER_ARM, FOREARM, HAND, FINGERS), (THIGH, SHIN, FOOT)
BULK = (TRUNK, NECK, HEAD, THIGH)  # what a hand may rest on
CELLS = {TRUNK: 32, HEAD: 20, THIGH: 20}  # round a solid: about 3 cm on a human. The others have 12
PROBES = {UPPER_ARM: 12, FOREARM: 48, HAND: 16, FINGERS: 24, THIGH: 16, SHIN: 20, FOOT: 16}
# Flesh that presses flat, as a share of the part's radius. An upper arm lies in the side of any stout body.
GIVE = {UPPER_ARM: 1.0, THIGH: 0.5, SHIN: 0.2}
FREE_END = 0.75  # of an upper arm or a thigh: where it is clear of a shoulder or hip that lies deep in the trunk
GRIP = 0.015  # sizes: a hand that holds a hand or an arm closes round it
AXIS = 0.1, 0.85  # of the way from hips to shoulders: the ends of the trunk's axis
FACE = 0.4  # sizes: bones that start further from the head's joint are hair or the like
LOOSE = {"hair", "cape", "cloak", "weapon", "sword", "prop", "tail", "wing"}  # these get out of an arm's way
FEWEST = 8  # vertices that show a shape
SAMPLES_A_CELL = 6
KEY_SPACING = 0.1  # seconds between the poses in which the trunk and the thighs are measured


@dataclass(frozen=True, eq=False)
class Part:
    kind: str
    side: str
    bones: tuple[int, int]  # those that carry the two ends of its axis. The first carries a limb's part
    ends: Floats  # (2, 3), each in its bone's space
    fronts: Floats  # (2, 3): the body's front, likewise
    grid: Grid
    radius: float  # its usual one
    surface: SkinPoints  # the outermost skin
    probes: SkinPoints

    @property
    def name(self) -> str:
        return f"{self.side} {self.kind}".strip()


class Axis(NamedTuple):
    """A part's space on each frame."""

    origins: Floats  # (frames, 3)
    rotations: Floats  # (frames, 3, 3), with the front, the side and the axis as columns
    lengths: Floats

    @classmethod
    def of(cls, world: Floats, bones: tuple[int, int], ends: Floats, fronts: Floats) -> "Axis":
        matrices = world[:, list(bones)]
        start, end = np.swapaxes(transform(matrices, ends), 0, 1)
        line = unit(end - start)
        front = perpendicular(line, applied(matrices[..., :3, :3], fronts).sum(1))
        return cls(start, np.stack([front, cross(line, front), line], axis=-1), np.maximum(norm(end - start), 1e-9))

    def local(self, points: Floats) -> Floats:
        """`points` `(frames, points, 3)` in the world, in this space and in single precision.

        It is quickest where each coordinate of a frame's points lies side by side, as `SkinPoints` has them.
        """
        offsets = (np.swapaxes(points, 1, 2) - self.origins[..., None]).astype(np.float32)
        return np.swapaxes(np.swapaxes(self.rotations, 1, 2).astype(np.float32, "C") @ offsets, 1, 2)


class Gaps(NamedTuple):
    """Those of some points that are near a part, one row for each point and frame."""

    frames: Ints
    points: Ints
    distances: Floats  # from its skin; negative inside
    normals: Floats  # in the world


@dataclass(frozen=True, eq=False)
class Volume:
    parts: list[Part]
    size: float
    reference: Pose
    is_guessed: bool

    def find(self, kind: str, side: str = "") -> int | None:
        return next((number for number, part in enumerate(self.parts) if (part.kind, part.side) == (kind, side)), None)

    def of(self, kinds: Container[str], side: str | None = None) -> list[int]:
        return [number for number, part in enumerate(self.parts) if part.kind in kinds and side in (None, part.side)]

    def probes_of(self, parts: list[int]) -> Ints:
        return np.flatnonzero(np.isin(self.owners, parts))

    @cached_property
    def probes(self) -> SkinPoints:
        return SkinPoints.joined([part.probes for part in self.parts])

    @cached_property
    def owners(self) -> Ints:
        """The part of each probe."""
        return np.repeat(np.arange(len(self.parts)), [len(part.probes.points) for part in self.parts])

    @cached_property
    def carriers(self) -> Ints:
        """The bone that moves each part of a limb."""
        return np.array([part.bones[0] for part in self.parts])

    @cached_property
    def allowed(self) -> Floats:
        """`(parts, parts)`: how deep the probes of one may be in another; infinite for two that do not collide.

        What overlaps in the reference pose, as stout thighs or the halves of a skirt do, was modelled so.
        """
        allowed = np.array([[_give(one, other, self.size) for other in self.parts] for one in self.parts])
        standing, modelled = PosedVolume(self, self.reference, 1.0), np.zeros(allowed.shape)
        for other in np.flatnonzero(np.isfinite(allowed).any(0)):
            gaps = standing.gaps(standing.probes, np.flatnonzero(np.isfinite(allowed[self.owners, other])), other, 0.0)
            np.maximum.at(modelled[:, other], self.owners[gaps.points], -gaps.distances)
        return np.asarray(allowed + modelled)


class PosedVolume:
    """A volume through a clip. `step` is the seconds from one frame to the next."""

    def __init__(self, volume: Volume, pose: Pose, step: float) -> None:
        self.volume, self.world = volume, np.ascontiguousarray(pose.world_matrices())
        self.axes = [Axis.of(self.world, part.bones, part.ends, part.fronts) for part in volume.parts]
        self._step, self._spacing, self.maps = step, max(round(KEY_SPACING / step), 1), dict[int, RadialMap]()

    @cached_property
    def probes(self) -> Floats:
        """`(frames, probes, 3)` in the world."""
        return self.volume.probes.posed(self.world)

    @property
    def trunk_axes(self) -> Floats:
        """`(frames, 3, 3)`: as `Axis.rotations`. Without a trunk, only the last column is given, and is up."""
        trunk = self.volume.find(TRUNK)
        return np.tile(np.diag(UP), (len(self.world), 1, 1)) if trunk is None else self.axes[trunk].rotations

    def moved(self, pose: Pose, reshaped: Container[str]) -> "PosedVolume":
        """The same clip after a correction, which changes the shape of these kinds of parts only."""
        moved = PosedVolume(self.volume, pose, self._step)
        moved.maps = {at: each for at, each in self.maps.items() if self.volume.parts[at].kind not in reshaped}
        return moved

    def map_of(self, number: int) -> RadialMap:
        if number not in self.maps:
            part, last = self.volume.parts[number], len(self.world) - 1
            # Bellies and thighs change their shape as the body bends. The other parts are as good as rigid.
            keys = np.arange(0, last + self._spacing, self._spacing).clip(max=last)
            keys = keys if part.kind in (TRUNK, THIGH) else np.array([last // 2])
            axis = Axis(*(each[keys] for each in self.axes[number]))
            samples = axis.local(part.surface.posed(self.world[keys]))
            self.maps[number] = RadialMap.of(part.grid, samples, axis.lengths.astype(np.float32), self._spacing)
        return self.maps[number]

    def gaps(
        self,
        points: Floats,
        chosen: Ints,
        number: int,
        within: float,
        frames: Ints | None = None,
        motion: Floats | None = None,
    ) -> Gaps:
        """Of the `chosen` among `points` `(frames, points, 3)`, at least those `within` this of a part's skin.

        They may be of some `frames` only, on which the part may have made a rigid `motion` in the world.
        """
        frames, solid = np.arange(len(points)) if frames is None else frames, self.map_of(number)
        axis = Axis(*(each[frames] for each in self.axes[number]))
        if motion is not None:
            axis = Axis(transform(motion, axis.origins), motion[:, :3, :3] @ axis.rotations, axis.lengths)
        local = axis.local(np.swapaxes(np.swapaxes(points, 1, 2).take(chosen, 2), 1, 2))
        lengths = axis.lengths.astype(np.float32)
        beyond = local[..., 2] - np.minimum(np.maximum(local[..., 2], 0.0), lengths[:, None])
        rows, columns = np.nonzero(
            local[..., 0] ** 2 + local[..., 1] ** 2 + beyond**2 < max(solid.bounds.max() + within, 0.0) ** 2
        )
        if not len(rows):
            return Gaps(rows, columns, np.zeros(0), np.zeros((0, 3)))
        spots = Spots.of(local[rows, columns], lengths[rows])
        near = np.flatnonzero(spots.radius < solid.bounds[solid.grid.cells(spots)] + within)
        rows, columns = rows[near], columns[near]
        distances, normals = solid.distances(Spots(*(each[near] for each in spots)), frames[rows])
        return Gaps(rows, chosen[columns], distances, applied(axis.rotations[rows], normals))

    def middle(self, number: int) -> Floats:
        """`(frames, 3)`: of a part's axis."""
        axis = self.axes[number]
        return np.asarray(axis.origins + axis.rotations[..., 2] * axis.lengths[:, None] / 2)

    def clearance(self, probes: Ints, number: int, within: float) -> Floats:
        """On each frame, from a part to the nearest of these probes; at most `within`."""
        gaps, least = self.gaps(self.probes, probes, number, within), np.full(len(self.world), within)
        np.minimum.at(least, gaps.frames, gaps.distances)
        return least

    def overlaps(self, kinds: Container[str] = (*ARM, *LEG)) -> Iterator[tuple[int, Gaps]]:
        """Each part that these `kinds` should stay out of, with their probes near it, less what is allowed."""
        allowed, probes = self.volume.allowed[self.volume.owners], self.volume.probes_of(self.volume.of(kinds))
        for other in np.flatnonzero(np.isfinite(allowed[probes]).any(0)).tolist():
            chosen = probes[np.isfinite(allowed[probes, other])]
            gaps = self.gaps(self.probes, chosen, other, -allowed[chosen, other].min())
            yield other, gaps._replace(distances=gaps.distances + allowed[gaps.points, other])


def volume_of(figure: Figure, reference: Reference, skin: Skin | None, left_out: str = "") -> Volume | None:
    """None for a body that is not upright. `left_out` has patterns for bones whose skin, and all below it, is soft."""
    if not reference.is_upright:
        return None
    roles = _roles(figure, reference, left_out)
    is_guessed = skin is None
    if skin is not None:
        skin = _on_solved_bones(skin, figure, reference) if figure.is_control_rig else skin
        is_guessed = np.isin(skin.heaviest, list(_roles(figure, reference, "")[TRUNK, ""])).sum() < FEWEST
    skin = guessed_skin(figure, reference) if skin is None or is_guessed else skin
    pose, owners = reference.pose, skin.heaviest
    world = pose.world_matrices()
    # One bone to a vertex is near enough to lay out axes and to choose samples.
    places = transform((world[0] @ inverted(pose.skeleton.rest))[owners], skin.positions)
    triangles = np.zeros((0, 3), int) if skin.triangles is None else skin.triangles
    parts = []
    for (kind, side), bones in roles.items():
        is_own = np.isin(owners, bones)
        if skin.props is not None and kind != HEAD:  # a helmet is solid, and a sword is in the hand on purpose
            is_own &= ~skin.props
        if is_own.sum() < FEWEST:
            continue
        carriers, ends = _axis(figure, kind, side, world[0, :, :3, 3], places[is_own])
        back = inverted(world[0, list(carriers)])
        ends, fronts = transform(back, ends), unit(back[:, :3, :3] @ FORWARD)
        axis, cells = Axis.of(world, carriers, ends, fronts), CELLS.get(kind, 12)
        own_triangles = triangles[is_own[triangles].sum(1) > 1]
        samples = samples_of(skin, np.flatnonzero(is_own), own_triangles, SAMPLES_A_CELL * cells**2)
        at = samples.of(places)
        spots = Spots.of(axis.local(at[None])[0], axis.lengths[0])
        radius = float(np.median(spots.radius))
        grid = Grid(cells, float(np.clip(np.pi * radius / 2 / (axis.lengths[0] + np.pi * radius), 0.15, 0.49)))
        order = np.argsort(-spots.radius)
        outer = order[np.unique(replace(grid, count=cells * 3 // 2).cells(spots)[order], return_index=True)[1]]
        pool = np.flatnonzero(spots.along > FREE_END) if kind in (UPPER_ARM, THIGH) else np.arange(len(at))
        probes = pool[outline(at[pool], PROBES.get(kind, 0))]
        points = samples.only(np.concatenate([outer, probes])).skinned(skin, pose.skeleton)
        surface, chosen = (points._replace(points=each) for each in np.split(points.points, [len(outer)]))
        parts.append(Part(kind, side, carriers, ends, fronts, grid, radius, surface, chosen))
    return Volume(parts, figure.anatomy.size, pose, bool(is_guessed)) if parts else None


def _give(one: Part, other: Part, size: float) -> float:
    is_opposite = one.side != other.side
    if one.kind in ARM and other.kind in BULK:
        return GIVE.get(one.kind, 0.0) * one.radius
    if one.kind in LEG and other.kind in LEG and is_opposite:
        return GIVE.get(one.kind, 0.0) * one.radius + GIVE.get(other.kind, 0.0) * other.radius
    if is_opposite and (one.kind, other.kind) == (FOREARM, FOREARM):
        return 0.0
    is_holding = (one.kind in ARM[1:] and other.kind in ARM[:2]) or (one.kind, other.kind) == (HAND, HAND)
    return GRIP * size if is_opposite and is_holding else np.inf


def _roles(figure: Figure, reference: Reference, left_out: str) -> dict[tuple[str, str], list[int]]:
    """The bones of each part. One that is none of the figure's own belongs to the part that it hangs from."""
    skeleton, heads = reference.pose.skeleton, reference.pose.heads()[0]
    own: dict[int, tuple[str, str] | None] = dict.fromkeys(
        [*figure.anatomy.carriers, *figure.hips, figure.pelvis, *figure.spine], (TRUNK, "")
    )
    own |= dict.fromkeys(figure.neck, (NECK if figure.head else HEAD, "")) | dict.fromkeys(figure.head, (HEAD, ""))
    for side, leg, arm in zip(hints.SIDES, figure.legs[0], figure.arms or (None, None), strict=True):
        own |= {leg.joints[0]: (THIGH, side), leg.joints[1]: (SHIN, side), leg.joints[-1]: (FOOT, side)}
        if arm:
            own |= dict.fromkeys(arm.girdle, (TRUNK, ""))
            own |= {bone: (kind, side) for bone, kind in zip(arm.joints, ARM, strict=False)}
            own |= {finger[0]: (FINGERS, side) for finger in arm.fingers if finger}
    others = (top for tops in figure.anatomy.arm_tops[bool(figure.arms) :] for top in tops)
    own |= dict.fromkeys([*figure.tail[:1], *others])
    roles: dict[tuple[str, str], list[int]] = {role: [] for role in own.values() if role}
    found: dict[int, tuple[str, str] | None] = {-1: None}
    for index, bone in enumerate(skeleton.bones):
        role = own.get(index, found[bone.parent])
        is_far = (
            role == (HEAD, "")
            and norm(heads[index] - heads[(*figure.neck, *figure.head)[-1]]) > FACE * figure.anatomy.size
        )
        is_loose = index not in own and (is_far or hints.says(bone.name, LOOSE))
        found[index] = None if is_loose or matches(bone.name, left_out.split(",")) else role
        if role := found[index]:
            roles[role].append(index)
    return roles


def _axis(figure: Figure, kind: str, side: str, heads: Floats, flesh: Floats) -> tuple[tuple[int, int], Floats]:
    """The bones that carry a part's axis, and its two ends in the reference pose."""
    middle = np.quantile(flesh, [0.02, 0.98], axis=0).mean(0)
    if kind == HEAD:
        return ((*figure.neck, *figure.head)[-1],) * 2, middle + np.outer([-0.01, 0.01], figure.anatomy.size * UP)
    if kind == NECK:
        ends = heads[[figure.neck[0], figure.head[0]]]
        return (figure.neck[0], figure.head[0]), ends + across(middle - ends.mean(0), unit(ends[1] - ends[0]))
    if kind == TRUNK:
        hips, shoulders = (heads[bones].mean(0) for bones in figure.trunk_ends)
        ends = hips + np.outer(AXIS, shoulders - hips)
        for end in ends:  # a spine runs up the back, and the axis through the middle
            slab = flesh[np.abs(flesh[:, 2] - end[2]) < 0.25 * norm(shoulders - hips), 1]
            end[1] = (slab.min() + slab.max()) / 2 if len(slab) >= FEWEST else end[1]
        return (figure.pelvis, figure.chest), ends
    limb = (figure.legs[0] if kind in LEG else figure.arms or ())[list(hints.SIDES).index(side)]
    if kind in (FOOT, HAND, FINGERS):
        bone, start = limb.joints[-1], heads[limb.joints[-1]]
        line = across(middle - start, UP) if kind == FOOT else middle - start
        return (bone, bone), middle + np.outer([-0.5, 0.5], line)
    bone, end = limb.joints[:2] if kind in (THIGH, UPPER_ARM) else (limb.joints[1], limb.joints[-1])
    return (bone, bone), heads[[bone, end]]


def _on_solved_bones(skin: Skin, figure: Figure, reference: Reference) -> Skin:
    """Blender moves a control rig's deforming bones, so here each one's skin follows the nearest bone of the figure."""
    rest = reference.pose.skeleton.rest
    solved = [
        figure.pelvis,
        *figure.spine,
        *figure.neck,
        *figure.head,
        *(bone for limb in figure.limbs for bone in (*limb.joints, *limb.toes)),
    ]
    middles = (
        rest[:, :3, 3] + rest[:, :3, 1] * np.array([bone.length / 2 for bone in reference.pose.skeleton.bones])[:, None]
    )
    nearest = np.array(solved)[norm(middles[:, None] - middles[solved]).argmin(1)]
    return replace(skin, bones=nearest[skin.bones])
