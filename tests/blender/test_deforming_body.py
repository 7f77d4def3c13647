"""Control rigs are solved on the body that carries their skin. That skin is read back from Blender."""

import json

import bpy
import numpy as np
import pytest
from mathutils import Matrix
from support import feet, rigs, scenes
from support.command import check
from support.kinematics import distance

from ik_addon import api
from ik_addon.blender import compat
from ik_addon.blender.live import state
from ik_addon.blender.scene.rig import editing_bones
from ik_addon.blender.storage import actions
from ik_addon.examples import faller, stairs

UPRIGHT = np.cos(np.arctan(0.25))  # turns a height above the slope into a distance from it
ON_ALL_FOURS = slice(30, 66)  # of the fall: it kneels, and goes down on its hands


def depth(skin, height=feet.slope):
    return -rigs.lowest(rigs.played(skin), height).min() * UPRIGHT


def keyed_bones(rig):
    return {curve.data_path.split('"')[1] for curve in compat.curves(rig) if curve.data_path.startswith("pose")}


def kneeling(mode):
    """A skinned Rigify human, and the source of a clip of floor work."""
    pose, scene = faller.fall()[ON_ALL_FOURS], bpy.context.scene
    scene.render.fps, scene.frame_end = 30, len(pose)
    source, rig = stairs.character(pose), rigs.generated()
    rigs.switch(rig, mode)
    return rig, rigs.add_skin(rig), source


def assert_on_all_fours(skin, height, within):
    points = rigs.played(skin)
    gaps = rigs.gaps(points, height)
    assert min(each.min() for each in gaps.values()) > -within
    for side in "LR":
        assert np.minimum(gaps[f"DEF-shin.{side}"], gaps[f"DEF-thigh.{side}.001"])[12:].max() < 2 * within
        assert gaps[f"DEF-hand.{side}"][26:].max() < 2 * within
        assert distance(points[f"DEF-hand.{side}"][26:].mean(1), points[f"DEF-hand.{side}"][26].mean(0)).max() < 0.02


@pytest.mark.parametrize("mode", ["IK", "FK"])
def test_floor_work_is_retargeted_and_planted_in_one_bake(mode):
    rig, skin, source = kneeling(mode)
    rigs.ramp()
    stack = api.Stack.of(api.Retarget(source.name, contacts=True), api.FootPlant("Ground", parts="body"))
    baked = api.bake(rig, stack, (1, 36))
    assert baked.warnings == []
    assert_on_all_fours(skin, feet.slope, 0.006)
    assert baked.reports[1].after["penetration"] == pytest.approx(max(depth(skin), 0), abs=0.002)
    assert all(rig.pose.bones[name].custom_shape for name in keyed_bones(rig))
    # Blender's IK would shorten a bent leg by 4%.
    posed = scenes.posed(rig, [20])
    thigh = distance(posed["DEF-thigh.L"][0, :3, 3], posed["DEF-shin.L"][0, :3, 3])
    assert thigh == pytest.approx(rig.data.bones["ORG-thigh.L"].length, rel=0.01)


def test_a_retarget_has_contacts_and_every_figure_is_that_of_the_played_skin(tmp_path):
    rig, skin, source = kneeling("IK with poles")
    del api.bake(rig, api.Stack.of(api.Retarget(source.name, contacts=True)), (1, 36)).action[actions.MARK]
    assert_on_all_fours(skin, feet.flat, 0.008)
    bpy.data.batch_remove([source, *source.children])
    # A tweak pushes the knee out, which only the deforming bones show.
    scenes.key(rig.pose.bones["shin_tweak.L"], "location", {1: (0, 0, -0.06)})
    rigs.ramp(lambda x, y: feet.slope(x, y) - 0.05)
    before = depth(skin, lambda x, y: feet.slope(x, y) - 0.05)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "in.blend"))

    scenes.activate(rig)
    bpy.ops.ik_stack.plant_feet()
    live, report = depth(skin, lambda x, y: feet.slope(x, y) - 0.05), state.of(rig).entries[0].report
    assert before > 0.1 > 0.006 > live
    figures = report.before["penetration"], report.after["penetration"]
    assert figures == pytest.approx((before, max(live, 0)), abs=0.002)

    assert check(tmp_path / "in.blend", "--report", tmp_path / "r.json") == 1
    (clip,) = json.loads((tmp_path / "r.json").read_text())["inputs"][0]["clips"]
    assert clip["figures_mm"]["penetration"] == pytest.approx(1000 * before, abs=2)


