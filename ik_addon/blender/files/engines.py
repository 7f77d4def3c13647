"""What each game engine asks of a character, and rebuilding a rig and its takes to that. The scene is used up."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy_extras.io_utils import axis_conversion
from mathutils import Matrix

from ...core import Pose, Skeleton, quaternions
from ...core.arrays import Floats, determinant, inverted, norm
from ...core.body import followers, game
from .. import compat
from ..scene import clips, curves, overriding, read, takes, write
from ..scene.rig import deforms, editing_bones, read_skeleton
from ..storage import actions
from . import staging
from .fbx import Layout
from .readying import Exported
from .unshearing import channels_for


class Preset(NamedTuple):
    layout: Layout  # of an FBX; a glTF is always Y-up and in metres
    needs_root: bool = False  # a bone at the origin, above the pelvis


_METRES = Layout("Y", "-Z", 100.0, [])
PRESETS = {"unity": Preset(_METRES), "godot": Preset(_METRES), "unreal": Preset(Layout("Z", "Y", 1.0, []), True)}


def loop_names(engine: str, bakes: Mapping[Any, Exported], names: Mapping[str, str]) -> dict[str, str]:
    """By Action, the name that makes the engine loop a take, given the `names` that some takes have in the file.

    Neither format can say that a take loops. Godot's importer goes by this ending, and takes it off again.
    """
    loops = {each.name: names.get(each.name, each.name) for each, bake in bakes.items() if bake.facts.get("loop")}
    plain = {action: name for action, name in loops.items() if not re.search(r"[-_](loop|cycle)$", name, re.IGNORECASE)}
    return {action: f"{name}-loop" for action, name in plain.items()} if engine == "godot" else {}


def is_control_rig(rig: Any) -> bool:
    """Whether constraints move deforming bones that do not hang from one another."""
    moved = overriding.moved_bones(rig)
    loose = [bone for bone in rig.data.bones if bone.use_deform and not (bone.parent and bone.parent.use_deform)]
    return len(loose) > 1 and any(each.name in moved for bone in loose for each in (bone, *bone.parent_recursive))


def rebuild(
    rig: Any, preset: Preset | None, is_fbx: bool, strips_controls: bool, bakes: Mapping[Any, Exported]
) -> None:
    """Key every take anew on plain bones. A `preset` puts the character at the origin, unscaled and facing front."""
    old, listed = read_skeleton(rig), actions.actions_of(rig)
    frames, poses, posed = {take: np.arange(take.frame_start, take.frame_end + 1) for take in listed}, {}, {}
    playing = clips.Playing.of(rig)
    with takes.trying_clips(rig):
        for take in listed:
            takes.play_alone(rig, take)
            poses[take] = read.read_pose(rig, old, frames[take])
            posed[take] = read.step_matrices(rig, old, frames[take])[2] if strips_controls else poses[take].matrices()
    last = poses.get(playing.action) or next(iter(poses.values()))
    parents = (
        game.hierarchy(old, *_kept(rig, old))
        if strips_controls
        else {n: bone.parent for n, bone in enumerate(old.bones)}
    )
    is_rootless = not strips_controls and staging.is_rootless(last)
    new, order = game.rehung(old, parents, bool(preset and preset.needs_root and is_rootless))

    stage = staging.Stage.of(last) if preset else staging.Stage(np.eye(4), np.eye(4))
    placed = _placing(preset, is_fbx) if preset else last.to_world[0]
    to_new = inverted(placed) @ stage.world @ last.to_world[0]
    new = _moved(new, to_new, order)
    if preset and (order[0] < 0 or not is_rootless):
        new = _with_plain_root(new, is_fbx)
    _refit(rig, new, stage.world @ last.to_world[0], placed if preset else None)
    for take, pose in poses.items():
        # From the old rig's space to the new one's, on each frame. Without a preset the object keeps its own motion.
        spaces = inverted(placed) @ stage.spaces(pose) if preset else np.eye(4)[None]
        moves = np.concatenate([posed[take] @ inverted(old.rest), np.tile(np.eye(4), (len(pose), 1, 1, 1))], axis=1)
        motions = spaces[:, None] @ moves[:, order] @ inverted(to_new)
        if order[0] < 0 and _walks_against_its_object(pose):
            motions[:, 0] = motions[0, 0]
        compat.play(rig, take.make_local(), playing.slot)
        curves.rename_paths(compat.curves(rig), lambda path: None if preset or path.startswith("pose.") else path)
        wanted = motions @ new.rest
        if strips_controls:  # a limb that stretches would shear the bones below it, which no engine can
            sizes, wanted = np.cbrt(np.abs(determinant(wanted))), quaternions.rigid_part(wanted)
            wanted[..., :3, :3] *= sizes[..., None, None]
        keyed = replace(channels_for(new, wanted), to_world=np.tile(placed, (len(pose), 1, 1)))
        if preset and take in bakes:
            keyed = staging.started(keyed, bakes[take], stage, frames[take] / bakes[take].rate)
        write.write_pose(rig, keyed, frames[take], write.all_channels(keyed))
    playing.apply(rig)


def _walks_against_its_object(pose: Pose) -> bool:
    """Whether the bones undo the object's travel, as they do in a clip that was put in place."""
    in_world = pose.heads([0])[:, 0]
    return bool(norm(np.ptp(in_world, axis=0)) < norm(np.ptp(in_world - pose.to_world[:, :3, 3], axis=0)))


