"""Slide, float and penetration: the three figures that say whether feet are planted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints, inverted, norm, runs, transform
from ..outcome import Profile
from ..pose import Pose
from .lock import bearing_steps, on_plane
from .sole import Sole
from .terrain import Clearance, Terrain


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
        found = terrain.clearance(points, track.sole.links, track.frames, track.ceilings)
        floats.append(found.least[track.planted & np.isfinite(found.least)].max(initial=0.0))
        depths.append(-found.least.min())
        for span in runs(track.planted):
            on_ground = transform(inverted(track.to_world[span])[:, None], points[span])
            # Far from the ground, the foot's own lowest point says what it would stand on.
            near = np.abs(found.least[span]).max() < 0.1 * terrain.size
            heights = on_ground[..., 2] - on_ground[..., 2].min()
            clearance = Clearance(*(each[span] for each in found)) if near else on_plane(heights)
            slides.append(norm(bearing_steps(on_ground, clearance, terrain.size)).sum())
    return {"slide": float(np.mean(slides or [0.0])), "float": float(max(floats)), "penetration": float(max(depths))}


def profile(pose: Pose, foot: str, track: Track, terrain: Terrain, every: int) -> Profile:
    frames = track.frames[::every]
    points = track.sole.track(pose[frames]).points
    gap = terrain.clearance(points, track.sole.links, frames, track.ceilings[::every]).least
    sole = points[..., 2].min(axis=1)
    return Profile(foot, frames, sole, np.where(np.isfinite(gap), sole - gap, np.nan), track.planted[::every])
