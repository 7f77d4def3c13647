"""The terms by which a planted body meets its set. Lengths are in sizes, as in `contacts.weights`."""

from collections.abc import Collection, Sequence

import numpy as np

from .. import quaternions
from ..arrays import Floats, frames_from, norm, smoothstep, windows
from ..body.parts import Body, Patch
from ..body.sections import Flesh
from ..contacts import rigging
from ..motion.holds import Held, Turned
from ..motion.mechanism import SHIFT, TURN, Mechanism
from ..motion.posture import JointRange, KeepShape, NearInput, Periodic, SmoothPaths
from ..motion.residuals import Term
from ..pose import Pose
from .holding import Hold
from .touches import FOOT, SEAT

POSE = 0.03  # a joint's place against the pelvis
PLACE, HEIGHT, LEAN = 0.03, 0.04, 0.03  # the pelvis's place, and its turn in radians
CARRIED = 4.0  # times that place, on a ladder
TRAVEL, REST, KINK = 0.008, 0.003, 0.0025  # a correction's change; that for a still joint; and its second difference
TURN_KINK, STOP, SEAM = 0.015, 0.002, 1e-5
END_TURN = 0.15  # radians that a head or a hand turns in the world. The rest of the body gives way too
ARM_GIVE, REACHING = 5.0, 1.0  # times `POSE` and `END_TURN` for a free arm, and the seconds in which that fades
STILL = 0.08, 0.16  # sizes a second: a joint stands still, and moves
OUTLIER = 15.0  # σ beyond which a hold pulls no harder
UNLOCK = 0.15  # radians that a straight limb starts bent by, so that it can shorten


def rigged(
    pose: Pose,
    whole: Pose,
    feet: Body,
    flesh: Flesh,
    parts: Collection[int],
    step: float,
    loops: bool,
    holds: Sequence[Hold] = (),
) -> tuple[Mechanism, list[Term]]:
    """The legs and the joints down to these `parts`, and the terms that keep their pose and its path."""
    patches, ankles = feet.patches[: len(feet.soles)], [leg.ankle for leg in feet.anatomy.legs]
    for part in sorted(set(parts) - set(ankles)):
        own = [each.rest for each in flesh.sections if each.part == part] or [pose.skeleton.rest[part, :3, 3][None]]
        middle = np.linalg.solve(pose.skeleton.rest[part], np.append(np.concatenate(own).mean(0), 1.0))
        patches.append(Patch(pose.skeleton.names[part], part, [part], middle[None, None]))
    body, size = Body(feet.anatomy, patches), feet.size
    mechanism = rigging.mechanism_of(pose, body, whole, step)
    marks, sigmas = rigging.markers(mechanism, body), np.zeros((len(pose), len(mechanism.owners)))
    sigmas[:, SHIFT], sigmas[:, TURN] = np.array([PLACE, PLACE, HEIGHT]) * size, LEAN
    sigmas[:, SHIFT] *= _climbing(mechanism, holds)[:, None]
    sigmas[:, TURN.stop :] = rigging.turn_sigmas(mechanism, body)
    places, none = marks.markers.places, np.zeros(marks.markers.places.shape)
    speeds = norm(np.diff(places, axis=0, append=places[-1:])) / (step * size)
    still = 1 - smoothstep(windows(speeds, round(0.15 / step)).mean(-1), *STILL)
    terms: list[Term] = [
        NearInput(sigmas, np.where(np.arange(sigmas.shape[1]) < 3, np.inf, TURN_KINK)),
        SmoothPaths(marks.markers, marks.path, none, still, none, TRAVEL * size, KINK * size, REST * size),
    ]
    give = _give(mechanism, flesh, holds)
    if marks.shape.any():
        terms.append(KeepShape(marks.markers, none, marks.shape / (POSE * size * give[:, marks.markers.nodes])))
    for number, node in enumerate(mechanism.nodes[1:], 1):
        if np.isfinite(pose.skeleton.bones[node.bone].joint.ranges).any():
            terms.append(JointRange(number, STOP))
    ends = np.setdiff1d(np.arange(len(mechanism.nodes)), [node.parent for node in mechanism.nodes])
    unturned = np.tile(quaternions.IDENTITY, (len(pose), len(ends), 1))
    terms.append(Turned(ends, unturned, 1 / (END_TURN * give[:, ends])))
    if loops:
        seam = SEAM * np.where(np.arange(sigmas.shape[1]) < 3, size, 1.0)
        terms.append(Periodic(0, len(pose) - 1, np.zeros(len(seam)), seam))
    return mechanism, terms


