"""Ending the process, when it is done or told to stop, with no worker and no half-written file left behind."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import NoReturn

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
_cleanups: list[Callable[[], object]] = []


@contextlib.contextmanager
def on_signals() -> Iterator[None]:
    """Stop from the handler itself. Blender's operators would swallow an exception, and report a bad file."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    stderr = os.dup(2)  # which is hidden while a job runs

    def handle(number: int, _: object) -> None:
        for each in before:
            signal.signal(each, signal.SIG_IGN)
        with contextlib.suppress(OSError):
            os.write(stderr, b"\nStopped.\n")
        stop(128 + number)

    # Under nohup, or in the background of a script, a signal is meant to be ignored.
    before = {each: signal.getsignal(each) for each in SIGNALS if signal.getsignal(each) != signal.SIG_IGN}
    try:
        for each in before:
            signal.signal(each, handle)
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler or signal.SIG_DFL)
        os.close(stderr)


@contextlib.contextmanager
def if_stopped(cleanup: Callable[[], object]) -> Iterator[None]:
    _cleanups.append(cleanup)
    try:
        yield
    finally:
        _cleanups.remove(cleanup)


def stop(status: int) -> NoReturn:
    for cleanup in _cleanups[::-1]:
        with contextlib.suppress(Exception):  # the others must still run
            cleanup()
    os._exit(status)


def leave(status: int) -> NoReturn:
    """End the process at once. Some bpy wheels crash while Python shuts down, which would change the status."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(status)
