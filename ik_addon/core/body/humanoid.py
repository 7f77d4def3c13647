"""The parts of a human rig: hands, feet and head by their names, and the rest by where it lies between those."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, cross, norm, perpendicular, unit
from ..errors import IKError
from ..skeleton import Skeleton
from ..text import words
from .limb import two_bone_joints

SIDES = {"left": {"l", "left"}, "right": {"r", "right"}}
CONTROLS = {"ik", "fk", "control", "ctrl", "target", "pole", "mch", "vis", "tweak", "heel", "roll", "twist"}
FINGERS = ({"thumb"}, {"index"}, {"middle"}, {"ring"}, {"pinky", "little"})


@dataclass(frozen=True)
class Humanoid:
    """Lists of bones, from parent to child. Limbs and fingers are named like "left arm" and "right finger 1"."""

    hips: int
    parts: dict[str, list[int]]


def side_of(name: str) -> str:
    return next((side for side, marks in SIDES.items() if words(name) & marks), "")


def facing(skeleton: Skeleton, to_world: Floats) -> Floats:
    """The character's left, back and up as columns, in the rig's space, from its rest pose."""
    upward = unit(np.linalg.solve(to_world[:3, :3], [0.0, 0.0, 1.0]))
    axis = int(np.abs(upward).argmax())
    up = np.eye(3)[axis] * np.sign(upward[axis])
    heads, sides = skeleton.rest[:, :3, 3], np.array([side_of(name) for name in skeleton.names])
    left = np.eye(3)[1 if axis == 0 else 0]
    if (sides == "left").any() and (sides == "right").any():
        left = np.median(heads[sides == "left"], axis=0) - np.median(heads[sides == "right"], axis=0)
    left = perpendicular(up, left)
    return np.column_stack([left, cross(up, left), up])


def find(skeleton: Skeleton) -> Humanoid:
    parts = {}
    for side in SIDES:
        for limb, ends in (("leg", {"foot", "ankle"}), ("arm", {"hand", "wrist"})):
            if (end := _topmost(skeleton, ends, side)) is None:
                raise IKError(
                    f'cannot tell which bone of "{skeleton.name}" is the {side} {min(ends - {"ankle"})}. '
                    "List the pairs of bones yourself."
                )
            parts[f"{side} {limb}"] = two_bone_joints(skeleton, end)
        toe = _topmost(skeleton, {"toe", "toes", "ball"}, side, parts[f"{side} leg"][-1])
        parts[f"{side} leg"] += [] if toe is None else [toe]
        for number, names in enumerate(FINGERS):
            below = (bone for bone in skeleton.subtree(parts[f"{side} arm"][-1]) if _is(skeleton, bone, names))
            # A thumb's metacarpal is the first of its three joints, and VRM names it so.
            parts[f"{side} finger {number}"] = [
                bone for bone in below if "thumb" in names or "metacarpal" not in words(skeleton.names[bone])
            ][:3]

    arms, legs = ([parts[f"{side} {limb}"][0] for side in SIDES] for limb in ("arm", "leg"))
    hips, chest = skeleton.common_ancestor(arms + legs), skeleton.common_ancestor(arms)
    if hips < 0:
        raise IKError(
            f'the arms and legs of "{skeleton.name}" hang from no one bone. List the pairs of bones yourself.'
        )
    spine, above = skeleton.chain(hips, chest)[1:], _neck_and_head(skeleton, chest)
    if "torso" in skeleton.names and "ORG-spine" in skeleton.names:
        # Of a generated Rigify rig's spine, only the controls can be keyed.
        spine = [bone for bone in spine if skeleton.names[bone].startswith("spine_fk")]
        above = [skeleton.index(name) for name in ("neck", "head") if name in skeleton.names]
    else:
        parts |= {
            f"{side} collar": skeleton.chain(chest, arm)[1:-1][-1:] for side, arm in zip(SIDES, arms, strict=True)
        }
    return Humanoid(hips, parts | {"spine": spine, "neck": above[:-1], "head": above[-1:]})


def leg_length(skeleton: Skeleton, body: Humanoid) -> float:
    """In the rig's space."""
    return float(norm(np.diff(skeleton.rest[body.parts["left leg"][:3], :3, 3], axis=0)).sum())


def _is(skeleton: Skeleton, bone: int, names: set[str]) -> bool:
    own = words(skeleton.names[bone])
    return bool(own & names) and not own & CONTROLS


def _topmost(skeleton: Skeleton, names: set[str], side: str, under: int = -1) -> int | None:
    pool = range(len(skeleton)) if under < 0 else skeleton.subtree(under)[1:]
    found = [bone for bone in pool if _is(skeleton, bone, names) and side_of(skeleton.names[bone]) == side]
    found = [bone for bone in found if len(skeleton.lineage(bone)) > 2]
    # Rigify's ORG bones form one tree, which its deforming ones do not.
    return min(
        found,
        key=lambda bone: (not skeleton.names[bone].startswith("ORG-"), not skeleton.bones[bone].deforms, bone),
        default=None,
    )


def _neck_and_head(skeleton: Skeleton, chest: int) -> list[int]:
    head = _topmost(skeleton, {"head"}, "", chest)
    if head is None:
        head = max((bone for bone in skeleton.subtree(chest) if _is(skeleton, bone, {"spine", "neck"})), default=chest)
    return skeleton.chain(chest, head)[1:]
