"""A take's own floor, and how each patch moves against it, judged from the clip alone."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, dot, norm, runs, smoothstep, travelled, windows
from ..geometry.terrain import EDGE
from ..solvers.smooth import smoothest
from . import drift, levels, travel
from . import tolerances as tol
from .contact import ContactOverrides
from .survey import Samples, Survey


class Reading(NamedTuple):
    """A take's motion against one datum: a level floor, or the ground."""

    seen: Samples
    voted: Floats  # (samples - 1, 2): the velocity that low patches share
    drift: Floats  # as much of that as a fault explains
    gait: Floats  # (samples - 1,): the body's speed over the drifting floor
    relative_speeds: Floats  # (samples - 1, patches): speeds, as shares of the most that a resting patch has
    still: Bools  # (samples, patches)
    resting: Floats  # (samples, 2): see `levels.lowest_resting`
    in_place: bool
    is_steady: bool = False  # the floor goes on under walking legs: a treadmill, or a root at the wrong speed


class Detector:
    """Heights and speeds are in sizes, on samples, unless they say otherwise."""

    def __init__(self, survey: Survey, overrides: ContactOverrides) -> None:
        self.survey, self.overrides, self.body = survey, overrides, survey.body
        view, self.seconds, size = survey.view, survey.lag * survey.step, survey.body.size
        self.pelvis = np.diff(view.body[:, :2], axis=0) / (self.seconds * size)
        # Short legs take short, low steps.
        self.scale = np.where(self.body.is_foot, np.sqrt(self.body.anatomy.leg / size), 1.0)
        origin, stage = self._stage()
        under = view.level.low - (view.ground or view.level).low
        climb = travel.climb(stage, view.level.low.min(1), under.mean(1), self.seconds)
        self.rides = view.carried is not None and _rides(view.level, view.carried)
        level = view.level._replace(low=view.level.low - climb[:, None], middle=view.level.middle - climb[:, None])
        self.reading = self._read(level)
        # A clip that was made for this ground, or planted on it, is judged against it.
        self.fitted = False
        if view.ground and max(np.ptp(view.ground.low - level.low), np.abs(under - origin[:, None]).max()) > EDGE:
            on_ground = self._read(view.ground, self.reading)
            if self._fits(on_ground, self.reading):
                self.fitted, self.reading, climb = True, self._read(view.ground), np.zeros(len(climb))
        self.stage = 0.0 if self.fitted else float(np.quantile(stage - climb if climb.any() else origin, 0.1))
        self.floor, wobble, self.grounded = self._floor()
        wobble = wobble * (not self.hips_lead)
        self.lift = self.reading.seen.low - self.floor - wobble[:, None]  # (samples, patches), above the floor
        self.wobble = self.on_frames(wobble) * size  # (frames,), in the world
        self.too_high = self.on_frames(climb) * size + self.wobble

    def on_frames(self, values: Floats) -> Floats:
        """Values of the samples, on every frame."""
        frames, sampled = np.arange(len(self.survey.take)), self.survey.sampled
        columns = [np.interp(frames, sampled, column) for column in values.reshape(len(sampled), -1).T]
        return np.stack(columns, -1).reshape(len(frames), *values.shape[1:])

    def is_marked(self, marks: Bools | None) -> Bools:
        """The user's `marks` on the frames of the clip, for each sample."""
        frames = self.survey.take.frames[self.survey.sampled]
        return np.zeros(len(frames), bool) if marks is None else marks[frames]

    @cached_property
    def hips_lead(self) -> bool:
        """Whether the pelvis is keyed over legs that are not. No capture is, so its path is all meant."""
        clip, anatomy = self.survey.take.clip[self.survey.take.span], self.body.anatomy
        legs = [joint for leg in anatomy.legs for joint in leg.joints]
        if not legs or np.ptp(clip.rotation[:, legs], axis=0).max() > tol.UNKEYED:
            return False
        return bool(np.ptp(clip.translation[:, anatomy.carriers[0]], axis=0).max() > tol.UNKEYED)

    @property
    def shakes(self) -> bool:
        """Whether the capture is so noisy that it was read calmed, and so by the mean of each patch alone."""
        return self.reading.seen.moves.shape[2] == 1

    @property
    def floor_height(self) -> float:
        """In the world: where a level floor for this clip belongs."""
        return self.body.size * (self.floor if self.grounded else min(self.floor, float(self.reading.seen.low.min())))

    @cached_property
    def prone(self) -> Floats:
        """On each frame, from 0 while the body is on its feet to 1 while it kneels, sits, crawls or lies."""
        return np.clip(self.on_frames(smoothest(self.lying, tol.SETTLE / self.seconds)), 0.0, 1.0) * self.grounded

    @cached_property
    def in_leg(self) -> Bools:
        skeleton = self.survey.take.clip.skeleton
        legs = {bone for leg in self.body.anatomy.legs for bone in skeleton.subtree(leg.joints[0])}
        return np.array([patch.bone in legs for patch in self.body.patches])

    @cached_property
    def lying(self) -> Floats:
        body = self.body
        heights = self.lift - body.is_guessed * tol.PRONE / 2
        # A shin's end is always low, so it is the thigh that tells of kneeling.
        is_thigh = np.isin([patch.bone for patch in body.patches], [leg.joints[0] for leg in body.anatomy.legs])
        heights = np.where(is_thigh, heights * body.size / body.anatomy.leg, heights)
        lowest = np.where(self.in_leg & ~is_thigh, np.inf, heights).min(1)
        return np.asarray(
            windows(1 - smoothstep(lowest, tol.PRONE / 2, tol.PRONE), round(tol.SWING / self.seconds)).max(1)
        )

    @cached_property
    def through(self) -> Bools:
        """`(frames, patches)`: where a part goes so far through the floor that it pays no heed, as a wing does."""
        lift = self.on_frames(self.lift)
        found = np.zeros(lift.shape, bool)
        for patch in np.flatnonzero(
            (lift.min(0) < -tol.THROUGH) & ~(self.body.is_foot & self.grounded) & (not self.overrides.is_retargeted)
        ):
            for run in runs(lift[:, patch] < tol.NEAR):
                found[run, patch] = lift[run, patch].min() < -tol.THROUGH
        return found

    @property
    def give(self) -> Floats:
        """`(frames, patches)` in the world: how deep flesh may stay in the ground, as the clip surely has it."""
        depths = -np.maximum(self.lift, self.reading.seen.low - self.floor)
        depths = self.on_frames(depths).clip(0.0, tol.GIVE) * self.body.size
        return np.where(self.through, np.inf, depths * (~self.body.is_foot & (not self.overrides.is_retargeted)))

    @cached_property
    def floor_velocity(self) -> Floats:
        """`(3,)` in the world: the usual one of the feet that rest."""
        down = np.maximum(self.lift[1:], self.lift[:-1]) < tol.LOW_FOOT
        held = (self.reading.relative_speeds < 1) & down & self.body.is_foot
        moves = self.reading.seen.moves[:, :, 0][held] if held.any() else self.reading.drift
        return np.array([*np.median(moves, axis=0) * self.body.size, 0.0], float)

    @cached_property
    def belt(self) -> Floats | None:
        """The floor's travel `(frames, 3)` in the world, under a clip that walks in place."""
        if not self.reading.in_place or not self.grounded:
            return None
        velocity, usual = self.reading.drift, self.floor_velocity[:2] / self.body.size
        if self.survey.take.laps is not None or np.quantile(norm(velocity - usual), 0.8) < tol.SLOW_SHARE * norm(usual):
            velocity = np.tile(usual, (len(velocity), 1))
        velocity = self.on_frames(smoothest(np.vstack([velocity, velocity[-1:]]), tol.DRIFT_WINDOW / 2 / self.seconds))
        return travelled(velocity[:-1] @ np.eye(2, 3)) * self.survey.step * self.body.size

    def _stage(self) -> tuple[Floats, Floats]:
        """The height of the object, and that with the rise of the root bone that carries the body."""
        take, skeleton = self.survey.take, self.survey.take.clip.skeleton
        frames, top = take.frames[self.survey.sampled], skeleton.lineage(self.body.anatomy.carriers[0])[:-1][:1]
        to_world = take.clip.to_world[frames]
        origin = to_world[:, 2, 3] + (0.0 if take.laps is None else take.laps[self.survey.sampled, 2, 3])
        rise = sum(
            dot(to_world[:, 2, :3], take.clip.translation[frames, root] @ skeleton.rest[root, :3, :3].T) for root in top
        )
        return origin / self.body.size, (origin + rise) / self.body.size

    def _read(self, seen: Samples, like: Reading | None = None) -> Reading:
        """`like` lends its drift, which takes the most time."""
        body, carried = self.body, self.survey.view.carried
        if len(seen.low) < 2:
            still = np.ones(seen.low.shape, bool)
            resting = levels.lowest_resting(seen.low, still, body.is_foot, body.is_guessed)
            return Reading(seen, np.zeros((0, 2)), np.zeros((0, 2)), np.zeros(0), seen.low[:0], still, resting, False)
        pelvis = self.pelvis
        if carried is not None and self.rides:
            seen = seen._replace(moves=seen.moves - carried[:, :, None])
            pelvis = pelvis - carried[np.arange(len(pelvis)), seen.low[:-1].argmin(1)]
        seen = _calmed(seen)
        # The middle of a sole votes, because stylised swings often dip their toes through the floor.
        usual = np.quantile(seen.middle - seen.low, 0.1, axis=0)
        heights = np.where(body.is_foot, seen.middle - usual, seen.low) / self.scale
        voted = like.voted if like else drift.voted(seen.moves[:, :, 0], heights, pelvis, self.seconds)
        floor, in_place, is_steady = drift.believed(voted, pelvis, self.seconds, self.overrides.nothing_slides)
        speed = norm(pelvis - floor)[:, None]
        sideways = norm(seen.moves - floor[:, None, None]).min(2)
        slow = np.where(body.is_foot, tol.SLOW_FOOT, tol.SLOW_PART) * self.scale
        rising = np.abs(np.diff([seen.low, self.survey.view.level.low], axis=1)).min(0) / self.seconds
        rising /= np.maximum(slow * tol.SLOW_RISE / tol.SLOW_FOOT, tol.SLOW_SHARE * speed / 2)
        relative_speeds = np.maximum(sideways / np.maximum(slow, tol.SLOW_SHARE * speed), rising)

        still = np.zeros(seen.low.shape, bool)
        for patch, (relative, low) in enumerate(zip(relative_speeds.T, seen.low.T, strict=True)):
            for span in slow_spans(relative, low, self.seconds):
                still[span, patch] = True
        resting = levels.lowest_resting(seen.low, still, body.is_foot, body.is_guessed)
        return Reading(seen, voted, floor, speed[:, 0], relative_speeds, still, resting, in_place, is_steady)

    def _fits(self, ground: Reading, level: Reading) -> bool:
        """Whether the parts that are still lie along the ground better than along a level floor."""
        rests = [np.isfinite(each.resting).any() for each in (ground, level)]
        if not any(rests):  # then the lowest do, as a skater's feet
            return bool(np.ptp(ground.seen.low.min(1)) < np.ptp(level.seen.low.min(1)) / 2)
        if not all(rests):
            return bool(rests[0])

        def support(reading: Reading, floor: float) -> float:
            return float((reading.still / (1 + ((reading.seen.low - floor) / (tol.LOW_PART / 2)) ** 2)).sum())

        # One part may be in the ground that the others lie on. The further all are from it, the more they have to show.
        apart = float(np.clip(0.0, *np.nanmedian(ground.resting, axis=0)))
        needed = float(np.interp(abs(apart), [tol.BEARING, 2 * tol.BEARING, tol.SNAP], [0.9, 1.25, 2.0]))
        return support(ground, apart) > needed * support(level, float(np.nanmedian(level.resting[:, 0])))

    def _floor(self) -> tuple[float, Floats, bool]:
        """The floor's height and wobble, and whether the clip is ever on it."""
        on_stage = self.body.anatomy.stands_on_origin or self.fitted
        found, flat = (
            levels.levels(
                self.reading.resting, self.reading.seen.low.min(1), self.stage if on_stage else None, self.seconds
            ),
            np.zeros(len(self.reading.resting)),
        )
        if found is None:
            lowest = float(self.reading.seen.low.min())
            return self.stage if on_stage else lowest, flat, abs(lowest - self.stage) < tol.STAGE
        if abs(found.floor - self.stage) < tol.STAGE:
            return found.floor, found.wobble, True
        # Away from its origin a body may hang, fly or swim. It stands only if something holds a foot.
        knows = self.body.anatomy.stands_on_origin and not self.fitted
        down = self.reading.still & (self.reading.seen.low - found.wobble[:, None] < found.floor + tol.LOW_FOOT)
        for patch in np.flatnonzero(~self.body.is_guessed):
            if any(self.is_held(patch, span, not knows) for span in runs(down[:, patch])):
                return found.floor, found.wobble, True
        return self.stage if knows else found.floor, flat, False

    def is_held(self, patch: int, span: slice, or_still: bool = True) -> bool:
        """Whether a patch is much stiller than the body, which nothing that dangles is."""
        steps = slice(span.start, span.stop - 1)
        if (steps.stop - steps.start) * self.seconds < tol.SHORTEST:
            return len(self.pelvis) * self.seconds < tol.SHORTEST
        floor = self.reading.drift[steps] * (self.reading.in_place and or_still)
        rising = np.diff(self.reading.seen.low[span, patch]) / self.seconds
        speed = np.median(np.hypot(norm(self.reading.seen.moves[steps, patch] - floor[:, None]).min(1), rising))
        lifting = np.diff(self.survey.view.body[span, 2]) / (self.seconds * self.body.size)
        body = np.median(np.hypot(norm(self.pelvis[steps] - floor), lifting))
        return bool((speed < tol.STILLER * body and body > tol.STILL) or (or_still and speed < tol.STILL))


