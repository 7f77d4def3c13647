"""The parts of a human rig: hands, feet and head by their names, and the rest by where it lies between those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, across, cross, norm, perpendicular, unit
from ..errors import IKError
from ..skeleton import Skeleton
from ..text import words
from .limb import two_bone_joints

SIDES = {"left": {"l", "left"}, "right": {"r", "right"}}
CONTROLS = {"ik", "fk", "control", "ctrl", "target", "pole", "mch", "vis", "tweak", "heel", "roll", "twist"}
ARM_WORDS = {"arm", "upperarm", "forearm", "lowerarm", "elbow", "hand", "wrist"}
LEG_WORDS = {"leg", "thigh", "shin", "calf", "knee", "foot", "ankle"}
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
    up = _up(to_world)
    heads, sides = skeleton.rest[:, :3, 3], np.array([side_of(name) for name in skeleton.names])
    left = _usual_left(up)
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


def bend_direction(skeleton: Skeleton, joints: Sequence[int], to_world: Floats) -> Floats | None:
    """Where a straight limb's middle joint goes, in the rig's space: forward for a leg, back for an arm.

    None for a chain that is neither. Only the bones above the tip count, since a bake may read no others.
    """
    heads, up = skeleton.rest[:, :3, 3], _up(to_world)
    start, tip = heads[joints[0]], heads[joints[-1]]
    outward, length = across(start - heads[skeleton.lineage(joints[0])[0]], up), float(norm(tip - start))
    named = {word for joint in joints for word in words(skeleton.names[joint])}
    side, left = side_of(skeleton.names[joints[-1]]), _usual_left(up)
    # A limb of a pair starts beside the middle of the body. Less than this is a modeller's slip.
    is_paired = norm(outward) > 0.02 * length
    if is_paired and side and abs(unit(outward) @ left) < 0.3:  # it does not face the usual way
        left = unit(outward) * (1 if side == "left" else -1)
    elif is_paired and side:
        left = left * np.sign(outward @ left) * (1 if side == "left" else -1)
    back = cross(up, left)
    if named & ARM_WORDS:
        return back
    if named & LEG_WORDS:
        return -back
    if not is_paired or (tip - start) @ up > 0.5 * length:
        return None
    # Unnamed, a leg points straight down, and an arm out to the side, as in a T or an A.
    return -back if (start - tip) @ up > 0.95 * length else back


def _up(to_world: Floats) -> Floats:
    """The rig's axis that is nearest to the world's vertical."""
    upward = np.linalg.solve(to_world[:3, :3], [0.0, 0.0, 1.0])
    axis = int(np.abs(upward).argmax())
    return np.eye(3)[axis] * np.sign(upward[axis])


def _usual_left(up: Floats) -> Floats:
    return np.eye(3)[1 if up[0] else 0]
