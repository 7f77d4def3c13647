"""Users' text, however it was spelt or typed, and how it stays text in a table."""

import re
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


def as_cell(text: str) -> str:
    """For a CSV file. A spreadsheet would run a text that starts like a formula."""
    return re.sub(r"^(?=\s*[=+\-@])", "'", text)


def plain(text: str) -> str:
    """With plain line ends and spaces, and without the padding that old systems put at the end of a file."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\N{NO-BREAK SPACE}", " ").rstrip("\x1a\0")
