"""Contacts as bars at the bottom of the Timeline, a row for each part that rests."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import blf
import bpy
import gpu
from gpu_extras.batch import batch_for_shader

from ..blender.tools import contacts
from ..blender.tools.contacts import Bar

ROW, BOTTOM, TOP, GRIP = 14, 16, 46, 5  # pixels: a row, the scroll bar, the ruler with the keys, and a bar's end
COLOURS = {
    "found": (0.2, 0.75, 0.45, 0.7),
    "keyed": (0.9, 0.7, 0.2, 0.8),
    "set": (0.3, 0.55, 0.95, 0.7),
    "faulty": (0.95, 0.25, 0.2, 0.8),
}
dragged: dict[Bar, Bar] = {}  # the bar that is in hand, and where it is now
_handles: list[Any] = []


class Box(NamedTuple):
    bar: Bar
    left: float
    right: float
    bottom: float
    top: float


def boxes(context: Any, rig: Any) -> Iterator[Box]:
    """The rig's bars in the region's pixels. Rows that would cover the Timeline's own keys are left out."""
    if getattr(context.space_data, "mode", "") != "TIMELINE" or rig is None or not rig.ik_stack.overlay:
        return
    bars, region, scale = contacts.bars(rig), context.region, context.preferences.system.ui_scale
    rows = list(dict.fromkeys((bar.entry, bar.part) for bar in bars))
    rows = rows[: max(int((region.height / scale - TOP - BOTTOM) // ROW), 0)][::-1]
    for bar in (dragged.get(each, each) for each in bars if (each.entry, each.part) in rows):
        left, right = (region.view2d.view_to_region(at, 0, clip=False)[0] for at in (bar.first - 0.5, bar.last + 0.5))
        bottom = (BOTTOM + ROW * rows.index((bar.entry, bar.part))) * scale
        yield Box(bar, left, right, bottom, bottom + (ROW - 2) * scale)


def under(context: Any, rig: Any, x: float, y: float) -> tuple[Bar, bool, bool] | None:
    """The bar at a pixel, and whether a drag from there moves its start and its end."""
    grip = GRIP * context.preferences.system.ui_scale
    for bar, left, right, bottom, top in boxes(context, rig):
        if not bar.on and bottom <= y <= top and left - grip / 2 <= x <= right + grip / 2:
            end = min(grip, (right - left) / 3)
            return bar, x < right - end, x > left + end
    return None


def _draw(active_rig: Callable[[Any], Any]) -> None:
    context: Any = bpy.context
    if not (found := list(boxes(context, active_rig(context)))):
        return
    shader: Any = gpu.shader.from_builtin("UNIFORM_COLOR")
    gpu.state.blend_set("ALPHA")
    for kind, colour in COLOURS.items():
        corners = [
            corner
            for bar, left, right, low, high in found
            if bar.kind == kind and right > 0 and left < context.region.width
            for corner in ((left, low), (right, low), (right, high), (left, low), (right, high), (left, high))
        ]
        if corners:
            shader.uniform_float("color", colour)
            batch_for_shader(shader, "TRIS", {"pos": corners}).draw(shader)
    gpu.state.blend_set("NONE")
    scale = context.preferences.system.ui_scale
    blf.size(0, 10 * scale)
    blf.color(0, 1.0, 1.0, 1.0, 0.9)
    blf.enable(0, blf.SHADOW)
    blf.shadow(0, 6, 0.0, 0.0, 0.0, 1.0)  # an outline, since a name may lie over a bar
    blf.shadow_offset(0, 0, 0)
    for bottom, part in {box.bottom: box.bar.part for box in found}.items():
        blf.position(0, 14 * scale, bottom + 2 * scale, 0)
        blf.draw(0, part.rpartition(":")[2])
    blf.disable(0, blf.SHADOW)


def register(active_rig: Callable[[Any], Any]) -> None:
    if not bpy.app.background:
        _handles.append(bpy.types.SpaceDopeSheetEditor.draw_handler_add(_draw, (active_rig,), "WINDOW", "POST_PIXEL"))


def unregister() -> None:
    while _handles:
        bpy.types.SpaceDopeSheetEditor.draw_handler_remove(_handles.pop(), "WINDOW")
