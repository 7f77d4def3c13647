"""The path of a clip's root: the body's travel, climb and turning, without its sway.

A body travels only when its feet do. While they all stand, the root stands, however the hips move over them.
Lengths here are in body sizes, of which one is about a leg.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .. import quaternions
from ..arrays import UP, Bools, Floats, inverted, norm, runs, transform, windows
from ..contacts.takes import unbroken
from ..pose import Pose
from ..solvers.smooth import smoothest

STEADY = 0.3  # seconds: the sway and twist of a step are quicker than this, and a change of course is slower
STANDING = 0.6  # seconds for which both feet stay down: longer than in any walk
FLIGHT = 1.2  # seconds: a body that is off its level for longer has climbed
STILL = 0.04  # what a standing foot moves, in a capture or as its heel lifts
STEP = 0.15  # the shortest step that takes the body somewhere, or up
SWAY = 0.6  # how far a body leans or lunges and comes back, without having gone anywhere
VEER = 0.1  # a path that stays this near to a straight line is one
TWIST = np.radians(20)  # what hips turn without the body changing its heading
CLOSED = 0.01  # between the first and last pose of a loop
CHUNK = 2000  # frames whose joints are held at once


@dataclass(frozen=True)
class Landmarks:
    pelvis: int
    feet: Sequence[int]  # the pelvis, if it has none
    joints: Sequence[int]
    size: float  # in the world
    origin: Floats  # (3,): the point of the world, on the floor, over which the pelvis is at home


@dataclass(frozen=True)
class RootPath:
    """How far the root is from its rest, in the world."""

    level: Floats  # (frames,), complex: x + iy
    height: Floats  # (frames,)
    heading: Floats  # (frames,), radians about the vertical
    first: int = 0  # the frame on which the take starts, which is past a lone calibration pose
    is_idle_loop: bool = False  # it goes nowhere, and ends as it began, as no capture does

    def from_rest(self, turned: bool) -> "RootPath":
        """The same path for a root that starts at rest, wherever over it the body is."""
        level, height, heading = (each - each[self.first] for each in (self.level, self.height, self.heading))
        return replace(self, level=level, height=height, heading=heading if turned else self.heading)

    def matrices(self, origin: Floats) -> Floats:
        """`(frames, 4, 4)`: turn about `origin`, then shift."""
        matrices = np.tile(np.eye(4), (len(self.level), 1, 1))
        matrices[:, :3, :3] = quaternions.to_matrix(quaternions.about(UP, self.heading))
        shift = np.column_stack([self.level.real, self.level.imag, self.height])
        matrices[:, :3, 3] = origin + shift - matrices[:, :3, :3] @ origin
        return matrices


def root_path(pose: Pose, body: Landmarks, step: float, jumps: bool = False) -> RootPath:
    """With `jumps`, the height is that of the lowest joint on every frame, and not only where the body climbs."""
    rest = replace(Pose.at_rest(pose.skeleton), to_world=pose.to_world[:1])
    places = (pose.heads([body.pelvis, *body.feet]) - body.origin) / body.size
    hips, feet = _level(places[:, 0]), places[:, 1:]
    twist = _twist(pose, rest, body.pelvis)
    support = _lowest(pose, body) - _standing_height(rest, body)
    level, height, heading = hips.copy(), np.zeros(len(pose)), np.angle(twist)
    spans = unbroken(pose, list(body.joints), body.size) or [slice(0, len(pose))]
    for span in spans:
        lap = _lap(pose[span], body)
        standing = _still(feet[span], STANDING / step)
        level[span] = _travel(hips[span], _level(feet[span]), standing, step, lap)
        heading[span] = _turning(twist[span], standing, step, lap)
        height[span] = _jumping(support[span]) if jumps else _climbing(support[span], step, lap)
        # A body that keeps one height is on a raised floor only if it stands there. Else it swims, flies or hangs.
        stands = any(_still(feet[span, [foot]], STANDING / 3 / step).any() for foot in range(feet.shape[1]))
        height[span] *= np.ptp(height[span]) > 0 or (stands and level[span.start] != 0)
    start = spans[0]
    heading = np.unwrap(heading)
    heading += _front(pose[start][:1], rest, body, level[start], heading[start]) - heading[start.start]
    is_idle_loop = _lap(pose, body) is not None and bool((level == level[0]).all())
    return RootPath(level * body.size, height * body.size, heading, start.start, is_idle_loop)


@dataclass(frozen=True)
class _Lap:
    """What takes a loop's first frame to its last."""

    turn: float
    rise: float


def _lap(pose: Pose, body: Landmarks) -> _Lap | None:
    ends = pose[np.array([0, -1])].precise()
    first, last = ends.world_matrices([body.pelvis])[:, 0]
    motion, heads = last @ inverted(first), ends.heads(body.joints)
    if motion[2, 2] < 0.999 or norm(transform(motion, heads[0]) - heads[1]).max() > CLOSED * body.size:
        return None
    turn = float(np.arctan2(motion[1, 0], motion[0, 0]))
    return _Lap(turn if abs(turn) > 1e-3 else 0.0, float(last[2, 3] - first[2, 3]) / body.size)


