"""Turning what foot planting detected into things that can be edited: legs, contact keys and footprints."""

from typing import Any, NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from ...core import Contact, FootPlant, Footprint, IKError, Target, Touch
from ...core.arrays import UP, Bools, Floats, cross, norm, perpendicular, runs
from ...core.body.anatomy import anatomy_of, find_legs
from ...core.constraints.foot_plant import PLANTED_ABOVE, legs_of
from ...core.outcome import Outcome, Step
from .. import compat
from ..live import state
from ..scene import curves, gather, timing
from ..scene.gather import Clip
from ..storage import stored
from ..storage.objects import new_object
from .inputs import Input, as_shown, input_of
from .pin import pin

EASE = 0.15  # seconds in which the pin on a picked hand fades in and out


class Bar(NamedTuple):
    """One contact, from its first frame to its last."""

    entry: int
    part: str
    first: float
    last: float
    kind: str  # "found", "keyed", "set" or "faulty"
    on: str = ""  # an object of the set. Such a contact follows from where that stands, and has no keys


def bars(rig: Any) -> list[Bar]:
    """The contacts of the live preview, those of the feet first. Keyed ones are as their keys have them now."""
    preview, found = state.states.get(rig.session_uid), list[Bar]()
    if not (preview and preview.clip and len(preview.entries) == len(rig.ik_stack.entries)):
        return found
    frames = preview.clip.frames
    for index, (entry, solved) in enumerate(zip(rig.ik_stack.entries, preview.entries, strict=True)):
        if entry.type != FootPlant.type_name or solved.report is None:
            continue
        outcome = solved.report.outcome
        for _, part in sorted({(not step.is_foot, step.foot) for step in outcome.steps if not step.on}):
            item = _item(entry.foot_plant, preview.clip, part)
            curve = item and len(compat.curves(rig)) and compat.curves(rig).find(item.path_from_id("contact"))
            rests = curves.sample(curve, frames) > PLANTED_ABOVE if curve else _rests(outcome.steps, part, len(frames))
            for run in runs(rests):
                kind = "faulty" if is_faulty(outcome, part, run) else "keyed" if curve else "found"
                found.append(Bar(index, part, float(frames[run.start]), float(frames[run.stop - 1]), kind))
        for step in (each for each in outcome.steps if each.on):
            first, last = step.frames[[0, -1]]
            kind = "faulty" if is_faulty(outcome, step.foot, slice(first, last + 1)) else "set"
            found.append(Bar(index, step.foot, float(frames[first]), float(frames[last]), kind, step.on))
    return found


def is_faulty(outcome: Outcome, part: str, frames: slice) -> bool:
    return any(each.finding.part == part and each.finding.overlaps(frames) for each in outcome.faults)


def retime(rig: Any, index: int, part: str, frame: float, start_by: int, end_by: int) -> None:
    """Move the ends of the `part`'s contact on a `frame`. Its other contacts are keyed as they are."""
    own, preview = [each for each in bars(rig) if (each.entry, each.part) == (index, part)], state.of(rig)
    chosen = next((each for each in own if each.first - 0.5 <= frame <= each.last + 0.5), None)
    if chosen is None or preview.clip is None or (outcome := preview.entries[index].stage.outcome) is None:
        raise IKError(f'"{part}" has no contact on frame {frame:g}. Give a frame of one of its bars in the Timeline.')
    if chosen.on:
        raise IKError(f'"{part}" rests on "{chosen.on}" for as long as the clip keeps it still there. Retime its keys.')
    if chosen.first + start_by > chosen.last + end_by:
        raise IKError("the contact would end before it starts. Move its ends by less.")
    clip, group = preview.clip, rig.ik_stack.entries[index].foot_plant
    if not _item(group, clip, part):
        if any(step.is_foot and step.foot == part for step in outcome.steps):
            _list_legs(rig, group, as_shown(rig, index))
        else:
            stored.write_group(group.touches.add(), Touch(part))
    rests = np.zeros(len(clip.frames), bool)
    for bar in (each for each in own if not each.on):
        first, last = (bar.first + start_by, bar.last + end_by) if bar is chosen else (bar.first, bar.last)
        rests |= (clip.frames > first - 1e-3) & (clip.frames < last + 1e-3)
    _key(_item(group, clip, part), part, clip.frames, rests)


