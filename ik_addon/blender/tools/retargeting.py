"""A retarget's map as a list and as a file, and the root bone that takes a clip's travel."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from mathutils import Matrix

from ...core import Entry, IKError, Pair, Pose, Retarget, Stack, recipe
from ...core.body import game
from ...core.body.anatomy import anatomy_of
from ...core.body.deforming import body_for
from ..scene import gather, overriding, rigify
from ..scene.rig import editing_bones, read_skeleton
from ..storage import actions, stored
from ..storage.frames import stack_frames


def all_pairs(rig: Any, group: Any) -> list[Pair]:
    """The entry's own pairs, and those that are found."""
    if group.source is None:
        raise IKError("the entry has no source. Pick the armature that plays the clip first.")
    retarget, frames = stored.read_group(Retarget, group, None), stack_frames(rig)
    with actions.playing_source(rig):
        clip = gather.read_clip(rig, frames[:: len(frames) // 200 + 1])
        retarget = retarget.on_controls(clip.controls) if clip.controls else retarget
        pose, scene = clip.pose, gather.read_scene(rig, clip, [("", Entry(retarget))])
        if body := body_for(retarget, pose, scene):
            pose, scene = body.applied(pose), replace(scene, skin=body.skin)
        found = retarget.transfer(pose, scene).pairs
    return [*found, *(pair for pair in retarget.pairs if not pair.source)]


def list_pairs(rig: Any, group: Any) -> None:
    known = {pair.bone for pair in group.pairs}
    for pair in (each for each in all_pairs(rig, group) if each.bone not in known):
        stored.write_group(group.pairs.add(), pair)


def save_map(rig: Any, group: Any, path: Path) -> None:
    recipe.save(Stack.of(Retarget(pairs=tuple(all_pairs(rig, group)))), path)


def load_map(rig: Any, group: Any, path: Path) -> None:
    pairs, skeleton = recipe.load_map(path), read_skeleton(rig)
    for pair in pairs:
        skeleton.index(pair.bone)
    stored.remove_items(rig, group.pairs, range(len(group.pairs)))
    for pair in pairs:
        stored.write_group(group.pairs.add(), pair)


def add_root(rig: Any, alone: bool = False) -> str:
    """Put a bone at the origin above all others, unless one carries the body already. Returns its name.

    An engine takes root motion from the one topmost bone, so for it the root has to be `alone` there.
    """
    if rigify.control_rig(rig):
        return game.ROOT
    skeleton = read_skeleton(rig)
    rest = replace(Pose.at_rest(skeleton), to_world=np.array(rig.matrix_world)[None])
    anatomy = anatomy_of(rest, None, needs_legs=False)
    # Where constraints move bones, the other tops may be their targets, which have to stay where they are.
    is_beside = alone and len(skeleton.children(-1)) > 1 and not overriding.moves_bones(rig)
    if len(line := skeleton.lineage(anatomy.carriers[0])) > 1 and not is_beside:
        return skeleton.names[line[0]]
    if rig.data.library or rig.data.override_library:
        raise IKError(f'the bones of "{rig.name}" are linked from another file. Add a root bone there.')
    with editing_bones(rig) as bones:
        tops, root = [bone for bone in bones if bone.parent is None], bones.new(game.root_name(skeleton.names))
        root.tail, root.use_deform, name = (0.0, 2 * tops[0].length, 0.0), False, root.name
        root.matrix = Matrix(game.upright_root(rest.to_world[0]).tolist())
        for bone in tops:
            bone.parent = root
    return name
