"""What every operator shares: the active rig, and errors shown as reports."""

from typing import Any

from bpy.types import Context, Object

from ...core import IKError


def active_rig(context: Context) -> Object | None:
    """The active armature, or the one that deforms the active mesh."""
    thing = context.view_layer.objects.active
    return thing if thing is None or thing.type == "ARMATURE" else thing.find_armature()


class RigOperator:
    """A mixin for `bpy.types.Operator`. Subclasses write `run`."""

    bl_options: Any = {"REGISTER", "UNDO"}  # noqa: RUF012

    @classmethod
    def poll(cls: Any, context: Any) -> bool:
        rig = active_rig(context)
        if rig is None:
            cls.poll_message_set("Select an armature")
        elif rig.library:
            cls.poll_message_set("Make a library override of the linked armature first")
        return rig is not None and not rig.library

    def execute(self: Any, context: Any) -> set[Any]:
        try:
            self.run(active_rig(context))
        except IKError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}

    def run(self, rig: Any) -> None:
        raise NotImplementedError
