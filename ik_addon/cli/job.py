"""One input, from opening it to saving the bake."""

import contextlib
import ctypes
import os
import sys
import traceback
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ..blender import actions, compat, exporting, ground, importing, markers, registration, stored, summary, tables
from ..blender.bake import Baked, bake
from ..blender.frames import clip_frames, is_animated, stack_frames
from ..blender.live import state
from ..blender.robots import build_robot
from ..blender.tools.walking import walk_along
from ..core import Entry, FootPlant, FullBody, Gait, IKError, Report, Retarget, Stack, recipe, robot
from ..core.arrays import Floats
from ..core.errors import listing, suggestion, within
from ..examples import EXAMPLES
from ..formats import urdf
from .arguments import AHEAD, EXAMPLE, Job
from .reports import Result


def attempt(job: Job) -> Result:
    """Do the job. Whatever goes wrong fails this input alone."""
    try:
        with quiet(), state.paused():
            return {"input": job.source, "output": str(job.out), **_do(job)}
    except IKError as error:
        return {"input": job.source, "error": str(error)}
    except Exception as error:
        traceback.print_exc()
        return {"input": job.source, "error": f"a fault in IK Stack ({error!r}). Please report it with the text above."}


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Hide what Blender and its importers print, much of it from C."""

    def flush() -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        if os.name == "posix":
            ctypes.CDLL(None).fflush(None)

    flush()
    kept = {stream: os.dup(stream) for stream in (1, 2)}
    with Path(os.devnull).open("w") as nowhere:
        try:
            for stream in kept:
                os.dup2(nowhere.fileno(), stream)
            yield
        finally:
            flush()
            for stream, original in kept.items():
                os.dup2(original, stream)
                os.close(original)


def _do(job: Job) -> Result:
    registration.register()
    _open(job)
    rig = _armature(job.armature)
    actions.lift_strip(rig)
    kept = _existing(rig) if job.as_baked else []
    capture = markers.add_capture(job.markers, job.up or "") if job.markers else None
    if capture and not job.frames:
        job = replace(job, frames=(bpy.context.scene.frame_start, bpy.context.scene.frame_end))
    source = _add_source(rig, job.motion) if job.motion else None
    if source and not job.frames:
        job = replace(job, frames=(np.ceil(clip_frames(source)[0]), np.floor(clip_frames(source)[-1])))
    clips = (
        [None]
        if source
        else []
        if kept and (actions.playing_bake(rig) or not stored.entries(rig))
        else _clips(rig, job)
    )
    imported = importing.add_ground(Path(job.ground)) if job.ground and _is_file(job.ground) else None
    chosen = ground.name_of(imported) if imported else job.ground
    written = recipe.load(job.recipe) if job.recipe else None

    bakes: list[Baked] = []
    for clip in clips:
        if clip is not None:
            actions.play_alone(rig, clip)
        if job.walk_along:
            _walk(rig, job, written or stored.read_stack(rig, clip_frames(rig)))
        frames = clip_frames(rig, job.frames) if job.frames or written or job.all_actions else stack_frames(rig)
        stack = written or stored.read_stack(rig, frames)
        stack = stack if stack.entries else Stack.of(FootPlant())
        stack = _with(stack, FootPlant | Gait, ground=chosen) if chosen else stack
        stack = _on_own_joints(stack, rig) if written else stack
        stack = _driven_by(stack, source.name) if source else stack
        if capture:
            if not any(isinstance(each.constraint, FullBody) and each.constraint.markers for each in stack.entries):
                raise IKError("the stack ties no markers to bones. Give a --recipe whose full_body lists them.")
            stack = _with(stack, FullBody, capture=capture.name)
        if job.out.suffix.lower() in tables.FORMATS:
            work = tables.save_angles(job.out, rig, stack, (frames[0], frames[-1]), job.rate, job.unit or "")
            name = rig.animation_data.action.name if rig.animation_data and rig.animation_data.action else rig.name
            return {"armature": rig.name, "clips": [_describe(name, work.clip.frames, work.reports, [])]}
        with within(f'clip "{clip.name}"' if job.all_actions else ""), within(job.recipe.name if job.recipe else ""):
            bakes.append(bake(rig, stack, (frames[0], frames[-1]), step=job.step, max_error=job.max_error))
        bakes[-1].action.use_fake_user = True
    bakes = [each for each in kept if each.source not in {baked.source for baked in bakes}] + bakes
    clip_results = [
        _describe((each.source or each.action).name, each.frames, each.reports, each.warnings) for each in bakes
    ]

    scene, frames = bpy.context.scene, bakes[-1].frames
    if job.frames or job.action or job.all_actions or not job.source.lower().endswith(".blend"):
        scene.frame_start, scene.frame_end = int(frames[0] // 1), int(-(-frames[-1] // 1))
        scene.frame_set(scene.frame_start)
    if job.out.suffix.lower() == ".blend" and clips:
        if written or chosen or source or capture or not stored.entries(rig):
            stored.write_stack(rig, stack)
        stored.remember(rig, bakes[-1].reports)
        if not bpy.context.view_layer.objects.active:
            bpy.context.view_layer.objects.active = rig
    elif imported and job.out.suffix.lower() != ".blend":
        bpy.data.batch_remove([*imported.objects, imported])
    if source and job.out.suffix.lower() != ".blend":
        bpy.data.batch_remove([source.animation_data.action, source])
    exporting.save(job.out, rig, bakes, job.contacts)
    return {"armature": rig.name, "clips": clip_results}


def _add_source(rig: Any, path: Path) -> Any:
    """Import the clip, and leave the rig at rest in a new, empty take of that name."""
    source = importing.add_source(path)
    source.animation_data.action.name = f"{path.stem} Source"
    actions.play_alone(rig, bpy.data.actions.new(path.stem))
    return source


def _driven_by(stack: Stack, source: str) -> Stack:
    """The stack, starting with a retarget from this armature if it has none."""
    if not any(isinstance(entry.constraint, Retarget) for entry in stack.entries):
        stack = replace(stack, entries=(Entry(Retarget()), *stack.entries))
    return _with(stack, Retarget, source=source)


def _on_own_joints(stack: Stack, rig: Any) -> Stack:
    """A recipe on a rig that brings joints and servos of its own, as a robot does, keeps those that it does not set."""
    joints = {joint.bone: joint for joint in (*stored.read_joints(rig), *stack.joints)}
    own = next(
        (stored.read_group(Gait, each.gait, None) for each in stored.entries(rig) if each.type == Gait.type_name), None
    )

    def completed(gait: Any) -> Any:
        if not (own and isinstance(gait, Gait)):
            return gait
        servos = {servo.bone: servo for servo in (*own.servos, *gait.servos)}
        return replace(
            gait, servos=tuple(servos.values()), forward=own.forward if gait.forward == Gait.forward else gait.forward
        )

    return Stack(
        tuple(replace(each, constraint=completed(each.constraint)) for each in stack.entries), tuple(joints.values())
    )


def _existing(rig: Object) -> list[Baked]:
    """The bakes that the file has, with the one that plays last."""
    found = sorted(actions.bakes_of(rig).items(), key=lambda pair: pair[1] == actions.playing_bake(rig))
    return [Baked(action, source, clip_frames(rig, tuple(action.frame_range)), [], []) for source, action in found]  # type: ignore[arg-type]


def _walk(rig: Object, job: Job, stack: Stack) -> None:
    planting = next((each.constraint for each in stack.entries if isinstance(each.constraint, FootPlant)), FootPlant())
    is_ahead = job.walk_along == AHEAD and AHEAD not in bpy.data.objects
    path = None if is_ahead else stored.find_object(job.walk_along or "")
    walk_along(rig, planting, path, job.travel == "root", job.frames[1] if job.frames else None)


def _open(job: Job) -> None:
    if job.source.lower().endswith(".urdf"):
        described = robot.assembled(*urdf.load(Path(job.source)))
        importing.empty_scene()
        build_robot(described, Path(job.source).absolute().parent)
        importing.scale_scene(job.scale)
        return
    if not job.source.startswith(EXAMPLE):
        importing.open_clip(Path(job.source), job.scale)
        return
    name = job.source.removeprefix(EXAMPLE)
    if name not in EXAMPLES:
        raise IKError(f'there is no example "{name}". {suggestion(name, EXAMPLES)}')
    importing.empty_scene()
    EXAMPLES[name].build()
    importing.scale_scene(job.scale)


def _is_file(name: str) -> bool:
    """Whether `--ground` means a file. A name in the input comes first."""
    if name in bpy.data.objects or name in bpy.data.collections:
        return False
    if Path(name).suffix.lower() in importing.MESH_FORMATS or os.path.isfile(name):  # noqa: PTH113 (long names)
        return True
    ground.named(name)
    return False


def _armature(name: str | None) -> Object:
    rigs = {each.name: each for each in bpy.context.scene.objects if each.type == "ARMATURE"}
    if not rigs:
        raise IKError("the file has no armature. Give a file with a rigged, animated character.")
    if name is None and len(rigs) > 1:
        raise IKError(f"the file has several armatures: {listing(rigs)}. Pick one with --armature.")
    if name is not None and name not in rigs:
        raise IKError(f'no armature "{name}" in the file. {suggestion(name, rigs)}')
    return rigs[name or next(iter(rigs))]


def _clips(rig: Object, job: Job) -> list[Any]:
    """The Actions to bake; None stands for whatever the rig plays."""
    available = {action.name: action for action in actions.actions_of(rig)}
    if job.action and available:
        named = [available[name] for name in compat.take_names(job.action, rig.name) if name in available]
        named = named or [action for name, action in available.items() if job.action in name.split("|")[1:]]
        if len(named) != 1 and not (named and named[0].name == job.action):
            raise IKError(f'no action "{job.action}" for "{rig.name}". {suggestion(job.action, available)}')
        return named[:1]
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


def _with(stack: Stack, kind: Any, **values: Any) -> Stack:
    """The stack, with these settings in every entry of one type."""

    def changed(constraint: Any) -> Any:
        return replace(constraint, **values) if isinstance(constraint, kind) else constraint

    return replace(stack, entries=tuple(replace(each, constraint=changed(each.constraint)) for each in stack.entries))


def _describe(name: str, frames: Floats, reports: list[Report], warnings: list[str]) -> Result:
    return {
        "action": name,
        "first_frame": float(frames[0]),
        "last_frame": float(frames[-1]),
        "constraints": [summary.as_data(report) for report in reports],
        "warnings": warnings,
    }
