"""The findings of a pose, from its skin and the ground alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from ..arrays import Bools, Floats, Ints, norm, runs, travelled, unit, windows
from ..body.anatomy import Anatomy
from ..geometry.surface import Level, Surface
from ..inspection import FLOAT, NO_GROUND, PENETRATION, SLIDE, Finding, Inspection, Limits, Profile
from ..pose import Pose
from ..skin import Skin
from .flesh import Part, parts_of
from .supports import STANCE, Bearing, bearing
from .tracks import CHUNK, Tracks, tracks_of

# Lengths are in sizes.
CUT, SUDDEN = 0.25, 5.0  # a joint that jumps this far, and this many times as far as before and after, was not moved
FLAT = 0.002  # by which a part that has landed may still come down, or tip
SUPPORTED = 0.15  # of its time: even a sprinter is on the ground for longer
STOREY = 0.1  # supports that are within this of the lowest are on the floor
ON_ORIGIN = -0.16, 0.075  # a clip whose floor is this near to its rig's origin was made to stand on that
HEADINGS = unit(np.array([[np.cos(turn), np.sin(turn)] for turn in np.arange(16) * np.pi / 16]))
IN_PLACE = "The clip walks in place, so slide is measured against a treadmill."
UNSUPPORTED = "Nothing supports the body, as in swimming or flying, so there is no slide or float to measure."


@dataclass(frozen=True, eq=False)
class Intent:
    """What the user has marked as meant, on the frames of the clip."""

    sliding: Bools | None = None
    airborne: Bools | None = None
    free: Mapping[str, Bools] = field(default_factory=dict)  # by part: where it is keyed not to rest


@dataclass(frozen=True, eq=False)
class Inspector:
    anatomy: Anatomy
    skin: Skin | None
    surface: Surface | None  # None for a level floor that fits the clip
    step: float  # seconds from one frame to the next
    limits: Limits
    left_out: str = ""  # patterns for the bones that are no part of the body
    intent: Intent = field(default_factory=Intent)

    def revised(self, known: Inspection, pose: Pose, changed: slice) -> Inspection:
        """What is `known` of a pose, after some of its frames have `changed`."""
        spans = [changed, *(each.frames for each in known.findings if each.overlaps(changed))]
        margin = round(STANCE / self.step) + 1
        start, stop = min(each.start for each in spans) - margin, max(each.stop for each in spans) + margin
        anew = self.inspect(pose, slice(max(start, 0), min(stop, len(pose)))).findings
        kept = (each for each in known.findings if not each.overlaps(changed))
        return replace(known, findings=(*kept, *(each for each in anew if each.overlaps(changed))))

    def inspect(self, whole: Pose, within: slice = slice(0, None)) -> Inspection:
        """The pose has the anatomy's tips."""
        anatomy, pose = self.anatomy, whole[within].frozen()
        surface = self.surface or Level(float(whole.to_world[:, 2, 3].min()))
        all_parts = parts_of(whole, anatomy, self.skin, self.left_out, surface)
        findings, notes, profiles = list[Finding](), list[str](), list[Profile]()
        for run in _shots(pose, anatomy) if all_parts else ():
            shot = slice(within.start + run.start, within.start + run.stop)
            frames = np.arange(shot.start, shot.stop)
            tracks = tracks_of(pose[run], frames, all_parts, anatomy.hips, surface, anatomy.size, self.step)
            parts, doubts, floor = tracks.parts, np.array([part.doubt for part in tracks.parts]), 0.0
            if self.surface is None:
                floor = self._floor(tracks, parts, doubts)
            height = floor if np.isfinite(floor) else float(tracks.rows.gaps.min()) - 1
            gaps, depths = (_beyond(each - height, doubts) for each in (tracks.rows.gaps, tracks.depths))
            found = bearing(tracks, parts, gaps)
            is_supported = any(each.is_held for each in found.supports) and np.isfinite(floor)
            notes += [IN_PLACE] * found.in_place if is_supported else [UNSUPPORTED]
            findings += self._of_supports(parts, shot, tracks, found, gaps) if is_supported else ()
            profiles += _profiles(parts, frames, tracks, found, height, anatomy.size)
            for part, own in zip(parts, depths.T, strict=True):
                for run in runs(own < 0):
                    span = slice(shot.start + run.start, shot.start + run.stop)
                    findings.append(Finding(PENETRATION, part.name, span, float(-own[run].min()) * anatomy.size))
        return Inspection(tuple(findings), self.limits, tuple(dict.fromkeys(notes)), tuple(profiles))

    def _floor(self, tracks: Tracks, parts: Sequence[Part], doubts: Floats) -> float:
        """The height over the rig's origin of the lowest support that lasts; NaN if the body never rests."""
        gaps = tracks.rows.gaps
        lowest = _beyond(gaps, doubts).min(1)
        on_origin = self.anatomy.stands_on_origin
        if on_origin and ON_ORIGIN[0] < np.quantile(lowest, 0.1) < ON_ORIGIN[1]:
            return 0.0
        # With the floor far below, only what is held counts as a support.
        held = [each for each in bearing(tracks, parts, gaps - lowest.min() + 1).supports if each.is_held]
        sure = [each for each in held if parts[each.part].doubt <= doubts.min()] or held
        # A clip that is keyed away from its rig's origin swims or flies, unless it clearly stands there.
        firm = sum(each.steps.stop - each.steps.start + 1 for each in sure if each.is_firm)
        if not sure or (on_origin and firm < SUPPORTED * len(gaps)):
            return np.nan
        heights = np.concatenate([gaps[each.steps.start : each.steps.stop + 1, each.part] for each in sure])
        floor = float(np.median(heights[heights < np.quantile(heights, 0.02) + STOREY]))
        return 0.0 if on_origin and ON_ORIGIN[0] < floor < ON_ORIGIN[1] else floor

    def _of_supports(
        self, parts: Sequence[Part], shot: slice, tracks: Tracks, found: Bearing, gaps: Floats
    ) -> Iterator[Finding]:
        radius, size = round(STANCE / 3 / tracks.seconds), self.anatomy.size
        lasting = windows(gaps, radius).min(-1)  # or a foot that bounces as it lands would float
        for support in found.supports:
            part, name = support.part, parts[support.part].name
            steps = _landed(support.steps, tracks.rows.gaps[:, part], tracks.rows.tilts[:, part], found.slips[:, part])
            for samples, own, is_marked in self._stretches(self.intent.sliding, name, steps, shot.start, tracks.lag):
                if support.is_held and len(slips := found.slips[samples.start : samples.stop - 1, part]):
                    reach = travelled(slips) @ HEADINGS.T
                    yield Finding(SLIDE, name, own, float((reach.max(0) - reach.min(0)).max()) * size, is_marked)
            for samples, own, is_marked in self._stretches(self.intent.airborne, name, steps, shot.start, tracks.lag):
                heights = gaps[samples, part]
                height = lasting[samples, part][radius : len(heights) - radius].max(initial=heights.min())
                if np.count_nonzero(tracks.groundless[samples, part]) > len(heights) / 2:
                    yield Finding(NO_GROUND, name, own, 0.0, is_marked)
                else:
                    yield Finding(FLOAT, name, own, max(float(height), 0.0) * size, is_marked)

    def _stretches(
        self, marks: Bools | None, part: str, ends: tuple[int, int], first: int, lag: int
    ) -> Iterator[tuple[slice, slice, bool]]:
        """The samples between a support's `ends` and their frames of the clip, apart where the user's marks change."""
        frames = range(first + lag * ends[0], first + lag * ends[1] + 1, lag)
        marked, cuts = np.zeros(len(frames), bool), list[int]()
        for each in (each for each in (marks, self.intent.free.get(part)) if each is not None):
            marked |= each[frames.start : frames.stop : lag]
        if marked.any():
            cuts = (np.flatnonzero(marked[1:] != marked[:-1]) + 1).tolist()
        for start, stop in pairwise([0, *cuts, len(marked)]):
            yield (
                slice(ends[0] + start, ends[0] + stop),
                slice(frames[start], frames[stop - 1] + 1),
                bool(marked[start]),
            )


