"""Following a bone that is renamed. Add-ons are not told of that, so each name is kept with its bone's place."""

import math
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
    bones, anchor = _bones(group), tuple(getattr(group, name + SUFFIX))
    if bones and getattr(group, name) and getattr(group, name) not in bones and any(anchor):
        same = [
            n
            for n, bone in enumerate(bones)
            if math.dist((*bone.head_local, *bone.tail_local), anchor[:6]) <= 2e-6 + 1e-5 * math.hypot(*anchor[:6])
        ]
        if same:
            setattr(group, name, bones[min(same, key=lambda index: abs(index - anchor[6]))].name)
    elif getattr(group, name):
        remember(group, name)


def _bones(group: Any) -> Any:
    owner = getattr(group, "object", None) or group.id_data
    return owner.data.bones if owner.type == "ARMATURE" else None
