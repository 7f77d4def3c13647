"""What an output folder remembers: which clips are done and unchanged, and which of its files are ours to replace."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import __version__
from ..core import IKError, drafts
from .calls import Job, Result

NAME = ".ik_stack_done"


class Ledger:
    """A line of JSON for each file about to be written and each finished job, appended at once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._done: dict[str, Result] = {}
        self._written: set[tuple[str, str]] = set()  # each file's name in the folder, and its digest
        with suppress(OSError):
            for line in (folder / NAME).read_text(encoding="utf-8", errors="replace").splitlines():
                with suppress(ValueError, TypeError, LookupError):  # a line that a kill cut short
                    self._take(*json.loads(line))

    def note(self, job: Job, result: Result) -> None:
        with suppress(OSError):
            _append(self._folder, [_key(job), result])

    def earlier(self, job: Job) -> Result | None:
        """The result of the same job, if nothing that it read has changed and all that it wrote is there."""
        result = self._done.get(_key(job))
        if result is None or (job.plots and not all("feet" in clip for clip in result["clips"])):
            return None
        files = result["files"]
        is_current = all(stamp(Path(name)) == before for name, before in files["read"].items())
        if any(self._is_replaced(name, before) for name, before in files["written"].items()):
            return None
        if job.merged_into and self.edited(result):  # a part holds nobody's work, so it is damaged
            return None
        return result if is_current and all((self._folder / name).is_file() for name in files["written"]) else None

    def edited(self, result: Result) -> list[Path]:
        """Those of an earlier result's outputs that were changed since."""
        written = {self._folder / name: before for name, before in result["files"]["written"].items()}
        return [path for path, before in written.items() if stamp(path) != before[:2] and not self.is_ours(path)]

    def is_ours(self, path: Path) -> bool:
        """Whether a run wrote this very file."""
        return (name_in(self._folder, path), digest(path)) in self._written

    def check_ours(self, path: Path) -> None:
        if path.is_file() and not self.is_ours(path):
            raise IKError(f"{path} was edited, or is not from an earlier run, so it is kept. --force replaces it.")

    def _is_replaced(self, name: str, before: list[Any]) -> bool:
        """Whether a job with other settings has written this output since."""
        path = self._folder / name
        return path.is_file() and stamp(path) != before[:2] and digest(path) != before[2] and self.is_ours(path)

    def _take(self, key: str | None, value: Any) -> None:
        self._written |= {(name, content) for name, (_, _, content) in value["files"]["written"].items()}
        if key:
            self._done[key] = value


def announce(folder: Path, written: dict[str, list[Any]]) -> None:
    """Note files before they take their places, so that a run that is killed in between leaves none unaccounted for."""
    _append(folder, [None, {"files": {"written": written}}])


def _append(folder: Path, line: list[Any]) -> None:
    with (folder / NAME).open("a", encoding="utf-8") as file:
        with suppress(OSError):  # a network drive needs it to append from several machines, but may have no locks
            drafts.lock(file)
        file.write(f"\n{json.dumps(line)}")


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


def _key(job: Job) -> str:
    if job.merged_into:  # a part is the same whatever goes with it into the file of takes
        job = replace(job, events=False, contacts=False, old_takes=True)
    return json.dumps([__version__, replace(job, plots=False, force=False).as_data(), str(Path.cwd())])
