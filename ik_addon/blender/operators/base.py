"""What every operator shares: the active rig, and errors shown as reports."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bpy import props
from bpy.types import Context, Object

from ...core import IKError
from .. import actions, stored
from ..live import handlers, state


def active_rig(context: Context) -> Object | None:
    """The active armature, or the one that the active object is the skin, a target or the ground of."""
    thing = context.view_layer.objects.active
    if thing is None or thing.type == "ARMATURE":
        return thing
    users = (rig for rig in context.view_layer.objects if rig and rig.type == "ARMATURE" and _uses(rig, thing))
    return thing.find_armature() or next(users, None)


def _uses(rig: Any, thing: Object) -> bool:
    own = state.states.get(rig.session_uid)
    return bool(own and thing.session_uid in own.watched) or thing in stored.followed_objects(rig, muted=True)


def item_at(collection: Any, index: int) -> Any:
    if not 0 <= index < len(collection):
        raise IKError(f"there is no item {index} in a list of {len(collection)}. Indices start at 0.")
    return collection[index]


def go_live(rig: Any) -> None:
    """Leave a bake, since a change to the stack would not show on it."""
    if actions.playing_bake(rig):
        actions.leave_bake(rig)
        for entry in rig.ik_stack.entries:
            entry.report = ""
        state.touch(rig)


class AddOperator:
    """A mixin for operators that put a new rig in the scene."""

    bl_options: Any = {"REGISTER", "UNDO"}  # noqa: RUF012

    @classmethod
    def poll(cls: Any, context: Any) -> bool:
        cls.poll_message_set("Switch to Object Mode")
        return context.mode == "OBJECT"

    def add(self, context: Any, build: Callable[[], Object]) -> None:
        with state.paused():
            for thing in context.selected_objects:
                thing.select_set(False)
            rig = build()
        handlers.refresh(rig)


class RigOperator:
    """A mixin for `bpy.types.Operator`. Subclasses write `run`."""

    bl_options: Any = {"REGISTER", "UNDO"}  # noqa: RUF012
    settles = False  # whether `run` leaves the preview up to date

    @classmethod
    def poll(cls: Any, context: Any) -> bool:
        rig = active_rig(context)
        if rig is None:
            cls.poll_message_set("Select an armature")
        elif rig.library:
            cls.poll_message_set("Make a library override of the linked armature first")
        elif rig.mode == "EDIT":
            cls.poll_message_set("Leave Edit Mode first")
        return rig is not None and not rig.library and rig.mode != "EDIT"

    def execute(self: Any, context: Any) -> set[Any]:
        rig = active_rig(context)
        try:
            with state.paused():
                self.run(rig)
        except IKError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        handlers.refresh(None if self.settles else rig)  # now, so that the undo step holds the preview too
        return {"FINISHED"}

    def run(self, rig: Any) -> None:
        raise NotImplementedError


class EntryOperator(RigOperator):
    if TYPE_CHECKING:
        index: int
    else:
        index: props.IntProperty(
            name="Index", description="Position of the constraint in the stack", options={"HIDDEN"}
        )

    def entry(self, rig: Any) -> Any:
        return item_at(stored.entries(rig), self.index)


class DialogOperator(RigOperator):
    def invoke(self: Any, context: Any, event: Any) -> set[Any]:
        self.prepare(active_rig(context), context)
        return context.window_manager.invoke_props_dialog(self, confirm_text=self.bl_label)

    def prepare(self, rig: Any, context: Any) -> None:
        """Fill in what the dialog starts with."""


class FileOperator(RigOperator):
    """Asks for a file. With a `suffix`, it suggests a name."""

    if TYPE_CHECKING:
        filepath: str
    else:
        filepath: props.StringProperty(name="File Path", subtype="FILE_PATH", options={"SKIP_SAVE"})

    def invoke(self: Any, context: Any, event: Any) -> set[Any]:
        if suffix := getattr(self, "suffix", ""):
            self.filepath = self.filepath or active_rig(context).name.replace("/", "_") + suffix
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}
