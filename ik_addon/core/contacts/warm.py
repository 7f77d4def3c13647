"""A draft after a few keys were edited: the last result with that edit, solved around it with the same contacts."""

from dataclasses import dataclass, replace

import numpy as np

from .. import quaternions
from ..arrays import Bools, Floats, frames_from, runs
from ..body import legs
from ..inspection import Inspection
from ..motion import solve as motion
from ..motion.residuals import Preload
from ..pose import Pose
from . import tolerances as tol
from .contact import centring
from .objective import objective
from .plan import Options, Plan
from .planting import ClipAnalysis
from .solve import write

MOST_CHANGED = 0.25  # of a clip's frames: past that, a full solve is as quick
STEPS = 2  # more would only follow what the full solve left unsettled, which is balanced for its own bearing points


@dataclass(frozen=True, eq=False)
class WarmStart:
    """What a full solve leaves for the drafts after it. Poses have the anatomy's tips."""

    given: ClipAnalysis
    planned: ClipAnalysis  # what the `plans` were made for
    plans: list[Plan]
    options: Options
    result: ClipAnalysis

    def drafted(self, pose: Pose) -> tuple[Pose, Bools] | None:
        """The result for an edited `pose`, and the frames that were solved.

        None if the edit is too wide, moves the rig or is at a loop's seam.
        """
        before, setting = self.given.pose, self.given.setting
        pose = legs.with_tips(pose, setting.anatomy.tips)
        if not (np.array_equal(pose.to_world, before.to_world) and np.array_equal(pose.scale, before.scale)):
            return None
        changed = (pose.rotation != before.rotation).any((1, 2)) | (pose.translation != before.translation).any((1, 2))
        around = frames_from(np.asarray(changed)) * setting.step < tol.CONTEXT
        laps = (np.delete(each.take.frames, each.take.own) for each in self.planned.surveys)  # around a loop's seam
        if around.mean() > MOST_CHANGED or any(around[each].any() for each in laps):
            return None
        result, at = self.result.pose.copy(), np.flatnonzero(changed)
        edit = quaternions.multiply(pose[at].precise().rotation, quaternions.inverse(before[at].precise().rotation))
        result.rotation[at] = quaternions.multiply(edit, result.rotation[at])
        result.translation[at] += pose.translation[at] - before.translation[at]
        self._solve(result, around)
        return result, around

    def measured(self, pose: Pose, result: Pose, around: Bools) -> tuple[Inspection, Inspection]:
        """The measure of an edited `pose`, and of its draft."""
        setting = self.given.setting
        pose = legs.with_tips(pose, setting.anatomy.tips)
        inspector, given, solved = setting.inspector, self.given.inspection, self.result.inspection
        for span in runs(around):
            given, solved = inspector.revised(given, pose, span), inspector.revised(solved, result, span)
        return given, solved

    def _solve(self, result: Pose, around: Bools) -> None:
        """The edited result is the guide, so all that is left to correct is what the edit has done to the contacts.

        A result is a compromise between the contacts and the clip, and as its own guide it would go further toward the
        contacts. That pull is the same without the edit, so it is found there and balanced.
        """
        for survey, plan in zip(self.planned.surveys, self.plans, strict=True):
            take, met, tolerance = survey.take, plan.met(), tol.SETTLED * survey.body.anatomy.leg
            patches = np.flatnonzero(survey.body.is_foot | plan.touches.any(0) | (plan.prone.max() > 0))
            for run in runs(around[take.frames]):
                frames = np.arange(max(run.start - motion.REACH, 0), min(run.stop + motion.REACH, len(take)))
                soles = survey.body.only(np.arange(len(survey.body.soles)))
                takes = [replace(take, clip=guide) for guide in (self.result.pose, result)]
                edits = np.zeros(plan.locks.shape)
                edits[frames] = np.subtract(
                    *(soles.centres(each.matrices(frames, soles.bones)) for each in takes[::-1])
                )
                before, asked = (
                    objective(replace(survey, take=own), patches, each, self.options, frames)
                    for own, each in zip(takes, (met, replace(met, locks=_relocked(plan, edits))), strict=True)
                )
                terms, start = [*asked.terms, Preload.of(before.mechanism, before.terms)], 0 * asked.start
                free = around[take.frames[frames]] & asked.free
                values = motion.solve(asked.mechanism, terms, start, tolerance, free, iterations=STEPS).values
                write(asked.mechanism, values, np.flatnonzero(free), result, take.frames[frames[free]])


def _relocked(plan: Plan, edits: Floats) -> Floats:
    """From feet that `edits` have moved to where a new plan would have their stances."""
    locks = -edits
    for anchor in plan.anchors:
        at = anchor.contact.span, anchor.contact.patch
        if at[1] in range(edits.shape[1]) and edits[at].any() and anchor.shift.any() and not anchor.is_fixed:
            locks[at] += centring(anchor.lock - edits[at]) - centring(anchor.lock)
    return locks
