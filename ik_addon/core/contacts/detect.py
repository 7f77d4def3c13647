"""What rests on something, and when, judged from the clip alone.

A resting part need not be still, since the floor may drift, and a slow part need not rest: it may dangle, swim or be
at the top of a jump. So a part rests while it is slow against the drift and down on the floor. Above the floor it has
to prove more.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, dot, norm, runs, smoothstep, windows
from ..geometry.terrain import EDGE
from ..solvers.smooth import smoothest
from . import drift, levels, travel
from . import tolerances as tol
from .glances import Glances, Survey


@dataclass(frozen=True, eq=False)
class Contact:
    patch: int
    span: slice  # of the take's frames
    flattest: int  # the frame on which most of the patch is down
    support: float  # how far what it rests on is above the clip's floor, in the world
    holds: bool  # or else it slides on purpose
    is_keyed: bool = False
    is_borrowed: bool = False
    is_placed: bool = False  # its spot was chosen already
    is_gross: bool = False  # it is further from resting than a capture errs, and plainly a fault all the same

    @property
    def frames(self) -> Ints:
        return np.arange(self.span.start, self.span.stop)


class Borrowed(NamedTuple):
    """One part's contacts as another rig has them, on the frames of the clip."""

    supports: Floats  # NaN where it does not rest
    holds: Bools
    placed: Bools


@dataclass(frozen=True, eq=False)
class Said:
    """What the user has keyed, or a retarget's source shows, on the frames of the clip."""

    contacts: Mapping[str, Bools] = field(default_factory=dict)  # by the name of the part
    slides: Bools | None = None
    borrowed: Mapping[str, Borrowed] = field(default_factory=dict)
    airborne: Bools | None = None
    nothing_slides: bool = False  # on purpose, apart from where `slides` says so
    is_retargeted: bool = False  # then a part's depth in the floor comes from its proportions, and is not meant


class Rest(NamedTuple):
    span: slice
    support: float  # in sizes
    holds: bool = True
    is_gross: bool = False


class Reading(NamedTuple):
    """A take's motion against one datum: a level floor, or the ground."""

    seen: Glances
    voted: Floats  # (glances - 1, 2): the velocity that low patches share
    drift: Floats  # as much of that as a fault explains
    gait: Floats  # (glances - 1,): the body's speed over the drifting floor
    paces: Floats  # (glances - 1, patches): speeds, as shares of the most that a resting patch has
    still: Bools  # (glances, patches)
    resting: Floats  # (glances, 2): see `levels.lowest_resting`
    in_place: bool
    is_steady: bool = False  # the floor goes on under walking legs: a treadmill, or a root at the wrong speed


