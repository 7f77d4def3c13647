"""A first guess at the body: one rigid motion on each frame, which takes it over its supports."""

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Bools, Floats, frames_from, median, norm, runs, shortened, travelled, unit
from ..solvers.smooth import smoothest
from . import tolerances as tol
from . import travel
from .contact import Anchor
from .detect import Detector
from .terrain import Terrain


def ground_rises(detector: Detector, placed: list[Anchor], centres: Floats, terrain: Terrain) -> Floats:
    """`(frames, patches + 1)`: how far the ground lies above the clip's floor. The last is for the body as a whole.

    That is known under each contact, and under a foot that swings from one to the next. Elsewhere it is NaN.
    """
    body, step, middle = detector.body, detector.survey.step, centres.mean(1)
    rises = np.full((len(centres), len(body.patches) + 1), np.nan)
    for anchor in placed:
        span, patch = anchor.contact.span, anchor.contact.patch
        ground = anchor.heights(centres[span, patch] + anchor.shift)
        rises[span, patch] = ground - anchor.level + detector.too_high[anchor.contact.flattest]
    known = np.isfinite(rises)

    def bridged_along(path: Floats, values: Floats, is_known: Bools) -> Floats:
        """The ground changes with the way gone, and not with the time that this takes."""
        gone = travelled(norm(np.diff(path[:, :2], axis=0)) + tol.STILL * body.size * step)
        return np.interp(gone, gone[is_known], values[is_known])

    for foot in np.flatnonzero(known[:, : len(body.soles)].any(0)):
        swings = frames_from(known[:, foot]) * step < 1.5 * tol.SWING
        first, last = np.flatnonzero(known[:, foot])[[0, -1]]
        swings[:first] = swings[last + 1 :] = False  # the clip cuts these off, so their other end is not known
        rises[swings, foot] = bridged_along(centres[:, foot], rises[:, foot], known[:, foot])[swings]
    mean = np.where(known, rises, 0.0).sum(1) / np.maximum(known.sum(1), 1)
    rises[:, -1] = bridged_along(middle, mean, known.any(1))
    if not detector.fitted:
        rises[:, -1] += _beyond(placed, middle, terrain)
    return rises


def _beyond(placed: list[Anchor], middle: Floats, terrain: Terrain) -> Floats:
    """Where the clip cuts a flight off, the body goes on along the slope that it left, as far as the ground does."""
    first, last = placed[0], max(placed, key=lambda each: each.contact.span.stop)
    rises, frames = np.zeros(len(middle)), np.arange(len(middle))
    for anchor, cut in ((first, frames[first.contact.span.start :: -1]), (last, frames[last.contact.span.stop - 1 :])):
        if len(cut) > 1:
            onward = (middle[cut, :2] - middle[cut[0], :2]) @ anchor.slope
            ground = terrain.below(middle[cut], cut, anchor.point[2] + onward + tol.STEP_UP * terrain.size)[0]
            rises[cut] = median(np.array([0 * onward, onward, np.nan_to_num(ground - ground[0])]))
    return rises


