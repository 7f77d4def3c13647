"""Operators for markers and joint angles."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy
from bpy import props
from bpy.types import Operator

from .. import lazy
from .base import EntryOperator, FileOperator


class IK_STACK_OT_import_markers(FileOperator, EntryOperator, Operator):
    """Import a .trc or .c3d file for this constraint to fit. The scene takes its rate and length"""

    bl_idname = "ik_stack.import_markers"
    bl_label = "Import Markers"

    if TYPE_CHECKING:
        up: str
    else:
        up: props.EnumProperty(
            name="Up",
            description="The file's vertical axis",
            items=[("USUAL", "Usual", "Y for TRC, Z for C3D"), ("X", "X", ""), ("Y", "Y", ""), ("Z", "Z", "")],
        )
        filter_glob: props.StringProperty(default="*.trc;*.c3d", options={"HIDDEN"})

    def run(self, rig: Any) -> None:

        group = self.entry(rig).full_body
        group.capture = lazy.markers.add_capture(
            Path(bpy.path.abspath(self.filepath)), self.up.lower().replace("usual", "")
        )
        lazy.entries.go_live(rig)


class IK_STACK_OT_tie_markers(EntryOperator, Operator):
    """Tie each marker that is not listed to its nearest bone, as they lie on this frame"""

    bl_idname = "ik_stack.tie_markers"
    bl_label = "Tie to Nearest"

    def run(self, rig: Any) -> None:
        self.entry(rig)
        lazy.fitting.tie_markers(rig, self.index)


class IK_STACK_OT_export_angles(FileOperator, Operator):
    """Write the joint angles as a table: .csv, OpenSim .mot, or a C header, .h"""

    bl_idname = "ik_stack.export_angles"
    bl_label = "Export Angles"
    bl_options = {"REGISTER"}  # noqa: RUF012
    suffix = ".csv"

    if TYPE_CHECKING:
        rate: float
        unit: str
    else:
        rate: props.FloatProperty(
            name="Rate", description="Rows each second; zero for one on each frame", min=0, max=10_000
        )
        unit: props.EnumProperty(
            name="Unit",
            items=[
                ("usual", "Usual", "Degrees for servos, and else radians"),
                ("degrees", "Degrees", ""),
                ("radians", "Radians", ""),
                ("microseconds", "Microseconds", ""),
            ],
        )
        filter_glob: props.StringProperty(default="*.csv;*.mot;*.h", options={"HIDDEN"})
        check_existing: props.BoolProperty(default=True, options={"HIDDEN"})

    def run(self, rig: Any) -> None:

        work = lazy.tables.save_angles(
            Path(bpy.path.abspath(self.filepath)), rig, rate=self.rate, unit=self.unit.replace("usual", "")
        )
        for report in work.reports:
            if report.outcome.reasons.any():
                self.report(
                    {"WARNING"}, " ".join([f"{report.title}: {report.outcome.summary()}.", *report.outcome.notes])
                )


CLASSES = (IK_STACK_OT_import_markers, IK_STACK_OT_tie_markers, IK_STACK_OT_export_angles)
