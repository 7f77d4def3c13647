"""Three ways through the frames: each alone, one after another, and from coarse to fine."""

from dataclasses import replace

import numpy as np

from ... import progress
from ...arrays import Floats, Ints
from ..chain import lanes
from .program import Program

CLOSED, NEAR = 1e-10, 1e-6  # a closure's gap, and a task's miss, at which there is no more to do
LARGEST_STEP = 0.5
BATCH = 2_000_000  # entries of KKT matrices
PULLED = 12  # iterations in which the pull toward the start fades, so that it costs the tasks nothing
FITTED = 1e-3  # radians: after a step this small, the cost is within a millionth of its least
RETRIES = 4
COARSE, BLOCK = 32, 8  # frames between the first that are solved, and frames that share one KKT matrix
JUMP, JUMP_SHARE = 0.1, 8.0  # a coordinate jumps if it moves more than this, and this many times the fastest goal


def converge(
    program: Program,
    values: Floats,
    iterations: int,
    pull: float = 0.0,
    caution: float = 1.0,
    rest: float = 1e-7,
    closed: float = CLOSED,
) -> Floats:
    """Step each frame until it comes to `rest`. The damping starts at `caution` times the miss."""
    result, frames = values.copy(), np.arange(values.shape[1])
    multipliers: Floats = np.zeros((3, len(program.mixes) - program.tasks, len(frames)))
    moved = np.full(len(frames), np.inf)
    least = np.zeros(len(frames))  # damping that rises where the steps turn back on themselves
    before = np.zeros_like(values)
    for iteration in range(iterations):
        state = program.state(values)
        miss, gap = program.miss(state), program.gap(state)
        done = ((miss < NEAR) | (moved < rest)) & (gap < closed) | (moved < 1e-12)
        if done.any():
            result[:, frames] = values
            kept = np.flatnonzero(~done)
            if not len(kept):
                return result
            program, frames, values, before = program.only(kept), frames[kept], values[:, kept], before[:, kept]
            multipliers, miss, gap, least, state = (
                multipliers[..., kept],
                miss[kept],
                gap[kept],
                least[kept],
                state.only(kept),
            )
        strain = np.maximum(lanes.norm(multipliers).sum(0) - 2, 0.0)
        damping = caution * 0.6**iteration * (0.1 * miss + gap) + least + 0.5 * strain + 1e-12
        drawn = pull * 0.5**iteration if iteration < PULLED else 0.0
        change, multipliers = program.step(state, multipliers, damping, drawn)
        change *= np.minimum(
            1.0, LARGEST_STEP / np.maximum(np.abs(change * np.sqrt(np.minimum(program.inertia, 1))).max(0), 1e-300)
        )
        values = program.clamp(values + change)
        change = values - state.values
        turning_back = np.clip(-(change * before).sum(0) / ((before * before).sum(0) + 1e-300) - 0.3, 0.0, 1.0)
        least = 0.7 * least + turning_back * (3 * least + 0.1 * miss)
        before, moved = change, np.abs(change).max(0) + drawn
    result[:, frames] = values
    return result


