"""How the floor seems to move under a clip: the root may slip or wander, or the clip may walk in place."""

import numpy as np

from ..arrays import Floats, dot, norm, windows
from ..solvers.smooth import smoothest
from . import tolerances as tol

VOTERS, CHUNK = 96, 64


def without_jumps(lowest: Floats, step: float) -> Floats:
    """The lowest part's height without its jumps. Slopes and stairs survive."""
    radius = max(1, round(tol.FLIGHT / 2 / step))
    floor = windows(windows(lowest, radius).min(-1), radius).max(-1)
    # That cuts off a rise at either end, which may be a jump. It is none as far as it goes on as the floor did before.
    for own, heights in ((floor, lowest), (floor[::-1], lowest[::-1])) if len(floor) > 1.5 * radius + 1 else ():
        before = own[-2 * radius - 1 : -radius]
        slope = max((before[-1] - before[0]) / (len(before) - 1), 0.0)
        onward = np.minimum(own[-radius:] + slope * np.arange(1, radius + 1), heights[-radius:])
        own[-radius:] = np.maximum(own[-radius:], onward)
    return floor


def voted(moves: Floats, heights: Floats, body: Floats, step: float) -> Floats:
    """The level velocity that low patches `(samples, patches, 2)` most often share around each sample."""
    raised = np.maximum(heights - without_jumps(heights.min(1), step)[:, None], 0.0)
    weights = (1 + (np.maximum(raised[1:], raised[:-1]) / (tol.STOREY / 2)) ** 2) ** -1.5
    radius, stride = max(1, round(tol.DRIFT_WINDOW / 2 / step)), max(1, round(tol.DRIFT_WINDOW / 8 / step))
    votes = np.lib.stride_tricks.sliding_window_view(np.pad(weights, ((radius, radius), (0, 0))), 2 * radius + 1, 0)
    taper, samples = np.hanning(2 * radius + 3)[1:-1] ** 0.5, np.moveaxis(windows(moves, radius), 2, -1)
    centres = np.arange(0, len(moves), stride)
    modes = np.empty((len(centres), 2))
    for start in range(0, len(centres), CHUNK):
        chunk = centres[start : start + CHUNK]
        vote = (votes[chunk] * taper).reshape(len(chunk), -1).astype(np.float32)
        heaviest = np.argsort(-vote, axis=1, kind="stable")[:, :VOTERS]
        vote = np.take_along_axis(vote, heaviest, 1)
        sample = np.take_along_axis(samples[chunk].reshape(len(chunk), -1, 2), heaviest[..., None], 1)
        width = (
            np.maximum(norm(sample - body[chunk, None]) * tol.SLOW_SHARE, tol.SLOW_FOOT / 2).astype(np.float32) / 1.5
        )
        scaled = sample / width[..., None] ** 2
        ones, squares = np.ones(vote.shape, np.float32), dot(sample, sample)
        # One plus the squared distance between two votes, in the first one's width, as a single product.
        first = np.dstack([1 + dot(sample, scaled), -2 * scaled, width**-2])
        alike = first @ np.dstack([ones, sample, squares]).swapaxes(1, 2)
        np.reciprocal(np.square(np.maximum(alike, 1, out=alike), out=alike), out=alike)
        best = alike[np.arange(len(chunk)), (alike @ vote[..., None])[..., 0].argmax(1)] * vote
        modes[start : start + CHUNK] = (sample * best[..., None]).sum(1) / best.sum(1)[:, None]
    return np.column_stack([np.interp(np.arange(len(moves)), centres, column) for column in modes.T])


def believed(drift: Floats, body: Floats, step: float, nothing_slides: bool) -> tuple[Floats, bool, bool]:
    """Of a `voted` drift, what a fault can explain; whether the clip walks in place; and whether the drift is steady.

    A floor that goes on under walking legs for most of the clip is a treadmill, or a root at the wrong speed. Any
    other that is fast is the one low part sliding, or the whole body.
    """
    belt, path = (smoothest(each, tol.DRIFT_WINDOW / 2 / step) for each in (drift, body))
    speed, gait = float(np.quantile(norm(drift), 0.3)), float(np.median(norm(path - drift)))
    is_steady = (
        gait > tol.DRIFT / 2
        and speed > tol.DRIFT / 1.6
        and gait > speed * 0.4
        and np.median(norm(drift - belt)) < tol.SLOW_SHARE * speed
    )
    most = tol.DRIFT + (2.5 * norm(path - drift) if is_steady else norm(path) / 2)
    in_place = is_steady and norm(path).mean() < gait / 4 and norm(belt.mean(0)) > gait / 2
    return drift * ((norm(drift) <= most) | nothing_slides)[:, None], bool(in_place), bool(is_steady)