def _travel(hips: Floats, feet: Floats, standing: Bools, step: float, lap: _Lap | None) -> Floats:
    stance = feet.mean(1)

    def goes(span: slice, held: complex) -> bool:
        """Both the hips and the feet end up elsewhere, or go far on the way."""
        net = min(abs(hips[span][-1] - hips[span][0]), abs(stance[span][-1] - stance[span][0]))
        away = min(abs(hips[span][-1] - held), abs(stance[span][-1] - held))
        return bool(max(net, away - STEP) > STEP or np.abs(hips[span] - hips[span][0]).max() > SWAY)

    # A body that stands over the origin was put there, and a pose that leans or sits keeps its offset.
    corners = np.array([[each.real, each.imag] for each in (hips[0], *feet[0])])
    is_home = bool((corners.min(0) < VEER).all() and (corners.max(0) > -VEER).all())
    guide, pinned = _held(hips, standing, goes, 0.0 if is_home else None)
    path = _smoothed(guide, pinned, step, lap.turn if lap else None)
    if lap and lap.turn and not pinned.any():
        return path
    if not pinned.any() and np.abs(path - (line := _line(hips))).max() < VEER:
        path = line
    elif abs(chord := path[-1] - path[0]) > STEP:
        along = (path - path[0]) * abs(chord) / chord
        path = path[0] + along.real * chord / abs(chord) if np.abs(along.imag).max() < VEER else path
    path = _spanning(path, hips[-1] - hips[0]) if lap else path
    return np.asarray(path - path[0] * (abs(path[0]) < VEER))


def _turning(twist: Floats, standing: Bools, step: float, lap: _Lap | None) -> Floats:
    # Smoothed as a vector first, which shrinks to nothing while the body is upside down.
    heading = np.unwrap(np.angle(_smoothed(twist, np.zeros(len(twist), bool), step, lap.turn if lap else None)))
    if lap and lap.turn and not standing.any():
        return heading

    def turns(span: slice, held: complex) -> bool:
        return bool(np.abs(heading[span] - held).max() > TWIST)

    guide, pinned = _held(heading, standing, turns, None)
    heading = _smoothed(guide, pinned, step, None) if pinned.any() else heading
    return (
        _spanning(heading, heading[-1] - heading[0] - _off(heading[-1] - heading[0] - lap.turn, 2 * np.pi))
        if lap
        else heading
    )


def _climbing(support: Floats, step: float, lap: _Lap | None) -> Floats:
    radius = round(FLIGHT / 2 / step)
    if lap and abs(lap.rise) > STILL and np.abs(support - (line := _line(support))).max() < 2 * STEP:
        return line - line[0] + _snapped(line[0])
    # Mirrored at its ends, a clip that starts or stops in the air has a jump there, and no climb.
    if np.ptp(floor := _without_jumps(support, radius, "reflect")) < STEP:
        return np.full(len(support), _snapped(float(np.median(floor))))
    floor = _without_jumps(support, radius, "edge")
    level = _still(floor[:, None, None], 2 * radius)
    guide, pinned = _held(floor, level, lambda span, held: bool(np.abs(floor[span] - held).max() > STEP), None)
    path = np.clip(_smoothed(guide, pinned, step, None), guide.min(), guide.max())
    return (_spanning(path, lap.rise) if lap else path) - path[0] + _snapped(path[0])


def _jumping(support: Floats) -> Floats:
    ground = float(np.quantile(support, 0.1))
    return np.maximum(support - ground - STILL, 0.0) + _snapped(ground)


def _snapped(height: float) -> float:
    """Less than a step is the thickness of a sole or a knee, and no other floor."""
    return height if abs(height) > STEP else 0.0


def _without_jumps(heights: Floats, radius: int, ends: Literal["reflect", "edge"]) -> Floats:
    """A morphological opening: humps narrower than the window go, and slopes and steps stay."""
    padded = np.pad(heights, 2 * radius, ends)
    return np.asarray(windows(windows(padded, radius).min(-1), radius).max(-1))[2 * radius :][: len(heights)]


def _still(points: Floats, frames: float) -> Bools:
    """The frames that lie in a stretch this long in which none of the `(frames, points, axes)` moves."""
    width = min(max(round(frames), 2), len(points))
    spread = np.ptp(np.lib.stride_tricks.sliding_window_view(points, width, axis=0), axis=-1)
    return np.asarray(np.convolve(spread.max((1, 2)) < STILL, np.ones(width)) > 0)