def _climbing(mechanism: Mechanism, holds: Sequence[Hold]) -> Floats:
    """A factor on the σ of the pelvis's place: a body that stands on rungs alone goes where those are."""
    on_rung, elsewhere = np.zeros((2, len(mechanism)), bool)
    for each in holds:
        on_rung[each.frames] |= bool(each.touch and each.touch.limb.kind == FOOT)
        elsewhere[each.frames] |= each.touch.limb.kind == SEAT if each.touch else each.bears
    return np.asarray(CARRIED ** (on_rung * smoothstep(frames_from(elsewhere) * mechanism.step, 0.0, REACHING)))


def _give(mechanism: Mechanism, flesh: Flesh, holds: Sequence[Hold]) -> Floats:
    """`(frames, nodes + 1)`: a factor on the σ of the pose. An arm that bears no weight gets to its hold by itself."""
    give = np.ones((len(mechanism), len(mechanism.nodes) + 1))
    for arm in flesh.anatomy.arms:
        is_held = np.zeros(len(mechanism), bool)
        for each in (each for each in holds if each.bone == arm.wrist and not each.bears):
            is_held[each.frames] = True
        share = 1 - smoothstep(frames_from(is_held) * mechanism.step, 0.0, REACHING)
        nodes = np.unique(mechanism.node_of[mechanism.guide.skeleton.subtree(arm.elbow)])
        give[:, nodes] = np.maximum(give[:, nodes], ARM_GIVE ** share[:, None])
    return give


def start_of(mechanism: Mechanism) -> Floats:
    values = np.zeros((len(mechanism), len(mechanism.owners)))
    for node, columns in zip(mechanism.nodes, mechanism.columns, strict=True):
        if node.bend is not None:
            values[:, columns.start] = np.clip(UNLOCK - node.bend, 0.0, UNLOCK)
    return values


def holding(mechanism: Mechanism, holds: Sequence[Hold], size: float) -> list[Term]:
    """Each bone has one hold at a time: a later one replaces an earlier."""
    bones = sorted({each.bone for each in holds})
    shape = len(mechanism), len(bones)
    (places, targets, weights, grips), axes = np.zeros((4, *shape, 3)), np.zeros((*shape, 3, 3))
    turns, stiffness, owners = np.zeros((*shape, 4)) + quaternions.IDENTITY, np.zeros(shape), np.full(shape, -1)
    for number, each in enumerate(holds):
        at, (off, along, slip, turn) = (each.frames, bones.index(each.bone)), each.sigmas
        places[at], targets[at], axes[at], owners[at] = each.places, each.targets, each.axes, number
        weights[at] = each.firmness[:, None] / (np.array([off, along, along]) * size)
        grips[at] = each.firmness[:, None] / (np.array([np.inf, slip, slip]) * size)
        turns[at], stiffness[at] = quaternions.IDENTITY if each.turns is None else each.turns, each.firmness / turn
    grips[:-1] = np.minimum(grips[:-1], grips[1:]) * (owners[:-1] == owners[1:])[..., None]
    nodes, stiff = mechanism.node_of[bones], np.flatnonzero(stiffness.any(0))
    terms: list[Term] = [Held(nodes, places, targets, axes, weights, grips, OUTLIER)] if bones else []
    return terms + ([Turned(nodes[stiff], turns[:, stiff], stiffness[:, stiff])] if len(stiff) else [])
