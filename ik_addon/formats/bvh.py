"""Checking and tidying a BVH file for Blender's importer, which is strict about layout and silent about damage."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core import IKError
from ..core.text import decode

AGAIN = "Export the clip again."
MOTION = re.compile(r"^\s*MOTION\s+Frames\s*:\s*(\S+)\s+Frame\s+Time\s*:\s*(\S+)[ \t]*$", re.IGNORECASE | re.MULTILINE)


@contextmanager
def tidied(path: Path) -> Iterator[Path]:
    """A temporary copy, under the same name, that Blender reads as the writer meant it."""
    try:
        text = tidy(decode(path.read_bytes()))
    except OSError as error:
        raise IKError(f"cannot read {path}: {error.strerror}. Check its permissions.") from None
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, f"{path.stem}.bvh")
        copy.write_text(text, encoding="utf-8")
        yield copy


def tidy(text: str) -> str:
    start, motion = re.search(r"^\s*HIERARCHY\s*$", text, re.IGNORECASE | re.MULTILINE), MOTION.search(text)
    if start is None or motion is None:
        missing = "HIERARCHY line" if start is None else "MOTION, Frames and Frame Time lines"
        raise IKError(f"this is not a whole BVH file: it has no {missing}. {AGAIN}")
    hierarchy = re.sub(r"\s*([{}])\s*", r"\n\1\n", text[start.end() : motion.start()])
    lines = [line.split() for line in hierarchy.split("\n") if line.strip()]
    if hierarchy.count("{") != hierarchy.count("}"):
        raise IKError(f"the braces of the HIERARCHY do not match. {AGAIN}")
    channels = sum(len(words) - 2 for words in lines if words[0].upper() == "CHANNELS")
    header = [" ".join(words).replace(",", ".") if words[0].upper() == "OFFSET" else " ".join(words) for words in lines]

    first_line = text.count("\n", 0, motion.end()) + 1
    rows = []
    # Values are apart by spaces, so a comma can only be a decimal one.
    for number, row in enumerate(text[motion.end() :].replace(",", ".").split("\n"), first_line):
        values = row.split()
        if values and len(values) != channels:
            raise IKError(f"line {number} has {len(values)} values, and the skeleton {channels} channels. {AGAIN}")
        if values:
            _numbers(values, f"line {number}")
            rows.append(" ".join(values))
    count, step = _numbers([motion[1], motion[2].replace(",", ".")], "the MOTION header")
    if not rows or len(rows) < count - 1:  # some writers count one frame too many
        raise IKError(f"the file is cut short: it has {len(rows)} of {count:g} frames. {AGAIN}")
    if not 1e-4 <= step <= 10:
        raise IKError(f"the Frame Time {motion[2]} is not a frame's length in seconds. Correct it, as in 0.033333.")
    return "\n".join(["HIERARCHY", *header, "MOTION", f"Frames: {len(rows)}", f"Frame Time: {step!r}", *rows, ""])


def _numbers(words: list[str], place: str) -> list[float]:
    try:
        return list(map(float, words))
    except ValueError as error:
        raise IKError(f"{place} has {str(error).rpartition(': ')[2]} where a number belongs. Correct it.") from None
