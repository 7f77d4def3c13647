"""What holds a body up, and when. It starts from physics, so that a fault cannot grow out of sight.

Outside flight, the stillest of the lowest parts is the support, however fast or high it is. A part also counts while
it rests on the ground, and a foot for as long as it does not lift. All arrays are on the steps of `Tracks`, in sizes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, bridged, dot, median, norm, runs, windows
from ..solvers.smooth import smoothest
from .flesh import Part
from .tracks import SEAT_HEIGHT, SEAT_REACH, Tracks

TOUCH = 0.012  # a part that is this near to the ground is on it
LIFT = 0.012  # and one that rises by less has not stepped
HOVER = 0.15  # a level, still sole that is no higher is meant to stand, even while the other foot does
LEVEL_SPEED = 0.45  # sizes a second, up or down: a faster part is landing or leaving
REST_SPEED, STILL_SPEED = 0.15, 0.05  # sizes a second: of a part that rests on the ground, and of one above it
# A support is the part for which these add up to least: its speed, its height over the lowest, and not touching.
PER_SPEED, PER_HEIGHT, OFF_GROUND = 1.0, 4.0, 0.5
FALLING = 3.5  # sizes a second squared, about a third of gravity, which is as slowly as keyed jumps fall
HOP = 0.3  # seconds: a part may stay level in the air for this long with nothing under it
STANCE = 0.1  # seconds: a rest is at least this long
HELD = 0.25  # of the body's speed: a part that is slower does not dangle


class Support(NamedTuple):
    part: int
    steps: slice
    is_held: bool  # or else it hangs in the air, where its travel is no slide
    is_firm: bool  # it touches, is still, or keeps its height over a treadmill: no swimmer's limb does


@dataclass(frozen=True, eq=False)
class Bearing:
    supports: list[Support]
    slips: Floats  # (steps, parts, 2): of the bearing point that moves least, over the ground or the treadmill
    in_place: bool


def bearing(tracks: Tracks, parts: Sequence[Part], gaps: Floats) -> Bearing:
    """`gaps` `(samples, parts)` are those of the `tracks`, from a floor that may have been fitted since."""
    is_foot, rows, seconds = np.array([part.is_foot for part in parts]), tracks.rows, tracks.seconds
    if len(gaps) < 2:
        return Bearing([Support(int(gaps[0].argmin()), slice(0, 0), True, True)], np.zeros((0, len(parts), 2)), False)
    known = np.isfinite(rows.lows)
    gaps, lows = np.where(known, gaps, 1e3), np.where(known, rows.lows, 1e3)
    heights, is_read = np.maximum(_on_steps(gaps), 0.0), known[1:] & known[:-1]
    rising = np.minimum(np.abs(np.diff(gaps, axis=0)), np.abs(np.diff(lows, axis=0))) / seconds
    is_level, touches = is_read & (_calm(rising) < LEVEL_SPEED), heights < TOUCH
    # How far a sole is from lying flat, on the ground or as on a level floor.
    tilts = np.where(known & is_foot, [rows.tilts, rows.uprights], 0.0)
    tilts = (tilts - np.quantile(tilts, 0.1, axis=1, keepdims=True)).min(0)
    above = heights - heights.min(1, keepdims=True)

    moves = np.fmin(tracks.slips[..., :2], 1e3, dtype=float)
    belt = _treadmill(tracks, moves[:, :, 0], np.where(is_level, above + _on_steps(tilts), np.inf), is_foot)
    moves -= 0.0 if belt is None else belt[:, None, None]
    slips = moves[:, :, 0].copy()
    slips[is_read] = _least(moves[is_read])
    speeds, everyone = norm(slips) / seconds, np.arange(len(slips))
    gait = norm(np.diff(tracks.pelvis[:, :2], axis=0) - (0.0 if belt is None else belt)) / seconds

    costs = PER_SPEED * np.hypot(speeds, rising) + PER_HEIGHT * above + OFF_GROUND * ~touches
    costs[~is_level | ~is_foot & (above > TOUCH)] = np.inf
    best, bears = costs.argmin(1), np.zeros(costs.shape, bool)
    bears[everyone, best] = np.isfinite(costs.min(1))
    is_held = speeds < STILL_SPEED + HELD * gait[:, None]
    falls = _falls(tracks)
    for part in np.flatnonzero((bears & ~touches).any(0)).tolist():
        for run in runs(bears[:, part] & ~touches[:, part]):
            lasts, held = (run.stop - run.start) * seconds, is_held[run, part]
            if not (lasts > HOP and held.mean() > 0.5):
                bears[run, part] = ~falls[run] & (held if lasts < HOP else True)

    # A part that goes with the support rests as well, though both may slide.
    along = np.where(bears.any(1, keepdims=True), slips[everyone, best], 0.0)
    resting = np.where(is_level, np.minimum(speeds, norm(slips - along[:, None]) / seconds), np.inf)
    is_flat, on_feet = _on_steps(tilts) < LIFT, ~(touches & ~is_foot).any(1, keepdims=True)
    stands = is_foot & on_feet
    with np.errstate(invalid="ignore"):
        grounds = np.where(known, lows - gaps, np.nan)
    raised = _on_steps(grounds - np.fmin.reduce(grounds[:, is_foot], 1, initial=np.inf)[:, None])
    can_sit = np.array([part.can_sit for part in parts])
    is_seated = can_sit & (raised > SEAT_HEIGHT) & (heights < SEAT_REACH)
    is_seated &= heights <= np.where(is_seated, heights, np.inf).min(1, keepdims=True) + TOUCH
    is_seated &= ~(can_sit & touches).any(1, keepdims=True)  # or else the body sits, and hips may bridge a hollow
    hovers = (resting < STILL_SPEED) & (stands & is_flat & (heights < HOVER) | is_seated)
    rests = _lasting(touches & (resting < REST_SPEED), np.where(is_foot, STANCE, HOP) / seconds)
    rests |= _lasting(hovers, np.where(is_foot, HOP, 2 * HOP) / seconds)

    supports = []
    for part in np.flatnonzero((bears | rests).any(0)).tolist():
        seeds = down = bears[:, part] | rests[:, part]
        if is_foot[part]:
            # A guessed sole leaves in doubt how high a foot is, and not how far it rises.
            paths = np.array([np.where(known[:, part], rows.gaps[:, part].clip(max=1e3), 1e3), lows[:, part]])
            down = _until_lifted(
                seeds,
                paths,
                np.abs(gaps[:, part]) < TOUCH,
                tilts[:, part],
                stands[:, part],
                round(2 * STANCE / seconds),
            )
        for run in runs(down):
            is_cut = run.start == 0 or run.stop == len(down)
            if seeds[run].sum() * seconds > STANCE / 2 or (is_cut and is_held[run, part].all()):
                is_slow, is_down = is_held[run, part].mean() > 0.5, touches[run, part].any()
                glides = is_foot[part] and not (is_down or is_slow) and _is_steady(slips[run, part])
                is_firm = is_down or ((is_slow or glides) and _is_straight(lows[run, part]))
                supports.append(Support(part, run, bool(is_down or is_slow or glides), bool(is_firm)))
    return Bearing(supports, slips, belt is not None)


def _least(moves: Floats) -> Floats:
    """The shortest of `moves` `(count, points, 2)`, or of those between two of them: a part may pivot anywhere."""
    lanes = np.ascontiguousarray(moves.T)
    first, second = (lanes.take(each, 1).T for each in np.triu_indices(moves.shape[1], 1))
    apart = second - first
    between = first - np.clip(dot(first, apart) / np.maximum(dot(apart, apart), 1e-20), -1.0, 0.0)[..., None] * apart
    return np.asarray(between[np.arange(len(moves)), dot(between, between).argmin(1)])


def _on_steps(values: Floats) -> Floats:
    return np.maximum(values[1:], values[:-1])


def _calm(values: Floats) -> Floats:
    """Without dips and peaks of one step, which a shaky capture is full of."""
    return np.minimum(values, median(windows(values, 1), axis=-1))


def _lasting(marked: Bools, steps: Floats) -> Bools:
    """`marked` `(steps, parts)` where it lasts for each part's number of `steps`, or throughout."""
    found = np.zeros(marked.shape, bool)
    for part in np.flatnonzero(marked.any(0)):
        for run in runs(marked[:, part]):
            found[run, part] = run.stop - run.start >= min(round(steps[part]), len(marked))
    return found


