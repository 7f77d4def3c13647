"""A clip reduced to what shows its contacts: how low each patch is, and how it moves, 30 times a second."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, applied, bridged, cross, transform, unit
from ..body.parts import Body
from ..geometry.surface import bearing_moves, carrying
from . import nearness, takes
from . import tolerances as tol
from .takes import Take
from .terrain import Terrain


class Samples(NamedTuple):
    """In sizes and seconds. What moves has one sample fewer."""

    low: Floats  # (samples, patches): the height of its lowest point
    middle: Floats  # and of its middle
    moves: Floats  # (samples - 1, patches, 6, 2): level velocities of its bearing points: the mean, and the extremes


class View(NamedTuple):
    level: Samples  # against a level floor at zero
    ground: Samples | None  # against the ground
    carried: Floats | None  # (samples - 1, patches, 2): the velocity of moving ground under each patch
    centres: Floats  # (samples, patches, 3), in the world
    body: Floats  # (samples, 3): the pelvis, in the world
    soles: Floats  # (samples, feet, 3): the normal of each


@dataclass(frozen=True, eq=False)
class Survey:
    """One take's skin and its distance from the ground, a part at a time."""

    take: Take
    body: Body
    terrain: Terrain | None
    step: float

    @cached_property
    def lag(self) -> int:
        return max(1, min(round(tol.SAMPLE / self.step), len(self.take) - 1))

    @property
    def sampled(self) -> Ints:
        return np.arange(0, len(self.take), self.lag)

    @property
    def on(self) -> Terrain:
        assert self.terrain is not None
        return self.terrain

    def points(self, frames: Ints) -> Floats:
        return self.body.skinned(self.take.matrices(frames, self.body.bones))

    def parts(self, frames: Ints) -> Iterator[Ints]:
        """As many frames at a time as fit in memory. A part starts on the frame that ends the one before."""
        for start in range(0, max(len(frames) - 1, 1), takes.PART):
            yield frames[start : start + takes.PART + 1]

    @cached_property
    def view(self) -> View:
        pieces = [self._view(part) for part in self.parts(self.sampled)]

        def joined(arrays: list[Floats], shared: int = 1) -> Floats:
            return np.concatenate([arrays[0], *(each[shared:] for each in arrays[1:])])

        def samples(found: list[Samples]) -> Samples:
            low, middle, moves = map(list, zip(*found, strict=True))
            return Samples(joined(low), joined(middle), joined(moves, 0))

        level = samples([each.level for each in pieces])
        ground = samples([each.ground for each in pieces if each.ground]) if self.terrain else None
        if ground and (known := np.isfinite(ground.low)).any():
            # Over a hole, the ground is taken to go on as it does around it.
            datum = level.low - np.where(known, ground.low, 0.0)
            usual = bridged((datum * known).sum(1) / np.maximum(known.sum(1), 1), known.sum(1) > 0)[:, None]
            low = np.where(known, ground.low, level.low - usual)
            ground = Samples(low, low + level.middle - level.low, ground.moves)
        else:
            ground = None
        carried = [each.carried for each in pieces if each.carried is not None]
        centres, body = joined([each.centres for each in pieces]), joined([each.body for each in pieces])
        return View(
            level,
            ground,
            joined(carried, 0) if carried else None,
            centres,
            body,
            joined([each.soles for each in pieces]),
        )

    def _view(self, frames: Ints) -> View:
        matrices = self.take.matrices(frames, self.body.bones)
        points, centres = self.body.skinned(matrices), self.body.centres(matrices)
        size, real, rate = self.body.size, self.body.real, 1 / (self.lag * self.step * self.body.size)
        moves = np.diff(points[..., :2], axis=0) * rate
        heights = np.where(real, points[..., 2], np.inf) / size
        level = Samples(heights.min(2), centres[..., 2] / size, _bearing(moves, heights))
        pelvis = self.take.matrices(frames, self.body.anatomy.hips)[..., :3, 3].mean(1)
        ankles = self.take.matrices(frames, [leg.ankle for leg in self.body.anatomy.legs])
        axes = np.array([[sole.forward, sole.side] for sole in self.body.soles]).reshape(-1, 2, 3)
        soles = unit(cross(*(applied(ankles[..., :3, :3], axes[:, each]) for each in range(2))))
        if self.terrain is None:
            return View(level, None, None, centres, pelvis, soles)
        gaps, pieces = nearness.gaps(self.terrain, self.body, points, frames)
        low = gaps.min(2) / size
        gaps = np.where(np.isfinite(low)[..., None] & real, gaps / size, heights)
        carried = None
        if self.terrain.ground.moves:
            ends = (each.repeat(pieces.shape[1]) for each in (frames[:-1], frames[1:]))
            onward = carrying(self.terrain.solid(size, 0.0), pieces[:-1].ravel(), *ends).reshape(
                -1, pieces.shape[1], 4, 4
            )
            carried = (transform(onward, centres[:-1]) - centres[:-1])[..., :2] * rate
        return View(level, level._replace(low=low, moves=_bearing(moves, gaps)), carried, centres, pelvis, soles)


def _bearing(moves: Floats, heights: Floats) -> Floats:
    bears = heights <= heights.min(2, keepdims=True) + tol.BEARING
    return bearing_moves(moves, bears[1:] | bears[:-1])
