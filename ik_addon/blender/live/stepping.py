"""Reading a rig's pose in slices, where Blender has to play every frame for it."""

import time
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from ...core import Pose, Skeleton
from ...core.arrays import Floats
from ..scene import read
from ..storage import actions
from ..worker import calls
from ..worker.calls import Steps

SLICE = 0.05  # seconds
FEWEST = 16  # frames in a slice, since leaving the present frame and coming back has its own cost


def pose(rig: Any, skeleton: Skeleton, frames: Floats, with_preview: bool = False) -> Steps[Pose]:
    """The rig's own animation, or what it shows `with_preview`."""
    # A bake may lie under the clip, and show where that has no keys.
    playing: Any = nullcontext if with_preview else partial(actions.playing_source, rig)
    with playing():
        if not (with_preview or read.needs_stepping(rig)):
            return read.read_pose(rig, skeleton, frames)
    parts, start, count = [], 0, FEWEST if calls.has_window else len(frames)
    while start < len(frames):
        yield None
        started = time.perf_counter()
        with playing():
            parts.append(read.step_matrices(rig, skeleton, frames[start : start + count], with_preview))
        start, count = start + count, max(FEWEST, int(count * SLICE / (time.perf_counter() - started)))
    yield None
    with playing():
        return read.from_matrices(
            rig, skeleton, [np.concatenate(each) for each in zip(*parts, strict=True)], with_preview
        )
