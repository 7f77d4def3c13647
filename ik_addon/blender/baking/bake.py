"""The bake, in three steps: read the scene in bulk, solve, and write a new Action. Only the last changes any keys."""

import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core import IKError, Pose, Reason, Report, RootMotion, Scene, Stack
from ...core.arrays import LEVEL, Bools, Floats, inverted, transform
from ...core.inspection import FLOAT, SLIDE
from ...core.recut import Recut
from ...core.stack import carried_after
from ...core.timeline import final_steps, since_recut
from .. import notices
from ..scene import clips, curves, gather, overriding, read, sampling, timing, write
from ..scene.clips import Playing
from ..scene.gather import Clip
from ..scene.thinning import EVERY_FRAME, LOOSE, Thinning, height_of
from ..storage import actions, edits, helper, layers, origins, orphans, provenance, stored, strips
from ..storage.actions import Baked
from ..storage.frames import clip_frames, clip_range, source_frames, spaced, stack_frames
from ..worker import calls
from ..worker.calls import Steps
from . import corrections, keying, recutting

lenders: list[Callable[[Object, "Work"], None]] = []  # each finishes a bake's work if it has solved just that already


@dataclass(eq=False)
class Work:
    """A bake that has been read. Solving it touches no Blender data."""

    stack: Stack
    clip: Clip
    scene: Scene
    solved: Pose | None = None
    reports: list[Report] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def borrow(self, rig: Object) -> None:
        """Take the live preview's result, if that is of the same input."""
        for lend in lenders:
            lend(rig, self)

    def solve(self) -> None:
        if self.solved is None:
            self.finish(*self.stack.solve(self.clip.pose, self.scene))

    def solving(self) -> Steps[None]:
        """`solve`, in the solver process if there is a window."""
        if self.solved is None:
            self.finish(*(yield from calls.call(self.stack.solve, self.clip.pose, self.scene)))

    def finish(self, solved: Pose, reports: list[Report]) -> None:
        self.reports = reports
        self.solved = self.clip.keyed(solved, self.input_pose)

    @property
    def recuts(self) -> list[Recut]:
        return [report.outcome.recut for report in self.reports if report.outcome.recut]

    @property
    def frames(self) -> Floats:
        """Of the result."""
        return self.recuts[-1].frames if self.recuts else self.clip.frames

    @property
    def input_pose(self) -> Pose:
        """On the frames of the result."""
        return recutting.input_of(self.clip.pose, self.recuts)


