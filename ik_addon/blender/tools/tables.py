"""Writing the joint angles of a solve as a table."""

from pathlib import Path
from typing import Any

import bpy

from ...core import IKError, Stack, settings
from ...core.drafts import save
from ...core.errors import listing
from ...formats import angles
from ..baking.bake import Work, read_work
from ..scene.markers import FIRST_TIME

FORMATS = (".csv", ".mot", ".h")


def save_angles(
    path: Path,
    rig: Any,
    stack: Stack | None = None,
    frame_range: tuple[float, float] | None = None,
    rate: float = 0.0,
    unit: str = "",
) -> Work:
    """Write angles at `rate` rows a second, or on every frame. Servos default to degrees, others to radians."""
    suffix = path.suffix.lower()
    if suffix not in FORMATS:
        raise IKError(f'cannot write angles as "{path.name}". End the name in one of {listing(FORMATS)}.')
    work = read_work(rig, stack, frame_range, rate)
    work.solve()
    traces = [trace for report in work.reports for trace in report.outcome.traces]
    if not traces:
        raise IKError("the stack has no joint angles to write. They come from Full Body, and from legs of servos.")
    named = (name for entry in work.stack.entries for name in settings.values_of(entry.constraint, settings.MarkerSet))
    captures, frames = [bpy.data.objects[name] for name in named if name], work.clip.frames
    times = (
        frames / work.scene.fps + captures[0].get(FIRST_TIME, 0.0)
        if captures
        else (frames - frames[0]) / work.scene.fps
    )
    if suffix != ".mot":
        traces = angles.in_unit(traces, unit or ("radians" if traces[0].pulses is None else "degrees"))
    save(path, {".csv": angles.as_csv, ".mot": angles.as_mot, ".h": angles.as_header}[suffix](times.round(9), traces))
    return work
