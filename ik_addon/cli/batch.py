"""Running the jobs of one call: here, in worker processes, or on a cluster."""

import sys
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..core import IKError, recipe
from ..core.drafts import discard_drafts
from ..formats import report_table
from ..jobs import reports, stopping, take_names, workers
from ..jobs.calls import Call, Job, Result, has_failed
from ..jobs.launch import NO_BPY
from ..jobs.ledger import Ledger
from . import terminal


def run(call: Call, launcher: Sequence[str]) -> int:
    try:
        for result in call.refused:
            terminal.show(result)
        results = []
        if call.jobs:
            _check_early(call)
            results = _results(call, launcher)
            results += _merged(call, results, launcher)
        results += call.refused
        if report := call.report:
            with stopping.if_stopped(lambda: discard_drafts(report)):
                reports.write(report, results)
    except IKError as error:
        terminal.say(f"error: {error}", sys.stderr)
        return 1
    if len(results) == 1 and results[0].get("clash"):
        return 2
    if any(map(has_failed, results)):
        return 1
    return 3 if call.strict and report_table.tally(results)[report_table.NEEDS_A_LOOK] else 0


def _check_early(call: Call) -> None:
    """What all jobs share fails once, and before any work. The takes of a set may each have their own recipe."""
    first = call.jobs[0]
    if first.recipe and not first.name:
        recipe.load(first.recipe)
    if first.map and not first.name:
        recipe.load_map(first.map)
    if (out := first.merged_into) and not _may_replace(call, out):
        Ledger(out.parent).check_ours(out)


def _may_replace(call: Call, out: Path) -> bool:
    """Whether the call allows the file of takes to replace what is there, though no run wrote that."""
    read = {Path(each).resolve() for job in call.jobs for each in (job.source, job.motion) if each}
    return call.jobs[0].overwrite if out.resolve() in read else call.jobs[0].force


def _merged(call: Call, results: list[Result], launcher: Sequence[str]) -> list[Result]:
    """Gather the takes of the sources that were baked, if they go into one file. Returns a failure, if there is one."""
    first = call.jobs[0]
    parts = tuple(str(job.out) for job, result in zip(call.jobs, results, strict=False) if "error" not in result)
    if not (first.merged_into and parts):
        return []
    out, renamed = first.merged_into, () if first.name else take_names.settle(call.jobs, results)
    alone: Any = dict.fromkeys(("motion", "merged_into", "preview", "ground"))
    if first.name:
        done = [job for job in call.jobs if str(job.out) in parts]
        first = replace(first, name="", action=None, replaced_takes=tuple(job.name for job in done))
        first = replace(first, root_motion="extract" if any(job.root_motion == "extract" for job in done) else "keep")
        first = replace(
            first, recipe=next((job.recipe for job in done if job.recipe and recipe.load(job.recipe).events), None)
        )
    job = replace(first, **alone, out=out, folder=out.parent, force=_may_replace(call, out))
    job = replace(job, from_library=False, parts=parts, renamed_takes=renamed)
    ledger, count = Ledger(out.parent), len(results) + len(call.refused)
    if job.force or not (result := ledger.earlier(job)):
        ((_, result),) = _finishing(replace(call, jobs=[job]), [job], launcher)
        if "error" in result:
            terminal.show(result)
            return [result]
        ledger.note(job, result)
    sources = {str(each.out): each.label for each in call.jobs}
    said = [f'"{old}" of {sources[part]} is the take "{new}"' for part, old, new in renamed]
    said += (f"warning: {each}" for each in result["clips"][0]["warnings"])
    terminal.say("\n".join([*said, f"{job.out} has the takes of {len(parts)} of {count} sources"]), sys.stdout)
    return []


def _here(jobs: Sequence[Job]) -> Generator[tuple[Job, Result], None, None]:
    """One input needs no worker."""
    try:
        import bpy  # noqa: F401
    except ImportError as error:
        raise IKError(NO_BPY.format(error=error)) from None
    from ..jobs.job import attempt

    for job in jobs:
        with stopping.if_stopped(job.discard_drafts):
            result = attempt(job)
        yield job, result


def _finishing(call: Call, jobs: list[Job], launcher: Sequence[str]) -> Generator[tuple[Job, Result], None, None]:
    if call.scheduler:
        if not find_spec("..jobs.cluster", __package__):
            raise IKError('the extension uses no network. For --scheduler, install the package: pip install ".[dask]".')
        from ..jobs import cluster

        return cluster.results(jobs, call.scheduler, call.timeout, partial(terminal.say, stream=sys.stderr))
    if len(call.jobs) == 1:
        return _here(jobs)
    if not find_spec("bpy"):
        raise IKError(NO_BPY.format(error="it is not installed"))
    return workers.results(jobs, launcher, call.workers, call.timeout)


def _results(call: Call, launcher: Sequence[str]) -> list[Result]:
    jobs = list(dict.fromkeys(call.jobs))
    ledger = Ledger(folder) if (folder := jobs[0].folder) else None
    done = {job: result for job in jobs if ledger and not job.force and (result := ledger.earlier(job))}
    for path in (path for result in done.values() for path in ledger.edited(result)) if ledger else ():
        terminal.say(f"{path} was edited since it was baked, and is kept. --force replaces it.", sys.stdout)
    todo, skipped = [job for job in jobs if job not in done], len(done)
    finishing, started = _finishing(call, todo, launcher), time.monotonic()
    with closing(finishing):
        for count, (job, result) in enumerate(finishing, 1):
            if "error" in result and job.label in call.places:
                result["input"] = f"{call.places[job.label]}, {job.label}"
            done[job] = result
            if ledger and "error" not in result:
                ledger.note(job, result)
            terminal.show(result)
            terminal.show_progress(count, len(todo), time.monotonic() - started)
    good, verb = sum(not has_failed(result) for result in done.values()), "baked" if call.jobs[0].out else "passed"
    earlier = f", {skipped} of them in an earlier run" * bool(skipped)
    if (tally := report_table.tally(list(done.values()))).total() > 1:
        terminal.say(f"Clips: {report_table.told(tally)}", sys.stdout)
    if len(jobs) > 1 or skipped:
        terminal.say(f"{good} of {len(done) + len(call.refused)} inputs {verb}{earlier}", sys.stdout)
    return [{key: value for key, value in done[job].items() if key != "files"} for job in jobs]
