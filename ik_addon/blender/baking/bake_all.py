"""A bake of a rig's Actions, or of a crowd, that shows its progress, and can be dropped until its last step."""

from contextlib import ExitStack
from typing import Any

from ...core import IKError
from .. import notices
from ..scene import curves, takes
from ..scene.clips import Playing
from ..scene.thinning import Thinning
from ..storage import actions, edits, layers, orphans, provenance, stored, strips
from ..storage.actions import Baked
from ..storage.frames import clip_frames, stack_frames
from ..worker import calls
from ..worker.calls import Steps
from . import crowds
from .bake import Work, check_rig, read_work, write_work
from .other_clips import Tailoring


def baking(
    rig: Any,
    every_action: bool,
    frame_range: tuple[float, float] | None,
    thinning: Thinning,
    as_strip: bool,
    as_layer: bool = False,
) -> Steps[list[Baked]]:
    """Yields the share that is done. Closed before it returns, it leaves the file as it was."""
    check_rig(rig)
    actions.follow_renames(rig)
    with edits.paused(), notices.collected() as warnings:
        orphans.adopt(rig, without_stack=bool(stored.entries(rig)))
    sources: list[Any] = actions.actions_of(rig) if every_action else [None]
    if not sources:
        raise IKError(f'no Action animates the bones of "{rig.name}". Import a clip, or bake the present pose alone.')
    if every_action and _plays_a_mix(rig):
        sources.append(None)
    works, tailoring = {}, Tailoring(rig)
    for number, clip in enumerate(sources):
        with ExitStack() as inside:
            stack, frames = None, frame_range
            if clip:
                inside.enter_context(edits.paused())
                inside.enter_context(takes.trying_clips(rig))
                takes.play_alone(rig, _with_latest_settings(rig, clip))
                frames_of_clip = clip_frames(rig, frames) if frames else stack_frames(rig, with_targets=False)
                frames = frames_of_clip[0], frames_of_clip[-1]
                stack, left_out = tailoring.for_clip(rig, stored.read_stack(rig, frames_of_clip), clip)
                warnings += left_out
                if left_out and not stack.active():
                    continue
            works[clip] = read_work(rig, stack, frames, every_bone=thinning.needs_every_bone)
        works[clip].borrow(rig)
        yield from calls.part(works[clip].solving(), number, len(sources))
    if not works:
        raise IKError("every constraint was keyed for the clip that is playing. Bake that one alone.")
    if not every_action:
        baked = write_work(rig, works[None], thinning, as_layer)
        baked.warnings.extend(warnings)
        if as_strip:
            strips.push(rig)
        return [baked]
    bakes = _write_all(rig, works, thinning)
    bakes[-1].warnings.extend(dict.fromkeys(warnings))
    return bakes


def baking_crowd(
    rigs: list[Any], frame_range: tuple[float, float] | None, thinning: Thinning, as_strip: bool, as_layer: bool = False
) -> Steps[list[Baked]]:
    """Like `baking`, for the clip that each of `rigs` plays. Leaders are written before their followers start."""
    bakes: dict[Any, Baked] = {}
    yield from crowds.waves(dict.fromkeys(rigs), frame_range, thinning, bakes, as_layer)
    for rig in rigs if as_strip else ():
        strips.push(rig)
    return [bakes[rig] for rig in rigs]


def _with_latest_settings(rig: Any, clip: Any) -> Any:
    """The clip, or its bake if that is playing, since settings are keyed in whichever Action plays."""
    baked = actions.playing_bake(rig)
    source = actions.source_of(baked)
    return baked if source and source.action == clip and not baked[actions.MARK].get("layered") else clip


def _write_all(rig: Any, works: dict[Any, Work], thinning: Thinning) -> list[Baked]:
    """The last is the one that the rig ends up playing: of the clip that it played, or of its mix of strips."""
    with edits.paused():
        layers.leave(rig)
    bakes, mixed = [], write_work(rig, works.pop(None), thinning) if None in works else None
    with edits.paused(), notices.collected() as said, ExitStack() as inside:
        if not mixed:
            strips.unpush(rig)
            inside.enter_context(strips.as_active(rig))
            actions.leave_active(rig)
        playing = Playing.of(rig)
        with takes.trying_clips(rig):
            for clip, work in works.items():
                takes.play_alone(rig, clip)
                bakes.append(write_work(rig, work, thinning))
                provenance.shield(bakes[-1].action)
        for clip in works:
            provenance.shield(clip)
        shown = mixed or next((each for each in bakes if each.source == playing.action), bakes[0])
        if not mixed:
            Playing(shown.action, playing.slot).apply(rig)
        shown.warnings.extend(said)
    return [*(each for each in bakes if each is not shown), shown]


def _plays_a_mix(rig: Any) -> bool:
    with edits.paused(), strips.as_active(rig), actions.playing_source(rig):
        return curves.is_layered(rig)
