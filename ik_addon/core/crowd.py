"""Solving many rigs at once. Where they are alike, their clips are laid end to end and solved as one."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from . import progress
from .errors import IKError, within
from .joints import FREE
from .outcome import Outcome
from .pose import Pose
from .scene import Scene
from .stack import Report, Stack
from .values import Target

FRAMES = 4000  # at a time; more would gain nothing


class Member(NamedTuple):
    stack: Stack
    pose: Pose
    scene: Scene


def solve(members: Sequence[Member]) -> list[tuple[Pose, list[Report]]]:
    """What each member's `stack.solve` gives. An error names its rig."""
    groups = list(_groups(members))
    results: dict[int, tuple[Pose, list[Report]]] = {}
    for number, group in enumerate(groups):
        with progress.part(number, len(groups)):
            results.update(zip(group, _together([members[index] for index in group]), strict=True))
    return [results[index] for index in range(len(members))]


def _groups(members: Sequence[Member]) -> Iterator[list[int]]:
    alike: dict[object, list[int]] = {}
    for index, member in enumerate(members):
        alike.setdefault(_likeness(member) or index, []).append(index)
    for indices in alike.values():
        size = max(FRAMES // max(len(members[index].pose) for index in indices), 1)
        yield from (indices[start : start + size] for start in range(0, len(indices), size))


def _likeness(member: Member) -> object:
    """Equal for members that differ only in their animation and in which objects they follow; None if in doubt."""
    stack, pose, scene = member
    if not all(getattr(entry.constraint, "joins_crowds", False) for _, entry in stack.active()):
        return None
    numbers = {"": -1, pose.skeleton.name: -2} | {name: index for index, (name, _) in enumerate(scene.objects)}

    def plain(value: Any) -> Any:
        if isinstance(value, Target):
            return numbers.get(value.object, value.object), value.bone, value.offset, value.rotation
        if isinstance(value, np.ndarray):
            return (value.dtype, value.tobytes()) if value.shape in ((3,), (4, 4)) else object()
        if isinstance(value, tuple | list):
            return tuple(map(plain, value))
        if is_dataclass(value) and value is not FREE:
            return type(value), *(plain(getattr(value, each.name)) for each in fields(value))
        return value

    return plain(stack), plain(pose.skeleton.bones), tuple((key[1], scene.riders.get(key)) for key in scene.objects)


def _together(members: list[Member]) -> list[tuple[Pose, list[Report]]]:
    if len(members) > 1:
        try:
            return _end_to_end(members)
        except IKError:
            pass  # alone, the member at fault says so
    results = []
    for stack, pose, scene in members:
        with within(f'"{pose.skeleton.name}"'):
            results.append(stack.solve(pose, scene))
    return results


def _end_to_end(members: list[Member]) -> list[tuple[Pose, list[Report]]]:
    (stack, first, scene), poses = members[0], [member.pose for member in members]
    channels = zip(*((each.translation, each.rotation, each.scale, each.to_world) for each in poses), strict=True)
    places = zip(*(member.scene.objects.values() for member in members), strict=True)
    scene = replace(
        scene,
        frames=np.concatenate([member.scene.frames for member in members]),
        objects=dict(zip(scene.objects, map(np.concatenate, places), strict=True)),
    )
    solved, reports = stack.solve(Pose(first.skeleton, *map(np.concatenate, channels)), scene)
    results = []
    for pose, stop in zip(poses, np.cumsum([len(each) for each in poses]), strict=True):
        own = slice(stop - len(pose), stop)
        own_reports = [replace(report, outcome=_part(report.outcome, own)) for report in reports]
        results.append((replace(solved[own], skeleton=pose.skeleton), own_reports))
    return results


def _part(outcome: Outcome, frames: slice) -> Outcome:
    places = {name: points[frames] for name, points in outcome.places.items()}
    part = replace(outcome, missed=outcome.missed[frames], reasons=outcome.reasons[frames], places=places)
    if (gap := outcome.gap) is None:
        return part
    # The gap takes the joined clip, so this member's pose stands in for those of the others.
    padded = np.clip(np.arange(len(outcome.missed)) - frames.start, 0, len(part.missed) - 1)
    return replace(part, gap=lambda pose: gap(pose[padded])[frames], tip=None)
