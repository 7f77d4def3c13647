"""The constraint types as the panel offers them: their icons, and the groups of the Add Constraint menu."""

from typing import Any

from ...core import TYPES, settings

GROUPS = {
    "Capture": ("retarget", "smooth", "foot_plant", "gait"),
    "Reach": ("two_bone", "contact", "fabrik", "ccd", "jacobian", "spline", "full_body", "servo_leg"),
    "Aim and Follow": ("look_at", "aim", "copy", "convert", "twist", "velocity_limit", "spring"),
    "Game Clip": ("hand_pose", "mirror", "loop", "retime", "root_motion"),
}
ICONS = {
    "smooth": "MOD_SMOOTH",
    "foot_plant": "MOD_DYNAMICPAINT",
    "contact": "PINNED",
    "spline": "CON_SPLINEIK",
    "look_at": "CON_TRACKTO",
    "aim": "CON_TRACKTO",
    "copy": "CON_TRANSLIKE",
    "convert": "CON_TRANSFORM",
    "twist": "MOD_SCREW",
    "velocity_limit": "CON_ROTLIMIT",
    "spring": "FORCE_HARMONIC",
    "retarget": "CON_ARMATURE",
    "root_motion": "CON_FOLLOWPATH",
    "loop": "FILE_REFRESH",
    "mirror": "MOD_MIRROR",
    "retime": "TIME",
    "hand_pose": "VIEW_PAN",
}


def icon_of(type_name: str) -> str:
    return ICONS.get(type_name, "CON_KINEMATIC")


def grouped() -> dict[str, list[Any]]:
    """Every installed type, under its heading. Those of other add-ons come last."""
    left = {kind.type_name: kind for kind in TYPES}
    groups = {title: [left.pop(name) for name in names] for title, names in GROUPS.items()}
    return groups | ({"Other": list(left.values())} if left else {})


def draw_types(layout: Any) -> None:
    row = layout.row()
    for title, kinds in grouped().items():
        column = row.column()
        column.label(text=title)
        column.separator()
        for kind in kinds:
            add = column.operator("ik_stack.add", text=settings.label_of(kind), icon=icon_of(kind.type_name))
            add.type = kind.type_name
