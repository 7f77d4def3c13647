"""The outcome of pointing something at a target, which Aim and Look At share."""

from collections.abc import Callable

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

    def gap(final: Pose) -> Floats:
        on_line, aim, _ = look(final, final)
        return norm(aim - on_line)

    on_line, aim, angle = look(solved, given)
    reasons = np.where(angle <= tolerance, Reason.REACHED, Reason.JOINT_LIMIT)
    return Outcome(norm(aim - on_line), reasons, places={"tip": on_line, "target": aim}, gap=gap)
