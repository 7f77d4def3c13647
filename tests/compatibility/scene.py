"""The scene of format1.blend.

"Everything" has the recipe's stack, live. It is the example walker, a robot, and a chain of its own for each other
type, so that no entry hides what another does. "Baked" plays a bake of planted feet and a pin.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
from support import feet, scenes

from ik_addon.blender import compat
from ik_addon.blender.files import markers
from ik_addon.blender.scene import write
from ik_addon.blender.scene.rig import build_rig
from ik_addon.core import Skeleton, robot
from ik_addon.examples import walker

CHAINS = ("Limb", "Rope", "Crane", "Arm", "Hose", "Neck", "Parts", "Wrist", "Slow", "Tail", "Leg", "Loop", "Fit")
BASE, LAST = np.array([2.0, 2.0, 0.0]), 40


def build(recipe):
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    _capture()
    scene = bpy.context.scene
    scene.frame_start, scene.frame_end, scene.render.filepath = 1, LAST, "//"
    slope = scenes.box("Slope", y=(-4, 1.5))
    slope.rotation_euler.x = -0.15
    scenes.collection("Terrain", slope, scenes.box("Grass", top=0.25, y=(-2, 0.5), x=(-2.5, 0.5), thickness=0.01))
    scenes.curve("Route", [(0, 0, 0), (0.05, 0.02, 0), (0.4, 0.4, 0)])
    coil = scenes.curve("Coil", [BASE + 0.2 * np.array([np.sin(at), np.cos(at), 0.75 * at]) for at in range(8)])
    coil.data.splines[0].points.foreach_set("tilt", np.linspace(0, 2, 8))
    scenes.key(scenes.link("Lure"), "location", {1: (2.1, 2.3, 0.25), LAST: (1.9, 2.25, 0.45)})
    _walker("Source")
    _baked()
    _everything(recipe)
    scene.frame_set(1)
    others = [each for each in bpy.data.workspaces if each.name != "Layout"]  # a file browser holds the home folder
    bpy.data.batch_remove([*others, *(screen for each in others for screen in each.screens)])


def _walker(name):
    pose, frames = walker.walk((LAST - 1) / 30, speed=1.15), np.arange(1.0, LAST + 1)
    rig = build_rig(replace(pose.skeleton, name=name))
    compat.play_new(rig, f"{name} Walk")
    channels = {bone: ["rotation"] for bone in pose.skeleton.names} | {"Hips": ["location", "rotation"]}
    write.write_pose(rig, pose, frames, channels, write.Thinning(step=2))
    scenes.key(rig, "location", {1: pose.to_world[0, :3, 3], LAST: pose.to_world[-1, :3, 3]})
    return rig


def _shoes(rig):
    """A skin for the feet. Without one, soles are an estimate, which a later release may well improve."""
    boxes = {f"{part}.{side}": feet.corners(part, side) for side in "LR" for part in feet.BOXES}
    shoes = scenes.link(f"{rig.name} Shoes", bpy.data.meshes.new("Shoes"))
    shoes.data.from_pydata(np.concatenate(list(boxes.values())).tolist(), [], [])
    for number, name in enumerate(boxes):
        shoes.vertex_groups.new(name=name).add(range(8 * number, 8 * number + 8), 1.0, "REPLACE")
    shoes.parent, shoes.modifiers.new("Armature", "ARMATURE").object = rig, rig


def _baked():
    _shoes(rig := _walker("Baked"))
    rig.ik_stack.ground.object = bpy.data.objects["Slope"]
    bpy.ops.ik_stack.plant_feet()
    bpy.ops.ik_stack.key_contacts(index=0)
    bpy.ops.ik_stack.pin(bone="Hand.L", frame_start=12, frame_end=18, ease=5)
    bpy.ops.ik_stack.bake()


def _everything(recipe):
    joints = [BASE + np.array([0, 0.03 * (number % 2), 0.2 * number]) for number in range(5)]
    rows = [
        (f"{chain}{number + 1}", f"{chain}{number}" if number else None, joints[number], joints[number + 1])
        for chain in CHAINS
        for number in range(4)
    ]
    machine = robot.assembled("Robot", robot.designed(4, 0.05, 0.08, 0.13))
    bones = []
    for part in (walker.skeleton(), Skeleton.from_joints(rows), machine.skeleton):
        first, place = len(bones), machine.standing.to_world[0] if part is machine.skeleton else np.eye(4)
        for bone in part.bones:
            parent = bone.parent + first * (bone.parent >= 0)
            bones.append(replace(bone, parent=parent, rest=place @ bone.rest))
    rig = build_rig(Skeleton("Everything", tuple(bones)))
    for name in ("Hips", *(f"{chain}1" for chain in CHAINS)):
        rig.data.bones[name].use_deform = False  # a gait carries every root bone that deforms
    _shoes(rig)

    turns = {"Wrist4": (0, 2, 0), "Slow2": (1, 0, 0), "Slow4": (0, 0, 1), "Tail1": (1, 0, 1), "Parts3": (0, 0, 0.5)}
    for name, turn in (turns | {"Limb2": (0.5, 0, 0)}).items():
        rig.pose.bones[name].rotation_mode = "XYZ"
        scenes.key(rig.pose.bones[name], "rotation_euler", {1: (0, 0, 0), 20: turn, LAST: 0.5 * np.array(turn)})
    own = rig.pose.bones["Crane1"]  # limits in Blender's own settings
    own.lock_ik_y, own.use_ik_limit_x, own.ik_min_x, own.ik_max_x = True, True, -0.1, 0.1
    torch = scenes.link("Torch")
    torch.parent, torch.parent_type, torch.parent_bone, torch.rotation_euler.y = rig, "BONE", "Neck4", 0.3
    bpy.ops.ik_stack.load_recipe(filepath=str(recipe))


def _capture():
    lines = ["PathFileType\t4", "DataRate\tNumFrames\tNumMarkers\tUnits", f"30\t{LAST + 1}\t3\tm"]
    lines += ["Frame#\tTime\tbase\t\t\tmiddle\t\t\tend", "\t\tX1\tY1\tZ1\tX2\tY2\tZ2\tX3\tY3\tZ3"]
    for frame in range(LAST + 1):
        share = frame / LAST
        points = BASE + np.array([(0.1 * share, 0, 0.05), (0.15, 0.1 * share, 0.42), (0.25, 0.3 * share, 0.85)])
        lines.append("\t".join(map(str, (frame + 1, frame / 30, *points.ravel()))))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "Capture.trc")).write_text("\n".join(lines))
        markers.add_capture(path, "z")
