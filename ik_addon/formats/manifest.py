"""A set's manifest: TOML with the set's own keys at the top, and a [[take]] for each clip.

Each take is parsed by itself, so that a slip in one leaves the others readable.
"""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from ..core import IKError
from ..core.settings import spelled

VERSION = 1
MAX_TAKES = 10_000
HEADER = re.compile(r"\s*\[+\s*([A-Za-z][\w .-]*?)\s*\]*\s*(#.*)?")
KEY = re.compile(r"""\s*["']?([\w -]+?)["']?\s*=""")


class LineError(IKError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True)
class Table:
    line: int  # of its header
    values: Mapping[str, object]
    lines: Mapping[str, int]  # by key
    error: LineError | None = None

    def line_of(self, key: str) -> int:
        return self.lines.get(key, self.line)


def parse(text: str) -> tuple[Table, list[Table]]:
    """The top of the file, and its takes."""
    lines = text.split("\n")
    headers = {number: found[1] for number, line in enumerate(lines) if (found := HEADER.fullmatch(line))}
    starts = list(headers)
    if len(starts) > MAX_TAKES:
        raise LineError(starts[MAX_TAKES] + 1, f"a set has at most {MAX_TAKES:,} takes. Split it.")
    top, takes = _table(lines[: min(starts, default=len(lines))], 0), []
    if top.error:
        raise top.error
    version = top.values.get("version", VERSION)
    if version != VERSION:
        problem = f"the manifest has version {version!r}, and this release reads {VERSION}."
        raise LineError(top.line_of("version"), f"{problem} Update IK Stack, or write version = {VERSION}.")
    for start, stop in pairwise([*starts, len(lines)]):
        table = _table(["", *lines[start + 1 : stop]], start)
        if spelled(headers[start]) not in ("take", "takes"):
            error = LineError(start + 1, f"unknown table {lines[start].strip()}. Start each take with [[take]].")
            table = Table(table.line, table.values, table.lines, error)
        takes.append(table)
    return top, takes


def _table(lines: list[str], before: int) -> Table:
    """`before` is how many lines of the file come before these."""
    places = {spelled(key[1]): before + number for number, line in enumerate(lines, 1) if (key := KEY.match(line))}
    try:
        values = tomllib.loads("\n".join([*lines, ""]))
    except (ValueError, RecursionError) as error:
        problem, number = re.fullmatch(r"(.*?)(?: \(at (?:line (\d+))?[^(]*\))?", str(error), re.DOTALL).groups()  # type: ignore[union-attr]
        hint = 'Write each as key = value, names in "straight quotes", paths with /, and numbers with a decimal point.'
        return Table(before + 1, {}, {}, LineError(before + int(number or 1), f"not valid TOML: {problem}. {hint}"))
    known = {spelled(key): value for key, value in values.items()}
    twice = next((key for key in known if sum(spelled(each) == key for each in values) > 1), None)
    doubled = LineError(places.get(twice, before + 1), f'"{twice}" is given twice. Keep one.') if twice else None
    return Table(before + 1, known, places, doubled)
