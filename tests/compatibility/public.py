"""What the manual shows of Python, operators and flags, and the paths under which a .blend stores a stack."""

import argparse
import contextlib
import dataclasses
import inspect
import json
from pathlib import Path
from unittest.mock import patch

import bpy

import ik_addon
from ik_addon import api, cli, core

# Of these classes and modules only the members that the manual names are promised. The others serve our own solvers.
MEMBERS = {
    "Ground": "cast motion moves",
    "Outcome": "reached summary",
    "Pose": "at_rest copy heads matrices orient shift turn world_matrices",
    "Scene": "locate sample",
    "Skeleton": "from_joints index names straight with_joints",
    "Stack": "of solve",
    "quaternions": "about between from_euler from_matrix from_vector inverse multiply rotate slerp to_matrix to_vector",
    "recipe": "dumps load loads save",
    "settings": "Angle BoneName Length Picker Quantity",
}
# Records that programs only read, with the fields that the manual names.
RESULTS = {
    "Baked": "action source frames reports warnings",
    "Outcome": "missed reasons",
    "Report": "outcome before after parts_before parts_after",
}
# What has optional parameters for our own use, with those that the manual shows.
OPTIONAL = {
    "Bone": "",
    "Pose.heads": "",
    "Pose.matrices": "",
    "Pose.turn": "",
    "Pose.world_matrices": "",
    "Scene": "fps objects grounds skin curves earlier",
    "Skin": "",
    "quaternions.between": "",
    "refresh": "rig",
}
OPERATOR_PROPERTIES = {"index", "frame_start", "frame_end"}


def promised():
    return json.loads(Path(__file__).with_name("public.json").read_text("utf-8"))


def present():
    """The add-on must be enabled."""
    found = {"ik_addon.register": _shape(ik_addon.register), "ik_addon.unregister": _shape(ik_addon.unregister)}
    found |= dict(_python())
    for name in dir(bpy.ops.ik_stack):
        found[f"bpy.ops.ik_stack.{name}"] = "operator"
        shown = (each for each in getattr(bpy.ops.ik_stack, name).get_rna_type().properties if each.is_runtime)
        found |= {
            f"bpy.ops.ik_stack.{name}.{each.identifier}": each.type
            for each in shown
            if each.identifier in OPERATOR_PROPERTIES
        }
    found |= dict(_properties("Object.ik_stack", bpy.types.Object.bl_rna.properties["ik_stack"].fixed_type))
    return found | dict(_flags("ik-stack", _parser()))


def broken(old, new):
    """A line for each name that a caller of `old` can no longer use in the same way."""
    lost = [
        f"{name} was {was}, and is {new.get(name, 'gone')}"
        for name, was in old.items()
        if not _keeps(was, new.get(name))
    ]
    added = (name for name in new.keys() - old.keys() if name.rpartition(" ")[0] in old)
    return lost + [f"{name} is new, and required" for name in added if new[name] == "required"]


def _keeps(old, new):
    if not (isinstance(old, list) and isinstance(new, list)):
        return old == new
    by_position = [each for each in old if not each.startswith("*")]
    before, after = ({each.lstrip("*") for each in parameters} for parameters in (old, new))
    return new[: len(by_position)] == by_position and before <= after and all("=" in each for each in after - before)


def _python():
    for name in api.__all__:
        value = getattr(api, name)
        title = f"ik_addon.{'core' if name in core.__all__ else 'api'}.{name}"
        if name in RESULTS:
            fields = inspect.signature(value).parameters
            yield from ((f"{title}.{each}", "name") for each in RESULTS[name].split() if each in fields)
        else:
            yield title, _shape(value, OPTIONAL.get(name))
        for member in MEMBERS.get(name, "").split():
            if hasattr(value, member):
                yield (
                    f"{title}.{member}",
                    _shape(getattr(value, member), "" if name == "settings" else OPTIONAL.get(f"{name}.{member}")),
                )
        if value in core.TYPES:
            yield f"{title}.type_name", value.type_name
    yield "ik_addon.core.Reason.REACHED", core.Reason.REACHED.value


def _shape(value, optional=None):
    """The parameters of what can be called, with a star on those that are promised by keyword alone.

    `optional` names those with a default that count, if not all do. A record's go by keyword, so that a new setting
    can stand anywhere among them.
    """
    is_record = isinstance(value, type) and (dataclasses.is_dataclass(value) or hasattr(value, "_fields"))
    if not (is_record or inspect.isfunction(value) or inspect.ismethod(value)):
        return "name"
    return [
        "*" * (each.kind is each.KEYWORD_ONLY or (is_record and each.default is not each.empty))
        + each.name
        + "..." * (each.kind is each.VAR_POSITIONAL)
        + ("" if each.default is each.empty else f"={_literal(each.default)}")
        for each in inspect.signature(value).parameters.values()
        if each.default is each.empty or optional is None or each.name in optional.split()
    ]


def _literal(value):
    if isinstance(value, bool | str | None):
        return repr(value)
    if isinstance(value, int | float):
        return f"{value:.6g}"
    if isinstance(value, tuple | list):
        return f"({', '.join(map(_literal, value))})"
    return "..."


def _properties(title, struct):
    """Files hold a property by its name, and an option by its number."""
    for each in struct.properties:
        name = f"{title}.{each.identifier}"
        if not each.is_runtime:  # Blender's own, such as rna_type
            continue
        if each.type in ("POINTER", "COLLECTION"):
            own = each.fixed_type.identifier.startswith("IK_STACK")
            yield name, each.type if own else each.fixed_type.identifier
            yield from _properties(name, each.fixed_type) if own else ()
            continue
        if each.type == "ENUM" and not each.enum_items:  # the installed types
            yield name, each.type
            continue
        default = tuple(each.default_array) if getattr(each, "is_array", False) else each.default
        yield name, f"{each.type} = {_literal(default)}" + ", keyable" * each.is_animatable
        for option in getattr(each, "enum_items", ()):
            yield f"{name} = {option.identifier}", option.value


def _parser():
    """The command line's parser, caught as it is about to be used."""
    with patch.object(argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit) as parse:
        with contextlib.suppress(SystemExit):
            cli.run(["--help"], [])
        return parse.call_args.args[0]


def _flags(title, parser):
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for command, inner in action.choices.items():
                yield f"{title} {command}", "command"
                yield from _flags(f"{title} {command}", inner)
        elif action.help != argparse.SUPPRESS:
            usage = "switch" if action.nargs == 0 else "value"
            for flag in action.option_strings or [action.metavar]:
                yield f"{title} {flag}", "required" if action.required else usage
                yield from ((f"{title} {flag} {choice}", "option") for choice in action.choices or ())
