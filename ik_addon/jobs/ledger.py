"""What an output folder remembers: which clips are done and unchanged, and which of its files are ours to replace."""

import hashlib
import json
import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import __version__
from .calls import Job, Result

NAME = ".ik_stack_done"
SECOND, TICK = 10**9, 100  # in nanoseconds; Windows keeps dates to a tick


class Ledger:
    """A line of JSON for each finished job, appended at once, so that a kill loses none."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._done: dict[str, Result] = {}
        self._written: dict[str, list[Any]] = {}  # by name in the folder: size, date and digest
        with suppress(OSError):
            for line in (folder / NAME).read_text(encoding="utf-8", errors="replace").splitlines():
                with suppress(ValueError, TypeError, LookupError):  # a line that a kill cut short
                    self._take(*json.loads(line))

    def note(self, job: Job, result: Result) -> None:
        with suppress(OSError), (self._folder / NAME).open("a", encoding="utf-8") as file:
            file.write(f"\n{json.dumps([_key(job), result])}")

    def earlier(self, job: Job) -> Result | None:
        """The result of the same job, if nothing that it read has changed and all that it wrote is there."""
        result = self._done.get(_key(job))
        if result is None or (job.plots and not all("feet" in clip for clip in result["clips"])):
            return None
        files = result["files"]
        is_current = all(stamp(Path(name)) == before for name, before in files["read"].items())
        return result if is_current and all((self._folder / name).is_file() for name in files["written"]) else None

    def edited(self, result: Result) -> list[Path]:
        """Those of an earlier result's outputs that were changed since."""
        written = {self._folder / name: before for name, before in result["files"]["written"].items()}
        return [path for path, before in written.items() if stamp(path) != before[:2] and not self.is_ours(path)]

    def is_ours(self, path: Path) -> bool:
        """Whether a run wrote this very file."""
        content, known = digest(path), self._written.get(name_in(self._folder, path), [None, None, None])
        return is_sealed(path, content) or content == known[2]

    def _take(self, key: str, value: Any) -> None:
        self._written |= value["files"]["written"]
        self._done[key] = value


def name_in(folder: Path, path: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def stamp(path: Path) -> list[int] | None:
    """A file's size and date; None if there is none."""
    with suppress(OSError, ValueError):
        found = path.stat()
        return [found.st_size, found.st_mtime_ns]
    return None


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def seal(draft: Path, content: str) -> None:
    """Put a few digits of a file's digest into the fraction of a second in its date.

    That tells it for ours where no ledger has it: after a run that was killed just as it wrote, or beside another run.
    """
    now = time.time_ns()
    date = now - (now - _fraction(content)) % SECOND
    os.utime(draft, ns=(date, date))


def is_sealed(path: Path, content: str) -> bool:
    return path.stat().st_mtime_ns % SECOND == _fraction(content)


def _fraction(content: str) -> int:
    return int(content, 16) % (SECOND // TICK) * TICK


def _key(job: Job) -> str:
    return json.dumps([__version__, replace(job, plots=False, force=False).as_data(), str(Path.cwd())])
