"""What moves a rig's bones after their keys: Blender's own constraints, IK chains and drivers."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from ...core import Pose
from ...core.arrays import Floats
from ...core.body.controls import ROUNDING, quietened
from ...core.errors import listing
from . import channels, copying, curves


class Driven(NamedTuple):
    """The components of one of a bone's channels that drivers set."""

    bone: str
    channel: str  # "translation", "rotation" or "scale", as a pose has them
    indices: list[int]
    rotation_mode: str
    present: Floats  # its values now, which tell apart the Euler angles of one rotation


def constrained(thing: Any) -> bool:
    return any(each.enabled and each.is_valid and not copying.is_ours(each) for each in thing.constraints)


def moved_bones(rig: Any) -> set[str]:
    """The bones whose channels do not say where they are. An IK constraint moves those above its own, too."""
    holders = {bone.name for bone in rig.pose.bones if bone.constraints and constrained(bone)}
    return holders and holders | (_native_chains(rig) - _rigify_swivels(rig))


def moves_bones(rig: Any) -> bool:
    driven = any(path.startswith("pose.bones[") for path in curves.driven_paths(rig))
    return driven or any(map(constrained, rig.pose.bones))


def driven_channels(rig: Any) -> list[Driven]:
    drivers = rig.animation_data.drivers if rig.animation_data else ()
    indices: dict[str, list[int]] = {}
    for driver in (each for each in drivers if not each.mute and each.driver.is_valid):
        indices.setdefault(driver.data_path, []).append(driver.array_index)
    return [
        Driven(bone.name, channel, indices[path], bone.rotation_mode, np.array(getattr(bone, attribute)))
        for bone in (rig.pose.bones if indices else ())
        for channel, attribute in zip(("translation", "rotation", "scale"), channels.in_use(bone), strict=True)
        if (path := bone.path_from_id(attribute)) in indices
    ]


def with_drivers(solved: Pose, input_pose: Pose, driven: list[Driven]) -> Pose:
    """`solved`, with the driven components as `input_pose` has them. Keys on those have no effect."""
    result = solved
    for name, channel, indices, mode, present in driven:
        bone = solved.skeleton.index(name)
        values, before = (getattr(each, channel)[:, bone].copy() for each in (solved, input_pose))
        if np.array_equal(values, before):
            continue
        if channel == "rotation":
            values, before = (channels.rotation_values(each, mode, present) for each in (values, before))
        values[:, indices] = before[:, indices]
        result = solved.copy() if result is solved else result
        getattr(result, channel)[:, bone] = channels.rotations(values, mode) if channel == "rotation" else values
    return result


def without_results(rig: Any, solved: Pose, input_pose: Pose) -> Pose:
    """A clip that was remade as a whole, but for the bones that only show the result of Blender's constraints."""
    started = {bone.name for chain, _ in passed_on(rig) for bone in chain}  # Blender's IK starts from their keys
    names = moved_bones(rig) - started
    if not names:
        return solved
    bones = list(map(solved.skeleton.index, names))
    result = quietened(solved.copy(), input_pose, bones)
    is_unscaled = np.abs(result.scale - input_pose.scale).max((0, 2)) < ROUNDING
    is_unscaled[bones] = True
    result.scale[:, is_unscaled] = input_pose.scale[:, is_unscaled]
    return result


def defeated(rig: Any, names: Collection[str]) -> list[str]:
    """Warnings of what would defeat keys on these bones."""
    driven, in_chains = curves.driven_paths(rig), _native_chains(rig)
    handled = {bone.name for chain, _ in passed_on(rig) for bone in chain} if names and in_chains else set()
    bones = [rig.pose.bones[name] for name in names if name not in handled]
    solved_again = [bone.name for bone in bones if bone.name in in_chains and bone.name not in _rigify_swivels(rig)]
    moved = [
        bone.name
        for bone in bones
        if bone.name not in in_chains
        and (constrained(bone) or driven & {bone.path_from_id(name) for name in channels.TRANSFORMS})
    ]
    problems = {
        f"Blender's own IK moves {listing(solved_again)} after the stack. Mute it, or solve its target.": solved_again,
        f"Constraints or drivers on {listing(moved)} act on top of the solve. Bake or mute those first.": moved,
    }
    return [message for message, found in problems.items() if found]


def passed_on(rig: Any) -> list[tuple[list[Any], Any]]:
    """The IK chains whose target is a free bone of the rig, which a solve then moves. Rigify has its own way."""
    found = [] if "rig_id" in rig.data else _chains(rig)
    return [
        (chain, each)
        for chain, each in found
        if each.type == "IK" and each.target == rig and (target := rig.pose.bones.get(each.subtarget))
        if chain and not constrained(target) and chain[0] not in target.parent_recursive
    ]


def _chains(rig: Any) -> list[tuple[list[Any], Any]]:
    """Each from its first bone on, with its constraint."""
    return [
        ([bone, *bone.parent_recursive][not getattr(each, "use_tail", True) :][: each.chain_count or None][::-1], each)
        for bone in rig.pose.bones
        for each in bone.constraints
        if each.type in ("IK", "SPLINE_IK") and each.enabled and each.influence > 0
    ]


def _native_chains(rig: Any) -> set[str]:
    return {bone.name for chain, _ in _chains(rig) for bone in chain}


def _rigify_swivels(rig: Any) -> set[str]:
    """Rigify's IK starts from these controls, so keys on them do their job."""
    return {bone.name for bone in rig.pose.bones if bone.custom_shape} if "rig_id" in rig.data else set()
