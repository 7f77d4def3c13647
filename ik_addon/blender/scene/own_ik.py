"""Recognising the controls of a rig that has IK constraints of its own, as MMD's and hand-made game rigs do."""

from typing import Any

import numpy as np

from ...core.body.own_ik import Follower, OwnIK, Reach
from . import copying, overriding

COPIES = ("COPY_ROTATION", "COPY_TRANSFORMS")


def own_ik(rig: Any) -> OwnIK | None:
    """None if no chain follows a bone of the rig that can be keyed, and no bone takes another's rotation."""
    found, followers = overriding.passed_on(rig), [] if "rig_id" in rig.data else _followers(rig)
    if not (found or followers):
        return None
    bones = rig.pose.bones
    shadows = {each.subtarget for follower in followers for each in bones[follower.bone].constraints if _share(each)}
    copied = [
        (each.subtarget, bone.name)
        for bone in bones
        if bone.name not in shadows or bone.bone.use_deform
        for each in bone.constraints
        if each.type in COPIES and each.enabled and each.influence and not copying.is_ours(each)
        if each.target == rig and each.subtarget in bones and each.target_space == each.owner_space != "LOCAL"
    ]
    shown_by = {source: copy for source, copy in copied if bones[copy].bone.use_deform > bones[source].bone.use_deform}
    reaches, taken = [], set[str]()
    targets = {constraint.subtarget for _, constraint in found}
    for chain, constraint in sorted(found, key=lambda each: len(bones[each[1].subtarget].parent_recursive)):
        control, ancestors = bones[constraint.subtarget], {each.name for each in chain[0].parent_recursive}
        others = targets - {control.name, *(each.name for each in control.children_recursive)}
        # A foot roll puts the target at the end of a row of pivots, whose top is what an animator moves.
        while (above := control.parent) and above.name not in ancestors | taken and not overriding.constrained(above):
            if any(
                each.name in others and len(chain) > 1 and _is_long(found, each.name)
                for each in above.children_recursive
            ):
                break
            control = above
        taken |= {each.name for each in (control, *bones[constraint.subtarget].parent_recursive)}
        last = bones[shown_by.get(chain[-1].name, chain[-1].name)]
        below = [
            each
            for each in last.children
            if (each.bone.head_local - last.bone.tail_local).length < 0.1 * last.bone.length
        ]
        # The foot may be the target itself, under the root.
        below = below or [bones[constraint.subtarget]] * bones[constraint.subtarget].bone.use_deform
        end = max(below, key=lambda each: each.bone.use_deform) if below and len(chain) > 1 else last
        pole = constraint.pole_subtarget * (constraint.pole_target == rig and constraint.pole_subtarget in bones)
        reaches.append(Reach(tuple(each.name for each in chain), end.name, constraint.subtarget, control.name, pole))
    chained, moved = {name for each in reaches for name in each.chain}, overriding.moved_bones(rig)
    # Without IK, keys on any other constrained bone are left for the bake to warn of.
    leading = [bones[each.bone] for each in followers if each.is_twin or bones[each.bone].children]
    driven = moved - chained if found else moved & {each.name for bone in leading for each in (bone, *bone.children)}
    turned = [each for each in copied if each[0] not in moved and not bones[each[0]].bone.use_deform]
    controls = {each.control for each in reaches}
    return OwnIK(
        tuple(reaches),
        tuple(each for each in turned if each[0] not in controls),
        {name: copy for name, copy in shown_by.items() if name in chained},
        frozenset(driven),
        tuple(followers),
    )


def _followers(rig: Any) -> list[Follower]:
    bones, found = rig.pose.bones, []
    for bone in (bones[each.name] for each in rig.data.bones):
        for each in (each for each in bone.constraints if each.enabled and each.is_valid):
            if (share := _share(each)) and each.target == rig and each.subtarget in bones:
                leader = _leader(bones[each.subtarget])
                is_on = (leader.bone.head_local - bone.bone.head_local).length < 0.1 * leader.bone.length
                is_twin = is_on and abs(share - 1) < 1e-3 and leader not in bone.parent_recursive
                found.append(Follower(bone.name, leader.name, share, is_twin))
    return found


def _share(constraint: Any) -> float:
    """How much of its target's local rotation a constraint passes on, alike for all axes; zero for any other kind."""
    if constraint.type not in ("COPY_ROTATION", "TRANSFORM"):
        return 0.0
    if constraint.owner_space != "LOCAL" or not constraint.target_space.startswith("LOCAL"):
        return 0.0

    def of_axes(pattern: str) -> Any:
        return np.array([getattr(constraint, pattern.format(axis)) for axis in "xyz"])

    if constraint.type == "COPY_ROTATION":
        shares = of_axes("use_{}") * np.where(of_axes("invert_{}"), -1.0, 1.0)
    elif constraint.map_from == constraint.map_to == "ROTATION":
        given, taken = (of_axes(end + "_max_{}_rot") - of_axes(end + "_min_{}_rot") for end in ("from", "to"))
        shares = taken / np.where(given, given, np.inf) * (of_axes("map_to_{}_from") == ["X", "Y", "Z"])
    else:
        return 0.0
    return float(shares[0] * constraint.influence) if np.ptp(shares) < 1e-3 else 0.0


def _leader(target: Any) -> Any:
    """Where their axes differ, mmd_tools goes through a shadow bone, which copies a dummy under the real leader."""
    for each in (each for each in target.constraints if each.type == "COPY_TRANSFORMS" and each.enabled):
        if each.target == target.id_data and (dummy := each.target.pose.bones.get(each.subtarget)) and dummy.parent:
            return dummy.parent if not dummy.bone.use_deform or dummy.name.startswith("_dummy_") else target
    return target


def _is_long(found: list[tuple[list[Any], Any]], target: str) -> bool:
    """Whether a limb follows it, and not just a foot or a toe."""
    return any(constraint.subtarget == target and len(chain) > 1 for chain, constraint in found)
