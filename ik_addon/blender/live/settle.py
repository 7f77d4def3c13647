"""Solving a rig's whole clip for the preview, in slices. Entries whose input has not changed are not solved again.

The work may be dropped between any two slices, so only the last one changes what the preview knows.
"""

import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...core import Entry, IKError, Pose, Scene
from ...core.stack import Stage, carried_after, held_after, with_joints
from ...core.timeline import remakes, since_recut
from ..baking.bake import Work
from ..scene import copying, gather, overriding, read, timing, write
from ..scene.gather import Clip
from ..scene.ground import ground_objects, may_have_faces
from ..scene.rig import selection
from ..scene.skin import meshes_of
from ..storage import actions, helper, ordering, references, stored, versioning
from ..storage.frames import stack_frames
from ..worker import calls
from ..worker.calls import Steps
from . import cache, nearby, remote, solving, state, stepping
from .cache import Cached
from .state import Results, Solved, State, results_of

SLICE = 0.03  # seconds: an entry that took longer is solved in the solver process
FEW = 500  # frames on which an entry that solves each by itself is first tried in the window


class _Input(NamedTuple):
    """An entry as it was read. One that is muted, or could not be read, has no `entry` and `scene`."""

    key: str
    fingerprint: str = ""
    entry: Entry | None = None
    scene: Scene | None = None
    error: Exception | None = None


def is_live(rig: Any) -> bool:
    stack = rig.ik_stack
    return bool(stack.entries and stack.live and not actions.playing_bake(rig))


def scene_setting() -> tuple[Any, ...]:
    """What a solve takes from the scene itself: its timing, and which objects may be ground."""
    scene, render = bpy.context.scene, bpy.context.scene.render
    solid = {each for each in scene.objects if may_have_faces(each)}
    visible = frozenset((each.session_uid, each.visible_get(), each.hide_render) for each in solid)
    nested = frozenset(
        (group.session_uid, len(solid.intersection(group.all_objects))) for group in bpy.data.collections
    )
    simplified = render.use_simplify and render.simplify_subdivision_render
    return timing.scene_range(), timing.key_rate(), simplified, visible, nested


def settle(rig: Any) -> Steps[None]:
    """Bring the preview up to date, after those of the rigs that it follows."""
    try:
        order = [each for wave in ordering.waves([rig], leaders) for each in wave]
    except IKError as error:
        yield from _settle_alone(rig, error)
        return
    for each in order:
        yield from _settle_alone(each)


def _settle_alone(rig: Any, obstacle: IKError | None = None) -> Steps[None]:
    preview = state.of(rig)
    if not preview.stale or rig.library or rig.mode == "EDIT":
        return
    if refusal := versioning.refusal(rig):  # its saved preview plays on
        preview.error, preview.stale, preview.edited, preview.clip, preview.entries = refusal, False, None, None, []
        return
    preview.error, preview.edited, preview.present, preview.dragged = "", None, None, None
    preview.setting, preview.selection = scene_setting(), selection(rig)
    try:
        if obstacle:
            raise obstacle
        actions.follow_renames(rig)
        if is_live(rig):
            yield from _solve(rig, preview)
        else:
            _clear(rig, preview)
    except IKError as error:
        _clear(rig, preview)
        preview.error = str(error)
    except Exception:
        preview.stale = preview.clip_stale = False  # a fault must not come back on every update
        raise
    preview.stale = preview.clip_stale = False
    bpy.context.view_layer.update()


def lend(rig: Any, work: Work) -> None:
    """Give a bake the preview's result, if all that the bake has read is what that was solved from."""
    preview, active = state.states.get(rig.session_uid), work.stack.active()
    used = [each for each in preview.entries if each.stage.entry] if preview else []
    if not preview or len(used) != len(active) or any(each.stage.outcome.recut for each in used if each.stage.outcome):
        return
    pose = preview.clip.pose if preview.clip and cache.is_alike(preview.clip.pose, work.clip.pose) else work.clip.pose
    key = f"{cache.input_key(pose, work.clip.frames)} {work.stack.joints!r}"
    for (_, entry), solved in zip(active, used, strict=True):
        assert solved.stage.scene
        key = cache.chained(key, cache.fingerprint(entry, _narrowed(work.scene, solved.stage.scene)))
    if key != used[-1].key:
        return
    work.clip, reports = replace(work.clip, pose=pose), []
    for (title, _), solved in zip(active, used, strict=True):
        assert solved.cached and solved.report
        is_played = len(solved.results) > 1  # the bake measures that on its own keys
        report = (
            state.measured(solved.cached.report, solved.carried, solved.results[:1]) if is_played else solved.report
        )
        reports.append(replace(report, title=title))
    work.finish(replace(used[-1].stage.pose, skeleton=work.clip.pose.skeleton), reports)


def _narrowed(whole: Scene, like: Scene) -> Scene:
    """Of a whole stack's scene, the part that one entry reads."""
    parts: Any = {
        each.name: {key: getattr(whole, each.name)[key] for key in own if key in getattr(whole, each.name)}
        for each in fields(like)
        if isinstance(own := getattr(like, each.name), Mapping) and getattr(whole, each.name) is not None
    }
    return replace(whole, skin=like.skin and whole.skin, **parts)


