"""Opening a job's input, and picking its armature and clips."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Object

from ..blender.files import final_takes, importing, readying
from ..blender.files.markers import add_capture
from ..blender.files.robots import build_robot
from ..blender.scene import ground, takes, timing
from ..blender.storage import actions, helper, references, stored
from ..blender.storage.actions import Baked
from ..blender.storage.frames import baked_frames, clip_frames, is_animated
from ..core import FootPlant, IKError, Pair, Stack, recipe, robot
from ..core.arrays import Floats
from ..core.errors import listing, suggestion
from ..core.settings import ArmatureName
from ..core.text import shortened
from ..examples import EXAMPLES
from ..formats import gltf, urdf
from .calls import EXAMPLE, Job
from .merging import MADE_FROM

FULL = (".blend", ".fbx", *gltf.SUFFIXES)  # formats that hold all takes


class Extras(NamedTuple):
    """What a call brings besides its input."""

    recipe: Stack | None
    capture: Any  # the markers
    source: Any  # the armature to retarget from
    imported: Any = None  # the collection of a ground file
    ground: str | None = None
    takes: dict[str, Any] | None = None  # the source's Actions, by name
    pairs: tuple[Pair, ...] | None = None


def open_input(job: Job) -> None:
    if job.source.lower().endswith(".urdf"):
        described = robot.assembled(*urdf.load(Path(job.source)))
        importing.empty_scene()
        build_robot(described, Path(job.source).absolute().parent)
        importing.scale_scene(job.scale)
        return
    if not job.source.startswith(EXAMPLE):
        up = "" if job.markers or job.motion else job.up or ""
        path, written = Path(job.source), job.out.suffix.lower() if job.out else ""
        carry = {path.suffix.lower(), written} <= {*gltf.SUFFIXES} and gltf.is_editable(path)
        # A take that goes out through Blender's exporters, or in a .blend, needs its keys.
        is_alone = not job.parts and (job.merged_into or (job.from_library and written != ".blend"))
        needs_all = (job.all_actions and not job.motion) or (written in FULL and not (carry or is_alone))
        only = None if needs_all else "" if job.motion else job.action or ""
        importing.open_clip(path, job.scale, up, job.run_scripts, only, carry)
        return
    name = job.source.removeprefix(EXAMPLE)
    if name not in EXAMPLES:
        raise IKError(f'there is no example "{name}". {suggestion(name, EXAMPLES)}')
    importing.empty_scene()
    EXAMPLES[name].build()
    importing.scale_scene(job.scale)


def add_extras(job: Job) -> tuple[Job, Extras]:
    """Also returns the job with the frames of its markers, if it gives none."""
    capture = add_capture(job.markers, job.up or "") if job.markers else None
    if capture and not job.frames:
        job = replace(job, frames=timing.scene_range())
    source, listed = (
        importing.add_source(job.motion, job.action, job.up or "", job.all_actions, job.actor)
        if job.motion
        else (None, None)
    )
    pairs = recipe.load_map(job.map) if job.map else None
    return job, Extras(recipe.load(job.recipe) if job.recipe else None, capture, source, takes=listed, pairs=pairs)


def with_root_start(job: Job, animated: Any) -> Job:
    """An engine's takes start at the origin. Those of a set are placed to fit each other, so only strays are moved."""
    if job.root_start or not job.engine:
        return job
    is_set = animated.get(importing.TAKES, final_takes.count(animated)) > 1
    return replace(job, root_start="near_origin" if is_set else "origin")


def add_ground(job: Job) -> tuple[Any, str | None]:
    """The collection that a ground file was imported into, if there is one, and the ground's name."""
    imported = importing.add_ground(Path(job.ground)) if job.ground and _is_file(job.ground) else None
    return imported, ground.name_of(imported) if imported else job.ground


def _is_file(name: str) -> bool:
    """Whether `--ground` means a file. A name in the input comes first."""
    if name in bpy.data.objects or name in bpy.data.collections:
        return False
    if Path(name).suffix.lower() in importing.MESH_FORMATS or os.path.isfile(name):  # noqa: PTH113 (long names)
        return True
    ground.named(name)
    return False


