"""What rests on something, and when.

A resting part need not be still, since the floor may drift, and a slow part need not rest: it may dangle, swim or be
at the top of a jump. So a part rests while it is slow against the drift and down on the floor. Above the floor it has
to prove more.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, frames_from, median, norm, runs, shortened
from . import tolerances as tol
from .contact import Borrowed, Contact
from .detect import Detector, slow_spans


class Rest(NamedTuple):
    span: slice
    support: float  # in sizes
    holds: bool = True
    is_gross: bool = False


def contacts_of(detector: Detector) -> list[Contact]:
    """In the order in which they start."""
    found, overrides = list[Contact](), detector.overrides
    for patch, each in enumerate(detector.body.patches):
        if each.name in overrides.borrowed and each.name not in overrides.contacts:
            found += _borrowed(detector, patch, overrides.borrowed[each.name])
        else:
            found += _own(detector, patch, overrides.contacts.get(each.name))
    return sorted([*found, *_bounces(detector, found)], key=lambda contact: (contact.span.start, contact.patch))


def _bounces(detector: Detector, found: list[Contact]) -> Iterator[Contact]:
    """Between two flights, a foot that comes down on the floor bears the body, though it is too quick to rest."""
    overrides, lift, rests = detector.overrides, detector.lift, detector.is_marked(detector.overrides.airborne)
    for each in found:
        rests[_samples(detector, each.span)] = True
    flies = (frames_from(rests) * detector.seconds > tol.SHORTEST) & (detector.lying < 0.5) & detector.grounded
    for foot, patch in enumerate(detector.body.patches[: len(detector.body.soles)]):
        is_free = patch.name not in overrides.borrowed and patch.name not in overrides.contacts
        for run in runs((lift[:, foot] < tol.SKID_LIFT * detector.scale[foot]) & is_free):
            if flies[run].all() and 1 < run.stop - run.start < tol.SWING / detector.seconds:
                span = _frames(detector, run)
                yield Contact(foot, span, _flattest(detector, foot, span), 0.0, holds=False)


def eases(detector: Detector, contact: Contact) -> tuple[bool, bool]:
    """Whether a part is still landing as its contact starts, and already leaving as it ends. A flat sole is not."""
    span, samples, seen = contact.span, _samples(detector, contact.span), detector.reading.seen
    is_inside = span.start > 0, span.stop < len(detector.survey.take)
    if contact.patch >= len(detector.survey.body.soles) or samples.stop - samples.start < 4:
        return is_inside
    low, tilt = (each[samples, contact.patch] for each in (seen.low, seen.middle - seen.low))
    raised = np.maximum(np.abs(low[[0, -1]] - low[[1, -2]]), tilt[[0, -1]] - tilt.min()) > tol.BEARING / 2
    if contact.is_keyed:  # where the keys hold it for longer than the clip does, they are meant in full
        raised &= detector.reading.still[samples, contact.patch][[0, -1]]
    return bool(is_inside[0] and raised[0]), bool(is_inside[1] and raised[1])


def _borrowed(detector: Detector, patch: int, borrowed: Borrowed) -> Iterator[Contact]:
    supports, holding, placed = (values[detector.survey.take.frames] for values in borrowed)
    for holds in (False, True):
        for span in runs(np.isfinite(supports) & (holding == holds)):
            flattest, support = _flattest(detector, patch, span), float(np.median(supports[span]))
            yield Contact(patch, span, flattest, support, holds, is_borrowed=True, is_placed=bool(placed[span].all()))


def _own(detector: Detector, patch: int, keyed: Bools | None) -> Iterator[Contact]:
    """Those that are `keyed`, or else detected, cut where the user has marked a slide."""
    frames, marks = detector.survey.take.frames, detector.overrides.slides
    if keyed is None:
        rests = [each._replace(span=_frames(detector, each.span)) for each in _RestFinder(detector, patch).rests()]
    else:  # on the floor, unless the part is well above it throughout
        lowest = ((span, float(detector.lift[_samples(detector, span), patch].min())) for span in runs(keyed[frames]))
        rests = [Rest(span, lift if lift > tol.SNAP else 0.0) for span, lift in lowest]
    slides = np.zeros(len(frames), bool) if marks is None else marks[frames]
    for span, support, holds, is_gross in rests:
        for is_meant in (False, True):
            for run in runs(slides[span] == is_meant):
                part = slice(span.start + run.start, span.start + run.stop)
                at, height = _flattest(detector, patch, part), support * detector.body.size
                yield Contact(patch, part, at, height, holds and not is_meant, keyed is not None, is_gross=is_gross)


class _RestFinder:
    """For one patch. Heights and speeds are in sizes, and spans are of samples."""

    def __init__(self, detector: Detector, patch: int) -> None:
        self.detector, self.patch, self.body = detector, patch, detector.body
        self.reading, self.lift, self.seconds = detector.reading, detector.lift, detector.seconds
        self.is_foot, self.scale = bool(self.body.is_foot[patch]), float(detector.scale[patch])

    def rests(self) -> Iterator[Rest]:
        """On spans of samples."""
        reading, lift, is_foot = self.reading, self.lift[:, self.patch], self.is_foot
        band = tol.LOW_GUESSED if self.body.is_guessed[self.patch] else tol.LOW_FOOT if is_foot else tol.LOW_PART
        band *= self.scale
        if not len(reading.relative_speeds):
            yield from [Rest(slice(0, 1), 0.0)] * bool(lift[0] < band and self.detector.grounded)
            return
        relative, above = reading.relative_speeds[:, self.patch], reading.seen.low[:, self.patch] - self.detector.floor
        if not is_foot and np.minimum(lift, above).min() > band:
            return
        above, found = above - tol.LOW_PART / 2 * (not is_foot), []
        relative = np.where(self._skids(relative < 1), np.minimum(relative, 0.9), relative) if is_foot else relative
        for slow in slow_spans(relative, lift, self.seconds):
            down = (
                (np.minimum(lift, above)[slow] < band)
                & (above[slow] < band + tol.LOW_PART / 3)
                & self.detector.grounded
            )
            if relative[slow.start : slow.stop - 1].min() > 0.8:
                continue
            if (
                self.detector.in_leg[self.patch] and not is_foot
            ):  # a shin over a standing foot is low and still, and bears nothing
                down &= self.detector.lying[slow] > 0.5
            spans = [(run, 0.0) for run in runs(down)]
            if is_foot and not down.any() and self.detector.is_held(self.patch, slow):
                support = float(median(lift[slow]))
                floats = self.detector.grounded and (support < tol.STOREY * self.scale or self._hovers(slow))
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
                < 2 * tol.SHORTEST
            ]
            # A brief touch just before or after a real stance is a scuff. Only feet run.
            is_scuff = lengths[number] < tol.SHORTEST and (not is_foot or (lengths[beside] > 2 * lengths[number]).any())
            is_cut_off = span.start == 0 or span.stop == len(lift)
            if lengths[number] > 0 and (not is_scuff or (is_cut_off and not beside)):
                kept.append((span, support))
        rests = [[Rest(part, support, holds) for part, holds in self._within_reach(span)] for span, support in kept]
        # What goes wrong on most steps is no intent. It is mended as far as the legs reach.
        own = _samples(self.detector, self.detector.survey.take.own)  # a loop's other laps only repeat this one
        sliding = [
            len(split) != 1 or not split[0].holds
            for (span, _), split in zip(kept, rests, strict=True)
            if span.start < own.stop and own.start < span.stop
        ]
        is_habit = is_foot and (sum(sliding) > max(len(sliding) / 2, 2) or (reading.is_steady and not reading.in_place))
        for (span, support), split in zip(kept, rests, strict=True):
            if (is_habit or self.detector.overrides.nothing_slides) and self._can_hold(span):
                yield Rest(span, support, is_gross=True)
            else:
                hovers = is_foot and not support and median(lift[span]) > tol.STOREY * self.scale
                yield from (each._replace(is_gross=bool(hovers)) for each in split)

    def _skids(self, slow: Bools) -> Bools:
        """The steps on which a standing foot moves fast and does not lift: between two rests, or flat beside one."""
        seen, found, lift = self.reading.seen, np.zeros(len(slow), bool), tol.SKID_LIFT * self.scale
        low, tilt = seen.low[:, self.patch], seen.middle[:, self.patch] - seen.low[:, self.patch]
        is_flat, stands = (
            tilt < np.quantile(tilt, 0.1) + lift,
            (self.detector.lying < 0.5) & (self.lift[:, self.patch] < tol.LOW_FOOT),
        )
        travel = norm(seen.moves[:, self.patch] - self.reading.drift[:, None]).min(1) * self.seconds
        # A long way is a low swing, or on the spot a change of stance.
        longest = np.inf if self.detector.overrides.nothing_slides else 2 * tol.SWEEP_FOOT * self.scale
        for run in runs(~slow):
            samples, has_rests = np.arange(run.start, run.stop + 1), (run.start > 0, run.stop < len(slow))
            is_down = (low[samples] < low[samples[[0, -1]]].min() + lift) & stands[samples]
            if all(has_rests) and is_down.all() and tilt[samples].max() < tilt[samples[[0, -1]]].min() + lift:
                found[run] = travel[run].sum() < longest + self.reading.gait[run].mean() * tol.SHORTEST * 1.5
                continue
            for way, has_rest in zip((1, -1), has_rests, strict=True):
                own = samples[::way]
                is_down = (np.abs(low[own] - low[own[0]]) < lift / 2) & is_flat[own] & stands[own]
                stays = np.logical_and.accumulate(is_down)[1:]
                if has_rest and stays.sum() > 1 and travel[run][::way][stays].sum() < longest:  # any foot takes one
                    found[run][::way] |= stays
        return found

    def _hovers(self, span: slice) -> bool:
        """Whether a raised foot belongs on the given ground. On a box that this lacks, the body is higher too."""
        view, lift = self.detector.survey.view, self.lift[span, self.patch]
        if view.ground is None or self.detector.is_marked(self.detector.overrides.airborne)[span].any():
            return False
        others = np.asarray(np.delete(self.reading.still & (self.lift < tol.LOW_FOOT), self.patch, axis=1).any(1))
        if not others.any():
            return False
        gap = median(view.ground.low[span, self.patch]) - median(view.ground.low.min(1)[others])
        # The pelvis over the floor, there and wherever another part is on that.
        heights = view.body[:, 2] / self.body.size - view.level.low[:, self.patch] + self.lift[:, self.patch]
        is_alone = ~others[span]
        raised = median(heights[span][is_alone] if is_alone.any() else heights[span]) - median(heights[others])
        is_cut_off = (span.start == 0) != (span.stop == len(others))  # before or after it bears the body
        bears = (
            is_alone.sum() * self.seconds > tol.SHORTEST or median(lift) < tol.SNAP or (is_cut_off and is_alone.any())
        )
        return bool(gap > median(lift) / 2 > 2 * raised and bears and self.detector.lying[span].max() < 0.5)

    def _can_hold(self, span: slice) -> bool:
        """Whether the limb reaches as far as the body goes during a contact."""
        steps = slice(span.start, span.stop - 1)
        if steps.stop <= steps.start:
            return True
        belt = self.reading.drift[steps] * self.reading.in_place
        moves = self.detector.pelvis[steps], self.reading.seen.moves[steps, self.patch, 0]
        body, part = (_reach(each - belt) * self.seconds for each in moves)
        return min(body, 2 * part) < tol.STRIDE * self.body.anatomy.leg / self.body.size and part < tol.STRIDE

    def _within_reach(self, span: slice) -> Iterator[tuple[slice, bool]]:
        """A contact that travels too far to be held is two, if it shifts at one time, or else a slide."""
        steps, reading = slice(span.start, span.stop - 1), self.reading
        if steps.stop <= steps.start:
            return
        moves = reading.seen.moves[steps, self.patch] - reading.drift[steps, None] * reading.in_place
        least: Floats = np.take_along_axis(moves, norm(moves).argmin(1)[:, None, None], 1)[:, 0]
        changes, reach = self._changes_stance(steps, least), _reach(least) * self.seconds
        sweep = (tol.NEW_STANCE if changes.any() else tol.SWEEP_FOOT if self.is_foot else tol.SWEEP_PART) * self.scale
        if reach < sweep:
            yield span, True
            return
        allowed = tol.SLIP + tol.SLIP_SHARE * min(reading.gait[steps].sum() * self.seconds, 1.0)
        # A foot or a tail that sweeps the floor while another part bears the body is not where the capture errs.
        others = reading.still[steps] & (self.lift[steps] < tol.LOW_FOOT)
        others[:, self.patch] = False
        if reach <= allowed:
            apart = (least + reading.drift[steps] * reading.in_place)[:, None] - reading.seen.moves[steps, :, 0]
            nearest = np.arange(len(apart)), np.where(others, norm(apart), np.inf).argmin(1)
            # Where it is the other part that moves, this one does not sweep.
            own = shortened(apart[nearest] * others.any(1, keepdims=True), norm(least))
            least, allowed = np.where(changes[:, None], least, own), sweep
            if _reach(least) * self.seconds < sweep:
                yield span, True
                return
        speeds = norm(least)
        is_fast = speeds > max(speeds.max() / 3, 2 * median(speeds))
        shifts = [run for run in runs(is_fast) if run.start <= speeds.argmax() < run.stop]
        if not shifts or speeds[shifts[0]].sum() * self.seconds < allowed / 4:
            yield span, False
            return
        start, stop = span.start + shifts[0].start, span.start + shifts[0].stop
        is_step = self.is_foot and (stop - start) * self.seconds < tol.SWING and others[shifts[0]].any()
        if is_step:  # which takes its time to lift and land, however sudden the shift was
            more = max(round((1.5 * tol.SHORTEST / self.seconds - (stop - start)) / 2), 0)
            start, stop = max(start - more, span.start), min(stop + more, span.stop - 1)
        yield from self._within_reach(slice(span.start, start + 1))
        yield from [(slice(start, stop + 1), False)] * (not is_step)
        yield from self._within_reach(slice(stop, span.stop))

    def _changes_stance(self, steps: slice, moves: Floats) -> Bools:
        """The steps on which two feet slide apart on the floor, as between keyed poses, if that is most of the `moves`.

        Under a root that slips they go together, and a low swing is many times as fast as the foot that stands.
        """
        body, speeds = self.body, norm(moves)[:, None]
        walks = self.reading.is_steady or median(self.reading.gait[steps]) > 2 * tol.SLOW_FOOT
        if len(body.soles) != 2 or not self.is_foot or walks:
            return np.zeros(len(moves), bool)
        own, other = (self.reading.seen.moves[steps, each, :1] for each in (self.patch, 1 - self.patch))
        is_down = self.lift[steps, 1 - self.patch] < tol.SKID_LIFT * self.scale
        found = (
            is_down & ((norm(other) < 4 * norm(own)) & (np.minimum(norm(other), norm(other - own)) > speeds / 3))[:, 0]
        )
        is_wide = _reach((other - own)[:, 0]) * self.seconds > tol.NEW_STANCE * self.scale
        return np.asarray(found & (speeds[found].sum() > speeds.sum() / 2) & is_wide)


def _frames(detector: Detector, samples: slice) -> slice:
    lag, is_last = detector.survey.lag, samples.stop == len(detector.lift)
    return slice(samples.start * lag, len(detector.survey.take) if is_last else (samples.stop - 1) * lag + 1)


def _samples(detector: Detector, frames: slice) -> slice:
    lag = detector.survey.lag
    return slice(frames.start // lag, (frames.stop - 1) // lag + 1)


def _flattest(detector: Detector, patch: int, span: slice) -> int:
    survey = detector.survey
    if detector.hips_lead:  # feet without keys belong where they start
        return int(np.clip(survey.take.own.start, span.start, span.stop - 1))
    samples, seen = _samples(detector, span), survey.view.level
    raised = (seen.middle - seen.low)[samples, patch]
    flat = np.flatnonzero(raised <= raised.min() + tol.BEARING / 2)
    return max(span.start, (samples.start + int(flat[len(flat) // 2])) * survey.lag)


def _reach(steps: Floats) -> float:
    """How far a path goes from its middle."""
    path = steps.cumsum(0)
    return float(norm(path - (path.max(0) + path.min(0)) / 2).max())
