"""Opening clips and ground meshes, in the formats that the command line takes."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...core import IKError, files
from ...core.errors import listing, suggestion, within
from ...formats import gltf
from ...formats.markers import TO_Z_UP
from .. import compat
from ..scene import clips, curves, takes, timing
from ..scene.rig import editing_bones
from ..storage import actions
from . import actors, bvh_import, carrying, failures, fbx, readying

CLIP_FORMATS = (".blend", ".bvh", ".fbx", ".glb", ".gltf", ".vrm")
MESH_FORMATS = (".blend", ".fbx", ".glb", ".gltf", ".obj", ".ply", ".stl")
COPYRIGHT = "ik_stack_copyright"  # on the scene: that of its glTF, for any that Blender exports of it
TAKES = "ik_stack_takes"  # on an imported armature: how many its file has, of which some may not have been kept
TIMING = "ik_stack_timing"  # on a source: the frame that it has kept, and the frames of the scene in one of its own
MAX_BYTES = 8 * 2**30


def empty_scene() -> None:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    # A ground file's drivers would otherwise run for a user whose preferences trust every file.
    bpy.context.preferences.filepaths.use_scripts_auto_execute = False


def show_pose(rig: Any) -> None:
    """A rig that was saved in its rest position would be read and exported standing still."""
    rig.data.pose_position = "POSE"


def blocked_drivers() -> list[str]:
    """A warning, if the scene may move differently because its scripts were not run."""
    drivers = ((each.name, each.animation_data.drivers) for each in bpy.context.scene.objects if each.animation_data)
    owners = [
        name
        for name, listed in drivers
        if any(
            each.driver.type == "SCRIPTED" and not (each.mute or each.driver.is_simple_expression) for each in listed
        )
    ]
    warning = f"Python drivers on {listing(owners)} were not run. If you trust the file, add --run-scripts."
    return [warning] if owners and bpy.app.autoexec_fail else []


def open_clip(
    path: Path,
    scale: float = 1.0,
    up: str = "",
    run_scripts: bool = False,
    only: str | None = None,
    carry: bool = False,
) -> None:
    """Make a file the current scene, at the frame rate of its own keys. `up` is the vertical of a BVH or a glTF.

    Of a glTF, `only` names the one take whose keys are needed, or is empty for the first. With `carry`, the export will
    write that file's own document again.
    """
    suffix = _checked(path, CLIP_FORMATS)
    if suffix == ".blend":
        _check_upright(path, up)
        _run(path, bpy.ops.wm.open_mainfile, use_scripts=run_scripts, load_ui=True)
    else:
        empty_scene()
        _import_clip(path, scale if suffix == ".bvh" else 1.0, up, only=only, marked=carry)
        if suffix in gltf.SUFFIXES and (owner := gltf.copyright_of(path)):
            scene: Any = bpy.context.scene
            scene[COPYRIGHT] = owner
        if carry:
            carrying.note_source(path)
        elif suffix == ".fbx":
            fbx.note_layout(path)
        for action in bpy.data.actions:
            first, last = clips.pose_range(action)
            if first == last:  # which would otherwise hold for as long as the scene, and these formats have none
                action.use_frame_range, action.frame_start, action.frame_end = True, first, last
    if suffix != ".bvh":
        scale_scene(scale)


def add_ground(path: Path) -> Any:
    """Import a mesh file into a new collection, and return that."""
    suffix, scene = _checked(path, MESH_FORMATS), bpy.context.scene
    before = set(bpy.data.objects)
    with _beside_scene():
        if suffix == ".blend":
            _append_objects(path)
        elif suffix in CLIP_FORMATS:
            _import_clip(path, is_clip=False)
        else:
            _run(path, getattr(bpy.ops.wm, f"{suffix[1:]}_import"))
    collection = bpy.data.collections.new(path.stem)
    scene.collection.children.link(collection)
    for thing in set(bpy.data.objects) - before:
        for old in thing.users_collection:
            old.objects.unlink(thing)
        collection.objects.link(thing)
    return collection


def take_named(take: str, rig: str, available: dict[str, Any]) -> Any:
    """The Action for a file's take, under whichever name its importer gave it."""
    named = [available[name] for name in compat.take_names(take, rig) if name in available]
    named = named or [action for name, action in available.items() if take in name.split("|")[1:]]
    if len(named) != 1 and not (named and take in available):
        raise IKError(f'no action "{take}" for "{rig}". {suggestion(take, available)}')
    return named[0]


