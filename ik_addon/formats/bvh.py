"""Reading a BVH file, to hand Blender's importer a tidy one: that is strict about layout and silent about damage."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from ..core import IKError, files, quaternions, sizes
from ..core.arrays import Floats, repeated
from ..core.capture import upright
from . import rates

MAX_BYTES = 2**30  # an hour of 60 joints at 120 frames a second is about 600 MB
AGAIN = "Export the clip again."
MOTION = re.compile(r"\bMOTION\s+Frames\s*:\s*(\S+)\s+Frame\s*Time\s*:\s*(\S+)", re.IGNORECASE)
POSITIONS, ROTATIONS, SCALES = ([f"{axis}{kind}" for axis in "xyz"] for kind in ("position", "rotation", "scale"))
PLACEHOLDER = "ik_stack_{}"


@dataclass(eq=False)
class Joint:
    name: str
    parent: int
    offset: list[float] = field(default_factory=list)
    columns: dict[str, int] = field(default_factory=dict)  # by channel, in the file's order
    end: list[float] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Clip:
    joints: list[Joint]  # depth first
    values: Floats  # (frames, channels)
    rate: float


def load(path: Path) -> Clip:
    return parse(files.read_text(path, MAX_BYTES, "a BVH file"))


def parse(written: str) -> Clip:
    start, header = re.search(r"\bHIERARCHY[ \t]*\n", written, re.IGNORECASE), MOTION.search(written)
    if start is None or header is None:
        missing = "HIERARCHY line" if start is None else "MOTION, Frames and Frame Time lines"
        raise IKError(f"this is not a whole BVH file: it has no {missing}. {AGAIN}")
    joints = _hierarchy(written[start.end() : header.start()])
    count, step = _number(header[1]), _number(header[2])
    if not count >= 0:
        raise IKError(f"the MOTION header has {header[1][:40]!r} for its Frames. Give their number.")
    if not 1e-4 <= step <= 1:
        raise IKError(
            f"the Frame Time {header[2][:40]} is not a frame's length in seconds. Correct it, as in 0.033333."
        )
    # Values are apart by spaces, so a comma can only be a decimal one.
    body = written[header.end() :].replace(",", ".").replace("\N{MINUS SIGN}", "-")
    rows = sum(1 for _ in islice(re.finditer(r"\S.*", body), sizes.MAX_FRAMES + 1))
    sizes.check_frames(max(rows, count) if rows > sizes.MAX_FRAMES else rows, len(joints))
    if not rows or rows < count - 1:  # some writers count one frame too many
        raise IKError(f"the file is cut short: it has {rows} of {count:g} frames. {AGAIN}")
    first_line, width = written.count("\n", 0, header.end()) + 1, sum(len(joint.columns) for joint in joints)
    values: Any = np.fromiter(_rows(body, first_line, joints), np.dtype((float, (width,))), rows)
    return Clip(joints, values, rates.standard(1 / step) or 1 / step)


def tidy(clip: Clip) -> str:
    """With all three channels of a kind or none, and with a `PLACEHOLDER` for each name."""
    lines, columns, above = ["HIERARCHY"], list[Floats](), [-1]
    for number, joint in enumerate(clip.joints):
        while above[-1] != joint.parent:
            lines += _closing(clip.joints[above.pop()])
        channels = _channels(clip, joint)
        lines += [f"{'JOINT' if joint.parent >= 0 else 'ROOT'} {PLACEHOLDER.format(number)}", "{"]
        lines += [_line("OFFSET", *joint.offset), _line("CHANNELS", len(channels), *channels)]
        columns += channels.values()
        above.append(number)
    for number in above[:0:-1]:
        lines += _closing(clip.joints[number])
    lines += ["MOTION", f"Frames: {len(clip.values)}", f"Frame Time: {1 / clip.rate!r}"]
    return "\n".join([*lines, *(_line(*row.tolist()) for row in np.column_stack(columns)), ""])


def vertical(clip: Clip) -> upright.Vertical:
    """BVH does not say which way is up, so it is found from the skeleton and the motion."""
    count, lag = len(clip.values), max(round(upright.LAG * clip.rate), 1)
    frames = np.arange(0, max(count - lag, 1), count // 300 + 1)
    now, later = (replace(clip, values=clip.values[np.minimum(each, count - 1)]) for each in (frames, frames + lag))
    parents = np.array([joint.parent for joint in clip.joints] + [n for n, each in enumerate(clip.joints) if each.end])
    return upright.vertical(parents, _places(now, False)[0], _places(now, True), _places(later, True))


def motion(clip: Clip, joint: Joint) -> tuple[Floats, Floats]:
    """A joint's place `(frames, 3)` and turn `(frames, 4)` in its parent's space."""
    place, turn = repeated(joint.offset, len(clip.values)), repeated(quaternions.IDENTITY, len(clip.values))
    for name, values in _channels(clip, joint).items():
        if name in POSITIONS:
            place[:, POSITIONS.index(name)] = values
        else:
            turn = quaternions.multiply(turn, quaternions.about(np.eye(3)[ROTATIONS.index(name)], np.radians(values)))
    return place, turn


def with_rate(written: str, rate: float) -> str:
    """Blender writes six decimals of the Frame Time, which at 240 frames a second are only four digits."""
    return MOTION.sub(lambda found: f"MOTION\nFrames: {found[1]}\nFrame Time: {1 / rate:.10f}", written, count=1)


def _hierarchy(written: str) -> list[Joint]:
    words = (found[0] for found in re.finditer(r"[{}]|[^\s{}]+", written))
    joints: list[Joint] = []
    above, width = [-1], 0
    for word in words:
        key, joint = word.upper(), joints[above[-1]] if len(above) > 1 else None
        if key in ("ROOT", "JOINT"):
            name = "_".join(islice(takewhile("{".__ne__, words), 64))  # as Blender joins a name's words
            joints.append(Joint(name or "Joint", above[-1]))
            above.append(len(joints) - 1)
            sizes.check_bones(len(joints))
        elif joint and key == "OFFSET":
            joint.offset = _offset(words, joint)
        elif joint and key == "CHANNELS":
            count = _number(next(words, ""))
            names = [each.lower() for each in islice(words, int(count))] if count in range(10) else ["?"]
            if joint.columns or len(set(names) & {*POSITIONS, *ROTATIONS, *SCALES}) != count:
                raise IKError(f'the CHANNELS of "{joint.name}" are not a count and that many channels. {AGAIN}')
            joint.columns, width = {name: width + at for at, name in enumerate(names)}, width + len(names)
        elif joint and key in ("END", "ENDSITE"):
            joint.end = _offset(words, joint) if "{" in words and next(words, "").upper() == "OFFSET" else []
            if not joint.end or next(words, "") != "}":
                raise IKError(f'the End Site of "{joint.name}" is not an OFFSET between braces. {AGAIN}')
        elif joint and key == "}":
            if not joints[above.pop()].offset:
                raise IKError(f'"{joint.name}" has no OFFSET. {AGAIN}')
        else:
            place = f'in "{joint.name}"' if joint else "outside the braces of a ROOT"
            raise IKError(f"the HIERARCHY has a stray {word[:40]!r} {place}. {AGAIN}")
    if len(above) > 1:
        raise IKError(f"the braces of the HIERARCHY do not match. {AGAIN}")
    if not any(joint.columns.keys() - SCALES for joint in joints):
        raise IKError(f"the HIERARCHY has no joint that moves. {AGAIN}")
    return joints


def _offset(words: Iterator[str], joint: Joint) -> list[float]:
    offset = [_number(next(words, "")) for _ in range(3)]
    if any(map(math.isnan, offset)):
        raise IKError(f'an OFFSET of "{joint.name}" is not three numbers. Correct it.')
    return offset


def _rows(body: str, first_line: int, joints: list[Joint]) -> Iterator[Floats]:
    owners = {column: joint.name for joint in joints for column in joint.columns.values()}
    for frame, found in enumerate(re.finditer(r"\S.*", body), 1):
        words = found[0].split(maxsplit=2 * len(owners))
        try:
            row = np.array(words, float)
        except ValueError:
            row = np.array([_number(word) for word in words])
        if len(row) != len(owners) or not (np.abs(row) < 1e30).all():
            line = first_line + body.count("\n", 0, found.start())
            if len(row) != len(owners):
                count = len(row) if len(row) <= 2 * len(owners) else "too many"
                raise IKError(f"line {line} has {count} values, and the skeleton {len(owners)} channels. {AGAIN}")
            column = int((np.abs(row) < 1e30).argmin())
            raise IKError(
                f'line {line} has {words[column][:40]!r}, which is not a number, for bone "{owners[column]}" '
                f"on frame {frame}. Correct it."
            )
        yield row


def _number(word: str) -> float:
    """NaN for anything that Blender could not hold."""
    try:
        number = float(word.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan
    return number if abs(number) < 1e30 else math.nan


def _channels(clip: Clip, joint: Joint) -> dict[str, Floats]:
    """A missing position stays at the offset, and a missing rotation at zero."""
    turns = [name for name in joint.columns if name in ROTATIONS]
    still = dict(zip(POSITIONS, joint.offset, strict=True)) if joint.columns.keys() & POSITIONS else {}
    still |= dict.fromkeys([*turns, *ROTATIONS] if turns else [], 0.0)
    return {
        name: clip.values[:, joint.columns[name]] if name in joint.columns else np.full(len(clip.values), value)
        for name, value in still.items()
    }


def _places(clip: Clip, posed: bool) -> Floats:
    """Where the joints are, and then their End Sites: `(frames, points, 3)`."""
    count = len(clip.values)
    turns, places = {-1: np.tile(quaternions.IDENTITY, (count, 1))}, {-1: np.zeros((count, 3))}
    for number, joint in enumerate(clip.joints):
        place, turn = motion(clip, joint) if posed else (np.array(joint.offset), quaternions.IDENTITY)
        turns[number] = quaternions.multiply(turns[joint.parent], turn)
        places[number] = places[joint.parent] + quaternions.rotate(turns[joint.parent], place)
    ended = ((number, np.array(joint.end)) for number, joint in enumerate(clip.joints) if joint.end)
    ends = [places[number] + quaternions.rotate(turns[number], end) for number, end in ended]
    return np.stack([*list(places.values())[1:], *ends], axis=1)


def _closing(joint: Joint) -> list[str]:
    return ["End Site", "{", _line("OFFSET", *joint.end), "}", "}"] if joint.end else ["}"]


def _line(*parts: object) -> str:
    return " ".join(map(str, parts))