def slow_spans(relative: Floats, low: Floats, seconds: float) -> Iterator[slice]:
    """The samples of each slow stretch."""
    slow = relative < 1
    for gap in runs(~slow):
        # A brief skid is the fault that we are here to mend, not a step.
        is_inside = gap.start > 0 and gap.stop < len(slow) and (gap.stop - gap.start) * seconds < tol.SHORTEST
        is_skid = relative[gap].max() < 2.5 or gap.stop - gap.start == 1  # no step takes a single sample
        if is_inside and is_skid and np.ptp(low[gap.start - 1 : gap.stop + 2]) < tol.LOW_FOOT:
            slow[gap] = True
    for run in runs(slow):
        is_brief = (run.stop - run.start) * seconds < 1.5 * tol.SHORTEST
        around = low[[max(run.start - 1, 0), min(run.stop + 1, len(low) - 1)]]
        if not (is_brief and low[run.start : run.stop + 1].max() > around.max() + tol.BEARING):  # a jump's top
            yield slice(run.start, run.stop + 1)


def _rides(seen: Samples, carried: Floats) -> bool:
    """Whether the lowest patch goes with the moving ground under it already."""
    lowest = np.arange(len(carried)), seen.low[:-1].argmin(1)
    own, ground = seen.moves[:, :, 0][lowest], carried[lowest]
    moving = norm(ground) > tol.STILL
    return bool(moving.any() and np.median(norm(own - ground)[moving]) < 0.7 * np.median(norm(own)[moving]))


def _calmed(seen: Samples) -> Samples:
    """Averaged over more samples, the more that the capture shakes."""
    lowest = np.arange(len(seen.moves) - 2), seen.low[1:-2].argmin(1)
    kinks = np.diff(seen.moves[:, :, 0], 2, axis=0)
    # Noise kinks a path to and fro from one sample to the next. Motion does not, however quick.
    is_noisy = len(kinks) > 8 and np.mean(dot(kinks[1:], kinks[:-1]) < 0) > 2 / 3
    for _ in range(4 * is_noisy):
        mean = seen.moves[:, :, 0]
        if np.quantile(norm(np.diff(mean, 2, axis=0)[lowest]), 0.25) < 2 * tol.JITTER:
            break
        low, middle, mean = (windows(each, 1) @ np.array([0.25, 0.5, 0.25]) for each in (seen.low, seen.middle, mean))
        seen = Samples(low, middle, mean[:, :, None])
    return seen
