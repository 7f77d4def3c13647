"""The targets, poles and curves that set-up tools make."""

from typing import Any

import bpy

from . import stored

MADE = "ik_stack_target"  # the custom property of objects that we made


def new_object(rig: Any, name: str, data: Any = None, shape: str = "PLAIN_AXES", size: float = 1.0) -> Any:
    thing = bpy.data.objects.new(name, data)
    thing.empty_display_type, thing.empty_display_size = shape, size  # type: ignore[assignment]
    thing.show_in_front = thing.hide_render = thing[MADE] = True
    thing.rotation_mode = "QUATERNION"
    own = [each for each in rig.users_collection if not (each.library or each.override_library)]
    (own or [bpy.context.scene.collection])[0].objects.link(thing)
    return thing


def discard_unused(things: list[Any]) -> None:
    """Delete those of `things` that we made and that nothing uses any more, with their keys."""
    holders: Any = bpy.data.objects
    used = {thing for rig in holders if rig.ik_stack.entries for thing in stored.followed_objects(rig, muted=True)}
    used |= {getattr(each, "target", None) for thing in holders for each in thing.constraints}
    for thing in set(things) - used:
        if thing.get(MADE) and not thing.children and not thing.library:
            owned = [thing.data, thing.animation_data and thing.animation_data.action]
            bpy.data.objects.remove(thing)
            bpy.data.batch_remove([each for each in owned if each and not each.users])
