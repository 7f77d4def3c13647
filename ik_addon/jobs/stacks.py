"""Fitting a stack to what the call and the input bring."""

import math
from dataclasses import replace
from typing import Any

import bpy

from ..blender.storage import stored
from ..core import (
    Cycle,
    Entry,
    FootPlant,
    FullBody,
    Gait,
    HandPose,
    IKError,
    Mirror,
    Retarget,
    Retime,
    RootMotion,
    Smooth,
    Stack,
)
from ..core.constraints import order
from ..core.inspection import Limits
from .calls import Job
from .inputs import Extras


def completed(stack: Stack, rig: Any, extras: Extras, job: Job) -> Stack:
    """The stack to solve. An empty one plants the body."""
    stack = stack if stack.entries else replace(stack, entries=(Entry(FootPlant(parts="body")),))
    if job.smooth and not _has(stack, Smooth):
        after = max(
            (n for n, entry in enumerate(stack.entries, 1) if isinstance(entry.constraint, Retarget)), default=0
        )
        stack = replace(stack, entries=(*stack.entries[:after], Entry(Smooth()), *stack.entries[after:]))
    if job.root_motion == "keep" and job.root_start == "origin" and not job.engine:  # whose export places the take
        is_new = not _has(stack, RootMotion)
        stack = replace(stack, entries=(*stack.entries, *[Entry(RootMotion("keep"))] * is_new))
        stack = with_settings(stack, RootMotion, start="origin")
    elif job.root_motion != "keep":
        mode, start = job.root_motion.replace("-", "_"), job.root_start or "keep"
        last = Entry(RootMotion(mode, job.root_turning, axes=job.root_axes, height=job.root_height, start=start))
        stack = replace(
            stack, entries=(*(each for each in stack.entries if not isinstance(each.constraint, RootMotion)), last)
        )
    stack = for_a_game(stack, job)
    if job.fit_steps:
        if not _has(stack, FootPlant):
            raise IKError("the stack plants no feet, so there are no steps to fit. Add a foot_plant to it.")
        stack = with_settings(stack, FootPlant, fit_steps=True)
    stack = with_settings(stack, FootPlant, **planting_flags(job))
    stack = with_settings(stack, FootPlant | Gait, ground=extras.ground) if extras.ground else stack
    stack = on_own_joints(stack, rig) if extras.recipe else stack
    stack = driven_by(stack, extras.source.name) if extras.source else stack
    stack = with_settings(stack, Retarget, relax_hands=False) if job.hands == "keep" else stack
    if extras.pairs is not None:
        if not _has(stack, Retarget):
            raise IKError("there is nothing to retarget with the map. Give a --source.")
        stack = with_settings(stack, Retarget, pairs=extras.pairs)
    if job.self_collision and not (_has(stack, Retarget) or _has(stack, FootPlant)):
        raise IKError("--self-collision is a setting of retarget and foot_plant. Add one of them to the stack.")
    stack = with_settings(stack, Retarget, **collision_flags(job))
    if job.arm_spacing:
        if not _has(stack, Retarget):
            raise IKError("--arm-spacing is for a retarget. Give a --source.")
        stack = with_settings(stack, Retarget, arm_spacing=math.radians(job.arm_spacing))
    if not extras.capture:
        return stack
    if not any(isinstance(each.constraint, FullBody) and each.constraint.markers for each in stack.entries):
        raise IKError("the stack ties no markers to bones. Give a --recipe whose full_body lists them.")
    return with_settings(stack, FullBody, capture=extras.capture.name)


def for_a_game(stack: Stack, job: Job) -> Stack:
    """With the entries that the call's flags stand for. One that the stack has already takes the flags' values."""
    for kind, values in game_flags(job).items():
        if not _has(stack, kind):
            index = order.place_for(kind, [entry.constraint for entry in stack.entries])
            stack = replace(stack, entries=(*stack.entries[:index], Entry(kind()), *stack.entries[index:]))
        stack = with_settings(stack, kind, **values)
    return stack


def game_flags(job: Job) -> dict[type, dict[str, Any]]:
    speed, wanted = 0.0 if job.walk_along else job.speed, dict[type, dict[str, Any]]()
    if job.hands not in (None, "keep"):
        wanted[HandPose] = {"pose": job.hands}
    if job.mirror:
        wanted[Mirror] = {}
    if job.loop or job.find_loop:
        wanted[Cycle] = {"find": job.find_loop, "first": 0, "last": 0} if job.frames or job.source_frames else {}
        wanted[Cycle] |= {"direction": job.direction} if job.direction else {}
    if job.fps or job.length or speed:
        pace = {"length": job.length, "speed": speed} if job.length or speed else {}
        wanted[Retime] = pace | ({"fps": job.fps} if job.fps else {})
    return wanted


def planting_flags(job: Job) -> dict[str, Any]:
    """The settings that the call gives. Its limits are in millimetres, and zero would stand for the usual one."""
    unit = 1000 * bpy.context.scene.unit_settings.scale_length
    given = {name: getattr(job, name) for name in map("max_{}".format, Limits._fields)}
    limits = {name: max(mm, 1e-3) / unit for name, mm in given.items() if mm is not None}
    return (
        limits
        | {name: value for name in ("trust", "no_sliding", "touch") if (value := getattr(job, name))}
        | ({"touch": job.carry} if job.carry and not job.touch else {})
        | collision_flags(job)
    )


def collision_flags(job: Job) -> dict[str, Any]:
    return {name: value for name in ("self_collision", "soft_parts") if (value := getattr(job, name)) is not None}


def _has(stack: Stack, kind: type) -> bool:
    return any(isinstance(entry.constraint, kind) for _, entry in stack.active())


def driven_by(stack: Stack, source: str) -> Stack:
    """The stack, starting with a retarget from this armature if it has none."""
    if not any(isinstance(entry.constraint, Retarget) for entry in stack.entries):
        stack = replace(stack, entries=(Entry(Retarget(contacts=True, touching=True)), *stack.entries))
    return with_settings(stack, Retarget, source=source)


def on_own_joints(stack: Stack, rig: Any) -> Stack:
    """A recipe on a rig that brings joints and servos of its own, as a robot does, keeps those that it does not set."""
    joints = {joint.bone: joint for joint in (*stored.read_joints(rig), *stack.joints)}
    stored_gait = next(
        (stored.read_group(Gait, each.gait, None) for each in stored.entries(rig) if each.type == Gait.type_name), None
    )

    def with_servos(gait: Any) -> Any:
        if not (stored_gait and isinstance(gait, Gait)):
            return gait
        servos = {servo.bone: servo for servo in (*stored_gait.servos, *gait.servos)}
        return replace(
            gait,
            servos=tuple(servos.values()),
            forward=stored_gait.forward if gait.forward == Gait.forward else gait.forward,
        )

    entries = tuple(replace(each, constraint=with_servos(each.constraint)) for each in stack.entries)
    return replace(stack, entries=entries, joints=tuple(joints.values()))


def with_settings(stack: Stack, kind: Any, **values: Any) -> Stack:
    """The stack, with these settings in every entry of one type."""

    def changed(constraint: Any) -> Any:
        return replace(constraint, **values) if isinstance(constraint, kind) else constraint

    return replace(stack, entries=tuple(replace(each, constraint=changed(each.constraint)) for each in stack.entries))
