"""Bakes: which a rig plays, and going from one to its source and back."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import bpy
from bpy.types import Action, Object

from ...core import Report
from ...core.arrays import Floats
from .. import compat, notices
from ..scene import clips, curves
from ..scene.clips import Arrangement, Playing
from . import layers, origins, provenance

MARK = origins.BAKE


@dataclass(frozen=True)
class Baked:
    action: Action
    source: Action | None
    frames: Floats
    reports: list[Report]
    warnings: list[str]


def is_bake(action: Any) -> bool:
    return action is not None and MARK in action


def source_of(action: Any) -> Playing | None:
    """What played before `action` was baked; None if it is no bake, or its source was deleted."""
    mark = action.get(MARK) if action else None
    if mark is None or (mark["had_source"] and mark.get("source") is None):
        return None
    return Playing(mark.get("source"), mark["slot"], mark["blend"], mark["influence"])


def mark_baked(action: Any, rig: Any, source: Playing, **facts: Any) -> None:
    """`facts` lead back: "unkeyed", "layered", "solo"; or serve exports: "stances", "retargeted", "placed", "cut"."""
    action[MARK] = {
        "had_source": source.action is not None,
        "slot": source.slot,
        "blend": source.blend,
        "influence": source.influence,
        "bones": origins.bones_of(rig, source.action, source.slot),
        **({"source": source.action} if source.action else {}),
        **facts,
    }
    provenance.stamp(action, rig)


def baked_strips(rig: Any) -> list[Any]:
    """The NLA strips that play a bake, from the bottom up."""
    return [strip for strip in curves.strips(rig) if is_bake(strip.action)]


def assigned_bake(rig: Any) -> Any:
    action = rig.animation_data and rig.animation_data.action
    return action if is_bake(action) else None


def active_bake(rig: Any) -> Any:
    return None if curves.solo_track(rig) else assigned_bake(rig)


def showing_strips(rig: Any) -> list[Any]:
    """Those of `baked_strips` that no other clip lies over. A layer over a bake leaves it showing."""
    if not (baked := baked_strips(rig)):
        return []
    playing, animation = curves.strips(rig), rig.animation_data
    covers = [each for each in playing if _is_whole(each)]

    def is_covered(strip: Any) -> bool:
        track = next(each for each in curves.tracks(rig) if strip in curves.strips_in(each))
        above = [each for each in covers if playing.index(each) > playing.index(strip) and each not in track.strips[:]]
        above += [] if curves.is_blended(rig) or curves.solo_track(rig) else [animation]
        return any(is_clip_beside(each, strip) for each in above)

    return [strip for strip in baked if not is_covered(strip)]


def is_clip_beside(holder: Any, strip: Any) -> bool:
    """Whether animation data or a strip plays a clip of its own, and no mere layer for a baked `strip`.

    The clips of one rig differ by a few bones, and a layer has but a few. So it is a clip if it keys most of them.
    """
    keyed, baked = (
        {clips.bone_of(curve.data_path) for curve in compat.curves_played_by(each)} for each in (holder, strip)
    )
    blend = getattr(holder, "blend_type", None) or holder.action_blend_type
    return blend == "REPLACE" and 2 * len(keyed & baked - {""}) > len(baked - {""})


def _is_whole(strip: Any) -> bool:
    """Whether a strip plays in full on every frame."""
    return strip.extrapolation == "HOLD" and not (strip.blend_in or strip.blend_out or strip.use_animated_influence)


def playing_bake(rig: Any) -> Any:
    """The topmost bake that has a say in the rig's pose, as its active Action or in any strip; else None."""
    return active_bake(rig) or next((strip.action for strip in showing_strips(rig)[::-1]), None)


def follow_renames(rig: Any) -> None:
    """Let the sources of all that the rig plays follow its renamed bones."""
    if rig.animation_data:
        for action in {rig.animation_data.action, *(strip.action for strip in curves.strips(rig))}:
            origins.follow_renames(rig, action)


def end_solo(rig: Any) -> dict[str, Any]:
    """Let the active Action play over a soloed track, by muting the others instead. Returns the mark's "solo"."""
    if (solo := curves.solo_track(rig)) is None:
        return {}
    tracks = list(rig.animation_data.nla_tracks)
    flipped = [track for track in tracks if track.mute == (track == solo)]
    solo.is_solo = False
    for track in flipped:
        track.mute = not track.mute

    def noted(track: Any) -> dict[str, Any]:
        return {"name": track.name, "index": tracks.index(track), "mute": not track.mute}

    return {"track": noted(solo), "flipped": list(map(noted, flipped))}


