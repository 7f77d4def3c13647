"""Choosing the scene's ground meshes and reading their evaluated triangles."""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core import GroundChoice, IKError
from ...core.arrays import Floats, Ints
from ...core.errors import suggestion
from ...core.geometry.solid import Piece, Prop
from . import evaluating, read
from .raycast import MeshGround
from .rig import belongs_to, is_on_a_character, positions_of


def named(name: str) -> tuple[Any, Any]:
    """The object and the collection that a name means; "object:" or "collection:" in front picks one."""
    thing, collection = bpy.data.objects.get(name), bpy.data.collections.get(name)
    kind, _, bare = name.partition(":")
    if not (thing or collection) and kind in ("object", "collection"):
        thing = bpy.data.objects.get(bare) if kind == "object" else None
        collection = bpy.data.collections.get(bare) if kind == "collection" else None
    if not (thing or collection):
        valid = [each.name for each in bpy.data.objects if each.type != "ARMATURE"] + bpy.data.collections.keys()
        raise IKError(f'no object or collection "{name}" in the file. {suggestion(name, valid)}')
    return thing, collection


def name_of(chosen: Any) -> str:
    """The name that means just this object or collection."""
    kind = "object" if isinstance(chosen, bpy.types.Object) else "collection"
    return f"{kind}:{chosen.name}" if all(named(chosen.name)) else chosen.name


def ground_objects(choice: GroundChoice, rig: Object) -> set[Object]:
    if choice.name:
        owners = _members(choice.name)
    else:
        shapes = {bone.custom_shape for each in bpy.data.objects if each.pose for bone in each.pose.bones}
        visible = [each for each in bpy.context.view_layer.objects if each.visible_get()]
        owners = {each for each in visible if each not in shapes and not is_on_a_character(each)}
    owners -= _members(choice.ignore) if choice.ignore else set()
    return _of_the_set(owners, [rig, *partners(choice, rig)]) | _touched(choice, rig)


def partners(choice: GroundChoice, rig: Object) -> list[Object]:
    """The armatures of the other characters that are touched. One of a character's meshes stands for all of it."""
    members: Any = _members(choice.touch) if choice.touch else set()
    skinning = {each.find_armature() for each in members if each.type == "MESH"} - {None}
    # Only a bare skeleton that is picked by itself is meant: a collection may hold a retarget's source.
    picked = [each for each in named(choice.touch)[:1] if each and each.type == "ARMATURE"] if choice.touch else []
    return sorted({*skinning, *picked} - {rig}, key=lambda each: each.name)


def _touched(choice: GroundChoice, rig: Object) -> set[Object]:
    return _of_the_set(_members(choice.touch), [rig, *partners(choice, rig)]) if choice.touch else set()


def _of_the_set(things: set[Object], rigs: list[Object]) -> set[Object]:
    return {each for each in things if may_have_faces(each) and not any(belongs_to(rig, each) for rig in rigs)}


def may_have_faces(thing: Object) -> bool:
    return thing.type not in ("ARMATURE", "CAMERA", "LIGHT", "EMPTY") or thing.instance_type != "NONE"


def read_ground(
    choice: GroundChoice, rig: Object, frames: Floats, path: Floats, characters: Sequence[Prop] = ()
) -> MeshGround | None:
    """The chosen ground, or None if nothing was chosen and the scene has none. `path` is where the rig goes."""
    owners, ignored = ground_objects(choice, rig), _members(choice.ignore) if choice.ignore else set()
    with evaluating.as_rendered(owners):
        found = _meshes(owners, ignored)
    touched = _touched(choice, rig)
    if choice.touch and not (touched & found.keys() or partners(choice, rig)):
        raise IKError(
            f'"{choice.touch}" has no faces to touch, other than what the character carries. '
            "Pick another character, or a mesh that is not parented to this one."
        )
    if choice.name not in ("", choice.touch) and not found:
        raise IKError(f'the ground "{choice.name}" has no faces other than the character\'s. Pick a mesh.')
    if not (found or characters):
        return None
    order = sorted(found, key=lambda each: each.name)
    props = list(characters)
    for owner, matrices in zip(order, read.read_places([(each, "") for each in order], frames), strict=True):
        moves = np.ptp(matrices, axis=0).max() > 1e-6
        props.append(Prop(owner.name_full, found[owner], matrices if moves else matrices[:1].copy(), owner in touched))
    return MeshGround(props, path)


def _members(name: str) -> set[Object]:
    thing, collection = named(name)
    return {*((thing, *thing.children_recursive) if thing else ()), *(collection.all_objects if collection else ())}


def _meshes(owners: set[Object], ignored: set[Object]) -> dict[Object, list[Piece]]:
    """Each owner's own mesh and its instances, in the owner's space."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    shared: dict[int, tuple[Floats, Ints]] = {}
    found: dict[Object, list[Piece]] = {}
    seen = set()

    def add(owner: Object, thing: Any, matrix: Floats) -> None:
        mesh = thing.data
        if mesh.as_pointer() not in shared:
            shared[mesh.as_pointer()] = triangles_of(thing.to_mesh() if mesh.is_editmode else mesh)
            thing.to_mesh_clear()
        if len(shared[mesh.as_pointer()][1]):
            found.setdefault(owner, []).append(Piece(*shared[mesh.as_pointer()], matrix))

    for instance in depsgraph.object_instances:
        thing: Any = instance.object
        holder: Any = instance.parent if instance.is_instance else thing
        seen.add(holder.original)
        if thing.type == "MESH" and holder.original in owners and thing.original not in ignored:
            add(holder.original, thing, np.array(holder.matrix_world.inverted_safe() @ instance.matrix_world))
    # Collision meshes are often hidden, and the list of instances skips those.
    for owner in owners - seen:
        if owner.type == "MESH":
            add(owner, owner.evaluated_get(depsgraph), np.eye(4))
    return found


def triangles_of(mesh: Any) -> tuple[Floats, Ints]:
    """Buffers of the very types that Blender stores are copied whole, a hundred times as fast as others."""
    corners, vertex_of = np.empty((len(mesh.loop_triangles), 3), np.uint32), np.empty(len(mesh.loops), np.int32)
    if len(corners):
        mesh.loop_triangles.foreach_get("loops", corners.ravel())
        mesh.attributes[".corner_vert"].data.foreach_get("value", vertex_of)
    return positions_of(mesh), vertex_of.take(corners)
