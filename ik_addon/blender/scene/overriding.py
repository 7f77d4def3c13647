"""What in a rig would defeat the keys that a solve gives it."""

from collections.abc import Collection
from typing import Any

from ...core.errors import listing
from . import channels, curves, read


def defeated(rig: Any, names: Collection[str]) -> list[str]:
    driven, in_chains = curves.driven_paths(rig), _native_chains(rig)
    bones = [rig.pose.bones[name] for name in names]
    solved_again = [bone.name for bone in bones if bone.name in in_chains and bone.name not in _rigify_swivels(rig)]
    moved = [
        bone.name
        for bone in bones
        if bone.name not in in_chains
        and (read.constrained(bone) or driven & {bone.path_from_id(name) for name in channels.TRANSFORMS})
    ]
    problems = {
        f"Blender's own IK moves {listing(solved_again)} after the stack. Mute it, or solve its target.": solved_again,
        f"Constraints or drivers on {listing(moved)} act on top of the solve. Bake or mute those first.": moved,
    }
    return [message for message, found in problems.items() if found]


def _native_chains(rig: Any) -> set[str]:
    found = set()
    for bone in rig.pose.bones:
        for each in bone.constraints:
            if each.type in ("IK", "SPLINE_IK") and each.enabled and each.influence > 0:
                chain = [bone, *bone.parent_recursive][not getattr(each, "use_tail", True) :]
                found |= {member.name for member in chain[: each.chain_count or None]}
    return found


def _rigify_swivels(rig: Any) -> set[str]:
    """Rigify's IK starts from these controls, so keys on them do their job."""
    return {bone.name for bone in rig.pose.bones if bone.custom_shape} if "rig_id" in rig.data else set()
