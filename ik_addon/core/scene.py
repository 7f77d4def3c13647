"""Everything around the rig that a solve may read, on every frame."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np

from . import quaternions
from .arrays import Bools, Floats, norm, repeated, transform
from .curve import Curve
from .errors import IKError, suggestion
from .ground import Ground
from .pose import Pose
from .skin import Skin
from .values import GroundChoice, Keys, Number, Place, Target

T = TypeVar("T")
UNMOVED = np.eye(4)


class Controls(Protocol):
    """A rig whose own constraints stand between its keys and its skin."""

    def settled(self, before: Pose, after: Pose, named: list[str]) -> tuple[Pose, tuple[str, ...]]:
        """What the rig makes of a solve on its own bones, and notes on the `named` ones that it moves back."""


@dataclass(frozen=True, eq=False)
class Scene:
    frames: Floats  # evenly spaced frame numbers, one for each frame of the pose
    fps: float = 30.0
    # World matrices (frames, 4, 4) by object and bone name; the bone is "" for the object itself.
    objects: Mapping[tuple[str, str], Floats] = field(default_factory=dict)
    grounds: Mapping[GroundChoice, Ground] = field(default_factory=dict)
    skin: Skin | None = None
    curves: Mapping[str, Curve] = field(default_factory=dict)
    # The `objects` that ride on a bone of the solved rig, with its name. Their matrices are in that bone's space.
    riders: Mapping[tuple[str, str], str] = field(default_factory=dict)
    rigs: Mapping[str, Pose] = field(default_factory=dict)  # other armatures
    # The location, rotation and scale channels of `objects`, as matrices. Without them, their world matrices serve.
    bases: Mapping[tuple[str, str], Floats] = field(default_factory=dict)
    markers: Mapping[str, Floats] = field(default_factory=dict)  # world paths (frames, 3) by label; NaN in gaps
    # What solves have learnt from the whole clip. Pass it on to solve a few of its frames alike.
    memory: dict[object, Any] | None = None
    skins: Mapping[str, Skin] = field(default_factory=dict)  # of those `rigs` that have one
    blending: Bools | None = None  # the frames on which the pose is a mix of clips
    # What earlier solves have left here. With it, a few edited keys give a quick draft: `Outcome.is_draft`.
    earlier: dict[object, Any] | None = None
    metres: float = 1.0  # in a unit of the world
    controls: Controls | None = None
    deformed: Skin | None = None  # of a control rig: `skin` with its weights on the deforming bones
    influence: Floats | None = None  # of the entry that is solved, if its type `fades_itself`
    held: Mapping[str, Floats] = field(default_factory=dict)  # see `stack.held_after`

    @property
    def step(self) -> float:
        """Seconds from one frame to the next."""
        spacing = self.frames[1] - self.frames[0] if len(self.frames) > 1 else 1.0
        return float(spacing / self.fps)

    def is_like(self, other: "Scene") -> bool:
        """Whether its frames, ground, skin and objects are the same."""
        ours, theirs = (
            [each.frames, *each.objects.values(), *([each.skin.positions] if each.skin else [])]
            for each in (self, other)
        )
        is_same = (self.fps, self.grounds, len(ours)) == (other.fps, other.grounds, len(theirs))
        return is_same and all(map(np.array_equal, ours, theirs))

    def learnt(self, key: object, learn: Callable[[], T]) -> T:
        if self.memory is None:
            return learn()
        if key not in self.memory:
            self.memory[key] = learn()
        return self.memory[key]

    def sample(self, number: Number) -> Floats:
        """A setting's value on each frame."""
        if isinstance(number, Keys):
            return np.interp(self.frames, number.frames, number.values)
        return np.full(len(self.frames), float(number))

    def locate(self, place: Place, pose: Pose) -> Floats:
        """World matrices `(frames, 4, 4)`. The rig's own bones are taken as `pose` has them."""
        matrices = repeated(UNMOVED, len(pose))
        if not isinstance(place, Target):
            given = np.asarray(place, float)
            if given.shape not in ((3,), (len(pose), 3), (4, 4), (len(pose), 4, 4)):
                raise IKError(f"a target of shape {given.shape} does not fit. Give one point, or ({len(pose)}, 3).")
            if given.shape[-1] == 4:
                matrices[:] = given
            else:
                matrices[:, :3, 3] = given
            return self._checked(matrices)
        if place.bone and place.object in ("", pose.skeleton.name):
            matrices[:] = pose.world_matrices([pose.skeleton.index(place.bone)])[:, 0]
        elif place.object == pose.skeleton.name:
            matrices[:] = pose.to_world
        elif place.object:
            if (place.object, place.bone) not in self.objects:
                known = {name for name, _ in self.objects}
                raise IKError(f'no object "{place.object}" in the scene. {suggestion(place.object, sorted(known))}')
            matrices[:] = self.objects[place.object, place.bone]
            if carrier := self.riders.get((place.object, place.bone)):
                matrices[:] = pose.world_matrices([pose.skeleton.index(carrier)])[:, 0] @ matrices
        if any(place.offset):
            matrices[:, :3, 3] = transform(matrices, np.array(place.offset))
        if any(place.rotation):
            matrices[:, :3, :3] @= quaternions.to_matrix(quaternions.from_euler(np.array(place.rotation), "XYZ"))
        return self._checked(matrices)

    def carrier_of(self, place: Place, pose: Pose) -> str:
        """The bone of the solved rig that a place rides on; empty if there is none."""
        if not isinstance(place, Target):
            return ""
        is_own = place.object in ("", pose.skeleton.name)
        return place.bone if is_own else self.riders.get((place.object, place.bone), "")

    def channels(self, place: Place, pose: Pose) -> tuple[Floats, Floats, Floats]:
        """The location, rotation and scale that a bone or an object has of its own."""
        if isinstance(place, Target) and place.bone and place.object in ("", pose.skeleton.name):
            bone = pose.skeleton.index(place.bone)
            return pose.translation[:, bone], pose.rotation[:, bone], pose.scale[:, bone]
        own = self.bases.get((place.object, place.bone)) if isinstance(place, Target) else None
        matrices = self.locate(place, pose) if own is None else own
        return matrices[:, :3, 3], quaternions.from_matrix(matrices), norm(np.swapaxes(matrices[:, :3, :3], 1, 2))

    def rig(self, name: str) -> Pose:
        if name not in self.rigs:
            raise IKError(f'no other armature "{name}" in the scene. {suggestion(name, self.rigs)}')
        return self.rigs[name]

    def curve(self, name: str) -> Curve:
        if name not in self.curves:
            raise IKError(f'no curve "{name}" in the scene. {suggestion(name, self.curves)}')
        return self.curves[name]

    def _checked(self, matrices: Floats) -> Floats:
        if not np.isfinite(matrices).all():
            frame = self.frames[np.isfinite(matrices).all((1, 2)).argmin()]
            raise IKError(f"a target's place is not a number on frame {frame:g}. Correct or delete that key.")
        return matrices
