"""The part that is pinned, the limb that takes it there, and the side of it that lies on a surface."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints, cross, dot, inverted, norm, perpendicular, transform, unit
from ..body import humanoid, limb
from ..body.anatomy import Anatomy
from ..body.arms import fingers_of
from ..body.palm import palm_of
from ..body.sections import Flesh, flesh_of
from ..errors import IKError
from ..pose import Pose
from ..skin import Skin

HAND, FOOT, SEAT, OTHER = "hand", "foot", "seat", "other"
BUTTOCKS = 0.22  # sizes around the hips
CUFF = 0.1  # and around a wrist


@dataclass(frozen=True, eq=False)
class Part:
    """Bones are those of the pose `with_tips`."""

    anatomy: Anatomy
    skin: Skin | None
    bone: int
    kind: str
    limb: tuple[int, ...] = ()  # the joints from the shoulder or hip to the bone, if it ends a limb
    hinges: tuple[Floats, ...] = ()

    @cached_property
    def flesh(self) -> Flesh:
        return flesh_of(self.anatomy.sample, self.anatomy, self.skin, "")

    @cached_property
    def fingers(self) -> tuple[tuple[int, ...], ...]:
        return fingers_of(self.anatomy.branches, self.bone) if self.kind == HAND else ()

    @cached_property
    def sections(self) -> Ints:
        """Of the flesh that bears it. Fingers find their own way to a surface."""
        anatomy, skeleton = self.anatomy, self.anatomy.sample.skeleton
        bones = {self.bone}
        if self.kind == SEAT:
            bones = {*skeleton.above(anatomy.hips), *anatomy.hips, *anatomy.carriers}
        elif self.kind != OTHER:
            moving = {bone for each in self.fingers if each for bone in skeleton.subtree(each[0])}
            bones = set(skeleton.subtree(self.bone)) - moving
        own = [each.bone in bones or (self.kind == OTHER and each.part == self.bone) for each in self.flesh.sections]
        return np.flatnonzero(own)

    def points(self, matrices: Floats, is_there: bool = True) -> Floats:
        """`(frames, points, 3)` of the skin that bears it, from the world matrices of all bones.

        Thighs and cuffs count only once it `is_there`, since they turn on the way.
        """
        points = [transform(matrices[:, self.bone], self.pad[:3, 3])[:, None]]
        if len(self.sections):
            skin = self.flesh.points(self.sections, matrices, np.arange(len(matrices)))
            if self.kind == SEAT and not is_there:
                skin = skin[:, norm(skin - points[0]).mean(0) < BUTTOCKS * self.anatomy.size]
            points.append(skin)
        if is_there and len(self._cuff):
            skin = self.flesh.points(self._cuff, matrices, np.arange(len(matrices)))
            points.append(skin[:, norm(skin - matrices[:, self.bone, None, :3, 3]).mean(0) < CUFF * self.anatomy.size])
        return np.concatenate(points, 1)

    @cached_property
    def lower_limb(self) -> list[int]:
        """The bones of the forearm or shin above a hand or a foot."""
        skeleton = self.anatomy.sample.skeleton
        return sorted(set(skeleton.subtree(self.limb[-2])) - set(skeleton.subtree(self.bone))) if self.lies_flat else []

    @cached_property
    def _cuff(self) -> Ints:
        """A wrist that is thicker than the palm bears the hand, since no lean would get it out of the surface."""
        return np.flatnonzero(np.isin(self.flesh.parts, self.lower_limb) & (not self.flesh.is_guessed))

    @cached_property
    def pad(self) -> Floats:
        """A matrix in the bone's space. On a palm or a sole, Y points to the tips and Z away from the surface."""
        sample, pad = self.anatomy.sample, np.eye(4)
        rest = sample.skeleton.rest
        if self.kind == HAND:
            return palm_of(sample, self.skin, self.limb[-2], self.bone, [each[0] for each in self.fingers[1:] if each])
        own = [self.flesh.sections[each].rest for each in self.sections] or [rest[self.bone, :3, 3][None]]
        points = rest[self.anatomy.hips, :3, 3] if self.kind == SEAT else np.concatenate(own)
        pad[:3, 3] = (points.min(0) + points.max(0)) / 2
        if self.kind == FOOT:
            _, back, up = humanoid.facing(sample.skeleton, sample.to_world[0]).T
            forward = perpendicular(up, -back)
            pad[:3, :3] = np.column_stack([cross(forward, up), forward, up])
            pad[:3, 3] += up * dot(points - pad[:3, 3], up).min()
        return np.asarray(inverted(rest[self.bone]) @ pad)

    def pads(self, matrices: Floats) -> Floats:
        """In the world, from the bone's `matrices`, which may be scaled or mirrored."""
        pads = matrices @ self.pad
        return spots_at(pads[..., :3, 3], unit(pads[..., :3, 2]), pads[..., :3, 1])

    @property
    def lies_flat(self) -> bool:
        return self.kind in (HAND, FOOT)


def part_of(pose: Pose, anatomy: Anatomy, skin: Skin | None, bone: int) -> Part:
    skeleton = pose.skeleton
    for leg in anatomy.legs:
        if leg.ankle == bone:
            return Part(anatomy, skin, bone, FOOT, leg.joints, leg.hinges)
    if not any(each in anatomy.carriers for each in skeleton.lineage(bone)):
        pelvis = skeleton.names[anatomy.carriers[0]]
        raise IKError(
            f'"{skeleton.names[bone]}" is no part of the body. Pick "{pelvis}", or a bone that hangs from it.'
        )
    if bone in anatomy.carriers or (anatomy.legs and bone in skeleton.lineage(skeleton.common_ancestor(anatomy.hips))):
        return Part(anatomy, skin, bone, SEAT if anatomy.legs else OTHER)
    joints, kind = next((list(arm) for arm in anatomy.arms if arm.wrist == bone), []), HAND
    if not joints:
        if anatomy.legs or len(skeleton.lineage(bone)) < 3:
            return Part(anatomy, skin, bone, OTHER)
        joints, kind = limb.two_bone_joints(skeleton, bone), OTHER
    hinge = limb.hinge_axis(pose, joints, humanoid.bend_direction(skeleton, joints, pose.to_world[0]))
    return Part(anatomy, skin, bone, kind, tuple(joints), (hinge,))


def spots_at(places: Floats, normals: Floats, tips: Floats) -> Floats:
    """Rigid matrices with Z along the `normals`, and Y as near to the `tips` as can be."""
    forward = perpendicular(normals, tips)
    found = np.zeros((*forward.shape[:-1], 4, 4))
    found[..., :3, :] = np.stack(np.broadcast_arrays(cross(forward, normals), forward, normals, places), axis=-1)
    found[..., 3, 3] = 1.0
    return found
