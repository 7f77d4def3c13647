"""What the solve is asked for: where each contact goes on the real ground, and a first guess at the body."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .. import quaternions
from ..arrays import (
    Bools,
    Floats,
)
from . import tolerances as tol
from .contact import Anchor, Mark


class Options(NamedTuple):
    """The settings, with one value for each frame of the clip."""

    align: Floats
    slope_limit: Floats
    heel_lift: Floats
    max_drop: Floats
    body_tilt: Floats
    root_motion: bool = False
    pinned: bool = False  # the first and last poses stay
    marks: Sequence[Mark] = ()
    only: Bools | None = None  # the frames that need solving

    @classmethod
    def usual(cls, frames: int) -> "Options":
        return cls(*np.repeat([[1.0], [tol.SLOPE_LIMIT], [tol.HEEL_LIFT], [0.0], [1.0]], frames, axis=1))


@dataclass(frozen=True, eq=False)
class Plan:
    """Arrays start with the take's frames. Lengths are in the world."""

    anchors: list[Anchor]
    travel: Floats | None  # (4, 4): how root motion and platforms carry the rig
    guess: Floats  # (4, 4): the motion of the body after that
    steadied: Floats  # (3,): the part of that which takes back a drift
    prone: Floats  # from 0 when upright to 1 when lying
    belt: Floats  # (3,): the floor's step to the next frame
    touches: Floats  # (patches,): how firmly each rests
    skims: Floats  # (patches,): or else keeps its height over the ground
    pulls: Bools  # (patches,): and is drawn down to that height too
    holds: Floats  # (patches,): and is held to the next frame
    clearance: Floats  # (patches,): the gap that it rests at
    give: Floats  # (patches,): how far it may be in the ground, or if negative, how far it keeps out
    supports: Floats  # (patches,): the height of its support, or NaN
    lacking: Bools  # (patches,): the scene has nothing there
    offsets: Floats  # (feet, 3): from the guess at each foot's middle to where its stances are
    arcs: Floats  # (feet,): what lifts a swing over the edges in its way
    locks: Floats  # (feet, 3): and on from there, so that it stands still and swings above the floor
    anchored: Floats  # (feet,): how firmly it has to be where those three take it
    tilts: Floats  # (feet, 4): its turn from the guess
    hips_lead: bool
    shakes: bool
    creeps: bool = True  # or else the clip is solved already, and what a held foot still moves is its roll

    def met(self) -> "Plan":
        """The same contacts, for a clip that has been solved for them."""
        zeros = {name: np.zeros_like(getattr(self, name)) for name in ("steadied", "offsets", "arcs", "locks")}
        guess, tilts = np.broadcast_to(np.eye(4), self.guess.shape), np.zeros_like(self.tilts) + quaternions.IDENTITY
        return replace(self, travel=None, guess=guess, tilts=tilts, shakes=False, creeps=False, **zeros)
