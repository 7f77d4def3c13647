"""Operators that change the stored stack."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy
from bpy import props
from bpy.types import Operator

from .. import lazy
from .base import EntryOperator, FileOperator, ResultOperator, RigOperator, item_at

_items: list[tuple[str, str, str]] = []  # Blender keeps no copy of a callback's strings


def _type_items(operator: Any, context: Any) -> list[tuple[str, str, str]]:

    if (
        items := [(kind.type_name, lazy.core.settings.label_of(kind), kind.__doc__ or "") for kind in lazy.core.TYPES]
    ) != _items:
        _items[:] = items
    return _items


class IK_STACK_OT_add(ResultOperator, Operator):
    """Add a constraint to the stack, set up on the selected bones"""

    bl_idname = "ik_stack.add"
    bl_label = "Add Constraint"
    settles = True

    if TYPE_CHECKING:
        type: str
    else:
        type: props.EnumProperty(name="Type", items=_type_items)

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        return next((kind.__doc__ or "" for kind in lazy.core.TYPES if kind.type_name == properties.type), "")

    def invoke(self, context: Any, event: Any) -> set[Any]:
        is_set_up_on_pose = lazy.constraints.constraint_type(self.type) not in lazy.constraints.order.PLACED
        return super().invoke(context, event) if is_set_up_on_pose else self.execute(context)

    def run(self, rig: Any) -> None:
        if obstacle := lazy.entries.add(rig, self.type):
            self.report({"WARNING"}, f"Added, but not set up: {obstacle}")


class IK_STACK_OT_remove(EntryOperator, Operator):
    """Remove this constraint, with the targets that were made for it"""

    bl_idname = "ik_stack.remove"
    bl_label = "Remove Constraint"

    def run(self, rig: Any) -> None:
        self.entry(rig)
        lazy.entries.remove(rig, rig.ik_stack.entries, [self.index])


class IK_STACK_OT_remove_stack(RigOperator, Operator):
    """Remove every constraint, with the preview, the keys on their settings, and the targets that were made for them"""

    bl_idname = "ik_stack.remove_stack"
    bl_label = "Remove Stack"

    def run(self, rig: Any) -> None:
        lazy.entries.remove_stack(rig)


class IK_STACK_OT_forget_deleted(RigOperator, Operator):
    """Clear the settings whose ground, target or other object was deleted, and solve without them"""

    bl_idname = "ik_stack.forget_deleted"
    bl_label = "Forget Deleted Objects"

    def run(self, rig: Any) -> None:
        for pointer in lazy.references.deleted_picks(rig):
            setattr(pointer.group, pointer.name, None)


class IK_STACK_OT_move(EntryOperator, Operator):
    """Move this constraint in the stack, which is solved from top to bottom"""

    bl_idname = "ik_stack.move"
    bl_label = "Move Constraint"

    if TYPE_CHECKING:
        to: int
    else:
        to: props.IntProperty(name="To", description="Its new position", options={"HIDDEN"})

    def run(self, rig: Any) -> None:

        self.entry(rig)
        lazy.stored.move_item(
            rig, lazy.stored.entries(rig), self.index, min(max(self.to, 0), len(lazy.stored.entries(rig)) - 1)
        )


class IK_STACK_OT_duplicate(EntryOperator, Operator):
    """Put a copy of this constraint, with its keys, below it"""

    bl_idname = "ik_stack.duplicate"
    bl_label = "Duplicate"

    def run(self, rig: Any) -> None:

        self.entry(rig)
        lazy.stored.duplicate_entry(rig, self.index)


class ListOperator(EntryOperator):
    if TYPE_CHECKING:
        setting: str
    else:
        setting: props.StringProperty(name="List", description="Name of the list, such as legs", options={"HIDDEN"})


class IK_STACK_OT_add_item(ListOperator, Operator):
    """Add to this list, for the active bone where that applies"""

    bl_idname = "ik_stack.add_item"
    bl_label = "Add"

    def run(self, rig: Any) -> None:
        lazy.entries.add_item(rig, self.entry(rig), self.setting)


class IK_STACK_OT_remove_item(ListOperator, Operator):
    """Remove this from the list"""

    bl_idname = "ik_stack.remove_item"
    bl_label = "Remove"

    if TYPE_CHECKING:
        item: int
    else:
        item: props.IntProperty(name="Item", options={"HIDDEN"})

    def run(self, rig: Any) -> None:
        collection, _ = lazy.entries.list_of(self.entry(rig), self.setting)
        item_at(collection, self.item)
        lazy.entries.remove(rig, collection, [self.item])


class IK_STACK_OT_toggle_joint(RigOperator, Operator):
    """Switch between the bone's own IK limits and a joint of the stack, which may be oblique or exclude zero"""

    bl_idname = "ik_stack.toggle_joint"
    bl_label = "Stack Joint"

    if TYPE_CHECKING:
        bone: str
    else:
        bone: props.StringProperty(name="Bone", options={"HIDDEN"})

    def run(self, rig: Any) -> None:
        lazy.entries.toggle_joint(rig, self.bone)


class IK_STACK_OT_load_recipe(FileOperator, Operator):
    """Replace the stack with the one in a recipe file"""

    bl_idname = "ik_stack.load_recipe"
    bl_label = "Load Recipe"

    if not TYPE_CHECKING:
        filter_glob: props.StringProperty(default="*.toml", options={"HIDDEN"})

    def run(self, rig: Any) -> None:

        lazy.stored.write_stack(rig, lazy.core.recipe.load(bpy.path.abspath(self.filepath)))
        lazy.entries.go_live(rig)


class IK_STACK_OT_save_recipe(FileOperator, Operator):
    """Write the stack, with the bones' limits, as a recipe for other files and the command line"""

    bl_idname = "ik_stack.save_recipe"
    bl_label = "Save Recipe"
    settles = True
    bl_options = {"REGISTER"}  # noqa: RUF012
    suffix = ".toml"

    if not TYPE_CHECKING:
        filter_glob: props.StringProperty(default="*.toml", options={"HIDDEN"})
        check_existing: props.BoolProperty(default=True, options={"HIDDEN"})

    def run(self, rig: Any) -> None:
        path = Path(bpy.path.abspath(self.filepath))
        lazy.entries.save_recipe(rig, path if path.suffix else path.with_suffix(self.suffix))


class IK_STACK_OT_go_to_frame(Operator):
    """Show this frame"""

    bl_idname = "ik_stack.go_to_frame"
    bl_label = "Go to Frame"
    bl_options = {"INTERNAL"}  # noqa: RUF012

    if TYPE_CHECKING:
        frame: int
    else:
        frame: props.IntProperty(name="Frame")

    def execute(self, context: Any) -> set[Any]:
        render = context.scene.render
        context.scene.frame_current = round(self.frame * render.frame_map_new / render.frame_map_old)
        return {"FINISHED"}


CLASSES = (
    IK_STACK_OT_go_to_frame,
    IK_STACK_OT_add,
    IK_STACK_OT_remove,
    IK_STACK_OT_remove_stack,
    IK_STACK_OT_forget_deleted,
    IK_STACK_OT_move,
    IK_STACK_OT_duplicate,
    IK_STACK_OT_add_item,
    IK_STACK_OT_remove_item,
    IK_STACK_OT_toggle_joint,
    IK_STACK_OT_load_recipe,
    IK_STACK_OT_save_recipe,
)
