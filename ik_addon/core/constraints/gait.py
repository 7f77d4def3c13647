"""Walking without a clip: steps for any set of legs, from the body's own motion."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Floats, cross, inverted, norm, perpendicular, runs, smoothstep, transform, unit
from ..body import legs, limb
from ..body.anatomy import anatomy_of
from ..body.legs import Leg, LegBones
from ..contacts import travel
from ..contacts.terrain import Terrain
from ..errors import IKError
from ..ground import level
from ..locomotion import stepping
from ..locomotion.stepping import Steps
from ..outcome import Outcome, Reason, Step, drift
from ..pose import Pose
from ..robots.servos import KNEES, Driven, Servo, ServoChain, hinged_legs
from ..scene import Scene
from ..settings import Choice, CurveName, Direction, Factor, Items, Length, Meshes, Quantity
from ..solvers.smooth import smoothest
from ..values import GroundChoice, Number, Triple

PATTERNS = (
    ("auto", "Biped for two legs, trot for four, and else tripod"),
    ("tripod", "Every other leg together"),
    ("ripple", "One leg of each side at a time, from rear to front"),
    ("wave", "One leg at a time, from rear to front"),
    ("trot", "Diagonal pairs"),
    ("crawl", "One leg at a time, with all down in between"),
    ("biped", "Left and right in turn, with both down in between"),
)
SWAYING = ("crawl", "biped")


@dataclass(frozen=True)
class Gait:
    """Make steps for any set of legs from the body's own animation, or along a path"""

    type_name: ClassVar[str] = "gait"
    whole_clip: ClassVar[bool] = True
    has_angles: ClassVar[bool] = True

    pattern: Annotated[str, Choice("The order of the steps", PATTERNS)] = "auto"
    period: Annotated[Number, Quantity("Seconds in which each leg steps once", low=0.05, high=600.0)] = 1.0
    step_height: Annotated[Number, Factor("How high a foot lifts, as a share of its leg's length")] = 0.12
    speed: Annotated[
        Number, Length("Walk ahead or along the path at this speed; zero for the body's own animation")
    ] = 0.0
    path: Annotated[str, CurveName("Curve to walk along, and stop at its end")] = ""
    ground: Annotated[str, Meshes("What to stand on; empty for the visible meshes that are not the character's")] = ""
    ignore: Annotated[str, Meshes("Decoration to leave out of the ground", advanced=True)] = ""
    duty: Annotated[
        Number, Factor("Share of the period that a foot is down; zero for the pattern's own", high=0.98, advanced=True)
    ] = 0.0
    carry: Annotated[Number, Factor("How far the body rises and sinks with its feet", advanced=True)] = 1.0
    sway: Annotated[
        Number, Factor("How far it shifts over the planted feet, in a crawl or a biped walk", advanced=True)
    ] = 0.5
    forward: Annotated[Triple, Direction("Which way the body faces, in the rig's axes", advanced=True)] = (
        0.0,
        -1.0,
        0.0,
    )
    knee: Annotated[str, Choice("Which way servo knees bend, where their range allows both", KNEES, advanced=True)] = (
        "up"
    )
    legs: Annotated[tuple[Leg, ...], Items("The legs that step; none to find them", Leg)] = ()
    servos: Annotated[tuple[Servo, ...], Items("How each joint's servo is mounted, and what it can do", Servo)] = ()

    @property
    def ground_choice(self) -> GroundChoice:
        return GroundChoice(self.ground, self.ignore)

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        for servo in self.servos:
            pose.skeleton.index(servo.bone)
        solved, limbs, size = self._legs(pose, scene)
        skeleton, tops = solved.skeleton, [_joints(each)[0] for each in limbs]
        body = skeleton.common_ancestor([skeleton.bones[top].parent for top in tops])
        if body < 0:
            raise IKError("the legs hang from no one bone. Parent them to a body bone.")
        roots = [
            bone for bone in skeleton.children(-1) if skeleton.bones[bone].deforms or bone in skeleton.lineage(body)
        ]
        # The stance is that of the first frame, as if the body were at rest, and level whatever the object does.
        at_rest = skeleton.rest[body] @ inverted(solved[:1].world_matrices([body])[0, 0])
        stance = transform(at_rest, np.array([_foot(each, solved[:1])[0] for each in limbs]))
        scale, stage = float(norm(pose.to_world[0, :3, 0])), self._stage(pose)
        motion = self._travel(stage, scene, size)
        for bone in roots:
            solved.carry(bone, motion)
        stage = motion @ stage
        neutral = transform(stage, stance[:, None])
        own = solved.heads([body])[:, 0] - transform(stage, skeleton.rest[body, :3, 3])
        neutral += smoothest(own * LEVEL, self._period(scene).mean() / scene.step / 2)  # a root bone may travel too

        soles = [_sole(each, solved, scene) * scale for each in limbs]
        ground = scene.grounds.get(self.ground_choice) or level(float((neutral[:, 0, 2] - soles).min()))
        pattern = self.pattern if self.pattern != "auto" else {2: "biped", 4: "trot"}.get(len(limbs), "tripod")
        ahead = self._ahead(stage[:1])[0]
        lags, duty = stepping.timing(
            pattern, (neutral[:, 0] - neutral[:, 0].mean(0)) @ np.column_stack([ahead, cross(UP, ahead)])
        )
        phase = np.concatenate([[0.0], np.cumsum(scene.step / self._period(scene)[1:])])
        terrain, duty = Terrain(ground, np.arange(len(pose)), size), float(scene.sample(self.duty)[0]) or duty
        walks = [
            stepping.steps(each - sole * UP, phase - lag, duty, scene.sample(self.step_height), terrain)
            for each, lag, sole in zip(neutral, lags, soles, strict=True)
        ]
        if self.ground and all(each.groundless.all() for each in walks):
            raise IKError(
                f'the ground "{self.ground}" is nowhere under the feet. Move it under the path, or pick another.'
            )
        targets = np.array([each.path + sole * UP for each, sole in zip(walks, soles, strict=True)])

        shift = self._shift(
            solved, limbs, walks, neutral - np.array(soles)[:, None, None] * UP, targets, pattern, scene
        )
        for bone in roots:
            solved.carry(bone, travel.rigid(quaternions.IDENTITY, np.zeros_like(shift), shift))
        driven = [self._reach(solved, *each, stage, scene, size) for each in zip(limbs, walks, targets, strict=True)]
        planted = np.array([each.planted for each in walks])
        margin = stepping.margin(
            solved.heads([body])[:, 0] if len(limbs) > 2 else solved.heads(tops).mean(1), targets, planted
        )
        reasons = np.max([each.reasons for each in driven], axis=0)
        reasons[(reasons == 0) & np.any([each.groundless & each.planted for each in walks], axis=0)] = Reason.NO_GROUND
        prints = tuple(
            Step(
                skeleton.names[_joints(each)[-1]],
                np.arange(span.start, span.stop),
                span.start,
                walk.path[span.start] + stepping.PAD * size,
                ahead,
            )
            for each, walk in zip(limbs, walks, strict=True)
            for span in runs(walk.planted)
        )

        tips = [bone.parent for bone in skeleton.bones[len(pose.skeleton) :]]

        def feet_of(posed: Pose) -> Floats:
            tipped = legs.with_tips(posed, tips)
            return np.stack([_foot(each, tipped) for each in limbs], axis=1)

        walking, missed = solved.of_first(pose.skeleton), np.max([each.missed for each in driven], axis=0)
        return walking, Outcome(
            missed,
            reasons,
            tuple(note for each in driven for note in each.notes),
            places={skeleton.names[_joints(each)[-1]]: target for each, target in zip(limbs, targets, strict=True)},
            steps=prints,
            figures={"least stability margin": float(margin.min())},
            traces=tuple(trace for each in driven for trace in each.traces),
            gap=drift(feet_of, walking, missed, planted.T),
        )

    def _period(self, scene: Scene) -> Floats:
        return scene.sample(self.period)

    def _legs(self, pose: Pose, scene: Scene) -> tuple[Pose, list[ServoChain | LegBones], float]:
        """A copy of the pose `with_tips`, the legs, and their mean length."""
        skeleton, wanted = pose.skeleton, {pose.skeleton.index(leg.foot) for leg in self.legs}
        hinged = [ends for ends in hinged_legs(skeleton) if not wanted or ends[1] in wanted]
        if len(hinged) >= max(len(wanted), 2):
            servos = [ServoChain(skeleton, root, tip, skeleton.bones[tip].length) for root, tip in hinged]
            return (
                pose.copy(),
                list(servos),
                float(np.mean([each.length for each in servos]) * norm(pose.to_world[0, :3, 0])),
            )
        anatomy = anatomy_of(pose, scene.skin, self.legs)
        return legs.with_tips(pose, anatomy.tips).copy(), list(anatomy.legs), anatomy.leg

    def _stage(self, pose: Pose) -> Floats:
        """The object's place without its tilt."""
        axes = pose.to_world[0, :3, :3] / norm(pose.to_world[0, :3, :3].T)
        axis = int(np.abs(axes[2]).argmax())
        up = pose.to_world[:, :3, axis] * np.sign(axes[2, axis])
        return travel.rigid(quaternions.between(up, UP), pose.to_world[:, :3, 3], np.zeros(3)) @ pose.to_world

    def _ahead(self, stage: Floats) -> Floats:
        """Where the body faces in the world, on each frame."""
        ahead = unit(stage[:, :3, :3] @ self.forward)
        if norm(ahead[0] * LEVEL) > 0.1:
            return perpendicular(UP, ahead)
        if tuple(self.forward) != Gait.forward:
            level_axes = " or ".join(
                name for name, axis in zip("xyz", stage[0, :3, :3].T, strict=True) if abs(unit(axis)[2]) < 0.5
            )
            raise IKError(f"forward points straight up or down. Give a level direction, along this rig's {level_axes}.")
        return perpendicular(UP, stage[:, :3, 2] * -np.sign(ahead[0, 2]))  # a rig with Y up faces Z

    def _travel(self, stage: Floats, scene: Scene, size: float) -> Floats:
        """The motion that walks the body ahead or along the path, from a stand to a stand."""
        speed, centre = scene.sample(self.speed), stage[:, :3, 3]
        speed = speed if speed.any() or not self.path else 0.3 * size / self._period(scene)
        seconds = (scene.frames - scene.frames[0]) / scene.fps / self._period(scene).mean()
        rate = speed * smoothstep(seconds, 0.0, 1.5)
        distance = np.concatenate([[0.0], np.cumsum(rate[1:] + rate[:-1])]) * scene.step / 2
        ahead = self._ahead(stage)
        if not self.path:
            return travel.rigid(quaternions.IDENTITY, centre, distance[:, None] * ahead)
        path = scene.curve(self.path)
        path = replace(path, points=path.points * LEVEL)
        if not path.closed:
            # Over the last stride it brakes evenly.
            braking = np.minimum(speed.max() * self._period(scene).mean(), path.length / 2)
            late = np.clip(distance - (path.length - braking), 0.0, 2 * braking)
            distance = np.minimum(distance, path.length - braking) + late - late**2 / (4 * braking)
        around = [path.at(distance + each * size)[0] for each in (-0.15, 0.0, 0.15)]
        turn = quaternions.between(ahead, around[2] - around[0], UP)
        return travel.rigid(turn, centre, (np.mean(around, axis=0) - centre) * LEVEL)

    def _shift(
        self,
        pose: Pose,
        limbs: list[ServoChain | LegBones],
        walks: list[Steps],
        neutral: Floats,
        targets: Floats,
        pattern: str,
        scene: Scene,
    ) -> Floats:
        """The body's rise with its feet, its sway over them, and the crouch that its legs need to reach."""
        frames, footing = self._period(scene).mean() / scene.step, np.array([each.footing for each in walks])
        shift = np.zeros((len(pose), 3))
        if pattern in SWAYING:
            down = np.array([each.planted for each in walks])[..., None]
            lean = (footing * down).sum(0) / np.maximum(down.sum(0), 1) - footing.mean(0)
            shift = (
                smoothest(lean * LEVEL * down.any(0), frames / 16)
                * (scene.sample(self.sway) * (2 if len(limbs) > 2 else 0.4))[:, None]
            )
        guide = smoothest((footing - neutral)[..., 2].mean(0), frames / 4) * scene.sample(self.carry)
        rooms = [np.full(len(pose), np.inf)]
        for each, target in zip(limbs, targets, strict=True):
            if isinstance(each, LegBones):
                joints = pose.heads(each.joints)
            elif scene.sample(self.carry).any():
                trial = pose.copy()  # the coxa's turn decides where the rest of the leg starts
                each.reach(trial, target - shift - guide[:, None] * UP, self.knee, (), scene)
                joints = np.concatenate([trial.heads(each.bones[1:]), each.foot(trial)[:, None]], axis=1)
            else:
                continue
            reach = (0.98 if isinstance(each, LegBones) else 0.95) * norm(np.diff(joints, axis=1)).sum(1)
            rooms.append(_headroom(joints[:, 0] + shift, target, reach, joints[:, 0, 2] - joints[:, -1, 2]))
        shift[:, 2] = guide + smoothest(np.zeros(len(pose)), frames / 6, upper=np.min(rooms, axis=0) - guide)
        return shift

    def _reach(
        self,
        pose: Pose,
        leg: ServoChain | LegBones,
        walk: Steps,
        target: Floats,
        stage: Floats,
        scene: Scene,
        size: float,
    ) -> Driven:
        if isinstance(leg, ServoChain):
            return leg.reach(pose, target, self.knee, self.servos, scene)
        limited = limb.reach(pose, leg.joints, leg.hinges, target)
        if pose.skeleton.bones[leg.ankle].length:
            turns = quaternions.continuous(quaternions.from_matrix(stage))
            heading = np.column_stack([np.interp(walk.moment, np.arange(len(pose)), column) for column in turns.T])
            frames = np.tile(np.eye(4), (len(pose), 1, 1))
            frames[:, :3, :3] = (
                quaternions.to_matrix(quaternions.normalized(heading)) * np.sign(np.linalg.det(stage))[:, None, None]
            )
            limb.match_rotation(pose, leg.ankle, frames @ pose.skeleton.rest[leg.ankle], np.ones(len(pose)))
        missed = norm(_foot(leg, pose) - target)
        reasons = np.select([missed < 1e-4 * size, limited], [Reason.REACHED, Reason.JOINT_LIMIT], Reason.OUT_OF_REACH)
        return Driven(missed, reasons, [], [])


