"""Reading animation into arrays: straight from F-curves where that is the truth, else by stepping frames."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...core import IKError, Pose, Skeleton, kinematics, quaternions
from ...core.arrays import Floats, composed, repeated
from . import channels, copying, curves, evaluating, overriding
from .evaluating import may_step, step
from .overriding import constrained
from .rig import deforms

FOLLOWING = ("CHILD_OF", "COPY_TRANSFORMS", "COPY_LOCATION")
# Frames times bones: a larger pose has single precision, as its keys do, shares unkeyed scale, and lies in a file.
LARGE = 2_000_000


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
            sampled = keyed_channel(bone, path, playing, frames if keyed[index] else frames[:1])
            values[:, index] = channels.rotations(sampled, bone.rotation_mode) if name == "rotation" else sampled
        return np.broadcast_to(values, shape) if is_shared else _mapped(values) if is_large else values

    translation, rotation, scale = channel("location", 3), channel("rotation", 4), channel("scale", 3)
    return Pose(skeleton, translation, rotation, scale, read_places([(rig, "")], frames)[0])


def _mapped(values: Floats) -> Floats:
    """The same values in a temporary file, of which the system keeps in memory what it has room for."""
    try:
        with tempfile.TemporaryFile(dir=bpy.app.tempdir) as file:
            file.write(values.T.data)  # a full disk is an error here, and would be a crash in writing to the map
            file.flush()
            return np.asarray(np.memmap(file, values.dtype, "c", shape=values.shape, order="F"))
    except OSError as error:
        raise IKError(
            f"a clip this long needs {values.nbytes / 1e6:.0f} MB in {bpy.app.tempdir}: {error.strerror}. "
            "Make room there, or set Preferences > File Paths > Temporary Files."
        ) from error


def _is_keyed(thing: Any, name: str, playing: dict[tuple[str, int], Any]) -> bool:
    path = thing.path_from_id(name)
    return any((path, index) in playing for index in range(4))


def needs_stepping(rig: Any) -> bool:
    return not curves.plays_as_keyed(rig) or overriding.moves_bones(rig)


def step_pose(rig: Any, skeleton: Skeleton, frames: Floats, with_preview: bool = False) -> Pose:
    """`read_pose` by having Blender play every frame. That is right for any rig, and slow."""
    return from_matrices(rig, skeleton, step_matrices(rig, skeleton, frames, with_preview), with_preview)


def from_matrices(rig: Any, skeleton: Skeleton, seen: Sequence[Floats], with_preview: bool) -> Pose:
    """The pose, from what `step_matrices` has `seen`."""
    moved = overriding.moved_bones(rig) | {bone.name for bone, _ in copying.copies(rig) if with_preview}
    to_world, bases, matrices = seen
    for index in (index for index, name in enumerate(skeleton.names) if name in moved):
        bases[:, index] = kinematics.basis(skeleton, index, matrices)
    return Pose(skeleton, *kinematics.decomposed(bases), to_world.astype(float))


def step_matrices(
    rig: Any, skeleton: Skeleton, frames: Floats, with_preview: bool = False
) -> tuple[Floats, Floats, Floats]:
    """The rig's in the world, and its bones' own and posed ones. Those keep a shear, which channels cannot hold."""
    order = [rig.pose.bones.find(name) for name in skeleton.names]

    def look(depsgraph: Any) -> Floats:
        posed = rig.evaluated_get(depsgraph)
        bones = np.empty((2, len(posed.pose.bones), 4, 4), np.float32)
        posed.pose.bones.foreach_get("matrix_basis", bones[0].ravel())
        posed.pose.bones.foreach_get("matrix", bones[1].ravel())
        return np.concatenate([[np.array(posed.matrix_world, np.float32)], *bones[:, order].swapaxes(2, 3)])

    # Deforming the meshes would be most of the cost of a step.
    skins = [(each, "hide_viewport", True) for each in bpy.context.scene.objects if deforms(rig, each)]
    with evaluating.evaluated([rig]), evaluating.changed(skins), copying.muted(rig, when=not with_preview):
        seen = evaluating.step(frames, look)
    return seen[:, 0], seen[:, 1 : len(order) + 1], seen[:, len(order) + 1 :]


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

    with evaluating.evaluated(thing for thing, _, _ in missing):
        stepped = iter(step(frames, look).swapaxes(0, 1) if missing else ())
    return [next(stepped) if matrices is None else matrices for matrices in found]


def read_basis(thing: Any, bone: str, frames: Floats) -> Floats:
    """Matrices `(frames, 4, 4)` of an object's or bone's own channels."""
    if not may_step() or curves.driven_paths(thing) or not curves.plays_as_keyed(thing):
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
    if path in curves.driven_paths(owner) or path in curves.strip_paths(owner) or (curve and curves.is_blended(owner)):
        return read_properties(owner, [path], frames)[path][:, 0]
    return None if curve is None else curves.sample(curve, frames)


def read_properties(owner: Object, paths: Sequence[str], frames: Floats) -> dict[str, Floats]:
    """The values `(frames, components)` that Blender gives those of these properties that exist."""
    widths = {}
    for path in paths:
        with suppress(ValueError, TypeError):  # a curve may name a bone that is gone, or an option
            widths[path] = np.array(owner.path_resolve(path), float).size
    if not widths:
        return {}

    def look(depsgraph: Any) -> Floats:
        return np.hstack([np.array(owner.evaluated_get(depsgraph).path_resolve(path), float) for path in widths])

    columns = np.split(evaluating.step(frames, look), np.cumsum(list(widths.values()))[:-1], axis=1)
    return dict(zip(widths, columns, strict=True))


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
    if has_delta or driven or simulated or oddly_parented or constrained(thing) or not curves.plays_as_keyed(thing):
        return None
    matrices = _composed(*_keyed_transform(thing, playing, frames))
    if parent is None:
        return None if base else matrices
    if on_base:
        above: Floats | None = np.array(Matrix.Translation((0, parent.data.bones[thing.parent_bone].length, 0)))
    else:
        above = _keyed_world(parent, frames, base)
    return None if above is None else composed(composed(above, np.array(thing.matrix_parent_inverse)), matrices)
