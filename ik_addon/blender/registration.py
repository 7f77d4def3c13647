"""Enabling and disabling the add-on."""

from typing import Any

import bpy

from . import operators, properties, ui
from .live import handlers, state

CLASSES: tuple[Any, ...] = (*properties.CLASSES, *operators.CLASSES, *ui.CLASSES)
_commands: list[Any] = []


def register() -> None:
    if state.is_enabled():
        return
    for each in CLASSES:
        bpy.utils.register_class(each)
    stack = bpy.props.PointerProperty(name="IK Stack", type=properties.StackGroup, override=properties.OVERRIDABLE)
    bpy.types.Object.ik_stack = stack  # type: ignore[attr-defined]
    handlers.register()
    ui.register()
    # The bpy wheel has no command line, and some versions crash at exit with a command registered.
    if bpy.app.binary_path:
        _commands.append(bpy.utils.register_cli_command("ik_stack", _run_command))


def unregister() -> None:
    if not CLASSES[0].is_registered:
        return
    while _commands:
        bpy.utils.unregister_cli_command(_commands.pop())
    ui.unregister()
    handlers.unregister()
    del bpy.types.Object.ik_stack  # type: ignore[attr-defined]
    for each in reversed(CLASSES):
        bpy.utils.unregister_class(each)


def _run_command(arguments: list[str]) -> int:
    from ..cli import run

    return run(arguments, [bpy.app.binary_path, "--command", "ik_stack"])
