"""Changing the hierarchy of a glTF document, so that every take and skin still plays as it did."""

import re
from collections.abc import Collection, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ..core import quaternions
from ..core.arrays import Floats, inverted
from .gltf_document import Document, objects_in
from .gltf_takes import RATE, Take, distinct, from_file, joined, set_transform, split, to_file, transform_of

# What names a node in the extensions of VRM 0 and 1, and of Khronos.
NODE_KEYS = ("node", "center", "firstPersonBone")


def parents_of(tree: Any) -> dict[int, int]:
    return {child: index for index, node in enumerate(tree.get("nodes", [])) for child in node.get("children", ())}


def above(tree: Any, node: int) -> list[int]:
    """A node's ancestors, from the top down."""
    parents, found = parents_of(tree), [node]
    while found[-1] in parents and len(found) <= len(parents):
        found.append(parents[found[-1]])
    return found[:0:-1]


def below(tree: Any, nodes: Collection[int]) -> set[int]:
    """These nodes and their descendants."""
    found, waiting = set[int](), list(nodes)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += tree["nodes"][node].get("children", ())
    return found


def placing(tree: Any, lineage: Sequence[int]) -> Floats:
    return reduce(np.matmul, (joined(transform_of(tree["nodes"][each])) for each in lineage), np.eye(4))


def insert(tree: Any, name: str, matrix: Floats, children: Sequence[int]) -> int:
    """A new node between these siblings and their parent. It moves them by `matrix`."""
    nodes, index = tree["nodes"], len(tree["nodes"])
    for siblings in _lists_of_children(tree):
        if moved := [each for each in siblings if each in children]:
            siblings[siblings.index(moved[0])] = index
            siblings[:] = [each for each in siblings if each not in moved]
    nodes.append({"name": name, "children": list(children)})
    set_transform(nodes[-1], split(matrix))
    return index


def add_root(document: Document, name: str, matrix: Floats, tops: Sequence[int], bound: Floats) -> int:
    """A joint above these, which stay where they are. `bound` is the first one's transform in the bind pose."""
    root = insert(document.tree, name, matrix, tops)
    takes = Take.all_of(document)
    for top in tops:
        _rebase(document, takes, top, inverted(matrix), np.eye(4))
    for skin in _add_joint(document, root, tops[0], inverted(bound) @ matrix):
        if skin.get("skeleton") in below(document.tree, tops):
            skin["skeleton"] = root
    return root


def add_leaf(document: Document, name: str, parent: int) -> int:
    nodes = document.tree["nodes"]
    nodes[parent].setdefault("children", []).append(len(nodes))
    nodes.append({"name": name})
    _add_joint(document, len(nodes) - 1, parent, np.eye(4))
    return len(nodes) - 1


def free_skeleton(document: Document, root: int, joints: set[int], staging: Floats, is_floor: bool) -> int:
    """Leave the character alone in the scene, moved by `staging`, with no node above `root`. Returns that one's index.

    The turn, scale and keys of the nodes that were above go into the joints. A root that `is_floor`, and no part of the
    body, loses its own turn too.
    """
    tree, takes = document.tree, Take.all_of(document)
    nodes, holders = tree["nodes"], above(tree, root)
    skins = {index for index, skin in enumerate(document.list_of("skins")) if joints.intersection(skin["joints"])}
    skinned = {index for index, node in enumerate(nodes) if node.get("skin") in skins} - below(tree, [root])
    loose = [each for each in (nodes[holders[-1]]["children"] if holders else [root]) if each not in skinned]
    space = staging @ placing(tree, holders)
    if not np.allclose(scale := split(space)["scale"], scale[0], rtol=1e-3):  # which would shear the joints
        insert(tree, "Stage", staging, (holders or [root])[:1])
        return root
    for take in takes:
        _take_over_motion(take, holders, loose)
        take.drop({*holders, *skinned})

    # Each joint gets axes of the world's size, and what hangs from it makes up for that.
    changes = dict.fromkeys(joints, np.diag([*1 / scale[[0, 0, 0]], 1.0]))
    if is_floor:
        turn = quaternions.rigid_part(space @ placing(tree, [root]))[:3, :3]
        changes[root] = changes[root] @ np.block([[turn.T, np.zeros((3, 1))], [np.eye(4)[3]]])
    parents = parents_of(tree)
    for node in {*loose, *(child for joint in joints for child in nodes[joint].get("children", ()))}:
        before = space if node in loose else inverted(changes[parents[node]])
        _rebase(document, takes, node, before, changes.get(node, np.eye(4)))
    for skin in (tree["skins"][each] for each in skins):
        undo = inverted(np.array([changes.get(joint, np.eye(4)) for joint in skin["joints"]]))
        if not np.allclose(undo, np.eye(4), rtol=0, atol=1e-6):
            _set_binds(document, skin, undo @ _binds(document, skin))

    kept = below(tree, loose) | skinned
    for node in skinned - below(tree, loose):  # the joints alone place a skinned mesh
        set_transform(nodes[node], split(np.eye(4)))
        nodes[node].pop("children", None)
    scene: Any = next(
        (each for each in document.list_of("scenes") if (holders or [root])[0] in each.get("nodes", ())), {}
    )
    tree["scenes"], tree["scene"] = [scene | {"nodes": [*loose, *sorted(skinned - below(tree, loose))]}], 0
    return _keep(tree, sorted(kept))[root]


