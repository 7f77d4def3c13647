"""The sidebar and the menus."""

import bpy

from . import menus
from .panel import IK_STACK_PT_stack

CLASSES = (IK_STACK_PT_stack, *menus.CLASSES)


def register() -> None:
    bpy.types.VIEW3D_MT_add.append(menus.in_add_menu)


def unregister() -> None:
    bpy.types.VIEW3D_MT_add.remove(menus.in_add_menu)
