"""What an edit costs: the warm solve beside a full one, and the longest time for which the window is blocked."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

import bpy
import numpy as np

import ik_addon
from ik_addon import api
from ik_addon.api import FootPlant, Pose, Stack
from ik_addon.blender import compat
from ik_addon.blender.baking.bake import read_work, write_work
from ik_addon.blender.live import remote, schedule, state
from ik_addon.blender.worker import calls
from ik_addon.core.arrays import norm
from ik_addon.core.body.anatomy import anatomy_of
from ik_addon.core.contacts.soles import body_of
from ik_addon.core.outcome import Step
from ik_addon.core.skin import Skin
from ik_addon.core.stack import Report

from . import scenes
from .table import Table

RUNS, FASTER, NEAR, SHORTER = 3, 10, 2, 20
TURN = 0.02  # of a quaternion's X, which is 2.3 degrees
ops: Any = bpy.ops


def run(count: int, seed: int) -> Iterator[Table]:
    ik_addon.register()
    yield _warm(count)
    yield _blocks(count * 3 // 2)


def _warm(count: int) -> Table:
    columns = [
        "a thigh's key",
        "draft",
        "whole clip",
        "faster by",
        "contacts apart by",
        "joints apart by",
        "target",
    ]
    table = Table(f"Planting {count:,} frames again", columns)
    rig, pose = scenes.human(scenes.start(count))
    scenes.hills(-pose.to_world[-1, 1, 3], 200_000)
    skin = read_work(rig, Stack.of(FootPlant()), None).scene.skin
    steps = _solved(rig, earlier := dict[object, Any]())[2].outcome.steps
    stances = [step.frames for step in steps if step.foot == "Foot.L" and step.frames[-1] > count // 2]
    middles = {"in a swing": (stances[0][-1] + stances[1][0]) // 2}
    for name, share in (("early in", 0.25), ("in the middle of", 0.5), ("late in", 0.75)):
        middles[f"{name} a stance"] = stances[0][round(share * len(stances[0]))]
    for name, frame in middles.items():
        edit_key(rig, int(frame))
        trials = [(_solved(rig, remote.for_drafts(earlier)), _solved(rig, None)) for _ in range(RUNS)]
        edit_key(rig, int(frame), -TURN)
        (again, draft, _), (whole, full, report) = (min(own, key=itemgetter(0)) for own in zip(*trials, strict=True))
        apart = 1000 * norm(draft.heads() - full.heads())
        resting = 1000 * _contacts_apart(draft, full, skin, report.outcome.steps)
        cells = _ms(again), _ms(whole), f"{whole / again:.1f}x", f"{resting:.1f} mm", f"{apart.max():.1f} mm"
        table.add(name, *cells, f"{FASTER}x, {NEAR} mm", met=whole / again >= FASTER and resting <= NEAR)
    return table


def _contacts_apart(draft: Pose, full: Pose, skin: Skin | None, steps: Sequence[Step]) -> float:
    """The furthest that the lowest point of a resting sole is from its place in the `full` solve."""
    body = body_of(full, anatomy_of(full, skin), skin, None, 1 / 30)
    drafted, solved = body.points(draft), body.points(full)
    apart = np.take_along_axis(norm(drafted - solved), solved[..., 2].argmin(2)[..., None], 2)
    names = [patch.name for patch in body.patches]
    return float(max(apart[step.frames, names.index(step.foot)].max() for step in steps))


def _solved(rig: Any, earlier: dict[object, Any] | None) -> tuple[float, Pose, Report]:
    work = read_work(rig, Stack.of(FootPlant()), None)
    started = time.process_time()
    pose, (report,) = work.stack.solve(work.clip.pose, replace(work.scene, earlier=earlier))
    return time.process_time() - started, pose, report


def _blocks(count: int) -> Table:
    """The timer is run from here, as a window would run it."""
    columns = ["edited", "longest block", "full bake", "shorter by", "target", "draft after", "whole clip after"]
    table = Table(f"Editing {count:,} frames with Retarget and planting live", columns)
    had_window, calls.has_window = calls.has_window, True
    rig, edits = live_scene(count)
    rows = {name: _followed(rig, edit) for name, edit in edits.items()}
    calls.has_window = had_window
    started = time.perf_counter()
    work = read_work(rig, None, None)
    work.solve()
    write_work(rig, work)
    bake = time.perf_counter() - started
    for name, (block, draft, whole) in rows.items():
        cells = _ms(block), _ms(bake), f"{bake / block:.1f}x", f"{SHORTER}x", _ms(draft), _ms(whole)
        table.add(name, *cells, met=bake / block >= SHORTER)
    return table


def live_scene(count: int) -> tuple[Any, dict[str, Callable[[], None]]]:
    """A rig with a walk retargeted onto it and planted on hills, and three edits in the middle of that."""
    frames, middle = scenes.start(count), count // 2
    (source, pose), (rig, _) = scenes.human(frames), scenes.human(frames[:2])
    rig.animation_data_clear()
    scenes.hills(-pose.to_world[-1, 1, 3], 200_000)
    bpy.context.view_layer.objects.active = rig
    bpy.context.scene.frame_set(middle)
    ops.ik_stack.add(type="retarget")
    ops.ik_stack.plant_feet()
    ops.ik_stack.key_contacts(index=1)
    ops.ik_stack.move_footprint(index=1)
    api.refresh()

    def contact() -> None:
        curve = next(each for each in compat.curves(rig) if each.data_path.endswith("contact"))
        next(key for key in curve.keyframe_points if key.co.x > middle and not key.co.y).co.x -= 3
        rig.animation_data.action.update_tag()

    def footprint() -> None:
        rig.ik_stack.entries[1].foot_plant.footprints[0].place.object.location.x += 0.05

    return rig, {"a key": lambda: edit_key(source, middle), "a contact": contact, "a footprint": footprint}


def _followed(rig: Any, edit: Callable[[], None]) -> tuple[float, float, float]:
    """The longest block, and the time from the edit to its draft and to the whole clip."""
    started = time.perf_counter()
    edit()
    bpy.context.view_layer.update()
    longest, draft, wait = time.perf_counter() - started, np.inf, schedule.TICK
    while wait:
        time.sleep(wait)
        before = time.perf_counter()
        wait = schedule.tick() or 0.0
        longest = max(longest, time.perf_counter() - before)
        if state.of(rig).drafted:
            draft = min(draft, time.perf_counter() - started)
    return longest, draft, time.perf_counter() - started


def edit_key(rig: Any, frame: int, by: float = TURN) -> None:
    path = rig.pose.bones["Thigh.L"].path_from_id("rotation_quaternion")
    curve = next(each for each in compat.curves(rig) if (each.data_path, each.array_index) == (path, 1))
    curve.keyframe_points[frame].co.y += by
    rig.animation_data.action.update_tag()


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:,.0f} ms"
