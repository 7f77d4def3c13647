"""Following a stack's entries through those that recut the clip."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from .arrays import Floats, resampled, runs
from .errors import IKError
from .outcome import Outcome, Step
from .recut import Recut, played_at
from .scene import Scene


def scene_on(scene: Scene, frames: Floats, constraints: Iterable[object]) -> Scene:
    """The scene on other frames of its timeline, for these constraints. Past its last frame it stands still."""
    if len(frames) == len(scene.frames) and np.allclose(frames, scene.frames):
        return scene
    at = np.interp(frames, scene.frames, np.arange(len(scene.frames)))
    grounds = (scene.grounds.get(choice) for each in constraints if (choice := getattr(each, "ground_choice", None)))
    if np.abs(at - np.arange(len(at))).max() > 0.5 and any(each and each.moves for each in grounds):
        raise IKError("an entry below stands on ground that moves, which keeps its own timing. Move that one above.")

    def moving(values: Floats) -> Floats:
        return values if len(values) == 1 else resampled(values, at)

    return replace(
        scene,
        frames=frames,
        objects={key: moving(each) for key, each in scene.objects.items()},
        bases={key: moving(each) for key, each in scene.bases.items()},
        markers={key: moving(each) for key, each in scene.markers.items()},
        curves={
            key: replace(each, points=moving(each.points), tilts=moving(each.tilts))
            for key, each in scene.curves.items()
        },
        rigs={key: played_at(each, at) for key, each in scene.rigs.items()},
        blending=None,
    )


def since_recut(outcomes: Sequence[Outcome | None]) -> int:
    """The index of the first entry that is judged by the stack's result."""
    return max((number for number, each in enumerate(outcomes, 1) if remakes(each)), default=0)


def remakes(outcome: Outcome | None) -> bool:
    return bool(outcome and outcome.recut and not outcome.recut.keeps_poses)


def final_steps(outcomes: Iterable[Outcome]) -> list[Step]:
    """The stances of the stack's result, as the entries that planted it last have them."""
    steps, are_carried = list[Step](), False
    for outcome in outcomes:
        if outcome.recut:
            steps, are_carried = [each for step in steps for each in _carried(step, outcome.recut)], True
        elif outcome.steps:
            steps, are_carried = [*(() if are_carried else steps), *outcome.steps], False
    return steps


def _carried(step: Step, recut: Recut) -> list[Step]:
    spans, foot = runs(np.isin(recut.times.round(), step.frames)), recut.twins.get(step.foot, step.foot)
    return [
        replace(step, foot=foot, frames=np.arange(span.start, span.stop), flattest=(span.start + span.stop) // 2)
        for span in spans
    ]