class Detector:
    """Heights and speeds are in sizes, on glances, unless they say otherwise."""

    def __init__(self, survey: Survey, said: Said) -> None:
        self.survey, self.said, self._body = survey, said, survey.body
        view, self.seconds, size = survey.view, survey.lag * survey.step, survey.body.size
        self._pelvis = np.diff(view.body[:, :2], axis=0) / (self.seconds * size)
        # Short legs take short, low steps.
        self._scale = np.where(self._body.is_foot, np.sqrt(self._body.anatomy.leg / size), 1.0)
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
        self.lift = self.reading.seen.low - self.floor - wobble[:, None]  # (glances, patches), above the floor
        self.too_high = self.on_frames(climb + wobble) * size  # (frames,), in the world

    def on_frames(self, values: Floats) -> Floats:
        """Values of the glances, on every frame."""
        frames, glanced = np.arange(len(self.survey.take)), self.survey.glanced
        columns = [np.interp(frames, glanced, column) for column in values.reshape(len(glanced), -1).T]
        return np.stack(columns, -1).reshape(len(frames), *values.shape[1:])

    def is_marked(self, marks: Bools | None) -> Bools:
        """The user's `marks` on the frames of the clip, for each glance."""
        frames = self.survey.take.frames[self.survey.glanced]
        return np.zeros(len(frames), bool) if marks is None else marks[frames]

    @cached_property
    def hips_lead(self) -> bool:
        """Whether the pelvis is keyed over legs that are not. No capture is, so its path is all meant."""
        clip, anatomy = self.survey.take.clip[self.survey.take.span], self._body.anatomy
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
        return self._body.size * (self.floor if self.grounded else min(self.floor, float(self.reading.seen.low.min())))

    @cached_property
    def prone(self) -> Floats:
        """On each frame, from 0 while the body is on its feet to 1 while it kneels, sits, crawls or lies."""
        return np.clip(self.on_frames(smoothest(self._lying, tol.SETTLE / self.seconds)), 0.0, 1.0) * self.grounded

    @cached_property
    def _in_leg(self) -> Bools:
        skeleton = self.survey.take.clip.skeleton
        legs = {bone for leg in self._body.anatomy.legs for bone in skeleton.subtree(leg.joints[0])}
        return np.array([patch.bone in legs for patch in self._body.patches])

    @cached_property
    def _lying(self) -> Floats:
        body = self._body
        heights = np.where(self._in_leg, np.inf, self.lift - body.is_guessed * tol.PRONE / 2)
        # A shin's end is always low, so it is the knee that tells.
        knees = self.survey.view.knees / body.anatomy.leg / 2 + np.maximum(self.lift.min(1), 0.0)
        lowest = np.minimum(heights.min(1), np.where(body.is_foot.all(), np.inf, knees))
        return np.asarray(
            windows(1 - smoothstep(lowest, tol.PRONE / 2, tol.PRONE), round(tol.SWING / self.seconds)).max(1)
        )

    @cached_property
    def through(self) -> Bools:
        """`(frames, patches)`: where a part goes so far through the floor that it pays no heed, as a wing does."""
        lift = self.on_frames(self.lift)
        found = np.zeros(lift.shape, bool)
        for patch in np.flatnonzero(
            (lift.min(0) < -tol.THROUGH) & ~(self._body.is_foot & self.grounded) & (not self.said.is_retargeted)
        ):
            for run in runs(lift[:, patch] < tol.NEAR):
                found[run, patch] = lift[run, patch].min() < -tol.THROUGH
        return found

    @property
    def give(self) -> Floats:
        """`(frames, patches)` in the world: how deep flesh may stay in the ground, as the clip surely has it."""
        depths = -np.maximum(self.lift, self.reading.seen.low - self.floor)
        depths = self.on_frames(depths).clip(0.0, tol.GIVE) * self._body.size
        return np.where(self.through, np.inf, depths * (~self._body.is_foot & (not self.said.is_retargeted)))

    @cached_property
    def floor_velocity(self) -> Floats:
        """`(3,)` in the world: the usual one of the feet that rest."""
        down = np.maximum(self.lift[1:], self.lift[:-1]) < tol.LOW_FOOT
        held = (self.reading.paces < 1) & down & self._body.is_foot
        moves = self.reading.seen.moves[:, :, 0][held] if held.any() else self.reading.drift
        return np.array([*np.median(moves, axis=0) * self._body.size, 0.0], float)

    @cached_property
    def belt(self) -> Floats | None:
        """The floor's travel `(frames, 3)` in the world, under a clip that walks in place."""
        if not self.reading.in_place or not self.grounded:
            return None
        velocity, usual = self.reading.drift, self.floor_velocity[:2] / self._body.size
        if self.survey.take.laps is not None or np.quantile(norm(velocity - usual), 0.8) < tol.SLOW_SHARE * norm(usual):
            velocity = np.tile(usual, (len(velocity), 1))
        velocity = self.on_frames(smoothest(np.vstack([velocity, velocity[-1:]]), tol.DRIFT_WINDOW / 2 / self.seconds))
        steps = np.pad(velocity[:-1], ((1, 0), (0, 1))) * self.survey.step * self._body.size
        return np.cumsum(steps, axis=0)

    def contacts(self) -> list[Contact]:
        """In the order in which they start."""
        found, frames = [], self.survey.take.frames
        for patch, each in enumerate(self._body.patches):
            if each.name in self.said.borrowed and each.name not in self.said.contacts:
                supports, holding, placed = (values[frames] for values in self.said.borrowed[each.name])
                found += [
                    Contact(
                        patch,
                        span,
                        self._flattest(patch, span),
                        float(np.median(supports[span])),
                        holds,
                        False,
                        True,
                        bool(placed[span].all()),
                    )
                    for holds in (False, True)
                    for span in runs(np.isfinite(supports) & (holding == holds))
                ]
                continue
            keyed = self.said.contacts.get(each.name)
            if keyed is not None:
                spans = [Rest(span, self._support(patch, self._glances(span))) for span in runs(keyed[frames])]
            else:
                spans = [rest._replace(span=self._frames(rest.span)) for rest in self._rests(patch)]
            for span, support, holds, is_gross in spans:
                slides = (
                    np.zeros(span.stop - span.start, bool)
                    if self.said.slides is None
                    else self.said.slides[frames[span]]
                )
                for meant in (False, True):
                    for run in runs(slides == meant):
                        part = slice(span.start + run.start, span.start + run.stop)
                        flattest = self._flattest(patch, part)
                        found.append(
                            Contact(
                                patch,
                                part,
                                flattest,
                                support * self._body.size,
                                holds and not meant,
                                keyed is not None,
                                is_gross=is_gross,
                            )
                        )
        return sorted(found, key=lambda contact: (contact.span.start, contact.patch))

    def eases(self, contact: Contact) -> tuple[bool, bool]:
        """Whether a part is still landing as its contact starts, and already leaving as it ends. A flat sole is not."""
        span, glances, seen = contact.span, self._glances(contact.span), self.reading.seen
        is_inside = span.start > 0, span.stop < len(self.survey.take)
        if contact.patch >= len(self._body.soles) or glances.stop - glances.start < 4:
            return is_inside
        low, tilt = (each[glances, contact.patch] for each in (seen.low, seen.middle - seen.low))
        raised = np.maximum(np.abs(low[[0, -1]] - low[[1, -2]]), tilt[[0, -1]] - tilt.min()) > tol.BEARING / 2
        return bool(is_inside[0] and raised[0]), bool(is_inside[1] and raised[1])

    def _stage(self) -> tuple[Floats, Floats]:
        """The height of the object, and that with the rise of the root bone that carries the body."""
        take, skeleton = self.survey.take, self.survey.take.clip.skeleton
        frames, top = take.frames[self.survey.glanced], skeleton.lineage(self._body.anatomy.carriers[0])[:-1][:1]
        to_world = take.clip.to_world[frames]
        origin = to_world[:, 2, 3] + (0.0 if take.laps is None else take.laps[self.survey.glanced, 2, 3])
        rise = sum(
            dot(to_world[:, 2, :3], take.clip.translation[frames, root] @ skeleton.rest[root, :3, :3].T) for root in top
        )
        return origin / self._body.size, (origin + rise) / self._body.size

    def _read(self, seen: Glances, like: Reading | None = None) -> Reading:
        """`like` lends its drift, which takes the most time."""
        body, carried = self._body, self.survey.view.carried
        if len(seen.low) < 2:
            still = np.ones(seen.low.shape, bool)
            resting = levels.lowest_resting(seen.low, still, body.is_foot, body.is_guessed)
            return Reading(seen, np.zeros((0, 2)), np.zeros((0, 2)), np.zeros(0), seen.low[:0], still, resting, False)
        pelvis = self._pelvis
        if carried is not None and self.rides:
            seen = seen._replace(moves=seen.moves - carried[:, :, None])
            pelvis = pelvis - carried[np.arange(len(pelvis)), seen.low[:-1].argmin(1)]
        seen = _calmed(seen)
        # The middle of a sole votes, because stylised swings often dip their toes through the floor.
        usual = np.quantile(seen.middle - seen.low, 0.1, axis=0)
        heights = np.where(body.is_foot, seen.middle - usual, seen.low) / self._scale
        voted = like.voted if like else drift.voted(seen.moves[:, :, 0], heights, pelvis, self.seconds)
        floor, in_place, is_steady = drift.believed(voted, pelvis, self.seconds, self.said.nothing_slides)
        speed = norm(pelvis - floor)[:, None]
        sideways = norm(seen.moves - floor[:, None, None]).min(2)
        slow = np.where(body.is_foot, tol.SLOW_FOOT, tol.SLOW_PART) * self._scale
        rising = np.abs(np.diff([seen.low, self.survey.view.level.low], axis=1)).min(0) / self.seconds
        rising /= np.maximum(slow * tol.SLOW_RISE / tol.SLOW_FOOT, tol.SLOW_SHARE * speed / 2)
        paces = np.maximum(sideways / np.maximum(slow, tol.SLOW_SHARE * speed), rising)

        still = np.zeros(seen.low.shape, bool)
        for patch, (pace, low) in enumerate(zip(paces.T, seen.low.T, strict=True)):
            for span in self._slow(pace, low):
                still[span, patch] = True
        resting = levels.lowest_resting(seen.low, still, body.is_foot, body.is_guessed)
        return Reading(seen, voted, floor, speed[:, 0], paces, still, resting, in_place, is_steady)

    def _slow(self, pace: Floats, low: Floats) -> Iterator[slice]:
        """The glances of each slow stretch."""
        slow = pace < 1
        for gap in runs(~slow):
            # A brief skid is the fault that we are here to mend, not a step.
            is_inside = gap.start > 0 and gap.stop < len(slow) and (gap.stop - gap.start) * self.seconds < tol.BRIEF
            if is_inside and pace[gap].max() < 2.5 and np.ptp(low[gap.start - 1 : gap.stop + 2]) < tol.LOW_FOOT:
                slow[gap] = True
        for run in runs(slow):
            is_brief = (run.stop - run.start) * self.seconds < 1.5 * tol.BRIEF
            around = low[[max(run.start - 1, 0), min(run.stop + 1, len(low) - 1)]]
            if not (is_brief and low[run.start : run.stop + 1].max() > around.max() + tol.BEARING):  # a jump's top
                yield slice(run.start, run.stop + 1)

    def _fits(self, ground: Reading, level: Reading) -> bool:
        """Whether the parts that are still lie along the ground better than along a level floor."""
        if np.isnan(ground.resting).all() or np.isnan(level.resting).all():
            return not np.isnan(ground.resting).all()

        def support(reading: Reading) -> float:
            above = reading.seen.low - np.nanmedian(reading.resting[:, 0])
            return float((reading.still / (1 + (above / (tol.LOW_PART / 2)) ** 2)).sum())

        # The further it is from the ground, the more it has to show.
        apart = abs(np.nanmedian(ground.resting[:, 0]))
        return support(ground) > support(level) * float(
            np.interp(apart, [tol.BEARING, 2 * tol.BEARING, tol.SNAP], [0.9, 1.25, 2.0])
        )

    def _floor(self) -> tuple[float, Floats, bool]:
        """The floor's height and wobble, and whether the clip is ever on it."""
        on_stage = self._body.anatomy.stands_on_origin or self.fitted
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
        knows = self._body.anatomy.stands_on_origin and not self.fitted
        down = self.reading.still & (self.reading.seen.low - found.wobble[:, None] < found.floor + tol.LOW_FOOT)
        for patch in np.flatnonzero(~self._body.is_guessed):
            if any(self._is_held(patch, span, not knows) for span in runs(down[:, patch])):
                return found.floor, found.wobble, True
        return self.stage if knows else found.floor, flat, False

    def _is_held(self, patch: int, span: slice, or_still: bool = True) -> bool:
        """Whether a patch is much stiller than the body, which nothing that dangles is."""
        steps = slice(span.start, span.stop - 1)
        if (steps.stop - steps.start) * self.seconds < tol.BRIEF:
            return len(self._pelvis) * self.seconds < tol.BRIEF
        floor = self.reading.drift[steps] * (self.reading.in_place and or_still)
        rising = np.diff(self.reading.seen.low[span, patch]) / self.seconds
        speed = np.median(np.hypot(norm(self.reading.seen.moves[steps, patch] - floor[:, None]).min(1), rising))
        lifting = np.diff(self.survey.view.body[span, 2]) / (self.seconds * self._body.size)
        body = np.median(np.hypot(norm(self._pelvis[steps] - floor), lifting))
        return bool((speed < tol.STILLER * body and body > tol.STILL) or (or_still and speed < tol.STILL))

    def _rests(self, patch: int) -> Iterator[Rest]:
        """On spans of glances."""
        reading, lift, is_foot = self.reading, self.lift[:, patch], self._body.is_foot[patch]
        band = tol.LOW_GUESSED if self._body.is_guessed[patch] else tol.LOW_FOOT if is_foot else tol.LOW_PART
        band *= self._scale[patch]
        if not len(reading.paces):
            yield from [Rest(slice(0, 1), 0.0)] * bool(lift[0] < band and self.grounded)
            return
        if not is_foot and lift.min() > band:
            return
        pace, above, found = reading.paces[:, patch], reading.seen.low[:, patch] - self.floor, []
        above = above - tol.LOW_PART / 2 * (not is_foot)
        pace = np.where(self._skids(patch, pace < 1), np.minimum(pace, 0.9), pace) if is_foot else pace
        for slow in self._slow(pace, lift):
            down = (np.minimum(lift, above)[slow] < band) & (above[slow] < band + tol.LOW_PART / 3) & self.grounded
            if pace[slow.start : slow.stop - 1].min() > 0.8:
                continue
            if self._in_leg[patch] and not is_foot:  # a shin over a standing foot is low and still, and bears nothing
                down &= self._lying[slow] > 0.5
            spans = [(run, 0.0) for run in runs(down)]
            if is_foot and not down.any() and self._is_held(patch, slow):
                support = float(np.median(lift[slow]))
                floats = self.grounded and (support < tol.STOREY * self._scale[patch] or self._hovers(patch, slow))
                spans = [(run, support * (not floats)) for run in runs(np.abs(lift[slow] - support) < band / 2)]
            found += [(slice(slow.start + run.start, slow.start + run.stop), support) for run, support in spans]
        kept = list[tuple[slice, float]]()
        lengths = np.array([(span.stop - span.start - 1) * self.seconds for span, _ in found])
        for number, (span, support) in enumerate(found):
            beside = [
                other
                for other in (number - 1, number + 1)
                if 0 <= other < len(found)
                and max(found[other][0].start - span.stop, span.start - found[other][0].stop) * self.seconds
                < 2 * tol.BRIEF
            ]
            # A brief touch just before or after a real stance is a scuff. Only feet run.
            is_scuff = lengths[number] < tol.BRIEF and (not is_foot or (lengths[beside] > 2 * lengths[number]).any())
            is_cut_off = span.start == 0 or span.stop == len(lift)
            if lengths[number] > 0 and (not is_scuff or (is_cut_off and not beside)):
                kept.append((span, support))
        rests = [
            [Rest(part, support, holds) for part, holds in self._within_reach(patch, span)] for span, support in kept
        ]
        # What goes wrong on most steps is no intent. It is mended as far as the legs reach.
        own = self._glances(self.survey.take.own)  # a loop's other laps only repeat this one
        sliding = [
            len(split) != 1 or not split[0].holds
            for (span, _), split in zip(kept, rests, strict=True)
            if span.start < own.stop and own.start < span.stop
        ]
        is_habit = is_foot and (sum(sliding) > max(len(sliding) / 2, 2) or (reading.is_steady and not reading.in_place))
        for (span, support), split in zip(kept, rests, strict=True):
            if (is_habit or self.said.nothing_slides) and self._can_hold(patch, span):
                yield Rest(span, support, is_gross=True)
            else:
                hovers = is_foot and not support and np.median(lift[span]) > tol.STOREY * self._scale[patch]
                yield from (each._replace(is_gross=bool(hovers)) for each in split)

    def _skids(self, patch: int, slow: Bools) -> Bools:
        """The steps on which a standing foot moves fast and does not lift: between two rests, or flat beside one."""
        seen, found, lift = self.reading.seen, np.zeros(len(slow), bool), tol.SKID_LIFT * self._scale[patch]
        low, tilt = seen.low[:, patch], seen.middle[:, patch] - seen.low[:, patch]
        is_flat, stands = (
            tilt < np.quantile(tilt, 0.1) + lift,
            (self._lying < 0.5) & (self.lift[:, patch] < tol.LOW_FOOT),
        )
        travel = norm(seen.moves[:, patch] - self.reading.drift[:, None]).min(1) * self.seconds
        # A long way is a low swing, or on the spot a change of stance.
        longest = np.inf if self.said.nothing_slides else 2 * tol.SWEEP_FOOT * self._scale[patch]
        for run in runs(~slow):
            glances, has_rests = np.arange(run.start, run.stop + 1), (run.start > 0, run.stop < len(slow))
            is_down = (low[glances] < low[glances[[0, -1]]].min() + lift) & stands[glances]
            if all(has_rests) and is_down.all() and tilt[glances].max() < tilt[glances[[0, -1]]].min() + lift:
                found[run] = travel[run].sum() < longest + self.reading.gait[run].mean() * tol.BRIEF * 1.5
                continue
            for way, has_rest in zip((1, -1), has_rests, strict=True):
                own = glances[::way]
                is_down = (np.abs(low[own] - low[own[0]]) < lift / 2) & is_flat[own] & stands[own]
                stays = np.logical_and.accumulate(is_down)[1:]
                if has_rest and stays.sum() > 1 and travel[run][::way][stays].sum() < longest:  # any foot takes one
                    found[run][::way] |= stays
        return found

    def _hovers(self, patch: int, span: slice) -> bool:
        """Whether a raised foot belongs on the given ground. On a box that this lacks, the body is higher too."""
        view, lift = self.survey.view, self.lift[span, patch]
        if view.ground is None or self.is_marked(self.said.airborne)[span].any():
            return False
        others = np.asarray(np.delete(self.reading.still & (self.lift < tol.LOW_FOOT), patch, axis=1).any(1))
        if not others.any():
            return False
        gap = np.median(view.ground.low[span, patch]) - np.median(view.ground.low.min(1)[others])
        # The pelvis over the floor, there and wherever another part is on that.
        heights = view.body[:, 2] / self._body.size - view.level.low[:, patch] + self.lift[:, patch]
        is_alone = ~others[span]
        raised = np.median(heights[span][is_alone] if is_alone.any() else heights[span]) - np.median(heights[others])
        is_cut_off = (span.start == 0) != (span.stop == len(others))  # before or after it bears the body
        bears = (
            is_alone.sum() * self.seconds > tol.BRIEF or np.median(lift) < tol.SNAP or (is_cut_off and is_alone.any())
        )
        return bool(gap > np.median(lift) / 2 > 2 * raised and bears and self._lying[span].max() < 0.5)

    def _can_hold(self, patch: int, span: slice) -> bool:
        """Whether the limb reaches as far as the body goes during a contact."""
        steps = slice(span.start, span.stop - 1)
        if steps.stop <= steps.start:
            return True
        belt = self.reading.drift[steps] * self.reading.in_place
        body, part = (
            np.cumsum(each - belt, axis=0) * self.seconds
            for each in (self._pelvis[steps], self.reading.seen.moves[steps, patch, 0])
        )
        return (
            min(_reach(body), 2 * _reach(part)) < tol.STRIDE * self._body.anatomy.leg / self._body.size
            and _reach(part) < tol.STRIDE
        )

    def _within_reach(self, patch: int, span: slice) -> Iterator[tuple[slice, bool]]:
        """A contact that travels too far to be held is two, if it shifts at one time, or else a slide."""
        steps, reading = slice(span.start, span.stop - 1), self.reading
        if steps.stop <= steps.start:
            return
        moves = reading.seen.moves[steps, patch] - reading.drift[steps, None] * reading.in_place
        least = np.take_along_axis(moves, norm(moves).argmin(1)[:, None, None], 1)[:, 0]
        path = np.cumsum(least, axis=0) * self.seconds
        allowed = tol.SLIP + tol.SLIP_SHARE * min(reading.gait[steps].sum() * self.seconds, 1.0)
        # A foot or a tail that sweeps the floor while another part bears the body is not where the capture errs.
        others = np.delete(reading.still[steps] & (self.lift[steps] < tol.LOW_FOOT), patch, axis=1)
        apart = (
            least[:, None]
            + reading.drift[steps, None] * reading.in_place
            - np.delete(reading.seen.moves[steps, :, 0], patch, axis=1)
        )
        nearest = np.where(others, norm(apart), np.inf).argmin(1) if others.size else None
        own = 0 * least if nearest is None else apart[np.arange(len(apart)), nearest] * others.any(1, keepdims=True)
        sweep = (tol.SWEEP_FOOT if self._body.is_foot[patch] else tol.SWEEP_PART) * self._scale[patch]
        if (changes := self._changes_stance(patch, steps, least)).any():
            own, sweep = np.where(changes[:, None], least, own), sweep / 3
        if _reach(path) <= allowed:
            if min(_reach(np.cumsum(own, axis=0) * self.seconds), _reach(path)) < sweep:
                yield span, True
                return
            least, allowed = own, sweep
        speeds = norm(least)
        is_fast = speeds > max(speeds.max() / 3, 2 * np.median(speeds))
        shifts = [run for run in runs(is_fast) if run.start <= speeds.argmax() < run.stop]
        if not shifts or speeds[shifts[0]].sum() * self.seconds < allowed / 4:
            yield span, False
            return
        start, stop = span.start + shifts[0].start, span.start + shifts[0].stop
        yield from self._within_reach(patch, slice(span.start, start + 1))
        is_step = self._body.is_foot[patch] and (stop - start) * self.seconds < tol.SWING and others[shifts[0]].any()
        yield from [(slice(start, stop + 1), False)] * (not is_step)
        yield from self._within_reach(patch, slice(stop, span.stop))

    def _changes_stance(self, patch: int, steps: slice, moves: Floats) -> Bools:
        """The steps on which two feet slide apart on the floor, as between keyed poses, if that is most of the `moves`.

        Under a root that slips they go together, and a low swing is many times as fast as the foot that stands.
        """
        body, speeds = self._body, norm(moves)[:, None]
        if len(body.soles) != 2 or not body.is_foot[patch] or self.reading.is_steady:
            return np.zeros(len(moves), bool)
        own, other = (self.reading.seen.moves[steps, each, :1] for each in (patch, 1 - patch))
        is_down = self.lift[steps, 1 - patch] < tol.SKID_LIFT * self._scale[patch]
        found = (
            is_down & ((norm(other) < 4 * norm(own)) & (np.minimum(norm(other), norm(other - own)) > speeds / 3))[:, 0]
        )
        return np.asarray(found & (speeds[found].sum() > speeds.sum() / 2))

    def _support(self, patch: int, glances: slice) -> float:
        """Of a keyed contact: the floor, unless the part is well above it throughout."""
        lowest = float(self.lift[glances, patch].min())
        return lowest if lowest > tol.SNAP else 0.0

    def _frames(self, glances: slice) -> slice:
        lag, is_last = self.survey.lag, glances.stop == len(self.lift)
        return slice(glances.start * lag, len(self.survey.take) if is_last else (glances.stop - 1) * lag + 1)

    def _glances(self, frames: slice) -> slice:
        lag = self.survey.lag
        return slice(frames.start // lag, (frames.stop - 1) // lag + 1)

    def _flattest(self, patch: int, span: slice) -> int:
        if self.hips_lead:  # feet without keys belong where they start
            return int(np.clip(self.survey.take.own.start, span.start, span.stop - 1))
        glances, seen = self._glances(span), self.survey.view.level
        raised = (seen.middle - seen.low)[glances, patch]
        flat = np.flatnonzero(raised <= raised.min() + tol.BEARING / 2)
        return max(span.start, (glances.start + int(flat[len(flat) // 2])) * self.survey.lag)


def _reach(path: Floats) -> float:
    return float(norm(path - (path.max(0) + path.min(0)) / 2).max())


def _rides(seen: Glances, carried: Floats) -> bool:
    """Whether the lowest patch goes with the moving ground under it already."""
    lowest = np.arange(len(carried)), seen.low[:-1].argmin(1)
    own, ground = seen.moves[:, :, 0][lowest], carried[lowest]
    moving = norm(ground) > tol.STILL
    return bool(moving.any() and np.median(norm(own - ground)[moving]) < 0.7 * np.median(norm(own)[moving]))


def _calmed(seen: Glances) -> Glances:
    """Averaged over more glances, the more that the capture shakes."""
    lowest = np.arange(len(seen.moves) - 2), seen.low[1:-2].argmin(1)
    kinks = np.diff(seen.moves[:, :, 0], 2, axis=0)
    # Noise kinks a path to and fro from one glance to the next. Motion does not, however quick.
    is_noisy = len(kinks) > 8 and np.mean(dot(kinks[1:], kinks[:-1]) < 0) > 2 / 3
    for _ in range(4 * is_noisy):
        mean = seen.moves[:, :, 0]
        if np.quantile(norm(np.diff(mean, 2, axis=0)[lowest]), 0.25) < 2 * tol.JITTER:
            break
        low, middle, mean = (windows(each, 1) @ np.array([0.25, 0.5, 0.25]) for each in (seen.low, seen.middle, mean))
        seen = Glances(low, middle, mean[:, :, None])
    return seen
