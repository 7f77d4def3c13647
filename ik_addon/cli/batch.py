"""Running the jobs of one call: here, in worker processes, or on a cluster."""

import sys
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from importlib.util import find_spec

from ..core import IKError, recipe
from ..core.files import discard_drafts
from ..jobs import cluster, reports, stopping, workers
from ..jobs.calls import Call, Job, Result, has_failed
from ..jobs.launch import NO_BPY
from ..jobs.ledger import Ledger
from . import terminal


def run(call: Call, launcher: Sequence[str]) -> int:
    try:
        if path := call.jobs[0].recipe:
            recipe.load(path)  # a broken recipe fails once, and before any work
        results = _many(call, launcher) if call.scheduler or len(call.jobs) > 1 else [_one(call.jobs[0])]
        if report := call.report:
            with stopping.if_stopped(lambda: discard_drafts(report)):
                reports.write(report, results)
    except IKError as error:
        terminal.say(f"error: {error}", sys.stderr)
        return 1
    return int(any(map(has_failed, results)))


def _one(job: Job) -> Result:
    try:
        import bpy  # noqa: F401
    except ImportError as error:
        raise IKError(NO_BPY.format(error=error)) from None
    from ..jobs.job import attempt

    with stopping.if_stopped(job.discard_drafts):
        result = attempt(job)
    terminal.show(result)
    return result


def _many(call: Call, launcher: Sequence[str]) -> list[Result]:
    if not (call.scheduler or find_spec("bpy")):
        raise IKError(NO_BPY.format(error="it is not installed"))
    ledger = Ledger(call.folder) if call.folder else None
    done = {job: result for job in call.jobs if ledger and not call.force and (result := ledger.earlier(job))}
    todo, skipped = [job for job in dict.fromkeys(call.jobs) if job not in done], len(done)
    finishing = (
        cluster.results(todo, call.scheduler, call.timeout, partial(terminal.say, stream=sys.stderr))
        if call.scheduler
        else workers.results(todo, launcher, call.workers, call.timeout)
    )
    started = time.monotonic()
    with closing(finishing):
        for count, (job, result) in enumerate(finishing, 1):
            done[job] = result
            if ledger and "error" not in result:
                ledger.note(job, result)
            terminal.show(result)
            terminal.show_progress(count, len(todo), time.monotonic() - started)
    good, verb = sum(not has_failed(result) for result in done.values()), "baked" if call.jobs[0].out else "passed"
    earlier = f", {skipped} of them in an earlier run" * bool(skipped)
    terminal.say(f"{good} of {len(done)} inputs {verb}{earlier}", sys.stdout)
    return [done[job] for job in dict.fromkeys(call.jobs)]