def bake(
    rig: Object,
    stack: Stack | None = None,
    frame_range: tuple[float, float] | None = None,
    *,
    step: int = 1,
    max_error: float = 0.0,
    editable: bool = False,
    layer: bool = False,
) -> Baked:
    """Solve `stack`, or else the rig's own, into a new Action that the rig then plays.

    A rig that already plays a bake is solved from that bake's source, so nothing is applied twice.
    Keys go on every `step`th frame; with a `max_error`, only where a joint would otherwise be further off.
    `editable` keys are Bézier keys at the source's own times. A `layer` is the correction alone, in a Combine strip.
    """
    thinning = Thinning(step, max_error, editable)
    work = read_work(rig, stack, frame_range, every_bone=thinning.needs_every_bone)
    work.borrow(rig)
    work.solve()
    return write_work(rig, work, thinning, layer)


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
    with edits.paused():
        with notices.collected() as warnings:
            orphans.adopt(rig, stack, without_stack=bool(stack or stored.entries(rig)))
        frames = source_frames(rig, frame_range) if stack or frame_range else stack_frames(rig)
        if rate:
            spacing = timing.key_rate() / rate
            frames = frames[0] + spacing * clip_frames(rig, (0, (frames[-1] - frames[0]) / spacing * (1 + 1e-7) // 1))
        # Settings are keyed in whichever Action is playing, but a layer leaves those keys to its source.
        with (
            strips.as_active(rig),
            actions.playing_source(rig) if layers.is_layer(actions.assigned_bake(rig)) else nullcontext(),
        ):
            stack = stack or stored.read_stack(rig, frames)
        frames = frames if rate else spaced(rig, frames, sampling.spacing_for(stack))
        shown = strips.in_scene(rig, frames)
        with strips.as_active(rig):
            if not stack.active():
                raise IKError(f'"{rig.name}" has no constraint to bake. Press Plant Feet, or add or unmute one.')
            with actions.playing_source(rig):
                bones = None if every_bone else gather.needed_bones(rig, stack)
                if bones is None:  # what else is read may come from the evaluated scene
                    bpy.context.view_layer.update()
                clip = gather.read_clip(rig, frames, bones)
                stack = replace(stack, entries=tuple(map(clip.adapted, stack.entries)))
                scene = gather.read_scene(rig, clip, stack.active(), shown)
    return Work(stack, clip, replace(scene, frames=frames), warnings=warnings)


def write_work(rig: Object, work: Work, thinning: Thinning = EVERY_FRAME, layer: bool = False) -> Baked:
    """The new bake takes the place of any that the rig plays: as its active Action, or in the user's strips."""
    assert work.solved is not None
    if layer and (track := curves.solo_track(rig)):
        raise IKError(f'a layer would not play while the NLA track "{track.name}" is soloed. Turn its star off.')
    frames, held = work.frames, _held(work) if thinning.editable else {}
    is_retimed = recutting.changes_time(work.recuts, work.clip.frames)
    if is_retimed and (layer or layers.is_layer(actions.playing_bake(rig))):
        raise IKError(
            "a layer lies over the clip's own frames, and a loop or a retimed clip has others. Bake an Action."
        )
    with edits.paused(), notices.collected() as warnings:
        warnings += work.warnings
        strips.unpush(rig)
        changed = _changed(rig, work, is_retimed)
        warnings += overriding.defeated(rig, changed)
        if edits.is_enabled():
            helper.remove(rig)
        if layer and not layers.playing_strip(rig):
            strips.leave_bakes(rig)
        with strips.as_active(rig):
            previous, setting_keys = actions.assigned_bake(rig), clips.setting_curves(rig)
            layer = layer or layers.is_layer(previous)
            cut = not layer and any(getattr(entry.constraint, "cuts_clip", False) for _, entry in work.stack.active())
            retiming = keying.Retiming(work.clip, work.recuts) if is_retimed else None
            action, source = keying.new_bake(
                rig,
                work.solved,
                frames,
                changed,
                EVERY_FRAME if layer else thinning,
                _with_polished(rig, work, _facts(work, is_retimed)),
                held,
                cut,
                retiming,
            )
            action[actions.MARK]["captures"] = json.dumps(orphans.captures_of(rig, work.stack))
            replaced = [previous] if actions.source_of(previous) else []
            if replaced and provenance.has_new_settings(previous) and not layer:
                clips.replace_setting_curves(rig, setting_keys)
                provenance.note_settings(previous)
            reports = _as_played(rig, work, EVERY_FRAME if layer else thinning, frames)
            if layer:
                first, last = clip_range(rig)
                corrections.keep_difference(rig, work.solved, frames, changed, thinning, held)
                action[actions.MARK]["layer"] = True
                provenance.stamp(action, rig)
        if layer and actions.assigned_bake(rig) == action:
            layers.lay(
                rig, actions.source_of(action) or Playing(None), frames, frames[0] <= first and frames[-1] >= last
            )
        if layer and thinning != EVERY_FRAME:
            reports = _as_played(rig, work, thinning, strips.in_scene(rig, frames))
            rig.update_tag(refresh={"TIME"})  # stepping has put back the pose that it found, which lacked the layer
        if previous and not replaced:
            notices.say(f'The source of "{previous.name}" was deleted, so this bake is made on top of that one.')
        if not replaced and action.name != keying.name_for(rig, source):  # an earlier bake may have the name
            replaced = [each for each in actions.left_over(rig, source) if each != action]
        for old in replaced[::-1]:
            provenance.retire(old, action)
    return Baked(action, source, frames, reports, warnings)


def _changed(rig: Any, work: Work, is_retimed: bool) -> dict[str, list[str]]:
    """The channels to key. A retimed clip needs all that move: mixing the components of a rotation would not do."""
    assert work.solved is not None
    given = work.input_pose
    solved = overriding.without_results(rig, work.solved, given) if work.recuts else work.solved
    changed = write.changed_channels(solved, given)
    if is_retimed:
        moving = overriding.without_results(rig, solved[np.zeros(len(solved), int)], solved)
        for name, kinds in write.changed_channels(moving, solved).items():
            changed[name] = sorted({*kinds, *changed.get(name, ())})
    return changed


def _held(work: Work) -> dict[str, Bools]:
    """The frames on which each part rests, or a limb's end is at its target. A control is held as its bone is."""
    found: dict[str, Bools] = defaultdict(lambda: np.zeros(len(work.frames), bool))
    outcomes = [report.outcome for report in work.reports]
    for step in final_steps(outcomes):
        found[step.foot][step.frames] = True
    for report in work.reports[since_recut(outcomes) :]:
        if inspection := report.inspection:  # its figures are taken on the thinned keys, so all that it judges is held
            for rest in (*inspection.of(SLIDE), *inspection.of(FLOAT)):
                found[rest.part][rest.frames] = True
            for foot in inspection.profiles:  # and so is a foot that swings within the keys' error of the ground
                found[foot.foot][foot.frames[foot.sole - foot.ground < LOOSE * height_of(work.clip.pose)]] = True
    for (_, entry), outcome in list(zip(work.stack.active(), outcomes, strict=True))[since_recut(outcomes) :]:
        if "target" in outcome.places and (tip := getattr(entry.constraint, "tip", "")):
            found[tip] |= replace(work.scene, frames=work.frames).sample(entry.influence) >= 1
    followers = [*work.clip.controls.moves_with.items()] if work.clip.controls else []
    followers += [(each.control, each.end) for each in work.clip.own_ik.reaches] if work.clip.own_ik else []
    found = {name: frames for name, frames in found.items() if name in work.clip.pose.skeleton.names}
    return found | {control: found[leader] for control, leader in followers if leader in found}


def _facts(work: Work, is_retimed: bool) -> dict[str, Any]:
    """What an export needs to know of a bake."""
    placed = any(each.cycle for each in work.recuts) or any(
        entry.constraint.start == "origin"
        or (report.outcome.carried is not None and not np.allclose(report.outcome.carried[0, :3, :3], np.eye(3)))
        for (_, entry), report in zip(work.stack.active(), work.reports, strict=True)
        if isinstance(entry.constraint, RootMotion)
    )
    return {
        "stances": _stances(work),
        "retargeted": any(report.angles for report in work.reports),
        "placed": placed,
        **({"retimed": recutting.as_data(work.recuts, work.clip.frames)} if is_retimed else {}),
        "loop": any(each.cycle for each in work.recuts),
        "frames": [*work.frames[[0, -1]].tolist(), float(len(work.frames))],
        "travel_taken_out": _travel_taken_out(work).tolist(),
    }


def _with_polished(rig: Any, work: Work, facts: dict[str, Any]) -> dict[str, Any]:
    """Polish leaves a take's name, footfalls, loop and speed as they were, though their entries are muted."""
    playing = curves.strips(rig)  # each polish lies over the one before
    if not playing or any(origins.POLISHED not in each.action for each in playing):
        return facts
    strip, before = playing[-1], json.loads(playing[-1].action[origins.POLISHED])
    facts = facts | {"take": before.pop("take"), "replaces": json.dumps([*before.pop("earlier"), strip.action.name])}
    ends = (strip.frame_start, strip.frame_end), (strip.action_frame_start, strip.action_frame_end)
    if work.recuts or not np.allclose(ends, work.frames[[0, -1]]):
        return facts
    return facts | {name: value for name, value in before.items() if not np.any(facts[name])}


def _travel_taken_out(work: Work) -> Floats:
    """How far a take that was put in place would have come, over the floor."""
    carried = carried_after(
        report.outcome for report in work.reports[since_recut([each.outcome for each in work.reports]) :]
    )
    if carried is None:
        return np.zeros(3)
    origin = work.clip.pose.to_world[0, :3, 3]
    travel = (transform(carried[0] @ inverted(carried[-1]), origin) - origin) * LEVEL
    return travel.round(6)


def _stances(work: Work) -> list[dict[str, Any]]:
    steps, frames = final_steps(report.outcome for report in work.reports), work.frames
    return [
        {
            "foot": each.foot,
            "first": frames[each.frames[0]].item(),
            "last": frames[each.frames[-1]].item(),
            "is_foot": each.is_foot,
        }
        for each in steps
    ]


def _as_played(rig: Any, work: Work, thinning: Thinning, frames: Floats) -> list[Report]:
    """The reports, true of the pose that Blender shows: after the rig's own constraints, and between sparse keys."""
    if overriding.moves_bones(rig) and not (work.clip.is_indirect and thinning != EVERY_FRAME):
        mover = Reason.MOVED_BY_THE_RIG
    elif thinning != EVERY_FRAME:
        mover = Reason.MOVED_BY_KEY_REDUCTION
    else:
        return work.reports
    played = read.read_pose(rig, work.clip.pose.skeleton, frames)
    slack = (thinning.error or LOOSE * height_of(played)) if thinning.editable else 0.0
    first = since_recut([report.outcome for report in work.reports])
    return work.reports[:first] + [report.measured_on(played, mover, slack) for report in work.reports[first:]]


def check_rig(rig: Any) -> None:
    if rig.type != "ARMATURE":
        raise IKError(f'"{rig.name}" is not an armature. Pick the character\'s armature.')
    stored.check_format(rig)
    if rig.library:
        raise IKError(f'"{rig.name}" is linked from another file. Make a library override of it first.')
    if rig.mode == "EDIT":
        raise IKError(f'"{rig.name}" is in Edit Mode. Switch to Object or Pose Mode.')
    clips.check_not_tweaking(rig)
