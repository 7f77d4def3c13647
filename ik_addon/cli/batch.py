"""Running the jobs of one call, here or in worker processes."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..core import IKError, recipe
from . import reports
from .arguments import Call, Job
from .reports import Result

ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}  # workers that each spin up threads slow one another
NO_BPY = """cannot import Blender's Python module, bpy ({error}).
Install it with `pip install bpy` on Python 3.11 or 3.13, or run this through Blender:
  blender --background --python scripts/bake.py -- ...
A bare Linux server also needs these libraries (Debian's names):
  libgl1 libsm6 libxfixes3 libxi6 libxkbcommon0 libxrender1"""


def run(call: Call, launcher: Sequence[str]) -> int:
    results = []
    try:
        if path := call.jobs[0].recipe:
            recipe.load(path)  # a broken recipe fails once, and before any work
        for result in _results(call, launcher):
            reports.show(result)
            results.append(result)
        if call.report:
            reports.write(call.report, results)
    except IKError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    failed = sum("error" in result for result in results)
    if len(results) > 1:
        print(f"{len(results) - failed} of {len(results)} inputs baked")
    return int(failed > 0)


def _results(call: Call, launcher: Sequence[str]) -> Iterator[Result]:
    if call.workers > 1 and len(call.jobs) > 1:
        pool = ThreadPoolExecutor(call.workers)
        try:
            yield from pool.map(lambda job: _in_worker(job, launcher), call.jobs)
        finally:
            pool.shutdown(cancel_futures=True)
        return
    try:
        import bpy  # noqa: F401
    except ImportError as error:
        raise IKError(NO_BPY.format(error=error)) from None
    from .job import attempt

    yield from map(attempt, call.jobs)


def _in_worker(job: Job, launcher: Sequence[str]) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [*launcher, *job.arguments(), f"--report={report}"]
        worker = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False, env=os.environ | ONE_THREAD
        )
        if report.exists():
            return json.loads(report.read_text(encoding="utf-8"))["inputs"][0] | {"input": job.source}
    cause = worker.stderr.strip()[-500:].removeprefix("error: ") or "Try it alone to see why."
    return {"input": job.source, "error": f"its worker ended with status {worker.returncode}. {cause}"}
