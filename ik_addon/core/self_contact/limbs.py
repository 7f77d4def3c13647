"""Solving two arms or two legs on a trunk that stays as it is."""

from collections.abc import Sequence

import numpy as np

from .. import quaternions
from ..arrays import (
    TINY,
    Bools,
    Floats,
    Ints,
    across,
    applied,
    cross,
    determinant,
    dot,
    norm,
    perpendicular,
    unit,
    windows,
)
from ..body import limb
from ..body.figure import Figure, Limb
from ..joints import RIGID
from ..motion.mechanism import NEARLY_STRAIGHT, Mechanism, Node
from ..motion.posture import JointRange, Markers, NearInput, Periodic, SmoothPaths
from ..motion.residuals import Term
from ..motion.solve import solve
from ..pose import Pose
from .terms import Outside

# The σ of each joint's turn, and of a kink in that turn from one thirtieth of a second to the next.
COLLAR, SHOULDER, ELBOW, WRIST, KINK = np.radians([5.0, 18.0, 20.0, 10.0, 0.9])
TRAVEL, PATH_KINK = 0.03, 0.007  # sizes: likewise, of the speed and the kinks that are added to a joint's path
FIXED = 1e-4  # of the pelvis, and of a joint past its range or apart at a loop's ends, ten times that
FOLDED = 2.7  # radians that an elbow or a knee bends at most, unless the clip has it further
CLOSED = np.radians(0.5)  # joints that are this near on a clip's first and last frames belong to a loop
SETTLED, ROUGH = 0.002, 0.005  # sizes
SKETCHED = 3  # frames for which one stands in a rough solve
LONGEST_STEP = 0.4  # radians
SPREADS, SPREADING = (
    (0.0, 0.3, 0.6, 1.0),
    0.15,
)  # shares of the way to pointing away from the body; and seconds to get there


class _ShortSteps(Mechanism):
    """A long step could take a limb through the body, and on the far side nothing would bring it back."""

    def advanced(self, values: Floats, step: Floats, frames: Ints) -> Floats:
        longest = windows(np.abs(step).max(1), 2).max(1)
        return super().advanced(values, step * (LONGEST_STEP / np.maximum(longest, LONGEST_STEP))[:, None], frames)


