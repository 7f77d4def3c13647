"""FABRIK, CCD and the Jacobian methods. They share every setting and stage but the step."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, ClassVar

import numpy as np

from ..arrays import Floats, norm, perpendicular, transform, unit
from ..body import chains
from ..body.chains import Chain
from ..errors import IKError
from ..outcome import Outcome, Reason
from ..pose import Pose
from ..scene import Scene
from ..settings import Angle, BoneName, Choice, Count, Factor, Flag, Items, Length, Picker, Quantity
from ..skeleton import Skeleton
from ..solvers.chain import jacobian, loop, sweeps
from ..solvers.chain.problem import Problem
from ..values import Number, Place
from .outcomes import reaching
from .shapes import Capsule, capsules

EFFECTORS = (("head", "The start of the tip bone, which itself does not turn"), ("tail", "The end of the tip bone"))
PREFERENCES = (("animated", "Stay near the animated pose"), ("rest", "Bend least from the rest pose"))
METHODS = (
    ("damped", "Damped least squares: quick, and calm everywhere"),
    ("pseudoinverse", "The least turn that would close the gap"),
    ("transpose", "Down the gradient: simple, and slow to converge"),
)
STEP = Angle("Most that a joint turns in one iteration", low=math.radians(0.01), advanced=True)


@dataclass(frozen=True)
class _Iterative:
    named_bones_only: ClassVar[bool] = True

    root: Annotated[str, BoneName("First bone that turns")]
    tip: Annotated[str, BoneName("Last bone of the chain")]
    target: Annotated[Place, Picker("Where the tip goes")]
    _: KW_ONLY
    effector: Annotated[str, Choice("Which end of the tip bone reaches", EFFECTORS)] = "tail"
    pole: Annotated[Place | None, Picker("Where the middle of the chain points")] = None
    magnet: Annotated[Number, Factor("How far the pole also draws the middle toward itself", advanced=True)] = 0.0
    prefer: Annotated[str, Choice("Which of the many poses that reach is taken", PREFERENCES, advanced=True)] = (
        "animated"
    )
    iterations: Annotated[int, Count("Most iterations of the method itself", high=10_000, advanced=True)] = 20
    tolerance: Annotated[
        Number, Quantity("Near enough, as a share of the chain's length", low=1e-9, high=1.0, advanced=True)
    ] = 1e-5
    max_step: Annotated[Number, STEP] = math.radians(30)
    finish: Annotated[bool, Flag("Close what the method leaves with damped steps, around limits", advanced=True)] = True
    warm_start: Annotated[bool, Flag("Begin each frame from the one before", advanced=True)] = False
    thickness: Annotated[Number, Length("How far the bones stay from obstacles", advanced=True)] = 0.0
    obstacles: Annotated[tuple[Capsule, ...], Items("Spheres and capsules that the chain keeps out of", Capsule)] = ()

    @property
    def step(self) -> loop.Step:
        raise NotImplementedError

    @property
    def whole_clip(self) -> bool:
        return self.warm_start

    @property
    def joins_crowds(self) -> bool:
        return not self.warm_start

    def turning(self, skeleton: Skeleton) -> list[int]:
        bones = skeleton.chain(skeleton.index(self.root), skeleton.index(self.tip))
        if self.effector == "head" and len(bones) < 2:
            raise IKError(f'"{self.tip}" cannot move its own head. Pick a root above it, or the tail as the effector.')
        return bones[:-1] if self.effector == "head" else bones

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        bones, target = self.turning(pose.skeleton), scene.locate(self.target, pose)[:, :3, 3]
        method = loop.Method(self.step, self.iterations, self.finish, least_bend=self.prefer == "rest")
        solved, rounding = pose.copy(), max(1e-12, 4 * float(np.finfo(pose.rotation.dtype).eps))
        if self.prefer == "rest":
            solved.rotation[:, [bone for bone in bones if pose.skeleton.bones[bone].joint.weights.any()]] = [1, 0, 0, 0]
        for again in range(chains.passes(pose, bones[-1])):
            chain = Chain(solved, bones, self._effector(solved))
            problem = self._problem(chain, target, pose, scene)
            if again:
                problem = replace(problem, pole=None)
                method = loop.Method(jacobian.damped, self.iterations, self.finish, retry=False, prepare=False)
            values, reasons = loop.solve(problem, method, self.warm_start and not again)
            solved = chain.posed(values)
            tip = transform(pose.to_world, self._effector(solved))
            reached = norm(chain.local(tip).T - problem.target.T) <= 1.001 * problem.tolerance + rounding
        places = {"tip": tip, "target": target}
        places |= {} if self.pole is None else {"pole": scene.locate(self.pole, pose)[:, :3, 3]}
        outcome = Outcome(norm(tip - target), np.where(reached, Reason.REACHED, reasons), places=places)
        return solved, reaching(outcome, lambda end: transform(end.to_world, self._effector(end)), self.target, scene)

    def resting_places(self, pose: Pose, scene: Scene) -> dict[str, Floats]:
        """The world matrices at which target and pole leave `pose` as it is."""
        bones, tip = self.turning(pose.skeleton), transform(pose.to_world, self._effector(pose))
        target = pose.world_matrices([pose.skeleton.index(self.tip)])[:, 0]
        points = np.concatenate([pose.heads(bones), tip[:, None]], axis=1)
        middle = points[np.arange(len(pose)), Chain(pose, bones, self._effector(pose)).problem(tip, 0.0).middle]
        outward = perpendicular(unit(tip - points[:, 0]), middle - points[:, 0])
        pole = target.copy()
        target[:, :3, 3], pole[:, :3, 3] = tip, middle + 0.5 * norm(np.diff(points, axis=1)).sum(1)[:, None] * outward
        return {"target": target, "pole": pole}

    def _effector(self, pose: Pose) -> Floats:
        tip = pose.skeleton.index(self.tip)
        along = pose.skeleton.bones[tip].length * (self.effector == "tail")
        return transform(pose.matrices([tip])[:, 0], np.array([0.0, along, 0.0]))

    def _problem(self, chain: Chain, target: Floats, given: Pose, scene: Scene) -> Problem:
        problem = chain.problem(target, scene.sample(self.tolerance), scene.sample(self.max_step))
        if self.pole is not None:
            pole = chain.local(scene.locate(self.pole, given)[:, :3, 3])
            problem = replace(problem, pole=pole, magnet=scene.sample(self.magnet))
        if self.obstacles:
            ends, radii = capsules(self.obstacles, given, scene)
            radii = (radii.T + scene.sample(self.thickness)) / chain.world_length
            problem = replace(problem, capsules=chain.local(ends), radii=radii)
        return problem


@dataclass(frozen=True)
class Fabrik(_Iterative):
    """Drag a chain after its target like a rope"""

    type_name: ClassVar[str] = "fabrik"
    label: ClassVar[str] = "FABRIK"

    _: KW_ONLY
    max_step: Annotated[Number, STEP] = math.pi

    @property
    def step(self) -> loop.Step:
        return sweeps.fabrik


@dataclass(frozen=True)
class Ccd(_Iterative):
    """Turn a chain's joints toward its target one by one, from tip to root"""

    type_name: ClassVar[str] = "ccd"
    label: ClassVar[str] = "CCD"

    @property
    def step(self) -> loop.Step:
        return sweeps.ccd


@dataclass(frozen=True)
class Jacobian(_Iterative):
    """Turn all of a chain's joints at once, each as little as it can"""

    type_name: ClassVar[str] = "jacobian"

    _: KW_ONLY
    method: Annotated[str, Choice("How the Jacobian is inverted", METHODS)] = "damped"

    @property
    def step(self) -> loop.Step:
        return {"damped": jacobian.damped, "pseudoinverse": jacobian.pseudoinverse, "transpose": jacobian.transpose}[
            self.method
        ]
