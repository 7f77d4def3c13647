"""From glTF to glTF: the input's own document goes out again, with the baked takes in place of their sources.

Blender's importer gives each bone the axes of its node. So a bone's transform in its parent's space is the node's.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...core import IKError, Pose, Skeleton, quaternions
from ...core.arrays import Floats, inverted
from ...core.body import game
from ...core.errors import listing
from ...core.recut import followed
from ...formats import gltf, gltf_nodes, gltf_takes
from ...formats.gltf_document import Document, read_json
from ...formats.gltf_takes import Take
from .. import compat, notices
from ..scene import clips, curves, read, takes, timing
from ..scene.rig import read_skeleton
from ..storage import actions
from ..storage.actions import Baked
from . import readying, staging
from .readying import Exported

SOURCE = "ik_stack_gltf"  # on the scene: the path of the file whose document is carried
TAKE = "ik_stack_take"  # on an Action: the index of its animation there, and the name that the import gave it
Z_UP = np.block([[game.Y_UP, np.zeros((3, 1))], [np.eye(4)[3]]])  # from the file's axes to Blender's
TOLERANCE = 2e-5  # what single precision loses between a file and Blender


def note_source(path: Path) -> None:
    """After the import of a marked copy of this file into an empty scene."""
    scene: Any = bpy.context.scene
    scene[SOURCE], indices = str(path.resolve()), {name: n for n, name in enumerate(gltf.take_names(read_json(path)))}
    for rig in (each for each in scene.objects if each.type == "ARMATURE" and each.animation_data):
        for track in (each for each in rig.animation_data.nla_tracks if each.name in indices):
            track.strips[0].action[TAKE] = {"index": indices[track.name], "name": track.name}
        rig[TAKE] = {str(action[TAKE]["index"]): True for action in clips.posing(rig) if action.get(TAKE)}


def is_carried() -> bool:
    return bool(bpy.context.scene.get(SOURCE))


def changed_bones(rig: Any, baked: Baked) -> set[str]:
    """Those whose keys in a bake are not the ones that the file has."""
    now, before = (
        {(curve.data_path, curve.array_index): curves.keys(curve) for curve in compat.curves_for(rig, each)}
        if each
        else {}
        for each in (baked.action, baked.source)
    )
    return {clips.bone_of(place[0]) for place, keys in now.items() if not np.array_equal(keys, before.get(place, ()))}


def save(
    path: Path,
    rig: Any,
    bakes: Mapping[Any, Exported],
    changed: Mapping[Any, set[str]],
    names: Mapping[str, str],
    for_engine: bool,
    contacts: bool,
) -> None:
    """`bakes` are named as their takes, but for those in `names`. Each has its `changed_bones`. Uses the scene up."""
    source = Path(bpy.context.scene.get(SOURCE))
    try:
        document = Document(source)
        character = _Character(document, rig, for_engine)
        written = _takes_of(document, rig, bakes)
        keyed = {each: character.key(take, each, bakes[each], changed[each]) for each, take in written.items()}
        for action in (each for each in written if each.name in names):
            written[action].animation["name"] = names[action.name]
        root = character.finish()
        for part in readying.resting_parts(bakes.values()) if contacts else ():
            node = gltf_nodes.add_leaf(document, readying.contact_name(part), root)
            for action, (frames, times) in keyed.items():
                down = readying.contact_curve(bakes[action], part, frames)
                Take(document, written[action].animation).key(node, "translation", times, down)
        missing = document.save(path)
    except (ValueError, LookupError, TypeError) as error:
        raise IKError(f"{source.name} is damaged outside the baked takes ({error!r}). Export it again.") from error
    if missing:
        notices.say(f"The images {listing(missing)} are not beside {source.name}, so the output goes without.")


class _Character:
    """A rig, and its nodes in the document."""

    def __init__(self, document: Document, rig: Any, for_engine: bool) -> None:
        self.document, self.rig, self.skeleton = document, rig, read_skeleton(rig)
        _hold(document.tree, rig)
        self.nodes = _nodes_of(document, rig, self.skeleton)
        self.tops = [self.nodes[bone] for bone in self.skeleton.children(-1)]
        self.holders = gltf_nodes.above(document.tree, self.tops[0])
        to_world = Z_UP @ gltf_nodes.placing(document.tree, self.holders) @ Z_UP.T
        self.rest = replace(Pose.at_rest(self.skeleton), to_world=to_world[None])
        self.stage = staging.Stage.of(self.rest) if for_engine else None

    def key(self, take: Take, action: Any, bake: Exported, changed: set[str]) -> tuple[Floats, Floats]:
        """Put a bake into its take. Returns the frames that were keyed, and their times there."""
        takes.play_alone(self.rig, action)
        frames = bake.frames if self.stage else _with_surroundings(self.rig, action, bake.frames)
        pose = given = read.read_pose(self.rig, self.skeleton, frames).precise()
        times, is_new = frames / timing.key_rate(), not take.channels
        if retimed := bake.facts.get("retimed"):  # its shape keys and props go along
            played = np.array(retimed["frames"]) / timing.key_rate()
            take.replay(played, bake.frames / timing.key_rate(), partial(_recut, retimed["recuts"]))
        own = take.times({*gltf_nodes.below(self.document.tree, self.tops), *self.holders})
        # A take that keeps its length keeps its times, to which its other channels and its extras may refer.
        if self.stage or is_new or np.abs(own[[0, -1]] - times[[0, -1]]).max() > 0.25 / timing.key_rate():
            take.cut(times[0], times[-1])
            times = times - times[0]
        if self.stage:
            take.drop(self.holders)
            pose = staging.standing(given, self.stage.world @ self.rest.to_world[0], self.stage)
            pose = replace(staging.started(pose, bake, self.stage, times), to_world=self.rest.to_world)
        elif gltf.NODE in self.rig:
            placed = inverted(take.matrices(self.holders[:-1], times)) @ Z_UP.T @ pose.to_world @ Z_UP
            _key(take, self.holders[-1], times, gltf_takes.split(placed))
        for bone, name in enumerate(self.skeleton.names):
            # A new take keys every joint, or an engine would leave the others as the take before it did.
            if is_new or name in changed or _differs(pose, given, bone) or self._is_carried(take, pose, times, bone):
                _key(take, self.nodes[bone], times, self._transform(take, pose, times, bone), is_new)
        return frames, times

    def finish(self) -> int:
        """For an engine, free the skeleton of all above it. Returns the node of the root."""
        document, root = self.document, max(self.tops, key=lambda top: len(gltf_nodes.below(self.document.tree, [top])))
        if self.stage is None:
            return root
        if len(self.tops) > 1:
            name = game.root_name([node.get("name", "") for node in document.tree["nodes"]])
            root = gltf_nodes.add_root(document, name, np.eye(4), self.tops, Z_UP.T @ self.skeleton.rest[0])
        is_floor = len(self.tops) > 1 or not staging.is_rootless(self.rest)
        root = gltf_nodes.free_skeleton(document, root, {root, *self.nodes}, Z_UP.T @ self.stage.world @ Z_UP, is_floor)
        for take in Take.all_of(document):
            if (times := take.times())[0]:
                take.cut(times[0], times[-1])
        return root

    def _is_carried(self, take: Take, pose: Pose, times: Floats, bone: int) -> bool:
        """Whether a topmost bone has to take over motion of the rig that no node above it has."""
        return self.skeleton.bones[bone].parent < 0 and not np.allclose(
            self._space(take, pose, times), Z_UP.T, atol=TOLERANCE
        )

    def _space(self, take: Take, pose: Pose, times: Floats) -> Floats:
        """From the rig's space to that of the node above its topmost bones."""
        return np.asarray(inverted(take.matrices(self.holders, times)) @ Z_UP.T @ pose.to_world)

    def _transform(self, take: Take, pose: Pose, times: Floats, bone: int) -> dict[str, Floats]:
        scale, space = pose.scale[:, bone], self.skeleton.offsets[bone]
        if self.skeleton.bones[bone].parent < 0:
            space = self._space(take, pose, times) @ space
        # The scale comes last, since one of zero, which hides a prop, would leave nothing of the rotation.
        own = {"translation": pose.translation[:, bone], "rotation": gltf_takes.to_file(pose.rotation[:, bone])}
        parts = gltf_takes.split(space @ gltf_takes.joined(own | {"scale": np.ones_like(scale)}))
        return parts | {"scale": parts["scale"] * scale}


