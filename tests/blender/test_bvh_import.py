"""Our bulk keys against those that Blender's own importer sets one by one."""

from itertools import permutations

import bpy
import numpy as np
import pytest
from support import scenes

from ik_addon.blender.files import importing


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
