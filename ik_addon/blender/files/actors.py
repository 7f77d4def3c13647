"""Picking one actor from a source file that has several."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import bpy

from ...core import IKError
from ...core.errors import listing, suggestion
from .. import compat
from ..scene import clips, takes
from ..scene.rig import belongs_to


def pick(
    path: Path, rigs: list[Any], imported: set[Any], take: str | None, actor: str | None
) -> tuple[Any, dict[str, Any]]:
    """The armature that is named, or that alone has this take; and its Actions by name."""
    clips_of = {rig: _clips_of(rig, rigs, imported) for rig in rigs}
    names = sorted(rig.name for rig in rigs)
    if actor:
        # The character may have had the name first, and Blender then numbers the actor's.
        found = [rig for rig in rigs if rig.name == actor] or [
            rig for rig in rigs if rig.name.rpartition(".")[0] == actor
        ]
        if not found:
            raise IKError(f'{path.name} has no actor "{actor}". {suggestion(actor, names)}')
    else:
        found = [rig for rig in rigs if take and set(compat.take_names(take, rig.name)) & set(clips_of[rig])]
    if len(found) != 1:
        raise IKError(f"{path.name} has several actors: {listing(names)}. Pick one with --actor.")
    return found[0], clips_of[found[0]]


def remove_others(rig: Any, added: set[Any], imported: set[Any]) -> set[Any]:
    """Remove the other actors with all that they carry, and the Actions that only they play. Returns what is left."""
    others = [each for each in added if each.type == "ARMATURE" and each != rig and not _is_above(each, rig)]
    gone = {each for each in added if any(belongs_to(other, each) for other in others) and not belongs_to(rig, each)}
    kept = {action for owner in (rig, *takes.companions(rig)) for action in _assigned(owner)}
    unused = {action for owner in gone for action in _assigned(owner)} & imported - kept
    bpy.data.batch_remove([*gone, *unused])
    return added - gone


def _is_above(thing: Any, rig: Any) -> bool:
    return bool(rig.parent) and (rig.parent == thing or _is_above(thing, rig.parent))


def _assigned(owner: Any) -> set[Any]:
    if not (animation := owner.animation_data):
        return set()
    return {animation.action, *(strip.action for track in animation.nla_tracks for strip in track.strips)} - {None}


def _clips_of(rig: Any, rigs: Collection[Any], imported: set[Any]) -> dict[str, Any]:
    """Actors often share their bones' names, so it is the importer's ties that tell their Actions apart."""
    foreign = {action for other in rigs if other != rig for action in _assigned(other)} - _assigned(rig)
    prefixes = tuple(f"{other.name}|" for other in rigs if other != rig)  # as the FBX importer names them
    return {
        action.name: action
        for action in clips.posing(rig)
        if action in imported - foreign and not action.name.startswith(prefixes)
    }