def apart(program: Program, values: Floats, iterations: int, pull: float, retry: bool) -> Floats:
    """Each frame by itself. With `retry`, one that is caught on its limits is tried from other fixed starts."""
    result, size = np.empty_like(values), max(BATCH // len(values) ** 2, 1)
    for first in range(0, values.shape[1], size):
        progress.report(first / values.shape[1])
        frames = np.arange(first, min(first + size, values.shape[1]))
        result[:, frames] = converge(program.only(frames), values[:, frames], iterations, pull)
        for attempt in range(RETRIES * retry):
            part = program.only(frames)
            frames = frames[_error(part, result[:, frames]) > 100 * NEAR]
            if not len(frames):
                break
            part, shake = program.only(frames), np.sin(np.arange(len(values))[:, None] ** 2 * (attempt + 1.7) * 12.9898)
            ranged = np.isfinite(part.low) & np.isfinite(part.high)
            low, high = np.where(ranged, part.low, part.start), np.where(ranged, part.high, part.start)
            tried = converge(part, part.clamp((low + high) / 2 + 0.2 * attempt * shake * (high - low) / 2), iterations)
            reached = _error(part, tried) <= 100 * NEAR
            result[:, frames[reached]] = tried[:, reached]
    return result


def in_turn(program: Program, values: Floats, iterations: int, pull: float) -> Floats:
    """Each frame from the one before, so that a linkage stays on its branch."""
    result = values.copy()
    for frame in range(values.shape[1]):
        progress.report(frame / values.shape[1])
        part, begin = program.only(np.array([frame])), values[:, frame : frame + 1]
        if frame:
            last = result[:, frame - 1] - values[:, frame - 1]
            speed = last - (result[:, frame - 2] - values[:, frame - 2]) if frame > 1 else 0.0
            begin = part.clamp(begin + (last + np.clip(speed, -JUMP, JUMP))[:, None])
        result[:, frame : frame + 1] = converge(part, begin, iterations, pull * bool(program.tasks))
    return result


def coarse_to_fine(program: Program, values: Floats, iterations: int) -> Floats:
    """For goals that are measured on every frame, so that neighbouring frames have nearly the same answer."""
    count = values.shape[1]
    coarse = np.unique(np.append(np.arange(0, count, COARSE), count - 1))
    sparse = converge(program.only(coarse), values[:, coarse], iterations, caution=0.1, rest=2e-2, closed=1e-3)
    # A guess between two different branches would be on neither.
    share = np.interp(np.arange(count), coarse, np.arange(len(coarse)))
    left = np.minimum(share.astype(int), max(len(coarse) - 2, 0))
    span = sparse[:, np.minimum(left + 1, len(coarse) - 1)] - sparse[:, left]
    result = sparse[:, left] + span * (share - left) * (np.abs(span).max(0) < 1.5)
    size = max(BATCH // len(values) ** 2 // BLOCK, 1) * BLOCK
    for first in range(0, count, size):
        progress.report(first / count)
        frames = np.arange(first, min(first + size, count))
        part = program.only(frames)
        result[:, frames], left_over = _sharing_matrices(part, result[:, frames])
        if len(left_over):
            open_frames = frames[left_over]
            result[:, open_frames] = converge(
                part.only(left_over), result[:, open_frames], iterations, caution=0.01, rest=1e-5
            )
    return _without_jumps(program, result, iterations)


def _sharing_matrices(program: Program, guess: Floats) -> tuple[Floats, Ints]:
    """Newton steps in which each block of frames uses one inverse. Also returns the frames left unsettled."""
    count, size = guess.shape[1], len(guess)
    frames = np.minimum(np.arange(-(-count // BLOCK) * BLOCK), count - 1)
    part, values, middles = program.only(frames), guess[:, frames], frames[BLOCK // 2 :: BLOCK]
    multipliers, fitting = np.zeros((3, len(part.mixes) - part.tasks, len(frames))), np.ones(len(frames), bool)
    inverses: Floats = np.empty(0)
    for iteration in range(14):
        state = part.state(values)
        settled = (part.gap(state) < 2 * CLOSED) & ~fitting
        if settled.mean() > (0.97 if iteration > 7 else 0.9999) or iteration == 13:
            break
        if iteration < 2:
            inverses = np.linalg.inv(program.only(middles).system(state.only(middles), np.full(len(middles), 1e-7)))
        # Once a frame's fit has converged, only its closures are worked on, which takes far fewer steps.
        gradient = part.gradient(state, multipliers) * fitting if fitting.any() else np.zeros_like(values)
        right = np.concatenate([gradient, state.errors[:, part.tasks :].reshape(-1, len(frames))])
        change = -np.swapaxes(inverses @ np.swapaxes(right.reshape(len(right), -1, BLOCK), 0, 1), 0, 1).reshape(
            right.shape
        )
        moved = np.abs(change[:size]).max(0)
        change *= np.minimum(1.0, 0.2 / (moved + 1e-300))
        values, multipliers = values + change[:size], multipliers + change[size:].reshape(multipliers.shape)
        fitting &= (moved > FITTED) | (iteration == 0)
    allowed = part.clamp(values)
    settled &= (allowed == values).all(0)
    return np.where(moved < 1e-2, allowed, guess[:, frames])[:, :count], np.flatnonzero(~settled[:count])


def _without_jumps(program: Program, values: Floats, iterations: int) -> Floats:
    """From each jump on, follow the frame before with a capped step, until that meets the rest again."""
    if values.shape[1] < 2 or program.goals.shape[-1] < 2:
        return values
    most = np.maximum(JUMP, JUMP_SHARE * lanes.norm(np.diff(program.goals, axis=-1)).max(0))
    jumps, frame = np.abs(np.diff(values, axis=1)).max(0) > most, 0
    while jumps[frame:].any():
        frame += int(jumps[frame:].argmax()) + 1
        while frame < values.shape[1]:
            progress.report(frame / values.shape[1])
            part, last = program.only(np.array([frame])), values[:, frame - 1 : frame]
            capped = replace(
                part,
                low=np.maximum(part.low, last - most[frame - 1]),
                high=np.minimum(part.high, last + most[frame - 1]),
            )
            followed = converge(capped, capped.clamp(last), iterations, caution=0.01, rest=1e-6)
            has_met = np.abs(followed[:, 0] - values[:, frame]).max() < 1e-3
            values[:, frame] = followed[:, 0]
            if has_met:
                break
            frame += 1
    return values


def _error(program: Program, values: Floats) -> Floats:
    state = program.state(values)
    return program.miss(state) + program.gap(state)
