"""The stack's loop on a rig's stored entries, each read from the scene as its turn comes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ...core import Entry, Pose, Scene, settings, stack
from ...core.arrays import Floats
from ...core.stack import Stage
from ..scene import evaluating, gather
from ..scene.gather import Clip
from ..storage import stored


def stages(
    rig: Any,
    clip: Clip,
    pose: Pose,
    indices: Iterable[int],
    frames: Floats,
    memories: Mapping[int, dict[object, Any] | None] | None = None,
) -> Iterator[Stage]:
    """Take `pose`, on `frames`, through the entries at `indices`.

    `memories` has what they learnt of the whole clip.
    """

    def read(index: int) -> tuple[Entry, Scene] | None:
        found = read_entry(rig, clip, index, frames)
        return (found[0], replace(found[1], memory=memories.get(index))) if found and memories else found

    return stack.stages(stack.with_joints(pose, stored.read_joints(rig)), (partial(read, index) for index in indices))


def read_entry(rig: Any, clip: Clip, index: int, frames: Floats, is_draft: bool = False) -> tuple[Entry, Scene] | None:
    """None for one that is muted."""
    stored_entry = rig.ik_stack.entries[index]
    if stored_entry.mute:
        return None
    is_present = len(frames) == 1 and not evaluating.may_step()  # so a slider counts while it is dragged
    entry = clip.adapted(stored.read_entry(stored_entry, None if is_present else frames))
    settings.check(entry.constraint)
    return entry, replace(gather.read_scene(rig, clip, [("", entry)], frames, is_draft), memory={})
