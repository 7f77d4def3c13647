"""Recipes: a stack written as TOML."""

import tomllib
from pathlib import Path

from . import files, settings
from .constraints import constraint_type
from .constraints.retarget import Pair, Retarget
from .drafts import save as save_text
from .errors import IKError, within
from .joints import Joint
from .stack import Entry, Stack

FORMAT_VERSION = 1
MAX_BYTES = 16 * 2**20


def load(path: str | Path) -> Stack:
    path = Path(path)
    with within(path.name):
        return loads(read_text(path, "a recipe"))


def read_text(path: Path, kind: str) -> str:
    """A TOML file, however it was saved."""
    return files.read_text(path, MAX_BYTES, kind, files.WESTERN)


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
    document = settings.known_keys(document, ("version", "constraint", "joint", "leave_out_clips", "events"))
    with within("events"):
        events = settings.Flag("").parse(document.get("events", False))
    left_out = document.get("leave_out_clips", [])
    if not isinstance(left_out, list) or not all(isinstance(each, str) for each in left_out):
        raise IKError('"leave_out_clips" is a list of names or patterns. Write it as leave_out_clips = ["Swim*"].')
    written = settings.tables(document.get("constraint", []))
    if not written:
        raise IKError('the recipe has no constraint. Add [[constraint]] and, below it, type = "foot_plant".')
    joints: dict[str, Joint] = {}
    for number, table in enumerate(settings.tables(document.get("joint", [])), 1):
        with within(f"joint {number}"):
            joint = settings.parse(Joint, table)
            if joints.setdefault(joint.bone, joint) is not joint:
                raise IKError(f'"{joint.bone}" already has a joint. Put all its limits in one.')
    entries = tuple(_entry(number, table) for number, table in enumerate(written, 1))
    return Stack(entries, tuple(joints.values()), tuple(left_out), events)


def dumps(stack: Stack) -> str:
    """The recipe of a stack. Settings at their defaults are left out; the format version fixes those."""
    try:
        import tomlkit  # here, since solving needs numpy alone
    except ImportError:
        raise IKError("writing a recipe needs tomlkit. Run `pip install tomlkit`, or build the zip online.") from None
    document = {
        "version": FORMAT_VERSION,
        "leave_out_clips": list(stack.leave_out_clips),
        "events": stack.events,
        "constraint": [
            {"type": entry.constraint.type_name} | settings.write(entry.constraint) | settings.write(entry)
            for entry in stack.entries
        ],
        "joint": [settings.write(joint) for joint in stack.joints],
    }
    return str(tomlkit.dumps({key: value for key, value in document.items() if value}))


def load_map(path: str | Path) -> tuple[Pair, ...]:
    """The pairs of a bone map, which is a recipe that has a retarget."""
    for entry in load(path).entries:
        if isinstance(entry.constraint, Retarget):
            return entry.constraint.pairs
    raise IKError(f"{Path(path).name} has no retarget with pairs of bones. Give a file that Save Map wrote.")


def save(stack: Stack, path: str | Path) -> None:
    save_text(Path(path), dumps(stack))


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
