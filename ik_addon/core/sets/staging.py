"""Which of a set is ground, for planting, and which stands beside or over the body."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Bools, Floats, Ints, cross, frames_from, norm, runs, smoothstep, transform, unit
from ..body.anatomy import Anatomy
from ..geometry.character import Character
from ..geometry.solid import PAST, Furnished, Prop, Solid
from ..ground import Ground, Hits
from ..pose import Pose
from .partners import partner_of
from .touches import PORTABLE

LOOK = 0.1  # seconds between the poses that are looked at
AROUND = 0.7  # seconds before and after passing under something in which planting does not see it
LAYERS = 8
# Lengths are in sizes.
FLESH = 0.3  # beyond the joints: the skin, and as far as a correction usually moves it
LOWEST_ROOF, SQUEEZE = 0.3, 0.7  # nothing passes under less, nor under less than this share of the body's height
WALKED = 1.5  # a touched object that lies under the feet for so far is ground too, as stairs with a rail are
IN_HAND = 0.35  # from a wrist to a prop that it carries
OFF_GROUND = 0.15  # a body whose lowest joint is higher is on something else
WHOLE = 20_000  # triangles: a larger object counts only near the body


@dataclass(frozen=True, eq=False)
class Path:
    """A body's joints, a few times a second."""

    anatomy: Anatomy
    frames: Ints
    heads: Floats  # (looks, bones, 3)

    @classmethod
    def of(cls, pose: Pose, anatomy: Anatomy, step: float) -> "Path":
        frames = np.union1d(np.arange(0, len(pose), max(round(LOOK / step), 1)), [len(pose) - 1])
        return cls(anatomy, frames, pose[frames].heads())

    @cached_property
    def joints(self) -> Floats:
        return self.heads[:, self.anatomy.joints]

    @property
    def feet(self) -> Floats:
        return self.heads[:, [leg.ankle for leg in self.anatomy.legs] or self.anatomy.joints]

    @cached_property
    def clearance(self) -> Floats:
        """What is higher than this over the lowest joint is not stepped on."""
        anatomy, height = self.anatomy, np.ptp(self.joints[..., 2], axis=1)
        return np.minimum(np.maximum(SQUEEZE * height, LOWEST_ROOF * anatomy.size), anatomy.headroom)


@dataclass(frozen=True, eq=False)
class Roofed:
    """A `Ground` without what lies above a height on each frame, such as the table that a body crawls under."""

    whole: Ground
    roofs: Floats  # (frames,), infinite in the open

    @property
    def moves(self) -> bool:
        return self.whole.moves

    def motion(self, part: int) -> Floats | None:
        return self.whole.motion(part)

    def cast(self, origins: Floats, frames: Ints) -> Hits:
        lowered = np.array(origins, float)
        lowered[:, 2] = np.minimum(origins[:, 2], self.roofs[frames])
        hits = self.whole.cast(lowered, frames)
        # A ray that starts inside a wall finds the wall's bottom, which is no floor.
        rays = np.flatnonzero(np.isfinite(self.roofs[frames]) & (hits.normals[:, 2] < 0))
        tops = self.whole.cast(lowered[rays] + np.array([0, 0, np.inf]), frames[rays]).heights
        if len(rays := rays[tops > self.roofs[frames[rays]]]):
            lowered[rays, 2] = hits.heights[rays] - PAST * (lowered[rays, 2] - hits.heights[rays])
            below = self.whole.cast(lowered[rays], frames[rays])
            known = np.isfinite(below.heights)
            for own, found in zip(hits, below, strict=True):
                np.asarray(own)[rays[known]] = np.asarray(found)[known]
        return hits


