"""How each part of a body lies and moves against the ground, frame by frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, bridged, dot, norm, transform
from ..geometry.edges import mind_edges
from ..geometry.surface import Surface, bearing_moves, carrying
from ..pose import Pose
from .flesh import Part

SAMPLE = 1 / 30  # seconds over which speeds are taken, so that noise counts the same at any frame rate
CHUNK = 1000  # samples whose skin is held at once
POSES = 48  # of a chunk, in which the vertices that come lowest are sought
# Lengths are in sizes.
MARGIN = 0.03  # a part whose box stays this far above both the ground and the feet is not read
BEARING = 0.007  # points this near to a part's lowest may bear its weight
ON_EDGE = 0.012  # and so much further where an edge may bear it between two points
FLESH = 0.15  # around a joint, such as a knee. While that stays, it is no slide for the flesh to turn about it
SEAT_HEIGHT, SEAT_REACH = 0.2, 0.25  # above the ground under the feet; and how far a body may be from one that it means


class Rows(NamedTuple):
    """`(frames, parts)`, in the world."""

    gaps: Floats  # from the ground to the nearest point: negative inside, infinite if it is far or there is no ground
    lows: Floats  # the height of the lowest point
    tilts: Floats  # how far the middle is above the nearest point, which is least while a sole lies flat
    uprights: Floats  # the same against a level floor


@dataclass(frozen=True, eq=False)
class Tracks:
    """In sizes. Samples lie `lag` frames apart, and a step leads from one to the next."""

    parts: list[Part]  # those that were read, since they come near to the ground
    lag: int
    seconds: float  # of a step
    depths: Floats  # (frames, parts): the gaps of every frame
    rows: Rows  # of the samples. Where the ground is missing, gaps are from how it lies around there
    groundless: Bools  # (samples, parts)
    slips: Floats  # (steps, parts, 7, 3): of the bearing points: the mean, the slowest, the outermost, and a joint
    pelvis: Floats  # (samples, 3)


def tracks_of(
    pose: Pose, frames: Ints, parts: Sequence[Part], hips: list[int], surface: Surface, size: float, step: float
) -> Tracks:
    """`pose` is on these `frames` of the scene, `step` seconds apart."""
    lag = max(1, min(round(SAMPLE / step), len(pose) - 1))
    rows = Rows(*np.full((4, len(pose), len(parts)), np.inf, np.float32))
    slips, pelvis = np.full(((len(pose) - 1) // lag, len(parts), 7, 3), np.nan, np.float32), np.zeros((len(pose), 3))
    for start in range(0, max(len(pose) - 1, 1), CHUNK * lag):
        chunk = slice(start, start + CHUNK * lag + 1)
        matrices, when = pose[chunk].precise().world_matrices(), frames[chunk]
        pelvis[chunk] = matrices[..., :3, 3][:, hips].mean(1) / size
        own, own_slips = Rows(*(each[chunk] for each in rows)), slips[start // lag :]
        feet = sum(part.is_foot for part in parts)
        for number, part in enumerate(parts[:feet]):
            _read(part, number, np.arange(len(when)), matrices, when, surface, size, lag, own, own_slips)
        near = _near(parts[feet:], matrices[::lag], when[::lag], surface, size, Rows(*(e[::lag, :feet] for e in own)))
        for number in np.flatnonzero(near.any(0)):
            at = np.flatnonzero(np.convolve(near[:, number], np.ones(5))[2:-2].repeat(lag)[: len(when)])
            _read(parts[feet + number], feet + number, at, matrices, when, surface, size, lag, own, own_slips)
    read = np.flatnonzero(np.isfinite(rows.lows).any(0))
    rows, slips = Rows(*(each[:, read] for each in rows)), slips[:, read]
    sampled = Rows(*(each[::lag].astype(float) for each in rows))
    groundless = np.isinf(sampled.gaps) & np.isfinite(sampled.lows)
    if groundless.any():
        known = np.isfinite(sampled.gaps)
        ground = (np.where(known, sampled.lows, 0.0) - np.where(known, sampled.gaps, 0.0)).sum(1)
        ground = bridged(ground / np.maximum(known.sum(1), 1), known.sum(1) > 0) if known.any() else ground
        sampled.gaps[groundless] = (sampled.lows - ground[:, None])[groundless]
    return Tracks([parts[each] for each in read], lag, lag * step, rows.gaps, sampled, groundless, slips, pelvis[::lag])


def _near(parts: Sequence[Part], matrices: Floats, frames: Ints, surface: Surface, size: float, feet: Rows) -> Bools:
    """`(samples, parts)`: which may touch the ground, may be lower than the feet, or are over a seat."""
    if not parts:
        return np.zeros((len(frames), 0), bool)
    boxes, axes = np.array([part.box for part in parts]), matrices.T.take([part.bone for part in parts], 2).T
    centres, halves = transform(axes, boxes.mean(1)), np.ptp(boxes, axis=1) / 2
    near = surface.closest(centres.reshape(-1, 1, 3), frames.repeat(len(parts)))
    normals, heights = near.normals.reshape(centres.shape), near.distances.reshape(centres.shape[:2])
    gaps = (heights - dot(np.abs(np.einsum("fpij,fpi->fpj", axes[..., :3, :3], normals)), halves)) / size
    gaps -= [part.doubt for part in parts]
    lowest = np.minimum(feet.gaps.min(1, initial=np.inf), gaps.min(1) + SEAT_REACH).clip(0.0)[:, None]
    # Beside an edge, the plane under a part's middle says nothing of its ends.
    sample, part = np.nonzero((gaps >= lowest + MARGIN) & (gaps < lowest + SEAT_REACH))
    corners = surface.closest(transform(axes[sample, part][:, None], boxes[part]), frames[sample])
    gaps[sample, part] = np.minimum(gaps[sample, part], corners.distances.min(1) / size)
    with np.errstate(invalid="ignore"):
        raised = (centres[..., 2] - heights) / size - np.fmin.reduce(feet.lows - feet.gaps, 1, initial=np.inf)[:, None]
    return np.asarray((gaps < lowest + MARGIN) | (gaps < SEAT_REACH) & (raised > SEAT_HEIGHT))


def _read(
    part: Part,
    column: int,
    at: Ints,
    matrices: Floats,
    frames: Ints,
    surface: Surface,
    size: float,
    lag: int,
    rows: Rows,
    slips: Floats,
) -> None:
    """Fill in a part's `column` of `rows` and `slips`, on the frames `at` of a chunk."""
    bones, table, outline = part.skinning
    moving, table = np.swapaxes(matrices[:, bones, :3][at], 1, 2).reshape(len(at), 3, -1), table.reshape(len(table), -1)
    some = slice(None, None, len(at) // POSES + 1)
    normals = surface.closest((moving[some] @ table[outline].mean(0))[:, None], frames[at[some]]).normals
    lowest = ((normals @ moving[some])[:, 0] @ table.T).argmin(1)
    points = np.swapaxes(
        (moving.reshape(-1, table.shape[1]) @ table[np.union1d(outline, lowest)].T).reshape(len(at), 3, -1), 1, 2
    )
    near, middle = surface.closest(points, frames[at]), moving @ table[outline].mean(0)
    if part.is_foot and near.on_edge.any():
        mind_edges(surface, points, frames[at], near, size)
    nearest = np.arange(len(at)), near.distances.argmin(1)
    gaps, lows = near.distances[nearest], points[..., 2].min(1)
    tilts = dot(middle - points[nearest], near.normals[nearest])
    for row, values in zip(rows, (gaps, lows, tilts, middle[:, 2] - lows), strict=True):
        row[at, column] = values / size

    samples = np.flatnonzero(at % lag == 0)
    is_step = np.diff(at[samples]) == lag
    before, after = samples[:-1][is_step], samples[1:][is_step]
    # Far from the ground, a part's own lowest points say what it would stand on. None stands on a wall.
    heights = np.where(near.normals[samples, :, 2] > 0.5, near.distances[samples], np.inf)
    is_down = np.abs(heights.min(1, keepdims=True)) < SEAT_REACH * size / 2
    heights = np.where(is_down, heights, points[samples, :, 2])
    bears = (
        heights <= heights.min(1, keepdims=True) + (BEARING + part.doubt + ON_EDGE * near.on_edge[samples, None]) * size
    )
    joints = matrices[..., :3, 3][:, [part.bone, *part.skeleton.children(part.bone)]]
    bears, count = (bears[1:] | bears[:-1])[is_step], points.shape[1]
    start, end = (np.concatenate([points[each], joints[at[each]]], 1) for each in (before, after))
    if surface.moves:
        start = transform(carrying(surface, near.pieces[before], frames[at[before]], frames[at[after]])[:, None], start)
    moves, shares, steps = (end - start) / size, bears / bears.sum(1, keepdims=True), np.arange(len(before))
    found, spot = bearing_moves(moves[:, :count], bears), np.einsum("fki,fk->fi", start[:, :count], shares)[:, None]
    apart = norm(start[:, count:] - spot)
    is_pivot = (apart.min(1) < FLESH * size) & (not part.is_foot)
    pivot = np.where(is_pivot[:, None, None], moves[steps, count + apart.argmin(1)][:, None], found[:, :1])
    slips[at[before] // lag, column] = np.concatenate([found, pivot], 1)
