"""Playing and keying the animations of a glTF document. Values are as the file has them: Y-up, and rotations xyzw."""

from collections.abc import Callable, Container
from typing import Any, NamedTuple

import numpy as np

from ..core import kinematics, quaternions
from ..core.arrays import Floats
from .gltf_document import Document

DEFAULTS = {"translation": (0.0, 0.0, 0.0), "rotation": (0.0, 0.0, 0.0, 1.0), "scale": (1.0, 1.0, 1.0)}
RATE = 60  # keys a second, where a curve has to become straight lines
INSTANT = 1e-4  # seconds: times that are nearer are one


class Track(NamedTuple):
    times: Floats
    values: Floats  # (keys, width). A cubic spline has three rows for a key: in-tangent, value, out-tangent
    interpolation: str = "LINEAR"

    def at(self, times: Floats, is_rotation: bool) -> Floats:
        after = np.searchsorted(self.times, times + 1e-6).clip(1, max(len(self.times) - 1, 1))
        before, after = after - 1, np.minimum(after, len(self.times) - 1)
        gap = np.maximum(self.times[after] - self.times[before], 1e-12)[:, None]
        share = np.clip((times - self.times[before])[:, None] / gap, 0.0, 1.0)
        if self.interpolation == "CUBICSPLINE":
            inward, points, outward = (self.values[row::3] for row in range(3))
            values = points[before] + (3 - 2 * share) * share**2 * (points[after] - points[before])
            values += gap * share * (1 - share) * ((1 - share) * outward[before] - share * inward[after])
            return quaternions.normalized(values) if is_rotation else values
        start, end = self.values[before], self.values[after]
        if self.interpolation == "STEP":
            return np.where(share > 1 - 1e-4, end, start)
        if is_rotation:
            return to_file(quaternions.slerp(from_file(start), from_file(end), share[:, 0]))
        return np.asarray(start + share * (end - start))


def from_file(rotations: Floats) -> Floats:
    return np.roll(rotations, 1, axis=-1)


def to_file(rotations: Floats) -> Floats:
    return np.roll(rotations, -1, axis=-1)


def split(matrices: Floats) -> dict[str, Floats]:
    translation, rotation, scale = kinematics.decomposed(matrices)
    return {"translation": translation, "rotation": to_file(rotation), "scale": scale}


def joined(parts: dict[str, Floats]) -> Floats:
    matrices = np.zeros((*parts["scale"].shape[:-1], 4, 4))
    turns = quaternions.to_matrix(quaternions.normalized(from_file(parts["rotation"])))
    matrices[..., :3, :3], matrices[..., :3, 3] = turns * parts["scale"][..., None, :], parts["translation"]
    matrices[..., 3, 3] = 1.0
    return matrices


def transform_of(node: Any) -> dict[str, Floats]:
    """A node's own, where no take keys it."""
    if "matrix" in node:
        return split(np.reshape(node["matrix"], (4, 4)).T.astype(float))
    return {path: np.array(node.get(path, default), float) for path, default in DEFAULTS.items()}


def set_transform(node: Any, parts: dict[str, Floats]) -> None:
    node.pop("matrix", None)
    for path, default in DEFAULTS.items():
        node[path] = parts[path].tolist()
        if np.allclose(np.abs(parts[path]) if path == "rotation" else parts[path], default, rtol=0, atol=1e-6):
            del node[path]