def _recut(recuts: list[dict[str, Any]], values: Floats) -> Floats:
    for each in recuts:
        values = followed(values, np.array(each["times"]), each["cycle"])
    return values


def _hold(tree: Any, rig: Any) -> None:
    """Give the document the parents that `--scale` and `--up` have given the scene."""
    holder = rig.parent
    while holder:
        if gltf.NODE not in holder:
            tops = [each for each in range(len(tree["nodes"])) if each not in gltf_nodes.parents_of(tree)]
            listed = tree["scenes"][tree.get("scene", 0)]["nodes"] if tree.get("scenes") else tops
            gltf_nodes.insert(tree, holder.name, Z_UP.T @ np.array(holder.matrix_basis) @ Z_UP, list(listed))
        holder = holder.parent


def _nodes_of(document: Document, rig: Any, skeleton: Skeleton) -> list[int]:
    """Each bone's node. A root bone that was added gets one."""
    nodes = [rig.data.bones[name].get(gltf.NODE) for name in skeleton.names]
    for bone in (index for index, node in enumerate(nodes) if node is None):
        below, matrix = skeleton.children(bone), Z_UP.T @ skeleton.rest[bone]
        tops, bound = [nodes[each] for each in below], Z_UP.T @ skeleton.rest[below[0]]
        nodes[bone] = gltf_nodes.add_root(document, skeleton.names[bone], matrix, tops, bound)
    return nodes


