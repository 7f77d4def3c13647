"""The targets, poles and curves that set-up tools make."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from .. import compat, notices
from ..scene import channels, clips, curves
from ..scene.clips import Playing
from . import fingerprints, provenance

MADE = "ik_stack_target"  # the custom property of objects that we made
STATE = "ik_stack_state"  # and the one that holds their fingerprint
PLACE = "ik_stack_place"  # and their transform, channel by channel, as the tool left it


def new_object(rig: Any, name: str, data: Any = None, shape: str = "PLAIN_AXES", size: float = 1.0) -> Any:
    thing = bpy.data.objects.new(name, data)
    thing.empty_display_type, thing.empty_display_size = shape, size  # type: ignore[assignment]
    thing.show_in_front = thing.hide_render = thing[MADE] = True
    thing.rotation_mode = "QUATERNION"
    editable = [each for each in rig.users_collection if not (each.library or each.override_library)]
    (editable or [bpy.context.scene.collection])[0].objects.link(thing)
    vouch_for(thing)
    return thing


def vouch_for(thing: Any) -> None:
    """Say that an object that we made is as we left it."""
    thing[STATE] = fingerprints.of_object(thing)


@contextmanager
def setting_up() -> Iterator[None]:
    """Note where the objects that are made inside end up. One that is moved from there is the user's."""
    known = {thing.session_uid for thing in bpy.data.objects}
    yield
    things: Any = bpy.data.objects
    for thing in things:
        if thing.session_uid not in known and thing.get(MADE):
            thing[PLACE] = {name: getattr(thing, name)[:] for name in channels.in_use(thing)}


def _was_moved(thing: Any) -> bool:
    """Keyed channels are the business of its Action."""
    keyed, place = {path for path, _ in curves.playing(thing)}, thing.get(PLACE, {})
    return any(
        name not in place or not np.allclose(place[name], getattr(thing, name), rtol=0, atol=1e-6)
        for name in channels.in_use(thing)
        if name not in keyed
    )


@contextmanager
def rekeying(thing: Any) -> Iterator[None]:
    """Let a tool replace a target's keys. Any that the user set or edited are kept in an Action of their own."""
    playing = Playing.of(thing)
    if playing.action and len(compat.curves(thing)) and not _has_our_keys(thing):
        provenance.keep(playing.action)
        copy = playing.action.copy()
        copy.make_local(clear_liboverride=True)
        copy.use_fake_user = False
        playing._replace(action=copy).apply(thing)
    clips.make_keyable(thing)
    yield
    provenance.stamp(thing.animation_data.action, thing)


def _has_our_keys(thing: Any) -> bool:
    action = Playing.of(thing).action
    return action is None or (action.users == 1 and provenance.is_untouched(action))


def discard_unused(things: list[Any]) -> None:
    """Delete those of `things` that we made, that nothing uses any more and that have no work of the user's."""
    made = [thing for thing in set(things) if thing.get(MADE) and not (thing.library or thing.override_library)]
    users: Any = bpy.data.user_map(subset=made) if made else {}
    for thing in made:
        if any(not isinstance(user, bpy.types.Collection | bpy.types.Scene) for user in users[thing] - {thing}):
            continue
        if thing.get(STATE) != fingerprints.of_object(thing) or _was_moved(thing) or not _has_our_keys(thing):
            notices.say(f'"{thing.name}" is kept, since you may have placed, keyed or changed it.')
            continue
        owned = [thing.data, Playing.of(thing).action]
        bpy.data.objects.remove(thing)
        bpy.data.batch_remove([each for each in owned if each and not each.users])
