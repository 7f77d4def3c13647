"""Generated Rigify rigs with a skin and a clip, and that skin as Blender plays it."""

import bpy
import numpy as np

from . import feet, scenes

METARIGS = {"human": "basic_human", "quadruped": "basic_quadruped", "horse": "horse"}
RINGS, AROUND = 4, 8


def generated(kind="human", separate_toe=True):
    bpy.ops.preferences.addon_enable(module="rigify")
    getattr(bpy.ops.object, f"armature_{METARIGS[kind]}_metarig_add")()
    metarig = bpy.context.object
    for side in "" if separate_toe else "LR":
        metarig.pose.bones[f"thigh.{side}"].rigify_parameters.extra_ik_toe = False
    bpy.ops.pose.rigify_generate()
    rig = bpy.context.object
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.data.objects.remove(metarig)
    bpy.ops.preferences.addon_disable(module="rigify")
    return rig


def switch(rig, mode):
    for bone in (each for each in rig.pose.bones if "IK_FK" in each):
        bone["IK_FK"], bone["pole_vector"] = float(mode == "FK"), "poles" in mode
    rig.update_tag()


def add_skin(rig):
    """A flattened tube around each deforming bone, cut off at the floor."""
    bones = [bone for bone in rig.data.bones if bone.use_deform]
    height = max(bone.head_local.z for bone in bones)
    turns, points = np.arange(AROUND) * 2 * np.pi / AROUND, []
    for bone in bones:
        radius = min(height * (0.06 if "spine" in bone.name else 0.025), 0.8 * bone.length)
        ring = np.column_stack([1.2 * np.cos(turns), 0 * turns, np.sin(turns)]) * radius
        own = np.concatenate([ring + np.array([0, along, 0]) for along in np.linspace(0, bone.length, RINGS)])
        rest = np.array(bone.matrix_local)
        points.append(own @ rest[:3, :3].T + rest[:3, 3])
    points, count = np.concatenate(points), RINGS * AROUND
    points[:, 2] = points[:, 2].clip(min=0)
    sides = [
        (at, after := at - at % AROUND + (at + 1) % AROUND, after + AROUND, at + AROUND) for at in range(count - AROUND)
    ]
    faces = [*sides, range(AROUND)[::-1], range(count - AROUND, count)]
    skin = scenes.link("Skin", bpy.data.meshes.new("Skin"))
    skin.data.from_pydata(
        points, [], [[start + at for at in face][::-1] for start in range(0, len(points), count) for face in faces]
    )
    skin.parent, skin.modifiers.new("Armature", "ARMATURE").object = rig, rig
    for number, bone in enumerate(bones):
        skin.vertex_groups.new(name=bone.name).add(range(number * count, (number + 1) * count), 1, "REPLACE")
    return skin


def played(skin, frames=None):
    """World positions `(frames, vertices, 3)` by vertex group."""

    def look():
        mesh = skin.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
        points, to_world = np.empty((len(mesh.vertices), 3), np.float32), np.array(skin.matrix_world)
        mesh.vertices.foreach_get("co", points.ravel())
        return points @ to_world[:3, :3].T + to_world[:3, 3]

    points, groups = scenes.each_frame(look, frames), np.array([each.groups[0].group for each in skin.data.vertices])
    return {group.name: points[:, groups == group.index] for group in skin.vertex_groups}


def gaps(points, height):
    """For each vertex group, its least height above the ground on each frame."""
    return {name: (each[..., 2] - height(each[..., 0], each[..., 1])).min(1) for name, each in points.items()}


def lowest(points, height):
    return np.min(list(gaps(points, height).values()), axis=0)


def trot(rig, frames=40, cycle=20):
    """Diagonal legs step together on a level floor, by their IK controls. Returns each control's stances."""
    bones, scene = rig.pose.bones, bpy.context.scene
    height = bones["torso"].bone.head_local.z
    stride, scene.frame_end, times = 0.3 * height, frames, np.arange(frames) / cycle
    ends = [bone for bone in bones if bone.parent and "_ik.parent" in bone.parent.name and bone.head.z < 0.3 * height]

    def move(bone, forward, up):
        steps = np.column_stack([0 * times, -forward, up]) @ np.array(bone.bone.matrix_local)[:3, :3]
        scenes.key(bone, "location", dict(enumerate(steps, 1)))

    move(bones["torso"], stride * times, 0 * times - 0.08 * height)
    stances = {}
    for foot in ends:
        shift = 0.5 * ((foot.head.x > 0) == (foot.head.y > np.mean([each.head.y for each in ends]) - 1e-4))
        steps, phase = np.divmod(times + shift, 1)
        swing = np.clip((phase - 0.6) / 0.4, 0, 1)
        move(foot, stride * (steps + swing**2 * (3 - 2 * swing) - shift + 0.3), 0.08 * height * np.sin(np.pi * swing))
        stances[foot.name] = (phase > 0.04) & (phase < 0.56)
    return stances


def ramp(height=feet.slope):
    """A plane that is larger than any clip's path."""
    mesh = bpy.data.meshes.new("Ground")
    mesh.from_pydata([(x, y, height(x, y)) for x, y in ((-9, -9), (9, -9), (9, 9), (-9, 9))], [], [range(4)])
    return scenes.link("Ground", mesh)
