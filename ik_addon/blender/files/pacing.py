"""Takes that have a frame rate of their own, on their way through exporters that sample the scene's whole frames.

Such a take is stretched until its keys lie on whole frames, and is then written at its own rate. The scene is used up.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..scene import takes, timing
from ..storage import actions
from ..storage.actions import Baked

RATE = "rate"  # in the mark of a bake that was stretched: the frames that now make a second


def on_whole_frames(rig: Any, baked: Baked) -> Baked:
    """The rig's own clips are at the scene's rate, in step with whatever else moves there, and stay as they are."""
    mark, frames = baked.action[actions.MARK], baked.frames
    if len(frames) < 2 or not (mark.get("retargeted") or mark.get("retimed")):
        return baked
    whole = round(frames[0]) + np.arange(float(len(frames)))
    if np.abs(frames - whole).max() < timing.ROUNDING:
        return baked
    factor = (len(frames) - 1) / (frames[-1] - frames[0])
    parts = (takes.part_of(owner, rig, baked.source) for owner in takes.companions(rig) if baked.source)
    stretched = {baked.action, *(part.action for part in parts if part and part.action != baked.source)}
    timing.stretch(stretched, factor, frames[0], whole[0])
    for action in stretched:
        action.use_frame_range = False
    for stance in mark.get("stances", ()):
        stance["first"], stance["last"] = np.interp([stance["first"], stance["last"]], frames, whole).round().tolist()
    mark[RATE] = timing.key_rate() * factor
    return replace(baked, frames=whole)


def file_rate(rates: Iterable[float]) -> float:
    """For a format that states one rate, at which engines sample all takes: the highest that is a usual one."""
    usual = (rate for rate in rates if min(abs(each - round(each)) for each in (rate, rate * 1.001)) < 0.005)
    return max(usual, default=timing.frame_rate())