def first_guess(detector: Detector, rises: Floats, centres: Floats, terrain: Terrain, body_tilt: Floats) -> Floats:
    """The body's rigid motion onto a plane through its supports."""
    survey = detector.survey
    body, step, size, sampled = survey.body, survey.step, survey.body.size, survey.sampled
    count, feet, known, usual = len(survey.take), len(body.soles), np.isfinite(rises), rises[:, -1]
    rises = np.where(known, rises, usual[:, None])
    rise = rises[:, :feet].mean(1) if feet else usual

    share = np.maximum(detector.prone, feet != 2) * body_tilt * (not detector.fitted)
    if not share.any():
        return travel.shift((smoothest(rise, tol.SETTLE / step) - detector.too_high)[:, None] * UP)

    spots, floor = centres[sampled], detector.floor * size + usual[sampled, None]
    under = (
        terrain.below(spots, sampled[:, None], floor + body.anatomy.headroom + 0 * spots[..., 0])[0]
        - detector.floor * size
    )
    is_near = (
        np.abs(under - usual[sampled, None])
        < tol.STEEPEST * norm((spots - spots.mean(1)[:, None]) * LEVEL) + tol.SNAP * size
    )
    under = np.where(
        known[sampled, :-1] | (body.is_foot & (feet > 2)), rises[sampled, :-1], np.where(is_near, under, np.nan)
    )
    shares = np.isfinite(under) / (1 + (np.maximum(detector.lift, 0.0) / (2 * tol.PRONE)) ** 4) + 1e-9
    under, shares = np.where(np.isfinite(under), under, usual[sampled, None]), shares / shares.sum(1, keepdims=True)
    middle, height = np.einsum("gp,gpi->gi", shares, spots[..., :2]), (shares * under).sum(1)
    apart = spots[..., :2] - middle[:, None]
    spread = np.einsum("gp,gpi,gpj->gij", shares, apart, apart) + np.eye(2) * (tol.NARROW * size) ** 2
    (a, b), (_, d) = spread.transpose(1, 2, 0)
    x, y = np.einsum("gp,gpi->ig", shares * (under - height[:, None]), apart)
    slope = shortened(np.column_stack([d * x - b * y, a * y - b * x]) / (a * d - b * b)[:, None], tol.STEEPEST)
    fitted = smoothest(detector.on_frames(np.column_stack([middle, height, slope])), tol.EASE / step)
    normal = unit(np.column_stack([-fitted[:, 3:], np.ones(count)]))
    tilt = quaternions.to_vector(quaternions.between(UP, normal)) * share[:, None]
    rise = smoothest(rise, tol.SETTLE / step) * (1 - share) + fitted[:, 2] * share
    pivot = np.column_stack([fitted[:, :2], detector.floor * size + detector.too_high])
    return travel.rigid(quaternions.from_vector(tilt), pivot, (rise - detector.too_high)[:, None] * UP)


def flights(detector: Detector, placed: list[Anchor], guessed: Floats, terrain: Terrain) -> Floats:
    """What the body rises so that its leaps keep their height over a hump or a hollow, and are parabolas still.

    `guessed` `(frames, patches, 3)` is where the first guess has the patches.
    """
    size, rises = detector.body.size, np.zeros(len(guessed))
    flies = np.full(len(guessed), detector.grounded and not detector.fitted)
    for each in placed:
        flies[each.contact.span] &= each.contact.patch < 0
    for run in runs(flies):  # a leap is seen to start and to end
        flies[run] = (
            0 < run.start < run.stop < len(flies) and (run.stop - run.start) * detector.survey.step < tol.FLIGHT
        )
    if not len(at := np.flatnonzero(flies)):
        return rises
    seen = detector.reading.seen
    heights = np.maximum(detector.on_frames(seen.low.min(1) - detector.floor), 0.0) * size
    lows = guessed[at, :, 2] - detector.on_frames(seen.middle - seen.low)[at] * size
    ground = terrain.below(guessed[at], at[:, None], lows + tol.STEP_UP * terrain.size)[0]
    rises[at] = heights[at] - np.fmin.reduce(lows - ground, axis=1)
    for run in runs(flies):
        times = np.linspace(-1, 1, run.stop - run.start + 2)[1:-1]
        arc, most = 1 - times**2, tol.HIGHER * heights[run].max()
        is_even = np.abs(rises[run]).max() < tol.WOBBLE * size  # or it crosses a pit or a wall
        rises[run] = arc * np.clip(rises[run] @ arc / (arc @ arc), -most, most) if is_even else 0.0
    return rises


def steadying(placed: list[Anchor], count: int, feet: int, step: float) -> Floats:
    """`(frames, 3)`: what takes back a drift under standing feet, which is too slow for a frame's slip to show."""
    locks, held = np.zeros((count, 3)), np.zeros((count, 1))
    for anchor in placed:
        if anchor.contact.patch in range(feet) and len(lock := anchor.lock) > 1:
            if len(lock) * step < tol.DRIFT_WINDOW:  # of a short one, only what goes on throughout is a drift
                lock = np.outer(np.arange(len(lock)), median(np.diff(lock, axis=0)))
            locks[anchor.contact.span] += lock - lock.mean(0)
            held[anchor.contact.span] += 1
    return smoothest(locks / np.maximum(held, 1), tol.DRIFT_WINDOW / step)
