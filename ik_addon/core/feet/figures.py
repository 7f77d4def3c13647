"""Slide, float and penetration: the three figures that say whether feet are planted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints, norm, runs, transform
from ..pose import Pose
from .lock import bearing_steps
from .sole import Sole
from .terrain import Terrain


@dataclass(frozen=True, eq=False)
class Track:
    """What one foot stands on, over the frames of one take."""

    sole: Sole
    frames: Ints  # indices in the clip
    planted: Bools
    ceilings: Floats
    to_world: Floats  # (frames, 4, 4), from the ground space of the stance


def measure(pose: Pose, tracks: Sequence[Track], terrain: Terrain) -> dict[str, float]:
    """The mean travel of a stance, a planted sole's greatest height, and any sole's greatest depth."""
    slides, floats, depths = [], [0.0], [0.0]
    for track in tracks:
        points = track.sole.track(pose[track.frames]).points
        gaps, least = terrain.clearance(points, track.sole.links, track.frames, track.ceilings)
        floats.append(least[track.planted & np.isfinite(least)].max(initial=0.0))
        depths.append(-least.min())
        for span in runs(track.planted):
            on_ground = transform(np.linalg.inv(track.to_world[span])[:, None], points[span])
            heights = np.where(np.isfinite(gaps[span]).any(1, keepdims=True), gaps[span], on_ground[..., 2])
            slides.append(norm(bearing_steps(on_ground, heights, terrain.size)).sum())
    return {"slide": float(np.mean(slides or [0.0])), "float": float(max(floats)), "penetration": float(max(depths))}
