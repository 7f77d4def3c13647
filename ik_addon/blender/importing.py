"""Opening clips and ground meshes, in the formats that the command line takes."""

import json
import struct
from collections import Counter
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ..core import IKError
from ..core.errors import listing, suggestion
from ..formats import bvh
from . import actions, compat

CLIP_FORMATS = (".blend", ".bvh", ".fbx", ".glb", ".gltf", ".vrm")
MESH_FORMATS = (".blend", ".fbx", ".glb", ".gltf", ".obj", ".ply", ".stl")
MAX_BYTES = 8 * 2**30
USUAL_RATE = 30


def empty_scene() -> None:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


def open_clip(path: Path, scale: float = 1.0) -> None:
    """Make a file the current scene, at the frame rate of its own keys. Its scripts are never run."""
    suffix = _checked(path, CLIP_FORMATS)
    if suffix == ".blend":
        _run(path, bpy.ops.wm.open_mainfile, use_scripts=False, load_ui=True)
    else:
        empty_scene()
        if suffix == ".bvh":
            _import_bvh(path, scale)
            return
        if suffix != ".fbx":
            bpy.context.scene.render.fps = _gltf_rate(path)
        _import(path, suffix)
    scale_scene(scale)


def add_ground(path: Path) -> Any:
    """Import a mesh file into a new collection, and return that."""
    suffix, scene = _checked(path, MESH_FORMATS), bpy.context.scene
    before, rate = set(bpy.data.objects), (scene.render.fps, scene.render.fps_base)
    active = bpy.context.view_layer.objects.active
    if suffix == ".blend":
        try:
            libraries: Any = bpy.data.libraries
            with libraries.load(str(path)) as (offered, taken):
                taken.objects = offered.objects
        except OSError as error:
            raise _unreadable(path, error) from None
    else:
        _import(path, suffix)
    scene.render.fps, scene.render.fps_base = rate  # FBX brings its own
    collection = bpy.data.collections.new(path.stem)
    scene.collection.children.link(collection)
    for thing in set(bpy.data.objects) - before:
        for old in thing.users_collection:
            old.objects.unlink(thing)
        collection.objects.link(thing)
    bpy.context.view_layer.objects.active = active
    return collection


def take_named(take: str, rig: str, available: dict[str, Any]) -> Any:
    """The Action for a file's take, under whichever name its importer gave it."""
    named = [available[name] for name in compat.take_names(take, rig) if name in available]
    named = named or [action for name, action in available.items() if take in name.split("|")[1:]]
    if len(named) != 1 and not (named and take in available):
        raise IKError(f'no action "{take}" for "{rig}". {suggestion(take, available)}')
    return named[0]


def add_source(path: Path, take: str | None = None) -> tuple[Any, str]:
    """Import one clip beside what the scene has, at the scene's frame rate. Returns its armature and its name."""
    own = {action: action.name for action in bpy.data.actions}
    for number, action in enumerate(own):
        action.name = f".{number}"  # so that the source's takes keep their names
    suffix, render = _checked(path, CLIP_FORMATS[1:]), bpy.context.scene.render
    before, active, rate = set(bpy.data.objects), bpy.context.view_layer.objects.active, (render.fps, render.fps_base)
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    _import_bvh(path, 1.0) if suffix == ".bvh" else _import(path, suffix)
    stretch = rate[0] / rate[1] / (render.fps / render.fps_base)
    (render.fps, render.fps_base), bpy.context.view_layer.objects.active = rate, active
    added = set(bpy.data.objects) - before
    rigs = [each for each in added if each.type == "ARMATURE" and each.animation_data]
    if len(rigs) != 1:
        raise IKError(f"{path.name} has {len(rigs)} animated armatures. Give a source with just one.")
    takes = {action.name: action for action in actions.actions_of(rigs[0]) if action not in own}
    if len(takes) != 1 and not take:
        raise IKError(f"{path.name} has {len(takes)} clips. Pick one with --action: {listing(takes)}.")
    actions.play_alone(rigs[0], take_named(take, rigs[0].name, takes) if take else next(iter(takes.values())))
    playing = {thing.animation_data.action for thing in added if thing.animation_data}
    for thing in added:
        for track in list(thing.animation_data.nla_tracks) if thing.animation_data else ():
            thing.animation_data.nla_tracks.remove(track)
    bpy.data.batch_remove(set(bpy.data.actions) - set(own) - playing)
    rigs[0].animation_data.action.name = ".source"
    for action, name in own.items():
        action.name = name
    first = rigs[0].animation_data.action.frame_range[0]
    for curve in (curve for thing in added for curve in compat.curves(thing)):
        for name in ("co", "handle_left", "handle_right"):
            points = np.empty((len(curve.keyframe_points), 2), np.float32)
            curve.keyframe_points.foreach_get(name, points.ravel())
            points[:, 0] = first + (points[:, 0] - first) * stretch
            curve.keyframe_points.foreach_set(name, points.ravel())
        curve.update()
    for thing in added:
        thing.hide_render = True
        thing.hide_set(thing.type == "MESH")  # so that it is not taken for ground
    return rigs[0], take or path.stem