def _falls(tracks: Tracks) -> Bools:
    span = max(round(STANCE / 1.5 / tracks.seconds), 1)
    if len(heights := tracks.pelvis[:, 2]) <= 2 * span:
        return np.zeros(len(heights) - 1, bool)
    drop = (2 * heights[span:-span] - heights[2 * span :] - heights[: -2 * span]) / (span * tracks.seconds) ** 2
    return _on_steps(np.pad(drop, span, "edge")) > FALLING


def _is_steady(velocities: Floats) -> bool:
    """Whether a part glides, as one does under a root at the wrong speed. One that dangles swings to and fro."""
    usual = median(velocities, axis=0)
    return bool(median(norm(velocities - usual)) < HELD * norm(usual))


def _is_straight(heights: Floats) -> bool:
    """Whether they stay or creep, as under a drifting root. A swimmer's bob."""
    level = heights - np.arange(len(heights)) * median(np.diff(heights, prepend=heights[0]))
    return bool(median(np.abs(level - median(level))) < TOUCH / 3)


def _until_lifted(seeds: Bools, paths: Floats, touches: Bools, tilts: Floats, stands: Bools, span: int) -> Bools:
    """A foot's `seeds`, and the steps beside them on which it has not lifted.

    `paths` `(2, samples)` are its heights over the ground and in the world. Off the ground, one that stays is enough,
    since the clip may have been made for another floor. A `span` of samples shows where it stands.
    """
    down = seeds.copy()
    for run in runs(~seeds & stands):
        samples = slice(run.start, run.stop + 1)
        own, tilt = paths[:, samples], tilts[samples]
        own = own[:1] if touches[[run.start, run.stop]].all() else own
        has_ends = [run.start > 0 and seeds[run.start - 1], run.stop < len(seeds) and seeds[run.stop]]
        if all(has_ends):
            ends = [0, -1]
            # A foot that lifts before it moves on is still slow as it rises, so it rises from where it was before that.
            stood = (
                paths[: len(own), max(run.start - span, 0) : run.start + 1],
                paths[: len(own), run.stop :][:, : span + 1],
            )
            level = np.minimum(np.maximum(*(median(each, 1) for each in stood)), own[:, ends].max(1))
            stays = (own.max(1) < level + LIFT) & (np.abs(np.diff(own[:, ends]))[:, 0] < LIFT)
            if stays.any() and tilt.max() < tilt[ends].min() + LIFT:
                down[run] = True
        for way, has_end in zip((1, -1), has_ends, strict=True):
            if has_end:
                away = np.abs(own[:, ::way] - own[:, ::way][:, :1])
                is_down = np.logical_and.accumulate((away < LIFT / 2) & (tilt[::way] < LIFT), axis=1)
                down[run][::way] |= is_down[:, 1:].any(0)
    return down


