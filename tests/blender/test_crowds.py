"""Baking many rigs in one call, and baking without reading the bones that a stack leaves alone."""

import bpy
import numpy as np
import pytest
from support import scenes
from support.kinematics import distance

from ik_addon.api import Ccd, Fabrik, IKError, Joint, Skeleton, Stack, Target, TwoBone, bake, bake_many, write_stack
from ik_addon.blender.scene.rig import build_rig


def creature(number, length=0.5):
    rig = build_rig(Skeleton.straight([length] * 6, f"Creature{number}"))
    rig.location.x = number
    scenes.key(rig.pose.bones["Bone3"], "rotation_quaternion", {1: (1, 0, 0, 0), 8 + number: (1, 0.1 * number, 0, 0)})
    lure = scenes.link("Lure")
    scenes.key(lure, "location", {1: (number + 1, 1, 1), 8: (number - 1, 1.5, 0.1 * number)})
    return rig, lure


def crowd():
    """Three that are alike, then one with other bones, one with a limit, and one with another solver."""
    pairs = [creature(number, 0.6 if number == 3 else 0.5) for number in range(6)]
    limit = [Joint("Bone2", kind="hinge", x=(0.2, 0.3))]
    stacks = {
        rig: Stack.of(
            (Fabrik if number == 5 else Ccd)("Bone1", "Bone6", Target(lure.name)), joints=limit * (number == 4)
        )
        for number, (rig, lure) in enumerate(pairs)
    }
    return pairs, stacks


def test_a_crowd_comes_out_as_its_members_would_alone():
    pairs, stacks = crowd()
    bakes = bake_many(stacks)
    together = [scenes.joints(rig, range(1, 9)) for rig, _ in pairs]
    for number, ((rig, lure), baked) in enumerate(zip(pairs, bakes, strict=True)):
        assert len(baked.reports[0].outcome.missed) == len(baked.frames) == 8 + number
        gaps = scenes.each_frame(lambda: rig.matrix_world @ rig.pose.bones["Bone6"].tail - lure.location, range(1, 9))  # noqa: B023
        assert distance(gaps).max() < 1e-4
        bake(rig, stacks[rig])
        assert distance(scenes.joints(rig, range(1, 9)), together[number]).max() < 1e-5


def test_a_fault_in_one_member_names_it_and_changes_none():
    pairs, stacks = crowd()
    pairs[1][1].animation_data_clear()
    pairs[1][1].location.x = np.nan
    before = [rig.animation_data.action for rig, _ in pairs]
    with pytest.raises(IKError, match=r'"Creature1".*not a number'):
        bake_many(stacks)
    assert [rig.animation_data.action for rig, _ in pairs] == before


def test_an_arm_follows_a_prop_on_a_bone_that_the_stack_does_not_name():
    rig = scenes.walking(1.0)
    prop = scenes.link("Prop", location=(0.25, -0.4, 0.2))
    prop.parent, prop.parent_type, prop.parent_bone = rig, "BONE", "Head"
    scenes.key(rig.pose.bones["Head"], "rotation_quaternion", {1: (1, 0, 0, 0), 30: (1, 0, 0.2, 0)})
    legs = scenes.posed(rig)["Foot.R"]
    bake(rig, Stack.of(TwoBone("Hand.L", Target("Prop"))))
    places = scenes.each_frame(lambda: prop.matrix_world.translation)
    assert distance(scenes.posed(rig)["Hand.L"][:, :3, 3], places).max() < 1e-4
    assert np.array_equal(scenes.posed(rig)["Foot.R"], legs)


@pytest.mark.parametrize("output", ["ACTION", "STRIP"])
def test_the_bake_button_takes_the_selected_rigs_that_have_a_stack(output):
    pairs, stacks = crowd()
    for number, (rig, stack) in enumerate(stacks.items()):
        if number != 1:
            write_stack(rig, stack)
        rig.select_set(number != 2)
    bpy.ops.ik_stack.bake(all_selected=True, output=output)
    for rig, _ in pairs:
        rig.ik_stack.live = False
    bpy.context.scene.frame_set(4)
    reached = [(rig.matrix_world @ rig.pose.bones["Bone6"].tail - lure.location).length < 1e-4 for rig, lure in pairs]
    assert reached == [True, False, False, True, True, True]


def test_a_follower_is_baked_against_its_leaders_bake_and_a_ring_is_refused():
    (follower, _), (leader, lure) = creature(0), creature(1)
    stacks = {
        follower: Stack.of(Ccd("Bone1", "Bone6", Target(leader.name, "Bone4"))),
        leader: Stack.of(Ccd("Bone1", "Bone6", Target(lure.name))),
    }
    bake_many(stacks, (1, 8))
    tips = scenes.each_frame(lambda: follower.matrix_world @ follower.pose.bones["Bone6"].tail, range(1, 9))
    assert distance(tips, scenes.posed(leader, range(1, 9))["Bone4"][:, :3, 3]).max() < 1e-4
    lure.parent = follower
    with pytest.raises(IKError, match="target each other"):
        bake_many(stacks)
