"""A draft of the frames around an edit, which the solver process makes before it starts on the whole clip."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from ...core import Cycle, Entry, IKError, Pose, Retarget, Retime
from ...core.arrays import Bools, Floats, frames_from, runs
from ...core.contacts.warm import MOST_CHANGED
from ...core.stack import with_joints
from ..scene import evaluating, gather, overriding, timing, write
from ..scene.gather import Clip
from ..storage import helper, stored
from ..worker import calls
from ..worker.calls import Steps
from . import remote, solving
from .state import State

SHOWN = 2.0  # seconds each way from the present frame, at most, that a draft stands for
FADE = 0.5  # seconds beyond those over which it blends into the last result
CONTEXT = 1.5  # seconds beyond those that are solved with them


def can_draft(rig: Any, preview: State, clip: Clip) -> bool:
    """Whether the last result is of the same stack and frames, and a part of the clip can be solved alone."""
    return (
        _has_result(preview, clip)
        and not helper.is_shared(rig)
        and len(preview.entries) == len(rig.ik_stack.entries)
        and _are_local(each.stage.entry for each in preview.entries)
    )


def _has_result(preview: State, clip: Clip) -> bool:
    return bool(
        preview.clip
        and preview.keyed
        and np.array_equal(preview.clip.frames, clip.frames)
        and preview.clip.pose.skeleton.names == clip.pose.skeleton.names
    )


def _are_local(entries: Iterable[Entry | None]) -> bool:
    """Where a fitted step lands depends on all before it. Nor is a part of a clip its loop, or as long as the clip."""
    constraints = (each.constraint for each in entries if each)
    return not any(isinstance(each, Cycle | Retime) or getattr(each, "fit_steps", False) for each in constraints)


def differing(first: Pose, second: Pose) -> Bools:
    """The frames on which two poses differ."""
    if first.rotation.shape != second.rotation.shape:
        return np.ones(len(first), bool)
    pairs = ((getattr(first, name), getattr(second, name)) for name in ("translation", "rotation", "scale", "to_world"))
    return np.any([(ours != theirs).any((1, 2)) for ours, theirs in pairs], axis=0)


def draft(rig: Any, preview: State, clip: Clip, first: int, edited: Bools | None, unchanged: set[int]) -> Steps[None]:
    """Solve the entries from `first` on around the `edited` frames, or else the present one, and show that.

    The entries in `unchanged` have the settings and the scene of their last full solve.
    """
    frames, weights = _window(clip, edited)
    given = preview.entries[first - 1].stage.pose if first else with_joints(clip.pose, stored.read_joints(rig))
    turns = []
    with suppress(IKError):  # the full solve will say what is wrong
        for index in range(first, len(preview.entries)):
            last = preview.entries[index]
            if not last.error and (found := solving.read_entry(rig, clip, index, clip.frames[frames], is_draft=True)):
                is_alike = last.stage.entry and type(last.stage.entry.constraint) is type(found[0].constraint)
                turns.append(remote.Turn(*found, last.key if is_alike else "", index in unchanged))
        solved = yield from calls.call(remote.drafted, given[frames], turns, frames, weights)
        _show(rig, preview, clip, solved, frames, weights)


def first_look(rig: Any, preview: State, clip: Clip, given: Pose, entries: dict[int, Entry]) -> Steps[None]:
    """`draft` for new `entries` on a long clip, which would otherwise show nothing of them until all is solved.

    They are by their index, and `given` is the first one's input. A retarget's travel depends on the whole clip, so its
    first look is all frames without its passes, and without the entries below.
    """
    frames, weights = _window(clip, None)
    is_saved = preview.clip is None and rig.ik_stack.helper  # and plays on
    if len(weights) > MOST_CHANGED * len(clip.frames) or is_saved or helper.is_shared(rig):
        return
    if not _are_local(entries.values()) or (preview.shown and not _has_result(preview, clip)):
        return
    if retargets := [index for index, each in entries.items() if isinstance(each.constraint, Retarget)]:
        frames, weights = slice(0, len(clip.frames)), np.ones(len(clip.frames))
    turns = []
    for index in retargets or entries:
        if found := solving.read_entry(rig, clip, index, clip.frames[frames], is_draft=True):
            entry, scene = found
            if isinstance(plain := entry.constraint, Retarget):
                entry = replace(entry, constraint=replace(plain, contacts=False, touching=False, self_collision=False))
            turns.append(remote.Turn(entry, scene, "", False))
    solved = yield from calls.call(remote.drafted, given[frames], turns, frames, weights)
    _show(rig, preview, clip, solved, frames, weights)


def _show(rig: Any, preview: State, clip: Clip, solved: Pose, frames: slice, weights: Floats) -> None:
    own, has_result = clip.pose[frames], _has_result(preview, clip)
    keyed = overriding.with_drivers(clip.keyed(solved, own), own, overriding.driven_channels(rig))
    before = preview.keyed if has_result and preview.keyed else clip.pose
    shown = remote.spliced(before, replace(keyed, skeleton=own.skeleton), frames, weights)
    names = {*write.changed_channels(keyed, own), *(own.skeleton.names[bone] for bone in preview.shown)}
    helper.show_clip(rig, shown, clip.frames, names)
    preview.drafted = True
    if has_result:
        preview.keyed, preview.shown = shown, sorted(map(own.skeleton.index, names))


def while_dragged(rig: Any, preview: State, first: int) -> Steps[None]:
    """`draft` for a footprint, a target or the ground in the midst of a drag, when no frame may be stepped."""
    if preview.clip is None or not can_draft(rig, preview, preview.clip):
        return
    steps = draft(rig, preview, preview.clip, first, None, set())
    try:
        with evaluating.without_stepping():
            waits = next(steps, False)
        if waits is not False:
            yield 0.0
            yield from steps
    finally:
        steps.close()


def _window(clip: Clip, edited: Bools | None) -> tuple[slice, Floats]:
    """The frames to solve, and on each the share of the draft in what is shown."""
    count, (now,) = len(clip.frames), gather.at_frame(clip.frames, bpy.context.scene.frame_current_final)
    step = (clip.frames[1] - clip.frames[0] if count > 1 else 1.0) / timing.key_rate()
    if edited is None or not edited.any():
        edited = np.arange(count) == now
    nearest = np.flatnonzero(edited)[np.abs(np.flatnonzero(edited) - now).argmin()]
    seconds = frames_from(edited & (np.abs(np.arange(count) - nearest) * step <= SHOWN)) * step
    solved = runs(seconds <= CONTEXT)
    frames = slice(solved[0].start, solved[-1].stop)
    return frames, np.clip(2 - seconds[frames] / FADE, 0.0, 1.0)