def _resume_solo(rig: Any, solo: Any) -> None:
    tracks = rig.animation_data.nla_tracks

    def found(noted: Any) -> Any:
        in_place = tracks[noted["index"]] if noted["index"] < len(tracks) else None
        return in_place if in_place and in_place.name == noted["name"] else tracks.get(noted["name"]) or in_place

    for noted in solo["flipped"]:
        if track := found(noted):
            track.mute = bool(noted["mute"])
    if (track := found(solo["track"])) and not track.is_solo:
        track.is_solo = True


def restore_source(rig: Any) -> None:
    """Play the source of the rig's active bake again."""
    baked = assigned_bake(rig)
    if (source := source_of(baked)) is None:
        return
    source.apply(rig)
    if (solo := baked[MARK].get("solo")) and not curves.solo_track(rig):
        _resume_solo(rig, solo)
    # Channels that only the bake keys would otherwise stay at their last baked value.
    for channel in baked[MARK]["unkeyed"]:
        owner, _, name = channel["path"].rpartition(".")
        try:
            setattr(rig.path_resolve(owner) if owner else rig, name, list(channel["values"]))
        except ValueError:
            continue  # the bone was deleted since


@contextmanager
def playing_source(rig: Object) -> Iterator[Playing]:
    """Play sources in place of all bakes, so that none is solved again. Afterwards the rig plays what it did."""
    before, had_animation = Arrangement.of(rig), rig.animation_data is not None
    with ExitStack() as undoing:
        undoing.callback(lambda: before.apply(rig) if had_animation else rig.animation_data_clear())
        restore_source(rig)
        for strip in baked_strips(rig):
            if source := source_of(strip.action):
                undoing.callback(put_in_strip, strip, Playing(strip.action, compat.slot_of(strip)))
                put_in_strip(strip, Playing(None) if layers.is_layer(strip.action) else source)
        yield Playing.of(rig)


def put_in_strip(strip: Any, playing: Playing) -> None:
    """Give a strip another Action, and leave its placing. With none to give, it is muted."""
    strip.mute = playing.action is None
    if playing.action not in (None, strip.action):
        strip.action = playing.action
        compat.set_strip_slot(strip, playing.slot)


def actions_of(rig: Object) -> list[Action]:
    """The clips that animate this rig's bones, without the bakes."""
    return [action for action in clips.posing(rig) if source_of(action) is None]


def bakes_of(rig: Any) -> dict[Any, Action]:
    """The bakes that fit this rig, by their source. Of several, the one that plays, else the last by name."""
    playing = playing_bake(rig)
    found = sorted(filter(source_of, clips.posing(rig)), key=lambda action: action == playing)
    return {source_of(action).action: action for action in found}


def left_over(rig: Any, source: Any) -> list[Any]:
    """The earlier bakes of a source that we put aside: on going back to it, or in baking every Action.

    One that the user or a script put aside, or asked Blender to keep, is not among them.
    """
    idle = (each for each in bpy.data.actions if each.users == int(each.use_fake_user) and not each.library)
    return [
        each
        for each in idle
        if (origin := source_of(each)) and origin.action == source
        if (
            provenance.was_made_for(each, rig) and provenance.is_untouched(each)
            if each.use_fake_user
            else each[MARK].get("left")
        )
    ]


def leave_active(rig: Any) -> None:
    """Go back to the active bake's source for good. Settings keyed since come along, and edits to the bake are kept."""
    if (baked := active_bake(rig)) is None:
        return
    if source_of(baked) is None:
        del baked[MARK]
        baked.pop(provenance.STAMP, None)
        notices.say(f'The source of "{baked.name}" was deleted, so that bake is the source from now on.')
        return
    keyed = clips.setting_curves(rig)
    restore_source(rig)
    if provenance.has_new_settings(baked):
        clips.replace_setting_curves(rig, keyed)
        provenance.note_settings(baked)
    if not provenance.is_untouched(baked):
        provenance.keep(baked)
    baked[MARK]["left"] = True
