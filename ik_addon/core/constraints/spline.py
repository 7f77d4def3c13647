"""A chain laid along a curve."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from ..arrays import Floats, norm, transform
from ..body import chains
from ..body.chains import Chain
from ..curve import Curve
from ..outcome import Outcome, Reason, drift
from ..pose import Pose
from ..scene import Scene
from ..settings import BoneName, CurveName, Factor, Flag
from ..skeleton import Skeleton
from ..solvers.chain import coordinates, lanes, sweeps
from ..values import Number

TOLERANCE = 1e-4  # of the chain's length
WHOLE_TURN = np.array([np.pi])


@dataclass(frozen=True)
class Spline:
    """Lay a chain along a curve, with the curve's tilt. Bones keep their lengths"""

    type_name: ClassVar[str] = "spline"

    root: Annotated[str, BoneName("First bone that turns")]
    tip: Annotated[str, BoneName("Last bone of the chain")]
    curve: Annotated[str, CurveName("Curve object to lie along")]
    move_root: Annotated[bool, Flag("Move the root onto the curve, unless it is connected to its parent")] = True
    start: Annotated[Number, Factor("Where a moved root lies, as a share of the curve's length")] = 0.0
    tilt: Annotated[Number, Factor("How much of the curve's tilt twists the bones")] = 1.0

    def turning(self, skeleton: Skeleton) -> list[int]:
        return skeleton.chain(skeleton.index(self.root), skeleton.index(self.tip))

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        bones, curve, solved = self.turning(pose.skeleton), scene.curve(self.curve), pose.copy()
        root = pose.heads(bones[:1])[:, 0]
        if self.move_root and not pose.skeleton.bones[bones[0]].connected:
            distance: Floats = scene.sample(self.start) * curve.length
            step = np.linalg.solve(pose.to_world[:, :3, :3], (curve.at(distance)[0] - root)[..., None])[..., 0]
            solved.shift(bones[0], step)
        else:
            distance = curve.nearest(root)
        for again in range(chains.passes(pose, bones[-1])):
            solved, wanted, limited = _laid(solved, bones, curve, distance, scene.sample(self.tilt) * (not again))

        def points_of(posed: Pose) -> Floats:
            return transform(posed.to_world[:, None], _points(posed, bones))

        points = points_of(solved)
        missed = norm(points[:, 1:] - wanted).max(1)
        reached = missed <= TOLERANCE * norm(np.diff(points, axis=1)).sum(1)
        reasons = np.select([reached, limited > 0], [Reason.REACHED, Reason.JOINT_LIMIT], Reason.OUT_OF_REACH)
        return solved, Outcome(missed, reasons, gap=drift(points_of, solved, missed))


def _points(pose: Pose, bones: list[int]) -> Floats:
    matrices = pose.matrices(bones)
    tail = transform(matrices[:, -1:], np.array([0.0, pose.skeleton.bones[bones[-1]].length, 0.0]))
    return np.concatenate([matrices[..., :3, 3], tail], axis=1)


def _laid(pose: Pose, bones: list[int], curve: Curve, distance: Floats, tilt: Floats) -> tuple[Pose, Floats, Floats]:
    """The pose, the curve's point that each bone aimed at, and whether a joint kept one from it."""
    points = _points(pose, bones)
    chain = Chain(pose, bones, points[:, -1])
    lengths = norm(np.diff(transform(pose.to_world[:, None], points), axis=1))
    tilt = tilt * np.sign(np.linalg.det(pose.to_world))
    values, wanted, limited = chain.start.copy(), [], np.zeros(len(pose))
    place, twisted = np.zeros((3, len(pose))), np.zeros(len(pose))
    frame: Floats = np.eye(3)[..., None]
    for joint in range(len(bones)):
        limits, span = chain.limits.unstiff()[joint], chain.spans[:, joint]
        head = transform(pose.to_world, chain.root + (place * chain.length).T)
        further = curve.ahead(head, distance, lengths[:, joint])
        # A bone that is too far off to touch the curve heads for where it would lie on it.
        further = np.where(further > distance, further, distance + lengths[:, joint])
        wanted.append(curve.at(further)[0])
        values[1, joint] += (tilt * curve.at((distance + further) / 2)[2] - twisted) * limits.weights[1]
        values[:, joint] = limits.clamp(values[:, joint])
        twisted, distance = twisted + values[1, joint] - chain.start[1, joint], further

        frame = lanes.compose(frame, chain.rests[:, :, joint])
        toward = lanes.unapply(frame, chain.local(wanted[-1]) - place)
        for _ in range(8 if np.abs(span[::2]).max() > lanes.FAINT else 1):
            given, aim = coordinates.rotation(values[:, joint]), sweeps.Aim(span, toward)
            values[:, joint] = sweeps.swung(limits, values[:, joint], given, aim, 1.0, WHOLE_TURN)
        turn = coordinates.rotation(values[:, joint])
        limited += lanes.axis_between(lanes.apply(turn, span), toward)[1] > TOLERANCE
        frame = lanes.compose(frame, turn)
        place = place + lanes.apply(frame, span)
    return chain.posed(values), np.stack(wanted, axis=1), limited
