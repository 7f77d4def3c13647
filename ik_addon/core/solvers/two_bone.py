"""Analytic IK for two segments and the joint between them."""

from typing import NamedTuple

import numpy as np

from .. import quaternions
from ..arrays import TINY, Floats, across, angle_between, dot, norm, perpendicular, smoothstep, unit

# Between these bends, a joint's own plane takes over from its hinge.
NEARLY_STRAIGHT, CLEARLY_BENT = np.radians([12.0, 30.0])


class Turns(NamedTuple):
    """Rotations in the space of the inputs: apply `middle` about its joint first, then `start`."""

    start: Floats
    middle: Floats


def solve(
    start: Floats,
    middle: Floats,
    end: Floats,
    target: Floats,
    hinge: Floats,
    pole: Floats | None = None,
    twist: Floats | None = None,
) -> Turns:
    """Bring `end` to `target`, or as near as the segments allow. Points are `(..., 3)`.

    `hinge` is the axis about which the middle joint bends further. With a `pole`, that joint points
    at it. `twist` then swivels the limb about the line to the target.
    """
    upper, lower, wanted = middle - start, end - middle, target - start
    bend, hinge = bend_to_reach(upper, lower, norm(wanted), hinge)
    reach = upper + quaternions.rotate(bend, lower)
    aim = quaternions.between(reach, wanted, hinge)
    line = unit(wanted)
    swivel = np.zeros(line.shape[:-1]) if twist is None else twist
    if pole is not None:
        points, toward = np.cross(line, quaternions.rotate(aim, hinge)), across(pole - start, line)
        # A pole on the limb's own line says nothing.
        toward = toward * (norm(toward) > 1e-9 * norm(pole - start))[..., None]
        swivel = swivel + np.arctan2(dot(np.cross(points, toward), line), dot(points, toward) + 0.0)
    return Turns(quaternions.multiply(quaternions.about(line, swivel), aim), bend)


def bend_for(upper: Floats, lower: Floats, reach: Floats) -> Floats:
    """The bend away from straight at which segments of these lengths span `reach`."""
    slack = np.maximum((upper + lower - reach) * (upper + lower + reach), 0.0)
    spread = np.maximum((reach - upper + lower) * (reach + upper - lower), 0.0)
    return 2 * np.arctan2(np.sqrt(slack), np.sqrt(spread))


def bend_to_reach(upper: Floats, lower: Floats, reach: Floats, hinge: Floats) -> tuple[Floats, Floats]:
    """The turn of `lower` after which the limb spans `reach`, and the axis that says where it points.

    A clearly bent joint stays in its own plane. One that is nearly straight, or a little
    overextended, keeps its pose while nothing changes and comes round to `hinge` as it bends.
    """
    along = unit(upper)
    hinge = perpendicular(along, hinge)
    side = np.cross(along, hinge)
    normal = np.cross(along, unit(lower))
    present, wanted = angle_between(upper, lower), bend_for(norm(upper), norm(lower), reach)

    # The seam of this angle lies away from pure overextension, so that noise cannot flip it there.
    off_hinge = (np.arctan2(dot(normal, side), dot(normal, hinge)) + 0.75 * np.pi) % (2 * np.pi) - 0.75 * np.pi
    off_hinge = np.where(norm(normal) > 1e-6, off_hinge, 0.0)
    own = smoothstep(present, NEARLY_STRAIGHT, CLEARLY_BENT)
    kept = own + (1 - own) * np.minimum(1.0, present / np.maximum(wanted, TINY)) ** 2
    bent, pointing = (
        np.cos(angle)[..., None] * hinge + np.sin(angle)[..., None] * side
        for angle in (off_hinge * kept, off_hinge * kept * smoothstep(wanted, NEARLY_STRAIGHT, CLEARLY_BENT))
    )
    straighten = quaternions.between(lower, upper, hinge)
    return quaternions.multiply(quaternions.about(bent, wanted), straighten), pointing
