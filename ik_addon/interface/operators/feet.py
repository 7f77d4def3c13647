"""Operators for walking: Plant Feet, Walk Along, and editing what was detected."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import bpy
from bpy import props
from bpy.types import Operator

from .. import lazy
from .base import DialogOperator, EntryOperator, ResultOperator, RigOperator, active_rig


class IK_STACK_OT_plant_feet(RigOperator, Operator):
    """Find the legs and plant the feet on the ground. The result is live until you bake it"""

    bl_idname = "ik_stack.plant_feet"
    bl_label = "Plant Feet"
    settles = True

    def run(self, rig: Any) -> None:

        if not (lazy.is_animated(rig) or lazy.stored.entries(rig)):  # a retarget, for one, brings the motion
            raise lazy.core.IKError(f'"{rig.name}" has no animation. Import a clip, or assign an Action to it.')
        lazy.entries.prepare_to_add(rig)
        index = lazy.stored.planting_entry(rig)
        if self.options.is_invoke and lazy.calls.has_window:  # the panel shows the progress, and any error
            lazy.state.of(rig).outdate(clip=True)
            return
        lazy.schedule.refresh(rig)
        preview = lazy.state.of(rig)
        # The entry stays if it fails, since its settings are where the user mends that.
        if error := preview.error or (preview.entries[index].error if preview.entries else ""):
            raise lazy.core.IKError(error)


class IK_STACK_OT_walk_along(DialogOperator, Operator):
    """Repeat the cycle along a curve or straight ahead, and plant it"""

    bl_idname = "ik_stack.walk_along"
    bl_label = "Walk Along"

    if TYPE_CHECKING:
        curve: str
        travel: str
        start_stop: bool
        fit_steps: bool
    else:
        curve: props.StringProperty(
            name="Curve",
            description="Curve to follow to its end; empty to walk straight ahead to the scene's last frame",
            search=lambda self, context, text: [
                each.name for each in bpy.context.scene.objects if each.type == "CURVE"
            ],
        )
        travel: props.EnumProperty(
            name="Travel On",
            items=[
                ("OBJECT", "Object", "Key the armature object"),
                ("ROOT", "Root Bone", "Key the root bone, as engines expect"),
            ],
        )
        start_stop: props.BoolProperty(
            name="Start and Stop", description="Begin and end standing, with the feet together", options={"SKIP_SAVE"}
        )
        fit_steps: props.BoolProperty(
            name="Fit Steps", description="Land on every stair, and beside gaps and obstacles", options={"SKIP_SAVE"}
        )

    def prepare(self, rig: Any, context: Any) -> None:
        self.curve = next((each.name for each in context.selected_objects if each.type == "CURVE"), self.curve)
        self.start_stop, self.fit_steps = True, self._planting(rig).fit_steps or not rig.ik_stack.entries

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        layout.use_property_split, layout.use_property_decorate = True, False
        layout.prop(self, "curve", placeholder="Straight ahead")
        layout.prop(active_rig(context).ik_stack, "walk_speed", text="Speed (0: Its Own)")
        for name in ("start_stop", "fit_steps", "travel"):
            layout.prop(self, name)

    def _planting(self, rig: Any) -> Any:
        found = [each for each in lazy.stored.entries(rig) if each.type == lazy.core.FootPlant.type_name]
        if found:
            return lazy.stored.read_group(lazy.core.FootPlant, found[0].foot_plant, None)
        return lazy.core.FootPlant(lazy.stored.meshes_name(rig.ik_stack.ground))

    def run(self, rig: Any) -> None:
        planting, path = self._planting(rig), lazy.gather.find_object(self.curve) if self.curve else None
        if self.properties.is_property_set("fit_steps"):
            planting = replace(planting, fit_steps=self.fit_steps)
        frames = lazy.walking.walk_along(rig, planting, path, self.travel == "ROOT", stops=self.start_stop)
        index = lazy.stored.planting_entry(rig)
        rig.ik_stack.entries[index].foot_plant.fit_steps = planting.fit_steps
        self.report({"INFO"}, f'"{rig.animation_data.action.name}" walks for {len(frames)} frames')


class FeetOperator(EntryOperator, ResultOperator):
    def check_entry(self, rig: Any) -> None:

        if self.entry(rig).type != lazy.core.FootPlant.type_name:
            raise lazy.core.IKError(f"constraint {self.index + 1} is no Foot Plant. Give the index of one that is.")
        lazy.entries.go_live(rig)


class IK_STACK_OT_find_legs(FeetOperator, Operator):
    """List the legs that are found, so that their bones can be changed"""

    bl_idname = "ik_stack.find_legs"
    bl_label = "Find Legs"

    def run(self, rig: Any) -> None:

        self.check_entry(rig)
        lazy.contacts.list_legs(rig, self.index)


class IK_STACK_OT_key_contacts(FeetOperator, Operator):
    """Turn the detected contacts into keys, to edit in the Dope Sheet"""

    bl_idname = "ik_stack.key_contacts"
    bl_label = "Key Contacts"

    def run(self, rig: Any) -> None:

        self.check_entry(rig)
        self.report({"INFO"}, f"Keyed {lazy.contacts.key_contacts(rig, self.index)} stances")


class IK_STACK_OT_move_footprint(FeetOperator, Operator):
    """Select a handle that moves and turns the present step, of the active bone's leg if it has one"""

    bl_idname = "ik_stack.move_footprint"
    bl_label = "Move Footprint"

    def run(self, rig: Any) -> None:

        self.check_entry(rig)
        select_handle(lazy.contacts.grab_footprint(rig, self.index, lazy.selection(rig)[0]))


