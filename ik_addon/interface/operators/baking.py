"""Operators for the result: Bake, the way back from it, and export."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy
from bpy import props
from bpy.types import Operator

from .. import lazy
from .base import DialogOperator, FileOperator, ResultOperator, RigOperator, active_rig

if TYPE_CHECKING:
    from ...blender.storage.actions import Baked
    from ...blender.worker.calls import Steps


def _other_selected(context: Any) -> list[Any]:
    rigs = (each for each in context.view_layer.objects.selected if each.type == "ARMATURE")
    return [rig for rig in rigs if rig != active_rig(context) and rig.ik_stack.entries]


def _after_preview(baking: "Steps[list[Baked]]") -> "Steps[list[Baked]]":
    """A solve that the preview has begun is finished first, so that the bake can take its result."""
    if lazy.calls.has_window:
        yield from lazy.schedule.settling()
    return (yield from baking)


class IK_STACK_OT_bake(DialogOperator, Operator):
    """Solve the stack into a new Action. The source Action stays as it is"""

    bl_idname = "ik_stack.bake"
    bl_label = "Bake"
    bl_options = {"UNDO"}  # noqa: RUF012

    if TYPE_CHECKING:
        use_range: bool
        frame_start: int
        frame_end: int
        step: int
        output: str
        all_actions: bool
        all_selected: bool
        max_error: float
        editable: bool
        in_window: bool
    else:
        use_range: props.BoolProperty(name="Frame Range", description="Bake these frames and not the whole clip")
        frame_start: props.IntProperty(name="Start", default=1)
        frame_end: props.IntProperty(name="End", default=250)
        step: props.IntProperty(name="Step", description="Frames from one key to the next", default=1, min=1)
        output: props.EnumProperty(
            name="Into",
            items=[
                ("ACTION", "New Action", "Make the bake the active Action"),
                ("STRIP", "NLA Strip", "Put the bake on a new top track"),
                ("LAYER", "Layer", "Put the correction alone in a Combine strip over the source"),
            ],
        )
        all_actions: props.BoolProperty(name="All Actions", description="Bake every Action that animates this armature")
        all_selected: props.BoolProperty(
            name="All Selected",
            description="Also bake the other selected armatures that have a stack, each with the clip that it plays",
            options={"SKIP_SAVE"},
        )
        max_error: props.FloatProperty(
            name="Reduce Keys Within",
            description="Leave out keys while feet, hands and all other joints stay within this; zero keeps them all",
            min=0,
            subtype="DISTANCE",
            precision=4,
        )
        editable: props.BoolProperty(
            name="Editable Keys", description="Bézier keys at the source's own times, and others only where needed"
        )
        in_window: props.BoolProperty(options={"HIDDEN", "SKIP_SAVE"})

    def prepare(self, rig: Any, context: Any) -> None:

        self.in_window = not bpy.app.background
        if not self.use_range:
            try:
                self.frame_start, self.frame_end = lazy.stack_frames(rig)[[0, -1]].round().astype(int).tolist()
            except lazy.core.IKError:
                self.use_range = True  # the clip is too long for one bake

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        layout.use_property_split, layout.use_property_decorate = True, False
        if _other_selected(context):
            layout.prop(self, "all_selected")
        row = layout.row()
        row.enabled = not self.all_selected
        row.prop(self, "all_actions")
        row = layout.row()
        row.enabled = self.all_selected or not self.all_actions
        row.prop(self, "output")
        layout.prop(self, "use_range")
        ends = layout.column(align=True)
        ends.enabled = self.use_range
        ends.prop(self, "frame_start")
        ends.prop(self, "frame_end")
        layout.prop(self, "editable")
        row = layout.row()
        row.enabled = not self.editable
        row.prop(self, "step")
        layout.prop(self, "max_error")

    def execute(self, context: Any) -> set[Any]:

        self._rigs: list[Any] = [active_rig(context), *(_other_selected(context) if self.all_selected else ())]
        is_set = self.properties.is_property_set
        # A script that gives both ends means them, while the dialog only shows the clip's.
        implied = not (self.in_window or is_set("use_range")) and is_set("frame_start") and is_set("frame_end")
        frames = (self.frame_start, self.frame_end) if self.use_range or implied else None
        options = (
            frames,
            lazy.Thinning(self.step, self.max_error, self.editable),
            self.output == "STRIP",
            self.output == "LAYER",
        )
        self._steps = _after_preview(
            lazy.baking_crowd(self._rigs, *options)
            if self.all_selected
            else lazy.baking(self._rigs[0], self.all_actions, *options)
        )
        if not self.in_window:
            while (result := self._advance(context)) is None:
                time.sleep(lazy.calls.POLL * lazy.calls.has_window)
            return result
        self._timer = context.window_manager.event_timer_add(0.02, window=context.window)
        context.window_manager.progress_begin(0, 100)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[Any]:
        result: set[Any] | None = {"CANCELLED"}
        try:
            if event.type == "ESC":
                self.report({"INFO"}, "Bake stopped; nothing was changed")
            else:
                result = self._advance(context) if event.type == "TIMER" else None
        finally:
            if result:
                self.cancel(context)
        return result or {"RUNNING_MODAL"}

    def cancel(self, context: Any) -> None:
        if getattr(self, "_timer", None):
            self._steps.close()
            context.window_manager.event_timer_remove(self._timer)
            context.window_manager.progress_end()
            context.workspace.status_text_set(None)
            self._timer = None

    def _advance(self, context: Any) -> set[Any] | None:

        try:
            share = next(self._steps)
        except lazy.core.IKError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        except StopIteration as done:
            self._finish(done.value)
            return {"FINISHED"}
        if self.in_window and share is not None:
            context.window_manager.progress_update(100 * share)
            context.workspace.status_text_set(f"Baking: {share:.0%}. Esc stops it")
        return None

    def _finish(self, bakes: list["Baked"]) -> None:

        for rig, baked in zip(self._rigs, bakes[-len(self._rigs) :], strict=True):
            lazy.summary.remember(rig, baked.reports)
            lazy.state.of(rig).outdate(clip=True)
        lazy.schedule.refresh()
        what = f"{len(bakes)} Actions" if bakes[1:] else f'{len(bakes[0].frames)} frames to "{bakes[0].action.name}"'
        self.report({"INFO"}, f"Baked {what}")
        for warning in dict.fromkeys(warning for baked in bakes for warning in baked.warnings):
            self.report({"WARNING"}, warning)


class IK_STACK_OT_restore_source(RigOperator, Operator):
    """Play the Action that the bake was made from, with the stack live on it"""

    bl_idname = "ik_stack.restore_source"
    bl_label = "Back to Live"

    @classmethod
    def poll(cls, context: Any) -> bool:
        if not super().poll(context):
            return False

        cls.poll_message_set("The armature is not playing a bake")
        return bool(lazy.actions.playing_bake(active_rig(context)))

    def run(self, rig: Any) -> None:
        lazy.entries.go_live(rig, without_stack=False)


class IK_STACK_OT_polish(ResultOperator, Operator):
    """Make the bake the source, under a layer to key in. Feet, and hands that rest, stay where they are"""

    bl_idname = "ik_stack.polish"
    bl_label = "Polish"

    def run(self, rig: Any) -> None:
        held = lazy.polishing.polish(rig)
        self.report({"INFO"}, f"Pose and key the body. Held: {', '.join(held) or 'nothing'}")


class IK_STACK_OT_export(FileOperator, Operator):
    """Write the character and its baked takes as FBX or glTF, without ground, helpers or simplified keys"""

    bl_idname = "ik_stack.export"
    bl_label = "Export for Engine"
    settles = True
    bl_options = {"REGISTER"}  # noqa: RUF012

    if TYPE_CHECKING:
        format: str
        contacts: bool
        engine: str
        all_bones: bool
        events: bool
        at_origin: bool
    else:
        format: props.EnumProperty(
            name="Format",
            description="Used where the file name has no ending",
            items=[("FBX", "FBX", ""), ("GLB", "glTF Binary", ""), ("GLTF", "glTF Separate", "")],
        )
        contacts: props.BoolProperty(
            name="Contact Curves", description="Add a bone for each foot whose X location is 1 while it is planted"
        )
        engine: props.EnumProperty(
            name="Engine",
            description="Sets axes, units and the root bone as that engine asks",
            items=[("ANY", "As It Is", ""), ("UNITY", "Unity", ""), ("UNREAL", "Unreal", ""), ("GODOT", "Godot", "")],
        )
        at_origin: props.BoolProperty(
            name="Start at Origin",
            description="Each take starts at the origin and faces front. Turn it off for a shot in a set",
            default=True,
        )
        all_bones: props.BoolProperty(name="All Bones", description="Keep the controls of a rig such as Rigify's")
        events: props.BoolProperty(
            name="Events", description="Also write each footfall and lift-off, and each take's speed, to a JSON file"
        )
        filter_glob: props.StringProperty(default="*.fbx;*.glb;*.gltf", options={"HIDDEN"})
        check_existing: props.BoolProperty(default=True, options={"HIDDEN"})

    @property
    def suffix(self) -> str:
        return f".{self.format.lower()}"

    def check(self, context: Any) -> bool:
        """The file browser calls this, so that the name follows the format."""
        before = self.filepath
        if Path(before).name and not before.endswith(("/", "\\")):
            known = Path(before).suffix.lower() in (".fbx", ".glb", ".gltf")
            self.filepath = (str(Path(before).with_suffix("")) if known else before) + self.suffix
        return self.filepath != before

    def run(self, rig: Any) -> None:

        path = Path(bpy.path.abspath(self.filepath)).absolute()
        path, engine = path if path.suffix else path.with_suffix(self.suffix), self.engine.lower().removeprefix("any")
        takes = lazy.engine.export(rig, path, self.contacts, engine, self.all_bones, self.events, self.at_origin)
        self.report({"INFO"}, f"Exported {', '.join(takes)}")


CLASSES = (IK_STACK_OT_bake, IK_STACK_OT_restore_source, IK_STACK_OT_polish, IK_STACK_OT_export)
