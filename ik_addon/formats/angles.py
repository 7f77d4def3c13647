"""Tables of joint angles."""

import csv
import io
import re
import string
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.arrays import Floats
from ..core.errors import IKError
from ..core.outcome import Trace
from ..core.text import as_cell

UNITS = ("degrees", "radians", "microseconds")
PLAIN = string.ascii_letters + string.digits + " _-."
HEADER = """/* Joint angles from IK Stack, in {unit}: a row for each step of GAIT_INTERVAL_US. */
#ifndef IK_STACK_GAIT_H
#define IK_STACK_GAIT_H

#include <stdint.h>
#ifdef __AVR__
#include <avr/pgmspace.h> /* read the table with pgm_read_word or pgm_read_float */
#elif !defined(PROGMEM)
#define PROGMEM
#endif

#define GAIT_FRAMES {frames}
#define GAIT_JOINTS {joints}
#define GAIT_INTERVAL_US {interval}UL

static const char *const gait_names[GAIT_JOINTS] __attribute__((unused)) = {{
{names}}};

static const {kind} gait[GAIT_FRAMES][GAIT_JOINTS] PROGMEM __attribute__((unused)) = {{
{rows}}};

#endif
"""


def in_unit(traces: Sequence[Trace], unit: str) -> list[Trace]:
    """With angles as "degrees", "radians" or "microseconds"."""
    if unit != "microseconds":
        return [
            replace(each, unit="deg", values=np.degrees(each.values))
            if (each.unit, unit) == ("rad", "degrees")
            else each
            for each in traces
        ]
    for each in traces:
        if each.pulses is None or np.isnan(each.pulses).any():
            raise IKError(f'"{each.name}" has angles for which it has no pulse. List it under Servos, with its range.')
    return [
        replace(each, unit="us", values=np.round(each.pulses if each.pulses is not None else 0.0)) for each in traces
    ]


def as_csv(times: Floats, traces: Sequence[Trace]) -> str:
    """A row for each time, with every value at full precision and its unit in the column's name."""
    text, numbered = io.StringIO(), all(each.pulses is None for each in traces)
    writer = csv.writer(text, lineterminator="\n")
    names = [as_cell(f"{each.name}_{each.unit}") for each in traces]
    writer.writerow(["frame"] * numbered + ["time_s", *names])
    columns = [times.tolist(), *(each.values.astype(int if each.unit == "us" else float).tolist() for each in traces)]
    writer.writerows(zip(*[range(len(times))] * numbered, *columns, strict=True))
    return text.getvalue()


def as_header(times: Floats, traces: Sequence[Trace]) -> str:
    """A C header for Arduino. Names appear only in strings, where any byte can be escaped."""
    whole = all(each.unit == "us" for each in traces)
    names = (
        "".join(chr(byte) if chr(byte) in PLAIN else f"\\{byte:03o}" for byte in each.name.encode(errors="replace"))
        for each in traces
    )
    rows = np.column_stack([each.values for each in traces]).tolist()
    return HEADER.format(
        unit=traces[0].unit,
        frames=len(times),
        joints=len(traces),
        interval=round(1e6 * (times[1] - times[0])) if len(times) > 1 else 0,
        names="".join(f'    "{name}",\n' for name in names),
        kind="uint16_t" if whole else "float",
        rows="".join(
            "    {" + ", ".join(f"{each:.0f}" if whole else f"{each:.5f}f" for each in row) + "},\n" for row in rows
        ),
    )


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
