"""Any number of goals, pins, loops and markers on one skeleton, solved together."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar

import numpy as np

from ..arrays import LEVEL, Floats, Ints, angle_between, bridged, cross, dot, norm, transform, unit
from ..body import humanoid, limb
from ..body.trees import Tree
from ..errors import IKError, listing
from ..outcome import Outcome, Reason, Trace, drift
from ..pose import Pose
from ..scene import Scene
from ..settings import BoneName, Count, Factor, Flag, Items, MarkerSet, Offset, Picker, Quantity, Text
from ..skeleton import Skeleton
from ..solvers.linkage import moved_by
from ..solvers.tree import descent
from ..solvers.tree.program import Program
from ..text import words
from ..values import Number, Place, Triple

NOISE = 1e-5  # of the body's size
LEVER = 0.2  # of the mechanism's size: a turn counts as much as the points this far out that it moves
BALANCE = 100.0  # how much more the centre of mass counts than the heaviest goal
GAP_WEIGHT = 1e-4  # of a marker's own weight, while it is only guessed
REACHED, CLOSED = 1e-4, 1e-8  # of the mechanism's size


@dataclass(frozen=True)
class Goal:
    bone: Annotated[str, BoneName("Bone that reaches")]
    target: Annotated[Place, Picker("Where it goes")]
    position: Annotated[Number, Quantity("Weight of its place")] = 1.0
    rotation: Annotated[Number, Quantity("Weight of its rotation")] = 0.0
    offset: Annotated[Triple, Offset("The point that reaches, from the bone's head in its own axes")] = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Pin:
    bone: Annotated[str, BoneName("Bone that stays exactly where the animation has it")]
    rotation: Annotated[bool, Flag("Also hold its rotation")] = True


@dataclass(frozen=True)
class Loop:
    bone: Annotated[str, BoneName("Bone on one side of the loop")]
    other: Annotated[str, BoneName("Bone on the other side")]
    offset: Annotated[Triple, Offset("The point of the bone, from its head in its own axes")] = (0.0, 0.0, 0.0)
    other_offset: Annotated[Triple, Offset("The point of the other bone that it stays on")] = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Marker:
    bone: Annotated[str, BoneName("Bone that the marker is on")]
    label: Annotated[str, Text("The marker's name in the file")]
    offset: Annotated[Triple, Offset("Where it is, from the bone's head in its own axes")] = (0.0, 0.0, 0.0)
    weight: Annotated[Number, Quantity("Weight of its squared distance")] = 1.0


@dataclass(eq=False)
class _Rows:
    """Mixes of points on a tree, with what each should equal."""

    tree: Tree
    points: list[tuple[int, Floats]] = field(default_factory=list)
    tasks: list[tuple[dict[int, float], Floats, Floats]] = field(default_factory=list)
    closures: list[tuple[dict[int, float], Floats]] = field(default_factory=list)

    def point(self, bone: int, offset: Floats) -> int:
        self.points.append(self.tree.attached(bone, offset))
        return len(self.points) - 1

    def axes(self, bone: int, wanted: Floats) -> list[tuple[dict[int, float], Floats]]:
        """Rows that give a bone the rotation of world matrices."""
        head, scale = (
            self.point(bone, np.zeros(3)),
            norm(self.tree.pose.world_matrices([bone])[:, 0, :3, :3].swapaxes(1, 2)),
        )
        sign = np.sign(np.linalg.det(wanted) * np.linalg.det(self.tree.given.to_world))[:, None]
        levers = np.eye(3) * LEVER * self.tree.size / np.maximum(scale, 1e-300)[..., None]
        ends = (self.point(bone, levers[:, axis]) for axis in range(3))
        return [({end: 1.0, head: -1.0}, LEVER * (sign * unit(wanted[:, :3, axis])).T) for axis, end in enumerate(ends)]

    def program(self) -> Program:
        tree, frames = self.tree, len(self.tree.given)
        rows = [each[:2] for each in self.tasks] + self.closures
        mixes = np.zeros((len(rows), len(self.points)))
        for row, (mix, *_) in enumerate(rows):
            mixes[row, list(mix)] = list(mix.values())
        owners: Ints = np.array([link for link, _ in self.points])
        weights = (
            np.array([np.broadcast_to(each[2], (3, frames)) for each in self.tasks])
            .reshape(-1, 3, frames)
            .transpose(1, 0, 2)
        )
        return Program(
            tree.links,
            moved_by(tree.links, len(tree.freedoms))[owners],
            owners,
            np.stack([offset for _, offset in self.points], axis=1),
            mixes,
            np.stack([np.broadcast_to(row[1], (3, frames)) for row in rows], axis=1),
            np.ascontiguousarray(weights / np.maximum(weights.max((0, 1), initial=0.0), 1e-300)),
            tree.stacked("low"),
            tree.stacked("high"),
            tree.stacked("start"),
            np.array([[each.inertia] for each in tree.freedoms]),
        )


@dataclass(frozen=True)
class FullBody:
    """Solve goals, pins, closed loops and markers on the whole skeleton at once"""

    type_name: ClassVar[str] = "full_body"
    changes_lengths: ClassVar[bool] = True  # where joints slide
    has_angles: ClassVar[bool] = True

    root: Annotated[str, BoneName("Highest bone that moves; empty for the one where the branches meet")] = ""
    free_root: Annotated[bool, Flag("Let that bone travel as well as turn")] = False
    posture: Annotated[Number, Factor("How strongly the animated pose decides what the goals leave open")] = 0.5
    balance: Annotated[bool, Flag("Keep the centre of mass over the pinned bones")] = False
    capture: Annotated[str, MarkerSet("The imported markers to fit")] = ""
    iterations: Annotated[int, Count("Most steps for each frame", low=1, high=10_000, advanced=True)] = 80
    goals: Annotated[tuple[Goal, ...], Items("Weighted targets", Goal)] = ()
    pins: Annotated[tuple[Pin, ...], Items("Bones that stay put, such as the feet", Pin)] = ()
    loops: Annotated[tuple[Loop, ...], Items("Pairs of points that stay together", Loop)] = ()
    markers: Annotated[tuple[Marker, ...], Items("Which bone each marker is on", Marker)] = ()

    @property
    def whole_clip(self) -> bool:
        return bool(self.loops or self.capture)

    def turning(self, skeleton: Skeleton) -> list[int]:
        items: list[Any] = [*self.goals, *self.pins, *self.loops, *self.markers]
        named = [each.bone for each in items] + [each.other for each in self.loops]
        ends = [skeleton.index(name) for name in named]
        if not ends:
            raise IKError("there is nothing to solve. Add a goal, a loop or markers.")
        root = skeleton.index(self.root) if self.root else skeleton.common_ancestor(ends)
        if not self.root and (
            len(set(ends)) == 1 or (root >= 0 and not (self.pins or self.loops or self.markers) and root in ends)
        ):
            root = -1
        return sorted(
            {bone for end in ends for bone in (skeleton.chain(root, end) if root >= 0 else skeleton.lineage(end))}
        )

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        tree, program, seen = self.prepared(pose, scene)
        values = self.coordinates(tree, program, scene, bool(seen))
        solved, state = tree.posed(values), program.state(values)
        gap, miss = program.gap(state) * tree.size, np.zeros(len(pose))
        figures = {"loop gap": float(gap.max())} if self.loops else {}
        traces = [
            Trace(each.name, "m" if each.slides else "rad", row)
            for each, row in zip(tree.freedoms, values, strict=True)
        ]
        notes = []
        if seen:
            off = np.array([norm(_world(solved, each.bone, each.offset) - points) for each, points in seen])
            weights, miss = np.array([scene.sample(each.weight) for each, _ in seen]), np.nan_to_num(off).max(0)
            figures |= {"mean residual": float(np.nanmean(off))} | {
                f"marker {each.label}": float(np.nanmean(row)) for (each, _), row in zip(seen, off, strict=True)
            }
            traces.append(
                Trace("mean_residual", "mm", 1000 * np.nansum(off, axis=0) / np.maximum(np.isfinite(off).sum(0), 1))
            )
            traces.append(Trace("cost", "m2", np.nansum(weights * off**2, axis=0) / 2))
            if lost := [each.label for each in self.markers if all(each is not other for other, _ in seen)]:
                notes.append(f"The capture has no {listing(lost)}, so the fit goes without.")
        elif self.markers:
            notes.append("No markers are imported yet.")
        reached = gap <= CLOSED * tree.size
        for goal in self.goals:
            off = norm(_world(solved, goal.bone, goal.offset) - scene.locate(goal.target, pose)[:, :3, 3]) * (
                scene.sample(goal.position) > 0
            )
            miss, reached = np.maximum(miss, off), reached & (off <= REACHED * tree.size)
        at_limit = ((values <= program.low) | (values >= program.high))[(program.low < program.high).all(1)].any(0)
        causes = [reached, (gap > CLOSED * tree.size) & bool(self.loops), at_limit]
        reasons = np.select(causes, [Reason.REACHED, Reason.LOOP_OPEN, Reason.JOINT_LIMIT], Reason.OUT_OF_REACH)
        missed = np.where(reasons == Reason.LOOP_OPEN, gap, np.maximum(miss, gap))
        return solved, Outcome(
            missed,
            reasons,
            tuple(notes),
            figures=figures,
            traces=tuple(traces),
            gap=drift(self._placed_points, solved, missed),
        )

    def _placed_points(self, pose: Pose) -> Floats:
        placed: list[Any] = [*self.goals, *self.loops, *self.markers]
        points = [(each.bone, each.offset) for each in placed] + [
            (each.other, each.other_offset) for each in self.loops
        ]
        points += [(each.bone, (0.0, 0.0, 0.0)) for each in self.pins]
        return np.stack([_world(pose, bone, offset) for bone, offset in points], axis=1)

    def coordinates(self, tree: Tree, program: Program, scene: Scene, measured: bool) -> Floats:
        values = program.clamp(np.broadcast_to(program.start, (len(program.start), len(scene.frames))))
        pull = 0.02 * float(scene.sample(self.posture).mean())
        if measured:
            return descent.coarse_to_fine(program, values, self.iterations)
        if self.loops:
            return self._closed(program, descent.in_turn(program, values, self.iterations, pull))
        # Bending a nearly straight knee gains nothing at first, so a body with far to go starts from a crouch.
        values[tree.knees] += np.minimum(2 * program.miss(program.state(values)), 1.0) * self.free_root
        values = program.clamp(values)
        ranged = (np.isfinite(program.low) & (program.low < program.high)).all(1).sum()
        retry = ranged > len({pin.bone for pin in self.pins}) + len(self.goals)
        return self._closed(program, descent.apart(program, values, self.iterations, pull, retry))

    def _closed(self, program: Program, values: Floats) -> Floats:
        """A goal far out of reach may still be dragging at the pins and loops when the steps run out."""
        frames = np.flatnonzero(program.gap(program.state(values)) > CLOSED)
        if program.tasks and len(frames):
            part = program.only(frames)
            unpulled = replace(part, weights=0 * part.weights)
            values[:, frames] = descent.converge(unpulled, values[:, frames], self.iterations)
        return values

    def prepared(self, pose: Pose, scene: Scene) -> tuple[Tree, Program, list[tuple[Marker, Floats]]]:
        """The mechanism, its program, and the markers that the capture has, with their paths."""
        skeleton, bones, seen = pose.skeleton, self.turning(pose.skeleton), self._seen(scene)
        tree = Tree(pose, bones, bones[:1] * self.free_root, {} if self.markers else self._knees(pose, scene, bones))
        if not tree.freedoms:
            raise IKError("every joint is locked. Unlock one, or pick a root higher up.")
        rows = _Rows(tree)
        for marker, points in seen:
            known = np.isfinite(points.sum(1))
            filled = points if known.all() else np.column_stack([bridged(column, known) for column in points.T])
            mix = {rows.point(skeleton.index(marker.bone), np.array(marker.offset)): 1.0}
            rows.tasks.append((mix, tree.local(filled), scene.sample(marker.weight) * np.where(known, 1.0, GAP_WEIGHT)))
        for goal in self.goals:
            bone, target = skeleton.index(goal.bone), scene.locate(goal.target, pose)
            rows.tasks.append(
                (
                    {rows.point(bone, np.array(goal.offset)): 1.0},
                    tree.local(target[:, :3, 3]),
                    scene.sample(goal.position),
                )
            )
            if (turning := scene.sample(goal.rotation)).any():
                rows.tasks += [(*row, turning) for row in rows.axes(bone, target)]
        for name in dict.fromkeys(pin.bone for pin in self.pins):
            bone, turns = skeleton.index(name), any(pin.rotation for pin in self.pins if pin.bone == name)
            own = pose.world_matrices([bone])[:, 0]
            rows.closures += [
                ({rows.point(bone, np.zeros(3)): 1.0}, tree.local(own[:, :3, 3])),
                *(rows.axes(bone, own)[:2] if turns else ()),
            ]
        pinned = len(rows.closures)
        for loop in dict.fromkeys(self.loops):
            one, other = (
                rows.point(skeleton.index(name), np.array(offset))
                for name, offset in ((loop.bone, loop.offset), (loop.other, loop.other_offset))
            )
            rows.closures.append(({one: 1.0, other: -1.0}, np.zeros((3, 1))))
        if self.balance:
            self._balance(rows, pose)
        if not rows.points:
            rows.tasks.append(({rows.point(bones[0], np.zeros(3)): 1.0}, np.zeros((3, 1)), np.zeros(1)))
        return tree, _without_noise(rows.program(), pinned), seen

    def _seen(self, scene: Scene) -> list[tuple[Marker, Floats]]:
        if not (self.markers and scene.markers):
            return []
        paths = {_plain(name): path for name, path in scene.markers.items()}
        for label in (each.label for each in self.markers if each.label not in scene.markers):
            if len(fitting := [name for name in scene.markers if _plain(name) == _plain(label)]) > 1:
                raise IKError(f'the marker "{label}" could be any of {listing(fitting)}. Give its whole label.')
        found = ((each, scene.markers.get(each.label, paths.get(_plain(each.label)))) for each in self.markers)
        seen = [(each, path) for each, path in found if path is not None and np.isfinite(path).all(1).any()]
        if not seen:
            wanted = listing(each.label for each in self.markers)
            raise IKError(
                f"the capture has none of the markers {wanted}. Give them its labels: {listing(scene.markers)}."
            )
        return seen

    def _knees(self, pose: Pose, scene: Scene, bones: list[int]) -> dict[int, tuple[Floats, Floats]]:
        """A knee that has no limits of its own still bends one way only."""
        skeleton, found = pose.skeleton, dict[int, tuple[Floats, Floats]]()
        for end in {skeleton.index(each.bone) for each in self.goals} | {
            skeleton.index(each.bone) for each in self.pins
        }:
            if words(skeleton.names[end]) & {"foot", "ankle"} and len(skeleton.lineage(end)) > 3:
                hip, knee, _ = joints = limb.two_bone_joints(skeleton, end)
                if knee in bones and skeleton.bones[knee].joint.is_round:
                    ahead = -humanoid.facing(skeleton, pose.to_world[0])[:, 1]
                    hinge = scene.learnt(("knee", knee), lambda: limb.hinge_axis(pose, joints, ahead))  # noqa: B023
                    matrices = pose.matrices(joints)
                    upper, lower = np.moveaxis(np.diff(matrices[..., :3, 3], axis=1), 1, 0)
                    bend = angle_between(upper, lower) * (dot(cross(upper, lower), matrices[:, 0, :3, :3] @ hinge) > 0)
                    own = skeleton.rest[knee, :3, :3].T @ skeleton.rest[hip, :3, :3] @ hinge
                    found[knee] = own, bend if np.ptp(bend) else bend[:1]
        return found

    def _balance(self, rows: _Rows, pose: Pose) -> None:
        """Each bone's mass goes by its length squared, halfway between that of a rod and of a ball."""
        if not self.pins:
            raise IKError("balance needs something to stand on. Pin the feet.")
        skeleton, tree = pose.skeleton, rows.tree
        bones = [bone for bone in skeleton.subtree(tree.bones[0]) if skeleton.bones[bone].deforms] or tree.bones
        lengths = np.array([skeleton.bones[bone].length for bone in bones])
        masses, middles = lengths**2 / (lengths**2).sum(), lengths[:, None] * [0.0, 0.5, 0.0]
        centre = np.einsum("b,fbi->fi", masses, transform(pose.world_matrices(bones), middles))
        feet = pose.heads([*dict.fromkeys(skeleton.index(pin.bone) for pin in self.pins)]) * LEVEL
        # Anywhere along the middle half of a stance will do, so the clip's own shift of weight is kept.
        line = feet[:, -1] - feet[:, 0]
        along = np.clip(dot(centre - feet.mean(1), line) / np.maximum(dot(line, line), 1e-300), -0.25, 0.25)
        mix = {rows.point(bone, middle): float(mass) for bone, middle, mass in zip(bones, middles, masses, strict=True)}
        heaviest = max((float(np.max(each[2])) for each in rows.tasks), default=1.0)
        rows.tasks.append((mix, tree.local(feet.mean(1) + along[:, None] * line), BALANCE * heaviest * LEVEL[:, None]))


def _without_noise(program: Program, pinned: int) -> Program:
    """Pins say more than they must. Rounding in the pose would make them disagree, which stalls the solve."""
    if pinned:
        rows, shape = slice(program.tasks, program.tasks + pinned), (len(program.start), program.goals.shape[-1])
        errors = program.state(np.broadcast_to(program.start, shape)).errors[:, rows]
        program.goals[:, rows] += errors * (np.abs(errors).max((0, 1)) < NOISE)
    return program


def _world(pose: Pose, bone: str, offset: Triple) -> Floats:
    return transform(pose.world_matrices([pose.skeleton.index(bone)])[:, 0], np.array(offset))


def _plain(label: str) -> str:
    """Without its subject, as in "Anna:LASI", and in any case."""
    return label.rpartition(":")[2].strip().casefold()
