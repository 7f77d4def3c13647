"""The stages in their order: measure, reground, and while that finds faults, plan and solve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .. import progress
from ..arrays import Bools, frames_from, runs
from ..body.anatomy import Anatomy
from ..body.parts import Body
from ..geometry.terrain import GroundSurface
from ..ground import Ground, level
from ..inspection import FLOAT, HUMAN, PENETRATION, SLIDE, USUAL, Finding, Inspection, Limits
from ..measure.inspector import Inspector, Intent
from ..pose import Pose
from ..skin import Skin
from . import floor, soles, takes
from . import tolerances as tol
from .contact import ContactOverrides
from .detect import Detector
from .plan import Options, Plan
from .planning import plan_of
from .reasons import explaining, planned
from .rests import contacts_of
from .solve import solve
from .survey import Survey
from .terrain import Terrain


@dataclass(frozen=True, eq=False)
class Setting:
    """All that is the same for a clip and for what is made of it."""

    anatomy: Anatomy
    skin: Skin | None
    ground: Ground | None  # None for a level floor that fits the clip
    step: float
    overrides: ContactOverrides
    left_out: str | None  # see `patches_of`
    loops: bool | None  # None where the clip has to show it
    limits: Limits | None = None  # None for the usual ones, in metres
    on_ground: Bools | None = None  # the frames to plant, if on others the set bears the body

    @cached_property
    def inspector(self) -> Inspector:
        anatomy, overrides = self.anatomy, self.overrides
        surface = GroundSurface(self.ground, anatomy.size, anatomy.headroom) if self.ground else None
        intent = Intent(
            overrides.slides, overrides.airborne, {name: ~rests for name, rests in overrides.contacts.items()}
        )
        limits = self.limits or Limits.usual(anatomy.size, 1.0)
        return Inspector(anatomy, self.skin, surface, self.step, limits, self.left_out or "", intent)


@dataclass(frozen=True, eq=False)
class ClipAnalysis:
    """One pose, and what it shows by itself."""

    pose: Pose
    setting: Setting
    patches: Body | None = None  # None to choose them for this pose

    @cached_property
    def frozen(self) -> Pose:
        return self.pose.frozen()

    @cached_property
    def body(self) -> Body:
        return self.patches or self._body_for(())

    @cached_property
    def detectors(self) -> list[Detector]:
        """One for each take."""
        setting, anatomy, found = self.setting, self.setting.anatomy, []
        loops = False if setting.ground is not None and setting.ground.moves else setting.loops
        spans = takes.unbroken(self.frozen, anatomy.joints, anatomy.size)
        if setting.on_ground is not None:
            own = ((each.start, run) for each in spans for run in runs(setting.on_ground[each]))
            spans = [slice(at + run.start, at + run.stop) for at, run in own if run.stop - run.start > 1] or spans

        def detector_of(span: slice, loops: bool | None) -> Detector:
            take = takes.take(self.frozen, span, anatomy.joints, anatomy.size, setting.step, loops)
            terrain = Terrain(setting.ground, take.frames, anatomy.leg) if setting.ground else None
            return Detector(Survey(take, self.body, terrain, setting.step), setting.overrides)

        for span in spans:
            detector = detector_of(span, loops)
            # A cycle that is planted on uneven ground does not fit the ground that its next cycle would be on.
            laps = detector.survey.take.laps
            if setting.ground and laps is not None and np.ptp(laps, axis=0).any() and not detector.fitted:
                detector = once if (once := detector_of(span, False)).fitted else detector
            found.append(detector)
        return found

    @property
    def floor(self) -> float:
        """The height of a level floor that fits the clip."""
        return max(self.detectors, key=lambda each: len(each.survey.take)).floor_height

    @cached_property
    def ground(self) -> Ground:
        return self.setting.ground or level(self.floor)

    @cached_property
    def surveys(self) -> list[Survey]:
        surveys, leg = [each.survey for each in self.detectors], self.setting.anatomy.leg
        return [
            each if each.terrain else replace(each, terrain=Terrain(self.ground, each.take.frames, leg))
            for each in surveys
        ]

    @cached_property
    def inspection(self) -> Inspection:
        return self.setting.inspector.inspect(self.frozen)

    @cached_property
    def mendable(self) -> Inspection:
        """What the measure finds on the parts that may be moved."""
        feet = [leg.foot for leg in self.setting.anatomy.named]
        found = self.inspection.only(feet) if self.setting.left_out is None else self.inspection
        own = (each * self.setting.anatomy.leg / HUMAN for each in USUAL)  # a small body is seen from closer by
        return replace(found, limits=Limits(*map(min, found.limits, own)))

    @cached_property
    def flaws(self) -> list[tuple[Finding, float]]:
        """The findings that show, each with how many times as long it is as what does not."""
        anatomy, rated = self.setting.anatomy, []
        feet = {leg.foot for leg in anatomy.named}
        unseen = {SLIDE: tol.SOUND_SLIDE, FLOAT: tol.SOUND_FLOAT, PENETRATION: tol.SOUND_DEPTH}
        for kind, (of_foot, of_part) in unseen.items():
            for each in self.mendable.of(kind):
                length = of_foot * anatomy.leg if each.part in feet else of_part * anatomy.size
                if kind == SLIDE:  # it is speed that shows, so a long stance may creep further
                    seconds = (each.frames.stop - each.frames.start) * self.setting.step
                    length *= np.clip(seconds / tol.STANCE, 1.0, tol.MOST_CREEP)
                rated.append((each, each.length / length))
        return [(each, times) for each, times in rated if times > 1]

    def excess(self, counts: Callable[[Finding], bool] = lambda _: True) -> float:
        """Under one for a sound clip. It grows slowly with each flaw, so one that cannot be mended hides no other."""
        total = sum(np.log2(times) / 2 for each, times in self.flaws if counts(each))
        return float(total / (tol.FORGIVEN + tol.FORGIVEN_EACH * len(self.mendable.of(FLOAT))))

    def to_mend(self, leeway: float) -> list[Finding]:
        """The faults, and the flaws if there are more than a sound clip has."""
        return [*self.mendable.faults, *(each for each, _ in self.flaws if self._excess >= leeway)]

    @cached_property
    def _excess(self) -> float:
        return self.excess()

    def plans(self, options: Options) -> list[Plan]:
        return [
            plan_of(detector, contacts_of(detector), survey.on, options)
            for detector, survey in zip(self.detectors, self.surveys, strict=True)
        ]

    def solved(self, plans: list[Plan], options: Options) -> "ClipAnalysis":
        given = self.pose
        solved = replace(given, translation=given.translation.copy("F"), rotation=given.rotation.copy("F"))
        for number, (survey, each) in enumerate(zip(self.surveys, plans, strict=True)):
            with progress.part(number, len(plans)):
                solve(survey, each, options, solved)
        return self.of(solved)

    def of(self, pose: Pose) -> "ClipAnalysis":
        return self if pose is self.pose else ClipAnalysis(pose, self.setting, self.body)

    def afresh(self, faults: list[Finding]) -> "ClipAnalysis":
        """As a second bake would see it, and with patches that have the vertices which are left in the ground."""
        sunk = [each.frames for each in faults if each.kind == PENETRATION]
        frames = [frame for each in sunk for frame in np.linspace(each.start, each.stop - 1, 3).astype(int).tolist()]
        return ClipAnalysis(self.pose, self.setting, self._body_for(frames))

    def _body_for(self, frames: Sequence[int]) -> Body:
        setting = self.setting
        return soles.body_of(
            self.frozen, setting.anatomy, setting.skin, setting.left_out, setting.step, setting.ground, frames
        )


def regrounded(given: ClipAnalysis, trusts_steps: bool) -> tuple[ClipAnalysis, list[str]]:
    """The clip without what is wrong with its capture as a whole, and a note on each change."""
    analysis, notes = given, list[str]()
    for correction in floor.corrections(trusts_steps):
        found = [(each.survey.take, own) for each in analysis.detectors if (own := correction(each))]
        pose = analysis.pose.precise().copy() if found else analysis.pose
        for take, (motions, note) in found:
            notes.append(note)
            for carrier in given.setting.anatomy.carriers:
                pose[take.span].carry(carrier, motions[take.own])
        analysis = ClipAnalysis(pose, given.setting) if found else analysis  # a tilted floor also tilts a guessed sole
    return analysis, list(dict.fromkeys(notes))


def mended(
    given: ClipAnalysis, options: Options, plans: list[Plan] | None = None, is_new: bool = False
) -> ClipAnalysis:
    """The clip after as many rounds of planning and solving as make it clearly better; the `given` one if none does.

    The round that is refused here is the one that a second bake would start with, so that bake changes nothing. If the
    clip `is_new` anyway, any gain is enough for the first.
    """
    best = given
    for number in range(tol.ROUNDS):
        leeway = tol.LEEWAY if number else float(not is_new)
        if not (wanted := best.to_mend(leeway)) and leeway:
            break
        seen = best.afresh(wanted) if number else best
        if not given.setting.ground and abs(seen.floor - given.floor) > tol.STOREY * given.body.size:
            break  # the floor that fits it now is another storey, and rounds would flatten a climb step by step
        plans = plans if plans and not number else seen.plans(options)
        is_planned = planned(explaining(seen.detectors, plans, len(best.pose)))
        if number and not any(each.kind == SLIDE or is_planned(each) for each in wanted):
            break  # a slide may go though no plan sets out for it. A height does not
        only = np.full(len(best.pose), not leeway)
        for each in wanted:
            only[each.frames] = True
        with progress.part(number, tol.ROUNDS):
            result = seen.solved(plans, options._replace(only=frames_from(only) * best.setting.step < tol.CONTEXT))
        if not _is_better(result, best, is_planned, leeway):
            break
        best = result
    return best


def _is_better(result: ClipAnalysis, best: ClipAnalysis, is_planned: Callable[[Finding], bool], leeway: float) -> bool:
    # To come far out of the ground is enough, even if the clip's own slides show only now that its feet are down.
    was_sunk, is_sunk = (each.excess(lambda finding: finding.kind == PENETRATION) for each in (best, result))
    if is_sunk < was_sunk / 2 - 2 * leeway * tol.LEAST_GAIN:
        return True
    before, after = (len(each.mendable.faults) for each in (best, result))
    needed = leeway * max(tol.LEAST_GAIN, tol.GAIN * result.excess(is_planned), tol.GAIN / 3 * result.excess())
    return best.excess() - result.excess() >= needed * (after >= before * (1 - leeway / 2))
