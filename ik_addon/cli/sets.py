"""A manifest, turned into one job for each take. Its keys are the flags of `bake`, and are checked as those are."""

import argparse
import hashlib
import re
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NoReturn, TypeAlias

from ..core import IKError, recipe
from ..core.errors import suggestion
from ..core.text import shortened
from ..formats import manifest
from ..formats.manifest import LineError, Table
from ..jobs.calls import Call, Job, Result

# What a key's value may be, and how that is said.
FLAG, TEXT, NUMBER = (bool, "true or false"), (str, "a name in quotes"), (int | float, "a number without quotes")
PATH, FRAMES = (str, "a path in quotes"), (list | str, "the first and last frame, as in [10, 80]")
LOOP = bool | str, 'true, false or "find"'
OF_THE_SET = {
    **dict.fromkeys(("character", "out"), PATH),
    **dict.fromkeys(("format", "engine", "armature"), TEXT),
    **dict.fromkeys(("old_takes", "events", "contacts", "all_bones"), FLAG),
    **dict.fromkeys(("version", "scale"), NUMBER),
}
OF_A_TAKE = {
    **dict.fromkeys(("source", "recipe", "map", "ground"), PATH),
    **dict.fromkeys(("name", "action", "actor", "direction", "hands", "up", "touch"), TEXT),
    **dict.fromkeys(("root_motion", "root_axes", "root_height", "root_start"), TEXT),
    **dict.fromkeys(("mirror", "root_turning", "smooth", "fit_steps"), FLAG),
    **dict.fromkeys(("fps", "length", "speed", "arm_spacing", "step", "max_error"), NUMBER),
    "frames": FRAMES,
    "loop": LOOP,
}
KEYS = OF_THE_SET | OF_A_TAKE
Parse: TypeAlias = Callable[[list[str], type[argparse.ArgumentParser]], Call]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise IKError(message)


def call_for(parser: argparse.ArgumentParser, given: argparse.Namespace, parse: Parse) -> Call:
    """`parse` makes a call of the arguments of `bake`."""
    path = given.manifest
    try:
        top, tables = manifest.parse(recipe.read_text(path, "a manifest"))
        _check_top(top, tables)
        whole = _job(
            path, Table(1, {key: top.values[key] for key in OF_THE_SET if key in top.values}, top.lines), parse
        )
    except IKError as error:
        parser.error(f"{path}, line {error.line}: {error}" if isinstance(error, LineError) else str(error))
    out, is_merged = _place(path, top.values["out"]), whole.out == _place(path, top.values["out"])
    jobs, refused, places, names = list[Job](), list[Result](), dict[str, str](), dict[str, int]()
    for table in tables:
        take = Table(table.line, ChainMap({**table.values}, {**top.values}), {**top.lines, **table.lines}, table.error)
        name = _name(take)
        try:
            _check_take(table, take, name, names)
            job = replace(_job(path, take, parse), name=name, force=given.force, run_scripts=given.run_scripts)
            jobs.append(_in_set(job, out, is_merged, take))
            places[job.label] = f"{path}, line {table.line}"
        except LineError as error:
            refused.append(
                {"input": f"{path}, line {error.line}" + f', take "{name}"' * bool(name), "error": str(error)}
            )
    return Call(jobs, given.report, given.jobs, given.timeout, given.scheduler, given.strict, refused, places)


def _check_top(top: Table, takes: list[Table]) -> None:
    _check_keys(top, {key: kind for key, kind in KEYS.items() if key != "name"})
    for key in ("character", "out"):
        if not top.values.get(key):
            raise LineError(1, f'"{key}" is not set. Add a line such as {key} = "hero.glb" above the first take.')
    if not takes:
        raise LineError(1, 'the manifest has no take. Add [[take]] and, below it, source = "walk.bvh".')


