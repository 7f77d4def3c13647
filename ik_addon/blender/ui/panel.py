"""The IK Stack tab of the 3D View's sidebar."""

import json
from typing import Any

from bpy.types import Panel

from ...core import TYPES, FootPlant, Leg, settings
from .. import actions
from ..operators.base import active_rig
from .rows import draw_meshes, draw_settings, draw_text


class IK_STACK_PT_stack(Panel):
    bl_label = "IK Stack"
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "IK Stack"

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        rig: Any = active_rig(context)
        if rig is None:
            draw_text(layout, "Select an animated armature", "INFO")
            return
        stack = rig.ik_stack
        if not any(entry.type == FootPlant.type_name for entry in stack.entries):
            draw_meshes(layout, stack.ground, "Ground", "Visible meshes")
        row = layout.row()
        row.scale_y = 1.4
        row.operator("ik_stack.plant_feet", icon="MOD_DYNAMICPAINT")
        row = layout.row(align=True)
        row.operator_menu_enum("ik_stack.add", "type", icon="ADD")
        row.operator("ik_stack.load_recipe", text="", icon="FILEBROWSER")

        for index, entry in enumerate(stack.entries):
            _draw_entry(layout, entry, index)

        layout.separator()
        row = layout.row(align=True)
        row.enabled = len(stack.entries) > 0
        row.operator("ik_stack.bake", icon="ACTION")
        action = rig.animation_data.action if rig.animation_data else None
        if actions.source_of(action):
            layout.operator("ik_stack.restore_source", icon="LOOP_BACK")
            draw_text(layout, f'Playing "{action.name}"', "CHECKMARK")


def _draw_entry(layout: Any, entry: Any, index: int) -> None:
    header, body = layout.panel_prop(entry, "expanded")
    header.label(text=entry.name or entry.type.replace("_", " ").title(), translate=False)
    buttons = header.row(align=True)
    buttons.prop(entry, "mute", text="", icon="HIDE_ON" if entry.mute else "HIDE_OFF", emboss=False)
    buttons.operator("ik_stack.remove", text="", icon="X", emboss=False).index = index
    if body is None:
        return
    kind = next((each for each in TYPES if each.type_name == entry.type), None)
    if kind is None:
        draw_text(body, "This release does not have that type. Update IK Stack.", "ERROR")
        return
    group = getattr(entry, entry.type)
    body.active = not entry.mute
    draw_settings(body, group, kind)
    column = body.column()
    column.use_property_split = True
    column.prop(entry, "influence")
    if entry.report:
        _draw_report(body.box(), json.loads(entry.report))
    if kind is FootPlant and (legs := _closed_panel(body, "Legs", index)):
        _draw_legs(legs, group.legs, index)
    has_more = any(setting.kind.advanced for setting in settings.declared(kind))
    if has_more and (advanced := _closed_panel(body, "Advanced", index)):
        draw_settings(advanced, group, kind, advanced=True)


def _closed_panel(layout: Any, title: str, index: int) -> Any:
    header, body = layout.panel(f"ik_stack_{title}_{index}", default_closed=True)
    header.label(text=title)
    return body


def _draw_legs(layout: Any, legs: Any, index: int) -> None:
    if not legs:
        draw_text(layout, "Legs are found at each bake. List them to change a bone or key a contact.")
    row = layout.row(align=True)
    row.operator("ik_stack.find_legs", icon="VIEWZOOM").index = index
    row.operator("ik_stack.add_leg", icon="ADD").index = index
    for number, leg in enumerate(legs):
        box = layout.box()
        row = box.row()
        row.label(text=f"Leg {number + 1}")
        remove = row.operator("ik_stack.remove_leg", text="", icon="X", emboss=False)
        remove.index, remove.leg = index, number
        draw_settings(box, leg, Leg)


def _draw_report(layout: Any, data: dict[str, Any]) -> None:
    draw_text(layout, data["outcome"].capitalize(), "CHECKMARK" if data["reached"] else "ERROR")
    if data["before_mm"]:
        table = layout.column(align=True)
        figures = [
            (name.title(), f"{value:.1f}", f"{data['after_mm'][name]:.1f}") for name, value in data["before_mm"].items()
        ]
        for name, *cells in [("mm", "Before", "After"), *figures]:
            row = table.split(factor=0.42)
            row.label(text=name)
            values = row.split()
            for cell in cells:
                right = values.row()
                right.alignment = "RIGHT"
                right.label(text=cell)
    for note in data["notes"]:
        draw_text(layout, note, "INFO")
