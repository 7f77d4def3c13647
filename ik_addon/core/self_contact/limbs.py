"""Solving two arms or two legs on a trunk that stays as it is."""

from collections.abc import Sequence

import numpy as np

from .. import quaternions
from ..arrays import Floats, across, applied, cross, determinant, dot, perpendicular, unit
from ..body import limb
from ..body.figure import Figure, Limb
from ..joints import RIGID
from ..motion.mechanism import NEARLY_STRAIGHT, Mechanism, Node
from ..motion.posture import JointRange, Markers, NearInput, Periodic, SmoothPaths
from ..motion.residuals import Term
from ..motion.solve import solve
from ..pose import Pose

# The σ of each joint's turn, and of a kink in that turn from one thirtieth of a second to the next.
COLLAR, SHOULDER, ELBOW, WRIST, KINK = np.radians([5.0, 18.0, 20.0, 10.0, 0.9])
TRAVEL, PATH_KINK = 0.03, 0.007  # sizes: likewise, of the speed and the kinks that are added to a joint's path
FIXED = 1e-4  # of the pelvis, and of a joint past its range or apart at a loop's ends, ten times that
FOLDED = 2.7  # radians that an elbow or a knee bends at most, unless the clip has it further
CLOSED = np.radians(0.5)  # joints that are this near on a clip's first and last frames belong to a loop
SETTLED = 0.002  # sizes


class Limbs:
    def __init__(self, pose: Pose, world: Floats, figure: Figure, limbs: Sequence[Limb], step: float) -> None:
        self._pose, self._limbs, self._size = pose, limbs, figure.anatomy.size
        nodes, self._sigmas = (
            [Node(figure.anatomy.carriers[0], -1, np.broadcast_to(np.eye(3), (len(pose), 3, 3)))],
            [FIXED] * 6,
        )
        for each in limbs:
            parent = 0
            for bone in pose.skeleton.chain((*each.girdle, *each.joints)[0], each.joints[-1]):
                if found := _joint(pose, world, each, bone):
                    axes, sigma, bounds = found
                    nodes.append(Node(bone, parent, axes, bounds))
                    parent, self._sigmas = len(nodes) - 1, self._sigmas + [sigma] * axes.shape[1]
        self.mechanism = Mechanism(pose, world, nodes, figure.anatomy.carriers, step)
        self._values: Floats = np.zeros((len(pose), len(self._sigmas)))

    def solved(self, terms: Sequence[Term]) -> Pose:
        """The pose that meets the `terms` by a small and smooth change. A second call goes on from the first."""
        mechanism, sigmas, count = self.mechanism, np.array(self._sigmas), len(self._pose)
        if len(mechanism.nodes) == 1:
            return self._pose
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
        self._values = solve(mechanism, terms, self._values, SETTLED * self._size).values
        self._values[:, :6] = 0.0
        return mechanism.posed(self._values)

    def spread(self, shares: Floats) -> None:
        """Let the next solve start with each limb this share `(frames, limbs)` of the way to pointing sideways."""
        mechanism, heads = self.mechanism, self.mechanism.world[..., :3, 3]
        for own, other, share in zip(self._limbs, self._limbs[::-1], shares.T, strict=True):
            start, middle = own.joints[:2]
            node = mechanism.node_of[start]
            if mechanism.nodes[node].bone == start and (axes := mechanism.nodes[node].axes).shape[1] == 3:
                turn = quaternions.between(
                    heads[:, middle] - heads[:, start], heads[:, start] - heads[:, other.joints[0]]
                )
                values = self._values[:, mechanism.columns[node]]
                values += share[:, None] * (applied(axes, quaternions.to_vector(turn)) - values)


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
