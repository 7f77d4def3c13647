"""Frames of a capture that are no motion: a calibration pose at either end, and a body or a limb that flips and back.

Both begin or end with a jump: a change that is large, faster than a limb moves, and far faster than what is beside it.
Each bone's own rotation and translation is looked at, and a root's in the world.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import quaternions
from ..arrays import UP, Floats, Ints, applied, cross, inverted, norm, unit
from ..body.anatomy import size_of
from ..errors import listing
from ..pose import Pose

# Changes are angles. A translation counts as the angle by which a limb's end would go as far.
LIMB = 0.55  # that limb's length, as a share of the body's size: an arm's, from the shoulder to the wrist
JUMP = np.radians(75)  # the least change that is a flip; keyed clips snap by up to about this, and back
SMALL = np.radians(20)  # the least in a capture, as when its legs swap sides, if it takes but one frame
FAST = np.radians(900)  # a second; a sprinter's knee reaches this, but not from one frame to the next
CONTRAST = 5.0  # how many times as fast as the frames beside it
SUDDEN = 1 / 24  # seconds that a jump may take. That is one frame of a capture, which may have been resampled since.
BESIDE = 0.1  # seconds of the neighbouring frames that show the speed of the true motion
BRIEF = 1 / 3  # seconds that a flip may last. What is longer could not be filled in from its ends.
ALONG = np.radians(10)  # the least jump of another bone, on the same frames, that is part of the same flip
TURNED = np.radians(135)  # the least that is a flip at an end of the clip, where no jump back confirms it
POSED = np.radians(25)  # the least jump out of a calibration pose: the arms' drop from an A
HELD = 0.05  # of the body's size: how far a joint of that pose may wander, or be from its mirror image
FLAT, SPREAD = 0.1, 0.35  # a T or an A is thinner than the first share of its height, and wider than the second


@dataclass(frozen=True)
class Glitch:
    first: int  # indices in the clip
    last: int
    bones: tuple[int, ...]  # that flipped; none for a calibration pose, which is of the whole body


class _Channels:
    """Every bone's rotation, and then every bone's translation."""

    def __init__(self, pose: Pose, size: float) -> None:
        self.count, self.roots = len(pose.skeleton), pose.skeleton.children(-1)
        self.scales = np.full((self.count, 1), norm(pose.to_world[0, :3, :3].T).mean() / (LIMB * size))
        self.scales[self.roots] = 1 / (LIMB * size)
        self.rotation, self.translation = pose.rotation.copy("F"), pose.translation.copy("F")
        in_world = pose.world_matrices(self.roots)
        self.rotation[:, self.roots] = quaternions.from_matrix(in_world)
        self.translation[:, self.roots] = in_world[..., :3, 3]

    def change(self, channel: int, start: Ints | int, end: Ints | int) -> Floats:
        """From some frames to others, as vectors."""
        bone = channel % self.count
        if channel < self.count:
            turn = quaternions.multiply(quaternions.inverse(self.rotation[start, bone]), self.rotation[end, bone])
            return quaternions.to_vector(turn)
        return np.asarray((self.translation[end, bone] - self.translation[start, bone]) * self.scales[bone])

    def steps(self) -> Floats:
        """The size of each change from one frame to the next, `(frames - 1, channels)`."""
        cosines = np.abs(np.einsum("fbi,fbi->fb", self.rotation[:-1], self.rotation[1:]))
        moves = norm(np.diff(self.translation, axis=0)) * self.scales[:, 0]
        return np.hstack([2 * np.arccos(np.minimum(cosines, 1.0)), moves])

    def speed(self, channel: int, frames: Ints) -> Floats:
        """The usual change from each of these frames to the next, as far as the clip has them."""
        frames = frames[(frames >= 0) & (frames < len(self.rotation) - 1)]
        return np.median(self.change(channel, frames, frames + 1), axis=0) if len(frames) else np.zeros(3)

    def fill(self, channel: int, frames: slice, start: int, changes: Floats) -> None:
        bone = channel % self.count
        if channel < self.count:
            turns = quaternions.from_vector(changes)
            self.rotation[frames, bone] = quaternions.multiply(self.rotation[start : start + 1, bone], turns)
        else:
            self.translation[frames, bone] = self.translation[start, bone] + changes / self.scales[bone]

    def write(self, pose: Pose, frames: Ints) -> None:
        part, inner = pose[frames].precise().copy(), np.setdiff1d(np.arange(self.count), self.roots)
        part.rotation[:, inner] = self.rotation[frames][:, inner]
        part.translation[:, inner] = self.translation[frames][:, inner]
        axes = part.to_world[:, :3, :3]
        for root in self.roots:
            present = part.world_matrices([root])[:, 0]
            turn = quaternions.multiply(
                self.rotation[frames, root], quaternions.inverse(quaternions.from_matrix(present))
            )
            part.shift(root, applied(inverted(axes), self.translation[frames, root] - present[:, :3, 3]))
            part.turn(root, quaternions.seen_from(turn, axes))
        pose.rotation[frames], pose.translation[frames] = part.rotation, part.translation


def mended(pose: Pose, step: float, small_flips: bool = False) -> tuple[Pose, list[Glitch]]:
    """The clip with its glitches filled in from the frames beside them. `step` is a frame's length in seconds.

    `small_flips` is for a clip that is known to be a capture. All other frames stay exactly as they are.
    """
    if len(pose) < 5:
        return pose, []
    mender = _Mender(pose, step, small_flips)
    glitches = [*mender.flips(), *mender.calibration_poses(), *mender.flipped_ends()]
    if not glitches:
        return pose, []
    frames = np.unique(np.concatenate([np.arange(each.first, each.last + 1) for each in glitches]))
    mender.channels.write(result := pose.copy(), frames)
    return result, sorted(glitches, key=lambda each: each.first)


def notes(glitches: list[Glitch], pose: Pose, frames: Floats) -> tuple[str, ...]:
    """What was mended, for a report. `frames` are the clip's frame numbers."""

    def when(some: list[Glitch]) -> str:
        spans = dict.fromkeys(" to ".join(dict.fromkeys(f"{frames[at]:g}" for at in (g.first, g.last))) for g in some)
        more = f" and {len(spans) - 6} more places" * (len(spans) > 6)
        return f"frame{'s' * (len(spans) > 1 or some[0].first < some[0].last)} {', '.join(list(spans)[:6])}{more}"

    ends, flips = ([each for each in glitches if bool(each.bones) == kind] for kind in (False, True))
    names = dict.fromkeys(pose.skeleton.names[bone] for each in flips for bone in each.bones)
    said = [f"A calibration pose on {when(ends)} was replaced by the motion beside it."] if ends else []
    said += [f"Flips of {listing(names)} on {when(flips)} were filled in from the frames beside them."] if flips else []
    return tuple(said)


