"""Which Actions a rig has, and which it plays."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import bpy
from bpy.types import Action, Object

from .. import compat
from . import curves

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


def pose_range(action: Action) -> tuple[float, float]:
    """The frames that an Action has keys on, other than those on the stack's settings."""
    keyed = (
        curve for each in compat.curve_collections(action) for curve in each if not curve.data_path.startswith(SETTINGS)
    )
    starts, ends = zip(*([curve.range() for curve in keyed] or [action.frame_range]), strict=True)
    return min(starts), max(ends)


def setting_curves(rig: Object) -> list[Any]:
    return [curve for curve in compat.curves(rig) if curve.data_path.startswith(SETTINGS)]


def replace_setting_curves(rig: Object, others: list[Any]) -> None:
    """Give the active Action these keys on the stack's settings, from another Action, in place of its own."""
    curves.rename_paths(compat.curves(rig), lambda path: None if path.startswith(SETTINGS) else path)
    for curve in others:
        curves.copy_keys(curve, compat.new_curve(rig, curve.data_path, curve.array_index, "IK Stack"))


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


@contextmanager
def trying_clips(rig: Any) -> Iterator[None]:
    """Put back what `play_alone` changes."""
    rig.animation_data_create()
    before, pose = Playing.of(rig), [(bone, bone.matrix_basis.copy()) for bone in rig.pose.bones]
    tracks = [(track, track.mute, track.is_solo) for track in rig.animation_data.nla_tracks]
    kept = [(action, action.use_fake_user) for action in posing(rig)]
    try:
        yield
    finally:
        before.apply(rig)
        for bone, basis in pose:
            if bone.matrix_basis != basis:
                bone.matrix_basis = basis
        for track, mute, solo in tracks:
            track.mute = mute
            if solo:
                track.is_solo = True
        for action, fake in kept:
            action.use_fake_user = fake


def posing(rig: Object) -> list[Action]:
    prefixes = tuple(bone.path_from_id() + "." for bone in rig.pose.bones)
    return [
        action
        for action in bpy.data.actions
        if any(curve.data_path.startswith(prefixes) for each in compat.curve_collections(action) for curve in each)
    ]
