"""Stages by a fingerprint of all that went into them, so that an entry whose input is unchanged is not solved again."""

import hashlib
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ...core import Entry, Pose, Report, Scene
from ...core.arrays import Floats
from ...core.stack import Stage


@dataclass(frozen=True, eq=False)
class Cached:
    stage: Stage
    report: Report  # before the later entries have run
    seconds: float


class Cache:
    """A `Solver` for one run through a stack. Each fingerprint takes in the one before."""

    def __init__(self, key: str, earlier: Mapping[str, Cached]) -> None:
        self.key, self._earlier = key, earlier
        self.last: Cached | None = None

    def solve(self, entry: Entry, pose: Pose, scene: Scene) -> Stage:
        key, started = _fingerprint(self.key, entry, scene), time.perf_counter()
        if (found := self._earlier.get(key)) is None:
            stage = Stage.solved(entry, pose, scene)
            found = Cached(stage, stage.report(entry.title(1)), time.perf_counter() - started)
        self.key, self.last = key, found
        return found.stage


def input_key(pose: Pose, frames: Floats) -> str:
    return _digest([shape_key(pose)], [frames, pose.translation, pose.rotation, pose.scale, pose.to_world])


def shape_key(pose: Pose) -> str:
    skeleton = pose.skeleton
    bones = [[value for name, value in vars(bone).items() if name != "rest"] for bone in skeleton.bones]
    return _digest([skeleton.name, repr(bones)], [skeleton.rest])


def _fingerprint(before: str, entry: Entry, scene: Scene) -> str:
    grounds: Any = scene.grounds.values()
    arrays = [
        *scene.objects.values(),
        *(each for curve in scene.curves.values() for each in (curve.points, curve.tilts)),
        *scene.bases.values(),
        *scene.markers.values(),
        *(each for pose in scene.rigs.values() for each in (pose.matrices(), pose.to_world)),
        *(array for ground in grounds for array in ground.arrays()),
        *(getattr(skin, each.name) for skin in (scene.skin, *scene.skins.values()) if skin for each in fields(skin)),
    ]
    settings = repr((id(type(entry.constraint)), replace(entry, name="")))
    return _digest([before, settings, repr((scene.fps, scene.riders, list(scene.markers)))], arrays)


def _digest(texts: Iterable[str], arrays: Iterable[Any]) -> str:
    digest = hashlib.blake2b("\0".join(texts).encode(errors="replace"))
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]
