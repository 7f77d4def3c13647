"""Bakes that an animator goes on with: a layer over the source, and few keys."""

import bpy
import numpy as np
import pytest
from support import feet, scenes
from support.command import bake, opened
from support.kinematics import distance

from ik_addon import api
from ik_addon.blender import compat

ops = bpy.ops.ik_stack
COMBINED = 5e-4  # Blender takes a small turn's angle from its cosine, in single precision


def hand_keyed(every=5.5, seconds=3.3):
    """The walker with six Bézier poses to a cycle, and a straight path."""
    rig = scenes.walking(seconds, speed=1.0)
    for curve in compat.curves(rig):
        frames = np.arange(1, seconds * 30 + 1.5, every if "pose" in curve.data_path else seconds * 30).round()
        values = [curve.evaluate(frame) for frame in frames]
        curve.keyframe_points.clear()
        for frame, value in zip(frames, values, strict=True):
            curve.keyframe_points.insert(frame, value)
    return rig


def count(action):
    return sum(map(len, scenes.keys_of(action).values()))


@pytest.mark.parametrize("layer", [False, True])
@pytest.mark.parametrize("ground", [feet.flat, feet.hills])
def test_editable_keys_are_few_and_keep_the_sources_times_and_the_contacts(ground, layer):
    rig = hand_keyed()
    source = rig.animation_data.action
    scenes.terrain(ground)
    ops.plant_feet()
    exact = scenes.soles(rig)
    ops.bake(editable=True, output="LAYER" if layer else "ACTION")
    baked = bpy.data.actions["Walk IK"]
    assert count(baked) <= 2 * count(source)
    for side, sole in scenes.soles(rig).items():
        apart = distance(sole, exact[side]).max(1)
        assert apart[feet.standing(side, len(sole))].max() < 0.005
        assert apart.max() < 0.025
    own = scenes.keys_of(source)
    for channel, keys in scenes.keys_of(baked).items():
        assert {frame for frame, _ in own.get(channel, ())} <= {frame for frame, _ in keys}
    assert {key.interpolation for curve in compat.curves_for(rig, baked) for key in curve.keyframe_points} == {"BEZIER"}


@pytest.mark.parametrize("ground", [feet.flat, feet.hills])
def test_a_captures_editable_keys_are_poses_and_its_feet_stay_planted(ground):
    rig = scenes.walking(3.0)
    scenes.terrain(ground)
    keys = scenes.keys_of(api.bake(rig, api.Stack.of(api.FootPlant()), editable=True).action)

    def times(*bones):
        own = (each for (path, _), each in keys.items() if any(f'"{bone}"' in path for bone in bones))
        (frames,) = {tuple(frame for frame, _ in each) for each in own if len(each) > 2}
        return set(frames)

    trunk = times("Hips", "Spine")
    assert len(trunk) < 91 / 3
    for limb in (("Thigh.L", "Shin.L", "Foot.L", "Toe.L"), ("Thigh.R", "Shin.R", "Foot.R"), ("Arm.L", "Forearm.L")):
        assert trunk <= times(*limb)
        assert len(times(*limb)) < 91 / 2
    feet.assert_planted(scenes.soles(rig), ground, within=0.005)


def test_a_long_capture_and_a_part_of_a_clip_get_editable_keys_too():
    rig = scenes.walking(15.0)
    scenes.box("Floor", 0.05, y=(-20, 2))
    before, stack = scenes.joints(rig), api.Stack.of(api.FootPlant())
    dense, exact = count(api.bake(rig, stack, (11, 440)).action), scenes.joints(rig)
    assert count(api.bake(rig, stack, (11, 440), editable=True).action) < 0.65 * dense
    after = scenes.joints(rig)
    assert distance(after, exact).max() < 0.02
    assert distance(after, before)[[*range(10), *range(441, 451)]].max() < 1e-5


@pytest.fixture(params=["QUATERNION", "XYZ", "AXIS_ANGLE"])
def layered(request):
    """A rig that plays a layer, with its joints before and as they were live."""
    rig = scenes.walking(1.0)
    knee = rig.pose.bones["Shin.L"]
    turns = scenes.each_frame(lambda: knee.matrix_basis.to_euler().x)
    if (mode := request.param) != "QUATERNION":
        knee.rotation_mode = mode
        path, rest = ("rotation_euler", (0, 0)) if mode == "XYZ" else ("rotation_axis_angle", (1, 0, 0))
        scenes.key(knee, path, {frame: (turn, *rest) for frame, turn in enumerate(turns, 1)})
    scenes.terrain(feet.hills)
    before = scenes.joints(rig)
    ops.plant_feet()
    live = scenes.joints(rig)
    ops.bake(output="LAYER")
    return rig, before, live


