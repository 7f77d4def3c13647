"""One spring joint, stepped as the VRM 1.0 spring bone specification's reference algorithm does."""

import math

import numpy as np

from ..arrays import Floats, dot, norm, perpendicular, unit

RATE = 60  # steps a second. The algorithm's drag is per step, so only a fixed rate behaves alike everywhere


def swing(heads: Floats, rests: Floats, forces: Floats, drags: Floats, ends: Floats, radii: Floats) -> Floats:
    """The bone's vector from head to tail on each step.

    `rests` is that vector without the spring, and `forces` the stiffness and gravity, as speeds.
    Colliders have `ends` `(steps, colliders, 2, 3)` and `radii` that include the joint's own.
    """
    lengths = norm(rests)
    close = norm(nearest_on(ends, heads[:, None]) - heads[:, None]) < radii + lengths[:, None]
    shapes = np.concatenate([ends[:, :, 0], ends[:, :, 1] - ends[:, :, 0], radii[..., None]], axis=-1)
    rows = np.column_stack([heads, forces / RATE, 1 - drags, lengths, close.any(1)]).tolist()
    # Each step needs the one before, and plain floats are far quicker than numpy for one point.
    x, y, z = old_x, old_y, old_z = (heads[0] + rests[0]).tolist()
    tails = []
    for step, (head_x, head_y, head_z, push_x, push_y, push_z, kept, length, is_close) in enumerate(rows):
        a, b, c = (
            x + (x - old_x) * kept + push_x - head_x,
            y + (y - old_y) * kept + push_y - head_y,
            z + (z - old_z) * kept + push_z - head_z,
        )
        fit = length / (math.hypot(a, b, c) or 1.0)
        a, b, c = a * fit, b * fit, c * fit
        for at_x, at_y, at_z, along_x, along_y, along_z, radius in (
            shapes[step, close[step]].tolist() if is_close else ()
        ):
            u, v, w = head_x + a - at_x, head_y + b - at_y, head_z + c - at_z
            share = min(
                max((u * along_x + v * along_y + w * along_z) / (along_x**2 + along_y**2 + along_z**2 or 1.0), 0.0), 1.0
            )
            u, v, w = u - share * along_x, v - share * along_y, w - share * along_z
            if 0 < (distance := math.hypot(u, v, w)) < radius:
                out = radius / distance - 1
                a, b, c = a + u * out, b + v * out, c + w * out
                fit = length / (math.hypot(a, b, c) or 1.0)
                a, b, c = a * fit, b * fit, c * fit
        old_x, old_y, old_z, x, y, z = x, y, z, head_x + a, head_y + b, head_z + c
        tails.append((a, b, c))
    return np.array(tails)


def cleared(heads: Floats, spans: Floats, ends: Floats, radii: Floats) -> Floats:
    """`spans`, turned out of the colliders. A step's one push, shortened again to the bone, leaves a tail inside."""
    lengths = norm(spans)
    for _ in range(24):
        was_inside = False
        for end, radius in zip(np.moveaxis(ends, 1, 0), radii.T * (1 + 1e-6), strict=True):
            toward = nearest_on(end, heads + spans) - heads
            inside = norm(spans - toward) < radius * (1 - 1e-7)
            if inside.any():
                was_inside, line = True, unit(toward)
                along = np.clip(
                    (lengths**2 + dot(toward, toward) - radius**2) / np.maximum(2 * norm(toward), 1e-300),
                    -lengths,
                    lengths,
                )
                out = along[:, None] * line + np.sqrt(lengths**2 - along**2)[:, None] * perpendicular(line, spans)
                spans = np.where(inside[:, None], out, spans)
        if not was_inside:
            break
    return spans


def nearest_on(ends: Floats, points: Floats) -> Floats:
    start, along = ends[..., 0, :], ends[..., 1, :] - ends[..., 0, :]
    return (
        start
        + along
        * (np.clip(dot(points - start, along), 0.0, dot(along, along)) / np.maximum(dot(along, along), 1e-300))[
            ..., None
        ]
    )
