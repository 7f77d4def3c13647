"""When each foot of a baked take lands and lifts, and how fast the take goes."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...core import Pose, drafts
from ...core.arrays import Bools, Floats, norm
from ...core.body.symmetry import Symmetry, symmetry_of
from ...core.locomotion import cycles, walk
from ...formats.events import Event, TakeEvents, dumps, path_beside
from ..scene import clips, gather, takes, timing
from ..storage import actions
from ..storage.actions import Baked
from . import fbx, readying


def of_takes(rig: Any, bakes: Sequence[Baked], out: Path, is_cut: bool) -> list[TakeEvents]:
    """Under the names that they will have in `out`. Call this before the export, which uses the scene up."""
    found, in_fbx = [], fbx.take_names(rig) if out.suffix.lower() == ".fbx" else {}
    for baked in bakes:
        name = (
            baked.action.name if out.suffix.lower() == ".blend" else readying.name_of(rig, baked.source or baked.action)
        )
        found.append(_events_of(rig, baked, in_fbx.get(name, name), is_cut or out.suffix.lower() == ".bvh"))
    return found


def save(out: Path, listed: Sequence[TakeEvents]) -> None:
    drafts.save(path_beside(out), dumps(listed))


def _events_of(rig: Any, baked: Baked, name: str, is_cut: bool) -> TakeEvents:
    """`is_cut` says that the take is exported without any frames around those that were baked."""
    mark, frames, rate = baked.action[actions.MARK], baked.frames, timing.key_rate()
    ends = [frames[0], frames[-1], *(() if is_cut else clips.pose_range(baked.action))]
    with takes.trying_clips(rig):
        takes.play_alone(rig, baked.action)
        clip = gather.read_clip(rig, frames)
    pose, skin, seconds = clip.pose, clip.skin(rig), (frames[-1] - frames[0]) / rate
    symmetry = symmetry_of(pose, skin)
    velocity = np.array(mark.get("travel_taken_out", (0.0, 0.0, 0.0))) / (seconds or 1.0)
    if seconds and not velocity.any():
        velocity = walk.velocity(pose, skin, seconds / (len(frames) - 1))
    is_loop = bool(mark.get("loop")) or cycles.as_loop(pose, symmetry.anatomy) is pose
    direction = np.angle(1j * complex(*velocity[:2]) / complex(*symmetry.left[:2]), deg=True) if velocity.any() else 0.0
    found = [
        Event(round(float(frames[at] - min(ends)) / rate, 5), kind, _side(pose, symmetry, foot), foot)
        for foot, is_down in _feet_down(mark, frames).items()
        if foot in pose.skeleton.names
        for at, kind in _changes(is_down, is_loop)
    ]
    speed = round(float(norm(velocity)) * bpy.context.scene.unit_settings.scale_length, 4)
    length = round(float(np.ptp(ends)) / rate, 5)
    return TakeEvents(name, length, is_loop, speed, round(float(direction), 1) + 0.0, sorted(found))


def _feet_down(mark: Any, frames: Floats) -> dict[str, Bools]:
    found: dict[str, Bools] = {}
    for stance in (each for each in mark.get("stances", ()) if each.get("is_foot", True)):
        is_down = found.setdefault(stance["foot"], np.zeros(len(frames), bool))
        is_down |= (frames > stance["first"] - timing.ROUNDING) & (frames < stance["last"] + timing.ROUNDING)
    return found


def _changes(is_down: Bools, is_loop: bool) -> Iterator[tuple[int, str]]:
    """A loop's last frame is its first. A foot that stands as any other take starts or ends has no event there."""
    is_down = is_down[: len(is_down) - is_loop]
    around = np.pad(is_down, 1, "wrap" if is_loop else "edge")
    for kind, neighbours in (("footfall", around[:-2]), ("liftoff", around[2:])):
        yield from ((int(at), kind) for at in np.flatnonzero(is_down & ~neighbours))


def _side(pose: Pose, symmetry: Symmetry, foot: str) -> str:
    hips, place = (
        symmetry.reference.heads(each)[0].mean(0) for each in (symmetry.anatomy.hips, [pose.skeleton.index(foot)])
    )
    return "left" if place[0] > hips[0] else "right"
