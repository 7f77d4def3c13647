"""All that operators and panels call which needs numpy or the solvers. They reach it through `lazy`."""

from .. import core
from ..blender.baking import summary
from ..blender.baking.bake_all import baking, baking_crowd
from ..blender.files import markers
from ..blender.files.robots import build_robot
from ..blender.live import handlers, schedule, state
from ..blender.scene import gather
from ..blender.scene.rig import selection
from ..blender.scene.thinning import Thinning
from ..blender.storage import actions, objects, references, schema, stored
from ..blender.storage.frames import is_animated, stack_frames
from ..blender.tools import (
    carrying,
    contacts,
    controls,
    entries,
    fitting,
    pin,
    polishing,
    retargeting,
    tables,
    targets,
    walking,
)
from ..blender.worker import calls
from ..core import constraints, robot
from ..examples import playground
from ..formats import urdf
from ..jobs import engine
from . import overlay, timeline
from .drawing.kinds import draw_types
from .drawing.stack import draw_progress, draw_stack

__all__ = [
    "Thinning",
    "actions",
    "baking",
    "baking_crowd",
    "build_robot",
    "calls",
    "carrying",
    "constraints",
    "contacts",
    "controls",
    "core",
    "draw_progress",
    "draw_stack",
    "draw_types",
    "engine",
    "entries",
    "fitting",
    "gather",
    "handlers",
    "is_animated",
    "markers",
    "objects",
    "overlay",
    "pin",
    "playground",
    "polishing",
    "references",
    "retargeting",
    "robot",
    "schedule",
    "schema",
    "selection",
    "stack_frames",
    "state",
    "stored",
    "summary",
    "tables",
    "targets",
    "timeline",
    "urdf",
    "walking",
]
