"""What scripts may call inside Blender: the bake, the stored stack, and every name of `ik_addon.core`."""

from bpy.types import Object

from . import core
from .blender.baking.bake import bake
from .blender.baking.crowds import bake_many
from .blender.live.schedule import refresh
from .blender.storage import frames, stored
from .blender.storage.actions import Baked
from .blender.storage.stored import write_stack
from .core import *  # noqa: F403
from .core.recipe import load as load_recipe
from .core.recipe import save as save_recipe
from .registration import register_type, unregister_type

__all__ = [
    "Baked",
    "bake",
    "bake_many",
    "load_recipe",
    "read_stack",
    "refresh",
    "register_type",
    "save_recipe",
    "unregister_type",
    "write_stack",
]
__all__ += core.__all__


def read_stack(rig: Object) -> core.Stack:
    """The stack that the panel shows. A keyed setting comes as `Keys` on every frame of the clip."""
    return stored.read_stack(rig, frames.stack_frames(rig))
