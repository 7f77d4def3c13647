"""Every difference between the supported Blender versions."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import bpy  # first, since the wheel has no addon_utils before

# isort: split
import addon_utils

SLOTTED = bpy.app.version >= (4, 4, 0)
ADD_ONS = {"gltf": "io_scene_gltf2", "fbx": "io_scene_fbx", "bvh": "io_anim_bvh"}  # by the names of their operators


def slot_of(animation: Any) -> str:
    """The identifier of the slot that animation data or a strip plays; empty where there is none."""
    return animation.action_slot.identifier if SLOTTED and animation.action_slot else ""


def play(owner: Any, action: Any, slot: str = "") -> None:
    """Assign an Action. From 4.4 it plays nothing until a slot is assigned too."""
    animation = owner.animation_data or owner.animation_data_create()
    animation.action = action
    if SLOTTED and action is not None:
        animation.action_slot = _slot_for(owner, action, slot) or action.slots.new(owner.id_type, owner.name)


def has_slot_for(owner: Any, action: Any, slot: str = "") -> bool:
    """Whether an Action has the slot with this identifier, or one that is named for `owner`."""
    return SLOTTED and bool(_named_slots(owner, action, slot))


def curves_for(owner: Any, action: Any, slot: str = "") -> Any:
    """The F-curves that `owner` would play from an Action."""
    return _channels(action, _slot_for(owner, action, slot)) if SLOTTED else action.fcurves


def _slot_for(owner: Any, action: Any, identifier: str) -> Any:
    fitting = _fitting_slots(owner, action)
    posing = (each for each in fitting if any(map(_is_pose, _channels(action, each))))
    return next(chain(_named_slots(owner, action, identifier), posing, fitting), None)


def _named_slots(owner: Any, action: Any, identifier: str) -> list[Any]:
    fitting = _fitting_slots(owner, action)
    exact = [each for each in fitting if each.identifier == identifier]
    return exact or [each for each in fitting if each.name_display == owner.name]


def _fitting_slots(owner: Any, action: Any) -> list[Any]:
    return [each for each in action.slots if each.target_id_type in (owner.id_type, "UNSPECIFIED")]


def play_new(owner: Any, name: str) -> Any:
    play(owner, bpy.data.actions.new(name))
    return owner.animation_data.action


def is_selected(bone: Any) -> bool:
    """From 5.0 the pose bone holds the selection."""
    return (bone if hasattr(bone, "select") else bone.bone).select


def select(bone: Any, selected: bool = True) -> None:
    (bone if hasattr(bone, "select") else bone.bone).select = selected


def set_strip_slot(strip: Any, slot: str) -> None:
    if SLOTTED and slot in strip.action.slots:
        strip.action_slot = strip.action.slots[slot]


def stash(owner: Any, action: Any, name: str) -> None:
    """Keep an Action on a muted NLA track, where exporters look for further takes."""
    track = owner.animation_data.nla_tracks.new()
    track.name, track.mute = name, True
    set_strip_slot(track.strips.new(name, int(action.frame_range[0]), action), slot_of(owner.animation_data))


def curves(owner: Any) -> Any:
    """The F-curves that `owner` plays from its active Action."""
    return curves_played_by(owner.animation_data)


def curves_played_by(holder: Any) -> Any:
    """`holder` is animation data or an NLA strip."""
    if holder is None or holder.action is None:
        return ()
    return _channels(holder.action, holder.action_slot) if SLOTTED else holder.action.fcurves


def curve_collections(action: Any) -> list[Any]:
    """An Action's F-curves, slot by slot."""
    if not SLOTTED:
        return [action.fcurves]
    bags = ((strip, bag) for layer in action.layers for strip in layer.strips for bag in strip.channelbags)
    # What a function returns does not trail the path that led to it, and its keys are read four times as fast.
    return [(strip.channelbag(bag.slot) if bag.slot else bag).fcurves for strip, bag in bags]


