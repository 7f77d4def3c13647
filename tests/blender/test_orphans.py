"""A bake that cannot be made again is the user's clip, and so is one that they have polished."""

import bpy
import numpy as np
import pytest
from support import feet, scenes
from support.command import bake, opened
from support.editing import apart, push_down, skeleton
from support.files import exported

from ik_addon import api
from ik_addon.blender import compat
from ik_addon.blender.scene.rig import build_rig
from ik_addon.examples import walker

ops = bpy.ops.ik_stack
FRAMES = (1, 6, 11, 16)


def travel(rig):
    return np.ptp(scenes.posed(rig, FRAMES)["Hips"][:, 1, 3])


def retargeted(output="ACTION"):
    """A rig with no clip of its own, which plays the bake of a capture's half metre."""
    capture, rig = scenes.walking(0.5, 1.0), build_rig(walker.skeleton())
    scenes.activate(rig)
    api.write_stack(rig, api.Stack.of(api.Retarget(capture.name)))
    ops.bake(output=output)
    return rig, capture


def delete_in_viewport(capture):
    capture.users_collection[0].objects.unlink(capture)


def remove_entry():
    ops.remove(index=next(n for n, each in enumerate(bpy.context.object.ik_stack.entries) if each.type == "retarget"))


LOSSES = {
    "stack and capture": lambda capture: (
        ops.remove_stack(),
        bpy.data.batch_remove([*capture.children, capture]),
        ops.plant_feet(),
    ),
    "the entry": lambda capture: (remove_entry(), ops.plant_feet()),
    "the entry of two": lambda capture: (ops.add(type="foot_plant"), ops.bake(), remove_entry()),
    "the capture": lambda capture: (
        delete_in_viewport(capture),
        ops.restore_source(),
        remove_entry(),
        ops.plant_feet(),
    ),
    "its clip": lambda capture: (capture.animation_data_clear(), ops.add(type="foot_plant"), remove_entry()),
    "by a script": lambda capture: api.write_stack(bpy.context.object, api.Stack.of(api.FootPlant())),
}


@pytest.mark.parametrize(("loss", "output"), [*zip(LOSSES, 2 * ["ACTION", "STRIP", "LAYER"], strict=True)])
def test_a_retargeted_bake_is_the_clip_once_it_cannot_be_made_again(loss, output):
    rig, capture = retargeted(output)
    LOSSES[loss](capture)
    for _ in range(2):
        ops.bake()
        assert travel(rig) == pytest.approx(0.5, abs=0.05)
    ops.restore_source()
    ops.remove_stack()
    assert travel(rig) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("more", [[], ["--all-actions"], ["--as-baked"]])
def test_the_command_line_takes_such_a_bake_of_release_1_1_as_the_clip(tmp_path, more):
    rig, capture = retargeted()
    del rig.animation_data.action["ik_stack_bake"]["captures"]
    rig.property_unset("ik_stack")
    bpy.data.batch_remove([capture.animation_data.action, *capture.children, capture])
    assert bake(exported(tmp_path / "in.blend"), "--out", tmp_path / "out.blend", *more) == 0
    assert travel(opened(tmp_path / "out.blend")) == pytest.approx(0.5, abs=0.05)


def test_the_bake_of_one_capture_stays_when_another_is_retargeted():
    rig, capture = retargeted()
    first = rig.animation_data.action
    ops.restore_source()
    bpy.data.objects.remove(capture)
    rig.ik_stack.entries[0].retarget.source = scenes.walking(0.5, 0.6)
    scenes.activate(rig)
    for _ in range(2):
        ops.bake()
    assert (travel(rig), sum(" IK" in each.name for each in bpy.data.actions)) == (pytest.approx(0.3, abs=0.05), 2)
    assert first.users
    compat.play(rig, first)
    assert travel(rig) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("way", ["panel", "script", "back to live"])
def test_a_bake_outlives_its_stack(way):
    rig = scenes.walking(0.5)
    source = skeleton(rig, FRAMES)
    scenes.reaching(rig)
    ops.bake()
    baked, first = skeleton(rig, FRAMES), rig.animation_data.action
    ops.remove_stack()
    if way == "back to live":
        ops.restore_source()
        assert apart(skeleton(rig, FRAMES), source) < 1e-5
    if way == "panel":
        ops.add(type="velocity_limit")
    api.bake(rig, None if way == "panel" else api.Stack.of(api.VelocityLimit(1e3)))
    assert apart(skeleton(rig, FRAMES), source if way == "back to live" else baked) < 1e-4
    compat.play(rig, first)
    assert (first.use_fake_user, apart(skeleton(rig, FRAMES), baked)) == (True, pytest.approx(0, abs=1e-5))


@pytest.fixture(params=["active", "pushed down"])
def polished(request):
    """Keys on bones that the stack solves, over a layer."""
    rig = scenes.walking(0.5)
    scenes.terrain(feet.hills)
    ops.plant_feet()
    ops.bake(output="LAYER")
    baked = skeleton(rig, FRAMES)
    hips = rig.pose.bones["Hips"]
    first, later = scenes.each_frame(lambda: hips.location[:], [1, 6])
    scenes.key(hips, "location", {1: first, 6: later - [0, 0.05, 0]})
    scenes.key(rig.pose.bones["Foot.L"], "rotation_quaternion", {1: (1, 0, 0, 0), 6: (0.99, 0.14, 0, 0)})
    assert rig.animation_data.action_blend_type == "COMBINE"
    if request.param == "pushed down":
        push_down(rig).extrapolation = "HOLD"
    assert 0.04 < apart(skeleton(rig, FRAMES), baked) < 0.12
    return rig


def test_polish_plays_on_under_a_new_pin(polished):
    def legs():
        posed = scenes.posed(polished, FRAMES)
        return np.array([posed[name] for name in ("Hips", "Foot.L", "Toe.L", "Foot.R")])

    before = legs()
    ops.pin(bone="Hand.L", frame_start=6, frame_end=9, ease=2)
    for step in (lambda: None, ops.bake, ops.restore_source, *2 * [lambda: ops.bake(output="LAYER")]):
        step()
        assert legs() == pytest.approx(before, abs=1e-3)
        assert np.ptp(scenes.posed(polished, range(6, 10))["Hand.L"], axis=0).max() < 2e-3
        assert np.ptp(scenes.posed(polished, FRAMES)["Hand.L"], axis=0).max() > 0.2  # it is held on those frames alone


def test_a_layer_over_a_combined_source_is_the_same_when_baked_again(polished):
    ops.restore_source()
    live = skeleton(polished, FRAMES)
    for _ in range(2):
        ops.bake(output="LAYER")
        assert apart(skeleton(polished, FRAMES), live) < 1e-3
