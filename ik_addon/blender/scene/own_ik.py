"""Recognising the controls of a rig that has IK constraints of its own, as MMD's and hand-made game rigs do."""

from typing import Any

from ...core.body.own_ik import OwnIK, Reach
from . import copying, overriding

COPIES = ("COPY_ROTATION", "COPY_TRANSFORMS")


def own_ik(rig: Any) -> OwnIK | None:
    """None if no chain follows a bone of the rig that can be keyed."""
    found = overriding.passed_on(rig)
    if not found:
        return None
    bones = rig.pose.bones
    copied = [
        (each.subtarget, bone.name)
        for bone in bones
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
    turned = [each for each in copied if each[0] not in moved and not bones[each[0]].bone.use_deform]
    controls = {each.control for each in reaches}
    return OwnIK(
        tuple(reaches),
        tuple(each for each in turned if each[0] not in controls),
        {name: copy for name, copy in shown_by.items() if name in chained},
        frozenset(moved - chained),
    )


def _is_long(found: list[tuple[list[Any], Any]], target: str) -> bool:
    """Whether a limb follows it, and not just a foot or a toe."""
    return any(constraint.subtarget == target and len(chain) > 1 for chain, constraint in found)
