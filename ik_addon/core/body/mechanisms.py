"""What a control rig's own constraints make of a change to its pose, for all frames at once and without Blender.

The constraints are modelled as far as they place bones. Each bone keeps the difference between that model and the pose
that Blender played, so what the model leaves out is carried along unchanged.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from .. import kinematics, quaternions
from ..arrays import TINY, Floats, cross, inverted, norm, transform, unit
from ..pose import Pose
from ..skeleton import Skeleton

SAME = 1e-7  # between two matrices
STILL = 1e-5  # between two channels, of which one was worked out from single-precision matrices


class Rule(NamedTuple):
    """One constraint. "parent" is an Armature constraint, and "reach" is a two-bone IK on its upper bone."""

    kind: Literal["transforms", "rotation", "location", "track", "stretch", "parent", "reach"]
    target: str
    influence: float = 1.0
    along: float = 0.0  # the point on the target, from head to tail
    lower: str = ""  # the other bone of a "reach"


class LocalCopy(NamedTuple):
    bone: str
    target: str
    influence: float
    translates: bool


@dataclass(frozen=True)
class Mechanisms:
    # For each bone, its constraints as they are set now, and then as a keyed switch may have them on other frames.
    rules: Mapping[str, tuple[tuple[Rule, ...], ...]]
    copies: tuple[LocalCopy, ...]

    def with_copies(self, before: Pose, after: Pose) -> Pose:
        """`after`, with each change to a bone's channels passed to those that copy them and have none of their own."""
        result, index = after.copy(), after.skeleton.index
        for name, target, influence, translates in self.copies:
            bone, source, share = index(name), index(target), np.full(len(after), influence)
            if is_changed(before, result, source) and not is_changed(before, result, bone):
                still = np.broadcast_to(quaternions.IDENTITY, (len(after), 4))
                old, new = (quaternions.slerp(still, each.rotation[:, source], share) for each in (before, result))
                turn = quaternions.multiply(new, quaternions.inverse(old))
                result.rotation[:, bone] = quaternions.multiply(turn, result.rotation[:, bone])
                step = result.translation[:, source] - before.translation[:, source]
                result.translation[:, bone] += influence * translates * step
        return result

    def play(
        self, old: Floats, pose: Pose, places: Mapping[int, Floats], turns_only: Collection[int], wanted: Iterable[int]
    ) -> None:
        """Write into `pose` the channels that put bones at their `places`, and those of the constrained bones.

        `old` has the matrices that Blender played. Only what the `wanted` bones depend on is worked out.
        """
        skeleton, plain = pose.skeleton, pose.matrices()
        new, done, moved = np.array(plain), {-1}, set[int]()

        def visit(bone: int) -> None:
            if bone in done:
                return
            done.add(bone)
            own = skeleton.bones[bone]
            settings = () if bone in places else self.rules.get(own.name, ())
            sources = {own.parent, *(skeleton.index(rule.target) for rules in settings for rule in rules)} - {-1}
            for source in sorted(sources):
                visit(source)
            if own.parent in moved:
                new[:, bone] = new[:, own.parent] @ inverted(plain[:, own.parent]) @ plain[:, bone]
                moved.add(bone)
            if bone in places:
                result = places[bone].copy()
                if own.connected or bone in turns_only:
                    result[:, :3, 3] = new[:, bone, :3, 3]
                if bone in turns_only:
                    result[:, :3, :3] *= _scale(new[:, bone]) / _scale(result)
            elif settings:
                result = _constrained(skeleton, bone, settings, sorted(sources), old, new)
            else:
                return
            if np.abs(result - new[:, bone]).max() > SAME:
                new[:, bone] = result
                moved.add(bone)
                translation, rotation, scale = kinematics.decomposed(kinematics.basis(skeleton, bone, new))
                pose.rotation[:, bone], pose.scale[:, bone] = rotation, scale
                if not own.connected:
                    pose.translation[:, bone] = translation

        for bone in (*places, *wanted):
            visit(bone)


def is_changed(before: Pose, after: Pose, bone: int) -> bool:
    old, new = before.rotation[:, bone], after.rotation[:, bone]
    turned = np.minimum(norm(new - old), norm(new + old)).max()
    return bool(max(turned, np.abs(after.translation[:, bone] - before.translation[:, bone]).max()) > STILL)