@dataclass(frozen=True, eq=False)
class Stage:
    """A set, and the clip that is to play on it. The pose has the anatomy's tips."""

    whole: Ground | None
    pose: Pose
    anatomy: Anatomy
    step: float

    @cached_property
    def underfoot(self) -> Ground | None:
        """Without furniture and carried props."""
        if not isinstance(self.whole, Furnished) or len(self._grounds) == len(self.whole.props):
            return self.whole
        return self.whole.only(self._grounds)

    def roofed(self, ground: Ground) -> Ground:
        """What is `underfoot`, without what the body passes under or leans into."""
        assert self.underfoot is not None
        return _roofed(ground, self.underfoot, self._path, len(self.pose))

    @cached_property
    def on_ground(self) -> Bools | None:
        """The frames for planting, if the body leaves the ground for furniture: it would take that for drift."""
        props: Sequence[Prop] = self.whole.props if isinstance(self.whole, Furnished) else ()
        if not (furniture := [each for each in props if each.is_touched and each.name not in self._grounds]):
            return None
        path, size = self._path, self.anatomy.size
        lowest, is_near = path.joints[np.arange(len(path.frames)), path.joints[..., 2].argmin(1)], False
        for prop in furniture:
            box = prop.corners[path.frames * prop.moves]
            nearest = np.clip(path.joints, box.min(1)[:, None], box.max(1)[:, None])
            is_near |= (norm(path.joints - nearest).min(1) < FLESH * size) & (not _is_carried(prop, path))
        assert self.underfoot is not None
        floor = self.underfoot.cast(lowest + OFF_GROUND * size * UP, path.frames).heights
        floor = np.where(np.isnan(floor), min(lowest[:, 2].min(), self.pose.to_world[0, 2, 3] + size), floor)
        is_borne = np.zeros(len(self.pose), bool)
        for run in runs(lowest[:, 2] - floor > OFF_GROUND * size):
            if (run.stop - run.start) * LOOK > AROUND and np.mean(np.asarray(is_near)[run]) > 0.5:
                is_borne[path.frames[max(run.start - 1, 0)] : path.frames[min(run.stop, len(floor) - 1)] + 1] = True
        for run in runs(~is_borne):
            is_borne[run] = (run.stop - run.start) * self.step < AROUND / 2
        return ~is_borne if is_borne.any() else None

    def eased(self, planted: Pose) -> Pose:
        """`planted` on the ground, and the clip where furniture bears the body, where the correction fades."""
        if self.on_ground is None or planted is self.pose:
            return planted
        given, found = self.pose.precise(), planted.precise().copy()
        if not self.on_ground.any():
            return self.pose
        for run in runs(~self.on_ground):
            own = given[run].copy()
            for edge in (each for each in (run.start - 1, run.stop) if 0 <= each < len(given)):
                fade = 1 - smoothstep(np.abs(np.arange(run.start, run.stop) - edge) * self.step, 0.0, AROUND)
                turn = quaternions.multiply(found.rotation[edge], quaternions.inverse(given.rotation[edge]))
                turns = quaternions.from_vector(quaternions.to_vector(turn) * fade[:, None, None])
                own.rotation[:] = quaternions.multiply(turns, own.rotation)
                own.translation[:] += (found.translation[edge] - given.translation[edge]) * fade[:, None, None]
            found.rotation[run], found.translation[run] = own.rotation, own.translation
        return found

    def solids(self, planted: Pose) -> list[Solid]:
        """What the planted body may meet, apart from the ground under it."""
        if not isinstance(self.whole, Furnished) or not self.whole.props:
            return []
        path = self._path if planted is self.pose else Path.of(planted, self.anatomy, self.step)
        return _solids(self.whole, self._grounds, path)

    @cached_property
    def _path(self) -> Path:
        return Path.of(self.pose, self.anatomy, self.step)

    @cached_property
    def _grounds(self) -> set[str]:
        assert isinstance(self.whole, Furnished)
        return {each.name for each in self.whole.props if _is_ground(each, self.whole, self._path)}


def _is_ground(prop: Prop, ground: Furnished, path: Path) -> bool:
    size = path.anatomy.size
    if prop.is_flesh or _is_carried(prop, path):
        return False
    if not prop.is_touched:
        return True
    feet = path.feet.reshape(-1, 3)
    tops = ground.only({prop.name}).cast(feet * LEVEL + [0, 0, np.inf], path.frames.repeat(path.feet.shape[1])).heights
    is_over = np.isfinite(tops)
    is_walked = is_over.any() and norm(np.ptp(feet[is_over, :2], axis=0)) > WALKED * size
    return bool(is_walked or np.mean(tops < feet[:, 2] + LOWEST_ROOF * size / 2) > 0.9)


def _is_carried(prop: Prop, path: Path) -> bool:
    """Whether it is small, and at a hand for most of the time that it moves."""
    if prop.is_flesh or not prop.moves:
        return False
    corners, size = prop.corners[path.frames], path.anatomy.size
    if norm(corners[0, -1] - corners[0, 0]) > PORTABLE * size or not path.anatomy.arms:
        return False
    wrists = path.heads[:, [arm.wrist for arm in path.anatomy.arms]]
    apart = norm(wrists - np.clip(wrists, corners.min(1)[:, None], corners.max(1)[:, None])).min(1)
    travel = norm(np.diff(corners, axis=0)).max(1)
    return bool(travel @ (apart[1:] < IN_HAND * size) > travel.sum() / 2)


