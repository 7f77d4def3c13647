"""One file of takes from many sources. Each job leaves its bakes in a small file, and a last job gathers those."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import bpy

from ..blender import compat
from ..blender.baking import keying
from ..blender.files import carrying, failures, readying
from ..blender.scene import takes
from ..blender.storage import actions, provenance
from ..blender.storage.actions import Baked
from ..blender.storage.frames import baked_frames
from ..core import IKError, drafts

MADE_FROM = "ik_stack_made_from"  # on a take of the character's that has another name in a set: its own


def save_part(path: Path, bakes: Sequence[Baked]) -> None:
    with failures.writing(path), drafts.drafting(path) as folder:
        libraries: Any = bpy.data.libraries
        libraries.write(str(folder / path.name), {baked.action for baked in bakes}, fake_user=True, compress=True)
        _check_whole(folder / path.name, path)
        drafts.publish({folder / path.name: path})


def _check_whole(draft: Path, path: Path) -> None:
    """`libraries.write` does not say when it fails. Blender cannot list a file that lacks its end."""
    try:
        libraries: Any = bpy.data.libraries
        with libraries.load(str(draft)):
            pass
    except OSError:
        raise IKError(f"cannot write {path}: it was cut short. Free some space on the disk, and run again.") from None


def carried_takes(rig: Any) -> dict[str, Any]:
    """By name, what ties each of the character's takes to an animation of its glTF document."""
    marked = (each for each in actions.actions_of(rig) if each.get(carrying.TAKE))
    return {readying.name_of(rig, each): each[carrying.TAKE].to_dict() for each in marked}


def tie_to_takes(bakes: Sequence[Baked], carried: Mapping[str, Any]) -> None:
    """A take that was made from one of those starts as a copy of its animation, with shape keys and props."""
    for baked in (each for each in bakes if each.action.get(MADE_FROM) in carried):
        baked.action[carrying.TAKE] = carried[baked.action[MADE_FROM]]


def gathered(rig: Any, parts: Sequence[str], renamed: Sequence[tuple[str, str, str]] = ()) -> list[Baked]:
    """`renamed` is a job's `renamed_takes`."""
    found = []
    for part in parts:
        libraries: Any = bpy.data.libraries
        with libraries.load(str(Path(part).absolute())) as (offered, taken):
            names = list(offered.actions)
            taken.actions = list(names)
        loaded = dict(zip(names, taken.actions, strict=True))
        for _, old, new in (each for each in renamed if each[0] == part):
            loaded[old].name = new
        for action in filter(actions.is_bake, taken.actions):
            takes.play_alone(rig, action)
            if source := actions.source_of(action):
                provenance.rename(action, keying.name_for(rig, source.action))
            provenance.shield(action)
            found.append(Baked(action, source and source.action, baked_frames(rig, action), [], []))
    compat.play(rig, found[-1].action)
    return found
