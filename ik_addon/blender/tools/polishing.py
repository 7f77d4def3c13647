"""Polish: the bake becomes the source, under a layer to key in, and Two-Bone entries hold what rests where it is."""

import json
from typing import Any

import numpy as np

from ...core import Contact, FootPlant, Keys, TwoBone
from ...core.arrays import Bools, Floats, norm, runs
from ...core.body.anatomy import anatomy_of
from ...core.constraints.foot_plant import legs_of
from ...core.text import shortened
from .. import compat, notices
from ..baking.bake import bake, check_rig
from ..files import final_takes, readying
from ..live import schedule
from ..scene import curves, gather, read, timing, write
from ..scene.clips import Playing
from ..scene.gather import Clip
from ..storage import actions, edits, layers, objects, origins, orphans, stored, strips
from ..storage.frames import clip_frames, stack_frames
from .entries import remove

TRACK = "IK Stack Polished"
EASE = 0.15  # seconds in which a hand's hold fades in before a contact, and out after it
KEPT_FACTS = ("stances", "placed", "loop", "travel_taken_out")


def polish(rig: Any) -> list[str]:
    """Returns the bones that are held."""
    check_rig(rig)
    if not actions.playing_bake(rig):
        schedule.refresh()
        bake(rig)
    baked, entries = actions.playing_bake(rig), stored.entries(rig)
    active = [index for index, each in enumerate(entries) if not each.mute]
    facts, stances = baked[actions.MARK].to_dict(), _stances(rig, baked)
    is_retimed = "retimed" in facts
    # Planting stays live only where nothing was done to its result, which it might undo.
    planting = active[-1] if active and entries[active[-1]].type == FootPlant.type_name and not is_retimed else None
    own_legs = () if planting is None else stored.read_group(FootPlant, entries[planting].foot_plant, None).legs
    pinned = [] if is_retimed else _pinned(rig)

    source = facts.get("source")
    take = final_takes.take_name(rig, baked, source) or readying.name_of(rig, source or baked)
    earlier = [each.name for each in (*final_takes.made_from(baked), source) if each]
    with notices.collected():  # that the bake becomes the clip is what was asked for
        orphans.adopt_playing(rig, "you polish it")
    kept = {name: facts[name] for name in KEPT_FACTS if name in facts}
    baked[origins.POLISHED] = json.dumps(kept | {"take": take, "earlier": earlier})
    for entry in entries:
        entry.mute, entry.report, entry.expanded = True, "", False
    clip = gather.read_clip(rig, clip_frames(rig))
    legs, arms = _limbs(rig, clip, own_legs)
    held = [_hold(rig, clip, leg, None) for leg in legs]
    for arm in arms:
        hand = {clip.pose.skeleton.names[bone] for bone in clip.pose.skeleton.subtree(clip.pose.skeleton.index(arm[2]))}
        rests = np.zeros(len(clip.frames), bool)
        for name, first, last in (*stances, *pinned):
            rests |= (clip.solved_name(name) in hand) & (clip.frames >= first - 1e-3) & (clip.frames <= last + 1e-3)
        if rests.any():
            held.append(_hold(rig, clip, arm, rests))
    if planting is not None:
        stored.entries(rig)[planting].mute = False
        stored.move_item(rig, stored.entries(rig), planting, len(stored.entries(rig)) - 1)
    remove(rig, stored.entries(rig), [index for index, each in enumerate(stored.entries(rig)) if _is_spent(each)])
    _add_layer(rig, take, clip.frames)
    rig.ik_stack.live = True
    edits.touch(rig)
    return held


def _is_spent(entry: Any) -> bool:
    """A hold of an earlier polish, which the bake has taken in."""
    tip, target = entry.two_bone.tip, entry.two_bone.target.object
    return bool(entry.mute and entry.name == _name(tip) and target and target.name.startswith(f"{tip} Hold"))


def _name(tip: str) -> str:
    return f"Hold {tip.rpartition(':')[2]}"


