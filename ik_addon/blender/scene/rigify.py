"""Recognising the limbs and controls of a rig that Rigify generated."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import Bone, Skeleton
from ...core.arrays import Floats
from ...core.body.controls import ControlLimb, ControlRig
from . import overriding, read
from .mechanisms import read_bendy, read_mechanisms

ROOT, BODY, SWITCH, HEAD = "root", "torso", "IK_FK", ("neck", "head")
NAME = re.compile(r"(.*?)((?:[._-][LR])?(?:\.\d+)?)")  # a tag goes between the two parts
TOUCHING = 0.01  # of a bone's length


def control_rig(rig: Any, frames: Floats | None = None) -> ControlRig | None:
    """None for any other rig. Only the controls in use on `frames`, IK or FK, will get keys."""
    bones = rig.pose.bones
    if "rig_id" not in rig.data or BODY not in bones:
        return None
    # The spine's deforming bones are the chain that hangs from the root.
    tops = [
        bone for bone in rig.data.bones if bone.name.startswith("DEF-") and not (bone.parent and bone.parent.parent)
    ]
    if not tops:
        return None
    pelvis = max(tops, key=lambda bone: len(bone.children_recursive))
    limbs = [limb for switch in bones if SWITCH in switch and (limb := _limb(rig, switch, frames))]
    aliases = {
        alias: name
        for limb in limbs
        for name in limb.bones
        for alias in (*_segments(bones, name), _bare(name), _tagged(name, "_fk"), _tagged(name, "_ik"))
        if alias in bones
    }
    driven = frozenset(overriding.moved_bones(rig))
    head, trunk = tuple(name for name in HEAD if name in bones), _trunk(rig, pelvis, set(aliases), driven)
    if HEAD[-1] in trunk:
        aliases |= dict.fromkeys((trunk[HEAD[-1]], "ORG-" + _bare(trunk[HEAD[-1]])), HEAD[-1])
    controls = {name for limb in limbs for name in (*limb.controls, limb.swivel)} - {""}
    # Hands, feet and poles are the controls of a limb that an animator translates.
    free = {name for limb in limbs for name in (_tagged(limb.bones[2], "_ik"), _tagged(limb.bones[0], "_ik_target"))}
    free |= {_tagged(limb.bones[3], "_ik") for limb in limbs if limb.foot == 3}
    mechanisms, bendy = read_mechanisms(rig, is_control), read_bendy(rig)
    tweaked = frozenset(bone for control, bone in trunk.items() if "tweak" in control)
    return ControlRig(
        BODY,
        pelvis.name,
        tuple(limbs),
        trunk,
        aliases,
        driven,
        mechanisms,
        frozenset(controls - free),
        bendy,
        tweaked,
        head,
    )


def is_control(name: str) -> bool:
    return not name.startswith(("ORG-", "DEF-", "MCH-", "VIS_"))


def unsheared(rig: Any, skeleton: Skeleton) -> Skeleton:
    """A bone that copies another's transforms takes no scale from its stretched parent. Channels could not undo it."""
    if "rig_id" not in rig.data:
        return skeleton

    def copies(bone: Bone) -> bool:
        own = rig.pose.bones[bone.name].constraints if bone.connected and bone.name.startswith("DEF-") else ()
        return any(each.type == "COPY_TRANSFORMS" and each.enabled and each.influence >= 1 for each in own)

    bones = (replace(each, inherits_scale="NONE") if copies(each) else each for each in skeleton.bones)
    return replace(skeleton, bones=tuple(bones))


