"""The `ik-stack` command. Blender is imported only once the call is known to make sense."""

import traceback
from collections.abc import Sequence
from typing import NoReturn

from ..jobs import launch, serving, stopping
from ..jobs.stopping import leave
from . import batch, terminal
from .arguments import parse

__all__ = ["leave", "main", "run"]


def run(arguments: Sequence[str], launcher: Sequence[str] = ()) -> int:
    """Return the exit status. `launcher` is the command that starts a worker, if not the usual one."""
    terminal.open_streams()
    try:
        with stopping.on_signals():
            if list(arguments) == serving.SERVE:
                return serving.serve()
            return batch.run(parse(arguments), launcher or launch.launcher())
    except SystemExit as stop:  # from argparse
        return int(stop.code or 0)


def main(arguments: Sequence[str] | None = None, launcher: Sequence[str] = ()) -> NoReturn:
    status = 1
    try:
        status = run(launch.own_arguments() if arguments is None else arguments, launcher)
    except Exception:
        traceback.print_exc()
    leave(status)
