"""The bake: read the scene in bulk, solve, and write a new Action."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Object

from ..core import FootPlant, IKError, Pose, Report, Scene, Stack, Target, settings
from ..core.arrays import Floats
from ..core.errors import listing, suggestion, within
from . import actions, curves, read, stored, write
from .actions import Playing
from .ground import read_ground
from .rig import read_skeleton, read_skin
from .splines import read_curve

MAX_FRAMES = 1_000_000
MAX_BONE_FRAMES = 50_000_000


@dataclass(frozen=True)
class Baked:
    action: Action
    source: Action | None
    frames: Floats
    reports: list[Report]
    warnings: list[str]


def bake(rig: Object, stack: Stack | None = None, frame_range: tuple[float, float] | None = None) -> Baked:
    """Solve `stack`, or else the rig's own, into a new Action that the rig then plays.

    A rig that already plays a bake is solved from that bake's source, so nothing is applied twice.
    """
    _check(rig)
    previous = Playing.of(rig)
    is_repeat = actions.source_of(previous.action) is not None
    setting_keys = actions.setting_curves(rig)
    frames = clip_frames(rig, frame_range)
    if stack is None:
        stack = stored.read_stack(rig, frames)  # settings are keyed in whichever Action is playing

    with actions.playing_source(rig) as source:
        if not stack.active():
            raise IKError(f'"{rig.name}" has no constraint to bake. Press Plant Feet, or add or unmute one.')
        bpy.context.view_layer.update()
        given = read.read_pose(rig, read_skeleton(rig), frames)
        given.check(frames)
        solved, reports = stack.solve(given, _read_scene(rig, stack, given, frames))
        changed = write.changed_channels(solved, given)
        warnings = _overridden(rig, list(changed))
        action = _write(rig, source, solved, frames, changed)

    if is_repeat:
        actions.replace_setting_curves(rig, setting_keys)
        warnings += _retire(previous.action, action)
    return Baked(action, source.action, frames, reports, warnings)


def _check(rig: Any) -> None:
    if rig.type != "ARMATURE":
        raise IKError(f'"{rig.name}" is not an armature. Pick the character\'s armature.')
    if rig.library:
        raise IKError(f'"{rig.name}" is linked from another file. Make a library override of it first.')
    if rig.mode == "EDIT":
        raise IKError(f'"{rig.name}" is in Edit Mode. Switch to Object or Pose Mode.')
    if rig.animation_data and rig.animation_data.use_tweak_mode:
        raise IKError(f'"{rig.name}" is tweaking an NLA strip. Leave tweak mode with Tab in the NLA editor.')


def clip_frames(rig: Any, frame_range: tuple[float, float] | None = None) -> Floats:
    """Whole frames from start to end. A clip that ends between two is sampled evenly, so that a loop still closes."""
    start, end = frame_range or _clip_range(rig)
    if not start <= end:
        raise IKError(f"the frame range {start:g} to {end:g} ends before it starts. Give the first frame first.")
    start, end = (round(frame) if abs(frame - round(frame)) < 0.01 else frame for frame in (start, end))
    count = math.ceil(end - start - 0.01) + 1
    most = min(MAX_FRAMES, MAX_BONE_FRAMES // max(len(rig.pose.bones), 1))
    if count > most:
        raise IKError(f'the clip has {count:,} frames, and the limit for "{rig.name}" is {most:,}. Bake it in parts.')
    return np.linspace(start, end, count)


def _clip_range(rig: Any) -> tuple[float, float]:
    scene = bpy.context.scene
    own = [curve for (path, _), curve in curves.playing(rig).items() if not path.startswith(actions.SETTINGS)]
    if not own or curves.strips(rig) or any(len(curve.modifiers) for curve in own):
        return scene.frame_start, scene.frame_end
    if rig.animation_data.action.use_frame_range:
        return rig.animation_data.action.frame_start, rig.animation_data.action.frame_end
    ranges = np.array([curve.range() for curve in own])
    start, end = float(ranges.min()), float(ranges.max())
    # A single pose holds for the whole scene, while targets and platforms may move.
    return (start, end) if end > start else (scene.frame_start, scene.frame_end)


def is_animated(rig: Object) -> bool:
    """Whether the rig plays a clip of its own."""
    keyed = any(not path.startswith(actions.SETTINGS) for path, _ in curves.playing(rig))
    return keyed or bool(curves.strips(rig) or curves.driven_paths(rig)) or any(map(read.constrained, rig.pose.bones))


def _read_scene(rig: Object, stack: Stack, pose: Pose, frames: Floats) -> Scene:
    """Read just what the stack's settings refer to."""
    scene: Any = bpy.context.scene
    places: dict[tuple[str, str], tuple[Object, str]] = {}
    grounds, splines = {}, {}
    plants = False
    for title, entry in stack.active():
        with within(title):
            for target in settings.values_of(entry.constraint, settings.Picker):
                if isinstance(target, Target) and target.object not in ("", rig.name):
                    places[target.object, target.bone] = _find(target)
            for name in filter(None, settings.values_of(entry.constraint, settings.CurveName)):
                splines[name] = read_curve(stored.find_object(name), frames)
            if isinstance(entry.constraint, FootPlant):
                plants, choice = True, entry.constraint.ground_choice
                path = pose[:: len(pose) // 200 + 1].heads().reshape(-1, 3)
                if choice not in grounds and (ground := read_ground(choice, rig, frames, path)):
                    grounds[choice] = ground
    objects = dict(zip(places, read.read_places(list(places.values()), frames), strict=True))
    skin = read_skin(rig, pose.skeleton) if plants else None
    return Scene(frames, scene.render.fps / scene.render.fps_base, objects, grounds, skin, splines)


def _find(target: Target) -> tuple[Object, str]:
    thing = stored.find_object(target.object)
    bones = thing.pose.bones.keys() if thing.pose else []
    if target.bone and target.bone not in bones:
        raise IKError(f'no bone "{target.bone}" in "{thing.name}". {suggestion(target.bone, bones)}')
    return thing, target.bone


def _write(rig: Any, source: Playing, solved: Pose, frames: Floats, changed: dict[str, list[str]]) -> Action:
    """A copy of the source with the solved channels replaced. Over NLA strips it holds the whole mix."""
    layered = curves.is_layered(rig)
    channels = write.all_channels(solved) if layered else changed
    own_motion = {}
    if layered and (source.blend != "REPLACE" or source.influence < 1):
        for name in {path for path, _ in curves.playing(rig)} & set(read.TRANSFORM_CHANNELS):
            own_motion[name] = read.step(frames, _watching(rig, name))
    keyed = {path for path, index in curves.playing(rig) if index == 0} if not layered else set()
    unkeyed = {
        bone.path_from_id(attribute): list(getattr(bone, attribute))
        for bone in (rig.pose.bones[name] for name in channels)
        for attribute in ("location", read.rotation_channel(bone), "scale")
        if bone.path_from_id(attribute) not in keyed
    }

    action = source.action.copy() if source.action else bpy.data.actions.new("")
    try:
        action.name = f"{(source.action or rig).name} IK"
        action.asset_clear()
        Playing(action, source.slot).apply(rig)
        write.write_pose(rig, solved, frames, channels)
        for name, values in own_motion.items():
            write.write_channel(rig, name, "Object Transforms", frames, values, curves.playing(rig))
    except BaseException:
        bpy.data.actions.remove(action)
        raise
    if source.action:
        source.action.use_fake_user = True  # nothing plays it now, and Blender would drop it on saving
    actions.mark_baked(action, source, unkeyed)
    return action


def _watching(rig: Object, name: str) -> Callable[[Any], Floats]:
    return lambda depsgraph: np.array(getattr(rig.evaluated_get(depsgraph), name))


def _overridden(rig: Object, bones: list[str]) -> list[str]:
    driven = curves.driven_paths(rig)
    defeated = [
        bone.name
        for bone in (rig.pose.bones[name] for name in bones)
        if read.constrained(bone) or driven & {bone.path_from_id(name) for name in read.TRANSFORM_CHANNELS}
    ]
    if not defeated:
        return []
    way_out = "Bake those to keys first, or mute them."
    return [f"Constraints or drivers on {listing(defeated)} act on top of the baked keys. {way_out}"]


def _retire(old: Any, new: Action) -> list[str]:
    """Replace the bake before this one, unless the user has worked on it or uses it elsewhere."""
    if actions.was_edited(old):
        old.use_fake_user = True
        return [f'Your edits to "{old.name}" are kept there. This bake starts from the source again.']
    if old.users == int(old.use_fake_user):
        name, keep = old.name, old.use_fake_user
        bpy.data.actions.remove(old)
        new.name, new.use_fake_user = name, keep
    return []