def _check_take(own: Table, take: Table, name: str, names: dict[str, int]) -> None:
    """`names` has the line of each name so far, and gets this one."""
    if own.error:
        raise own.error
    for key in own.values.keys() & OF_THE_SET.keys():
        raise LineError(own.line_of(key), f'"{key}" is for the whole set. Move it above the first [[take]].')
    _check_keys(own, OF_A_TAKE)
    if not (take.values.get("source") or take.values.get("action")):
        raise LineError(own.line, 'the take has no clip. Give a "source", or an "action" that the character has.')
    if not name or name != shortened(name) or re.search(r"[\x00-\x1f]", name):
        raise LineError(own.line_of("name"), "a name has 1 to 63 bytes, on one line. Give another.")
    if (first := names.setdefault(name.casefold(), own.line)) != own.line:
        raise LineError(own.line_of("name"), f'the take on line {first} has that name too. Give this one a "name".')


def _check_keys(table: Table, kinds: Mapping[str, tuple[object, str]]) -> None:
    for key, value in table.values.items():
        if key not in kinds:
            raise LineError(table.line_of(key), f'unknown key "{key}". {suggestion(key, kinds)}')
        types, expected = kinds[key]
        is_right = isinstance(value, types) and (not isinstance(value, bool) or kinds[key] in (FLAG, LOOP))  # type: ignore[arg-type]
        if not is_right or (key == "loop" and str(value).lower() != "find" and isinstance(value, str)):
            raise LineError(table.line_of(key), f"{key}: expected {expected}, not {value!r}.")


def _name(take: Table) -> str:
    values = take.values
    return str(values.get("name", values.get("action") or _place(Path(), values.get("source", "")).stem)).strip()


def _place(manifest_path: Path, written: object) -> Path:
    """Paths start from the manifest's folder, and are the same on every system."""
    return manifest_path.parent / str(written).replace("\\", "/")


def _job(path: Path, take: Table, parse: Parse) -> Job:
    """The job that `bake` would make of these keys."""
    values, flags = take.values, dict[str, str]()
    for key, value in values.items():
        flag = "--" + key.replace("_", "-")
        if KEYS[key] is PATH:
            place = _place(path, value)
            if key != "out" and not place.is_file() and (key != "ground" or place.suffix):
                raise LineError(take.line_of(key), f"{key}: there is no file {str(place)!r}. Check the path.")
            value = place if key != "ground" or place.is_file() else value
        if key == "frames":
            flag = "--source-frames" if "source" in values else flag
            flags[key] = f"{flag}={':'.join(map(str, value)) if isinstance(value, list) else value}"
        elif key == "loop" and isinstance(value, str):
            flags[key] = "--find-loop"
        elif key not in ("character", "version", "name", "old_takes") and value is not False:
            flags[key] = flag if value is True else f"{flag}={value}"
    try:
        (job,) = parse(["bake", *flags.values(), "--", str(_place(path, values["character"]))], _Parser).jobs
    except IKError as error:
        message, named = str(error), {flag.partition("=")[0]: key for key, flag in flags.items()}
        keys = [named[flag] for flag in re.findall(r"--[a-z-]+", message) if flag in named]
        message = re.sub(
            r"(?:argument )?(--[a-z-]+)", lambda at: named.get(at[1], at[1][2:].replace("-", "_")), message
        )
        raise LineError(take.line_of(keys[0] if keys else "out" if "out" in message else ""), message) from None
    return replace(job, old_takes=values.get("old_takes", True) is True)


def _in_set(job: Job, out: Path, is_merged: bool, take: Table) -> Job:
    """With the file that it writes: a part of the set's one file, or a file of its own in the set's folder."""
    assert job.out is not None
    stem = re.sub(r'[<>:"/\\|?*]|^\.', "_", job.name)
    if is_merged:
        if job.out.suffix.lower() not in (".blend", ".fbx", ".glb", ".gltf", ".vrm"):
            raise LineError(take.line_of("out"), f"a {job.out.suffix} holds one clip. Give out a folder, and a format.")
        folder, digest = out.with_name(f".{out.name}.takes"), hashlib.sha256(job.name.encode()).hexdigest()[:8]
        return replace(job, merged_into=out, folder=folder, out=folder / f"{stem}.{digest}.blend")
    if stem != job.name:
        raise LineError(take.line_of("name"), f'no file can have that name. Give one such as "{stem}".')
    return replace(job, folder=out, out=out / f"{stem}{job.out.suffix}")
