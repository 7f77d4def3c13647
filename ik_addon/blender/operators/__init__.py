"""The operators, `bpy.ops.ik_stack.*`."""

from . import baking, editing, examples, feet, posing

CLASSES = (*editing.CLASSES, *feet.CLASSES, *posing.CLASSES, *baking.CLASSES, *examples.CLASSES)
