"""What a glTF file says of itself, and a copy of it for Blender's importer."""

import struct
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import numpy as np

from ..core import sizes
from ..core.text import shortened
from . import gltf_nodes, rates
from .gltf_document import read_binary, read_json, write_glb
from .gltf_takes import DEFAULTS, transform_of

SUFFIXES = (".glb", ".gltf", ".vrm")
USUAL_RATE = 30.0
# Keys that all lie evenly are the frames of a clip down to 8 a second, which is film on threes. Where tracks differ,
# a slow even one is a few poses set by hand, and the clip needs frames between them.
SLOWEST, SLOWEST_OF_MIXED = 8, 20
NODE = "ik_stack_node"  # in the extras of a marked node, and so on its bone or object
DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, struct.error)


class Survey(NamedTuple):
    rate: float = USUAL_RATE  # the one that keeps most keys on whole frames


def survey(path: Path) -> Survey:
    """Refuses a rig or a clip that is past the limits."""
    try:
        document = read_json(path)
        sizes.check_bones(max((len(skin["joints"]) for skin in document.get("skins", [])), default=0))
        tracks = [
            document["accessors"][sampler["input"]]
            for animation in document.get("animations", [])
            for sampler in animation["samplers"]
        ]
        sizes.check_frames(max((each["count"] for each in tracks), default=0), 1)
        spans = [(each["count"] - 1, each["max"][0] - each["min"][0]) for each in tracks if each["count"] > 2]
        found = Counter(rates.standard(gaps / span) or _whole(gaps / span) for gaps, span in spans if span > 0)
    except DAMAGE:
        return Survey()  # the importer says what is wrong with the file
    slowest = SLOWEST if len(found) == 1 else SLOWEST_OF_MIXED
    return Survey(next((rate for rate, _ in found.most_common() if slowest <= rate <= 1000), USUAL_RATE))


def resources(path: Path) -> list[Path]:
    """The files beside it that hold its buffers and images."""
    with suppress(*DAMAGE):
        document = read_json(path)
        uris = [each.get("uri", "data:") for kind in ("buffers", "images") for each in document.get(kind, [])]
        return [path.parent / unquote(uri) for uri in uris if not uri.startswith("data:")]
    return []


def copyright_of(path: Path) -> str:
    return str(read_json(path)["asset"].get("copyright", ""))


def is_editable(path: Path) -> bool:
    """Whether a `Document` can hold it. Meshopt compresses the keys too, and we have no decoder."""
    with suppress(*DAMAGE):
        return not any("meshopt" in name for name in read_json(path).get("extensionsUsed", []))
    return False


def take_names(tree: Any) -> list[str]:
    """For each animation a name that Blender keeps as it is."""
    given = [each.get("name") or f"Anim_{index}" for index, each in enumerate(tree.get("animations", []))]
    return [shortened(f"{name}.{index}" if name in given[:index] else name) for index, name in enumerate(given)]


def for_import(path: Path, folder: Path, is_clip: bool, only: str | None = None, marked: bool = False) -> Path:
    """The file itself, or a copy in `folder` of which Blender's importer makes what we need.

    With `only`, all takes but that one and the first keep just enough keys to be listed. In a `marked` copy, each
    node has its index in its extras, and the takes have their `take_names`.
    """
    try:
        tree = read_json(path)
        for index, node in enumerate(tree.get("nodes", []) if marked else ()):
            node["extras"] = {NODE: index}
        changes = [is_clip and _add_skins(tree), _unmirror(tree), only is not None and _abridge(tree, only)]
        if not (marked or any(changes)):
            return path
        for animation, name in zip(tree.get("animations", []), take_names(tree), strict=True) if marked else ():
            animation["name"] = name
        for each in (each for kind in ("buffers", "images") for each in tree.get(kind, [])):
            if not each.get("uri", "data:").startswith("data:"):
                each["uri"] = quote((path.resolve().parent / unquote(each["uri"])).as_posix())
        binary = read_binary(path)
    except DAMAGE:
        return path  # the importer says what is wrong with the file
    write_glb(folder / path.name, tree, binary)
    return folder / path.name


def _add_skins(tree: Any) -> bool:
    """Libraries of clips come with no mesh, and so with no skin. Blender makes bones of a skin's joints alone."""
    if tree.get("skins"):
        return False
    targets = (channel["target"] for each in tree.get("animations", []) for channel in each["channels"])
    nodes, turning = tree.get("nodes", []), {each.get("node") for each in targets if each["path"] == "rotation"}
    tree["skins"], parents = [], gltf_nodes.parents_of(tree)
    for top in (each for each in range(len(nodes)) if each not in parents):
        inside = gltf_nodes.below(tree, [top])
        if len(keyed := inside & turning) < 2:
            continue
        # The topmost node stands for the armature, unless it turns with the body.
        lines = {each for node in keyed for each in (*gltf_nodes.above(tree, node), node)} - ({top} - turning)
        ends = {each for each in gltf_nodes.below(tree, lines) if not {"mesh", "camera"} & nodes[each].keys()}
        tree["skins"].append({"joints": sorted(lines | ends)})
    return bool(tree["skins"])


def _unmirror(tree: Any) -> bool:
    """The importer would give the bones of a mirrored armature negative lengths, so the mirroring goes to a parent."""
    nodes, count = tree.get("nodes", []), len(tree.get("nodes", []))
    joints = {joint for skin in tree.get("skins", []) for joint in skin["joints"]}
    for index, node in enumerate(nodes[:]):
        tops = [each for each in node.get("children", ()) if each in joints and index not in joints]
        if tops and np.prod(transform_of(node)["scale"]) < 0:
            gltf_nodes.insert(tree, node.get("name", "Armature"), np.eye(4), tops)
            node["name"] = "Mirror"
            for skin in (each for each in tree["skins"] if each.get("skeleton") == index):
                del skin["skeleton"]
    return len(nodes) > count


def _abridge(tree: Any, only: str) -> bool:
    animations, skins = tree.get("animations", []), [set(skin["joints"]) for skin in tree.get("skins", [])]
    names = take_names(tree)
    if len(animations) < 2:
        return False
    first = {channel["target"].get("node") for channel in animations[0]["channels"]}
    if only not in names if only else not all(first & skin for skin in skins):
        return False  # which take is meant shows only after the import
    for animation in (each for each, name in zip(animations[1:], names[1:], strict=True) if name != only):
        turning = [each for each in animation["channels"] if each["target"]["path"] in DEFAULTS]
        firsts = (next((each for each in turning if each["target"].get("node") in skin), None) for skin in skins)
        animation["channels"] = list({id(each): each for each in firsts if each}.values()) or animation["channels"]
    return True


def _whole(rate: float) -> float:
    """Some writers round their times to milliseconds. Zero where the keys are not evenly on frames."""
    return round(rate) if abs(rate - round(rate)) < 0.1 else 0
