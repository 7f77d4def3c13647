"""Baking many rigs in one go: leaders before those that follow them, and rigs that are alike together."""

from collections.abc import Iterable, Mapping

from bpy.types import Object

from ...core import Stack, crowd
from ...core.errors import within
from ..scene.thinning import Thinning
from ..storage import ordering
from ..storage.actions import Baked
from ..worker import calls
from ..worker.calls import Steps
from .bake import Work, check_rig, read_work, write_work


def bake_many(
    rigs: Iterable[Object] | Mapping[Object, Stack | None],
    frame_range: tuple[float, float] | None = None,
    *,
    step: int = 1,
    max_error: float = 0.0,
) -> list[Baked]:
    """`bake` for a crowd, or for a mapping from rigs to stacks.

    An error leaves every rig as it was, unless it is in solving one that follows another: that other is baked by then.
    """
    stacks, bakes = rigs if isinstance(rigs, Mapping) else dict.fromkeys(rigs), dict[Object, Baked]()
    calls.finish(waves(stacks, frame_range, Thinning(step, max_error), bakes))
    return [bakes[rig] for rig in stacks]


def waves(
    stacks: Mapping[Object, Stack | None],
    frame_range: tuple[float, float] | None,
    thinning: Thinning,
    bakes: dict[Object, Baked],
    layer: bool = False,
) -> Steps[None]:
    """Reads a wave of rigs, solves it, and then writes it to `bakes`."""

    def read(rigs: Iterable[Object]) -> dict[Object, Work]:
        works = {}
        for rig in rigs:
            with within(f'"{rig.name}"'):
                works[rig] = read_work(rig, stacks[rig], frame_range, every_bone=thinning.needs_every_bone)
        return works

    for rig in stacks:
        check_rig(rig)
    order = ordering.waves(stacks, lambda rig: ordering.followed(rig, stacks[rig]) & stacks.keys())
    read(rig for wave in order[1:] for rig in wave)  # to refuse what we can before anything is written
    for works in map(read, order):
        for rig, work in works.items():
            work.borrow(rig)
        yield from _solve([work for work in works.values() if work.solved is None])
        bakes.update({rig: write_work(rig, work, thinning, layer) for rig, work in works.items()})


def _solve(works: list[Work]) -> Steps[None]:
    members = [crowd.Member(work.stack, work.clip.pose, work.scene) for work in works]
    results = (yield from calls.call(crowd.solve, members)) if members else []
    for work, (solved, reports) in zip(works, results, strict=True):
        work.finish(solved, reports)
