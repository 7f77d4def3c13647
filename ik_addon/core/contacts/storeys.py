"""The surface that each contact is on, where the ground has several above each other."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..arrays import LEVEL, Floats, inverted, norm, transform
from . import tolerances as tol
from .terrain import Storey, Terrain
from .tolerances import SNAP


class Walker:
    """Follows one storey of the ground from stance to stance, under bridges and over them."""

    def __init__(self, terrain: Terrain, headroom: float, offset: float = 0.0) -> None:
        self._terrain, self._headroom = terrain, headroom
        self._last: tuple[Floats, int] | None = None  # the spot on the ground, and its frame
        self._part: int | None = None
        self.offset = offset  # how far the ground lies above the clip's own floor

    def step(self, sole: Floats, frame: int) -> Storey | None:
        """The surface for a sole `(points, 3)`; None over a hole, or where it is too big a step."""
        return next(self.steps([sole], [frame]))

    def steps(
        self, soles: Sequence[Floats], frames: Sequence[int], raised: Sequence[float] = ()
    ) -> Iterator[Storey | None]:
        """One `step` after another, with their rays cast together.

        A sole that the clip has `raised` so far above its floor stays there, unless the ground has a support for it.
        """
        rays = np.array([_rays(sole) for sole in soles]).reshape(-1, 5, 3)
        surfaces = self._terrain.surfaces(rays, np.array(frames, int), self._headroom)
        for number, (sole, frame, found) in enumerate(zip(soles, frames, surfaces, strict=True)):
            if raised and raised[number]:
                expected, reach = sole[:, 2].min() + self.offset, min(SNAP * self._terrain.size, raised[number]) / 2
                # A sole that is inside the ground has to come out, however far.
                if self._terrain.is_free(np.array([*sole.mean(0)[:2], expected]), frame):
                    found = [each for each in found if abs(each.height - expected) < reach]
            yield self._chosen(found, sole, frame)

    def _chosen(self, found: list[Storey], sole: Floats, frame: int) -> Storey | None:
        low, centre = sole[:, 2].min(), sole.mean(0)
        furthest = np.inf
        if self._last is not None:
            spot, then = self._last
            motion = None if self._part is None else self._terrain.motion(self._part)
            if motion is not None:
                moved = transform(motion[frame] @ inverted(motion[then]), spot)
                self.offset += float(moved[2] - spot[2])
            furthest = tol.STEP_UP * self._terrain.size + float(norm((centre - spot) * LEVEL))
        expected = low + self.offset
        surface = min(found, key=lambda each: abs(each.height - expected), default=None)
        if surface is not None and min(abs(surface.height - expected), abs(surface.height - self._level())) > furthest:
            surface = None
        if surface is not None:
            self.offset = surface.height - low
        self._part = None if surface is None else surface.part
        if surface is not None or self._last is not None:
            self._last = np.array([*centre[:2], low + self.offset]), frame
        return surface

    def _level(self) -> float:
        return np.inf if self._last is None else float(self._last[0][2])


def _rays(sole: Floats) -> Floats:
    centre, extremes = sole.mean(0), sole[[*sole[:, :2].argmin(0), *sole[:, :2].argmax(0)]]
    return np.vstack([centre, (centre + 3 * extremes) / 4])
