"""A skeleton's pose on every frame, and forward kinematics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from . import quaternions
from .arrays import TINY, Floats, Ints, across, cross, inverted, norm, unit
from .errors import IKError
from .skeleton import Bone, Skeleton


@dataclass(frozen=True, eq=False)
class Pose:
    """Each bone's change from rest, in its own axes, as Blender's pose bones hold it.

    `turn` and `shift` write in place, so a solver works on a `copy`.
    """

    skeleton: Skeleton
    translation: Floats  # (frames, bones, 3)
    rotation: Floats  # (frames, bones, 4)
    scale: Floats  # (frames, bones, 3)
    to_world: Floats  # (frames, 4, 4): where the rig stands

    @classmethod
    def at_rest(cls, skeleton: Skeleton, frames: int = 1) -> Self:
        shape = (frames, len(skeleton))
        rotation = np.tile(quaternions.IDENTITY, (*shape, 1))
        return cls(skeleton, np.zeros((*shape, 3)), rotation, np.ones((*shape, 3)), np.tile(np.eye(4), (frames, 1, 1)))

    def __len__(self) -> int:
        return len(self.rotation)

    def __getitem__(self, frames: slice | Ints) -> Self:
        arrays = (self.translation, self.rotation, self.scale, self.to_world)
        return type(self)(self.skeleton, *(array[frames] for array in arrays))

    def copy(self) -> Self:
        return self[np.arange(len(self))]

    def matrices(self, bones: Sequence[int] | None = None) -> Floats:
        """Forward kinematics: `(frames, bones, 4, 4)` in the rig's space."""
        wanted = range(len(self.skeleton)) if bones is None else bones
        posed: dict[int, Floats] = {}
        for bone in sorted({above for each in wanted for above in self.skeleton.lineage(each)}):
            turning, moving, stretch = self._spaces(bone, posed.get(self.skeleton.bones[bone].parent))
            matrix = np.array(np.broadcast_to(moving, (len(self), 4, 4)))
            if not self.skeleton.bones[bone].connected:
                matrix[:, :3, 3] += (moving[..., :3, :3] @ self.translation[:, bone, :, None])[..., 0]
            own = quaternions.to_matrix(self.rotation[:, bone]) * (self.scale[:, bone] * stretch)[:, None]
            matrix[:, :3, :3] = turning @ own
            posed[bone] = matrix
        return np.stack([posed[bone] for bone in wanted], axis=1)

    def joint_spaces(self, chain: Sequence[int]) -> tuple[Floats, Floats]:
        """For bones from parent to child: the `(frames, bones, 3, 3)` spaces that they turn in, and their heads."""
        above = self.skeleton.bones[chain[0]].parent
        matrices = self.matrices([max(above, 0), *chain])
        parents = [None if above < 0 else matrices[:, 0], *np.moveaxis(matrices[:, 1:-1], 1, 0)]
        spaces = [self._spaces(bone, parent)[0] for bone, parent in zip(chain, parents, strict=True)]
        return np.stack([np.broadcast_to(each, (len(self), 3, 3)) for each in spaces], 1), matrices[:, 1:, :3, 3]

    def world_matrices(self, bones: Sequence[int] | None = None) -> Floats:
        return self.to_world[:, None] @ self.matrices(bones)

    def heads(self, bones: Sequence[int] | None = None) -> Floats:
        """Where the bones start, `(frames, bones, 3)` in the world."""
        return self.world_matrices(bones)[..., :3, 3]

    def turn(self, bone: int, turn: Floats) -> None:
        """Turn a bone about its head by `(frames, 4)` rotations given in the rig's space."""
        local = quaternions.seen_from(turn, self._spaces(bone, self._parent(bone))[0])
        self.rotation[:, bone] = quaternions.normalized(quaternions.multiply(local, self.rotation[:, bone]))

    def orient(self, bone: int, rotation: Floats) -> None:
        """Give a bone `(frames, 4)` rotations in the rig's space."""
        present = quaternions.from_matrix(self.matrices([bone])[:, 0])
        self.turn(bone, quaternions.multiply(rotation, quaternions.inverse(present)))

    def shift(self, bone: int, step: Floats) -> None:
        """Move an unconnected bone by `(frames, 3)` steps given in the rig's space."""
        moving = self._spaces(bone, self._parent(bone))[1]
        self.translation[:, bone] += (inverted(moving[..., :3, :3]) @ step[..., None])[..., 0]

    def carry(self, bone: int, motion: Floats) -> None:
        """Move an unconnected bone by rigid `(frames, 4, 4)` motions given in the world."""
        head = self.world_matrices([bone])[:, 0, :, 3:]
        self.shift(bone, np.linalg.solve(self.to_world, motion @ head - head)[:, :3, 0])
        self.turn(bone, quaternions.seen_from(quaternions.from_matrix(motion), self.to_world[:, :3, :3]))

    def blended(self, other: Self, share: Floats) -> Self:
        """This pose, moved toward `other` by a share per frame."""
        if (share >= 1).all():
            return other
        mixed = self.copy()
        for bone in np.flatnonzero((self.rotation != other.rotation).any((0, 2))):
            turned = quaternions.slerp(self.rotation[:, bone], other.rotation[:, bone], share)
            mixed.rotation[:, bone] = turned
        weight = share[:, None, None]
        return replace(
            mixed,
            translation=self.translation + weight * (other.translation - self.translation),
            scale=self.scale + weight * (other.scale - self.scale),
        )

    def check(self, frames: Floats) -> None:
        """Refuse values that no solver can work with, naming the first."""
        broken = ~np.isfinite(self.translation.sum(-1) + self.rotation.sum(-1) + self.scale.sum(-1))
        if broken.any():
            frame, bone = np.argwhere(broken)[0]
            raise IKError(
                f'bone "{self.skeleton.names[bone]}" has a value that is not a number on frame {frames[frame]:g}. '
                "Correct or delete that key."
            )
        flat = ~(np.abs(np.linalg.det(np.nan_to_num(self.to_world))) > 0) | ~np.isfinite(self.to_world).all((1, 2))
        if flat.any():
            raise IKError(
                f'"{self.skeleton.name}" has a scale of zero, or a transform that is not a number, '
                f"on frame {frames[flat.argmax()]:g}. Correct it, or leave that frame out."
            )

    def _parent(self, bone: int) -> Floats | None:
        parent = self.skeleton.bones[bone].parent
        return None if parent < 0 else self.matrices([parent])[:, 0]

    def _spaces(self, index: int, parent: Floats | None) -> tuple[Floats, Floats, Floats]:
        """The 3x3 space that a bone turns in, the 4x4 one that it moves in, and scale along its own axes."""
        bone, offset = self.skeleton.bones[index], self.skeleton.offsets[index]
        above = np.eye(4) if parent is None else parent
        moving = above @ offset
        turning = moving[..., :3, :3].copy()
        stretch: Floats = np.ones(3)
        if not bone.local_translation:
            moving[..., :3, :3] = above[..., :3, :3]
        if parent is not None and not (bone.inherits_rotation and bone.inherits_scale == "FULL"):
            turning, stretch = _inherited(bone, parent[:, :3, :3], self.skeleton.rest[bone.parent, :3, :3], offset)
        return turning, moving, stretch


