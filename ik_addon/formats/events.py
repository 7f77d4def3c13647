"""The file of events beside an export. Its objects have fixed keys, which Unity's JsonUtility needs."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

VERSION = 1


@dataclass(frozen=True, order=True)
class Event:
    time: float  # seconds from the take's start
    type: str  # "footfall" or "liftoff"
    side: str  # "left" or "right"
    bone: str


@dataclass(frozen=True)
class TakeEvents:
    name: str
    length: float  # seconds
    loop: bool
    speed: float  # metres a second
    direction: float  # degrees from ahead, toward the left
    events: Sequence[Event]


def path_beside(out: Path) -> Path:
    return out.with_name(f"{out.name}.events.json")


def dumps(takes: Sequence[TakeEvents]) -> str:
    return json.dumps({"version": VERSION, "takes": list(map(asdict, takes))}, indent=1, ensure_ascii=False) + "\n"
