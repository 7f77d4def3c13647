"""Operators that add the examples to the scene."""

from typing import TYPE_CHECKING, Any

from bpy import props
from bpy.types import Operator

from ...examples import EXAMPLES, PLAYGROUND_SOLVERS
from .. import lazy
from .base import AddOperator, RigOperator


class IK_STACK_OT_add_example(AddOperator, Operator):
    """Add an example, built in code, with its stack live"""

    bl_idname = "ik_stack.add_example"
    bl_label = "Add Example"

    if TYPE_CHECKING:
        example: str
    else:
        example: props.EnumProperty(
            name="Example", items=[(name, label, text) for name, (label, text, _) in EXAMPLES.items()]
        )

    def execute(self, context: Any) -> set[Any]:
        self.add(context, self._build)
        return {"FINISHED"}

    def _build(self) -> Any:

        rig: Any = EXAMPLES[self.example].build()
        if not rig.ik_stack.entries:
            lazy.stored.planting_entry(rig)
        return rig


class IK_STACK_OT_playground(RigOperator, Operator):
    """Build the playground arm again, with its target where it started"""

    bl_idname = "ik_stack.playground"
    bl_label = "Reset"

    if TYPE_CHECKING:
        links: int
        solver: str
        keep_target: bool
    else:
        links: props.IntProperty(name="Links", default=4, min=2, max=8)
        solver: props.EnumProperty(
            name="Solver", items=[(name, label, "") for name, label in PLAYGROUND_SOLVERS.items()], default="fabrik"
        )
        keep_target: props.BoolProperty(
            name="Keep Target", description="Leave the target where it is", options={"SKIP_SAVE"}
        )

    def run(self, rig: Any) -> None:

        lazy.playground.arrange(rig, self.links, self.solver, self.keep_target)


CLASSES = (IK_STACK_OT_add_example, IK_STACK_OT_playground)
