from dataclasses import replace

import numpy as np
import pytest
from support.kinematics import angle, distance, heads, placing, world

from ik_addon.core import IKError, Pair, Pose, Retarget, Scene, Skeleton, Stack
from ik_addon.core.body.figure import figure_of
from ik_addon.examples import walker

# Hips, spine, neck and head; then collar to hand, and thigh to toe, with {} for the side.
STYLES = {
    "cmu": (
        "Hips LowerBack Spine Spine1 Neck Neck1 Head",
        "{}Shoulder {}Arm {}ForeArm {}Hand {}UpLeg {}Leg {}Foot {}ToeBase",
        "Left Right",
    ),
    "mixamo": (
        "m:Hips m:Spine m:Spine1 m:Neck m:Head",
        "m:{}Shoulder m:{}Arm m:{}ForeArm m:{}Hand m:{}UpLeg m:{}Leg m:{}Foot m:{}ToeBase",
        "Left Right",
    ),
    "unreal": (
        "pelvis spine_01 spine_02 spine_03 spine_04 spine_05 neck_01 head",
        "clavicle_{} upperarm_{} lowerarm_{} hand_{} thigh_{} calf_{} foot_{} ball_{}",
        "l r",
    ),
    "rigify": (
        "spine spine.001 spine.002 spine.003 spine.004 spine.005",
        "shoulder.{} upper_arm.{} forearm.{} hand.{} thigh.{} shin.{} foot.{} toe.{}",
        "L R",
    ),
    "vrm": (
        "J_Bip_C_Hips J_Bip_C_Spine J_Bip_C_Neck J_Bip_C_Head",
        "J_{}_Shoulder J_{}_UpperArm J_{}_LowerArm J_{}_Hand J_{}_UpperLeg J_{}_LowerLeg J_{}_Foot J_{}_ToeBase",
        "L R",
    ),
}


def character(style, frames, space=None):
    """Short-legged, in a T-pose, with bones rolled at random. Also returns the names of its left limbs."""
    trunk, limbs, sides = (each.split() for each in STYLES[style])
    ends = [(0, 0, z) for z in np.linspace(0.5, 1.3, len(trunk) + 1)]
    rows = list(zip(trunk, [None, *trunk], ends, ends[1:], strict=False))
    for side, x in zip(sides, (1, -1), strict=True):
        names = [name.format(side) for name in limbs]
        arm = [(x * out, 0, 1.0) for out in (0.03, 0.15, 0.4, 0.6, 0.7)]
        leg = [(0.1 * x, y, z) for y, z in ((0, 0.48), (0, 0.27), (0, 0.06), (-0.1, 0.02), (-0.15, 0.02))]
        rows += zip(names[:4], [trunk[-4 if style == "cmu" else -3], *names], arm, arm[1:], strict=False)
        rows += zip(names[4:], [trunk[0], *names[4:]], leg, leg[1:], strict=False)
    random, space = np.random.default_rng(0), np.eye(4) if space is None else space
    rolled = (
        replace(bone, rest=space @ bone.rest @ placing((0, 1, 0), random.uniform(0, 360)))
        for bone in Skeleton.from_joints(rows).bones
    )
    return Pose.at_rest(Skeleton(style, tuple(rolled)), frames), [name.format(sides[0]) for name in limbs]


def retarget(pose, source, **settings):
    return Stack.of(Retarget("Source", **settings)).solve(pose, Scene(np.arange(len(pose)), rigs={"Source": source}))[0]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("facing", [0, 180])
def test_limbs_point_as_the_sources_do_and_the_hips_travel_to_scale(style, facing):
    source = walker.walk(1.1)
    pose, names = character(style, len(source), placing(degrees=facing))
    solved = retarget(pose, source)
    for own, other in ((names[1:4], ["Arm.L", "Forearm.L", "Hand.L"]), (names[4:7], ["Thigh.L", "Shin.L", "Foot.L"])):
        assert angle(np.diff(heads(solved, *own), axis=0), np.diff(heads(source, *other), axis=0)).max() < 0.01
    ankle, toe = heads(solved, *names[6:])
    assert ankle[8, 2] == pytest.approx(0.06, abs=0.01)
    assert angle(toe[8] - ankle[8], [0, -0.1, -0.04]) < 1
    assert np.ptp(heads(solved, names[4])[:, 1]) == pytest.approx(1.1 * 0.42 / 0.845, rel=0.01)


def test_a_bend_is_shared_between_spines_of_different_counts():
    (source, _), (pose, _) = character("vrm", 1), character("unreal", 1)
    source.turn(1, np.array([[np.cos(0.25), np.sin(0.25), 0, 0]]))
    solved = world(retarget(pose, source))
    assert [np.radians(angle(solved[f"spine_0{n}"][0, :3, 1], [0, 0, 1])) for n in range(1, 6)] == pytest.approx(
        [0.1, 0.2, 0.3, 0.4, 0.5]
    )


def test_the_map_can_be_edited():
    source = walker.walk(0.5)
    pose, _ = character("unreal", len(source))
    solved = retarget(pose, source, pairs=(Pair("upperarm_l"),))
    assert (solved.rotation == pose.rotation)[:, pose.skeleton.index("upperarm_l")].all()
    with pytest.raises(IKError, match=r'Did you mean "Arm\.L"'):
        retarget(pose, source, pairs=(Pair("upperarm_l", "arm.l"),))


def test_rigs_that_are_not_human_map_by_equal_names_or_say_what_is_missing():
    source = Pose.at_rest(Skeleton.straight([1, 1, 1]))
    source.rotation[:, 1] = [0.8, 0.6, 0, 0]
    solved = retarget(Pose.at_rest(Skeleton.straight([2, 2, 2])), source)
    assert distance(heads(solved, "Bone3"), 2 * heads(source, "Bone3")) < 1e-9
    with pytest.raises(IKError, match="cannot tell which bone"):
        retarget(walker.walk(0.0), source)


def test_a_thumb_starts_at_its_metacarpal_and_a_finger_after_it():
    skeleton = walker.skeleton()
    names = [[f"left{finger}{part}" for part in ("Metacarpal", "Proximal", "Distal")] for finger in ("Thumb", "Index")]
    bones = list(skeleton.bones)
    for finger in names:
        for number, name in enumerate(finger):
            bones.append(replace(bones[0], name=name, parent=len(bones) - 1 if number else skeleton.index("Hand.L")))
    fingers = figure_of(Pose.at_rest(Skeleton("VRM", tuple(bones)))).arms[0].fingers
    assert [[bones[bone].name for bone in fingers[number]] for number in (0, 1)] == [
        names[0],
        names[1][1:],
    ]
