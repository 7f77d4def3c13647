"""A glTF file in memory, to change and write again. All that is not changed goes out as it came in, byte for byte.

Extensions that we do not know may refer to accessors, so none moves but those of takes and skins.
"""

import base64
import json
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from ..core.arrays import Floats

FLOAT = 5126
COMPONENTS = {5120: "<i1", 5121: "<u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", FLOAT: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
IMAGES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"RIFF....WEBP": "webp", b"\xabKTX 20": "ktx2"}


def read_json(path: Path) -> Any:
    with path.open("rb") as file:
        header = file.read(20)
        size = min(struct.unpack("<I", header[12:16])[0], path.stat().st_size)
        return json.loads(file.read(size) if header.startswith(b"glTF") else header + file.read())


def read_binary(path: Path) -> bytes:
    """The buffer inside a GLB. Other files have none."""
    with path.open("rb") as file:
        if not (header := file.read(20)).startswith(b"glTF"):
            return b""
        file.seek(struct.unpack_from("<I", header, 12)[0], 1)
        chunk = file.read(8)
        return file.read(min(struct.unpack_from("<I", chunk)[0], path.stat().st_size)) if chunk else b""


def write_glb(path: Path, tree: Any, binary: bytes | bytearray) -> None:
    text = json.dumps(tree, separators=(",", ":")).encode()
    chunks = [(b"JSON", text, b" " * (-len(text) % 4)), (b"BIN\0", binary, bytes(-len(binary) % 4))][: 1 + bool(binary)]
    with path.open("wb") as file:
        file.write(struct.pack("<4s2I", b"glTF", 2, 12 + sum(8 + len(data) + len(pad) for _, data, pad in chunks)))
        for kind, data, pad in chunks:
            file.writelines([struct.pack("<I4s", len(data) + len(pad), kind), data, pad])


def image_format(data: bytes) -> str:
    """One of those that glTF allows; else empty."""
    return next((name for start, name in IMAGES.items() if re.match(start, data, re.DOTALL)), "")


def objects_in(tree: Any) -> Iterator[dict[str, Any]]:
    """Every JSON object, but for the user's own under `extras`."""
    waiting = [tree]
    while waiting:
        if isinstance(each := waiting.pop(), dict):
            yield each
            waiting += [value for key, value in each.items() if key != "extras" and isinstance(value, dict | list)]
        elif isinstance(each, list):
            waiting += each


