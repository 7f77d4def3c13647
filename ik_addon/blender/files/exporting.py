"""Saving a baked scene, whole or not at all."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...core import drafts
from ...core.errors import listing
from ...formats import gltf
from .. import compat, notices
from ..scene import clips, curves, timing, write
from ..scene.rig import belongs_to, editing_bones
from ..storage import actions, helper
from ..storage.actions import Baked
from ..storage.objects import MADE
from . import bvh_export, engines, failures, fbx, importing, readying
from .unshearing import inherit_fully

FORMATS = (".blend", ".bvh", ".fbx", ".glb", ".gltf")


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
        else:
            _export(draft, rig, bakes, contacts, engine, all_bones)
        # A .gltf has its buffers and images beside it; it goes last, once they are there.
        companions = sorted(set(filter(Path.is_file, folder.rglob("*"))) - {draft})
        drafts.publish({each: path.parent / each.relative_to(folder) for each in companions} | {draft: path})


def _export(path: Path, rig: Object, bakes: Sequence[Baked], contacts: bool, engine: str, all_bones: bool) -> None:
    timing.unstretch()
    if path.suffix == ".bvh":
        bvh_export.save(path, rig, bakes[-1].frames)
        return
    _keep_character(rig)
    if not all_bones:
        _drop_controls(rig)
    extra, names = _add_contact_bones(rig, bakes) if contacts else [], fbx.take_names(rig)
    marks = {baked.action: baked.action[actions.MARK] for baked in bakes}
    retargeted = [action for action, mark in marks.items() if mark.get("retargeted") and not mark.get("placed")]
    readying.cover_whole_frames(rig, bakes)
    readying.key_held_pose(rig, bakes)
    _replace_sources(rig, bakes)
    preset, strips_controls = engines.PRESETS.get(engine), not all_bones and engines.is_control_rig(rig)
    if preset or strips_controls:
        engines.rebuild(rig, preset, path.suffix == ".fbx", strips_controls, extra, retargeted)
    else:
        inherit_fully(rig)
    if path.suffix == ".fbx":
        fbx.save(path, rig, preset.layout if preset else fbx.carried(), names)
    else:
        _export_gltf(path, rig)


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


def _add_contact_bones(rig: Any, bakes: Sequence[Baked]) -> list[str]:
    """Both formats carry animated bones to every engine, which they do not do for custom properties."""
    stances = [[each.to_dict() for each in baked.action[actions.MARK].get("stances", ())] for baked in bakes]
    if rig.data.library or rig.data.override_library:
        rig.data = rig.data.copy().make_local()
    names = {}
    with editing_bones(rig) as bones:
        for foot in sorted({each["foot"] for listed in stances for each in listed if each["foot"] in bones}):
            root, bone = [bones[foot], *bones[foot].parent_recursive][-1], bones.new(f"contact_{foot}")
            bone.tail, bone.parent, bone.use_deform = (0.0, root.length, 0.0), root, False
            bone.matrix, names[foot] = root.matrix, bone.name
    playing = clips.Playing.of(rig)
    for baked, listed in zip(bakes, stances, strict=True):
        compat.play(rig, baked.action, playing.slot)
        for foot, name in names.items():
            down = np.zeros((len(baked.frames), 3))
            for each in listed:
                down[(baked.frames > each["first"] - 0.01) & (baked.frames < each["last"] + 0.01), 0] += (
                    each["foot"] == foot
                )
            write.write_channel(rig, rig.pose.bones[name].path_from_id("location"), name, baked.frames, down, {})
    playing.apply(rig)
    return list(names.values())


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
    bpy.context.scene.pop(fbx.CARRIED, None)
    carried = json.loads(bpy.context.scene.get(importing.CARRIED, "null"))
    with compat.gltf_timing():
        compat.call(
            bpy.ops.export_scene.gltf,
            filepath=str(path),
            export_format=layout,
            export_animation_mode="ACTIONS",
            export_texture_dir=f"{path.stem}_textures",  # another file's images may have the same names
            **dict.fromkeys(_options_for(carried) if carried else (), True),
        )
    if carried and (lost := gltf.put_back(path, carried)):
        notices.say(f"Blender does not write the input's {listing(lost)}, so the output goes without.")


def _options_for(carried: gltf.Carried) -> list[str]:
    """The exporter's switches for what a glTF had, and that are off by default."""
    attributes = carried["attributes"]
    wanted = {
        "export_extras": True,
        "export_tangents": "TANGENT" in attributes,
        "export_morph_tangent": "morph TANGENT" in attributes,
        "export_all_influences": "WEIGHTS_1" in attributes,
        "export_attributes": any(name.startswith("_") for name in attributes),
        "export_cameras": True,
        "export_lights": True,
    }
    return [name for name, is_wanted in wanted.items() if is_wanted]
