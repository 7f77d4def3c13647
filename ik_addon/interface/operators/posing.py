"""Operators that make and move targets."""

from typing import TYPE_CHECKING, Any

import bpy
from bpy import props
from bpy.types import Operator

from .. import lazy
from .base import DialogOperator, EntryOperator, ResultOperator, active_rig


class IK_STACK_OT_set_up_character(ResultOperator, Operator):
    """Plant the feet, and give each hand a target and a pole that follow the clip"""

    bl_idname = "ik_stack.set_up_character"
    bl_label = "Set Up Character"

    def run(self, rig: Any) -> None:

        lazy.entries.prepare_to_add(rig)
        self.report({"INFO"}, f"Added {lazy.targets.set_up_character(rig)} constraints")


class IK_STACK_OT_snap_target(EntryOperator, ResultOperator, Operator):
    """Move the target and pole to where the animation has the limb, so that switching to IK causes no jump"""

    bl_idname = "ik_stack.snap_target"
    bl_label = "Snap Target to Pose"

    def run(self, rig: Any) -> None:

        self.entry(rig)
        lazy.entries.go_live(rig)
        lazy.targets.snap_targets(rig, self.index)


class IK_STACK_OT_snap_pose(EntryOperator, ResultOperator, Operator):
    """Pose the bones as this constraint has them, so that switching to FK causes no jump. Keyed bones get a key"""

    bl_idname = "ik_stack.snap_pose"
    bl_label = "Snap Pose to Target"

    def run(self, rig: Any) -> None:

        self.entry(rig)
        lazy.entries.go_live(rig)
        lazy.targets.snap_pose(rig, self.index)


class IK_STACK_OT_bake_targets(EntryOperator, ResultOperator, Operator):
    """Key the target and pole so that they repeat the animation, to edit it through them"""

    bl_idname = "ik_stack.bake_targets"
    bl_label = "Bake to Targets"

    if TYPE_CHECKING:
        max_error: float
    else:
        max_error: props.FloatProperty(
            name="Max Error",
            description="Leave out keys while within this; zero keys every frame",
            min=0,
            subtype="DISTANCE",
            precision=4,
        )

    def run(self, rig: Any) -> None:

        self.entry(rig)
        lazy.entries.go_live(rig)
        lazy.targets.bake_targets(rig, self.index, lazy.Thinning(error=self.max_error))


class IK_STACK_OT_targets_to_bones(EntryOperator, ResultOperator, Operator):
    """Put bones in place of the target and pole, to select and key them in Pose Mode with the rest of the pose"""

    bl_idname = "ik_stack.targets_to_bones"
    bl_label = "Make Control Bones"

    def run(self, rig: Any) -> None:
        self.entry(rig)
        lazy.entries.go_live(rig)
        self.report({"INFO"}, f"Added {', '.join(lazy.controls.make_bones(rig, self.index))}")


class IK_STACK_OT_switch(EntryOperator, ResultOperator, Operator):
    """From this frame on, go from IK to FK or back. Bones, target and influence get keys, so nothing jumps"""

    bl_idname = "ik_stack.switch"
    bl_label = "Switch IK and FK"

    def run(self, rig: Any) -> None:
        self.entry(rig)
        lazy.entries.go_live(rig)
        self.report({"INFO"}, f"{'IK' if lazy.controls.switch(rig, self.index) else 'FK'} from this frame on")


class IK_STACK_OT_pin(DialogOperator, Operator):
    """Hold the active bone over a range of frames. The body leans to keep it there"""

    bl_idname = "ik_stack.pin"
    bl_label = "Pin"

    if TYPE_CHECKING:
        bone: str
        frame_start: int
        frame_end: int
        ease: int
        on: str
        on_bone: str
        palm: bool
        slide: bool
        in_dialog: bool
    else:
        bone: props.StringProperty(
            name="Bone", description="Any part of the body; empty for the active bone", options={"SKIP_SAVE"}
        )
        frame_start: props.IntProperty(name="From", description="It is held where it is on this frame", default=1)
        frame_end: props.IntProperty(name="To", default=24)
        ease: props.IntProperty(name="Ease", description="Frames in which it fades in and out", default=6, min=0)
        on: props.StringProperty(
            name="On",
            description="Object to hold on to, or curve to slide along; empty for the world",
            search=lambda self, context, text: bpy.context.scene.objects.keys(),
        )
        on_bone: props.StringProperty(name="Its Bone", description="Bone of that armature", options={"SKIP_SAVE"})
        palm: props.BoolProperty(
            name="Rest on It",
            description="Lay the palm, the sole, the seat or any other part on its surface",
            options={"SKIP_SAVE"},
        )
        slide: props.BoolProperty(name="Slide", description="The part goes along with the body", options={"SKIP_SAVE"})
        in_dialog: props.BoolProperty(options={"HIDDEN", "SKIP_SAVE"})

    def prepare(self, rig: Any, context: Any) -> None:

        self.bone, self.frame_start = lazy.selection(rig)[0], round(context.scene.frame_current_final)
        self.frame_end = self.frame_start + context.scene.render.fps
        meshes = (each for each in context.selected_objects if each.type == "MESH" and not each.find_armature())
        context.window_manager.ik_stack_pin_on = next(meshes, None) or context.scene.objects.get(self.on)
        self.in_dialog = True

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        layout.use_property_split, layout.use_property_decorate = True, False
        layout.prop_search(self, "bone", active_rig(context).data, "bones")
        for name in ("frame_start", "frame_end", "ease"):
            layout.prop(self, name)
        # An operator's own properties cannot point at an object, and so get no eyedropper.
        holder, on = (context.window_manager, "ik_stack_pin_on") if self.in_dialog else (self, "on")
        layout.prop(holder, on)
        other = getattr(holder, on) if self.in_dialog else context.scene.objects.get(self.on)
        if other and other.type == "ARMATURE":
            layout.prop_search(self, "on_bone", other.data, "bones")
        for name, is_active in (("palm", getattr(holder, on)), ("slide", self.palm)):
            row = layout.row()
            row.active = bool(is_active)
            row.prop(self, name)

    def cancel(self, context: Any) -> None:
        context.window_manager.ik_stack_pin_on, self.in_dialog = None, False

    def execute(self, context: Any) -> set[Any]:
        if self.in_dialog:
            self.on = getattr(context.window_manager.ik_stack_pin_on, "name", "")
            self.cancel(context)
        return super().execute(context)

    def run(self, rig: Any) -> None:

        if not (bone := self.bone or lazy.selection(rig)[0]):
            raise lazy.core.IKError("no bone is active. Select the part to pin in Pose Mode.")
        lazy.entries.prepare_to_add(rig)
        lazy.pin.pin(
            rig,
            bone,
            self.frame_start,
            self.frame_end,
            self.ease,
            lazy.gather.find_object(self.on) if self.on else None,
            self.palm,
            self.slide,
            self.on_bone,
        )


CLASSES = (
    IK_STACK_OT_set_up_character,
    IK_STACK_OT_snap_target,
    IK_STACK_OT_snap_pose,
    IK_STACK_OT_bake_targets,
    IK_STACK_OT_targets_to_bones,
    IK_STACK_OT_switch,
    IK_STACK_OT_pin,
)
