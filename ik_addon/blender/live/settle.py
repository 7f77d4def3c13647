"""Solving a rig's whole clip for the preview. Entries whose input has not changed are not solved again."""

import traceback
from contextlib import suppress
from typing import Any

import bpy
import numpy as np

from ...core import IKError, Pose
from ...core.stack import Stage
from ..scene import copying, gather, overriding, read, write
from ..scene.gather import Clip
from ..scene.ground import ground_objects
from ..scene.rig import selection
from ..storage import actions, edits, helper, ordering, stored, versioning
from ..storage.frames import stack_frames
from . import cache, solving, state
from .cache import Cache
from .state import Solved, State


def is_live(rig: Any) -> bool:
    stack = rig.ik_stack
    return bool(stack.entries and stack.live and not actions.playing_bake(rig))


def scene_setting() -> tuple[Any, ...]:
    scene, things = bpy.context.scene, bpy.context.view_layer.objects
    visible = frozenset(each.session_uid for each in things if each and each.visible_get())
    nested = frozenset((group.session_uid, len(group.all_objects)) for group in bpy.data.collections)
    return scene.frame_start, scene.frame_end, scene.render.fps, scene.render.fps_base, visible, nested


def settle(rig: Any) -> None:
    """Bring the preview up to date, after those of the rigs that it follows."""
    try:
        order = [each for wave in ordering.waves([rig], leaders) for each in wave]
    except IKError as error:
        _settle_alone(rig, error)
        return
    for each in order:
        _settle_alone(each)


def _settle_alone(rig: Any, obstacle: IKError | None = None) -> None:
    preview = state.of(rig)
    if not preview.stale or rig.library or rig.mode == "EDIT":
        return
    if refusal := versioning.refusal(rig):  # its saved preview plays on
        preview.error, preview.stale, preview.edited, preview.clip, preview.entries = refusal, False, None, None, []
        return
    with edits.paused():
        preview.error, preview.edited, preview.present = "", None, None
        preview.setting, preview.selection = scene_setting(), selection(rig)
        try:
            if obstacle:
                raise obstacle
            if is_live(rig):
                _solve(rig, preview)
            else:
                _clear(rig, preview)
        except IKError as error:
            _clear(rig, preview)
            preview.error = str(error)
        finally:
            preview.stale = preview.clip_stale = False  # a fault must not come back on every update
        bpy.context.view_layer.update()


def leaders(rig: Any) -> list[Any]:
    """The other rigs whose live stacks move what a live one follows."""
    return (
        [each for each in ordering.followed(rig) if each.type == "ARMATURE" and is_live(each)] if is_live(rig) else []
    )


def _clear(rig: Any, preview: State) -> None:
    if rig.ik_stack.helper or copying.copies(rig):
        helper.remove(rig)
    preview.clip, preview.keyed, preview.entries, preview.shown, preview.cache = None, None, [], [], {}


def _solve(rig: Any, preview: State) -> None:
    stored.follow_renames(rig)
    preview.clip = clip = _read_clip(rig, preview)
    solver = Cache(cache.input_key(clip.pose, clip.frames, stored.read_joints(rig)), preview.cache)
    stages = solving.stages(rig, clip, clip.pose, range(len(stored.entries(rig))), clip.frames, solve=solver.solve)
    preview.entries = [_described(rig, clip, stage, solver) for stage in stages]
    preview.cache, preview.watched = solver.used, _watched(rig)
    _show(rig, preview, clip, clip.keyed(preview.entries[-1].stage.pose), solver.key)


def _read_clip(rig: Any, preview: State) -> Clip:
    frames, before = stack_frames(rig), preview.clip
    # Stepping is slow, and in a window each edit reaches us alone, so there a changed setting spares it.
    spared = not preview.clip_stale and not bpy.app.background and read.needs_stepping(rig)
    clip = before if before and spared and np.array_equal(before.frames, frames) else gather.read_clip(rig, frames)
    if before and before.skins and cache.shape_key(before.pose) == cache.shape_key(clip.pose):
        clip.skins = before.skins
    return clip


def _described(rig: Any, clip: Clip, stage: Stage, solver: Cache) -> Solved:
    if isinstance(stage.error, IKError):
        return Solved(stage, solver.key, error=str(stage.error))
    if stage.error:
        traceback.print_exception(stage.error)
        return Solved(stage, solver.key, error=f"it failed with {stage.error!r}. The system console says where.")
    if stage.entry is None:
        return Solved(stage, solver.key)
    skeleton, cached = stage.pose.skeleton, solver.used[solver.key]
    turning: list[int] = getattr(stage.entry.constraint, "turning", lambda _: [])(skeleton)
    changed = write.changed_channels(clip.keyed(stage.pose, stage.given), stage.given)
    return Solved(
        stage,
        solver.key,
        cached.report.measured_on(stage.pose),
        warnings=overriding.defeated(rig, changed),
        turned=[skeleton.names[bone] for bone in turning],
        seconds=cached.seconds,
    )


def _watched(rig: Any) -> dict[int, int]:
    """By an object's id, the first entry that reads it. One that failed counts too, since a move may mend it."""
    found: dict[int, int] = {}
    led_by = leaders(rig)
    for index, stored_entry in enumerate(stored.entries(rig)):
        with suppress(IKError):
            constraint = None if stored_entry.mute else stored.read_entry(stored_entry, None).constraint
            things = gather.referred(constraint, rig) if constraint else []
            if choice := getattr(constraint, "ground_choice", None):
                things += ground_objects(choice, rig)
            for thing in things + (led_by if things else []):
                found.setdefault(thing.session_uid, index)
    return found


def _show(rig: Any, preview: State, clip: Clip, keyed: Pose, key: str) -> None:
    names = list(write.changed_channels(keyed, clip.pose))
    is_current = (
        preview.keyed is not None
        and key == rig.ik_stack.helper_key
        and rig.ik_stack.helper
        and not (preview.drafted or helper.is_shared(rig))
        and sorted(names) == sorted(bone.name for bone, _ in copying.copies(rig))
    )
    if not is_current:
        helper.show_clip(rig, keyed, clip.frames, names)
        rig.ik_stack.helper_key = key
        for other in state.states.values():
            other.stale |= rig.session_uid in other.watched
    preview.keyed, preview.shown, preview.drafted = keyed, [clip.pose.skeleton.index(name) for name in names], False
