"""A bake's reports as plain data, for the panel, the terminal and report files."""

import json
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core import Report
from ...core.arrays import Floats
from ..storage import stored
from . import verdicts

PLOTTED_FRAMES = 300


def length(metres: float) -> str:
    return f"{metres * 1000:.1f} mm" if metres < 0.1 else f"{metres:.2f} m"


def as_data(report: Report) -> dict[str, Any]:
    """Lengths are in millimetres, by the scene's unit scale."""
    millimetres = 1000 * bpy.context.scene.unit_settings.scale_length
    miss = float(report.outcome.missed.max()) * millimetres
    by = f", by up to {length(miss / 1000)}" if report.outcome.reasons.any() and miss >= 0.05 else ""
    review, found = report.review, report.inspection
    return {
        "constraint": report.title,
        "outcome": report.outcome.summary() + by,
        "reached": not report.outcome.reasons.any(),
        "largest_miss_mm": miss,
        "before_mm": {name: value * millimetres for name, value in report.before.items()},
        "after_mm": {name: value * millimetres for name, value in report.after.items()},
        "figures_mm": {name: value * millimetres for name, value in report.outcome.figures.items()},
        "limits_mm": {name: value * millimetres for name, value in found.limits._asdict().items()} if found else {},
        "notes": [*report.outcome.notes, *(found.notes if found else ())],
        "anatomy": {role: list(bones) for role, bones in report.outcome.anatomy.items()},
        "parts_mm": {
            part: {
                when: {name: value * millimetres for name, value in figures.get(part, {}).items()}
                for when, figures in (("before", report.parts_before), ("after", report.parts_after))
            }
            for part in report.parts_before | report.parts_after
        },
        "self_penetration": verdicts.overlap(report, millimetres),
        "objects_mm": _objects(report, millimetres),
        "angles_deg": report.angles,
        "unmapped": list(report.outcome.unmapped),
        "changed": review and review.changed,
        "harm_mm": {name: value * millimetres for name, value in review.harm.items()} if review else {},
        "look_at": verdicts.looks(report, millimetres),
        "marked": verdicts.marked(report, millimetres),
    }


def _objects(report: Report, millimetres: float) -> dict[str, Any]:
    """By object and part, the figures before and after."""
    both = {"before": report.objects_before, "after": report.inspection.by_object if report.inspection else {}}
    found: dict[str, Any] = {}
    for when, objects in both.items():
        for name, parts in objects.items():
            for part, figures in parts.items():
                own = found.setdefault(name, {}).setdefault(part, {each: dict.fromkeys(figures, 0.0) for each in both})
                own[when] = {figure: value * millimetres for figure, value in figures.items()}
    return found


def feet(report: Report, frames: Floats) -> list[dict[str, Any]]:
    """Each foot's height and contacts in the result, on few enough frames to plot."""
    millimetres, profiles = 1000 * bpy.context.scene.unit_settings.scale_length, []
    frames = frames if report.frames is None else report.frames  # an entry above a loop has more than the bake
    for each in report.inspection.profiles if report.inspection else ():
        some = slice(None, None, -(-len(each.frames) // PLOTTED_FRAMES))
        profiles.append(
            {
                "foot": each.foot,
                "frames": frames[each.frames[some]].round(2).tolist(),
                "sole_mm": (each.sole[some] * millimetres).round(1).tolist(),
                "ground_mm": [None if np.isnan(z) else z for z in (each.ground[some] * millimetres).round(1).tolist()],
                "planted": each.planted[some].tolist(),
            }
        )
    return profiles


def remember(rig: Object, reports: list[Report]) -> None:
    """Keep what a bake found, for the panel."""
    for entry, report in zip([each for each in stored.entries(rig) if not each.mute], reports, strict=True):
        entry.report = json.dumps(as_data(report))
