"""A bake in the NLA: pushing it down, baking it again where it lies, and leaving it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from bpy.types import Object

from ...core.arrays import Floats
from .. import compat
from ..scene import channels, clips, curves, timing
from ..scene.clips import Arrangement, Playing
from . import actions, layers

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
    if _is_plain(rig, strip := track.strips[0]):
        Playing(strip.action, compat.slot_of(strip)).apply(rig)
        animation.nla_tracks.remove(track)


def _is_plain(rig: Any, strip: Any) -> bool:
    if strip not in actions.baked_strips(rig) or strip.modifiers:
        return False
    ends = (strip.frame_start, strip.frame_end, strip.action_frame_start, strip.action_frame_end)
    is_placed = np.allclose(ends, 2 * _range(rig, strip.action, compat.slot_of(strip)), atol=timing.ROUNDING)
    return is_placed and all(getattr(strip, name) == value for name, value in PLAIN.items())


def _range(rig: Any, action: Any, slot: str) -> tuple[float, float]:
    return clips.keyed_range(compat.curves_for(rig, action, slot)) or clips.pose_range(action)


def _topmost(rig: Any) -> list[Any]:
    """The strips of the topmost bake, unless the active Action is one."""
    baked = [] if actions.active_bake(rig) else actions.showing_strips(rig)
    return [strip for strip in baked if strip.action == baked[-1].action]


def _holders(rig: Any) -> list[Any]:
    """The strips in which the rig's bake can be made again.

    There are none if another clip plays beside or over it, or if a layer over it moves the rig's object or keys the
    stack. Those are input too, so the next bake is of the whole mix.
    """
    if not (holding := _topmost(rig)):
        return []
    track = next(each for each in curves.tracks(rig) if holding[0] in curves.strips_in(each))
    upper = curves.tracks(rig)[curves.tracks(rig).index(track) :]
    others = [strip for each in upper for strip in curves.strips_in(each) if strip not in holding]
    paths = {path for path, _ in curves.playing(rig)}
    paths |= {curve.data_path for strip in others for curve in compat.curves_played_by(strip)}
    is_input = any(path in channels.TRANSFORMS or path.startswith(clips.SETTINGS) for path in paths)
    has_clips = any(actions.is_bake(each.action) or actions.is_clip_beside(each, holding[0]) for each in others)
    return [] if is_input or has_clips else holding


def layers_over(rig: Any) -> list[Any]:
    """The Actions in which the user has keyed bones over a bake that lies in strips."""
    if not (holding := _topmost(rig)):
        return []
    playing = curves.strips(rig)
    above = [*playing[playing.index(holding[0]) + 1 :], *[rig.animation_data] * (not curves.solo_track(rig))]
    return [
        each.action
        for each in above
        if each.action and not (actions.is_bake(each.action) or actions.is_clip_beside(each, holding[0]))
        if any(clips.bone_of(curve.data_path) for curve in compat.curves_played_by(each))
    ]


def in_scene(rig: Any, frames: Floats) -> Floats:
    """When the strip in which a bake is made again first plays these frames of it."""
    strip = next(iter(_holders(rig)), None)
    if strip is None:
        return frames
    into = strip.action_frame_end - frames if strip.use_reverse else frames - strip.action_frame_start
    return strip.frame_start + into * strip.scale


def is_alone(rig: Any) -> bool:
    """Whether the rig plays nothing but one bake, just as that plays when it is the active Action."""
    if actions.active_bake(rig):
        return not curves.is_blended(rig)
    playing = curves.strips(rig)
    return len(playing) == 1 and not curves.playing(rig) and _is_plain(rig, playing[0])


class Lift:
    """Makes a bake that lies in strips the active Action, in its own time and with nothing over it.

    Nothing is lifted where the next bake has no one place; see `_holders`. With `topmost`, the top one always is.
    """

    def __init__(self, rig: Any, topmost: bool = False) -> None:
        actions.follow_renames(rig)
        self._rig, self._before = rig, Arrangement.of(rig)
        self._strips = baked = _topmost(rig) if topmost else _holders(rig)
        if not baked:
            return
        playing, tracks = Playing(baked[-1].action, compat.slot_of(baked[-1])), list(rig.animation_data.nla_tracks)
        self._range, animated = _range(rig, *playing[:2]), _animated(rig)
        lowest = next(index for index, track in enumerate(tracks) if self._strips[0] in curves.strips_in(track))
        # The tracks below went into the bake, unless they came after it.
        below = lowest if playing.action[actions.MARK].get("layered", True) else 0
        if below and layers.is_source_track(tracks[below - 1], playing.action):
            below -= 1  # the source plays as the active Action instead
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
    layers.leave(rig)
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
