"""One constraint of the stack, laid out as a modifier is."""

from typing import Any

from ...blender.live.state import State
from ...blender.scene.rig import selection
from ...blender.storage import references
from ...core import Coordinate, FootPlant, FullBody, Joint, Pair, Retarget, RootMotion, settings
from ...core.joints import MOVING
from .kinds import icon_of
from .rows import draw_settings
from .status import draw_anatomy, draw_status, draw_unmapped, report_of, status_now
from .text import draw_text

FINDERS = {
    ("foot_plant", "legs"): "ik_stack.find_legs",
    ("retarget", "pairs"): "ik_stack.list_pairs",
    ("full_body", "markers"): "ik_stack.tie_markers",
}


def draw_entry(layout: Any, rig: Any, index: int, preview: State | None) -> None:
    entry, solved = rig.ik_stack.entries[index], preview.entries[index] if preview else None
    kind, status = references.kind_of(entry), status_now(preview, solved) if preview and solved else None
    header, body = layout.panel_prop(entry, "expanded")
    is_broken = kind is None or bool(solved and solved.error)
    header.alert = is_broken
    header.label(text="", icon="ERROR" if is_broken or (status and not status[1]) else icon_of(entry.type))
    header.alert = False
    buttons = header.row(align=True)
    buttons.prop(entry, "name", text="", placeholder=settings.label_of(kind) if kind else entry.type)
    buttons.prop(entry, "mute", text="", icon="HIDE_ON" if entry.mute else "HIDE_OFF", invert_checkbox=True)
    buttons.context_pointer_set("ik_stack_entry", entry)
    buttons.menu("IK_STACK_MT_entry", text="", icon="DOWNARROW_HLT")
    header.operator("ik_stack.remove", text="", icon="X", emboss=False).index = index
    if body is None:
        return
    if kind is None:
        draw_text(body, f'The type "{entry.type}" is not installed, so it is skipped. Its settings are kept.', "ERROR")
        return

    group, body.active = getattr(entry, entry.type), not entry.mute
    draw_status(body, entry, solved, status)
    draw_settings(body, group, kind)
    column = body.column()
    column.use_property_split = True
    column.prop(entry, "influence")
    _draw_tools(body, group, kind, index)
    for setting in settings.declared(kind):
        if isinstance(setting.kind, settings.Items):
            items = getattr(group, setting.name)
            if inside := _closed_panel(body, setting.label, index, len(items)):
                if setting.kind.group is Pair:
                    draw_unmapped(inside, report_of(entry, solved))
                _draw_items(inside, items, setting, index, FINDERS.get((entry.type, setting.name), ""))
    if solved and solved.turned and (inside := _closed_panel(body, "Joint Limits", index)):
        for name in solved.turned:
            if bone := rig.pose.bones.get(name):
                _draw_joint(inside.box(), rig, bone)
    has_more = any(setting.kind.advanced for setting in settings.declared(kind))
    if has_more and (inside := _closed_panel(body, "Advanced", index)):
        draw_settings(inside, group, kind, advanced=True)
        draw_anatomy(inside, report_of(entry, solved))
    if solved and solved.cached and rig.ik_stack.timing:
        draw_text(body, f"Solves the clip in {1000 * solved.cached.seconds:.0f} ms", "TIME")


def _draw_tools(layout: Any, group: Any, kind: type, index: int) -> None:
    tools = {}
    if kind is FootPlant:
        tools = {"key_contacts": "KEY_HLT", "move_footprint": "EMPTY_ARROWS", "carry_prop": "PACKAGE"}
    elif kind is FullBody:
        tools = {"import_markers": "IMPORT"}
    elif kind is Retarget:
        tools = {"load_map": "FILEBROWSER", "save_map": "FILE_TICK"}
    elif kind is RootMotion:
        layout.operator("ik_stack.add_root", icon="BONE_DATA")
    elif hasattr(kind, "resting_places"):
        tools = {
            "switch": "ARROW_LEFTRIGHT",
            "snap_target": "SNAP_ON",
            "snap_pose": "BONE_DATA",
            "bake_targets": "KEY_HLT",
        }
        tools |= {"targets_to_bones": "GROUP_BONE"} if group.target.object else {}
    column = layout.column(align=True)
    for name, icon in tools.items():
        column.operator(f"ik_stack.{name}", icon=icon).index = index
    if getattr(kind, "has_angles", False):
        column.operator("ik_stack.export_angles", icon="EXPORT")


def _closed_panel(layout: Any, title: str, index: int, count: int = 0) -> Any:
    header, body = layout.panel(f"ik_stack_{title}_{index}", default_closed=True)
    header.label(text=f"{title} ({count})" if count else title)
    return body


def _draw_items(layout: Any, items: Any, setting: Any, index: int, finder: str) -> None:
    if not items:
        draw_text(layout, f"{setting.kind.help}.")
    row = layout.row(align=True)
    if finder:
        row.operator(finder, icon="VIEWZOOM").index = index
    add = row.operator("ik_stack.add_item", icon="ADD")
    add.index, add.setting = index, setting.name
    for number, item in enumerate(items):
        if setting.kind.group is Pair:
            box = row = layout.row(align=True)
            row.prop_search(item, "bone", item.id_data.data, "bones", text="")
            source = item.id_data.ik_stack.entries[index].retarget.source
            row.prop_search(item, "source", (source or item.id_data).data, "bones", text="")
        else:
            box = layout.box()
            row = box.row()
            row.label(text=f"{setting.kind.group.__name__} {number + 1}")
        remove = row.operator("ik_stack.remove_item", text="", icon="X", emboss=False)
        remove.index, remove.setting, remove.item = index, setting.name, number
        if box != row:
            draw_settings(box, item, setting.kind.group)
        elif item.bone == selection(item.id_data)[0] or any(item.correction):
            draw_settings(layout, item, Pair, skip={"bone", "source"})


def _draw_joint(layout: Any, rig: Any, bone: Any) -> None:
    preview = next((joint for joint in rig.ik_stack.joints if joint.bone == bone.name), None)
    row = layout.row()
    row.label(text=bone.name, icon="BONE_DATA", translate=False)
    row.operator("ik_stack.toggle_joint", text="", icon="PREFERENCES", depress=preview is not None).bone = bone.name
    if preview:
        unused = (set() if preview.kind == "ellipsoid" else {"radii"}) | (set("xyz") - set(MOVING[preview.kind]))
        draw_settings(layout, preview, Joint, skip={"bone", *unused})
        for coordinate in preview.coordinates:
            draw_settings(
                layout.box(),
                coordinate,
                Coordinate,
                skip={"range", "default"} if coordinate.slides else {"least", "most"},
            )
        return
    column = layout.column(align=True)
    for axis in "xyz":
        row, locked = column.row(align=True), getattr(bone, f"lock_ik_{axis}")
        row.prop(bone, f"lock_ik_{axis}", text="", icon="LOCKED" if locked else "UNLOCKED")
        rest = row.split(factor=0.2, align=True)
        rest.active = not locked
        rest.prop(bone, f"use_ik_limit_{axis}", text=axis.upper(), toggle=True)
        ends = rest.row(align=True)
        ends.active = getattr(bone, f"use_ik_limit_{axis}")
        ends.prop(bone, f"ik_min_{axis}", text="")
        ends.prop(bone, f"ik_max_{axis}", text="")
    row = layout.row(align=True)
    row.label(text="Stiffness")
    for axis in "xyz":
        row.prop(bone, f"ik_stiffness_{axis}", text="", slider=True)
