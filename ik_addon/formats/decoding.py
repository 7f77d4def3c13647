"""Text files, however they were saved."""

import math
from pathlib import Path

from charset_normalizer import from_bytes

from ..core import IKError, files
from ..core.text import plain

# A clip has few letters to go by. Given every code page, the library takes German names for Baltic ones.
# It lets sound UTF-8 win outright only once it has tried ASCII too.
ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "cp932"]


def load(path: Path, most: int, kind: str) -> str:
    """The text of a file of at most `most` bytes. `kind` is what it should be, such as "a BVH file"."""
    # By default the library gives up on text that is mostly digits and signs.
    found = from_bytes(files.read(path, most, kind), cp_isolation=ENCODINGS, threshold=math.inf).best()
    if found is None:
        raise IKError(f"{kind} is text, and this is not in UTF-8, UTF-16, Windows-1252 or Shift-JIS. Save it as UTF-8.")
    return plain(str(found))
