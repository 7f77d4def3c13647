"""The shoulder model as an armature, ready for markers."""

import math
from typing import Any

from ..blender.scene.rig import build_rig
from ..blender.storage import stored
from . import shoulder_model


def build() -> Any:
    rig = build_rig(shoulder_model.skeleton())
    rig.rotation_euler.x = math.pi / 2  # the model has Y up
    stored.write_stack(rig, shoulder_model.stack())
    return rig
