"""Driving a rig from another armature, whatever their rest poses, bone rolls and proportions."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Floats, angle_between, inverted, norm, transform, unit
from ..body import chains, humanoid
from ..body.humanoid import Humanoid
from ..errors import IKError
from ..outcome import Outcome, Reason
from ..pose import Pose
from ..scene import Scene
from ..settings import ArmatureName, BoneName, Factor, Flag, Items, SourceBone
from ..skeleton import Skeleton
from ..values import Number

POSTURE = ("spine", "neck", "head", "collar")  # these keep the rig's own rest shape; limbs point as the source's do
MOST_TILT = np.radians(35)  # a foot that always stands further from its rest pose is not standing


@dataclass(frozen=True)
class Pair:
    bone: Annotated[str, BoneName("Bone that is driven")]
    source: Annotated[str, SourceBone("Bone that drives it; empty to leave it alone")] = ""
    share: Annotated[Number, Factor("How much of that bone's turn from its parent is taken")] = 1.0


@dataclass(frozen=True)
class Retarget:
    """Drive the rig from another armature, keeping its own rest pose and proportions"""

    type_name: ClassVar[str] = "retarget"

    source: Annotated[str, ArmatureName("Armature that plays the clip")] = ""
    travel: Annotated[bool, Flag("Move the hips as the source's do, scaled by the length of the legs")] = True
    pairs: Annotated[tuple[Pair, ...], Items("Bones to map by hand; the others map by themselves", Pair)] = ()

    def mapped(self, skeleton: Skeleton, source: Skeleton) -> list[Pair]:
        """Every pair, from parent to child."""
        found: dict[str, Pair] = {}
        try:
            found = {pair.bone: pair for pair in _automatic(skeleton, source)}
        except IKError:
            # Two rigs of one kind need not be human.
            found = {name: Pair(name, name) for name in skeleton.names if name in source.names}
            if not self.pairs and 2 * len(found) < min(len(skeleton), len(source)):
                raise
        found |= {pair.bone: pair for pair in self.pairs}
        return sorted((pair for pair in found.values() if pair.source), key=lambda pair: skeleton.index(pair.bone))

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        if not self.source:
            raise IKError('"source" is not set. Pick the armature that plays the clip.')
        source, skeleton = scene.rig(self.source), pose.skeleton
        pairs = scene.learnt("pairs", lambda: self.mapped(skeleton, source.skeleton))
        drivers = {skeleton.index(pair.bone): source.skeleton.index(pair.source) for pair in pairs}
        bodies = scene.learnt("bodies", lambda: _bodies(skeleton, source.skeleton))
        # From here on the source is seen in this rig's space, in which its bones have turned from rest by `turns`.
        seen = np.linalg.solve(pose.to_world[:, None], source.world_matrices())
        turns = quaternions.from_matrix(seen @ inverted(source.skeleton.rest))
        aims = _aims(skeleton, source.skeleton, drivers, bodies)
        offsets = scene.learnt("offsets", lambda: _offsets(pose, source, drivers, aims, bodies))

        solved, limited = pose.copy(), np.zeros(len(pose), bool)
        for pair, (bone, driver) in zip(pairs, drivers.items(), strict=True):
            above = turns[:, max(source.skeleton.bones[driver].parent, 0)]
            turn = quaternions.slerp(above, turns[:, driver], scene.sample(pair.share))
            solved.orient(bone, quaternions.multiply(turn, offsets[bone]))
            if bone in aims:
                # Bones between the mapped ones may turn too, so the rest poses alone do not settle the direction.
                own, wanted = (
                    solved.matrices([bone, aims[bone]])[..., :3, 3],
                    seen[:, [driver, drivers[aims[bone]]]][..., :3, 3],
                )
                solved.turn(bone, quaternions.between(own[:, 1] - own[:, 0], wanted[:, 1] - wanted[:, 0]))
            limited |= chains.obey_limits(solved, [bone])
        if self.travel and drivers:
            _move_hips(solved, source, drivers, bodies, scene)
        return solved, Outcome(np.zeros(len(pose)), np.where(limited, Reason.JOINT_LIMIT, Reason.REACHED))


def _bodies(skeleton: Skeleton, source: Skeleton) -> tuple[Humanoid, Humanoid] | None:
    with suppress(IKError):
        return humanoid.find(skeleton), humanoid.find(source)
    return None


def _automatic(skeleton: Skeleton, source: Skeleton) -> list[Pair]:
    own, other = humanoid.find(skeleton), humanoid.find(source)
    pairs = [Pair(skeleton.names[own.hips], source.names[other.hips])]
    for part, bones in own.parts.items():
        drivers = other.parts.get(part, [])
        if part in ("spine", "neck") and drivers:
            # Spines of different counts share the bend out evenly.
            places = np.arange(1, len(bones) + 1) * len(drivers) / max(len(bones), 1)
            for bone, place in zip(bones, places, strict=True):
                index = int(np.ceil(place - 1e-9)) - 1
                pairs.append(Pair(skeleton.names[bone], source.names[drivers[index]], float(place - index)))
        else:
            pairs += [Pair(skeleton.names[a], source.names[b]) for a, b in zip(bones, drivers, strict=False)]
    return pairs


def _aims(
    skeleton: Skeleton, source: Skeleton, drivers: dict[int, int], bodies: tuple[Humanoid, Humanoid] | None
) -> dict[int, int]:
    """The bones that point as their drivers do, each with the one mapped bone that it points at."""
    kept: set[int] = set()
    if bodies:
        parts = bodies[0].parts
        kept = {bodies[0].hips, *(bone for part in parts if part.split()[-1] in POSTURE for bone in parts[part])}
        kept |= {bone for part in parts if part.split()[-1] in ("leg", "arm") for bone in parts[part][2:]}
    below: dict[int, list[int]] = {}
    for bone in drivers:
        if above := [each for each in skeleton.lineage(bone)[:-1] if each in drivers]:
            below.setdefault(above[-1], []).append(bone)
    return {
        bone: child
        for bone, (child, *others) in below.items()
        if not others and bone not in kept and drivers[bone] in source.lineage(drivers[child])[:-1]
        if min(norm(_span(skeleton, bone, child)), norm(_span(source, drivers[bone], drivers[child]))) > 0
    }


def _span(skeleton: Skeleton, bone: int, child: int) -> Floats:
    return skeleton.rest[child, :3, 3] - skeleton.rest[bone, :3, 3]


def _offsets(
    pose: Pose, source: Pose, drivers: dict[int, int], aims: dict[int, int], bodies: tuple[Humanoid, Humanoid] | None
) -> dict[int, Floats]:
    """Each bone's rotation, in the source rig's space, were this rig posed like the source's rest pose."""
    skeleton, standing = pose.skeleton, humanoid.facing(source.skeleton, source.to_world[0])
    facing = quaternions.from_matrix(standing @ humanoid.facing(skeleton, pose.to_world[0]).T)
    feet = [bodies[0].parts[f"{side} leg"][2] for side in humanoid.SIDES] if bodies else []
    posed: dict[int, Floats] = {}
    for bone, driver in drivers.items():
        turn = next((posed[each] for each in skeleton.lineage(bone)[::-1] if each in posed), facing)
        if bone in aims:
            own = quaternions.rotate(turn, _span(skeleton, bone, aims[bone]))
            turn = quaternions.multiply(
                quaternions.between(own, _span(source.skeleton, driver, drivers[aims[bone]])), turn
            )
        elif bone in feet:
            # The source's rest pose may not have its feet flat, but its stances do.
            up = _standing_up(source, driver)
            up = up if angle_between(up, standing[:, 2]) < MOST_TILT else standing[:, 2]
            turn = quaternions.multiply(quaternions.between(standing[:, 2], up), facing)
        posed[bone] = turn
    return {
        bone: quaternions.multiply(turn, quaternions.from_matrix(skeleton.rest[bone])) for bone, turn in posed.items()
    }


