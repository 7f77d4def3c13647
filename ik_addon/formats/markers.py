"""Marker files: TRC, and C3D through the c3d package."""

import math
import re
import warnings
from dataclasses import dataclass
from itertools import count, islice, takewhile
from pathlib import Path

import numpy as np

from ..core import files, sizes
from ..core.arrays import Floats
from ..core.errors import IKError, listing, within

METRES = {"mm": 0.001, "cm": 0.01, "dm": 0.1, "m": 1.0, "in": 0.0254, "ft": 0.3048}
SPELLED = {"mm": "millimet(er|re)s?", "cm": "centimet(er|re)s?", "m": "met(er|re)s?", "in": "inch(es)?", "ft": "feet"}
TO_Z_UP = {
    "x": [[0, 1, 0], [0, 0, 1], [1, 0, 0]],
    "y": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "z": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "-x": [[0, -1, 0], [0, 0, 1], [-1, 0, 0]],
    "-y": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "-z": [[-1, 0, 0], [0, 1, 0], [0, 0, -1]],
}
USUAL_UP = {".trc": "y", ".c3d": "z"}
MAX_BYTES, MAX_MARKERS = 2**30, 4096
HEADER_LINES = 100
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
        capture = parse_trc(files.read_text(path, MAX_BYTES, "a marker file")) if suffix == ".trc" else _read_c3d(path)
        if not (capture.points.size and 0 < capture.rate < 1e5):
            raise IKError("it has no frames, no markers or no rate. Export it again.")
    points = capture.points @ np.array(TO_Z_UP[up or USUAL_UP[suffix]]).T
    # Some systems write a hidden marker as three zeros. One that never leaves the origin is really there.
    zero = (points == 0).all(-1)
    points[zero & (np.abs(points) > 0).any((0, 2))] = np.nan
    return Capture(capture.labels, points, capture.rate, capture.first_time)


def parse_trc(written: str) -> Capture:
    """The rows are believed, and not the header's counts, which are often wrong."""
    found = (line for line in re.finditer(r".+", written) if line[0].strip(' \t,;"'))
    lines = list(islice(found, sizes.MAX_FRAMES + HEADER_LINES))
    starts = [line[0].lstrip(' \t"').casefold() for line in lines[:HEADER_LINES]]
    keys_at, labels_at = (
        next((at for at, line in enumerate(starts) if line.startswith(word)), None) for word in ("datarate", "frame")
    )
    if keys_at is None or labels_at is None or labels_at < keys_at + 2:
        raise IKError(
            'it lacks the header of a TRC file, with lines that start "DataRate" and "Frame#". Export it again.'
        )
    separator = next((each for each in "\t;," if each in lines[labels_at][0]), None)

    def cells(at: int) -> list[str]:
        return [cell.strip().strip('"').strip() for cell in lines[at][0].split(separator, 4 * MAX_MARKERS)]

    header = dict(zip(map(str.casefold, filter(None, cells(keys_at))), filter(None, cells(keys_at + 1)), strict=False))
    if not "".join(cells(labels_at)[1:2]).casefold().startswith("time"):
        raise IKError(
            'its second column is not "Time". Put the columns in the order Frame#, Time and then the markers.'
        )
    first = 2 + ([cell.casefold() for cell in cells(labels_at)[2:3]] == ["timestamp"])
    axes = cells(labels_at + 1) if labels_at + 1 < len(lines) else []
    named_axes = sum(bool(re.fullmatch(r"[xX]\d*", cell)) for cell in axes)
    labels, start = _labels(cells(labels_at)[first:], named_axes), labels_at + 1 + bool(named_axes)
    _check_size(len(lines) - start, len(labels))
    table = np.full((len(lines) - start, first + 3 * len(labels)), np.nan)
    for at, values in enumerate(table, start):
        row = cells(at)
        try:
            if any(row[len(values) :]) or (separator is None and len(row) < len(values)):
                raise IKError(
                    f"it has {len(row)} columns for {len(labels)} markers. Give each marker a name and three columns."
                )
            values[: len(row)] = [_number(cell) for cell in row[: len(values)]]
        except IKError as error:
            raise IKError(f"line {1 + written.count(chr(10), 0, lines[at].start())}: {error}") from None
    with within("DataRate"):
        rate = _number(header.get("datarate", ""))
    points = table[:, first:].reshape(len(table), len(labels), 3) * _metres(header.get("units", ""))
    points[~np.isfinite(points).all(-1)] = np.nan
    return Capture(labels, *_evenly(points, table[:, 0], table[:, 1], rate), float(np.nan_to_num(table[:1, 1]).sum()))


