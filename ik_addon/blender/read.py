"""Reading animation into arrays: straight from F-curves where that is the truth, else by stepping frames."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ..core import Pose, Skeleton, quaternions
from ..core.arrays import Floats, unit
from . import curves
from .rig import deforms

ROTATION_CHANNELS = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}
TRANSFORM_CHANNELS = ("location", "rotation_quaternion", "rotation_axis_angle", "rotation_euler", "scale")


def rotation_channel(thing: Any) -> str:
    """The property that holds the rotation of an object or pose bone."""
    return ROTATION_CHANNELS.get(thing.rotation_mode, "rotation_euler")


def constrained(thing: Any) -> bool:
    return any(each.enabled and each.is_valid for each in thing.constraints)


def read_pose(rig: Object, skeleton: Skeleton, frames: Floats) -> Pose:
    """The pose as it is seen. A bone that Blender's own constraints move has their result as its channels."""
    bones = [rig.pose.bones[name] for name in skeleton.names]
    driven = any(path.startswith("pose.bones[") for path in curves.driven_paths(rig))
    if driven or curves.is_layered(rig) or any(map(constrained, bones)):
        return step_pose(rig, skeleton, frames)
    playing = curves.playing(rig)
    channels = zip(*(_keyed_transform(bone, playing, frames) for bone in bones), strict=True)
    translation, rotation, scale = (np.stack(channel, axis=1) for channel in channels)
    return Pose(skeleton, translation, rotation, scale, read_places([(rig, "")], frames)[0])


def step_pose(rig: Object, skeleton: Skeleton, frames: Floats) -> Pose:
    def look(depsgraph: Any) -> Floats:
        posed: Any = rig.evaluated_get(depsgraph)
        rows = []
        for name in skeleton.names:
            bone = posed.pose.bones[name]
            if constrained(bone):
                local = posed.convert_space(pose_bone=bone, matrix=bone.matrix, from_space="POSE", to_space="LOCAL")
            else:
                local = bone.matrix_basis
            location, rotation, scale = local.decompose()
            rows += [*location, *rotation, *scale]
        return np.concatenate([np.ravel(posed.matrix_world), rows])

    with _shown([rig]), _skins_hidden(rig):
        seen = step(frames, look)
    local = seen[:, 16:].reshape(len(frames), len(skeleton), 10)
    rotation = quaternions.normalized(local[..., 3:7])
    return Pose(skeleton, local[..., :3], rotation, local[..., 7:], seen[:, :16].reshape(-1, 4, 4))


def read_places(places: Sequence[tuple[Object, str]], frames: Floats) -> list[Floats]:
    """World matrices `(frames, 4, 4)` of objects, or of a named bone of each."""
    found = [None if bone else _keyed_world(thing, frames) for thing, bone in places]
    missing = [place for place, matrices in zip(places, found, strict=True) if matrices is None]

    def look(depsgraph: Any) -> Floats:
        posed = [(thing.evaluated_get(depsgraph), bone) for thing, bone in missing]
        return np.array(
            [it.matrix_world @ it.pose.bones[bone].matrix if bone else it.matrix_world for it, bone in posed]
        )

    with _shown([thing for thing, _ in missing]):
        stepped = iter(np.moveaxis(step(frames, look), 1, 0) if missing else ())
    return [next(stepped) if matrices is None else matrices for matrices in found]


def read_number(owner: Object, path: str, frames: Floats) -> Floats | None:
    """A property's value on each frame; None if nothing animates it."""
    curve = curves.playing(owner).get((path, 0))
    if path in curves.driven_paths(owner) or path in curves.strip_paths(owner):
        return step(frames, lambda depsgraph: np.array(owner.evaluated_get(depsgraph).path_resolve(path)))
    return None if curve is None else curves.sample(curve, frames)


def step(frames: Floats, look: Callable[[Any], Floats]) -> Floats:
    """What `look` sees in the dependency graph on each frame. The current frame is put back."""
    scene: Any = bpy.context.scene
    current, subframe = scene.frame_current, scene.frame_subframe
    try:
        seen = []
        for frame in frames:
            scene.frame_set(int(frame // 1), subframe=float(frame % 1))
            seen.append(look(bpy.context.evaluated_depsgraph_get()))
        return np.array(seen)
    finally:
        scene.frame_set(current, subframe=subframe)


@contextmanager
def disabled_in_viewports(things: Sequence[Object], disabled: bool) -> Iterator[None]:
    changed = [thing for thing in things if thing.hide_viewport != disabled]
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
    values, path = np.tile(np.array(getattr(thing, name)), (len(frames), 1)), thing.path_from_id(name)
    for index in range(values.shape[1]):
        if curve := playing.get((path, index)):
            values[:, index] = curves.sample(curve, frames)
    return values


def _keyed_transform(thing: Any, playing: dict[tuple[str, int], Any], frames: Floats) -> tuple[Floats, Floats, Floats]:
    location, turn, scale = (
        keyed_channel(thing, name, playing, frames) for name in ("location", rotation_channel(thing), "scale")
    )
    if thing.rotation_mode == "QUATERNION":
        # `normalized` would hide a key that is not a number, which the stack must name.
        rotation = np.where(np.isfinite(turn), quaternions.normalized(turn), np.nan)
    elif thing.rotation_mode == "AXIS_ANGLE":
        rotation = quaternions.about(unit(turn[:, 1:]), turn[:, 0])
    else:
        rotation = quaternions.from_euler(turn, thing.rotation_mode)
    return location, rotation, scale


def _keyed_world(thing: Any, frames: Floats) -> Floats | None:
    """World matrices from an object's own keys and its parents'; None if more than keys move it."""
    playing = curves.playing(thing)
    has_delta = (
        any(thing.delta_location)
        or any(thing.delta_rotation_euler)
        or tuple(thing.delta_rotation_quaternion) != (1, 0, 0, 0)
        or tuple(thing.delta_scale) != (1, 1, 1)
        or any(path.startswith("delta_") for path, _ in playing)
    )
    driven = any(path in TRANSFORM_CHANNELS or path.startswith("delta_") for path in curves.driven_paths(thing))
    simulated = thing.rigid_body and thing.rigid_body.type == "ACTIVE" and not thing.rigid_body.kinematic
    parent = thing.parent
    oddly_parented = parent and (thing.parent_type not in ("OBJECT", "ARMATURE") or parent.type == "CURVE")
    if has_delta or driven or simulated or oddly_parented or constrained(thing) or curves.is_layered(thing):
        return None
    location, rotation, scale = _keyed_transform(thing, playing, frames)
    matrices = np.tile(np.eye(4), (len(frames), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = quaternions.to_matrix(rotation) * scale[:, None], location
    if parent is None:
        return matrices
    above = _keyed_world(parent, frames)
    return None if above is None else above @ np.array(thing.matrix_parent_inverse) @ matrices
