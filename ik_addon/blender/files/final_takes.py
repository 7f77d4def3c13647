"""Which of a scene's Actions are takes for an engine, and under what names. This uses the scene up."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import bpy

from .. import compat
from ..scene import clips, curves
from ..storage import actions, origins, orphans
from ..storage.actions import Baked
from .readying import name_of


def of(rig: Any, bakes: Sequence[Baked]) -> list[Baked]:
    """A retargeted or polished bake stands for the clip that it began as, and what led to it is no take of its own."""
    sources = {baked.action: baked.source for baked in bakes}
    kept = {*sources, *sources.values()}
    # The bakes of earlier captures have no source either, and go out as they are.
    sources |= {each: None for each in clips.posing(rig) if each not in kept and _is_of_a_capture(each)}
    names = {action: take_name(rig, action, source) for action, source in sources.items()}
    _drop(rig, {each for action in sources for each in made_from(action)} - kept - sources.keys())
    found = []
    for baked in bakes:
        if name := names.pop(baked.action):
            source = baked.source or bpy.data.actions.new("")
            source.name, baked = name, replace(baked, source=source)
        found.append(baked)
    for action, name in names.items():
        action.name = name or action.name
    return found


def count(rig: Any) -> int:
    """How many clips the rig has, without its captures and the earlier stages of a polish."""
    led_to = set(orphans.captures_of(rig, None))
    for action in (each for each in actions.actions_of(rig) if each.get(origins.POLISHED)):
        led_to |= {action.name, *json.loads(action[origins.POLISHED])["earlier"]}
    return sum(each.name not in led_to for each in actions.actions_of(rig))


def take_name(rig: Any, bake: Any, source: Any) -> str:
    """Empty for a bake that is named after its source, as most are."""
    mark = bake[actions.MARK]
    if "take" in mark:
        return mark["take"]
    captures = json.loads(mark.get("captures", "[]"))
    capture = bpy.data.actions.get(captures[0]) if len(captures) == 1 and mark.get("retargeted") else None
    # The source of a retarget has no more than keys on the settings. An empty one is there to name the take.
    if capture is None or (
        source and (source in clips.posing(rig) or not any(map(len, compat.curve_collections(source))))
    ):
        return ""
    return name_of(rig, capture).rpartition("|")[2]


def made_from(bake: Any) -> list[Any]:
    """The captures of a bake, and the clips that a polish has gone over."""
    names = (name for fact in ("captures", "replaces") for name in json.loads(bake[actions.MARK].get(fact, "[]")))
    return list(filter(None, map(bpy.data.actions.get, names)))


def _is_of_a_capture(action: Any) -> bool:
    return bool(
        actions.is_bake(action) and action[actions.MARK].get("retargeted") and not action[actions.MARK].get("source")
    )


def _drop(rig: Any, dropped: Collection[Any]) -> None:
    tracks = rig.animation_data.nla_tracks
    for track in [each for each in tracks if any(strip.action in dropped for strip in curves.strips_in(each))]:
        tracks.remove(track)
    bpy.data.batch_remove([each for each in dropped if not each.library])
