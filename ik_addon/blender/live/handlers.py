"""When the preview is drafted and when it is settled. While nothing changes, playback and rendering need none of it."""

import inspect
import threading
from typing import Any

import bpy
from bpy.app import handlers

from ..baking import bake
from ..scene.rig import selection
from ..storage import edits, helper, references, versioning
from ..worker import calls
from . import schedule, state
from .draft import draft, last_whole_clip
from .schedule import refresh
from .settle import is_live, lend, scene_setting
from .state import session

EDITED_TYPES: tuple[Any, ...] = ("OBJECT", "ACTION", "MESH", "ARMATURE", "CURVE", "KEY", "COLLECTION", "SCENE")


def update(rig: Any, waits: bool) -> None:
    """`refresh`. In a window the timer does it, unless the caller `waits`."""
    if waits or not calls.has_window:
        refresh(rig)
        return
    if rig is not None:
        state.of(rig).outdate(clip=True)
    schedule.request(0.0)


def everything_changed() -> None:
    for preview in state.states.values():
        preview.outdate()
    if calls.has_window:
        schedule.request()


def _is_stale() -> bool:
    return not session.is_surveyed or any(preview.stale for preview in state.states.values())


@handlers.persistent
def _updated(scene: Any, depsgraph: Any) -> None:
    if edits.is_paused() or session.is_rendering or not _on_main_thread():
        return
    count = session.edits
    moved, touched, rigs, echoes = set(), set(), {}, set()
    clips_edited = meshes_edited = scene_edited = False
    for update in depsgraph.updates:
        thing = update.id.original
        if isinstance(thing, bpy.types.Object):
            if thing.get(helper.MARK) is not None:
                echoes.add(thing.session_uid)
                helper.hide(thing)
            elif update.is_updated_transform or update.is_updated_geometry:
                moved.add(thing.session_uid)
                if thing.type == "ARMATURE":
                    rigs[thing.session_uid] = thing
            else:
                touched.add(thing.session_uid)
        elif isinstance(thing, bpy.types.Action):
            clips_edited |= not thing.name.startswith(".")
        else:
            meshes_edited |= isinstance(thing, bpy.types.Mesh) and update.is_updated_geometry
            scene_edited |= isinstance(thing, bpy.types.Scene | bpy.types.Collection)
    if session.is_surveyed and not (state.states or rigs):
        return
    setting = scene_setting() if scene_edited and state.states else None
    for rig in schedule.rigs():
        preview = state.of(rig)
        is_echo = rig.ik_stack.helper is not None and rig.ik_stack.helper.session_uid in echoes
        changed = [preview.watched[each] for each in moved if each in preview.watched] + (
            [] if preview.edited is None else [preview.edited]
        )
        rig_changed = rig.session_uid in moved and preview.edited is None and not is_echo
        if rig_changed and calls.has_window:
            # Blender reports selecting a bone as it does moving one, and reading a control rig again is slow.
            before, preview.selection = preview.selection, selection(rig)
            rig_changed = clips_edited or preview.selection == before
        # A skin that changes while its rig does not has a new modifier or shape.
        is_reshaped = rig.session_uid not in moved and not moved.isdisjoint(preview.meshes)
        if meshes_edited or is_reshaped or setting not in (None, preview.setting):
            preview.forget_skin()
        if renamed := [preview.watched[each] for each in touched if each in preview.watched]:  # or that may be why
            references.follow_renames(rig)
            preview.outdate(min(renamed))
        if changed:
            preview.outdate(min(changed))
        if rig_changed or clips_edited:
            preview.outdate(clip=True)
        was_edited, preview.edited = preview.edited is not None, None
        if was_edited and not calls.has_window:
            refresh()
        elif (changed or rig_changed) and not is_echo and rig.mode != "EDIT":
            _follow(rig, min(changed, default=None), rig_changed)
    if _is_stale() and calls.has_window and (session.edits != count or not schedule.is_due()):
        schedule.request()


