"""What every operator shares: the active rig, and errors shown as reports."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bpy import props
from bpy.types import Context, Object

from ...blender import notices
from ...blender.storage import edits, versioning
from .. import lazy


def active_rig(context: Context) -> Object | None:
    """The active armature, or the one that the active object is the skin, a target or the ground of."""
    thing = context.view_layer.objects.active
    if thing is None or thing.type == "ARMATURE":
        return thing
    users = (rig for rig in context.view_layer.objects if rig and rig.type == "ARMATURE" and _uses(rig, thing))
    return thing.find_armature() or next(users, None)


def _uses(rig: Any, thing: Object) -> bool:

    preview = lazy.state.states.get(rig.session_uid)
    return bool(preview and thing.session_uid in preview.watched) or thing in lazy.references.followed_objects(
        rig, muted=True
    )


def item_at(collection: Any, index: int) -> Any:

    if not 0 <= index < len(collection):
        raise lazy.core.IKError(f"there is no item {index} in a list of {len(collection)}. Indices start at 0.")
    return collection[index]


def _obstacle(rig: Any) -> str:
    """Why the rig's stack cannot be worked on now; empty if it can."""
    if rig is None:
        return "Select an armature"
    if refusal := versioning.refusal(rig):
        return refusal[0].upper() + refusal[1:-1]
    if rig.library:
        return "Make a library override of the linked armature first"
    return "Leave Edit Mode first" if rig.mode == "EDIT" else ""


class AddOperator:
    """A mixin for operators that put a new rig in the scene."""

    bl_options: Any = {"REGISTER", "UNDO"}  # noqa: RUF012

    @classmethod
    def poll(cls: Any, context: Any) -> bool:
        cls.poll_message_set("Switch to Object Mode")
        return context.mode == "OBJECT"

    def add(self: Any, context: Any, build: Callable[[], Object]) -> None:

        with edits.paused():
            for thing in context.selected_objects:
                thing.select_set(False)
            rig = build()
        lazy.handlers.update(rig, waits=not self.options.is_invoke)


class RigOperator:
    """A mixin for `bpy.types.Operator`. Subclasses write `run`."""

    bl_options: Any = {"REGISTER", "UNDO"}  # noqa: RUF012
    settles = False  # whether the preview hears of all that `run` changes, and need not read everything again

    @classmethod
    def poll(cls: Any, context: Any) -> bool:
        obstacle = _obstacle(active_rig(context))
        if obstacle:
            cls.poll_message_set(obstacle)
        return not obstacle

    def execute(self: Any, context: Any) -> set[Any]:

        rig = active_rig(context)
        context.view_layer.update()  # so that the preview hears of a script's edits before it is paused
        try:
            with edits.paused(), notices.collected() as said, lazy.objects.setting_up():
                self.run(rig)
        except lazy.core.IKError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        for notice in said:
            self.report({"WARNING"}, notice)
        lazy.handlers.update(None if self.settles else rig, waits=not self.options.is_invoke)  # a script waits
        return {"FINISHED"}

    def run(self, rig: Any) -> None:
        raise NotImplementedError


class ResultOperator(RigOperator):
    """Works on the preview's result. A button waits for a solve that is under way, with the window alive."""

    def invoke(self: Any, context: Any, event: Any) -> set[Any]:
        if not lazy.schedule.is_due():
            return self.execute(context)
        self._timer = context.window_manager.event_timer_add(0.05, window=context.window)
        context.window_manager.modal_handler_add(self)
        context.workspace.status_text_set(f"{self.bl_label} waits for the clip to be solved. Esc stops it")
        return {"RUNNING_MODAL"}

    def modal(self: Any, context: Any, event: Any) -> set[Any]:
        if lazy.schedule.is_due() and event.type != "ESC":
            return {"RUNNING_MODAL"}
        self.cancel(context)
        return {"CANCELLED"} if event.type == "ESC" else self.execute(context)

    def cancel(self: Any, context: Any) -> None:
        context.window_manager.event_timer_remove(self._timer)
        context.workspace.status_text_set(None)


class EntryOperator(RigOperator):
    if TYPE_CHECKING:
        index: int
    else:
        index: props.IntProperty(
            name="Index", description="Position of the constraint in the stack", options={"HIDDEN"}
        )

    def entry(self, rig: Any) -> Any:

        return item_at(lazy.stored.entries(rig), self.index)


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