def test_a_layer_is_the_correction_alone_and_its_influence_can_be_keyed(layered):
    rig, before, live = layered
    source, layer = (track.strips[0] for track in rig.animation_data.nla_tracks)
    assert (source.action.name, layer.blend_type) == ("Walk", "COMBINE")
    assert not any("Arm" in path or path == "location" for path, _ in scenes.keys_of(layer.action))
    assert distance(scenes.joints(rig), live).max() < COMBINED
    layer.use_animated_influence = True
    scenes.key(layer, "influence", {1: 0.0, 10: 0.0, 20: 1.0})
    for again in (lambda: None, lambda: api.bake(rig), lambda: (ops.restore_source(), ops.bake(output="LAYER"))):
        again()
        played = scenes.joints(rig)
        assert max(distance(played, before)[:10].max(), distance(played, live)[19:].max()) < COMBINED
        assert len(rig.animation_data.nla_tracks) == 2
    assert sorted(each.name for each in bpy.data.actions) == ["Walk", "Walk IK"]


def test_back_to_live_takes_a_layer_off(layered):
    rig, before, live = layered
    ops.restore_source()
    assert (rig.animation_data.action.name, len(rig.animation_data.nla_tracks)) == ("Walk", 0)
    assert distance(scenes.joints(rig), live).max() < 1e-5
    rig.ik_stack.live = False
    assert distance(scenes.joints(rig), before).max() < 1e-5


def test_a_layer_lies_over_a_mix_of_strips_and_under_the_animators_polish():
    rig = scenes.walking(1.0)
    animation = rig.animation_data
    animation.nla_tracks.new().strips.new("Walk", 1, animation.action).scale, animation.action = 1.2, None
    scenes.terrain(feet.hills)
    ops.plant_feet()
    live = scenes.joints(rig)
    ops.bake(output="LAYER")
    assert distance(scenes.joints(rig), live).max() < COMBINED
    animation.action_blend_type = "COMBINE"
    scenes.key(rig.pose.bones["Arm.L"], "location", {1: (0.1, 0, 0)})
    polished = scenes.joints(rig)
    api.bake(rig)
    assert distance(scenes.joints(rig), polished).max() < COMBINED
    assert distance(polished, live).max() > 0.09


def test_the_command_line_writes_a_layer_and_exports_what_it_plays(tmp_path):
    assert bake("example:stairs", "--layer", "--editable-keys", "--out", tmp_path / "layer.blend") == 0
    played = scenes.posed(opened(tmp_path / "layer.blend"), [150])["Toe.L"][0, :3, 3]
    assert played[2] > 0.5
    assert bake(tmp_path / "layer.blend", "--as-baked", "--out", tmp_path / "out.glb") == 0
    rig = opened(tmp_path / "out.glb")
    assert len(bpy.data.actions) == 1
    start = rig.animation_data.action.frame_range[0]
    assert distance(scenes.posed(rig, [start + 149])["Toe.L"][0, :3, 3], played) < 1e-3


def test_a_layer_with_nothing_to_correct_plays_the_source_and_one_under_a_solo_is_refused():
    rig = scenes.walking(1.0, speed=1.0)
    before, stack = scenes.joints(rig), api.Stack.of(api.FootPlant())
    api.bake(rig, stack, layer=True, editable=True)
    assert distance(scenes.joints(rig), before).max() < COMBINED
    ops.restore_source()
    (track := rig.animation_data.nla_tracks.new()).strips.new("Walk", 1, rig.animation_data.action)
    track.is_solo = True
    with pytest.raises(api.IKError, match="star off"):
        api.bake(rig, stack, layer=True)
    assert (rig.animation_data.action.name, track.is_solo) == ("Walk", True)


def test_a_layer_on_some_frames_leaves_the_others_and_a_pin_keeps_its_keys():
    rig = scenes.walking(1.0)
    before = scenes.joints(rig)
    ops.pin(bone="Hand.L", frame_start=12, frame_end=18, ease=3)
    live = scenes.joints(rig)
    ops.bake(output="LAYER", frame_start=15, frame_end=25)
    assert (
        max(
            distance(scenes.joints(rig), each)[part].max()
            for each, part in ((before, slice(14)), (live, slice(14, 31)))
        )
        < COMBINED
    )
    ops.restore_source()
    assert distance(scenes.joints(rig), live).max() < 1e-5


def test_a_layer_of_editable_keys_shows_on_the_present_frame_at_once():
    rig = scenes.walking(1.0)
    scenes.box("Floor", 0.2)
    ops.plant_feet()
    bpy.context.scene.frame_set(15)
    live = scenes.now(rig, "Hips")
    ops.bake(output="LAYER", editable=True)
    assert distance(scenes.now(rig, "Hips"), live) < 0.02
