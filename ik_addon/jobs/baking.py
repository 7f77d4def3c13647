"""Baking one input, from opening it to saving the result."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ..blender import notices
from ..blender.baking import keying, summary, verdicts
from ..blender.baking.bake import bake
from ..blender.baking.other_clips import Tailoring
from ..blender.files import carrying, events, exporting, final_takes, importing
from ..blender.scene import gather, takes, timing
from ..blender.storage import actions, layers, orphans, provenance, stored, strips
from ..blender.storage.actions import Baked
from ..blender.storage.frames import clip_frames, source_frames, stack_frames
from ..blender.tools import tables
from ..blender.tools.carrying import carry
from ..blender.tools.retargeting import add_root
from ..blender.tools.walking import walk_along
from ..core import Cycle, FootPlant, IKError, Report, Retime, Stack, drafts, recipe
from ..core.arrays import Floats
from ..core.errors import within
from . import inputs, merging, previews, stacks
from .calls import AHEAD, Job, Result
from .guard import OutputGuard
from .inputs import Extras


def bake_input(job: Job, out: Path) -> Result:
    guard = OutputGuard(job)
    with drafts.inspected(guard.inspect), notices.collected() as said:
        result = _bake(job, out, guard)
    result["clips"][-1]["warnings"] += said
    return result | ({"files": guard.files(job.folder)} if job.folder else {})


def _bake(job: Job, out: Path, guard: OutputGuard) -> Result:
    previews.check(job)
    if job.carry and job.all_actions:
        raise IKError("a prop gets keys for one clip. Give --action in place of --all-actions.")
    inputs.open_input(job)
    rig = inputs.armature(job.armature)
    importing.show_pose(rig)
    strips.unpush(rig)
    actions.follow_renames(rig)
    if job.root_motion == "extract" or (job.engine == "unreal" and carrying.is_carried()):
        add_root(rig, alone=bool(job.engine))
    carried = merging.carried_takes(rig)
    is_alone = job.name or (job.from_library and out.suffix.lower() != ".blend")
    if (job.motion or job.parts) and (is_alone or not job.old_takes):
        inputs.drop_own_takes(rig)
    if job.parts:
        guard.note_scene()
        inputs.drop_takes_named(rig, job.replaced_takes)
        merging.tie_to_takes(parts := merging.gathered(rig, job.parts, job.renamed_takes), carried)
        _save(job, out, rig, None, parts, Extras(None, None, None))
        return {"output": str(out), "armature": rig.name, "clips": [{"warnings": []}]}
    existing, known = inputs.existing_bakes(rig) if job.as_baked else [], set(bpy.data.actions)
    given, extras = inputs.add_extras(job)
    job = given = inputs.with_root_start(given, extras.source or rig)
    brought = set(bpy.data.actions) - known
    is_done = existing and (actions.playing_bake(rig) or not stored.entries(rig))
    if not (extras.takes or extras.capture or is_done):
        orphans.adopt(rig, extras.recipe)
        existing = [each for each in existing if actions.is_bake(each.action)]
    own = [] if extras.takes or is_done else inputs.chosen_clips(rig, job)
    if job.name and own:
        inputs.play_only(rig, own[0], job.name)
    chosen = list(extras.takes.items()) if extras.takes else [(clip.name if clip else "", clip) for clip in own]
    imported, ground = inputs.add_ground(job)  # after the clips are listed, since a ground file may bring Actions
    extras = extras._replace(imported=imported, ground=ground)
    guard.note_scene()

    keys: Any = {"step": job.step, "max_error": job.max_error, "editable": job.editable_keys, "layer": job.layer}
    bakes, stack, tailoring = list[Baked](), None, Tailoring(rig)
    for name, clip in chosen:
        if job.all_actions and extras.recipe and extras.recipe.leaves_out(name):
            continue
        if (playing := actions.active_bake(rig)) and clip is not None:
            provenance.shield(playing)
        if extras.source:
            job, clip = inputs.play_source(rig, given, extras.source, name, clip), None
        elif clip is not None:
            takes.play_alone(rig, clip)
        if job.walk_along:
            _walk(rig, job, extras.recipe or stored.read_stack(rig, clip_frames(rig)), extras.ground)
        frames = _frames(rig, job)
        with strips.as_active(rig):
            tailored, left_out = (
                (extras.recipe, []) if extras.recipe else tailoring.for_clip(rig, stored.read_stack(rig, frames), clip)
            )
        if left_out and not tailored.active() and job.all_actions:
            continue
        stack = stacks.completed(tailored, rig, extras, replace(job, frames=given.frames))
        if out.suffix.lower() in tables.FORMATS:
            work = tables.save_angles(out, rig, stack, (frames[0], frames[-1]), job.rate, job.unit or "")
            name = rig.animation_data.action.name if rig.animation_data and rig.animation_data.action else rig.name
            described = _describe(job, name, work.clip.frames, work.reports, [])
            return {"output": str(out), "armature": rig.name, "clips": [described]}
        if job.carry:
            carry(rig, gather.find_object(job.carry), stack, (frames[0], frames[-1]))
        with within(f'clip "{name}"' if job.all_actions else ""), within(job.recipe.name if job.recipe else ""):
            bakes.append(bake(rig, stack, (frames[0], frames[-1]), **keys))
        provenance.shield(bakes[-1].action)
        bakes[-1].warnings.extend(left_out + importing.blocked_drivers())
    bakes = [each for each in existing if each.source not in {baked.source for baked in bakes}] + bakes
    if not bakes:
        if extras.recipe:
            raise IKError("the recipe leaves out every clip. Narrow its leave_out_clips.")
        raise IKError("every constraint was keyed for one clip. Play that clip, and bake it alone.")

    for baked in bakes if job.engine else ():
        baked.action[actions.MARK]["start"] = job.root_start
    names = (
        final_takes.take_name(rig, each.action, each.source) or (each.source or each.action).name for each in bakes
    )
    results = [
        _describe(job, name, each.frames, each.reports, each.warnings) for name, each in zip(names, bakes, strict=True)
    ]
    result = {"output": str(job.merged_into or out), "armature": rig.name, "clips": results}
    if extras.source:
        for described, baked in zip(results, bakes, strict=True):
            _note_source_frames(described, baked, extras.source)
        importing.drop_idle_takes([extras.source, *takes.companions(extras.source)], brought)
    with previews.afterwards(job, rig, stack, bakes, results):
        if job.merged_into:
            merging.save_part(out, bakes)
        else:
            _save(job, out, rig, stack, bakes, extras)
    return result


def _note_source_frames(described: Result, baked: Baked, source: Object) -> None:
    """A loop's entry says which of the scene's frames it took. A source at another rate numbers them otherwise."""
    for report in baked.reports:
        if (recut := report.outcome.recut) and recut.cycle and report.frames is not None:
            frames = np.interp(recut.cycle, np.arange(len(report.frames)), report.frames)
            described["loop_source_frames"] = inputs.in_source(source, frames)


def _frames(rig: Object, job: Job) -> Floats:
    return source_frames(rig, job.frames) if job.frames or job.recipe else stack_frames(rig, not job.all_actions)


def _save(job: Job, out: Path, rig: Object, stack: Stack | None, bakes: list[Baked], extras: Extras) -> None:
    """`stack` is the last that was solved, if any was."""
    scene, frames = bpy.context.scene, bakes[-1].frames
    is_other_clip = job.frames or job.parts or job.action or job.all_actions
    if is_other_clip or {Cycle, Retime} & stacks.game_flags(job).keys() or not job.source.lower().endswith(".blend"):
        timing.set_scene_range(*sorted(strips.in_scene(rig, frames[[0, -1]])))
        scene.frame_set(scene.frame_start)
    if out.suffix.lower() != ".blend":
        # Other formats have takes and no NLA, so what the user has made of a bake there becomes a take too.
        if strips.is_alone(rig):
            strips.Lift(rig)
        elif actions.playing_bake(rig):
            bakes = [*(each for each in bakes if not layers.is_layer(each.action)), keying.flattened(rig)]
        bpy.data.batch_remove(list(filter(layers.is_layer, bpy.data.actions)))
        if extras.imported:
            bpy.data.batch_remove([*extras.imported.objects, extras.imported])
        if extras.source:
            bpy.data.batch_remove([extras.source.animation_data.action, extras.source])
        elif not job.parts:
            bakes = final_takes.of(rig, bakes)
    elif stack:
        is_asked: object = job.fit_steps or job.root_motion != "keep" or job.root_start or stacks.game_flags(job)
        is_asked = is_asked or stacks.planting_flags(job)
        if any(extras) or is_asked or not stored.entries(rig):
            with strips.as_active(rig):
                stored.write_stack(rig, stack)
        summary.remember(rig, bakes[-1].reports)
        if not bpy.context.view_layer.objects.active:
            bpy.context.view_layer.objects.active = rig
    has_events = job.events or (job.recipe and recipe.load(job.recipe).events)
    listed = events.of_takes(rig, bakes, out, is_cut=bool(job.engine)) if has_events else None
    exporting.save(out, rig, bakes, job.contacts, job.engine or "", job.all_bones)
    if listed is not None:
        events.save(out, listed)


def _walk(rig: Any, job: Job, stack: Stack, ground: str | None) -> None:
    planting = next((each.constraint for each in stack.entries if isinstance(each.constraint, FootPlant)), FootPlant())
    is_ahead = job.walk_along == AHEAD and AHEAD not in bpy.data.objects
    path = None if is_ahead else gather.find_object(job.walk_along or "")
    if job.speed:
        rig.ik_stack.walk_speed = job.speed
    planting = replace(planting, ground=ground or planting.ground, fit_steps=job.fit_steps or planting.fit_steps)
    walk_along(rig, planting, path, job.travel == "root", job.frames[1] if job.frames else None, job.start_stop)


def _describe(job: Job, name: str, frames: Floats, reports: list[Report], warnings: list[str]) -> Result:
    entries = [summary.as_data(report) for report in reports]
    return {
        "action": name,
        "verdict": verdicts.of_clip(entries),
        "first_frame": float(frames[0]),
        "last_frame": float(frames[-1]),
        "constraints": entries,
        "warnings": warnings,
    } | ({"feet": [foot for report in reports for foot in summary.feet(report, frames)]} if job.plots else {})
