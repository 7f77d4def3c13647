"""A planting's result and outcome, taken on to the rest of the set."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import norm, windows
from ..body import followers, legs
from ..body.anatomy import Anatomy
from ..body.sections import Flesh, flesh_of
from ..contacts.guard import STRIDE, Guard
from ..contacts.planting import ClipAnalysis
from ..contacts.takes import unbroken
from ..geometry.character import Character
from ..geometry.solid import Solid
from ..geometry.terrain import GroundSurface
from ..inspection import FLOAT, PENETRATION, SLIDE, Finding, Inspection
from ..measure.against_set import Resting, SetInspector
from ..measure.harm import HarmMeter
from ..outcome import Concern, Fault, Outcome, Reason, Review, Step
from ..pose import Pose
from .meeting import Meeting, Shot

REASONS = {SLIDE: Reason.SLIDING, FLOAT: Reason.OUT_OF_REACH, PENETRATION: Reason.INSIDE_THE_SET}
SEAM = 0.01  # sizes
LEVER = 2.0  # times as far as a part has to go, the joints beyond it may


def on_set(
    given: ClipAnalysis,
    pose: Pose,
    planted: Pose,
    outcome: Outcome,
    reason: Callable[[Finding], Reason],
    solids: Sequence[Solid],
    *,
    pinned: bool = False,
    guards: bool = True,
    only_measures: bool = False,
) -> tuple[Pose, Outcome]:
    """`planted`, its `outcome` and the `reason` for each of its faults are planting's, for the input `pose`."""
    setting, on_ground = given.setting, outcome.inspect
    anatomy, step = setting.anatomy, setting.step
    assert on_ground is not None
    tipped = legs.with_tips(planted, anatomy.tips)
    flesh = flesh_of(tipped, anatomy, setting.skin, setting.left_out or "")
    loops = [each.take.span for each in given.surveys if each.take.laps is not None and each.take.repeats]
    # A clip that ends as it began is no loop among things that do not.
    opens = not (setting.loops or all(_returns(each, tipped, anatomy) for each in solids))
    takes = [Shot(span, span in loops and not opens) for span in unbroken(tipped, anatomy.joints, anatomy.size)]
    ground = GroundSurface(given.ground, anatomy.size, anatomy.headroom)
    met = Meeting(flesh, given.body, ground, solids, step, pinned).met(tipped, takes, only_measures)

    result = planted
    if met.pose is not tipped:
        result = met.pose.of_first(pose.skeleton)
        needed = LEVER * windows(met.needed, round(2 * STRIDE / step)).max(1)
        guard, kept = Guard(HarmMeter(planted, setting.skin, step), needed=needed, opens=opens), list[Concern]()
        if guards:
            result, share, kept = guard.accept(result)
            outcome = replace(outcome, reasons=np.where(share < 1, Reason.KEPT_AS_IT_WAS, outcome.reasons))
        followers.follow(result, followers.following(pose))
        earlier = outcome.review(planted).concerns if outcome.review else ()
        review: Callable[[Pose], Review] = guard.reviewer([*earlier, *kept], HarmMeter(pose, setting.skin, step))
        outcome = replace(outcome, review=review)

    inspector = SetInspector(flesh, solids, step, met.rests)

    def measured(own: Pose) -> Inspection:
        return inspector.added_to(on_ground(own), legs.with_tips(own, anatomy.tips))

    def explained(finding: Finding) -> Reason:
        if not finding.on:
            return reason(finding)
        is_blocked = finding.kind == PENETRATION and met.blocked[finding.on][finding.frames].any()
        return Reason.NO_WAY_THROUGH if is_blocked else REASONS[finding.kind]

    after = measured(result)
    outcome = replace(outcome, inspect=lambda own: after if own is result else measured(own))
    steps = _steps(met.rests, flesh, legs.with_tips(result, anatomy.tips))
    outcome = replace(outcome, steps=(*outcome.steps, *steps))
    return result, outcome.with_faults(Fault(each, explained(each)) for each in after.faults)


def _steps(rests: Sequence[Resting], flesh: Flesh, pose: Pose) -> Iterator[Step]:
    """The print of each rest is the quarter of the part that is nearest to the object, half way through it."""
    for rest in rests:
        frames = np.arange(rest.frames.start, rest.frames.stop)
        middle = frames[[len(frames) // 2]]
        (points,) = flesh.points(rest.sections, pose[middle].precise().world_matrices(), np.zeros(1, int))
        gaps = norm(points - rest.solid.closest(points, middle.repeat(len(points)), flesh.anatomy.size))
        nearest, name = points[np.argsort(gaps)[: len(points) // 4 + 3]], flesh.names[rest.part]
        yield Step(name, frames, int(middle[0]), nearest, np.eye(3)[1], is_foot=False, on=rest.solid.prop.name)


def _returns(solid: Solid, pose: Pose, anatomy: Anatomy) -> bool:
    """Whether it is where it was when the clip ends, in the world or against the body, give or take a frame."""
    if not solid.prop.moves or len(pose) < 2:
        return True
    corners = solid.prop.pose.heads() if isinstance(solid.prop, Character) else solid.prop.corners
    first, last = pose[np.array([0, -1])].heads(anatomy.carriers[:1])
    way, slack = corners[-1] - corners[0], SEAM * anatomy.size + np.abs(corners[-1] - corners[-2]).max()
    return bool(min(np.abs(way).max(), np.abs(way - (last - first)).max()) < slack)
