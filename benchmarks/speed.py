"""Baking, playback and dragging beside Blender's own IK, the core beside ikpy, and how we scale."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import bmesh
import bpy
import numpy as np

import ik_addon
from ik_addon import api
from ik_addon.api import Ccd, FootPlant, Jacobian, Stack, Target, TwoBone
from ik_addon.examples import desk

from . import cases, peers, scenes
from .table import Table

Trial = tuple[float, float]  # seconds, and how far the result is off in millimetres
RUNS = 3


def run(count: int, seed: int) -> Iterator[Table]:
    ik_addon.register()
    table = Table("Speed", ["work", "ours", "baseline", "faster by", "target", "ours off by", "baseline off by"])
    rows: list[tuple[str, Callable[[bool], Trial], float]] = [
        (f"Four limbs, {count:,} frames", lambda ours: limbs(ours, count), 19),
        ("The same, in place of an earlier bake", lambda ours: limbs(ours, count, again=True), 0),
        ("Planting over 200,000 triangles", lambda ours: planting(ours, count, 200_000), 1.4),
        ("The same walk, with the whole body", lambda ours: planting(ours, count, 200_000, "body"), 1.4),
        ("The whole body, 300 frames of floor work, against four limbs", lambda ours: floor_work(ours, 300), 1),
        ("300 frames at a chair and a desk, against open ground", lambda ours: furnished(ours, 300), 0.5),
        ("A walk with 200 meshes far off, against none", lambda ours: among_meshes(ours, 300, 200), 0.8),
        ("Crowd of 50, CCD", lambda ours: crowd(ours, 50), 6),
        (f"Core alone, {10 * count:,} targets, against ikpy", lambda ours: arm(ours, 10 * count, seed), 200),
        ("Playback of 10 characters, a frame", playback, 1 / 1.25),
        (f"Dragging a target, {count:,} frames", lambda ours: dragging(ours, count), 1 / 3),
    ]
    for name, work, target in rows:
        (ours, miss), (theirs, their_miss) = _best(partial(work, True), partial(work, False))
        cells = (
            f"{1000 * ours:,.1f} ms",
            f"{1000 * theirs:,.1f} ms",
            f"{theirs / ours:.3g}x",
            f"{target:.3g}x" * (target > 0),
        )
        table.add(
            name,
            *cells,
            f"{miss:.2f} mm",
            f"{their_miss:.2f} mm",
            met=theirs / ours >= target and miss <= max(their_miss, 1.0),
        )
    yield table

    table = Table("Ten times the work", ["of", "time", "memory"])
    growing: dict[str, Callable[[int], Trial]] = {
        "frames": lambda times: planting(True, times * count // 2, 20_000),
        "frames of floor work": lambda times: floor_work(True, 200 * times),
        "characters": lambda times: crowd(True, 5 * times),
        "triangles": lambda times: planting(True, count // 4, 50_000 * times),
    }
    for name, grown in growing.items():
        large, small = _best(partial(grown, 10), partial(grown, 1))
        seconds, memory = large[0] / small[0], _peak(grown, 10) / _peak(grown, 1)
        table.add(name, f"{seconds:.1f}x", f"{memory:.1f}x", met=max(seconds, memory) <= 12)
    yield table


def limbs(ours: bool, count: int, again: bool = False) -> Trial:
    frames = scenes.start(count)
    rig, pose = scenes.human(frames)
    targets = scenes.limb_targets(pose, frames)
    if ours:
        stack = Stack.of(*(TwoBone(tip, Target(each.name)) for tip, each in targets.items()))
        for _ in range(1 + again):
            seconds = _timed(lambda: api.bake(rig, stack))
    else:
        for tip, target in targets.items():
            scenes.native_ik(rig, scenes.LIMBS[tip][1], target, 2)
        seconds = _timed(lambda: scenes.native_bake([rig], {bone for pair in scenes.LIMBS.values() for bone in pair}))
    return seconds, _off([(rig, scenes.LIMBS[tip][1], target) for tip, target in targets.items()])


def planting(ours: bool, count: int, triangles: int, parts: str = "feet") -> Trial:
    """The baseline locks nothing, so how far it is off is the slide that it leaves."""
    frames = scenes.start(count)
    rig, pose = scenes.human(frames)
    ground = scenes.hills(-pose.to_world[-1, 1, 3], triangles)
    if ours:
        seconds = _timed(lambda: api.bake(rig, Stack.of(FootPlant(ground.name, parts=parts))))
    else:
        for tip, target in scenes.limb_targets(pose, frames, 0.0).items():
            if tip.startswith("Foot"):
                scenes.native_ik(rig, scenes.LIMBS[tip][1], target, 2, ground)
        seconds = _timed(
            lambda: scenes.native_bake([rig], {f"{part}.{side}" for part in ("Thigh", "Shin") for side in "LR"})
        )
    toe = []
    for frame in (39, 44):
        bpy.context.scene.frame_set(frame)
        toe.append((rig.matrix_world @ rig.pose.bones["Toe.L"].tail).xy)
    return seconds, 1000 * (toe[1] - toe[0]).length


def floor_work(ours: bool, count: int) -> Trial:
    """The baseline meets no ground. How far we are off is the deepest that a joint lies in it."""
    if not ours:
        return limbs(False, count)
    rig, _ = scenes.human(scenes.start(count), falls=True)
    ground = scenes.hills(2.0, 20_000)
    seconds = _timed(lambda: api.bake(rig, Stack.of(FootPlant(ground.name, parts="body"))))
    bpy.context.scene.frame_set(80)
    heads = [rig.matrix_world @ bone.head for bone in rig.pose.bones if not bone.name.startswith("Finger")]
    return seconds, 1000 * max(0.0, *(ground.ray_cast((x, y, 9), (0, 0, -1))[1].z - z for x, y, z in heads))


def furnished(ours: bool, count: int) -> Trial:
    """How far it is off is the deepest that the skin is in the set, by the report."""
    scenes.start(count)
    rig, baked = desk.build(count / desk.FPS), list[Any]()
    stack = Stack.of(FootPlant("Ground", parts="body", touch="Furniture" * ours))
    seconds = _timed(lambda: baked.append(api.bake(rig, stack)))
    return seconds, 1000 * baked[0].reports[0].after["penetration"]


def among_meshes(ours: bool, count: int, meshes: int) -> Trial:
    """Each is a ball of 1,280 faces with a mesh of its own, and all are ground."""
    rig, pose = scenes.human(scenes.start(count))
    scenes.hills(-pose.to_world[-1, 1, 3], 20_000)
    ball, baked = bmesh.new(), list[Any]()
    bmesh.ops.create_icosphere(ball, subdivisions=4, radius=0.5)
    for number in range(meshes * ours):
        ball.to_mesh(mesh := bpy.data.meshes.new("Far"))
        bpy.context.scene.collection.objects.link(thing := bpy.data.objects.new("Far", mesh))
        thing.location = 20 + number % 15, -(number // 15), 1
    bpy.context.view_layer.update()
    seconds = _timed(lambda: baked.append(api.bake(rig, Stack.of(FootPlant(parts="body")))))
    return seconds, 1000 * baked[0].reports[0].after["penetration"]


def crowd(ours: bool, count: int) -> Trial:
    frames = scenes.start(250)
    pairs = [scenes.creature(frames, number) for number in range(count)]
    if ours:
        stacks = {rig: Stack.of(Ccd("Bone1", "Bone12", Target(lure.name), iterations=8)) for rig, lure in pairs}
        seconds = _timed(lambda: api.bake_many(stacks))
    else:
        for rig, lure in pairs:
            scenes.native_ik(rig, "Bone12", lure, 12)
        seconds = _timed(lambda: scenes.native_bake([rig for rig, _ in pairs], set(pairs[0][0].pose.bones.keys())))
    return seconds, _off([(rig, "Bone12", lure) for rig, lure in pairs])


def arm(ours: bool, count: int, seed: int) -> Trial:
    """ikpy solves one target at a time, so a thirtieth of them shows its rate."""
    case, found = cases.posed("arm", cases.ARM, count, seed), []
    if ours:
        seconds = _timed(lambda: found.append(Stack.of(Jacobian("Bone1", "Bone7", case.targets)).solve(case.rest())[0]))
        turns = cases.turns_of(found[0])
    else:
        case, shapes = replace(case, targets=case.targets[: count // 30]), []
        seconds = (
            (_timed(lambda: shapes.append(peers.ikpy(case))) - _timed(lambda: peers.ikpy_chain(case)))
            * count
            / len(case.targets)
        )
        turns = shapes[0]
    return seconds, 1000 * float(np.quantile(np.linalg.norm(cases.tips(turns) - case.targets, axis=1), 0.99))


def playback(ours: bool) -> Trial:
    frames = scenes.start(100)
    ground, checks = scenes.hills(4, 20_000, 13), []
    for number in range(10):
        rig, pose = scenes.human(frames, number)
        targets = scenes.limb_targets(pose, frames, 0.2)
        checks.append((rig, "Forearm.L", targets["Hand.L"]))
        hands = [TwoBone(tip, Target(each.name)) for tip, each in targets.items() if tip.startswith("Hand")]
        if ours:
            api.write_stack(rig, Stack.of(FootPlant(ground.name), *hands))
        for tip, target in () if ours else targets.items():
            scenes.native_ik(rig, scenes.LIMBS[tip][1], target, 2, ground if tip.startswith("Foot") else None)
    bpy.context.scene.frame_set(1)
    seconds = [_timed(partial(bpy.context.scene.frame_set, int(frame))) for frame in frames]
    return float(np.median(seconds)), _off(checks)


def dragging(ours: bool, count: int) -> Trial:
    rig, _ = scenes.human(scenes.start(count))
    target = scenes.lure("Target", np.array([[0.3, -0.3, 1.2]]), np.ones(1))
    if ours:
        api.write_stack(rig, Stack.of(TwoBone("Hand.L", Target(target.name))))
    else:
        scenes.native_ik(rig, "Forearm.L", target, 2)
    bpy.context.scene.frame_set(1)

    def drag() -> None:
        target.location.z += 0.0005
        bpy.context.view_layer.update()

    seconds = float(np.median([_timed(drag) for _ in range(200)]))
    return seconds, 1000 * (rig.matrix_world @ rig.pose.bones["Hand.L"].head - target.location).length


def _best(*works: Callable[[], Trial]) -> list[Trial]:
    """The quickest of each one's runs, which take turns."""
    return [min(own) for own in zip(*([work() for work in works] for _ in range(RUNS)), strict=True)]


def _timed(work: Callable[[], Any]) -> float:
    """Python's own allocations are counted from here, so that building the scene is left out."""
    tracemalloc.reset_peak()
    _floor[:] = tracemalloc.get_traced_memory()[:1]
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


_floor = [0]


def _peak(work: Callable[[int], Trial], times: int) -> int:
    tracemalloc.start()
    try:
        work(times)
        return tracemalloc.get_traced_memory()[1] - _floor[0]
    finally:
        tracemalloc.stop()


def _off(checks: list[tuple[Any, str, Any]]) -> float:
    scene, worst = bpy.context.scene, 0.0
    for frame in range(1, scene.frame_end, max(scene.frame_end // 12, 1)):
        scene.frame_set(frame)
        worst = max(
            worst,
            *((rig.matrix_world @ rig.pose.bones[bone].tail - each.location).length for rig, bone, each in checks),
        )
    return 1000 * worst
