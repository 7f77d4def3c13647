"""What the tab shows of an armature: its tools, the bake's buttons and the entries."""

from typing import Any

from ...blender.live import state
from ...blender.storage import actions, layers, origins, references
from ...core import FootPlant
from ...examples import PLAYGROUND_SOLVERS, playground
from .entry import draw_entry
from .rows import draw_meshes
from .text import draw_error, draw_text


def draw_stack(layout: Any, rig: Any) -> None:
    stack, preview, baked = rig.ik_stack, state.states.get(rig.session_uid), actions.playing_bake(rig)
    if playground.MARK in rig:
        _draw_playground(layout, rig)
    else:
        _draw_tools(layout, rig)
    row = layout.row(align=True)
    row.menu("IK_STACK_MT_add", icon="ADD")
    row.prop(stack, "live", text="", icon="RESTRICT_VIEW_OFF" if stack.live else "RESTRICT_VIEW_ON")
    row.prop(stack, "overlay", text="", icon="OVERLAY")
    row.menu("IK_STACK_MT_stack", text="", icon="DOWNARROW_HLT")
    if references.deleted_picks(rig):
        layout.operator("ik_stack.forget_deleted", icon="ERROR")
    if not stack.entries:
        return

    row = layout.row(align=True)
    row.scale_y = 1.2
    if baked:
        row.operator("ik_stack.restore_source", icon="LOOP_BACK")
    else:
        row.operator("ik_stack.bake", text="Bake...", icon="ACTION")
    row.operator("ik_stack.export", text="Export...", icon="EXPORT")
    layout.operator("ik_stack.polish", icon="BRUSH_DATA")
    if baked:
        draw_text(layout, f'Playing the bake "{baked.name}"', "CHECKMARK")
        if strip := layers.playing_strip(rig):
            row = layout.row(align=True)
            row.prop(strip, "use_animated_influence", text="")
            rest = row.row(align=True)
            rest.enabled = strip.use_animated_influence
            rest.prop(strip, "influence", text="Layer Influence")
    elif not stack.live:
        layout.prop(stack, "live", text="Turn the Live Preview On", icon="ERROR")
    elif preview and preview.error:
        draw_error(layout, preview.error)
    current = preview if preview and len(preview.entries) == len(stack.entries) else None
    for index in range(len(stack.entries)):
        draw_entry(layout, rig, index, current)


def draw_progress(layout: Any) -> None:
    if (share := state.session.share) is not None:
        layout.ui_units_x = 6
        layout.progress(factor=share, text=f"Solving: {share:.0%}")


def _draw_tools(layout: Any, rig: Any) -> None:
    stack = rig.ik_stack
    if not any(entry.type == FootPlant.type_name for entry in stack.entries):
        draw_meshes(layout, stack.ground, "Ground", "Any")
        row = layout.row()
        row.scale_y = 1.4
        row.operator("ik_stack.plant_feet", icon="MOD_DYNAMICPAINT")
    column = layout.column(align=True)
    column.operator("ik_stack.set_up_character", icon="OUTLINER_OB_ARMATURE")
    row = column.row(align=True)
    row.operator("ik_stack.walk_along", text="Walk Along...", icon="CON_FOLLOWPATH")
    row.operator("ik_stack.pin", text="Pin...", icon="PINNED")
    if rig.animation_data and origins.WALK in (rig.animation_data.action or ()) and not actions.playing_bake(rig):
        row = layout.row()
        row.use_property_split = True
        row.prop(stack, "walk_speed", text="Walk Speed")


def _draw_playground(layout: Any, rig: Any) -> None:
    links, entries = rig[playground.MARK], rig.ik_stack.entries
    solver = entries[0].type if entries and entries[0].type in PLAYGROUND_SOLVERS else "fabrik"

    def button(row: Any, text: str, count: int, name: str) -> None:
        chosen = row.operator("ik_stack.playground", text=text, depress=(count, name) == (links, solver))
        chosen.links, chosen.solver, chosen.keep_target = count, name, True

    layout.label(text="Drag the target. Links and solver:")
    row = layout.row(align=True)
    for count in range(2, 9):
        button(row, str(count), count, solver)
    grid = layout.grid_flow(columns=2, row_major=True, align=True)
    for name, label in PLAYGROUND_SOLVERS.items():
        button(grid, label, links, name)
    reset = layout.operator("ik_stack.playground", icon="LOOP_BACK")
    reset.links, reset.solver = links, solver