def _held(
    values: Floats, standing: Bools, moves: Callable[[slice, complex], bool], home: float | None
) -> tuple[Floats, Bools]:
    """A guide that is constant until the body `moves` from there, and the frames on which it is.

    The first constant is `home`, if there is one.
    """
    guide, pinned, count = values.copy(), standing.copy(), len(values)
    stands = {each.start: each for each in runs(standing)}
    held = values[stands.get(0, slice(0, count if not stands else min(stands)))].mean() if home is None else home
    guide[stands.get(0, slice(0))] = held
    for span in runs(~standing):
        after = stands.get(span.stop, slice(count, count))
        if moves(slice(max(span.start - 1, 0), span.stop + 1), held):
            held = values[after].mean() if span.stop < count else held
        else:
            guide[span], pinned[span] = held, True
        guide[after] = held
    return guide, pinned


def _smoothed(guide: Floats, pinned: Bools, step: float, lap: float | None) -> Floats:
    """A loop, which turns by `lap` in a round, goes on through its ends, so its path closes as it does."""
    count, extra = len(guide), 0
    if count < 3 or pinned.all():
        return guide
    if lap is not None and not pinned.any():
        extra = int(np.ceil(8 * STEADY / step / (count - 1)))
        steps = np.diff(guide) * np.exp(1j * lap * np.arange(-extra, extra + 1))[:, None]
        rounds = np.concatenate([[0], np.cumsum(steps)])
        guide, pinned = rounds + guide[0] - rounds[extra * (count - 1)], np.zeros(len(rounds), bool)
    path = smoothest(np.column_stack([guide.real, guide.imag]), STEADY / step, pinned=pinned)
    path = path[extra * (count - 1) :][:count]
    return _level(path) if np.iscomplexobj(guide) else path[:, 0]


def _spanning(path: Floats, change: complex) -> Floats:
    """The path, changing by exactly this much from end to end. It is corrected only where it moves."""
    way = np.cumsum(np.abs(np.diff(path, prepend=path[0])))
    return np.asarray(path + (change - path[-1] + path[0]) * way / way[-1]) if way[-1] else path


def _line(values: Floats) -> Floats:
    """At one speed from the first value to the last, through the middle of those between."""
    line = np.linspace(values[0], values[-1], len(values))
    return np.asarray(line + (values - line).mean())


def _front(start: Pose, rest: Pose, body: Landmarks, level: Floats, heading: Floats) -> float:
    """The heading with which a take starts. Hips are seldom square to it, so a straight course has the last word."""
    left = _level(rest.to_world[0, :3, :3].T)
    left = left[np.abs(left).argmax()]  # any level axis of the rig serves, since courses count in quarter turns
    head = body.joints[int(rest.heads(body.joints)[0, :, 2].argmax())]
    twists = np.array([_twist(start, rest, bone)[0] for bone in (body.pelvis, head)])
    # A keyed take at the origin may strafe or stand side on, but it looks ahead. One that lies has no heading.
    looks_ahead = np.abs(np.angle(twists)).min() < TWIST or abs(twists[0]) < 0.7
    is_placed = level[0] == 0 and (looks_ahead or abs(np.angle(np.exp(1j * heading[0]))) < TWIST)
    turned = np.flatnonzero(np.abs(heading - heading[0]) > TWIST)
    course = level[turned[0] - 1 if len(turned) else -1] - level[0]
    if abs(course) < (2 * SWAY if len(turned) else SWAY / 2):
        return 0.0 if is_placed else float(heading[0])
    angle = float(np.angle(course / left))
    if is_placed and (len(turned) or abs(_off(angle, np.pi / 4)) < np.radians(1)):
        return 0.0
    off = _off(angle - heading[0], np.pi / 2)
    return float(heading[0] + (off if abs(off) < np.pi / 6 else _off(angle - heading[0], np.pi / 4)))


def _off(angle: float, unit: float) -> float:
    """From the nearest multiple of `unit`."""
    return angle - unit * round(angle / unit)


def _twist(pose: Pose, rest: Pose, bone: int) -> Floats:
    """A bone's turn from rest about the vertical, as a complex number that is the shorter the more the bone tilts."""
    now, then = (quaternions.from_matrix(each.world_matrices([bone])[:, 0]) for each in (pose, rest))
    turn = quaternions.multiply(now, quaternions.inverse(then))
    return np.asarray((turn[:, 0] + 1j * turn[:, 3]) ** 2)


def _lowest(pose: Pose, body: Landmarks) -> Floats:
    chunks = (pose[at : at + CHUNK].heads(body.joints)[..., 2].min(1) for at in range(0, len(pose), CHUNK))
    return (np.concatenate(list(chunks)) - body.origin[2]) / body.size


def _standing_height(rest: Pose, body: Landmarks) -> float:
    """Of the lowest joint over the floor. A capture's rest pose hangs below its origin, and tells nothing."""
    return float(np.clip(_lowest(rest, body)[0], 0.0, None))


def _level(points: Floats) -> Floats:
    return np.asarray(points[..., 0] + 1j * points[..., 1])
