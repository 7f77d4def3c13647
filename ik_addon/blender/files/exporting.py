"""Saving a baked scene, whole or not at all."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...core import IKError, Pose, Skeleton, quaternions
from ...core.arrays import Floats, norm
from ...core.files import discard_drafts, draft_of
from ...formats import bvh
from .. import compat
from ..scene import channels, clips, curves, read, timing, write
from ..scene.rig import belongs_to, build_rig, editing_bones, read_skeleton
from ..storage import actions, helper
from ..storage.actions import Baked
from ..storage.objects import MADE
from . import importing, takes
from .unshearing import inherit_fully

FORMATS = (".blend", ".bvh", ".fbx", ".glb", ".gltf")
Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def save(path: Path, rig: Object, bakes: Sequence[Baked], contacts: bool = False) -> None:
    """Write the scene as .blend; or use it up, to write the character as FBX or glTF, or its last bake as BVH."""
    suffix = path.suffix.lower()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        discard_drafts(path)
        if suffix == ".blend":
            _save_blend(path)
            return
        with tempfile.TemporaryDirectory(prefix=draft_of(path).name, dir=path.parent) as folder:
            draft = Path(folder, path.stem + suffix)
            if suffix == ".bvh":
                _export_bvh(draft, rig, bakes[-1].frames)
            else:
                _keep_character(rig)
                if contacts:
                    _add_contact_bones(rig, bakes)
                takes.cover_whole_frames(rig, bakes)
                takes.key_held_pose(rig, bakes)
                _replace_sources(rig, bakes)
                inherit_fully(rig)
                (_export_fbx if suffix == ".fbx" else _export_gltf)(draft, rig)
            # A .gltf has its buffers and images beside it; it goes last, once they are there.
            for companion in set(filter(Path.is_file, Path(folder).rglob("*"))) - {draft}:
                place = path.parent / companion.relative_to(folder)
                place.parent.mkdir(exist_ok=True)
                companion.replace(place)
            draft.replace(path)
    except (OSError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error).strip().splitlines()[-1]
        raise IKError(f"cannot write {path} ({cause}). Check the folder, its permissions and its free space.") from None


def _save_blend(path: Path) -> None:
    # In the same folder, so that relative paths to textures and libraries are remapped rightly.
    draft = draft_of(path.absolute(), ".blend")
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(draft), copy=True, relative_remap=True)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _keep_character(rig: Any) -> None:
    """Take all else out of the scene. What the rig depends on is still evaluated."""
    scene, kept = bpy.context.scene, {rig}
    for thing in scene.objects:
        above = thing if belongs_to(rig, thing) and not thing.get(MADE) else None
        while above is not None:
            kept.add(above)
            above = above.parent
    hidden = {thing for thing in kept if thing != rig and not thing.visible_get()}
    for thing in set(scene.collection.objects) - kept:
        scene.collection.objects.unlink(thing)
    for thing in kept - set(scene.collection.objects):
        scene.collection.objects.link(thing)
        thing.hide_set(thing in hidden)
    for collection in list(scene.collection.children):
        scene.collection.children.unlink(collection)
    bpy.data.batch_remove([each for each in bpy.data.scenes if each != scene])
    helper.remove(rig)


def _add_contact_bones(rig: Any, bakes: Sequence[Baked]) -> None:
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
        name = takes.name_of(rig, baked.source)
        for track in list(animation.nla_tracks):
            if any(strip.action == baked.source for strip in track.strips):
                animation.nla_tracks.remove(track)
        baked.source.user_remap(baked.action)
        bpy.data.actions.remove(baked.source)
        baked.action.name = name
    listed = {strip.action for track in animation.nla_tracks for strip in track.strips}
    for action in (each for each in actions.actions_of(rig) if not each.library):
        action.name = takes.name_of(rig, action)
        if action not in listed:  # the glTF exporter may overlook it
            compat.play(rig, action, slot)
            compat.stash(rig, action, action.name)
    compat.play(rig, playing, slot)


def _export_fbx(path: Path, rig: Object) -> None:
    takes.rest(rig)
    for action in bpy.data.actions:
        if action.frame_start < 0 and not action.library:
            action.frame_end += timing.ROUNDING / 10  # or rounding in the exporter drops the last frame
    compat.call(
        bpy.ops.export_scene.fbx,
        filepath=str(path),
        add_leaf_bones=False,
        bake_anim_simplify_factor=0.0,  # simplified keys make planted feet jitter
        bake_anim_use_nla_strips=False,
        bake_anim_use_all_actions=True,
        path_mode="COPY",
        embed_textures=True,
    )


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
            export_texture_dir=f"{path.stem}_textures",  # another file's images may have the same names
        )


def _export_bvh(path: Path, rig: Object, frames: Floats) -> None:
    """Blender's exporter writes Z-up and leaves out the object's own motion, so it gets a stand-in with neither."""
    first, last = takes.whole_range(frames[0], frames[-1])
    frames = np.arange(first, last + 1.0)
    pose = _as_bvh(read.read_pose(rig, read_skeleton(rig), frames))
    if rig.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    stand_in: Any = build_rig(pose.skeleton)
    for bone in stand_in.pose.bones:
        mode = rig.pose.bones[bone.name].rotation_mode
        bone.rotation_mode = "ZXY" if mode in channels.ROTATIONS else mode
    compat.play(stand_in, bpy.data.actions.new("BVH"))
    wanted = {name: ["location", "rotation"] for name in pose.skeleton.names}
    write.write_pose(stand_in, pose, frames - first + 1, wanted)
    for bone in stand_in.data.bones:
        bone.name = re.sub(r"[\s{}]", "_", bone.name)  # these would end the name
    sliding = np.abs(pose.translation[:, [bone.parent >= 0 for bone in pose.skeleton.bones]]).max(initial=0.0)
    size = np.ptp(pose.skeleton.rest[:, :3, 3], axis=0).max()
    bpy.ops.export_anim.bvh(
        filepath=str(path),
        frame_start=1,
        frame_end=len(frames),
        root_transform_only=bool(sliding < 1e-5 * size),
    )
    path.write_text(bvh.with_rate(path.read_text("utf-8"), timing.frame_rate()), "utf-8", newline="\n")


def _as_bvh(pose: Pose) -> Pose:
    """The same joints in the world, on a rig that is Y-up, unscaled and standing still."""
    placing = Y_UP @ pose.to_world[0]
    placing[:3, 3] = 0
    rests, posed = (
        quaternions.rigid_part(each) for each in (placing @ pose.skeleton.rest, Y_UP @ pose.world_matrices())
    )
    scale = float(norm(placing[:3, :3].T).mean())
    bones = zip(pose.skeleton.bones, rests, strict=True)
    skeleton = Skeleton(
        pose.skeleton.name, tuple(replace(bone, rest=rest, length=bone.length * scale) for bone, rest in bones)
    )
    above = np.stack(
        [posed[:, b.parent] if b.parent >= 0 else np.tile(np.eye(4), (len(pose), 1, 1)) for b in skeleton.bones], 1
    )
    local = np.linalg.inv(above @ skeleton.offsets) @ posed
    return replace(
        Pose.at_rest(skeleton, len(pose)), translation=local[..., :3, 3], rotation=quaternions.from_matrix(local)
    )
