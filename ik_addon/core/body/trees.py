"""Bones of a pose as a mechanism for the tree solver, and back."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from .. import quaternions
from ..arrays import Floats, norm, transform, unit
from ..joints import Joint
from ..pose import Pose
from ..solvers.chain import lanes
from ..solvers.linkage import Link, place
from .chains import limits_of, to_lanes, upright

STRAIGHTEST = 0.1  # radians: a knee is not straightened further than this
TRAVEL = 4.0  # a slide by the mechanism's own size is as unwelcome as this many radians, squared


@dataclass(frozen=True, eq=False)
class Freedom:
    """One coordinate. Arrays have a value for each frame, or one for all."""

    name: str
    slides: bool
    start: Floats
    low: Floats
    high: Floats
    inertia: float


class Tree:
    """`bones` and their joints, in the world, about `origin` and in units of `size`.

    A pose that is the same on every frame is taken once. `knees` are bones without limits that bend one way only,
    each with its axis and the bend that it has.
    """

    def __init__(
        self,
        pose: Pose,
        bones: list[int],
        floating: Collection[int] = (),
        knees: Mapping[int, tuple[Floats, Floats]] | None = None,
    ) -> None:
        arrays = (pose.translation, pose.rotation, pose.scale, pose.to_world)
        self.given, self.bones = pose, bones
        self.pose = pose if any((each != each[0]).any() for each in arrays) else pose[:1]
        heads = self.pose.heads(bones)
        own = float(sum(pose.skeleton.bones[bone].length for bone in bones[-1:]) * norm(pose.to_world[0, :3, 1]))
        rest = norm(pose.skeleton.rest[bones, :3, 3] - pose.skeleton.rest[bones[0], :3, 3]).max() * norm(
            pose.to_world[0, :3, 1]
        )
        self.origin, self.size = heads[:, 0], float(rest + own) or 1.0
        self.freedoms: list[Freedom] = []
        self.knees: list[int] = []  # their coordinates
        self.links: list[Link] = []
        self._own: list[Link] = []  # each joint alone, from the bone's rest
        self._axes: list[Floats] = []  # the joint's frame in the bone's own
        self._frames: list[Floats] = []  # as the pose has them
        for column, bone in enumerate(bones):
            self._add(bone, heads[:, column], bone in floating, (knees or {}).get(bone))
        self._heads = heads

    def local(self, points: Floats) -> Floats:
        """World points `(frames, 3)` as the solver takes them."""
        return np.ascontiguousarray(((points - self.origin) / self.size).T)

    def attached(self, bone: int, offset: Floats) -> tuple[int, Floats]:
        """The link that carries a point of a bone, and where on it. The bone may hang below the tree."""
        link = self.bones.index(next(each for each in self.pose.skeleton.lineage(bone)[::-1] if each in self.bones))
        point = transform(self.pose.world_matrices([bone])[:, 0], offset) - self._heads[:, link]
        return link, lanes.unapply(self._frames[link], point.T / self.size)

    def stacked(self, name: str) -> Floats:
        return np.array(np.broadcast_arrays(*(getattr(each, name) for each in self.freedoms)), float)

    def posed(self, values: Floats) -> Pose:
        solved, placed = self.given.copy(), place(self._own, values)
        for column, (bone, own) in enumerate(zip(self.bones, self._own, strict=True)):
            if own.turns or own.ball is not None:
                turn = lanes.compose(placed.rotations[:, :, column], np.swapaxes(self._axes[column], 0, 1))
                rotation = quaternions.from_matrix(turn.transpose(2, 0, 1))
                solved.rotation[:, bone] = rotation * np.where(
                    (rotation * solved.rotation[:, bone]).sum(-1, keepdims=True) < 0, -1, 1
                )
            if own.slides or own.radii is not None:
                solved.translation[:, bone] = placed.positions[:, column].T
        return solved

    def _add(self, bone: int, head: Floats, floats: bool, knee: tuple[Floats, Floats] | None) -> None:
        pose, declared = self.pose, self.pose.skeleton.bones[bone]
        world = to_lanes(pose.to_world[:, None, :3, :3] @ pose.joint_spaces([bone])[0])
        space, rotation = upright(world)[:, :, 0], to_lanes(quaternions.to_matrix(pose.rotation[:, [bone]]))[:, :, 0]
        gain = np.cbrt(np.linalg.det(world[:, :, 0].T)) / self.size
        own, axes = self._joint(
            declared.name, declared.joint, bone, rotation, floats and not declared.connected, knee, gain
        )

        slid = pose.translation[:, bone].T if own.slides or own.radii is not None else own.position
        frame = lanes.compose(space, own.rotation)
        position: Floats = self.local(head) + lanes.apply(space, (own.position - slid) * gain)
        parent = self.bones.index(declared.parent) if declared.parent in self.bones else -1
        if parent >= 0:
            above = self._frames[parent]
            frame = lanes.unapply(above[:, :, None], frame)
            position = lanes.unapply(above, position - self.local(pose.heads([declared.parent])[:, 0]))
        self.links.append(replace(own, parent=parent, rotation=frame, position=position, gain=gain))
        self._own.append(own)
        self._axes.append(axes)
        self._frames.append(lanes.compose(lanes.compose(space, rotation), axes))

    def _joint(
        self,
        name: str,
        joint: Joint,
        bone: int,
        rotation: Floats,
        floats: bool,
        knee: tuple[Floats, Floats] | None,
        gain: Floats,
    ) -> tuple[Link, Floats]:
        """The joint as a link below the bone's rest, and its frame in the bone's own."""
        translation = self.pose.translation[:, bone].T
        axes: Floats = np.eye(3)[..., None]
        link, far = Link(-1, axes, np.zeros((3, 1)), np.ones(1)), np.array([np.inf])
        travel = TRAVEL * float(np.mean(gain**2))

        def free(
            label: str, start: Floats, low: Floats, high: Floats, weight: float = 1.0, slides: bool = False
        ) -> int:
            low, high = (low, high) if weight else (np.clip(start, low, high),) * 2
            self.freedoms.append(
                Freedom(label, slides, start, low, high, (travel if slides else 1.0) / max(weight, 1e-3))
            )
            return len(self.freedoms) - 1

        if listed := joint.listed:
            link = replace(link, radii=np.array(joint.radii, float) if joint.kind == "ellipsoid" else None)
            turning = [each for each in listed if not each.slides]
            angles = iter(
                _angles(
                    [unit(np.array(each.axis, float)) for each in turning], [each.default for each in turning], rotation
                )
            )
            for each in listed:
                axis = unit(np.array(each.axis, float))
                low, high = np.array(each.bounds)[:, None]
                start = axis @ translation if each.slides else next(angles)
                (link.slides if each.slides else link.turns).append(
                    (
                        free(
                            each.label or f"{name}_{len(link.slides) + len(link.turns) + 1}",
                            start,
                            low,
                            high,
                            slides=each.slides,
                        ),
                        axis,
                    )
                )
            return (
                link
                if turning
                else replace(
                    link, rotation=rotation, slides=[(at, rotation[..., 0].T @ axis) for at, axis in link.slides]
                )
            ), axes

        if knee is not None:
            self.knees.append(len(self.freedoms))
            link = replace(link, rotation=rotation)
            link.turns.append(
                (
                    free(
                        f"{name}_bend",
                        np.zeros(1),
                        np.minimum(STRAIGHTEST - knee[1], 0.0),
                        np.maximum(2.7 - knee[1], 0.0),
                    ),
                    knee[0],
                )
            )
        elif not joint.weights.any():
            link = replace(link, rotation=rotation)
        else:
            limits, axes = limits_of([joint]), axes if joint.is_round else joint.frame[..., None]
            link = replace(link, rotation=rotation if joint.is_round else axes)
            start = limits.nearest(lanes.unapply(link.rotation[:, :, None], lanes.compose(rotation, axes))[:, :, None])[
                :, 0
            ]
            start = np.zeros((3, 1)) if joint.is_round else start
            used = range(3) if joint.hinge is None or joint.ranges[np.arange(3) != joint.hinge].any() else [joint.hinge]
            first = len(self.freedoms)
            for k in used:
                free(
                    f"{name}_{'xyz'[k]}",
                    start[k],
                    limits.low[k, 0],
                    limits.high[k, 0],
                    joint.weights[k] / (1 + 3 * floats),
                )
            if len(used) == 1:
                link.turns.append((first, np.eye(3)[used[0]]))
            else:
                link = replace(link, ball=first, cone=limits[0] if limits.elliptic.any() else None)
        if floats or joint.kind == "free":
            # The slides start from where the pose has the bone, along the axes of its frame at zero.
            link = replace(link, position=translation)
            link.slides.extend(
                (free(f"{name}_t{label}", np.zeros(1), -far, far, slides=True), axis)
                for label, axis in zip("xyz", np.eye(3), strict=True)
            )
        return link, axes


def _angles(axes: list[Floats], defaults: list[float], rotation: Floats) -> Floats:
    """The turns about `axes`, near their defaults, that come nearest to a rotation. None stands for the defaults."""
    values = np.tile(np.array(defaults, float)[:, None], rotation.shape[-1])
    turned = np.abs(rotation - np.eye(3)[..., None]).max((0, 1)) > 1e-7
    link = Link(-1, np.eye(3)[..., None], np.zeros((3, 1)), np.ones(1), turns=list(enumerate(axes)))
    for _ in range(12 if axes and turned.any() else 0):
        placed = place([link], values)
        left = quaternions.to_vector(
            quaternions.from_matrix(
                lanes.compose(rotation, np.swapaxes(placed.rotations[:, :, 0], 0, 1)).transpose(2, 0, 1)
            )
        )
        gram = np.einsum("ikf,jkf->ijf", placed.spins, placed.spins) + 1e-4 * np.eye(3)[..., None]
        values = values + turned * lanes.shortened(lanes.unapply(placed.spins, lanes.solve(gram, left.T)), 0.7)
    return values
