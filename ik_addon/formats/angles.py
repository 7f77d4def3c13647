"""Tables of joint angles."""

import csv
import io
import re
from collections.abc import Sequence

import numpy as np

from ..core.arrays import Floats
from ..core.outcome import Trace


def as_csv(times: Floats, traces: Sequence[Trace]) -> str:
    """A row for each time, with every value at full precision and its unit in the column's name."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    # A spreadsheet would run a name that starts like a formula.
    writer.writerow(
        ["frame", "time_s", *(re.sub(r"^(?=\s*[=+\-@])", "'", f"{each.name}_{each.unit}") for each in traces)]
    )
    writer.writerows(
        [frame, *row] for frame, row in enumerate(np.column_stack([times, *(each.values for each in traces)]).tolist())
    )
    return text.getvalue()


def as_mot(times: Floats, traces: Sequence[Trace]) -> str:
    """An OpenSim motion file, in degrees and metres."""
    columns = {"time": times} | {
        re.sub(r"\s", "_", each.name): np.degrees(each.values) if each.unit == "rad" else each.values
        for each in traces
        if each.unit in ("rad", "m")
    }
    header = [
        "Coordinates",
        "version=1",
        f"nRows={len(times)}",
        f"nColumns={len(columns)}",
        "inDegrees=yes",
        "endheader",
    ]
    rows = ("\t".join(map(repr, row)) for row in np.column_stack(list(columns.values())).tolist())
    return "\n".join([*header, "\t".join(columns), *rows]) + "\n"