def add_source(
    path: Path, take: str | None = None, up: str = "", every: bool = False, actor: str | None = None
) -> tuple[Any, dict[str, Any]]:
    """Import one clip, or `every` one, beside what the scene has and at its frame rate.

    Returns the armature, and the Actions by the names of their takes. Of several actors, one is kept.
    """
    _checked(path, CLIP_FORMATS[1:])
    names, before = {action: action.name for action in bpy.data.actions}, set(bpy.data.objects)
    for number, action in enumerate(names):
        action.name = f".{number}"  # so that the source's takes keep their names
    with within(path.name), _beside_scene():
        _import_clip(path, up=up, only=take)
        own_rate = timing.frame_rate()
        kept = min((each.frame_range[0] for each in set(bpy.data.actions) - set(names)), default=0.0)
    added = set(bpy.data.objects) - before
    rigs = [each for each in added if each.type == "ARMATURE" and each.animation_data]
    if not rigs:
        raise IKError(f"{path.name} has 0 animated armatures. Give a source with a skeleton and a clip.")
    offered = {action.name: action for action in actions.actions_of(rigs[0]) if action not in names}
    if len(rigs) > 1 or actor:
        rigs[0], offered = actors.pick(path, rigs, set(bpy.data.actions) - set(names), take, actor)
        added = actors.remove_others(rigs[0], added, set(bpy.data.actions) - set(names))
    rigs[0][TAKES] = len(offered)
    rigs[0][TIMING] = [kept, timing.key_rate() / own_rate]
    if take:
        chosen = {take: take_named(take, rigs[0].name, offered)}
    elif len(offered) == 1:
        chosen = dict.fromkeys([path.stem], *offered.values())
    elif every and offered:
        chosen = {readying.name_of(rigs[0], action): action for action in offered.values()}
        if path.suffix.lower() == ".fbx":  # whose importer adds the name of the take's layer
            own = fbx.take_names(rigs[0], fbx.layout_of(path))
            chosen = {min(name, own.get(name, name), key=len): action for name, action in chosen.items()}
    else:
        raise IKError(
            f"{path.name} has {len(offered)} clips. Give --all-actions, or one as --action: {listing(offered)}."
        )
    takes.play_alone(rigs[0], next(iter(chosen.values())))
    if len(chosen) == 1:
        drop_idle_takes(added, set(bpy.data.actions) - set(names))
    for name, action in chosen.items():
        action.name = f"{name} Source"
    for action, name in names.items():
        action.name = name
    for thing in added:
        thing.hide_render = True
        thing.hide_set(thing.type == "MESH")  # so that it is not taken for ground
    return rigs[0], chosen


def drop_idle_takes(things: Collection[Any], pool: set[Any]) -> None:
    """Remove the objects' NLA tracks, and those Actions of `pool` that they do not play."""
    for animation in filter(None, (thing.animation_data for thing in things)):
        pool = pool - {animation.action}
        for track in list(animation.nla_tracks):
            animation.nla_tracks.remove(track)
    bpy.data.batch_remove(pool)


def _checked(path: Path, formats: tuple[str, ...]) -> str:
    if not path.is_file():
        raise IKError(f"there is no file {path}. Check the path.")
    if path.suffix.lower() not in formats:
        raise IKError(f'cannot read "{path.suffix}" files such as {path.name}. Use one of {listing(formats)}.')
    if not 0 < path.stat().st_size <= MAX_BYTES:
        problem = "is empty. Export it again" if not path.stat().st_size else f"is over {MAX_BYTES >> 30} GB. Split it"
        raise IKError(f"{path.name} {problem}.")
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise IKError(f"cannot read {path}: {error.strerror}. Check its permissions.") from None
    with within(path.name):
        files.check_downloaded(start)
    if path.suffix.lower() == ".fbx" and start.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"; FBX"):
        raise IKError(f"{path.name} is an ASCII FBX, which Blender's importer does not read. Export it as binary.")
    return path.suffix.lower()


def _check_upright(path: Path, up: str) -> None:
    if up:
        raise IKError(f"a {path.suffix} file says itself which way is up. Leave --up out.")


@contextmanager
def _beside_scene() -> Iterator[None]:
    """What is imported inside keeps its speed, and the scene its frame rate and its active object."""
    render, layer, known = bpy.context.scene.render, bpy.context.view_layer, set(bpy.data.actions)
    fps, rate, active = (render.fps, render.fps_base), timing.key_rate(), layer.objects.active
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    try:
        yield
        if added := set(bpy.data.actions) - known:
            timing.stretch(added, rate / timing.frame_rate(), min(action.frame_range[0] for action in added))
    finally:
        (render.fps, render.fps_base), layer.objects.active = fps, active


