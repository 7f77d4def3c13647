"""An archer who circles a moving mark over stairs, a lift and rubble, draws, and falls."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import bmesh
import bpy
import numpy as np
from mathutils import Matrix

from ..blender.scene import write
from ..blender.scene.thinning import Thinning
from ..blender.storage import stored
from ..blender.storage.objects import new_object
from ..core import Entry, FootPlant, Keys, LookAt, Pose, Stack, Target, TwoBone, quaternions
from ..core.arrays import UP, Floats, smoothstep, transform
from . import stairs, walker

FPS, RADIUS, TOO_FAST = 30, 3.0, 1.08
LAP = 2 * np.pi * RADIUS / (TOO_FAST * walker.STRIDE / walker.CYCLE)  # seconds
DRAW, FALL = (8.0, 10.0), 1.2
GRIP, STRING = (0.46, 0.0, 1.36), (0.0, -0.17, 0.0)  # in the rig, and from there in the bow


def build() -> Any:
    scene: Any = bpy.context.scene
    pose = _clip()
    frames = np.arange(1.0, len(pose) + 1)
    scene.render.fps, scene.render.fps_base, scene.frame_start, scene.frame_end = FPS, 1.0, 1, len(pose)
    _ground(frames)
    rig = stairs.character(pose)
    rig.name, rig.animation_data.action.name = "Archer", "Circle"
    write.write_object(rig, pose.to_world, frames)
    mark, time = new_object(rig, "Mark", shape="SPHERE", size=0.15), frames / FPS
    places = np.tile(np.eye(4), (len(frames), 1, 1))
    places[:, :3, 3] = np.column_stack([0.6 * np.sin(1.1 * time), 0.6 * np.cos(0.8 * time), 1.5 + 0.5 * np.sin(time)])
    write.write_object(mark, places, frames, Thinning(step=3), turn=False)
    bow = _bow(rig, pose)

    def fading(*keys: tuple[float, float]) -> Keys:
        seconds, values = zip(*keys, (LAP, 1.0), (LAP + 0.4, 0.0), strict=True)
        return Keys(tuple(round(each * FPS) + 1.0 for each in seconds), values)

    let_go = fading((DRAW[0], 1.0), (DRAW[0] + 0.4, 0.0), (DRAW[1] - 0.4, 0.0), (DRAW[1], 1.0))
    elbow = Target(bone="Spine", offset=(-0.9, 0.1, 0.1))
    entries = (
        Entry(FootPlant(), fading(), name="Feet"),
        Entry(LookAt("Spine", Target(mark.name), "Spine", prop=Target(bow.name)), fading(), name="Aim the Bow"),
        Entry(TwoBone("Hand.R", Target(bow.name, offset=STRING), elbow), let_go, name="Hold the String"),
        Entry(LookAt("Head", Target(mark.name), "Head"), fading(), name="Watch the Mark"),
    )
    stored.write_stack(rig, Stack(entries))
    return rig


def _clip() -> Pose:
    """The walk bent into a circle, with the bow arm toward its middle."""
    pose = walker.walk(LAP + FALL, FPS, 0.0)
    time, index = np.arange(len(pose)) / FPS, pose.skeleton.index
    pose.rotation[:, [index(f"{part}.{side}") for part in ("Arm", "Forearm", "Hand") for side in "LR"]] = (
        quaternions.IDENTITY
    )
    pose.turn(index("Spine"), quaternions.about(UP, np.full(len(pose), np.radians(55))))
    hips = pose.heads([0])[:, 0] - pose.skeleton.rest[0, :3, 3]
    arms = Stack.of(
        TwoBone("Hand.L", hips + GRIP, hips + np.array([0.3, 0.6, 0.8])),
        TwoBone("Hand.R", hips + np.array([0.1, -0.05, 1.5]), hips + np.array([-0.4, -0.9, 1.3])),
    )
    pose, _ = arms.solve(pose)
    falling = smoothstep(time, LAP + 0.1, LAP + FALL - 0.2)
    pose.turn(0, quaternions.about(walker.PITCH, -1.45 * falling))
    pose.shift(0, -0.72 * falling[:, None] ** 1.5 * UP)
    turn = (
        2 * np.pi / LAP * np.minimum(time, LAP + 0.2 * FALL * np.tanh((time - LAP) / (0.2 * FALL)) + (time < LAP) * LAP)
    )
    to_world = np.tile(np.eye(4), (len(pose), 1, 1))
    to_world[:, :3, :3] = quaternions.to_matrix(quaternions.about(UP, turn))
    to_world[:, :3, 3] = transform(to_world, np.array([-RADIUS, 0.0, 0.0]))
    return replace(pose, to_world=to_world)


def _bow(rig: Any, pose: Pose) -> Any:
    """Held in the left hand, with its arrow along its own Y axis."""
    shape, bend = bmesh.new(), np.linspace(-1.0, 1.0, 13)
    limb = np.column_stack([0 * bend, STRING[1] * bend**2, 0.55 * bend])
    rods = [(a, b, 0.014) for a, b in pairwise(limb)]
    for start, end, radius in [*rods, (limb[0], limb[-1], 0.004), (np.array(STRING), np.array([0, 0.55, 0]), 0.007)]:
        turn = quaternions.to_matrix(quaternions.between(UP, end - start))
        place = Matrix.Translation(((start + end) / 2).tolist()) @ Matrix(turn.tolist()).to_4x4()
        length = float(np.linalg.norm(end - start))
        bmesh.ops.create_cone(
            shape, cap_ends=True, segments=6, radius1=radius, radius2=radius, depth=length, matrix=place
        )
    bow, hand = stairs.mesh_object("Bow", shape, (0.25, 0.13, 0.05)), pose.skeleton.index("Hand.L")
    held = Matrix(pose.matrices([hand])[0, 0].tolist())
    bow.parent, bow.parent_type, bow.parent_bone = rig, "BONE", "Hand.L"
    tail = held @ Matrix.Translation((0, pose.skeleton.bones[hand].length, 0))
    bow.matrix_basis = tail.inverted() @ Matrix.Translation(held.translation) @ Matrix.Rotation(-np.pi / 2, 4, "Z")
    return bow


def _ground(frames: Floats) -> None:
    still, lift, random = bmesh.new(), bmesh.new(), np.random.default_rng(5)

    def wedge(shape: Any, start: float, end: float, top: float, inner: float = -0.7, outer: float = 0.7) -> None:
        """A block on the ring, between two distances along it."""
        for vertex in bmesh.ops.create_cube(shape, size=2)["verts"]:
            across, along, up = vertex.co
            radius, turn = RADIUS + (inner if across > 0 else outer), (start if along > 0 else end) / RADIUS
            vertex.co = (-radius * np.cos(turn), -radius * np.sin(turn), top if up > 0 else -0.3)

    for block in range(round(2 * np.pi * RADIUS / 0.401)):
        start, end = block * 0.401, (block + 1) * 0.401
        if 30 <= block < 40:
            for inner in (-0.7, -0.23, 0.24):
                wedge(still, start, end, random.uniform(-0.02, 0.06), inner, inner + 0.47)
        else:
            wedge(lift if 13 <= block < 19 else still, start, end, 0.1 * np.clip(min(block - 5, 26 - block), 0, 5))
    stairs.mesh_object("Ground", still, (0.36, 0.42, 0.48))
    places = np.tile(np.eye(4), (len(frames), 1, 1))
    places[:, 2, 3] = 0.06 * np.sin(1.5 * frames / FPS)
    write.write_object(stairs.mesh_object("Lift", lift, (0.2, 0.5, 0.35)), places, frames, turn=False)
