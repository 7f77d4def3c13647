"""Calling a function in the solver process, as a generator that a timer or a modal operator advances."""

import atexit
import itertools
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import bpy

from . import packing

T = TypeVar("T")
# Work in slices. It yields the share that is done while it waits for the process, and None between its own slices.
Steps: TypeAlias = Generator[float | None, None, T]
POLL = 0.005  # seconds between looks at a call, for a caller that has nothing else to do
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}  # the other cores are the window's

has_window = not bpy.app.background  # without one, nothing is gained by a second process


class _Process:
    def __init__(self) -> None:
        self.folder, self.numbers = Path(tempfile.mkdtemp(prefix="ik_stack_")), itertools.count()
        script, blender = str(Path(__file__).with_name("start.py")), bpy.app.binary_path
        # It has a user's folder of its own, so that it neither loads nor changes the user's add-ons and their wheels.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("BLENDER_USER_")}
        environment |= ONE_THREAD | dict.fromkeys(("TMPDIR", "BLENDER_USER_RESOURCES"), str(self.folder))
        options = ["--background", "--factory-startup"]
        if not packing.PACKAGE.startswith("bl_ext."):  # a checkout, or the pip package
            places = [str(Path(__file__).parents[3]), os.environ.get("PYTHONPATH")]
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, places))
            options.append("--python-use-system-env")
        start = [blender, *options, "--python"] if blender else [sys.executable, "-P"]
        # Both ends stay open here. Blender does not ignore SIGPIPE, so a line to a process that has died would end it.
        self.reading, self.writing = os.pipe()
        self.process = subprocess.Popen(
            [*start, script, "--", packing.PACKAGE, str(self.folder)],
            stdin=self.reading,
            stdout=subprocess.DEVNULL,
            env=environment,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def send(self, line: str) -> None:
        if self.process.poll() is None:
            os.write(self.writing, f"{line}\n".encode())

    def end(self) -> None:
        self.process.kill()
        os.close(self.writing)  # if the binary is a script around Blender, that ends with its input
        os.close(self.reading)
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


_running: list[_Process] = []


def call(function: Callable[..., T], *arguments: Any) -> Steps[T]:
    """`function(*arguments)`, which must touch no Blender data. Closing the generator cancels it.

    It runs here if there is no window, if it needs another add-on's code, or if the process fails.
    """
    if has_window:
        try:
            result, error = yield from _remote(function, arguments)
        except pickle.PicklingError:
            pass
        except (OSError, TypeError) as failure:
            print(f"IK Stack: warning: the solver process failed ({failure}), so the window waits for this solve.")
        else:
            if error:
                raise error
            return result
    return function(*arguments)


def _remote(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Steps[tuple[Any, Exception | None]]:
    if not _running or _running[0].process.poll() is not None:
        stop()
        _running.append(_Process())
    worker = _running[0]
    request = worker.folder / f"{next(worker.numbers)}.call"
    reply, share = request.with_suffix(".reply"), 0.0
    try:
        shared = packing.write(request, (function, arguments))
        worker.send(request.stem)
        yield share
        while not reply.exists():
            if (status := worker.process.poll()) is not None:
                raise ChildProcessError(f"it ended with status {status}")
            with suppress(OSError):
                share = max(share, request.with_suffix(".share").stat().st_size / 100)
            yield share
        answer = packing.read(reply, shared)[0]
    finally:
        for path in (request, reply, request.with_suffix(".call.part")):
            with suppress(OSError):
                path.unlink()
        worker.send("")
    yield None
    return answer


def part(steps: Steps[T], index: int, count: int) -> Steps[T]:
    """The `steps`, as one of `count` equal parts of the work."""
    try:
        while True:
            share = next(steps)
            yield share if share is None else (index + share) / count
    except StopIteration as done:
        return done.value
    finally:
        steps.close()


def finish(steps: Steps[T]) -> T:
    """Wait for the result."""
    try:
        while True:
            if next(steps) is not None:
                time.sleep(POLL)
    except StopIteration as done:
        return done.value


@atexit.register
def stop() -> None:
    while _running:
        _running.pop().end()
