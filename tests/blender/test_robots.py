import shutil
import subprocess

import bpy
import numpy as np
import pytest
from support import data, scenes
from support.command import bake, opened
from support.kinematics import distance, moved

from ik_addon import api
from ik_addon.core import IKError
from ik_addon.formats import urdf

ops = bpy.ops.ik_stack
URDF = """<robot name="r"><link name="a"/>
<link name="b"><visual><geometry><mesh filename="package://r/b.stl"/></geometry></visual></link>
<joint name="j" type="revolute">
<parent link="a"/><child link="b"/><origin xyz="1 0 0"/><limit lower="-1" upper="1"/></joint></robot>"""


@pytest.mark.parametrize(("name", "pattern", "size"), [("phantomx", "wave", 0.5), ("go2", "trot", 1.0)])
def test_exported_angles_put_each_foot_on_its_target_in_another_library(tmp_path, name, pattern, size):
    other = pytest.importorskip("yourdfpy").URDF.load(str(data(f"robots/{name}.urdf")), load_meshes=False)
    ops.import_urdf(filepath=str(data(f"robots/{name}.urdf")))
    rig, turn = bpy.context.object, np.linspace(0, 1.2, 40)
    rig.rotation_euler.y = np.radians(15)
    scenes.terrain(lambda x, y: 0.02 * size * (np.sin(9 * x) + np.sin(7 * y))).location.y = 2
    gait = rig.ik_stack.entries[0].gait
    gait.path = scenes.curve("Path", size * np.column_stack([0.6 * np.sin(turn), 0.6 - 0.6 * np.cos(turn), 0 * turn]))
    gait.pattern, gait.period, gait.speed = pattern, 3.0, 0.04 * size
    gait.step_height = 0.07  # The hexapod's servos are too slow for the default lift on top of the bumps.
    ops.export_angles(filepath=str(tmp_path / "angles.csv"), unit="radians")
    outcome = api.bake(rig).reports[0].outcome
    assert outcome.summary() == "reached"
    assert outcome.figures["least stability margin"] > 0 or pattern != "wave"

    joints = [
        each.removesuffix("_rad") for each in (tmp_path / "angles.csv").read_text().splitlines()[0].split(",")[1:]
    ]
    base = rig.data.bones[0]
    bodies = scenes.posed(rig)[base.name] @ np.linalg.inv(base.matrix_local)
    tips = {
        link: moved(np.linalg.inv(other.get_transform(link)), rig.data.bones[link].tail_local)
        for link in outcome.places
    }
    paths = {link: [] for link in tips}
    for body, row in zip(bodies, np.loadtxt(tmp_path / "angles.csv", delimiter=",", skiprows=1), strict=True):
        other.update_cfg(dict(zip(joints, row[1:], strict=True)))
        for link, tip in tips.items():
            paths[link].append(moved(body @ other.get_transform(link), tip))
    assert max(distance(paths[link], target).max() for link, target in outcome.places.items()) < 1e-5
    assert max(np.ptp(np.array(paths[step.foot])[step.frames], axis=0).max() for step in outcome.steps) < 1e-5
    assert len(outcome.steps) > 15


@pytest.mark.parametrize("unit", ["degrees", "microseconds"])
def test_the_header_compiles_whatever_the_joints_are_called(tmp_path, unit):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    ops.add_robot(legs=4, build="dog")
    name = '*/ "膝" ??/ \\ %s\n'
    rig = bpy.context.object
    rig.ik_stack.entries[0].gait.speed, rig.ik_stack.entries[0].gait.servos[0].label = 0.05, name
    ops.export_angles(filepath=str(tmp_path / "gait.h"), rate=50, unit=unit)
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "gait.h"\nint main(void) { printf("%s%d", gait_names[0], GAIT_FRAMES); }'
    )
    subprocess.run(["cc", "-Wall", "-Werror", "-o", "main", "main.c"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "main"]).decode() == f"{name}519"


def test_the_example_walks_to_the_end_of_its_path_headless(tmp_path):
    assert (
        bake("example:hexapod", "--out", tmp_path / "out.blend")
        == bake("example:hexapod", "--rate", 10, "--out", tmp_path / "a.csv")
        == 0
    )
    assert distance(scenes.posed(opened(tmp_path / "out.blend"), [700])["body"][0, :2, 3], (0.7, 0.5)) < 0.01
    assert np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1).shape == (141, 19)


def test_a_urdf_takes_a_recipe_on_the_command_line(tmp_path):
    (tmp_path / "r.toml").write_text('[[constraint]]\ntype = "gait"\nspeed = 0.2')
    assert (
        bake(
            data("robots/go2.urdf"),
            "--recipe",
            tmp_path / "r.toml",
            "--frames",
            "0:100",
            "--out",
            tmp_path / "out.blend",
        )
        == 0
    )
    assert scenes.posed(opened(tmp_path / "out.blend"), [100])["base"][0, 0, 3] > 0.6


def test_a_urdfs_meshes_are_used_where_they_are_found(tmp_path):
    bpy.ops.mesh.primitive_monkey_add()
    bpy.ops.wm.stl_export(filepath=str(tmp_path / "b.stl"))
    (tmp_path / "r.urdf").write_text(URDF)
    ops.import_urdf(filepath=str(tmp_path / "r.urdf"))
    assert len(bpy.data.objects["r Body"].data.vertices) > 500


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('child link="b"', 'child link="c"', '"c", which is missing'),
        ("1 0 0", "1 0", 'joint "j": expected 3 numbers'),
        ("</robot>", "", "not valid XML"),
        ("revolute", "revolut", "Did you mean"),
    ],
)
def test_a_broken_urdf_says_what_is_wrong(right, wrong, message):
    with pytest.raises(IKError, match=message):
        urdf.parse(URDF.replace(right, wrong))
