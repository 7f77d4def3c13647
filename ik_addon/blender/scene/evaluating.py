"""Having Blender evaluate the scene as it would play or render it, and putting back what that changes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import bpy
import numpy as np

from ...core.arrays import Floats
from . import timing, tweaks

_may_step = ContextVar("may_step", default=True)


def may_step() -> bool:
    return _may_step.get()


@contextmanager
def without_stepping() -> Iterator[None]:
    """While something is dragged the scene must not change, so all in this module sees just its present state."""
    token = _may_step.set(False)
    try:
        yield
    finally:
        _may_step.reset(token)


def step(frames: Floats, look: Callable[[Any], Floats]) -> Floats:
    """What `look` sees in the dependency graph on each frame."""
    if not may_step():
        return np.repeat(look(bpy.context.evaluated_depsgraph_get())[None], len(frames), axis=0)
    seen = []
    with returning():
        for frame in frames:
            timing.set_frame(frame)
            seen.append(look(bpy.context.evaluated_depsgraph_get()))
    return np.array(seen)


@contextmanager
def returning() -> Iterator[None]:
    """Come back to the present frame, with its unkeyed changes."""
    scene: Any = bpy.context.scene
    current, subframe, restore = scene.frame_current, scene.frame_subframe, tweaks.remember(scene)
    try:
        yield
    finally:
        scene.frame_set(current, subframe=subframe)
        restore()


@contextmanager
def changed(changes: Iterable[tuple[Any, str, Any]]) -> Iterator[None]:
    """Give each owner's property a value for a while."""
    with ExitStack() as undoing:
        for owner, name, value in changes if may_step() else ():
            if (before := getattr(owner, name)) != value:
                setattr(owner, name, value)
                undoing.callback(setattr, owner, name, before)
        yield


@contextmanager
def evaluated(things: Iterable[Any]) -> Iterator[None]:
    """Blender does not evaluate an object that is disabled in viewports, or whose collection is, or is excluded."""
    unseen, top = {each for each in things if may_step() and not each.visible_get()}, bpy.context.scene.collection
    with changed((each, "hide_viewport", False) for each in unseen), ExitStack() as undoing:
        for thing in (each for each in unseen if top not in each.users_collection):
            top.objects.link(thing)
            undoing.callback(top.objects.unlink, thing)
        yield


@contextmanager
def as_rendered(things: Iterable[Any]) -> Iterator[None]:
    """Evaluate objects, and the collections that they instance, with the modifiers and levels of a render."""
    things, render, changes = list(things), bpy.context.scene.render, []
    for modifier in (modifier for thing in _with_instanced(things) for modifier in thing.modifiers):
        changes.append((modifier, "show_viewport", modifier.show_render))
        if modifier.type in ("SUBSURF", "MULTIRES"):
            changes.append((modifier, "levels", modifier.render_levels))
            if render.use_simplify:
                changes.append((render, "simplify_subdivision", render.simplify_subdivision_render))
        elif modifier.type == "SCREW":
            changes.append((modifier, "steps", modifier.render_steps))
    with evaluated(things), changed(changes):
        yield


def _with_instanced(things: list[Any]) -> set[Any]:
    found, ahead = set(), list(things)
    while ahead:
        if (thing := ahead.pop()) not in found:
            found.add(thing)
            ahead += thing.instance_collection.all_objects if thing.instance_collection else ()
    return found
