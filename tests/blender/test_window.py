"""The preview as a window has it: in slices from a timer, with the long solves in a second process."""

import signal
import threading
import time

import bpy
import numpy as np
import pytest
from support import feet, scenes
from support.kinematics import distance

from ik_addon import api
from ik_addon.blender import compat
from ik_addon.blender.baking.bake import read_work
from ik_addon.blender.baking.bake_all import baking
from ik_addon.blender.live import handlers, schedule, state
from ik_addon.blender.scene.thinning import EVERY_FRAME
from ik_addon.blender.storage import edits
from ik_addon.blender.tools import contacts, entries
from ik_addon.blender.worker import calls
from ik_addon.core import FootPlant

ops, EDITED = bpy.ops.ik_stack, 200


@pytest.fixture(scope="module", autouse=True)
def window():
    """All tests share one solver process."""
    stop = calls.stop
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(calls, "has_window", True)
        patch.setattr(calls, "stop", lambda: None)
        patch.setattr(schedule, "QUIET", 0.0)
        yield
    stop()


@pytest.fixture
def solves_here(monkeypatch):
    """The lengths of the clips that are planted in this process."""
    lengths, solve = [], FootPlant.solve
    monkeypatch.setattr(FootPlant, "solve", lambda *given: lengths.append(len(given[1])) or solve(*given))
    return lengths


def planted(seconds=3.0):
    rig = scenes.walking(seconds)
    scenes.box("Floor", 0.05, y=(-32, 2))
    ops.plant_feet()
    return rig


def edit_key(rig, frame, by=0.03):
    curve = next(each for each in compat.curves(rig) if "Thigh.L" in each.data_path and each.array_index == 1)
    curve.keyframe_points[frame - 1].co.y += by
    rig.animation_data.action.update_tag()
    bpy.context.view_layer.update()


def run_timer(until=lambda: False):
    while not until() and schedule.tick():
        time.sleep(0.002)


def shown(rig):
    return np.array([rig.matrix_world @ bone.head for bone in rig.pose.bones])


def solved_anew(rig):
    """The joints `(frames, bones, 3)` that a solve from nothing gives, with no part of the preview in it."""
    work = read_work(rig, None, None)
    return work.stack.solve(work.clip.pose, work.scene)[0].heads(
        list(map(work.clip.pose.skeleton.index, rig.pose.bones.keys()))
    )


def test_an_edit_of_a_retargeted_source_shows_as_a_draft_and_then_as_the_full_solve(solves_here):
    rig, source = scenes.walking(0.1), scenes.walking(14.0)
    rig.animation_data_clear()
    bpy.context.scene.frame_end = 250
    scenes.box("Floor", 0.05, y=(-32, 2))
    scenes.activate(rig)
    bpy.context.scene.frame_set(EDITED)
    at_rest = shown(rig)
    with edits.paused():
        entries.add(rig, "retarget")
        entries.add(rig, "foot_plant")
    handlers.update(rig, waits=False)
    run_timer(until=lambda: state.of(rig).drafted)
    first_look = shown(rig)
    assert state.of(rig).stale
    run_timer()
    assert len(state.of(rig).clip.frames) == 421  # the capture's, and not the scene's
    before = shown(rig)
    assert distance(first_look, before).max() < 0.1 < 1 < distance(at_rest, before).max()
    edit_key(source, EDITED, 0.1)
    run_timer(until=lambda: state.of(rig).drafted)
    assert state.of(rig).stale
    draft = shown(rig)
    run_timer()
    assert not solves_here
    exact = solved_anew(rig)[EDITED - 1]
    assert distance(shown(rig), exact).max() < 1e-4
    assert distance(draft, exact).max() < 0.3 * distance(before, exact).max()


def test_a_newer_edit_cancels_the_solve_and_a_bake_takes_the_settled_result(solves_here):
    rig, threads = planted(), threading.active_count()
    edit_key(rig, 40)
    run_timer(until=lambda: (state.session.share or 0) > 0.02)
    edit_key(rig, 60)
    schedule.tick()
    assert threading.active_count() == threads
    ops.bake()
    assert not solves_here
    baked = scenes.each_frame(lambda: shown(rig))
    assert distance(baked, solved_anew(rig)).max() < 1e-4
    feet.assert_planted(scenes.soles(rig), scenes.level(0.05))


