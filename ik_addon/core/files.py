"""Reading a file within a limit, and writing one whole or not at all."""

import codecs
import hashlib
import shutil
from pathlib import Path

from .errors import IKError


def decode(data: bytes) -> str:
    """UTF-8 or UTF-16, with or without a byte-order mark, else Windows-1252; with plain line ends and spaces."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\N{NO-BREAK SPACE}", " ").rstrip("\x1a\0")


def load(path: Path, most: int, kind: str) -> str:
    """The text of a file of at most `most` bytes. `kind` is what it should be, such as "a recipe"."""
    try:
        with path.open("rb") as file:
            data = None if path.stat().st_size > most else file.read(path.stat().st_size or most)
    except OSError as error:
        raise IKError(f"cannot read {kind} at {path}: {error.strerror}. Check the path.") from None
    if data is None:
        raise IKError(f"{kind} is at most {most >> 20:,} MB. Split it, or check that this is the right file.")
    check_downloaded(data)
    return decode(data)


def check_downloaded(start: bytes) -> None:
    if start.startswith(b"version https://git-lfs"):
        raise IKError("the file is a Git LFS pointer, and not its content. Fetch that with `git lfs pull`.")


def draft_of(path: Path, suffix: str = "") -> Path:
    """Where a file is written before it takes its name. The next run finds what a kill left there."""
    return path.with_name(f".ik_stack_{hashlib.sha256(path.name.encode(errors='replace')).hexdigest()[:16]}{suffix}")


def discard_drafts(path: Path) -> None:
    for draft in path.parent.glob(f"{draft_of(path).name}*"):
        shutil.rmtree(draft, ignore_errors=True) if draft.is_dir() else draft.unlink(missing_ok=True)


def save(path: Path, text: str) -> None:
    """Write a file whole or not at all."""
    draft = draft_of(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        if draft.is_file():
            draft.unlink()
        raise IKError(f"cannot write {path} ({error.strerror}). Choose another place.") from None