def test_figures_follow_bendy_bones_and_stretched_limbs():
    rig = rigs.generated()
    skin, bones, bpy.context.scene.frame_end = rigs.add_skin(rig), rig.pose.bones, 3
    scenes.key(bones["root"], "rotation_quaternion", {1: (0.7, 0.7, 0, 0)})
    scenes.key(bones["chest"], "rotation_quaternion", {1: (0.85, 0, 0.4, 0.35)})
    scenes.key(bones["forearm_tweak.L"], "location", {1: (0.1, 0, 0.1)})
    scenes.key(bones["hand_ik.R"], "rotation_quaternion", {1: (0.7, 0, 0.7, 0)})
    rigs.ramp(scenes.level(0.3))
    lows = {name: -each[0] for name, each in rigs.gaps(rigs.played(skin), scenes.level(0.3)).items()}
    (report,) = api.bake(rig, api.Stack.of(api.FootPlant("Ground", parts="body")), (1, 3)).reports
    for part in ("spine.001", "spine.002"):
        assert report.parts_before[f"DEF-{part}"]["penetration"] == pytest.approx(lows[f"DEF-{part}"], abs=0.002)
    for side in "LR":
        lowest = max(lows[f"DEF-{part}"] for part in (f"forearm.{side}", f"forearm.{side}.001", f"hand.{side}"))
        assert report.parts_before[f"ORG-forearm.{side}"]["penetration"] == pytest.approx(lowest, abs=0.002)


@pytest.mark.parametrize(
    ("kind", "paws"), [("quadruped", ("toe", "front_toe")), ("horse", ("r_hoof", "f_hoof")), ("human", ("toe",))]
)
def test_legs_without_an_fk_toe_walk_up_a_slope(kind, paws):
    rig = rigs.generated(kind, separate_toe=kind != "human")
    skin, stances, bpy.context.scene.render.fps = rigs.add_skin(rig), rigs.trot(rig, frames=24), 30
    rigs.ramp()
    baked = api.bake(rig, api.Stack.of(api.FootPlant()))
    assert (baked.warnings, baked.reports[0].outcome.summary()) == ([], "reached")
    points = rigs.played(skin)
    gaps = rigs.gaps(points, feet.slope)
    assert min(each.min() for each in gaps.values()) > -0.003
    assert len(stances) == 2 * len(paws)
    for control, stands in stances.items():
        names = [f"DEF-{paw}.{control[-1]}" for paw in paws]
        paw = min(names, key=lambda name: distance(rig.data.bones[name].head_local, rig.data.bones[control].head_local))
        run = max(feet.stances(stands), key=len)
        assert gaps[paw][run].max() < 0.004
        assert np.ptp(points[paw][run].mean(1), axis=0).max() < 0.004
    assert all(rig.pose.bones[name].custom_shape and "tweak" not in name for name in keyed_bones(rig))


def test_switches_may_be_keyed_in_mid_clip():
    rig = rigs.generated(separate_toe=False)
    skin, bones, bpy.context.scene.render.fps = rigs.add_skin(rig), rig.pose.bones, 30
    bpy.context.scene.frame_end = 12
    scenes.key(bones["thigh_parent.L"], '["IK_FK"]', {6: 0.0, 7: 1.0})
    for frame, parent in ((6, 1), (7, 2)):
        bones["upper_arm_parent.L"]["IK_parent"] = parent
        bones["upper_arm_parent.L"].keyframe_insert('["IK_parent"]', frame=frame)
    scenes.key(bones["torso"], "location", {1: (0, 0, -0.005)})
    rigs.ramp(scenes.level(0.2))
    before = scenes.posed(rig)
    api.bake(rig, api.Stack.of(api.FootPlant()), (1, 12))
    after = scenes.posed(rig)
    assert np.allclose(*(np.linalg.inv(each["chest"]) @ each["DEF-hand.L"] for each in (before, after)), atol=1e-3)
    gaps = rigs.gaps(rigs.played(skin), scenes.level(0.2))
    assert np.abs(np.minimum(gaps["DEF-toe.L"], gaps["DEF-foot.L"])).max() < 0.003


def test_a_map_may_name_any_control():
    rig, _, source = kneeling("FK")
    for control, joint in (("spine_fk.003", "DEF-spine.003"), ("chest", "chest")):
        api.bake(
            rig, api.Stack.of(api.Retarget(source.name, pairs=(api.Pair(control, "", 1.0, (0.0, 0.8, 0.0)),))), (1, 2)
        )
        across = scenes.posed(rig, [1])[joint][0, :3, :3] @ np.array(rig.data.bones[joint].matrix_local)[0, :3]
        assert across[0] == pytest.approx(np.cos(0.8), abs=0.03)


