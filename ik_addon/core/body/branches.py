"""A skeleton as a tree of lengths, which is the same in any pose."""

from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, norm, transform
from ..pose import Pose
from ..skeleton import Skeleton
from . import hints


class Branches:
    """The bones of a rig that are `used`. Lengths are in the world."""

    def __init__(self, pose: Pose, used: Bools) -> None:
        self.skeleton, self.used = pose.skeleton, used
        self.rest = transform(pose.to_world[0], pose.skeleton.rest[:, :3, 3])
        self.below: list[list[int]] = [[] for _ in used]
        for index, bone in enumerate(pose.skeleton.bones):
            if used[index] and bone.parent >= 0:
                self.below[bone.parent].append(index)

    @cached_property
    def reach(self) -> Floats:
        """For each bone, the longest way from its parent's head down through it."""
        found = np.zeros(len(self.used))
        for index in reversed(range(len(found))):
            parent = max(self.skeleton.bones[index].parent, 0)
            found[index] = self.way([parent, index]) + found[self.below[index]].max(initial=0.0)
        return found

    def way(self, bones: list[int]) -> float:
        return float(norm(np.diff(self.rest[bones], axis=0)).sum())

    def main(self, top: int) -> list[int]:
        """The longest chain that starts with `top`."""
        chain = [top]
        while below := self.below[chain[-1]]:
            chain.append(max(below, key=self.reach.__getitem__))
        return chain

    def says(self, bone: int, meanings: set[str]) -> bool:
        return hints.says(self.skeleton.names[bone], meanings)

    def named(self, top: int, meanings: set[str]) -> int | None:
        """The first bone from `top` down that is called so."""
        pool = (bone for bone in self.skeleton.subtree(top) if self.used[bone] and self.says(bone, meanings))
        return next((bone for bone in pool if not self.says(bone, hints.NUB | hints.TWIST)), None)


def is_rigify(skeleton: Skeleton) -> bool:
    return {"torso", "ORG-spine", "ORG-foot.L", "ORG-foot.R"} <= set(skeleton.names)


def body_branches(pose: Pose, joints: list[int], hips: list[int]) -> Branches:
    """The tree of the body's `joints`, without cloth and controls."""
    skeleton = pose.skeleton
    used = np.zeros(len(skeleton), bool)
    if is_rigify(skeleton):  # its ORG bones form one tree, which its deforming ones do not
        used[skeleton.above(index for index, name in enumerate(skeleton.names) if name.startswith("ORG-"))] = True
        return Branches(pose, used)
    used[joints] = True
    is_joint, parents, above_legs = used.copy(), {bone.parent for bone in skeleton.bones}, set(skeleton.above(hips))
    # A limb counts even where the skin leaves it out. A single bone without skin is an end or a socket.
    for index, bone in enumerate(skeleton.bones):
        if bone.parent >= 0 and used[bone.parent] and bone.deforms:
            used[index] |= index in parents or not is_joint[bone.parent]
    for index, name in enumerate(skeleton.names):
        is_other = hints.says(name, hints.CLOTH) or (hints.says(name, hints.CONTROL) and index not in parents)
        if used[index] and is_other and index not in above_legs:
            used[skeleton.subtree(index)] = False
    return Branches(pose, used)
