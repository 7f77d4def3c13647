"""The character as it is on the present frame: its meshes, or sticks for a rig that has none."""

from typing import Any

import bpy
import numpy as np

from ...core.arrays import Floats, norm, transform
from ..scene.rig import belongs_to

STICK = 0.011  # of the rig's size


class Figure:
    def __init__(self, rig: Any) -> None:
        meshes = [each for each in bpy.context.view_layer.objects if each.type == "MESH" and belongs_to(rig, each)]
        self._rig, self._meshes = rig, [each for each in meshes if each.visible_get() and len(each.data.polygons)]
        rig.hide_viewport = False

    def points(self) -> Floats:
        """Points `(points, 3)` that span the character. Stray control bones do not count where there is a mesh."""
        if not self._meshes:
            return self._sticks().reshape(-1, 3)
        found = []
        for posed in self._posed():
            places = np.empty((len(posed.data.vertices), 3), np.float32)
            posed.data.vertices.foreach_get("co", places.ravel())
            picked = places[np.linspace(0, len(places) - 1, 300).astype(int)] if len(places) else np.zeros((300, 3))
            found.append(transform(np.array(posed.matrix_world), picked.astype(float)))
        return np.concatenate(found)

    def frozen(self) -> list[Any]:
        """Copies that stay as they are, in the world's space."""
        if self._meshes:
            copies = [bpy.data.meshes.new_from_object(posed) for posed in self._posed()]
            for copy, posed in zip(copies, self._posed(), strict=True):
                copy.transform(posed.matrix_world)
            return copies
        sticks = self._sticks()
        return [tubes(list(sticks), STICK * np.ptp(sticks, axis=(0, 1)).max())]

    def _posed(self) -> list[Any]:
        return [each.evaluated_get(bpy.context.evaluated_depsgraph_get()) for each in self._meshes]

    def _sticks(self) -> Floats:
        """`(sticks, 2, 3)`, from joint to joint: importers only guess at tails."""
        rig = self._rig.evaluated_get(bpy.context.evaluated_depsgraph_get())
        bones = [each for each in rig.pose.bones if each.bone.use_deform] or list(rig.pose.bones)
        ends = []
        for bone in bones:
            is_root = bone.parent is None and len(bone.children) == 1 and len(bone.children[0].children) > 1
            ends += [] if is_root else [(bone.head, each.head) for each in bone.children if each in bones]
            ends += [] if any(each in bones for each in bone.children) else [(bone.head, bone.tail)]
        return transform(np.array(rig.matrix_world), np.array(ends))


def tubes(lines: list[Floats], radius: float) -> Any:
    """Curve data with a round tube along each line `(points, 3)`."""
    curve: Any = bpy.data.curves.new("Tubes", "CURVE")
    curve.dimensions, curve.bevel_depth, curve.bevel_resolution, curve.use_fill_caps = "3D", radius, 2, True
    for line in (each for each in lines if norm(np.ptp(each, axis=0)) > 0):
        spline = curve.splines.new("POLY")
        spline.points.add(len(line) - 1)
        spline.points.foreach_set("co", np.column_stack([line, np.ones(len(line))]).astype(np.float32).ravel())
    return curve