def _roofed(ground: Ground, whole: Ground, path: Path, frames: int) -> Ground:
    anatomy, lowest, clearance = path.anatomy, path.joints[..., 2].min(1), path.clearance
    skeleton = anatomy.sample.skeleton
    in_legs = {bone for leg in anatomy.legs for bone in skeleton.subtree(leg.joints[0])}
    upper = path.heads[:, [bone for bone in anatomy.joints if bone not in in_legs]]
    pelvis, rows = path.heads[:, anatomy.hips].mean(1), np.arange(len(upper))[:, None]
    outermost = upper[rows, np.hstack([upper[..., :2].argmin(1), upper.argmax(1)])]
    outermost = outermost + unit((outermost - pelvis[:, None]) * LEVEL) * FLESH * anatomy.size / 3
    spots = np.concatenate([pelvis[:, None], outermost], 1)
    layers = _layers(whole, spots, path.frames, anatomy.size)
    if layers.shape[2] < 2:
        return ground
    levels = _levels(layers[:, 0], lowest, clearance)
    above = layers - levels[:, None, None]
    heights = (spots[..., 2] - lowest[:, None])[..., None] - FLESH * anatomy.size / 2
    # There is a floor under it, or else it is the ground itself that rises.
    has_floor = (np.abs(above) < clearance[:, None, None]).any(2, keepdims=True)
    is_covered = ((above > np.maximum(heights, clearance[:, None, None])) & has_floor).any(2)
    for run in runs(is_covered[:, 0]):
        gaps = np.where(above[run, 0] > clearance[run, None], above[run, 0], np.inf)
        if gaps.min() < anatomy.headroom and not _is_hollow(whole, path, run, levels, np.isfinite(gaps).sum(1)):
            is_covered[max(run.start - round(AROUND / LOOK), 0) : run.stop + round(AROUND / LOOK)] = False
    if not is_covered.any():
        return ground
    roofs = np.where(frames_from(is_covered.any(1)) * LOOK <= AROUND, levels + clearance, np.inf)
    for run in runs(np.isfinite(roofs)):  # a body that gets down before a table has not done so all the way there
        over = np.where(is_covered[run, :, None] & (above[run] > clearance[run, None, None]), above[run], np.inf)
        roofs[run] = levels[run] + np.minimum(clearance[run], 0.95 * over.min())
    return Roofed(ground, roofs[np.searchsorted(path.frames, np.arange(frames))])


def _layers(ground: Ground, spots: Floats, frames: Ints, size: float) -> Floats:
    """`(looks, spots, layers)`: the heights of all faces over and under each spot, from the top, and then NaN."""
    origins, when = spots.reshape(-1, 3) * LEVEL + [0, 0, np.inf], frames.repeat(spots.shape[1])
    rays, found = np.arange(len(origins)), list[Floats]()
    while len(found) < LAYERS:
        heights = np.full(len(origins), np.nan)
        heights[rays] = ground.cast(origins[rays], when[rays]).heights
        if not len(rays := np.flatnonzero(np.isfinite(heights))):
            break
        found.append(heights)
        origins[:, 2] = heights - 2e-3 * size
    return np.array(found).T.reshape(*spots.shape[:2], len(found))


def _levels(layers: Floats, lowest: Floats, clearance: Floats) -> Floats:
    """The height of the floor that the body is on. It goes up what it can step on, or what the clip climbs."""
    start = next((row for row in layers if np.isfinite(row[0])), lowest[:1])
    level, found = start[np.nanargmin(np.abs(start - lowest[0]))], []
    rise = level - lowest[0]
    for row, low, step in zip(layers.tolist(), lowest.tolist(), clearance.tolist(), strict=True):
        faces = [each for each in row if not math.isnan(each)]
        highest = max(level + step, low + rise + step / 2)
        level = next((each for each in faces if each < highest), faces[-1] if faces else level)
        found.append(level)
    return np.array(found)


def _is_hollow(ground: Ground, path: Path, run: slice, levels: Floats, faces: Ints) -> bool:
    """Whether a low top is a table's, with a way in under it, rather than a block's, which the body gets onto."""
    ends = [each for each in (run.start - 1, run.stop - 1) if 0 <= each < len(levels) - 1][:1]
    if not ends or not isinstance(ground, Furnished):
        return bool(np.median(faces) > 1)
    at = slice(ends[0], ends[0] + 2)
    way = path.heads[at][:, path.anatomy.hips].mean(1) * LEVEL + (levels[at] + path.clearance[at] / 2)[:, None] * UP
    for prop in (each for each in ground.props if not each.moves):
        corners = _within(prop, way.min(0), way.max(0))
        if len(corners) and np.isfinite(Solid.of(prop, corners, ground).along(way[:1], way[1:], path.frames[:1])[0][0]):
            return False
    return True