def leaders(rig: Any) -> list[Any]:
    """The other rigs whose live stacks move what a live one follows."""
    return (
        [each for each in ordering.followed(rig) if each.type == "ARMATURE" and is_live(each)] if is_live(rig) else []
    )


def _clear(rig: Any, preview: State) -> None:
    if rig.ik_stack.helper or copying.copies(rig):
        helper.remove(rig)
    preview.clip, preview.keyed, preview.entries, preview.shown, preview.played = None, None, [], [], None


def _solve(rig: Any, preview: State) -> Steps[None]:
    clip = yield from _read_clip(rig, preview)
    shape, joints = cache.input_key(clip.pose, clip.frames), stored.read_joints(rig)
    references.follow_renames(rig, preview.current if shape == preview.input_key else 0)
    entries = preview.entries[: min(preview.current, len(rig.ik_stack.entries))] if shape == preview.input_key else []
    pose, key = with_joints(entries[-1].stage.pose if entries else clip.pose, joints), f"{shape} {joints!r}"
    key, inputs = entries[-1].key if entries else key, dict[int, _Input]()
    for index in range(len(entries), len(stored.entries(rig))):
        yield None
        inputs[index] = _read_entry(rig, clip, index, key)
        key = inputs[index].key
    known = {each.key: each.cached for each in preview.entries if each.cached}
    unknown = [index for index, each in inputs.items() if each.entry and each.key not in known]
    slow = [index for index in unknown if calls.has_window and _is_slow(preview, clip, index, inputs[index])]
    if slow and nearby.can_draft(rig, preview, clip):
        yield None
        yield from _draft(rig, preview, clip, inputs)
        yield None
    elif slow:
        above = [cached for index in inputs if index < unknown[0] and (cached := known.get(inputs[index].key))]
        new = {index: each.entry for index, each in inputs.items() if each.entry and index >= unknown[0]}
        with suppress(Exception):  # the full solve meets the same fault, and reports it
            steps = nearby.first_look(rig, preview, clip, above[-1].stage.pose if above else pose, new)
            yield from calls.part(steps, 0, 100)
        yield None
    in_use = {each.key for other in state.states.values() for each in other.entries} | {
        each.key for each in inputs.values()
    }
    for index, (own_key, _, entry, scene, error) in inputs.items():
        cached = known.get(own_key) if entry else None
        scene = scene and replace(scene, held=held_after(each.stage.outcome for each in entries))
        try:
            if index in slow:
                call = calls.call(remote.solved, entry, pose, scene, own_key, in_use)
                cached = yield from calls.part(call, slow.index(index), len(slow))
            elif entry and scene and not cached:
                cached = cache.solved(entry, pose, scene)
        except Exception as failure:  # a user's own solver may fail in any way
            error = failure
        stage = cached.stage if cached else Stage(pose, pose, error=error)
        entries.append(_described(rig, clip, index, stage, inputs[index], cached))
        pose = stage.pose
        yield None

    final = entries[-1].stage.pose
    keyed = overriding.with_drivers(clip.keyed(final), clip.pose, overriding.driven_channels(rig))
    if since_recut([each.stage.outcome for each in entries]):
        keyed = overriding.without_results(rig, keyed, clip.pose)
    played = preview.played
    if _show(rig, preview, clip, keyed, key) or played is None or preview.clip_stale:
        preview.played = played = None
        if overriding.moves_bones(rig):
            played = yield from stepping.pose(rig, clip.pose.skeleton, clip.frames, with_preview=True)
    results = results_of(final, played)
    cuts = [number for number, each in enumerate(entries) if remakes(each.stage.outcome)]
    entries = [_judged(entries, number, cuts, results) for number in range(len(entries))]
    for each in entries if calls.has_window else ():  # or the panel would measure them as it draws
        yield from calls.part(_measure(each), 99, 100)
    preview.clip, preview.entries, preview.played, preview.present = clip, entries, played, None
    preview.watched = {thing: index for index in range(len(entries))[::-1] for thing in entries[index].watched}
    preview.input_key, preview.current = shape, len(entries)
    preview.meshes = frozenset(each.session_uid for each in meshes_of(rig)) if clip.skins else frozenset()


def _measure(solved: Solved) -> Steps[None]:
    """Give an entry its report, if that takes time: where something has changed the pose since it was solved."""
    outcome = solved.stage.outcome
    if (
        outcome
        and (outcome.inspect or outcome.angles)
        and any(pose is not solved.stage.pose for pose, _ in solved.results)
    ):
        yield None
        if report := (yield from calls.call(remote.measured, solved.key, solved.carried, solved.results)):
            solved.report = replace(report, outcome=replace(report.outcome, **remote.measures_of(outcome)))


