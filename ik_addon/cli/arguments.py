"""The command line, checked and turned into one job for each input."""

import argparse
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path

from ..jobs.calls import Call, Job
from ..jobs.reports import PLOTTING, REPORTS
from . import options, paths, sets


def parse(arguments: Sequence[str], parser_type: type[argparse.ArgumentParser] = argparse.ArgumentParser) -> Call:
    """Exits with status 2 on a wrong call."""
    parser, given = options.read(arguments, parser_type)
    kind = given.report and given.report.suffix.lower()
    if given.report and kind not in REPORTS:
        parser.error(f"cannot write such a report. Give --report a name that ends in one of {', '.join(REPORTS)}.")
    if given.scheduler is not None and not given.scheduler.strip():
        parser.error("--scheduler is empty. Give the address that the scheduler printed, as in tcp://head:8786.")
    if given.scheduler and given.jobs > 1:
        parser.error("a cluster works on as many inputs as its workers have threads. Leave --jobs out.")
    given.timeout = min(given.timeout or 1e6, 1e6)
    if given.command == "build":
        return sets.call_for(parser, given, parse)
    is_bake = given.command == "bake"
    out = Path(given.out) if is_bake else None
    found = [each for text in given.inputs for each in paths.expanded(parser, text, out)]
    single = len(found) == 1 and found[0][0] == given.inputs[0]
    own = ("source", "out", "preview", "motion")
    shared = {
        each.name: getattr(given, each.name) for each in fields(Job) if each.name in given and each.name not in own
    }
    jobs = [Job(source, folder=None if single else out, plots=kind in PLOTTING, **shared) for source, _ in found]
    if is_bake:
        motions = paths.sources(parser, given.motion, out) if given.motion else []
        if motions and motions[0][0] != given.motion:
            jobs = [
                each
                for job, (_, inside) in zip(jobs, found, strict=True)
                for each in _for_sources(parser, given, job, motions, None if single else inside)
            ]
        else:
            outputs = [paths.output(parser, given, source, inside, single) for source, inside in found]
            motion = Path(given.motion) if given.motion else None
            jobs = [replace(job, out=path, motion=motion) for job, path in zip(jobs, outputs, strict=True)]
        previews = [
            None if given.preview is None else paths.preview(parser, given.preview, _shown(job), len(jobs) == 1)
            for job in jobs
        ]
        jobs = [replace(job, preview=seen) for job, seen in zip(jobs, previews, strict=True)]
        _refuse_conflicts(parser, jobs)
    paths.refuse_clashes(parser, jobs, given.report, is_bake and given.overwrite)
    return Call(jobs, given.report, given.jobs, given.timeout, given.scheduler, is_bake and given.strict)


def _for_sources(
    parser: argparse.ArgumentParser,
    given: argparse.Namespace,
    job: Job,
    motions: list[tuple[str, Path]],
    inside: Path | None,
) -> list[Job]:
    """A job for each source. `inside` is the character's place among several, each of which gets a folder."""
    place = paths.output(parser, given, job.source, inside or Path(), inside is None)
    if place == Path(given.out):
        folder = place.with_name(f".{place.name}.takes")
        job, names = replace(job, merged_into=place), [f"{Path(motion).name}.blend" for motion, _ in motions]
        outputs = [folder / below / name for (_, below), name in zip(motions, names, strict=True)]
    else:
        folder, own = Path(given.out), place.parent if inside is None else place.with_suffix("")
        outputs = [own / below / f"{Path(motion).stem}{place.suffix}" for motion, below in motions]
    return [
        replace(job, motion=Path(motion), out=out, folder=folder, from_library=True)
        for (motion, _), out in zip(motions, outputs, strict=True)
    ]


def _shown(job: Job) -> Path:
    """The file that a job's preview lies beside."""
    assert job.out is not None
    return job.merged_into.with_name(f"{job.merged_into.name}.{job.out.stem}") if job.merged_into else job.out


def _refuse_conflicts(parser: argparse.ArgumentParser, jobs: list[Job]) -> None:
    for job in jobs:
        suffix = out.suffix.lower()[1:] if (out := job.merged_into or job.out) else ""
        if job.merged_into and suffix in ("bvh", *paths.TABLE_FORMATS):
            parser.error(f"a .{suffix} holds one clip. Give --out a folder, with --format {suffix}.")
        if suffix == "vrm" and not job.source.lower().endswith(".vrm"):
            parser.error(f"a .vrm needs the humanoid map of a .vrm input, and {job.source} is none. Write a .glb.")
        if job.engine and suffix not in ("fbx", "glb", "gltf"):
            parser.error(f"an engine takes no .{suffix} from --engine. Write an FBX or a glTF, as with --format fbx.")
        for name in ("root_turning", "root_axes", "root_height"):
            if getattr(job, name) != getattr(Job, name) and job.root_motion == "keep":
                parser.error(f"--{name.replace('_', '-')} needs --root-motion extract or in-place.")
        if job.all_actions and suffix == "bvh" and not str(job.motion or job.source).lower().endswith(".bvh"):
            parser.error("a .bvh holds one clip. Use --action, or another format.")
        if job.layer and (suffix != "blend" or job.all_actions or job.motion):
            parser.error("--layer lies over one clip in a .blend. Write a .blend, with no --all-actions or --source.")
        if job.start_stop and not job.walk_along:
            parser.error("--start-stop is for a cycle. Add --walk-along ahead, or with a curve.")
        if job.direction and not (job.loop or job.find_loop):
            parser.error("--direction is for a loop. Add --loop.")
        if job.source_frames and (job.frames or not job.motion):
            parser.error("--source-frames are those of a --source, in place of --frames. Give one of the two.")
        if not (job.old_takes or job.motion):
            parser.error("--no-old-takes leaves the takes that come from a --source. Give one.")
        if (job.loop or job.find_loop) and job.walk_along:
            parser.error("--walk-along repeats a loop. Make the loop first, and use --walk-along on the result.")
        if suffix in paths.TABLE_FORMATS and (
            job.loop or job.find_loop or job.mirror or job.fps or job.length or job.events
        ):
            parser.error("a table of angles has the clip as it is. Bake the clip first, or use --rate for its rows.")
        if job.actor and not job.motion:
            parser.error("--actor picks an armature of --source. For one of the input, give --armature.")
        if job.motion and job.walk_along:
            parser.error("--source takes a clip as it is. Use --walk-along on the result.")
        if job.preview and suffix in paths.TABLE_FORMATS:
            parser.error("a table of angles bakes no keys for --preview to show. Write a .blend to see the motion.")