def _kept(rig: Any, skeleton: Skeleton) -> tuple[set[int], int]:
    """The bones that an engine needs, and among them the root; -1 if there is none."""
    sockets = {child.parent_bone for child in rig.children if child.parent_type == "BONE"}
    kept = {n for n, bone in enumerate(skeleton.bones) if bone.deforms or bone.name in sockets}
    free = (top for top in skeleton.children(-1) if not overriding.constrained(rig.pose.bones[skeleton.names[top]]))
    root = max(free, key=lambda top: len(skeleton.subtree(top)), default=-1)
    return (kept | set(followers.of(skeleton)) | {root}) - {-1}, root


def _placing(preset: Preset, is_fbx: bool) -> Floats:
    """The rig's matrix with which its node has no transform."""
    placed = np.eye(4)
    if is_fbx:
        axes = axis_conversion(from_forward=preset.layout.forward, from_up=preset.layout.up)
        placed[:3, :3] = np.array(axes) * preset.layout.unit / 100
    placed[:3, :3] /= bpy.context.scene.unit_settings.scale_length  # which the exporters multiply by
    return placed


def _with_plain_root(skeleton: Skeleton, is_fbx: bool) -> Skeleton:
    """With the file's own axes on the root bone, since an engine takes a turn of the root in that bone's space."""
    root, rest = skeleton.bones[0], np.eye(4) if is_fbx else game.upright_root(np.eye(4))
    rest[:3, 3] = root.rest[:3, 3]
    return replace(skeleton, bones=(replace(root, rest=rest), *skeleton.bones[1:]))


def _moved(skeleton: Skeleton, matrix: Floats, order: list[int]) -> Skeleton:
    scale = float(norm(matrix[:3, :3].T).mean())
    return replace(
        skeleton,
        bones=tuple(
            replace(
                bone,
                length=bone.length * scale,
                rest=bone.rest if old < 0 else quaternions.rigid_part(matrix @ bone.rest),
            )
            for bone, old in zip(skeleton.bones, order, strict=True)
        ),
    )


def _refit(rig: Any, skeleton: Skeleton, stage: Floats, placed: Floats | None) -> None:
    """Give the rig these bones, and the matrix `placed`. At rest, what it carries is then as under a rig at `stage`."""
    if rig.data.library or rig.data.override_library:
        rig.data = rig.data.copy().make_local()
    rig.data.pose_position = "REST"
    bpy.context.view_layer.update()
    carried = [
        each for each in bpy.context.scene.objects if each.parent == rig or (each.type == "MESH" and deforms(rig, each))
    ]
    change = Matrix(stage.tolist()) @ rig.matrix_world.inverted()
    wanted = {each: change @ each.matrix_world for each in carried}
    rig.data.animation_data_clear()
    for driver in list(rig.animation_data.drivers):
        rig.animation_data.drivers.remove(driver)
    for bone in rig.pose.bones:
        for constraint in list(bone.constraints):
            bone.constraints.remove(constraint)
        bone.custom_shape, bone.rotation_mode = None, "QUATERNION"
        bone.matrix_basis.identity()
    with editing_bones(rig) as bones:
        for bone in list(bones):
            bone.use_connect = False
            if bone.name not in skeleton.names:
                bones.remove(bone)
        for bone in bones:
            bone.parent = None
        for each in skeleton.bones:
            bone = bones.get(each.name) or bones.new(each.name)
            bone.head, bone.tail = (0.0, 0.0, 0.0), (0.0, each.length, 0.0)
            bone.matrix, bone.use_deform, bone.bbone_segments = Matrix(each.rest.tolist()), each.deforms, 1
            bone.parent = bones[skeleton.names[each.parent]] if each.parent >= 0 else None
            bone.inherit_scale, bone.use_inherit_rotation, bone.use_local_location = "FULL", True, True
    if placed is not None:
        _place(rig, Matrix(placed.tolist()), wanted)
    rig.data.pose_position = "POSE"


def _place(rig: Any, placed: Matrix, wanted: dict[Any, Matrix]) -> None:
    above, rig.parent = rig.parent, None
    rig.constraints.clear()
    rig.animation_data.action, rig.matrix_basis = None, placed
    if takes.REST in rig:
        del rig[takes.REST]
    for thing in (each for each in wanted if each.type == "MESH" and deforms(rig, each)):
        local = placed.inverted() @ wanted[thing]
        thing.data = thing.data.copy() if thing.data.users > 1 or thing.data.library else thing.data
        thing.data.transform(local, shape_keys=True)
        if local.is_negative:
            thing.data.flip_normals()
        thing.animation_data_clear()
        thing.parent, thing.matrix_parent_inverse, thing.matrix_basis = rig, Matrix(), Matrix()
    while above and not above.children and above.type == "EMPTY":
        emptied, above = above, above.parent
        bpy.data.objects.remove(emptied)
    bpy.context.view_layer.update()
    for thing, matrix in wanted.items():
        if not (thing.type == "MESH" and deforms(rig, thing)):  # its own channels stay, since takes may key them
            own = thing.matrix_basis
            thing.matrix_parent_inverse @= own @ thing.matrix_world.inverted_safe() @ matrix @ own.inverted_safe()
