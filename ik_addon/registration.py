"""Enabling and disabling the add-on.

Blender runs this on every start. So what it imports needs only bpy, and the rest comes through `lazy`.
"""

import atexit
import sys
from importlib import import_module
from importlib.util import resolve_name
from types import ModuleType
from typing import Any

import bpy

from .blender.storage import properties
from .interface import lazy, operators, panels, standby

_commands: list[Any] = []


class _Api:
    """Stands for the module `api`, which is imported when it is first asked for."""

    def __get__(self, instance: object, owner: object = None) -> ModuleType:
        return import_module(".api", __package__)


def register() -> None:
    if "ik_stack" in bpy.types.Object.bl_rna.properties:  # this copy of the add-on, or an installed one
        return
    for each in _classes():
        bpy.utils.register_class(each)
    stack = bpy.props.PointerProperty(name="IK Stack", type=properties.StackGroup, override=properties.OVERRIDABLE)
    bpy.types.Object.ik_stack = stack  # type: ignore[attr-defined]
    for kind in _own_types():
        properties.attach(kind.type_name, lazy.schema.describe(kind))
    # An extension's module name depends on where it was installed, so other add-ons find the API here.
    bpy.types.WindowManager.ik_stack_api = _Api()  # type: ignore[attr-defined]
    bpy.types.WindowManager.ik_stack_pin_on = bpy.props.PointerProperty(  # type: ignore[attr-defined]
        name="On",
        description="Object to hold on to, or curve to slide along; empty for the world",
        type=bpy.types.Object,
    )
    standby.register()
    panels.register()
    operators.contacts.add_shortcuts()
    # The bpy wheel has no command line, and some versions crash at exit with a command registered.
    if bpy.app.binary_path:
        _commands.append(bpy.utils.register_cli_command("ik_stack", _run_command))
    else:  # nor does it disable add-ons at exit, and it hangs there on classes that are still registered
        atexit.register(unregister)


def unregister() -> None:
    if not _classes()[0].is_registered:
        return
    atexit.unregister(unregister)
    while _commands:
        bpy.utils.unregister_cli_command(_commands.pop())
    operators.contacts.remove_shortcuts()
    panels.unregister()
    standby.unregister()
    del bpy.types.WindowManager.ik_stack_pin_on  # type: ignore[attr-defined]
    del bpy.types.WindowManager.ik_stack_api  # type: ignore[attr-defined]
    for kind in _own_types():
        properties.detach(kind.type_name)
    del bpy.types.Object.ik_stack  # type: ignore[attr-defined]
    for each in reversed(_classes()):
        bpy.utils.unregister_class(each)


def register_type(kind: Any) -> Any:
    """Add a constraint type of your own, with its panel, recipe keys, preview and bake. Also works as a decorator."""

    lazy.constraints.add_type(kind)
    if _classes()[0].is_registered:
        properties.attach(kind.type_name, lazy.schema.describe(kind))
        lazy.handlers.everything_changed()
    return kind


def unregister_type(kind: Any) -> None:
    """Entries of that type are skipped from now on, and keep their settings."""

    if kind not in lazy.constraints.BUILT_IN:
        lazy.constraints.remove_type(kind.type_name)
        if _classes()[0].is_registered:
            properties.detach(kind.type_name)
            lazy.handlers.everything_changed()


def _classes() -> list[Any]:
    return [*properties.CLASSES, *operators.CLASSES, *panels.CLASSES]


def _own_types() -> list[Any]:
    """The types that users added. There are none as long as nothing has imported the core."""
    constraints = sys.modules.get(resolve_name(".core.constraints", __package__))
    return [kind for kind in constraints.TYPES if kind not in constraints.BUILT_IN] if constraints else []


def _run_command(arguments: list[str]) -> int:
    return import_module(".cli", __package__).run(arguments)
