"""Measuring a body's patches. A sole is taken at rest if the skin stands there, or else where the clip has it flat."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import UP, inverted, transform, unit
from ..body import sole
from ..body.anatomy import Anatomy
from ..body.parts import Body, Patch, patches_of
from ..body.sole import Sole
from ..ground import Ground
from ..pose import Pose
from ..skin import Skin
from . import takes, travel
from .contact import ContactOverrides
from .detect import Detector
from .rests import contacts_of
from .survey import Survey
from .terrain import Terrain


def body_of(
    pose: Pose,
    anatomy: Anatomy,
    skin: Skin | None,
    left_out: str | None,
    step: float,
    ground: Ground | None = None,
    also: Sequence[int] = (),
) -> Body:
    """`left_out` and `also` as for `patches_of`."""
    if skin and anatomy.stands_on_origin:
        rest = replace(Pose.at_rest(pose.skeleton, 1), to_world=pose.to_world[:1])
        at_rest = [found for leg in anatomy.legs if (found := sole.of_skin(rest, leg, skin, anatomy.leg))]
        if len(at_rest) == len(anatomy.legs):
            return Body(anatomy, patches_of(pose, anatomy, at_rest, skin, left_out, step, also))
    spans = takes.unbroken(pose, anatomy.joints, anatomy.size)
    frames = np.arange(len(pose))[max(spans, key=lambda span: span.stop - span.start)][: 4 * takes.PART]
    terrain = Terrain(ground, frames, anatomy.leg) if ground else None
    soles = _soles(pose[frames].precise(), anatomy, skin, terrain, step) if anatomy.legs else []
    return Body(anatomy, patches_of(pose, anatomy, soles, skin, left_out, step, also))


def _soles(pose: Pose, anatomy: Anatomy, skin: Skin | None, terrain: Terrain | None, step: float) -> list[Sole]:
    joints = [sole.joint_points(pose, leg) for leg in anatomy.legs]
    if (upright := travel.levelling(pose.to_world, joints, pose.to_world[:, :3, 3])) is not None:
        pose, terrain = replace(pose, to_world=upright @ pose.to_world), None
    if skin:  # which shows its own sole, however the foot stands
        over, ups = pose.heads(anatomy.hips).mean(1)[:, 2], np.tile(UP, (len(pose), 1))
        stands = (
            sole.standing(each[:, 0, 2] - over, np.diff(each[:, 0], axis=0, append=each[-1:, 0])) for each in joints
        )
        return [
            sole.measure(pose, leg, skin, down, ups, anatomy.leg)
            for leg, down in zip(anatomy.legs, stands, strict=True)
        ]
    # The ankle and the ball are enough to find stances before there is a sole.
    rest, patches = pose.skeleton.rest, []
    for leg in anatomy.legs:
        heads = transform(inverted(rest[leg.ankle]), rest[[leg.ankle, *leg.toes[:1]], :3, 3])
        points = np.column_stack([heads, np.ones(len(heads))])[:, None]
        first = Sole(leg, [leg.ankle], points, np.zeros((0, 2), int), heads[0], heads[0], 0.0)
        patches.append(Patch("", leg.ankle, first.bones, points, first))
    whole = takes.Take(pose, np.arange(len(pose)), slice(0, len(pose)))
    detector = Detector(
        Survey(whole, Body(replace(anatomy, stands_on_origin=False), patches), terrain, step), ContactOverrides()
    )
    planted = np.zeros((len(patches), len(pose)), bool)
    for contact in contacts_of(detector):
        planted[contact.patch, contact.span] = True
    normals = np.tile(UP, (*planted.shape, 1))
    if terrain and detector.fitted:
        ankles = np.array([each[:, 0] for each in joints])
        slopes = terrain.below(ankles, np.arange(len(pose)), ankles[..., 2])[1]
        normals[..., :2] = -np.nan_to_num(slopes)
    return [
        sole.measure(pose, leg, skin, down, normal, anatomy.leg)
        for leg, down, normal in zip(anatomy.legs, planted, unit(normals), strict=True)
    ]