def _append_objects(path: Path) -> None:
    try:
        libraries: Any = bpy.data.libraries
        with libraries.load(str(path)) as (offered, taken):
            taken.objects = offered.objects
    except OSError as error:
        raise failures.unreadable(path, error) from None


def _import_clip(
    path: Path, scale: float = 1.0, up: str = "", is_clip: bool = True, only: str | None = None, marked: bool = False
) -> None:
    """The scene takes the file's frame rate. `gltf.for_import` explains the last three."""
    known, before, suffix = set(bpy.data.actions), set(bpy.data.objects), path.suffix.lower()
    if suffix == ".bvh":
        bvh_import.load(path, scale, up, _run)
    elif suffix == ".fbx":
        _check_upright(path, up)
        _run(path, bpy.ops.import_scene.fbx, anim_offset=0)
        # The importer sets the scene to a rate such as 29.97, but places the keys as for 30.
        timing.stretch(set(bpy.data.actions) - known, 1 / bpy.context.scene.render.fps_base)
        for thing in set(bpy.data.objects) - before:
            if thing.type == "ARMATURE":
                _free_sliding_bones(thing, set(bpy.data.actions) - known)
            elif thing.type == "MESH":
                _stash_shape_takes(thing, set(bpy.data.actions) - known)
    else:
        timing.set_frame_rate(gltf.survey(path).rate)
        with tempfile.TemporaryDirectory() as folder, compat.gltf_timing(), _noting_rests(before):
            copy = gltf.for_import(path, Path(folder), is_clip, only, marked)
            _run(copy, bpy.ops.import_scene.gltf, disable_bone_shape=True, bone_heuristic="BLENDER")
        if up not in ("", "y"):
            turn = Matrix(TO_Z_UP[up]) @ Matrix(TO_Z_UP["y"]).transposed()
            _hold([each for each in set(bpy.data.objects) - before if not each.parent], "Upright", turn.to_4x4())


@contextmanager
def _noting_rests(known: set[Any]) -> Iterator[None]:
    """The glTF importer plays a take at once, which overwrites the transforms that nodes have in other takes."""

    def note(*_: Any) -> None:
        things: Any = bpy.data.objects
        for thing in set(things) - known:
            if thing.animation_data and takes.REST not in thing:
                thing[takes.REST] = np.ravel(thing.matrix_basis).tolist()

    bpy.app.handlers.depsgraph_update_pre.append(note)
    try:
        yield
        note()
    finally:
        bpy.app.handlers.depsgraph_update_pre.remove(note)


def _free_sliding_bones(rig: Any, takes: set[Any]) -> None:
    """The FBX importer connects a bone that starts where its parent ends, and Blender then ignores its location."""
    connected = {bone.path_from_id("location"): bone for bone in rig.pose.bones if bone.bone.use_connect}
    keyed = (curve for take in takes for each in compat.curve_collections(take) for curve in each)
    sliding = {
        bone.name
        for curve in keyed
        if (bone := connected.get(curve.data_path))
        and np.abs(curves.keys(curve)[:, 1]).max(initial=0.0) > 1e-3 * bone.parent.bone.length
    }
    if sliding:
        with editing_bones(rig) as bones:
            for name in sliding:
                bones[name].use_connect = False


def _stash_shape_takes(mesh: Any, takes: set[Any]) -> None:
    """The FBX importer plays the first take of some shape keys, and ties the others to nothing."""
    shapes = mesh.data.shape_keys
    if not (shapes and shapes.animation_data):
        return
    for take in sorted((each for each in takes if each.name.startswith(f"{shapes.name}|")), key=lambda each: each.name):
        compat.stash(shapes, take, take.name.partition("|")[2])


def _run(path: Path, operator: Any, **options: Any) -> None:
    try:
        with redirect_stderr(printed := StringIO()):  # the FBX importer prints a cause, and reports just that it failed
            finished = "FINISHED" in compat.call(operator, filepath=str(path.resolve()), **options)
    except RuntimeError as error:
        raise failures.unreadable(path, f"{printed.getvalue()}\n{error}") from None
    if not finished:
        raise failures.unreadable(path, "the importer gave up")


def scale_scene(scale: float) -> None:
    """Through a new parent, because an object's own scale does not apply to its keyed location."""
    if scale != 1:
        _hold([thing for thing in bpy.context.scene.objects if thing.parent is None], "Scale", Matrix.Scale(scale, 4))


def _hold(roots: list[Object], name: str, matrix: Matrix) -> None:
    """Put objects under a new Empty with this transform."""
    holder = bpy.data.objects.new(name, None)
    holder.matrix_basis = matrix
    bpy.context.scene.collection.objects.link(holder)
    for thing in roots:
        thing.parent = holder
        thing.matrix_parent_inverse.identity()
