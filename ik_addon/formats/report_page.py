"""The results of one command as a web page that needs no other file and no script."""

from collections.abc import Sequence
from html import escape
from itertools import groupby
from typing import Any

import numpy as np

from .report_table import NEEDS_A_LOOK, Row, columns, is_check, ranked, tally, told

WIDTH, HEIGHT = 900, 90  # of a plot
OPEN_PLOTS = 10  # the rest open on a click, which keeps a large library's page quick
PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>IK Stack report</title>
<style>
:root {{ color-scheme: light dark; font: 15px system-ui, sans-serif }}
body {{ max-width: 70rem; margin: 2rem auto; padding: 0 1rem }}
table {{ width: 100%; border-collapse: collapse }}
th, td {{ padding: .3rem .5rem; text-align: right; font-variant-numeric: tabular-nums }}
th:first-child, td[colspan] {{ text-align: left; overflow-wrap: anywhere }}
thead th:first-child {{ width: 30% }}
tbody {{ border-top: 1px solid #8886 }}
small {{ display: block; font-weight: normal; opacity: .75 }}
figure {{ margin: .5rem 0 }}
svg {{ width: 100%; fill: none; stroke-width: 1.5 }}
.error {{ color: #d33 }}
.sole {{ stroke: #27d }}
.ground {{ stroke: #a74; stroke-width: 3 }}
rect {{ fill: #3a53 }}
</style>
<h1>IK Stack report</h1>
<p>{counts} Inputs that failed: {failed}. The worst come first, and lengths are in millimetres.
In a plot the foot is blue, the ground is brown, and contacts are green.</p>
<table>
<thead><tr><th scope="col">clip</th>{columns}</tr></thead>
{rows}
</table>
</html>
"""


def as_html(results: Sequence[dict[str, Any]]) -> str:
    rows = ranked(results)
    failed = sum(bool(row.error) for row in rows)
    names, past = columns(results), sum(bool(row.past_limits) for row in rows)
    checked = f"Clips checked: {len(rows) - failed}. Past a limit: {past}."
    sorting = f" Of these: {told(counts)}." if (counts := tally(results)) else ""
    return PAGE.format(
        counts=checked if is_check(results) else f"Clips baked: {len(rows) - failed}.{sorting}",
        failed=failed,
        columns="".join(f'<th scope="col">{name.replace("_", " ")}</th>' for name in names),
        rows="\n".join(_clip(row, names, rank < failed + OPEN_PLOTS) for rank, row in enumerate(rows)),
    )


def _clip(row: Row, names: Sequence[str], is_open: bool) -> str:
    name = f'<th scope="row">{escape(row.source)}<small>{escape(row.clip)}</small></th>'
    if row.error:
        return f'<tbody><tr>{name}<td colspan="{len(names)}" class="error">{escape(row.error)}</td></tr></tbody>'
    cells = "".join(f"<td>{_figure(row, each)}</td>" for each in names)
    alert = ' class="error"' * (row.verdict == NEEDS_A_LOOK)
    harm = ", ".join(f"{name} {value:.1f}" for name, value in row.harm.items() if any(row.harm.values()))
    below = f"<strong{alert}>{row.verdict.capitalize()}</strong> {harm}" * bool(row.verdict)
    below += "".join(f"<small>{escape(each)}</small>" for each in row.remarks)
    if row.feet:
        below += f"<details{' open' * is_open}><summary>Feet</summary>{''.join(map(_plot, row.feet))}</details>"
    return f'<tbody><tr>{name}{cells}</tr><tr><td colspan="{len(names) + 1}">{below}</td></tr></tbody>'


def _figure(row: Row, name: str) -> str:
    text = f"{row.figures[name]:.1f}" if name in row.figures else ""
    return f'<strong class="error">{text}</strong>' if name in row.past_limits else text


def _plot(foot: dict[str, Any]) -> str:
    frames, heights = np.array(foot["frames"]), np.array([foot["ground_mm"], foot["sole_mm"]], float)
    low, high = np.nanmin(heights), np.nanmax(heights)
    across = WIDTH * (frames - frames[0]) / (np.ptp(frames) or 1)
    shapes = [
        f'<rect x="{span[0]:.1f}" width="{max(span[-1] - span[0], 1):.1f}" height="{HEIGHT}"/>'
        for span in _spans(across.tolist(), foot["planted"])
    ]
    for kind, down in zip(("ground", "sole"), 3 + (HEIGHT - 6) * (high - heights) / (high - low or 1), strict=True):
        points = [f"{x:.1f},{y:.1f}" for x, y in zip(across, down, strict=True)]
        shapes += [
            f'<polyline class="{kind}" points="{" ".join(span)}"/>'
            for span in _spans(points, np.isfinite(down).tolist())
        ]
    caption = f"{escape(foot['foot'])}: frames {frames[0]:g} to {frames[-1]:g}, heights {low:.0f} to {high:.0f} mm"
    picture = f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{caption}">{"".join(shapes)}</svg>'
    return f"<figure><figcaption><small>{caption}</small></figcaption>{picture}</figure>"


def _spans(values: Sequence[Any], kept: Sequence[bool]) -> list[list[Any]]:
    groups = groupby(zip(values, kept, strict=True), key=lambda pair: pair[1])
    return [[value for value, _ in group] for is_kept, group in groups if is_kept]
