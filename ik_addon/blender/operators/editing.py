"""Operators that change the stored stack."""

from typing import TYPE_CHECKING, Any

import bpy
from bpy import props
from bpy.types import Operator

from ...core import TYPES, IKError, Leg, recipe
from ...core.feet.anatomy import find_legs
from .. import read, stored
from ..bake import clip_frames
from ..rig import read_skeleton, read_skin
from .base import RigOperator

TYPE_ITEMS = [(kind.type_name, kind.type_name.replace("_", " ").title(), kind.__doc__ or "") for kind in TYPES]


def _item(collection: Any, index: int) -> Any:
    if not 0 <= index < len(collection):
        raise IKError(f"there is no item {index} in a list of {len(collection)}. Indices start at 0.")
    return collection[index]


class IK_STACK_OT_add(RigOperator, Operator):
    """Add a constraint to the end of the stack"""

    bl_idname = "ik_stack.add"
    bl_label = "Add Constraint"

    if TYPE_CHECKING:
        type: str
    else:
        type: props.EnumProperty(name="Type", items=TYPE_ITEMS)

    def run(self, rig: Any) -> None:
        stored.add_entry(rig, self.type)


class EntryOperator(RigOperator):
    if TYPE_CHECKING:
        index: int
    else:
        index: props.IntProperty(
            name="Index", description="Position of the constraint in the stack", options={"HIDDEN"}
        )

    def legs(self, rig: Any) -> Any:
        return _item(stored.entries(rig), self.index).foot_plant.legs


class IK_STACK_OT_remove(EntryOperator, Operator):
    """Remove this constraint from the stack"""

    bl_idname = "ik_stack.remove"
    bl_label = "Remove Constraint"

    def run(self, rig: Any) -> None:
        _item(stored.entries(rig), self.index)
        stored.remove_item(rig, stored.entries(rig), self.index)


class IK_STACK_OT_find_legs(EntryOperator, Operator):
    """List the legs that are found, so that their bones can be changed and their contacts keyed"""

    bl_idname = "ik_stack.find_legs"
    bl_label = "Find Legs"

    def run(self, rig: Any) -> None:
        frames, skeleton, listed = clip_frames(rig), read_skeleton(rig), self.legs(rig)
        pose = read.read_pose(rig, skeleton, frames[:: len(frames) // 500 + 1])
        known = {leg.foot for leg in listed}
        for leg in find_legs(pose, read_skin(rig, skeleton)):
            if leg.foot not in known:
                stored.write_group(listed.add(), leg)


class IK_STACK_OT_add_leg(EntryOperator, Operator):
    """Add a leg whose foot is the active bone"""

    bl_idname = "ik_stack.add_leg"
    bl_label = "Add Leg"

    def run(self, rig: Any) -> None:
        active = rig.data.bones.active
        stored.write_group(self.legs(rig).add(), Leg(active.name if active else ""))


class IK_STACK_OT_remove_leg(EntryOperator, Operator):
    """Remove this leg from the list"""

    bl_idname = "ik_stack.remove_leg"
    bl_label = "Remove Leg"

    if TYPE_CHECKING:
        leg: int
    else:
        leg: props.IntProperty(name="Leg", options={"HIDDEN"})

    def run(self, rig: Any) -> None:
        _item(self.legs(rig), self.leg)
        stored.remove_item(rig, self.legs(rig), self.leg)


class IK_STACK_OT_load_recipe(RigOperator, Operator):
    """Replace the stack with the one in a recipe file"""

    bl_idname = "ik_stack.load_recipe"
    bl_label = "Load Recipe"

    if TYPE_CHECKING:
        filepath: str
    else:
        filepath: props.StringProperty(name="File Path", subtype="FILE_PATH", options={"SKIP_SAVE"})
        filter_glob: props.StringProperty(default="*.toml", options={"HIDDEN"})

    def invoke(self, context: Any, event: Any) -> set[Any]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def run(self, rig: Any) -> None:
        stored.write_stack(rig, recipe.load(bpy.path.abspath(self.filepath)))


CLASSES = (
    IK_STACK_OT_add,
    IK_STACK_OT_remove,
    IK_STACK_OT_find_legs,
    IK_STACK_OT_add_leg,
    IK_STACK_OT_remove_leg,
    IK_STACK_OT_load_recipe,
)