def _take_over_motion(take: Take, holders: list[int], children: list[int]) -> None:
    """Key `children` to move as they do in this take, under `holders` that stand still."""
    if not len(times := take.times(holders)):
        return
    still = placing(take.document.tree, holders)
    if np.allclose(take.matrices(holders, times), still, atol=1e-6):
        return
    for child in children:
        own = take.times([*holders, child])
        times = (
            own
            if np.diff(own).max(initial=0) < 0.05
            else distinct(np.append(own, np.arange(own[0], own[-1], 1 / RATE)))
        )
        for path, values in split(inverted(still) @ take.matrices([*holders, child], times)).items():
            take.key(child, path, times, values)


def _rebase(document: Document, takes: list[Take], node: int, before: Floats, after: Floats) -> None:
    """Make a node's transform `before @ own @ after` in all takes. Both scale evenly, and `after` has no shift."""
    first, last = split(before), split(after)
    left, right = from_file(first["rotation"]), from_file(last["rotation"])
    maps = {
        "translation": lambda values: values @ before[:3, :3].T,
        "rotation": lambda values: to_file(quaternions.multiply(quaternions.multiply(left, from_file(values)), right)),
        "scale": lambda values: values * first["scale"][0] * last["scale"][0],
    }
    is_same = {
        "translation": np.allclose(before, np.eye(4), rtol=0, atol=1e-6),
        "rotation": max(np.abs(left[1:]).max(), np.abs(right[1:]).max()) < 1e-6,
        "scale": abs(first["scale"][0] * last["scale"][0] - 1) < 1e-6,
    }
    own = transform_of(document.tree["nodes"][node])
    for path in (each for each in maps if not is_same[each]):
        offset = before[:3, 3] if path == "translation" else 0.0
        own[path] = maps[path](own[path][None])[0] + offset
        set_transform(document.tree["nodes"][node], own)
        for take in takes:
            take.change(node, path, maps[path], offset)


def _add_joint(document: Document, joint: int, neighbour: int, relative: Floats) -> list[Any]:
    """Engines make bones of the joints of skins. This one is bound at `relative` in the space of its `neighbour`.

    Returns the skins that got it: those of the neighbour.
    """
    skins = [skin for skin in document.list_of("skins") if neighbour in skin["joints"]]
    for skin in skins:
        binds = _binds(document, skin)
        _set_binds(
            document, skin, np.concatenate([binds, [inverted(relative) @ binds[skin["joints"].index(neighbour)]]])
        )
        skin["joints"].append(joint)
    return skins


def _binds(document: Document, skin: Any) -> Floats:
    if "inverseBindMatrices" not in skin:
        return np.tile(np.eye(4), (len(skin["joints"]), 1, 1))
    return document.read(skin["inverseBindMatrices"]).reshape(-1, 4, 4).swapaxes(1, 2)[: len(skin["joints"])]


def _set_binds(document: Document, skin: Any, matrices: Floats) -> None:
    matrices[:, 3] = (0.0, 0.0, 0.0, 1.0)
    skin["inverseBindMatrices"] = document.add(matrices.swapaxes(1, 2), "MAT4")


def _lists_of_children(tree: Any) -> list[list[int]]:
    return [each.get("children", []) for each in tree["nodes"]] + [
        each.get("nodes", []) for each in tree.get("scenes", [])
    ]


def _keep(tree: Any, kept: list[int]) -> dict[int, int]:
    """Remove all other nodes, with their skins and keys. Returns the new index of each."""
    places = {old: new for new, old in enumerate(kept)}
    tree["nodes"] = [tree["nodes"][each] for each in kept]
    for siblings in _lists_of_children(tree):
        siblings[:] = [places[each] for each in siblings]
    skins = [index for index, skin in enumerate(tree["skins"]) if places.keys() >= set(skin["joints"])]
    tree["skins"] = [tree["skins"][each] for each in skins]
    for skin in tree["skins"]:
        skin["joints"] = [places[each] for each in skin["joints"]]
        if (top := skin.pop("skeleton", None)) in places:
            skin["skeleton"] = places[top]
    for node in (each for each in tree["nodes"] if "skin" in each):
        node["skin"] = skins.index(node["skin"])
    for animation in tree["animations"]:
        animation["channels"] = [each for each in animation["channels"] if _retarget(each["target"], places)]
    tree["animations"] = [each for each in tree["animations"] if each["channels"]]
    for holder in objects_in([each.get("extensions", {}) for each in (tree, *tree["nodes"])]):
        constraints = holder.get("VRMC_node_constraint", {}).get("constraint", {})
        named = [(holder, key) for key in NODE_KEYS] + [(each, "source") for each in objects_in(constraints)]
        for owner, key in named:
            if isinstance(owner.get(key), int) and owner[key] >= 0:
                owner[key] = places.get(owner[key], tree["scenes"][0]["nodes"][0])
        if "colliderGroups" in holder and "bones" in holder:  # a spring of VRM 0
            holder["bones"] = [places[each] for each in holder["bones"] if each in places]
    return places


def _retarget(target: Any, places: dict[int, int]) -> bool:
    """Point a channel's target at its node's new index. False if that node is gone."""
    pointing = target.get("extensions", {}).get("KHR_animation_pointer", {})
    found = re.fullmatch(r"/nodes/(\d+)(/.*)", pointing.get("pointer", ""))
    node = int(found[1]) if found else target.get("node")
    if found and node in places:
        pointing["pointer"] = f"/nodes/{places[node]}{found[2]}"
    elif node in places:
        target["node"] = places[node]
    return node is None or node in places
