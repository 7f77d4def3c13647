"""The order in which rigs that follow each other are solved, by the preview and by a bake alike."""

from collections import deque
from collections.abc import Callable, Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Any

from bpy.types import Object

from ...core import IKError, Stack
from ...core.errors import listing
from ..scene import gather
from . import references


def followed(rig: Object, stack: Stack | None = None) -> set[Object]:
    """The targets of `stack`, or else of the rig's own, and all that carries them or the rig itself."""
    if stack:
        targets = [thing for _, entry in stack.active() for thing in gather.referred(entry.constraint, rig)]
    else:
        targets = [*references.followed_objects(rig), *references.partners(rig)]
    return carriers([rig, *targets]) - {rig}


def carriers(things: Iterable[Object]) -> set[Object]:
    """These objects, their parents and the targets of their constraints, and so on."""
    ahead: list[Any] = list(things)
    seen = set()
    while ahead:
        if (thing := ahead.pop()) and thing not in seen:
            seen.add(thing)
            ahead += [thing.parent, *(getattr(each, "target", None) for each in thing.constraints)]
    return seen


def waves(rigs: Iterable[Object], leaders_of: Callable[[Object], Iterable[Object]]) -> list[list[Object]]:
    """`rigs` and their leaders, in groups that each follow only the groups before."""
    leaders: dict[Object, list[Object]] = {}
    ahead = deque(rigs)
    while ahead:
        if (rig := ahead.popleft()) not in leaders:
            leaders[rig] = list(leaders_of(rig))
            ahead += leaders[rig]
    order, found = TopologicalSorter(leaders), []
    try:
        order.prepare()
    except CycleError as error:
        names = listing(sorted({rig.name for rig in error.args[1]}))
        raise IKError(
            f"the stacks of {names} target each other. Bake one of them first, or remove one target."
        ) from None
    while ready := order.get_ready():
        found.append(list(ready))
        order.done(*ready)
    return found
