"""The one test before anything is deleted or overwritten: we made it, and can prove that it is as we left it.

An Action that we make gets a stamp. One without a stamp is the user's, and so is one that no longer fits its stamp.
"""

from typing import Any

import bpy

from .. import notices
from ..scene import clips
from . import fingerprints

STAMP = "ik_stack_made"


def stamp(action: Any, owner: Any) -> None:
    """Vouch for an Action that `owner` plays, as it is now."""
    action[STAMP] = {
        "owner": owner.name,
        "name": action.name,
        "keys": fingerprints.of_action(action),
        "settings": fingerprints.of_settings(action),
    }


def is_untouched(action: Any) -> bool:
    """Keys on the stack's settings do not count; see `has_new_settings`."""
    made = action.get(STAMP)
    if made is None or "released" in made or clips.is_linked(action):
        return False
    if action.use_fake_user and not made.get("shielded"):
        return False
    return made["name"] == action.name and made["keys"] == fingerprints.of_action(action)


def has_new_settings(action: Any) -> bool:
    """Whether the stack's settings were keyed in it, in a way that no other Action has been given since."""
    return action.get(STAMP, {}).get("settings") != fingerprints.of_settings(action)


def note_settings(action: Any) -> None:
    """Say that its keys on the stack's settings are nothing to lose."""
    if STAMP in action:
        action[STAMP]["settings"] = fingerprints.of_settings(action)


def shield(action: Any) -> None:
    """Have Blender save an Action that nothing plays. A fake user that the user sets is an edit, and this is none."""
    if STAMP in action and not action.use_fake_user:
        action[STAMP]["shielded"] = True
    action.use_fake_user = True


def release(action: Any, reason: str) -> None:
    """Never delete this Action, though it is as we left it. `reason` follows "since"."""
    action.use_fake_user = True
    if STAMP in action:
        action[STAMP]["released"] = reason


def rename(action: Any, name: str) -> None:
    """A name that we give is no edit."""
    action.name = name
    action[STAMP]["name"] = action.name


def was_made_for(action: Any, owner: Any) -> bool:
    return action.get(STAMP, {}).get("owner") == owner.name


def keep(action: Any) -> None:
    """Make sure that an Action which we stop playing is saved, and say so."""
    action.use_fake_user = True
    if reason := action.get(STAMP, {}).get("released"):
        notices.say(f'"{action.name}" is kept, since {reason}.')
    elif STAMP in action:
        notices.say(f'Your edits to "{action.name}" are kept in that Action.')
    else:
        notices.say(f'"{action.name}" is kept, since there is no telling whether it was edited.')


def retire(old: Any, new: Any = None) -> None:
    """Delete an Action that we made, unless it has work in it or is in use. `new` then takes its name."""
    if not is_untouched(old) or has_new_settings(old):
        keep(old)
    elif old.users == int(old.use_fake_user):
        name, is_shielded = old.name, old.use_fake_user
        bpy.data.actions.remove(old)
        if new:
            rename(new, name)
            if is_shielded:
                shield(new)
