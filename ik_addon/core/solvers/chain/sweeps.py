"""The methods that visit one joint at a time: CCD and FABRIK."""

import numpy as np

from ...arrays import Floats
from . import coordinates, lanes
from .coordinates import Limits
from .problem import Posed, Problem

HINGED_SHARE = 0.3


def swung(limits: Limits, values: Floats, own: Floats, wanted: Floats, rate: Floats | float, most: Floats) -> Floats:
    """One joint's coordinates after swinging the vector `own`, in its frame, toward `wanted`, in the frame before."""
    gives_x, _, gives_z = limits.weights[:, 0]
    if not (gives_x or gives_z):
        return values
    frame, values = coordinates.rotation(values), values.copy()
    present = lanes.apply(frame, own)
    if gives_x and gives_z:
        weights = np.array([[gives_x], [max(gives_x, gives_z)], [gives_z]])
        turn = lanes.turn_between(present, wanted) * weights * rate
        angle = lanes.norm(turn)
        pointing = lanes.rotated(frame[:, 1], turn / np.maximum(angle, 1e-300), np.minimum(angle, most))
        values[0], values[2] = coordinates.swing_to(pointing)
    else:
        axis = 0 if gives_x else 2
        angle = lanes.angle_about(np.eye(3)[axis, :, None], present, wanted)
        values[axis] += np.clip(angle * rate * limits.weights[axis], -most, most)
    return limits.clamp(values)


def twisted(limits: Limits, values: Floats, own: Floats, wanted: Floats, rate: Floats | float, most: Floats) -> Floats:
    """Like `swung`, about the joint's own Y axis."""
    if not limits.weights[1, 0]:
        return values
    frame, values = coordinates.rotation(values), values.copy()
    angle = lanes.angle_about(frame[:, 1], lanes.apply(frame, own), wanted)
    lever = own[0] ** 2 + own[2] ** 2
    angle *= lever / (lever + 0.01)  # a short lever would spin the joint for next to no gain
    values[1] += np.clip(angle * rate * limits.weights[1], -most, most)
    return limits.clamp(values)


def ccd(problem: Problem, posed: Posed, iteration: int) -> Floats:
    """From tip to root, turn each joint so that the tip heads for the target.

    With whole turns, the first sweep does all the work at the tip and curls it. So each joint takes
    a share that grows with its lever, and from sweep to sweep.
    """
    values = posed.coordinates.copy()
    wanted = lanes.unapply(posed.before, problem.target[:, None] - posed.points[:, :-1])
    levers = np.cumsum(problem.lengths[::-1], axis=0)[::-1] ** 2
    rates = np.minimum(levers / np.maximum(np.cumsum(levers, axis=0), 1e-300) * 1.6 ** min(iteration, 99), 1.0)
    if not problem.limits.hinged.any():
        rates = np.minimum(rates, 2 * levers * (1 + (iteration / 20) ** 2))
    tip = np.zeros_like(problem.target)
    for joint in reversed(range(problem.joints)):
        tip = tip + problem.spans[:, joint]
        for turned in (swung, twisted):
            values[:, joint] = turned(
                problem.limits[joint], values[:, joint], tip, wanted[:, joint], rates[joint], problem.max_step
            )
        tip = lanes.apply(problem.rests[:, :, joint], lanes.apply(coordinates.rotation(values[:, joint]), tip))
    return values


def fabrik(problem: Problem, posed: Posed, iteration: int) -> Floats:
    """Drag the points after the target from tip to root, then lay the chain along them from the root."""
    points, knots = posed.points.copy(), _knots(problem)
    points[:, -1] = problem.target
    for near, far in zip(knots[-2::-1], knots[:0:-1], strict=True):
        length = lanes.norm(posed.points[:, far] - posed.points[:, near])
        points[:, near] = points[:, far] + length * lanes.unit(points[:, near] - points[:, far])
    # The drag knows nothing of hinges, so with those only part of it is taken, or the chain would thrash.
    share = HINGED_SHARE if problem.limits.hinged.any() else 1.0
    return follow(problem, posed, posed.points + share * (points - posed.points), problem.limits, problem.max_step)


def follow(problem: Problem, posed: Posed, points: Floats, limits: Limits, most: Floats) -> Floats:
    """From root to tip, aim each segment at its end in `points`, within the limits and with no twist of its own."""
    values, knots = posed.coordinates.copy(), _knots(problem)
    place = np.zeros_like(problem.target)
    frame: Floats = np.eye(3)[..., None]
    for joint in range(problem.joints):
        frame = lanes.compose(frame, problem.rests[:, :, joint])
        # A segment cannot show twist about itself, so the tip does.
        for turned, knot in ((swung, next(knot for knot in knots if knot > joint)), (twisted, knots[-1])):
            own = lanes.unapply(posed.after[:, :, joint], posed.points[:, knot] - posed.points[:, joint])
            wanted = lanes.unapply(frame, points[:, knot] - place)
            values[:, joint] = turned(limits[joint], values[:, joint], own, wanted, 1.0, most)
        frame = lanes.compose(frame, coordinates.rotation(values[:, joint]))
        place = place + lanes.apply(frame, problem.spans[:, joint])
    return values


def _knots(problem: Problem) -> list[int]:
    """The points at which the chain can bend, and its ends. Joints in one place count once."""
    bends = problem.limits.weights[::2, :, 0].sum(0)
    along = np.concatenate([[0.0], np.cumsum(problem.lengths.max(-1))])
    knots = [0]
    for joint in range(1, problem.joints):
        if bends[joint] and min(along[joint] - along[knots[-1]], along[-1] - along[joint]) > lanes.FAINT:
            knots.append(joint)
    return [*knots, problem.joints]