def handle_of(rig: Any, index: int, part: str, frame: float) -> Any:
    """An Empty that moves the `part`'s contact on a `frame`: a footprint, or a pin for a hand. Others have none.

    A forearm's contact is its hand's too, since a small hand is no part of its own.
    """
    planted = _planted(as_shown(rig, index + 1))
    frames, skeleton = planted.clip.frames, planted.pose.skeleton
    (at,) = gather.at_frame(frames, frame)
    step = next((each for each in planted.outcome.steps if each.foot == part and at in each.frames), None)
    if step is None:
        raise IKError(f'"{part}" has no contact on frame {frame:g}. Give a frame of one of its bars in the Timeline.')
    if step.is_foot:
        return _footprint(rig, rig.ik_stack.entries[index].foot_plant, frames, step)
    arms = anatomy_of(planted.pose, planted.clip.skin(rig), needs_legs=False).arms
    hand = next((skeleton.names[arm.wrist] for arm in arms if skeleton.index(part) in skeleton.subtree(arm.elbow)), "")
    if not hand:
        return None
    for entry in (each for each in rig.ik_stack.entries[index:] if each.type == Contact.type_name and not each.mute):
        share = planted.scene().sample(stored.read_entry(entry, frames).influence)[at]
        if entry.contact.bone == hand and entry.contact.target.object and share >= 1:
            return entry.contact.target.object
    first, last = frames[step.frames[[0, -1]]].round().astype(int).tolist()
    pin(rig, hand, first, last, round(EASE * timing.key_rate()))
    return rig.ik_stack.entries[-1].contact.target.object


def _item(group: Any, clip: Clip, part: str) -> Any:
    """The leg or the touch that a Foot Plant lists for a part."""
    listed = [*((each.foot, each) for each in group.legs), *((each.bone, each) for each in group.touches)]
    return next((item for bone, item in listed if clip.solved_name(bone) == part), None)


def _rests(steps: tuple[Step, ...], part: str, count: int) -> Bools:
    rests = np.zeros(count, bool)
    for step in (each for each in steps if each.foot == part and not each.on):
        rests[step.frames] = True
    return rests


def _key(item: Any, name: str, frames: Floats, rests: Bools) -> None:
    item.name = name  # a list that an earlier release filled has no names
    changes = np.flatnonzero(np.diff(rests * 1, prepend=-1))
    stored.key_setting(item, "contact", frames[changes], rests[changes] * 1.0, curves.CONSTANT)


def list_legs(rig: Any, index: int) -> None:
    _list_legs(rig, rig.ik_stack.entries[index].foot_plant, input_of(rig, index))


def _list_legs(rig: Any, group: Any, entry_input: Input) -> None:
    controls, known = entry_input.clip.controls, {leg.foot for leg in group.legs}
    found: Any = legs_of(controls) if controls else find_legs(entry_input.pose, entry_input.clip.skin(rig))
    for leg in found:
        if leg.foot not in known:
            stored.write_group(group.legs.add(), leg)


def key_contacts(rig: Any, index: int) -> int:
    """Key each part's Contact on the first frame of every rest and every lift. Returns the number of rests."""
    planted, group = _planted(input_of(rig, index + 1)), rig.ik_stack.entries[index].foot_plant
    frames, steps = planted.clip.frames, tuple(each for each in planted.outcome.steps if not each.on)
    if not group.legs and any(step.is_foot for step in steps):
        list_legs(rig, index)
    for bone in sorted({step.foot for step in steps if not step.is_foot} - {each.bone for each in group.touches}):
        stored.write_group(group.touches.add(), Touch(bone))
    for item, bone in [*((each, each.foot) for each in group.legs), *((each, each.bone) for each in group.touches)]:
        _key(item, bone, frames, _rests(steps, planted.clip.solved_name(bone), len(frames)))
    return len(steps)


def grab_footprint(rig: Any, index: int, bone: str) -> Any:
    """An Empty that places the present stance: of the leg that `bone` is in, else of the flattest foot."""
    planted, group = _planted(input_of(rig, index + 1)), rig.ik_stack.entries[index].foot_plant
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
    return _footprint(rig, group, frames, step)


def _footprint(rig: Any, group: Any, frames: Floats, step: Step) -> Any:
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


def _planted(planted: Input) -> Input:
    if planted.outcome is None or not planted.outcome.steps:
        raise IKError("this entry plants no foot. Unmute it, and mend what its panel says.")
    return planted
