"""The outcomes that types with a target share: of reaching it, and of pointing at it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Floats, angle_between, norm
from ..outcome import Outcome, Reason
from ..pose import Pose
from ..scene import Scene
from ..values import Place


def pointed(
    sight: Callable[[Pose], tuple[Floats, Floats]],
    target: Place,
    solved: Pose,
    given: Pose,
    scene: Scene,
    tolerance: float,
) -> Outcome:
    """`sight` gives a ray's start and direction. The miss is at the target's distance. `tolerance` is an angle."""

    def look(pose: Pose, targets_of: Pose) -> tuple[Floats, Floats, Floats]:
        (start, direction), aim = sight(pose), scene.locate(target, targets_of)[:, :3, 3]
        return start + direction * norm(aim - start)[:, None], aim, angle_between(direction, aim - start)

    on_line, aim, angle = look(solved, given)
    reasons = np.where(angle <= tolerance, Reason.REACHED, Reason.JOINT_LIMIT)
    outcome = Outcome(norm(aim - on_line), reasons, places={"tip": on_line, "target": aim})
    return reaching(outcome, lambda final: look(final, final)[0], target, scene)


def reaching(outcome: Outcome, tip: Callable[[Pose], Floats], target: Place, scene: Scene) -> Outcome:
    """The outcome of bringing a `tip` to a target, made to hold for other poses too."""
    return replace(outcome, tip=tip, gap=lambda final: norm(tip(final) - scene.locate(target, final)[:, :3, 3]))
