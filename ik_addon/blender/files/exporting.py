"""Saving a baked scene, whole or not at all."""

import errno
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...core import IKError, drafts
from ...formats import gltf_nodes
from ...formats.gltf_document import Document
from ...formats.gltf_takes import Take
from .. import compat
from ..scene import clips, curves, timing, write
from ..scene.rig import belongs_to, editing_bones
from ..storage import actions, helper
from ..storage.actions import Baked
from ..storage.objects import MADE
from . import bvh_export, carrying, engines, failures, fbx, importing, meshes, pacing, readying
from .readying import Exported
from .unshearing import inherit_fully

FORMATS = (".blend", ".bvh", ".fbx", ".glb", ".gltf", ".vrm")


def save(
    path: Path, rig: Object, bakes: Sequence[Baked], contacts: bool = False, engine: str = "", all_bones: bool = False
) -> None:
    """Write the scene as .blend; or use it up, to write the character as FBX or glTF, or its last bake as BVH."""
    suffix = path.suffix.lower()
    with failures.writing(path), drafts.drafting(path) as folder:
        # A .blend is drafted beside its place, so that relative paths to textures and libraries are remapped rightly.
        draft = drafts.draft_of(path.absolute(), suffix) if suffix == ".blend" else folder / (path.stem + suffix)
        if suffix == ".blend":
            bpy.ops.wm.save_as_mainfile(filepath=str(draft), copy=True, relative_remap=True)
            _check_whole(draft)
        else:
            _export(draft, rig, bakes, contacts, engine, all_bones)
        # A .gltf has its buffers and images beside it; it goes last, once they are there.
        companions = sorted(set(filter(Path.is_file, folder.rglob("*"))) - {draft})
        drafts.publish({each: path.parent / each.relative_to(folder) for each in companions} | {draft: path})


def _check_whole(blend: Path) -> None:
    """Blender reports no error when a compressed file is cut short. A whole one ends with Zstandard's seek table."""
    with blend.open("rb") as file:
        start, size = file.read(4), blend.stat().st_size
        file.seek(max(size - 4, 0))
        if size < 4 or (start == b"\x28\xb5\x2f\xfd" and file.read() != b"\xb1\xea\x92\x8f"):
            raise OSError(errno.ENOSPC, "the file was cut short")


def _export(path: Path, rig: Object, bakes: Sequence[Baked], contacts: bool, engine: str, all_bones: bool) -> None:
    timing.unstretch()
    if not carrying.is_carried():
        bakes = [pacing.on_whole_frames(rig, baked) for baked in bakes]
    if path.suffix == ".bvh":
        timing.set_frame_rate(Exported.of(bakes[-1]).rate)
        bvh_export.save(path, rig, bakes[-1].frames)
        return
    names, exported = fbx.take_names(rig), {baked.action: Exported.of(baked) for baked in bakes}
    if carrying.is_carried():
        changed = {baked.action: carrying.changed_bones(rig, baked) for baked in bakes}
        _replace_sources(rig, bakes)
        carrying.save(path, rig, exported, changed, engines.loop_names(engine, exported, {}), bool(engine), contacts)
        return
    if path.suffix == ".vrm":
        raise IKError("a .vrm is written only from a .vrm without meshopt compression. Write a .glb.")
    _keep_character(rig)
    if not all_bones:
        _drop_controls(rig)
    meshes.apply_modifiers(rig)
    readying.cover_whole_frames(rig, bakes, cut=bool(engine))
    readying.key_held_pose(rig, bakes)
    _replace_sources(rig, bakes)
    names |= engines.loop_names(engine, exported, names)
    preset, strips_controls = engines.PRESETS.get(engine), not all_bones and engines.is_control_rig(rig)
    if preset or strips_controls:
        engines.rebuild(rig, preset, path.suffix == ".fbx", strips_controls, exported)
    else:
        inherit_fully(rig)
    if contacts:
        _add_contact_bones(rig, exported)
    rates = {
        each.name: exported[each].rate if each in exported else timing.key_rate() for each in actions.actions_of(rig)
    }
    if path.suffix == ".fbx":
        timing.set_frame_rate(pacing.file_rate(rates.values()))
        fbx.save(path, rig, preset.layout if preset else fbx.carried(), names, rates)
    else:
        _export_gltf(path, rig)
        _finish_gltf(path, rig, names, rates, bool(preset))


def _keep_character(rig: Any) -> None:
    """Take all else out of the scene. What the rig depends on is still evaluated."""
    scene, character = bpy.context.scene, {rig}
    for thing in scene.objects:
        above = thing if belongs_to(rig, thing) and not thing.get(MADE) else None
        while above is not None:
            character.add(above)
            above = above.parent
    hidden = {thing for thing in character if thing != rig and not thing.visible_get()}
    for thing in set(scene.collection.objects) - character:
        scene.collection.objects.unlink(thing)
    for thing in character - set(scene.collection.objects):
        scene.collection.objects.link(thing)
        thing.hide_set(thing in hidden)
    for collection in list(scene.collection.children):
        scene.collection.children.unlink(collection)
    bpy.data.batch_remove([each for each in bpy.data.scenes if each != scene])
    helper.remove(rig)


