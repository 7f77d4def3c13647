"""A rig's reference pose: a T with flat feet and palms down for one that stands upright, else its plain stance.

It faces -Y with Z up. A rest pose that is symmetric and stands is trusted for all that joints cannot show, such as the
curve of the back. Any other is a frame of some clip or a heap of zero rotations, and then the clip's usual pose serves.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Floats, Ints, across, angle_between, composed, cross, dot, norm, perpendicular, unit
from ..pose import Pose
from .figure import Figure, Limb

LEFT, FORWARD = np.array([1.0, 0.0, 0.0]), np.array([0.0, -1.0, 0.0])
SAMPLES = 600
LOPSIDED = np.radians(4)  # twin segments differ less in a pose that was made, and more in one that was captured
STRAIGHT = np.radians(20)  # a joint that is bent less at rest is taken to be untwisted there
SHOWN = np.radians(12)  # the mean bend that shows a hinge's axis
ASKEW = np.radians(20)  # a hinge that is turned less from its usual place was only keyed loosely
MOST_TILT = np.radians(35)  # a foot that always stands further from its likely pose is not standing
CRANED = np.radians(60)  # no one holds their head so far from neutral for a whole clip
RELAXED = 0.2  # the quantile of a collar bone's height at which it is relaxed
INSTEP = np.radians(25)  # by which the line from ankle to ball falls in a flat foot


@dataclass(frozen=True, eq=False)
class Reference:
    pose: Pose  # one frame
    is_rest: bool  # or else it comes from the clip
    is_upright: bool
    stances: Floats  # the heights of the ankles where the clip has them standing
    arm_elevation: float = 0.0  # from hanging, before the arms were spread. The collar bones are as they were then
    collar_drop: float = 0.0  # by which the clip usually has both of those lower

    def places(self, bones: list[int]) -> Floats:
        return self.pose.heads(bones)[0]


def reference_of(clip: Pose, figure: Figure, learns: bool) -> Reference:
    """Unless it `learns`, the clip has no say where the rest pose can be trusted."""
    clip = clip[:: len(clip) // SAMPLES + 1].precise()
    rest = replace(Pose.at_rest(clip.skeleton), to_world=clip.to_world[:1].copy())
    is_rest = stands(rest, figure)
    clip = rest.copy() if is_rest and not learns else clip
    pose = rest.copy() if is_rest else _usual(clip, figure)
    pose = _squared(pose, figure, is_rest)
    hips, chest = (_middle(pose, bones) for bones in figure.trunk_ends)
    is_upright = len(figure.legs) == 1 and bool(angle_between(chest - hips, UP) < np.radians(50))
    if is_upright and not is_rest:
        _straighten_trunk(pose, figure)
    heights: list[float] = []
    for leg in figure.legs[0] if is_upright else ():
        stance = _stance(clip, leg, figure.anatomy.leg)
        heights += clip[stance].heads([leg.end])[:, 0, 2].tolist() if len(stance) else []
        is_flat = figure.anatomy.stands_on_origin and (is_rest or not len(stance))
        _stand(pose, leg, clip, stance[:0] if is_flat else stance, is_rest, is_flat)
    arms = (figure.arms or ()) if is_upright else ()
    elevation = float(sum(angle_between(_span(pose, *arm.joints[:2]), -UP) for arm in arms) / 2)
    drop = _settle_collars(pose, figure, clip, is_rest) if arms and all(arm.girdle for arm in arms) else 0.0
    for arm, side in zip(arms, (1, -1), strict=False):
        _spread(pose, arm, side * LEFT, clip, is_rest)
    return Reference(pose, is_rest, is_upright, np.array(heights), elevation, drop)


def plain(clip: Pose, facing: Floats) -> Reference:
    """The rest pose of a rig that has no figure. `facing` has its left, back and up as columns, in its own space."""
    to_world = np.eye(4)[None].copy()
    to_world[0, :3, :3] = facing.T * np.cbrt(abs(np.linalg.det(clip.to_world[0])))
    return Reference(replace(Pose.at_rest(clip.skeleton), to_world=to_world), True, False, np.zeros(0))


def turns_of(pose: Pose, bones: list[int]) -> Floats:
    """`(frames, bones, 4)`: rotations in the world."""
    return quaternions.from_matrix(pose.world_matrices(bones))


def turn_in_world(pose: Pose, bone: int, turn: Floats) -> None:
    turn = np.broadcast_to(turn, (len(pose), 4))
    pose.turn(bone, quaternions.seen_from(turn, pose.to_world[:, :3, :3]))


def orient_in_world(pose: Pose, bone: int, rotation: Floats) -> None:
    own, parent = np.swapaxes(pose.matrices([bone, max(pose.skeleton.bones[bone].parent, 0)]), 0, 1)
    turn = quaternions.multiply(rotation, quaternions.inverse(quaternions.from_matrix(composed(pose.to_world, own))))
    pose.turn(bone, quaternions.seen_from(turn, pose.to_world[:, :3, :3]), parent)


def _middle(pose: Pose, bones: list[int]) -> Floats:
    return np.asarray(pose.heads(bones)[0].mean(0))


def _span(pose: Pose, start: int, end: int) -> Floats:
    return np.asarray(np.diff(pose.heads([start, end])[0], axis=0)[0])


def stands(rest: Pose, figure: Figure) -> bool:
    """Whether a rest pose is symmetric and unfolded, as one that was made is."""
    heads, (left, right) = rest.heads()[0], figure.legs[0]
    hips, chest = (heads[bones].mean(0) for bones in figure.trunk_ends)
    aside = unit(heads[left.joints[0]] - heads[right.joints[0]])
    ones, others = (
        np.concatenate(
            [np.diff(heads[list(twins[side].joints)], axis=0) for twins in (*figure.legs, figure.arms) if twins]
        )
        for side in (0, 1)
    )
    askew = angle_between(ones, others - 2 * dot(others, aside)[:, None] * aside).max()
    legs = heads[[left.end, right.end]].mean(0) - hips
    is_unfolded = len(figure.legs) > 1 or angle_between(legs, chest - hips) > np.radians(50)
    return bool(askew < LOPSIDED and is_unfolded)


def _usual(clip: Pose, figure: Figure) -> Pose:
    """The mean of the frames in which the body is most stretched out, as it is when it stands."""
    heads, skeleton = clip.heads(), clip.skeleton
    top = heads[:, (figure.chest, *figure.neck, *figure.head)[-1], None]
    lengths = norm(heads[:, [leg.end for leg in figure.legs[0]]] - top).min(1)
    chosen = clip[np.flatnonzero(lengths >= np.quantile(lengths, 0.7 * (len(figure.legs) == 1)))]
    pose, turns = chosen[:1].copy(), chosen.rotation
    pose.rotation[0] = quaternions.normalized(
        (turns * np.sign(dot(turns, turns[len(turns) // 2]) + 1e-9)[..., None]).mean(0)
    )
    pose.translation[0] = chosen.translation.mean(0)
    carrying = skeleton.lineage(figure.hips[0])
    pose.rotation[0, carrying], pose.translation[0, carrying] = turns[0, carrying], chosen.translation[0, carrying]
    if not _is_heap(clip, figure):
        return pose
    # In a heap, a joint that lies straight is neutral, which a clip's mean need not be.
    rest, arms = skeleton.rest, figure.arms or ()
    for bone in (*figure.neck, *figure.head, *(each for arm in arms for each in skeleton.subtree(arm.joints[1]))):
        below = skeleton.children(bone)
        onward = rest[below, :3, 3].mean(0) - rest[bone, :3, 3] if below else rest[bone, :3, 1]
        is_finger = any(arm.joints[2] in skeleton.lineage(bone)[:-1] for arm in arms)
        bend = angle_between(rest[bone, :3, 3] - rest[skeleton.bones[bone].parent, :3, 3], onward)
        is_possible = bone not in (*figure.neck, *figure.head) or abs(pose.rotation[0, bone, 0]) > np.cos(CRANED / 2)
        if is_finger or (bend < STRAIGHT and is_possible):
            pose.rotation[0, bone] = quaternions.IDENTITY
    return pose


def _is_heap(clip: Pose, figure: Figure) -> bool:
    """Whether the rest pose is none that the clip has, as it would if it were the first frame."""
    limbs = [bone for limb in figure.limbs for bone in limb.joints]
    return bool(np.abs(clip.rotation[:, limbs, 0]).min(1).max() < np.cos(STRAIGHT / 2))


def _squared(pose: Pose, figure: Figure, is_rest: bool) -> Pose:
    """Turned to face the usual way."""
    hips, chest = (_middle(pose, bones) for bones in figure.trunk_ends)
    left = unit(_span(pose, *(leg.joints[0] for leg in figure.legs[0][::-1])))
    rise = _middle(pose, figure.of_legs(0)) - _middle(pose, figure.of_legs(-1))
    if is_rest:
        # A rig may be tilted in its scene, or have a rest pose that lies along another axis.
        axes = unit(pose.to_world[0, :3, :3].T)
        shown = UP if rise[2] > (0.0 if len(figure.legs) > 1 else 0.7 * norm(rise)) else rise
        nearest = np.abs(axes @ shown).argmax()
        up = axes[nearest] * np.sign(axes[nearest] @ shown)
        up = up if angle_between(up, shown) < np.radians(30) else unit(shown)
        left = perpendicular(up, left)
    elif len(figure.legs) > 1:
        up = unit(cross(chest - hips, left))
    else:
        above = (place - hips for place in pose.heads([*figure.spine, figure.chest])[0])
        up = perpendicular(left, next((each for each in above if norm(each) > 0.15 * figure.anatomy.leg), chest - hips))
    squaring = np.eye(4)
    squaring[:3, :3] = [left, cross(up, left), up]
    return replace(pose, to_world=squaring @ pose.to_world)


def _aim(pose: Pose, bone: int, present: Floats, wanted: Floats) -> None:
    if norm(present) > 0:
        turn_in_world(pose, bone, quaternions.between(present[None], wanted[None]))


def _roll(pose: Pose, bone: int, axis: Floats, present: Floats, wanted: Floats, least: float = 0.0) -> None:
    present = across(present, axis)
    angle = np.arctan2(dot(cross(present, wanted), axis), dot(present, wanted))
    if abs(angle) > least:
        turn_in_world(pose, bone, quaternions.from_vector(axis * angle))


def _straighten_trunk(pose: Pose, figure: Figure) -> None:
    shortest = 0.02 * figure.anatomy.leg
    for bone, onward in pairwise((*figure.spine, *(*figure.neck, *figure.head)[:1])):
        if norm(span := _span(pose, bone, onward)) > shortest:
            _aim(pose, bone, span, UP)
    if figure.arms and figure.spine:
        _roll(pose, figure.chest, UP, _span(pose, *(arm.joints[0] for arm in figure.arms[::-1])), LEFT)


def _settle_collars(pose: Pose, figure: Figure, clip: Pose, is_rest: bool) -> float:
    """Returns the `collar_drop`.

    A clip's mean would take in its shrugs and a hanging shoulder. So where the rest pose says nothing, both collars
    get one direction, from the lower part of their range.
    """
    ends = [(arm.girdle[0], arm.joints[0]) for arm in figure.arms or ()]
    back = quaternions.multiply(
        turns_of(pose, [figure.chest])[0], quaternions.inverse(turns_of(clip, [figure.chest])[:, 0])
    )
    spans = np.stack([unit(quaternions.rotate(back, np.diff(clip.heads(each), axis=1)[:, 0])) for each in ends], axis=1)
    heights, mirror = np.pi / 2 - angle_between(spans, UP), np.array([[1.0, 1.0, 1.0], [-1.0, 1.0, 1.0]])
    if is_rest:
        at_rest = np.array([np.pi / 2 - angle_between(_span(pose, *each), UP) for each in ends])
        return max(float((at_rest - np.median(heights, axis=0)).min()), 0.0)
    height = np.quantile(heights, RELAXED, axis=0).mean()
    relaxed = unit((spans * mirror).mean((0, 1)) * LEVEL) * np.cos(height) + UP * np.sin(height)
    for (collar, arm), side in zip(ends, mirror, strict=True):
        kept = turns_of(pose, [arm])[:, 0]
        _aim(pose, collar, _span(pose, collar, arm), relaxed * side)
        orient_in_world(pose, arm, kept)
    return 0.0


def _hinge(pose: Pose, limb: Limb, clip: Pose) -> Floats | None:
    """The axis that the elbow or knee bends about, as `pose` has the limb."""
    upper, lower = np.swapaxes(unit(np.diff(clip.heads(limb.joints), axis=1)), 0, 1)
    back = quaternions.multiply(
        turns_of(pose, [limb.joints[0]])[0], quaternions.inverse(turns_of(clip, [limb.joints[0]])[:, 0])
    )
    mean = quaternions.rotate(back, cross(upper, lower)).mean(0)
    return unit(mean) if norm(mean) > np.sin(SHOWN) else None


def _straighten(pose: Pose, limb: Limb, way: Floats, bends: Floats, clip: Pose, is_rest: bool) -> None:
    """Along `way`, so that it `bends` in that direction."""
    first, middle, last = limb.joints
    _aim(pose, first, _span(pose, first, middle), way)
    _aim(pose, middle, _span(pose, middle, last), way)
    if (hinge := _hinge(pose, limb, clip)) is not None:
        lower = turns_of(pose, [middle])[:, 0]
        _roll(pose, first, way, hinge, cross(way, bends), ASKEW * is_rest)
        if is_rest:
            orient_in_world(pose, middle, lower)


def _spread(pose: Pose, arm: Limb, out: Floats, clip: Pose, is_rest: bool) -> None:
    _straighten(pose, arm, out, FORWARD, clip, is_rest)
    knuckles = [finger[0] for finger in arm.fingers[1:]]
    if len(knuckles) > 1:
        _aim(pose, arm.end, _middle(pose, knuckles) - _middle(pose, [arm.end]), out)
        _roll(pose, arm.joints[1], out, _span(pose, knuckles[-1], knuckles[0]), FORWARD)


def _stance(clip: Pose, leg: Limb, length: float) -> Ints:
    """The frames on which a foot is low and still under its hip."""
    if len(clip) < 5:
        return np.zeros(0, int)
    hip, ankle = np.swapaxes(clip.heads([leg.joints[0], leg.end]), 0, 1)
    speed = norm(np.gradient(ankle, axis=0))
    under = np.flatnonzero((hip - ankle)[:, 2] > 0.7 * length)
    if len(under) < 5:
        return under[:0]
    low = under[ankle[under, 2] <= np.quantile(ankle[under, 2], 0.4) + 1e-6 * length]
    return np.asarray(low[speed[low] <= np.median(speed[low]) + 1e-9 * length])


def _stand(pose: Pose, leg: Limb, clip: Pose, stance: Ints, is_rest: bool, is_flat: bool) -> None:
    foot, is_plumb = turns_of(pose, [leg.end])[:, 0], angle_between(_span(pose, leg.end, leg.joints[0]), UP) < SHOWN
    if len(leg.joints) == 3:
        _straighten(pose, leg, -UP, -FORWARD, clip, is_rest)
    if is_flat or (is_rest and is_plumb):
        orient_in_world(pose, leg.end, foot)
    elif leg.toes and not is_rest and len(leg.joints) == 3:
        _aim(pose, leg.end, _span(pose, leg.end, leg.toes[0]), FORWARD * np.cos(INSTEP) - UP * np.sin(INSTEP))
    if len(stance):
        # A capture's foot and toes are flat where it stands on them, whatever its rest pose says.
        for bone in (leg.end, *leg.toes):
            back = quaternions.multiply(
                turns_of(pose, [bone])[0], quaternions.inverse(turns_of(clip[stance], [bone])[:, 0])
            )
            up = unit(np.median(quaternions.rotate(back, UP), axis=0))
            if angle_between(up, UP) < MOST_TILT * (1 if bone == leg.end else 2):
                _aim(pose, bone, up, UP)
    if leg.toes:
        _roll(pose, leg.end, UP, _span(pose, leg.end, leg.toes[0]) * LEVEL, FORWARD)
