"""Files in place of those that the manual's examples name."""

import bpy
import numpy as np

from ik_addon.blender.scene.rig import editing_bones
from ik_addon.core import Pose
from ik_addon.examples import shoulder_model

from . import feet, files, scenes
from .kinematics import moved, world


def write(folder):
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scenes.terrain(feet.hills)
    files.exported(folder / "hill.glb")
    scenes.walking(1.1, speed=0.0)
    scenes.curve("Path", [(0, 0, 0), (0, -2, 0)])
    files.exported(folder / "cycle.blend")
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.actions, *bpy.data.armatures])
    rig = scenes.walking(1.5)
    for name in ("walk.fbx", "walk.bvh", "knight.glb", "clips/walk.bvh", "more/day 1/stroll.bvh"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        files.exported(folder / name)
    _tail_and_targets(rig)
    scenes.box("Rail", 1.0, x=(-0.45, -0.4), thickness=0.05).hide_set(True)
    files.exported(folder / "character.blend")
    (folder / "go2.urdf").write_text(_dog())
    (folder / "ABD01.trc").write_text(_shoulder_markers())


def _tail_and_targets(rig):
    with editing_bones(rig) as bones:
        for number in range(1, 9):
            bone = bones.new(f"Tail{number}")
            bone.head, bone.tail = (0, 0.2 + 0.1 * number, 1), (0, 0.3 + 0.1 * number, 1)
            bone.parent = bones.get(f"Tail{number - 1}", bones["Hips"])
    for name, place in {"Lure": (0.3, 0.7, 1.2), "Handle": (0.4, -0.4, 1.1)}.items():
        scenes.link(name, location=place).parent = rig
    scenes.link("Mark", location=(2, -4, 1.5))
    bow = scenes.link("Bow")
    bow.parent, bow.parent_type, bow.parent_bone = rig, "BONE", "Hand.L"


def _dog():
    parts = ['<link name="base"/>']
    for leg, x, y in (("FL", 0.2, 0.05), ("FR", 0.2, -0.05), ("RL", -0.2, 0.05), ("RR", -0.2, -0.05)):
        parent = "base"
        for name, origin, axis, low, high in (
            ("hip", f"{x} {y} 0", "1 0 0", -1, 1),
            ("thigh", f"0 {2 * y} 0", "0 1 0", -1.5, 3.4),
            ("calf", "0 0 -0.21", "0 1 0", -2.7, -0.8),
            ("foot", "0 0 -0.21", "", 0, 0),
        ):
            link, turning = f"{leg}_{name}", f'<axis xyz="{axis}"/><limit lower="{low}" upper="{high}" velocity="30"/>'
            parts.append(
                f'<link name="{link}"/><joint name="{link}_joint" type="{"revolute" if axis else "fixed"}">'
                f'<parent link="{parent}"/><child link="{link}"/><origin xyz="{origin}"/>{turning * bool(axis)}</joint>'
            )
            parent = link
    return f'<robot name="dog">{"".join(parts)}</robot>'


def _shoulder_markers():
    """The model's own markers at rest, drifting sideways."""
    markers, bones = (
        shoulder_model.stack().entries[0].constraint.markers,
        world(Pose.at_rest(shoulder_model.skeleton())),
    )
    points = np.array([moved(bones[each.bone][0], each.offset) for each in markers])
    lines = ["PathFileType\t4", "DataRate\tNumFrames\tNumMarkers\tUnits", f"100\t10\t{len(markers)}\tm"]
    lines += ["Frame#\tTime\t" + "\t\t\t".join(each.label for each in markers), ""]
    lines += ["\t".join(map(str, (row + 1, row / 100, *(points + row / 1000).ravel()))) for row in range(10)]
    return "\n".join(lines)
