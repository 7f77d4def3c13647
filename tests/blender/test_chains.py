import bpy
import numpy as np
import pytest
from support import scenes
from support.kinematics import distance

from ik_addon.blender.scene.rig import build_rig
from ik_addon.core import Skeleton

ops = bpy.ops.ik_stack


@pytest.fixture
def rig():
    bpy.context.scene.frame_end = 10
    return build_rig(Skeleton.straight([0.5] * 6))


def load(tmp_path, text):
    (tmp_path / "r.toml").write_text(f'[[constraint]]\nroot = "Bone1"\ntip = "Bone6"\n{text}')
    ops.load_recipe(filepath=str(tmp_path / "r.toml"))


def line(rig):
    return scenes.each_frame(lambda: [rig.matrix_world @ bone.tail for bone in rig.pose.bones])


@pytest.mark.parametrize("solver", ["fabrik", "ccd", "jacobian"])
def test_limits_come_from_the_bones_own_settings_and_from_the_recipe(rig, tmp_path, solver):
    scenes.key(scenes.link("Lure"), "location", {1: (1, 1, 1), 10: (-1, 1.5, 0.5)})
    own = rig.pose.bones["Bone2"]
    own.lock_ik_y = own.lock_ik_z = own.use_ik_limit_x = True
    own.ik_min_x, own.ik_max_x = -0.1, 0.2
    load(tmp_path, f'type = "{solver}"\ntarget = "Lure"\n[[joint]]\nbone = "Bone4"\nkind = "hinge"\nx = [20, 30]')
    scenes.reopened(tmp_path / "stack.blend")
    ops.bake()
    rig = bpy.data.objects["Rig"]
    assert distance(line(rig)[:, -1], np.linspace((1, 1, 1), (-1, 1.5, 0.5), 10)).max() < 1e-4
    for name, low, high in (("Bone2", -0.1, 0.2), ("Bone4", *np.radians([20, 30]))):
        turns = scenes.each_frame(rig.pose.bones[name].rotation_quaternion.to_euler)
        assert low - 1e-5 < turns[:, 0].min() <= turns[:, 0].max() < high + 1e-5
        assert np.abs(turns[:, 1:]).max() < 1e-5


def test_a_bone_that_does_not_inherit_rotation_is_solved_too(rig, tmp_path):
    rig.data.bones["Bone3"].use_inherit_rotation = False
    load(tmp_path, 'type = "ccd"\ntarget = [1, 1, 1]')
    ops.bake()
    assert distance(line(rig)[:, -1], (1, 1, 1)).max() < 1e-4


@pytest.mark.parametrize("add", ["bezier_curve", "bezier_circle", "nurbs_path", "nurbs_curve", "nurbs_circle"])
def test_a_chain_lies_on_what_blender_draws_of_a_hooked_curve(rig, tmp_path, add):
    getattr(bpy.ops.curve, f"primitive_{add}_add")(radius=4, location=(1, 2, 3), rotation=(0.3, 0.2, 0.1))
    path = bpy.context.object
    path.name, path.data.resolution_u = "Path", 64
    hook = path.modifiers.new("Hook", "HOOK")
    hook.object = scenes.link("Handle")
    hook.vertex_indices_set([0, 1, 2])
    scenes.key(hook.object, "location", {1: (0, 0, 0), 10: (0, 0, 1)})
    bpy.context.view_layer.objects.active = rig
    load(tmp_path, 'type = "spline"\ncurve = "Path"')
    ops.bake()

    def drawn():
        mesh = path.evaluated_get(bpy.context.evaluated_depsgraph_get()).to_mesh()
        return [path.matrix_world @ vertex.co for vertex in mesh.vertices]

    vertices = scenes.each_frame(drawn)
    dense = np.linspace(vertices[:, :-1], vertices[:, 1:], 40, axis=1).reshape(10, 1, -1, 3)
    assert distance(line(rig)[:, :3, None], dense).min(-1).max() < 0.005
