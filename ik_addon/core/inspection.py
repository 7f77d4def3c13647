"""What the measure finds, and the limits that make a verdict of it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from .arrays import Bools, Floats, Ints

SLIDE, FLOAT, PENETRATION, NO_GROUND = "slide", "float", "penetration", "no ground"
AGAINST_OBJECTS = {PENETRATION: "inside", FLOAT: "gap", SLIDE: "slip"}
Length: TypeAlias = float  # inside `Limits`, that name is a field's
HUMAN = 0.85  # metres: the size of a body for which the usual limits are meant


class Limits(NamedTuple):
    """The most that each figure may be, in the world."""

    slide: float
    worst_slide: float
    float: float
    penetration: Length

    @classmethod
    def usual(cls, size: Length, metres: Length) -> "Limits":
        """In a world whose unit has these `metres`. A giant, or a rig in other units, is judged as if it were human."""
        scale = size / HUMAN if size * metres > 2 * HUMAN else 1 / metres
        return cls(*(each * scale for each in USUAL))


USUAL = Limits(0.005, 0.02, 0.01, 0.005)  # metres


class Finding(NamedTuple):
    """One contact's slide or float, or the depth of one stay in the ground."""

    kind: str
    part: str
    frames: slice  # indices in the clip
    length: float
    is_marked: bool = False  # by the user, as meant. It is listed, and counts in no figure
    on: str = ""  # the object of the set; empty for the ground

    def overlaps(self, frames: slice) -> bool:
        return self.frames.start < frames.stop and frames.start < self.frames.stop


@dataclass(frozen=True, eq=False)
class Profile:
    """A foot and the ground under it, seen from the side."""

    foot: str
    frames: Ints  # indices in the clip
    sole: Floats  # the height of its lowest point
    ground: Floats  # as far below that as the sole is from the ground; NaN where there is none
    planted: Bools


@dataclass(frozen=True, eq=False)
class Inspection:
    findings: tuple[Finding, ...]
    limits: Limits
    notes: tuple[str, ...] = ()
    profiles: tuple[Profile, ...] = ()

    def of(self, kind: str) -> list[Finding]:
        return [each for each in self.findings if each.kind == kind and not each.is_marked]

    @property
    def figures(self) -> dict[str, float]:
        """The mean and the greatest travel of a contact, a support's greatest height, and any part's greatest depth."""
        slides = self.of(SLIDE)
        # A stance that the clip's end cuts short counts for less.
        frames = np.array([each.frames.stop - each.frames.start for each in slides])
        mean = np.average([each.length for each in slides], weights=frames.clip(max=np.median(frames))) if slides else 0
        largest = (max((each.length for each in self.of(kind)), default=0.0) for kind in (SLIDE, FLOAT, PENETRATION))
        return Limits(float(mean), *largest)._asdict()

    @property
    def by_part(self) -> dict[str, dict[str, float]]:
        return {name: self.only([name]).figures for name in dict.fromkeys(each.part for each in self.findings)}

    @property
    def by_object(self) -> dict[str, dict[str, dict[str, float]]]:
        """For each object of the set and each part that meets it, the greatest depth inside, gap and slip."""
        found: dict[str, dict[str, dict[str, float]]] = {}
        for each in (each for each in self.findings if each.on):
            own = found.setdefault(each.on, {}).setdefault(each.part, dict.fromkeys(AGAINST_OBJECTS.values(), 0.0))
            own[AGAINST_OBJECTS[each.kind]] = max(own[AGAINST_OBJECTS[each.kind]], each.length)
        return found

    @property
    def past_limits(self) -> list[str]:
        """The names of the figures that are. A contact with no ground under it cannot be measured, and fails too."""
        past = [name for name, value in self.figures.items() if not value <= getattr(self.limits, name)]
        return past + ["ground"] * bool(self.of(NO_GROUND))

    @property
    def faults(self) -> list[Finding]:
        """The findings that put a figure past its limit. There are some exactly if one is."""
        slide = min(self.limits.slide if "slide" in self.past_limits else np.inf, self.limits.worst_slide)
        allowed = {SLIDE: slide, FLOAT: self.limits.float, PENETRATION: self.limits.penetration, NO_GROUND: -1.0}
        return [each for each in self.findings if not each.is_marked and not each.length <= allowed[each.kind]]

    @property
    def marked(self) -> list[Finding]:
        """What would be a fault if the user had not marked it."""
        allowed = {SLIDE: self.limits.slide, FLOAT: self.limits.float}
        return [each for each in self.findings if each.is_marked and each.length > allowed.get(each.kind, -1.0)]

    def only(self, parts: Iterable[str]) -> "Inspection":
        names = set(parts)
        return replace(self, findings=tuple(each for each in self.findings if each.part in names))
