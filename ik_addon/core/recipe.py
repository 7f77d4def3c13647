"""Recipes: a stack written as TOML."""

import tomllib
from pathlib import Path

from . import settings
from .constraints import constraint_type
from .errors import IKError, within
from .stack import Entry, Stack
from .text import decode

FORMAT_VERSION = 1
MAX_BYTES = 16 * 2**20


def load(path: str | Path) -> Stack:
    path = Path(path)
    with within(path.name):
        try:
            with path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise IKError(f"cannot read the recipe {path}: {error.strerror}. Check the path.") from None
        if len(data) > MAX_BYTES:
            raise IKError(f"a recipe is at most {MAX_BYTES // 2**20} MB. Check that this is the right file.")
        return loads(decode(data))


def loads(text: str) -> Stack:
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise IKError(
            f'not valid TOML: {error}. Write each setting as key = value, names in "straight quotes", '
            "and numbers with a decimal point."
        ) from None
    # A newer recipe may have keys that we lack, so its version speaks first.
    _check_version(next((value for key, value in document.items() if settings.spelled(key) == "version"), 1))
    document = settings.known_keys(document, ("version", "constraint"))
    written = settings.tables(document.get("constraint", []))
    if not written:
        raise IKError('the recipe has no constraint. Add [[constraint]] and, below it, type = "foot_plant".')
    return Stack(tuple(_entry(number, table) for number, table in enumerate(written, 1)))


def _check_version(version: object) -> None:
    if isinstance(version, bool) or not isinstance(version, int | float) or not version >= 1:
        raise IKError(f"the version {version!r} is not a format version. Write version = {FORMAT_VERSION}.")
    if version > FORMAT_VERSION:
        raise IKError(f"the recipe has format {version}, and this release reads {FORMAT_VERSION}. Update IK Stack.")


def _entry(number: int, table: dict[str, object]) -> Entry:
    with within(f"constraint {number}"):
        named = [value for key, value in table.items() if settings.spelled(key) == "type"]
        if not named:
            raise IKError('"type" is not set. Add a line such as type = "foot_plant".')
        kind = constraint_type(str(named[0]))
    with within(f"constraint {number} ({kind.type_name})"):
        own, shared = ([setting.name for setting in settings.declared(group)] for group in (kind, Entry))
        table = settings.known_keys(table, ("type", *own, *shared))
        constraint = settings.parse(kind, {key: table[key] for key in own if key in table})
        return settings.parse(Entry, {key: table[key] for key in shared if key in table}, constraint=constraint)
