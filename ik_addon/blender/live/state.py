"""What the preview knows of each rig. Nothing here is saved, and nothing refers to Blender data."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

from ...core import Outcome, Pose, Reason, Report
from ...core.arrays import Floats
from ...core.stack import Stage
from ..scene.gather import Clip
from .cache import Cached

# The pose after the whole stack and, if it has any, after the rig's own constraints; each with the reason for a miss.
Results: TypeAlias = tuple[tuple[Pose, Reason], ...]


@dataclass(eq=False)
class Solved:
    """One entry of the stack, solved over the clip, with what the panel and the overlay show of it."""

    stage: Stage
    key: str  # a fingerprint of all that went in
    fingerprint: str  # and of its own settings and scene
    watched: frozenset[int]  # the ids of the objects that it reads
    has_keyed_target: bool  # only such a one can stand, on the present frame, elsewhere than it was read
    cached: Cached | None = None  # None if it is muted or failed
    error: str = ""
    warnings: list[str] = field(default_factory=list)
    turned: list[str] = field(default_factory=list)
    draft: Outcome | None = None  # of the present frame alone, while that differs from the clip's
    results: Results = ()
    carried: Floats | None = None  # by later entries

    @cached_property
    def report(self) -> Report | None:
        """Measured when it is first shown, since each new entry changes the result for all above it."""
        return measured(self.cached.report, self.carried, self.results) if self.cached else None


def measured(report: Report, carried: Floats | None, results: Results) -> Report:
    report = replace(report, carried=carried)
    for pose, mover in results:
        report = report.measured_on(pose, mover)
    return report


@dataclass(eq=False)
class State:
    stale: bool = True
    clip_stale: bool = True
    edited: int | None = None  # the first entry whose settings changed since the last update
    dragged: int | None = None  # the first that needs a new draft of the frames around the present one
    clip: Clip | None = None
    entries: list[Solved] = field(default_factory=list)
    current: int = 0  # how many of those, from the top, nothing has happened to since
    input_key: str = ""
    played: Pose | None = None  # as Blender shows it, if the rig's own constraints have a say
    keyed: Pose | None = None  # what the helper plays
    shown: list[int] = field(default_factory=list)  # the bones that copy it
    drafted: bool = False
    present: tuple[tuple[Any, ...], Any, Pose, Pose] | None = None  # what the last draft saw, and its inputs
    watched: dict[int, int] = field(default_factory=dict)  # by an object's id, the first entry that reads it
    meshes: frozenset[int] = frozenset()  # the ids of its skin
    setting: tuple[Any, ...] = ()  # what matters of the scene itself
    selection: tuple[Any, ...] = ()
    error: str = ""

    def outdate(self, first: int = 0, clip: bool = False) -> None:
        """Say that the entries from `first` on must be read again, and perhaps the rig's own animation."""
        self.stale, self.current, self.clip_stale = True, min(self.current, first), self.clip_stale or clip
        session.edits += 1

    def forget_skin(self) -> None:
        if self.clip:
            self.clip.skins = []
        self.outdate()


@dataclass(eq=False)
class Session:
    """What it knows of the open file as a whole."""

    is_surveyed: bool = False  # if not, the file may have rigs that `states` lacks
    is_rendering: bool = False
    edits: int = 0  # counts what has outdated any preview
    share: float | None = None  # how much is done of the solve that is under way


states: dict[int, State] = {}
session = Session()


def of(rig: Any) -> State:
    return states.setdefault(rig.session_uid, State())


def edited(rig: Any, entry: int) -> None:
    """Note that the stack changed, from this entry on."""
    state = of(rig)
    state.edited = min(entry, entry if state.edited is None else state.edited)
    state.outdate(entry)


def results_of(final: Pose, played: Pose | None) -> Results:
    by_the_rig = () if played is None else ((played, Reason.MOVED_BY_THE_RIG),)
    return ((final, Reason.MOVED_BY_A_LATER_ENTRY), *by_the_rig)
