"""Marker files: TRC, and C3D through the c3d package."""

import math
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.arrays import Floats
from ..core.errors import IKError, listing, within
from ..core.text import decode

METRES = {
    "mm": 0.001,
    "millimeters": 0.001,
    "cm": 0.01,
    "dm": 0.1,
    "m": 1.0,
    "meters": 1.0,
    "metres": 1.0,
    "in": 0.0254,
    "inches": 0.0254,
    "ft": 0.3048,
}
TO_Z_UP = {
    "x": [[0, 1, 0], [0, 0, 1], [1, 0, 0]],
    "y": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "z": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
}
USUAL_UP = {".trc": "y", ".c3d": "z"}
MAX_BYTES = 2**30
GAPS = {"", "nan", "-nan", "+nan", "-nan(ind)", "na", "n/a", "#n/a", "null"}


@dataclass(frozen=True, eq=False)
class Capture:
    labels: list[str]
    points: Floats  # (frames, markers, 3), in metres with Z up; NaN in gaps
    rate: float
    first_time: float = 0.0


def load(path: Path, up: str = "") -> Capture:
    """`up` is the file's vertical axis; by default Y for TRC and Z for C3D."""
    suffix = path.suffix.lower()
    with within(path.name):
        if suffix not in USUAL_UP:
            raise IKError(f"markers are read from {listing(USUAL_UP)} files. Export them as one of those.")
        try:
            if path.stat().st_size > MAX_BYTES:
                raise IKError(f"a marker file is at most {MAX_BYTES >> 30} GB. Split the trial.")
            capture = parse_trc(decode(path.read_bytes())) if suffix == ".trc" else _read_c3d(path)
        except OSError as error:
            raise IKError(f"cannot read {path}: {error.strerror}. Check the path.") from None
        if not (capture.points.size and 0 < capture.rate < 1e5):
            raise IKError("it has no frames, no markers or no rate. Export it again.")
    return Capture(
        capture.labels, capture.points @ np.array(TO_Z_UP[up or USUAL_UP[suffix]]).T, capture.rate, capture.first_time
    )


def parse_trc(text: str) -> Capture:
    """The rows are believed, and not the header's counts, which are often wrong."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip(" \t,;")]
    starts = [line.lstrip(' \t"').casefold() for _, line in lines]
    keys_at, labels_at = (
        next((at for at, line in enumerate(starts) if line.startswith(word)), None) for word in ("datarate", "frame")
    )
    if keys_at is None or labels_at is None or labels_at < keys_at + 2:
        raise IKError(
            'it lacks the header of a TRC file, with lines that start "DataRate" and "Frame#". Export it again.'
        )
    separator = next((each for each in "\t;," if each in lines[labels_at][1]), None)

    def cells(at: int) -> list[str]:
        return [cell.strip().strip('"').strip() for cell in lines[at][1].split(separator)]

    header = dict(zip(map(str.casefold, filter(None, cells(keys_at))), filter(None, cells(keys_at + 1)), strict=False))
    labels = list(filter(None, cells(labels_at)[2:]))
    width, rows = 2 + 3 * len(labels), []
    for at in range(labels_at + 1, len(lines)):
        row = cells(at)
        if at == labels_at + 1 and any(re.fullmatch(r"[xX]\d*", cell) for cell in row):
            continue
        with within(f"line {lines[at][0]}"):
            if any(row[width:]) or (separator is None and len(row) < width):
                raise IKError(
                    f"it has {len(row)} columns for {len(labels)} markers. Give each marker a name and three columns."
                )
            rows.append([_number(cell) for cell in row[:width]] + [math.nan] * (width - len(row)))
    table = np.array(rows).reshape(-1, width)
    rate = _number(header.get("datarate", ""))
    points = table[:, 2:].reshape(len(table), len(labels), 3) * _metres(header.get("units", ""))
    points[~np.isfinite(points).all(-1)] = np.nan
    numbers = table[:, 0] - table[:1, 0]
    if len(table) > 1 and (np.diff(numbers) >= 1).all() and len(table) <= numbers[-1] < 10 * len(table):
        # Frames that were left out are gaps.
        spread = np.full((int(numbers[-1]) + 1, *points.shape[1:]), np.nan)
        spread[numbers.astype(int)] = points
        points = spread if np.diff(numbers).min() == 1 else points
    return Capture(labels, points, rate, float(np.nan_to_num(table[:1, 1]).sum()))


def _number(cell: str) -> float:
    if cell.casefold() in GAPS:
        return math.nan
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise IKError(f'"{cell[:40]}" is not a number. Correct it, or leave it empty for a gap.') from None


def _metres(unit: str) -> float:
    if unit.strip().casefold() not in METRES:
        raise IKError(f'its unit "{unit}" is not known. Set it to one of {listing(METRES)}.')
    return METRES[unit.strip().casefold()]


def _read_c3d(path: Path) -> Capture:
    try:
        import c3d
    except ImportError:
        raise IKError(
            "reading C3D needs the c3d package. Install it with `pip install c3d`, or export a .trc."
        ) from None
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            reader = c3d.Reader(file)
            frames = np.array([points[:, :4] for _, points, _ in reader.read_frames(copy=True)], float)
            labels = [label.strip() for label in reader.point_labels][: frames.shape[1]]
            unit = reader.get("POINT:UNITS")
            rate, unit = float(reader.point_rate), unit.string_value.strip(" \0") if unit else ""
    except OSError:
        raise
    except Exception as error:  # the package has no error type of its own
        raise IKError(f"it is not a readable C3D file ({error!r}). Export it again.") from None
    points = np.where(frames[..., 3:] < 0, np.nan, frames[..., :3])[:, : len(labels)] * _metres(unit or "mm")
    return Capture(labels, points, rate)