def _solids(whole: Furnished, grounds: set[str], path: Path) -> list[Solid]:
    joints, margin, found = path.joints, FLESH * path.anatomy.size, list[Solid]()
    low, high = joints.min(1) - margin, joints.max(1) + margin
    low[:-1], high[:-1] = np.minimum(low[:-1], low[1:]), np.maximum(high[:-1], high[1:])
    raised = low.copy()
    raised[:, 2] = joints[..., 2].min(1) + path.clearance
    for prop in whole.props:
        box = prop.corners[path.frames * prop.moves]
        is_near = ((box.max(1) > low) & (box.min(1) < high)).all(1)
        if not is_near.any():
            continue
        if isinstance(prop, Character):
            found.append(partner_of(prop, whole, path.anatomy.size))
            continue
        if prop.name not in grounds:
            corners = _within(prop, *((None, None) if prop.moves else _region(prop, low, high, margin)))
        elif prop.moves:
            is_over = ((path.feet > box.min(1)[:, None]) & (path.feet < box.max(1)[:, None]))[..., :2].all(2).any(1)
            if (is_over & (box[..., 2].min(1) < raised[:, 2])).any():
                continue
            corners = _within(prop, None, None)
        elif (box[..., 2].max(1) > raised[:, 2])[is_near].any() or prop.is_touched:
            corners = _walls(prop, low, raised, high, margin, path.heads[:, path.anatomy.hips].mean(1))
        else:
            continue
        found += [Solid.of(prop, corners, whole)] if len(corners) else []
    return found


def _region(prop: Prop, low: Floats, high: Floats, margin: float) -> tuple[Floats | None, Floats | None]:
    is_small = sum(len(each.triangles) for each in prop.pieces) < WHOLE
    return (None, None) if is_small else (low.min(0) - margin, high.max(0) + margin)


def _walls(prop: Prop, low: Floats, raised: Floats, high: Floats, margin: float, pelvis: Floats) -> Floats:
    """The faces of a ground object that stay too high to step on, if any of them is upright or overhead."""
    none = np.zeros((0, 3, 3))
    corners = _within(prop, raised.min(0), high.max(0))
    corners = corners[_meets(corners, raised, high)]
    if not prop.is_touched:  # a hillside may come as high beside a body that lies
        normals = unit(cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
        overhead = pelvis + np.array([[[-1.0, -1.0, 0.0]], [[1.0, 1.0, np.inf]]]) * margin / 4
        corners = corners[(np.abs(normals[:, 2]) < 0.5) | _meets(corners, *overhead)]
    if not len(corners) or _is_low(corners, low, raised, high).all():
        return none
    corners = _within(prop, *_region(prop, low, high, margin))
    return corners[~_is_low(corners, low, raised, high)]


def _is_low(corners: Floats, low: Floats, raised: Floats, high: Floats) -> Bools:
    """Which triangles are ever low beside the body, as each riser of a stair is when the body comes to it."""
    tops = corners.copy()
    tops[..., 2] = corners[..., 2].max(1, keepdims=True)
    return _meets(tops, low * LEVEL + [0, 0, -np.inf], high * LEVEL + raised * UP)


def _meets(corners: Floats, low: Floats, high: Floats) -> Bools:
    """Which triangles' boxes meet any of a row of boxes. Halving the row soon leaves few to try."""
    (a, b, c), found = corners.swapaxes(0, 1), np.zeros(len(corners), bool)
    least, most = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    pending = [(np.arange(len(corners)), 0, len(low))]
    while pending:
        rows, start, stop = pending.pop()
        rows = rows[((most[rows] >= low[start:stop].min(0)) & (least[rows] <= high[start:stop].max(0))).all(1)]
        rows = rows[~found[rows]]
        if len(rows) * (stop - start) < 4000 or stop - start == 1:
            found[rows] = (
                ((most[rows, None] >= low[start:stop]) & (least[rows, None] <= high[start:stop])).all(2).any(1)
            )
        else:
            pending += [(rows, start, (start + stop) // 2), (rows, (start + stop) // 2, stop)]
    return found


def _within(prop: Prop, low: Floats | None, high: Floats | None) -> Floats:
    """`(count, 3, 3)` in the world on the first frame: the triangles that may be in a box, or all."""

    def found() -> Iterator[Floats]:
        for vertices, triangles, matrix in prop.pieces:
            points, kept = transform(prop.matrices[0] @ matrix, vertices), triangles
            if low is not None and high is not None:
                sides = np.zeros(len(points), np.uint8)
                for axis, values in enumerate(points.T):
                    sides |= ((values < low[axis]) + np.uint8(2) * (values > high[axis])) << 2 * axis
                kept = triangles[sides[triangles[:, 0]] & sides[triangles[:, 1]] & sides[triangles[:, 2]] == 0]
            corners = points[kept]
            normals = cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
            yield corners[norm(normals) > 0]

    return np.concatenate(list(found()))
