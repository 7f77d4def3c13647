"""Where each resting part is held: where it is on the ground, and on the surface of what it touches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import UP, Floats, Ints, across, applied, cross, dot, norm, perpendicular, smoothstep, travelled, windows
from ..body.sections import Flesh
from ..geometry.surface import Surface
from ..solvers.smooth import smoothest
from .touches import BACK, FOOT, HAND, PORTABLE, SEAT, Touch

# Lengths are in sizes.
BEARING = 0.008  # points about this near to a part's nearest bear its weight
NEAR = 0.2  # a section that is higher over the ground stays off it
RESTS = 0.012, 0.04  # over a surface: a part rests, and has left it
STILL = 0.2, 0.4  # sizes a second: a part's travel is slip, and is meant
LONGEST_SLIP = 0.15  # a longer way is meant too
CALM = 0.08  # seconds over which the spot that bears a part moves on
LANDING = 0.1  # seconds in which a hold takes and lets go
# Each σ: off the surface, along it, of slip in 1/30 s, and of the part's turn in radians.
ON_GROUND = 0.001, 0.008, 0.0002, 0.03
LYING = 0.003, 0.03, 0.0007, np.inf
SIGMAS = {
    SEAT: (0.002, 0.02, 0.0005, np.inf),
    HAND: (0.002, 0.01, 0.0005, 0.08),
    FOOT: (0.002, 0.01, 0.0005, 0.06),
    BACK: (0.01, np.inf, np.inf, np.inf),
}


@dataclass(frozen=True, eq=False)
class Hold:
    """A point that rides on a bone. Arrays are on its `frames`, and in the world."""

    bone: int
    frames: Ints
    places: Floats  # in the guide
    targets: Floats
    normals: Floats
    aside: Floats  # a direction across each normal, which goes with the surface
    firmness: Floats
    sigmas: tuple[float, float, float, float]  # in sizes; see `ON_GROUND`
    turns: Floats | None = None  # that the bone is to take from the guide
    touch: Touch | None = None
    gaps: Floats | None = None  # that a touch is to keep
    sticks: Floats | None = None  # and how much of its slip into each frame is taken out
    bears: bool = True  # the body may lean on it, and so goes with it

    def on(self, frames: Ints) -> "Hold":
        """As much as lies on a stretch of frames, which are counted anew."""
        own = np.isin(self.frames, frames)
        arrays: Any = {name: value[own] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **arrays | {"frames": self.frames[own] - frames[0]})

    def is_met(self, within: float) -> bool:
        return bool((norm(self.targets - self.places) * self.firmness).max() < within) and self.turns is None

    @property
    def axes(self) -> Floats:
        return np.stack([self.normals, self.aside, cross(self.normals, self.aside)], 1)


@dataclass(frozen=True, eq=False)
class Floor:
    """A section on the frames on which it is near to the ground."""

    section: int
    frames: Ints
    points: Floats  # (frames, points, 3), in the guide
    heights: Floats
    normals: Floats  # (frames, 3)


def floors(flesh: Flesh, ground: Surface, matrices: Floats, centres: Floats, frames: Ints) -> list[Floor]:
    count, found = centres.shape[1], []
    middles = ground.closest(centres.reshape(-1, 1, 3), frames.repeat(count)).distances.reshape(-1, count)
    is_near = middles < flesh.radii + NEAR * flesh.anatomy.size
    for number in np.flatnonzero(is_near.any(0)).tolist():
        at = np.flatnonzero(is_near[:, number])
        points = flesh.sections[number].points(matrices, at)
        points_below = np.take_along_axis(points, points[..., 2].argmin(1)[:, None, None], 1)
        near = ground.closest(points_below, frames[at])
        normals = near.normals[:, 0]
        heights = np.einsum("fki,fi->fk", points - points_below, normals) + near.distances.clip(max=1e6)
        found.append(Floor(number, at, points, heights, normals))
    return found


def on_ground(flesh: Flesh, near: list[Floor], matrices: Floats, step: float) -> Iterator[Hold]:
    """Planting has placed these, so they stay as they are."""
    size, legs = flesh.anatomy.size, {leg.ankle: leg for leg in flesh.anatomy.legs}
    for part in np.unique(flesh.parts[[each.section for each in near]]).tolist():
        lows, places, normals = np.full(len(matrices), np.inf), *np.zeros((2, len(matrices), 3))
        for each in (each for each in near if flesh.parts[each.section] == part):
            is_lower = each.heights.min(1) < lows[each.frames]
            at = each.frames[is_lower]
            lows[at], normals[at] = each.heights.min(1)[is_lower], each.normals[is_lower]
            places[at] = _bearing(each.points, each.heights, size)[is_lower]
        lows -= flesh.is_guessed * RESTS[1] * size * (part in legs)  # a bare foot has a sole under it
        firmness = (1 - smoothstep(lows, RESTS[0] * size, RESTS[1] * size)) ** 2
        if len(at := np.flatnonzero(firmness)):
            is_foot = part in legs
            if is_foot and legs[part].toes:  # about which the heel may lift
                own = matrices[at, legs[part].toes[0], :3, 3]
            else:
                own = _calmed(places[at], matrices[at, part], step)
            aside = perpendicular(normals[at], np.eye(3)[0])
            yield Hold(part, at, own, own, normals[at], aside, firmness[at], ON_GROUND if is_foot else LYING)


def on_solid(flesh: Flesh, touch: Touch, matrices: Floats, frames: Ints, step: float) -> Hold:
    """The part goes to the surface and stays on its spot. Where the clip lifts it or moves it on, it still does."""
    size, at, solid = flesh.anatomy.size, touch.frames, touch.solid
    points, distances = touch.gaps(flesh, matrices, frames)
    lifts = np.maximum(distances.min(1) - touch.gap, 0.0)
    away = smoothstep(lifts, RESTS[0] * size, RESTS[1] * size)
    places = _calmed(_bearing(points, distances, size), matrices[at, touch.limb.part], step)

    steps, sticks = _steps(touch, points, distances, frames, size), np.zeros(len(at))
    if len(steps):
        speeds = norm(windows(steps, round(CALM / step)).mean(-1)) / (step * size)
        sticks[1:] = (1 - smoothstep(speeds, *STILL)) * (1 - away[1:])
    # What a hand carries cannot be meant to creep through it, however far that adds up in a long carry.
    carries = touch.limb.kind == HAND and solid.prop.moves and solid.girth < PORTABLE * size
    sticks *= carries or norm(np.ptp(_slip(steps, sticks), axis=0)) < LONGEST_SLIP * size
    slip = _slip(steps, sticks)

    turns = solid.at(frames[at])[:, :3, :3]
    offsets = touch.shift - slip + (lifts * away - distances.min(1))[:, None] * touch.normal
    firmness = landing(at, len(matrices), step) * (1 - 0.8 * away)
    normals, aside = applied(turns, touch.normal), applied(turns, perpendicular(touch.normal, UP))
    hold = Hold(
        touch.limb.part, at, places, places + applied(turns, offsets), normals, aside, firmness, SIGMAS[touch.limb.kind]
    )
    return replace(hold, touch=touch, gaps=lifts * away, sticks=sticks)


def landing(at: Ints, count: int, step: float) -> Floats:
    """The firmness of a hold on the frames `at`, among `count`. It has no need to take or let go at their ends."""
    since = np.where(at[0] > 0, at - at[0] + 1, np.inf)
    until = np.where(at[-1] < count - 1, at[-1] - at + 1, np.inf)
    return np.asarray(np.minimum(np.minimum(since, until) * step / LANDING, 1.0) ** 2)


def aimed(hold: Hold, flesh: Flesh, places: Floats, matrices: Floats, frames: Ints) -> Hold:
    """A touch with its targets corrected for a pose that has its point at these `places`: a part rolls as it turns."""
    if (touch := hold.touch) is None or hold.gaps is None or hold.sticks is None:
        return hold
    points, distances = touch.gaps(flesh, matrices, frames)
    change = dot(places - hold.targets, hold.normals) - distances.min(1) + hold.gaps
    slip = _slip(_steps(touch, points, distances, frames, flesh.anatomy.size), hold.sticks * (hold.firmness > 0.9))
    slip = applied(touch.solid.at(frames[hold.frames])[:, :3, :3], slip)
    return replace(hold, targets=hold.targets + change[:, None] * hold.normals - slip / 2)


def _steps(touch: Touch, points: Floats, distances: Floats, frames: Ints, size: float) -> Floats:
    """Over the surface, in the solid's space, of the bearing point that moves least."""
    bears = distances < distances.min(1, keepdims=True) + BEARING * size
    steps = across(np.diff(touch.solid.local(points, frames[touch.frames, None]), axis=0), touch.normal)
    return np.asarray(steps[np.arange(len(steps)), np.where(bears[1:] | bears[:-1], norm(steps), np.inf).argmin(1)])


def _slip(steps: Floats, sticks: Floats) -> Floats:
    path = travelled(steps * sticks[1:, None])
    return np.asarray(path - path.mean(0))


def _bearing(points: Floats, distances: Floats, size: float) -> Floats:
    """The middle of the points that bear a part, on each frame."""
    shares = np.exp((distances.min(1, keepdims=True) - distances) / (BEARING * size))
    return np.asarray(np.einsum("fk,fki->fi", shares / shares.sum(1, keepdims=True), points))


def _calmed(places: Floats, matrices: Floats, step: float) -> Floats:
    """`places` that move smoothly over the bone with these `matrices`."""
    own = np.linalg.solve(matrices[:, :3, :3], (places - matrices[:, :3, 3])[..., None])[..., 0]
    return np.asarray(
        applied(matrices[:, :3, :3], smoothest(own, CALM / step) if len(own) > 3 else own) + matrices[:, :3, 3]
    )
