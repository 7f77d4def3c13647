"""Handling contacts with the mouse: bars in the Timeline, and footprints and touches in the viewport.

A click that meets none of them is passed on to Blender.
"""

from typing import TYPE_CHECKING, Any

import bpy
from bpy import props
from bpy.types import Operator

from .. import lazy
from .base import EntryOperator, active_rig
from .feet import select_handle

_shortcuts: list[tuple[Any, Any]] = []


class ContactOperator(EntryOperator):
    bl_options: Any = {"UNDO"}  # noqa: RUF012

    if TYPE_CHECKING:
        part: str
        frame: float
    else:
        part: props.StringProperty(name="Part", description="Bone of the foot or other part", options={"SKIP_SAVE"})
        frame: props.FloatProperty(name="Frame", description="Any frame of the contact", options={"SKIP_SAVE"})


class IK_STACK_OT_retime_contact(ContactOperator, Operator):
    """Move a contact in time, or one of its ends"""

    bl_idname = "ik_stack.retime_contact"
    bl_label = "Retime Contact"

    if TYPE_CHECKING:
        start_by: int
        end_by: int
    else:
        start_by: props.IntProperty(
            name="Start By", description="Frames by which it starts later", options={"SKIP_SAVE"}
        )
        end_by: props.IntProperty(name="End By", description="Frames by which it ends later", options={"SKIP_SAVE"})

    def invoke(self, context: Any, event: Any) -> set[Any]:
        rig: Any = active_rig(context)
        if not (
            found := rig.ik_stack.entries
            and lazy.timeline.under(context, rig, event.mouse_region_x, event.mouse_region_y)
        ):
            return {"PASS_THROUGH"}
        self._bar, self._moves, self._from = found[0], found[1:], self._frame_at(context, event)
        self.index, self.part, self.frame = self._bar.entry, self._bar.part, self._bar.first
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[Any]:
        bar, by = self._bar, round(self._frame_at(context, event) - self._from)
        length = 10**6 if all(self._moves) else int(bar.last - bar.first)
        self.start_by, self.end_by = min(by, length) * self._moves[0], max(by, -length) * self._moves[1]
        lazy.timeline.dragged[bar] = bar._replace(first=bar.first + self.start_by, last=bar.last + self.end_by)
        context.area.tag_redraw()
        is_dropped = event.type == "LEFTMOUSE" and event.value == "RELEASE"
        if not (is_dropped or event.type in ("ESC", "RIGHTMOUSE")):
            return {"RUNNING_MODAL"}
        self.cancel(context)
        return self.execute(context) if is_dropped and (self.start_by or self.end_by) else {"CANCELLED"}

    def cancel(self, context: Any) -> None:
        lazy.timeline.dragged.clear()

    def _frame_at(self, context: Any, event: Any) -> float:
        return context.region.view2d.region_to_view(event.mouse_region_x, 0)[0]

    def run(self, rig: Any) -> None:
        lazy.contacts.retime(rig, self.index, self.part, self.frame, self.start_by, self.end_by)


class IK_STACK_OT_pick_contact(ContactOperator, Operator):
    """Select a handle that moves a footprint or a hand's touch, and go to its frame"""

    bl_idname = "ik_stack.pick_contact"
    bl_label = "Pick Contact"
    settles = True

    def invoke(self, context: Any, event: Any) -> set[Any]:
        rig: Any = active_rig(context)
        may_pick = context.mode == "OBJECT" and rig.ik_stack.entries  # in Pose Mode, the click is for the foot's bone
        if not (found := may_pick and lazy.overlay.under(context, rig, event.mouse_region_x, event.mouse_region_y)):
            return {"PASS_THROUGH"}
        self.index, self.part, self.frame = found
        return self.execute(context)

    def run(self, rig: Any) -> None:
        bpy.context.scene.frame_set(round(self.frame))
        if handle := lazy.contacts.handle_of(rig, self.index, self.part, self.frame):
            select_handle(handle)


def add_shortcuts() -> None:
    if not (configuration := bpy.context.window_manager.keyconfigs.addon):
        return
    wanted: Any = (
        ("Dopesheet", "DOPESHEET_EDITOR", IK_STACK_OT_retime_contact, "PRESS"),
        ("3D View", "VIEW_3D", IK_STACK_OT_pick_contact, "CLICK"),
    )
    for name, space, operator, value in wanted:
        keymap = configuration.keymaps.new(name, space_type=space)
        _shortcuts.append((keymap, keymap.keymap_items.new(operator.bl_idname, "LEFTMOUSE", value)))


def remove_shortcuts() -> None:
    while _shortcuts:
        keymap, item = _shortcuts.pop()
        keymap.keymap_items.remove(item)


CLASSES = (IK_STACK_OT_retime_contact, IK_STACK_OT_pick_contact)