class Limbs:
    def __init__(self, pose: Pose, world: Floats, figure: Figure, limbs: Sequence[Limb], step: float) -> None:
        self._pose, self._limbs, self._size = pose, limbs, figure.anatomy.size
        nodes, self._sigmas = [Node.first(figure.anatomy.carriers[0], len(pose))], [FIXED] * 6
        for each in limbs:
            parent = 0
            for bone in pose.skeleton.chain((*each.girdle, *each.joints)[0], each.joints[-1]):
                if found := _joint(pose, world, each, bone):
                    axes, sigma, bounds = found
                    nodes.append(Node(bone, parent, axes, bounds))
                    parent, self._sigmas = len(nodes) - 1, self._sigmas + [sigma] * axes.shape[1]
        self.mechanism = _ShortSteps(pose, world, nodes, figure.anatomy.carriers, step)
        self._values: Floats = np.zeros((len(pose), len(self._sigmas)))

    def solved(self, terms: Sequence[Term], unsettled: Bools | None = None) -> Pose:
        """The pose that meets the `terms` by a small and smooth change. A second call goes on from the first.

        Its steps start around the frames that are `unsettled`.
        """
        if len(self.mechanism.nodes) == 1:
            return self._pose
        self._solve(terms, SETTLED, unsettled=unsettled)
        return self.mechanism.posed(self._values)

    def sketch(self, terms: Sequence[Term]) -> None:
        """Let the next solve start from a rough one, on every few frames."""
        if len(self.mechanism.nodes) > 1:
            self._solve(terms, ROUGH, SKETCHED if len(self._pose) > 3 * SKETCHED else 1)

    def _solve(self, terms: Sequence[Term], tolerance: float, spacing: int = 1, unsettled: Bools | None = None) -> None:
        mechanism, sigmas, count = self.mechanism, np.array(self._sigmas), len(self._pose)
        bones = [bone for each in self._limbs for bone in each.joints[1:]]
        markers = Markers(mechanism.world[..., :3, 3][:, bones], mechanism.node_of[bones])
        none = np.zeros(markers.places.shape)
        terms = [
            *terms,
            NearInput(np.broadcast_to(sigmas, (count, len(sigmas))), np.full(len(sigmas), KINK)),
            SmoothPaths(
                markers, np.ones(len(bones)), none, none[..., 0], none, TRAVEL * self._size, PATH_KINK * self._size, 1.0
            ),
            *(
                JointRange(number, 10 * FIXED)
                for number, node in enumerate(mechanism.nodes)
                if number and np.isfinite(self._pose.skeleton.bones[node.bone].joint.ranges).any()
            ),
        ]
        first, last = self._pose.rotation[[0, -1]][:, [node.bone for node in mechanism.nodes[1:]]]
        if count > 2 and np.abs(dot(first, last)).min() > np.cos(CLOSED / 2):
            terms.append(Periodic(0, count - 1, np.zeros(len(sigmas)), np.where(sigmas > FIXED, 10 * FIXED, np.inf)))
        self._values = solve(mechanism, terms, self._values, tolerance * self._size, None, spacing, unsettled).values
        self._values[:, :6] = 0.0

    def spread(self, outside: Outside, deepest: float, apart: bool) -> None:
        """Let the next solve start with each limb swung out until it is no deeper than this in the body.

        A limb that starts deep inside is pushed along itself, or out at the far side.
        """
        mechanism, count = self.mechanism, len(self._values)
        radius, swings = max(round(SPREADING / mechanism.step), 1), self._swings(outside.posed.trunk_axes, apart)
        looks = np.arange(0, count, 1 if apart else radius)  # what a solve has left may be as brief as a frame
        excess = np.zeros((len(SPREADS), len(looks), len(swings)))
        for number, share in enumerate(SPREADS):
            if len(rows := np.flatnonzero(excess[:number].min(0, initial=np.inf).max(1) > 0)):
                values = self._values[looks[rows]] + share * swings.sum(0)[looks[rows]]
                excess[number, rows] = outside.depths(mechanism.state(values, looks[rows])) - deepest
        # No further than is needed, since the solve is slow to bring back a limb that nothing holds out.
        first = np.maximum(excess, 0.0).argmin(0)
        before, after = (np.take_along_axis(excess, each[None], 0)[0] for each in (np.maximum(first - 1, 0), first))
        shares = np.interp(
            first + np.minimum(after, 0.0) / np.maximum(before - after, TINY), range(len(SPREADS)), SPREADS
        )
        for swing, share in zip(swings, shares.T, strict=True):
            held = windows(np.interp(np.arange(count), looks, share), radius).max(1)
            self._values += windows(held, radius).mean(1)[:, None] * swing

    def _swings(self, trunk: Floats, apart: bool) -> Floats:
        """`(limbs, frames, unknowns)`: the change of the values by which each limb would point away from the body.

        That is sideways. Unless the two are to come `apart`, it is also ahead as far as the limb's end is, so that
        hands which meet there stay together. A limb that points across the body goes round its front.
        """
        mechanism, heads = self.mechanism, self.mechanism.world[..., :3, 3]
        swings = np.zeros((len(self._limbs), *self._values.shape))
        for own, other, swing in zip(self._limbs, self._limbs[::-1], swings, strict=True):
            start, middle = own.joints[:2]
            node = mechanism.node_of[start]
            if mechanism.nodes[node].bone == start and mechanism.nodes[node].axes.shape[1] == 3:
                upper, aside = heads[:, middle] - heads[:, start], unit(heads[:, start] - heads[:, other.joints[0]])
                ahead = across(across(heads[:, own.joints[-1]] - heads[:, start], aside), trunk[..., 2]) * (not apart)
                ahead += trunk[..., 0] * np.maximum(-dot(upper, aside), 0.0)[:, None]
                turn = quaternions.between(upper, aside * norm(upper)[:, None] / 2 + ahead)
                columns = mechanism.columns[node]
                swing[:, columns] = mechanism.values_for(node, turn) - self._values[:, columns]
        return swings

    def unmoved(self, points: Floats, bones: Ints) -> Floats:
        """`points` `(frames, points, 3)` of the solved pose, as each one's bone would have them in the given one."""
        found, nodes = np.swapaxes(points, 1, 2).copy(), self.mechanism.node_of[bones]
        motions = np.ascontiguousarray(self.mechanism.state(self._values).motions)
        for node in np.unique(nodes):
            motion = motions[:, node, :3]
            found[..., nodes == node] = np.swapaxes(motion[..., :3], 1, 2) @ (
                found[..., nodes == node] - motion[..., 3:]
            )
        return np.swapaxes(found, 1, 2)


def _joint(
    pose: Pose, world: Floats, own: Limb, bone: int
) -> tuple[Floats, float, tuple[Floats, Floats] | None] | None:
    """A bone's axes on each frame, the σ of its turn, and a hinge's bounds. None for a bone that rides along."""
    skeleton, heads = pose.skeleton, world[..., :3, 3]
    joint, parent = skeleton.bones[bone].joint, skeleton.bones[bone].parent
    if joint.kind in RIGID or parent < 0:
        return None
    if joint.hinge is not None:
        return unit(applied(world[:, bone, :3, :3], joint.frame[:, joint.hinge]))[:, None], ELBOW, None
    # In the parent's axes, since a capture's jitter in a limb's roll would shake a large correction in the limb's own.
    axes = unit(np.swapaxes(world[:, parent, :3, :3], 1, 2))
    if bone in own.girdle:
        line = unit(heads[:, own.joints[0]] - heads[:, bone])
        aside = perpendicular(line, axes[:, np.abs(axes[0] @ line[0]).argmin()])
        return np.stack([aside, cross(line, aside)], axis=1), COLLAR, None
    if bone in own.joints[1:-1]:
        joints = own.joints[own.joints.index(bone) - 1 :][:3]
        # The last part of a split upper arm has the elbow's roll.
        above = world[:, parent, :3, :3]
        axis = unit(applied(above, limb.hinge_axis(pose, [parent, *joints[1:]]))) * np.sign(determinant(above))[:, None]
        upper, lower = (across(each, axis) for each in np.swapaxes(np.diff(heads[:, list(joints)], axis=1), 0, 1))
        bend = np.arctan2(dot(cross(upper, lower), axis), dot(upper, lower))
        return axis[:, None], ELBOW, (np.minimum(NEARLY_STRAIGHT - bend, 0.0), np.maximum(FOLDED - np.abs(bend), 0.0))
    return (axes, SHOULDER if bone == own.joints[0] else WRIST, None) if bone in own.joints else None
