"""Tying a capture's markers to bones."""

from typing import Any

import bpy
import numpy as np

from ...core import IKError, Marker
from ...core.arrays import norm, transform
from ...core.solvers.spring import nearest_on
from ..scene.markers import read_capture
from ..storage import stored
from .inputs import input_of


def tie_markers(rig: Any, index: int) -> None:
    """Tie each marker that is not listed to its nearest bone, as they lie on this frame."""
    group = rig.ik_stack.entries[index].full_body
    if group.capture is None:
        raise IKError("there are no markers. Import a .trc or .c3d file first.")
    pose = input_of(rig, index).now(rig)
    matrices = pose.world_matrices()[0]
    tails = transform(matrices, np.array([[0.0, bone.length, 0.0] for bone in pose.skeleton.bones]))
    listed, ends = {each.label for each in group.markers}, np.stack([matrices[:, :3, 3], tails], axis=1)
    for label, (point,) in read_capture(group.capture, np.array([bpy.context.scene.frame_current_final])).items():
        if label not in listed and np.isfinite(point).all():
            bone = int(norm(nearest_on(ends, point) - point).argmin())
            x, y, z = transform(np.linalg.pinv(matrices[bone]), point)
            stored.write_group(group.markers.add(), Marker(pose.skeleton.names[bone], label, (x, y, z)))