def new_curve(owner: Any, path: str, index: int, group: str) -> Any:
    """An empty F-curve in the active Action, in place of any that the channel has."""
    action = owner.animation_data.action
    holder = action
    if SLOTTED:
        layer = action.layers[0] if action.layers else action.layers.new("Layer")
        strip = layer.strips[0] if layer.strips else layer.strips.new(type="KEYFRAME")
        holder = strip.channelbag(owner.animation_data.action_slot, ensure=True)
    if old := holder.fcurves.find(path, index=index):
        holder.fcurves.remove(old)
    curve = holder.fcurves.new(path, index=index)
    found = holder.groups.get(group) or holder.groups.new(group)
    if not found.mute:  # which would silence the new keys
        curve.group = found
    return curve


def call(operator: Any, **options: Any) -> set[str]:
    """Run an importer or exporter with those of `options` that this version has."""
    with _enabled(ADD_ONS.get(operator.idname_py().partition(".")[2], "")):
        known = operator.get_rna_type().properties
        return operator(**{name: value for name, value in options.items() if name in known})


@contextmanager
def _enabled(add_on: str) -> Iterator[None]:
    """The user's preferences may have one of Blender's own add-ons turned off. They are left as they are."""
    preferences = bpy.context.preferences
    if not add_on or addon_utils.check(add_on)[1]:
        yield
        return
    was_dirty = preferences.is_dirty
    addon_utils.enable(add_on, default_set=True)  # it reads its own entry there
    try:
        yield
    finally:
        addon_utils.disable(add_on, default_set=True)
        preferences.is_dirty = was_dirty


@contextmanager
def gltf_timing() -> Iterator[None]:
    """From 4.2 to 5.2, the glTF add-on takes the frame rate for `fps` times `fps_base`, and not over it."""
    render = bpy.context.scene.render
    base, render.fps_base = render.fps_base, 1 / render.fps_base
    try:
        yield
    finally:
        render.fps_base = base


def take_names(take: str, rig: str) -> tuple[str, ...]:
    """What importers call the Action of a file's take: before 4.4, glTF adds the armature's name."""
    return take, f"{take}_{rig}", f"{rig}|{take}"


def plain_material(name: str, colour: tuple[float, float, float]) -> Any:
    """A matt material. From 5.0 every material has nodes."""
    material: Any = bpy.data.materials.new(name)
    material.diffuse_color, material.roughness = (*colour, 1.0), 0.7
    if bpy.app.version >= (5, 0, 0):
        shader = material.node_tree.nodes["Principled BSDF"]
        shader.inputs["Base Color"].default_value, shader.inputs["Roughness"].default_value = (*colour, 1.0), 0.7
    return material


def node_material(name: str) -> Any:
    material: Any = bpy.data.materials.new(name)
    if bpy.app.version < (5, 0, 0):
        material.use_nodes = True
    return material


def video_strips(scene: Any) -> Any:
    """Make a scene render its sequencer through FFmpeg, and return that sequencer's strips."""
    if bpy.app.version >= (5, 0, 0):
        scene.render.image_settings.media_type = "VIDEO"
    scene.render.image_settings.file_format = "FFMPEG"
    editor = scene.sequence_editor_create()
    return editor.strips if bpy.app.version >= (4, 4, 0) else editor.sequences


def plain_world(colour: tuple[float, float, float]) -> Any:
    world: Any = bpy.data.worlds.new("World")
    world.color = colour
    if bpy.app.version >= (5, 0, 0):
        world.node_tree.nodes["Background"].inputs["Color"].default_value = (*colour, 1.0)
    return world


def _channels(action: Any, slot: Any) -> Iterable[Any]:
    bags = [strip.channelbag(slot) for layer in action.layers for strip in layer.strips] if slot else []
    return next((bag.fcurves for bag in bags if bag), ())


def _is_pose(curve: Any) -> bool:
    return curve.data_path.startswith("pose.bones[")
