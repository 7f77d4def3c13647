"""What scripts may call inside Blender. Without Blender, use `ik_addon.core`."""

from .blender.bake import Baked, bake
from .blender.stored import write_stack
from .core import Entry, FootPlant, IKError, Keys, Leg, Stack, Target, TwoBone
from .core.recipe import load as load_recipe

__all__ = [
    "Baked",
    "Entry",
    "FootPlant",
    "IKError",
    "Keys",
    "Leg",
    "Stack",
    "Target",
    "TwoBone",
    "bake",
    "load_recipe",
    "write_stack",
]