def _inherited(bone: Bone, parent: Floats, parent_rest: Floats, offset: Floats) -> tuple[Floats, Floats]:
    """The space that a bone turns in and its extra scale, where it takes only part of its parent's."""
    mode, volume = bone.inherits_scale, np.abs(np.linalg.det(parent))[:, None]
    if bone.inherits_rotation:
        parent = _unsheared(parent) if mode in ("NONE", "AVERAGE", "ALIGNED") else parent
    sizes = np.maximum(norm(np.swapaxes(parent, 1, 2)), TINY)
    axes = parent / sizes[:, None] if bone.inherits_rotation else parent_rest
    if not bone.inherits_rotation and mode != "FULL":
        sizes = sizes * np.cbrt(volume / sizes.prod(-1, keepdims=True))
    turning = (axes * sizes[:, None] if mode in ("FULL", "FIX_SHEAR") else axes) @ offset[:3, :3]
    stretch = {"AVERAGE": np.cbrt(volume), "ALIGNED": sizes}.get(mode, np.ones(3))
    return _unsheared(turning) if mode == "FIX_SHEAR" else turning, stretch


def _unsheared(matrices: Floats) -> Floats:
    """With axes at right angles and the same volume. Y stays, and X and Z give way equally."""
    x, y, z = np.moveaxis(matrices, -1, 0)
    x, z = across(x, unit(y)), across(z, unit(y))
    between, apart = unit(unit(x) + unit(z)), unit(unit(x) - unit(z))
    keep = np.sqrt(norm(cross(unit(x), unit(z))) / 2)
    x, z = (between + apart) * (keep * norm(x))[..., None], (between - apart) * (keep * norm(z))[..., None]
    return np.stack([x, y, z], axis=-1)
