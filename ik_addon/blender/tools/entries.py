"""Adding, removing and filling in the entries of a stored stack."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy

from ...core import (
    Entry,
    FullBody,
    Gait,
    IKError,
    Retarget,
    recipe,
    settings,
)
from ...core.constraints import constraint_type, order
from ...core.errors import listing
from ...core.joints import FREE
from .. import compat, notices
from ..scene.rig import own_joint, selection
from ..storage import actions, edits, helper, objects, orphans, provenance, references, stored, strips
from ..storage.frames import stack_frames
from . import targets


def go_live(rig: Any, without_stack: bool = True) -> None:
    """Leave a bake, since a change to the stack would not show on it. For `without_stack`, see `orphans.adopt`."""
    if not actions.playing_bake(rig):
        return
    orphans.adopt(rig, without_stack=without_stack)
    if layers := strips.layers_over(rig):
        names = listing([each.name for each in layers])
        notices.say(f"Your keys in {names} now play before the stack, which may undo them on the bones that it solves.")
    strips.leave_bakes(rig)
    for entry in rig.ik_stack.entries:
        entry.report = ""
    edits.touch(rig)


def prepare_to_add(rig: Any) -> None:
    """Go live with the pose as it shows, so that a new entry works on that."""
    is_baked = actions.playing_bake(rig)
    for entry in stored.entries(rig):  # so that the new one is in view
        entry.expanded = False
    if not stored.entries(rig):
        orphans.adopt_playing(rig, "it has no stack")
    elif strips.layers_over(rig):
        # Under the stack, a layer's keys would be solved away wherever an entry has a say.
        orphans.adopt_playing(rig, "your layer is keyed over it")
        notices.say("The constraints that it was baked from are muted, so that none is applied twice.")
        for entry in stored.entries(rig):
            entry.mute, entry.report = True, ""
    if is_baked:
        edits.touch(rig)
    go_live(rig)


def add(rig: Any, type_name: str) -> str:
    """Add an entry, set up on the selection. Returns why it could not be set up, if so."""
    prepare_to_add(rig)
    kind = constraint_type(type_name)
    index = stored.insert_entry(rig, type_name, stack_frames(rig) if kind in order.FINISHING else None)
    entry, (active, selected) = stored.entries(rig)[index], selection(rig)
    if kind is Retarget:
        others = [each for each in bpy.context.view_layer.objects if each.type == "ARMATURE" and each != rig]
        others = [each for each in others if each.select_get()] or others
        entry.retarget.source = others[0] if len(others) == 1 else None
        entry.retarget.contacts = entry.retarget.touching = True
    elif kind is FullBody:
        targets.set_up_full_body(rig, index, selected)
    elif active and kind not in (Gait, *order.PLACED):
        try:
            targets.set_up(rig, index, active, selected)
        except IKError as error:
            return str(error)
    return ""


def remove(rig: Any, collection: Any, indices: Iterable[int]) -> None:
    """Remove entries, or items of an entry's list, with the targets that were made for them."""
    followed = references.followed_objects(rig, muted=True)
    stored.remove_items(rig, collection, indices)
    objects.discard_unused(followed)
    if not stored.entries(rig):
        orphans.note_stack_removed(rig)


def remove_stack(rig: Any) -> None:
    had_keys = len(compat.curves(rig))
    remove(rig, stored.entries(rig), range(len(stored.entries(rig))))
    helper.remove(rig)
    # An Action that was made for nothing but keys on the settings goes with them.
    if (
        had_keys
        and (action := rig.animation_data.action).users == 1
        and not len(compat.curves(rig))
        and provenance.is_untouched(action)
    ):
        bpy.data.actions.remove(action)
    rig.property_unset("ik_stack")


def list_of(entry: Any, name: str) -> tuple[Any, type]:
    """One of an entry's lists, and the dataclass that declares its items."""
    for each in settings.declared(references.kind_of(entry) or Entry):
        if each.name == name and isinstance(each.kind, settings.Items):
            return getattr(getattr(entry, entry.type), each.name), each.kind.group
    raise IKError(f'a {entry.type} has no list "{name}". The reference names its lists.')


def add_item(rig: Any, entry: Any, name: str) -> None:
    collection, kind = list_of(entry, name)
    item, first = collection.add(), settings.declared(kind)[0]
    stored.write_defaults(item, kind)
    if isinstance(first.kind, settings.BoneName):
        setattr(item, first.name, selection(rig)[0])


def toggle_joint(rig: Any, bone: str) -> None:
    names = [joint.bone for joint in rig.ik_stack.joints]
    if bone in names:
        rig.ik_stack.joints.remove(names.index(bone))
    elif bone in rig.pose.bones:
        stored.write_group(rig.ik_stack.joints.add(), replace(own_joint(rig.pose.bones[bone]), bone=bone))
    else:
        raise IKError(f'no bone "{bone}" in "{rig.name}". Give the name of one of its bones.')


def save_recipe(rig: Any, path: Path) -> None:
    """With the limits in the bones' own IK settings, which another file may lack."""
    stack = stored.read_stack(rig, stack_frames(rig))
    if not stack.entries:
        raise IKError("the stack is empty. Add a constraint first.")
    on_bones = {bone.name: joint for bone in rig.pose.bones if (joint := own_joint(bone)) is not FREE}
    joints = on_bones | {joint.bone: joint for joint in stack.joints}
    recipe.save(replace(stack, joints=tuple(joints.values())), path)
