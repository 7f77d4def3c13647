"""Worker processes that each take one job after another, so that a hang or a crash fails just one."""

import contextlib
import json
import os
import subprocess
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from queue import SimpleQueue

from . import stopping
from .calls import Job, Result
from .serving import MARK, SERVE

KILLED = "It was killed, which the system does when memory runs out. Try fewer --jobs."
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}  # workers that each spin up threads slow one another


def results(
    jobs: Sequence[Job], launcher: Sequence[str], count: int, timeout: float
) -> Generator[tuple[Job, Result], None, None]:
    """Each job with its result, as `count` processes finish them."""
    workers = [Worker(launcher, timeout) for _ in range(min(count, len(jobs)))]
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def work(job: Job) -> Result:
        worker = idle.get()
        try:
            return worker.do(job, Path.cwd())
        finally:
            idle.put(worker)

    def stop() -> None:
        for worker in workers:
            worker.stop()

    with ThreadPoolExecutor(count) as pool, stopping.if_stopped(stop):
        try:
            running = {pool.submit(work, job): job for job in jobs}
            for future in as_completed(running):
                yield running[future], future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            stop()


class Worker:
    """Starts its process on first use, and again after that has died, until it is stopped."""

    def __init__(self, launcher: Sequence[str], timeout: float) -> None:
        self._launcher, self._timeout = launcher, timeout
        self._process: subprocess.Popen[str] | None = None
        self._doing: tuple[Job, Path] | None = None
        self._stopped, self._starting = False, threading.RLock()

    def do(self, job: Job, folder: Path) -> Result:
        """The job's relative paths start from `folder`."""
        with self._starting:
            if self._stopped:
                return {"input": job.label, "error": "the run was stopped."}
            try:
                process, last, self._doing = self._started(), "", (job, folder)
            except OSError as error:
                return {"input": job.label, "error": f"cannot start a worker ({error}). Try fewer --jobs."}
        assert process.stdin and process.stdout
        timed_out = threading.Event()

        def time_out() -> None:
            timed_out.set()
            process.kill()

        alarm = threading.Timer(self._timeout, time_out)
        alarm.start()
        try:
            print(json.dumps([job.as_data(), str(folder), self._timeout]), file=process.stdin, flush=True)
            for line in process.stdout:
                if line.startswith(MARK) and line.endswith("\n"):
                    self._doing = None
                    return json.loads(line.removeprefix(MARK))
                last = line.strip() or last
        except (OSError, ValueError):
            pass  # it died before it could be told
        finally:
            alarm.cancel()
            alarm.join()  # no thread may outlive the call in a window
        status = self._end(process)
        hung = f"it took over {self._timeout:g} s and was stopped. Raise --timeout, or try it alone."
        why = KILLED if status in (-9, 128 + 9) else "Try it alone to see why."
        crashed = f"its worker ended with status {status}. {why} {last[-300:]}".strip()
        return {"input": job.label, "error": hung if timed_out.is_set() else crashed}

    def stop(self) -> None:
        with self._starting:
            self._stopped = True
        if self._process is not None:
            self._process.kill()
            self._end(self._process)

    def _started(self) -> "subprocess.Popen[str]":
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
        return self._process

    def _end(self, process: "subprocess.Popen[str]") -> int:
        # If the launcher is a script around Blender, Blender outlives it, and ends with its input.
        with contextlib.suppress(OSError):
            process.stdin.close()
        status = process.wait()
        with (
            self._starting
        ):  # or `stop` would pass over drafts that the job's thread is removing, and exit in the midst
            if doing := self._doing:
                doing[0].discard_drafts(doing[1])
        return status
