"""The stack that a rig stores, to and from the core's `Stack`."""

import re
from bisect import bisect
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core import Entry, FootPlant, IKError, Joint, Keys, Stack, Target, settings
from ...core.arrays import Floats
from ...core.constraints import constraint_type, order
from ...core.errors import suggestion, within
from ...core.settings import Setting
from .. import compat
from ..scene import clips, curves, read
from ..scene.gather import find_object
from ..scene.ground import name_of, named
from . import edits, provenance, references, renumbering
from .versioning import FORMAT_VERSION, refusal


def check_format(rig: Any) -> None:
    if message := refusal(rig):
        raise IKError(message)


def entries(rig: Any) -> Any:
    check_format(rig)
    return references.stack_of(rig).entries


def read_stack(rig: Any, frames: Floats) -> Stack:
    """The stored stack, with its keyed settings sampled on `frames`."""
    check_format(rig)
    references.follow_renames(rig)
    found = []
    for number, entry in enumerate(entries(rig), 1):
        with within(f"constraint {number}"):
            found += [] if entry.mute and not references.kind_of(entry) else [read_entry(entry, frames)]
    return Stack(tuple(found), read_joints(rig))


def read_entry(entry: Any, frames: Floats | None) -> Entry:
    """Without `frames`, keyed settings have their present values."""
    kind = constraint_type(entry.type)
    if not entry.mute:
        references.check_picks(references.pointers_in(getattr(entry, entry.type), kind))
    constraint = read_group(kind, getattr(entry, entry.type), frames)
    return read_group(Entry, entry, frames, constraint=constraint)


def read_joints(rig: Any) -> tuple[Joint, ...]:
    return tuple(read_group(Joint, joint, None) for joint in rig.ik_stack.joints if joint.bone)


def read_group(kind: type, group: Any, frames: Floats | None, **given: Any) -> Any:
    return kind(**given, **{setting.name: _get(group, setting, frames) for setting in settings.declared(kind)})


def add_entry(rig: Any, type_name: str, values: Entry | None = None) -> Any:
    """A new last entry, with these values or else the defaults."""
    kind = constraint_type(type_name)
    entry = entries(rig).add()
    with edits.batched(rig, len(entries(rig)) - 1):
        rig.ik_stack.version, entry.type = FORMAT_VERSION, kind.type_name
        write_defaults(entry, Entry)
        write_defaults(getattr(entry, entry.type), kind)
        entry.name = getattr(entry, entry.type).name = settings.label_of(kind)  # the editors label channels with it
        if values:
            write_group(entry, values)
            write_group(getattr(entry, entry.type), values.constraint)
    return entry


def insert_entry(rig: Any, type_name: str, frames: Floats | None = None) -> int:
    """Add an entry where it works, with the values that the panel starts it with. Returns its index.

    With `frames`, keyed settings count in finding its place.
    """
    kind, constraints = constraint_type(type_name), list[object]()
    if kind is FootPlant:
        references.check_picks([references.meshes_pointer(rig.ik_stack.ground, "ground")])
    if kind not in order.PLACED:
        add_entry(rig, type_name)  # one that poses goes last, to work on what shows
        return len(entries(rig)) - 1
    for each in entries(rig):
        constraints.append(None)
        with suppress(IKError):  # its type is not installed, or a setting cannot be read
            constraints[-1] = read_group(constraint_type(each.type), getattr(each, each.type), frames)
    group = getattr(add_entry(rig, type_name), kind.type_name)
    if kind is FootPlant:
        group.parts = "body"
        set_meshes(group.ground, meshes_name(rig.ik_stack.ground))
    if (index := order.place_in_panel(kind, constraints)) < len(constraints):
        move_item(rig, entries(rig), len(constraints), index)
    return index


def planting_entry(rig: Any) -> int:
    """The index of an entry that plants the feet. One is unmuted or added, if need be."""
    found = [index for index, entry in enumerate(entries(rig)) if entry.type == FootPlant.type_name]
    index = min(found, key=lambda each: entries(rig)[each].mute) if found else insert_entry(rig, FootPlant.type_name)
    entries(rig)[index].mute = False
    return index


def write_defaults(group: Any, declaring: type) -> None:
    """Blender saves only what was set, and a later release may have other defaults."""
    for setting in settings.declared(declaring):
        if not setting.required:
            _set(group, setting, setting.default)
        elif isinstance(setting.kind, settings.Quantity):
            _set(group, setting, getattr(group, setting.name))


