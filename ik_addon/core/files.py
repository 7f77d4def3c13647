"""Reading a file within a limit of size."""

from pathlib import Path

from .errors import IKError


def read(path: Path, most: int, kind: str) -> bytes:
    """A file of at most `most` bytes. `kind` is what it should be, such as "a recipe"."""
    try:
        with path.open("rb") as file:
            data = None if path.stat().st_size > most else file.read(path.stat().st_size or most)
    except OSError as error:
        raise IKError(f"cannot read {kind} at {path}: {error.strerror}. Check the path.") from None
    if data is None:
        raise IKError(f"{kind} is at most {most >> 20:,} MB. Split it, or check that this is the right file.")
    check_downloaded(data)
    return data


def check_downloaded(start: bytes) -> None:
    if start.startswith(b"version https://git-lfs"):
        raise IKError("the file is a Git LFS pointer, and not its content. Fetch that with `git lfs pull`.")
