"""The `ik-stack` command. Blender is imported only once the call is known to make sense."""

import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from . import batch, workers
from .arguments import parse


def run(arguments: Sequence[str], launcher: Sequence[str]) -> int:
    """Return the exit status. `launcher` is the command that starts another worker like this one."""
    try:
        return workers.serve() if list(arguments) == workers.SERVE else batch.run(parse(arguments), launcher)
    except SystemExit as stop:  # from argparse
        return int(stop.code or 0)
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130


def main(arguments: Sequence[str] | None = None, launcher: Sequence[str] | None = None) -> NoReturn:
    status = 1
    try:
        status = run(sys.argv[1:] if arguments is None else arguments, launcher or [sys.executable, "-m", __name__])
    except Exception:
        traceback.print_exc()
    leave(status)


def leave(status: int) -> NoReturn:
    """End the process at once. Some bpy wheels crash while Python shuts down, which would change the status."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
