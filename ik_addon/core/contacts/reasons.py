"""Which of the measure's findings a plan sets out to mend, and which it keeps as meant."""

from collections.abc import Callable

import numpy as np

from ..arrays import windows
from ..inspection import FLOAT, NO_GROUND, PENETRATION, SLIDE, Finding
from ..outcome import Reason
from .detect import Detector
from .plan import Plan

LEFT_ALONE = Reason.SLIDE_KEPT_AS_MEANT, Reason.HEIGHT_KEPT_AS_MEANT, Reason.NO_GROUND
REASONS = {
    SLIDE: Reason.SLIDING,
    FLOAT: Reason.FLOATING,
    PENETRATION: Reason.IN_THE_GROUND,
    NO_GROUND: Reason.NO_GROUND,
}


def explaining(detectors: list[Detector], plans: list[Plan], frames: int) -> Callable[[Finding], Reason]:
    """Why planting would leave what the measure finds."""
    body = detectors[0].survey.body
    shape = frames, len(body.patches)
    holds, on_floor = np.zeros(shape, bool), np.zeros(shape, bool)
    for detector, plan in zip(detectors, plans, strict=True):
        take = detector.survey.take
        is_held = (plan.holds > 0) | (plan.give < 0)  # or lifted into a step
        holds[take.span] = windows(is_held.astype(float), 1).max(-1)[take.own] > 0
        on_floor[take.span] = ((plan.touches > 0) & ~plan.lacking)[take.own]
    patches = {patch.name: number for number, patch in enumerate(body.patches)}

    def reason(finding: Finding) -> Reason:
        at = finding.frames, patches.get(finding.part, slice(0))
        if finding.kind == SLIDE:
            return Reason.SLIDING if holds[at][1:-1].all() and holds[at].any() else Reason.SLIDE_KEPT_AS_MEANT
        if finding.kind == FLOAT:
            return Reason.OUT_OF_REACH if 2 * on_floor[at].sum() > on_floor[at].size else Reason.HEIGHT_KEPT_AS_MEANT
        return REASONS[finding.kind]

    return reason


def planned(reason: Callable[[Finding], Reason]) -> Callable[[Finding], bool]:
    return lambda finding: reason(finding) not in LEFT_ALONE
