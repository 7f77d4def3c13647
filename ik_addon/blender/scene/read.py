"""Reading animation into arrays: straight from F-curves where that is the truth, else by stepping frames."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...core import Pose, Skeleton, quaternions
from ...core.arrays import Floats, composed, repeated
from . import channels, copying, curves, tweaks
from .rig import deforms

FOLLOWING = ("CHILD_OF", "COPY_TRANSFORMS", "COPY_LOCATION")
LARGE = 2_000_000  # frames times bones: a larger pose has single precision, as its keys do, and shares unkeyed scale
_may_step = ContextVar("may_step", default=True)


def constrained(thing: Any) -> bool:
    return any(each.enabled and each.is_valid and not copying.is_ours(each) for each in thing.constraints)


def needs_stepping(rig: Any) -> bool:
    driven = any(path.startswith("pose.bones[") for path in curves.driven_paths(rig))
    return driven or curves.is_layered(rig) or any(map(constrained, rig.pose.bones))


def may_step() -> bool:
    return _may_step.get()


@contextmanager
def without_stepping() -> Iterator[None]:
    """While something is dragged the frame must not change, so `step` sees the present state on every frame."""
    token = _may_step.set(False)
    try:
        yield
    finally:
        _may_step.reset(token)


def read_pose(rig: Object, skeleton: Skeleton, frames: Floats) -> Pose:
    """The pose as it is seen. A bone that Blender's own constraints move has their result as its channels."""
    bones = [rig.pose.bones[name] for name in skeleton.names]
    if needs_stepping(rig):
        return step_pose(rig, skeleton, frames)
    playing, is_large = curves.playing(rig), len(frames) * len(bones) > LARGE

    def channel(name: str, width: int) -> Floats:
        paths = [channels.rotation_channel(bone) if name == "rotation" else name for bone in bones]
        keyed = [_is_keyed(bone, path, playing) for bone, path in zip(bones, paths, strict=True)]
        shape, is_shared = (len(frames), len(bones), width), is_large and name == "scale" and not any(keyed)
        values = np.empty((1, *shape[1:]) if is_shared else shape, np.float32 if is_large else float, order="F")
        for index, (bone, path) in enumerate(zip(bones, paths, strict=True)):
            own = keyed_channel(bone, path, playing, frames if keyed[index] else frames[:1])
            values[:, index] = channels.rotations(own, bone.rotation_mode) if name == "rotation" else own
        return np.broadcast_to(values, shape) if is_shared else values

    translation, rotation, scale = channel("location", 3), channel("rotation", 4), channel("scale", 3)
    return Pose(skeleton, translation, rotation, scale, read_places([(rig, "")], frames)[0])


def _is_keyed(thing: Any, name: str, playing: dict[tuple[str, int], Any]) -> bool:
    path = thing.path_from_id(name)
    return any((path, index) in playing for index in range(4))


def step_pose(rig: Object, skeleton: Skeleton, frames: Floats, with_preview: bool = False) -> Pose:
    moved = {bone.name for bone in rig.pose.bones if constrained(bone) or (with_preview and bone.constraints)}

    def look(depsgraph: Any) -> Floats:
        posed: Any = rig.evaluated_get(depsgraph)
        rows = []
        for name in skeleton.names:
            bone = posed.pose.bones[name]
            if name in moved:
                local = posed.convert_space(pose_bone=bone, matrix=bone.matrix, from_space="POSE", to_space="LOCAL")
            else:
                local = bone.matrix_basis
            location, rotation, scale = local.decompose()
            rows += [*location, *rotation, *scale]
        return np.concatenate([np.ravel(posed.matrix_world), rows])

    with _shown([rig]), _skins_hidden(rig), copying.muted(rig, when=not with_preview):
        seen = step(frames, look)
    local = seen[:, 16:].reshape(len(frames), len(skeleton), 10)
    rotation = quaternions.normalized(local[..., 3:7])
    return Pose(skeleton, local[..., :3], rotation, local[..., 7:], seen[:, :16].reshape(-1, 4, 4))


def read_places(places: Sequence[tuple[Object, str]], frames: Floats) -> list[Floats]:
    """World matrices `(frames, 4, 4)` of objects, or of a named bone of each."""
    return read_relative([(thing, bone, None) for thing, bone in places], frames)


def read_relative(places: Sequence[tuple[Object, str, tuple[Object, str] | None]], frames: Floats) -> list[Floats]:
    """Like `read_places`, each in the space of a further bone if one is given."""
    now = not may_step() and len(frames) == 1  # the present state has changes that are not keyed yet
    found = [None if bone or now else _keyed_world(thing, frames, base) for thing, bone, base in places]
    missing = [place for place, matrices in zip(places, found, strict=True) if matrices is None]

    def look(depsgraph: Any) -> Floats:
        def world(thing: Any, bone: str) -> Any:
            posed = thing.evaluated_get(depsgraph)
            return posed.matrix_world @ posed.pose.bones[bone].matrix if bone else posed.matrix_world

        return np.array(
            [
                world(*base).inverted_safe() @ world(thing, bone) if base else world(thing, bone)
                for thing, bone, base in missing
            ]
        )

    with _shown([thing for thing, _, _ in missing]):
        stepped = iter(step(frames, look).swapaxes(0, 1) if missing else ())
    return [next(stepped) if matrices is None else matrices for matrices in found]


def read_basis(thing: Any, bone: str, frames: Floats) -> Floats:
    """Matrices `(frames, 4, 4)` of an object's or bone's own channels."""
    if not may_step() or curves.driven_paths(thing) or curves.is_layered(thing):
        return step(frames, lambda depsgraph: np.array(_part(thing.evaluated_get(depsgraph), bone).matrix_basis))
    return _composed(*_keyed_transform(_part(thing, bone), curves.playing(thing), frames))


