"""Changes that are not keyed yet, which Blender drops whenever the frame is set."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import channels


def remember(scene: Any) -> Callable[[], None]:
    """Returns what puts the transforms of animated objects and their bones back as they are now."""
    animated = [thing for thing in scene.objects if thing.animation_data and not thing.library]
    placed = [(thing, name, tuple(getattr(thing, name))) for thing in animated for name in channels.in_use(thing)]
    posed = [(thing, name, _of_bones(thing, name)) for thing in animated if thing.pose for name in channels.TRANSFORMS]

    def restore() -> None:
        for thing, name, values in placed:
            if tuple(getattr(thing, name)) != values:
                setattr(thing, name, values)
        for thing, name, array in posed:
            if not np.array_equal(_of_bones(thing, name), array):
                thing.pose.bones.foreach_set(name, array)
                thing.update_tag(refresh={"DATA"})

    return restore


def _of_bones(rig: Any, name: str) -> Any:
    values = np.empty(len(rig.pose.bones) * (4 if name in channels.ROTATIONS.values() else 3), np.float32)
    rig.pose.bones.foreach_get(name, values)
    return values
