"""Baked Actions and the sources that they were made from."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import bpy
from bpy.types import Action, Object

from . import compat, curves

MARK = "ik_stack_bake"  # the custom property that ties a baked Action to its source
SETTINGS = "ik_stack."  # how the data paths of keyed settings start


class Playing(NamedTuple):
    """What animation data plays on top of its NLA tracks."""

    action: Any
    slot: str = ""
    blend: str = "REPLACE"
    influence: float = 1.0

    @classmethod
    def of(cls, rig: Object) -> "Playing":
        data = rig.animation_data
        return (
            cls(data.action, compat.slot_of(data), data.action_blend_type, data.action_influence) if data else cls(None)
        )

    def apply(self, rig: Any) -> None:
        compat.play(rig, self.action, self.slot)
        rig.animation_data.action_blend_type, rig.animation_data.action_influence = self.blend, self.influence


def source_of(action: Any) -> Playing | None:
    """What played before `action` was baked; None if it is no bake, or its source was deleted."""
    mark = action.get(MARK) if action else None
    if mark is None or (mark["had_source"] and mark.get("source") is None):
        return None
    return Playing(mark.get("source"), mark["slot"], mark["blend"], mark["influence"])


def mark_baked(action: Any, source: Playing, unkeyed: dict[str, list[float]]) -> None:
    action[MARK] = {
        "had_source": source.action is not None,
        "slot": source.slot,
        "blend": source.blend,
        "influence": source.influence,
        "digest": _digest(action),
        "unkeyed": [{"path": path, "values": values} for path, values in unkeyed.items()],
        **({"source": source.action} if source.action else {}),
    }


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
    baked, keyed = rig.animation_data.action, setting_curves(rig)
    baked.use_fake_user |= was_edited(baked)
    restore_source(rig)
    if rig.animation_data.action:
        replace_setting_curves(rig, keyed)


def setting_curves(rig: Object) -> list[Any]:
    return [curve for curve in compat.curves(rig) if curve.data_path.startswith(SETTINGS)]


def replace_setting_curves(rig: Object, others: list[Any]) -> None:
    """Give the active Action these keys on the stack's settings, from another Action, in place of its own."""
    curves.rename_paths(compat.curves(rig), lambda path: None if path.startswith(SETTINGS) else path)
    for curve in others:
        curves.copy_keys(curve, compat.new_curve(rig, curve.data_path, curve.array_index, "IK Stack"))


@contextmanager
def playing_source(rig: Object) -> Iterator[Playing]:
    """Play what the rig had before any bake. If the block fails, the rig plays what it did."""
    before, had_animation = Playing.of(rig), rig.animation_data is not None
    try:
        if had_animation:
            restore_source(rig)
        yield Playing.of(rig)
    except BaseException:
        if had_animation:
            before.apply(rig)
        else:
            rig.animation_data_clear()
        raise


def play_alone(rig: Any, action: Action) -> None:
    """Play one clip with nothing left over from the one before: bones that it does not key go to rest."""
    if rig.animation_data and rig.animation_data.action == action and not curves.is_layered(rig):
        return
    if rig.animation_data and rig.animation_data.action:
        rig.animation_data.action.use_fake_user = True
    posed = {path.rpartition(".")[0] for path, _ in curves.playing(rig)}
    Playing(action).apply(rig)
    for track in rig.animation_data.nla_tracks:
        track.mute, track.is_solo = True, False
    for bone in rig.pose.bones:
        if bone.path_from_id() in posed:
            bone.matrix_basis.identity()


def actions_of(rig: Object) -> list[Action]:
    """The clips that animate this rig's bones, without the bakes."""
    prefixes = tuple(bone.path_from_id() + "." for bone in rig.pose.bones)
    return [
        action
        for action in bpy.data.actions
        if source_of(action) is None
        and any(curve.data_path.startswith(prefixes) for each in compat.curve_collections(action) for curve in each)
    ]


def _digest(action: Action) -> str:
    """A fingerprint of the keys, other than those on the stack's own settings."""
    digest = hashlib.sha256()
    for collection in compat.curve_collections(action):
        for curve in collection:
            if not curve.data_path.startswith(SETTINGS):
                digest.update(curves.keys(curve).tobytes() + bytes([curve.mute, len(curve.modifiers)]))
    return digest.hexdigest()
