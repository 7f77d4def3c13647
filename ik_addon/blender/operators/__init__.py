"""The operators, `bpy.ops.ik_stack.*`."""

from . import baking, editing, examples, feet, fitting, posing

CLASSES = (*editing.CLASSES, *feet.CLASSES, *posing.CLASSES, *fitting.CLASSES, *baking.CLASSES, *examples.CLASSES)