def _treadmill(tracks: Tracks, moves: Floats, heights: Floats, is_foot: Bools) -> Floats | None:
    """The floor's steps `(steps, 2)` under a clip that walks in place: its root stays, and its steps lead somewhere."""
    lowest, is_down = heights.argmin(1), heights.min(1) < 2 * LIFT
    if is_down.sum() < 2:
        return None
    steps, path = moves[np.arange(len(moves)), lowest], tracks.pelvis[:, :2]
    steps = np.column_stack([bridged(each, is_down) for each in steps.T])
    usual = median(steps[is_down], axis=0)
    if median(norm(steps - usual)[is_down]) < HELD * norm(usual):
        belt = np.tile(usual, (len(steps), 1))
    else:  # a capture whose travel was taken out starts, stops and turns
        belt = smoothest(median(windows(steps, 2), axis=-1), STANCE / tracks.seconds)
    travel, gone = norm(belt).sum(), norm(np.ptp(np.cumsum(belt, axis=0), axis=0))
    stays = norm(path[-1] - path[0]) < 0.1 * travel and norm(np.ptp(path, axis=0)) < min(0.5, float(gone) / 3)
    # Feet that only sway with the body go no further than they come back.
    limbs = is_foot if is_foot.any() else np.abs(moves).max((0, 2)) < 1e2
    stride = norm(np.ptp(np.cumsum(moves[:, limbs], axis=0), axis=0)).max(initial=0.0)
    is_quick = gone > STILL_SPEED * tracks.seconds * len(steps)
    return belt if stays and is_quick and gone > 0.9 * stride and _take_turns(moves, steps, limbs) else None


def _take_turns(moves: Floats, support: Floats, limbs: Bools) -> bool:
    """Whether feet come forward against the support's travel, by a good share of it."""
    against = np.maximum(-np.einsum("spi,si->sp", moves[:, limbs], support), 0.0).max(1, initial=0.0)
    return bool(against.sum() > HELD * (support**2).sum())
