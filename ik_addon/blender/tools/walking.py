"""Walk Along: a new Action in which a cycle repeats and travels."""

from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...core import FootPlant, IKError, quaternions
from ...core.arrays import Floats, inverted
from ...core.contacts.travel import rigid
from ...core.locomotion import along, walk
from .. import compat
from ..baking.bake import check_rig
from ..scene import clips, curves, gather, overriding, read, timing, write
from ..scene.clips import Playing
from ..scene.splines import read_curve
from ..storage import actions, edits, fingerprints, objects, origins, orphans, provenance, references, strips
from ..storage.frames import clip_frames
from ..storage.objects import MADE
from .paces import Manner, pace_of

MARK, SPEED = origins.WALK, f"{clips.SETTINGS}walk_speed"


def walk_along(
    rig: Any, planting: FootPlant, path: Any, on_root: bool, last_frame: float | None = None, stops: bool = False
) -> Floats:
    """Play the active cycle along the curve `path`, or straight ahead, at the rig's speed."""
    check_rig(rig)
    orphans.adopt(rig)
    strips.unpush(rig)
    if not (rig.animation_data and rig.animation_data.action) or curves.is_layered(rig):
        raise IKError(
            f'"{rig.name}" plays no single Action. Make the cycle its active Action, and mute its NLA tracks.'
        )
    before, basis = Playing.of(rig), rig.matrix_basis.copy()
    with edits.paused():
        try:
            strips.leave_bakes(rig)
            earlier, setting_keys = rig.animation_data.action, clips.setting_curves(rig)
            keyed = curves.playing(rig).get((SPEED, 0))
            _back_to_cycle(rig)
            frames = _walk(rig, planting, path, Manner(on_root, stops, last_frame), keyed)
        except BaseException:
            before.apply(rig)
            rig.matrix_basis = basis
            raise
        if earlier != rig.animation_data.action[MARK]["cycle"]:
            _succeed(rig, earlier, setting_keys)
    return frames


def _succeed(rig: Any, earlier: Any, setting_keys: list[Any]) -> None:
    """Take the place of the walk before. Pins and all else that was keyed on it, and not repeated by us, come along."""
    repeated = earlier[MARK].get("repeated", "")
    for curve in setting_keys:
        if _fingerprint(curve) not in repeated:
            curves.copy_keys(curve, compat.new_curve(rig, curve.data_path, curve.array_index, "IK Stack"))
    provenance.note_settings(earlier)
    for bake in actions.left_over(rig, earlier):
        provenance.retire(bake)
    provenance.retire(earlier, rig.animation_data.action)


def _fingerprint(curve: Any) -> str:
    """Without its path, which changes as entries move."""
    return fingerprints.of_curves([curve], with_paths=False)


def _back_to_cycle(rig: Any) -> None:
    mark = rig.animation_data.action.get(MARK) if rig.animation_data.action else None
    if mark and mark.get("cycle"):
        Playing(mark["cycle"], mark["slot"]).apply(rig)
        rig.matrix_basis = Matrix(np.reshape(mark["basis"], (4, 4)).tolist())
        for name, basis in mark["roots"].items() if "roots" in mark else ():
            if bone := rig.pose.bones.get(name):
                bone.matrix_basis = Matrix(np.reshape(basis, (4, 4)).tolist())
    bpy.context.view_layer.update()


