"""FBX in and out with the file's own takes, axes, units and nodes, which Blender's add-on would change.

Its exporter writes a take for each object and Action, named after both, and a node for every armature. It has no
options against that, so two of its functions are stood in for while it runs.
"""

import json
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import numpy as np
from io_scene_fbx import encode_bin, export_fbx_bin, fbx_utils, parse_fbx

from .. import compat
from ..scene import takes, timing
from ..storage import actions
from . import readying, textures

CARRIED = "ik_stack_fbx"  # on the scene: a `Layout` as JSON


class Layout(NamedTuple):
    up: str = "Y"
    forward: str = "-Z"
    unit: float = 1.0  # centimetres
    nodes: list[str] | None = None  # an armature that is not among them gets no node; None keeps it
    takes: tuple[str, ...] = ()


def note_layout(path: Path) -> None:
    scene: Any = bpy.context.scene
    scene[CARRIED] = json.dumps(layout_of(path))


def layout_of(path: Path) -> Layout:
    parts = {each.id: each.elems for each in parse_fbx.parse(str(path))[0].elems}
    tables = (each.elems for each in parts.get(b"GlobalSettings", ()) if each.id == b"Properties70")
    given = {each.props[0].decode(): each.props[-1] for table in tables for each in table}
    axes = tuple((given.get(f"{name}Axis"), given.get(f"{name}AxisSign")) for name in ("Up", "Front", "Coord"))
    up, forward = next((names for names, each in fbx_utils.RIGHT_HAND_AXES.items() if each == axes), Layout()[:2])

    def names(kind: bytes) -> list[str]:
        return [each.props[1].split(b"\0")[0].decode(errors="replace") for each in parts[b"Objects"] if each.id == kind]

    return Layout(up, forward, given.get("UnitScaleFactor", 1.0), names(b"Model"), tuple(names(b"AnimationStack")))


def carried() -> Layout:
    return Layout(*json.loads(bpy.context.scene.get(CARRIED, "[]")))


def take_names(rig: Any, layout: Layout | None = None) -> dict[str, str]:
    """By the name that an Action is given for the export, the one that its take had in the input."""
    found = {}
    for action in actions.actions_of(rig):
        own = (
            take
            for take in (layout or carried()).takes
            if f"{action.name}|".startswith(f"{rig.name}|{take}|"[: len(action.name) + 1])
        )
        if name := max(own, key=len, default=""):
            found[readying.name_of(rig, action)] = name
    return found


def save(path: Path, rig: Any, layout: Layout, names: dict[str, str], rates: Mapping[str, float]) -> None:
    """`rates` are the frames in a second of each Action, by its name. The scene is used up."""
    for action in bpy.data.actions:
        if action.frame_start < 0 and not action.library:
            action.frame_end += timing.ROUNDING / 10  # or rounding in the exporter drops the last frame
    units, dropped = bpy.context.scene.unit_settings, list[int]()
    scale = 100 * (1.0 if units.system == "NONE" else units.scale_length) / layout.unit
    units.system, units.scale_length = "METRIC", layout.unit / 100
    write, images = encode_bin.write, textures.ready()

    def animations(data: Any) -> tuple[list[Any], set[Any], float, float]:
        for image in images:  # the exporter has listed those that fill a slot, and writes all that are listed
            data.data_videos.setdefault(image, (fbx_utils.get_blenderID_key(image), []))
        node = next(each for each in data.objects if each.is_object and each.bdata == rig)
        if layout.nodes is not None and rig.name not in layout.nodes and _is_idle(node, data):
            dropped.append(int(node.fbx_uuid))
        moving = (each for each in data.objects if each.is_bone or each.bdata.animation_data or each.bdata.constraints)
        return _takes(data, rig, [each for each in moving if not (dropped and each == node)], names, rates)

    def written(name: str, root: Any, version: int) -> None:
        for node in dropped:
            _drop(root, struct.pack("<q", node))
        write(name, root, version)

    with _standing_in(export_fbx_bin, "fbx_animations", animations), _standing_in(encode_bin, "write", written):
        compat.call(
            bpy.ops.export_scene.fbx,
            filepath=str(path),
            axis_up=layout.up,
            axis_forward=layout.forward,
            global_scale=scale,
            apply_scale_options="FBX_SCALE_UNITS",
            add_leaf_bones=False,
            mesh_smooth_type="FACE",  # Unreal warns of a mesh without smoothing groups
            bake_anim_simplify_factor=0.0,  # simplified keys make planted feet jitter
            path_mode="COPY",
            embed_textures=True,
        )


@contextmanager
def _standing_in(module: Any, name: str, stand_in: Any) -> Iterator[None]:
    original = getattr(module, name)
    setattr(module, name, stand_in)
    try:
        yield
    finally:
        setattr(module, name, original)


def _is_idle(node: Any, data: Any) -> bool:
    """Whether the armature's node would neither place nor move its bones."""
    rig = node.bdata
    paths = (curve.data_path for take in actions.actions_of(rig) for curve in compat.curves_for(rig, take))
    is_still = all(path.startswith(("pose.", "[")) for path in paths)
    return is_still and rig.parent is None and np.allclose(node.fbx_object_matrix(data), np.eye(4), atol=1e-5)


def _takes(
    data: Any, rig: Any, nodes: list[Any], names: dict[str, str], rates: Mapping[str, float]
) -> tuple[list[Any], set[Any], float, float]:
    """As the exporter's own function returns them: one for each clip, with all that moves in it."""
    found, listed = list[Any](), actions.actions_of(rig)
    stated = timing.frame_rate()
    readying.rest(rig)
    with takes.trying_clips(rig):
        for action in listed:
            takes.play_alone(rig, action)
            first, last = action.frame_start, action.frame_end
            timing.set_frame_rate(rates[action.name])  # by which the exporter times the keys
            if take := export_fbx_bin.fbx_animations_do(data, action, first, last, True, set(nodes), True):
                ends = (frame * stated / rates[action.name] for frame in take[4:])
                found.append((*take[:3], names.get(action.name, action.name).encode(), *ends))
    timing.set_frame_rate(stated)
    data.scene.frame_set(data.scene.frame_current)
    animated = {(element, name) for take in found for element, (_, curves) in take[1].items() for name in curves}
    return found, animated, min((take[4] for take in found), default=0.0), max((take[5] for take in found), default=0.0)


def _drop(root: Any, node: bytes) -> None:
    """Take a node out of the tree that is about to be written. Its children go to the top."""
    parts = {each.id: each for each in root.elems}
    links, objects = parts[b"Connections"].elems, parts[b"Objects"].elems
    attributes = {each.props[0] for each in objects if each.id == b"NodeAttribute"}
    gone = {node, *(link.props[1] for link in links if link.props[2] == node and link.props[1] in attributes)}
    objects[:] = [each for each in objects if each.props[0] not in gone]
    links[:] = [link for link in links if link.props[1] not in gone]
    for link in (each for each in links if each.props[2] == node):
        link.props[2] = struct.pack("<q", 0)
    for pose in (each for each in objects if each.id == b"Pose"):
        pose.elems[:] = [each for each in pose.elems if each.id != b"PoseNode" or each.elems[0].props[0] != node]
        count = next(each for each in pose.elems if each.id == b"NbPoseNodes")
        count.props[0] = struct.pack("<i", sum(each.id == b"PoseNode" for each in pose.elems))
