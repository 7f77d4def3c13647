"""The solver process: it answers calls in their order, and ends when the window does.

Each line of its input is the number of a call, which lies in the file `N.call`. It answers in `N.reply`, and keeps
its progress in `N.share`. The window cancels a call by deleting its file and sending an empty line.
"""

import _thread
import os
import shutil
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from ...core import IKError, progress
from . import packing

_stoppable: list[Path] = []  # the call that is running, while it may be stopped


class _Cancelled(BaseException):
    pass


@contextmanager
def unstoppable() -> Iterator[None]:
    """For work on what later calls use again, which must not be left half changed."""
    running = _stoppable[:]
    _stoppable.clear()
    try:
        yield
    finally:
        _stoppable.extend(running)


def serve(folder: Path) -> None:
    calls: SimpleQueue[str] = SimpleQueue()
    signal.signal(signal.SIGINT, _stop_if_cancelled)
    threading.Thread(target=_listen, args=(calls, folder), daemon=True).start()
    while True:
        call = folder / f"{calls.get()}.call"
        with suppress(_Cancelled, FileNotFoundError):
            _answer(call)
        _stoppable.clear()
        call.with_suffix(".share").unlink(missing_ok=True)
        if not call.exists():
            call.with_suffix(".reply").unlink(missing_ok=True)


def _listen(calls: "SimpleQueue[str]", folder: Path) -> None:
    for line in sys.stdin:
        calls.put(line.strip()) if line.strip() else _thread.interrupt_main()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _stop_if_cancelled(*_: Any) -> None:
    if _stoppable and not _stoppable[0].exists():
        _stoppable.clear()
        raise _Cancelled


def _answer(call: Path) -> None:
    (function, arguments), shared = packing.read(call)
    percent = 0

    def tell(share: float) -> None:
        nonlocal percent
        if int(100 * share) > percent:
            percent = int(100 * share)
            call.with_suffix(".share").write_bytes(bytes(percent))  # a size is read whole, which a text is not

    reply: tuple[Any, Exception | None]
    _stoppable.append(call)
    _stop_if_cancelled()
    try:
        with progress.reporting(tell):
            reply = function(*arguments), None
    except Exception as error:
        if not isinstance(error, IKError):
            error.add_note(traceback.format_exc())
        reply = None, error
    _stoppable.clear()
    packing.write(call.with_suffix(".reply"), reply, shared)
