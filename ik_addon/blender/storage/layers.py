"""A bake that is only the correction: a Combine strip over its source, which lies in a strip below it."""

from typing import Any

from ...core.arrays import Floats
from .. import compat, notices
from ..scene import clips, curves
from ..scene.clips import Playing
from . import origins, provenance

SOURCE, TRACK = "IK Stack Source", "IK Stack Layer"


def is_layer(action: Any) -> bool:
    return action is not None and bool(action.get(origins.BAKE, {}).get("layer"))


def playing_strip(rig: Any) -> Any:
    return next((strip for strip in curves.strips(rig)[::-1] if is_layer(strip.action)), None)


def is_source_track(track: Any, layer: Any) -> bool:
    """Whether `lay` made this track for the source of that Action."""
    holds = is_layer(layer) and _only_strip(track, lambda each: each == layer[origins.BAKE].get("source"))
    return bool(holds) and track.name.startswith(SOURCE)


def lay(rig: Any, source: Playing, frames: Floats, is_whole: bool) -> None:
    """Put the source and the active layer on top of the NLA. One that was left there lends its keyed influence."""
    playing, tracks = Playing.of(rig), rig.animation_data.nla_tracks
    left = tracks[-1] if tracks and tracks[-1].mute and _only_strip(tracks[-1], is_layer) else None
    under = left and len(tracks) > 1 and tracks[-2].mute and _only_strip(tracks[-2], lambda each: each == source.action)
    if left and (under or not source.action):
        left.mute, strip = False, left.strips[0]
        before, strip.action = strip.action, playing.action
        compat.set_strip_slot(strip, playing.slot)
        provenance.retire(before, playing.action)
        _place(strip, frames[0], frames[-1])
        if source.action:
            tracks[-2].mute = False
            _cover(rig, under, source, frames)
    else:
        if source.action:
            push_down(rig, SOURCE, source, frames)
        _place(strip := _new_strip(rig, TRACK, playing._replace(blend="COMBINE")), frames[0], frames[-1])
    strip.extrapolation = "HOLD" if is_whole else "NOTHING"
    Playing(None, blend="COMBINE").apply(rig)  # so that the next key polishes the result, and does not replace it


def push_down(rig: Any, name: str, playing: Playing, frames: Floats) -> None:
    """Put an Action on a new top track, in a strip that covers the `frames`."""
    _cover(rig, _new_strip(rig, name, playing), playing, frames)


def leave(rig: Any) -> None:
    """Take a layer off, and make its source the active Action again. A strip with the user's keys is only muted."""
    if (strip := playing_strip(rig)) is None:
        return
    tracks, layer = rig.animation_data.nla_tracks, strip.action
    at = next(index for index, track in enumerate(tracks) if strip in curves.strips_in(track))
    mark, ours = layer[origins.BAKE], [tracks[at]]
    if len(tracks[at].strips) > 1 or strip not in tracks[at].strips[:]:
        strip.mute = True
        return
    is_on_top = not rig.animation_data.action and all(track.mute for track in tracks[at + 1 :])
    if is_on_top:
        Playing(None).apply(rig)
    if is_on_top and at and is_source_track(tracks[at - 1], layer):
        under = tracks[at - 1].strips[0]
        if (under.frame_start, under.scale, under.repeat) == (under.action_frame_start, 1.0, 1.0):
            ours.append(tracks[at - 1])
            Playing(under.action, mark["slot"], mark["blend"], mark["influence"]).apply(rig)
    is_edited = strip.use_animated_influence or strip.blend_in or strip.blend_out or not provenance.is_untouched(layer)
    for track in ours:
        if is_edited:
            track.mute = True
        else:
            tracks.remove(track)
    if is_edited:
        notices.say(f'"{layer.name}" is kept on a muted track. The next layer takes over its influence.')
    mark["left"] = True


def _only_strip(track: Any, fits: Any) -> Any:
    return track.strips[0] if len(track.strips) == 1 and fits(track.strips[0].action) else None


def _new_strip(rig: Any, name: str, playing: Playing) -> Any:
    track = rig.animation_data.nla_tracks.new()
    track.name = name
    strip = track.strips.new(playing.action.name, 0, playing.action)
    compat.set_strip_slot(strip, playing.slot)
    strip.blend_type, strip.influence = playing.blend, playing.influence
    strip.use_animated_influence = playing.influence < 1
    return strip


def _cover(rig: Any, strip: Any, source: Playing, frames: Floats) -> None:
    first, last = clips.keyed_range(compat.curves_for(rig, source.action, source.slot)) or frames[[0, -1]]
    _place(strip, min(first, frames[0]), max(last, frames[-1]))


def _place(strip: Any, first: float, last: float) -> None:
    """Each frame of the Action plays on that frame of the scene."""
    strip.action_frame_end = max(last, strip.action_frame_end)
    strip.action_frame_start, strip.action_frame_end = first, last
    strip.frame_start_ui = first
