"""Which Actions a rig has, and which it plays."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import bpy
from bpy.types import Action, Object

from ...core import IKError
from .. import compat, notices
from . import curves

SETTINGS = "ik_stack."  # how the data paths of keyed settings start
BONE_PATH = re.compile(r'pose\.bones\["((?:[^"\\]|\\.)*)"\]')
LINKED = "is linked from another file"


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
        check_not_tweaking(rig)
        compat.play(rig, self.action, self.slot)
        rig.animation_data.action_blend_type, rig.animation_data.action_influence = self.blend, self.influence


class Arrangement(NamedTuple):
    """All that decides which of an object's Actions play."""

    playing: Playing
    muted: tuple[bool, ...]  # for each NLA track
    solo: int | None

    @classmethod
    def of(cls, rig: Any) -> "Arrangement":
        tracks = rig.animation_data.nla_tracks if rig.animation_data else ()
        solo = next((index for index, track in enumerate(tracks) if track.is_solo), None)
        return cls(Playing.of(rig), tuple(track.mute for track in tracks), solo)

    def apply(self, rig: Any) -> None:
        if Playing.of(rig) != self.playing:
            self.playing.apply(rig)
        for index, muted in enumerate(self.muted):
            track = rig.animation_data.nla_tracks[index]
            if track.mute != muted:
                track.mute = muted
            if track.is_solo != (index == self.solo):
                track.is_solo = index == self.solo


def check_not_tweaking(rig: Any) -> None:
    """Blender lets no one change the Action then."""
    if rig.animation_data and rig.animation_data.use_tweak_mode:
        raise IKError(f'"{rig.name}" is tweaking an NLA strip. Leave tweak mode with Tab in the NLA editor.')


def pose_range(action: Any) -> tuple[float, float]:
    """The frames that an Action has keys on, other than those on the stack's settings."""
    return keyed_range(curve for each in compat.curve_collections(action) for curve in each) or action.frame_range[:]


def keyed_range(keyed: Iterable[Any]) -> tuple[float, float] | None:
    """`pose_range` of some curves; None if they have no such keys."""
    ranges = [curve.range() for curve in keyed if not (curve.is_empty or curve.data_path.startswith(SETTINGS))]
    return (min(each[0] for each in ranges), max(each[1] for each in ranges)) if ranges else None


def bone_of(path: str) -> str:
    """The name of the bone that a data path leads into; empty if there is none."""
    found = BONE_PATH.match(path)
    return bpy.utils.unescape_identifier(found[1]) if found else ""


def with_bone(path: str, renamed: Mapping[str, str]) -> str:
    """The data path, after bones were renamed."""
    if (name := bone_of(path)) not in renamed:
        return path
    return BONE_PATH.sub(lambda _: f'pose.bones["{bpy.utils.escape_identifier(renamed[name])}"]', path, count=1)


def rename_bones(collection: Any, renamed: Mapping[str, str]) -> None:
    """Do to F-curves what Blender does when it renames bones."""
    groups = {
        curve.group: renamed[curve.group.name] for curve in collection if curve.group and curve.group.name in renamed
    }
    curves.rename_paths(collection, lambda path: with_bone(path, renamed))
    for number, group in enumerate(groups):
        group.name = f".{number}"  # two may be swapping their names
    for group, name in groups.items():
        group.name = name


def local_copy(action: Any, reason: str) -> Any:
    """A copy to change in place of an Action that is not ours to change."""
    copy = action.copy()
    copy.make_local(clear_liboverride=True)
    copy.asset_clear()
    notices.say(f'The Action "{action.name}" {reason}, so a copy of it takes the change and its place.')
    return copy


def is_linked(action: Any) -> bool:
    """Whether changes to an Action's keys would be gone when the file is opened again."""
    return bool(action.library or action.override_library)


def make_keyable(owner: Any) -> None:
    """Give `owner` an active Action in which new keys are saved."""
    playing = Playing.of(owner)
    if playing.action is None:
        compat.play_new(owner, f"{owner.name}Action")
    elif is_linked(playing.action):
        playing._replace(action=local_copy(playing.action, LINKED)).apply(owner)
    if track := curves.solo_track(owner):
        notices.say(f'The new keys do not play while the NLA track "{track.name}" is soloed. Turn its star off.')


def setting_curves(rig: Object) -> list[Any]:
    return [curve for curve in compat.curves(rig) if curve.data_path.startswith(SETTINGS)]


def replace_setting_curves(rig: Object, others: list[Any]) -> None:
    """Give the active Action these keys on the stack's settings, from another Action, in place of its own."""
    if not (others or setting_curves(rig)):
        return
    make_keyable(rig)
    curves.rename_paths(compat.curves(rig), lambda path: None if path.startswith(SETTINGS) else path)
    for curve in others:
        group = curve.group.name if curve.group else "IK Stack"
        curves.copy_keys(curve, compat.new_curve(rig, curve.data_path, curve.array_index, group))


def posing(rig: Object) -> list[Action]:
    prefixes = tuple(bone.path_from_id() + "." for bone in rig.pose.bones)
    return [
        action
        for action in bpy.data.actions
        if any(curve.data_path.startswith(prefixes) for each in compat.curve_collections(action) for curve in each)
    ]
