"""The inside of a Dask worker. Blender runs in a process of its own, so that a crash or a hang spares the worker."""

import json
import socket
import threading
from importlib.util import find_spec
from pathlib import Path

from .. import __version__
from .calls import Job, Result
from .launch import launcher
from .workers import Worker

IDLE = 60.0  # seconds that a Blender waits for the next job of a call whose sender may have died

_lock = threading.Lock()
_workers: dict[str, list[Worker]] = {}  # by call
_idle: dict[Worker, threading.Timer] = {}


def take(order: str) -> Result:
    """Do a `cluster.task`."""
    version, run, data, folder, timeout = json.loads(order)
    if version != __version__:
        host = socket.gethostname()
        return {"error": f"{host} needs IK Stack {version} and has {__version__}. Install it on every worker."}
    if not find_spec("bpy"):
        return {"error": f"{socket.gethostname()} has no bpy. Run `pip install bpy` on every worker."}
    if not Path(folder).is_dir():
        return {"error": f"{socket.gethostname()} has no folder {folder}. Run from one that every worker shares."}
    with _lock:
        workers = _workers.setdefault(run, [])
        worker = next((each for each in workers if each in _idle), None)
        if worker:
            _idle.pop(worker).cancel()
        else:
            workers.append(worker := Worker(launcher(), timeout))
    try:
        return worker.do(Job.from_data(data), Path(folder))
    finally:
        with _lock:
            _idle[worker] = threading.Timer(IDLE, _retire, (run, worker))
            _idle[worker].daemon = True
            _idle[worker].start()


def release(run: str) -> None:
    """End the Blenders of a call, also in the midst of a job."""
    with _lock:
        workers = _workers.pop(run, [])
    for worker in workers:
        worker.stop()


def _retire(run: str, worker: Worker) -> None:
    with _lock:
        if _idle.get(worker) is not threading.current_thread():
            return
        del _idle[worker]
        if worker in _workers.get(run, ()):
            _workers[run].remove(worker)
    worker.stop()
