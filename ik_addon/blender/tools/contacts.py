"""Turning what foot planting detected into things that can be edited: legs, contact keys and footprints."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...core import Footprint, IKError, Target, Touch
from ...core.arrays import UP, cross, norm, perpendicular
from ...core.body.anatomy import find_legs
from ...core.constraints.foot_plant import legs_of
from ...core.outcome import Step
from ..scene import curves, gather
from ..storage import stored
from ..storage.objects import new_object
from .inputs import Input, input_of


def list_legs(rig: Any, index: int) -> None:
    entry_input, listed = input_of(rig, index), rig.ik_stack.entries[index].foot_plant.legs
    controls, known = entry_input.clip.controls, {leg.foot for leg in listed}
    found: Any = legs_of(controls) if controls else find_legs(entry_input.pose, entry_input.clip.skin(rig))
    for leg in found:
        if leg.foot not in known:
            stored.write_group(listed.add(), leg)


def key_contacts(rig: Any, index: int) -> int:
    """Key each part's Contact on the first frame of every rest and every lift. Returns the number of rests."""
    planted, group = _planted(rig, index), rig.ik_stack.entries[index].foot_plant
    frames, steps = planted.clip.frames, planted.outcome.steps
    if not group.legs and any(step.is_foot for step in steps):
        list_legs(rig, index)
    for bone in sorted({step.foot for step in steps if not step.is_foot} - {each.bone for each in group.touches}):
        stored.write_group(group.touches.add(), Touch(bone))
    for item, bone in [*((each, each.foot) for each in group.legs), *((each, each.bone) for each in group.touches)]:
        item.name, down = bone, np.zeros(len(frames))  # a list that an earlier release filled has no names
        for step in steps:
            down[step.frames] += step.foot == planted.clip.solved_name(bone)
        changes = np.flatnonzero(np.diff(down.clip(max=1), prepend=-1))
        stored.key_setting(item, "contact", frames[changes], down[changes].clip(max=1), curves.CONSTANT)
    return len(planted.outcome.steps)


def grab_footprint(rig: Any, index: int, bone: str) -> Any:
    """An Empty that places the present stance: of the leg that `bone` is in, else of the flattest foot."""
    planted, group = _planted(rig, index), rig.ik_stack.entries[index].foot_plant
    frames, skeleton = planted.clip.frames, planted.pose.skeleton
    (now,) = gather.at_frame(frames, bpy.context.scene.frame_current_final)
    bone = planted.clip.solved_name(bone)

    def is_own(step: Step) -> bool:
        foot = skeleton.index(step.foot)
        return bone in (skeleton.names[each] for each in skeleton.lineage(foot)[-3:] + skeleton.subtree(foot))

    stances = [step for step in planted.outcome.steps if step.is_foot]
    if not stances:
        raise IKError("this entry plants no foot. Key a leg's Contact if one should be planted.")
    steps = list(filter(is_own, stances)) or stances
    step = min(steps, key=lambda each: (np.abs(each.frames - now).min(), abs(each.flattest - now)))
    for each in group.footprints:
        if each.foot == step.foot and gather.at_frame(frames, each.frame)[0] in step.frames and each.place.object:
            return each.place.object

    frame, forward = round(frames[step.flattest]), perpendicular(UP, step.forward)
    centre = np.array([*step.sole.mean(0)[:2], step.sole[:, 2].min()])
    thing = new_object(rig, f"{step.foot} Print {frame}", shape="ARROWS", size=float(norm(step.sole - centre).max()))
    thing.rotation_mode, thing.lock_rotation, thing.lock_location = "XYZ", (True, True, False), (False, False, True)
    thing.matrix_world = Matrix([*np.column_stack([cross(forward, UP), forward, UP, centre]).tolist(), [0, 0, 0, 1]])
    stored.write_group(group.footprints.add(), Footprint(step.foot, frame, Target(thing.name)))
    return thing


def _planted(rig: Any, index: int) -> Input:
    planted = input_of(rig, index + 1)
    if planted.outcome is None or not planted.outcome.steps:
        raise IKError("this entry plants no foot. Unmute it, and mend what its panel says.")
    return planted
