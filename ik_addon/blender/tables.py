"""Writing the joint angles of a solve as a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy

from ..core import IKError, Report
from ..core.arrays import Floats
from ..core.errors import listing
from ..core.text import save
from ..formats import angles
from .markers import FIRST_TIME

FORMATS = (".csv", ".mot")


def save_angles(path: Path, rig: Any, frames: Floats, reports: Sequence[Report]) -> None:
    traces = [trace for report in reports for trace in report.outcome.traces]
    if path.suffix.lower() not in FORMATS:
        raise IKError(f'cannot write angles as "{path.name}". End the name in one of {listing(FORMATS)}.')
    if not traces:
        raise IKError("the stack has no joint angles to write. They come from Full Body entries.")
    render = bpy.context.scene.render
    captures = [
        each.full_body.capture for each in rig.ik_stack.entries if each.type == "full_body" and each.full_body.capture
    ]
    seconds = render.fps_base / render.fps
    times = frames * seconds + captures[0].get(FIRST_TIME, 0.0) if captures else (frames - frames[0]) * seconds
    save(path, (angles.as_mot if path.suffix.lower() == ".mot" else angles.as_csv)(times.round(9), traces))
