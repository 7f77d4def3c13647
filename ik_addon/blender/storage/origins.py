"""An Action that we made from another, such as a bake, has a mark that leads back to that origin.

Blender renames a bone's curves only in the Actions that are assigned. We unassigned the origin, so we must do it there.
"""

import json
from typing import Any

import bpy
import numpy as np

from ...core.arrays import Floats
from .. import compat
from ..scene import clips
from . import provenance, renames

BAKE, WALK = "ik_stack_bake", "ik_stack_walk"  # the marks
POLISHED = "ik_stack_polished"  # on a former bake: as JSON, what an export needs to know of the bakes made from it
POINTERS = {BAKE: "source", WALK: "cycle"}  # where each holds its origin


def bones_of(rig: Any, origin: Any, slot: str) -> dict[str, Any]:
    """For a mark's "bones": what tells each bone under another name, and which the origin keys."""
    bones = rig.data.bones
    ends = np.empty((2, len(bones), 3), np.float32)
    bones.foreach_get("head_local", ends[0].ravel())
    bones.foreach_get("tail_local", ends[1].ravel())
    keyed = _keyed_bones(rig, origin, slot) if origin else []
    return {
        "names": json.dumps(bones.keys()),
        "keyed": json.dumps(keyed),
        "ends": np.hstack(list(ends)).ravel().tolist(),
    }


def lineage(action: Any) -> list[Any]:
    """An Action, then its origin, and so on."""
    found: list[Any] = []
    while action is not None and action not in found:
        found.append(action)
        action = action[kind].get(POINTERS[kind]) if (kind := _kind(action)) else None
    return found


def follow_renames(rig: Any, playing: Any) -> None:
    """Bring the origins of an Action that the rig plays, and their marks, up to date with its bones' names."""
    for _ in lineage(playing):
        if playing is None or not (kind := _kind(playing)):
            return
        mark, pointer = playing[kind], POINTERS[kind]
        if renamed := _renamed(rig, playing, mark, mark.get(pointer)):
            if mark.get(pointer) and (pending := _pending(rig, mark, mark[pointer], renamed)):
                mark[pointer] = _own(rig, mark[pointer], mark["slot"])
                clips.rename_bones(compat.curves_for(rig, mark[pointer], mark["slot"]), pending)
            _rename_in(mark, renamed)
            mark["bones"] = bones_of(rig, mark.get(pointer), mark["slot"])
        playing = mark.get(pointer)


def _kind(action: Any) -> str:
    """A bake is a copy of its source, so the bake of a walk has both marks."""
    return next((kind for kind in POINTERS if kind in action), "")


def _renamed(rig: Any, made: Any, mark: Any, origin: Any) -> dict[str, str]:
    """New names by old ones. Each is borne out by the curves of `made`, which Blender has renamed."""
    bones = rig.data.bones
    before = json.loads(mark["bones"]["names"]) if "bones" in mark else None
    if before == bones.keys():
        return {}
    keyed = _keyed_bones(rig, made, mark["slot"])
    if before is not None:
        found = _by_places(bones, before, np.reshape(mark["bones"]["ends"], (-1, 6)))
    elif origin:
        # Release 1.0.0 noted no bones. But it copied the origin, so the groups of the two are in one order.
        before = _keyed_bones(rig, origin, mark["slot"])
        found = {old: new for old, new in zip(before, keyed, strict=False) if old not in bones}
    else:
        return {}
    found = {old: new for old, new in found.items() if old != new and new in keyed}
    return {old: new for old, new in found.items() if new in found or new not in before}


def _pending(rig: Any, mark: Any, origin: Any, renamed: dict[str, str]) -> dict[str, str]:
    """Those of the renames that the origin lacks. Blender has made them if it is also in a strip, muted or not."""
    keyed = _keyed_bones(rig, origin, mark["slot"])
    if "bones" in mark and keyed == json.loads(mark["bones"]["keyed"]):
        return {old: new for old, new in renamed.items() if old in keyed}
    return {old: new for old, new in renamed.items() if old in keyed and old not in rig.data.bones}


def _by_places(bones: Any, names: list[str], ends: Floats) -> dict[str, str]:
    found = {name: renames.present_name(bones, name, [*ends[index], index]) for index, name in enumerate(names)}
    if len(names) == len(bones):  # one that was moved as well as renamed still has its place in the order
        found |= {name: bones[index].name for index, name in enumerate(names) if found[name] not in bones}
    return found


def _keyed_bones(rig: Any, action: Any, slot: str) -> list[str]:
    paths = dict.fromkeys(curve.data_path for curve in compat.curves_for(rig, action, slot))
    return list(dict.fromkeys(filter(None, map(clips.bone_of, paths))))


def _own(rig: Any, origin: Any, slot: str) -> Any:
    """The origin, or a copy if renaming in it would not be saved, or would break it for another armature."""
    if clips.is_linked(origin):
        copy = clips.local_copy(origin, clips.LINKED)
    elif any(other.data != rig.data for other in other_users(rig, origin, slot)):
        copy = clips.local_copy(origin, "animates another armature too")
    else:
        return origin
    provenance.shield(copy)
    return copy


def other_users(rig: Any, action: Any, slot: str) -> list[Any]:
    """The other armatures that have this slot of an Action, assigned, in a strip or as an origin."""
    things: Any = bpy.data.objects
    others = (each for each in things if each != rig and each.type == "ARMATURE" and each.animation_data)
    return [other for other in others if any(held == action and its in (slot, "") for held, its in actions_held(other))]


def actions_held(rig: Any) -> list[tuple[Any, str]]:
    """The Actions that a rig has assigned, in any strip or as their origins, each with its slot."""
    holders = [rig.animation_data, *all_strips(rig)]
    return [(each, compat.slot_of(holder)) for holder in holders for each in lineage(holder.action)]


def all_strips(rig: Any) -> list[Any]:
    """Muted ones too."""
    return [strip for track in rig.animation_data.nla_tracks for top in track.strips for strip in (top, *top.strips)]


def redirect(made: Any, origin: Any, copy: Any) -> None:
    """If `made` came from `origin`, lead it to `copy` instead."""
    if (kind := _kind(made)) and made[kind].get(POINTERS[kind]) == origin:
        made[kind][POINTERS[kind]] = copy


def _rename_in(mark: Any, renamed: dict[str, str]) -> None:
    for channel in mark.get("unkeyed", ()):
        channel["path"] = clips.with_bone(channel["path"], renamed)
    for stance in mark.get("stances", ()):
        stance["foot"] = renamed.get(stance["foot"], stance["foot"])
    if "roots" in mark:
        mark["roots"] = {renamed.get(name, name): list(basis) for name, basis in mark["roots"].items()}
