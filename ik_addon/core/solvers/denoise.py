"""Taking capture noise out of many signals at once, with no lag."""

import numpy as np

from ..arrays import Floats, dot, median, norm, windows

THIRD = np.array([-1.0, 3.0, -3.0, 1.0])
GLITCH = 5.0  # times the usual kink: a lone sample that is so far out is no noise and no motion
IMPACT = 2.0  # times the usual noise: what smoothing takes away beyond that is motion


def denoised(signals: Floats, frames: float) -> Floats:
    """`signals` `(frames, count, components)` without what changes within about so many `frames`.

    This is Whittaker's smoother of the third order, which leaves a fall or any other steady acceleration as it is.
    It gives way where it would take out more than the signal's own noise, so an impact stays sharp.
    """
    if len(signals) < 5 or frames <= 0:
        return signals
    signals = _without_glitches(signals)
    stiffness = np.full((len(signals) - 3, signals.shape[1]), frames**6)
    removed = norm(signals - _whittaker(signals, stiffness)) ** 2
    usual = np.median(removed, axis=0) * IMPACT**2 + 1e-30
    excess = np.maximum(windows(removed, max(1, round(frames))).mean(-1) / usual, 1.0)
    return _whittaker(signals, stiffness / np.maximum(excess[1:-2], excess[2:-1]) ** 2)


def without_flicks(signals: Floats, frames: float) -> Floats:
    """Without what goes out and comes back within so many `frames`. What goes on one way is left as it is."""
    return median(windows(signals, max(int(frames), 1)), -1)


def _without_glitches(signals: Floats) -> Floats:
    """A glitch goes out and comes back, so its neighbours kink the other way. Those of an impact do not."""
    kinks = np.diff(signals, 2, axis=0)
    sizes = dot(kinks, kinks)
    own, rebounds = sizes[1:-1], np.maximum(dot(kinks[:-2], kinks[1:-1]), dot(kinks[2:], kinks[1:-1]))
    is_glitch = (own > GLITCH**2 * np.median(sizes, axis=0)) & (np.abs(rebounds / np.maximum(own, 1e-30) + 0.5) < 0.17)
    expected = (4 * (signals[1:-3] + signals[3:-1]) - signals[:-4] - signals[4:]) / 6
    mended = signals.copy()
    mended[2:-2][is_glitch] = expected[is_glitch]
    return mended


def _whittaker(signals: Floats, stiffness: Floats) -> Floats:
    """Minimise the squared error plus `stiffness` times the squared third differences, by banded elimination."""
    count, middle = len(signals), signals.mean(0)
    bands, right = np.zeros((count + 3, 4, signals.shape[1])), np.zeros((count + 3, *signals.shape[1:]))
    bands[:, 0], right[:count] = 1.0, signals - middle
    for first in range(4):
        for apart in range(4 - first):
            bands[first : first + count - 3, apart] += THIRD[first] * THIRD[first + apart] * stiffness
    for frame in range(count):
        row = bands[frame]
        factors = row[1:] / row[0]
        for apart in (1, 2, 3):
            bands[frame + apart, : 4 - apart] -= factors[apart - 1] * row[apart:]
        right[frame + 1 : frame + 4] -= factors[..., None] * right[frame]
        right[frame] /= row[0, :, None]
        row[1:] = factors
    for frame in reversed(range(count)):
        right[frame] -= (bands[frame, 1:, :, None] * right[frame + 1 : frame + 4]).sum(0)
    return np.asarray(right[:count] + middle)
