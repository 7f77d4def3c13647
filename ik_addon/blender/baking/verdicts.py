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
    for each in report.review.concerns if report.review else ():
        found[each.what, each.kept].append((each.first, each.last, each.length))
    for reason in map(Reason, np.setdiff1d(outcome.reasons, [Reason.REACHED, Reason.KEPT_AS_IT_WAS])):
        for span in runs(outcome.reasons == reason):
            found[reason.label, False].append((span.start, span.stop - 1, float(outcome.missed[span].max())))
    return [
        {
            "cause": cause,
            "input_kept": kept,
            "mm": max(length for *_, length in spans) * millimetres,
            "frames": [[float(numbers[first]), float(numbers[last])] for first, last, _ in spans],
        }
        for (cause, kept), spans in found.items()
    ]


def of_clip(entries: list[dict[str, Any]]) -> str:
    """`entries` are reports as data."""
    if any(each["look_at"] for each in entries):
        return NEEDS_A_LOOK
    if entries and all(each["changed"] is False for each in entries):
        return UNTOUCHED
    return IMPROVED if any(each["changed"] for each in entries) else BAKED_ONLY
