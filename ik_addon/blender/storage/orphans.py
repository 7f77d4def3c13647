"""Bakes that cannot be made again, because their stack or their capture is gone. Each becomes a clip of the user's."""

import json
from typing import Any

import bpy

from ...core import Stack, settings
from .. import compat, notices
from ..scene import curves
from . import actions, origins, provenance, references, strips
from .actions import MARK

KINDS = (settings.ArmatureName, settings.MarkerSet)
NO_STACK = "its stack was removed"
NO_CAPTURE = "the capture that it was made from is gone"


def captures_of(rig: Any, stack: Stack | None) -> list[str]:
    """The names of the clips and marker sets in the scene that `stack`, or else the rig's own, takes its motion from.

    Muted entries count, since they can be turned on again.
    """
    things: list[Any]
    if stack:
        names = [name for each in stack.entries for kind in KINDS for name in settings.values_of(each.constraint, kind)]
        things = list(map(bpy.data.objects.get, names))
    else:
        things = references.followed_objects(rig, muted=True, kinds=KINDS)
    found = set[str]()
    for thing in filter(None, things):
        if not (thing.users_collection or thing.library):  # deleted in the viewport
            continue
        if thing.type != "ARMATURE":
            found.add(thing.name)
        elif thing.animation_data:
            played = filter(None, [thing.animation_data.action, *(strip.action for strip in curves.strips(thing))])
            found |= {origins.lineage(action)[-1].name for action in played}
    return sorted(found)


def note_stack_removed(rig: Any) -> None:
    """Its bakes stay bakes until they are worked on, so that an export still takes them as they are."""
    for action in _bakes(rig):
        if action.users:
            action[MARK]["stack_removed"] = True
            provenance.release(action, NO_STACK)


def adopt(rig: Any, stack: Stack | None = None, without_stack: bool = True) -> None:
    """Call this before `stack`, or else the rig's own, is solved on the sources of the rig's bakes.

    One whose capture is gone becomes a clip itself, and `without_stack` so does one that plays with its stack removed.
    One whose capture has given way to another is kept beside the next bake.
    """
    if not (bakes := _bakes(rig)):
        return
    captures, playing = set(captures_of(rig, stack)), _playing(rig)
    for action in bakes:
        mark = action[MARK]
        # Release 1.1.0 noted only that there was one.
        needed = set(json.loads(mark["captures"]) if "captures" in mark else [""] * mark.get("retargeted", False))
        if needed and not captures:
            disown(rig, action, NO_CAPTURE)
        elif without_stack and action in playing and mark.get("stack_removed"):
            disown(rig, action, NO_STACK)
        elif not needed <= captures:
            provenance.release(action, "it was made from another capture")


def adopt_playing(rig: Any, reason: str) -> None:
    for action in _playing(rig):
        disown(rig, action, reason)


def disown(rig: Any, action: Any, reason: str) -> None:
    is_playing, source = action in _playing(rig), action[MARK].get("source")
    if is_playing:
        strips.unpush(rig)
    del action[MARK]
    action.pop(provenance.STAMP, None)
    action.use_fake_user = True
    # The source of a retargeted take is empty, and only holds the take's name.
    if source and source.users == int(source.use_fake_user) and not any(map(len, compat.curve_collections(source))):
        name = source.name
        bpy.data.actions.remove(source)
        action.name = name
    if is_playing:
        notices.say(f'The bake "{action.name}" is your clip from now on, since {reason}.')


def _playing(rig: Any) -> list[Any]:
    playing = [actions.active_bake(rig), *(strip.action for strip in actions.showing_strips(rig))]
    return list(dict.fromkeys(filter(None, playing)))


def _bakes(rig: Any) -> list[Any]:
    playing = _playing(rig)
    return [
        each
        for each in bpy.data.actions
        if actions.is_bake(each) and (each in playing or provenance.was_made_for(each, rig))
    ]