def _stances(rig: Any, baked: Any) -> list[tuple[str, float, float]]:
    """Each part that rests, with the first and last frame of the scene on which it does."""
    found = baked[actions.MARK].get("stances", ())
    ends = strips.in_scene(rig, np.array([(each["first"], each["last"]) for each in found], float).reshape(-1, 2))
    return [(each["foot"], min(own), max(own)) for each, own in zip(found, ends, strict=True)]


def _pinned(rig: Any) -> list[tuple[str, float, float]]:
    """The same for the bones that a Contact or a Two-Bone entry holds to something other than the body."""
    found, frames = [], stack_frames(rig)
    parts = {Contact.type_name: "bone", TwoBone.type_name: "tip"}
    for own in (each for each in stored.entries(rig) if each.type in parts and not each.mute):
        group, share = getattr(own, own.type), stored.read_entry(own, frames).influence
        target, bone = group.target.object, getattr(group, parts[own.type])
        if target != rig and not read.carrier(target, rig):
            shares = np.interp(frames, share.frames, share.values) if isinstance(share, Keys) else share + 0 * frames
            found += [(bone, frames[run.start], frames[run.stop - 1]) for run in runs(shares >= 1)]
    return found


def _limbs(rig: Any, clip: Clip, legs: Any) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
    """The root, middle and tip of each leg and of each arm."""
    if clip.controls:
        arms = [tuple(limb.bones) for limb in clip.controls.limbs if len(limb.bones) == 3]
        return [(leg.hip, leg.knee, leg.foot) for leg in legs_of(clip.controls)], arms
    anatomy, names = anatomy_of(clip.pose, clip.skin(rig), legs, needs_legs=False), clip.pose.skeleton.names
    jointed = [leg.joints for leg in anatomy.legs if len(leg.joints) > 2 and leg.joints[-1] < len(names)]
    return (
        [(names[joints[0]], names[joints[1]], names[joints[-1]]) for joints in jointed],
        [tuple(names[bone] for bone in arm) for arm in anatomy.arms],
    )


def _hold(rig: Any, clip: Clip, limb: tuple[str, ...], rests: Bools | None) -> str:
    """Add an entry that keeps a limb's tip on its path: where it `rests`, or else on all frames."""
    bones, tip = list(map(clip.pose.skeleton.index, limb)), limb[2]
    size = float(norm(np.diff(clip.pose[:1].heads(bones)[0], axis=0)).sum())
    thing = objects.new_object(rig, f"{tip} Hold", shape="CUBE", size=0.08 * size)
    with objects.rekeying(thing):
        write.write_object(thing, clip.pose.world_matrices(bones[2:])[:, 0], clip.frames)
    entry = stored.add_entry(rig, TwoBone.type_name)
    group, entry.name, entry.expanded = entry.two_bone, _name(tip), False
    group.root, group.middle, group.tip = limb
    group.target.object, group.match_rotation = thing, 1.0
    if rests is not None and not rests.all():
        keys = _influence(clip.frames, rests)
        stored.key_setting(entry, "influence", list(keys), list(keys.values()), curves.BEZIER)
    return tip


def _influence(frames: Floats, rests: Bools) -> dict[float, float]:
    ease, keys = max(round(EASE * timing.key_rate()), 1), dict[float, float]()
    for run in runs(rests):
        first, last = frames[run.start], frames[run.stop - 1]
        if keys and max(keys) >= first - ease:  # too soon after the last contact to let go
            del keys[max(keys)]
        else:
            keys[first - ease] = 0.0
        keys |= {first: 1.0, last: 1.0, last + ease: 0.0}
    return keys


def _add_layer(rig: Any, take: str, frames: Floats) -> None:
    """Make the active Action one that combines with all under it. A layer that the user has begun stays active."""
    playing = Playing.of(rig)
    if playing.action and playing.blend == "COMBINE":
        return
    if playing.action:
        layers.push_down(rig, TRACK, playing, frames)
    compat.play_new(rig, shortened(f"{take} Polish"))
    rig.animation_data.action_blend_type, rig.animation_data.action_influence = "COMBINE", 1.0
