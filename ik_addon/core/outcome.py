"""What a constraint says about its own solve."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum, unique
from typing import NamedTuple, TypeAlias

import numpy as np

from .arrays import Bools, Floats, Ints, norm
from .inspection import Finding, Inspection
from .pose import Pose
from .recut import Recut

# Of the rig's size, about 1 mm on a human: more than single precision and Blender's own IK leave, and unseen.
UNMOVED = 5e-4
Gap: TypeAlias = Callable[[Pose], Floats]


@unique
class Reason(IntEnum):
    REACHED = 0
    OUT_OF_REACH = 1
    NO_GROUND = 2
    JOINT_LIMIT = 3
    OUT_OF_ITERATIONS = 4
    OBSTACLE = 5
    SOFT_REACH = 6
    SPEED_LIMIT = 7
    LOOP_OPEN = 8
    MOVED_BY_A_LATER_ENTRY = 9
    MOVED_BY_THE_RIG = 10  # by Blender's own constraints or drivers
    MOVED_BY_KEY_REDUCTION = 11
    KEPT_AS_IT_WAS = 12  # wholly or in part, since the result was worse
    DOUBTFUL_MAP = 13
    NO_FOOTHOLD = 14
    LEANING = 15  # these three are of a retargeted body
    OFF_THE_FLOOR = 16
    PULLED_APART = 17
    ENDS_UNLIKE = 18  # the frames that were joined into a loop
    SLIDING = 19
    IN_THE_GROUND = 20
    SLIDE_KEPT_AS_MEANT = 21
    HEIGHT_KEPT_AS_MEANT = 22  # on a support that the scene lacks, or in the air
    INSIDE_ITSELF = 23
    FLOATING = 24
    INSIDE_THE_SET = 25
    NO_WAY_THROUGH = 26
    FADED_OUT = 27  # by the entry's own influence

    @property
    def label(self) -> str:
        name = self.name.lower().replace("_", " ")
        return (
            f"held by {name}"
            if self in (Reason.JOINT_LIMIT, Reason.OBSTACLE, Reason.SOFT_REACH, Reason.SPEED_LIMIT)
            else name
        )


@dataclass(frozen=True, eq=False)
class Step:
    """One stance of a foot, or one rest of another part, as it was planted."""

    foot: str
    frames: Ints  # indices in the clip
    flattest: int
    sole: Floats  # (points, 3), in the world on the flattest frame
    forward: Floats  # (3,)
    is_foot: bool = True  # or else `foot` names another part
    on: str = ""  # the object of the set that it rests on; empty for the ground


@dataclass(frozen=True, eq=False)
class Trace:
    """A column of a table of angles."""

    name: str
    unit: str
    values: Floats  # (frames,)
    pulses: Floats | None = None  # of a servo, in microseconds; NaN where its angle has none


@dataclass(frozen=True)
class Concern:
    """Frames to look at."""

    first: int  # indices in the clip
    last: int
    what: str
    length: float
    kept: bool  # whether the input was kept there, so that it did not come to this


@dataclass(frozen=True)
class Review:
    """What an entry did to its input, apart from what it set out to do."""

    harm: Mapping[str, float]  # the largest of each kind
    changed: bool
    concerns: tuple[Concern, ...]


class Overlap(NamedTuple):
    """How deep a body is in itself."""

    depths: Floats  # (frames,), in the world
    limit: float  # past this it shows
    parts: tuple[str, str]  # where it is deepest: a part of a limb, and what that is in


class Fault(NamedTuple):
    finding: Finding
    reason: Reason


@dataclass(frozen=True, eq=False)
class Outcome:
    missed: Floats  # (frames,), in world units
    reasons: Ints  # (frames,), values of `Reason`
    notes: tuple[str, ...] = ()
    inspect: Callable[[Pose], Inspection] | None = None  # how a pose meets the ground. The stack asks before and after
    is_draft: bool = False  # it was solved only around an edit; see `Scene.earlier`
    faults: tuple[Fault, ...] = ()  # what that finds past the limits
    places: Mapping[str, Floats] = field(default_factory=dict)  # world points (frames, 3): "tip", "target", "pole"
    steps: tuple[Step, ...] = ()
    figures: Mapping[str, float] = field(default_factory=dict)  # further named lengths
    traces: tuple[Trace, ...] = ()
    gap: Gap | None = None  # what `missed` would be for another pose; None if the entry has no aim to miss
    tip: Callable[[Pose], Floats] | None = None  # and where the "tip" of `places` would be
    review: Callable[[Pose], Review] | None = None  # of the pose that the entry hands on
    anatomy: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the bones that it took for each role
    angles: Callable[[Pose], dict[str, float]] | None = None  # in degrees, between each limb and its source
    overlap_of: Callable[[Pose], Overlap] | None = None
    avoids_overlap: bool = True  # or else it is only measured, and no fault
    unmapped: tuple[str, ...] = ()  # the bones that a retarget has no driver for
    lines: Floats | None = None  # (count, 2, 3) in the world, for the viewport
    carried: Floats | None = None  # (frames, 4, 4): a motion of the whole body, which is no fault of earlier entries
    recut: Recut | None = None  # the clip that the stack goes on with, which may have other frames
    held: Mapping[str, Floats] = field(default_factory=dict)  # bones that it holds in the world, and how firmly

    @classmethod
    def reached(cls, frames: int) -> "Outcome":
        return cls(np.zeros(frames), np.zeros(frames, int))

    def measured_on(self, final: Pose, mover: Reason, slack: float = 0.0) -> "Outcome":
        """This outcome, true of a pose that `mover` has changed since. It may do so by `slack` without blame."""
        if self.gap is None:
            return self
        gap, rests = self.gap(final), final.skeleton.rest[:, :3, 3]
        tolerance = UNMOVED * float(norm(np.ptp(rests, axis=0) * norm(final.to_world[0, :3, :3].T)))
        lost, won = gap > self.missed + tolerance + slack, (gap <= tolerance) & (self.missed > tolerance)
        missed = np.where(np.abs(gap - self.missed) > tolerance, gap, self.missed)
        places = {**self.places, "tip": self.tip(final)} if self.tip and lost.any() else self.places
        return replace(
            self, places=places, missed=missed, reasons=np.select([lost, won], [mover, Reason.REACHED], self.reasons)
        )

    def with_overlap(self, overlap: Overlap) -> "Outcome":
        """With the frames on which the body is too deep in itself, unless they have another reason."""
        is_free = np.isin(self.reasons, [Reason.REACHED, Reason.INSIDE_ITSELF])
        is_deep = (overlap.depths > overlap.limit) & self.avoids_overlap
        return replace(
            self,
            missed=np.where(
                is_free & (is_deep | (self.reasons != Reason.REACHED)), overlap.depths * is_deep, self.missed
            ),
            reasons=np.where(is_free, is_deep * Reason.INSIDE_ITSELF, self.reasons),
        )

    def with_faults(self, faults: Iterable[Fault]) -> "Outcome":
        """With these in place of its own. Each frame has the reason of its largest, unless it has another."""
        faults = tuple(sorted(faults, key=lambda each: each.finding.length))
        is_free = np.isin(self.reasons, [Reason.REACHED, *(each.reason for each in self.faults)])
        missed, reasons = np.zeros(len(self.missed)), np.zeros(len(self.missed), int)
        for finding, reason in faults:
            missed[finding.frames], reasons[finding.frames] = finding.length, reason
        return replace(self, missed=missed, reasons=np.where(is_free, reasons, self.reasons), faults=faults)

    def inspected(self, final: Inspection, mover: Reason) -> "Outcome":
        """This outcome, true of the `final` pose. What is new there, or twice as large, is the fault of `mover`."""
        known = defaultdict[tuple[str, str], list[Fault]](list)
        for each in self.faults:
            known[each.finding.kind, each.finding.part].append(each)

        def reason(new: Finding) -> Reason:
            alike = (each for each in known[new.kind, new.part] if each.finding.overlaps(new.frames))
            return next((each.reason for each in alike if 2 * each.finding.length >= new.length), mover)

        return self.with_faults(Fault(each, reason(each)) for each in final.faults)

    def summary(self) -> str:
        """One line, such as "reached" or "out of reach on 3 of 50 frames"."""
        counts = np.bincount(self.reasons, minlength=len(Reason))
        failures = [
            f"{reason.label} on {counts[reason]} of {len(self.reasons)} frames"
            for reason in Reason
            if reason and counts[reason]
        ]
        return ", ".join(failures) or Reason.REACHED.label


def drift(points_of: Callable[[Pose], Floats], solved: Pose, missed: Floats, counts: Bools | bool = True) -> Gap:
    """The gap of an entry whose aim is met while points `(frames, points, 3)` stay where `solved` has them."""
    placed = points_of(solved)
    return lambda pose: np.maximum(missed, (norm(points_of(pose) - placed) * counts).max(1, initial=0.0))
