"""Reading a file within a limit of size, as bytes or as text."""

import math
from pathlib import Path

from .errors import IKError
from .text import plain

# A file has few letters to go by. Given every code page, the library takes German names for Baltic ones.
# It lets sound UTF-8 win outright only once it has tried ASCII too.
WESTERN = ("ascii", "utf_8", "utf_16", "utf_32", "cp1252")
WITH_JAPANESE = (*WESTERN, "cp932")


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


def read_text(path: Path, most: int, kind: str, encodings: tuple[str, ...] = WITH_JAPANESE) -> str:
    """As `read`, for text however it was saved."""
    from charset_normalizer import from_bytes  # here, since solving needs numpy alone

    # By default the library gives up on text that is mostly digits and signs.
    found = from_bytes(read(path, most, kind), cp_isolation=list(encodings), threshold=math.inf).best()
    if found is None:
        raise IKError(f"{kind} is text, and this is in no encoding that IK Stack reads. Save it as UTF-8.")
    return plain(str(found))


def check_downloaded(start: bytes) -> None:
    if start.startswith(b"version https://git-lfs"):
        raise IKError("the file is a Git LFS pointer, and not its content. Fetch that with `git lfs pull`.")
