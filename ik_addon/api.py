"""What scripts may call inside Blender: the bake, and every name of `ik_addon.core`."""

from . import core
from .blender.bake import Baked, bake
from .blender.live.handlers import refresh
from .blender.registration import register_type, unregister_type
from .blender.stored import write_stack
from .core import *  # noqa: F403
from .core.recipe import load as load_recipe

__all__ = ["Baked", "bake", "load_recipe", "refresh", "register_type", "unregister_type", "write_stack"]
__all__ += core.__all__
