"""Baked Actions and the sources that they were made from."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from bpy.types import Action, Object

from ...core import Report
from ...core.arrays import Floats
from .. import compat
from ..scene import clips, curves
from ..scene.clips import SETTINGS, Playing, pose_range, replace_setting_curves, setting_curves

MARK = "ik_stack_bake"  # the custom property that ties a baked Action to its source
TRACK = "IK Stack Bake"


def source_of(action: Any) -> Playing | None:
    """What played before `action` was baked; None if it is no bake, or its source was deleted."""
    mark = action.get(MARK) if action else None
    if mark is None or (mark["had_source"] and mark.get("source") is None):
        return None
    return Playing(mark.get("source"), mark["slot"], mark["blend"], mark["influence"])


def mark_baked(action: Any, source: Playing, unkeyed: dict[str, list[float]], stances: list[tuple[Any, ...]]) -> None:
    action[MARK] = {
        "had_source": source.action is not None,
        "slot": source.slot,
        "blend": source.blend,
        "influence": source.influence,
        "digest": _digest(action),
        "unkeyed": [{"path": path, "values": values} for path, values in unkeyed.items()],
        "stances": [{"foot": foot, "first": float(first), "last": float(last)} for foot, first, last in stances],
        **({"source": source.action} if source.action else {}),
    }


def playing_bake(rig: Any) -> Any:
    """The bake that the rig plays, as its active Action or as the strip that `push_strip` made; else None."""
    animation = rig.animation_data
    if animation is None or source_of(animation.action):
        return animation and animation.action
    track = _bake_track(rig)
    return track and track.strips[0].action


def push_strip(rig: Any) -> None:
    """Turn the active bake into a strip on top of the NLA."""
    playing, animation = Playing.of(rig), rig.animation_data
    track = animation.nla_tracks.new()
    track.name = TRACK
    first, last = pose_range(playing.action)
    strip = track.strips.new(playing.action.name, int(first), playing.action)
    strip.action_frame_start, strip.action_frame_end = first, last
    strip.frame_start_ui = first
    compat.set_strip_slot(strip, playing.slot)
    animation.action = None


def lift_strip(rig: Any) -> bool:
    """Undo `push_strip`. Says whether there was such a strip."""
    if track := _bake_track(rig):
        action = track.strips[0].action
        Playing(action, action[MARK]["slot"]).apply(rig)
        rig.animation_data.nla_tracks.remove(track)
    return track is not None


@contextmanager
def as_active(rig: Object) -> Iterator[None]:
    """Treat a bake that is a strip as the active Action."""
    lifted = lift_strip(rig)
    try:
        yield
    finally:
        if lifted:
            push_strip(rig)


def _bake_track(rig: Any) -> Any:
    """Once the user keys above it, or cuts it up, a strip is theirs and no longer ours to replace."""
    animation = rig.animation_data
    tracks = animation.nla_tracks if animation and not animation.action else ()
    ours = (each for each in tracks if each.name.startswith(TRACK) and not each.mute and len(each.strips) == 1)
    return next((track for track in ours if source_of(track.strips[0].action)), None)


def was_edited(baked: Any) -> bool:
    return baked[MARK]["digest"] != _digest(baked)


def restore_source(rig: Any) -> None:
    """Play the source of the rig's bake again."""
    baked = rig.animation_data.action
    source = source_of(baked)
    if source is None:
        return
    source.apply(rig)
    # Channels that only the bake keys would otherwise stay at their last baked value.
    for channel in baked[MARK]["unkeyed"]:
        owner, _, name = channel["path"].rpartition(".")
        try:
            setattr(rig.path_resolve(owner) if owner else rig, name, list(channel["values"]))
        except ValueError:
            continue  # the bone was renamed or deleted since


def leave_bake(rig: Any) -> None:
    """Go back to the source for good. Settings keyed since the bake come along, and edits to it are kept."""
    lift_strip(rig)
    baked, keyed = rig.animation_data.action, setting_curves(rig)
    baked.use_fake_user |= was_edited(baked)
    restore_source(rig)
    if rig.animation_data.action:
        replace_setting_curves(rig, keyed)


@contextmanager
def playing_source(rig: Object, keep: bool = False) -> Iterator[Playing]:
    """Play what the rig had before any bake. Afterwards it plays what it did, unless told to `keep` the change."""
    before, had_animation = Playing.of(rig), rig.animation_data is not None
    try:
        if had_animation:
            restore_source(rig)
        yield Playing.of(rig)
    except BaseException:
        keep = False
        raise
    finally:
        if not keep and Playing.of(rig) != before:
            before.apply(rig)
        if not (keep or had_animation):
            rig.animation_data_clear()


def actions_of(rig: Object) -> list[Action]:
    """The clips that animate this rig's bones, without the bakes."""
    return [action for action in clips.posing(rig) if source_of(action) is None]


def bakes_of(rig: Any) -> dict[Any, Action]:
    """The bakes that fit this rig, by their source. Of several, the one that plays, else the last by name."""
    found = sorted(filter(source_of, clips.posing(rig)), key=lambda action: action == playing_bake(rig))
    return {source_of(action).action: action for action in found}


def _digest(action: Action) -> str:
    """A fingerprint of the keys, other than those on the stack's own settings."""
    digest = hashlib.sha256()
    for collection in compat.curve_collections(action):
        for curve in collection:
            if not curve.data_path.startswith(SETTINGS):
                digest.update(curves.keys(curve).tobytes() + bytes([curve.mute, len(curve.modifiers)]))
    return digest.hexdigest()


@dataclass(frozen=True)
class Baked:
    action: Action
    source: Action | None
    frames: Floats
    reports: list[Report]
    warnings: list[str]
