"""Recognising the limbs and controls of a rig that Rigify generated."""

import re
from typing import Any

import numpy as np

from ...core.arrays import Floats
from ...core.body.controls import ControlLimb, ControlRig
from . import overriding, read

BODY, SWITCH, HEAD = "torso", "IK_FK", ("neck", "head")
NAME = re.compile(r"(.*?)((?:[._-][LR])?(?:\.\d+)?)")  # a tag goes between the two parts


def control_rig(rig: Any, frames: Floats | None = None) -> ControlRig | None:
    """None for any other rig. Only the controls in use on `frames`, IK or FK, will get keys."""
    bones = rig.pose.bones
    if "rig_id" not in rig.data or BODY not in bones:
        return None
    limbs, moves_with, aliases = [], {BODY: BODY}, dict[str, str]()
    for switch in (bone for bone in bones if SWITCH in bone):
        chain = [bones.get("ORG-" + switch.name.replace("_parent", ""))]
        while chain[-1] and (below := [each for each in chain[-1].children if _tagged(each.name, "_fk") in bones]):
            chain.append(below[0])
        if len(chain) < 3 or _tagged(chain[2].name, "_ik") not in bones:
            continue
        names = [bone.name for bone in chain[:4]]
        keyed = None if frames is None else read.read_number(rig, f'{switch.path_from_id()}["{SWITCH}"]', frames)
        blend = np.atleast_1d(switch[SWITCH] if keyed is None else keyed)
        for place, name in enumerate(names):
            bare, forward, inverse = name.removeprefix("ORG-"), _tagged(name, "_fk"), _tagged(name, "_ik")
            aliases |= dict.fromkeys((f"DEF-{bare}", f"DEF-{bare}.001", forward, inverse), name)
            used = [forward] * bool(blend.max() > 0) + [inverse] * bool(blend.min() < 1 and place > 1)
            moves_with |= {control: name for control in used if control in bones}
        swivel = _tagged(names[0], "_ik_target" if switch.get("pole_vector") else "_ik")
        swing = "MCH-" + _tagged(names[0], "_ik_swing")
        limbs.append(
            ControlLimb(tuple(names), (swivel,) * bool(blend.min() < 1 and swivel in bones), swing * (swing in bones))
        )

    # A control's parent can be switched: a mechanism above it follows the chosen bone.
    for control in [*moves_with, *(swivel for limb in limbs for swivel in limb.swivels)]:
        above = bones[control].parent
        for constraint in above.constraints if above else ():
            if constraint.type == "ARMATURE" and constraint.targets:
                chosen = max(constraint.targets, key=lambda target: target.weight)
                # One that follows nothing still stands while the solve moves it.
                moves_with[above.name] = chosen.subtarget if chosen.weight and chosen.subtarget in bones else "root"
    moves_with = {name: leader for name, leader in moves_with.items() if leader in bones}
    driven = frozenset(bone.name for bone in bones if overriding.constrained(bone))
    head, steadied = tuple(name for name in HEAD if name in bones), []
    if HEAD[-1] in head:
        own, above = bones[HEAD[-1]].bone, bones[HEAD[-1]].parent
        twins = (bone.name for bone in rig.data.bones if (bone.tail_local - own.tail_local).length < 0.01 * own.length)
        aliases |= {name: own.name for name in twins if name.startswith(("DEF-", "ORG-"))}
        moves_with[own.name] = own.name
        copies = (
            each for each in (above.constraints if above else ()) if each.type == "COPY_ROTATION" and each.enabled
        )
        steadied = [(above.name, each.subtarget, each.influence) for each in copies if each.subtarget in bones]
    return ControlRig(BODY, tuple(limbs), moves_with, aliases, driven, head, tuple(steadied)) if limbs else None


def _tagged(original: str, tag: str) -> str:
    return NAME.fullmatch(original.removeprefix("ORG-")).expand(rf"\g<1>{tag}\g<2>")