class Document:
    def __init__(self, path: Path) -> None:
        self.tree, self._folder = read_json(path), path.parent
        buffers = [
            memoryview(self._fetch(each["uri"]) if "uri" in each else read_binary(path))
            for each in self.tree.get("buffers", [])
        ]
        self._views = [
            buffers[each["buffer"]][each.get("byteOffset", 0) :][: each["byteLength"]]
            for each in self.list_of("bufferViews")
        ]
        accessors, meshes = self.list_of("accessors"), objects_in(self.tree.get("meshes", []))
        # A mesh may share an accessor with a take. To take some other number for one only keeps that accessor.
        others = {value for each in meshes for value in each.values() if isinstance(value, int)}
        self._ours = {
            index: self._elements(accessors[index]).tobytes()
            for index in {holder[key] for holder, key in self._references()} - others
            if "bufferView" in accessors[index] and "sparse" not in accessors[index]
        }
        self._added: dict[tuple[str, bytes], int] = {}

    def list_of(self, kind: str) -> list[Any]:
        return self.tree.setdefault(kind, [])

    def read(self, index: int) -> Floats:
        """An accessor's values, `(count, width)`."""
        accessor = self.tree["accessors"][index]
        kind, shape = np.dtype(COMPONENTS[accessor["componentType"]]), (accessor["count"], WIDTHS[accessor["type"]])
        if index in self._ours:
            values = np.frombuffer(self._ours[index], kind).reshape(shape).astype(float)
        else:
            values = self._elements(accessor).astype(float) if "bufferView" in accessor else np.zeros(shape)
        if sparse := accessor.get("sparse"):
            rows = self._elements({"type": "SCALAR", "count": sparse["count"], **sparse["indices"]})[:, 0]
            values[rows] = self._elements({**accessor, "byteOffset": 0, "count": sparse["count"], **sparse["values"]})
        return np.maximum(values / np.iinfo(kind).max, -1.0) if accessor.get("normalized") else values

    def add(self, values: Floats, kind: str, is_time: bool = False) -> int:
        """A new accessor of this type, or an earlier one with the same values."""
        single = np.ascontiguousarray(values, "<f4")
        key = ("time" if is_time else kind, single.tobytes())
        if key not in self._added:
            accessors = self.list_of("accessors")
            self._added[key], self._ours[len(accessors)] = len(accessors), key[1]
            accessors.append({"componentType": FLOAT, "count": single.size // WIDTHS[kind], "type": kind})
            accessors[-1] |= {"min": [float(single.min())], "max": [float(single.max())]} if is_time else {}
        return self._added[key]

    def save(self, path: Path) -> list[str]:
        """As a .gltf with files beside it, or else as a GLB. Uses the document up. Returns the missing images."""
        is_binary, tree = path.suffix.lower() != ".gltf", self.tree
        self._repack()
        missing = self._bring_images(path, is_binary)
        binary = bytearray()
        for view, data in zip(tree["bufferViews"], self._views, strict=True):
            binary += bytes(-len(binary) % 4)
            view |= {"buffer": 0, "byteOffset": len(binary), "byteLength": len(data)}
            binary += data
        tree["buffers"] = [{**next(iter(self.list_of("buffers")), {}), "byteLength": len(binary)}][: len(binary)]
        for buffer in tree["buffers"]:
            buffer.pop("uri", None)
            if not is_binary:
                buffer["uri"] = quote(path.with_suffix(".bin").name)
                path.with_suffix(".bin").write_bytes(binary)
        tree = {key: value for key, value in tree.items() if value != [] or key == "extras"}
        if is_binary:
            write_glb(path, tree, binary)
        else:
            path.write_text(json.dumps(tree, indent="\t"), "utf-8")
        return missing

    def _fetch(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        return (self._folder / unquote(uri).replace("\\", "/")).read_bytes()

    def _elements(self, accessor: Any) -> Any:
        kind, width = np.dtype(COMPONENTS[accessor["componentType"]]), WIDTHS[accessor["type"]]
        view, start = accessor["bufferView"], accessor.get("byteOffset", 0)
        strides = (self.tree["bufferViews"][view].get("byteStride") or kind.itemsize * width, kind.itemsize)
        return np.ndarray((accessor["count"], width), kind, self._views[view], start, strides)

    def _references(self) -> list[tuple[Any, str]]:
        """Where takes and skins name an accessor."""
        samplers = (sampler for each in self.list_of("animations") for sampler in each["samplers"])
        skins = [(each, "inverseBindMatrices") for each in self.list_of("skins") if "inverseBindMatrices" in each]
        return skins + [(sampler, key) for sampler in samplers for key in ("input", "output")]

    def _repack(self) -> None:
        """Leave out the keys that no take has any more."""
        for animation in self.list_of("animations"):
            used = {old: new for new, old in enumerate(sorted({each["sampler"] for each in animation["channels"]}))}
            animation["samplers"] = [animation["samplers"][old] for old in used]
            for channel in animation["channels"]:
                channel["sampler"] = used[channel["sampler"]]
        accessors, views, slots = self.tree["accessors"], self.tree["bufferViews"], sorted(self._ours)
        references = [(holder, key) for holder, key in self._references() if holder[key] in self._ours]
        places = dict(zip(sorted({holder[key] for holder, key in references}), slots, strict=False))
        emptied, kept = {accessors[index].get("bufferView") for index in slots}, {old: accessors[old] for old in places}
        for slot in slots:
            accessors[slot] = {"componentType": FLOAT, "count": 1, "type": "SCALAR"}  # holds the place of one
        for slot in slots[len(places) :][::-1]:
            del accessors[slot : len(accessors) * (slot == len(accessors) - 1)]
        for is_matrix in (False, True):  # the two uses may not share a view
            data = bytearray()
            for old in (each for each in places if (kept[each]["type"] == "MAT4") == is_matrix):
                accessors[places[old]] = kept[old] | {"bufferView": len(views), "byteOffset": len(data)}
                data += self._ours[old] + bytes(-len(self._ours[old]) % 4)
            emptied.add(len(views))
            views.append({})
            self._views.append(memoryview(data))
        for holder, key in references:
            holder[key] = places[holder[key]]
        holders = [each for each in objects_in({**self.tree, "animations": []}) if "bufferView" in each]
        emptied -= {each["bufferView"] for each in holders}
        moved = {old: new for new, old in enumerate(each for each in range(len(views)) if each not in emptied)}
        views[:], self._views = [views[old] for old in moved], [self._views[old] for old in moved]
        for holder in holders:
            holder["bufferView"] = moved[holder["bufferView"]]

    def _bring_images(self, path: Path, is_binary: bool) -> list[str]:
        """Those that lie beside the input go into the output, or beside it. A file that is no image stays behind."""
        missing, names = list[str](), set[str]()
        for number, image in enumerate(self.list_of("images")):
            if "uri" not in image or (image["uri"].startswith("data:") and not is_binary):
                continue
            source = Path(unquote(image["uri"]).replace("\\", "/"))
            data = (
                self._fetch(image["uri"])
                if image["uri"].startswith("data:") or (self._folder / source).is_file()
                else b""
            )
            if not (kind := image_format(data)):
                missing.append(image.get("name") or image["uri"][:100])
            elif is_binary:
                del image["uri"]
                image |= {"bufferView": len(self._views), "mimeType": f"image/{kind}"}
                self.tree["bufferViews"].append({})
                self._views.append(memoryview(data))
            else:
                name = f"{number}_{source.name}" if source.name.casefold() in names else source.name
                names.add(name.casefold())
                place = Path(f"{path.stem}_textures", name)  # another file's images may have the same names
                (path.parent / place.parent).mkdir(exist_ok=True)
                (path.parent / place).write_bytes(data)
                image["uri"] = quote(place.as_posix())
        return missing
