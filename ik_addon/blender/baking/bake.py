"""The bake, in three steps: read the scene in bulk, solve, and write a new Action. Only the last changes the file."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Object

from ...core import IKError, Pose, Report, Scene, Stack
from ...core.arrays import Floats
from ..scene import channels, clips, curves, gather, overriding, read, write
from ..scene.clips import Playing
from ..scene.gather import Clip
from ..scene.timing import frame_rate
from ..scene.write import EVERY_FRAME, Thinning
from ..storage import actions, edits, helper, stored
from ..storage.actions import Baked
from ..storage.frames import clip_frames, stack_frames


@dataclass(eq=False)
class Work:
    """A bake that has been read. Solving it touches no Blender data."""

    stack: Stack
    clip: Clip
    scene: Scene
    solved: Pose | None = None
    reports: list[Report] = field(default_factory=list)

    def solve(self) -> None:
        solved, self.reports = self.stack.solve(self.clip.pose, self.scene)
        self.solved = self.clip.keyed(solved)


def bake(
    rig: Object,
    stack: Stack | None = None,
    frame_range: tuple[float, float] | None = None,
    *,
    step: int = 1,
    max_error: float = 0.0,
) -> Baked:
    """Solve `stack`, or else the rig's own, into a new Action that the rig then plays.

    A rig that already plays a bake is solved from that bake's source, so nothing is applied twice.
    Keys go on every `step`th frame; with a `max_error`, only where a joint would otherwise be further off.
    """
    work = read_work(rig, stack, frame_range, every_bone=max_error > 0)
    work.solve()
    return write_work(rig, work, Thinning(step, max_error))


def read_work(
    rig: Object,
    stack: Stack | None,
    frame_range: tuple[float, float] | None,
    rate: float = 0.0,
    every_bone: bool = True,
) -> Work:
    """With a `rate`, the clip is sampled that often in a second, and not on its frames.

    Without `every_bone`, bones that the stack can do without may be left out.
    """
    check_rig(rig)
    with edits.paused(), actions.as_active(rig):
        frames = clip_frames(rig, frame_range) if stack or frame_range else stack_frames(rig)
        if rate:
            spacing = frame_rate() / rate
            frames = frames[0] + spacing * clip_frames(rig, (0, (frames[-1] - frames[0]) / spacing * (1 + 1e-7) // 1))
        stack = stack or stored.read_stack(rig, frames)  # settings are keyed in whichever Action is playing
        if not stack.active():
            raise IKError(f'"{rig.name}" has no constraint to bake. Press Plant Feet, or add or unmute one.')
        with actions.playing_source(rig):
            bones = None if every_bone else gather.needed_bones(rig, stack)
            if bones is None:  # what else is read may come from the evaluated scene
                bpy.context.view_layer.update()
            clip = gather.read_clip(rig, frames, bones)
            stack = replace(stack, entries=tuple(map(clip.adapted, stack.entries)))
            return Work(stack, clip, gather.read_scene(rig, clip, stack.active()))


def write_work(rig: Object, work: Work, thinning: Thinning = EVERY_FRAME) -> Baked:
    assert work.solved is not None
    with edits.paused():
        actions.lift_strip(rig)
        previous, setting_keys = Playing.of(rig), clips.setting_curves(rig)
        is_repeat = actions.source_of(previous.action) is not None
        changed = write.changed_channels(work.solved, work.clip.pose)
        problems = overriding.defeated(rig, changed)
        with actions.playing_source(rig, keep=True) as source:
            action = _write(rig, source, work, changed, thinning)
        if is_repeat:
            clips.replace_setting_curves(rig, setting_keys)
            problems += retire(previous.action, action)
        if edits.is_enabled():
            helper.remove(rig)
    return Baked(action, source.action, work.clip.frames, work.reports, problems)


def check_rig(rig: Any) -> None:
    if rig.type != "ARMATURE":
        raise IKError(f'"{rig.name}" is not an armature. Pick the character\'s armature.')
    stored.check_format(rig)
    if rig.library:
        raise IKError(f'"{rig.name}" is linked from another file. Make a library override of it first.')
    if rig.mode == "EDIT":
        raise IKError(f'"{rig.name}" is in Edit Mode. Switch to Object or Pose Mode.')
    if rig.animation_data and rig.animation_data.use_tweak_mode:
        raise IKError(f'"{rig.name}" is tweaking an NLA strip. Leave tweak mode with Tab in the NLA editor.')


def _write(rig: Any, source: Playing, work: Work, changed: dict[str, list[str]], thinning: Thinning) -> Action:
    """A copy of the source with the solved channels replaced. Over NLA strips it holds the whole mix."""
    assert work.solved is not None
    layered, frames = curves.is_layered(rig), work.clip.frames
    wanted = changed
    own_motion = {}
    if layered:
        wanted = write.all_channels(work.solved)
        wanted = {name: kinds for name, kinds in wanted.items() if not read.constrained(rig.pose.bones[name])} | changed
        for name in ({path for path, _ in curves.playing(rig)} | curves.strip_paths(rig)) & set(channels.TRANSFORMS):
            own_motion[name] = read.step(frames, _watching(rig, name))
    keyed = {path for path, index in curves.playing(rig) if index == 0} if not layered else set()
    unkeyed = {
        bone.path_from_id(attribute): list(getattr(bone, attribute))
        for bone in (rig.pose.bones[name] for name in wanted)
        for attribute in channels.in_use(bone)
        if bone.path_from_id(attribute) not in keyed
    }

    action = source.action.copy() if source.action else bpy.data.actions.new("")
    try:
        action.name = f"{(source.action or rig).name} IK"
        action.asset_clear()
        Playing(action, source.slot).apply(rig)
        write.write_pose(rig, work.solved, frames, wanted, thinning)
        for name, values in own_motion.items():
            write.write_channel(rig, name, "Object Transforms", frames, values, curves.playing(rig))
    except BaseException:
        bpy.data.actions.remove(action)
        raise
    if source.action:
        source.action.use_fake_user = True  # nothing plays it now, and Blender would drop it on saving
    stances = [(step.foot, *frames[step.frames[[0, -1]]]) for report in work.reports for step in report.outcome.steps]
    actions.mark_baked(action, source, unkeyed, stances)
    return action


def _watching(rig: Object, name: str) -> Callable[[Any], Floats]:
    return lambda depsgraph: np.array(getattr(rig.evaluated_get(depsgraph), name))


def retire(old: Any, new: Action) -> list[str]:
    """Replace the bake before this one, unless the user has worked on it or uses it elsewhere."""
    if actions.was_edited(old):
        old.use_fake_user = True
        return [f'Your edits to "{old.name}" are kept there. This bake starts from the source again.']
    if old.users == int(old.use_fake_user):
        name, keep = old.name, old.use_fake_user
        bpy.data.actions.remove(old)
        new.name, new.use_fake_user = name, keep
    return []
