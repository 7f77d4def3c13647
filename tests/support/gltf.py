"""Reading and playing a glTF by its specification, with no Blender and none of our code."""

import base64
import json
from urllib.parse import unquote

import numpy as np

from .kinematics import quaternion_matrices

TYPES = {5121: "u1", 5123: "u2", 5125: "u4", 5126: "f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
TO_BLENDER = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])  # for points as rows


class File:
    def __init__(self, path):
        self.path, data = path, path.read_bytes()
        size = int.from_bytes(data[12:16], "little")
        self.tree = json.loads(data[20 : 20 + size] if data.startswith(b"glTF") else data)
        self.buffers = [self.bytes_of(each) if "uri" in each else data[28 + size :] for each in self.tree["buffers"]]
        self.nodes = self.tree["nodes"]
        self.takes = {each["name"]: each for each in self.tree.get("animations", [])}
        self.parents = {child: n for n, node in enumerate(self.nodes) for child in node.get("children", ())}

    def bytes_of(self, holder):
        """Of a buffer, an image or an accessor's view."""
        if "bufferView" in holder:
            view = self.tree["bufferViews"][holder["bufferView"]]
            return self.buffers[view["buffer"]][view.get("byteOffset", 0) :][: view["byteLength"]]
        if holder["uri"].startswith("data:"):
            return base64.b64decode(holder["uri"].partition(",")[2])
        return (self.path.parent / unquote(holder["uri"])).read_bytes()

    def read(self, index):
        accessor = self.tree["accessors"][index]
        kind, width = np.dtype(TYPES[accessor["componentType"]]), WIDTHS[accessor["type"]]
        stride = self.tree["bufferViews"][accessor["bufferView"]].get("byteStride", kind.itemsize * width)
        data, start = self.bytes_of(accessor), accessor.get("byteOffset", 0)
        return np.ndarray((accessor["count"], width), kind, data, start, (stride, kind.itemsize))

    def keys(self, take):
        """By node name and path: the times, the values and the interpolation."""
        animation = self.takes[take]
        samplers = ((each["target"], animation["samplers"][each["sampler"]]) for each in animation["channels"])
        return {
            (self.nodes[target["node"]]["name"], target["path"]): (
                self.read(sampler["input"])[:, 0].tolist(),
                self.read(sampler["output"]).tolist(),
                sampler.get("interpolation", "LINEAR"),
            )
            for target, sampler in samplers
        }

    def span(self, take):
        times = [time for each in self.keys(take).values() for time in each[0]]
        return min(times), max(times)

    def play(self, take, times):
        """World matrices `(times, 4, 4)` by node. Keys are joined by straight lines, so ask for their own times."""
        keys, found = self.keys(take) if take else {}, {}

        def value(node, path, default):
            own, values, _ = keys.get((node.get("name"), path), ([0], [node.get(path, default)], ""))
            return np.column_stack([np.interp(times, own, column) for column in np.transpose(values)])

        def world(index):
            if index not in found:
                node, own = self.nodes[index], np.tile(np.eye(4), (len(times), 1, 1))
                own[:, :3, :3] = quaternion_matrices(np.roll(value(node, "rotation", (0, 0, 0, 1)), 1, axis=1))
                own[:, :3, :3] *= value(node, "scale", (1, 1, 1))[:, None]
                own[:, :3, 3] = value(node, "translation", (0, 0, 0))
                own = own @ np.reshape(node.get("matrix", np.eye(4)), (4, 4)).T
                found[index] = world(self.parents[index]) @ own if index in self.parents else own
            return found[index]

        return [world(index) for index in range(len(self.nodes))]

    def joints(self, take, times):
        """Places by name, in Blender's axes."""
        played = zip(self.nodes, self.play(take, times), strict=True)
        return {node.get("name"): each[:, :3, 3] @ TO_BLENDER for node, each in played if "skin" not in node}

    def skin(self, take, times):
        """The vertices of all meshes, `(times, vertices, 3)` in Blender's axes."""
        played, found = np.array(self.play(take, times)), []
        for index, node in sorted(enumerate(self.nodes), key=lambda each: each[1].get("name", "")):
            for part in self.tree["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ():
                points = np.pad(self.read(part["attributes"]["POSITION"]), [(0, 0), (0, 1)], constant_values=1)
                moves = np.repeat(played[index][:, None], len(points), axis=1)
                if "skin" in node:
                    skin = self.tree["skins"][node["skin"]]
                    binds = self.read(skin["inverseBindMatrices"]).reshape(-1, 1, 4, 4).swapaxes(2, 3)
                    bones, weights = (self.read(part["attributes"][each]) for each in ("JOINTS_0", "WEIGHTS_0"))
                    moves = np.einsum("vw,vwtij->tvij", weights, (played[skin["joints"]] @ binds)[bones])
                found.append(np.einsum("tvij,vj->tvi", moves, points)[..., :3] @ TO_BLENDER)
        return np.concatenate(found, axis=1)
