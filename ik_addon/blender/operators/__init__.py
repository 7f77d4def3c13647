"""The operators, `bpy.ops.ik_stack.*`."""

from . import baking, editing

CLASSES = (*editing.CLASSES, *baking.CLASSES)
