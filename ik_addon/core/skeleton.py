"""The bones of a rig and their rest pose."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from . import quaternions
from .arrays import Floats, inverted, norm
from .errors import IKError, suggestion
from .joints import FREE, Joint


@dataclass(frozen=True, eq=False)
class Bone:
    """A bone as Blender has it: it points along its own Y axis."""

    name: str
    parent: int  # -1 for a root
    rest: Floats  # (4, 4), in the rig's space
    length: float
    connected: bool = False  # its translation is ignored
    deforms: bool = True
    inherits_rotation: bool = True
    inherits_scale: str = "FULL"  # one of Blender's `inherit_scale` modes
    local_translation: bool = True
    joint: Joint = FREE

    @property
    def inherits_all(self) -> bool:
        return self.inherits_rotation and self.inherits_scale == "FULL"


@dataclass(frozen=True, eq=False)
class Skeleton:
    """Bones in an order in which every parent comes before its children."""

    name: str
    bones: tuple[Bone, ...]
    is_derived: bool = False  # it is a control rig's deforming body, and no armature has it

    def __post_init__(self) -> None:
        for index, bone in enumerate(self.bones):
            if bone.parent >= index:
                raise IKError(f'bone "{bone.name}" comes before its parent. List parents first.')

    @classmethod
    def from_joints(cls, joints: Iterable[tuple[str, str | None, ArrayLike, ArrayLike]], name: str = "Rig") -> Self:
        """Build a skeleton from rows of name, parent's name, head and tail."""
        bones: list[Bone] = []
        for bone, parent, head, tail in joints:
            span = np.asarray(tail, float) - np.asarray(head, float)
            rest = np.eye(4)
            rest[:3, :3] = quaternions.to_matrix(quaternions.between(np.eye(3)[1], span))
            rest[:3, 3] = head
            above = -1 if parent is None else cls(name, tuple(bones)).index(parent)
            bones.append(Bone(bone, above, rest, float(norm(span))))
        return cls(name, tuple(bones))

    @classmethod
    def straight(cls, lengths: Iterable[float], name: str = "Rig") -> Self:
        """One straight chain along Y, of bones named "Bone1", "Bone2" and so on."""
        ends = np.cumsum([0.0, *lengths])[:, None] * np.eye(3)[1]
        names = [f"Bone{number}" for number in range(1, len(ends))]
        return cls.from_joints(zip(names, [None, *names], ends, ends[1:], strict=False), name)

    def with_joints(self, joints: Iterable[Joint]) -> Self:
        """The same bones, with these joints in place of their own."""
        bones = list(self.bones)
        for joint in joints:
            bones[self.index(joint.bone)] = replace(bones[self.index(joint.bone)], joint=joint)
        return replace(self, bones=tuple(bones))

    def __len__(self) -> int:
        return len(self.bones)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(bone.name for bone in self.bones)

    @cached_property
    def rest(self) -> Floats:
        """Rest matrices `(bones, 4, 4)` in the rig's space."""
        return np.array([bone.rest for bone in self.bones])

    @cached_property
    def offsets(self) -> Floats:
        """Rest matrices `(bones, 4, 4)`, each in its parent's space."""
        above = [np.eye(4) if bone.parent < 0 else self.rest[bone.parent] for bone in self.bones]
        return inverted(np.array(above)) @ self.rest

    @cached_property
    def turn_terms(self) -> Floats:
        """Per bone, `quaternions.MATRIX_TERMS` for a result in its parent's space."""
        return (self.offsets[:, None, :3, :3] @ quaternions.MATRIX_TERMS.reshape(3, 3, 16)).reshape(-1, 9, 16)

    @cached_property
    def move_axes(self) -> Floats:
        """Per bone, the `(3, 3)` axes along which its translation moves it, in its parent's space."""
        local = np.array([bone.local_translation for bone in self.bones])[:, None, None]
        free = np.array([not bone.connected for bone in self.bones])[:, None, None]
        return np.where(local, self.offsets[:, :3, :3], np.eye(3)) * free

    def only(self, bones: Sequence[int]) -> Self:
        """The skeleton of these bones, which are in order and come with all those `above` them."""
        places = {-1: -1} | {bone: place for place, bone in enumerate(bones)}
        kept = (self.bones[bone] for bone in bones)
        return replace(self, bones=tuple(replace(bone, parent=places[bone.parent]) for bone in kept))

    def index(self, name: str) -> int:
        if name not in self.names:
            raise IKError(f'no bone "{name}" in "{self.name}". {suggestion(name, self.names)}')
        return self.names.index(name)

    def lineage(self, bone: int) -> list[int]:
        """The bones from a root down to `bone`, both included."""
        path = []
        while bone >= 0:
            path.append(bone)
            bone = self.bones[bone].parent
        return path[::-1]

    def above(self, bones: Iterable[int]) -> list[int]:
        """`bones` and all that they hang from, parents first."""
        found = {-1}
        for bone in bones:
            while bone not in found:
                found.add(bone)
                bone = self.bones[bone].parent
        return sorted(found)[1:]

    def chain(self, root: int, tip: int) -> list[int]:
        """The bones from `root` down to `tip`, both included."""
        path = self.lineage(tip)
        if root not in path:
            raise IKError(
                f'"{self.names[root]}" is not above "{self.names[tip]}". '
                f"{suggestion('', [self.names[bone] for bone in path[-2::-1]])}"
            )
        return path[path.index(root) :]

    def children(self, bone: int) -> list[int]:
        return [index for index, child in enumerate(self.bones) if child.parent == bone]

    def subtree(self, bone: int) -> list[int]:
        """`bone` and everything that hangs from it."""
        found = {bone}
        for index in range(bone + 1, len(self)):
            if self.bones[index].parent in found:
                found.add(index)
        return sorted(found)

    def common_ancestor(self, bones: Sequence[int]) -> int:
        """The lowest bone that is, or is above, each of `bones`; -1 if they share none."""
        return max(set.intersection(*(set(self.lineage(bone)) for bone in bones)), default=-1)
