"""Making a bake's Action: a copy of the source, with the solved channels replaced."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import bpy
from bpy.types import Action

from ...core import Pose
from ...core.arrays import Bools, Floats
from ...core.recut import Recut
from ...core.text import shortened
from .. import compat
from ..scene import channels, clips, curves, overriding, read, write
from ..scene.clips import Arrangement, Playing
from ..scene.gather import Clip
from ..scene.rig import read_skeleton
from ..scene.thinning import EVERY_FRAME, Thinning
from ..storage import actions, layers, provenance
from ..storage.actions import Baked
from ..storage.frames import animated_range, clip_frames, clip_range
from . import recutting


class Retiming(NamedTuple):
    """What a bake on other frames than its source's was made from."""

    clip: Clip
    recuts: Sequence[Recut]


def name_for(rig: Any, source: Action | None) -> str:
    return shortened(f"{(source or rig).name} IK")


def new_bake(
    rig: Any,
    solved: Pose,
    frames: Floats,
    changed: dict[str, list[str]],
    thinning: Thinning,
    facts: Mapping[str, Any],
    held: Mapping[str, Bools] | None = None,
    cut: bool = False,
    retiming: Retiming | None = None,
) -> tuple[Action, Action | None]:
    """Returns the bake, which the rig then plays, and its source. Over NLA strips it holds the whole mix.

    Outside `frames` it plays as the source did, unless it is `cut` to them.
    """
    with actions.playing_source(rig) as source:
        clip = animated_range(rig) or (frames[0], frames[-1])
        given = (retiming.clip.pose, retiming.clip.frames) if retiming else (solved, frames)
        mix = _Mix(rig, *given) if curves.is_layered(rig) else None
        unkeyed = _unkeyed(rig, [*changed, *(mix.bones if mix else ())])
        original = None if curves.solo_track(rig) else source.action  # a silenced Action has no part in the clip
        action = original.copy() if original else bpy.data.actions.new("")
        try:
            action.make_local(clear_liboverride=True)
            action.name, action.use_fake_user = name_for(rig, source.action), False
            action.asset_clear()
            solo = actions.end_solo(rig)
            Playing(action, source.slot).apply(rig)
            # Editable keys are fitted to the whole body at once, unless Blender's constraints move parts of it.
            is_whole = thinning.editable and not overriding.moves_bones(rig)
            if mix:
                mix.write(rig, EVERY_FRAME if is_whole else thinning)
            if retiming:
                recutting.warn_of_companions(rig, original)
                solved = recutting.move_curves(rig, retiming.clip.frames, retiming.recuts, solved)
                clip = frames[0], frames[-1]
            elif cut and (clip[0] < frames[0] or clip[1] > frames[-1]):
                curves.cut(rig, frames, clips.SETTINGS)
                clip, action.use_frame_range, facts = (frames[0], frames[-1]), False, {**facts, "cut": True}
            changed = write.with_dense_channels(rig, changed, frames) if is_whole else changed
            write.write_pose(rig, solved, frames, changed, thinning, clip, held)
        except BaseException:
            bpy.data.actions.remove(action)
            raise
        playing = Arrangement.of(rig)
    playing.apply(rig)
    if source.action:
        provenance.shield(source.action)
    if not action.use_frame_range and any(map(curves.is_endless, compat.curves(rig))):
        # Such a curve got keys past the ends of the clip, which must not lengthen it.
        action.use_frame_range, action.frame_range = True, (min(clip[0], frames[0]), max(clip[1], frames[-1]))
    actions.mark_baked(action, rig, source, unkeyed=unkeyed, layered=mix is not None, solo=solo, **facts)
    return action, source.action


def flattened(rig: Any) -> Baked:
    """All that the rig plays, bakes and layers alike, as one Action that it then plays. Nothing is solved."""
    layer = (strip := layers.playing_strip(rig)) and strip.action
    mark = layer[actions.MARK] if layer else {}
    source = None if mark.get("layered", True) else mark.get("source")  # the one clip that the result stands for
    frames = clip_frames(
        rig, (strip.frame_start, strip.frame_end) if source and strip.extrapolation == "HOLD" else None
    )
    mix = _Mix(rig, read.read_pose(rig, read_skeleton(rig), frames), frames, every_path=True)
    actions.end_solo(rig)
    Playing(action := bpy.data.actions.new(name_for(rig, None))).apply(rig)
    mix.write(rig, EVERY_FRAME)
    actions.mark_baked(
        action, rig, Playing(None), unkeyed=[], stances=[each.to_dict() for each in mark.get("stances", ())]
    )
    return Baked(action, source, frames, [], [])


def _unkeyed(rig: Any, names: list[str]) -> list[dict[str, Any]]:
    """The values of those bones' channels that the source does not key in full."""
    keyed = Counter(path for path, _ in curves.playing(rig))
    return [
        {"path": path, "values": list(values)}
        for bone in (rig.pose.bones[name] for name in dict.fromkeys(names))
        for attribute in channels.in_use(bone)
        if keyed[path := bone.path_from_id(attribute)] < len(values := getattr(bone, attribute))
    ]


class _Mix:
    """What strips and a blended Action add up to. The bake covers them on every frame, so it must hold all of it."""

    def __init__(self, rig: Any, solved: Pose, frames: Floats, every_path: bool = False) -> None:
        first, last = clip_range(rig)
        is_whole = every_path or (frames[0] <= first and frames[-1] >= last)
        self._frames = frames if is_whole else clip_frames(rig, (min(first, frames[0]), max(last, frames[-1])))
        self._pose = solved if is_whole else read.read_pose(rig, solved.skeleton, self._frames)
        moved = overriding.moved_bones(rig)
        self.bones = [name for name in solved.skeleton.names if name not in moved]
        # A pose has the result of a bone's constraints, and not its channels. Those are read as they are, like all
        # else that the active Action blends in, and like the object's own motion.
        bones = map(rig.pose.bones.get, self.bones)
        self._posed = {bone.path_from_id(name) for bone in bones for name in channels.in_use(bone)}
        active = {path for path, _ in curves.playing(rig) if not path.startswith(clips.SETTINGS)}
        paths = (active if curves.is_blended(rig) else set()) | (
            (active | curves.strip_paths(rig)) & {*channels.TRANSFORMS}
        )
        if every_path:
            paths = {path for path in active | curves.strip_paths(rig) if not path.startswith(clips.SETTINGS)}
        self._others = read.read_properties(rig, sorted(paths - self._posed), self._frames)

    def write(self, rig: Any, thinning: Thinning) -> None:
        rig.animation_data.action.use_frame_range = False  # in the NLA, it would hold the bake at the source's ends
        replaced = self._posed | set(self._others)
        curves.rename_paths(compat.curves(rig), lambda path: None if path in replaced else path)
        for path, values in self._others.items():
            write.write_channel(rig, path, clips.bone_of(path) or "Object Transforms", self._frames, values, {})
        wanted = {name: ["location", "rotation", "scale"] for name in self.bones}
        write.write_pose(rig, self._pose, self._frames, wanted, thinning)