def _labels(cells: list[str], expected: int) -> list[str]:
    """A name, if there is one, stands over the first of its three columns. Or names just follow each other."""
    if any(cells[1::3] + cells[2::3]):
        return list(filter(None, cells))
    names = cells[::3]
    total = max([expected, *(at + 1 for at, name in enumerate(names) if name)])
    return _filled(names, total)


def _filled(labels: list[str], total: int) -> list[str]:
    return [label or f"unnamed {at}" for at, label in enumerate((labels + [""] * total)[:total], 1)]


def _evenly(points: Floats, numbers: Floats, times: Floats, rate: float) -> tuple[Floats, float]:
    """Frames that were left out are gaps, unless only every so many were kept: then the rate is lower."""
    steps = np.diff(numbers)
    if not (len(steps) and (steps >= 1).all()):
        return points, rate
    if steps.min() > 1:
        is_thinned = not np.ptp(steps) and math.isclose((times[-1] - times[0]) * rate, steps.sum(), rel_tol=0.2)
        return points, rate / float(steps[0]) if is_thinned else rate
    if not len(points) <= steps.sum() < 10 * len(points):
        return points, rate
    _check_size(steps.sum() + 1, points.shape[1])
    spread = np.full((int(numbers[-1] - numbers[0]) + 1, *points.shape[1:]), np.nan)
    spread[(numbers - numbers[0]).astype(int)] = points
    return spread, rate


def _check_size(frames: float, markers: int) -> None:
    if markers > MAX_MARKERS:
        raise IKError(f"it has more than {MAX_MARKERS:,} markers, which is the limit. Export fewer of them.")
    sizes.check_frames(frames, markers, "it")


def _number(cell: str) -> float:
    if cell.casefold() in GAPS:
        return math.nan
    try:
        number = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise IKError(f'"{cell[:40]}" is not a number. Correct it, or leave it empty for a gap.') from None
    return number if abs(number) < 1e30 else math.nan


def _metres(unit: str) -> float:
    for short, metres in METRES.items():
        if re.fullmatch(f"{short}|{SPELLED.get(short, short)}", unit.strip(), re.IGNORECASE):
            return metres
    raise IKError(f'its unit "{unit[:40]}" is not known. Set it to one of {listing(METRES)}.')


def _read_c3d(path: Path) -> Capture:
    try:
        import c3d
    except ImportError:
        raise IKError(
            "reading C3D needs the c3d package. Install it with `pip install c3d`, or export a .trc."
        ) from None
    try:
        if path.stat().st_size > MAX_BYTES:
            raise IKError(f"a marker file is at most {MAX_BYTES >> 20:,} MB. Split the trial.")
        with path.open("rb") as file, warnings.catch_warnings():
            files.check_downloaded(file.read(64))
            warnings.simplefilter("ignore")
            reader = c3d.Reader(file)
            first, total, used = int(reader.first_frame), int(reader.last_frame), int(reader.point_used)
            total -= first - 1
            _check_size(total, used)
            frames = np.array([points[:, :4] for _, points, _ in reader.read_frames(copy=True)], float)
            # A parameter holds 255 labels, and LABELS2, LABELS3 and so on hold the rest.
            lists = takewhile(bool, (reader.get(f"POINT:LABELS{at if at > 1 else ''}") for at in count(1)))
            labels = [str(label).strip(" \0") for each in lists for label in np.ravel(each.string_array)]
            unit = reader.get("POINT:UNITS")
            rate, unit = float(reader.point_rate), unit.string_value.strip(" \0") if unit else ""
    except (IKError, MemoryError):
        raise
    except Exception as error:  # the package has no error type of its own
        if isinstance(error, OSError) and error.filename:
            raise IKError(f"cannot read {path}: {error.strerror}. Check the path.") from None
        raise IKError(f"it is not a readable C3D file ({error!r:.200}). Export it again.") from None
    if len(frames) < max(total - 1, 1):
        raise IKError(f"it is cut short: it has {len(frames)} of {total} frames. Export it again.")
    points = np.where(frames[..., 3:] < 0, np.nan, frames[..., :3]) * _metres(unit or "mm")
    return Capture(_filled(labels, used), points, rate, max(first - 1, 0) / rate if rate else 0.0)
