"""A robot as links and joints."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..arrays import UP, Floats, cross, unit
from ..errors import IKError
from ..values import Interval


class Shape(NamedTuple):
    kind: str  # "box", "cylinder", "sphere" or "mesh"
    place: Floats  # (4, 4) in its link, scaled so that a primitive of size one fits
    file: str = ""


@dataclass(frozen=True, eq=False)
class Part:
    """A link, with the joint that carries it."""

    name: str
    parent: int  # -1 for the base; parents come first
    place: Floats  # (4, 4), in the base's space with every joint at zero
    joint: str = ""
    kind: str = "fixed"  # or "revolute" or "prismatic"
    axis: Floats = field(default_factory=lambda: np.eye(3)[0])
    range: Interval | None = None
    speed: float = 0.0
    shapes: tuple[Shape, ...] = ()


def designed(legs: int, coxa: float, femur: float, tibia: float, layout: str = "hexapod") -> list[Part]:
    """Legs in pairs along a body. A "hexapod" has upright first axes, and a "dog" has them along the body."""
    if legs % 2 or not 4 <= legs <= 12 or min(femur, tibia) <= 0 or coxa < 0:
        raise IKError("a robot has 4 to 12 legs in pairs, and links with a length. Change the count or the lengths.")

    def at(place: Floats, size: Floats | float = 1.0) -> Floats:
        matrix = np.diag([*(np.ones(3) * size), 1.0])
        matrix[:3, 3] = place
        return matrix

    half, width = (
        0.4 * (femur + tibia) * (legs / 2 - 1) * (2 if layout == "dog" else 0.7),
        0.3 * (femur + tibia) * (0.5 if layout == "dog" else 1),
    )
    parts = [
        Part(
            "body", -1, np.eye(4), shapes=(Shape("box", at(np.zeros(3), np.array([2 * half, 2 * width, 0.6 * width]))),)
        )
    ]
    for row, ahead in enumerate(np.linspace(half, -half, legs // 2), 1):
        for side, sign in (("L", 1.0), ("R", -1.0)):
            out = unit(np.array([0.7 * ahead / half * (layout != "dog"), sign, 0.0]))
            pitch = np.eye(3)[1] if layout == "dog" else cross(UP, out)
            spans = [coxa * out, -femur * UP if layout == "dog" else femur * out, -tibia * UP]
            ranges = [(-0.8, 0.8), (-1.5, 2.5), (-2.7, -0.2)] if layout == "dog" else [(-np.pi / 2, np.pi / 2)] * 3
            place, parent = np.array([ahead, sign * width, 0.0]), 0
            axes = [np.eye(3)[0] if layout == "dog" else UP, pitch, pitch]
            for name, axis, span, ends in zip(("coxa", "femur", "tibia"), axes, spans, ranges, strict=True):
                parts.append(
                    Part(f"{name}{row}.{side}", parent, at(place), f"{name}{row}_{side}", "revolute", axis, ends, 7.0)
                )
                place, parent = place + span, len(parts) - 1
            parts.append(Part(f"foot{row}.{side}", parent, at(place)))
    return parts