def test_a_bake_that_is_stopped_changes_nothing():
    rig = planted(1.5)
    rig.animation_data.action.copy().use_fake_user = True
    rig.ik_stack.live = False
    api.refresh()

    def everything():
        actions = {each.name: (each.use_fake_user, scenes.keys_of(each)) for each in bpy.data.actions}
        return rig.animation_data.action, actions

    before, steps = everything(), baking(rig, True, None, EVERY_FRAME, False)
    assert next(share for share in steps if share and share >= 0.5) < 1
    steps.close()
    assert everything() == before


def test_a_bake_solves_anew_what_the_preview_has_not_heard_of():
    rig = planted(1.0)
    for vertex in (floor := bpy.data.objects["Floor"]).data.vertices:
        vertex.co.z += 0.1
    floor.data.update()
    api.bake(rig)
    feet.assert_planted(scenes.soles(rig), scenes.level(0.15), within=1)  # it is not in the raised floor


@pytest.mark.parametrize("use", ["save", "frame", "render"])
def test_a_save_a_script_and_a_render_wait_for_the_whole_clip(use, tmp_path):
    rig = planted(1.0)
    bpy.context.scene.frame_set(20)
    edit_key(rig, 20, 0.1)
    run_timer(until=lambda: state.of(rig).drafted)
    if use == "save":
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    elif use == "frame":
        bpy.context.scene.frame_set(20)
    else:  # in a window, a render calls its handlers from a thread of its own
        (render := threading.Thread(target=bpy.app.handlers.render_init[-1])).start()
        render.join(0.05)
        assert render.is_alive()
        run_timer()
        render.join()
    assert not state.of(rig).stale
    assert distance(shown(rig), solved_anew(rig)[19]).max() < 1e-4


def test_a_dragged_footprint_is_followed_without_a_solve_in_the_window(solves_here, monkeypatch):
    rig = planted()
    bpy.context.scene.frame_set(40)
    ops.move_footprint(index=0)
    foot = rig.ik_stack.entries[0].foot_plant.footprints[0]
    bpy.context.scene.frame_set(foot.frame)
    before = scenes.now(rig, foot.foot)
    monkeypatch.setattr(schedule, "QUIET", 60.0)  # the drag goes on
    for _ in range(2):
        foot.place.object.location.x += 0.04
        bpy.context.view_layer.update()
    run_timer(until=lambda: state.of(rig).drafted)
    assert distance(scenes.now(rig, foot.foot) - before, (0.08, 0, 0)) < 0.01
    assert not solves_here


def test_a_click_on_a_footprint_or_a_drag_of_a_bar_does_not_wait_for_the_solve():
    rig = planted()
    bar = contacts.bars(rig)[1]
    edit_key(rig, 20, 0.1)
    with edits.paused():
        handle = contacts.handle_of(rig, 0, bar.part, bar.first + 5)
        contacts.retime(rig, 0, bar.part, bar.first, 0, 2)
    assert state.of(rig).stale
    run_timer()
    assert contacts.bars(rig)[1].last == bar.last + 2
    corners = scenes.soles(rig)[bar.part[-1]][int(bar.first) + 8]
    assert distance([*corners.mean(0)[:2], corners[:, 2].min()], handle.location) < 0.011


def test_a_setting_that_changes_in_playback_starts_the_timer():
    rig = planted(1.0)
    run_timer()
    rig.ik_stack.entries[0].foot_plant.align = 0.5
    for handler in bpy.app.handlers.frame_change_post:  # which is all that Blender calls then
        handler(bpy.context.scene)
    assert schedule.is_due()


def test_a_solve_that_meets_the_set_comes_back_from_the_solver_process(solves_here):
    scenes.box("Wall", 2.5, x=(0.25, 0.6), thickness=2.5)
    rig = planted(1.0)
    assert not solves_here
    assert "Wall" in state.of(rig).entries[0].report.objects_before


def test_an_error_comes_back_from_the_process_and_a_process_that_dies_loses_nothing():
    rig = planted(1.0)
    rig.ik_stack.entries[0].foot_plant.pelvis = "Nowhere"
    api.refresh(rig)
    assert "Nowhere" in state.of(rig).entries[0].error
    rig.ik_stack.entries[0].foot_plant.pelvis = ""
    run_timer(until=lambda: schedule._work.is_waiting)
    calls._running[0].process.kill()
    calls._running[0].process.wait()
    calls.has_window, broken_pipes = False, []  # no further process is needed
    before = signal.signal(signal.SIGPIPE, lambda *_: broken_pipes.append(True))  # which Blender itself would die of
    run_timer()
    signal.signal(signal.SIGPIPE, before)
    assert not broken_pipes
    calls.has_window = True
    feet.assert_planted(scenes.soles(rig), scenes.level(0.05), within=1)
