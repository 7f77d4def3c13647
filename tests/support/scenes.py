"""Building Blender scenes, and reading back what Blender itself evaluates."""

import bpy  # first, since the wheel has no bmesh before

# isort: split
import bmesh
import numpy as np
from mathutils import Matrix

from ik_addon.blender import compat
from ik_addon.examples import stairs, walker

from . import feet
from .kinematics import moved


def walking(seconds=3.0, speed=1.15):
    """The skinned walker, active, with the scene's range set to its clip."""
    pose, scene = walker.walk(seconds, speed=speed), bpy.context.scene
    scene.render.fps, scene.frame_start, scene.frame_end = 30, 1, len(pose)
    return stairs.character(pose)


def link(name, data=None, location=(0, 0, 0)):
    thing = bpy.data.objects.new(name, data)
    thing.location = location
    bpy.context.scene.collection.objects.link(thing)
    return thing


def box(name, top=0.0, y=(-8.0, 2.0), x=(-3.0, 3.0), thickness=0.1):
    shape, mesh = bmesh.new(), bpy.data.meshes.new(name)
    centre, size = (sum(x) / 2, sum(y) / 2, top - thickness / 2), (x[1] - x[0], y[1] - y[0], thickness)
    bmesh.ops.create_cube(shape, size=1, matrix=Matrix.LocRotScale(centre, None, size))
    shape.to_mesh(mesh)
    return link(name, mesh)


def terrain(height, name="Ground"):
    shape, mesh = bmesh.new(), bpy.data.meshes.new(name)
    place = Matrix.LocRotScale((0, -2.5, 0), None, (1, 3.5, 1))
    for vertex in bmesh.ops.create_grid(shape, x_segments=30, y_segments=100, size=1, matrix=place)["verts"]:
        vertex.co.z = float(height(np.array(vertex.co.x), np.array(vertex.co.y)))
    shape.to_mesh(mesh)
    return link(name, mesh)


def collection(name, *things):
    made = bpy.data.collections.new(name)
    bpy.context.scene.collection.children.link(made)
    for thing in things:
        bpy.context.scene.collection.objects.unlink(thing)
        made.objects.link(thing)
    return made


def key(owner, path, values):
    """Linear keys from a mapping of frames to values."""
    for frame, value in values.items():
        setattr(owner, path, value)
        owner.keyframe_insert(path, frame=frame)
    for curve in compat.curves(owner.id_data):
        if curve.data_path == owner.path_from_id(path):
            for point in curve.keyframe_points:
                point.interpolation = "LINEAR"


def each_frame(look, frames=None):
    scene = bpy.context.scene
    seen = []
    for frame in range(scene.frame_start, scene.frame_end + 1) if frames is None else frames:
        scene.frame_set(int(frame // 1), subframe=float(frame % 1))
        seen.append(np.array(look()))
    return np.array(seen)


def posed(rig, frames=None):
    """World matrices `(frames, 4, 4)` by bone name."""
    matrices = each_frame(lambda: [rig.matrix_world @ bone.matrix for bone in rig.pose.bones], frames)
    return dict(zip(rig.pose.bones.keys(), np.moveaxis(matrices, 1, 0), strict=True))


def joints(rig, frames=None):
    """World positions `(frames, bones, 3)`, in the order of the bones' names."""
    return np.stack([matrices[:, :3, 3] for _, matrices in sorted(posed(rig, frames).items())], axis=1)


def skin(rig, frames=None):
    """The vertices `(frames, vertices, 3)` of the rig's meshes, as Blender deforms them."""
    meshes = [each for each in bpy.context.scene.objects if each.type == "MESH" and each.find_armature() == rig]

    def places(mesh):
        deformed = mesh.evaluated_get(bpy.context.evaluated_depsgraph_get())
        found = np.empty((len(deformed.data.vertices), 3), np.float32)
        deformed.data.vertices.foreach_get("co", found.ravel())
        return moved(np.array(deformed.matrix_world), found)

    return np.array(each_frame(lambda: np.concatenate([places(each) for each in meshes]), frames))


def soles(rig):
    return feet.soles(posed(rig))


def activate(rig, *names):
    """Select these bones; the last is the active one."""
    bpy.context.view_layer.objects.active = rig
    for bone in rig.pose.bones:
        compat.select(bone, bone.name in names)
    rig.data.bones.active = rig.data.bones[names[-1]] if names else None


def now(rig, name):
    """Where a bone starts in the world after an edit, with no change of frame."""
    bpy.context.view_layer.update()
    return np.array(rig.matrix_world @ rig.pose.bones[name].head)


def curve(name, points):
    data = bpy.data.curves.new(name, "CURVE")
    data.dimensions = "3D"
    spline = data.splines.new("POLY")
    spline.points.add(len(points) - 1)
    spline.points.foreach_set("co", np.column_stack([points, np.ones(len(points))]).astype(np.float32).ravel())
    return link(name, data)


def reaching(rig, tip="Hand.L", location=(0.3, -0.3, 1.3)):
    """A Two-Bone entry with a new target, set up as a script would. Returns the target."""
    activate(rig)
    bpy.ops.ik_stack.add(type="two_bone")
    group = rig.ik_stack.entries[-1].two_bone
    group.tip, group.target.object = tip, link("Lure", location=location)
    return group.target.object


def level(height):
    return lambda x, y: height + 0 * x


def keys_of(action):
    return {
        (curve.data_path, curve.array_index): [tuple(point.co) for point in curve.keyframe_points]
        for each in compat.curve_collections(action)
        for curve in each
    }


def reopened(path):
    """Save the file and open it again."""
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    bpy.ops.wm.open_mainfile(filepath=str(path))
