"""The skeleton that an engine gets of a control rig: its deforming bones, in one real hierarchy."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from .. import quaternions
from ..arrays import Floats, dot, norm
from ..skeleton import Bone, Skeleton

SAME_PLACE = 1e-4  # of the rig's size
ROOT = "root"
Y_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])  # the axes of a Y-up file, as columns


def root_name(taken: Collection[str]) -> str:
    return next(each for each in (ROOT + "_" * count for count in range(len(taken) + 1)) if each not in taken)


def upright_root(to_world: Floats) -> Floats:
    """The rest matrix of a root bone with the axes of a Y-up file. Engines turn a character about the root's own Y."""
    rest = np.eye(4)
    rest[:3, :3] = quaternions.rigid_part(to_world)[:3, :3].T @ Y_UP
    return rest


def hierarchy(skeleton: Skeleton, kept: Collection[int], root: int) -> dict[int, int]:
    """For each kept bone its new parent. What has no other hangs from `root`, which may be -1.

    That is the nearest above it that is kept, or that lies on a kept one, as Rigify's ORG bones do on its DEF bones.
    """
    heads, along = skeleton.rest[:, :3, 3], skeleton.rest[:, :3, 1]
    tails = heads + along * np.array([bone.length for bone in skeleton.bones])[:, None]
    pool, near = np.array(sorted(kept)), SAME_PLACE * float(norm(np.ptp(heads, axis=0)))
    parents = dict[int, int]()

    def hangs_from(bone: int, other: int) -> bool:
        while bone not in (other, -1):
            bone = parents.get(bone, -1)
        return bone == other

    for bone in pool.tolist():
        if skeleton.bones[bone].parent in kept:
            parents[bone] = skeleton.bones[bone].parent
    for bone in (each for each in pool.tolist() if each not in parents):
        found: list[int] = []
        for above in skeleton.lineage(bone)[-2::-1]:
            is_along = dot(along[pool], along[above]) > 0.9
            # Of a limb's bone that is split, the last part comes first.
            twins = [pool[is_along & (norm(ends[pool] - ends[above]) < near)] for ends in (tails, heads)]
            found += [above] if above in kept else np.concatenate(twins).tolist()
        parents[bone] = next((each for each in (*found, root) if not hangs_from(each, bone)), -1)
    return parents


def rehung(skeleton: Skeleton, parents: dict[int, int], with_root: bool) -> tuple[Skeleton, list[int]]:
    """The new skeleton, and each bone's old index. A root at the origin, of index -1, joins several tops."""
    tops = [bone for bone, parent in parents.items() if parent < 0]
    bones, order = list[Bone](), list[int]()
    if with_root or len(tops) > 1:
        bones.append(Bone(root_name(skeleton.names), -1, np.eye(4), skeleton.bones[tops[0]].length, deforms=False))
        order.append(-1)
    waiting = tops[::-1]
    while waiting:
        bone = waiting.pop()
        old, parent = skeleton.bones[bone], parents[bone]
        bones.append(
            Bone(old.name, order.index(parent) if parent in order else -1, old.rest, old.length, deforms=old.deforms)
        )
        order.append(bone)
        waiting += [each for each in sorted(parents, reverse=True) if parents[each] == bone]
    return replace(skeleton, bones=tuple(bones)), order
