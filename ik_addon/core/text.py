"""Users' names: their words, however they were spelt, and how they stay text in a table."""

import re
from functools import lru_cache


@lru_cache(maxsize=8192)
def words(name: str) -> frozenset[str]:
    """The lower-case words of a name such as "LeftFoot" or "foot_l"."""
    return frozenset(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))


def as_cell(text: str) -> str:
    """For a CSV file. A spreadsheet would run a text that starts like a formula."""
    return re.sub(r"^(?=\s*[=+\-@])", "'", text)
