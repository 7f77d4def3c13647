"""What became of a clip, in a word, and the frames to look at."""

from collections import defaultdict
from typing import Any

import numpy as np

from ...core import Reason, Report
from ...core.arrays import runs
from ...formats.report_table import BAKED_ONLY, IMPROVED, NEEDS_A_LOOK, UNTOUCHED


def looks(report: Report, millimetres: float) -> list[dict[str, Any]]:
    """One row for each cause, with its spans as first and last frames. `millimetres` is the scene's unit."""
    outcome, frames = report.outcome, report.frames
    numbers = np.arange(len(outcome.missed)) if frames is None else frames
    found: dict[tuple[str, bool], list[tuple[int, int, float]]] = defaultdict(list)
    parts: dict[str, list[str]] = defaultdict(list)
    for each in report.review.concerns if report.review else ():
        found[each.what, each.kept].append((each.first, each.last, each.length))
    explained = [Reason.REACHED, Reason.KEPT_AS_IT_WAS, *(each.reason for each in outcome.faults)]
    for reason in map(Reason, np.setdiff1d(outcome.reasons, explained)):
        for span in runs(outcome.reasons == reason):
            found[reason.label, False].append((span.start, span.stop - 1, float(outcome.missed[span].max())))
    for finding, reason in outcome.faults:
        cause = f"{reason.label} ({finding.on})" if finding.on else reason.label
        found[cause, False].append((finding.frames.start, finding.frames.stop - 1, finding.length))
        parts[cause].append(finding.part)
    return [
        {
            "cause": cause,
            "input_kept": kept,
            "mm": max(length for *_, length in spans) * millimetres,
            "frames": [[float(numbers[first]), float(numbers[last])] for first, last in _joined(spans)],
            "parts": list(dict.fromkeys(parts[cause][::-1])),
        }
        for (cause, kept), spans in found.items()
    ]


def marked(report: Report, millimetres: float) -> list[dict[str, Any]]:
    """What would need a look if the user had not marked it as meant."""
    numbers = np.arange(len(report.outcome.missed)) if report.frames is None else report.frames
    return [
        {
            "cause": each.kind,
            "mm": each.length * millimetres,
            "frames": [numbers[[each.frames.start, each.frames.stop - 1]].astype(float).tolist()],
            "parts": [each.part],
        }
        for each in (report.inspection.marked if report.inspection else ())
    ]


def overlap(report: Report, millimetres: float) -> dict[str, Any] | None:
    """The body's greatest depth in itself and its parts there, with the frames that are past the limit."""
    if (found := report.overlap) is None:
        return None
    numbers = np.arange(len(found.depths)) if report.frames is None else report.frames
    return {
        "mm": float(found.depths.max()) * millimetres,
        "limit_mm": found.limit * millimetres,
        "parts": list(filter(None, found.parts)),
        "frames": [
            numbers[[span.start, span.stop - 1]].astype(float).tolist() for span in runs(found.depths > found.limit)
        ],
    }


def _joined(spans: list[tuple[int, int, float]]) -> list[tuple[int, int]]:
    """In order, with those that overlap as one."""
    found = list[tuple[int, int]]()
    for first, last, _ in sorted(spans):
        if found and first <= found[-1][1] + 1:
            found[-1] = found[-1][0], max(last, found[-1][1])
        else:
            found.append((first, last))
    return found


def of_clip(entries: list[dict[str, Any]]) -> str:
    """`entries` are reports as data."""
    if any(each["look_at"] for each in entries):
        return NEEDS_A_LOOK
    if entries and all(each["changed"] is False for each in entries):
        return UNTOUCHED
    return IMPROVED if any(each["changed"] for each in entries) else BAKED_ONLY
