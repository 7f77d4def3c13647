"""The operators, `bpy.ops.ik_stack.*`. They declare their options, and leave the work to `blender.tools`."""

from . import baking, contacts, editing, examples, feet, fitting, posing, retargeting, robots

CLASSES = (
    *editing.CLASSES,
    *feet.CLASSES,
    *contacts.CLASSES,
    *posing.CLASSES,
    *fitting.CLASSES,
    *retargeting.CLASSES,
    *robots.CLASSES,
    *baking.CLASSES,
    *examples.CLASSES,
)