def _drop_controls(rig: Any) -> None:
    """The bones that we added as targets, unless something hangs from them."""
    sockets = {child.parent_bone for child in rig.children}
    ours = {bone.name for bone in rig.data.bones if bone.get(MADE) and not bone.children} - sockets
    if not ours or rig.data.library:
        return
    for collection in (each for action in clips.posing(rig) for each in compat.curve_collections(action)):
        curves.rename_paths(collection, lambda path: None if clips.bone_of(path) in ours else path)
    with editing_bones(rig) as bones:
        for name in ours:
            bones.remove(bones[name])


def _add_contact_bones(rig: Any, bakes: Mapping[Any, Exported]) -> None:
    """Both formats carry animated bones to every engine, which they do not do for custom properties."""
    if rig.data.library or rig.data.override_library:
        rig.data = rig.data.copy().make_local()
    names = {}
    with editing_bones(rig) as bones:
        root = max((bone for bone in bones if not bone.parent), key=lambda top: len(top.children_recursive))
        for part in readying.resting_parts(bakes.values()):
            bone = bones.new(readying.contact_name(part))
            bone.tail, bone.parent, bone.use_deform = (0.0, root.length, 0.0), root, False
            bone.matrix, names[part] = root.matrix, bone.name
    playing = clips.Playing.of(rig)
    for action, bake in bakes.items():
        compat.play(rig, action, playing.slot)
        for part, name in names.items():
            down = readying.contact_curve(bake, part, bake.frames)
            write.write_channel(rig, rig.pose.bones[name].path_from_id("location"), name, bake.frames, down, {})
    playing.apply(rig)


def _replace_sources(rig: Any, bakes: Sequence[Baked]) -> None:
    """An engine knows a take by its name, so each bake takes the name and the place of its source."""
    animation, slot = rig.animation_data, compat.slot_of(rig.animation_data)
    playing = animation.action
    for baked in bakes:
        del baked.action[actions.MARK]
        for each in compat.curve_collections(baked.action):
            curves.rename_paths(each, lambda path: None if path.startswith(clips.SETTINGS) else path)
        if baked.source is None:
            continue
        name = readying.name_of(rig, baked.source)
        for track in list(animation.nla_tracks):
            if any(strip.action == baked.source for strip in track.strips):
                animation.nla_tracks.remove(track)
        baked.source.user_remap(baked.action)
        bpy.data.actions.remove(baked.source)
        baked.action.name = name
    listed = {strip.action for track in animation.nla_tracks for strip in track.strips}
    for action in (each for each in actions.actions_of(rig) if not each.library):
        action.name = readying.name_of(rig, action)
        if action not in listed:  # the glTF exporter may overlook it
            compat.play(rig, action, slot)
            compat.stash(rig, action, action.name)
    compat.play(rig, playing, slot)


def _mirror_above(rig: Any) -> None:
    """Blender's glTF importer turns every bone of a mirrored armature round, so a new parent takes the mirroring."""
    mirror = bpy.data.objects.new("Mirror", None)
    bpy.context.scene.collection.objects.link(mirror)
    mirror.parent, mirror.scale = rig.parent, (-1, -1, -1)
    rig.parent, rig.matrix_parent_inverse = mirror, Matrix.Scale(-1, 4) @ rig.matrix_parent_inverse


def _export_gltf(path: Path, rig: Any) -> None:
    if rig.matrix_local.is_negative and rig.parent_type == "OBJECT":
        _mirror_above(rig)
    layout = "GLB" if path.suffix == ".glb" else "GLTF_SEPARATE"
    importing.scale_scene(bpy.context.scene.unit_settings.scale_length)  # glTF is in metres; the exporter ignores units
    with compat.gltf_timing():
        compat.call(
            bpy.ops.export_scene.gltf,
            filepath=str(path),
            export_format=layout,
            export_animation_mode="ACTIONS",
            export_copyright=bpy.context.scene.get(importing.COPYRIGHT, ""),
            export_texture_dir=f"{path.stem}_textures",  # another file's images may have the same names
        )


def _finish_gltf(path: Path, rig: Any, names: Mapping[str, str], rates: Mapping[str, float], for_engine: bool) -> None:
    """Give the takes their own names and rates and a start at zero, and for an engine take the armature's node out."""
    document = Document(path)
    tree = document.tree
    joints = {joint for skin in tree.get("skins", []) for joint in skin["joints"]}
    for take in Take.all_of(document):
        take.stretch(timing.key_rate() / rates.get(take.animation["name"], timing.key_rate()))
        take.animation["name"] = names.get(take.animation["name"], take.animation["name"])
        times = own if len(own := take.times(joints)) else take.times()
        take.cut(times[0], times[-1])
    if for_engine:
        root = next(index for index in sorted(joints) if tree["nodes"][index]["name"] == rig.data.bones[0].name)
        gltf_nodes.free_skeleton(document, root, joints, np.eye(4), is_floor=False)
    document.save(path)