def _checked(path: Path, formats: tuple[str, ...]) -> str:
    if not path.is_file():
        raise IKError(f"there is no file {path}. Check the path.")
    if path.suffix.lower() not in formats:
        raise IKError(f'cannot read "{path.suffix}" files such as {path.name}. Use one of {listing(formats)}.')
    if not 0 < path.stat().st_size <= MAX_BYTES:
        problem = "is empty. Export it again" if not path.stat().st_size else f"is over {MAX_BYTES >> 30} GB. Split it"
        raise IKError(f"{path.name} {problem}.")
    return path.suffix.lower()


def _import(path: Path, suffix: str) -> None:
    if suffix == ".fbx":
        _run(path, bpy.ops.import_scene.fbx, anim_offset=0)
    elif suffix in (".glb", ".gltf", ".vrm"):
        _run(path, bpy.ops.import_scene.gltf, disable_bone_shape=True)
    else:
        _run(path, getattr(bpy.ops.wm, f"{suffix[1:]}_import"))


def _import_bvh(path: Path, scale: float) -> None:
    with bvh.tidied(path) as tidy:
        _run(tidy, bpy.ops.import_anim.bvh, global_scale=scale, update_scene_fps=True)


def _run(path: Path, operator: Any, **options: Any) -> None:
    try:
        finished = "FINISHED" in compat.call(operator, filepath=str(path.resolve()), **options)
    except RuntimeError as error:
        raise _unreadable(path, error) from None
    if not finished:
        raise _unreadable(path, "the importer gave up")


def _unreadable(path: Path, error: object) -> IKError:
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
    cause = lines[-1].removeprefix("Error: ").strip().rstrip(".") if lines else "no reason given"
    return IKError(f"Blender cannot read {path.name} ({cause}). It may be damaged or cut short; export it again.")


def _gltf_rate(path: Path) -> int:
    """glTF keys are in seconds. The rate at which most tracks have one on every frame keeps them on whole frames."""
    try:
        with path.open("rb") as file:
            header = file.read(20)
            binary = header.startswith(b"glTF")
            document = json.loads(file.read(struct.unpack("<I", header[12:16])[0]) if binary else header + file.read())
        tracks = [
            document["accessors"][sampler["input"]]
            for animation in document.get("animations", [])
            for sampler in animation["samplers"]
        ]
        rates = [(each["count"] - 1) / (each["max"][0] - each["min"][0]) for each in tracks if each["count"] > 2]
    except (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, struct.error):
        return USUAL_RATE  # the importer says what is wrong with the file
    whole = Counter(round(rate) for rate in rates if 20 <= rate <= 1000 and abs(rate - round(rate)) < 0.1)
    return whole.most_common(1)[0][0] if whole else USUAL_RATE


def scale_scene(scale: float) -> None:
    """Through a new parent, because an object's own scale does not apply to its keyed location."""
    if scale == 1:
        return
    roots: list[Object] = [thing for thing in bpy.context.scene.objects if thing.parent is None]
    holder = bpy.data.objects.new("Scale", None)
    holder.scale = (scale, scale, scale)
    bpy.context.scene.collection.objects.link(holder)
    for thing in roots:
        thing.parent = holder
        thing.matrix_parent_inverse.identity()
