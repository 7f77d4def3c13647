"""The operators, `bpy.ops.ik_stack.*`. They declare their options, and leave the work to `blender.tools`."""

from . import baking, editing, examples, feet, fitting, posing, robots

CLASSES = (
    *editing.CLASSES,
    *feet.CLASSES,
    *posing.CLASSES,
    *fitting.CLASSES,
    *robots.CLASSES,
    *baking.CLASSES,
    *examples.CLASSES,
)
