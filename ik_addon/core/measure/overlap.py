"""How deep a body is in itself."""

import numpy as np

from ..body.volume import PosedVolume, Volume
from ..outcome import Overlap
from ..pose import Pose

MOST = 0.035  # sizes, or 3 cm on a human. Skin folds by less, and the volume is no finer than a third of it
RATE, CHUNK = 24, 1000  # frames a second that are looked at, at least; and how many at once


def overlap_of(volume: Volume, pose: Pose, step: float) -> Overlap:
    """Limbs in the trunk, neck, head, thighs and each other, beyond what their flesh gives."""
    spacing = max(int(1 / (RATE * step) + 1e-6), 1)
    looks = pose[::spacing]
    depths, deepest, parts = np.zeros(len(looks)), 0.0, ("", "")
    for start in range(0, len(looks), CHUNK):
        for other, gaps in PosedVolume(volume, looks[start : start + CHUNK].precise(), spacing * step).overlaps():
            np.maximum.at(depths, start + gaps.frames, -gaps.distances)
            if -gaps.distances.min(initial=0.0) > deepest:
                limb = volume.owners[gaps.points[gaps.distances.argmin()]]
                deepest, parts = -gaps.distances.min(), (volume.parts[limb].name, volume.parts[other].name)
    return Overlap(np.interp(np.arange(len(pose)) / spacing, np.arange(len(looks)), depths), MOST * volume.size, parts)
