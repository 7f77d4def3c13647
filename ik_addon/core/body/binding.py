"""The skeleton that a rig's skin implies, where its hierarchy or its imported rest pose says otherwise.

Rigs that were animated with IK often have their feet or hands parented to the root. And Blender takes the rest pose
of a glTF's top bone from its node, which may have been saved in any pose. Solvers work on the corrected skeleton,
and their result is put back on the rig's own bones, which are never edited.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import wraps
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from .. import quaternions
from ..arrays import Floats, angle_between, cross, norm, perpendicular, transform, unit
from ..errors import IKError
from ..outcome import Outcome
from ..pose import Pose
from ..recut import played_at
from ..scene import Scene
from ..skeleton import Skeleton
from ..skin import Skin
from . import hints, humanoid
from .branches import is_rigify
from .controls import put, quietened
from .figure import Figure, figure_of
from .legs import with_tips
from .reference import stands

C = TypeVar("C")
Solve: TypeAlias = Callable[[C, Pose, Scene], tuple[Pose, Outcome]]

SHORTEST_LIMB = 0.08  # of the rig's extent: a segment that is shorter belongs to a finger or a face
AT_TAIL, AT_FLESH = 0.03, 0.35  # of a shin or forearm: how near to its tail, or to its skin, a foot or hand starts
ON_ORIGIN, FOOTING = 0.005, 0.015  # of the skin's height
LEAST_TILT = np.radians(6)  # soles are modelled less level than this
PITCHES = np.radians(np.arange(-30, 30.1, 0.25))  # of a sole against its leg
CROUCH = 0.7  # legs: hips that are this far from standing on the origin were saved in a pose


class Converter(Protocol):
    """Takes poses to another skeleton, which has this skin, and back."""

    @property
    def skin(self) -> Skin | None: ...

    def applied(self, pose: Pose) -> Pose: ...

    def undone(self, solved: Pose, given: Pose) -> Pose: ...


@dataclass(frozen=True, eq=False)
class Binding:
    skeleton: Skeleton
    skin: Skin | None
    order: list[int]  # for each bone, its index in the rig's own skeleton
    changed: list[str]  # the bones that have another parent, or another place on it

    def applied(self, pose: Pose) -> Pose:
        """The same pose in the world, on the corrected skeleton."""
        return self._converted(pose, self.skeleton, self.order)

    def undone(self, solved: Pose, given: Pose) -> Pose:
        """`solved` on the skeleton of the pose that was `given`."""
        return quietened(self._converted(solved, given.skeleton, np.argsort(self.order).tolist()), given, [])

    def _converted(self, pose: Pose, skeleton: Skeleton, order: list[int]) -> Pose:
        channels = (each[:, order] for each in (pose.translation, pose.rotation, pose.scale))
        converted = Pose(skeleton, *channels, pose.to_world).copy()  # type: ignore[call-arg]
        for bone in sorted(map(skeleton.index, self.changed)):
            put(converted, bone, pose.matrices([order[bone]])[:, 0])
        return converted


def binding_of(pose: Pose, skin: Skin | None) -> Binding | None:
    """None for the usual rig, which needs no correction."""
    skeleton = pose.skeleton
    if skeleton.is_derived or is_rigify(skeleton):
        return None
    holders = _detached_ends(skeleton, skin)
    order, changed = list(range(len(skeleton))), [skeleton.names[bone] for bone in holders]
    if holders:
        skeleton, order = _reparented(skeleton, holders)
        skin = skin and replace(skin, bones=np.argsort(order)[skin.bones])
    if skin and (found := _uprighting(replace(Pose.at_rest(skeleton), to_world=pose.to_world[:1]), skin)):
        motion, carriers = found
        changed += [skeleton.names[bone] for bone in carriers]
        moved = [bone for carrier in carriers for bone in skeleton.subtree(carrier)]
        bones = list(skeleton.bones)
        for bone in moved:
            bones[bone] = replace(bones[bone], rest=motion @ bones[bone].rest)
        skeleton, steps = replace(skeleton, bones=tuple(bones)), transform(motion, skin.positions) - skin.positions
        skin = replace(skin, positions=skin.positions + skin.share(moved)[:, None] * steps)
    return Binding(skeleton, skin, order, changed) if changed else None


def on_bound_skeleton(solve: Solve[C]) -> Solve[C]:
    """Make a constraint's `solve`, and the measures in its outcome, work on the corrected skeleton."""

    @wraps(solve)
    def wrapped(constraint: C, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        binding = scene.learnt("binding", lambda: binding_of(pose, scene.skin))
        return solved_through(binding, solve, constraint, pose, scene) if binding else solve(constraint, pose, scene)

    return wrapped


def solved_through(
    binding: Converter, solve: Solve[C], constraint: C, pose: Pose, scene: Scene
) -> tuple[Pose, Outcome]:
    """Solve on another skeleton. The outcome's measures take poses of the rig's own."""
    bound = binding.applied(pose)
    solved, outcome = solve(constraint, bound, replace(scene, skin=binding.skin))
    result = binding.undone(solved, pose)

    def converted(value: Any) -> Any:
        if not isinstance(value, Pose):
            return value
        return bound if value is pose else solved if value is result else binding.applied(value)

    def adapted(measure: Callable[..., Any]) -> Any:
        return lambda *arguments: measure(*map(converted, arguments))

    values = {each.name: getattr(outcome, each.name) for each in fields(outcome)}
    if recut := outcome.recut:
        outcome = replace(outcome, recut=replace(recut, pose=binding.undone(recut.pose, played_at(pose, recut.times))))
    return result, replace(outcome, **{name: adapted(each) for name, each in values.items() if callable(each)})


def _detached_ends(skeleton: Skeleton, skin: Skin | None) -> dict[int, int]:
    """Feet and hands that hang from a bone above their limb, each with the shin or forearm at whose end it starts."""
    heads, parents = skeleton.rest[:, :3, 3], np.array([bone.parent for bone in skeleton.bones])
    if skin:
        is_body = np.bincount(skin.bones, minlength=len(skeleton)) > 0
    else:
        is_body = np.array([bone.deforms and not hints.says(bone.name, hints.CONTROL) for bone in skeleton.bones])
    segments = heads - heads[parents]
    is_long = (parents >= 0) & (norm(segments) > SHORTEST_LIMB * norm(np.ptp(heads, axis=0)))
    going_on = [
        parents[bone]
        for bone in np.flatnonzero(is_body)
        if not hints.says(skeleton.names[bone], hints.TWIST | hints.NUB)
    ]
    found = {}
    for last in sorted(set(np.flatnonzero(is_body & is_long).tolist()) - set(skeleton.above(going_on))):
        lengths, limb = norm(heads - heads[last]), skeleton.lineage(last)
        is_ahead = angle_between(heads - heads[last], segments[last]) < np.radians(100)
        is_near = np.abs(np.log((lengths + 1e-300) / norm(segments[last]))) < np.log(2)
        misses = {}
        for bone in np.flatnonzero(is_body & is_ahead & is_near).tolist():
            line = skeleton.lineage(bone)
            holders = [each for each in line[:-1] if is_body[each]]
            if bone not in limb and set(holders) <= set(limb[:-2]):
                misses[bone] = _miss(skeleton, skin, last, bone, holders[-1:]) / lengths[bone]
        if misses and min(misses.values()) < 1 and not hints.says(skeleton.names[last], hints.CLOTH):
            found[min(misses, key=misses.__getitem__)] = last
    return found


def _miss(skeleton: Skeleton, skin: Skin | None, last: int, bone: int, holder: list[int]) -> float:
    """How far `bone` starts from the end of `last`, over what is allowed. Infinite if it is on its `holder`'s skin."""
    head, rest = skeleton.rest[bone, :3, 3], skeleton.rest[last]
    ends = [rest[:3, 3] + rest[:3, 1] * skeleton.bones[last].length, *skeleton.rest[skeleton.children(last), :3, 3]]
    miss = float(norm(np.array(ends) - head).min()) / AT_TAIL
    if skin is None:
        return miss
    owners, apart = skin.heaviest, norm(skin.positions - head)
    if apart[np.isin(owners, holder)].min(initial=np.inf) < norm(head - rest[:3, 3]) / 2:
        return np.inf
    return min(miss, float(apart[owners == last].min(initial=np.inf)) / AT_FLESH)  # importers guess the tails


def _reparented(skeleton: Skeleton, holders: dict[int, int]) -> tuple[Skeleton, list[int]]:
    parents = {index: bone.parent for index, bone in enumerate(skeleton.bones)} | holders
    order: list[int] = []
    waiting = [bone for bone in reversed(parents) if parents[bone] < 0]
    while waiting:
        order.append(waiting.pop())
        waiting += [bone for bone in reversed(parents) if parents[bone] == order[-1]]
    places = {-1: -1} | {old: new for new, old in enumerate(order)}
    bones = (replace(skeleton.bones[old], parent=places[parents[old]]) for old in order)
    return replace(skeleton, bones=tuple(bones)), order


def _uprighting(rest: Pose, skin: Skin) -> tuple[Floats, list[int]] | None:
    """For a body that is tilted as a whole at rest: the motion that stands it on its soles, and the bones to move."""
    axis = humanoid.up_axis(rest.to_world[0])
    heights = skin.positions @ axis
    on_floor = skin.positions[np.abs(heights) < ON_ORIGIN * np.ptp(heights)]
    if len(on_floor) > 2 and heights.min() > -ON_ORIGIN * np.ptp(heights):
        widths = np.linalg.svd(on_floor - on_floor.mean(0), compute_uv=False) / np.sqrt(len(on_floor))
        if widths[1] > FOOTING * np.ptp(heights):  # it stands on the origin, and not on one edge of its soles
            return None
    try:
        figure = figure_of(rest, skin)
    except IKError:
        return None
    rest = with_tips(rest, figure.anatomy.tips)
    feet = [bone for leg in figure.anatomy.named for bone in rest.skeleton.subtree(rest.skeleton.index(leg.foot))]
    soles = skin.positions[np.isin(skin.heaviest, feet)]
    up = _tilted_up(rest.skeleton.rest[:, :3, 3], figure, soles) if len(soles) and stands(rest, figure) else None
    if up is None:
        return None
    carriers, motion = figure.anatomy.carriers, np.eye(4)
    pivot = rest.skeleton.rest[carriers[0], :3, 3]
    motion[:3, :3] = quaternions.to_matrix(quaternions.between(up, axis))
    motion[:3, 3] = pivot - motion[:3, :3] @ pivot
    lowest = (transform(motion, soles) @ axis).min()
    if abs(lowest) * norm(rest.to_world[0, :3, :3] @ axis) < CROUCH * figure.anatomy.leg:
        motion[:3, 3] -= lowest * axis
    return motion, carriers


def _tilted_up(heads: Floats, figure: Figure, soles: Floats) -> Floats | None:
    """The normal of the soles, if it is along none of the rig's axes, and legs and trunk are tilted with it."""
    left = unit(np.subtract(*(heads[leg.joints[0]] for leg in figure.legs[0])))
    legs = perpendicular(left, heads[figure.of_legs(0)].mean(0) - heads[figure.of_legs(-1)].mean(0))
    # The feet lie on the plane that brings their middle lowest.
    normals = np.outer(np.cos(PITCHES), legs) + np.outer(np.sin(PITCHES), cross(left, legs))
    up = normals[((soles.mean(0) - soles) @ normals.T).max(0).argmin()]
    axis = np.eye(3)[np.abs(up).argmax()] * np.sign(up[np.abs(up).argmax()])
    hips, chest = (heads[bones].mean(0) for bones in figure.trunk_ends)
    lines = [legs, chest - hips][: 1 + (len(figure.legs) == 1)]
    agree = all(angle_between(line, up) < angle_between(line, axis) for line in lines)
    return up if agree and angle_between(up, axis) > LEAST_TILT else None