class IK_STACK_OT_carry_prop(DialogOperator, FeetOperator, Operator):
    """Key an object so that it follows the two hands, which then hold its sides"""

    bl_idname = "ik_stack.carry_prop"
    bl_label = "Carry Prop"

    if TYPE_CHECKING:
        prop: str
        frame_start: int
        frame_end: int
    else:
        prop: props.StringProperty(
            name="Prop",
            description="Object to carry",
            search=lambda self, context, text: [each.name for each in bpy.context.scene.objects if each.type == "MESH"],
        )
        frame_start: props.IntProperty(name="From", description="Frame on which it is lifted", options={"SKIP_SAVE"})
        frame_end: props.IntProperty(
            name="To",
            description="Frame on which it is set down; leave both at zero to find them",
            options={"SKIP_SAVE"},
        )

    def prepare(self, rig: Any, context: Any) -> None:
        meshes = (each for each in context.selected_objects if each.type == "MESH" and not each.find_armature())
        self.prop = next((each.name for each in meshes), self.prop)

    def run(self, rig: Any) -> None:
        self.check_entry(rig)
        if not self.prop:
            raise lazy.core.IKError("there is no prop. Pick the object to carry.")
        thing, touch = lazy.gather.find_object(self.prop), self.entry(rig).foot_plant.touch
        stack = lazy.stored.read_stack(rig, lazy.stack_frames(rig))
        held = (self.frame_start, self.frame_end) if self.frame_start or self.frame_end else None
        first, last = lazy.carrying.carry(
            rig, thing, replace(stack, entries=stack.entries[: self.index + 1]), held=held
        )
        if not lazy.stored.meshes_name(touch):
            touch.kind, touch.object = "OBJECT", thing
        self.report({"INFO"}, f'"{thing.name}" follows the hands from frame {first:g} to {last:g}')


def select_handle(handle: Any) -> None:
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    bpy.context.view_layer.update()
    for thing in bpy.context.view_layer.objects:
        thing.select_set(thing == handle)
    bpy.context.view_layer.objects.active = handle


CLASSES = (
    IK_STACK_OT_plant_feet,
    IK_STACK_OT_walk_along,
    IK_STACK_OT_find_legs,
    IK_STACK_OT_key_contacts,
    IK_STACK_OT_move_footprint,
    IK_STACK_OT_carry_prop,
)
