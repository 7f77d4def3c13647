"""The sidebar, the menus and the viewport overlay."""

import bpy

from . import menus, overlay
from .panel import IK_STACK_PT_stack

CLASSES = (IK_STACK_PT_stack, *menus.CLASSES)


def register() -> None:
    bpy.types.VIEW3D_MT_add.append(menus.in_add_menu)
    overlay.register()


def unregister() -> None:
    overlay.unregister()
    bpy.types.VIEW3D_MT_add.remove(menus.in_add_menu)
