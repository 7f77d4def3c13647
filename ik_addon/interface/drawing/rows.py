"""Panel rows, derived from the core's declared settings."""

from collections.abc import Collection
from typing import Any

from ...core import settings
from ...core.settings import Setting


def draw_settings(layout: Any, group: Any, declaring: type, advanced: bool = False, skip: Collection[str] = ()) -> None:
    column = layout.column()
    column.use_property_split = True
    for setting in _in_order(declaring):
        if (
            setting.kind.advanced == advanced
            and setting.name not in skip
            and not isinstance(setting.kind, settings.Items)
        ):
            _draw_setting(column, group, setting)


def _in_order(declaring: type) -> list[Setting]:
    """As declared, but that all picks of meshes follow the first. A new setting is declared last, for scripts' sake."""
    declared = list(settings.declared(declaring))
    picks = [each for each in declared if isinstance(each.kind, settings.Meshes)]
    return sorted(declared, key=lambda each: declared.index(picks[0] if each in picks else each))


def draw_meshes(layout: Any, group: Any, label: str, placeholder: str = "") -> None:
    row = layout.row(align=True)
    row.use_property_split, row.use_property_decorate = True, False
    row.prop(group, group.kind.lower(), text=label, placeholder=placeholder)
    row.prop(group, "kind", text="", icon_only=True)


def _draw_setting(layout: Any, group: Any, setting: Setting) -> None:
    rig, value = group.id_data, getattr(group, setting.name)
    match setting.kind:
        case settings.Meshes():
            draw_meshes(layout, value, setting.label, "Any" if setting.name == "ground" else "None")
        case settings.BoneName():
            row = layout.row()
            row.alert = value not in rig.data.bones if value else setting.required
            row.prop_search(group, setting.name, rig.data, "bones")
        case settings.Picker():
            column = layout.column(align=True)
            column.use_property_decorate = False
            # The whole width, since the names of a limb's target and pole differ only in their endings.
            column.label(text=setting.label)
            row = column.row(align=True)
            row.use_property_split = False
            row.alert = setting.required and not (value.object or value.bone or value.use_point)
            row.prop(value, "object", text="")
            row.prop(value, "expanded", text="", icon="OPTIONS")
            owner = value.object or rig
            if owner.type == "ARMATURE" and (value.object or value.bone or value.expanded):
                column.prop_search(value, "bone", owner.data, "bones")
            if not (value.object or value.bone) and (value.use_point or value.expanded):
                column.prop(value, "use_point")
            for name in ("offset", "rotation"):
                if value.expanded or any(getattr(value, name)):
                    column.prop(value, name)
        case settings.Range():
            row = layout.row(align=True, heading=setting.label)
            row.use_property_decorate = False
            row.prop(value, "use", text="")
            ends = row.row(align=True)
            ends.active = value.use
            ends.prop(value, "low", text="")
            ends.prop(value, "high", text="")
        case _:
            layout.prop(group, setting.name)
