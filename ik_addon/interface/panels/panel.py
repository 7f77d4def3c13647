"""The IK Stack tab of the 3D View's sidebar."""

from typing import Any

from bpy.types import Panel

from ...blender.storage import versioning
from .. import lazy
from ..drawing.text import draw_error, draw_text
from ..operators.base import active_rig


class IK_STACK_PT_stack(Panel):
    bl_label = "IK Stack"
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "IK Stack"

    def draw_header_preset(self, context: Any) -> None:
        """The progress is in the header, so that no row moves under the pointer when a solve starts or ends."""
        if (rig := active_rig(context)) and rig.ik_stack.entries:  # type: ignore[attr-defined]
            lazy.draw_progress(self.layout)

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        rig: Any = active_rig(context)
        if rig is None:
            draw_text(layout, "Select an armature or its mesh, or try an example.", "INFO")
            layout.operator_menu_enum("ik_stack.add_example", "example", icon="ADD")
        elif refusal := versioning.refusal(rig):
            draw_error(layout, refusal)
        else:
            lazy.draw_stack(layout, rig)
