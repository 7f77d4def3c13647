"""The inside of a worker process: jobs come on standard input, and results go to standard output."""

import _thread
import faulthandler
import json
import os
import signal
import sys
import threading
import time
from queue import SimpleQueue

from . import stopping
from .calls import Job

SERVE = ["bake", "--serve"]
MARK = "ik-stack result "  # Blender prints other lines too
GRACE = 3.0  # seconds


def serve() -> int:
    """Do the jobs that arrive, until the input ends. It does so when the parent dies, however that happens."""
    orders: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(orders,), daemon=True).start()
    from .job import attempt

    while line := orders.get():
        data, folder, timeout = json.loads(line)
        job = Job.from_data(data)
        os.chdir(folder)
        # Should Blender hang where no Python runs, with the parent gone, this still ends the process.
        faulthandler.dump_traceback_later(timeout + GRACE, exit=True, file=2)
        with stopping.if_stopped(job.discard_drafts):
            result = attempt(job)
        faulthandler.cancel_dump_traceback_later()
        print(f"\n{MARK}{json.dumps(result)}", flush=True)
    return 0


def _listen(orders: SimpleQueue[bytes]) -> None:
    with os.fdopen(os.dup(sys.stdin.fileno()), "rb") as parent:
        for line in parent:
            orders.put(line)
    orders.put(b"")
    _thread.interrupt_main(signal.SIGTERM)  # there, the job is not in the midst of writing
    time.sleep(GRACE)
    stopping.stop(1)
