"""What a glTF file says of itself, and what it carries that Blender would drop."""

import json
import struct
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import unquote

import numpy as np

from ..core import sizes
from . import rates

SUFFIXES = (".glb", ".gltf", ".vrm")
USUAL_RATE = 30.0
# Keys that all lie evenly are the frames of a clip down to 8 a second, which is film on threes. Where tracks differ,
# a slow even one is a few poses set by hand, and the clip needs frames between them.
SLOWEST, SLOWEST_OF_MIXED = 8, 20
NAMED = ("scenes", "nodes", "meshes", "materials", "skins", "animations", "cameras", "images", "textures")
# These say how the data is stored, and add none.
ENCODINGS = {"KHR_mesh_quantization", "KHR_draco_mesh_compression", "EXT_meshopt_compression"}
DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, struct.error)
Carried: TypeAlias = dict[str, Any]


class Survey(NamedTuple):
    rate: float = USUAL_RATE  # the one that keeps most keys on whole frames
    mirrored: bool = False  # whether a node right above a joint is


def survey(path: Path) -> Survey:
    """Refuses a rig or a clip that is past the limits."""
    try:
        document = _document(path)
        sizes.check_bones(max((len(skin["joints"]) for skin in document.get("skins", [])), default=0))
        joints = {joint for skin in document.get("skins", []) for joint in skin["joints"]}
        above = [node for node in document.get("nodes", []) if joints.intersection(node.get("children", ()))]
        mirrored = any(
            max(node.get("scale", [1])) < 0 or np.linalg.det(np.reshape(node.get("matrix", np.eye(4)), (4, 4))) < 0
            for node in above
        )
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
    return Survey(next((rate for rate, _ in found.most_common() if slowest <= rate <= 1000), USUAL_RATE), mirrored)


def resources(path: Path) -> list[Path]:
    """The files beside it that hold its buffers and images."""
    with suppress(*DAMAGE):
        document = _document(path)
        uris = [each.get("uri", "data:") for kind in ("buffers", "images") for each in document.get(kind, [])]
        return [path.parent / unquote(uri) for uri in uris if not uri.startswith("data:")]
    return []


def carried_by(path: Path) -> Carried:
    """What a file has that Blender drops, or writes only when it is asked to."""
    document = _document(path)
    parts = [part for mesh in document.get("meshes", []) for part in mesh["primitives"]]
    attributes = {name for part in parts for name in part["attributes"]}
    attributes |= {f"morph {name}" for part in parts for target in part.get("targets", []) for name in target}
    return {
        "asset": {key: value for key, value in document["asset"].items() if key in ("copyright", "extras")},
        "extras": {place: holder["extras"] for place, holder in _holders(document).items() if "extras" in holder},
        "attributes": sorted(attributes),
        "extensions": document.get("extensionsUsed", []),
    }


def put_back(path: Path, carried: Carried) -> list[str]:
    """Give an exported file the copyright and the extras of its input. Returns the extensions that it lacks."""
    document = _document(path)
    document["asset"] |= carried["asset"]
    for holder in (each for kind in NAMED for each in document.get(kind, []) if "extras" in each):
        holder["extras"] = {key: value for key, value in holder["extras"].items() if not key.startswith("ik_stack")}
        if not holder["extras"]:
            del holder["extras"]
    for place, holder in _holders(document).items():
        if place in carried["extras"]:
            given = carried["extras"][place]  # as they were typed: Blender turns some values into others
            holder["extras"] = holder.get("extras", {}) | given if isinstance(given, dict) else given
    text, data = json.dumps(document, separators=(",", ":")).encode(), path.read_bytes()
    if data.startswith(b"glTF"):
        text += b" " * (-len(text) % 4)
        rest = data[20 + struct.unpack_from("<I", data, 12)[0] :]
        text = struct.pack("<4s3I4s", b"glTF", 2, 20 + len(text) + len(rest), len(text), b"JSON") + text + rest
    path.write_bytes(text)
    return sorted(set(carried["extensions"]) - set(document.get("extensionsUsed", [])) - ENCODINGS)


def _holders(document: Any) -> dict[str, Any]:
    """What may have extras, by what identifies it in another file: its name, or being the only one of its kind."""
    found = {"": document}
    for kind in NAMED:
        listed = document.get(kind, [])
        names = Counter(each.get("name") for each in listed)
        found |= {f"{kind}/{each['name']}": each for each in listed if "name" in each and names[each["name"]] == 1}
        found |= {kind: listed[0]} if len(listed) == 1 else {}
    for place, mesh in [(place, each) for place, each in found.items() if place.startswith("meshes")]:
        found |= {f"{place}/{number}": part for number, part in enumerate(mesh["primitives"])}
    return found


def _document(path: Path) -> Any:
    with path.open("rb") as file:
        header = file.read(20)
        size = min(struct.unpack("<I", header[12:16])[0], path.stat().st_size)
        return json.loads(file.read(size) if header.startswith(b"glTF") else header + file.read())


def _whole(rate: float) -> float:
    """Some writers round their times to milliseconds. Zero where the keys are not evenly on frames."""
    return round(rate) if abs(rate - round(rate)) < 0.1 else 0
