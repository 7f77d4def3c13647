"""Readying images for the FBX exporter. The scene is used up.

It finds only those that feed a Principled BSDF directly. And it embeds one for each file name, which the images of a
GLB do not have.
"""

import re
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any

import bpy

from ...formats.gltf_document import image_format

COLOURS = ("Base Color", "Alpha", "Emission Color")


def ready() -> list[Any]:
    """Returns every image of the scene's materials. FBX has no slot for some, such as one that packs several maps."""
    materials = {slot.material: None for thing in bpy.context.scene.objects for slot in thing.material_slots}
    trees = [each.node_tree for each in materials if each and each.node_tree]
    images, names = list({image: None for tree in trees for image in _images_in(tree)}), set[str]()
    for tree in (each for each in trees if not each.library):
        _link_directly(tree)
    for image in images:
        if not image.packed_file and image.source == "FILE":
            with suppress(RuntimeError):  # its file is missing, and the FBX just names it
                image.pack()
        if image.packed_file:
            own = PureWindowsPath(image.filepath.lstrip("/") or image.name)
            suffix = {"jpeg": ".jpg", "": own.suffix}.get(kind := image_format(image.packed_file.data), f".{kind}")
            stem = re.sub(r'[<>:"/\\|?*]', "_", own.stem if image.filepath else image.name.removesuffix(suffix))
            options = (f"{stem}{f'_{number}' * (number > 1)}{suffix}" for number in range(1, len(images) + 1))
            name = next(each for each in options if each.casefold() not in names)
            names.add(name.casefold())
            image.filepath_raw = f"//{name}"
    return [each for each in images if each.packed_file]


def _images_in(tree: Any) -> list[Any]:
    own = [node.image for node in tree.nodes if node.type == "TEX_IMAGE" and node.image]
    return own + [
        image for node in tree.nodes if node.type == "GROUP" and node.node_tree for image in _images_in(node.node_tree)
    ]


def _link_directly(tree: Any) -> None:
    """Past the nodes that tint an image or make it unlit, which FBX does not have."""
    output = tree.get_output_node("ALL")
    if output is None:
        return
    behind = _behind(output.inputs["Surface"])
    shader = next((node for node in behind if node.type == "BSDF_PRINCIPLED"), None)
    if shader is None and (texture := _only_texture(behind)):
        shader = tree.nodes.new("ShaderNodeBsdfPrincipled")
        tree.links.new(texture.outputs["Color"], shader.inputs["Base Color"])
    if shader is None:
        return
    tree.links.new(shader.outputs[0], output.inputs["Surface"])
    for name in COLOURS:
        socket = shader.inputs[name]
        if (texture := _only_texture(_behind(socket))) and socket.links[0].from_node != texture:
            tree.links.new(texture.outputs["Alpha" if name == "Alpha" else "Color"], socket)


def _behind(socket: Any) -> list[Any]:
    """The nodes that feed a socket, the nearest first."""
    found = [link.from_node for link in socket.links]
    for node in found:
        found += {link.from_node for each in node.inputs for link in each.links} - {*found}
    return found


def _only_texture(nodes: list[Any]) -> Any:
    textures = {node.image: node for node in nodes if node.type == "TEX_IMAGE" and node.image}
    return next(iter(textures.values())) if len(textures) == 1 else None
