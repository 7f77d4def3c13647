"""Self-collision for a rig's own clip, as a step before another constraint's solve."""

from dataclasses import replace
from functools import wraps
from typing import Any

from ..arrays import norm
from ..body import followers
from ..body.binding import Solve
from ..body.figure import Figure, figure_of
from ..body.legs import with_tips
from ..body.reference import reference_of
from ..body.volume import Volume, volume_of
from ..errors import IKError
from ..measure.overlap import overlap_of
from ..outcome import Outcome, Review
from ..pose import Pose
from ..scene import Scene
from .correcting import corrected

NO_VOLUME = "Self-collision needs the skin of an upright body with two legs, and this rig has none. It was left out."


def with_self_collision(solve: Solve[Any]) -> Solve[Any]:
    """For a constraint with the settings `self_collision` and `soft_parts`. One that `only_measures` always measures.

    The limbs are moved first, so that the constraint has the last word on contacts with the ground.
    """

    @wraps(solve)
    def wrapped(constraint: Any, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        if not (constraint.self_collision or constraint.only_measures):
            return solve(constraint, pose, scene)
        if (found := _body(pose, scene, constraint.soft_parts)) is None:
            solved, outcome = solve(constraint, pose, scene)
            return solved, replace(outcome, notes=outcome.notes + (NO_VOLUME,) * constraint.self_collision)
        (figure, volume), cleared, moved = found, pose, 0.0
        if not constraint.only_measures:
            cleared = corrected(with_tips(pose, figure.anatomy.tips), figure, volume, scene.step).of_first(
                pose.skeleton
            )
            followers.follow(cleared, followers.following(pose))
            joints = [bone for bone in figure.anatomy.joints if bone < len(pose.skeleton)]
            moved = float(norm(cleared.heads(joints) - pose.heads(joints)).max())
        solved, outcome = solve(constraint, cleared if moved else pose, scene)

        def review(result: Pose) -> Review:
            assert outcome.review is not None
            own, furthest = outcome.review(result), float(norm(result.heads(joints) - pose.heads(joints)).max())
            return replace(own, harm={**own.harm, "moved": furthest}, changed=True)

        return solved, replace(
            outcome,
            review=review if moved and outcome.review else outcome.review,
            overlap_of=lambda final: overlap_of(volume, with_tips(final, figure.anatomy.tips), scene.step),
            avoids_overlap=constraint.self_collision,
        )

    return wrapped


def _body(pose: Pose, scene: Scene, soft_parts: str) -> tuple[Figure, Volume] | None:
    if scene.skin is None:
        return None
    try:
        figure = figure_of(pose, scene.skin)
    except IKError:
        return None
    volume = volume_of(
        figure, reference_of(with_tips(pose, figure.anatomy.tips), figure, False), scene.skin, soft_parts
    )
    return None if volume is None or volume.is_guessed else (figure, volume)