def write_stack(rig: Any, stack: Stack) -> None:
    """Replace the stored stack. Nothing changes if it names something that the file lacks."""
    check_format(rig)
    for number, entry in enumerate(stack.entries, 1):
        with within(entry.title(number)):
            _check_names(rig, entry.constraint)
    for number, joint in enumerate(stack.joints, 1):
        with within(f"joint {number}"):
            _check_names(rig, joint)
    references.stack_of(rig).joints.clear()
    for joint in stack.joints:
        write_group(rig.ik_stack.joints.add(), joint)
    remove_items(rig, entries(rig), range(len(entries(rig))))
    for entry in stack.entries:
        add_entry(rig, entry.constraint.type_name, entry)


def write_group(group: Any, values: object) -> None:
    for setting in settings.declared(values.__class__):
        _set(group, setting, getattr(values, setting.name))


def remove_items(rig: Object, collection: Any, indices: Iterable[int]) -> None:
    """Remove entries, or items of one of an entry's lists."""
    gone = sorted(indices)
    if gone:
        renumbering.follow(rig, collection, lambda old: None if old in gone else old - bisect(gone, old))
    for index in reversed(gone):
        collection.remove(index)
    edits.touch(rig)


def move_item(rig: Object, collection: Any, index: int, to: int) -> None:
    order = list(range(len(collection)))
    order.insert(to, order.pop(index))
    renumbering.follow(rig, collection, lambda old: order.index(old) if old < len(order) else old)
    collection.move(index, to)
    edits.touch(rig)


def duplicate_entry(rig: Any, index: int) -> None:
    """Put a copy, with its keys, below the entry."""
    values, prefix = read_entry(entries(rig)[index], None), entries(rig)[index].path_from_id() + "."
    copy = add_entry(rig, values.constraint.type_name, values)
    if any(each.data_path.startswith(prefix) for each in compat.curves(rig)):
        clips.make_keyable(rig)
    for curve in [each for each in compat.curves(rig) if each.data_path.startswith(prefix)]:
        path = f"{copy.path_from_id()}.{curve.data_path.removeprefix(prefix)}"
        curves.copy_keys(curve, compat.new_curve(rig, path, curve.array_index, "IK Stack"))
    move_item(rig, entries(rig), len(entries(rig)) - 1, index + 1)


def key_setting(group: Any, name: str, frames: Any, values: Any, interpolation: int = curves.LINEAR) -> None:
    """Replace a setting's keys."""
    rig = group.id_data
    is_new = not (rig.animation_data and rig.animation_data.action)
    clips.make_keyable(rig)
    curve = compat.new_curve(rig, group.path_from_id(name), 0, "IK Stack")
    if is_new:
        provenance.stamp(rig.animation_data.action, rig)
    curves.fill(curve, np.array(frames), np.array(values), interpolation)
    setattr(group, name, curve.evaluate(bpy.context.scene.frame_current_final))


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


def _get(group: Any, setting: Setting, frames: Floats | None) -> Any:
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
        case settings.Weights():
            try:
                return tuple(map(float, re.split(r"[\s,;/]+", value.strip(" ,;/[]()"))))
            except ValueError:
                raise IKError(
                    f'{setting.name}: "{value}" is no list of numbers. Write them as 40, 30, 20, 10.'
                ) from None
        case settings.Vector():
            return tuple(value)
        case settings.Items(group=kind):
            return tuple(read_group(kind, item, frames) for item in value)
        case settings.Quantity(low=low, high=high) if frames is not None:
            keyed = read.read_number(group.id_data, group.path_from_id(setting.name), frames)
            return value if keyed is None else Keys(tuple(frames), tuple(np.clip(keyed, low, high)))
    return value


def _as_target(place: Any) -> Target:
    if place is None or isinstance(place, Target):
        return place or Target()
    if np.shape(place) != (3,):
        raise IKError("a target that is an array of frames cannot be stored. Key an object, and name that.")
    x, y, z = map(float, place)
    return Target(offset=(x, y, z))


def _set(group: Any, setting: Setting, value: Any) -> None:
    match setting.kind:
        case settings.Meshes():
            set_meshes(getattr(group, setting.name), value)
        case settings.Picker():
            stored, target = getattr(group, setting.name), _as_target(value)
            stored.object = find_object(target.object) if target.object else None
            stored.bone, stored.offset, stored.rotation = target.bone, target.offset, target.rotation
            stored.use_point = value is not None and not (target.object or target.bone)
        case settings.ObjectName():
            setattr(group, setting.name, find_object(value) if value else None)
        case settings.Weights():
            setattr(group, setting.name, ", ".join(f"{each:.9g}" for each in value))
        case settings.Range():
            stored = getattr(group, setting.name)
            stored.use, (stored.low, stored.high) = value is not None, value or (-np.pi / 4, np.pi / 4)
        case settings.Items():
            getattr(group, setting.name).clear()
            for item in value:
                write_group(getattr(group, setting.name).add(), item)
        case settings.Quantity() if isinstance(value, Keys):
            key_setting(group, setting.name, value.frames, value.values)
        case _:
            setattr(group, setting.name, value)
