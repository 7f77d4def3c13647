"""Readying a rig's Actions for the FBX and glTF exporters, which play each on its own. The scene is used up."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...core import sizes
from ...core.arrays import Floats
from .. import compat
from ..scene import channels, clips, curves, takes, timing
from ..storage import actions
from ..storage.actions import Baked
from . import pacing


class Exported(NamedTuple):
    """What is known of a bake, whose Action loses its mark on the way out."""

    frames: Floats
    facts: Mapping[str, Any]  # see `actions.mark_baked`

    @classmethod
    def of(cls, baked: Baked) -> "Exported":
        return cls(baked.frames, baked.action[actions.MARK].to_dict())

    @property
    def rate(self) -> float:
        """Its frames in a second."""
        return float(self.facts.get(pacing.RATE, timing.key_rate()))


def resting_parts(bakes: Iterable[Exported]) -> list[str]:
    return sorted({each["foot"] for bake in bakes for each in bake.facts.get("stances", ())})


def contact_name(part: str) -> str:
    return f"contact_{part}"


def contact_curve(bake: Exported, part: str, frames: Floats) -> Floats:
    """A contact bone's locations: X is 1 while the part rests, whatever the file's unit, and else 0."""
    down = np.zeros((len(frames), 3))
    for each in (each for each in bake.facts.get("stances", ()) if each["foot"] == part):
        down[(frames > each["first"] - 0.01) & (frames < each["last"] + 0.01), 0] = 1.0
    return down


def name_of(rig: Any, action: Any) -> str:
    """A take's own name, without the armature's, which importers and the FBX exporter add."""
    for track in rig.animation_data.nla_tracks:
        holds = track.mute and any(strip.action == action for strip in track.strips)
        if holds and action.name in compat.take_names(track.name, rig.name):
            return track.name
    return re.sub(rf"^({re.escape(rig.name)}\|)+", "", action.name)


def cover_whole_frames(rig: Any, bakes: Sequence[Baked], cut: bool) -> None:
    """Both exporters sample whole frames, and would cut off a last pose that lies between two.

    A bake that is `cut` goes out with the frames that were solved, and no others.
    """
    solved = {baked.action: baked.frames[[0, -1]] for baked in bakes}
    posing = clips.posing(rig)
    alone = {baked.action for baked in bakes if baked.action[actions.MARK].get("cut")}  # its props may go on
    for action in (each for each in bpy.data.actions if not each.library):
        keyed = takes.take_range(rig, action) if action in posing else clips.pose_range(action)
        ends = [*((action.frame_start, action.frame_end) if action.use_frame_range else keyed), *solved.get(action, ())]
        ends = ends[-2:] if cut or action in alone else ends
        first, last = timing.whole_range(min(ends), max(ends))
        sizes.check_frames(last - first + 1, len(rig.pose.bones), f'the clip "{action.name}"')
        action.use_frame_range, action.frame_start, action.frame_end = True, first, last


def key_held_pose(rig: Any, bakes: Sequence[Baked]) -> None:
    """Key what is posed and not animated in every clip. The glTF exporter would put it at rest."""
    with actions.playing_source(rig):
        keyed, layered = set(curves.playing(rig)), curves.strip_paths(rig)
        held = {
            (bone.path_from_id(name), index): (bone.name, value)
            for bone in rig.pose.bones
            for name in channels.in_use(bone)
            for index, value in enumerate(getattr(bone, name))
            if abs(value - bone.bl_rna.properties[name].default_array[index]) > 1e-6
        }
    held = {channel: each for channel, each in held.items() if channel not in keyed and channel[0] not in layered}
    playing = clips.Playing.of(rig)
    for action in {*actions.actions_of(rig), *(baked.action for baked in bakes)} if held else ():
        compat.play(rig, action, playing.slot)
        for channel in () if action.library else held.keys() - curves.playing(rig).keys():
            group, value = held[channel]
            curves.fill(compat.new_curve(rig, *channel, group), np.array([action.frame_start]), np.array([value]))
    playing.apply(rig)


def rest(rig: Any) -> None:
    """The FBX exporter would fill what a clip does not key with the pose of the one that is playing."""
    rig.animation_data.action = None
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