def _part(thing: Any, bone: str) -> Any:
    return thing.pose.bones[bone] if bone else thing


def _composed(location: Floats, rotation: Floats, scale: Floats) -> Floats:
    matrices = repeated(np.eye(4), len(location))
    matrices[:, :3, :3], matrices[:, :3, 3] = quaternions.to_matrix(rotation) * scale[:, None], location
    return matrices


def carrier(thing: Any, rig: Object) -> str:
    """The bone of `rig` that an object rides on, through parents or constraints; empty if there is none."""
    seen = set()
    while thing is not None and thing not in seen:
        seen.add(thing)
        held = [each for each in thing.constraints if each.type in FOLLOWING and each.enabled and each.target]
        if held and held[-1].influence == 1 and not curves.is_keyed(thing, held[-1].path_from_id("influence")):
            thing, bone = held[-1].target, held[-1].subtarget
        else:
            thing, bone = thing.parent, thing.parent_bone * (thing.parent_type == "BONE")
        if thing == rig:
            return bone if bone in rig.pose.bones else ""
    return ""


def read_number(owner: Object, path: str, frames: Floats) -> Floats | None:
    """A property's value on each frame; None if nothing animates it."""
    curve = curves.playing(owner).get((path, 0))
    if path in curves.driven_paths(owner) or path in curves.strip_paths(owner):
        return step(frames, lambda depsgraph: np.array(owner.evaluated_get(depsgraph).path_resolve(path)))
    return None if curve is None else curves.sample(curve, frames)


def step(frames: Floats, look: Callable[[Any], Floats]) -> Floats:
    """What `look` sees in the dependency graph on each frame. The current frame is put back, with unkeyed changes."""
    if not may_step():
        return np.repeat(look(bpy.context.evaluated_depsgraph_get())[None], len(frames), axis=0)
    scene: Any = bpy.context.scene
    current, subframe, restore = scene.frame_current, scene.frame_subframe, tweaks.remember(scene)
    try:
        seen = []
        for frame in frames:
            scene.frame_set(int(frame // 1), subframe=float(frame % 1))
            seen.append(look(bpy.context.evaluated_depsgraph_get()))
        return np.array(seen)
    finally:
        scene.frame_set(current, subframe=subframe)
        restore()


@contextmanager
def disabled_in_viewports(things: Sequence[Object], disabled: bool) -> Iterator[None]:
    changed = [thing for thing in things if thing.hide_viewport != disabled and may_step()]
    try:
        for thing in changed:
            thing.hide_viewport = disabled
        yield
    finally:
        for thing in changed:
            thing.hide_viewport = not disabled


def _shown(things: Sequence[Object]) -> Any:
    """Blender does not evaluate an object that is disabled in viewports."""
    return disabled_in_viewports(things, False)


def _skins_hidden(rig: Object) -> Any:
    """Deforming the meshes would be most of the cost of a step."""
    return disabled_in_viewports([each for each in bpy.context.scene.objects if deforms(rig, each)], True)


def keyed_channel(thing: Any, name: str, playing: dict[tuple[str, int], Any], frames: Floats) -> Floats:
    values, path = repeated(getattr(thing, name)[:], len(frames)), thing.path_from_id(name)
    for index in range(values.shape[1]):
        if curve := playing.get((path, index)):
            values[:, index] = curves.sample(curve, frames)
    return values


def _keyed_transform(thing: Any, playing: dict[tuple[str, int], Any], frames: Floats) -> tuple[Floats, Floats, Floats]:
    """Location, rotation and scale. A rotation without keys comes once, for all frames."""
    location, scale = (keyed_channel(thing, name, playing, frames) for name in ("location", "scale"))
    name = channels.rotation_channel(thing)
    turn = keyed_channel(thing, name, playing, frames if _is_keyed(thing, name, playing) else frames[:1])
    return location, channels.rotations(turn, thing.rotation_mode), scale


def _keyed_world(thing: Any, frames: Floats, base: tuple[Object, str] | None = None) -> Floats | None:
    """Matrices in the world, or in the bone `base`, from an object's keys and its parents'; None if more moves it."""
    playing = curves.playing(thing)
    has_delta = (
        any(thing.delta_location)
        or any(thing.delta_rotation_euler)
        or tuple(thing.delta_rotation_quaternion) != (1, 0, 0, 0)
        or tuple(thing.delta_scale) != (1, 1, 1)
        or any(path.startswith("delta_") for path, _ in playing)
    )
    driven = any(path in channels.TRANSFORMS or path.startswith("delta_") for path in curves.driven_paths(thing))
    simulated = thing.rigid_body and thing.rigid_body.type == "ACTIVE" and not thing.rigid_body.kinematic
    parent = thing.parent
    on_base = thing.parent_type == "BONE" and (parent, thing.parent_bone) == base
    if on_base and parent.data.bones[thing.parent_bone].use_relative_parent:
        return None
    oddly_parented = (
        parent and not on_base and (thing.parent_type not in ("OBJECT", "ARMATURE") or parent.type == "CURVE")
    )
    if has_delta or driven or simulated or oddly_parented or constrained(thing) or curves.is_layered(thing):
        return None
    matrices = _composed(*_keyed_transform(thing, playing, frames))
    if parent is None:
        return None if base else matrices
    if on_base:
        above: Floats | None = np.array(Matrix.Translation((0, parent.data.bones[thing.parent_bone].length, 0)))
    else:
        above = _keyed_world(parent, frames, base)
    return None if above is None else composed(composed(above, np.array(thing.matrix_parent_inverse)), matrices)
