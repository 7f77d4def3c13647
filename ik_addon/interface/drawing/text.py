"""Sentences in the sidebar."""

import textwrap
from typing import Any

import bpy


def draw_text(layout: Any, text: str, icon: str = "NONE", alert: bool = False) -> None:
    """A label that wraps at the sidebar's width."""
    letters = int(bpy.context.region.width / (6.6 * bpy.context.preferences.system.ui_scale)) - 11
    column = layout.column(align=True)
    column.scale_y, column.alert = 0.85, alert
    for number, line in enumerate(textwrap.wrap(text, max(letters, 16))):
        column.label(text=line, icon="BLANK1" if number and icon != "NONE" else icon, translate=False)


def draw_error(layout: Any, message: str) -> None:
    draw_text(layout, message[0].upper() + message[1:], "ERROR", alert=True)