def _constrained(
    skeleton: Skeleton, bone: int, settings: tuple[tuple[Rule, ...], ...], sources: list[int], old: Floats, new: Floats
) -> Floats:
    changes = new[:, sources] @ inverted(old[:, sources])
    if np.abs(changes - changes[:, :1]).max() < SAME:  # all that it depends on has moved as one
        return np.asarray(changes[:, 0] @ old[:, bone])
    before, after = (np.array([_applied(skeleton, bone, rules, each) for rules in settings]) for each in (old, new))
    # A switch is taken to be as it is now, except on frames that another setting explains clearly better.
    misses = np.abs(before - old[:, bone]).max((2, 3))
    misses[0] -= 1e-3
    chosen = misses.argmin(0), np.arange(len(old))
    return np.asarray(after[chosen] @ inverted(before[chosen]) @ old[:, bone])


def _applied(skeleton: Skeleton, bone: int, rules: tuple[Rule, ...], matrices: Floats) -> Floats:
    """Where constraints put a bone whose own channels are at rest."""
    parent = skeleton.bones[bone].parent
    own = (matrices[:, parent] if parent >= 0 else np.tile(np.eye(4), (len(matrices), 1, 1))) @ skeleton.offsets[bone]
    for rule in (each for each in rules if each.influence):
        target = skeleton.index(rule.target)
        aim = matrices[:, target]
        point = transform(aim, np.array([0.0, rule.along * skeleton.bones[target].length, 0.0]))
        result, line = own.copy(), point - own[:, :3, 3]
        if rule.kind == "parent":
            result = aim @ inverted(skeleton.rest[target]) @ own
        elif rule.kind == "transforms":
            result[:, :3, :3], result[:, :3, 3] = aim[:, :3, :3], point
        elif rule.kind == "location":
            result[:, :3, 3] = point
        elif rule.kind == "rotation":
            result[:, :3, :3] = quaternions.rigid_part(aim)[:, :3, :3] * _scale(own)
        else:
            turn = (
                _reaching(skeleton, bone, skeleton.index(rule.lower), own, line)
                if rule.kind == "reach"
                else quaternions.between(own[:, :3, 1], line)
            )
            result[:, :3, :3] = quaternions.to_matrix(turn) @ own[:, :3, :3]
            if rule.kind == "stretch":  # at constant volume
                stretch = np.maximum(norm(line) / (skeleton.bones[bone].length * norm(own[:, :3, 1])), 1e-6)
                result[:, :3, :3] *= stretch[:, None, None] ** np.array([-0.5, 1.0, -0.5])
        own = result if rule.influence >= 1 else _blended(own, result, rule.influence)
    return np.asarray(own)


def _reaching(skeleton: Skeleton, bone: int, lower: int, own: Floats, line: Floats) -> Floats:
    """The turn of a two-bone chain's upper bone with which its end reaches along `line`, bending as it does at rest."""
    offset = skeleton.offsets[lower]
    knee, end = (
        own[:, :3, :3] @ (offset[:3, 3] + length * offset[:3, 1]) for length in (0.0, skeleton.bones[lower].length)
    )
    first, second = norm(knee), norm(end - knee)
    old, new = (
        np.arccos(np.clip((first**2 + reach**2 - second**2) / np.maximum(2 * first * reach, 1e-300), -1.0, 1.0))
        for reach in (norm(end), norm(line))
    )
    return quaternions.multiply(quaternions.between(end, line), quaternions.about(unit(cross(end, knee)), new - old))


def _scale(matrices: Floats) -> Floats:
    """`(frames, 1, 3)`: the lengths of their axes."""
    return np.maximum(norm(matrices[:, :3, :3].swapaxes(1, 2)), TINY)[:, None]


def _blended(start: Floats, end: Floats, share: float) -> Floats:
    (_, turn, scale), (_, other_turn, other_scale) = kinematics.decomposed(start), kinematics.decomposed(end)
    result, rotation = start + share * (end - start), quaternions.slerp(turn, other_turn, np.full(len(start), share))
    result[:, :3, :3] = quaternions.to_matrix(rotation) * (scale + share * (other_scale - scale))[:, None]
    return result
