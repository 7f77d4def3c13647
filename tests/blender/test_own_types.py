import re

import bpy
import numpy as np
import pytest
from support import ROOT, scenes
from support.kinematics import angle

ops = bpy.ops.ik_stack


@pytest.fixture
def install():
    """Runs the manual's own text."""
    (text,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "own-solvers.md").read_text("utf-8"), re.DOTALL)
    names = {}
    yield lambda: exec(text, names) or names
    names["ik"].unregister_type(names["Wag"])


def swing(rig):
    return angle(scenes.posed(rig)["Head"][:, :3, 0], [1, 0, 0])


def test_the_manuals_solver_gets_recipe_keys_a_preview_and_a_bake(install, tmp_path):
    install()
    rig = scenes.walking(1.0)
    (tmp_path / "r.toml").write_text('[[constraint]]\ntype = "wag"\nbone = "Head"\nangle = 20\nrate = 1')
    ops.load_recipe(filepath=str(tmp_path / "r.toml"))
    expected = np.abs(20 * np.sin(2 * np.pi * np.arange(1, 32) / 30))
    assert swing(rig) == pytest.approx(expected, abs=0.01)
    ops.bake()
    assert swing(rig) == pytest.approx(expected, abs=0.01)


def test_a_file_whose_type_is_not_installed_warns_and_loses_nothing(install, tmp_path, capfd):
    names = install()
    scenes.activate(scenes.walking(1.0), "Head")
    ops.add(type="wag")
    bpy.context.object.ik_stack.entries[0].wag.angle = 0.25
    before = swing(bpy.context.object)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "wag.blend"))
    names["ik"].unregister_type(names["Wag"])
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "wag.blend"))
    assert 'the type "wag" is not installed' in capfd.readouterr().out
    with pytest.raises(RuntimeError, match='no constraint type "wag"'):
        ops.bake()
    scenes.reopened(tmp_path / "again.blend")
    install()
    assert before.max() > 14
    assert swing(bpy.data.objects["Walker"]) == pytest.approx(before, abs=0.01)
