"""Blender keys the items of a list by index. So when entries move or go, the paths in every clip must follow."""

import re
from collections.abc import Callable
from typing import Any

from .. import compat
from ..scene import clips, curves
from . import origins, provenance


def follow(rig: Any, collection: Any, renumbered: Callable[[int], int | None]) -> None:
    """`renumbered` gives an item's new index, or None if it goes."""
    pattern = re.compile(re.escape(collection.path_from_id()) + r"\[(\d+)\]")

    def renamed(path: str) -> str | None:
        if (match := pattern.match(path)) is None:
            return path
        index = renumbered(int(match[1]))
        return None if index is None else f"{path[: match.start(1)]}{index}{path[match.end(1) :]}"

    def is_affected(action: Any, slot: str) -> bool:
        return any(renamed(each.data_path) != each.data_path for each in compat.curves_for(rig, action, slot))

    if not rig.animation_data:
        return
    curves.rename_paths(rig.animation_data.drivers, renamed)
    held, usual = dict(origins.actions_held(rig)), compat.slot_of(rig.animation_data)
    for action, slot in (dict.fromkeys(clips.posing(rig), usual) | held).items():
        if not is_affected(action, slot):
            continue
        is_shared = any(other.ik_stack.entries for other in origins.other_users(rig, action, slot))
        if is_shared or clips.is_linked(action):
            if action not in held:
                continue
            action = _replaced(rig, action, "keys another rig's stack too" if is_shared else clips.LINKED)
        has_new = provenance.has_new_settings(action)
        curves.rename_paths(compat.curves_for(rig, action, slot), renamed)
        if not has_new:
            provenance.note_settings(action)


def _replaced(rig: Any, action: Any, reason: str) -> Any:
    """A copy that takes the place of `action` for this rig alone."""
    copy, animation = clips.local_copy(action, reason), rig.animation_data
    for made, _ in origins.actions_held(rig):
        origins.redirect(made, action, copy)
    for strip in origins.all_strips(rig):
        if strip.action == action:
            slot, strip.action = compat.slot_of(strip), copy
            compat.set_strip_slot(strip, slot)
    if animation.action == action:
        compat.play(rig, copy, compat.slot_of(animation))
    return copy
