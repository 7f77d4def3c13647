"""Our bulk keys against those that Blender's own importer sets one by one."""

from itertools import permutations

import bpy
import numpy as np
import pytest
from mathutils import Matrix
from support import scenes
from support.files import exported

from ik_addon.blender.files import importing
from ik_addon.formats.markers import TO_Z_UP


def written(order, frames=40):
    turns = " ".join(f"{axis}rotation" for axis in order)
    places = "Xposition Yposition Zposition"
    values = np.cumsum(
        np.random.default_rng(3).normal(0, 1, (frames, 15)) * [*[1] * 3, *[25] * 6, *[1] * 3, *[25] * 3], 0
    )
    lines = [
        *("HIERARCHY", "ROOT Hips", "{", "OFFSET 1 9 2", f"CHANNELS 6 {places} {turns}"),
        *("JOINT Knee", "{", "OFFSET 1 -4 0.5", f"CHANNELS 3 {turns}"),
        *("JOINT Slide", "{", "OFFSET 0 -4 -1", f"CHANNELS 6 {places} Zrotation Xrotation Yrotation"),
        *("End Site", "{", "OFFSET 0 0 2", "}", "}", "}", "}", "MOTION", f"Frames: {frames}", "Frame Time: 0.04"),
    ]
    return "\n".join([*lines, *(" ".join(f"{each:.4f}" for each in row) for row in values), ""])


@pytest.mark.parametrize("order", list(permutations("XYZ")))
@pytest.mark.parametrize(("up", "forward"), [("Y", "-Z"), ("Z", "Y")])
def test_every_bone_is_where_blenders_importer_puts_it(tmp_path, order, up, forward):
    path, frames = tmp_path / "clip.bvh", range(1, 41)
    path.write_text(written(order))
    bpy.ops.import_anim.bvh(filepath=str(path), global_scale=0.1, axis_up=up, axis_forward=forward)
    expected = scenes.posed(bpy.context.object, frames)
    importing.open_clip(path, 0.1, up.lower())
    rig = bpy.context.object
    for name, matrices in scenes.posed(rig, frames).items():
        np.testing.assert_allclose(matrices, expected[name], atol=1e-3)  # the importer has single precision
    turns = scenes.each_frame(lambda: [bone.rotation_euler for bone in rig.pose.bones], frames)
    assert np.abs(np.diff(turns, axis=0)).max() < np.pi


@pytest.mark.parametrize("up", ["z", "-y", "x", "-x", "-z"])
def test_a_capture_with_no_english_names_stands_upright_whichever_axis_is_up(tmp_path, up):
    rig = scenes.walking(1.5)
    expected = scenes.joints(rig, (1, 20, 40))
    for number, bone in enumerate(rig.data.bones):
        bone.name = f"j{number}"
    rig.data.transform(Matrix(TO_Z_UP[up]).transposed().to_4x4())
    importing.open_clip(exported(tmp_path / "clip.bvh", root_transform_only=True))
    heights = scenes.joints(bpy.context.object, (1, 20, 40))[..., 2]
    assert np.sort(heights) == pytest.approx(np.sort(expected[..., 2]), abs=1e-3)
