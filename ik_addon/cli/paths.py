"""Which files a call reads, and where it writes."""

import argparse
import os
from pathlib import Path

from ..jobs.calls import EXAMPLE, Job
from ..jobs.ledger import Ledger

TABLE_FORMATS = ("csv", "mot", "h")
OUTPUT_FORMATS = ("blend", "bvh", "fbx", "glb", "gltf", "vrm", *TABLE_FORMATS)
INPUT_SUFFIXES = (".blend", ".bvh", ".fbx", ".glb", ".gltf", ".vrm")
PREVIEW_FORMATS = ("png", "jpg", "mp4")


def expanded(parser: argparse.ArgumentParser, text: str, out: Path | None) -> list[tuple[str, Path]]:
    """The clips that a folder or a pattern stands for, each with its place in the tree. Outputs are left out."""
    path = Path(text)
    wild = next((at for at, part in enumerate(path.parts) if set(part) & set("*?[")), None)
    if not path.is_dir() and (wild is None or path.exists()):
        return [(text, Path())]
    base, pattern = (path, "**/*") if path.is_dir() else (Path(*path.parts[:wild]), "/".join(path.parts[wild:]))
    clips = sorted(each for each in base.glob(pattern) if each.suffix.lower() in INPUT_SUFFIXES and each.is_file())
    clips = [each for each in clips if not any(part.startswith(".") for part in each.relative_to(base).parts)]
    if out and base.resolve() != out.resolve() and out.resolve() not in base.resolve().parents:
        clips = [each for each in clips if out.resolve() not in each.resolve().parents]
    if not clips:
        parser.error(f"there is no clip in {text}. Give files that end in one of: {', '.join(INPUT_SUFFIXES)}.")
    return [(str(each), each.parent.relative_to(base)) for each in clips]


def sources(parser: argparse.ArgumentParser, text: str, out: Path | None) -> list[tuple[str, Path]]:
    """As `expanded`, without what cannot be a source: a .blend, and the file that an earlier run wrote to `out`."""
    found = expanded(parser, text, out)
    if found[0][0] != text:
        result = out.resolve() if out and out.is_file() and Ledger(out.parent).is_ours(out) else None
        found = [each for each in found if not each[0].lower().endswith(".blend") and Path(each[0]).resolve() != result]
    if not found:
        parser.error(f"there is no source in {text}. Give .bvh, .fbx or glTF files.")
    return found


def output(parser: argparse.ArgumentParser, given: argparse.Namespace, source: str, inside: Path, single: bool) -> Path:
    out = Path(given.out)
    suffix = out.suffix.lower()[1:]
    if single and not out.is_dir() and suffix and not given.out.endswith(("/", "\\")):
        if suffix not in OUTPUT_FORMATS:
            parser.error(f'cannot write "{out.suffix}" files. End --out in one of: {", ".join(OUTPUT_FORMATS)}.')
        if given.format not in (None, suffix):
            parser.error(f"--out ends in {out.suffix} but --format is {given.format}. Leave --format out.")
        return out
    if not out.is_dir() and (out.exists() or suffix in OUTPUT_FORMATS):
        parser.error(f"--out must be a folder here, and {out} names a file.")
    name = Path(source.removeprefix(EXAMPLE))
    own = {"vrm": "glb"}.get(name.suffix.lower()[1:], name.suffix.lower()[1:])
    return out / inside / f"{name.stem}.{given.format or (own if own in OUTPUT_FORMATS else 'blend')}"


def preview(parser: argparse.ArgumentParser, text: str, out: Path, alone: bool) -> Path:
    """`text` is a file, or a format. Beside an output, the name keeps its suffix: a glTF may have textures there."""
    if text.lower().lstrip(".") in PREVIEW_FORMATS:
        return out.with_name(f"{out.name}.{text.lower().lstrip('.')}")
    formats = ", ".join(PREVIEW_FORMATS)
    if Path(text).suffix.lower()[1:] not in PREVIEW_FORMATS:
        parser.error(f'cannot render "{text}". Give --preview one of {formats}, or a file name that ends in one.')
    if not alone:
        parser.error(f"{text} would hold one of several previews. Give --preview just a format: {formats}.")
    return Path(text)


def refuse_clashes(parser: argparse.ArgumentParser, jobs: list[Job], report: Path | None, overwrite: bool) -> None:
    """No two results may go to one file, and none to an input unless that was asked for."""
    named = {
        each for job in jobs for each in (job.source, job.ground, job.recipe, job.motion, job.markers, job.map) if each
    }
    read = {_identity(Path(each)) for each in named if os.path.exists(each)}  # noqa: PTH110 (long names)
    written: set[str] = set()
    for path in filter(None, [*(each for job in jobs for each in (job.out, job.preview)), jobs[0].merged_into, report]):
        if str(path.resolve()).casefold() in written:
            parser.error(f"two results would both be written to {path}. Rename one, or bake them in separate calls.")
        written.add(str(path.resolve()).casefold())
        if not overwrite and path.exists() and _identity(path) in read:
            parser.error(f"{path} is an input. Write somewhere else{', or add --overwrite' * bool(jobs[0].out)}.")


def _identity(path: Path) -> tuple[int, int]:
    return path.stat().st_dev, path.stat().st_ino
