"""A capture in the scene: an Empty for each marker, under one for the whole. A marker's scale is zero in its gaps."""

from typing import Any

import numpy as np

from ...core import IKError
from ...core.arrays import Floats, norm
from . import read

LABEL, FIRST_TIME = "ik_stack_marker", "ik_stack_first_time"


def read_capture(holder: Any, frames: Floats) -> dict[str, Floats]:
    """World paths `(frames, 3)` by label; NaN in gaps."""
    if not holder.children:
        raise IKError(f'"{holder.name}" has no markers under it. Import a .trc or .c3d file.')
    paths = read.read_places([(each, "") for each in holder.children], frames)
    return {
        each.get(LABEL, each.name): np.where(norm(path[:, :3, 0])[:, None] > 0, path[:, :3, 3], np.nan)
        for each, path in zip(holder.children, paths, strict=True)
    }