def armature(name: str | None) -> Object:
    rigs = {
        each.name: each for each in bpy.context.scene.objects if each.type == "ARMATURE" and not each.get(helper.MARK)
    }
    if not rigs:
        raise IKError("the file has no armature. Give a file with a rigged, animated character.")
    if name is None:  # a retarget's source stays in the file beside the character
        sources = {each for rig in rigs.values() for each in references.followed_objects(rig, kinds=(ArmatureName,))}
        rigs = {own: rig for own, rig in rigs.items() if rig not in sources} or rigs
    if name is None and len(rigs) > 1:
        raise IKError(f"the file has several armatures: {listing(rigs)}. Pick one with --armature.")
    if name is not None and name not in rigs:
        raise IKError(f'no armature "{name}" in the file. {suggestion(name, rigs)}')
    return rigs[name or next(iter(rigs))]


def chosen_clips(rig: Object, job: Job) -> list[Any]:
    """The Actions to bake; None stands for whatever the rig plays."""
    available = {action.name: action for action in actions.actions_of(rig)}
    if job.action and available:
        return [importing.take_named(job.action, rig.name, available)]
    if job.all_actions and available:
        return list(available.values())
    if is_animated(rig) and not job.action:
        return [None]
    if len(available) == 1:
        return list(available.values())
    if available:
        raise IKError(f'"{rig.name}" plays no animation. Pick one with --action: {listing(available)}.')
    if not (job.action or job.all_actions) and _has_targets(rig, job):
        return [None]
    raise IKError(f'"{rig.name}" has no animation. Give a file with a clip in it.')


def _has_targets(rig: Object, job: Job) -> bool:
    """Whether the stack has something to do on a rig that stands still."""
    types = (
        [each.constraint.type_name for each in recipe.load(job.recipe).entries]
        if job.recipe
        else [each.type for each in stored.entries(rig)]
    )
    return any(name != FootPlant.type_name for name in types)


def existing_bakes(rig: Object) -> list[Baked]:
    """The bakes that the file has, with the one that plays last."""
    found = sorted(actions.bakes_of(rig).items(), key=lambda pair: pair[1] == actions.playing_bake(rig))
    return [Baked(action, source, baked_frames(rig, action), [], []) for source, action in found]


def drop_own_takes(rig: Any) -> None:
    """Where each source gets a file, every one would repeat them."""
    takes.play_alone(rig, spare := bpy.data.actions.new(""))
    importing.drop_idle_takes([rig], set(bpy.data.actions))
    bpy.data.actions.remove(spare)


def play_source(rig: Any, job: Job, source: Any, name: str, action: Any) -> Job:
    """Leave the rig at rest in a new, empty take of this name. Returns the job with its frames."""
    takes.play_alone(source, action)
    takes.play_alone(rig, bpy.data.actions.new(shortened(job.name or name)))
    frames = clip_frames(source)[[0, -1]]
    if job.source_frames:
        first, last = in_source(source, frames)
        if job.source_frames[0] < first - 1 or job.source_frames[1] > last + 1:
            wanted = "{:g} to {:g}".format(*job.source_frames)
            raise IKError(f"the source has frames {first:g} to {last:g}, and not {wanted}. Give frames among those.")
        frames = np.interp(job.source_frames, (first, last), frames)
    return job if job.frames else replace(job, frames=(frames[0], frames[-1]))


def in_source(source: Any, frames: Floats) -> list[float]:
    """Frames of the scene, as the source's own file numbers them."""
    kept, spacing = source[importing.TIMING]
    return [round(kept + (float(frame) - kept) / spacing, 2) for frame in frames]


def play_only(rig: Any, clip: Any, name: str) -> None:
    """Leave the character with this one of its takes, under a new name."""
    clip[MADE_FROM] = readying.name_of(rig, clip)
    takes.play_alone(rig, clip)
    importing.drop_idle_takes([rig, *takes.companions(rig)], set(bpy.data.actions))
    clip.name = name


def drop_takes_named(rig: Any, names: Collection[str]) -> None:
    for action in [each for each in actions.actions_of(rig) if readying.name_of(rig, each) in names]:
        for owner in (rig, *takes.companions(rig)):
            tracks = owner.animation_data.nla_tracks
            for track in [each for each in tracks if any(strip.action == action for strip in each.strips)]:
                tracks.remove(track)
        bpy.data.actions.remove(action)
