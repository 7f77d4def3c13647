"""The examples in Blender's Add menu, and the panel's own menus."""

from typing import Any

from bpy.types import Menu

from .. import lazy
from ..operators.base import active_rig


class IK_STACK_MT_examples(Menu):
    bl_label = "IK Stack"

    def draw(self, context: Any) -> None:
        self.layout.operator_enum("ik_stack.add_example", "example")


class IK_STACK_MT_robots(Menu):
    bl_label = "Walking Robot"

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        layout.operator("ik_stack.add_robot", text="From Leg Lengths")
        layout.operator_context = "INVOKE_DEFAULT"
        layout.operator("ik_stack.import_urdf", text="From URDF...")


class IK_STACK_MT_add(Menu):
    """Add a constraint to the stack, set up on the selected bones"""

    bl_label = "Add Constraint"

    def draw(self, context: Any) -> None:
        lazy.draw_types(self.layout)


class IK_STACK_MT_stack(Menu):
    """Recipes, and removing the stack"""

    bl_label = "Stack"

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        layout.operator("ik_stack.load_recipe", text="Load Recipe...", icon="FILEBROWSER")
        layout.operator("ik_stack.save_recipe", text="Save Recipe...", icon="FILE_TICK")
        layout.prop(active_rig(context).ik_stack, "timing")
        layout.separator()
        layout.operator("ik_stack.remove_stack", icon="TRASH")


class IK_STACK_MT_entry(Menu):
    """Duplicate or move this constraint"""

    bl_label = "Constraint"

    def draw(self, context: Any) -> None:

        layout: Any = self.layout
        entries = list(lazy.stored.entries(active_rig(context)))
        index, last = entries.index(context.ik_stack_entry), len(entries) - 1
        layout.operator("ik_stack.duplicate", icon="DUPLICATE").index = index
        layout.separator()
        moves = (
            ("Up", index - 1, "TRIA_UP"),
            ("Down", index + 1, "TRIA_DOWN"),
            ("to First", 0, "NONE"),
            ("to Last", last, "NONE"),
        )
        for text, to, icon in moves:
            row = layout.row()
            row.enabled = to != index and 0 <= to <= last
            move = row.operator("ik_stack.move", text=f"Move {text}", icon=icon)
            move.index, move.to = index, to


def in_add_menu(menu: Any, context: Any) -> None:
    menu.layout.menu(IK_STACK_MT_examples.__name__, icon="CON_KINEMATIC")
    menu.layout.menu(IK_STACK_MT_robots.__name__, icon="ARMATURE_DATA")


CLASSES = (IK_STACK_MT_examples, IK_STACK_MT_robots, IK_STACK_MT_add, IK_STACK_MT_stack, IK_STACK_MT_entry)
