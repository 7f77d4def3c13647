"""Swapping a clip's left and right."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..body import followers
from ..body.binding import on_bound_skeleton
from ..body.symmetry import symmetry_of
from ..errors import listing
from ..outcome import Outcome
from ..pose import Pose
from ..recut import Recut
from ..scene import Scene


@dataclass(frozen=True)
class Mirror:
    """Swap left and right: each bone does what its twin did, reflected in the middle of the rig"""

    type_name: ClassVar[str] = "mirror"
    reads_skins: ClassVar[bool] = True
    changes_lengths: ClassVar[bool] = True
    cuts_clip: ClassVar[bool] = True

    @on_bound_skeleton
    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        symmetry = scene.learnt("symmetry", lambda: symmetry_of(pose, scene.skin))
        solved, names = symmetry.mirrored(pose), pose.skeleton.names
        followers.follow(solved, scene.learnt("followers", lambda: followers.following(pose)))
        twins = {names[bone]: names[twin] for bone, twin in enumerate(symmetry.twins) if twin is not None}
        moves = np.ptp(pose.rotation, axis=0).max(1) > 1e-4
        alone = [name for name, is_moving in zip(names, moves, strict=True) if is_moving and name not in twins]
        return solved, replace(
            Outcome.reached(len(pose)),
            notes=(f"These have no twin, and move as before: {listing(alone)}.",) * bool(alone),
            recut=Recut(solved, scene.frames, np.arange(float(len(pose))), twins=twins),
        )