def _takes_of(document: Document, rig: Any, bakes: Mapping[Any, Exported]) -> dict[Any, Take]:
    """Leave the document with the takes that the rig has now. Returns those to key, of which new ones are empty."""
    given, listed = document.list_of("animations"), actions.actions_of(rig)
    kept = {action[TAKE]["index"] for action in listed if action.get(TAKE) and action not in bakes}
    placed = {index: each for index, each in enumerate(given) if index in kept or str(index) not in rig.get(TAKE, ())}
    added, found = [], {}
    for action in bakes:
        index, name = (action[TAKE]["index"], action[TAKE]["name"]) if TAKE in action else (None, None)
        own = given[index] if index is not None else {"channels": [], "samplers": []}
        own = {**own, "channels": [{**each, "target": dict(each["target"])} for each in own["channels"]]}
        own |= {"samplers": list(own["samplers"])} | ({} if action.name == name else {"name": action.name})
        if index is None or index in placed:
            added.append(own)
        else:
            placed[index] = own
        found[action] = Take(document, own)
    given[:] = [*(placed[index] for index in sorted(placed)), *added]
    return found


def _with_surroundings(rig: Any, action: Any, baked: Floats) -> Floats:
    """The frames that were baked, and those of the take before and after."""
    first, last = clips.keyed_range(compat.curves(rig)) or baked[[0, -1]]
    first, last = action.frame_range if action.use_frame_range else (first, last)
    before = np.append(
        np.arange(baked[0] - 1, first + timing.ROUNDING, -1), [first] * int(first < baked[0] - timing.ROUNDING)
    )
    after = np.append(
        np.arange(baked[-1] + 1, last - timing.ROUNDING), [last] * int(last > baked[-1] + timing.ROUNDING)
    )
    return np.concatenate([before[::-1], baked, after])


def _differs(pose: Pose, given: Pose, bone: int) -> bool:
    if pose is given:
        return False
    turn = quaternions.multiply(pose.rotation[:, bone], quaternions.inverse(given.rotation[:, bone]))
    return bool(max(np.abs(turn[:, 1:]).max(), np.abs(pose.translation - given.translation)[:, bone].max()) > 1e-5)


def _key(take: Take, node: int, times: Floats, parts: dict[str, Floats], always: bool = False) -> None:
    """A channel that plays these values already stays as it is."""
    for path, values in parts.items():
        present = take.values(node, path, times)
        if path == "rotation":
            present = quaternions.normalized(present) * np.where((present * values).sum(1, keepdims=True) < 0, -1, 1)
        if always or np.abs(present - values).max() > TOLERANCE * max(float(np.abs(values).max()), 1.0):
            take.key(node, path, times, values)
