"""Stages by a fingerprint of all that went into them, so that an entry whose input is unchanged is not solved again."""

import hashlib
import time
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ...core import Entry, Pose, Report, Scene
from ...core.arrays import Floats
from ...core.stack import Stage

ROUNDING = 2e-6


@dataclass(frozen=True, eq=False)
class Cached:
    stage: Stage
    report: Report  # before the later entries have run
    seconds: float


def solved(entry: Entry, pose: Pose, scene: Scene) -> Cached:
    started = time.perf_counter()
    stage = Stage.solved(entry, pose, scene)
    return Cached(stage, stage.report(entry.title(1)), time.perf_counter() - started)


def chained(before: str, own: str) -> str:
    """The key of a stage: that of its input, and the `fingerprint` of its entry."""
    return _digest([before, own], [])


def input_key(pose: Pose, frames: Floats) -> str:
    return _digest([shape_key(pose)], [frames, *_channels(pose)])


def is_alike(one: Pose, other: Pose) -> bool:
    """Whether two reads differ by rounding alone, as those of Blender's own IK do. A solve may magnify that."""
    if len(one) != len(other) or shape_key(one) != shape_key(other):
        return False
    size = max(float(np.ptp(one.skeleton.rest[:, :3, 3])), 1.0)
    pairs = zip(_channels(one), _channels(other), (size, 1.0, 1.0, 0.0), strict=True)
    return all(np.abs(ours - theirs).max() <= ROUNDING * scale for ours, theirs, scale in pairs)


def _channels(pose: Pose) -> list[Floats]:
    """Transposed, which is how they lie in memory."""
    return [each.T for each in (pose.translation, pose.rotation, pose.scale, pose.to_world)]


def shape_key(pose: Pose) -> str:
    skeleton = pose.skeleton
    bones = [[value for name, value in vars(bone).items() if name != "rest"] for bone in skeleton.bones]
    return _digest([skeleton.name, repr(bones)], [skeleton.rest])


def fingerprint(entry: Entry, scene: Scene) -> str:
    grounds: Any = scene.grounds.values()
    arrays = [
        *scene.objects.values(),
        *(each for curve in scene.curves.values() for each in (curve.points, curve.tilts)),
        *scene.bases.values(),
        *scene.markers.values(),
        *([] if scene.blending is None else [scene.blending]),
        *(each for pose in scene.rigs.values() for each in _channels(pose)),
        *(array for ground in grounds for array in ground.arrays()),
        *(getattr(skin, each.name) for skin in (scene.skin, *scene.skins.values()) if skin for each in fields(skin)),
    ]
    settings = repr((id(type(entry.constraint)), replace(entry, name="")))
    rigs = [shape_key(pose) for pose in scene.rigs.values()]
    return _digest([settings, *rigs, repr((scene.fps, scene.metres, scene.riders, list(scene.markers)))], arrays)


def _digest(texts: Iterable[str], arrays: Iterable[Any]) -> str:
    digest = hashlib.sha256("\0".join(texts).encode(errors="replace"))
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]