def _limb(rig: Any, switch: Any, frames: Floats | None) -> ControlLimb | None:
    bones = rig.pose.bones

    def goes_on(bone: Any) -> bool:
        """It has an FK control, or is a toe with one control for both FK and IK."""
        shared = bones.get(_bare(bone.name))
        is_toe = shared and shared.parent and shared.parent.name == f"MCH-{shared.name}" and shared.parent.constraints
        return bone.name.startswith("ORG-") and bool(_tagged(bone.name, "_fk") in bones or is_toe)

    chain = [bones.get("ORG-" + switch.name.replace("_parent", ""))]
    while chain[-1] and (below := list(filter(goes_on, chain[-1].children))):
        chain.append(below[0])
    if len(chain) < 3 or _tagged(chain[2].name, "_ik") not in bones:
        return None
    # A paw stands on its fourth bone. Its IK control is there, and a heel control turns the third.
    is_paw = any("MCH-" + _tagged(bone.name, "_ik_socket") in bones for bone in chain[3:5])
    names = [bone.name for bone in chain[: 5 if is_paw else 4]]
    keyed = None if frames is None else read.read_number(rig, f'{switch.path_from_id()}["{SWITCH}"]', frames)
    blend = np.atleast_1d(switch[SWITCH] if keyed is None else keyed)
    controls, swivel = {_bare(name): name for name in names[3:]}, ""
    if blend.max() > 0:
        controls |= {_tagged(name, "_fk"): name for name in names}
    if blend.min() < 1:
        controls |= {_tagged(name, "_ik"): name for name in names[2:]}
        if is_paw:
            controls |= {_tagged(names[2], "_ik"): names[-1], _tagged(names[2], "_heel_ik"): names[2]}
        swivel = _tagged(names[0], "_ik_target" if switch.get("pole_vector") else "_ik")
    controls = {control: name for control, name in controls.items() if control in bones}
    limb = ControlLimb(tuple(names), (2 + is_paw) * (len(names) > 3), controls, swivel * (swivel in bones))
    scaler, lower = (bones.get(tag + _tagged(name, "_ik")) for tag, name in zip(("", "MCH-"), names, strict=False))
    return replace(limb, scaler=scaler.name, stretch=lower.ik_stretch) if swivel and scaler and lower else limb


def _segments(bones: Any, original: str) -> list[str]:
    """The deforming bones that a limb's bone is split into."""
    names = [f"DEF-{_bare(original)}"]
    while (name := f"{names[0]}.{len(names):03}") in bones and f"ORG-{_bare(name)}" not in bones:
        names.append(name)
    return names


def _trunk(rig: Any, pelvis: Any, in_limbs: set[str], driven: frozenset[str]) -> dict[str, str]:
    """The controls outside the limbs, each with the deforming bone that it moves. The face is left as it is."""
    bones, spine = rig.data.bones, [pelvis, *(each for each in pelvis.children_recursive if each.use_connect)]

    def starts_with(control: str, bone: Any) -> bool:
        is_free = control in bones and control not in driven
        return is_free and (bones[control].head_local - bone.head_local).length < TOUCHING * bone.length

    found = {ROOT: ROOT} if pelvis.parent and pelvis.parent.name == ROOT else {}
    found[BODY] = pelvis.name
    found |= {_tagged(bone.name, "_fk"): bone.name for bone in spine if _tagged(bone.name, "_fk") in bones}
    found |= {control: bone.name for control in HEAD for bone in spine if starts_with(control, bone)}
    skull = {HEAD[-1], *(tag + _bare(found.get(HEAD[-1], "")) for tag in ("ORG-", "DEF-"))}
    tips = dict[str, str]()
    for bone in (each for each in bones if each.name.startswith("DEF-") and each not in spine):
        name = _bare(bone.name)
        if bone.name in in_limbs or skull & {each.name for each in bone.parent_recursive}:
            continue
        if name not in (*found, "hips", "chest") and starts_with(name, bone):
            found[name] = bone.name
        elif (original := rig.pose.bones.get("ORG-" + name)) is not None:
            # A tail's FK controls curl each other, so its bones are placed by the tweaks at their ends.
            aims = {each.type: each.subtarget for each in original.constraints if hasattr(each, "subtarget")}
            start, end = aims.get("COPY_TRANSFORMS", original.parent and original.parent.name), aims.get("STRETCH_TO")
            if end and start and is_control(start) and is_control(end) and starts_with(start, bone):
                found[start], tips[end] = bone.name, bone.name
    on_spine = {f"tweak_{_bare(bone.name)}" for bone in spine}
    return {control: bone for control, bone in tips.items() if control not in on_spine} | found


def _bare(name: str) -> str:
    return name.removeprefix("ORG-").removeprefix("DEF-")


def _tagged(name: str, tag: str) -> str:
    return NAME.fullmatch(_bare(name)).expand(rf"\g<1>{tag}\g<2>")