def _read_entry(rig: Any, clip: Clip, index: int, before: str) -> _Input:
    try:
        if (found := solving.read_entry(rig, clip, index, clip.frames)) is None:
            return _Input(before)
        fingerprint = cache.fingerprint(*found)
    except Exception as error:  # a user's own type may fail in any way
        return _Input(before, error=error)
    return _Input(cache.chained(before, fingerprint), fingerprint, *found)


def _is_slow(preview: State, clip: Clip, index: int, given: _Input) -> bool:
    assert given.entry
    last = preview.entries[index].cached if index < len(preview.entries) else None
    if last and last.stage.entry and type(last.stage.entry.constraint) is type(given.entry.constraint):
        return given.entry.whole_clip or last.seconds > SLICE or len(clip.frames) > 2 * len(last.stage.pose)
    return given.entry.whole_clip or len(clip.frames) > FEW


def _draft(rig: Any, preview: State, clip: Clip, inputs: dict[int, _Input]) -> Steps[None]:
    """Show the frames on which the rig's keys, or those of a rig that it follows, were edited."""
    assert preview.clip
    edited = nearby.differing(clip.pose, preview.clip.pose)
    for index, given in inputs.items():
        if given.scene and (before := preview.entries[index].stage.scene):
            for name in given.scene.rigs.keys() & before.rigs.keys():
                edited |= nearby.differing(given.scene.rigs[name], before.rigs[name])
    unchanged = {index for index, given in inputs.items() if given.fingerprint == preview.entries[index].fingerprint}
    first = min(index for index, given in inputs.items() if given.key != preview.entries[index].key)
    with suppress(Exception):  # the full solve meets the same fault, and reports it
        yield from calls.part(nearby.draft(rig, preview, clip, first, edited, unchanged), 0, 100)


def _judged(entries: list[Solved], number: int, cuts: list[int], results: Results) -> Solved:
    """An entry above one of the `cuts`, which recut the clip, is judged by the pose that goes into that one."""
    if (cut := next((each for each in cuts if each > number), None)) is not None:
        results = results_of(entries[cut].stage.input_pose, None)
    carried = carried_after(each.stage.outcome for each in entries[number + 1 : cut])
    return replace(entries[number], draft=None, results=results, carried=carried)


def _described(rig: Any, clip: Clip, index: int, stage: Stage, given: _Input, cached: Cached | None) -> Solved:
    targets, grounds = _watched(rig, rig.ik_stack.entries[index])
    carriers = ordering.carriers(targets)
    watched = [*targets, *grounds, *(each for each in carriers if each.type == "ARMATURE" and each != rig)]
    is_keyed = any(each.animation_data for each in carriers)
    solved = Solved(stage, given.key, given.fingerprint, frozenset(each.session_uid for each in watched), is_keyed)
    if isinstance(stage.error, IKError):
        solved.error = str(stage.error)
    elif stage.error:
        traceback.print_exception(stage.error)
        solved.error = f"it failed with {stage.error!r}. The system console says where."
    elif stage.entry:
        skeleton = stage.pose.skeleton
        turning: list[int] = getattr(stage.entry.constraint, "turning", lambda _: [])(skeleton)
        keyed = clip.keyed(stage.pose, stage.input_pose)
        if stage.outcome and stage.outcome.recut:
            keyed = overriding.without_results(rig, keyed, stage.input_pose)
        changed = write.changed_channels(keyed, stage.input_pose)
        solved.cached, solved.warnings = cached, overriding.defeated(rig, changed)
        solved.turned = [skeleton.names[bone] for bone in turning]
    return solved


def _watched(rig: Any, stored_entry: Any) -> tuple[list[Any], set[Any]]:
    """An entry's targets and its ground. One that failed watches them too, since moving one may mend it."""
    targets, grounds = list[Any](), set[Any]()
    with suppress(IKError):
        if not stored_entry.mute:
            constraint = stored.read_entry(stored_entry, None).constraint
            targets = gather.referred(constraint, rig)
            if choice := getattr(constraint, "ground_choice", None):
                grounds = ground_objects(choice, rig)
    return targets, grounds


def _read_clip(rig: Any, preview: State) -> Steps[Clip]:
    frames, before = stack_frames(rig), preview.clip
    # Stepping is slow, and in a window each edit reaches us alone, so there a changed setting spares it.
    spared = not preview.clip_stale and calls.has_window and read.needs_stepping(rig)
    if before and spared and np.array_equal(before.frames, frames):
        return before
    pose = yield from stepping.pose(rig, gather.skeleton_of(rig), frames)
    with actions.playing_source(rig):
        clip = gather.clip_of(rig, pose, frames)
    if before and before.skins and cache.shape_key(before.pose) == cache.shape_key(clip.pose):
        clip.skins = before.skins
    return clip


def _show(rig: Any, preview: State, clip: Clip, keyed: Pose, key: str) -> bool:
    """Returns whether the helper had to change."""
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
            if rig.session_uid in other.watched:
                other.outdate(other.watched[rig.session_uid])
    preview.keyed, preview.shown, preview.drafted = keyed, [clip.pose.skeleton.index(name) for name in names], False
    return not is_current
