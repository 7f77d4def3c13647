"""Making a loop of a cycle: closing its seam, and giving it a straight course."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .. import quaternions
from ..arrays import UP, Floats, applied, inverted, norm
from ..body.anatomy import Anatomy
from ..body.reference import orient_in_world
from ..pose import Pose

EASE = 0.25  # seconds on each side of the seam over which a difference in speed is taken up
KEYED = 1e-6  # a channel that changes by less is not animated


class Course(NamedTuple):
    """A steady motion over the floor: an arc, which may climb. Level points and directions are complex numbers."""

    start: complex
    velocity: complex = 0j  # for each cycle, as it sets out
    turn: float = 0.0  # radians in each cycle
    rise: float = 0.0
    heading: float = 0.0  # as it sets out

    def at(self, cycles: Floats) -> Floats:
        """Matrices `(frames, 4, 4)` that take the origin along it."""
        half = self.turn * cycles / 2
        places = self.start + self.velocity * cycles * np.exp(1j * half) * np.sinc(half / np.pi)
        matrices = np.tile(np.eye(4), (len(cycles), 1, 1))
        matrices[:, :3, :3] = quaternions.to_matrix(quaternions.about(UP, self.heading + 2 * half))
        matrices[:, :3, 3] = np.column_stack([places.real, places.imag, self.rise * cycles])
        return matrices


def level(vectors: Floats) -> complex:
    return complex(vectors[0], vectors[1])


def course_of(cycle: Pose, anatomy: Anatomy, headings: Floats) -> Course:
    """The course that takes a cycle's first frame to its last. `headings` are the trunk's, and count whole turns."""
    ends = cycle[np.array([0, -1])]
    hips = ends.heads(anatomy.hips).mean(1)
    joints = ends.heads([joint for joint in anatomy.joints if joint < len(cycle.skeleton)]) - hips[:, None]
    first, last = joints[..., 0] + 1j * joints[..., 1]
    fitted = float(np.angle(np.vdot(first, last)))  # the turn that best lays all joints on each other
    turn = fitted + 2 * np.pi * round((headings[-1] - headings[0] - fitted) / (2 * np.pi))
    # A cycle that comes full circle has a chord that says nothing of its speed, and is taken to turn on the spot.
    chord = level(hips[1] - hips[0]) * (abs(turn) < 1.5 * np.pi)
    velocity = chord * np.exp(-0.5j * turn) / np.sinc(min(abs(turn), 1.5 * np.pi) / (2 * np.pi))
    return Course(level(hips[0]), complex(velocity), turn, float(hips[1, 2] - hips[0, 2]))


@dataclass(frozen=True)
class Carriers:
    """The bones by which a clip's body is moved as a whole."""

    roots: tuple[int, ...]  # those above the body, from the top down
    body: tuple[int, ...]  # the pelvis, and the animated controls beside it
    is_rooted: bool  # whether the clip's travel is on a root, or on the rig itself

    @classmethod
    def of(cls, pose: Pose, anatomy: Anatomy) -> Self:
        skeleton = pose.skeleton
        changes = np.ptp(quaternions.continuous(pose.rotation), axis=0).max(1) + np.ptp(pose.translation, axis=0).max(1)
        roots, body = [bone for bone in skeleton.above(anatomy.carriers) if bone not in anatomy.carriers], list[int]()
        for bone in range(len(skeleton)):
            is_moved = bone in anatomy.carriers or (changes[bone] > KEYED and bone not in roots)
            if is_moved and not set(skeleton.lineage(bone)) & set(body):
                body.append(bone)
        is_rooted = bool(roots) and max(changes[roots].max(), np.ptp(pose.to_world, axis=0).max()) > KEYED
        return cls(tuple(roots), tuple(body), bool(is_rooted))

    def moved(self, pose: Pose, motion: Floats, stage: Floats, root_motion: Floats | None = None) -> Pose:
        """The body after a `motion` in the world, on a rig that stands at `stage`.

        A root that has the clip's travel goes by `root_motion` from its rest.
        """
        wanted = dict(zip(self.body, np.swapaxes(motion[:, None] @ pose.world_matrices(self.body), 0, 1), strict=True))
        solved = replace(pose, to_world=np.broadcast_to(stage, pose.to_world.shape)).copy()
        if self.is_rooted:
            solved.translation[:, self.roots], solved.rotation[:, self.roots] = 0.0, quaternions.IDENTITY
            if root_motion is not None:
                solved.carry(self.roots[0], root_motion)
        for bone, matrices in wanted.items():
            orient_in_world(solved, bone, quaternions.from_matrix(matrices))
            if not pose.skeleton.bones[bone].connected:
                solved.shift(bone, applied(inverted(stage[:3, :3]), matrices[:, :3, 3] - solved.heads([bone])[:, 0]))
        return solved


def closed(pose: Pose, step: float, in_speed: bool = True) -> Pose:
    """A cycle that stays in place, with its last frame made its first, and each channel as fast on both sides."""
    ease, rotation = EASE / step * in_speed, quaternions.continuous(pose.rotation)
    turns = quaternions.to_vector(quaternions.multiply(rotation[1:], quaternions.inverse(rotation[:-1])))
    seam = quaternions.to_vector(quaternions.multiply(rotation[0], quaternions.inverse(rotation[-1])))
    translation, scale = (
        each + _corrections(each[0] - each[-1], np.diff(each, axis=0), ease) for each in (pose.translation, pose.scale)
    )
    rotation = quaternions.multiply(quaternions.from_vector(_corrections(seam, turns, ease)), rotation)
    return Pose(pose.skeleton, translation, rotation, scale, pose.to_world).copy()


def _corrections(gap: Floats, steps: Floats, ease: float) -> Floats:
    """What to add to channels that end `gap` short of their start, and change by `steps` from frame to frame.

    Half the gap goes to each end along a straight line, which changes no acceleration. The jump in speed goes in a bump
    on each side, which leaves the seam with the mean acceleration of its neighbours.
    """
    count = len(steps)
    frames = np.arange(count + 1.0)[:, None, None]
    line, width = gap * (frames / count - 0.5), min(ease, count / 2)
    if width < 2:
        return line
    jump = steps[0] - steps[-1] - (steps[1] - steps[0] + steps[-1] - steps[-2]) / 2
    away = np.minimum(frames, count - frames)
    bump = away * np.maximum(1 - away / width, 0.0) ** 2
    # The bumps bend the neighbours too.
    return line - jump * bump / (4 * bump[1] - bump[2])


def gap_of(pose: Pose, joints: list[int]) -> float:
    """How far the furthest joint of a cycle that stays in place ends from where it starts."""
    return float(norm(np.diff(pose[np.array([0, -1])].heads(joints), axis=0)).max())
