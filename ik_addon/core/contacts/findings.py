"""What a planting tells its user: the contacts, and the parts that it took."""

import numpy as np

from ..arrays import Bools, unit
from ..body.parts import Body
from ..outcome import Step
from ..skeleton import Skeleton
from . import takes
from .plan import Plan
from .planting import ClipAnalysis


def gross(given: ClipAnalysis, plans: list[Plan]) -> Bools:
    """The frames of the contacts that mend a gross fault."""
    found = np.zeros(len(given.pose), bool)
    for survey, plan in zip(given.surveys, plans, strict=True):
        for contact in (anchor.contact for anchor in plan.anchors if anchor.contact.is_gross):
            found[survey.take.frames[contact.span]] = True
    return found


def steps(given: ClipAnalysis, plans: list[Plan], result: ClipAnalysis) -> tuple[Step, ...]:
    body, spans, found = given.body, [], []
    for survey, plan in zip(given.surveys, plans, strict=True):
        own = survey.take.own
        for contact in (anchor.contact for anchor in plan.anchors if anchor.contact.patch >= 0):
            frames = contact.frames[(contact.frames >= own.start) & (contact.frames < own.stop)]
            if len(frames):
                flattest = survey.take.frames[np.clip(contact.flattest, frames[0], frames[-1])]
                spans.append((contact.patch, survey.take.frames[frames], int(flattest)))
    for start in range(0, len(spans), takes.PART):
        part = spans[start : start + takes.PART]
        pose = result.pose[np.array([flattest for *_, flattest in part])].precise()
        points, matrices = body.points(pose), pose.world_matrices([patch.bone for patch in body.patches])
        for row, (number, frames, flattest) in enumerate(part):
            patch, sole = body.patches[number], body.patches[number].sole
            forward = unit(matrices[row, number, :3, :3] @ (sole.forward if sole else np.eye(3)[1]))
            own_points = points[row, number, : len((sole or patch).points)].copy()
            found.append(Step(patch.name, frames, flattest, own_points, forward, sole is not None))
    return tuple(found)


def described(body: Body, skeleton: Skeleton) -> dict[str, tuple[str, ...]]:
    return {
        "pelvis": (skeleton.names[body.anatomy.carriers[0]],),
        "feet": tuple(leg.foot for leg in body.anatomy.named),
        "parts": tuple(patch.name for patch in body.patches if not patch.sole),
    }
