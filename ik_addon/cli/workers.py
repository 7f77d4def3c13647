"""Worker processes that each take one job after another, so that a hang or a crash fails just one."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Sequence

from ..core.text import discard_drafts
from .arguments import Job, parse
from .reports import Result

SERVE = ["bake", "--serve"]
MARK = "ik-stack result "  # Blender prints other lines too
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}  # workers that each spin up threads slow one another


def serve() -> int:
    """Do the jobs that arrive on standard input, until it ends."""
    from .job import attempt

    for line in sys.stdin:
        print(f"\n{MARK}{json.dumps(attempt(parse(json.loads(line)).jobs[0]))}", flush=True)
    return 0


class Worker:
    """Starts its process on first use, and again after that has died."""

    def __init__(self, launcher: Sequence[str], timeout: float) -> None:
        self._launcher, self._timeout = launcher, timeout
        self._process: subprocess.Popen[str] | None = None

    def do(self, job: Job) -> Result:
        if self._process is None or self._process.poll() is not None:
            self._process = subprocess.Popen(
                [*self._launcher, *SERVE],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                env=os.environ | ONE_THREAD,
            )
        process, last = self._process, ""
        assert process.stdin and process.stdout
        alarm = threading.Timer(self._timeout, process.kill)
        alarm.start()
        try:
            print(json.dumps(job.arguments()), file=process.stdin, flush=True)
            for line in process.stdout:
                if line.startswith(MARK):
                    return json.loads(line.removeprefix(MARK)) | {"input": job.source}
                last = line.strip() or last
        except OSError:
            pass  # it died before it could be told
        finally:
            timed_out = alarm.finished.is_set() or not alarm.is_alive()
            alarm.cancel()
        status = process.wait()
        discard_drafts(job.out)
        hung = f"it took over {self._timeout:g} s and was stopped. Raise --timeout, or try it alone."
        crashed = f"its worker ended with status {status}. Try it alone to see why. {last[-300:]}".strip()
        return {"input": job.source, "error": hung if timed_out else crashed}

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
