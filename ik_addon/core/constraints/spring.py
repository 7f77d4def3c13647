"""Hair, tails and cloth strips that swing."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from .. import progress, quaternions
from ..arrays import Floats, Ints, inverted, norm, resampled, transform, unit
from ..body import chains
from ..outcome import Outcome, Reason
from ..pose import Pose
from ..scene import Scene
from ..settings import BoneName, Direction, Factor, Flag, Items, Length, Picker, Quantity
from ..skeleton import Skeleton
from ..solvers import spring
from ..values import Number, Place, Triple
from .finishing import branch
from .shapes import Capsule, capsules

LOOP_ROLL = 6.0  # seconds of earlier rounds, after which a loop has all but settled


@dataclass(frozen=True)
class Spring:
    """Let bones lag and swing, as VRM spring bones do"""

    type_name: ClassVar[str] = "spring"
    whole_clip: ClassVar[bool] = True

    root: Annotated[str, BoneName("First bone that swings")]
    tip: Annotated[str, BoneName("Last bone that swings; empty for all that hang from the root")] = ""
    stiffness: Annotated[Number, Length("Pull toward the animated pose, as a distance each second")] = 1.0
    drag: Annotated[Number, Factor("Share of its speed that a joint loses each 1/60 s")] = 0.4
    gravity: Annotated[Number, Length("Pull along the gravity direction, as a distance each second")] = 0.0
    radius: Annotated[Number, Length("How far the joints stay from colliders")] = 0.0
    loop: Annotated[bool, Flag("The clip's last frame repeats its first, and so should the swing")] = False
    gravity_direction: Annotated[Triple, Direction("In the world", advanced=True)] = (0.0, 0.0, -1.0)
    center: Annotated[
        Place | None, Picker("Something whose own motion causes no swing, such as the root bone", advanced=True)
    ] = None
    pre_roll: Annotated[Number, Quantity("Seconds to settle in before the first frame", high=60.0, advanced=True)] = 1.0
    colliders: Annotated[tuple[Capsule, ...], Items("Spheres and capsules that the joints keep out of", Capsule)] = ()

    def turning(self, skeleton: Skeleton) -> list[int]:
        return branch(skeleton, self.root, self.tip)

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        skeleton, bones = pose.skeleton, self.turning(pose.skeleton)
        ends, radii = capsules(self.colliders, pose, scene)
        radii = radii + scene.sample(self.radius)[:, None]
        clock = _Clock(pose, scene, bones[0], self.loop, float(scene.sample(self.pre_roll)[0]))
        space = (
            np.tile(np.eye(4), (len(pose), 1, 1))
            if self.center is None
            else quaternions.rigid_part(scene.locate(self.center, pose))
        )
        to_space = inverted(clock.placed(space)) if self.center is not None else space[:1]
        stiffness, drag, gravity = (
            clock.numbers(scene.sample(each)) for each in (self.stiffness, self.drag, self.gravity)
        )
        falling = to_space[:, :3, :3] @ unit(np.array(self.gravity_direction, float)) * gravity[:, None]
        shapes = transform((to_space @ clock.laps)[:, None, None], clock.numbers(ends)), clock.numbers(radii)

        solved, given = pose.copy(), pose.world_matrices(bones)
        carried: dict[int, Floats] = {}  # how far the springs above have moved each bone, on each step
        inside: Floats = np.zeros(len(pose))
        for column, bone in enumerate(bones):
            progress.report(column / len(bones))
            tail, above = _tail(pose, bone, bones), carried.get(skeleton.bones[bone].parent, np.eye(4))
            matrices = above @ to_space @ clock.placed(given[:, column])
            heads, rests = matrices[:, :3, 3], (matrices[:, :3, :3] @ clock.numbers(tail)[..., None])[..., 0]
            spans = spring.swing(heads, rests, unit(rests) * stiffness[:, None] + falling, drag, *shapes)
            turn: Floats = np.tile(np.eye(4), (len(heads), 1, 1))
            turn[:, :3, :3] = quaternions.to_matrix(quaternions.between(rests, spans))
            turn[:, :3, 3] = heads - transform(turn, heads)
            carried[bone] = turn @ above

            own = solved.world_matrices([bone])[:, 0]
            present = transform(own, tail) - own[:, :3, 3]
            wanted: Floats = unit(clock.on_frames(spans, space[:, :3, :3])) * norm(present)[:, None]
            wanted = spring.cleared(own[:, :3, 3], wanted, ends, radii)
            to_rig = inverted(pose.to_world[:, :3, :3])
            solved.turn(bone, quaternions.between(*((to_rig @ each[..., None])[..., 0] for each in (present, wanted))))
            chains.obey_limits(solved, [bone])
            tips = transform(solved.world_matrices([bone])[:, 0], tail)[:, None]
            inside = np.maximum(inside, (radii - norm(tips - spring.nearest_on(ends, tips))).max(1, initial=0.0))
        return solved, Outcome(
            inside, np.where(inside > 1e-4 * radii.max(initial=1e-9), Reason.OBSTACLE, Reason.REACHED)
        )


class _Clock:
    """The fixed steps, with the pre-roll before them: the first pose held, or the loop's earlier rounds."""

    def __init__(self, pose: Pose, scene: Scene, root: int, loop: bool, pre_roll: float) -> None:
        last, self._loops = len(pose) - 1, loop and len(pose) > 2
        self._first = round(max(pre_roll, LOOP_ROLL * self._loops) * spring.RATE)
        self._frames = np.arange(len(pose)) * scene.step * spring.RATE + self._first
        places = np.arange(-self._first, np.ceil(last * scene.step * spring.RATE) + 3) / spring.RATE / scene.step
        self._lap: Floats = np.eye(4)
        self.laps = self._lap[None]
        self._places: Floats = np.clip(places, 0, last)
        if self._loops:
            first, final = pose[np.array([0, -1])].world_matrices([root])[:, 0]
            self._lap = quaternions.rigid_part(final) @ inverted(quaternions.rigid_part(first))
            rounds: Ints = np.floor(places / last - 1e-9).astype(int)
            powers = [np.linalg.matrix_power(self._lap, each) for each in range(rounds.min(), rounds.max() + 1)]
            self._places, self.laps = places - rounds * last, np.array(powers)[rounds - rounds.min()]

    def numbers(self, values: Floats) -> Floats:
        return resampled(values, self._places)

    def placed(self, matrices: Floats) -> Floats:
        return self.laps @ self.numbers(matrices)

    def on_frames(self, spans: Floats, to_world: Floats) -> Floats:
        found = (to_world @ resampled(spans, self._frames)[..., None])[..., 0]
        if self._loops:
            found += np.linspace(0.0, 1.0, len(found))[:, None] * (self._lap[:3, :3] @ found[0] - found[-1])
        return found


def _tail(pose: Pose, bone: int, bones: list[int]) -> Floats:
    """The next joint in the bone's own space: its first child's head, as imported bones often point elsewhere."""
    skeleton = pose.skeleton
    children = sorted(skeleton.children(bone), key=lambda child: child not in bones)
    if children and norm(skeleton.offsets[children[0], :3, 3]) > 1e-6 * skeleton.bones[bone].length:
        moved = pose.translation[:, children[0]] * (not skeleton.bones[children[0]].connected)
        return transform(skeleton.offsets[children[0]], moved)
    return np.tile([0.0, skeleton.bones[bone].length, 0.0], (len(pose), 1))
