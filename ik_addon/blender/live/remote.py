"""What the solver process does for the preview. It keeps its full solves, so that a draft can start from them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...core import Entry, Outcome, Pose, Report, Scene
from ...core.arrays import Floats
from ...core.contacts.warm import MOST_CHANGED
from ...core.stack import Stage
from ..worker import serving
from . import cache, state
from .cache import Cached
from .state import Results

_kept: dict[str, Cached] = {}  # by fingerprint


class Turn(NamedTuple):
    """One entry of a draft, read on the draft's frames."""

    entry: Entry
    scene: Scene
    last: str  # the fingerprint of its last full solve
    is_unchanged: bool  # apart from the pose that it is given


def solved(entry: Entry, pose: Pose, scene: Scene, key: str, in_use: set[str]) -> Cached:
    """A full solve. Those that are not `in_use` any more are forgotten."""
    for each in _kept.keys() - in_use:
        del _kept[each]
    found = cache.solved(entry, pose, replace(scene, earlier={}))  # with nothing in it, so never a draft
    assert found.stage.scene
    _kept[key] = found
    return replace(found, stage=replace(found.stage, scene=replace(found.stage.scene, earlier=None)))


def measured(key: str, carried: Floats | None, results: Results) -> Report | None:
    """The report of a full solve that is kept here, without its outcome's measures, which the window has already."""
    if key not in _kept:
        return None
    with serving.unstoppable():
        report = state.measured(_kept[key].report, carried, results)
    none: Any = None
    return replace(report, outcome=replace(report.outcome, **dict.fromkeys(measures_of(report.outcome), none)))


def measures_of(outcome: Outcome) -> dict[str, Any]:
    return {name: value for name, value in vars(outcome).items() if callable(value)}


def drafted(pose: Pose, turns: list[Turn], frames: slice, weights: Floats) -> Pose:
    """`pose`, on these `frames` of the clip, after the `turns`. It is new where it has `weights`."""
    with serving.unstoppable():
        for entry, scene, key, is_unchanged in turns:
            last = _kept[key].stage if key in _kept else None
            if not (last and last.entry and last.scene):
                pose = Stage.solved(entry, pose, scene).pose
            elif is_unchanged and (warm := _from_last(last, pose, frames, weights)):
                pose = warm
            else:
                learnt = replace(scene, skins=last.scene.skins, memory=dict(last.scene.memory or {}))
                pose = Stage.solved(entry, pose, learnt).pose
    return pose


class _NoWarmStart(Exception):
    pass


class _OnlyDrafts(NamedTuple):
    """Stands for what a solve left in `Scene.earlier`, so that no full solve follows where that cannot serve.

    Nor is a draft measured, which takes as long as solving it: the panel shows the last full solve's figures.
    """

    left: Any

    def drafted(self, *given: Any) -> Any:
        if (draft := self.left.drafted(*given, measures=False)) is None:
            raise _NoWarmStart
        return draft


def for_drafts(earlier: dict[object, Any]) -> dict[object, Any]:
    return {key: _OnlyDrafts(each) for key, each in earlier.items()}


def _from_last(last: Stage, pose: Pose, frames: slice, weights: Floats) -> Pose | None:
    assert last.entry and last.scene
    if not last.scene.earlier or len(pose) > MOST_CHANGED * len(last.pose):
        return None
    warm = replace(last.scene, earlier=for_drafts(last.scene.earlier))
    try:
        return Stage.solved(last.entry, spliced(last.input_pose, pose, frames, weights), warm).pose[frames]
    except _NoWarmStart:
        return None


def spliced(whole: Pose, part: Pose, frames: slice, weights: Floats) -> Pose:
    """`whole`, blended toward `part` on those `frames`."""
    result, mixed, used = whole.copy(), whole[frames].blended(part, weights), np.flatnonzero(weights)
    for name in ("translation", "rotation", "scale"):
        getattr(result, name)[frames.start + used] = getattr(mixed, name)[used]
    return result
