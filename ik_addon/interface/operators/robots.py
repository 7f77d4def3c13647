"""Operators that add a robot."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy
from bpy import props
from bpy.types import Operator

from .. import lazy
from .base import AddOperator

if TYPE_CHECKING:
    from ...core.robot import Robot


class RobotOperator(AddOperator):
    def execute(self: Any, context: Any) -> set[Any]:

        try:
            built, folder = self.describe()
            self.add(context, lambda: lazy.build_robot(built, folder))
        except lazy.core.IKError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        self.report({"INFO"}, " ".join([*built.notes, "Key the robot's motion, or give its gait a speed or a path"]))
        return {"FINISHED"}


class IK_STACK_OT_add_robot(RobotOperator, Operator):
    """Add a robot with legs of three servos, and a gait"""

    bl_idname = "ik_stack.add_robot"
    bl_label = "Walking Robot"

    if TYPE_CHECKING:
        legs: int
        coxa: float
        femur: float
        tibia: float
        build: str
    else:
        legs: props.IntProperty(name="Legs", description="An even number", default=6, min=4, max=12, step=2)
        coxa: props.FloatProperty(name="Coxa", default=0.05, min=0, subtype="DISTANCE")
        femur: props.FloatProperty(name="Femur", default=0.08, min=1e-3, subtype="DISTANCE")
        tibia: props.FloatProperty(name="Tibia", default=0.13, min=1e-3, subtype="DISTANCE")
        build: props.EnumProperty(
            name="Layout",
            items=[
                ("hexapod", "Hexapod", "The first axis is upright"),
                ("dog", "Dog", "The first axis lies along the body"),
            ],
        )

    def describe(self) -> tuple["Robot", None]:

        return lazy.robot.assembled(
            "Robot", lazy.robot.designed(self.legs, self.coxa, self.femur, self.tibia, self.build)
        ), None


class IK_STACK_OT_import_urdf(RobotOperator, Operator):
    """Add a robot from its URDF, with its joint limits, servos and a gait"""

    bl_idname = "ik_stack.import_urdf"
    bl_label = "Walking Robot from URDF"

    if TYPE_CHECKING:
        filepath: str
    else:
        filepath: props.StringProperty(name="File Path", subtype="FILE_PATH", options={"SKIP_SAVE"})
        filter_glob: props.StringProperty(default="*.urdf", options={"HIDDEN"})

    def invoke(self, context: Any, event: Any) -> set[Any]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def describe(self) -> tuple["Robot", Path]:

        path = Path(bpy.path.abspath(self.filepath)).absolute()
        return lazy.robot.assembled(*lazy.urdf.load(path)), path.parent


CLASSES = (IK_STACK_OT_add_robot, IK_STACK_OT_import_urdf)
