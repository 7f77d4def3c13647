"""Keying a prop so that it follows the hands. Touch then takes those to its sides."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...core import FootPlant, GroundChoice, IKError, Stack
from ...core.arrays import Floats
from ...core.sets.carrying import carried
from ..baking.bake import read_work
from ..scene import gather, read, write
from ..scene.ground import name_of, read_ground
from ..scene.raycast import MeshGround
from ..scene.rig import belongs_to
from ..storage import objects
from ..worker import calls


def carry(
    rig: Any,
    thing: Any,
    stack: Stack,
    frame_range: tuple[float, float] | None = None,
    held: tuple[int, int] | None = None,
) -> Floats:
    """Key `thing` by the hands of the solved `stack`. Returns the first and last frame on which it is `held`."""
    if thing.type == "ARMATURE" or belongs_to(rig, thing) or any(each.enabled for each in thing.constraints):
        raise IKError(
            f'"{thing.name}" follows something already. Pick a mesh with no constraints that is not on the rig.'
        )
    if thing.library:
        raise IKError(f'"{thing.name}" is linked from another file. Make a library override of it first.')
    work = read_work(rig, stack, frame_range)
    plantings = [entry.constraint for _, entry in work.stack.active() if isinstance(entry.constraint, FootPlant)]
    if not plantings:
        raise IKError("the stack plants nothing, so no hand would hold it. Add a foot_plant to it.")
    # The hands are wanted as they would be without it.
    names, grounds = {each.name_full for each in (thing, *thing.children_recursive)}, {}
    for choice, ground in work.scene.grounds.items():
        assert isinstance(ground, MeshGround)
        grounds[choice] = ground.only({each.name for each in ground.props} - names)
    pose, reports = calls.finish(calls.call(work.stack.solve, work.clip.pose, replace(work.scene, grounds=grounds)))
    if any(each.outcome.recut for each in reports):
        raise IKError("the stack changes the clip's frames, and a prop's keys would not follow. Bake it first.")
    frames, span = work.clip.frames, None
    if held:
        span = slice(int(frames.searchsorted(held[0])), int(frames.searchsorted(held[1], "right")))
        if span.start >= span.stop:
            raise IKError(
                f"the clip has no frames from {held[0]} to {held[1]}. It runs from {frames[0]:g} to {frames[-1]:g}."
            )
    own = read_ground(GroundChoice(name_of(thing)), rig, frames, np.zeros((1, 3)))
    assert own is not None
    body = gather.as_character(rig.name, pose, work.clip.deformed(rig), work.clip.controls)
    prop = next((each for each in own.props if each.name == thing.name_full), own.props[0])
    moved, span = carried(body.pose, body.skin, prop, grounds.get(plantings[-1].ground_choice), work.scene.step, span)
    places = read.read_places([(thing, "")], frames)[0]
    bases = read.read_basis(thing, "", frames) @ np.linalg.pinv(places) @ moved @ np.linalg.pinv(prop.matrices) @ places
    with objects.rekeying(thing):
        write.write_object(thing, bases, frames)
    return frames[[span.start, span.stop - 1]]