def _walk(rig: Any, planting: FootPlant, path: Any, manner: Manner, keyed_speed: Any) -> Floats:
    source, on_root = Playing.of(rig), manner.on_root
    clip, fps = gather.read_clip(rig, clip_frames(rig)), timing.key_rate()
    if source.action is None or len(clip.frames) < 4:
        raise IKError("the clip is too short to be a walk cycle. Play one of four frames or more.")
    adapted = planting.on_controls(clip.controls) if clip.controls else planting
    pelvis = clip.controls.body if clip.controls else planting.pelvis
    spacing, start = clip.frames[1] - clip.frames[0], round(clip.frames[0])
    gait = walk.gait(clip.pose, clip.skin(rig), adapted.legs, pelvis, spacing / fps)
    line = read_curve(path, clip.frames[:1]) if path else None
    pace, come = pace_of(rig, clip, gait, planting, line, manner, keyed_speed)
    frames = clip_frames(rig, (start, start + len(pace.phases) - 1))
    phases = (pace.phases * fps + 1e-6) % (gait.period * fps)

    pose = read.read_pose(rig, clip.pose.skeleton, clip.frames[0] + phases)
    roots = [
        bone
        for bone in pose.skeleton.children(-1)
        if not overriding.constrained(rig.pose.bones[pose.skeleton.names[bone]])
    ]
    motion, input_pose = along.placing(gait, pace.distances, line), pose.copy()
    if len(frames) > 2 and (line or not np.allclose(pace.strides * pace.awake, 1.0)):
        changed = along.restrided(gait, pace, line, 1 / fps)
        pose = replace(clip.keyed(changed, along.played(gait, pace.phases)), to_world=pose.to_world).copy()
    staying = rigid(quaternions.IDENTITY, np.zeros((len(frames), 3)), -phases[:, None] / fps * gait.travel)
    own_object = np.ptp(pose.to_world, axis=0).max() > 1e-6
    # The object goes where fitted steps will take the body, and until then the root bones make up the difference.
    carried = along.placing(gait, come, line) @ (staying if own_object else np.eye(4))
    for bone in roots:
        pose.carry(bone, motion @ staying if on_root else inverted(carried) @ motion @ staying)
    moved = overriding.moved_bones(rig) if clip.controls else set()
    wanted = {name: kinds for name, kinds in write.changed_channels(pose, input_pose).items() if name not in moved}
    above = (
        np.eye(4)
        if rig.parent is None
        else read.read_places([(rig.parent, "")], frames)[0] @ np.array(rig.matrix_parent_inverse)
    )

    action = source.action.copy()
    action.make_local(clear_liboverride=True)
    action.name, action.use_frame_range, action.use_fake_user = f"{source.action.name} Along", False, False
    action.pop(actions.MARK, None)
    action.asset_clear()
    action[MARK] = {
        "cycle": source.action,
        "slot": source.slot,
        "bones": origins.bones_of(rig, source.action, source.slot),
        "basis": np.ravel(rig.matrix_basis).tolist(),
        "roots": {name: np.ravel(rig.pose.bones[name].matrix_basis).tolist() for name in wanted},
    }
    repeated = [
        (key, curve.group.name if curve.group else "", curves.sample(curve, clip.frames[0] + phases))
        for key, curve in curves.playing(rig).items()
        if key[0] != SPEED
    ]
    # Targets that were baked from the cycle and ride on the body repeat with it.
    for thing in {
        each for each in references.followed_objects(rig, muted=True) if each.get(MADE) and each.parent == rig
    }:
        if not curves.playing(thing):
            continue
        with objects.rekeying(thing):
            for (data_path, index), curve in curves.playing(thing).items():
                values = curves.sample(curve, clip.frames[0] + phases)
                curves.fill(compat.new_curve(thing, data_path, index, "Object Transforms"), frames, values)
    provenance.shield(source.action)
    Playing(action, source.slot).apply(rig)
    for (data_path, index), group, values in repeated:
        curves.fill(compat.new_curve(rig, data_path, index, group or "Other"), frames, values)
    write.write_pose(rig, pose, frames, wanted)
    if not on_root:
        placed = carried @ pose.to_world
        write.write_object(rig, _unmirrored(np.linalg.solve(above, placed), rig), frames)
    action[MARK]["repeated"] = " ".join(map(_fingerprint, clips.setting_curves(rig)))
    provenance.stamp(action, rig)
    timing.set_scene_range(start, frames[-1])
    return frames


def _unmirrored(matrices: Floats, rig: Any) -> Floats:
    return matrices @ np.diag([*np.sign(rig.scale), 1.0])
