"""Following a bone that is renamed. Add-ons are not told of that, so each name is kept with its bone's place."""

import math
from collections.abc import Sequence
from typing import Any

SUFFIX, SIZE = "_anchor", 7  # the bone's head, tail and index


def remember(group: Any, name: str) -> None:
    bones = _bones(group)
    if (index := bones.find(getattr(group, name)) if bones else -1) >= 0:
        anchor = (*bones[index].head_local, *bones[index].tail_local, index)
    else:
        anchor = (0.0,) * SIZE
    if tuple(getattr(group, name + SUFFIX)) != anchor:
        setattr(group, name + SUFFIX, anchor)


def follow(group: Any, name: str) -> None:
    bones, anchor, value = _bones(group), tuple(getattr(group, name + SUFFIX)), getattr(group, name)
    if bones and value and any(anchor) and (found := present_name(bones, value, anchor)) != value:
        setattr(group, name, found)
    elif value and (not bones or value in bones):
        remember(group, name)


def present_name(bones: Any, name: str, anchor: Sequence[float]) -> str:
    """What the bone that had this name and anchor is called now; the same if there is no telling."""
    index = int(anchor[6])

    def is_there(bone: Any) -> bool:
        return math.dist((*bone.head_local, *bone.tail_local), anchor[:6]) <= 2e-6 + 1e-5 * math.hypot(*anchor[:6])

    if name in bones:  # it may have passed to another bone, as when left and right are flipped
        is_taken_over = not is_there(bones[name]) and index < len(bones) and is_there(bones[index])
        return bones[index].name if is_taken_over else name
    there = [number for number, bone in enumerate(bones) if is_there(bone)]
    return bones[min(there, key=lambda number: abs(number - index))].name if there else name


def _bones(group: Any) -> Any:
    owner = getattr(group, "object", None) or group.id_data
    return owner.data.bones if owner.type == "ARMATURE" else None