def _follow(rig: Any, first_changed: Any, rig_changed: bool) -> None:
    preview = state.of(rig)
    needs_clip = (0 if rig_changed else first_changed) <= last_whole_clip(preview)
    unsolved = preview.clip is None or len(preview.entries) != len(rig.ik_stack.entries) or not is_live(rig)
    # A script waits for no timer, so it gets the exact result at once.
    if not calls.has_window and (needs_clip or unsolved or (preview.clip and preview.clip.is_indirect)):
        refresh()
    elif not unsolved and first_changed is not None and first_changed <= last_whole_clip(preview):
        preview.dragged = min(first_changed, first_changed if preview.dragged is None else preview.dragged)
    elif not unsolved:
        draft(rig, rig_changed)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@handlers.persistent
def _before_frame(*_: Any) -> None:
    # Playback and scrubbing go on with what there is. A script that sets the frame, such as an exporter, waits.
    here = inspect.currentframe()
    if not calls.has_window or (here and here.f_back):
        _before_use(with_tweaks=False)


@handlers.persistent
def _before_save(*_: Any) -> None:
    _before_use(with_tweaks=True)


def _before_use(with_tweaks: bool) -> None:
    if edits.is_paused() or session.is_rendering or not _on_main_thread() or (session.is_surveyed and not state.states):
        return
    # A script's edits would pass unseen in the frame's own update. Without any, this must not evaluate the frame twice.
    if not calls.has_window and any(map(bpy.context.view_layer.depsgraph.id_type_updated, EDITED_TYPES)):
        bpy.context.view_layer.update()
    if _is_stale():
        refresh(with_tweaks=with_tweaks)


@handlers.persistent
def _frame_changed(*_: Any) -> None:
    for preview in state.states.values():
        for solved in preview.entries if preview.drafted and not edits.is_paused() else ():
            solved.draft = None
    # A setting that changes along with the frame, as it may in playback, gets no update of its own.
    is_free = _on_main_thread() and not (edits.is_paused() or session.is_rendering or schedule.is_due())
    if calls.has_window and is_free and any(preview.edited is not None for preview in state.states.values()):
        schedule.request()


@handlers.persistent
def _render_starts(*_: Any) -> None:
    if _on_main_thread():
        _before_use(with_tweaks=False)
    else:
        schedule.wait_in_render()
    session.is_rendering = True


@handlers.persistent
def _render_ends(*_: Any) -> None:
    session.is_rendering = False


@handlers.persistent
def _undone(*_: Any) -> None:
    for preview in state.states.values():
        preview.outdate(clip=True)
        preview.forget_skin()
        preview.drafted = True
    session.is_surveyed = False
    with edits.paused():
        bpy.context.view_layer.update()  # an undo leaves the objects that it reloads unevaluated
    schedule.cancel()
    update(None, waits=False)


@handlers.persistent
def _loaded(*_: Any) -> None:
    schedule.stop()
    state.states.clear()
    session.is_rendering = False
    session.is_surveyed = False
    things: Any = bpy.data.objects
    for refusal in filter(None, map(versioning.refusal, things)):
        print(f"IK Stack: warning: {refusal}")
    for name in sorted({each.type for rig in things for each in rig.ik_stack.entries if not references.kind_of(each)}):
        print(
            f'IK Stack: warning: the type "{name}" is not installed. Its entries are skipped, and their settings kept.'
        )
    if calls.has_window:
        schedule.request()


HANDLERS: tuple[tuple[Any, Any], ...] = (
    (handlers.depsgraph_update_post, _updated),
    (handlers.frame_change_pre, _before_frame),
    (handlers.frame_change_post, _frame_changed),
    (handlers.save_pre, _before_save),
    (handlers.render_init, _render_starts),
    (handlers.render_complete, _render_ends),
    (handlers.render_cancel, _render_ends),
    (handlers.undo_post, _undone),
    (handlers.redo_post, _undone),
    (handlers.load_post, _loaded),
)


def register() -> None:
    for callbacks, handler in HANDLERS:
        callbacks.append(handler)
    bake.lenders.append(lend)
    session.is_surveyed = False
    everything_changed()


def unregister() -> None:
    for callbacks, handler in HANDLERS:
        if handler in callbacks:
            callbacks.remove(handler)
    bake.lenders.clear()
    schedule.stop()
    calls.stop()
    state.states.clear()
    session.is_rendering = False
