"""A whole clip with its steps fitted to the ground, ready to be planted."""

from dataclasses import replace

import numpy as np

from ..arrays import UP, Bools, Floats
from ..body import legs
from ..body.anatomy import Anatomy
from ..contacts import tolerances as tol
from ..contacts import travel
from ..contacts.contact import Borrowed, ContactOverrides
from ..contacts.detect import Detector
from ..contacts.planting import ClipAnalysis, Setting
from ..contacts.rests import contacts_of
from ..contacts.terrain import Terrain
from ..ground import Ground
from ..pose import Pose
from ..skin import Skin
from . import striding


def with_fitted_steps(given: ClipAnalysis, root_motion: bool) -> tuple[ClipAnalysis, Bools, Floats]:
    """Also returns the frames with no foothold, and how far the body has come on each."""
    count, anatomy, pose = len(given.pose), given.setting.anatomy, given.pose.precise().copy()
    for detector in given.detectors:
        take, belt = detector.survey.take, detector.belt
        levelling = -detector.too_high[take.own, None] * UP
        levelling += belt[take.own.start] - belt[take.own] if root_motion and belt is not None else 0.0
        for root in {pose.skeleton.lineage(bone)[0] for bone in anatomy.carriers}:
            pose[take.span].carry(root, travel.shift(levelling))
    # The ground differs from one round to the next, so the clip no longer loops.
    setting = replace(given.setting, loops=False)
    level, names = (
        ClipAnalysis(pose.copy(), replace(setting, ground=None)),
        [each.name for each in given.body.patches if each.sole],
    )
    stances = {name: Borrowed(np.full(count, np.nan), *np.zeros((2, count), bool)) for name in names}
    lost, come = np.zeros(count, bool), np.zeros(count)
    for seen, detector in zip(given.detectors, level.detectors, strict=False):
        take = detector.survey.take
        # Hands and knees would slide if the body over them were sent on without them.
        if len(names) > 1 and detector.prone.max() < 0.5 and not _was_made_for_it(seen):
            terrain = Terrain(given.ground, take.frames, anatomy.leg)
            lost[take.span], come[take.span] = striding.fit(detector, terrain, pose, stances)
    if np.array_equal(pose.rotation, level.pose.rotation):
        return given, lost, come
    return ClipAnalysis(pose, replace(setting, overrides=replace(setting.overrides, borrowed=stances))), lost, come


def _was_made_for_it(detector: Detector) -> bool:
    """Whether the clip already climbs with its ground."""
    low = detector.survey.view.level.low
    heights = [low[each.flattest // detector.survey.lag, each.patch] for each in contacts_of(detector)]
    return detector.fitted and bool(np.ptp(heights or [0.0]) > tol.STOREY)


def walked(pose: Pose, anatomy: Anatomy, skin: Skin | None, ground: Ground, step: float) -> Floats:
    """How far a walk has come on each frame, once its steps are fitted."""
    setting = Setting(anatomy, skin, ground, step, ContactOverrides(), None, False)
    return with_fitted_steps(ClipAnalysis(legs.with_tips(pose, anatomy.tips), setting), False)[2]
