"""Reading a control rig's own constraints and bendy bones, for the core to predict what they do."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

from ...core.body.bendy import Bendy, Handle
from ...core.body.mechanisms import LocalCopy, Mechanisms, Rule
from . import copying, curves

KINDS: dict[str, Any] = {
    "COPY_TRANSFORMS": "transforms",
    "COPY_ROTATION": "rotation",
    "COPY_LOCATION": "location",
    "DAMPED_TRACK": "track",
    "STRETCH_TO": "stretch",
}
INFLUENCES = (0.0, 0.25, 0.5, 0.75, 1.0)  # that are tried for one which is animated


def read_mechanisms(rig: Any, is_control: Callable[[str], bool]) -> Mechanisms:
    """Constraints on controls are left out, as are those that follow other objects."""
    choices, copies, animated = defaultdict[str, list[list[Rule]]](list), list[LocalCopy](), _animated_paths(rig)
    for bone in (each for each in rig.pose.bones if each.constraints and not is_control(each.name)):
        for each in (each for each in bone.constraints if each.enabled and each.is_valid and not copying.is_ours(each)):
            is_switched = bool(animated) and any(path.startswith(each.path_from_id()) for path in animated)
            if each.type == "ARMATURE":
                targets = sorted((part for part in each.targets if part.target == rig), key=lambda part: -part.weight)
                rules = [Rule("parent", part.subtarget, float(is_switched or part.weight > 0)) for part in targets]
                if rules and all(rule.target in rig.pose.bones for rule in rules):
                    nothing = [rules[0]._replace(influence=0.0)]
                    rules = rules + nothing if targets[0].weight else nothing + rules
                    choices[bone.name].append(rules if is_switched else rules[:1])
            elif getattr(each, "target", None) != rig or each.subtarget not in rig.pose.bones:
                continue
            else:
                if _copies_channels(bone, each):
                    copies.append(LocalCopy(bone.name, each.subtarget, each.influence, each.type == "COPY_TRANSFORMS"))
                for name, rule in _rules(bone, each):
                    others = [rule._replace(influence=share) for share in INFLUENCES if is_switched]
                    if (rule.influence or others) and not is_control(name):
                        choices[name].append([rule, *others])
    return Mechanisms({name: tuple(product(*each)) for name, each in choices.items()}, tuple(copies))


def read_bendy(rig: Any) -> dict[str, Bendy]:
    """The deforming bones that have segments. Their handles are taken to be automatic."""

    def handle(other: Any, ease: float) -> Handle:
        return Handle(other.name if other else "", bool(other and other.bbone_segments > 1), ease)

    found = {}
    for posed in (each for each in rig.pose.bones if each.bone.use_deform and each.bone.bbone_segments > 1):
        bone = posed.bone
        before = bone.bbone_custom_handle_start or (bone.parent if bone.use_connect else None)
        after = bone.bbone_custom_handle_end or next((each for each in bone.children if each.use_connect), None)
        found[bone.name] = Bendy(
            handle(before, bone.bbone_easein + posed.bbone_easein),
            handle(after, bone.bbone_easeout + posed.bbone_easeout),
        )
    return found


def _is_whole(constraint: Any) -> bool:
    """Whether it acts on all three axes as they are."""
    return all(
        getattr(constraint, f"use_{axis}", True) and not getattr(constraint, f"invert_{axis}", False) for axis in "xyz"
    )


def _copies_channels(bone: Any, constraint: Any) -> bool:
    """Whether it copies in local space, or all of a sibling that lies on the bone, which comes to the same."""
    if constraint.type not in ("COPY_TRANSFORMS", "COPY_ROTATION") or not _is_whole(constraint):
        return False
    if constraint.owner_space == "LOCAL":
        return bool(constraint.target_space == "LOCAL")
    other = constraint.target.pose.bones[constraint.subtarget]
    is_twin = other.parent == bone.parent and np.allclose(other.bone.matrix_local, bone.bone.matrix_local, atol=1e-5)
    return bool(is_twin and len(bone.constraints) == 1 and constraint.influence >= 1 and not other.constraints)


def _rules(bone: Any, constraint: Any) -> Iterator[tuple[str, Rule]]:
    target, influence = constraint.subtarget, constraint.influence
    if constraint.type == "IK" and constraint.chain_count == 2 and constraint.use_tail and bone.parent:
        yield bone.parent.name, Rule("reach", target, influence, lower=bone.name)
        yield bone.name, Rule("track", target, influence)
    elif constraint.type in KINDS and {constraint.owner_space, constraint.target_space} <= {"WORLD", "POSE"}:
        replaces = getattr(constraint, "mix_mode", "REPLACE") == "REPLACE" and not getattr(
            constraint, "use_offset", False
        )
        if replaces and _is_whole(constraint) and getattr(constraint, "track_axis", "TRACK_Y") == "TRACK_Y":
            yield bone.name, Rule(KINDS[constraint.type], target, influence, getattr(constraint, "head_tail", 0.0))


def _animated_paths(rig: Any) -> set[str]:
    """The constraints' settings that are keyed, or driven by a keyed property such as a parent switch."""
    keyed = {path for path, _ in curves.playing(rig)} | set(curves.strip_paths(rig))
    keyed = {path for path in keyed if path.endswith(('"]', ".influence", ".weight"))}
    drivers = rig.animation_data.drivers if keyed else ()
    return keyed | {
        curve.data_path
        for curve in drivers
        if any(target.data_path in keyed for variable in curve.driver.variables for target in variable.targets)
    }
