"""What the preview knows of each rig. Nothing here is saved, and nothing refers to Blender data."""

from dataclasses import dataclass, field
from typing import Any

from ...core import Outcome, Pose, Report
from ...core.stack import Stage
from ..scene.gather import Clip
from .cache import Cached


@dataclass(eq=False)
class Solved:
    """One entry of the stack, solved over the clip, with what the panel and the overlay show of it."""

    stage: Stage
    key: str  # a fingerprint of all that went in
    report: Report | None = None
    error: str = ""
    warnings: list[str] = field(default_factory=list)
    turned: list[str] = field(default_factory=list)
    draft: Outcome | None = None  # of the present frame alone, while that differs from the clip's
    seconds: float = 0.0


@dataclass(eq=False)
class State:
    stale: bool = True
    clip_stale: bool = True
    edited: int | None = None  # the first entry whose settings changed since the last update
    clip: Clip | None = None
    entries: list[Solved] = field(default_factory=list)
    cache: dict[str, Cached] = field(default_factory=dict)
    keyed: Pose | None = None  # what the helper plays
    shown: list[int] = field(default_factory=list)  # the bones that copy it
    drafted: bool = False
    present: tuple[tuple[Any, ...], Any, Pose, Pose] | None = None  # what the last draft saw, and its inputs
    watched: dict[int, int] = field(default_factory=dict)  # by an object's id, the first entry that reads it
    setting: tuple[Any, ...] = ()  # what matters of the scene itself
    selection: tuple[Any, ...] = ()
    error: str = ""


@dataclass(eq=False)
class Session:
    """What it knows of the open file as a whole."""

    is_surveyed: bool = False  # if not, the file may have rigs that `states` lacks
    is_rendering: bool = False


states: dict[int, State] = {}
session = Session()


def of(rig: Any) -> State:
    return states.setdefault(rig.session_uid, State())


def edited(rig: Any, entry: int) -> None:
    """Note that the stack changed, from this entry on."""
    state = of(rig)
    state.stale, state.edited = True, min(entry, entry if state.edited is None else state.edited)