class Take:
    """One animation of a document."""

    def __init__(self, document: Document, animation: Any) -> None:
        self.document, self.animation = document, animation
        targets = ((each["target"].get("node"), each["target"]["path"], each) for each in animation["channels"])
        self.channels = {(node, path): each for node, path, each in targets if path in DEFAULTS and node is not None}

    @classmethod
    def all_of(cls, document: Document) -> list["Take"]:
        return [cls(document, each) for each in document.list_of("animations")]

    def track(self, channel: Any) -> Track:
        sampler = self.animation["samplers"][channel["sampler"]]
        times, kind = self.document.read(sampler["input"])[:, 0], sampler.get("interpolation", "LINEAR")
        rows = len(times) * (3 if kind == "CUBICSPLINE" else 1)
        return Track(times, self.document.read(sampler["output"]).reshape(rows, -1), kind)

    def times(self, nodes: Container[int] | None = None) -> Floats:
        """Of all keys, or of those on these nodes."""
        channels = (each for each in self.animation["channels"] if nodes is None or each["target"].get("node") in nodes)
        inputs = {self.animation["samplers"][each["sampler"]]["input"] for each in channels}
        return distinct(np.concatenate([np.zeros(0), *(self.document.read(each)[:, 0] for each in inputs)]))

    def values(self, node: int, path: str, times: Floats) -> Floats:
        if (node, path) in self.channels:
            return self.track(self.channels[node, path]).at(times, path == "rotation")
        return np.tile(transform_of(self.document.tree["nodes"][node])[path], (len(times), 1))

    def matrices(self, lineage: list[int], times: Floats) -> Floats:
        """The product of these nodes' transforms, from parent to child."""
        matrices = np.tile(np.eye(4), (len(times), 1, 1))
        for node in lineage:
            matrices = matrices @ joined({path: self.values(node, path, times) for path in DEFAULTS})
        return matrices

    def key(self, node: int, path: str, times: Floats, values: Floats) -> None:
        """Straight lines through these values, in place of any keys that the channel has."""
        if "matrix" in (holder := self.document.tree["nodes"][node]):  # which an animated node may not have
            set_transform(holder, transform_of(holder))
        if path == "rotation":
            values = quaternions.continuous(quaternions.normalized(values))
        if len(times) > 2 and np.ptp(values, axis=0).max() <= 1e-7 * max(np.abs(values).max(), 1.0):
            times, values = times[[0, -1]], values[[0, 0]]
        if (node, path) not in self.channels:
            self.channels[node, path] = {"target": {"node": node, "path": path}}
            self.animation["channels"].append(self.channels[node, path])
        self._set(self.channels[node, path], Track(times, values), f"VEC{values.shape[1]}")

    def change(self, node: int, path: str, linear: Callable[[Floats], Floats], offset: Floats | float = 0.0) -> None:
        """Map a channel's values, if it has any. Its times and its interpolation stay."""
        if channel := self.channels.get((node, path)):
            track = self.track(channel)
            values = linear(track.values)
            values[slice(1, None, 3) if track.interpolation == "CUBICSPLINE" else slice(None)] += offset
            self._set(channel, track._replace(values=values), f"VEC{values.shape[1]}")

    def drop(self, nodes: Container[int]) -> None:
        """The keys on these nodes' transforms."""
        gone = {id(self.channels.pop(place)) for place in list(self.channels) if place[0] in nodes}
        self.animation["channels"] = [each for each in self.animation["channels"] if id(each) not in gone]

    def replay(self, played: Floats, times: Floats, retimed: Callable[[Floats], Floats]) -> None:
        """Key every channel at `times`. `retimed` makes a column of those values from its values at `played`."""
        for channel in self.animation["channels"]:
            track, is_rotation = self.track(channel), channel["target"]["path"] == "rotation"
            values = quaternions.continuous(track.at(played, True)) if is_rotation else track.at(played, False)
            values = np.column_stack([retimed(column) for column in values.T])
            kind = self.document.tree["accessors"][self.animation["samplers"][channel["sampler"]]["output"]]["type"]
            mode = "STEP" if track.interpolation == "STEP" else "LINEAR"
            self._set(channel, Track(times, quaternions.normalized(values) if is_rotation else values, mode), kind)

    def stretch(self, factor: float) -> None:
        """Make it take this many times as long. Tangents are left as they are."""
        inputs = {each["input"] for each in self.animation["samplers"]} if factor != 1 else ()
        new = {
            each: self.document.add(self.document.read(each)[:, 0] * factor, "SCALAR", is_time=True) for each in inputs
        }
        for sampler in self.animation["samplers"]:
            sampler["input"] = new.get(sampler["input"], sampler["input"])

    def cut(self, start: float, end: float) -> None:
        """Keep what plays from `start` to `end`, and make it start at time zero."""
        for channel in self.animation["channels"]:
            sampler, track = self.animation["samplers"][channel["sampler"]], self.track(channel)
            if track.times[0] < start - INSTANT or track.times[-1] > end + INSTANT:
                is_curved = track.interpolation == "CUBICSPLINE"
                times = np.concatenate(
                    [[start, end], track.times, np.arange(start, end, 1 / RATE) if is_curved else []]
                )
                times = distinct(times.clip(start, end))
                values = track.at(times, channel["target"]["path"] == "rotation")
                kind = self.document.tree["accessors"][sampler["output"]]["type"]
                self._set(channel, Track(times - start, values, "LINEAR" if is_curved else track.interpolation), kind)
            elif start:
                shifted = np.where(track.times < start + 1e-6, 0.0, track.times - start)
                self._use(channel, sampler | {"input": self.document.add(shifted, "SCALAR", is_time=True)})

    def _set(self, channel: Any, track: Track, kind: str) -> None:
        times, values = self.document.add(track.times, "SCALAR", is_time=True), self.document.add(track.values, kind)
        self._use(channel, {"input": times, "output": values, "interpolation": track.interpolation})

    def _use(self, channel: Any, sampler: Any) -> None:
        """Other channels may share the sampler that this one had."""
        channel["sampler"] = len(self.animation["samplers"])
        self.animation["samplers"].append(sampler)


def distinct(times: Floats) -> Floats:
    times = np.sort(times)
    return np.asarray(times[np.diff(times, prepend=-np.inf) > INSTANT])
