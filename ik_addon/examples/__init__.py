"""Scenes built in code."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple


class Example(NamedTuple):
    label: str
    description: str
    build: Callable[[], Any]  # adds it to the current scene, and returns its armature


def _builder(module: str, function: str = "build") -> Callable[[], Any]:
    """Imported on use, since some modules here serve without Blender."""
    return lambda: getattr(import_module(f".{module}", __name__), function)()


EXAMPLES = {
    "stairs": Example("Stair Walk", "A walk whose feet slide, planted on bumps, stairs and rubble", _builder("stairs")),
    "hillside": Example(
        "Hillside Fall", "A fall and a get-up, planted with knees, hands and chest on a slope", _builder("hillside")
    ),
    "desk": Example(
        "Chair and Desk", "A sit that was made for lower furniture finds the seat and the top", _builder("desk")
    ),
    "shot": Example(
        "Stairs and Rail",
        "A walk cycle starts, climbs with a hand on the rail, stops and looks round",
        _builder("shot"),
    ),
    "archer": Example(
        "Archer", "Circles a moving mark over rough ground, with both hands on the bow", _builder("archer")
    ),
    "four_bar": Example(
        "Four-Bar Linkage", "A crank that drives a rocker through a closed loop", _builder("linkages", "four_bar")
    ),
    "excavator": Example(
        "Excavator Arm", "A bucket that follows a target, with three pistons", _builder("linkages", "excavator")
    ),
    "shoulder": Example(
        "Shoulder", "A closed-loop shoulder with a gliding scapula, to fit to markers", _builder("shoulder")
    ),
    "hexapod": Example("Hexapod", "A robot that walks a curve over rough ground", _builder("hexapod")),
    "playground": Example(
        "Playground Arm", "An arm of 2 to 8 links, a choice of solver, and a target to drag", _builder("playground")
    ),
}
PLAYGROUND_SOLVERS = {"fabrik": "FABRIK", "ccd": "CCD", "jacobian": "Jacobian", "two_bone": "Two-Bone"}
