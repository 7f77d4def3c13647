"""Enabling and disabling the add-on."""

from importlib import import_module
from typing import Any

import bpy

from ..core.constraints import BUILT_IN, TYPES, add_type, remove_type
from . import operators, properties, ui
from .live import handlers, state

_commands: list[Any] = []


def register() -> None:
    if state.is_enabled():
        return
    for each in _classes():
        bpy.utils.register_class(each)
    stack = bpy.props.PointerProperty(name="IK Stack", type=properties.StackGroup, override=properties.OVERRIDABLE)
    bpy.types.Object.ik_stack = stack  # type: ignore[attr-defined]
    for kind in TYPES[len(BUILT_IN) :]:
        properties.attach(kind)
    # An extension's module name depends on where it was installed, so other add-ons find the API here.
    bpy.types.WindowManager.ik_stack_api = import_module("...api", __name__)  # type: ignore[attr-defined]
    handlers.register()
    ui.register()
    # The bpy wheel has no command line, and some versions crash at exit with a command registered.
    if bpy.app.binary_path:
        _commands.append(bpy.utils.register_cli_command("ik_stack", _run_command))


def unregister() -> None:
    if not _classes()[0].is_registered:
        return
    while _commands:
        bpy.utils.unregister_cli_command(_commands.pop())
    ui.unregister()
    handlers.unregister()
    del bpy.types.WindowManager.ik_stack_api  # type: ignore[attr-defined]
    for kind in TYPES[len(BUILT_IN) :]:
        properties.detach(kind.type_name)
    del bpy.types.Object.ik_stack  # type: ignore[attr-defined]
    for each in reversed(_classes()):
        bpy.utils.unregister_class(each)


def register_type(kind: Any) -> Any:
    """Add a constraint type of your own, with its panel, recipe keys, preview and bake. Also works as a decorator."""
    add_type(kind)
    if _classes()[0].is_registered:
        properties.attach(kind)
        handlers.everything_changed()
    return kind


def unregister_type(kind: Any) -> None:
    """Entries of that type are skipped from now on, and keep their settings."""
    if kind not in BUILT_IN:
        remove_type(kind.type_name)
        if _classes()[0].is_registered:
            properties.detach(kind.type_name)
            handlers.everything_changed()


def _classes() -> list[Any]:
    return [*properties.CLASSES, *operators.CLASSES, *ui.CLASSES]


def _run_command(arguments: list[str]) -> int:
    from ..cli import run

    return run(arguments, [bpy.app.binary_path, "--command", "ik_stack"])
