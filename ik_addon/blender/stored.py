"""The stack that a rig stores, to and from the core's `Stack`."""

import json
import re
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ..core import Entry, IKError, Joint, Keys, Report, Stack, Target, settings
from ..core.arrays import Floats
from ..core.constraints import constraint_type
from ..core.errors import suggestion, within
from ..core.settings import Setting
from . import actions, compat, curves, read, summary
from .ground import name_of, named

FORMAT_VERSION = 1


def entries(rig: Any) -> Any:
    if rig.ik_stack.version > FORMAT_VERSION:
        raise IKError(f'the stack on "{rig.name}" was saved by a newer IK Stack. Update the add-on.')
    return rig.ik_stack.entries


def read_stack(rig: Any, frames: Floats) -> Stack:
    """The stored stack, with its keyed settings sampled on `frames`."""
    found = []
    for number, entry in enumerate(entries(rig), 1):
        with within(f"constraint {number}"):
            kind = constraint_type(entry.type)
            constraint = read_group(kind, getattr(entry, entry.type), frames)
            found.append(read_group(Entry, entry, frames, constraint=constraint))
    return Stack(tuple(found), tuple(read_group(Joint, joint, frames) for joint in rig.ik_stack.joints))


def read_group(kind: type, group: Any, frames: Floats, **given: Any) -> Any:
    return kind(**given, **{setting.name: _get(group, setting, frames) for setting in settings.declared(kind)})


def add_entry(rig: Any, type_name: str) -> Any:
    kind = constraint_type(type_name)
    entry = entries(rig).add()
    rig.ik_stack.version, entry.type = FORMAT_VERSION, kind.type_name
    write_defaults(entry, Entry)
    write_defaults(getattr(entry, entry.type), kind)
    return entry


def write_defaults(group: Any, declaring: type) -> None:
    """Blender saves only what was set, and a later release may have other defaults."""
    for setting in settings.declared(declaring):
        if not setting.required:
            _set(group, setting, setting.default)
        elif isinstance(setting.kind, settings.Quantity):
            _set(group, setting, getattr(group, setting.name))


def write_stack(rig: Any, stack: Stack) -> None:
    """Replace the stored stack. Nothing changes if it names something that the file lacks."""
    for number, entry in enumerate(stack.entries, 1):
        with within(entry.title(number)):
            _check_names(rig, entry.constraint)
    for number, joint in enumerate(stack.joints, 1):
        with within(f"joint {number}"):
            _check_names(rig, joint)
    rig.ik_stack.joints.clear()
    for joint in stack.joints:
        write_group(rig.ik_stack.joints.add(), joint)
    for index in reversed(range(len(entries(rig)))):
        remove_item(rig, entries(rig), index)
    for entry in stack.entries:
        stored = add_entry(rig, entry.constraint.type_name)
        write_group(stored, entry)
        write_group(getattr(stored, stored.type), entry.constraint)


def write_group(group: Any, values: object) -> None:
    for setting in settings.declared(values.__class__):
        _set(group, setting, getattr(values, setting.name))


def remove_item(rig: Object, collection: Any, index: int) -> None:
    """Remove an entry or a leg. Blender keys list items by index, so the later items' paths must follow."""
    pattern = re.compile(re.escape(collection.path_from_id()) + r"\[(\d+)\]")

    def renamed(path: str) -> str | None:
        match = pattern.match(path)
        if match is None or int(match[1]) < index:
            return path
        return None if int(match[1]) == index else f"{path[: match.start(1)]}{int(match[1]) - 1}{path[match.end(1) :]}"

    if rig.animation_data:
        source = actions.source_of(rig.animation_data.action)
        others = compat.curve_collections(source.action) if source and source.action else []
        for each in (compat.curves(rig), rig.animation_data.drivers, *others):
            curves.rename_paths(each, renamed)
    collection.remove(index)


def remember(rig: Object, reports: list[Report]) -> None:
    """Keep what a bake found, for the panel."""
    for entry, report in zip([each for each in entries(rig) if not each.mute], reports, strict=True):
        entry.report = json.dumps(summary.as_data(report))


def find_object(name: str) -> Object:
    if name not in bpy.data.objects:
        raise IKError(f'no object "{name}" in the file. {suggestion(name, bpy.data.objects.keys())}')
    return bpy.data.objects[name]


def meshes_name(group: Any) -> str:
    chosen = group.object if group.kind == "OBJECT" else group.collection
    return "" if chosen is None else name_of(chosen)


def set_meshes(group: Any, name: str) -> None:
    group.kind = "OBJECT"
    thing, collection = named(name) if name else (None, None)
    group.object, group.collection = thing, collection


def _check_names(rig: Object, constraint: object) -> None:
    for name in filter(None, settings.values_of(constraint, settings.Meshes)):
        named(name)
    for target in settings.values_of(constraint, settings.Picker):
        if isinstance(target, Target) and target.object:
            find_object(target.object)
    for name in filter(None, settings.values_of(constraint, settings.ObjectName)):
        find_object(name)
    bones = rig.pose.bones.keys()
    for name in filter(None, settings.values_of(constraint, settings.BoneName)):
        if name not in bones:
            raise IKError(f'no bone "{name}" in "{rig.name}". {suggestion(name, bones)}')


def _get(group: Any, setting: Setting, frames: Floats) -> Any:
    value = getattr(group, setting.name)
    match setting.kind:
        case settings.Meshes():
            return meshes_name(value)
        case settings.Picker():
            used = value.object or value.bone or value.use_point
            name = value.object.name if value.object else ""
            return Target(name, value.bone, tuple(value.offset), tuple(value.rotation)) if used else None
        case settings.ObjectName():
            return value.name if value else ""
        case settings.Range():
            return (value.low, value.high) if value.use else None
        case settings.Vector():
            return tuple(value)
        case settings.Items(group=kind):
            return tuple(read_group(kind, item, frames) for item in value)
        case settings.Quantity(low=low, high=high):
            keyed = read.read_number(group.id_data, group.path_from_id(setting.name), frames)
            return value if keyed is None else Keys(tuple(frames), tuple(np.clip(keyed, low, high)))
    return value


def _set(group: Any, setting: Setting, value: Any) -> None:
    match setting.kind:
        case settings.Meshes():
            set_meshes(getattr(group, setting.name), value)
        case settings.Picker():
            stored, target = getattr(group, setting.name), value or Target()
            stored.object = find_object(target.object) if target.object else None
            stored.bone, stored.offset, stored.rotation = target.bone, target.offset, target.rotation
            stored.use_point = value is not None and not (target.object or target.bone)
        case settings.ObjectName():
            setattr(group, setting.name, find_object(value) if value else None)
        case settings.Range():
            stored = getattr(group, setting.name)
            stored.use, (stored.low, stored.high) = value is not None, value or (-np.pi / 4, np.pi / 4)
        case settings.Items():
            getattr(group, setting.name).clear()
            for item in value:
                write_group(getattr(group, setting.name).add(), item)
        case settings.Quantity() if isinstance(value, Keys):
            rig = group.id_data
            if not (rig.animation_data and rig.animation_data.action):
                compat.play(rig, bpy.data.actions.new(f"{rig.name}Action"))
            curve = compat.new_curve(rig, group.path_from_id(setting.name), 0, "IK Stack")
            curves.fill(curve, np.array(value.frames), np.array(value.values))
        case _:
            setattr(group, setting.name, value)
