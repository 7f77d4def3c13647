"""Blender's own IK and ikpy on a `Case`. Each returns local rotations `(targets, bones, 3, 3)`."""

from typing import Any

import bpy
import numpy as np
from ikpy.chain import Chain
from ikpy.link import OriginLink, URDFLink

from ik_addon.blender.files.importing import empty_scene
from ik_addon.blender.scene.rig import build_rig
from ik_addon.core.arrays import Floats

from .cases import Case, matrices


def blender(case: Case) -> Floats:
    """The standard solver, with its default 500 iterations and no stretch."""
    empty_scene()
    rig: Any = build_rig(case.skeleton)
    lure = bpy.data.objects.new("Lure", None)
    bpy.context.collection.objects.link(lure)
    for bone, limits in zip(rig.pose.bones, np.radians(case.limits), strict=True):
        for axis, most in zip("xyz", limits, strict=True):
            values = {"lock_ik": most == 0, "use_ik_limit": np.isfinite(most), "ik_min": -most, "ik_max": most}
            for name, value in values.items():
                setattr(bone, f"{name}_{axis}", value.item())
    constraint = rig.pose.bones[-1].constraints.new("IK")
    constraint.target, constraint.use_stretch = lure, False
    frames = []
    for target in case.targets:
        lure.location = target
        bpy.context.view_layer.update()
        frames.append([np.eye(3), *(np.array(bone.matrix)[:3, :3] for bone in rig.pose.bones)])
    posed = np.array(frames)
    return np.swapaxes(posed[:, :-1], -1, -2) @ posed[:, 1:]


def ikpy_chain(case: Case) -> tuple[Any, list[tuple[int, int]]]:
    """ikpy has only hinges, so a ball is two of them, each with the cone's whole range. Also says which is which."""
    links, owners = [OriginLink()], []
    for bone, limits in enumerate(np.radians(case.limits)):
        for place, axis in enumerate([axis for axis in (0, 2) if limits[axis]] or [1]):
            step = [0, (bone > 0 and place == 0) / case.bones, 0]
            bounds = (-limits[axis], limits[axis])
            links.append(URDFLink(f"{bone}-{axis}", step, [0, 0, 0], np.eye(3)[axis], bounds=bounds))
            owners.append((bone, axis))
    links.append(URDFLink("tip", [0, 1 / case.bones, 0], [0, 0, 0], joint_type="fixed"))
    return Chain(links, [False, *[True] * len(owners), False]), owners


def ikpy(case: Case) -> Floats:
    chain, owners = ikpy_chain(case)
    angles = np.array([chain.inverse_kinematics(target)[1:-1] for target in case.targets])
    turns = np.tile(np.eye(3), (len(angles), case.bones, 1, 1))
    for (bone, axis), column in zip(owners, angles.T, strict=True):
        turns[:, bone] = turns[:, bone] @ matrices(column[:, None] * np.eye(3)[axis])
    return turns
