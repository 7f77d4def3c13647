"""A bake in the NLA: pushing it down, baking it again where it lies, and leaving it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from bpy.types import Object

from .. import compat
from ..scene import channels, clips, curves, timing
from ..scene.clips import Arrangement, Playing
from . import actions

TRACK = "IK Stack Bake"
# A strip that still has these settings, and the range of its Action, is as `push` left it.
PLAIN = {
    "blend_type": "REPLACE",
    "extrapolation": "HOLD",
    "scale": 1.0,
    "repeat": 1.0,
    "blend_in": 0.0,
    "blend_out": 0.0,
    "use_reverse": False,
    "use_animated_influence": False,
    "use_animated_time": False,
}


def push(rig: Any) -> None:
    """Turn the active bake into a strip on top of the NLA. One that lies in the user's own strips stays there."""
    if not actions.active_bake(rig):
        return
    playing, animation = Playing.of(rig), rig.animation_data
    track = animation.nla_tracks.new()
    track.name = TRACK
    first, last = _range(rig, playing.action, playing.slot)
    strip = track.strips.new(playing.action.name, int(first), playing.action)
    strip.action_frame_start, strip.action_frame_end = first, last
    strip.frame_start_ui = first
    compat.set_strip_slot(strip, playing.slot)
    animation.action = None


def unpush(rig: Any) -> None:
    """Undo `push`, if its track is still on top and as it was. Otherwise the track is the user's, and stays."""
    animation = rig.animation_data
    track = animation.nla_tracks[-1] if animation and animation.nla_tracks and not animation.action else None
    if not (track and track.name.startswith(TRACK) and len(track.strips) == 1) or track.is_solo or track.lock:
        return
    strip = track.strips[0]
    if (
        strip not in actions.baked_strips(rig)
        or strip.modifiers
        or any(getattr(strip, k) != v for k, v in PLAIN.items())
    ):
        return
    playing = Playing(strip.action, compat.slot_of(strip))
    ends = (strip.frame_start, strip.frame_end, strip.action_frame_start, strip.action_frame_end)
    if np.allclose(ends, 2 * _range(rig, *playing[:2]), atol=timing.ROUNDING):
        playing.apply(rig)
        animation.nla_tracks.remove(track)


def _range(rig: Any, action: Any, slot: str) -> tuple[float, float]:
    return clips.keyed_range(compat.curves_for(rig, action, slot)) or clips.pose_range(action)


class Lift:
    """Makes a bake that lies in strips the active Action, in its own time and with nothing over it.

    A rig that plays several bakes has no one place for the next. There, nothing is lifted unless `topmost` is set.
    """

    def __init__(self, rig: Any, topmost: bool = False) -> None:
        actions.follow_renames(rig)
        baked = [] if actions.active_bake(rig) else actions.baked_strips(rig)
        self._rig, self._before = rig, Arrangement.of(rig)
        self._strips = [strip for strip in baked if strip.action == baked[-1].action]
        if not baked or (self._strips != baked and not topmost):
            self._strips = []
            return
        playing, tracks = Playing(baked[-1].action, compat.slot_of(baked[-1])), list(rig.animation_data.nla_tracks)
        self._range, animated = _range(rig, *playing[:2]), _animated(rig)
        lowest = next(index for index, track in enumerate(tracks) if self._strips[0] in curves.strips_in(track))
        # The tracks below went into the bake, unless they came after it.
        below = lowest if playing.action[actions.MARK].get("layered", True) else 0
        Arrangement(playing, tuple(index >= below or each.mute for index, each in enumerate(tracks)), None).apply(rig)
        _reset(rig, animated - _animated(rig))

    def put_back(self) -> None:
        """Whatever is the active Action by now goes into the strips, whose placing stays."""
        if not self._strips:
            return
        rig, playing = self._rig, Playing.of(self._rig)
        self._before.apply(rig)
        for strip in self._strips:
            is_whole = np.allclose((strip.action_frame_start, strip.action_frame_end), self._range)
            actions.put_in_strip(strip, playing)
            if playing.action and is_whole and (ends := _range(rig, *playing[:2])) != self._range:
                strip.action_frame_start, strip.action_frame_end = ends
            if playing.action and playing.blend != "REPLACE":
                strip.blend_type = playing.blend
            if playing.action and playing.influence < 1:
                strip.influence, strip.use_animated_influence = playing.influence, True
        self._strips = []


@contextmanager
def as_active(rig: Object, topmost: bool = False) -> Iterator[None]:
    lift = Lift(rig, topmost)
    try:
        yield
    finally:
        lift.put_back()


def leave_bakes(rig: Any) -> None:
    """Go back to the source of every bake that the rig plays. In the user's own strips, it takes the bake's place."""
    unpush(rig)
    for _ in range(len(curves.strips(rig)) + 1):
        with as_active(rig, topmost=True):
            actions.leave_active(rig)


def _animated(rig: Any) -> set[str]:
    return {path for path, _ in curves.playing(rig)} | curves.strip_paths(rig)


def _reset(rig: Any, paths: set[str]) -> None:
    """Bones' channels that only a silenced layer keys would stay as it had them on the present frame."""
    for owner, _, name in (path.rpartition(".") for path in paths):
        if name in channels.TRANSFORMS and (bone := rig.pose.bones.get(clips.bone_of(owner))):
            setattr(bone, name, bone.bl_rna.properties[name].default_array[:])
