"""How a bone may turn. Joints belong to the skeleton, so every solver obeys the same ones."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from . import quaternions
from .arrays import Floats
from .errors import IKError
from .settings import BoneName, Choice, Direction, Factors, Range
from .values import Interval, Triple

KINDS = (
    ("ball", "Swings about X and Z, and twists about Y"),
    ("hinge", "Turns about X alone"),
    ("universal", "Swings about X and Z, and does not twist"),
    ("locked", "Keeps its animated pose"),
)
MOVING = {"ball": "xyz", "hinge": "x", "universal": "xz", "locked": "xyz"}


@dataclass(frozen=True)
class Joint:
    """Ranges are from rest, about the bone's own axes. As in Blender, x and z bound one ellipse"""

    bone: Annotated[str, BoneName("Bone that starts at this joint")]
    x: Annotated[Interval | None, Range("Least and most turn about X")] = None
    y: Annotated[Interval | None, Range("Least and most twist about Y")] = None
    z: Annotated[Interval | None, Range("Least and most turn about Z")] = None
    kind: Annotated[str, Choice("Which ways the joint turns", KINDS)] = "ball"
    axis: Annotated[Triple, Direction("The joint's X axis, in the bone's own axes")] = (1.0, 0.0, 0.0)
    stiffness: Annotated[Triple, Factors("How much it resists about X, Y and Z; at 1 it does not turn")] = (0, 0, 0)

    def validate(self) -> None:
        for name in "xyz":
            if name not in MOVING[self.kind] and any(getattr(self, name) or ()):
                raise IKError(f'a {self.kind} joint does not turn about {name}. Remove "{name}", or set "axis".')

    @property
    def ranges(self) -> Floats:
        """`(3, 2)`, infinite where there is no limit."""
        given = [getattr(self, name) if name in MOVING[self.kind] else (0.0, 0.0) for name in "xyz"]
        return np.array([(-np.inf, np.inf) if each is None or self.kind == "locked" else each for each in given], float)

    @property
    def weights(self) -> Floats:
        """How readily it turns about each axis."""
        low, high = self.ranges.T
        return np.clip(1 - np.array(self.stiffness, float), 0.0, 1.0) * (high > low) * (self.kind != "locked")

    @property
    def is_round(self) -> bool:
        """Whether it is alike in every direction, so that its axes do not matter."""
        return bool(np.isinf(self.ranges).all() and np.ptp(self.weights) == 0)

    @property
    def frame(self) -> Floats:
        """The joint's axes as the columns of a matrix, in the bone's own axes."""
        return quaternions.to_matrix(quaternions.between(np.eye(3)[0], np.array(self.axis, float), np.eye(3)[1]))

    @property
    def hinge(self) -> int | None:
        """The one axis of `frame` that it turns about, if it is a hinge."""
        moving = np.flatnonzero(np.diff(self.ranges)[:, 0] > 0)
        return int(moving[0]) if len(moving) == 1 else None


FREE = Joint("")