def with_d_bones(rig, has_ik):
    """The legs' skin goes onto twins that take the legs' local rotations, as mmd_tools sets them up.

    The thighs hang from bones that cancel the rotation of the hips.
    """
    posed, bones, to_world = scenes.posed(rig), rig.pose.bones, scenes.each_frame(lambda: rig.matrix_world.copy())
    with editing_bones(rig) as edited:

        def add(name, like, parent=None):
            bone = edited.new(name)
            bone.head, bone.parent, bone.use_deform = edited[like].head, edited.get(parent or ""), "D." in name
            bone.tail = bone.head + Matrix.Translation((0, 0, 0.08)).translation

        for side in "LR":
            above = f"Cancel.{side}"
            add(above, f"Thigh.{side}", "Hips")
            edited[above].matrix = Matrix.Translation(edited[above].head) @ edited["Hips"].matrix.to_3x3().to_4x4()
            edited[f"Thigh.{side}"].parent = edited[above]
            for part, leader in (("Thigh", above), ("Shin", f"Thigh.{side}"), ("Foot", f"Shin.{side}")):
                add(f"{part}D.{side}", f"{part}.{side}", above)
                add(f"_dummy_{part}.{side}", f"{part}.{side}", f"{part}.{side}")
                add(f"_shadow_{part}.{side}", f"{part}.{side}", leader)
                above = f"{part}D.{side}"
            edited[f"Toe.{side}"].use_connect, edited[f"Toe.{side}"].parent = False, edited[above]
            add(f"Control.{side}", f"Foot.{side}")

    def follow(name, target, share):
        taking = bones[name].constraints.new("TRANSFORM")
        taking.target, taking.subtarget, taking.use_motion_extrapolate = rig, target, True
        taking.owner_space = taking.target_space = "LOCAL"
        taking.map_from = taking.map_to = "ROTATION"
        taking.from_rotation_mode, taking.to_euler_order, taking.mix_mode_rot = (
            "XYZ",
            "XYZ" if share > 0 else "ZYX",
            "AFTER",
        )
        for axis in "xyz":
            for end, scale in (("from", np.pi), ("to", share * np.pi)):
                setattr(taking, f"{end}_min_{axis}_rot", -scale)
                setattr(taking, f"{end}_max_{axis}_rot", scale)

    for side in "LR":
        follow(f"Cancel.{side}", "Hips", -1)
        for part in ("Thigh", "Shin", "Foot"):
            copy = bones[f"_shadow_{part}.{side}"].constraints.new("COPY_TRANSFORMS")
            copy.target, copy.subtarget = rig, f"_dummy_{part}.{side}"
            follow(f"{part}D.{side}", f"_shadow_{part}.{side}", 1)
            rig.children[0].vertex_groups[f"{part}.{side}"].name = f"{part}D.{side}"
        if has_ik:
            control, reach = bones[f"Control.{side}"], bones[f"Shin.{side}"].constraints.new("IK")
            reach.target, reach.subtarget, reach.chain_count = rig, control.name, 2
            ankles = np.linalg.inv(control.bone.matrix_local) @ np.linalg.inv(to_world) @ posed[f"Foot.{side}"]
            scenes.key(control, "location", dict(enumerate(ankles[:, :3, 3], 1)))


@pytest.mark.parametrize(("has_ik", "retargets"), [(True, False), (True, True), (False, False)])
def test_skin_on_mmds_d_bones_is_planted(has_ik, retargets):
    rig = scenes.walking(0.8)
    with_d_bones(rig, has_ik)
    (skin,), entries = rig.children, [api.FootPlant("Ground", parts="body")]
    if retargets:
        entries.insert(0, api.Retarget(scenes.walking(0.8).name, contacts=True))
    rigs.ramp()
    before = depth(skin)
    baked = api.bake(rig, api.Stack.of(*entries))
    assert (baked.warnings, baked.reports[-1].outcome.summary()) == ([], "reached")
    assert before > 0.1 > 0.004 > np.abs(rigs.lowest(rigs.played(skin), feet.slope)).max()
    assert retargets or baked.reports[0].before["penetration"] == pytest.approx(before, abs=0.002)
    assert not [name for name in keyed_bones(rig) if "D." in name or name.startswith(("_", "Cancel"))]
