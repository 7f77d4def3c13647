"""How often a clip is sampled for a bake: as the clip that drives it is keyed, unless the stack asks for a rate."""

import math
from typing import Any

import bpy
import numpy as np

from ...core import Retime, Stack, settings
from . import curves, timing

SLOWEST = 24.0  # samples a second: fewer would miss the moments at which feet land


def spacing_for(stack: Stack) -> float:
    """Frames from one sample to the next."""
    constraints = [entry.constraint for _, entry in stack.active()]
    rates = [each.fps for each in constraints if isinstance(each, Retime) and isinstance(each.fps, int | float)]
    if rate := next(filter(None, rates[::-1]), 0.0):
        return timing.key_rate() / rate / math.ceil(SLOWEST / rate - 0.01)
    names = (name for each in constraints for name in settings.values_of(each, settings.ArmatureName))
    return min((key_spacing(bpy.data.objects[name]) for name in names if name in bpy.data.objects), default=1.0)


def key_spacing(rig: Any) -> float:
    """Of the grid that a rig's keys lie on. That is whole frames, unless its clip was made at another rate."""
    keyed = curves.playing(rig).values() if curves.plays_as_keyed(rig) else ()
    fullest = max(keyed, key=lambda curve: len(curve.keyframe_points), default=None)
    if fullest is None or len(fullest.keyframe_points) < 3:
        return 1.0
    times = curves.keys(fullest)[:, 0].astype(float)
    times -= times[0]
    gaps = np.diff(times)
    least = max(float(np.median(gaps[gaps < 1.5 * gaps.min() + 1e-6])), 1e-3)
    spacing = times[-1] / max(np.round(gaps / least).sum(), 1)

    def lie_on(grid: float) -> bool:
        return bool(np.abs(times / grid - np.round(times / grid)).max() < 0.05)  # files round their times

    if (lie_on(1.0) and least > 0.99) or not lie_on(spacing):
        return 1.0
    return spacing / math.ceil(spacing * SLOWEST / timing.key_rate() - 0.01)
