"""The results of one command as a table: a row for each clip, worst first."""

import csv
import io
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core.text import as_cell

FIGURES = ("slide", "worst_slide", "float", "penetration")
BAKED = (*(f"{name} {when}" for name in FIGURES for when in ("before", "after")), "largest miss")
HARMS = ("moved", "pop", "stretch", "seam")
# Worst first. The last is for a stack that plants nothing, and so has no figure to improve.
VERDICTS = NEEDS_A_LOOK, IMPROVED, UNTOUCHED, BAKED_ONLY = "needs a look", "improved", "untouched", "baked"
LISTED = 6  # spans in a sentence


@dataclass(frozen=True)
class Row:
    source: str
    clip: str = ""
    error: str = ""
    figures: dict[str, float] = field(default_factory=dict)  # millimetres, by column
    remarks: tuple[str, ...] = ()
    feet: Sequence[dict[str, Any]] = ()
    past_limits: tuple[str, ...] = ()  # the columns in which a check failed
    verdict: str = ""
    looks: Sequence[dict[str, Any]] = ()
    harm: dict[str, float] = field(default_factory=dict)

    @property
    def worst(self) -> float:
        left = [value for name, value in self.figures.items() if not name.endswith("before")]
        return max(left + [look["mm"] for look in self.looks], default=0.0)


UNMAPPED = 8  # bones that a sentence names; the JSON report has all


def spans(pairs: Sequence[Sequence[float]]) -> list[str]:
    return [f"{first:g} to {last:g}" if last > first else f"{first:g}" for first, last in pairs]


def as_sentence(look: dict[str, Any]) -> str:
    named = spans(look["frames"])
    where = ", ".join(named[:LISTED]) + f" and {len(named) - LISTED} more spans" * (len(named) > LISTED)
    parts = look.get("parts", ())
    of = f", {', '.join(parts[:2])}" * bool(parts) + f" and {len(parts) - 2} more" * (len(parts) > 2)
    what = f"{look['cause']} ({look['mm']:.0f} mm{of}) on frames {where}"
    return f"the input is kept, since if planted {what}" if look.get("input_kept") else what


def as_marked(entry: dict[str, Any]) -> list[str]:
    return [f"marked as meant: {as_sentence(each)}" for each in entry.get("marked", ())]


def tally(results: Sequence[dict[str, Any]]) -> Counter[str]:
    return Counter(clip["verdict"] for each in results for clip in each.get("clips", ()) if "verdict" in clip)


def told(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])


def is_check(results: Sequence[dict[str, Any]]) -> bool:
    return any("past_limits" in clip for each in results for clip in each.get("clips", ()))


def columns(results: Sequence[dict[str, Any]]) -> tuple[str, ...]:
    return FIGURES if is_check(results) else BAKED


def ranked(results: Sequence[dict[str, Any]]) -> list[Row]:
    failed = [Row(each["input"], error=each["error"]) for each in results if "error" in each]
    done = [_row(each["input"], clip) for each in results for clip in each.get("clips", ())]
    return failed + sorted(done, key=lambda row: (not row.past_limits, ("", *VERDICTS).index(row.verdict), -row.worst))


def as_json(results: Sequence[dict[str, Any]]) -> str:
    return json.dumps({"inputs": results}, indent=2, ensure_ascii=False) + "\n"


def as_csv(results: Sequence[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    names, verdict = columns(results), is_check(results)
    lengths = [f"{name.replace(' ', '_')}_mm" for name in names]
    added = [] if verdict else ["verdict", "frames_to_look_at", *(f"{name}_mm" for name in HARMS)]
    writer.writerow(["input", "clip", *lengths, *["past_limits"] * verdict, "remarks", "error", *added])
    for row in ranked(results):
        figures = [f"{row.figures[name]:.2f}" if name in row.figures else "" for name in names]
        said = [*[" ".join(row.past_limits)] * verdict, as_cell("; ".join(row.remarks)), as_cell(row.error)]
        writer.writerow([as_cell(row.source), as_cell(row.clip), *figures, *said, *(_added(row) if added else ())])
    return text.getvalue()


def _added(row: Row) -> list[str]:
    frames = "; ".join(dict.fromkeys(spans(sorted(pair for look in row.looks for pair in look["frames"]))))
    return [row.verdict, as_cell(frames), *(f"{row.harm[name]:.2f}" if name in row.harm else "" for name in HARMS)]


def _row(source: str, clip: dict[str, Any]) -> Row:
    if "past_limits" in clip:
        said = (*map(as_sentence, clip["look_at"]), *as_marked(clip), *in_itself(clip), *clip["warnings"])
        return Row(
            source, clip["action"], "", clip["figures_mm"], said, clip.get("feet", ()), tuple(clip["past_limits"])
        )
    figures: dict[str, float] = {}
    harm: dict[str, float] = {}
    remarks, looks = [], []
    for entry in clip["constraints"]:
        found = {f"{name} {when}": value for when in ("before", "after") for name, value in entry[f"{when}_mm"].items()}
        found["largest miss"] = entry["largest_miss_mm"]
        figures |= {name: max(value, figures.get(name, 0.0)) for name, value in found.items() if name in BAKED}
        remarks += (
            [f"{entry['constraint']}: {entry['outcome']}"] * (not entry["reached"]) + entry["notes"] + as_marked(entry)
        )
        remarks += in_itself(entry)
        harm |= {name: max(value, harm.get(name, 0.0)) for name, value in entry.get("harm_mm", {}).items()}
        looks += entry.get("look_at", ())
    said = (*remarks, *map(as_sentence, looks), *clip["warnings"])
    return Row(
        source, clip["action"], "", figures, said, clip.get("feet", ()), (), clip.get("verdict", ""), looks, harm
    )


def in_itself(entry: dict[str, Any]) -> list[str]:
    """A sentence on how deep the body is in itself, if that was measured."""
    if not (found := entry.get("self_penetration")):
        return []
    where = f", {' in '.join(found['parts'])}" * bool(found["parts"])
    named = spans(found["frames"])
    past = f"; over {found['limit_mm']:.0f} mm on frames {', '.join(named[:LISTED])}" * bool(named)
    past += f" and {len(named) - LISTED} more spans" * (len(named) > LISTED)
    return [f"Self-penetration {found['mm']:.0f} mm{where}{past}."]


def retargeted(entry: dict[str, Any]) -> list[str]:
    """Sentences on how an entry's result differs from its source, if it has one."""
    angles, left = entry.get("angles_deg", {}), entry.get("unmapped", [])
    told = [f"Degrees from the source: {', '.join(f'{limb} {each:.0f}' for limb, each in angles.items())}."] * bool(
        angles
    )
    more = f" and {len(left) - UNMAPPED} more" * (len(left) > UNMAPPED)
    return told + [f"Not mapped: {', '.join(left[:UNMAPPED])}{more}."] * bool(left)
