"""A contact, and what is known of contacts before the clip is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints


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
