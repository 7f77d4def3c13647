"""A bake of a rig's Actions, or of a crowd, that shows its progress, and can be dropped until its last step."""

import threading
from collections.abc import Callable, Generator
from contextlib import ExitStack
from typing import Any

from ...core import IKError, progress
from ..scene import clips
from ..scene.clips import Playing
from ..scene.write import Thinning
from ..storage import actions, edits, stored
from ..storage.actions import Baked
from ..storage.frames import clip_frames
from . import crowds
from .bake import Work, read_work, retire, write_work
from .other_clips import Tailoring

BEAT = 0.03  # seconds that a step waits for the solve


def baking(
    rig: Any, every_action: bool, frame_range: tuple[float, float] | None, thinning: Thinning, as_strip: bool
) -> Generator[float, None, list[Baked]]:
    """Yields the share that is done. Closed before it returns, it leaves the file as it was."""
    sources: list[Any] = actions.actions_of(rig) if every_action else [None]
    if not sources:
        raise IKError(f'no Action animates the bones of "{rig.name}". Import a clip, or bake the present pose alone.')
    works, warnings, tailoring = {}, list[str](), Tailoring(rig)
    for number, clip in enumerate(sources):
        with ExitStack() as inside:
            stack, frames = None, frame_range
            if clip:
                inside.enter_context(edits.paused())
                inside.enter_context(clips.trying_clips(rig))
                clips.play_alone(rig, clip)
                stack, left_out = tailoring.for_clip(rig, stored.read_stack(rig, clip_frames(rig, frames)), clip)
                warnings += left_out
                if left_out and not stack.active():
                    continue
            works[clip] = read_work(rig, stack, frames, every_bone=thinning.error > 0)
        for share in _solving(works[clip].solve):
            yield (number + share) / len(sources)
    if not works:
        raise IKError("every constraint was keyed for the clip that is playing. Bake that one alone.")
    if not every_action:
        baked = write_work(rig, works[None], thinning)
        if as_strip:
            actions.push_strip(rig)
        return [baked]
    bakes = _write_all(rig, list(works), list(works.values()), thinning)
    bakes[-1].warnings.extend(dict.fromkeys(warnings))
    return bakes


def baking_crowd(
    rigs: list[Any], frame_range: tuple[float, float] | None, thinning: Thinning, as_strip: bool
) -> Generator[float, None, list[Baked]]:
    """Like `baking`, for the clip that each of `rigs` plays. Leaders are written before their followers start."""
    bakes: dict[Any, Baked] = {}
    for solve in crowds.waves(dict.fromkeys(rigs), frame_range, thinning, bakes):
        yield from _solving(solve)
    for rig in rigs if as_strip else ():
        actions.push_strip(rig)
    return [bakes[rig] for rig in rigs]


def _write_all(rig: Any, sources: list[Any], works: list[Work], thinning: Thinning) -> list[Baked]:
    bakes = []
    with edits.paused():
        actions.lift_strip(rig)
        playing, earlier = (
            actions.source_of(rig.animation_data and rig.animation_data.action) or Playing.of(rig),
            actions.bakes_of(rig),
        )
        with clips.trying_clips(rig):
            for clip, work in zip(sources, works, strict=True):
                clips.play_alone(rig, clip)
                bakes.append(write_work(rig, work, thinning))
        shown = next((each for each in bakes if each.source == playing.action), bakes[0])
        Playing(shown.action, playing.slot).apply(rig)
        for baked in bakes:
            if old := earlier.get(baked.source):
                baked.warnings.extend(retire(old, baked.action))
            baked.action.use_fake_user = baked.source.use_fake_user = True
    return sorted(bakes, key=lambda each: each is shown)


class _DroppedError(Exception):
    pass


def _solving(job: Callable[[], None]) -> Generator[float, None, None]:
    """Solve in a thread, which touches no Blender data, so that the window can redraw and hear Esc."""
    shares, errors, dropped = [0.0], list[BaseException](), threading.Event()

    def listen(share: float) -> None:
        if dropped.is_set():
            raise _DroppedError
        shares[0] = max(shares[0], share)

    def solve() -> None:
        try:
            with progress.reporting(listen):
                job()
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=solve, name="IK Stack bake")
    thread.start()
    try:
        while thread.is_alive():
            yield shares[0]
            thread.join(BEAT)
    finally:
        dropped.set()
        thread.join()
    if errors:
        raise errors[0]
