"""A job's previews. They are rendered from a copy of the scene, so they neither change nor cost its output."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy

from ..blender.baking import summary
from ..blender.comparison import files, rendering
from ..blender.comparison.rendering import Subject
from ..blender.files import failures, importing
from ..blender.storage import stored
from ..blender.storage.actions import Baked
from ..core import GroundChoice, Stack, drafts
from ..core.timeline import since_recut
from .calls import Job, Result


def check(job: Job) -> None:
    if job.preview and job.preview.suffix.lower() == ".mp4":
        files.require_encoder()


@contextmanager
def afterwards(
    job: Job, rig: Any, stack: Stack | None, bakes: Sequence[Baked], clips: Sequence[Result]
) -> Iterator[None]:
    """Render the scene as it is now, once the block has written the output. Each of `clips` is told its preview."""
    if not (path := job.preview):
        yield
        return
    stack = stack or stored.read_stack(rig, bakes[-1].frames)
    subjects = [_subject(rig, stack, baked) for baked in bakes]
    with failures.writing(path), drafts.drafting(path) as folder:
        copy, draft = folder / "scene.blend", folder / f"preview{path.suffix.lower()}"
        bpy.ops.wm.save_as_mainfile(filepath=str(copy), copy=True, relative_remap=True)
        yield
        for subject, clip, place in zip(subjects, clips, _names(path, clips), strict=True):
            importing.open_clip(copy, run_scripts=job.run_scripts)
            rendering.render(subject, draft, job.preview_width, folder)
            drafts.publish({draft: place})
            clip["preview"] = str(place)


def _subject(rig: Any, stack: Stack, baked: Baked) -> Subject:
    choices = (getattr(entry.constraint, "ground_choice", None) for _, entry in stack.active())
    measured = next((summary.as_data(each) for each in baked.reports if each.before), {})
    final = baked.reports[since_recut([report.outcome for report in baked.reports]) :]
    steps = [step for report in final for step in report.outcome.steps if step.is_foot]
    figures = measured.get("before_mm", {}), measured.get("after_mm", {})
    return Subject(
        rig.name, baked.action.name, baked.frames, next(filter(None, choices), GroundChoice()), steps, figures
    )


def _names(path: Path, clips: Sequence[Result]) -> list[Path]:
    """Several clips each put their name before the suffix, and their number too if names are alike."""
    if len(clips) == 1:
        return [path]
    names = [re.sub(r"[^\w-]+", "_", clip["action"].rpartition("|")[2]) for clip in clips]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}_{name}" for number, name in enumerate(names, 1)]
    return [path.with_name(f"{path.stem}.{name}{path.suffix}") for name in names]
