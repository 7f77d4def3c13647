"""Applying a mesh's modifiers and keeping its shape keys. Blender's exporters do one or the other."""

from typing import Any

import bpy
import numpy as np
from mathutils.kdtree import KDTree

from ...core.arrays import Floats
from .. import compat, notices
from ..scene.rig import positions_of

# These move a mesh in time, and are no part of its model.
MOVING = ("ARMATURE", "CLOTH", "SOFT_BODY", "COLLISION", "DYNAMIC_PAINT", "MESH_CACHE", "WAVE", "PARTICLE_SYSTEM")
SLIGHTLY = 1 / 512  # of a shape key: too little to change which vertices a modifier welds


def apply_modifiers(rig: Any) -> None:
    """As the viewport shows each mesh of the scene, with the rig at rest. The scene is used up."""
    things = [each for each in bpy.context.scene.objects if each.type == "MESH" and any(map(_models, each.modifiers))]
    if not things:
        return
    rig.data.pose_position = "REST"
    for thing in (each.make_local() for each in things):
        shown = [each for each in thing.modifiers if each.type in MOVING and each.show_viewport]
        hidden, thing.hide_viewport = thing.hide_viewport, False  # or it would not be evaluated
        for modifier in shown:
            modifier.show_viewport = False
        _apply(thing)
        for modifier in list(thing.modifiers):
            if modifier.type == "ARMATURE":
                modifier.show_viewport = modifier in shown
            else:
                thing.modifiers.remove(modifier)
        thing.hide_viewport = hidden
    rig.data.pose_position = "POSE"


def _models(modifier: Any) -> bool:
    return bool(modifier.show_viewport and modifier.type not in MOVING)


def _apply(thing: Any) -> None:
    given, name = thing.data, thing.data.name
    thing.data = bare = given.copy()
    thing.shape_key_clear()
    blocks = list(given.shape_keys.key_blocks) if given.shape_keys else []
    points = [_points(block) for block in blocks]
    basis = points[0] if blocks else positions_of(bare).astype(float)

    def modelled(positions: Floats) -> Any:
        bare.vertices.foreach_set("co", positions.astype(np.float32).ravel())
        bare.update()
        graph = bpy.context.evaluated_depsgraph_get()
        return bpy.data.meshes.new_from_object(
            thing.evaluated_get(graph), preserve_all_data_layers=True, depsgraph=graph
        )

    result, moves = modelled(basis), []
    places, corners = positions_of(result).astype(float), _corners(result)
    for block, own in zip(blocks[1:], points[1:], strict=True):
        move = (own - _points(block.relative_key)) * _weights(thing, block.vertex_group)[:, None]
        for share in (1.0, SLIGHTLY):
            shaped = modelled(basis + share * move)
            fits, found = np.array_equal(_corners(shaped), corners), positions_of(shaped)
            bpy.data.meshes.remove(shaped)
            if fits:
                moves.append((found - places) / share)
                break
        else:
            moves.append(move[_nearest(basis, places)])
            notices.say(
                f'The modifiers of "{thing.name}" give other faces with the shape key "{block.name}", '
                "so each vertex moves as the nearest one did. Apply them, and check that key."
            )
    thing.data, given.name = result, f"{name} Given"
    result.name = name
    for block, move in zip(blocks, [0 * places, *moves], strict=False):
        made = thing.shape_key_add(name=block.name, from_mix=False)
        made.data.foreach_set("co", (places + move).astype(np.float32).ravel())
        made.slider_min, made.slider_max, made.value, made.mute = (
            block.slider_min,
            block.slider_max,
            block.value,
            block.mute,
        )
    if blocks:
        _hand_over(given.shape_keys, result.shape_keys)


def _hand_over(old: Any, new: Any) -> None:
    """The name, by which takes find their part, and the animation."""
    name, old.name = old.name, f"{old.name} Given"
    new.name, animation = name, old.animation_data
    if animation is None:
        return
    compat.play(new, animation.action, compat.slot_of(animation))
    for track in animation.nla_tracks:
        made = new.animation_data.nla_tracks.new()
        made.name, made.mute = track.name, track.mute
        for strip in (each for each in track.strips if each.action):
            copy = made.strips.new(strip.name, int(strip.frame_start), strip.action)
            compat.set_strip_slot(copy, compat.slot_of(strip))
            for setting in ("action_frame_start", "action_frame_end", "repeat", "scale", "blend_type", "extrapolation"):
                setattr(copy, setting, getattr(strip, setting))
    for driver in animation.drivers:
        new.animation_data.drivers.from_existing(src_driver=driver)


def _points(block: Any) -> Floats:
    points = np.empty((len(block.data), 3), np.float32)
    block.data.foreach_get("co", points.ravel())
    return points.astype(float)


def _corners(mesh: Any) -> Any:
    corners = np.empty(len(mesh.loops), np.int32)
    mesh.loops.foreach_get("vertex_index", corners)
    return np.append(corners, len(mesh.vertices))


def _weights(thing: Any, group: str) -> Floats:
    """Of the vertex group that masks a shape key."""
    if group not in thing.vertex_groups:
        return np.ones(len(thing.data.vertices))
    index = thing.vertex_groups[group].index
    return np.array(
        [sum(each.weight for each in vertex.groups if each.group == index) for vertex in thing.data.vertices]
    )


def _nearest(points: Floats, places: Floats) -> list[int]:
    tree: Any = KDTree(len(points))
    for index, point in enumerate(points):
        tree.insert(point, index)
    tree.balance()
    return [tree.find(place)[1] for place in places]
