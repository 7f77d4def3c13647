"""The values of settings that are more than a plain number or name."""

from dataclasses import dataclass
from typing import TypeAlias

from .arrays import Floats


@dataclass(frozen=True)
class Keys:
    """A number that changes over time, in straight lines between keys."""

    frames: tuple[float, ...]
    values: tuple[float, ...]


Number: TypeAlias = float | Keys
Triple: TypeAlias = tuple[float, float, float]
Interval: TypeAlias = tuple[float, float]


@dataclass(frozen=True)
class Target:
    """A frame plus an offset in it.

    The frame is an object, a bone of that object, a bone of the solved rig if no object is named,
    or the world if neither is.
    """

    object: str = ""
    bone: str = ""
    offset: Triple = (0.0, 0.0, 0.0)
    rotation: Triple = (0.0, 0.0, 0.0)  # a further turn in that frame, as XYZ Euler angles


# An array gives world points `(frames, 3)` or matrices `(frames, 4, 4)` directly.
Place: TypeAlias = Target | Floats


@dataclass(frozen=True)
class GroundChoice:
    """The object or collection to stand on (empty: any visible mesh), one to leave out, and one to touch."""

    name: str = ""
    ignore: str = ""
    touch: str = ""
