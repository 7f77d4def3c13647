"""Users' text, however it was spelt or typed, and how it stays text in a table."""

import re
import zlib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache


@lru_cache(maxsize=8192)
def words(name: str) -> frozenset[str]:
    """The lower-case words of a name such as "LeftFoot" or "foot_l"."""
    return frozenset(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether a name is one of these, or fits one with * and ? in it, in any case."""
    return any(fnmatchcase(name.casefold(), each.strip().casefold().replace("[", "[[]")) for each in patterns)


def shortened(name: str, most: int = 63) -> str:
    """A name of at most `most` bytes, which is what Blender 4 holds. A long one keeps its start and its ending.

    Its checksum stands for the middle, so that two names which differ only there stay apart.
    """
    if len(whole := name.encode(errors="replace")) <= most:
        return name
    middle = f"~{zlib.crc32(whole):08x}~"
    kept = (most - len(middle)) // 2
    return whole[:kept].decode(errors="ignore") + middle + whole[-kept:].decode(errors="ignore")


def as_cell(text: str) -> str:
    """For a CSV file. A spreadsheet would run a text that starts like a formula."""
    return re.sub(r"^(?=\s*[=+\-@])", "'", text)


def plain(text: str) -> str:
    """With plain line ends and spaces, and without the padding that old systems put at the end of a file."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\N{NO-BREAK SPACE}", " ").rstrip("\x1a\0")
