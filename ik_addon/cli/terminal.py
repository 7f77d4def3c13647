"""What the command prints."""

import os
import sys
from datetime import timedelta
from typing import Any

from ..formats.report_table import as_marked, as_sentence, in_itself, retargeted
from ..jobs.calls import Result


def show(result: Result) -> None:
    if sys.stderr.isatty():
        say(" " * 60, sys.stderr, end="\r")
    if "error" in result:
        say(f"error: {result['input']}: {result['error']}", sys.stderr)
        return
    if "output" not in result:
        say("\n".join(_verdict(result["input"], clip) for clip in result["clips"]), sys.stdout)
        return
    lines = [f"{result['input']} -> {result['output']}"]
    for clip in result["clips"]:
        lines.append(f"  {clip['action']}, frames {clip['first_frame']:g} to {clip['last_frame']:g}: {clip['verdict']}")
        if taken := clip.get("loop_source_frames"):
            lines.append("    as the source numbers them, the loop is frames {:g} to {:g}".format(*taken))
        for entry in clip["constraints"]:
            lines.append(f"    {entry['constraint']}: {entry['outcome']}")
            if entry["before_mm"]:
                lines.append(f"      {'mm':12}{'before':>10}{'after':>10}")
            for name, before in entry["before_mm"].items():
                lines.append(f"      {name:12}{before:10.1f}{entry['after_mm'][name]:10.1f}")
            lines += [f"      {name:22}{value:10.1f}" for name, value in entry["harm_mm"].items()]
            lines += _parts(entry) + _objects(entry)
            lines += [f"      {line}" for line in (*retargeted(entry), *in_itself(entry))]
            lines += [f"      look: {as_sentence(look)}" for look in entry["look_at"]]
            lines += [f"      {line}" for line in as_marked(entry)]
            lines += [f"      {name:28}{value:10.4g} mm" for name, value in entry["figures_mm"].items()]
            lines += [f"      note: {note}" for note in entry["notes"]]
        lines += [f"    warning: {warning}" for warning in clip["warnings"]]
        lines += [f"    preview: {clip['preview']}"] if "preview" in clip else []
    say("\n".join(lines), sys.stdout)


def show_progress(done: int, count: int, seconds: float) -> None:
    """A bar on a terminal, which the next result overwrites."""
    if sys.stderr.isatty():
        left = timedelta(seconds=round(seconds / done * (count - done)))
        bar = f"[{'#' * (24 * done // count):24}] {done}/{count}, {left} left"
        say(f"{bar}\r" if done < count else "", sys.stderr, end="")


def say(text: str, stream: Any, end: str = "\n") -> None:
    """Names may have letters that the terminal lacks. If no one reads any more, as after `| head`, work goes on."""
    encoding = stream.encoding or "utf-8"
    try:
        print(text.encode(encoding, "replace").decode(encoding), end=end, file=stream, flush=True)
    except OSError:
        _to_nowhere(stream.fileno())


def open_streams() -> None:
    """A service may start us with no output at all."""
    for number, name in ((1, "stdout"), (2, "stderr")):
        if getattr(sys, name) is None:
            _to_nowhere(number)
            setattr(sys, name, os.fdopen(number, "w", closefd=False))


def _to_nowhere(number: int) -> None:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    if nowhere != number:
        os.dup2(nowhere, number)
        os.close(nowhere)


def _verdict(source: str, clip: dict[str, Any]) -> str:
    figures = ", ".join(
        f"{name} {value:.1f} mm" + f" (over {clip['limits_mm'][name]:g})" * (name in clip["past_limits"])
        for name, value in clip["figures_mm"].items()
    )
    overlap = clip.get("self_penetration")
    figures += f", self_penetration {overlap['mm']:.1f} mm" if overlap else ""
    verdict = f"{'FAIL' if clip['past_limits'] else 'pass'} {source}, {clip['action']}: {figures}"
    looks, notes = (
        (f"look: {as_sentence(each)}" for each in clip["look_at"]),
        (f"note: {each}" for each in clip["warnings"]),
    )
    return "\n  ".join(
        [verdict, *looks, *as_marked(clip), *(in_itself(clip) if overlap and overlap["frames"] else ()), *notes]
    )


def _objects(entry: dict[str, Any]) -> list[str]:
    """A line for each part that meets an object of the set."""
    return [
        f"      {part} and {name}: "
        + ", ".join(f"{figure} {mm:.1f} to {own['after'][figure]:.1f}" for figure, mm in own["before"].items())
        for name, parts in entry.get("objects_mm", {}).items()
        for part, own in parts.items()
    ]


def _parts(entry: dict[str, Any]) -> list[str]:
    """The anatomy, and what is left on each part where more than the feet met the ground."""
    anatomy, parts = entry["anatomy"], entry["parts_mm"]
    if not anatomy:
        return []
    lines = [f"      pelvis: {anatomy['pelvis'][0]}; feet: {', '.join(anatomy['feet']) or 'none'}"]
    for part, figures in parts.items() if set(parts) - set(anatomy["feet"]) else ():
        names = figures["before"] | figures["after"]
        changes = (
            f"{name} {figures['before'].get(name, 0):.1f} to {figures['after'].get(name, 0):.1f}" for name in names
        )
        lines.append(f"      {part}: {', '.join(changes)}")
    return lines
