"""A skeleton's pose on every frame, and forward kinematics."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from . import kinematics, quaternions
from .arrays import Floats, Ints, applied, determinant, inverted, picked, repeated, stacked, transform
from .errors import IKError
from .skeleton import Skeleton

MOST_KEPT = 250_000  # bones times frames whose matrices a pose keeps, which take 32 MB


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
    _kept: tuple[Floats, Ints] | None = field(default=None, init=False, repr=False)  # world matrices, and its rows

    @classmethod
    def at_rest(cls, skeleton: Skeleton, frames: int = 1) -> Self:
        rest = (np.zeros(3), quaternions.IDENTITY, np.ones(3))
        translation, rotation, scale = (repeated(np.tile(each, (len(skeleton), 1)), frames) for each in rest)
        return cls(skeleton, translation, rotation, scale, repeated(np.eye(4), frames))

    def __len__(self) -> int:
        return len(self.rotation)

    def __getitem__(self, frames: slice | Ints) -> Self:
        arrays = (self.translation, self.rotation, self.scale, self.to_world)
        found = type(self)(self.skeleton, *(picked(array, frames) for array in arrays))
        return found._keeping(self._kept and (self._kept[0], self._kept[1][frames]))

    def frozen(self) -> Self:
        """A view that cannot be changed, so it and its excerpts share one pass of forward kinematics."""
        if self._kept or len(self) * len(self.skeleton) > MOST_KEPT:
            return self
        arrays = (self.translation, self.rotation, self.scale, self.to_world)
        view = type(self)(self.skeleton, *(each.view() for each in arrays))
        return view._keeping((self.precise().world_matrices(), np.arange(len(self))))

    def of_first(self, skeleton: Skeleton) -> Self:
        """A view of the bones of a `skeleton` with which this one starts."""
        translation, rotation, scale = (
            each[:, : len(skeleton)] for each in (self.translation, self.rotation, self.scale)
        )
        return type(self)(skeleton, translation, rotation, scale, self.to_world)._keeping(self._kept)

    def copy(self) -> Self:
        arrays = (self.translation, self.rotation, self.scale, self.to_world)
        return type(self)(self.skeleton, *(array.copy("F") for array in arrays))

    def precise(self) -> Self:
        """In double precision, with rotations of length one. A long clip is read in single precision."""
        if self.rotation.dtype == float:
            return self
        translation, rotation, scale = (each.astype(float) for each in (self.translation, self.rotation, self.scale))
        found = replace(self, translation=translation, rotation=quaternions.normalized(rotation), scale=scale)
        return found._keeping(self._kept)

    def matrices(self, bones: Sequence[int] | None = None) -> Floats:
        """Forward kinematics: `(frames, bones, 4, 4)` in the rig's space."""
        return self._posed(bones, None)

    def joint_spaces(self, chain: Sequence[int]) -> tuple[Floats, Floats]:
        """For bones from parent to child: the `(frames, bones, 3, 3)` spaces that they turn in, and their heads."""
        above = self.skeleton.bones[chain[0]].parent
        matrices = self.matrices([max(above, 0), *chain])
        parents = [None if above < 0 else matrices[:, 0], *np.moveaxis(matrices[:, 1:-1], 1, 0)]
        spaces = [self._spaces(bone, parent)[0] for bone, parent in zip(chain, parents, strict=True)]
        return stacked(spaces), matrices[:, 1:, :3, 3]

    def world_matrices(self, bones: Sequence[int] | None = None) -> Floats:
        return self._posed(bones, None, self.to_world)

    def world_matrices_on(self, frames: Ints, bones: Sequence[int]) -> Floats:
        if self._kept is None:
            return self[frames].precise().world_matrices(bones)
        kept, rows = self._kept
        return kept.T.reshape(4, 4, -1).take(np.array(bones, int)[:, None] * len(kept) + rows[frames], 2).T

    def heads(self, bones: Sequence[int] | None = None) -> Floats:
        """Where the bones start, `(frames, bones, 3)` in the world."""
        return self._posed(bones, 3, self.to_world)[..., :3]

    def turn(self, bone: int, turn: Floats, parent: Floats | None = None) -> None:
        """Turn a bone about its head by `(frames, 4)` rotations given in the rig's space.

        A caller that has the matrices of the bone's `parent` can spare us working them out.
        """
        local = quaternions.seen_from(turn, self._spaces(bone, self._parent(bone) if parent is None else parent)[0])
        self.rotation[:, bone] = quaternions.normalized(quaternions.multiply(local, self.rotation[:, bone]))

    def orient(self, bone: int, rotation: Floats) -> None:
        """Give a bone `(frames, 4)` rotations in the rig's space."""
        matrices = self.matrices([bone, max(self.skeleton.bones[bone].parent, 0)])
        present = quaternions.from_matrix(matrices[:, 0])
        self.turn(bone, quaternions.multiply(rotation, quaternions.inverse(present)), matrices[:, 1])

    def shift(self, bone: int, step: Floats) -> None:
        """Move an unconnected bone by `(frames, 3)` steps given in the rig's space."""
        self.translation[:, bone] += applied(inverted(self._spaces(bone, self._parent(bone))[1]), step)

    def carry(self, bone: int, motion: Floats) -> None:
        """Move an unconnected bone by rigid `(frames, 4, 4)` motions given in the world."""
        head, axes = self.heads([bone])[:, 0], self.to_world[:, :3, :3]
        self.shift(bone, applied(inverted(axes), transform(motion, head) - head))
        self.turn(bone, quaternions.seen_from(quaternions.from_matrix(motion), axes))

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
        channels = (self.translation, self.rotation, self.scale)
        if not all(np.isfinite(each).all() for each in channels):
            broken = ~np.isfinite(np.concatenate(channels, axis=-1)).all(-1)
            frame, bone = np.argwhere(broken)[0]
            raise IKError(
                f'bone "{self.skeleton.names[bone]}" has a value that is not a number on frame {frames[frame]:g}. '
                "Correct or delete that key."
            )
        flat = determinant(np.where(np.isfinite(self.to_world).all((1, 2), keepdims=True), self.to_world, 0.0)) == 0
        if flat.any():
            raise IKError(
                f'"{self.skeleton.name}" has a scale of zero, or a transform that is not a number, '
                f"on frame {frames[flat.argmax()]:g}. Correct it, or leave that frame out."
            )

    def _parent(self, bone: int) -> Floats | None:
        parent = self.skeleton.bones[bone].parent
        return None if parent < 0 else self.matrices([parent])[:, 0]

    def _spaces(self, bone: int, parent: Floats | None) -> tuple[Floats, Floats]:
        """The 3x3 spaces that a bone turns in and moves in."""
        is_root = parent is None or self.skeleton.bones[bone].parent < 0
        above = repeated(np.eye(3), len(self)) if parent is None or is_root else parent[:, :3, :3]
        return kinematics.spaces(self.skeleton, bone, above)[:2]

    def _posed(self, bones: Sequence[int] | None, column: int | None, to_world: Floats | None = None) -> Floats:
        wanted = list(range(len(self.skeleton)) if bones is None else bones)
        if self._kept is None or to_world is None:
            channels = self.translation, self.rotation, self.scale
            return kinematics.forward(self.skeleton, channels, wanted, column, to_world)
        kept, rows = self._kept
        own = (kept if column is None else kept[..., column]).T
        own = own if wanted == list(range(kept.shape[1])) else own.take(wanted, -2)
        return (
            np.broadcast_to(own.T, own.T.shape) if np.array_equal(rows, np.arange(len(kept))) else own.take(rows, -1).T
        )

    def _keeping(self, kept: tuple[Floats, Ints] | None) -> Self:
        object.__setattr__(self, "_kept", kept)
        for array in (self.translation, self.rotation, self.scale, self.to_world) if kept else ():
            array.flags.writeable = False
        return self
