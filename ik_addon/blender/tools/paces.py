"""How long a walk is, and how fast on each frame: from the rig's speed, the path and the ground."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...core import Curve, FootPlant, IKError
from ...core.arrays import LEVEL, Floats, norm
from ...core.locomotion import along, fitting, pacing
from ...core.locomotion.pacing import Pace
from ...core.locomotion.walk import WalkCycle
from ..scene import curves, timing
from ..scene.gather import Clip
from ..scene.ground import read_ground
from ..storage.frames import clip_frames

ATTEMPTS, NEAR_ENOUGH = 5, 0.1  # to end fitted steps so many legs from the end of the path


class Manner(NamedTuple):
    on_root: bool = False  # or else the object travels
    stops: bool = False  # whether it starts and ends standing
    last_frame: float | None = None


def pace_of(
    rig: Any, clip: Clip, gait: WalkCycle, planting: FootPlant, line: Curve | None, manner: Manner, keyed_speed: Any
) -> tuple[Pace, Floats]:
    """Also returns how far the body will have come on each frame, once it is planted."""
    fps, start, last = timing.key_rate(), round(clip.frames[0]), manner.last_frame
    if last is None and line is None:
        last = max(timing.scene_range()[1], start + gait.period * fps)
    length = float(norm(np.diff(line.points[0] * LEVEL, axis=0)).sum()) if line else np.inf
    steady = curves.sample(keyed_speed, np.array([keyed_speed.range()[1]]))[0] if keyed_speed else 0.0
    steady = steady if keyed_speed else rig.ik_stack.walk_speed or norm(gait.velocity)

    def paced(distance: float) -> Pace:
        end = last
        if end is None:
            seconds = distance / steady if steady > 0 else 0.0
            end = max(keyed_speed.range()[1] if keyed_speed else start, start) + (seconds + 3) * fps
        frames = clip_frames(rig, (start, round(end)))
        speeds = np.maximum(curves.sample(keyed_speed, frames), 0.0) if keyed_speed else np.full(len(frames), steady)
        if not speeds.any():
            raise IKError("the walk's speed is zero on every frame. Key a higher one, or clear its keys.")
        if last is None or manner.stops:
            speeds = pacing.until(speeds, 1 / fps, distance, manner.stops)
        return pacing.pace(gait, np.pad(speeds, (0, 0 if last is None else len(frames) - len(speeds))), 1 / fps)

    def fitted(pace: Pace) -> Floats:
        pose, frames = along.restrided(gait, pace, line, 1 / fps), start + np.arange(len(pace.phases), dtype=float)
        pose = replace(pose, to_world=along.placing(gait, pace.distances, line) @ pose.to_world)
        ground = read_ground(planting.ground_choice, rig, frames, pose[::8].heads().reshape(-1, 3))
        come = fitting.walked(pose, gait.anatomy, clip.skin(rig), ground, 1 / fps) if ground else pace.distances
        return come - come[0] if come.any() else pace.distances

    # Fitted steps are shorter on stairs, so the walk needs more of them to get to the end.
    pace, distance = paced(length), length
    if not planting.fit_steps or len(pace.phases) < 3:
        return pace, pace.distances
    tried = {distance: (pace, come := fitted(pace))}
    for _ in range(ATTEMPTS if line and (last is None or manner.stops) else 0):
        if abs(length - come[-1]) < NEAR_ENOUGH * gait.anatomy.leg or pace.distances[-1] < 0.99 * distance:
            break
        short, long = (
            [each for each, (_, own) in tried.items() if (own[-1] > length) == side] for side in (False, True)
        )
        distance = (max(short) + min(long)) / 2 if short and long else distance * length / come[-1]
        tried[distance] = (pace := paced(distance)), (come := fitted(pace))
    return min(tried.values(), key=lambda each: abs(length - each[1][-1]))  # a step more or less may jump past the end
