"""The preview, and numpy and the solvers with it, stay unloaded until a file has an armature."""

from typing import Any

import bpy
from bpy.app import handlers

from ..blender.storage import edits
from . import lazy
from .operators.base import active_rig

EVENTS: tuple[Any, ...] = (handlers.load_post, handlers.depsgraph_update_post, handlers.frame_change_pre)
_awake: list[Any] = []  # the modules that were registered on waking


def wake() -> None:
    if not _awake and _watch in handlers.load_post:
        _awake.extend((lazy.handlers, lazy.overlay, lazy.timeline))
        lazy.handlers.register()
        lazy.overlay.register()
        lazy.timeline.register(active_rig)


def _edited(rig: Any, entry: int) -> None:
    wake()
    lazy.state.edited(rig, entry)


@handlers.persistent
def _watch(*_: Any) -> None:
    # Blender goes on to the handlers that this appends, so the preview hears of the very event that woke it.
    if not _awake and bpy.data.armatures:
        wake()


def register() -> None:
    edits.listeners.append(_edited)
    for callbacks in EVENTS:
        callbacks.append(_watch)
    if not bpy.app.background:
        bpy.app.timers.register(_watch)  # the open file is out of reach while add-ons are being enabled


def unregister() -> None:
    edits.listeners.clear()
    while _awake:
        _awake.pop().unregister()
    for callbacks in EVENTS:
        if _watch in callbacks:
            callbacks.remove(_watch)
    if bpy.app.timers.is_registered(_watch):
        bpy.app.timers.unregister(_watch)
