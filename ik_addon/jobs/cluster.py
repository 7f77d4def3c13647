"""Sending jobs to a Dask cluster that shares this machine's files."""

import json
import logging
import operator
import pkgutil
import time
import uuid
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import __version__
from ..core import IKError
from . import node, stopping
from .calls import Job, Result

PATIENCE = 10  # seconds for which a scheduler may not answer
BEAT = 0.1  # seconds between two looks at the cluster
NO_DASK = "--scheduler needs Dask ({error}). Install it with `pip install distributed`, in the cluster's version."


def results(
    jobs: Sequence[Job], address: str, timeout: float, say: Callable[[str], None]
) -> Generator[tuple[Job, Result], None, None]:
    """Each job with its result, as the cluster finishes them. Dask gives those of a lost worker to another."""
    if not jobs:
        return
    try:
        import distributed
    except ImportError as error:
        raise IKError(NO_DASK.format(error=error)) from None
    for name in ("distributed", "distributed.client"):  # they log a lost scheduler with tracebacks
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise IKError(
            f"no Dask scheduler answers at {address} ({error}). Start it, and give the address that it prints."
        ) from None
    run = uuid.uuid4().hex
    running: dict[Any, Job] = {}

    def finish() -> None:
        try:
            if client.status == "running":
                client.cancel(list(running))
                client.run(node.release, run, on_error="ignore", callback_timeout=PATIENCE)
        except (OSError, CancelledError):
            pass  # the cluster has gone, and its Blenders with it
        finally:
            client.close()

    try:
        with stopping.if_stopped(finish):
            if not client.nthreads():
                say(f"Waiting for workers to join {address}, for up to {timeout:g} s.")
            graph = {f"ik-stack-{run}-{number}": task(run, job, timeout) for number, job in enumerate(jobs)}
            running |= zip(client.get(graph, list(graph), sync=False), jobs, strict=True)
            finished, staffed = distributed.as_completed(list(running), loop=client.loop), time.monotonic()
            while running and (finished.has_ready() or time.monotonic() - staffed <= timeout):
                for future in finished.next_batch(block=False):
                    job = running.pop(future)
                    yield job, {"input": job.label} | _outcome(future, address)
                time.sleep(BEAT)
                staffed = staffed if _is_unstaffed(client) else time.monotonic()
            alone = f"the cluster at {address} had no worker for {timeout:g} s. Start some, or raise --timeout."
            yield from ((job, {"input": job.label, "error": alone}) for job in list(running.values()))
    finally:
        finish()


def _is_unstaffed(client: Any) -> bool:
    """Whether the scheduler has no worker. If it has gone, Dask fails the jobs."""
    with suppress(OSError, CancelledError):
        return client.status == "running" and not client.nthreads()
    return False


def _outcome(future: Any, address: str) -> Result:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        return {"error": "the Dask workers that took it died, one after another. Give them more memory or time."}
    except (CancelledError, OSError):
        return {"error": f"the scheduler at {address} has gone or dropped it. Run again: what is done is skipped."}
    except (ImportError, AttributeError) as error:  # from looking up the task's function
        return {"error": f"a worker lacks IK Stack {__version__} ({error}). Install it on every worker."}
    except Exception as error:
        return {"error": f"it failed on the cluster ({error!r}). See the worker's log."}


def task(run: str, job: Job, timeout: float) -> tuple[Any, ...]:
    """Names and JSON alone. Bytecode would crash a worker on another Python, and the scheduler needs no IK Stack."""
    order = json.dumps([__version__, run, job.as_data(), str(Path.cwd()), timeout])
    return operator.call, (pkgutil.resolve_name, f"{node.__name__}:{node.take.__name__}"), order