def _standing_up(source: Pose, foot: int) -> Floats:
    """The direction in the source's rest space that is up while this foot is low and still."""
    matrices = source.world_matrices([foot])[:, 0]
    ups = unit(np.linalg.solve(matrices[:, :3, :3], UP[:, None][None])[..., 0]) @ source.skeleton.rest[foot, :3, :3].T
    speed = norm(np.gradient(matrices[:, :3, 3], axis=0)) if len(source) > 1 else np.zeros(1)
    low = np.flatnonzero(
        matrices[:, 2, 3] <= np.quantile(matrices[:, 2, 3], 0.4) + 1e-9 * np.abs(matrices[:, 2, 3]).max()
    )
    return unit(np.median(ups[low[speed[low] <= np.median(speed[low])]], axis=0))


def _move_hips(
    solved: Pose, source: Pose, drivers: dict[int, int], bodies: tuple[Humanoid, Humanoid] | None, scene: Scene
) -> None:
    skeleton, hips = solved.skeleton, bodies[0].hips if bodies else min(drivers)
    if hips not in drivers:
        return
    scales = [float(np.cbrt(abs(np.linalg.det(each.to_world[0])))) for each in (solved, source)]
    if bodies:
        legs = [np.array([body.parts[f"{side} leg"][:3] for side in humanoid.SIDES]) for body in bodies]
        ratio = (
            humanoid.leg_length(skeleton, bodies[0])
            * scales[0]
            / (humanoid.leg_length(source.skeleton, bodies[1]) * scales[1])
        )
        own, other = solved.heads(legs[0][:, 0].tolist()).mean(1), source.heads(legs[1][:, 0].tolist()).mean(1)
        floor = scene.learnt("floor", lambda: np.quantile(source.heads(legs[1][:, 2].tolist())[..., 2].min(1), 0.3))
        ankles = transform(solved.to_world, skeleton.rest[legs[0][:, 2], :3, 3].mean(0))
        origin, other_origin = solved.to_world[:, :3, 3] * LEVEL + ankles * UP, floor * UP
        other_origin = other_origin + scene.learnt("origin", lambda: source.to_world[0, :3, 3] * LEVEL)
    else:
        pairs = ((skeleton, list(drivers)), (source.skeleton, list(drivers.values())))
        sizes = [
            norm(np.ptp(each.rest[bones, :3, 3], axis=0)) * scale
            for (each, bones), scale in zip(pairs, scales, strict=True)
        ]
        ratio = float(sizes[0] / sizes[1]) if sizes[1] else 1.0
        own, other = solved.heads([hips])[:, 0], source.heads([drivers[hips]])[:, 0]
        origin = transform(solved.to_world, skeleton.rest[hips, :3, 3])
        other_origin = scene.learnt(
            "origin", lambda: transform(source.to_world[0], source.skeleton.rest[drivers[hips], :3, 3])
        )
    movable = next(bone for bone in skeleton.lineage(hips)[::-1] if not skeleton.bones[bone].connected)
    step = origin + ratio * (other - other_origin) - own
    solved.shift(movable, np.linalg.solve(solved.to_world[:, :3, :3], step[..., None])[..., 0])
