"""A bake's reports as plain data, for the panel, the terminal and report files."""

from typing import Any

import bpy

from ..core import Report


def as_data(report: Report) -> dict[str, Any]:
    """Lengths are in millimetres, by the scene's unit scale."""
    millimetres = 1000 * bpy.context.scene.unit_settings.scale_length
    return {
        "constraint": report.title,
        "outcome": report.outcome.summary(),
        "reached": not report.outcome.reasons.any(),
        "largest_miss_mm": float(report.outcome.missed.max()) * millimetres,
        "before_mm": {name: value * millimetres for name, value in report.before.items()},
        "after_mm": {name: value * millimetres for name, value in report.after.items()},
        "notes": list(report.outcome.notes),
    }


def outcome_line(data: dict[str, Any]) -> str:
    missed = not data["reached"] and data["largest_miss_mm"] >= 0.05
    return data["outcome"] + (f", by up to {data['largest_miss_mm']:.1f} mm" if missed else "")
