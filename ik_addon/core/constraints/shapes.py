"""Spheres and capsules that bones keep out of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ..arrays import Floats
from ..pose import Pose
from ..scene import Scene
from ..settings import Length, Picker
from ..values import Number, Place


@dataclass(frozen=True)
class Capsule:
    center: Annotated[Place, Picker("Centre of the sphere, or one end of the capsule")]
    radius: Annotated[Number, Length("Radius in the world")]
    end: Annotated[Place | None, Picker("The capsule's other end; without one it is a sphere")] = None


def capsules(shapes: Sequence[Capsule], pose: Pose, scene: Scene) -> tuple[Floats, Floats]:
    """World ends `(frames, shapes, 2, 3)` and radii `(frames, shapes)`."""
    ends = [
        [scene.locate(place, pose)[:, :3, 3] for place in (each.center, each.center if each.end is None else each.end)]
        for each in shapes
    ]
    radii = np.reshape([scene.sample(each.radius) for each in shapes], (-1, len(pose)))
    return np.moveaxis(np.reshape(ends, (-1, 2, len(pose), 3)), 2, 0), radii.T