class _Mender:
    """Finds glitches and fills them in as it goes. A `way` is 1 toward later frames, and -1 toward earlier ones."""

    def __init__(self, pose: Pose, step: float, small_flips: bool) -> None:
        self.pose, self.step, self.small = pose, step, SMALL if small_flips else np.inf
        self.size = size_of(pose)
        self.channels = _Channels(pose, self.size)
        self.steps, self.fast = self.channels.steps(), FAST * step
        self.sudden, self.beside = int(SUDDEN / step) + 1, max(round(BESIDE / step), 3)

    def flips(self) -> Iterator[Glitch]:
        least = min(self.fast, self.small)
        for channel in np.flatnonzero((self.steps > least).sum(0) > 1).tolist():
            done = 0
            for start in np.flatnonzero(self.steps[:, channel] > least).tolist():
                if start >= done and self._jumps(channel, start, 1) and (end := self._way_back(channel, start)):
                    along = [each for each in range(self.steps.shape[1]) if self._goes_along(each, start, end)]
                    for each in {channel, *along}:
                        self._bridge(each, start, end)
                    yield Glitch(start + 1, (done := end) - 1, (channel % self.channels.count,))

    def calibration_poses(self) -> Iterator[Glitch]:
        for way in (1, -1):
            # The pose may be held for any time, and the first fast step leaves it.
            steps = self.steps[::way][: len(self.steps) - self.beside]
            fast = np.flatnonzero((steps > self.fast / 2).any(1))
            if not len(fast):
                continue
            # A resampled jump is spread over some frames, evenly but for the first and the last.
            ramp = steps[fast[0] : fast[0] + self.sudden, steps[fast[0]].argmax()]
            count = fast[0] + int(np.append(ramp > ramp.max() / CONTRAST, False)[1:].argmin()) + 1
            good, held = (self._from_end(each, way) for each in (count, np.arange(0, fast[0] + 1, fast[0] // 20 + 1)))
            jumps = (self._jump(each, good, -way) for each in range(steps.shape[1]))
            if max(jumps, default=0.0) > POSED and self._is_calibration(held, good):
                yield Glitch(*self._run_on(range(self.steps.shape[1]), good, way), ())

    def flipped_ends(self) -> Iterator[Glitch]:
        most = min(round(BRIEF / self.step), len(self.steps) // 3)
        for way in (1, -1):
            for at, channel in np.argwhere(self.steps[::way][:most, : self.channels.count] > self.fast)[::-1]:
                good, end = self._from_end(at + 1, way), self._from_end(0, way)
                if min(self._jump(channel, good, -way), norm(self.channels.change(channel, good, end))) > TURNED:
                    along = [each for each in range(self.steps.shape[1]) if self._jump(each, good, -way) > ALONG]
                    yield Glitch(*self._run_on(along, good, way), (int(channel),))

    def _from_end(self, count: Any, way: int) -> Any:
        return count if way > 0 else len(self.steps) - count

    def _near(self, frame: int, way: int) -> Ints:
        """The steps that lead on from a frame, forward or back."""
        near = frame + np.arange(self.beside) if way > 0 else frame - 1 - np.arange(self.beside)
        return near[(near >= 0) & (near < len(self.steps))]

    def _calm(self, channel: int, frame: int, way: int) -> float:
        near = self._near(frame, way)
        return float(np.median(self.steps[near, channel])) if len(near) else 0.0

    def _jump(self, channel: int, good: int, way: int) -> float:
        """How far a channel goes at once from a good frame, if that is abrupt after the motion that leads there."""
        step = self.steps[good if way > 0 else good - 1, channel]
        if step <= CONTRAST * self._calm(channel, good, -way):
            return 0.0
        ends = np.clip(good + way * np.arange(1, self.sudden + 1), 0, len(self.steps))
        return float(norm(self.channels.change(channel, np.full_like(ends, good), ends)).max())

    def _jumps(self, channel: int, good: int, way: int) -> bool:
        at = good if way > 0 else good - 1
        step, jump = self.steps[at, channel], self._jump(channel, good, way)
        following = self.steps[np.clip(at + way, 0, len(self.steps) - 1), channel]
        return bool((step > self.fast and jump > JUMP) or (jump and step > max(self.small, CONTRAST * following)))

    def _way_back(self, channel: int, start: int) -> int:
        """The first good frame after a jump from `start`; zero if the channel does not jump back to its path."""
        found, least = 0, np.inf
        for end in range(start + 2, min(start + round(BRIEF / self.step) + 2, len(self.pose))):
            if not self._jumps(channel, end, -1):
                if found:
                    break
                continue
            jump = min(self._jump(channel, start, 1), self._jump(channel, end, -1))
            speed = max(self._calm(channel, start, -1), self._calm(channel, end, 1))
            gap = float(norm(self.channels.change(channel, start, end)))
            if gap < min(jump / 4 + speed * (end - start), least):
                found, least = end, gap
        return 0 if found and self._spins(channel, start, found) else found

    def _spins(self, channel: int, start: int, end: int) -> bool:
        """Whether it is back on its path by a whole turn, over more frames than two jumps take."""
        frames = np.arange(start, end)
        turn = self.channels.change(channel, frames, frames + 1).sum(0)
        return bool(norm(turn) > np.pi and (self.steps[frames, channel] > self.fast).sum() > 2 * self.sudden)

    def _goes_along(self, channel: int, start: int, end: int) -> bool:
        """Once a flip is found, less will do to show that it threw another channel off too."""
        if min(self.steps[[start, end - 1], channel]) < ALONG / 2:
            return False
        there, back = self.channels.change(channel, np.array([start, end - 1]), np.array([start + 1, end]))
        inside = np.median(self.steps[start + 1 : end - 1, channel]) if end - start > 2 else 0.0
        calm = max(inside, min(self._calm(channel, start, -1), self._calm(channel, end, 1)))
        return bool(there @ back < 0 and min(self.steps[[start, end - 1], channel]) > CONTRAST / 2 * calm)

    def _bridge(self, channel: int, start: int, end: int) -> None:
        """A cubic from one good frame to the next, at their speeds."""
        channels, length = self.channels, end - start
        first, last = (length * channels.speed(channel, self._near(*each)) for each in ((start, -1), (end, 1)))
        t, whole = np.arange(1, length)[:, None] / length, channels.change(channel, start, end)
        path = t * (1 - t) * ((1 - t) * first - t * last) + t * t * (3 - 2 * t) * whole
        self._fill(channel, slice(start + 1, end), start, path)

    def _run_on(self, channels: Iterable[int], good: int, way: int) -> tuple[int, int]:
        """Fill the frames from `good` out to the clip's end with its motion, dying away. Returns the first and last."""
        frames = slice(0, good) if way > 0 else slice(good + 1, len(self.pose))
        away = np.abs(np.arange(frames.start, frames.stop) - good)
        reach = -way * self.beside * (1 - np.exp(-away / self.beside))[:, None]
        for channel in channels:
            self._fill(channel, frames, good, reach * self.channels.speed(channel, self._near(good, way)))
        return int(frames.start), int(frames.stop - 1)

    def _fill(self, channel: int, frames: slice, start: int, changes: Floats) -> None:
        self.channels.fill(channel, frames, start, changes)
        changed = np.arange(max(frames.start - 1, 0), min(frames.stop, len(self.steps)))
        self.steps[changed, channel] = norm(self.channels.change(channel, changed, changed + 1))

    def _is_calibration(self, frames: Ints, good: int) -> bool:
        """Whether these frames hold the rest pose, a T or an A. A keyed clip may well snap out of any other."""
        pose = self.pose[np.append(frames, good)].precise()
        joints = pose[:-1].heads([index for index, bone in enumerate(pose.skeleton.bones) if bone.parent >= 0] or None)
        joints = joints - joints.mean(1, keepdims=True)
        if norm(joints - joints[0]).max() > HELD * self.size:
            return False
        at_rest = np.abs(pose.rotation[..., 0]) > np.cos(np.radians(1) / 2)
        moved = ~at_rest[-1]
        return at_rest[0, moved].sum() > moved.sum() * 2 / 3 or _is_spread_out(joints[0], self.size)


def _is_spread_out(joints: Floats, size: float) -> bool:
    """Whether joints, given about their centre, stand flat, broad and the same on both sides."""
    (thickness, width, height), axes = np.linalg.eigh(joints.T @ joints)
    if thickness > FLAT**2 * height or width <= SPREAD**2 * height or abs(axes[:, 0] @ UP) > 0.5:
        return False
    aside = unit(cross(axes[:, 0], UP))
    mirrored = joints - 2 * np.outer(joints @ aside, aside)
    return bool(np.quantile(norm(mirrored[:, None] - joints).min(1), 0.9) < HELD * size)
