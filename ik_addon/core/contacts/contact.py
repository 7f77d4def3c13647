"""A contact, its place on the ground, and what is known of contacts before the clip is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..arrays import LEVEL, Bools, Floats, Ints, applied, dot, transform


@dataclass(frozen=True, eq=False)
class Contact:
    patch: int
    span: slice  # of the take's frames
    flattest: int  # the frame on which most of the patch is down
    support: float  # how far what it rests on is above the clip's floor, in the world
    holds: bool  # or else it slides on purpose
    is_keyed: bool = False
    is_borrowed: bool = False
    is_placed: bool = False  # its spot was chosen already
    is_gross: bool = False  # it is further from resting than a capture errs, and plainly a fault all the same

    @property
    def frames(self) -> Ints:
        return np.arange(self.span.start, self.span.stop)


class Mark(NamedTuple):
    """A stance that the user has placed."""

    foot: int
    frame: int  # an index in the clip, within that stance
    matrices: Floats  # (frames of the clip, 4, 4): the middle of the sole, with the toes along Y


@dataclass(frozen=True, eq=False)
class Anchor:
    contact: Contact  # of patch -1 where a body that does not rest passes over the ground
    level: float  # the height of the clip's own support, on the flattest frame
    point: Floats  # (3,): on the plane that it rests on, on that frame
    slope: Floats  # (2,)
    is_real: bool  # or else the scene has no support there
    onward: Floats | None  # (frames of the contact, 4, 4): how moving ground carries that plane
    shift: Floats  # (3,): from where the clip has it
    lock: Floats  # (frames of the contact, 3): what keeps it still
    tilt: Floats  # (3,): a rotation vector that lays a sole on the plane
    yaw: float = 0.0
    is_fixed: bool = False  # the spot matters

    def heights(self, places: Floats) -> Floats:
        """Of the plane, under one place for each frame of the contact."""
        point, normal = self.point, np.array([*-self.slope, 1.0])
        if self.onward is not None:
            point, normal = transform(self.onward, point), applied(self.onward[:, :3, :3], normal)
        return point[..., 2] - dot((places - point) * LEVEL, normal) / np.maximum(normal[..., 2], 0.1)


def centring(lock: Floats) -> Floats:
    """The shift that spreads a correction over both ends of a stance."""
    return np.asarray(-(lock.max(0) + lock.min(0)) / 2)


class Borrowed(NamedTuple):
    """One part's contacts as another rig has them, on the frames of the clip."""

    supports: Floats  # NaN where it does not rest
    holds: Bools
    placed: Bools


@dataclass(frozen=True, eq=False)
class ContactOverrides:
    """What the user has keyed, or a retarget's source shows, on the frames of the clip."""

    contacts: Mapping[str, Bools] = field(default_factory=dict)  # by the name of the part
    slides: Bools | None = None
    borrowed: Mapping[str, Borrowed] = field(default_factory=dict)
    airborne: Bools | None = None
    nothing_slides: bool = False  # on purpose, apart from where `slides` says so
    is_retargeted: bool = False  # then a part's depth in the floor comes from its proportions, and is not meant
