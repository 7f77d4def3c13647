"""The bones and objects that a stored stack refers to: finding them, and keeping up when they change."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from ...core import TYPES, GroundChoice, IKError, Joint, settings
from ...core.settings import Setting
from ..scene import ground
from . import renames
from .picks import Pointer
from .versioning import refusal

FOLLOWED = (settings.Picker, settings.ObjectName)


def stack_of(rig: Any) -> Any:
    if not hasattr(rig, "ik_stack"):
        raise IKError("a rig's own stack needs the add-on. Enable IK Stack, or call ik_addon.register().")
    return rig.ik_stack


def _inside(group: Any, declaring: type, kinds: tuple[type, ...]) -> Iterator[tuple[Any, Setting]]:
    """A group's settings of these kinds, also inside its lists, each with the group that holds it."""
    for setting in _declared(declaring, kinds):
        if isinstance(setting.kind, settings.Items):
            for item in getattr(group, setting.name):
                yield from _inside(item, setting.kind.group, kinds)
        else:
            yield group, setting


@cache
def _declared(declaring: type, kinds: tuple[type, ...]) -> list[Setting]:
    return [each for each in settings.declared(declaring) if isinstance(each.kind, (*kinds, settings.Items))]


def _groups(rig: Any, muted: bool = True, first: int = 0) -> Iterator[tuple[Any, type]]:
    """The settings of the entries from `first` on, each with the type that declares them."""
    for entry in stack_of(rig).entries[first:]:
        if (kind := kind_of(entry)) and (muted or not entry.mute):
            yield getattr(entry, entry.type), kind


def followed_objects(rig: Any, muted: bool = False, kinds: tuple[type, ...] = FOLLOWED) -> list[Any]:
    """The entries' targets, poles and curves."""
    pointers = (each for group in _groups(rig, muted) for each in pointers_in(*group, kinds))
    return [thing for each in pointers if (thing := getattr(each.group, each.name))]


def partners(rig: Any) -> list[Any]:
    """The other characters that the entries touch."""
    if refusal(rig):  # to read a setting that a newer stack lacks would write it
        return []
    picks = (each for group in _groups(rig, False) for each in pointers_in(*group, (settings.Meshes,)))
    touched = (getattr(each.group, each.name) for each in picks if each.setting == "touch")
    return [
        other for each in touched if each for other in ground.partners(GroundChoice(touch=ground.name_of(each)), rig)
    ]


def follow_renames(rig: Any, first: int = 0) -> None:
    """Keep up with the bones and objects that the entries from `first` on name."""
    for declared in [*_groups(rig, first=first), *((joint, Joint) for joint in rig.ik_stack.joints)]:
        for group, setting in _inside(*declared, (settings.BoneName, settings.Picker)):
            is_target = isinstance(setting.kind, settings.Picker)
            renames.follow(*((getattr(group, setting.name), "bone") if is_target else (group, setting.name)))
        for pointer in pointers_in(*declared):
            pointer.follow()


def deleted_picks(rig: Any) -> list[Pointer]:
    pointers = [meshes_pointer(rig.ik_stack.ground, "ground")]
    return [each for each in pointers + [p for group in _groups(rig) for p in pointers_in(*group)] if each.deleted()]


def pointers_in(
    group: Any, declaring: type, kinds: tuple[type, ...] = (*FOLLOWED, settings.Meshes)
) -> Iterator[Pointer]:
    for holder, setting in _inside(group, declaring, kinds):
        if isinstance(setting.kind, settings.Meshes):
            yield meshes_pointer(getattr(holder, setting.name), setting.name)
        elif isinstance(setting.kind, settings.Picker):
            yield Pointer(getattr(holder, setting.name), "object", setting.name)
        else:
            yield Pointer(holder, setting.name, setting.name)


def meshes_pointer(group: Any, setting: str) -> Pointer:
    return Pointer(group, group.kind.lower(), setting, must_be_seen=True)


def check_picks(pointers: Iterable[Pointer]) -> None:
    for pointer in pointers:
        if name := pointer.deleted():
            raise IKError(
                f'{pointer.setting}: "{name}" was deleted. Undo that, pick another, or press Forget Deleted Objects.'
            )


def kind_of(entry: Any) -> Any:
    """The entry's type; None if that is not installed."""
    return next((kind for kind in TYPES if kind.type_name == entry.type), None)
