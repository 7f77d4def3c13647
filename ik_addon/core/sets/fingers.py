"""Fingers close until they touch, joint by joint from the knuckle out: flat on a table, and round a rung."""

import numpy as np

from .. import quaternions
from ..arrays import Floats, Ints, applied, cross, dot, inverted, norm, perpendicular, transform, travelled, unit
from ..body import humanoid
from ..body.arms import fingers_of
from ..body.figure import Limb
from ..body.hand_poses import finger_turns
from ..body.palm import palm_of
from ..body.sections import BARE_END, Flesh
from ..geometry.solid import Solid
from ..pose import Pose
from ..solvers.smooth import smoothest

# From the flat hand, how far each joint opens and closes.
FINGER = np.radians([[-30, 75], [0, 95], [0, 60]])
THUMB = np.radians([[-50, 30], [-10, 40], [-10, 55]])
TRIED = 16  # angles of a joint
ALONG = np.array([0.4, 0.7, 1.0])  # of a bone: the middles of the balls that stand for its flesh
TRAVEL = 0.05  # sizes that a hand slides before its fingers are laid anew


def closed(pose: Pose, flesh: Flesh, wrist: int, solid: Solid, hands: Floats, frames: Ints) -> dict[int, Floats]:
    """The rotations `(frames, 4)` of the finger bones of a hand that has the world matrices `hands`.

    The pose has the anatomy's tips, and `frames` are those of the scene.
    """
    anatomy, skeleton = flesh.anatomy, pose.skeleton
    arm, rest = next(each for each in anatomy.arms if each.wrist == wrist), skeleton.rest[:, :3, 3]
    fingers = fingers_of(anatomy.branches, wrist)
    left = humanoid.facing(skeleton, pose.to_world[0])[:, 0] * np.sign(np.linalg.det(pose.to_world[0]))
    is_left = bool(dot(rest[arm.shoulder] - rest[anatomy.hips].mean(0), left) > 0)
    flat, turns = pose[:1].precise().copy(), finger_turns(pose, Limb((), arm, wrist, (), fingers), is_left, "flat")
    for bone, turn in turns.items():
        flat.rotation[:, bone] = turn
    world = flat.world_matrices()[0]
    palm = -unit(world[wrist, :3, :3] @ palm_of(pose, None, arm.elbow, wrist)[:3, 2])
    path = solid.local(
        transform(hands[:, None], np.eye(4, 3) * norm(rest[wrist] - rest[arm.elbow]) / 2), frames[:, None]
    )
    travel = travelled(norm(np.diff(path, axis=0)).max(1))
    keys = np.unique(travel // (TRAVEL * anatomy.size), return_index=True)[1]
    motions, found = hands[keys] @ inverted(world[wrist]), {}
    for number, finger in enumerate(fingers if turns else ()):
        if not finger:
            continue
        heads, balls, radii = _balls(flat, world, flesh, finger, wrist, palm)
        axis = unit(cross(balls[-1, -1] - heads[0], palm))
        placed = transform(motions[:, None], heads), transform(motions[:, None, None], balls)
        axes = unit(applied(motions[:, :3, :3], axis))
        angles = _closing(solid, frames[keys], *placed, radii, axes, FINGER if number else THUMB[3 - len(finger) :])
        angles = smoothest(angles, 1.0) if len(keys) > 3 else angles
        for bone, own in zip(finger, angles.T, strict=True):
            curl = quaternions.about(axis, np.interp(travel, travel[keys], own))
            found[bone] = quaternions.multiply(turns[bone], quaternions.seen_from(curl, world[None, bone, :3, :3]))
    return found


def _balls(
    flat: Pose, world: Floats, flesh: Flesh, finger: tuple[int, ...], wrist: int, palm: Floats
) -> tuple[Floats, Floats, Floats]:
    """In the flat hand: a finger's joints, the balls `(bones, balls, 3)` along it, and their radius on each bone."""
    heads, balls, radii = world[[wrist, *finger], :3, 3], [], []
    for number, bone in enumerate(finger, 1):
        is_last = number == len(finger)
        bones = flat.skeleton.subtree(bone) if is_last else [bone]
        span = 0.8 * (heads[-1] - heads[-2]) if is_last else heads[number + 1] - heads[number]
        own, radius = np.flatnonzero([each.bone in bones for each in flesh.sections]), BARE_END * flesh.anatomy.size / 2
        if len(own) and not flesh.is_guessed:
            skin = flesh.points(own, world[None], np.zeros(1, int))[0] - heads[number]
            radius = max(float(dot(skin, perpendicular(unit(span), palm)).max()), radius / 2)
            span = unit(span) * max(dot(skin, unit(span)).max() - radius / 2, radius) if is_last else span
        balls.append(heads[number] + ALONG[:, None] * span)
        radii.append(radius)
    return heads[1:], np.array(balls), np.array(radii)


def _closing(
    solid: Solid, frames: Ints, heads: Floats, balls: Floats, radii: Floats, axes: Floats, ranges: Floats
) -> Floats:
    """`(frames, joints)`: each joint closes from where all beyond it is clear until any of that touches."""
    found, rows = np.zeros(heads.shape[:2]), np.arange(len(frames))
    for joint, ends in zip(range(len(radii)), ranges, strict=False):
        angles, pivots = np.linspace(ends[0], ends[1], TRIED), heads[:, joint, None, None]
        turns = quaternions.about(axes[:, None, None], angles[:, None])
        tried = pivots + quaternions.rotate(turns, balls[:, joint:].reshape(len(frames), 1, -1, 3) - pivots)
        points, when = tried.reshape(-1, 3), frames.repeat(tried[0].size // 3)
        distances = np.nan_to_num(norm(points - solid.closest(points, when, 4 * radii.max())), nan=4 * radii.max())
        is_through = np.isfinite(solid.along(np.broadcast_to(pivots, tried.shape).reshape(-1, 3), points, when)[0])
        room = np.where(is_through, -distances, distances).reshape(tried.shape[:3]) - radii[joint:].repeat(len(ALONG))
        room = room.min(2)
        room -= np.minimum(room.max(1, keepdims=True), 0.0)  # where it is never clear, the least depth counts as that
        touches = (room < 0) & np.maximum.accumulate(room >= 0, axis=1)
        first = touches.argmax(1)
        before, after = room[rows, first - 1], room[rows, first]
        stops = angles[first] + (angles[1] - angles[0]) * after / np.maximum(before - after, 1e-12)
        found[:, joint] = np.where(touches.any(1), stops, ends[1])
        turn, pivot = quaternions.about(axes, found[:, joint])[:, None], heads[:, joint, None]
        balls = pivot[:, None] + quaternions.rotate(turn[:, None], balls - pivot[:, None])
        heads = pivot + quaternions.rotate(turn, heads - pivot)
    return found
