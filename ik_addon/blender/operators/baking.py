"""Operators that solve: Plant Feet, Bake, and the way back to the source."""

from typing import Any

from bpy.types import Operator

from ...core import FootPlant, IKError
from .. import actions, stored
from ..bake import bake, is_animated
from .base import RigOperator, active_rig


def _bake_and_report(operator: Operator, rig: Any) -> None:
    baked = bake(rig)
    stored.remember(rig, baked.reports)
    operator.report({"INFO"}, f'Baked {len(baked.frames)} frames to "{baked.action.name}"')
    for warning in baked.warnings:
        operator.report({"WARNING"}, warning)


class IK_STACK_OT_plant_feet(RigOperator, Operator):
    """Find the legs, plant the feet on the ground, and bake the result to a new Action"""

    bl_idname = "ik_stack.plant_feet"
    bl_label = "Plant Feet"

    def run(self, rig: Any) -> None:
        if not is_animated(rig):
            raise IKError(f'"{rig.name}" has no animation. Import a clip, or assign an Action to it.')
        entries = stored.entries(rig)
        planting = [entry for entry in entries if entry.type == FootPlant.type_name]
        if planting and all(entry.mute for entry in planting):
            planting[0].mute = False
        elif not planting:
            # The entry stays if the bake fails, since its settings are where the user mends that.
            entry = stored.add_entry(rig, FootPlant.type_name)
            stored.set_meshes(entry.foot_plant.ground, stored.meshes_name(rig.ik_stack.ground))
        _bake_and_report(self, rig)


class IK_STACK_OT_bake(RigOperator, Operator):
    """Solve the stack over the whole clip into a new Action. The source Action stays as it is"""

    bl_idname = "ik_stack.bake"
    bl_label = "Bake"

    def run(self, rig: Any) -> None:
        _bake_and_report(self, rig)


class IK_STACK_OT_restore_source(RigOperator, Operator):
    """Play the Action that the bake was made from"""

    bl_idname = "ik_stack.restore_source"
    bl_label = "Back to Source"

    @classmethod
    def poll(cls, context: Any) -> bool:
        rig = active_rig(context)
        if rig and rig.animation_data and actions.source_of(rig.animation_data.action):
            return True
        cls.poll_message_set("The armature is not playing a bake")
        return False

    def run(self, rig: Any) -> None:
        actions.leave_bake(rig)
        for entry in rig.ik_stack.entries:
            entry.report = ""


CLASSES = (IK_STACK_OT_plant_feet, IK_STACK_OT_bake, IK_STACK_OT_restore_source)