def _landed(steps: slice, gaps: Floats, tilts: Floats, slips: Floats) -> tuple[int, int]:
    """The first and last samples of a support, without the steps in which it lands and leaves."""
    if not len(slips):
        return 0, 0
    samples, trims, count = slice(steps.start, steps.stop + 1), [], len(slips)
    own, tipped, slips = (
        gaps[samples].tolist(),
        (tilts[samples] > tilts[samples].min() + FLAT).tolist(),
        norm(slips[steps]),
    )
    for way, is_inside in ((1, steps.start > 0), (-1, steps.stop < count)):
        heights, is_tipped, moves = own[::way], tipped[::way], slips[::way].tolist()
        trim = int(is_inside or heights[0] > heights[1] + 2 * FLAT)  # at a cut, only if it is seen to land
        if len(own) > 3 and abs(heights[0] - heights[1]) < FLAT and not is_tipped[0]:
            trim = 0  # a sole that is flat on the ground has landed
        while 0 < trim < min(3, len(moves) - 3):  # it may come in low, and a heel or a toe may still be braking
            is_braking = is_tipped[trim] and moves[trim - 1] > moves[trim] > 2 * moves[trim + 1] + FLAT
            if not (is_braking or heights[trim] > min(heights[trim + 1 : trim + 3]) + 2 * FLAT):
                break
            trim += 1
        trims.append(trim)
    start, stop = steps.start + trims[0], steps.stop - trims[1]
    return (start, stop) if stop > start else (steps.start + int(slips.argmin()),) * 2


def _profiles(
    parts: Sequence[Part], frames: Ints, tracks: Tracks, found: Bearing, floor: float, size: float
) -> Iterator[Profile]:
    planted = np.zeros(tracks.groundless.shape, bool)
    for each in found.supports:
        planted[each.steps.start : each.steps.stop + 1, each.part] = True
    for foot, part in enumerate(each for each in parts if each.is_foot):
        lows = tracks.rows.lows[:, foot]
        ground = np.where(tracks.groundless[:, foot], np.nan, lows - tracks.rows.gaps[:, foot] + floor)
        yield Profile(part.name, frames[:: tracks.lag], lows * size, ground * size, planted[:, foot])


def _beyond(gaps: Floats, doubts: Floats) -> Floats:
    """What is sure of gaps that are known only to within `doubts`."""
    return np.asarray(gaps - np.clip(gaps, -doubts, doubts))


def _shots(pose: Pose, anatomy: Anatomy) -> list[slice]:
    """The stretches between cuts. A lone frame, such as the T-pose that many captures begin with, is none."""
    if len(pose) < 4:
        return [slice(0, len(pose))]
    heads = (pose[at : at + CHUNK + 1].heads(anatomy.joints) for at in range(0, len(pose) - 1, CHUNK))
    jumps = np.concatenate([norm(np.diff(each, axis=0)).max(1) for each in heads]) / anatomy.size
    around = np.maximum(np.pad(jumps[1:], (0, 1)), np.pad(jumps[:-1], (1, 0)))
    ends = [0, *(np.flatnonzero((jumps > CUT) & (jumps > SUDDEN * around)) + 1).tolist(), len(pose)]
    return [slice(start, stop) for start, stop in pairwise(ends) if stop - start > 1]
