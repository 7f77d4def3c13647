"""What the command says about each input: on the terminal, and in a report file."""

import sys
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeAlias

from ..core.text import save
from ..formats import report_page, report_table

Result: TypeAlias = dict[str, Any]  # "input", and either "error" or "output", "armature" and "clips"
REPORTS = {".json": report_table.as_json, ".csv": report_table.as_csv, ".html": report_page.as_html}


def show(result: Result) -> None:
    if sys.stderr.isatty():
        print(" " * 60, end="\r", file=sys.stderr, flush=True)
    if "error" in result:
        _say(f"error: {result['input']}: {result['error']}", sys.stderr)
        return
    lines = [f"{result['input']} -> {result['output']}"]
    for clip in result["clips"]:
        lines.append(f"  {clip['action']}, frames {clip['first_frame']:g} to {clip['last_frame']:g}")
        for entry in clip["constraints"]:
            lines.append(f"    {entry['constraint']}: {entry['outcome']}")
            if entry["before_mm"]:
                lines.append(f"      {'mm':12}{'before':>10}{'after':>10}")
            for name, before in entry["before_mm"].items():
                lines.append(f"      {name:12}{before:10.1f}{entry['after_mm'][name]:10.1f}")
            lines += [f"      {name:28}{value:10.4g} mm" for name, value in entry["figures_mm"].items()]
            lines += [f"      note: {note}" for note in entry["notes"]]
        lines += [f"    warning: {warning}" for warning in clip["warnings"]]
    _say("\n".join(lines), sys.stdout)


def show_progress(done: int, count: int, seconds: float) -> None:
    """A bar on a terminal, which the next result overwrites."""
    if sys.stderr.isatty():
        left = timedelta(seconds=round(seconds / done * (count - done)))
        bar = f"[{'#' * (24 * done // count):24}] {done}/{count}, {left} left"
        print(f"{bar}\r" if done < count else "", end="", file=sys.stderr, flush=True)


def write(path: Path, results: list[Result]) -> None:
    save(path, REPORTS[path.suffix.lower()](results))


def _say(text: str, stream: Any) -> None:
    """Names may have letters that the terminal lacks."""
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding), file=stream, flush=True)
