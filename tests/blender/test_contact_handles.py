"""What a drag of a contact's bar and a click on a footprint or a touch do."""

import bpy
import numpy as np
import pytest
from support import scenes
from support.kinematics import distance

from ik_addon.blender.tools import contacts
from ik_addon.examples import faller, stairs

ops = bpy.ops.ik_stack


@pytest.fixture
def stance():
    """A planted walker, and a stance of its left foot in the middle of the clip."""
    rig = scenes.walking(2.5)
    scenes.box("Floor")
    ops.plant_feet()
    return rig, next(bar for bar in contacts.bars(rig) if bar.part == "Foot.L" and bar.first > 15)


def test_a_bar_that_is_lengthened_keeps_its_foot_down_and_leaves_the_other_bars(stance):
    rig, bar = stance
    before, later = contacts.bars(rig), [bar.last + 3]
    lifted = scenes.soles(rig)["L"][int(bar.last) + 2, :, 2].min()
    ops.retime_contact(index=0, part=bar.part, frame=bar.first, end_by=3)
    assert scenes.soles(rig)["L"][int(bar.last) + 2, :, 2].min() < 0.003 < lifted / 2
    after = [each[1:4] for each in contacts.bars(rig) if each.part == bar.part]
    assert after == [(*each[1:3], later[0] if each == bar else each.last) for each in before if each.part == bar.part]
    with pytest.raises(RuntimeError, match="no contact on frame"):
        ops.retime_contact(index=0, part=bar.part, frame=bar.first - 3, end_by=1)


def test_a_picked_footprint_has_a_handle_that_moves_that_step(stance):
    rig, bar = stance
    frame = (bar.first + bar.last) // 2
    ops.pick_contact(index=0, part=bar.part, frame=frame)
    before = scenes.now(rig, "Foot.L")
    bpy.context.object.location.x += 0.06
    assert bpy.context.scene.frame_current == frame
    assert distance(scenes.now(rig, "Foot.L") - before, (0.06, 0, 0)) < 0.005


def test_a_picked_touch_of_a_hand_gets_one_pin():
    rig = stairs.character(faller.fall(4.0, 30))
    scenes.box("Floor")
    ops.plant_feet()
    bar = max(
        (each for each in contacts.bars(rig) if each.part == "Forearm.L"), key=lambda each: each.last - each.first
    )
    for _ in range(2):
        ops.pick_contact(index=0, part=bar.part, frame=(bar.first + bar.last) // 2)
    before = scenes.now(rig, "Hand.L")
    bpy.context.object.location.z += 0.03
    assert len(rig.ik_stack.entries) == 2
    assert np.allclose(scenes.now(rig, "Hand.L") - before, (0, 0, 0.03), atol=0.003)