def _joints(leg: ServoChain | LegBones) -> list[int]:
    return leg.bones if isinstance(leg, ServoChain) else list(leg.joints)


def _foot(leg: ServoChain | LegBones, pose: Pose) -> Floats:
    return leg.foot(pose) if isinstance(leg, ServoChain) else pose.heads([leg.ankle])[:, 0]


def _sole(leg: ServoChain | LegBones, pose: Pose, scene: Scene) -> float:
    """How far the ankle is above the lowest point of its foot at rest, in the rig's units."""
    if isinstance(leg, ServoChain):
        return 0.0
    skeleton, up = pose.skeleton, pose.to_world[0, 2, :3] / norm(pose.to_world[0, 2, :3])
    points = skeleton.rest[skeleton.subtree(leg.ankle), :3, 3]
    if scene.skin is not None:
        points = np.vstack([points, scene.skin.positions[scene.skin.share(skeleton.subtree(leg.ankle)) > 0.5]])
    return float(skeleton.rest[leg.ankle, :3, 3] @ up - (points @ up).min())


def _headroom(hip: Floats, ankle: Floats, reach: Floats, own_drop: Floats) -> Floats:
    """How far a hip may rise before the leg no longer reaches; negative if it must sink.

    Sinking does little for a leg that is short sideways, so it ends at half of the clip's `own_drop`.
    """
    sideways = norm((ankle - hip) * LEVEL)
    upright = np.sqrt(np.maximum(reach**2 - sideways**2, np.maximum(own_drop / 2, 0.0) ** 2))
    return ankle[..., 2] + upright - hip[..., 2]
