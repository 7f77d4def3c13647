"""The command line, checked and turned into one job for each input."""

import argparse
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path

from ..jobs.calls import Call, Job
from ..jobs.reports import PLOTTING, REPORTS
from . import options, paths


def parse(arguments: Sequence[str]) -> Call:
    """Exits with status 2 on a wrong call."""
    parser, given = options.read(arguments)
    kind = given.report and given.report.suffix.lower()
    if given.report and kind not in REPORTS:
        parser.error(f"cannot write such a report. Give --report a name that ends in one of {', '.join(REPORTS)}.")
    if given.scheduler is not None and not given.scheduler.strip():
        parser.error("--scheduler is empty. Give the address that the scheduler printed, as in tcp://head:8786.")
    if given.scheduler and given.jobs > 1:
        parser.error("a cluster works on as many inputs as its workers have threads. Leave --jobs out.")
    is_bake = given.command == "bake"
    out = Path(given.out) if is_bake else None
    found = [each for text in given.inputs for each in paths.expanded(parser, text, out)]
    single = len(found) == 1 and found[0][0] == given.inputs[0]
    own = ("source", "out", "preview")
    shared = {
        each.name: getattr(given, each.name) for each in fields(Job) if each.name in given and each.name not in own
    }
    jobs = [Job(source, folder=None if single else out, plots=kind in PLOTTING, **shared) for source, _ in found]
    if is_bake:
        outputs = [paths.output(parser, given, source, inside, single) for source, inside in found]
        previews = [
            None if given.preview is None else paths.preview(parser, given.preview, each, len(found) == 1)
            for each in outputs
        ]
        jobs = [replace(job, out=path, preview=seen) for job, path, seen in zip(jobs, outputs, previews, strict=True)]
        _refuse_conflicts(parser, jobs)
    paths.refuse_clashes(parser, jobs, given.report, is_bake and given.overwrite)
    return Call(
        jobs, given.report, given.jobs, min(given.timeout or 1e6, 1e6), given.scheduler, is_bake and given.strict
    )


def _refuse_conflicts(parser: argparse.ArgumentParser, jobs: list[Job]) -> None:
    for job in jobs:
        suffix = job.out.suffix.lower()[1:] if job.out else ""
        if job.all_actions and suffix == "bvh" and not job.source.lower().endswith(".bvh"):
            parser.error("a .bvh holds one clip. Use --action, or another format.")
        if job.motion and (job.walk_along or job.all_actions):
            parser.error("--source takes one clip as it is. Pick it with --action, and use --walk-along on the result.")
        if job.preview and suffix in paths.TABLE_FORMATS:
            parser.error("a table of angles bakes no keys for --preview to show. Write a .blend to see the motion.")
