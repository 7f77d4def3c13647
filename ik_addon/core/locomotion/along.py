"""Sending a cycle along a path, at any speed."""

from dataclasses import replace

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Floats, cross, dot, inverted, norm, shortened, transform, unit
from ..body import legs
from ..body.ankles import ankles_of, reach_feet
from ..contacts import travel
from ..curve import Curve
from ..pose import Pose
from ..solvers.smooth import smoothest
from . import striding
from .pacing import Pace
from .walk import WalkCycle

STEERING = 0.125  # seconds, at the cycle's speed, in which the body takes a corner
GRAVITY = 11.5  # legs a second squared, as on a human
POISE = 0.03  # legs that standing hips are ahead of the ankles
BANK = 0.3  # radians: the most that a body leans


def placing(gait: WalkCycle, distances: Floats, path: Curve | None) -> Floats:
    """The motions `(count, 4, 4)` that carry the cycle so far. Heights are left to planting."""
    centre = np.tile(gait.centre, (len(distances), 1))
    if path is None:
        return travel.rigid(quaternions.IDENTITY, centre, distances[:, None] * unit(gait.velocity))
    cell = STEERING * norm(gait.velocity) / 8
    samples: Floats = np.arange(min(distances.min(), 0.0) // cell - 32, distances.max() // cell + 32) * cell
    flat = Curve(path.points[:1] * LEVEL, path.tilts[:1], path.closed)
    places, directions = (smoothest(each, 8.0) for each in flat.at(samples)[:2])
    heading = np.unwrap(np.arctan2(directions[:, 1], directions[:, 0])) - np.arctan2(*gait.velocity[1::-1])
    found = np.column_stack([np.interp(distances, samples, each) for each in (*places.T, heading)])
    return travel.rigid(quaternions.about(UP, found[:, 3]), centre, found[:, :3] + path.points[0, 0, 2] * UP - centre)


def played(gait: WalkCycle, phases: Floats) -> Pose:
    """The cycle in place."""
    at = phases % gait.period / gait.period * (len(gait.cycle) - 1)
    index = np.minimum(at.astype(int), len(gait.cycle) - 2)
    before, after = gait.cycle[index], gait.cycle[index + 1]
    to_world = before.to_world + (at - index)[:, None, None] * (after.to_world - before.to_world)
    return replace(before.blended(after, at - index), to_world=to_world)


def restrided(gait: WalkCycle, pace: Pace, path: Curve | None, step: float) -> Pose:
    """The cycle in place, changed so that its feet stand still when it is carried by `placing`."""
    anatomy, own = gait.anatomy, legs.with_tips(played(gait, pace.phases), gait.anatomy.tips)
    liveliness = pace.awake * (1 - striding.LOWER * (1 - np.minimum(pace.strides, 1.0)))
    standing = _standing(gait)[np.zeros(len(own), int)]
    pose, given = standing.blended(own, liveliness).copy(), ankles_of(own, anatomy)
    pose, motion = replace(pose, to_world=own.to_world), placing(gait, pace.distances, path)
    feet = np.stack(
        [
            inverted(motion) @ _foot(gait, foot, pace, path, given[:, foot], liveliness)
            for foot in range(given.shape[1])
        ],
        axis=1,
    )

    # A body leans toward its acceleration. Along its way it mostly sets its feet to that, and on four legs wholly.
    places = transform(motion, gait.centre)
    pushed = np.gradient(np.gradient(smoothest(places, 2 * STEERING / step), step, axis=0), step, axis=0)
    pushed = np.einsum("fji,fj->fi", motion[:, :3, :3], pushed) * pace.awake[:, None]
    pushed -= dot(pushed, ahead := unit(gait.velocity))[:, None] * ahead * (0.5 if len(anatomy.legs) == 2 else 1.0)
    tilt = quaternions.from_vector(shortened(cross(UP, pushed) / (GRAVITY * anatomy.leg), BANK))
    for carrier in anatomy.carriers:
        pose.carry(carrier, travel.rigid(tilt, np.tile(gait.centre, (len(pose), 1)), np.zeros(3)))
    if len(anatomy.legs) == 2:  # a walker falls forward, and one who stands has the hips over the ankles
        behind = (feet[..., :3, 3] - pose.heads(anatomy.hips)).mean(1) * LEVEL + POISE * anatomy.leg * ahead
        for carrier in anatomy.carriers:
            pose.carry(carrier, travel.shift(smoothest(behind * (1 - pace.awake[:, None]), 2 * STEERING / step)))
    hips, moved = own.heads(anatomy.hips), pose.heads(anatomy.hips)
    lower = (hips - moved)[..., 2].mean(1)
    rise = striding.room(hips, given[..., :3, 3], moved + lower[:, None, None] * UP - feet[..., :3, 3], step) + lower
    for carrier in anatomy.carriers:
        pose.carry(carrier, travel.shift(rise[:, None] * UP))
    reach_feet(pose, anatomy, feet)
    return pose.of_first(gait.cycle.skeleton)


def _standing(gait: WalkCycle) -> Pose:
    """The cycle's mean pose, with each foot as it is when flat."""
    cycle = legs.with_tips(gait.cycle, gait.anatomy.tips)
    pose = cycle[:1].copy()
    alike = np.where((cycle.rotation * cycle.rotation[:1]).sum(-1, keepdims=True) < 0, -cycle.rotation, cycle.rotation)
    pose.rotation[0], pose.translation[0] = quaternions.normalized(alike.mean(0)), cycle.translation.mean(0)
    for leg, frame in zip(gait.anatomy.legs, gait.flattest, strict=True):
        below = cycle.skeleton.subtree(leg.joints[0])
        pose.rotation[0, below] = cycle.rotation[frame, below]
    return pose


def _foot(gait: WalkCycle, foot: int, pace: Pace, path: Curve | None, given: Floats, liveliness: Floats) -> Floats:
    """An ankle's world matrices. A foot is placed by where the body is when it passes over that foot."""
    leads, flattest = gait.leads[:, foot], gait.flattest[foot : foot + 1]
    lead = np.interp(pace.phases % gait.period, np.linspace(0.0, gait.period, len(leads)), leads)
    passed = pace.phases + lead
    distances = np.interp(passed, pace.phases, pace.distances)
    for end, beyond in ((0, np.minimum), (-1, np.maximum)):
        distances += beyond(passed - pace.phases[end], 0.0) * pace.strides[end] * norm(gait.velocity)

    flat = ankles_of(legs.with_tips(gait.cycle[flattest], gait.anatomy.tips), gait.anatomy)[0, foot]
    still = flat[:3, 3] - leads[flattest] * gait.velocity
    own = given[:, :3, 3] - lead[:, None] * gait.velocity
    turn = quaternions.multiply(quaternions.from_matrix(flat), quaternions.inverse(quaternions.from_matrix(given)))
    less = (1 - liveliness)[:, None]
    turn = quaternions.from_vector(quaternions.to_vector(turn) * less)
    calmed = travel.rigid(turn, given[:, :3, 3], own + less * (still - own) - given[:, :3, 3])
    return np.asarray(placing(gait, distances, path) @ calmed @ given)
