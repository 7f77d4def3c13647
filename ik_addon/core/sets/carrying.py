"""The path of a prop that follows two hands. It stays upright, and stands still before it is lifted and after."""

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Bools, Floats, cross, dot, norm, runs, smoothstep, transform, unit, windows
from ..body.anatomy import anatomy_of
from ..body.legs import with_tips
from ..body.palm import palm_of
from ..body.sections import flesh_of
from ..errors import IKError
from ..geometry.solid import Prop
from ..ground import Ground
from ..pose import Pose
from ..skin import Skin
from ..solvers.smooth import smoothest

# Seconds.
CALM, EASE = 0.07, 0.6  # in which it follows the hands, and goes between them from where it stood
SHORTEST, PAUSE = 0.4, 0.8  # a carry; and from either end of one, within which the hands stop to lift it or set it down
# Lengths are in sizes.
AHEAD = 0.12  # hands that carry are so far in front of the hips
REACH = 0.45  # from the hands to where it stands


def carried(
    pose: Pose, skin: Skin | None, prop: Prop, ground: Ground | None, step: float, given: slice | None = None
) -> tuple[Floats, slice]:
    """Its world matrices, and the frames on which it is held: the `given` ones, or those that are found."""
    anatomy = anatomy_of(pose, skin, needs_legs=False)
    if len(anatomy.arms) < 2:
        raise IKError(f'"{pose.skeleton.name}" has no two arms to carry with. Give the prop a Child Of constraint.')
    tipped = with_tips(pose, anatomy.tips).precise()
    world, size, rows = tipped.world_matrices(), anatomy.size, np.arange(len(pose))
    one, other = (
        transform(world[:, arm.wrist], palm_of(pose, skin, arm.elbow, arm.wrist)[:3, 3]) for arm in anatomy.arms[:2]
    )
    middle, line = (
        smoothest(each, CALM / step) if len(pose) > 3 else each for each in ((one + other) / 2, one - other)
    )
    places, corners = prop.matrices[rows * prop.moves], prop.corners[rows * prop.moves]
    centres = corners.mean(1)
    apart = norm(centres - middle)
    hips = world[:, anatomy.hips][..., :3, 3]
    front = unit(cross(hips[:, 0] - hips[:, -1] if len(anatomy.hips) == 2 else line, UP))
    front *= np.sign(dot(middle - hips.mean(1), front).sum())
    held = given or _held(
        middle, np.minimum(*(dot(each - hips.mean(1), front) for each in (one, other))), apart, size, step
    )

    # It turns with the line between the hands, which the nearest of its own axes lies along.
    yaws, at = np.unwrap(np.arctan2(line[:, 1], line[:, 0])), held.start + int(apart[held].argmin())
    axes = unit(places[at, :3, :3].T)
    axis = axes[np.abs(axes @ unit(line[at] * LEVEL)).argmax()]
    own = np.arctan2(axis[1], axis[0])
    own += np.pi * np.round((yaws[at] - own) / np.pi)
    clipped = rows.clip(held.start, held.stop - 1)
    path = np.column_stack([middle, yaws - own])

    # It is held out far enough for the belly and the thighs, however deep it is.
    flesh, aheads = flesh_of(tipped, anatomy, skin, ""), unit(cross(line, UP))
    aheads *= np.sign(dot(aheads, front)[held].sum())
    arms = [bone for arm in anatomy.arms for bone in tipped.skeleton.subtree(arm.shoulder)]
    looks = rows[held][:: max(round(CALM / step), 1)]
    boxes = quaternions.rotate(quaternions.about(UP, path[looks, 3])[:, None], corners[at] - centres[at])
    body = flesh.points(np.flatnonzero(~np.isin(flesh.parts, arms)), world, looks)
    needed = np.interp(rows, looks, _clearance(body, middle[looks, None] + boxes, aheads[looks]))
    path[:, :3] += aheads * windows(windows(needed, lag := round(EASE / step)).max(1), lag).mean(1)[:, None]
    path = path[clipped]

    height, offsets = centres[at, 2] - corners[at, :, 2].min(), np.zeros(path.shape)
    for end, is_free in ((held.start, held.start > 0), (held.stop - 1, held.stop < len(pose))):
        if not is_free:
            continue
        stands = path[end].copy()
        if apart[end] < REACH * size:  # where the user has put it
            turn = quaternions.from_matrix(places[end, :3, :3] @ np.linalg.pinv(places[at, :3, :3]))
            yaw = quaternions.twist_angle(turn[None], UP)[0]
            stands[:] = *centres[end], stands[3] + (yaw - stands[3] + np.pi / 2) % np.pi - np.pi / 2
        elif ground is not None:
            level = ground.cast(path[[end], :3], rows[[end]]).heights[0] + height
            stands[2] = level if abs(level - stands[2]) < REACH * size else stands[2]
        seconds = min(EASE, (held.stop - held.start) * step / 2)
        offsets += np.outer(1 - smoothstep(np.abs(clipped - end) * step, 0.0, seconds), stands - path[end])
    path += offsets
    found, turns = np.tile(places[at], (len(pose), 1, 1)), quaternions.to_matrix(quaternions.about(UP, path[:, 3]))
    found[:, :3, :3], found[:, :3, 3] = (
        turns @ places[at, :3, :3],
        path[:, :3] + turns @ (places[at, :3, 3] - centres[at]),
    )
    return found, held


def _clearance(skin: Floats, boxes: Floats, aheads: Floats) -> Floats:
    """How far boxes with these corners go along their level `aheads` to be clear of `skin` `(frames, points, 3)`."""
    axes = np.stack([aheads, cross(UP, aheads), np.broadcast_to(UP, aheads.shape)], -1)
    skin, boxes = skin @ axes, boxes @ axes
    low, high = boxes.min(1, keepdims=True), boxes.max(1, keepdims=True)
    is_behind = ((skin > low) & (skin < high))[..., 1:].all(-1)
    return np.asarray(np.where(is_behind, skin[..., 0] - low[..., 0], 0.0).max(1, initial=0.0))


def _held(middle: Floats, aheads: Floats, apart: Floats, size: float, step: float) -> slice:
    """The longest time in which both hands are out in front, by these `aheads`; one by the prop, if there is any."""
    holds: Bools = aheads > AHEAD * size
    spans = [each for each in runs(holds) if (each.stop - each.start) * step >= min(SHORTEST, len(holds) * step)]
    if not spans:
        raise IKError("the hands are never both in front of the body. Give the frames on which they carry it.")
    span = max(spans, key=lambda each: (apart[each].min() < REACH * size, each.stop - each.start))
    speeds, pause = norm(np.gradient(middle, axis=0)) if len(middle) > 1 else apart, round(PAUSE / step)
    pause = max(min(pause, (span.stop - span.start) // 2), 1)
    first = span.start and span.start + int(speeds[span.start : span.start + pause].argmin())
    last = (
        span.stop
        if span.stop == len(holds)
        else span.stop - pause + int(speeds[span.stop - pause : span.stop].argmin()) + 1
    )
    return slice(first, last)
