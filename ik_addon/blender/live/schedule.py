"""Advancing the preview's work: in slices from a timer, or to its end for a caller that needs the result."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import bpy

from ..storage import edits
from ..worker import calls
from ..worker.calls import Steps
from . import nearby, state
from .draft import draft, has_tweaks, measure_draft
from .settle import settle
from .state import session

QUIET = 0.15  # seconds without an edit, after which the clip is read again
TICK = 0.01  # seconds that the window has to itself between two slices
BRIEF = 0.02  # seconds: slices that took less are followed by the next at once
PATIENCE = 20.0  # seconds without a slice, after which a render takes it that the window waits for the render


@dataclass
class _Work:
    steps: Steps[None] | None = None
    edits: int = 0  # the session's count when it last ran. Any since make it void
    is_drag: bool = False
    is_waiting: bool = False  # for the solver process
    last_edit: float = 0.0
    last_tick: float = 0.0
    is_due: bool = False
    requests: int = 0  # since the last pause in the editing: more than one is a drag
    render_waits: bool = False


_work = _Work()


def refresh(rig: Any = None, *, with_tweaks: bool = True) -> None:
    """Bring all previews up to date now, and read `rig` again even if it seems unchanged."""
    if rig is not None:
        state.of(rig).outdate(clip=True)
    calls.finish(settling(with_tweaks))


def settling(with_tweaks: bool = True) -> Steps[None]:
    """`refresh` in slices. It goes on with what the timer has begun."""
    if _work.is_drag:
        cancel()
    while _advance(with_tweaks):
        yield session.share if _work.is_waiting else None
    _redraw()


def request(delay: float = QUIET) -> None:
    """Have the timer bring all previews up to date, once there has been no edit for so long."""
    _work.last_edit, _work.is_due = time.monotonic() + delay - QUIET, True
    _work.last_tick, _work.requests = time.monotonic(), _work.requests + 1
    if not bpy.app.timers.is_registered(tick):
        bpy.app.timers.register(tick, first_interval=TICK)


def is_due() -> bool:
    return _work.is_due


def cancel() -> None:
    steps, _work.steps, _work.is_drag, _work.is_waiting, session.share = _work.steps, None, False, False, None
    if steps:
        steps.close()


def stop() -> None:
    cancel()
    _work.is_due = False
    if bpy.app.timers.is_registered(tick):
        bpy.app.timers.unregister(tick)


def wait_in_render() -> None:
    """Hold a render's own thread, which must not change the scene, until the timer has finished."""
    _work.render_waits = True
    while _work.is_due and time.monotonic() - _work.last_tick < PATIENCE:
        time.sleep(TICK)
    _work.render_waits = False


def tick() -> float | None:
    """One slice. Returns the seconds until the next, or None when all is up to date."""
    if edits.is_paused() or (bpy.app.is_job_running("RENDER") and not _work.render_waits):
        return TICK
    bpy.context.view_layer.update()  # so that an edit made just now is not taken for one of ours
    if not _work.is_drag and _work.edits != session.edits:
        cancel()
    running = (each.bl_idname for window in bpy.context.window_manager.windows for each in window.modal_operators)
    is_editing = time.monotonic() - _work.last_edit < QUIET or any(name.startswith("TRANSFORM_OT") for name in running)
    shown, is_due = session.share, False
    try:
        _work.requests *= is_editing
        if (
            _work.requests > 1
            and _work.steps is None
            and any(each.dragged is not None for each in state.states.values())
        ):
            _work.steps, _work.is_drag = _dragging(), True
        if _work.is_drag:
            _advance(True)
            is_due = True
        else:
            is_due, until = is_editing or _advance(True), time.monotonic() + BRIEF
            while is_due and not (is_editing or _work.is_waiting) and time.monotonic() < until:
                is_due = _advance(True)
    finally:
        _work.is_due, _work.last_tick = is_due, time.monotonic()
    if not is_due:
        _redraw()
    elif session.share != shown:
        _redraw(sidebars_only=True)
    return TICK if is_due else None


def rigs() -> Iterable[Any]:
    session.is_surveyed = True
    things: Any = bpy.context.view_layer.objects
    found = (each for each in things if each and each.type == "ARMATURE" and not each.library)
    return [rig for rig in found if rig.ik_stack.entries or rig.ik_stack.helper or rig.session_uid in state.states]


def _advance(with_tweaks: bool) -> bool:
    """Do one slice. Returns whether there is more to do."""
    if not _work.is_drag and _work.edits != session.edits:
        cancel()
    _work.steps = _work.steps or _settling(with_tweaks)
    with edits.paused():
        try:
            share = next(_work.steps)
        except StopIteration:
            cancel()
            return False
        except ReferenceError:  # a rig was deleted between two slices
            cancel()
            return True
        except BaseException:
            cancel()
            raise
        finally:
            if calls.has_window:
                bpy.context.view_layer.update()
            _work.edits = session.edits
    _work.is_waiting = share is not None
    session.share = (session.share or 0.0) if share is None else share
    return True


def _settling(with_tweaks: bool) -> Steps[None]:
    for _ in range(8):  # a rig that changes makes those that follow it stale
        stale = [each for each in rigs() if state.of(each).stale and each.mode != "EDIT"]
        for each in stale:
            yield from settle(each)
            if with_tweaks and has_tweaks(each):
                draft(each, False)
                bpy.context.view_layer.update()
                measure_draft(each)
        if not stale:
            break


def _dragging() -> Steps[None]:
    for rig in rigs():
        preview = state.of(rig)
        first, preview.dragged = preview.dragged, None
        if first is not None:
            yield from nearby.while_dragged(rig, preview, first)


def _redraw(sidebars_only: bool = False) -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas if window.screen else ():
            for region in area.regions:
                if not sidebars_only or (area.type, region.type) == ("VIEW_3D", "UI"):
                    region.tag_redraw()
