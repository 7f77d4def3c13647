"""Writing files whole or not at all: each is a hidden draft beside its place, until it is published."""

import hashlib
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

from .errors import IKError

if sys.platform != "win32":
    import fcntl

LOCK = ".lock"
_OWNER = secrets.token_hex(8)  # in this process's drafts' names, so that two runs into one folder keep theirs apart
_inspector: ContextVar[Callable[[Mapping[Path, Path]], None] | None] = ContextVar("inspector", default=None)


def draft_of(path: Path, suffix: str = "") -> Path:
    return path.with_name(f"{_prefix(path)}_{_OWNER}{suffix}")


def discard_drafts(path: Path) -> None:
    """Remove this process's drafts of a file, and those whose lock no process holds any more."""
    for lock_file in list(path.parent.glob(f"{_prefix(path)}_*{LOCK}")):
        with suppress(OSError):  # it is held, or another process is removing it too
            if lock_file.name == draft_of(path, LOCK).name:
                _remove(path.parent, lock_file.stem)
            elif sys.platform == "win32":
                lock_file.unlink()  # which fails while its owner has it open
                _remove(path.parent, lock_file.stem)
            else:
                with lock_file.open("r+b") as file:
                    lock(file, wait=False)
                    _remove(path.parent, lock_file.stem)


def lock(file: IO[Any], wait: bool = True) -> None:
    """Hold a file until it is closed or the process dies. On Windows, having it open is enough for our needs."""
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A folder for the drafts of a file and its companions.

    It is an ordinary one. On Windows, a file from one of `tempfile`'s stays private when it is moved out.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    discard_drafts(path)
    try:
        with draft_of(path, LOCK).open("wb") as held:
            with suppress(OSError):  # a file system without locks lets no one else take it either
                lock(held)
            (folder := draft_of(path.absolute())).mkdir()
            yield folder
    finally:
        discard_drafts(path)


def publish(drafts: Mapping[Path, Path]) -> None:
    """Move drafts to their places, in order."""
    if inspect := _inspector.get():
        inspect(drafts)
    for draft, place in drafts.items():
        place.parent.mkdir(exist_ok=True)
        draft.replace(place)


@contextmanager
def inspected(inspect: Callable[[Mapping[Path, Path]], None]) -> Iterator[None]:
    """Show drafts and their places to `inspect` before any is published. It refuses them by raising an exception."""
    token = _inspector.set(inspect)
    try:
        yield
    finally:
        _inspector.reset(token)


def save(path: Path, text: str) -> None:
    try:
        with drafting(path) as folder:
            (folder / "text").write_text(text, encoding="utf-8")
            publish({folder / "text": path})
    except OSError as error:
        raise IKError(f"cannot write {path} ({error.strerror}). Choose another place.") from None


def _remove(folder: Path, start: str) -> None:
    """The lock goes last, so that drafts are never left without one."""
    for draft in sorted(folder.glob(f"{start}*"), key=lambda each: each.suffix == LOCK):
        shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def _prefix(path: Path) -> str:
    return f".ik_stack_{hashlib.sha256(path.name.encode(errors='replace')).hexdigest()[:16]}"
