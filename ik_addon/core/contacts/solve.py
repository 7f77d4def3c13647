"""The correction that minimises the objective over a take."""

from dataclasses import replace

import numpy as np

from .. import progress
from ..arrays import Floats, Ints, composed
from ..body import chains
from ..motion import solve as motion
from ..motion.mechanism import Mechanism
from ..motion.touch import NoPenetration, NoSlip, Touch
from ..pose import Pose
from . import nearness
from . import tolerances as tol
from .objective import Objective, objective, seam
from .plan import Options, Plan
from .rigging import turning_bones
from .survey import Survey

CONTACTS = NoPenetration, NoSlip, Touch
FEWEST = 2  # overlaps in a window, however many unknowns there are


def solve(survey: Survey, plan: Plan, options: Options, into: Pose) -> None:
    """Write the take's own frames `into` the clip. A long take is solved in windows, each going on from the last."""
    take, lap, context = survey.take, round(tol.CONTEXT / survey.step), round(tol.OVERLAP / survey.step)
    first, last = max(take.own.start - lap, 0), min(take.own.stop + lap, len(take))
    patches = _near(survey, plan)
    unknowns = 6 + 3 * len(turning_bones(take.clip, survey.body.only(patches)))
    length = max(tol.WINDOW // unknowns**2, FEWEST * context)
    count = max(1, int(np.ceil((last - first - context) / length)))
    stops = np.linspace(first, last - context, count + 1)[1:].astype(int)
    start, known = first, dict[int, Floats]()
    for number, stop in enumerate([*stops[:-1].tolist(), last]):
        frames = np.arange(start, min(stop + context, last))
        asked = objective(survey, patches, plan, options, frames)
        ends = seam(survey, plan, asked.start.shape[1])
        if ends and start <= ends.first and ends.last <= frames[-1]:
            asked.terms.append(replace(ends, first=ends.first - start, last=ends.last - start))
        for frame in known.keys() & set(frames.tolist()):
            asked.start[frame - start], asked.free[frame - start] = known[frame], False
        with progress.part(number, count):
            values = _minimised(asked, survey, bool(plan.prone[frames].mean() > 0.5))
        kept = np.flatnonzero((frames >= take.own.start) & (frames < min(stop, take.own.stop)))
        write(asked.mechanism, values, kept, into, take.frames[frames[kept]])
        known |= {frame: values[frame - start] for frame in (stop - 2, stop - 1) if frame >= start}
        if ends and start <= ends.first < stop:  # for the window that has the loop's other end
            known[ends.last] = values[ends.first - start] - ends.apart
        start = stop - 2


def write(mechanism: Mechanism, values: Floats, frames: Ints, into: Pose, where: Ints) -> None:
    """Put some `frames` of a solution `into` a clip."""
    posed = mechanism.posed(values)[frames]
    chains.obey_limits(posed, [node.bone for node in mechanism.nodes[1:]])  # their term leaves a hair
    into.translation[where], into.rotation[where] = posed.translation, posed.rotation


def _minimised(asked: Objective, survey: Survey, lies: bool) -> Floats:
    """From coarse to fine: the first guess, the contacts at the rate at which they were found, and all frames."""
    mechanism, values, leg = asked.mechanism, asked.start, survey.body.anatomy.leg
    is_long = len(values) * survey.step > tol.CONTEXT
    stages = [(asked.guess, tol.GUESSED, tol.COARSE * survey.lag if is_long else 1)] * bool(asked.guess)
    # The guess places only the feet, so a body that lies starts far off, and its first steps are taken coarsely too.
    spacing = max(survey.lag, tol.COARSE * lies)
    if spacing > 1 and (is_long or lies):
        loose = [
            replace(each, sigmas=each.sigmas * tol.LOOSER) if isinstance(each, CONTACTS) else each
            for each in asked.terms
        ]
        stages += [(loose, tol.LOOSER * tol.SETTLED, spacing if is_long else 1)]
    stages += [(asked.terms, tol.SETTLED, 1)]
    for number, (terms, tolerance, spacing) in enumerate(stages):
        with progress.part(number, len(stages)):
            values = motion.solve(mechanism, terms, values, tolerance * leg, asked.free, spacing).values
    return values


def _near(survey: Survey, plan: Plan) -> Ints:
    """The feet, and the other patches that rest or come near to the ground."""
    body, is_near = survey.body, survey.body.is_foot | plan.touches.any(0)
    for frames in survey.parts(survey.sampled[::2]):
        if len(others := np.flatnonzero(~is_near)):
            rest, moved = (
                body.only(others),
                plan.guess[frames] if plan.travel is None else plan.guess[frames] @ plan.travel[frames],
            )
            points = rest.skinned(composed(np.asfortranarray(moved)[:, None], survey.take.matrices(frames, rest.bones)))
            is_near[others] = nearness.gaps(survey.on, rest, points, frames)[0].min((0, 2)) < tol.NEAR * body.size / 2
    return np.flatnonzero(is_near)
